/* Each procedure, as a call of the operation that does its work. */
#include <inttypes.h>
#include <strings.h>

#include "base/calendar.h"
#include "icetow/icetow.h"
#include "icetow/rewrite_path.h"
#include "sql/call.h"

static const char *text_of(const ice_procedure_call *call, const char *name)
{
    return ice_call_argument(call, name)->text;
}

static int64_t number_of(const ice_procedure_call *call, const char *name)
{
    return ice_call_argument(call, name)->number;
}

/* Operations would take a namespace of that name too, and work on all of its tables. */
static ice_status require_table(const ice_procedure_call *call, ice_error *err)
{
    const char *location = NULL;
    return ice_catalog_locate(&location, &call->run->arena, call->table.catalog, call->table.ident,
                              err);
}

/* Applies and frees the plan, and lists the report's numbers under `keys`; a NULL key gives 0. */
static ice_status apply_and_list(const ice_procedure_call *call, ice_plan *plan,
                                 const char *const *keys, size_t count, ice_error *err)
{
    int64_t numbers[ICE_MAX_PARAMETERS] = {0};
    ice_report *report = NULL;
    ice_status rc;

    ICE_TRY(ice_plan_apply(&report, plan, err));
    for (size_t i = 0; i < count; i++)
        numbers[i] = keys[i] ? ice_report_get_int(report, keys[i], ICE_NONE) : 0;
    rc = ice_listing_add_numbers(call->run, numbers, err);
done:
    ice_report_free(report);
    ice_plan_free(plan);
    return rc;
}

static ice_status register_table(const ice_procedure_call *call, ice_error *err)
{
    static const char *const keys[] = {"snapshot_id", "rows", "data_files"};
    ice_register_options options = {.table = call->table.text};
    ice_plan *plan = NULL;

    ICE_CHECK(ice_catalog_resolve_folder(&options.metadata, &call->run->arena, call->table.catalog,
                                         text_of(call, "metadata_file"), err));
    ICE_CHECK(ice_register_plan(&plan, call->run->session, &options, err));
    return apply_and_list(call, plan, keys, ICE_COUNT(keys), err);
}

static ice_status move_head(const ice_procedure_call *call, ice_rollback_options options,
                            ice_error *err)
{
    static const char *const keys[] = {"previous_snapshot_id", "snapshot_id"};
    ice_plan *plan = NULL;

    options.table = call->table.text;
    ICE_CHECK(ice_rollback_plan(&plan, call->run->session, &options, err));
    return apply_and_list(call, plan, keys, ICE_COUNT(keys), err);
}

static ice_status set_current_snapshot(const ice_procedure_call *call, ice_error *err)
{
    ice_at to = {.snapshot = text_of(call, "snapshot_id"), .ref = text_of(call, "ref")};

    if (!to.snapshot == !to.ref)
        return ice_error_set(err, ICE_INVALID, "give either snapshot_id or ref");
    return move_head(call, (ice_rollback_options){.to = to}, err);
}

/* To the newest ancestor that has the id or, without one, is older than the time. */
static ice_status roll_back(const ice_procedure_call *call, ice_error *err)
{
    const ice_argument *id = ice_call_argument(call, "snapshot_id");
    int64_t before_ms = ice_floor_div(number_of(call, "timestamp"), 1000);
    ice_arena *arena = &call->run->arena;
    const ice_snapshot *found = NULL;
    ice_selection *opened = NULL;

    ICE_CHECK(ice_sql_open(&opened, call->run, &call->table, NULL, err));
    const ice_metadata *meta = opened->table->meta;
    const ice_snapshot *at = meta->current;
    for (size_t steps = 0; at && steps < meta->snapshot_count; steps++) {
        if (id->text ? at->id == id->number
                     : at->timestamp_ms < before_ms &&
                           (!found || at->timestamp_ms > found->timestamp_ms))
            found = at;
        at = ice_metadata_snapshot(meta, at->parent_id);
    }
    if (!found)
        return ice_error_set(err, ICE_NOT_FOUND,
                             "the current snapshot of %s has no ancestor %s %s; "
                             "set_current_snapshot takes any snapshot",
                             call->table.text, id->text ? "with the id" : "older than",
                             id->text ? id->text : text_of(call, "timestamp"));
    ice_rollback_options options = {.to.snapshot = ice_arena_printf(arena, "%" PRId64, found->id),
                                    .if_current =
                                        ice_arena_printf(arena, "%" PRId64, meta->current->id)};
    ICE_CHECK_ALLOC(options.to.snapshot && options.if_current);
    return move_head(call, options, err);
}

static ice_status expire_snapshots(const ice_procedure_call *call, ice_error *err)
{
    static const char *const keys[] = {
        "data_files", "position_delete_files", "equality_delete_files",
        "manifests",  "manifest_lists",        "statistics_files"};
    const ice_words *ids = &ice_call_argument(call, "snapshot_ids")->items;
    const ice_expire_options options = {call->table.text, text_of(call, "older_than"),
                                        number_of(call, "retain_last"),
                                        .snapshot_ids = {ids->items, ids->count}};
    ice_plan *plan = NULL;

    if (text_of(call, "retain_last") && options.retain_last < 1)
        return ice_error_set(err, ICE_INVALID, "retain_last must be 1 or more");
    if (number_of(call, "clean_expired_metadata"))
        return ice_error_set(err, ICE_UNSUPPORTED, "clean_expired_metadata is not supported");
    ICE_CHECK(require_table(call, err));
    ICE_CHECK(ice_expire_plan(&plan, call->run->session, &options, err));
    return apply_and_list(call, plan, keys, ICE_COUNT(keys), err);
}

/* A map's entries as KEY=VALUE. */
static ice_status join_entries(ice_strings *out, const ice_procedure_call *call, const char *name,
                               ice_error *err)
{
    const ice_words *items = &ice_call_argument(call, name)->items;
    ice_words entries = {0};

    for (size_t i = 0; i + 1 < items->count; i += 2) {
        const char *entry =
            ice_arena_printf(&call->run->arena, "%s=%s", items->items[i], items->items[i + 1]);
        ICE_CHECK_ALLOC(entry && ICE_LIST_ADD(&call->run->arena, &entries, entry));
    }
    *out = (ice_strings){entries.items, entries.count};
    return ICE_OK;
}

static ice_status remove_orphan_files(const ice_procedure_call *call, ice_error *err)
{
    const char *mode = text_of(call, "prefix_mismatch_mode"), *location = text_of(call, "location");
    ice_orphans_options options = {call->table.text, text_of(call, "older_than"),
                                   .keep_ambiguous = mode && strcasecmp(mode, "IGNORE") == 0};
    ice_report *result = NULL;
    ice_plan *plan = NULL;
    ice_status rc;

    if (mode && !options.keep_ambiguous && strcasecmp(mode, "ERROR") != 0)
        ICE_FAIL(ICE_UNSUPPORTED, "prefix_mismatch_mode %s is not supported; use ERROR or IGNORE",
                 ICE_SHOWN(mode));
    if (location)
        ICE_TRY(ice_catalog_resolve_folder(&options.location, &call->run->arena,
                                           call->table.catalog, location, err));
    ICE_TRY(join_entries(&options.equal_schemes, call, "equal_schemes", err));
    ICE_TRY(join_entries(&options.equal_authorities, call, "equal_authorities", err));
    ICE_TRY(require_table(call, err));
    ICE_TRY(ice_orphans_plan(&plan, call->run->session, &options, err));
    if (!number_of(call, "dry_run"))
        ICE_TRY(ice_plan_apply(&result, plan, err));
    const ice_report *report = result ? result : ice_plan_report(plan);
    for (size_t i = 0; i < ice_report_row_count(report, "orphans"); i++) {
        const char *uri = ice_report_get_text(ice_report_get_row(report, "orphans", i), "location");
        ICE_TRY(ice_listing_add_texts(call->run, &uri, err));
    }
done:
    ice_report_free(result);
    ice_plan_free(plan);
    return rc;
}

static ice_status read_rewrite_option(ice_compact_options *out, const char *key, const char *value,
                                      ice_error *err)
{
    /* These only say how Spark divides the work. */
    static const char *const ignored[] = {"max-concurrent-file-group-rewrites", "rewrite-job-order",
                                          "max-file-group-size-bytes", "partial-progress."};
    int64_t *number = strcmp(key, "target-file-size-bytes") == 0 ? &out->target_size
                      : strcmp(key, "min-input-files") == 0      ? &out->min_input_files
                                                                 : NULL;

    if (number && (!ice_text_to_int(number, value) || *number < 1))
        return ice_error_set(err, ICE_INVALID, "%s must be a number above 0", key);
    bool known = number || strcmp(key, "rewrite-all") == 0;
    if (known && !number)
        out->rewrite_all = strcasecmp(value, "true") == 0;
    for (size_t i = 0; i < ICE_COUNT(ignored); i++)
        known |= ice_starts_with(key, ignored[i]);
    return known ? ICE_OK
                 : ice_error_set(err, ICE_UNSUPPORTED, "the option %s is not supported",
                                 ICE_SHOWN(key));
}

static ice_status rewrite_data_files(const ice_procedure_call *call, ice_error *err)
{
    static const char *const keys[] = {"data_files_rewritten", "data_files_added",
                                       "bytes_rewritten", NULL, "delete_files_removed"};
    const ice_words *settings = &ice_call_argument(call, "options")->items;
    const char *strategy = text_of(call, "strategy"), *branch = text_of(call, "branch");
    ice_compact_options options = {call->table.text, text_of(call, "where"),
                                   text_of(call, "sort_order"), .min_input_files = 5};
    ice_plan *plan = NULL;

    if (strategy && strcasecmp(strategy, "binpack") != 0 && strcasecmp(strategy, "sort") != 0)
        return ice_error_set(err, ICE_INVALID, "strategy is binpack or sort, not %s",
                             ICE_SHOWN(strategy));
    if (branch && strcmp(branch, ICE_MAIN_BRANCH) != 0)
        return ice_error_set(err, ICE_UNSUPPORTED, "only the branch main can be rewritten");
    for (size_t i = 0; i + 1 < settings->count; i += 2)
        ICE_CHECK(read_rewrite_option(&options, settings->items[i], settings->items[i + 1], err));
    ICE_CHECK(require_table(call, err));
    ICE_CHECK(ice_compact_plan(&plan, call->run->session, &options, err));
    return apply_and_list(call, plan, keys, ICE_COUNT(keys), err);
}

static ice_status rewrite_manifests(const ice_procedure_call *call, ice_error *err)
{
    static const char *const keys[] = {"manifests_rewritten", "manifests_added"};
    const ice_compact_options options = {call->table.text, .manifests_only = true};
    ice_plan *plan = NULL;

    ICE_CHECK(require_table(call, err));
    ICE_CHECK(ice_compact_plan(&plan, call->run->session, &options, err));
    return apply_and_list(call, plan, keys, ICE_COUNT(keys), err);
}

static ice_status rewrite_table_path(const ice_procedure_call *call, ice_error *err)
{
    ice_rewrite_path_options options = {call->table.text,
                                        text_of(call, "source_prefix"),
                                        text_of(call, "target_prefix"),
                                        text_of(call, "start_version"),
                                        text_of(call, "end_version"),
                                        text_of(call, "staging_location"),
                                        text_of(call, "create_file_list") &&
                                            !number_of(call, "create_file_list")};
    const char **folders[] = {&options.target_prefix, &options.staging_location};
    ice_batch *listing = &call->run->listing;
    ice_report *report = NULL;
    ice_plan *plan = NULL;
    ice_status rc;

    for (size_t i = 0; i < ICE_COUNT(folders); i++)
        if (*folders[i] && **folders[i])
            ICE_TRY(ice_catalog_resolve_folder(folders[i], &call->run->arena, call->table.catalog,
                                               *folders[i], err));
    ICE_TRY(ice_rewrite_path_plan(&plan, call->run->session, &options, err));
    ICE_TRY(ice_plan_apply(&report, plan, err));
    /* The report's keys are the columns' names. */
    for (size_t i = 0; i < listing->type->field_count; i++) {
        const ice_field *column = &listing->type->fields[i];
        ice_value value = {.integer = ice_report_get_int(report, column->name, 0)};
        if (column->type->kind == ICE_TYPE_STRING)
            value.bytes = ice_slice_of(ice_report_get_text(report, column->name));
        ICE_TRY(ice_column_append(&listing->children[i], &value, err));
    }
    rc = ice_column_end_row(listing, err);
done:
    ice_report_free(report);
    ice_plan_free(plan);
    return rc;
}

// clang-format off
#define REQUIRED(name, kind) {name, ICE_PARAMETER_##kind, true}
#define OPTIONAL(name, kind) {name, ICE_PARAMETER_##kind, false}
// clang-format on
#define HEAD_COLUMNS "previous_snapshot_id bigint, current_snapshot_id bigint"

const ice_procedure ice_procedures[] = {
    {"expire_snapshots",
     expire_snapshots,
     "deleted_data_files_count bigint, deleted_position_delete_files_count bigint, "
     "deleted_equality_delete_files_count bigint, deleted_manifest_files_count bigint, "
     "deleted_manifest_lists_count bigint, deleted_statistics_files_count bigint",
     {REQUIRED("table", TEXT), OPTIONAL("older_than", TIME), OPTIONAL("retain_last", NUMBER),
      OPTIONAL("max_concurrent_deletes", NUMBER), OPTIONAL("stream_results", FLAG),
      OPTIONAL("snapshot_ids", NUMBERS), OPTIONAL("clean_expired_metadata", FLAG)}},
    {"register_table",
     register_table,
     "current_snapshot_id bigint, total_records_count bigint, total_data_files_count bigint",
     {REQUIRED("table", TEXT), REQUIRED("metadata_file", TEXT)}},
    {"remove_orphan_files",
     remove_orphan_files,
     "orphan_file_location string",
     {REQUIRED("table", TEXT), OPTIONAL("older_than", TIME), OPTIONAL("location", TEXT),
      OPTIONAL("dry_run", FLAG), OPTIONAL("max_concurrent_deletes", NUMBER),
      OPTIONAL("file_list_view", REFUSED), OPTIONAL("equal_schemes", MAP),
      OPTIONAL("equal_authorities", MAP), OPTIONAL("prefix_mismatch_mode", TEXT),
      OPTIONAL("prefix_listing", FLAG), OPTIONAL("stream_results", FLAG)}},
    {"rewrite_data_files",
     rewrite_data_files,
     "rewritten_data_files_count int, added_data_files_count int, rewritten_bytes_count bigint, "
     "failed_data_files_count int, removed_delete_files_count int",
     {REQUIRED("table", TEXT), OPTIONAL("strategy", TEXT), OPTIONAL("sort_order", TEXT),
      OPTIONAL("options", MAP), OPTIONAL("where", TEXT), OPTIONAL("branch", TEXT)}},
    {"rewrite_manifests",
     rewrite_manifests,
     "rewritten_manifests_count int, added_manifests_count int",
     {REQUIRED("table", TEXT), OPTIONAL("use_caching", FLAG), OPTIONAL("spec_id", REFUSED)}},
    {"rewrite_table_path",
     rewrite_table_path,
     "latest_version string, file_list_location string, rewritten_manifest_file_paths_count int, "
     "rewritten_delete_file_paths_count int",
     {REQUIRED("table", TEXT), REQUIRED("source_prefix", TEXT), REQUIRED("target_prefix", TEXT),
      OPTIONAL("start_version", TEXT), OPTIONAL("end_version", TEXT),
      OPTIONAL("staging_location", TEXT), OPTIONAL("create_file_list", FLAG)}},
    {"rollback_to_snapshot",
     roll_back,
     HEAD_COLUMNS,
     {REQUIRED("table", TEXT), REQUIRED("snapshot_id", NUMBER)}},
    {"rollback_to_timestamp",
     roll_back,
     HEAD_COLUMNS,
     {REQUIRED("table", TEXT), REQUIRED("timestamp", TIME)}},
    {"set_current_snapshot",
     set_current_snapshot,
     HEAD_COLUMNS,
     {REQUIRED("table", TEXT), OPTIONAL("snapshot_id", NUMBER), OPTIONAL("ref", TEXT)}},
    {0},
};
