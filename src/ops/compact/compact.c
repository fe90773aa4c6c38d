/* New files replace old ones in one commit that changes no row. A crash before it leaves only
 * orphans, and the old files stay until their snapshots expire. */
#include "ops/compact/compact.h"

#include "base/calendar.h"
#include "base/map.h"
#include "expr/ddl.h"
#include "expr/predicate.h"
#include "ops/each_table.h"
#include "ops/report.h"
#include "ops/session.h"

#define DEFAULT_TARGET_SIZE ((int64_t)512 << 20)

/* A compaction itself leaves two manifests, which alone are no reason for another commit. */
#define MANIFESTS_WORTH_MERGING 3

/* While others keep deleting rows from the inputs. */
#define MAX_REWRITES 3

typedef struct compact_plan {
    ice_plan base;
    ice_compaction job;
    int64_t small_manifests; /* that would merge */
} compact_plan;

static bool has_work(const compact_plan *plan)
{
    return plan->job.inputs.count || plan->job.spent_deletes.count || plan->small_manifests;
}

static int64_t input_bytes(const ice_compaction *job)
{
    int64_t bytes = 0;

    for (size_t i = 0; i < job->inputs.count; i++)
        bytes += job->inputs.items[i].file->file_size;
    return bytes;
}

static void report_inputs(ice_report *report, const compact_plan *plan)
{
    const ice_compaction *job = &plan->job;
    int64_t rows = 0;

    for (size_t i = 0; i < job->inputs.count; i++)
        rows += job->inputs.items[i].file->record_count;
    ice_report_count(report, "partitions", job->partitions);
    ice_report_count(report, "data_files_rewritten", (int64_t)job->inputs.count);
    ice_report_bytes(report, "bytes_rewritten", input_bytes(job));
    ice_report_count(report, "rows_rewritten", rows);
    ice_report_count(report, "delete_files_removed", (int64_t)job->spent_deletes.count);
    ice_report_count(report, "manifests_rewritten", plan->small_manifests);
}

static void summarize(ice_report *report, const compact_plan *plan, const ice_compacted *made)
{
    const ice_compaction *job = &plan->job;
    const char *name = job->table->name;
    ice_count_text inputs = ice_count_of((int64_t)job->inputs.count, "data file");

    if (job->inputs.count && made)
        ice_report_set_summary(report, "Compacted %s of %s into %s.", inputs.text, name,
                               ice_count_of((int64_t)made->file_count, NULL).text);
    else if (job->inputs.count)
        ice_report_set_summary(report, "Will compact %s of %s.", inputs.text, name);
    else if (job->spent_deletes.count)
        ice_report_set_summary(
            report, "%s %s from %s.", made ? "Removed" : "Will remove",
            ice_count_of((int64_t)job->spent_deletes.count, "unused delete file").text, name);
    else if (plan->small_manifests)
        ice_report_set_summary(report, "%s %s of %s.", made ? "Merged" : "Will merge",
                               ice_count_of(plan->small_manifests, "manifest").text, name);
    else
        ice_report_set_summary(report, "Nothing in %s needs compacting.", name);
}

/* The commit has landed, so manifests that cannot be counted are only left unknown. */
static void report_manifests(ice_report *report, const ice_table *table,
                             const ice_snapshot_result *commit)
{
    const ice_snapshot *prior = ice_metadata_snapshot(table->meta, commit->prior_id);
    const ice_snapshot *made = ice_metadata_snapshot(table->meta, commit->snapshot_id);
    ice_manifest_list before = {0}, after = {0};
    int64_t added = 0;
    bool known = prior && made &&
                 ice_table_read_manifest_list(&before, table, prior, NULL) == ICE_OK &&
                 ice_table_read_manifest_list(&after, table, made, NULL) == ICE_OK;

    for (size_t i = 0; i < after.manifests.count; i++)
        added += after.manifests.items[i].added_snapshot_id == commit->snapshot_id;
    int64_t kept = (int64_t)after.manifests.count - added;
    ice_report_count(report, "manifests_rewritten",
                     known ? (int64_t)before.manifests.count - kept : ICE_NONE);
    ice_report_count(report, "manifests_added", known ? added : ICE_NONE);
    ice_manifest_list_clear(&before);
    ice_manifest_list_clear(&after);
}

static void hide_if_idle(ice_report *report, const compact_plan *plan)
{
    static const char *const keys[] = {
        "partitions",      "data_files_rewritten", "bytes_rewritten",
        "rows_rewritten",  "delete_files_removed", "manifests_rewritten",
        "manifests_added", "data_files_added",     "bytes_added"};

    for (size_t i = 0; i < ICE_COUNT(keys) && !has_work(plan); i++)
        ice_report_hide(report, keys[i]);
}

static void report_result(ice_report *report, const compact_plan *plan, const ice_compacted *made,
                          const ice_snapshot_result *commit)
{
    int64_t bytes = 0;

    for (size_t i = 0; i < made->file_count; i++)
        bytes += made->files[i].file_size;
    summarize(report, plan, made);
    report_inputs(report, plan);
    ice_report_count(report, "manifests_added", 0);
    ice_report_count(report, "data_files_added", (int64_t)made->file_count);
    ice_report_bytes(report, "bytes_added", bytes);
    ice_report_count(report, "data_files_joined", made->joined);
    ice_report_hide(report, "data_files_joined");
    ice_report_id(report, "snapshot_id", commit->snapshot_id);
    if (has_work(plan))
        report_manifests(report, plan->job.table, commit);
    if (plan->job.inputs.count)
        ice_report_note(report, "The old files take up room until 'icetow expire' removes the "
                                "snapshots that list them.");
    hide_if_idle(report, plan);
}

static ice_status commit_files(ice_snapshot_result *out, ice_compaction *job,
                               const ice_compacted *made, ice_error *err)
{
    ice_snapshot_edit edit = {.keeps_rows = true,
                              .merge_manifests = true,
                              .revalidate = ice_compaction_revalidate,
                              .context = job};
    ice_status rc;

    for (size_t i = 0; i < made->file_count; i++)
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&edit.added, &made->files[i]));
    for (size_t i = 0; i < job->inputs.count; i++)
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&edit.removed, job->inputs.items[i].file));
    for (size_t i = 0; i < job->spent_deletes.count; i++)
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&edit.removed, job->spent_deletes.items[i]));
    rc = ice_table_commit_snapshot(out, job->table, &edit, err);
done:
    ICE_VEC_CLEAR(&edit.added);
    ICE_VEC_CLEAR(&edit.removed);
    return rc;
}

static ice_status compact_once(compact_plan *plan, ice_report *result, ice_error *err)
{
    ice_compaction *job = &plan->job;
    ice_snapshot_result commit = {.snapshot_id = ICE_NONE};
    ice_compacted made = {0};
    ice_status rc = ICE_OK;

    if (job->inputs.count) {
        ice_progress_begin(job->table->runtime, "Compacting", (int64_t)job->inputs.count,
                           input_bytes(job));
        rc = ice_compaction_rewrite(&made, &plan->base.arena, job, err);
        ice_progress_end(job->table->runtime);
    }
    if (rc == ICE_OK && has_work(plan))
        rc = commit_files(&commit, job, &made, err);
    if (rc != ICE_OK && rc != ICE_UNKNOWN_OUTCOME)
        ice_row_writer_abort(made.writer);
    ice_row_writer_free(made.writer);
    ICE_CHECK(rc);
    report_result(result, plan, &made, &commit);
    return ICE_OK;
}

static ice_status apply(ice_plan *base, ice_report *result, ice_error *err)
{
    compact_plan *plan = (compact_plan *)base;

    for (int rewrites = 1;; rewrites++) {
        ice_status rc = compact_once(plan, result, err);
        if (rc != ICE_CONFLICT || !plan->job.deletes_changed || rewrites == MAX_REWRITES)
            return rc;
        ICE_CHECK(ice_compaction_choose_again(&plan->job, err));
    }
}

static void clear(ice_plan *base)
{
    ice_compaction *job = &((compact_plan *)base)->job;

    ice_compaction_clear_choice(job);
    ice_table_free(job->table);
}

static ice_status count_small_manifests(compact_plan *plan, int64_t worth_merging, ice_error *err)
{
    const ice_metadata *meta = plan->job.meta;
    int64_t target = ice_metadata_property_int(meta, "commit.manifest.target-size-bytes", 8 << 20);
    ice_manifest_list list = {0};
    ice_map kinds = {0};
    ice_status rc;

    ICE_TRY(ice_table_read_manifest_list(&list, plan->job.table, meta->current, err));
    for (size_t i = 0; i < list.manifests.count; i++) {
        const ice_manifest_file *row = &list.manifests.items[i];
        int64_t kind[] = {row->spec_id, row->holds_deletes};
        ice_map_entry *slot = ice_map_insert(&kinds, ICE_KEY(kind), NULL);
        ICE_TRY_ALLOC(slot);
        slot->number += row->length < target / 2 && !ice_manifest_is_spent(row);
    }
    for (size_t i = 0; i < kinds.entries.count; i++)
        if (kinds.entries.items[i].number >= worth_merging)
            plan->small_manifests += kinds.entries.items[i].number;
done:
    ice_map_clear(&kinds);
    ice_manifest_list_clear(&list);
    return rc;
}

static ice_status parse_sort_field(ice_sort_field *out, ice_parser *parser, const ice_type *schema,
                                   ice_error *err)
{
    ice_partition_field term;

    ICE_CHECK(ice_parse_partition_field(&term, parser, schema, err));
    *out = (ice_sort_field){.source_id = term.source_id, .transform = term.transform};
    out->descending = !ice_parser_accept(parser, "ASC") && ice_parser_accept(parser, "DESC");
    out->nulls_first = ice_parser_accept(parser, "NULLS FIRST") ||
                       (!ice_parser_accept(parser, "NULLS LAST") && !out->descending);
    return ICE_OK;
}

static ice_status parse_order(ice_compaction *job, ice_arena *arena, const char *text,
                              ice_error *err)
{
    ice_sort_order *order = ICE_ARENA_NEW(arena, ice_sort_order, 1);
    ice_sort_field *fields = ICE_ARENA_NEW(arena, ice_sort_field, strlen(text) / 2 + 1);
    ice_parser parser;

    ICE_CHECK_ALLOC(order && fields);
    order->fields = fields;
    job->order = order;
    ICE_CHECK(ice_parser_init(&parser, arena, ice_slice_of(text), err));
    do
        ICE_CHECK(
            parse_sort_field(&fields[order->field_count++], &parser, job->meta->schema->root, err));
    while (ice_parser_accept(&parser, ","));
    return ice_parser_expect_end(&parser, err);
}

static ice_status read_options(compact_plan *plan, const ice_compact_options *options,
                               ice_error *err)
{
    ice_compaction *job = &plan->job;
    ice_arena *arena = &plan->base.arena;
    ice_expr_env env = {.now_micros = ice_now_ms() * 1000};
    int64_t stated = ice_metadata_property_int(job->meta, "write.target-file-size-bytes", 0);

    job->target_size = options->target_size ? options->target_size : stated;
    if (job->target_size <= 0)
        job->target_size = DEFAULT_TARGET_SIZE;
    job->min_input_files = options->min_input_files ? options->min_input_files : 2;
    job->rewrite_all = options->rewrite_all || options->sort;
    ICE_CHECK(ice_session_zone(&env.zone, plan->base.session, err));
    ICE_CHECK(ice_predicate_from_text(&job->filter, arena, options->where, job->meta->schema->root,
                                      &env, err));
    ice_status rc = options->sort ? parse_order(job, arena, options->sort, err) : ICE_OK;
    if (rc != ICE_OK)
        ice_error_prefix(err, "the sort order for %s", job->table->name);
    return rc;
}

static ice_status plan_table(ice_plan **out, ice_session *session, const char *name, void *context,
                             ice_error *err)
{
    static const ice_plan_kind kind = {sizeof(compact_plan), apply, clear};
    const ice_compact_options *options = context;
    compact_plan *plan = ice_plan_new(&kind, session);
    ice_status rc;

    *out = NULL;
    ICE_CHECK_ALLOC(plan);
    ice_compaction *job = &plan->job;
    ICE_TRY(ice_session_open_table(&job->table, session, name, ICE_TO_CHANGE, err));
    job->meta = job->table->meta;
    ICE_TRY(read_options(plan, options, err));
    if (!options->manifests_only)
        ICE_TRY(ice_compaction_choose(job, err));
    if (job->meta->current)
        ICE_TRY(count_small_manifests(
            plan, options->manifests_only || has_work(plan) ? 2 : MANIFESTS_WORTH_MERGING, err));
    plan->base.needs_confirmation = has_work(plan);
    summarize(plan->base.report, plan, NULL);
    report_inputs(plan->base.report, plan);
    hide_if_idle(plan->base.report, plan);
    rc = ice_report_check(plan->base.report, err);
done:
    return ice_plan_finish(out, &plan->base, rc);
}

ice_status ice_compact_plan(ice_plan **out, ice_session *session,
                            const ice_compact_options *options, ice_error *err)
{
    static const char *const totals[] = {"data_files_rewritten", "bytes_rewritten",
                                         "delete_files_removed", "manifests_rewritten", NULL};
    static const ice_table_operation operation = {plan_table, "Will compact", "Compacted", totals};
    ice_compact_options own = *options;

    *out = NULL;
    if (own.target_size < 0 || own.min_input_files < 0)
        return ice_error_set(err, ICE_INVALID, "a size or number of files cannot be negative");
    if (own.manifests_only && (own.where || own.sort || own.rewrite_all))
        return ice_error_set(err, ICE_INVALID,
                             "--manifests-only rewrites no data file, so leave out --where, --sort "
                             "and --all");
    return ice_plan_each_table(out, session, own.table, &operation, &own, err);
}
