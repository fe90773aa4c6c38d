/* Loading files into a table. New data files are written and checked first, and one commit then
 * adds them, removes replaced rows and, if need be, creates the table. A failure before that commit
 * deletes them again; a crash leaves them as orphans, and the table as it was. */
#include "icetow/load.h"

#include <inttypes.h>

#include "expr/ddl.h"
#include "files/csv/date.h"
#include "ops/create.h"
#include "ops/load/pass.h"
#include "ops/plan.h"
#include "ops/report.h"
#include "ops/session.h"
#include "table/commit.h"
#include "table/overwrite.h"

/* Cutting chunks takes one thread at a time, so more than this many only wait. */
#define MAX_THREADS 16
#define THREAD_MEMORY ((size_t)4 << 20)
#define MAX_NOTES 5

typedef struct load_plan {
    ice_plan base;
    ice_load load;
    ice_table *table;
    bool creates;
    ice_names type_notes;
    const ice_expr *filter;
    ice_overwrite overwrite;
    const ice_snapshot *applied; /* by an earlier run with this operation id */
} load_plan;

/* Reports. */

static int64_t count_rows(const ice_load_pass *pass)
{
    int64_t rows = 0;
    for (size_t i = 0; i < pass->load->inputs.count; i++)
        rows += pass->tallies[i].counts.rows;
    return rows;
}

static void report_findings(ice_report *report, const ice_load_pass *pass)
{
    const ice_load_inputs *inputs = &pass->load->inputs;
    ice_csv_counts total = {0};
    ice_buf lacking = {0};

    for (size_t i = 0, notes = 0; i < inputs->count; i++) {
        const ice_load_tally *tally = &pass->tallies[i];
        total.empty_rows += tally->counts.empty_rows;
        total.repeated_headers += tally->counts.repeated_headers;
        if (!tally->counts.rows && notes++ < MAX_NOTES)
            ice_report_note(report, "%s has no rows.", inputs->items[i].name);
        if (tally->counts.total_line && notes++ < MAX_NOTES)
            ice_report_note(report,
                            "Line %" PRId64 " of %s reads like a total, and counts as a row.",
                            tally->counts.total_line, inputs->items[i].name);
        if (tally->title_lines && notes++ < MAX_NOTES)
            ice_report_note(
                report,
                "%s has %s above its header, taken as a title; --first-line overrides that.",
                inputs->items[i].name, ice_count_of((int64_t)tally->title_lines, "line").text);
    }
    if (total.empty_rows)
        ice_report_note(report, "Passed over %s.",
                        ice_count_of(total.empty_rows, "empty row").text);
    if (total.repeated_headers)
        ice_report_note(report, "Passed over %s.",
                        ice_count_of(total.repeated_headers, "repeated header").text);
    for (size_t i = 0; i < pass->schema->field_count; i++)
        if (pass->lacking[i])
            ice_buf_printf(&lacking, "%s%s", lacking.len ? ", " : "", pass->schema->fields[i].name);
    if (lacking.len)
        ice_report_note(report,
                        "Where a file lacks them, these columns are NULL or their default: %s.",
                        ice_buf_text(&lacking));
    ice_buf_clear(&lacking);
}

static void report_table(ice_report *report, const load_plan *plan, int64_t rows)
{
    const ice_type *schema = plan->table->meta->schema->root;

    ice_report_text(report, "table", plan->table->name);
    ice_report_hide(report, "table");
    ice_report_flag(report, "created", plan->creates);
    ice_report_hide(report, "created");
    ice_report_count(report, "rows", rows);
    ice_report_hide(report, "rows");
    if (plan->filter)
        ice_report_count(report, "replaced_rows", plan->overwrite.matching_rows);
    for (size_t i = 0; i < ICE_MIN(plan->type_notes.count, MAX_NOTES); i++)
        ice_report_note(report, "%s", plan->type_notes.items[i]);
    for (size_t i = 0; plan->creates && i < schema->field_count; i++) {
        ice_report *row = ice_report_row(report, "columns");
        ice_report_text(row, "name", schema->fields[i].name);
        ice_report_text(row, "type", ice_type_name(schema->fields[i].type).text);
    }
}

static void report_applied(ice_report *report, const load_plan *plan, int64_t snapshot_id)
{
    ice_report_set_summary(report, "Operation %s is already in %s, so nothing is loaded again.",
                           plan->base.operation_id, plan->table->name);
    ice_report_text(report, "table", plan->table->name);
    ice_report_flag(report, "already_applied", true);
    ice_report_id(report, "snapshot_id", snapshot_id);
}

static void report_loaded(ice_report *report, const load_plan *plan, const ice_load_pass *pass,
                          const ice_files *added, const ice_snapshot_result *commit)
{
    int64_t rows = count_rows(pass);
    int64_t bytes = 0;

    for (size_t i = 0; i < added->count; i++)
        bytes += added->items[i]->file_size;
    ice_report_set_summary(report, "Loaded %s into %s%s.", ice_count_of(rows, "row").text,
                           plan->creates ? "the new table " : "", plan->table->name);
    ice_report_count(report, "files", (int64_t)added->count);
    ice_report_bytes(report, "bytes", bytes);
    ice_report_id(report, "snapshot_id", commit->snapshot_id);
    report_table(report, plan, rows);
    report_findings(report, pass);
    if (commit->prior_id != ICE_NONE)
        ice_report_undo_rollback(report, plan->table->name, commit->prior_id, commit->snapshot_id);
}

/* Applying. */

static ice_status refuse_emptying(const load_plan *plan, int64_t rows, ice_error *err)
{
    if (rows || !plan->overwrite.matching_rows || plan->load.options.allow_empty)
        return ICE_OK;
    return ice_error_set(err, ICE_TOO_FEW_ROWS,
                         "the files have no rows to replace the %s of %s that match; add "
                         "--allow-empty to remove them anyway",
                         ice_count_of(plan->overwrite.matching_rows, "row").text,
                         plan->table->name);
}

/* Another writer may add optional columns meanwhile, but the new files cannot meet new demands. */
static ice_status check_requirements(void *context, const ice_table *table, ice_error *err)
{
    const ice_type *written = context;
    const ice_type *now = table->meta->schema->root;

    for (size_t i = 0; i < now->field_count; i++) {
        const ice_field *field = &now->fields[i];
        const ice_field *before = field->required ? ice_type_find_id(written, field->id) : NULL;
        if (field->required && !(before ? before->required : field->initial_default != NULL))
            return ice_error_set(err, ICE_CONFLICT,
                                 "%s began to require %s during the load; run it again",
                                 table->name, field->name);
    }
    return ICE_OK;
}

static ice_status commit(ice_snapshot_result *out, load_plan *plan, ice_snapshot_edit *edit,
                         ice_error *err)
{
    *out = (ice_snapshot_result){.snapshot_id = ICE_NONE, .prior_id = ICE_NONE};
    edit->operation_id = plan->base.operation_id;
    if (!edit->added.count && !plan->overwrite.files.count)
        return ice_table_commit(plan->table, NULL, NULL, err);
    if (plan->filter && !plan->creates)
        return ice_overwrite_commit(out, &plan->overwrite, edit, err);
    edit->revalidate = check_requirements;
    edit->context = (void *)plan->table->meta->schema->root;
    return ice_table_commit_snapshot(out, plan->table, edit, err);
}

static ice_load_pass start_pass(const load_plan *plan)
{
    return (ice_load_pass){
        .load = &plan->load, .schema = plan->table->meta->schema->root, .filter = plan->filter};
}

static ice_status apply(ice_plan *base, ice_report *result, ice_error *err)
{
    load_plan *plan = (load_plan *)base;
    const size_t budget = ice_budget_total(plan->load.runtime);
    const ice_write_options writing = {
        .storage = plan->table->storage,
        .meta = plan->table->meta,
        .table = plan->table,
        .memory = ICE_MIN(budget / 4 * 3, budget - (size_t)plan->load.width * THREAD_MEMORY)};
    ice_load_pass pass = start_pass(plan);
    ice_snapshot_edit edit = {0};
    ice_snapshot_result committed;
    ice_data_file *files;
    size_t count;
    ice_status rc = ICE_OK;

    if (plan->applied) {
        report_applied(result, plan, plan->applied->id);
        return ice_report_check(result, err);
    }
    ICE_TRY(ice_row_writer_new(&pass.writer, &writing, err));
    ICE_TRY(ice_load_pass_run(&pass, err));
    ICE_TRY(refuse_emptying(plan, count_rows(&pass), err));
    ICE_TRY(ice_row_writer_finish(&files, &count, &base->arena, pass.writer, err));
    for (size_t i = 0; i < count; i++)
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&edit.added, &files[i]));
    ICE_TRY(commit(&committed, plan, &edit, err));
    if (committed.already_applied) {
        ice_row_writer_abort(pass.writer);
        report_applied(result, plan, committed.snapshot_id);
    } else {
        report_loaded(result, plan, &pass, &edit.added, &committed);
    }
done:
    if (rc != ICE_OK && rc != ICE_UNKNOWN_OUTCOME)
        ice_row_writer_abort(pass.writer);
    ice_row_writer_free(pass.writer);
    ice_load_pass_clear(&pass);
    ICE_VEC_CLEAR(&edit.added);
    return rc;
}

static void clear(ice_plan *base)
{
    load_plan *plan = (load_plan *)base;

    ice_overwrite_clear(&plan->overwrite);
    ice_table_free(plan->table);
    ICE_VEC_CLEAR(&plan->type_notes);
    ice_load_inputs_clear(&plan->load.inputs);
}

/* Planning. */

static bool keep_text(const char **text, ice_arena *arena)
{
    return !*text || (*text = ice_arena_strdup(arena, *text)) != NULL;
}

static bool keep_list(ice_strings *list, ice_arena *arena)
{
    const char **items = ICE_ARENA_NEW(arena, const char *, list->count);

    for (size_t i = 0; items && i < list->count; i++)
        if (!(items[i] = ice_arena_strdup(arena, list->items[i])))
            return false;
    list->items = items;
    return items != NULL;
}

static ice_status check_options(const ice_load_options *options, ice_error *err)
{
    const ice_csv_options *csv = &options->csv;

    if (!options->table || (!options->files.count && !options->stream))
        return ice_error_set(err, ICE_INVALID, "name a table, and what to load into it");
    if (options->stream && options->check_rows)
        return ice_error_set(err, ICE_INVALID,
                             "a stream is read once, so its rows cannot be checked first");
    if (!options->create && ice_new_table_is_set(&options->new_table))
        return ice_error_set(err, ICE_INVALID,
                             "--partition-by, --location, --format-version and --property describe "
                             "a new table; add --create");
    if (csv->separator && (strchr("\"\\\r\n", csv->separator) || (uint8_t)csv->separator >= 0x80))
        return ice_error_set(
            err, ICE_INVALID,
            "a separator is one ASCII character, and no quote, backslash or line ending");
    if (csv->decimal_mark && !strchr(".,", csv->decimal_mark))
        return ice_error_set(err, ICE_INVALID, "a decimal mark is a point or a comma");
    return csv->date_format ? ice_date_pattern_check(csv->date_format, err) : ICE_OK;
}

static ice_status prepare(load_plan *plan, const ice_load_options *given, ice_error *err)
{
    ice_session *session = plan->base.session;
    ice_arena *arena = &plan->base.arena;
    ice_load *load = &plan->load;
    ice_load_options *options = &load->options;
    ice_csv_options *csv = &options->csv;
    size_t affordable = ice_budget_total(session->runtime) / 2 / THREAD_MEMORY;

    ICE_CHECK(check_options(given, err));
    *options = *given;
    options->by_position |= csv->no_header;
    ICE_CHECK_ALLOC(keep_list(&options->files, arena) && keep_list(&options->skip_columns, arena) &&
                    keep_list(&csv->nulls, arena) && keep_text(&options->replace_where, arena) &&
                    keep_text(&csv->encoding, arena) && keep_text(&csv->date_format, arena));
    load->runtime = session->runtime;
    load->storage = session->storage;
    load->width =
        ICE_MIN(ice_runtime_cpus(session->runtime), (int)ICE_MIN(affordable, MAX_THREADS));
    load->zone_was_set = session->zone_name != NULL;
    load->notation =
        (ice_csv_notation){csv->nulls, csv->empty, csv->decimal_mark, csv->date_format, NULL};
    ICE_CHECK(ice_session_zone(&load->notation.zone, session, err));
    return ice_plan_set_operation_id(&plan->base, options->operation_id, err);
}

/* A script may pass the same --create --partition-by every day. */
static ice_status check_layout(const load_plan *plan, ice_arena *arena, ice_error *err)
{
    const ice_metadata *meta = plan->table->meta;
    ice_new_table others = plan->load.options.new_table;
    ice_spec spec = *meta->spec;

    if (others.partition_by)
        ICE_CHECK(ice_spec_from_text(&spec, arena, others.partition_by, meta->schema->root, err));
    others.partition_by = NULL;
    bool same = spec.field_count == meta->spec->field_count && !ice_new_table_is_set(&others);
    for (size_t i = 0; same && i < spec.field_count; i++) {
        const ice_partition_field *a = &spec.fields[i];
        const ice_partition_field *b = &meta->spec->fields[i];
        same = a->source_id == b->source_id && a->transform.kind == b->transform.kind &&
               a->transform.width == b->transform.width;
    }
    if (same)
        return ICE_OK;
    return ice_error_set(err, ICE_INVALID,
                         "%s exists, and keeps its layout; leave out --partition-by, --location, "
                         "--format-version and --property",
                         plan->table->name);
}

static ice_status design_table(load_plan *plan, ice_error *err)
{
    ice_session *session = plan->base.session;
    ice_arena *arena = &plan->base.arena;
    ice_table_design design = {.options = plan->load.options.new_table};
    ice_change creation = {0};
    ice_catalog *catalog;
    ice_ident ident;
    ice_status rc;

    plan->creates = true;
    ICE_TRY(
        ice_session_table_name(&catalog, &ident, arena, session, plan->load.options.table, err));
    ICE_TRY(ice_load_inputs_keep(&plan->load.inputs, arena, session->runtime, err));
    ICE_TRY(ice_load_infer(&design.columns, &plan->type_notes, arena, &plan->load,
                           design.options.format_version, err));
    ICE_TRY(ice_create_change(&creation, catalog, ident, session->config, &design, err));
    rc = ice_table_open_new(&plan->table, catalog, ident, &creation, err);
done:
    ice_change_clear(&creation);
    return rc;
}

static ice_status plan_replacing(load_plan *plan, ice_error *err)
{
    const ice_expr_env env = {plan->load.notation.zone, ice_now_ms() * 1000};

    ICE_CHECK(ice_predicate_from_text(&plan->filter, &plan->base.arena,
                                      plan->load.options.replace_where,
                                      plan->table->meta->schema->root, &env, err));
    if (plan->filter && !plan->creates)
        ICE_CHECK(ice_overwrite_plan(&plan->overwrite, plan->table, plan->filter, err));
    plan->base.needs_confirmation = plan->overwrite.matching_rows > 0;
    return ICE_OK;
}

static ice_status describe_plan(load_plan *plan, ice_error *err)
{
    ice_load *load = &plan->load;
    ice_report *report = plan->base.report;
    ice_load_pass pass = start_pass(plan);
    int64_t rows = ICE_NONE;
    ice_status rc;

    if (load->options.check_rows) {
        ICE_TRY(ice_load_inputs_keep(&load->inputs, &plan->base.arena, load->runtime, err));
        ICE_TRY(ice_load_pass_run(&pass, err));
        rows = count_rows(&pass);
        ICE_TRY(refuse_emptying(plan, rows, err));
        report_findings(report, &pass);
    }
    ice_report_set_summary(report, "Will load %s into %s%s.",
                           rows < 0 ? ice_count_of((int64_t)load->inputs.count, "file").text
                                    : ice_count_of(rows, "row").text,
                           plan->creates ? "the new table " : "", plan->table->name);
    ice_report_count(report, "input_files", (int64_t)load->inputs.count);
    ice_report_bytes(report, "input_bytes", ice_load_inputs_size(&load->inputs));
    report_table(report, plan, rows);
    rc = ICE_OK;
done:
    ice_load_pass_clear(&pass);
    return rc;
}

static ice_status make_plan(load_plan *plan, const ice_load_options *options, ice_error *err)
{
    ice_session *session = plan->base.session;
    ice_load *load = &plan->load;

    ICE_CHECK(prepare(plan, options, err));
    ice_status rc =
        ice_session_open_table(&plan->table, session, options->table,
                               options->create ? ICE_TO_CHANGE_OR_CREATE : ICE_TO_CHANGE, err);
    if (rc == ICE_NOT_FOUND && !options->create)
        ice_error_append(err, "; --create makes a table from the files");
    if (rc != ICE_OK && !(rc == ICE_NOT_FOUND && options->create))
        return rc;
    plan->applied =
        plan->table ? ice_table_find_operation(plan->table, plan->base.operation_id) : NULL;
    if (plan->applied) {
        report_applied(plan->base.report, plan, plan->applied->id);
        return ICE_OK;
    }
    ICE_CHECK(ice_load_inputs_find(&load->inputs, &plan->base.arena, load->storage,
                                   load->options.files, err));
    if (options->stream)
        ICE_CHECK(ice_load_inputs_add_stream(&load->inputs, options->stream, err));
    ICE_CHECK(plan->table ? check_layout(plan, &plan->base.arena, err) : design_table(plan, err));
    load->options.create = plan->creates;
    ICE_CHECK(plan_replacing(plan, err));
    return describe_plan(plan, err);
}

ice_status ice_load_plan(ice_plan **out, ice_session *session, const ice_load_options *options,
                         ice_error *err)
{
    static const ice_plan_kind kind = {sizeof(load_plan), apply, clear};
    load_plan *plan = ice_plan_new(&kind, session);

    *out = NULL;
    ICE_CHECK_ALLOC(plan);
    ice_status rc = make_plan(plan, options, err);
    if (rc == ICE_OK)
        rc = ice_report_check(plan->base.report, err);
    return ice_plan_finish(out, &plan->base, rc);
}
