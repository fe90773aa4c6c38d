/* Which files a migration needs, where each goes, and what is there already. The cost follows
 * what is new: the target is walked in full only once a file turns up there, or a new delete
 * may name one of its files. */
#include "base/uri.h"
#include "ops/migrate/migration.h"

enum {
    SHOWN_FOLDERS = 8
};

typedef struct survey {
    ice_migration *m;
    ice_arena scratch;
    ice_map targets;
    ice_map unmapped; /* folders */
} survey;

static bool is_ref_head(void *context, const ice_snapshot *snapshot)
{
    const ice_metadata *meta = ((const survey *)context)->m->target->meta;
    for (size_t i = 0; i < meta->ref_count; i++)
        if (meta->refs[i].snapshot_id == snapshot->id)
            return true;
    return false;
}

static bool no_manifest(void *context, const ice_manifest_file *manifest)
{
    (void)context, (void)manifest;
    return false;
}

static bool is_new_snapshot(void *context, const ice_snapshot *snapshot)
{
    const ice_table *target = ((const survey *)context)->m->target;
    return !target || !ice_metadata_snapshot(target->meta, snapshot->id);
}

/* When in doubt it says yes, which only costs time. */
static bool is_new_manifest(void *context, const ice_manifest_file *manifest)
{
    survey *s = context;
    const ice_reached *published;
    const char *target;
    ice_arena_reset(&s->scratch);
    return ice_path_map_find(&target, &s->scratch, &s->m->paths, manifest->path, NULL) != ICE_OK ||
           !target || ice_reach_find(&published, &s->m->published, target, NULL) != ICE_OK ||
           !published;
}

static ice_status note_unmapped(survey *s, const char *folder, ice_error *err)
{
    ICE_CHECK_ALLOC(folder && ice_map_put(&s->unmapped, ice_slice_of(folder), NULL));
    return ICE_OK;
}

static ice_status place_file(ice_migrated_file *file, survey *s, ice_error *err)
{
    ice_migration *m = s->m;
    const char *path = file->source->path, *target;

    ice_arena_reset(&s->scratch);
    ICE_CHECK(ice_path_map_find(&target, &s->scratch, &m->paths, path, err));
    if (file->source->kind == ICE_KIND_METADATA) {
        /* The current file is the catalog's to write. */
        file->is_gone = !target || ice_uri_same(path, m->source->state.metadata_location);
        if (file->is_gone)
            return ICE_OK;
        ICE_CHECK(ice_path_map_metadata_file(&target, &s->scratch, &m->paths, path, err));
    }
    if (!target)
        return note_unmapped(s, ice_uri_parent(&s->scratch, path), err);
    if (file->source->kind == ICE_KIND_POSITION_DELETES &&
        file->source->format != ICE_FORMAT_PARQUET && file->source->format != ICE_FORMAT_PUFFIN)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "%s holds position deletes as %s, whose paths icetow can't rewrite; "
                             "compact the table with its own engine, then use --current-only",
                             path, ice_file_format_name(file->source->format));

    const char *key = ice_uri_canonical(&s->scratch, target);
    ice_map_entry *slot = key ? ice_map_insert(&s->targets, ice_slice_of(key), NULL) : NULL;
    ICE_CHECK_ALLOC(slot && (file->target = ice_arena_strdup(&m->plan.arena, target)));
    if (slot->value)
        return ice_error_set(
            err, ICE_REFUSED,
            "%s and %s would both become %s; map their folders to different places",
            ((const ice_reached *)slot->value)->path, path, target);
    slot->value = (void *)file->source;
    return ICE_OK;
}

static ice_status refuse_unmapped(survey *s, ice_error *err)
{
    const ice_table *source = s->m->source;
    for (const char *const *key = ice_path_properties; *key; key++) {
        const char *folder = ice_metadata_property(source->meta, *key, ""), *target = "";
        if (*folder)
            ICE_CHECK(ice_path_map_find(&target, &s->scratch, &s->m->paths, folder, err));
        if (!target)
            ICE_CHECK(note_unmapped(s, folder, err));
    }
    size_t count = s->unmapped.entries.count;
    if (!count)
        return ICE_OK;
    ice_error_format(err, ICE_REFUSED,
                     "%s has files outside its location %s; say where they go with --map OLD=NEW. "
                     "Unmapped:",
                     source->name, source->meta->location);
    for (size_t i = 0; i < ICE_MIN(count, (size_t)SHOWN_FOLDERS); i++)
        ice_error_append(err, " %s",
                         (const char *)s->unmapped.entries.items[count - 1 - i].key.data);
    if (count > SHOWN_FOLDERS)
        ice_error_append(err, " and %zu more folders", count - SHOWN_FOLDERS);
    return ICE_REFUSED;
}

static ice_status mark_published(ice_migration *m, ice_error *err)
{
    for (size_t i = 0; m->target && i < m->reached.files.entries.count; i++) {
        ice_migrated_file *file = &m->files[i];
        const ice_reached *published = NULL;
        if (file->target)
            ICE_CHECK(ice_reach_find(&published, &m->published, file->target, err));
        if (published) {
            file->presence = ICE_PUBLISHED;
            file->size = published->size;
            file->target = published->kind == ICE_KIND_DATA ? published->path : file->target;
        }
    }
    return ICE_OK;
}

static ice_status look_at_target(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    const ice_migration *m = context;
    ice_migrated_file *file = &m->files[index];
    ice_file_info info;

    if (!file->target || file->presence == ICE_PUBLISHED ||
        (m->location_is_empty && ice_uri_below(file->target, m->paths.location)))
        return ICE_OK;
    ice_status rc = ice_storage_stat(&info, m->storage, file->target, err);
    if (rc == ICE_OK)
        file->presence = ICE_UNCLAIMED;
    return rc == ICE_NO_FILE ? ICE_OK : rc;
}

ice_status ice_migration_survey(ice_migration *m, ice_error *err)
{
    ice_status rc;
    survey s = {.m = m};
    ice_reach_options heads = {.wants_snapshot = is_ref_head,
                               .wants_manifest = no_manifest,
                               .all_statistics = true,
                               .context = &s};
    ice_reach_options news = {.wants_snapshot = is_new_snapshot,
                              .wants_manifest = m->target ? is_new_manifest : NULL,
                              .all_statistics = true,
                              .context = &s};

    if (m->target)
        ICE_TRY(ice_reach_walk(&m->published, m->target, &heads, err));
    ICE_TRY(ice_reach_walk(&m->reached, m->source, &news, err));
    size_t count = m->reached.files.entries.count;
    ICE_TRY_ALLOC(m->files = ICE_ARENA_NEW(&m->plan.arena, ice_migrated_file, count));
    for (size_t i = 0; i < count; i++) {
        m->files[i].source = m->reached.files.entries.items[i].value;
        m->files[i].size = m->files[i].source->size;
        ICE_TRY(place_file(&m->files[i], &s, err));
    }
    ICE_TRY(refuse_unmapped(&s, err));
    ICE_TRY(mark_published(m, err));
    ICE_TRY(ice_parallel_for(m->source->runtime, count, ice_runtime_jobs(m->source->runtime),
                             look_at_target, m, err));

    bool needs_all = false;
    for (size_t i = 0; i < count; i++) {
        ice_file_kind kind = m->files[i].source->kind;
        needs_all |= kind == ICE_KIND_POSITION_DELETES ||
                     (m->files[i].presence == ICE_UNCLAIMED && kind != ICE_KIND_METADATA);
    }
    if (needs_all && m->target) {
        m->paths.published = &m->published;
        ice_reach_clear(&m->published);
        ICE_TRY(ice_reach_walk(&m->published, m->target, NULL, err));
        ICE_TRY(mark_published(m, err));
    }
done:
    ice_arena_clear(&s.scratch);
    ice_map_clear(&s.targets);
    ice_map_clear(&s.unmapped);
    return rc;
}

ice_status ice_migration_find(ice_migrated_file **out, ice_arena *scratch, const ice_migration *m,
                              const char *path, ice_error *err)
{
    const char *uri = ice_table_resolve(scratch, m->source, path);
    ICE_CHECK_ALLOC(uri && (uri = ice_uri_canonical(scratch, uri)));
    const ice_map_entry *entry = ice_map_find(&m->reached.files, ice_slice_of(uri));
    *out = entry ? &m->files[entry - m->reached.files.entries.items] : NULL;
    return ICE_OK;
}
