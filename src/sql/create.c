/* CREATE TABLE, with columns or AS SELECT. The table and its first rows are one commit. */
#include "ops/create.h"

#include <strings.h>

#include "expr/ddl.h"
#include "sql/insert.h"
#include "table/commit.h"

typedef struct create_statement {
    ice_statement statement;
    bool if_not_exists;
    ice_dotted_name table;
    const ice_type *columns; /* NULL with a query */
    const char *provider;
    const char *partition_by;
    const char *bucket;
    const char *location;
    ice_properties properties;
    ice_query query;
} create_statement;

static ice_status parse_partitioning(create_statement *self, ice_parser *parser, ice_error *err)
{
    const ice_token *first = parser->at;
    ice_spec spec;

    if (self->columns) {
        ICE_CHECK(ice_parse_spec(&spec, parser, self->columns, err));
    } else {
        do
            ICE_CHECK(ice_skip_partition_field(parser, err));
        while (ice_parser_accept(parser, ","));
    }
    ICE_CHECK_ALLOC(self->partition_by = ice_parser_source_since(parser, first));
    return ice_parser_expect(parser, ")", err);
}

/* How SHOW CREATE TABLE spells a bucket transform. */
static ice_status parse_buckets(create_statement *self, ice_parser *parser, ice_error *err)
{
    const ice_token *first = parser->at;
    ice_dotted_name name;
    int32_t count = 0;

    ICE_CHECK(ice_parser_dotted_name(&name, parser, "a column name", err));
    const char *column = ice_parser_source_since(parser, first);
    ICE_CHECK(ice_parser_expect(parser, ") INTO", err));
    ICE_CHECK(ice_parser_int(&count, parser, "a bucket count", err));
    ICE_CHECK_ALLOC(column && (self->bucket = ice_arena_printf(parser->arena, "bucket(%d, %s)",
                                                               count, column)));
    return ice_parser_expect(parser, "BUCKETS", err);
}

static ice_status parse_clause(bool *found, create_statement *self, ice_parser *parser,
                               ice_error *err)
{
    static const char *const refused[] = {"STORED", "ROW FORMAT", "OPTIONS", "LIKE", NULL};
    ice_property comment = {.key = "comment"};

    *found = true;
    if (!self->provider && ice_parser_accept(parser, "USING"))
        return ice_parser_name(&self->provider, parser, "iceberg", err);
    if (!self->partition_by && ice_parser_accept(parser, "PARTITIONED BY ("))
        return parse_partitioning(self, parser, err);
    if (!self->bucket && ice_parser_accept(parser, "CLUSTERED BY ("))
        return parse_buckets(self, parser, err);
    if (!self->location && ice_parser_accept(parser, "LOCATION"))
        return ice_parser_text(&self->location, parser, "a location in quotes", err);
    if (ice_parser_accept(parser, "TBLPROPERTIES"))
        return ice_parse_properties(&self->properties, parser, true, err);
    if (ice_parser_accept(parser, "COMMENT")) {
        ICE_CHECK(ice_parser_text(&comment.value, parser, "a comment in quotes", err));
        ICE_CHECK_ALLOC(ICE_LIST_ADD(parser->arena, &self->properties, comment));
        return ICE_OK;
    }
    *found = false;
    return ice_parser_refuse(parser, refused, err);
}

static ice_status parse_create(ice_statement *statement, ice_parser *parser, ice_error *err)
{
    create_statement *self = (create_statement *)statement;

    self->if_not_exists = ice_parser_accept(parser, "IF NOT EXISTS");
    ICE_CHECK(ice_parser_dotted_name(&self->table, parser, "a table", err));
    if (ice_parser_accept(parser, "(")) {
        ICE_CHECK(ice_parse_columns(&self->columns, parser, err));
        ICE_CHECK(ice_parser_expect(parser, ")", err));
    }
    for (bool found = true; found;)
        ICE_CHECK(parse_clause(&found, self, parser, err));
    if (self->provider && strcasecmp(self->provider, "iceberg") != 0)
        return ice_error_at(err, ICE_UNSUPPORTED, statement->position,
                            "USING %s is not supported; write USING iceberg",
                            ICE_SHOWN(self->provider));
    if (self->columns)
        return ICE_OK;
    if (!ice_parser_accept(parser, "AS") && !ice_parser_sees(parser, "SELECT"))
        return ice_parser_unexpected(parser, "a list of columns, or AS SELECT", err);
    return ice_parse_query(&self->query, parser, err);
}

static ice_status design_layout(ice_new_table *out, ice_execution *run,
                                const create_statement *self, const ice_catalog *catalog,
                                ice_error *err)
{
    ice_words properties = {0};

    for (size_t i = 0; i < self->properties.count; i++) {
        const ice_property *property = &self->properties.items[i];
        if (strcmp(property->key, "sort-order") == 0 ||
            strcmp(property->key, "identifier-fields") == 0)
            ice_warn(run->session->runtime, "the property %s has no effect, in Spark either",
                     property->key);
        if (ice_is_derived_property(property->key) && strcmp(property->key, "format-version") != 0)
            continue;
        const char *text = ice_arena_printf(&run->arena, "%s=%s", property->key, property->value);
        ICE_CHECK_ALLOC(text && ICE_LIST_ADD(&run->arena, &properties, text));
    }
    out->properties = (ice_strings){properties.items, properties.count};
    out->partition_by = self->partition_by ? self->partition_by : self->bucket;
    if (self->partition_by && self->bucket)
        ICE_CHECK_ALLOC(out->partition_by = ice_arena_printf(&run->arena, "%s, %s",
                                                             self->partition_by, self->bucket));
    return self->location ? ice_catalog_resolve_folder(&out->location, &run->arena, catalog,
                                                       self->location, err)
                          : ICE_OK;
}

static ice_status design_columns(const ice_type **out, ice_execution *run,
                                 const ice_bound_query *query, ice_error *err)
{
    const ice_terms outputs = {query->outputs.items, query->names.items, query->width};

    for (size_t i = 0; i < outputs.count; i++) {
        for (size_t j = 0; j < i; j++) {
            if (strcasecmp(outputs.names[i], outputs.names[j]) == 0)
                return ice_error_set(err, ICE_INVALID,
                                     "two columns are named %s; rename one with AS",
                                     ICE_SHOWN(outputs.names[i]));
        }
    }
    ICE_CHECK_ALLOC(*out = ice_terms_schema(&run->arena, &outputs));
    return ICE_OK;
}

static ice_status create_table(ice_execution *run, const create_statement *self,
                               const ice_place *place, ice_error *err)
{
    ice_table_design design = {.columns = self->columns};
    ice_bound_query query;
    ice_insertion insertion = {.query = &query};
    ice_change change = {0};
    ice_status rc;

    if (!self->columns) {
        ICE_TRY(ice_query_bind(&query, run, &self->query, err));
        ICE_TRY(design_columns(&design.columns, run, &query, err));
    }
    ICE_TRY(design_layout(&design.options, run, self, place->catalog, err));
    ICE_TRY(ice_create_change(&change, place->catalog, place->ident, run->session->config, &design,
                              err));
    ICE_TRY(ice_table_open_new(&insertion.table, place->catalog, place->ident, &change, err));
    rc = self->columns ? ice_table_commit(insertion.table, NULL, NULL, err)
                       : ice_sql_insert(run, &insertion, err);
done:
    ice_change_clear(&change);
    ice_table_free(insertion.table);
    return rc;
}

static ice_status run_create(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    const create_statement *self = (const create_statement *)statement;
    const char *existing = NULL;
    ice_place place;

    ICE_CHECK(ice_sql_find_table(&place, run, NULL, self->table, err));
    if (!self->provider && strcmp(ice_catalog_name(place.catalog), "spark_catalog") == 0)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "in spark_catalog this would be a Hive table; add USING iceberg");
    ice_status rc = ice_catalog_locate(&existing, &run->arena, place.catalog, place.ident, err);
    if (rc == ICE_NOT_FOUND)
        rc = create_table(run, self, &place, err);
    else if (rc == ICE_OK)
        rc = ice_error_set(err, ICE_EXISTS, "%s exists already", place.text);
    return rc == ICE_EXISTS && (self->if_not_exists || ice_sql_is_rerun(run)) ? ICE_OK : rc;
}

const ice_statement_kind ice_create_statements[] = {
    {"CREATE TABLE", sizeof(create_statement), parse_create, run_create, .changes = true},
    {"CREATE EXTERNAL TABLE", sizeof(create_statement), parse_create, run_create, .changes = true},
    {0},
};
