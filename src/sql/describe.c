/* DESCRIBE, SHOW CREATE TABLE and SHOW TBLPROPERTIES, in spark-sql's layout. */
#include <ctype.h>
#include <inttypes.h>

#include "expr/ddl.h"
#include "sql/query.h"

#define PADDED_WIDTH 20

typedef struct describe_statement {
    ice_statement statement;
    ice_from from;
    bool extended;
    const char *key;
} describe_statement;

/* Spark's two spellings of types. */
typedef enum spelling {
    BRIEF, /* struct<a:int> */
    DDL,   /* STRUCT<a: INT> */
} spelling;

static void put_quoted(ice_buf *out, const char *text)
{
    ice_buf_putc(out, '\'');
    for (; *text; text++) {
        ice_buf_append(out, "\\", *text == '\'' || *text == '\\');
        ice_buf_putc(out, (uint8_t)*text);
    }
    ice_buf_putc(out, '\'');
}

static void put_type(ice_buf *out, const ice_type *type, spelling style);

static void put_column(ice_buf *out, const ice_field *field, const char *separator)
{
    ice_format_name(out, field->name);
    ice_buf_puts(out, separator);
    put_type(out, field->type, DDL);
    ice_buf_puts(out, field->required ? " NOT NULL" : "");
    if (field->doc) {
        ice_buf_puts(out, " COMMENT ");
        put_quoted(out, field->doc);
    }
}

static void put_type(ice_buf *out, const ice_type *type, spelling style)
{
    static const char *const names[ICE_TYPE_MAP + 1] = {
        [ICE_TYPE_UNKNOWN] = "void",
        [ICE_TYPE_LONG] = "bigint",
        [ICE_TYPE_TIMESTAMP] = "timestamp_ntz",
        [ICE_TYPE_TIMESTAMPTZ] = "timestamp",
        [ICE_TYPE_UUID] = "string",
        [ICE_TYPE_FIXED] = "binary",
        [ICE_TYPE_LIST] = "array",
    };
    const char *name = names[type->kind] ? names[type->kind] : ice_type_kind_name(type->kind);

    for (; *name; name++)
        ice_buf_putc(out, (uint8_t)(style == DDL ? toupper(*name) : *name));
    if (type->kind == ICE_TYPE_DECIMAL)
        ice_buf_printf(out, "(%d,%d)", type->precision, type->scale);
    if (!ice_type_is_nested(type))
        return;
    ice_buf_putc(out, '<');
    for (size_t i = 0; i < type->field_count; i++) {
        ice_field field = type->fields[i];
        ice_buf_puts(out, i == 0 ? "" : style == DDL ? ", " : ",");
        field.required = false; /* Spark leaves it out within structs */
        if (type->kind == ICE_TYPE_STRUCT && style == DDL) {
            put_column(out, &field, ": ");
            continue;
        }
        if (type->kind == ICE_TYPE_STRUCT)
            ice_buf_printf(out, "%s:", field.name);
        put_type(out, field.type, style);
    }
    ice_buf_putc(out, '>');
}

/* Takes the buffer's text; NULL when memory ran out. */
static const char *finish_text(ice_execution *run, ice_buf *text)
{
    const char *kept = ice_arena_text(&run->arena, text);
    ice_buf_clear(text);
    return kept;
}

static ice_status add_padded(ice_execution *run, const char *name, const char *type,
                             const char *comment, ice_error *err)
{
    const char *cells[] = {name, type, comment ? comment : ""};

    for (size_t i = 0; i < ICE_COUNT(cells); i++) {
        int units = 0; /* of UTF-16, as Java counts */
        ICE_CHECK_ALLOC(cells[i]);
        for (const uint8_t *at = (const uint8_t *)cells[i]; *at && units < PADDED_WIDTH; at++)
            units += ((*at & 0xc0) != 0x80) + (*at >= 0xf0);
        ICE_CHECK_ALLOC(cells[i] = ice_arena_printf(&run->arena, "%s%*s", cells[i],
                                                    ICE_MAX(PADDED_WIDTH - units, 0), ""));
    }
    return ice_listing_add_texts(run, cells, err);
}

static ice_status add_column(ice_execution *run, const char *name, const ice_field *field,
                             ice_error *err)
{
    ice_buf type = {0};

    put_type(&type, field->type, BRIEF);
    return add_padded(run, name, finish_text(run, &type), field->doc, err);
}

static bool is_in_use(const ice_partition_field *field, const ice_metadata *meta)
{
    return field->transform.kind != ICE_TRANSFORM_VOID &&
           ice_type_find_id(meta->schema->root, field->source_id);
}

static ice_status describe_partitioning(ice_execution *run, const ice_metadata *meta,
                                        ice_error *err)
{
    const ice_spec *spec = meta->spec;
    bool plain = true;
    size_t shown = 0;

    for (size_t i = 0; i < spec->field_count; i++)
        plain &= !is_in_use(&spec->fields[i], meta) ||
                 spec->fields[i].transform.kind == ICE_TRANSFORM_IDENTITY;
    for (size_t i = 0; i < spec->field_count; i++) {
        const ice_partition_field *field = &spec->fields[i];
        ice_buf text = {0};
        if (!is_in_use(field, meta))
            continue;
        if (shown == 0) {
            ICE_CHECK(add_padded(run, plain ? "# Partition Information" : "", "", "", err));
            ICE_CHECK(plain ? add_padded(run, "# col_name", "data_type", "comment", err)
                            : add_padded(run, "# Partitioning", "", "", err));
        }
        ice_format_transform(&text, field->transform, meta->schema->root, field->source_id);
        const char *term = finish_text(run, &text);
        ICE_CHECK(
            plain
                ? add_column(run, term, ice_type_find_id(meta->schema->root, field->source_id), err)
                : add_padded(run, ice_arena_printf(&run->arena, "Part %zu", shown), term, "", err));
        shown++;
    }
    return ICE_OK;
}

bool ice_is_derived_property(const char *key)
{
    static const char *const keys[] = {"current-snapshot-id", "format",   "format-version",
                                       "identifier-fields",   "location", "provider",
                                       "sort-order"};

    for (size_t i = 0; i < ICE_COUNT(keys); i++) {
        if (strcmp(key, keys[i]) == 0)
            return true;
    }
    return false;
}

static const char *sort_order_text(ice_execution *run, const ice_metadata *meta)
{
    ice_buf text = {0};

    for (size_t i = 0; meta->sort_order && i < meta->sort_order->field_count; i++) {
        const ice_sort_field *field = &meta->sort_order->fields[i];
        ice_buf_puts(&text, i ? ", " : "");
        ice_format_transform(&text, field->transform, meta->schema->root, field->source_id);
        ice_buf_printf(&text, " %s NULLS %s", field->descending ? "DESC" : "ASC",
                       field->nulls_first ? "FIRST" : "LAST");
    }
    return finish_text(run, &text);
}

static const char *identifiers_text(ice_execution *run, const ice_schema *schema)
{
    const json_object *ids = ice_json_get(schema->json, "identifier-field-ids");
    ice_buf text = {0};

    for (size_t i = 0; i < ice_json_length(ids); i++) {
        ice_buf_puts(&text, i ? "," : "[");
        ice_type_field_path(&text, schema->root, json_object_get_int(ice_json_at(ids, i)));
    }
    ice_buf_puts(&text, text.len ? "]" : "");
    return finish_text(run, &text);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const ice_property *)a)->key, ((const ice_property *)b)->key);
}

/* Those that Spark lists, in order, with secrets masked. */
static ice_status gather_properties(ice_properties *out, ice_execution *run,
                                    const ice_metadata *meta, ice_error *err)
{
    ice_arena *arena = &run->arena;
    const ice_property derived[] = {
        {"current-snapshot-id",
         meta->current ? ice_arena_printf(arena, "%" PRId64, meta->current->id) : "none"},
        {"format",
         ice_arena_printf(arena, "iceberg/%s",
                          ice_metadata_property(meta, "write.format.default", "parquet"))},
        {"format-version", ice_arena_printf(arena, "%d", meta->format_version)},
        {"identifier-fields", identifiers_text(run, meta->schema)},
        {"sort-order", sort_order_text(run, meta)},
    };

    *out = (ice_properties){0};
    for (size_t i = 0; i < ICE_COUNT(derived); i++)
        ICE_CHECK_ALLOC(derived[i].value &&
                        (!*derived[i].value || ICE_LIST_ADD(arena, out, derived[i])));
    ICE_JSON_EACH(member, meta->properties) {
        const char *value = ice_metadata_property(meta, member.key, NULL);
        if (!value || ice_is_derived_property(member.key) || strcmp(member.key, "comment") == 0 ||
            strcmp(member.key, "owner") == 0)
            continue;
        ice_property property = {member.key, ice_sql_redact(arena, member.key, value)};
        ICE_CHECK_ALLOC(property.value && ICE_LIST_ADD(arena, out, property));
    }
    ICE_VEC_SORT(out, compare_keys);
    return ICE_OK;
}

static ice_status describe_details(ice_execution *run, const ice_table *table, ice_error *err)
{
    ice_properties properties;
    ice_buf text = {0};

    ICE_CHECK(gather_properties(&properties, run, table->meta, err));
    for (size_t i = 0; i < properties.count; i++)
        ice_buf_printf(&text, "%c%s=%s", i ? ',' : '[', properties.items[i].key,
                       properties.items[i].value);
    ice_buf_putc(&text, ']');
    const char *list = finish_text(run, &text);
    const ice_property facts[] = {
        {"", ""},
        {"# Detailed Table Information", ""},
        {"Name", table->name},
        {"Type", "MANAGED"},
        {"Comment", ice_metadata_property(table->meta, "comment", NULL)},
        {"Location", table->meta->location},
        {"Provider", "iceberg"},
        {"Owner", ice_metadata_property(table->meta, "owner", NULL)},
    };
    for (size_t i = 0; i < ICE_COUNT(facts); i++) {
        if (facts[i].value)
            ICE_CHECK(add_padded(run, facts[i].key, facts[i].value, "", err));
    }
    return add_padded(run, "Table Properties", list, "", err);
}

static ice_status describe(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    const describe_statement *self = (const describe_statement *)statement;
    ice_relation relation;

    ICE_CHECK(ice_relation_open(&relation, run, &self->from, err));
    ICE_CHECK(ice_listing_start(run, "col_name string, data_type string, comment string", err));
    for (size_t i = 0; i < relation.binder.schema->field_count; i++) {
        const ice_field *column = &relation.binder.schema->fields[i];
        ICE_CHECK(add_column(run, column->name, column, err));
    }
    if (!ice_relation_is_table(&relation))
        return ICE_OK;
    ICE_CHECK(describe_partitioning(run, relation.selection->table->meta, err));
    return self->extended ? describe_details(run, relation.selection->table, err) : ICE_OK;
}

/* Spark shows only one bucket transform, apart from the others. Here the rest stay in the list. */
static void put_partitioning(ice_buf *out, const ice_metadata *meta)
{
    const ice_partition_field *bucket = NULL;
    size_t shown = 0;

    for (size_t i = 0; i < meta->spec->field_count; i++) {
        const ice_partition_field *field = &meta->spec->fields[i];
        if (is_in_use(field, meta) && field->transform.kind == ICE_TRANSFORM_BUCKET)
            bucket = field;
    }
    for (size_t i = 0; i < meta->spec->field_count; i++) {
        const ice_partition_field *field = &meta->spec->fields[i];
        if (!is_in_use(field, meta) || field == bucket)
            continue;
        ice_buf_puts(out, shown++ ? ", " : "PARTITIONED BY (");
        ice_format_transform(out, field->transform, meta->schema->root, field->source_id);
    }
    ice_buf_puts(out, shown ? ")\n" : "");
    if (!bucket)
        return;
    ice_buf_puts(out, "CLUSTERED BY (");
    ice_format_transform(out, (ice_transform){0}, meta->schema->root, bucket->source_id);
    ice_buf_printf(out, ")\nINTO %d BUCKETS\n", bucket->transform.width);
}

static ice_status show_create(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    ice_table *table = NULL;
    ice_properties properties;
    ice_buf text = {0};

    ICE_CHECK(
        ice_sql_open_table(&table, run, ((const describe_statement *)statement)->from.table, err));
    ICE_CHECK(gather_properties(&properties, run, table->meta, err));
    const ice_type *columns = table->meta->schema->root;
    const char *comment = ice_metadata_property(table->meta, "comment", NULL);
    ice_buf_printf(&text, "CREATE TABLE %s (", table->name);
    for (size_t i = 0; i < columns->field_count; i++) {
        ice_buf_puts(&text, i ? ",\n  " : "\n  ");
        put_column(&text, &columns->fields[i], " ");
    }
    ice_buf_puts(&text, ")\nUSING iceberg\n");
    put_partitioning(&text, table->meta);
    if (comment) {
        ice_buf_puts(&text, "COMMENT ");
        put_quoted(&text, comment);
        ice_buf_putc(&text, '\n');
    }
    ice_buf_puts(&text, "LOCATION ");
    put_quoted(&text, table->meta->location);
    for (size_t i = 0; i < properties.count; i++) {
        ice_buf_puts(&text, i ? ",\n  " : "\nTBLPROPERTIES (\n  ");
        put_quoted(&text, properties.items[i].key);
        ice_buf_puts(&text, " = ");
        put_quoted(&text, properties.items[i].value);
    }
    ice_buf_puts(&text, ")\n");
    const char *ddl = finish_text(run, &text);
    ICE_CHECK_ALLOC(ddl);
    ICE_CHECK(ice_listing_start(run, "createtab_stmt string", err));
    return ice_listing_add_texts(run, &ddl, err);
}

static ice_status show_properties(ice_execution *run, const ice_statement *statement,
                                  ice_error *err)
{
    const describe_statement *self = (const describe_statement *)statement;
    ice_table *table = NULL;
    ice_properties properties;

    ICE_CHECK(ice_sql_open_table(&table, run, self->from.table, err));
    ICE_CHECK(gather_properties(&properties, run, table->meta, err));
    ICE_CHECK(ice_listing_start(run, "key string, value string", err));
    for (size_t i = 0; i < properties.count; i++) {
        const ice_property *property = &properties.items[i];
        if (!self->key || strcmp(self->key, property->key) == 0)
            ICE_CHECK(
                ice_listing_add_texts(run, (const char *[]){property->key, property->value}, err));
    }
    if (!self->key || run->listing.length)
        return ICE_OK;
    const char *absent = ice_arena_printf(&run->arena, "Table %s does not have property: %s",
                                          table->name, self->key);
    ICE_CHECK_ALLOC(absent);
    return ice_listing_add_texts(run, (const char *[]){self->key, absent}, err);
}

static ice_status parse_table(ice_statement *statement, ice_parser *parser, ice_error *err)
{
    return ice_parser_dotted_name(&((describe_statement *)statement)->from.table, parser, "a table",
                                  err);
}

static ice_status parse_describe(ice_statement *statement, ice_parser *parser, ice_error *err)
{
    ICE_CHECK(ice_parser_refuse(parser, (const char *[]){"QUERY", "FUNCTION", NULL}, err));
    ice_parser_accept(parser, "TABLE");
    ((describe_statement *)statement)->extended =
        ice_parser_accept(parser, "EXTENDED") || ice_parser_accept(parser, "FORMATTED");
    return parse_table(statement, parser, err);
}

static ice_status parse_properties(ice_statement *statement, ice_parser *parser, ice_error *err)
{
    ice_properties keys = {0};

    ICE_CHECK(parse_table(statement, parser, err));
    if (!ice_parser_sees(parser, "("))
        return ICE_OK;
    ICE_CHECK(ice_parse_properties(&keys, parser, false, err));
    if (keys.count != 1)
        return ice_error_at(err, ICE_INVALID, statement->position, "name one property, or none");
    ((describe_statement *)statement)->key = keys.items[0].key;
    return ICE_OK;
}

const ice_statement_kind ice_describe_statements[] = {
    {"DESCRIBE", sizeof(describe_statement), parse_describe, .run = describe},
    {"DESC", sizeof(describe_statement), parse_describe, .run = describe},
    {"SHOW CREATE TABLE", sizeof(describe_statement), parse_table, .run = show_create},
    {"SHOW TBLPROPERTIES", sizeof(describe_statement), parse_properties, .run = show_properties},
    {0},
};
