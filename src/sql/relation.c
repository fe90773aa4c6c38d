/* What follows FROM: a table at some point, one of its metadata tables, or VALUES. */
#include <inttypes.h>

#include "base/calendar.h"
#include "column/text_column.h"
#include "expr/function.h"
#include "sql/query.h"

ice_status ice_sql_moment(int64_t *out, ice_execution *run, const ice_expr *expr, ice_error *err)
{
    ICE_CHECK(ice_expr_bind(&expr, &run->binder, expr, err));
    ICE_CHECK(ice_bind_coerce(&expr, &run->binder, ice_type_of(ICE_TYPE_TIMESTAMPTZ), err));
    if (expr->kind != ICE_EXPR_LITERAL || expr->value.is_null)
        return ice_error_at(err, ICE_INVALID, expr->position, "expected a time");
    *out = expr->value.integer;
    return ICE_OK;
}

const char *ice_sql_moment_text(ice_arena *arena, int64_t micros)
{
    ice_value value = ice_integer_value(micros);
    ice_buf text = {0};

    ice_text_format_portable(&text, ice_type_of(ICE_TYPE_TIMESTAMPTZ), &value, NULL);
    const char *kept = ice_arena_text(arena, &text);
    ice_buf_clear(&text);
    return kept;
}

static ice_status append_value(ice_column *column, const ice_expr *expr, ice_error *err)
{
    const ice_batch one_row = {ice_type_of(ICE_TYPE_STRUCT), .length = 1};
    const ice_column *result = NULL;
    ice_evaluator *evaluator = NULL;
    ice_status rc;

    if (expr->kind == ICE_EXPR_LITERAL)
        return ice_column_append(column, &expr->value, err);
    ICE_TRY(ice_evaluator_new(&evaluator, expr, err));
    ICE_TRY(ice_evaluate(&result, evaluator, &one_row, err));
    rc = ice_column_append_range(column, result, 0, 1, err);
done:
    ice_evaluator_free(evaluator);
    return rc;
}

/* Without FROM there is one row, which has no columns. */
static ice_status open_values(ice_execution *run, const ice_from *from, ice_error *err)
{
    size_t width = from->width, height = width ? from->values.count / width : 1;
    const ice_expr **cells = ICE_ARENA_NEW(&run->arena, const ice_expr *, from->values.count);
    ice_field *fields = ICE_ARENA_NEW(&run->arena, ice_field, width);
    int32_t last_id = 0;

    ICE_CHECK_ALLOC(cells && fields);
    for (size_t i = 0; i < width; i++) {
        const ice_expr **column = &cells[i * height];
        for (size_t row = 0; row < height; row++)
            ICE_CHECK(ice_expr_bind(&column[row], &run->binder, from->values.items[row * width + i],
                                    err));
        ICE_CHECK(ice_bind_unify(&fields[i].type, &run->binder, column, height, err));
        ICE_CHECK_ALLOC(fields[i].name = from->column_names.count
                                             ? from->column_names.items[i]
                                             : ice_arena_printf(&run->arena, "col%zu", i + 1));
    }
    const ice_type *schema = ice_type_nested(&run->arena, ICE_TYPE_STRUCT, fields, width);
    ICE_CHECK_ALLOC(schema && (schema = ice_type_renumber(&run->arena, schema, &last_id)));
    ICE_CHECK(ice_column_init(&run->listing, schema, err));
    for (size_t i = 0; i < width; i++) {
        for (size_t row = 0; row < height; row++)
            ICE_CHECK(append_value(&run->listing.children[i], cells[i * height + row], err));
    }
    run->listing.length = height;
    return ice_listing_finish(run, err);
}

/* Iceberg's t.branch_x, t.tag_x, t.snapshot_id_1 and t.at_timestamp_1. */
static bool read_selector(ice_at *at, const char *name)
{
    const struct {
        const char *prefix;
        const char **field;
    } selectors[] = {{"branch_", &at->ref},
                     {"tag_", &at->ref},
                     {"snapshot_id_", &at->snapshot},
                     {"at_timestamp_", &at->as_of}};

    for (size_t i = 0; i < ICE_COUNT(selectors); i++) {
        if (ice_starts_with(name, selectors[i].prefix)) {
            *selectors[i].field = name + strlen(selectors[i].prefix);
            return true;
        }
    }
    return false;
}

static ice_status read_time_travel(ice_at *at, ice_execution *run, const ice_from *from,
                                   ice_error *err)
{
    int64_t number = 0;

    if (from->version)
        *(ice_text_to_int(&number, from->version) ? &at->snapshot : &at->ref) = from->version;
    if (from->moment) {
        ICE_CHECK(ice_sql_moment(&number, run, from->moment, err));
        ICE_CHECK_ALLOC(at->as_of = ice_sql_moment_text(&run->arena, number));
    }
    return ICE_OK;
}

static ice_status open_named(ice_relation *out, ice_execution *run, ice_dotted_name name,
                             const ice_at *at, ice_error *err)
{
    ice_place place;

    ICE_CHECK(ice_sql_find_table(&place, run, NULL, name, err));
    ICE_CHECK(ice_sql_open(&out->selection, run, &place, at, err));
    out->is_current =
        !at->snapshot && !at->as_of && (!at->ref || strcmp(at->ref, ICE_MAIN_BRANCH) == 0);
    return ICE_OK;
}

static ice_status open_table(ice_relation *out, ice_execution *run, const ice_from *from,
                             ice_error *err)
{
    ice_dotted_name name = from->table;
    const char *last = name.parts[name.count - 1];
    ice_at at = {0};

    ICE_CHECK(read_time_travel(&at, run, from, err));
    ice_status rc = open_named(out, run, name, &at, err);
    /* Catalogs without nested namespaces refuse the whole name, each in its own way. */
    if ((rc != ICE_NOT_FOUND && rc != ICE_INVALID && rc != ICE_UNSUPPORTED) || name.count < 2)
        return rc;
    out->metadata = ice_metadata_table_find(last);
    if (!out->metadata && !read_selector(&at, last))
        return rc;
    name.count--;
    ICE_CHECK(open_named(out, run, name, &at, err));
    return out->metadata ? ice_metadata_table_open(&run->rows, out->metadata, out->selection->table,
                                                   out->selection->snapshot, NULL, err)
                         : ICE_OK;
}

ice_status ice_relation_open(ice_relation *out, ice_execution *run, const ice_from *from,
                             ice_error *err)
{
    *out = (ice_relation){.binder = run->binder, .qualifier = from->table};
    ICE_CHECK(from->table.count ? open_table(out, run, from, err) : open_values(run, from, err));
    out->binder.schema =
        ice_relation_is_table(out) ? out->selection->binder.schema : run->rows->schema;
    if (from->alias)
        out->qualifier = (ice_dotted_name){&from->alias, 1};
    return ICE_OK;
}

ice_status ice_relation_reader(ice_reader **out, ice_relation *relation, const ice_terms *terms,
                               ice_error *err)
{
    relation->selection->filter = relation->filter;
    const ice_type *columns = ice_selection_columns(relation->selection, terms);
    ICE_CHECK_ALLOC(columns);
    ICE_CHECK(ice_selection_plan(relation->selection, err));
    ice_read_options options = ice_selection_read_options(relation->selection, columns);
    return ice_reader_new(out, &options, err);
}
