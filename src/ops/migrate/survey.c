/* Which files a migration needs, where each goes, and what is there already. The cost follows
 * what is new: the target is walked in full only once a file turns up there, or a new delete
 * may name one of its files. */
#include "base/uri.h"
#include "ops/migrate/confinement.h"
#include "ops/migrate/migration.h"

typedef struct survey {
    ice_migration *m;
    ice_arena scratch;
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

static ice_status mark_published(survey *s, ice_error *err)
{
    ice_migration *m = s->m;
    for (size_t i = 0; m->target && i < m->file_count; i++) {
        ice_migrated_file *file = &m->files[i];
        const ice_reached *published;
        const char *target;
        if (file->is_gone)
            continue;
        ice_arena_reset(&s->scratch);
        ICE_CHECK(ice_migration_target(&target, &s->scratch, m, file, err));
        ICE_CHECK(ice_reach_find(&published, &m->published, target, err));
        if (published) {
            file->presence = ICE_PUBLISHED;
            file->size = published->size;
        }
    }
    return ICE_OK;
}

/* A remembered file's number is twice its size, plus one if it was kept. */
static ice_status mark_moved(survey *s, const ice_map *earlier, ice_error *err)
{
    for (size_t i = 0; earlier->entries.count && i < s->m->file_count; i++) {
        ice_migrated_file *file = &s->m->files[i];
        const char *target;
        if (!ice_migration_is_due(file))
            continue;
        ice_arena_reset(&s->scratch);
        ICE_CHECK(ice_migration_target(&target, &s->scratch, s->m, file, err));
        ice_path_key key = ice_path_key_of(target);
        const ice_map_entry *entry = ice_map_find(earlier, ICE_KEY(key));
        if (entry) {
            file->is_moved = true;
            file->size = entry->number / 2;
            file->kept = entry->number % 2;
        }
    }
    return ICE_OK;
}

ice_status ice_migration_remember(ice_map *earlier, const ice_migration *m, ice_error *err)
{
    ice_status rc = ICE_OK;
    ice_arena scratch = {0};

    for (size_t i = 0; i < m->file_count; i++) {
        const ice_migrated_file *file = &m->files[i];
        const char *target;
        if (!file->is_moved || file->is_gone)
            continue;
        ice_arena_reset(&scratch);
        ICE_TRY(ice_migration_target(&target, &scratch, m, file, err));
        ice_path_key key = ice_path_key_of(target);
        ice_map_entry *entry = ice_map_insert(earlier, ICE_KEY(key), NULL);
        ICE_TRY_ALLOC(entry);
        entry->number = ICE_MAX(file->size, 0) * 2 + file->kept;
    }
done:
    ice_arena_clear(&scratch);
    return rc;
}

static ice_status look_at_target(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    const ice_migration *m = context;
    ice_migrated_file *file = &m->files[index];
    ice_status rc;
    ice_arena scratch = {0};
    ice_file_info info;
    const char *target;

    if (!ice_migration_is_due(file))
        return ICE_OK;
    ICE_TRY(ice_migration_target(&target, &scratch, m, file, err));
    ICE_TRY(ice_path_map_check_links(&m->paths, file->source->path, target, err));
    if (m->location_is_empty && ice_uri_below(target, m->paths.location))
        goto done;
    ICE_TRY(ice_storage_stat(&info, m->storage, target, err));
    file->presence = ICE_UNCLAIMED;
done:
    ice_arena_clear(&scratch);
    return rc == ICE_NO_FILE ? ICE_OK : rc;
}

ice_status ice_migration_survey(ice_migration *m, const ice_map *earlier, ice_error *err)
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
    ICE_TRY(ice_migration_place_files(m, err));
    ICE_TRY(mark_published(&s, err));
    ICE_TRY(mark_moved(&s, earlier, err));
    ICE_TRY(ice_parallel_for(m->source->runtime, m->file_count,
                             ice_runtime_jobs(m->source->runtime), look_at_target, m, err));

    bool needs_all = false;
    for (size_t i = 0; i < m->file_count; i++) {
        ice_file_kind kind = m->files[i].source->kind;
        needs_all |= kind == ICE_KIND_POSITION_DELETES ||
                     (m->files[i].presence == ICE_UNCLAIMED && kind != ICE_KIND_METADATA);
    }
    if (needs_all && m->target) {
        m->paths.published = &m->published;
        ice_reach_clear(&m->published);
        ICE_TRY(ice_reach_walk(&m->published, m->target, NULL, err));
        ICE_TRY(mark_published(&s, err));
    }
done:
    ice_arena_clear(&s.scratch);
    return rc;
}
