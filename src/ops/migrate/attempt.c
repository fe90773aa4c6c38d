#include "ops/migrate/attempt.h"

#include "base/dues.h"
#include "base/uri.h"
#include "ops/migrate/lineage.h"
#include "ops/owner.h"

int64_t ice_count_missing_snapshots(const ice_metadata *meta, const ice_metadata *other)
{
    int64_t count = 0;
    for (size_t i = 0; meta && i < meta->snapshot_count; i++)
        count += !other || !ice_metadata_snapshot(other, meta->snapshots[i].id);
    return count;
}

typedef struct opening {
    ice_attempt *attempt;
    const char *source;
    ice_status source_rc, target_rc;
    ice_error source_failure, target_failure;
} opening;

static ice_status open_side(void *context, size_t side, int worker, ice_error *err)
{
    (void)worker, (void)err;
    opening *o = context;
    ice_attempt *a = o->attempt;
    if (side == 0)
        o->source_rc = ice_session_open_table(&a->migration.source, a->session, o->source,
                                              ICE_TO_READ, &o->source_failure);
    else
        o->target_rc =
            ice_table_open(&a->migration.target, a->catalog, a->ident, &o->target_failure);
    return ICE_OK;
}

/* Side by side, since parsing the two is half of a short run. */
static ice_status open_tables(ice_attempt *a, const ice_migrate_options *options, ice_error *err)
{
    ice_migration *m = &a->migration;
    opening o = {a, .source = options->source};

    ICE_CHECK(ice_session_table_name(&a->catalog, &a->ident, &m->arena, a->session, options->target,
                                     err));
    ICE_CHECK_ALLOC(a->name = ice_table_full_name(&m->arena, a->catalog, a->ident));
    ICE_CHECK(ice_parallel_for(a->session->runtime, 2, 2, open_side, &o, err));
    if (o.source_rc != ICE_OK)
        return ice_error_set(err, o.source_rc, "%s", o.source_failure.message);
    ice_status rc = o.target_rc;
    if (rc != ICE_OK)
        ice_error_format(err, rc, "%s", o.target_failure.message);
    m->storage = m->target ? m->target->storage : ice_catalog_storage(a->catalog);
    if (rc == ICE_NO_FILE || rc == ICE_CORRUPT)
        ice_error_append(err,
                         "; point %s at readable metadata with 'icetow register --replace', "
                         "or migrate to another name",
                         a->name);
    if (!m->target)
        return rc == ICE_NOT_FOUND ? ICE_OK : rc;

    rc = ice_lineage_check(m->target->meta, m->source->meta, err);
    if (rc == ICE_REFUSED) {
        ice_error_prefix(err, "%s can't be updated from %s", a->name, m->source->name);
        ice_error_append(err, "; migrate to a new name, or bring rows over with 'icetow sync'");
    }
    return rc;
}

static ice_status choose_location(const char **out, ice_attempt *a, const char *given,
                                  ice_error *err)
{
    ice_migration *m = &a->migration;
    ice_arena *arena = &m->arena;
    const char *fixed = NULL;

    if (given)
        ICE_CHECK(ice_uri_from_user(out, arena, given, err));
    else
        ICE_CHECK(ice_path_map_find(out, arena, &m->paths, m->source->meta->location, err));
    if (m->target)
        ICE_CHECK_ALLOC(fixed = ice_table_resolve(arena, m->target, m->target->meta->location));
    else if (!*out || ice_catalog_fixes_locations(a->catalog))
        ICE_CHECK(ice_catalog_default_location(&fixed, arena, a->catalog, a->ident, err));
    if (fixed && *out && !ice_uri_same(fixed, *out))
        return ice_error_set(err, ICE_INVALID, "%s %s %s, not %s", a->name,
                             m->target ? "stays at" : "is in a Hadoop catalog, so it must be at",
                             fixed, *out);
    *out = fixed ? fixed : *out;
    return ICE_OK;
}

static ice_status stop_at_first(void *context, const char *uri, const ice_file_info *info,
                                ice_error *err)
{
    (void)context, (void)info;
    return ice_error_set(err, ICE_EXISTS, "%s", uri);
}

/* A new table's location may hold only what an earlier run of this migration left. */
static ice_status check_location(ice_attempt *a, ice_error *err)
{
    ice_migration *m = &a->migration;
    const char *location = m->paths.location, *file;
    ice_metadata *found = NULL;

    ice_status rc = ice_storage_list(m->storage, location, true, stop_at_first, NULL, err);
    m->location_is_empty = rc == ICE_OK;
    if (rc != ICE_EXISTS)
        return rc;
    ICE_TRY(ice_check_location_has_no_owner(a->catalog, a->ident, location, err));
    rc = ice_metadata_find_latest(&file, &m->arena, m->storage, location, err);
    if (rc == ICE_NOT_FOUND)
        return ICE_OK;
    ICE_TRY(rc);
    ICE_TRY(ice_metadata_load(&found, m->storage, file, err));
    /* This also stops the source itself, reached under another name for its host. */
    if (!ice_uri_same(found->location, location))
        rc = ice_error_set(err, ICE_REFUSED, "it is of the table at %s", found->location);
    else
        rc = ice_lineage_check(found, m->source->meta, err);
    if (rc == ICE_OK &&
        !(ice_lineage_is_untouched(found) && ice_lineage_was_made_from(found, m->source->meta)))
        rc = ice_error_set(err, ICE_REFUSED,
                           "no run of this migration wrote it, so a table in "
                           "another catalog may be using it");
    if (rc == ICE_REFUSED)
        ice_error_prefix(err, "the target location holds %s", file);
done:
    if (rc == ICE_REFUSED)
        ice_error_append(err, "; choose an empty place with --location");
    ice_metadata_free(found);
    return rc;
}

static ice_status drop_history(ice_attempt *a, ice_error *err)
{
    ice_migration *m = &a->migration;
    ice_metadata *trimmed;
    ICE_CHECK(ice_metadata_without_history(&trimmed, m->source->meta, err));
    ICE_CHECK(ice_table_show(m->source, trimmed, err));
    /* An earlier, full copy would lose its history. */
    a->drops_history = m->target && m->target->meta->snapshot_count > 1;
    return ICE_OK;
}

static ice_status check_if_current(ice_attempt *a, ice_error *err)
{
    ice_migration *m = &a->migration;
    ice_metadata *meta;
    if (!m->target || ice_count_missing_snapshots(m->source->meta, m->target->meta))
        return ICE_OK;
    ICE_CHECK(ice_migration_metadata(&meta, m, err));
    a->is_current = ice_lineage_is_current(m->target->meta, meta);
    ice_metadata_free(meta);
    return ICE_OK;
}

static ice_status make_plan(ice_attempt *a, const ice_migrate_options *options,
                            const ice_map *earlier, ice_error *err)
{
    ice_migration *m = &a->migration;
    const char *location;

    ICE_CHECK(ice_dues_settle_remaining(a->session->runtime, err));
    ICE_CHECK(open_tables(a, options, err));
    m->paths.source = m->source;
    ICE_CHECK(ice_path_map_parse(&m->paths, &m->arena, options->maps, err));
    if (m->target)
        ICE_CHECK(ice_path_map_recall(&m->paths, &m->arena, m->target->meta, err));
    ICE_CHECK(choose_location(&location, a, options->location, err));
    ICE_CHECK(ice_path_map_finish(&m->paths, &m->arena, location, err));
    if (!m->target)
        ICE_CHECK(check_location(a, err));
    if (options->current_only)
        ICE_CHECK(drop_history(a, err));
    ICE_CHECK(check_if_current(a, err));
    a->reads_source = !a->is_current;
    return a->is_current ? ICE_OK : ice_migration_survey(m, earlier, err);
}

ice_status ice_attempt_plan(ice_attempt *a, const ice_migrate_options *options,
                            const ice_map *earlier, ice_error *err)
{
    const void *outer = ice_dues_enter(a);
    ice_status rc = make_plan(a, options, earlier, err);
    ice_dues_leave(outer);
    return rc;
}

static ice_status move_and_publish(ice_attempt *a, const ice_engine_options *engine, ice_error *err)
{
    ice_migration *m = &a->migration;
    const char *path;

    if (a->is_current)
        return ICE_OK;
    if (engine->name)
        ICE_CHECK(ice_migration_delegate(m, a->session, engine, err));
    ICE_CHECK(ice_migration_move_files(m, err));
    ICE_CHECK(ice_dues_settle(a->session->runtime, err));
    a->reads_source = false;
    ICE_CHECK(ice_migration_metadata(&a->published, m, err));
    ICE_CHECK(ice_path_map_metadata_file(&path, &m->arena, &m->paths,
                                         m->source->state.metadata_location, err));
    ICE_CHECK(ice_runtime_check(m->source->runtime, err));
    /* The folder's highest number must be the current file's; else the catalog picks the next. */
    int64_t taken =
        m->target ? ice_metadata_file_version(m->target->state.metadata_location) : ICE_NONE;
    return ice_catalog_publish(
        a->catalog, a->ident, m->target ? &m->target->state : NULL, a->published,
        ice_metadata_file_version(path) > taken ? ice_uri_basename(path) : NULL, err);
}

ice_status ice_attempt_commit(ice_attempt *a, const ice_engine_options *engine, ice_error *err)
{
    const void *outer = ice_dues_enter(a);
    ice_status rc = move_and_publish(a, engine, err);
    ice_dues_leave(outer);
    return rc;
}

static bool lacks_statistics(const ice_metadata *now, const ice_metadata *pinned)
{
    for (const char *const *name = ice_statistics_lists; *name; name++) {
        json_object *before = ice_json_get(pinned->json, *name);
        if (ice_json_length(before) && !json_object_equal(before, ice_json_get(now->json, *name)))
            return true;
    }
    return false;
}

bool ice_attempt_was_overtaken(const ice_attempt *a, const char *source, ice_status failure)
{
    ice_table *now = NULL;
    ice_error ignored;

    /* A file that goes while it is being read may show as a failed read. */
    if (!a->reads_source || (failure != ICE_NO_FILE && failure != ICE_IO) ||
        ice_session_open_table(&now, a->session, source, ICE_TO_READ, &ignored) != ICE_OK)
        return false;
    const ice_metadata *pinned = a->migration.source->meta;
    bool expired =
        ice_count_missing_snapshots(pinned, now->meta) || lacks_statistics(now->meta, pinned);
    ice_table_free(now);
    return expired;
}

void ice_attempt_reset(ice_attempt *a, ice_session *session)
{
    if (a->session && !session)
        ice_dues_forgive(a->session->runtime, a);
    ice_metadata_free(a->published);
    ice_migration_clear(&a->migration);
    *a = (ice_attempt){session, .migration = ice_migration_blank()};
}
