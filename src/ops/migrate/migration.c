/* A migration's files, and where each goes. */
#include "ops/migrate/migration.h"

#include "base/uri.h"

enum {
    SHOWN_FOLDERS = 8
};

typedef struct placing {
    ice_migration *m;
    ice_arena scratch;
    ice_map targets;  /* by ice_path_key, to the file that goes there */
    ice_map unmapped; /* folders */
} placing;

static ice_status note_unmapped(placing *p, const char *folder, ice_error *err)
{
    ICE_CHECK_ALLOC(folder && ice_map_put(&p->unmapped, ice_slice_of(folder), NULL));
    return ICE_OK;
}

static ice_status claim_target(placing *p, const ice_reached *source, const char *target,
                               ice_error *err)
{
    const char *canonical = ice_uri_canonical(&p->scratch, target);
    ICE_CHECK_ALLOC(canonical);
    ice_path_key key = ice_path_key_of(canonical);
    ice_map_entry *slot = ice_map_insert(&p->targets, ICE_KEY(key), NULL);
    ICE_CHECK_ALLOC(slot);
    if (slot->value)
        return ice_error_set(
            err, ICE_REFUSED,
            "%s and %s would both become %s; map their folders to different places",
            ((const ice_reached *)slot->value)->path, source->path, target);
    slot->value = (void *)source;
    return ICE_OK;
}

static ice_status place_file(ice_migrated_file *file, placing *p, ice_error *err)
{
    ice_migration *m = p->m;
    const ice_reached *source = file->source;
    const char *path = source->path, *target;

    ice_arena_reset(&p->scratch);
    ICE_CHECK(ice_path_map_find(&target, &p->scratch, &m->paths, path, err));
    if (source->kind == ICE_KIND_METADATA) {
        /* The current file is written last, by itself. */
        file->is_gone = !target || ice_uri_same(path, m->source->state.metadata_location);
        if (file->is_gone)
            return ICE_OK;
        ICE_CHECK(ice_path_map_metadata_file(&target, &p->scratch, &m->paths, path, err));
    }
    if (!target)
        return note_unmapped(p, ice_uri_parent(&p->scratch, path), err);
    if (source->kind == ICE_KIND_POSITION_DELETES && source->format != ICE_FORMAT_PARQUET &&
        source->format != ICE_FORMAT_PUFFIN)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "%s holds position deletes as %s, whose paths icetow can't rewrite; "
                             "compact the table with its own engine, then use 'icetow migrate "
                             "--current-only'",
                             path, ice_file_format_name(source->format));
    if (source->kind != ICE_KIND_DATA)
        ICE_CHECK_ALLOC(file->target = ice_arena_strdup(&m->arena, target));
    /* One rule keeps different paths different; only metadata files are also renamed. */
    if (m->paths.rules.count == 1 && source->kind == ICE_KIND_DATA)
        return ICE_OK;
    return claim_target(p, source, target, err);
}

static ice_status refuse_unmapped(placing *p, ice_error *err)
{
    const ice_migration *m = p->m;
    for (const char *const *key = ice_path_properties; *key; key++) {
        const char *folder = ice_metadata_property(m->source->meta, *key, ""), *target = "";
        if (*folder)
            ICE_CHECK(ice_path_map_find(&target, &p->scratch, &m->paths, folder, err));
        if (!target)
            ICE_CHECK(note_unmapped(p, folder, err));
    }
    size_t count = p->unmapped.entries.count;
    if (!count)
        return ICE_OK;
    if (m->staging)
        ice_error_format(err, ICE_REFUSED,
                         "the table has files outside the source prefix %s; choose a shorter one, "
                         "or use 'icetow migrate --map'. Outside it:",
                         m->paths.rules.items[0].from);
    else
        ice_error_format(err, ICE_REFUSED,
                         "%s has files outside its location %s; say where they go with --map "
                         "OLD=NEW. Unmapped:",
                         m->source->name, m->source->meta->location);
    for (size_t i = 0; i < ICE_MIN(count, (size_t)SHOWN_FOLDERS); i++)
        ice_error_append(err, " %s",
                         (const char *)p->unmapped.entries.items[count - 1 - i].key.data);
    if (count > SHOWN_FOLDERS)
        ice_error_append(err, " and %zu more folders", count - SHOWN_FOLDERS);
    return ICE_REFUSED;
}

ice_status ice_migration_place_files(ice_migration *m, ice_error *err)
{
    ice_status rc;
    placing p = {.m = m};
    size_t count = m->reached.files.entries.count;

    ICE_TRY_ALLOC(m->files = ICE_ARENA_NEW(&m->arena, ice_migrated_file, count));
    for (size_t i = 0; i < count; i++) {
        m->files[i].source = m->reached.files.entries.items[i].value;
        m->files[i].size = m->files[i].source->size;
        ICE_TRY(place_file(&m->files[i], &p, err));
    }
    ICE_TRY(refuse_unmapped(&p, err));
    m->file_count = count;
done:
    ice_arena_clear(&p.scratch);
    ice_map_clear(&p.targets);
    ice_map_clear(&p.unmapped);
    return rc;
}

ice_status ice_migration_find(ice_migrated_file **out, ice_arena *scratch, const ice_migration *m,
                              const char *path, ice_error *err)
{
    const char *uri = ice_table_resolve(scratch, m->source, path);
    ICE_CHECK_ALLOC(uri && (uri = ice_uri_canonical(scratch, uri)));
    const ice_map_entry *entry = ice_reach_entry(&m->reached, uri);
    *out = entry ? &m->files[entry - m->reached.files.entries.items] : NULL;
    return ICE_OK;
}

ice_status ice_migration_target(const char **out, ice_arena *scratch, const ice_migration *m,
                                const ice_migrated_file *file, ice_error *err)
{
    *out = file->target;
    return *out ? ICE_OK : ice_path_map_apply(out, scratch, &m->paths, file->source->path, err);
}

const char *ice_migration_destination(ice_arena *scratch, const ice_migration *m,
                                      const char *target)
{
    if (!m->staging)
        return target;
    return ice_uri_join(scratch, m->staging, ice_uri_below(target, m->paths.rules.items[0].to));
}

ice_status ice_migration_mode(ice_write_mode *out, const ice_migration *m,
                              const ice_migrated_file *file, const char *target, ice_error *err)
{
    *out = m->staging || file->presence == ICE_UNCLAIMED ? ICE_WRITE_REPLACE : ICE_WRITE_FRESH;
    if (file->presence != ICE_UNCLAIMED || ice_uri_below(target, m->paths.location))
        return ICE_OK;
    return ice_error_set(err, ICE_REFUSED,
                         "%s is in the way of %s, and may be another table's; map that folder to "
                         "another place or, if nothing needs the file, remove it",
                         target, file->source->path);
}

ice_migration ice_migration_blank(void)
{
    return (ice_migration){.reached.hashes_keys = true,
                           .published.hashes_keys = true,
                           .lock = PTHREAD_MUTEX_INITIALIZER};
}

void ice_migration_clear(ice_migration *m)
{
    ice_reach_clear(&m->reached);
    ice_reach_clear(&m->published);
    ICE_VEC_CLEAR(&m->paths.rules);
    ice_table_free(m->source);
    ice_table_free(m->target);
    ice_arena_clear(&m->arena);
}
