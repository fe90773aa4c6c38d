/* Expiry commits first, and then deletes what the expired snapshots reached and the table, loaded
 * afresh, does not. Both walks are complete before anything changes. A crash, or a commit whose
 * outcome is unknown, leaves only files that nothing names, which `orphans` removes. */
#include "icetow/expire.h"

#include <inttypes.h>

#include "base/calendar.h"
#include "base/uri.h"
#include "icetow/display.h"
#include "ops/age.h"
#include "ops/describe.h"
#include "ops/each_table.h"
#include "ops/session.h"
#include "ops/sweep.h"
#include "table/commit.h"
#include "table/retention.h"

enum {
    SNAPSHOTS_SHOWN = 10
};

/* The options, parsed. */
typedef struct request {
    int64_t now_ms;
    bool has_cutoff;
    int64_t cutoff_ms;
    int64_t retain_last;
    int64_t *ids;
    size_t id_count;
    bool only_listed;
    bool metadata_only;
} request;

typedef struct expire_plan {
    ice_plan plan;
    request request;
    ice_retention rules;
    ice_expiry planned;
    ice_expiry committed; /* part of `planned`, for the table as the commit found it */
    ice_sweep sweep;
    int64_t files_outside;
    int64_t files_in_doubt;
} expire_plan;

/* Choosing snapshots */

static ice_status choose(ice_expiry *out, expire_plan *expire, const ice_expiry *limit,
                         ice_error *err)
{
    const request *asked = &expire->request;
    const ice_table *table = expire->sweep.table;
    const ice_metadata *meta = table->meta;
    ice_retention *rules = &expire->rules;

    ICE_CHECK(ice_retention_of_table(rules, meta, asked->now_ms, err));
    rules->older_than_ms = asked->has_cutoff ? asked->cutoff_ms : rules->older_than_ms;
    rules->retain_last = asked->retain_last ? asked->retain_last : rules->retain_last;
    ICE_CHECK(ice_expiry_choose(out, &expire->plan.arena, meta, rules, limit, err));
    if (asked->only_listed) {
        memset(out->refs, 0, meta->ref_count);
        memset(out->snapshots, 0, meta->snapshot_count);
        out->ref_count = out->snapshot_count = 0;
    }
    for (size_t i = 0; i < asked->id_count; i++) {
        const ice_snapshot *snapshot = ice_metadata_snapshot(meta, asked->ids[i]);
        const ice_ref *holder = ice_expiry_find_holder(out, asked->ids[i]);
        if (holder)
            return ice_error_set(err, limit ? ICE_CONFLICT : ICE_REFUSED,
                                 "snapshot %" PRId64 " of %s can't expire while the %s %s points "
                                 "at it",
                                 asked->ids[i], table->name, holder->is_branch ? "branch" : "tag",
                                 holder->name);
        if (snapshot)
            ice_expiry_set_snapshot(out, snapshot, true);
    }
    for (size_t i = 0; limit && i < meta->snapshot_count; i++)
        if (!ice_expiry_has_snapshot(limit, meta->snapshots[i].id))
            ice_expiry_set_snapshot(out, &meta->snapshots[i], false);
    return ICE_OK;
}

/* Finding their files */

static bool is_expiring(void *context, const ice_snapshot *snapshot)
{
    return ice_expiry_has_snapshot(&((const expire_plan *)context)->planned, snapshot->id);
}

static bool is_staying(void *context, const ice_snapshot *snapshot)
{
    return !is_expiring(context, snapshot);
}

static bool is_unneeded(void *context, const ice_manifest_file *manifest)
{
    const ice_sweep *sweep = &((const expire_plan *)context)->sweep;
    const ice_reached *found = NULL;
    ice_arena arena = {0};
    const char *uri = ice_table_resolve(&arena, sweep->table, manifest->path);
    /* Opening one too many is harmless. */
    bool unneeded = !uri || ice_reach_find(&found, &sweep->needed, uri, NULL) != ICE_OK || !found;
    ice_arena_clear(&arena);
    return unneeded;
}

static ice_status add_unneeded(expire_plan *expire, const ice_reach *reached, ice_error *err)
{
    ice_sweep *sweep = &expire->sweep;
    ice_arena *arena = &expire->plan.arena;

    for (size_t i = 0; i < reached->files.entries.count; i++) {
        const ice_map_entry *entry = &reached->files.entries.items[i];
        const ice_reached *file = entry->value;
        if (ice_map_find(&sweep->needed.files, entry->key))
            continue;
        const char *path = ice_arena_strdup(arena, file->path);
        const char *uri = path ? ice_table_resolve(arena, sweep->table, path) : NULL;
        ICE_CHECK_ALLOC(uri);
        if (ice_table_owns(sweep->table, uri))
            ICE_CHECK_ALLOC(
                ICE_VEC_PUSH(&sweep->files, (ice_sweep_file){uri, file->size, .kind = file->kind}));
        else
            expire->files_outside++;
    }
    return ICE_OK;
}

/* Two references may be to one file if the paths are equal, under whatever host names, or if the
 * names and sizes are, as through a link. */
static ice_slice alias_key(ice_buf *key, const char *uri, int64_t size, bool by_path)
{
    key->len = 0;
    if (by_path)
        ice_buf_puts(key, ice_uri_split(uri).path);
    else
        ice_buf_printf(key, "%s/%" PRId64, ice_uri_basename(uri), size);
    return ice_buf_slice(key);
}

static ice_status spare_aliases(expire_plan *expire, ice_error *err)
{
    ice_sweep *sweep = &expire->sweep;
    ice_map names = {0}, aliases = {0};
    ice_buf key = {0};
    ice_status rc;

    for (size_t i = 0; i < sweep->files.count; i++)
        ICE_TRY_ALLOC(ice_map_insert(
            &names, ice_slice_of(ice_uri_basename(sweep->files.items[i].uri)), NULL));
    for (size_t i = 0; i < sweep->needed.files.entries.count; i++) {
        const ice_map_entry *entry = &sweep->needed.files.entries.items[i];
        const char *uri = (const char *)entry->key.data;
        int64_t size = ((const ice_reached *)entry->value)->size;
        if (ice_map_find(&names, ice_slice_of(ice_uri_basename(uri))))
            ICE_TRY_ALLOC(ice_map_insert(&aliases, alias_key(&key, uri, size, true), NULL) &&
                          ice_map_insert(&aliases, alias_key(&key, uri, size, false), NULL));
    }
    for (size_t i = 0; aliases.entries.count && i < sweep->files.count; i++) {
        ice_sweep_file *file = &sweep->files.items[i];
        if (ice_map_find(&aliases, alias_key(&key, file->uri, file->size, true)) ||
            ice_map_find(&aliases, alias_key(&key, file->uri, file->size, false))) {
            file->fate = ICE_SWEEP_SPARED;
            expire->files_in_doubt++;
        }
    }
    rc = ice_buf_check(&key, err);
done:
    ice_buf_clear(&key);
    ice_map_clear(&aliases);
    ice_map_clear(&names);
    return rc;
}

/* Metadata does not record a manifest list's size. */
static ice_status measure(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    ice_sweep *sweep = context;
    ice_sweep_file *file = &sweep->files.items[index];
    ice_file_info info;

    if (file->size >= 0)
        return ICE_OK;
    ice_status rc = ice_storage_stat(&info, sweep->table->storage, file->uri, err);
    file->size = rc == ICE_OK ? info.size : 0;
    return rc == ICE_NO_FILE ? ICE_OK : rc;
}

static ice_status find_files(expire_plan *expire, ice_error *err)
{
    ice_sweep *sweep = &expire->sweep;
    const ice_table *table = sweep->table;
    ice_reach expiring = {0};
    ice_status rc = ice_reach_walk(&sweep->needed, table,
                                   &(ice_reach_options){is_staying, .context = expire}, err);
    if (rc == ICE_OK)
        rc = ice_reach_check_certain(&sweep->needed, err);
    if (rc != ICE_OK) {
        ice_error_append(err, ". Nothing was changed; 'icetow check' looks for damage");
        return rc;
    }
    rc = ice_reach_walk(&expiring, table,
                        &(ice_reach_options){is_expiring, is_unneeded, .context = expire}, err);
    if (rc == ICE_NO_FILE || rc == ICE_CORRUPT)
        ice_error_append(err, ". Nothing was changed. Only snapshots that would expire need that "
                              "file, so add --metadata-only, and then run 'icetow orphans'");
    ICE_TRY(rc);
    ICE_TRY(add_unneeded(expire, &expiring, err));
    ICE_TRY(spare_aliases(expire, err));
    ICE_TRY(ice_parallel_for(table->runtime, sweep->files.count, ice_table_read_width(table),
                             measure, sweep, err));
done:
    ice_reach_clear(&expiring);
    return rc;
}

/* Reporting */

static void report_kinds(ice_report *report, const ice_sweep *sweep)
{
    static const char *const keys[] = {
        [ICE_KIND_DATA] = "data_files",
        [ICE_KIND_POSITION_DELETES] = "position_delete_files",
        [ICE_KIND_EQUALITY_DELETES] = "equality_delete_files",
        [ICE_KIND_MANIFEST] = "manifests",
        [ICE_KIND_MANIFEST_LIST] = "manifest_lists",
        [ICE_KIND_STATISTICS] = "statistics_files",
    };
    int64_t counts[ICE_KIND_COUNT] = {0};

    for (size_t i = 0; i < sweep->files.count; i++)
        counts[sweep->files.items[i].kind] += sweep->files.items[i].fate == ICE_SWEEP_DELETE;
    for (size_t kind = 0; kind < ICE_COUNT(keys); kind++) {
        ice_report_count(report, keys[kind], counts[kind]);
        if (!counts[kind])
            ice_report_hide(report, keys[kind]);
    }
}

static void report_expiry(ice_report *report, const ice_expiry *expiry)
{
    const ice_metadata *meta = expiry->meta;

    ice_report_count(report, "snapshots_expired", (int64_t)expiry->snapshot_count);
    ice_report_count(report, "snapshots_kept",
                     (int64_t)(meta->snapshot_count - expiry->snapshot_count));
    ice_report_list(report, "expired_snapshots", SNAPSHOTS_SHOWN);
    for (size_t i = meta->snapshot_count; i-- > 0;)
        if (expiry->snapshots[i])
            ice_report_commit(report, "expired_snapshots", &meta->snapshots[i]);
    ice_report_list(report, "expired_refs", 0);
    for (size_t i = 0; i < meta->ref_count; i++) {
        if (!expiry->refs[i])
            continue;
        ice_report *row = ice_report_row(report, "expired_refs");
        ice_report_text(row, "name", meta->refs[i].name);
        ice_report_text(row, "type", meta->refs[i].is_branch ? "branch" : "tag");
        ice_report_id(row, "snapshot_id", meta->refs[i].snapshot_id);
    }
}

static void add_notes(ice_report *report, const expire_plan *expire, const ice_expiry *expiry)
{
    const request *asked = &expire->request;

    for (size_t i = 0; i < asked->id_count; i++)
        if (!ice_metadata_snapshot(expire->planned.meta, asked->ids[i]))
            ice_report_note(report,
                            "There is no snapshot %" PRId64 "; it may have expired already.",
                            asked->ids[i]);
    if (!expiry->snapshot_count && !asked->has_cutoff && asked->retain_last &&
        expiry->meta->snapshot_count > (size_t)asked->retain_last)
        ice_report_note(report,
                        "Snapshots since %s are kept however many there are; --older-than 0s lets "
                        "them go too.",
                        ice_time_of(expire->rules.older_than_ms).text);
    if (expire->files_outside)
        ice_report_note(report, "Left alone: %s outside the table's own locations.",
                        ice_count_of(expire->files_outside, "file").text);
    if (expire->files_in_doubt)
        ice_report_note(report, "Left alone: %s that a kept snapshot may name by another spelling.",
                        ice_count_of(expire->files_in_doubt, "file").text);
}

static ice_status describe(ice_report *report, const expire_plan *expire, bool done, ice_error *err)
{
    const ice_expiry *expiry = done ? &expire->committed : &expire->planned;
    const char *name = expire->sweep.table->name;

    ice_report_text(report, "table", name);
    ice_report_hide(report, "table");
    report_expiry(report, expiry);
    ice_sweep_report(report, &expire->sweep);
    report_kinds(report, &expire->sweep);
    add_notes(report, expire, expiry);

    int64_t files = ice_report_get_int(report, "files_deleted", 0);
    if (expiry->snapshot_count || expiry->ref_count || files)
        ice_report_set_summary(
            report, "%s %s of %s, and %s %s (%s).", done ? "Expired" : "Will expire",
            ice_count_of((int64_t)expiry->snapshot_count, "snapshot").text, name,
            done ? "deleted" : "delete", ice_count_of(files, "file").text,
            ice_display_size(ice_report_get_int(report, "bytes_deleted", 0)).text);
    else
        ice_report_set_summary(report, "%s has no snapshot to expire.", name);
    ice_report_hide(report, "snapshots_expired");
    ice_report_hide(report, "files_deleted");
    ice_report_hide(report, "bytes_deleted");
    return ice_report_check(report, err);
}

/* Applying */

static ice_status build_change(ice_change *change, ice_table *table, void *context, ice_error *err)
{
    expire_plan *expire = context;
    const ice_expiry *expiry = &expire->committed;
    const ice_metadata *meta = table->meta;

    if (!expire->request.metadata_only)
        ICE_CHECK(ice_sweep_check_allowed(table, err));
    ICE_CHECK(choose(&expire->committed, expire, &expire->planned, err));
    for (size_t i = 0; i < meta->ref_count; i++) {
        /* Any ref that moves might move to a snapshot that is about to go. */
        ICE_CHECK_ALLOC(ice_change_require_ref(change, meta, meta->refs[i].name));
        if (expiry->refs[i])
            ICE_CHECK_ALLOC(ice_json_set_string(ice_change_update(change, "remove-snapshot-ref"),
                                                "ref-name", meta->refs[i].name));
    }
    if (!expiry->snapshot_count)
        return ICE_OK;
    json_object *ids =
        ice_json_array_at(ice_change_update(change, "remove-snapshots"), "snapshot-ids");
    for (size_t i = 0; i < meta->snapshot_count; i++)
        if (expiry->snapshots[i])
            ICE_CHECK_ALLOC(ice_json_push(ids, json_object_new_int64(meta->snapshots[i].id)));
    return ICE_OK;
}

static ice_status apply(ice_plan *plan, ice_report *result, ice_error *err)
{
    expire_plan *expire = (expire_plan *)plan;
    ice_table *table = expire->sweep.table;

    expire->committed = expire->planned;
    if (!plan->needs_confirmation)
        return describe(result, expire, true, err);
    /* No requirement can tell a REST server of a ref that was made while the plan waited. */
    ICE_CHECK(ice_table_refresh(table, err));
    ice_status rc = ice_table_commit(table, build_change, expire, err);
    if (rc == ICE_UNKNOWN_OUTCOME)
        ice_error_append(err, ". No file was deleted. Running this again is safe; if the snapshots "
                              "are gone by then, 'icetow orphans' removes their files");
    ICE_CHECK(rc);

    plan->partly_applied = true;
    rc = ice_sweep_run(&expire->sweep, err);
    if (rc != ICE_OK) {
        ice_error_prefix(err, "the snapshots expired, but not all their files are gone");
        ice_error_append(err, ". 'icetow orphans' removes the rest");
    }
    ice_report_after_commit(result, describe(result, expire, true, NULL));
    return rc;
}

static void clear(ice_plan *plan)
{
    ice_sweep_clear(&((expire_plan *)plan)->sweep);
}

static const ice_plan_kind kind = {sizeof(expire_plan), apply, clear};

/* Planning */

static ice_status make_plan(expire_plan *expire, const char *name, ice_error *err)
{
    request *asked = &expire->request;
    ice_plan *plan = &expire->plan;

    if (asked->id_count)
        ICE_CHECK_ALLOC(asked->ids = ice_arena_copy(&plan->arena, asked->ids,
                                                    asked->id_count * sizeof *asked->ids));
    ICE_CHECK(
        ice_session_open_table(&expire->sweep.table, plan->session, name, ICE_TO_CHANGE, err));
    if (!asked->metadata_only && ice_sweep_check_allowed(expire->sweep.table, err) != ICE_OK) {
        ice_error_append(err, "; --metadata-only expires its snapshots and leaves the files");
        return ICE_REFUSED;
    }
    ICE_CHECK(choose(&expire->planned, expire, NULL, err));
    plan->needs_confirmation = expire->planned.snapshot_count || expire->planned.ref_count;
    if (expire->planned.snapshot_count && !asked->metadata_only)
        ICE_CHECK(find_files(expire, err));
    return describe(plan->report, expire, false, err);
}

static ice_status plan_table(ice_plan **out, ice_session *session, const char *name, void *context,
                             ice_error *err)
{
    expire_plan *expire = ice_plan_new(&kind, session);

    *out = NULL;
    ICE_CHECK_ALLOC(expire);
    expire->request = *(const request *)context;
    return ice_plan_finish(out, &expire->plan, make_plan(expire, name, err));
}

ice_status ice_expire_plan(ice_plan **out, ice_session *session, const ice_expire_options *options,
                           ice_error *err)
{
    static const char *const totals[] = {"snapshots_expired", "snapshots_kept", "files_deleted",
                                         "bytes_deleted", NULL};
    static const ice_table_operation operation = {plan_table, "Will expire the old snapshots of",
                                                  "Expired the old snapshots of", totals};
    request asked = {.now_ms = ice_now_ms(),
                     .has_cutoff = options->older_than != NULL,
                     .retain_last = options->retain_last,
                     .ids = calloc(options->snapshot_ids.count + 1, sizeof(int64_t)),
                     .id_count = options->snapshot_ids.count,
                     .only_listed = options->only_listed,
                     .metadata_only = options->metadata_only};
    ice_status rc;

    *out = NULL;
    ICE_TRY_ALLOC(asked.ids);
    if (asked.retain_last < 0)
        ICE_FAIL(ICE_INVALID, "at least 1 snapshot must be retained, not %" PRId64,
                 asked.retain_last);
    if (asked.has_cutoff)
        ICE_TRY(
            ice_cutoff_parse(&asked.cutoff_ms, session, options->older_than, asked.now_ms, err));
    for (size_t i = 0; i < asked.id_count; i++)
        if (!ice_text_to_int(&asked.ids[i], options->snapshot_ids.items[i]))
            ICE_FAIL(ICE_INVALID, "'%s' is not a snapshot id", options->snapshot_ids.items[i]);
    rc = ice_plan_each_table(out, session, options->table, &operation, &asked, err);
done:
    free(asked.ids);
    return rc;
}
