/* Each side is read by itself, into a count and a sum of row hashes for each group. Sums do not
 * depend on the order of rows or files, and tell a doubled row from a single one. */
#include "ops/read/verify.h"

#include "base/calendar.h"
#include "column/text_column.h"
#include "expr/ddl.h"
#include "expr/function.h"
#include "ops/read/align.h"
#include "ops/read/twins.h"

#define GROUPS_SHOWN 40
#define GROUPS_LISTED 10000

typedef struct comparison {
    ice_selection *sides[2];
    ice_terms keys[2];
    const ice_type *shapes[2];
    bool *twins[2];
    ice_source *tallies[2];
    ice_batch totals[2]; /* each tally's current batch, and the next row in it */
    size_t at[2];
    int64_t rows[2];
    ice_report *report;
    bool zone_is_set;
    int64_t groups;
    int64_t different_groups;
    ice_buf text;
    ice_arena arena;
} comparison;

/* Replaces each name by that side's column in the common type, so that equal rows get equal keys.
 */
static ice_status bind_alike(const ice_expr *out[2], comparison *self, const ice_expr *expr,
                             ice_error *err)
{
    if (expr->kind == ICE_EXPR_NAME) {
        for (int side = 0; side < 2; side++) {
            ice_status rc = ice_expr_bind(&out[side], &self->sides[side]->binder, expr, err);
            if (rc != ICE_OK)
                ice_error_prefix(err, "%s", self->sides[side]->name);
            ICE_CHECK(rc);
        }
        const ice_type *type = ice_common_type(out[0]->type, out[1]->type, self->zone_is_set);
        if (!type)
            return ice_error_set(
                err, ICE_INVALID, "cannot group by %s, which is %s in A and %s in B",
                expr->name.parts[expr->name.count - 1], ice_type_name(out[0]->type).text,
                ice_type_name(out[1]->type).text);
        for (int side = 0; side < 2; side++)
            ICE_CHECK(ice_bind_coerce(&out[side], &self->sides[side]->binder, type, err));
        return ICE_OK;
    }
    const ice_expr **args = ICE_ARENA_NEW(&self->arena, const ice_expr *, 2 * expr->arg_count);
    ICE_CHECK_ALLOC(args);
    for (size_t i = 0; i < expr->arg_count; i++) {
        ICE_CHECK(bind_alike(out, self, expr->args[i], err));
        args[i] = out[0];
        args[expr->arg_count + i] = out[1];
    }
    for (size_t side = 0; side < 2; side++)
        ICE_CHECK(ice_expr_new(&out[side], &self->arena, expr, args + side * expr->arg_count,
                               expr->arg_count, err));
    return ICE_OK;
}

static ice_status bind_key(const ice_expr *out[2], comparison *self, const ice_expr *expr,
                           ice_error *err)
{
    ICE_CHECK(bind_alike(out, self, expr, err));
    for (int side = 0; side < 2; side++)
        ICE_CHECK(ice_expr_bind(&out[side], &self->sides[side]->binder, out[side], err));
    return ICE_OK;
}

/* A partition field that B's columns cannot give is left out, unless the user asked for it. */
static ice_status bind_keys(comparison *self, const char *text, bool asked, ice_error *err)
{
    ice_terms parsed;
    size_t count = 0;

    ICE_CHECK(ice_terms_parse(&parsed, &self->arena, text, err));
    const ice_expr **exprs = ICE_ARENA_NEW(&self->arena, const ice_expr *, 2 * parsed.count);
    const char **names = ICE_ARENA_NEW(&self->arena, const char *, parsed.count);
    ICE_CHECK_ALLOC(exprs && names);
    for (size_t i = 0; i < parsed.count; i++) {
        const ice_expr *pair[2];
        ice_status rc = bind_key(pair, self, parsed.exprs[i], err);
        if (rc == ICE_INVALID && !asked)
            continue;
        ICE_CHECK(rc);
        exprs[count] = pair[0];
        exprs[parsed.count + count] = pair[1];
        names[count++] = parsed.names[i];
    }
    self->keys[0] = (ice_terms){exprs, names, count};
    self->keys[1] = (ice_terms){exprs + parsed.count, names, count};
    return ICE_OK;
}

/* The current partitioning as --by would say it, or NULL if there is none. */
static ice_status describe_partitioning(const char **out, comparison *self,
                                        const ice_selection *side, ice_error *err)
{
    const ice_spec *spec = side->table ? side->table->meta->spec : NULL;

    self->text.len = 0;
    for (size_t i = 0; spec && i < spec->field_count; i++) {
        const ice_partition_field *field = &spec->fields[i];
        if (field->transform.kind >= ICE_TRANSFORM_VOID ||
            !ice_type_find_id(side->binder.schema, field->source_id))
            continue;
        ice_buf_puts(&self->text, self->text.len ? ", " : "");
        ice_format_transform(&self->text, field->transform, side->binder.schema, field->source_id);
    }
    *out = self->text.len ? ice_arena_text(&self->arena, &self->text) : NULL;
    ICE_CHECK_ALLOC(*out || !self->text.len);
    return ice_buf_check(&self->text, err);
}

static ice_status choose_keys(comparison *self, const char *by, ice_error *err)
{
    const char *specs[2] = {0};

    for (int side = 0; side < 2; side++)
        ICE_CHECK(describe_partitioning(&specs[side], self, self->sides[side], err));
    if (!ice_text_equal(specs[0], specs[1]))
        ice_report_note(self->report, "A is partitioned by %s, and B by %s.",
                        specs[0] ? specs[0] : "nothing", specs[1] ? specs[1] : "nothing");
    return bind_keys(self, by ? by : specs[0] ? specs[0] : specs[1], by != NULL, err);
}

static ice_status plan_side(void *context, size_t side, int worker, ice_error *err)
{
    (void)worker;
    return ice_selection_plan(((comparison *)context)->sides[side], err);
}

static ice_status tally_side(void *context, size_t side, int worker, ice_error *err)
{
    comparison *self = context;

    (void)worker;
    ICE_CHECK(ice_selection_tally(&self->tallies[side], self->sides[side], &self->keys[side],
                                  self->shapes[side], self->twins[side], err));
    return ice_selection_sort_tally(&self->tallies[side], self->sides[side], self->keys[side].count,
                                    err);
}

/* One local side keeps the processors busy by itself. */
static ice_status tally_sides(comparison *self, ice_runtime *runtime, ice_error *err)
{
    bool waits = false;

    ICE_CHECK(ice_parallel_for(runtime, 2, 2, plan_side, self, err));
    ICE_CHECK(ice_find_twins(self->twins, self->sides, &self->keys[0], err));
    for (int side = 0; side < 2; side++) {
        const ice_read_options options = ice_selection_read_options(self->sides[side], NULL);
        waits |= ice_read_is_remote(&options);
    }
    return ice_parallel_for(runtime, 2, waits ? 2 : 1, tally_side, self, err);
}

static void describe_group(comparison *self, int side)
{
    const ice_batch *keys = &self->totals[side];
    const ice_terms *terms = &self->keys[side];

    self->text.len = 0;
    ice_buf_puts(&self->text, terms->count ? "" : "all rows");
    for (size_t i = 0; i < terms->count; i++) {
        ice_value value = ice_column_get(&keys->children[i], self->at[side]);
        ice_buf_printf(&self->text, "%s%s=", i ? ", " : "", terms->names[i]);
        if (value.is_null)
            ice_buf_puts(&self->text, "NULL");
        else
            ice_text_format_portable(&self->text, keys->children[i].type, &value,
                                     self->sides[side]->binder.env.zone);
    }
}

typedef struct total {
    int64_t rows;
    int64_t hash;
} total;

static void compare_group(comparison *self, int side, const total totals[2])
{
    if (totals[0].rows == 0 && totals[1].rows == 0)
        return;
    self->groups++;
    if ((totals[0].rows == totals[1].rows && totals[0].hash == totals[1].hash) ||
        ++self->different_groups > GROUPS_LISTED)
        return;
    ice_report *row = ice_report_row(self->report, "different_groups");
    describe_group(self, side);
    ice_report_text(row, "group", ice_buf_text(&self->text));
    ice_report_count(row, "rows_a", totals[0].rows);
    ice_report_count(row, "rows_b", totals[1].rows);
    ice_report_text(row, "difference",
                    !totals[1].rows                    ? "only in A"
                    : !totals[0].rows                  ? "only in B"
                    : totals[0].rows != totals[1].rows ? "count"
                                                       : "content");
}

/* Which side's next group comes first; a side that has ended comes last. */
static int compare_next_keys(const comparison *self)
{
    const ice_batch *a = &self->totals[0], *b = &self->totals[1];
    int order = !a->length - !b->length;

    for (size_t i = 0; order == 0 && i < self->keys[0].count; i++) {
        ice_value x = ice_column_get(&a->children[i], self->at[0]);
        ice_value y = ice_column_get(&b->children[i], self->at[1]);
        order = ice_value_compare(a->children[i].type, &x, &y);
    }
    return order;
}

static ice_status next_group(comparison *self, int side, ice_error *err)
{
    if (++self->at[side] < self->totals[side].length)
        return ICE_OK;
    self->at[side] = 0;
    return ice_source_next(&self->totals[side], self->tallies[side], err);
}

static ice_status compare_groups(comparison *self, ice_error *err)
{
    for (int side = 0; side < 2; side++) {
        ICE_CHECK(ice_column_init(&self->totals[side], self->tallies[side]->schema, err));
        ICE_CHECK(next_group(self, side, err));
    }
    while (self->totals[0].length || self->totals[1].length) {
        int order = compare_next_keys(self);
        const bool has_group[2] = {order <= 0, order >= 0};
        total totals[2] = {0};
        for (int side = 0; side < 2; side++) {
            const ice_column *figures = &self->totals[side].children[self->keys[side].count];
            if (has_group[side])
                totals[side] = (total){ice_column_get(&figures[0], self->at[side]).integer,
                                       ice_column_get(&figures[1], self->at[side]).integer};
            self->rows[side] += totals[side].rows;
        }
        compare_group(self, order > 0, totals);
        for (int side = 0; side < 2; side++) {
            if (has_group[side])
                ICE_CHECK(next_group(self, side, err));
        }
    }
    if (self->different_groups > GROUPS_LISTED)
        ice_report_note(self->report, "Only the first %s that differ are listed.",
                        ice_count_of(GROUPS_LISTED, "group").text);
    return ice_buf_check(&self->text, err);
}

static int64_t report_side(comparison *self, int side)
{
    const ice_snapshot *snapshot = self->sides[side]->snapshot;
    int64_t rows = self->rows[side];

    ice_report_text(self->report, side ? "b" : "a", self->sides[side]->name);
    ice_report_id(self->report, side ? "snapshot_b" : "snapshot_a",
                  snapshot ? snapshot->id : ICE_NONE);
    ice_report_count(self->report, side ? "rows_b" : "rows_a", rows);
    return rows;
}

static void conclude(comparison *self)
{
    ice_report *report = self->report;
    const char *a = self->sides[0]->name, *b = self->sides[1]->name;
    int64_t columns = (int64_t)ice_report_row_count(report, "different_columns");
    int64_t rows = report_side(self, 0);

    report_side(self, 1);
    ice_report_count(report, "groups", self->groups);
    ice_report_count(report, "groups_that_differ", self->different_groups);
    ice_report_flag(report, "equal", !columns && !self->different_groups);
    ice_report_hide(report, "groups_that_differ");
    ice_report_hide(report, "equal");
    if (columns || self->different_groups)
        ice_report_set_problem(report);
    if (self->different_groups && self->keys[0].count)
        ice_report_set_summary(report, "%s and %s differ in %s of %s.", a, b,
                               ice_count_of(self->different_groups, NULL).text,
                               ice_count_of(self->groups, "group").text);
    else if (self->different_groups)
        ice_report_set_summary(report, "%s and %s differ; --by can show where.", a, b);
    else if (columns)
        ice_report_set_summary(report, "%s and %s differ in %s, and agree in the others.", a, b,
                               ice_count_of(columns, "column").text);
    else if (rows)
        ice_report_set_summary(report, "%s and %s hold the same %s.", a, b,
                               ice_count_of(rows, "row").text);
    else
        ice_report_set_summary(report, "Neither %s nor %s has a row to compare.", a, b);
}

ice_status ice_verify_table(ice_report **out, ice_session *session,
                            const ice_verify_options *options, ice_error *err)
{
    comparison self = {.report = ice_report_new(), .zone_is_set = session->zone_name != NULL};
    const ice_type *schemas[2];
    const ice_at current = {0};
    int64_t now = ice_now_ms();
    ice_status rc;

    *out = NULL;
    for (int side = 0; side < 2; side++) {
        ICE_TRY(ice_selection_open(&self.sides[side], session, side ? options->b : options->a,
                                   side ? &current : &options->at, options->where, now, err));
        schemas[side] = self.sides[side]->binder.schema;
    }
    ice_report_list(self.report, "different_columns", 0);
    ice_report_list(self.report, "different_groups", GROUPS_SHOWN);
    ICE_TRY(
        ice_align_schemas(self.shapes, self.report, &self.arena, schemas, self.zone_is_set, err));
    ICE_TRY(choose_keys(&self, options->by, err));
    ICE_TRY(tally_sides(&self, session->runtime, err));
    ICE_TRY(compare_groups(&self, err));
    conclude(&self);
    ICE_TRY(ice_report_check(self.report, err));
    *out = self.report;
    self.report = NULL;
done:
    for (int side = 0; side < 2; side++) {
        ice_column_clear(&self.totals[side]);
        ice_source_free(self.tallies[side]);
        ice_selection_free(self.sides[side]);
    }
    ice_report_free(self.report);
    ice_buf_clear(&self.text);
    ice_arena_clear(&self.arena);
    return rc;
}
