/* INSERT, DELETE and TRUNCATE. A DELETE takes an INSERT into the same table that directly follows
 * it into its own commit, so the rows are never missing, whatever fails. */
#include "expr/ddl.h"
#include "expr/function.h"
#include "sql/insert.h"
#include "table/snapshot.h"

typedef struct delete_statement {
    ice_statement statement;
    ice_from from;
    const ice_expr *where;
} delete_statement;

typedef struct partition_value {
    const char *column;
    const ice_expr *value; /* NULL if the query gives it */
} partition_value;

typedef struct insert_statement {
    ice_statement statement;
    bool overwrites;
    ice_dotted_name table;
    ICE_LIST(partition_value) partition;
    ice_words columns;
    bool by_name;
    ice_query query;
} insert_statement;

static ice_status parse_truncate(ice_statement *statement, ice_parser *parser, ice_error *err)
{
    ice_from *from = &((delete_statement *)statement)->from;

    ICE_CHECK(ice_parser_dotted_name(&from->table, parser, "a table", err));
    return ice_parser_refuse(parser, (const char *[]){"PARTITION", NULL}, err);
}

static ice_status parse_delete(ice_statement *statement, ice_parser *parser, ice_error *err)
{
    delete_statement *self = (delete_statement *)statement;

    ICE_CHECK(parse_truncate(statement, parser, err));
    ICE_CHECK(ice_parse_alias(&self->from.alias, parser, err));
    return ice_parser_accept(parser, "WHERE") ? ice_parse_expr(&self->where, parser, err) : ICE_OK;
}

static ice_status parse_partition(insert_statement *self, ice_parser *parser, ice_error *err)
{
    do {
        partition_value item = {0};
        ICE_CHECK(ice_parser_name(&item.column, parser, "a partition column", err));
        if (ice_parser_accept(parser, "="))
            ICE_CHECK(ice_parse_expr(&item.value, parser, err));
        ICE_CHECK_ALLOC(ICE_LIST_ADD(parser->arena, &self->partition, item));
    } while (ice_parser_accept(parser, ","));
    return ice_parser_expect(parser, ")", err);
}

static ice_status parse_insert(ice_statement *statement, ice_parser *parser, ice_error *err)
{
    insert_statement *self = (insert_statement *)statement;

    self->overwrites = ice_parser_accept(parser, "OVERWRITE");
    if (!self->overwrites)
        ICE_CHECK(ice_parser_expect(parser, "INTO", err));
    ICE_CHECK(
        ice_parser_refuse(parser, (const char *[]){"DIRECTORY", "LOCAL DIRECTORY", NULL}, err));
    ice_parser_accept(parser, "TABLE");
    ICE_CHECK(ice_parser_dotted_name(&self->table, parser, "a table", err));
    if (ice_parser_accept(parser, "PARTITION ("))
        ICE_CHECK(parse_partition(self, parser, err));
    ICE_CHECK(
        ice_parser_refuse(parser, (const char *[]){"REPLACE WHERE", "IF NOT EXISTS", NULL}, err));
    self->by_name = ice_parser_accept(parser, "BY NAME");
    if (!self->by_name && !ice_parser_sees(parser, "( SELECT") &&
        !ice_parser_sees(parser, "( VALUES") && ice_parser_accept(parser, "("))
        ICE_CHECK(ice_parse_names(&self->columns, parser, err));
    return ice_parse_query(&self->query, parser, err);
}

/* Binds a node of this kind over bound arguments. */
static ice_status combine(const ice_expr **out, ice_execution *run, ice_expr_kind kind,
                          const ice_expr *first, const ice_expr *second, ice_error *err)
{
    const ice_expr model = {kind, .position = first->position, .holds_for = ICE_EQUAL,
                            .null_safe = true};

    ICE_CHECK(ice_expr_new(out, &run->arena, &model, (const ice_expr *[]){first, second},
                           second ? 2 : 1, err));
    return ice_expr_bind(out, &run->binder, *out, err);
}

/* Narrows a filter, which may be NULL, by a condition. */
static ice_status narrow(const ice_expr **filter, ice_execution *run, const ice_expr *condition,
                         ice_error *err)
{
    if (*filter)
        return combine(filter, run, ICE_EXPR_AND, *filter, condition, err);
    *filter = condition;
    return ICE_OK;
}

/* An INSERT that reads its own table must not see the rows that the DELETE before it removes. */
static ice_status hide_deleted_rows(ice_execution *run, const ice_insertion *insertion,
                                    ice_error *err)
{
    ice_relation *source = &insertion->query->relation;
    const ice_metadata *target = insertion->table->meta;
    const ice_expr *yes = NULL, *kept = NULL;

    if (!source->is_current ||
        !ice_text_equal(source->selection->table->meta->uuid, target->uuid) ||
        !ice_text_equal(source->selection->table->meta->location, target->location))
        return ICE_OK;
    if (source->metadata)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "an INSERT after a DELETE can't read that table's metadata tables");
    ICE_CHECK(ice_bind_literal(&yes, &run->binder, ice_type_of(ICE_TYPE_BOOLEAN),
                               ice_integer_value(true), (ice_position){1, 1}, err));
    ICE_CHECK(combine(&kept, run, ICE_EXPR_COMPARE, insertion->removed ? insertion->removed : yes,
                      yes, err));
    ICE_CHECK(combine(&kept, run, ICE_EXPR_NOT, kept, NULL, err));
    return narrow(&source->filter, run, kept, err);
}

/* Finds a column of the table that has no pick yet. */
static ice_status claim(size_t *index, const ice_expr **picks, const ice_type *schema,
                        const char *name, ice_position position, ice_error *err)
{
    const ice_field *column = NULL;
    bool nullable;

    ICE_CHECK(
        ice_resolve_name(&column, &nullable, schema, (ice_dotted_name){&name, 1}, position, err));
    *index = (size_t)(column - schema->fields);
    if (picks[*index])
        return ice_error_at(err, ICE_INVALID, position, "column %s is given twice",
                            ICE_SHOWN(name));
    return ICE_OK;
}

static bool partitions_by(const ice_spec *spec, const ice_field *column)
{
    for (size_t i = 0; i < spec->field_count; i++) {
        if (spec->fields[i].source_id == column->id &&
            spec->fields[i].transform.kind == ICE_TRANSFORM_IDENTITY)
            return true;
    }
    return false;
}

/* Picks the values of PARTITION (...), and gives the filter that selects their rows. */
static ice_status pick_partition(const ice_expr **filter, const ice_expr **picks,
                                 ice_execution *run, const insert_statement *self,
                                 const ice_table *table, ice_error *err)
{
    const ice_binder binder = {&run->arena, table->meta->schema->root, run->binder.env};
    ice_position position = self->statement.position;

    for (size_t i = 0; i < self->partition.count; i++) {
        const partition_value *item = &self->partition.items[i];
        const ice_expr name = {ICE_EXPR_NAME, .position = position, .name = {&item->column, 1}};
        const ice_expr *value = NULL, *test = NULL;
        size_t index = 0;
        ICE_CHECK(claim(&index, picks, binder.schema, item->column, position, err));
        if (!partitions_by(table->meta->spec, &binder.schema->fields[index]))
            return ice_error_set(err, ICE_INVALID, "%s is not partitioned by %s", table->name,
                                 ICE_SHOWN(item->column));
        if (!item->value)
            continue;
        /* By way of text, as in Spark, so that a value which does not fit is an error. */
        ICE_CHECK(ice_expr_bind(&value, &run->binder, item->value, err));
        ICE_CHECK(ice_bind_coerce(&value, &binder, ice_type_of(ICE_TYPE_STRING), err));
        ICE_CHECK(ice_bind_coerce(&value, &binder, binder.schema->fields[index].type, err));
        picks[index] = value;
        ICE_CHECK(ice_expr_bind(&test, &binder, &name, err));
        ICE_CHECK(combine(&test, run, ICE_EXPR_COMPARE, test, value, err));
        ICE_CHECK(narrow(filter, run, test, err));
    }
    return ICE_OK;
}

static ice_status pick_query_columns(const ice_expr **picks, ice_execution *run,
                                     const insert_statement *self, const ice_insertion *insertion,
                                     ice_error *err)
{
    const ice_type *schema = insertion->table->meta->schema->root;
    const ice_bound_query *query = insertion->query;
    const char **names = self->by_name ? query->names.items : self->columns.items;
    size_t wanted = self->by_name ? query->width : self->columns.count, index = 0;

    for (size_t i = 0; !names && i < schema->field_count; i++)
        wanted += !picks[i];
    if (query->width != wanted)
        return ice_error_set(err, ICE_INVALID, "the rows have %zu columns, but %s takes %zu here",
                             query->width, insertion->table->name, wanted);
    for (size_t i = 0; i < query->width; i++) {
        if (names)
            ICE_CHECK(claim(&index, picks, schema, names[i], self->statement.position, err));
        while (picks[index])
            index++;
        ICE_CHECK(
            ice_sql_column_at(&picks[index], &run->arena, i, query->outputs.items[i]->type, err));
    }
    for (size_t i = 0; i < schema->field_count; i++) {
        if (!picks[i])
            return ice_error_set(err, ICE_INVALID, "column %s of %s gets no value; give it NULL",
                                 ICE_SHOWN(schema->fields[i].name), insertion->table->name);
    }
    return ICE_OK;
}

/* Adds what INSERT OVERWRITE replaces to the rows that are removed. */
static ice_status remove_overwritten(ice_insertion *insertion, ice_execution *run,
                                     const ice_expr *partition, ice_error *err)
{
    bool after_delete = insertion->removes;

    insertion->removes = true;
    insertion->only_new_partitions =
        ice_sql_setting_is(run->sql, run->session->config, ICE_OVERWRITE_SETTING, "dynamic");
    if (after_delete && insertion->only_new_partitions)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "a dynamic overwrite can't share a commit with a DELETE; use INSERT "
                             "INTO, or run the two separately");
    if (after_delete && insertion->removed && partition)
        return combine(&insertion->removed, run, ICE_EXPR_OR, insertion->removed, partition, err);
    insertion->removed = after_delete || insertion->only_new_partitions ? NULL : partition;
    return ICE_OK;
}

/* `insertion` has the table, and what a DELETE before it removes. */
static ice_status insert(ice_execution *run, const insert_statement *self, ice_insertion insertion,
                         ice_error *err)
{
    size_t width = insertion.table->meta->schema->root->field_count;
    const ice_expr **picks = ICE_ARENA_NEW(&run->arena, const ice_expr *, width);
    const ice_expr *partition = NULL;
    ice_bound_query query;

    ICE_CHECK_ALLOC(insertion.picks = picks);
    if (ice_table_find_operation(insertion.table, run->sql->operation_id))
        return ICE_OK;
    insertion.query = &query;
    insertion.nested_by_name = self->by_name || self->columns.count;
    ICE_CHECK(ice_query_bind(&query, run, &self->query, err));
    if (insertion.removes)
        ICE_CHECK(hide_deleted_rows(run, &insertion, err));
    ICE_CHECK(pick_partition(&partition, picks, run, self, insertion.table, err));
    ICE_CHECK(pick_query_columns(picks, run, self, &insertion, err));
    if (self->overwrites)
        ICE_CHECK(remove_overwritten(&insertion, run, partition, err));
    return ice_sql_insert(run, &insertion, err);
}

static ice_status run_insert(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    const insert_statement *self = (const insert_statement *)statement;
    ice_insertion insertion = {0};

    ICE_CHECK(ice_sql_open_table(&insertion.table, run, self->table, err));
    return insert(run, self, insertion, err);
}

/* Sets `ran_next`. A target that can't be found fails the DELETE too: it may be the same table,
 * mistyped. */
static ice_status check_next_target(ice_execution *run, const insert_statement *next,
                                    const ice_table *table, ice_error *err)
{
    ice_table *other = NULL;
    ice_place place;

    run->ran_next = true;
    ICE_CHECK(ice_sql_find_table(&place, run, NULL, next->table, err));
    if (strcmp(place.text, table->name) == 0)
        return ICE_OK;
    ICE_CHECK(ice_sql_open_table(&other, run, next->table, err));
    run->ran_next = strcmp(other->state.metadata_location, table->state.metadata_location) == 0;
    return ICE_OK;
}

static ice_status run_delete(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    const delete_statement *self = (const delete_statement *)statement;
    ice_relation relation = {.binder = run->binder, .qualifier = self->from.table};
    ice_insertion insertion = {.removes = true};

    ICE_CHECK(ice_sql_open_table(&insertion.table, run, self->from.table, err));
    relation.binder.schema = insertion.table->meta->schema->root;
    if (self->from.alias)
        relation.qualifier = (ice_dotted_name){&self->from.alias, 1};
    ICE_CHECK(ice_relation_bind_filter(&relation, run, self->where, err));
    insertion.removed = relation.filter;
    if (statement->next && statement->next->kind->run == run_insert) {
        const insert_statement *next = (const insert_statement *)statement->next;
        ICE_CHECK(check_next_target(run, next, insertion.table, err));
        if (run->ran_next)
            return insert(run, next, insertion, err);
    }
    return ice_sql_insert(run, &insertion, err);
}

const ice_statement_kind ice_write_statements[] = {
    {"INSERT", sizeof(insert_statement), parse_insert, run_insert, .changes = true},
    {"DELETE FROM", sizeof(delete_statement), parse_delete, run_delete, .changes = true},
    {"TRUNCATE TABLE", sizeof(delete_statement), parse_truncate, run_delete, .changes = true},
    {0},
};
