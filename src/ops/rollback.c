/* One commit moves the main branch, and only from the snapshot that the plan saw: a rollback never
 * discards a commit that nobody was shown. */
#include "icetow/rollback.h"

#include <inttypes.h>

#include "base/quote.h"
#include "ops/describe.h"
#include "ops/plan.h"
#include "ops/session.h"
#include "table/commit.h"
#include "table/plan.h"

/* The files that one snapshot has and the other lacks. */
typedef struct difference {
    int64_t rows;
    int64_t files;
    int64_t bytes;
    int64_t delete_files;
} difference;

typedef struct rollback_plan {
    ice_plan plan;
    ice_table *table;
    const ice_snapshot *from; /* or NULL */
    const ice_snapshot *to;
    difference leaving;
    difference returning;
    const char *damage; /* why `from` can't be read, or NULL */
} rollback_plan;

static int64_t id_of(const ice_snapshot *snapshot)
{
    return snapshot ? snapshot->id : ICE_NONE;
}

static ice_status head_has_moved(const ice_table *table, int64_t expected, int64_t wanted,
                                 ice_error *err)
{
    ice_buf quoted = {0};

    ice_quote_shell(&quoted, table->name);
    const char *name = ice_buf_text(&quoted);
    ice_error_format(err, ICE_CONFLICT,
                     "%s is at snapshot %" PRId64 ", not %" PRId64 ", and a rollback would discard "
                     "what was committed since. To bring back only the rows you need, run: "
                     "icetow restore %s %s --snapshot %" PRId64 " --where PREDICATE",
                     table->name, id_of(table->meta->current), expected, name, name, wanted);
    ice_buf_clear(&quoted);
    return ICE_CONFLICT;
}

static const ice_data_file *file_at(const ice_scan_plan *scan, size_t index)
{
    if (index < scan->tasks.count)
        return scan->tasks.items[index].file;
    index -= scan->tasks.count;
    return index < scan->delete_files.count ? scan->delete_files.items[index] : NULL;
}

static ice_status subtract(difference *out, const ice_scan_plan *scan, const ice_scan_plan *other,
                           ice_error *err)
{
    const ice_data_file *file;
    ice_map shared = {0};
    ice_buf key = {0};
    ice_status rc = ICE_OK;

    for (size_t i = 0; (file = file_at(other, i)); i++) {
        key.len = 0;
        ice_data_file_key(&key, file);
        ICE_TRY_ALLOC(!key.failed && ice_map_insert(&shared, ice_buf_slice(&key), NULL));
    }
    for (size_t i = 0; (file = file_at(scan, i)); i++) {
        key.len = 0;
        ice_data_file_key(&key, file);
        ICE_TRY(ice_buf_check(&key, err));
        if (ice_map_find(&shared, ice_buf_slice(&key)))
            continue;
        if (file->content != ICE_CONTENT_DATA) {
            out->delete_files++;
            continue;
        }
        out->files++;
        out->rows += file->record_count;
        out->bytes += file->file_size;
    }
done:
    ice_buf_clear(&key);
    ice_map_clear(&shared);
    return rc;
}

/* The target's manifests must be whole. The current ones may not be: that can be the reason. */
static ice_status compare_snapshots(rollback_plan *rollback, ice_error *err)
{
    ice_scan_plan from = {0};
    ice_scan_plan to = {0};
    ice_error damage;
    ice_status rc;

    ICE_TRY(
        ice_table_plan(&to, rollback->table, &(ice_scan_options){.snapshot = rollback->to}, err));
    rc = ice_table_plan(&from, rollback->table, &(ice_scan_options){.snapshot = rollback->from},
                        &damage);
    if (rc == ICE_NO_FILE || rc == ICE_CORRUPT) {
        rc = ICE_OK;
        rollback->leaving = rollback->returning =
            (difference){ICE_NONE, ICE_NONE, ICE_NONE, ICE_NONE};
        ICE_TRY_ALLOC(rollback->damage = ice_arena_strdup(&rollback->plan.arena, damage.message));
    } else if (rc != ICE_OK) {
        ice_error_format(err, rc, "%s", damage.message);
    } else {
        ICE_TRY(subtract(&rollback->leaving, &from, &to, err));
        ICE_TRY(subtract(&rollback->returning, &to, &from, err));
    }
done:
    ice_scan_plan_clear(&from);
    ice_scan_plan_clear(&to);
    return rc;
}

/* The commits that main loses, newest first. */
static ice_status report_undone(ice_report *report, const rollback_plan *rollback, ice_error *err)
{
    const ice_metadata *meta = rollback->table->meta;
    ice_map seen = {0};
    bool added = true;
    ice_status rc = ICE_OK;

    ice_report_list(report, "snapshots_undone", 10);
    for (const ice_snapshot *at = rollback->to; at && added;
         at = ice_metadata_snapshot(meta, at->parent_id))
        ICE_TRY_ALLOC(ice_map_insert(&seen, ICE_KEY(at->id), &added));
    for (const ice_snapshot *at = rollback->from; at;
         at = ice_metadata_snapshot(meta, at->parent_id)) {
        ICE_TRY_ALLOC(ice_map_insert(&seen, ICE_KEY(at->id), &added));
        if (!added)
            break;
        ice_report_commit(report, "snapshots_undone", at);
    }
done:
    ice_map_clear(&seen);
    return rc;
}

static ice_status describe(ice_report *report, const rollback_plan *rollback, const char *verb,
                           ice_error *err)
{
    const ice_table *table = rollback->table;
    const ice_snapshot *to = rollback->to;

    if (id_of(rollback->from) == to->id)
        ice_report_set_summary(report, "%s is at snapshot %" PRId64 " already.", table->name,
                               to->id);
    else
        ice_report_set_summary(report, "%s %s back to snapshot %" PRId64 " of %s.", verb,
                               table->name, to->id, ice_time_of(to->timestamp_ms).text);
    ice_report_text(report, "table", table->name);
    ice_report_id(report, "previous_snapshot_id", id_of(rollback->from));
    ice_report_id(report, "snapshot_id", to->id);
    ice_report_count(report, "rows_removed", rollback->leaving.rows);
    ice_report_count(report, "rows_added", rollback->returning.rows);
    ice_report_count(report, "files_removed", rollback->leaving.files);
    ice_report_count(report, "files_added", rollback->returning.files);
    ice_report_bytes(report, "bytes_removed", rollback->leaving.bytes);
    ice_report_bytes(report, "bytes_added", rollback->returning.bytes);
    ice_report_count(report, "delete_files_removed", rollback->leaving.delete_files);
    ice_report_count(report, "delete_files_added", rollback->returning.delete_files);
    ice_report_hide(report, "table");
    ice_report_hide(report, "previous_snapshot_id");
    ice_report_hide(report, "snapshot_id");
    if (rollback->leaving.delete_files <= 0 && rollback->returning.delete_files <= 0) {
        ice_report_hide(report, "delete_files_removed");
        ice_report_hide(report, "delete_files_added");
    }
    ICE_CHECK(report_undone(report, rollback, err));
    if (rollback->damage)
        ice_report_note(report, "The newer snapshot is damaged, so rows can't be counted: %s",
                        rollback->damage);
    if (to->schema_id != ICE_NONE && to->schema_id != table->meta->schema->id)
        ice_report_note(report, "The schema has changed since that snapshot, and stays as it is.");
    return ice_report_check(report, err);
}

static ice_status build_change(ice_change *change, ice_table *table, void *context, ice_error *err)
{
    const rollback_plan *rollback = context;
    int64_t current = id_of(table->meta->current);
    int64_t wanted = rollback->to->id;

    if (current == wanted)
        return ICE_OK;
    if (current != id_of(rollback->from))
        return head_has_moved(table, id_of(rollback->from), wanted, err);
    if (!ice_metadata_snapshot(table->meta, wanted))
        return ice_error_set(err, ICE_CONFLICT, "snapshot %" PRId64 " of %s has just expired",
                             wanted, table->name);
    ICE_CHECK_ALLOC(ice_change_move_branch(change, table->meta, ICE_MAIN_BRANCH, wanted));
    return ICE_OK;
}

static ice_status apply(ice_plan *plan, ice_report *result, ice_error *err)
{
    rollback_plan *rollback = (rollback_plan *)plan;

    /* First, so that nothing is left to fail after the commit. */
    if (rollback->from && rollback->from->id != rollback->to->id)
        ice_report_undo_rollback(result, rollback->table->name, rollback->from->id,
                                 rollback->to->id);
    ICE_CHECK(describe(result, rollback, "Rolled", err));
    return ice_table_commit(rollback->table, build_change, rollback, err);
}

static void clear(ice_plan *plan)
{
    ice_table_free(((rollback_plan *)plan)->table);
}

static const ice_plan_kind kind = {sizeof(rollback_plan), apply, clear};

static ice_status make_plan(rollback_plan *rollback, const ice_rollback_options *options,
                            ice_error *err)
{
    ice_session *session = rollback->plan.session;
    const ice_schema *schema;
    int64_t expected = ICE_NONE;

    if (!options->to.snapshot && !options->to.as_of && !options->to.ref)
        return ice_error_set(err, ICE_INVALID,
                             "say where to roll back to, with --snapshot, --as-of or --ref; "
                             "'icetow snapshots' lists the choices");
    if (options->if_current && !ice_text_to_int(&expected, options->if_current))
        return ice_error_set(err, ICE_INVALID, "--if-current takes a snapshot id, not '%s'",
                             options->if_current);
    ICE_CHECK(
        ice_session_open_table(&rollback->table, session, options->table, ICE_TO_CHANGE, err));
    const ice_table *table = rollback->table;
    ICE_CHECK(ice_session_find_snapshot(&rollback->to, &schema, session, table, &options->to, err));
    if (!rollback->to)
        return ice_error_set(err, ICE_NOT_FOUND, "%s has no snapshot to roll back to", table->name);
    rollback->from = table->meta->current;

    if (rollback->from != rollback->to) {
        if (options->if_current && expected != id_of(rollback->from))
            return head_has_moved(table, expected, rollback->to->id, err);
        ICE_CHECK(compare_snapshots(rollback, err));
        rollback->plan.needs_confirmation = true;
    }
    return describe(rollback->plan.report, rollback, "Will roll", err);
}

ice_status ice_rollback_plan(ice_plan **out, ice_session *session,
                             const ice_rollback_options *options, ice_error *err)
{
    rollback_plan *rollback = ice_plan_new(&kind, session);

    *out = NULL;
    ICE_CHECK_ALLOC(rollback);
    ice_status rc = make_plan(rollback, options, err);
    return ice_plan_finish(out, &rollback->plan, rc);
}
