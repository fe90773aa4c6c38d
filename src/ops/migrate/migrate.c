/* The source is only read, at the one state that was opened. Files reach the target whole or not
 * at all, under names that follow from the source's, and the target's pointer moves once, last.
 * A crash therefore leaves the old target and some unreferenced files, which the next run checks
 * and keeps. */
#include "icetow/migrate.h"

#include "base/uri.h"
#include "ops/describe.h"
#include "ops/migrate/lineage.h"
#include "ops/migrate/migration.h"
#include "ops/owner.h"
#include "ops/session.h"

typedef struct tally {
    int64_t files, bytes, rows;
    int64_t present, metadata_files, mended;
} tally;

static tally count_files(const ice_migration *m, bool done)
{
    tally sum = {0};
    for (size_t i = 0; i < m->reached.files.entries.count; i++) {
        const ice_migrated_file *file = &m->files[i];
        ice_file_kind kind = file->source->kind;
        if (file->is_gone || file->presence == ICE_PUBLISHED)
            continue;
        if (kind == ICE_KIND_MANIFEST || kind == ICE_KIND_MANIFEST_LIST ||
            kind == ICE_KIND_METADATA) {
            sum.metadata_files += !file->kept;
            continue;
        }
        sum.mended += kind != ICE_KIND_POSITION_DELETES && file->size != file->source->size;
        if (done ? file->kept : file->presence == ICE_UNCLAIMED) {
            sum.present++;
            continue;
        }
        sum.files++;
        sum.bytes += ICE_MAX(file->size, 0);
        sum.rows += kind == ICE_KIND_DATA ? file->source->record_count : 0;
    }
    return sum;
}

/* The snapshots of `meta` that `other`, which may be NULL, lacks. */
static int64_t count_missing(const ice_metadata *meta, const ice_metadata *other)
{
    int64_t count = 0;
    for (size_t i = 0; meta && i < meta->snapshot_count; i++)
        count += !other || !ice_metadata_snapshot(other, meta->snapshots[i].id);
    return count;
}

static ice_status describe(ice_report *report, const ice_migration *m, bool done, ice_error *err)
{
    const ice_metadata *source = m->source->meta, *before = m->target ? m->target->meta : NULL;
    tally sum = count_files(m, done);

    if (m->is_current)
        ice_report_set_summary(report, "%s is up to date with %s.", m->name, m->source->name);
    else if (before)
        ice_report_set_summary(report, "%s %s from %s.", done ? "Updated" : "Will update", m->name,
                               m->source->name);
    else
        ice_report_set_summary(report, "%s %s to %s.", done ? "Migrated" : "Will migrate",
                               m->source->name, m->name);
    ice_report_text(report, "source", m->source->name);
    ice_report_text(report, "table", m->name);
    ice_report_flag(report, "changed", !m->is_current);
    ice_report_text(report, "location", m->paths.location);
    ice_report_id(report, "snapshot_id", source->current ? source->current->id : ICE_NONE);
    ice_report_count(report, "snapshots_added", count_missing(source, before));
    ice_report_count(report, "snapshots_dropped", count_missing(before, source));
    ice_report_count(report, "rows_copied", sum.rows);
    ice_report_count(report, "files_copied", sum.files);
    ice_report_bytes(report, "bytes_copied", sum.bytes);
    ice_report_count(report, "files_already_there", sum.present);
    ice_report_count(report, "metadata_files_written", sum.metadata_files);
    ice_report_count(report, "sizes_mended", sum.mended);
    ice_report_hide(report, "source");
    ice_report_hide(report, "table");
    ice_report_hide(report, "changed");
    ice_report_hide(report, "sizes_mended");
    if (!count_missing(before, source))
        ice_report_hide(report, "snapshots_dropped");
    if (!sum.present)
        ice_report_hide(report, "files_already_there");
    else if (!done)
        ice_report_note(report,
                        "Files that are already there are compared, and copied if they differ.");
    if (sum.mended)
        ice_report_note(report,
                        "The source records a stale size for %s; the copy has the true ones.",
                        ice_count_of(sum.mended, "whole file").text);
    return ice_report_check(report, err);
}

static ice_status apply(ice_plan *plan, ice_report *result, ice_error *err)
{
    ice_status rc;
    ice_migration *m = (ice_migration *)plan;
    ice_metadata *meta = NULL;
    const char *path;

    if (m->is_current)
        return describe(result, m, true, err);
    ICE_TRY(ice_migration_move_files(m, err));
    ICE_TRY(ice_migration_metadata(&meta, m, err));
    ICE_TRY(ice_path_map_metadata_file(&path, &plan->arena, &m->paths,
                                       m->source->state.metadata_location, err));
    ICE_TRY(describe(result, m, true, err));
    ICE_TRY(ice_runtime_check(m->source->runtime, err));
    /* The folder's highest number must be the current file's; else the catalog picks the next. */
    int64_t taken =
        m->target ? ice_metadata_file_version(m->target->state.metadata_location) : ICE_NONE;
    rc = ice_catalog_publish(
        m->catalog, m->ident, m->target ? &m->target->state : NULL, meta,
        ice_metadata_file_version(path) > taken ? ice_uri_basename(path) : NULL, err);
done:
    if (rc == ICE_CANCELLED || rc == ICE_IO || rc == ICE_CONFLICT)
        ice_error_append(err, "; %s is unchanged, and the same command resumes", m->name);
    ice_metadata_free(meta);
    return rc;
}

static void clear(ice_plan *plan)
{
    ice_migration *m = (ice_migration *)plan;
    ice_reach_clear(&m->reached);
    ice_reach_clear(&m->published);
    ICE_VEC_CLEAR(&m->paths.rules);
    ice_table_free(m->source);
    ice_table_free(m->target);
}

static const ice_plan_kind kind = {sizeof(ice_migration), apply, clear};

static ice_status open_target(ice_migration *m, const char *name, ice_error *err)
{
    ice_arena *arena = &m->plan.arena;
    ICE_CHECK(ice_session_table_name(&m->catalog, &m->ident, arena, m->plan.session, name, err));
    ICE_CHECK_ALLOC(m->name = ice_table_full_name(arena, m->catalog, m->ident));
    ice_status rc = ice_table_open(&m->target, m->catalog, m->ident, err);
    m->storage = m->target ? m->target->storage : ice_catalog_storage(m->catalog);
    if (rc == ICE_NO_FILE || rc == ICE_CORRUPT)
        ice_error_append(err,
                         "; point %s at readable metadata with 'icetow register --replace', "
                         "or migrate to another name",
                         m->name);
    if (!m->target)
        return rc == ICE_NOT_FOUND ? ICE_OK : rc;

    rc = ice_lineage_check(m->target->meta, m->source->meta, err);
    if (rc == ICE_REFUSED) {
        ice_error_prefix(err, "%s can't be updated from %s", m->name, m->source->name);
        ice_error_append(err, "; migrate to a new name, or bring rows over with 'icetow sync'");
    }
    return rc;
}

static ice_status choose_location(const char **out, ice_migration *m, const char *given,
                                  ice_error *err)
{
    ice_arena *arena = &m->plan.arena;
    const char *fixed = NULL;

    if (given)
        ICE_CHECK(ice_uri_from_user(out, arena, given, err));
    else
        ICE_CHECK(ice_path_map_find(out, arena, &m->paths, m->source->meta->location, err));
    if (m->target)
        ICE_CHECK_ALLOC(fixed = ice_table_resolve(arena, m->target, m->target->meta->location));
    else if (!*out || ice_catalog_fixes_locations(m->catalog))
        ICE_CHECK(ice_catalog_default_location(&fixed, arena, m->catalog, m->ident, err));
    if (fixed && *out && !ice_uri_same(fixed, *out))
        return ice_error_set(err, ICE_INVALID, "%s %s %s, not %s", m->name,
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
static ice_status check_location(ice_migration *m, ice_error *err)
{
    const char *location = m->paths.location, *file;
    ice_metadata *found = NULL;

    ice_status rc = ice_storage_list(m->storage, location, true, stop_at_first, NULL, err);
    m->location_is_empty = rc == ICE_OK;
    if (rc != ICE_EXISTS)
        return rc;
    ICE_TRY(ice_check_location_has_no_owner(m->catalog, m->ident, location, err));
    rc = ice_metadata_find_latest(&file, &m->plan.arena, m->storage, location, err);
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

static ice_status drop_history(ice_migration *m, ice_error *err)
{
    ice_metadata *trimmed;
    ICE_CHECK(ice_metadata_without_history(&trimmed, m->source->meta, err));
    ICE_CHECK(ice_table_show(m->source, trimmed, err));
    /* An earlier, full copy would lose its history. */
    m->plan.needs_confirmation = m->target && m->target->meta->snapshot_count > 1;
    return ICE_OK;
}

static ice_status check_if_current(ice_migration *m, ice_error *err)
{
    ice_metadata *meta;
    if (!m->target || count_missing(m->source->meta, m->target->meta))
        return ICE_OK;
    ICE_CHECK(ice_migration_metadata(&meta, m, err));
    m->is_current = ice_lineage_is_current(m->target->meta, meta);
    ice_metadata_free(meta);
    return ICE_OK;
}

static ice_status make_plan(ice_migration *m, const ice_migrate_options *options, ice_error *err)
{
    const char *location;

    m->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    ICE_CHECK(
        ice_session_open_table(&m->source, m->plan.session, options->source, ICE_TO_READ, err));
    m->paths.source = m->source;
    ICE_CHECK(ice_path_map_parse(&m->paths, &m->plan.arena, options->maps, err));
    ICE_CHECK(open_target(m, options->target, err));
    if (m->target)
        ICE_CHECK(ice_path_map_recall(&m->paths, &m->plan.arena, m->target->meta, err));
    ICE_CHECK(choose_location(&location, m, options->location, err));
    ICE_CHECK(ice_path_map_finish(&m->paths, &m->plan.arena, location, err));
    if (!m->target)
        ICE_CHECK(check_location(m, err));
    if (options->current_only)
        ICE_CHECK(drop_history(m, err));
    ICE_CHECK(check_if_current(m, err));
    if (!m->is_current)
        ICE_CHECK(ice_migration_survey(m, err));
    return describe(m->plan.report, m, false, err);
}

ice_status ice_migrate_plan(ice_plan **out, ice_session *session,
                            const ice_migrate_options *options, ice_error *err)
{
    ice_migration *m = ice_plan_new(&kind, session);
    *out = NULL;
    ICE_CHECK_ALLOC(m);
    return ice_plan_finish(out, &m->plan, make_plan(m, options, err));
}
