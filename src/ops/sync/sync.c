/* sync and restore. New files are written and checked first; one commit then adds them and removes
 * the target's matching rows. A crash before it leaves the old table and some orphans. No file
 * that a snapshot lists is changed or deleted, so the commit can be rolled back. */
#include "icetow/sync.h"

#include "base/calendar.h"
#include "base/random.h"
#include "base/uri.h"
#include "expr/predicate.h"
#include "ops/create.h"
#include "ops/each_table.h"
#include "ops/session.h"
#include "ops/sync/guard.h"
#include "table/commit.h"

#define TAG_LIFE_MS (7 * ICE_MILLIS_PER_DAY)

typedef struct sync_plan {
    ice_plan plan;
    ice_sync_options options; /* only its flags and `where` outlive planning */
    bool restores;
    bool creates;
    bool evolves;
    ice_table *source;
    ice_table *target;
    const ice_snapshot *applied; /* by an earlier run with this operation id */
    ice_replica_options sides;
    ice_replica *replica;
    ice_overwrite overwrite;
    ice_guard guard;
    ice_census before;
    int64_t rows_removed, files_removed;
} sync_plan;

static bool changes_rows(const sync_plan *sync)
{
    ice_replica_totals totals = ice_replica_count(sync->replica);
    return sync->files_removed || totals.rows > totals.skipped_rows;
}

static ice_status describe(ice_report *report, const sync_plan *sync, bool done, ice_error *err)
{
    static const char *const verbs[2][2] = {{"Will sync", "Synced"}, {"Will restore", "Restored"}};
    static const char *const route_keys[] = {"files_skipped", "files_copied", "files_relabelled",
                                             "files_rewritten"};
    ice_replica_totals totals = ice_replica_count(sync->replica);
    const char *where = sync->options.where;
    bool changes = changes_rows(sync) || sync->creates || sync->evolves;

    if (changes)
        ice_report_set_summary(report, "%s %s%s%s from %s to %s%s.", verbs[sync->restores][done],
                               ice_count_of(totals.rows, "row").text, where ? " where " : "",
                               where ? where : "", sync->source->name,
                               sync->creates ? "the new table " : "", sync->target->name);
    else
        ice_report_set_summary(report, "%s is up to date with %s.", sync->target->name,
                               sync->source->name);
    ice_report_text(report, "source", sync->source->name);
    ice_report_text(report, "table", sync->target->name);
    ice_report_flag(report, "changed", changes);
    ice_report_flag(report, "created", sync->creates);
    ice_report_count(report, "rows", totals.rows);
    for (const char *const *key =
             (const char *const[]){"source", "table", "changed", "created", "rows", NULL};
         *key; key++)
        ice_report_hide(report, *key);
    ice_report_id(report, "source_snapshot_id",
                  sync->sides.snapshot ? sync->sides.snapshot->id : ICE_NONE);
    ice_report_count(report, "rows_removed", sync->rows_removed);
    ice_report_count(report, "rows_added", totals.rows - totals.skipped_rows);
    ice_report_count(report, "files_removed", sync->files_removed);
    for (size_t route = 0; route < ICE_ROUTE_COUNT; route++) {
        ice_report_count(report, route_keys[route], totals.files[route]);
        if (!totals.files[route])
            ice_report_hide(report, route_keys[route]);
    }
    ice_report_bytes(report, "bytes", totals.bytes);
    ICE_CHECK(ice_guard_report(report, sync->target->meta->spec, &sync->before,
                               ice_replica_census(sync->replica), err));
    if (!changes)
        ice_report_hide(report, "partitions");
    if (sync->evolves)
        ice_report_note(report, "The target gains the columns that only the source had.");
    if (totals.stale_sizes)
        ice_report_note(report,
                        "The source records a stale size for %s; the target has the true ones.",
                        ice_count_of(totals.stale_sizes, "whole file").text);
    return ice_report_check(report, err);
}

static ice_status describe_applied(ice_report *report, const sync_plan *sync, int64_t snapshot_id,
                                   ice_error *err)
{
    ice_report_set_summary(report, "That operation has been applied to %s already.",
                           sync->target->name);
    ice_report_flag(report, "changed", false);
    ice_report_hide(report, "changed");
    ice_report_id(report, "snapshot_id", snapshot_id);
    return ice_report_check(report, err);
}

static void describe_commit(ice_report *report, const sync_plan *sync,
                            const ice_snapshot_result *commit)
{
    ice_report_id(report, "snapshot_id", commit->snapshot_id);
    ice_report_id(report, "previous_snapshot_id", commit->prior_id);
    ice_report_text(report, "tag", commit->tag);
    if (commit->prior_id != ICE_NONE)
        ice_report_undo_rollback(report, sync->target->name, commit->prior_id, commit->snapshot_id);
}

static ice_status apply(ice_plan *plan, ice_report *result, ice_error *err)
{
    ice_status rc;
    sync_plan *sync = (sync_plan *)plan;
    ice_snapshot_result commit = {0};
    ice_snapshot_edit edit = {.operation_id = plan->operation_id,
                              .tag_prior_ms = sync->restores ? TAG_LIFE_MS : 0};

    if (sync->applied)
        return describe_applied(result, sync, sync->applied->id, err);
    ICE_CHECK(describe(result, sync, true, err));
    if (!changes_rows(sync))
        return ice_table_commit(sync->target, NULL, NULL, err);

    ICE_TRY(ice_replica_write(&edit.added, sync->replica, err));
    ICE_TRY(ice_guard_check_written(&sync->guard, &edit.added, err));
    ICE_TRY(ice_overwrite_commit(&commit, &sync->overwrite, &edit, err));
    describe_commit(result, sync, &commit);
done:
    if (rc == ICE_OK ? commit.already_applied : rc != ICE_UNKNOWN_OUTCOME)
        ice_table_discard_files(sync->target, &edit.added);
    ICE_VEC_CLEAR(&edit.added);
    return rc;
}

static void clear(ice_plan *plan)
{
    sync_plan *sync = (sync_plan *)plan;
    ice_census_clear(&sync->before);
    ice_overwrite_clear(&sync->overwrite);
    ice_replica_free(sync->replica);
    ice_table_free(sync->source);
    ice_table_free(sync->target);
}

static const ice_plan_kind kind = {sizeof(sync_plan), apply, clear};

static ice_status open_target(sync_plan *sync, ice_error *err)
{
    ice_status rc;
    ice_session *session = sync->plan.session;
    ice_catalog *catalog;
    ice_ident ident;
    ice_change creation = {0};
    ice_table_design design = {.like = sync->source->meta,
                               .like_schema = sync->sides.schema,
                               .options = sync->options.layout};

    ICE_CHECK(ice_session_table_name(&catalog, &ident, &sync->plan.arena, session,
                                     sync->options.target, err));
    rc = ice_table_open(&sync->target, catalog, ident, err);
    if (rc != ICE_NOT_FOUND)
        return rc;
    sync->creates = true;
    ICE_TRY(ice_create_change(&creation, catalog, ident, session->config, &design, err));
    ICE_TRY(ice_table_open_new(&sync->target, catalog, ident, &creation, err));
    const char *home =
        ice_table_resolve(&sync->plan.arena, sync->source, sync->source->meta->location);
    ICE_TRY_ALLOC(home);
    ICE_TRY(ice_uri_check_apart(sync->target->meta->location, home, err));
done:
    ice_change_clear(&creation);
    return rc;
}

static ice_status name_folders(sync_plan *sync, ice_error *err)
{
    ice_plan *plan = &sync->plan;
    const char **folder = ICE_ARENA_NEW(&plan->arena, const char *, 1);

    plan->source_folder =
        ice_table_resolve(&plan->arena, sync->source, sync->source->meta->location);
    ICE_CHECK_ALLOC(
        folder && plan->source_folder &&
        (*folder = ice_table_resolve(&plan->arena, sync->target, sync->target->meta->location)));
    plan->target_folders = folder;
    /* A table may be brought back to its own past. */
    plan->target_folder_count = !ice_uri_same(*folder, plan->source_folder);
    return ICE_OK;
}

static ice_status align_schemas(sync_plan *sync, ice_error *err)
{
    const ice_metadata *source = sync->source->meta, *target = sync->target->meta;
    const ice_at *at = &sync->options.at;

    if (ice_text_equal(source->uuid, target->uuid) &&
        ice_uri_same(source->location, target->location)) {
        if (!sync->source->found_at && sync->sides.snapshot == source->current && target->current &&
            source->current && source->current->id == target->current->id && !at->snapshot &&
            !at->as_of && !at->ref)
            return ice_error_set(err, ICE_INVALID,
                                 "%s is both source and target; name a point in its past with "
                                 "--snapshot, --as-of or --ref",
                                 sync->target->name);
        /* In one table, a column is its id, whatever it was called then. */
        const ice_schema *then = ice_metadata_schema(target, sync->sides.schema->id);
        if (then && json_object_equal(then->json, sync->sides.schema->json))
            sync->sides.schema = target->schema;
    }
    if (!sync->options.evolve_schema)
        return ICE_OK;
    ice_change change = {0};
    ice_status rc = ice_pairing_evolve(&change, target, sync->sides.schema->root, err);
    sync->evolves = change.updates != NULL;
    if (rc == ICE_OK)
        rc = ice_table_stage(sync->target, &change, err);
    ice_change_clear(&change);
    return rc;
}

static ice_status bind_filter(const ice_expr **out, sync_plan *sync, const ice_table *table,
                              const ice_schema *schema, const ice_expr_env *env, ice_error *err)
{
    ice_status rc = ice_predicate_from_text(out, &sync->plan.arena, sync->options.where,
                                            schema->root, env, err);
    if (rc != ICE_OK)
        ice_error_prefix(err, "--where, for %s", table->name);
    return rc;
}

static ice_status weigh_losses(sync_plan *sync, ice_error *err)
{
    const ice_overwrite *overwrite = &sync->overwrite;
    int64_t *rows = ICE_ARENA_NEW(&sync->plan.arena, int64_t, overwrite->files.count);
    ICE_CHECK_ALLOC(rows);
    sync->guard =
        (ice_guard){&sync->options, &sync->sides, sync->replica, overwrite, sync->restores};
    ICE_CHECK(ice_guard_count_target(&sync->before, rows, &sync->guard, err));
    for (size_t i = 0; i < overwrite->files.count; i++) {
        sync->files_removed += !overwrite->files.items[i].keep;
        sync->rows_removed += overwrite->files.items[i].keep ? 0 : rows[i];
    }
    sync->plan.needs_confirmation = sync->restores || sync->rows_removed;
    ICE_CHECK(ice_guard_check_rows(&sync->guard, &sync->before, err));
    return ice_guard_check_columns(&sync->guard, err);
}

static ice_status make_plan(sync_plan *sync, ice_error *err)
{
    ice_session *session = sync->plan.session;
    ice_sync_options *options = &sync->options;
    ice_replica_options *sides = &sync->sides;
    ice_expr_env env = {.now_micros = ice_now_ms() * 1000};
    const ice_expr *target_filter;

    if (sync->restores && !options->where)
        return ice_error_set(err, ICE_INVALID,
                             "a restore needs --where; for every row, give --where true");
    if (options->where)
        ICE_CHECK_ALLOC(options->where = ice_arena_strdup(&sync->plan.arena, options->where));
    ICE_CHECK(ice_plan_set_operation_id(&sync->plan, options->operation_id, err));
    ICE_CHECK(ice_session_zone(&env.zone, session, err));
    ICE_CHECK(ice_session_open_table(&sync->source, session, options->source, ICE_TO_READ, err));
    ICE_CHECK(ice_session_find_snapshot(&sides->snapshot, &sides->schema, session, sync->source,
                                        &options->at, err));
    ICE_CHECK(open_target(sync, err));
    ICE_CHECK(name_folders(sync, err));
    sync->applied = ice_table_find_operation(sync->target, options->operation_id);
    if (sync->applied)
        return describe_applied(sync->plan.report, sync, sync->applied->id, err);

    ICE_CHECK(align_schemas(sync, err));
    ICE_CHECK(bind_filter(&sides->filter, sync, sync->source, sides->schema, &env, err));
    ICE_CHECK(
        bind_filter(&target_filter, sync, sync->target, sync->target->meta->schema, &env, err));
    sides->source = sync->source;
    sides->target = sync->target;
    sides->zone = env.zone;
    sides->zone_is_set = session->zone_name != NULL;
    sides->check_pages = sync->restores;
    ICE_CHECK(ice_overwrite_plan(&sync->overwrite, sync->target, target_filter, err));
    ICE_CHECK(
        ice_replica_plan(&sync->replica, sides, sync->restores ? NULL : &sync->overwrite, err));
    ICE_CHECK(weigh_losses(sync, err));
    return describe(sync->plan.report, sync, false, err);
}

static ice_status start(ice_plan **out, ice_session *session, const ice_sync_options *options,
                        bool restores, ice_error *err)
{
    sync_plan *sync = ice_plan_new(&kind, session);
    *out = NULL;
    ICE_CHECK_ALLOC(sync);
    sync->options = *options;
    sync->restores = restores;
    return ice_plan_finish(out, &sync->plan, make_plan(sync, err));
}

static ice_status plan_pair(ice_plan **out, ice_session *session, const ice_table_pair *pair,
                            void *context, ice_error *err)
{
    ice_sync_options options = *(const ice_sync_options *)context;
    options.source = pair->source;
    options.target = pair->target;
    options.layout.location = pair->location;
    return start(out, session, &options, false, err);
}

ice_status ice_sync_plan(ice_plan **out, ice_session *session, const ice_sync_options *options,
                         ice_error *err)
{
    static const char *const totals[] = {"rows_added", "rows_removed", "bytes", NULL};
    const ice_pair_operation operation = {
        plan_pair, "Will sync", "Synced",
        totals,    "syncing",   .one_table_option = options->at.snapshot ? "--snapshot" : NULL};
    const ice_table_pair given = {options->source, options->target, options->layout.location};
    ice_sync_options asked = *options;
    ice_uuid_text fresh = ice_uuid_random();
    ice_plan *plan;

    /* One id for all tables, so that one command repeats them all. */
    asked.operation_id = options->operation_id ? options->operation_id : fresh.text;
    *out = NULL;
    ICE_CHECK(ice_plan_each_pair(&plan, session, &given, &operation, &asked, err));
    return ice_plan_finish(out, plan, ice_plan_set_operation_id(plan, asked.operation_id, err));
}

ice_status ice_restore_plan(ice_plan **out, ice_session *session, const ice_sync_options *options,
                            ice_error *err)
{
    return start(out, session, options, true, err);
}
