#include "expr/ddl.h"

#include <ctype.h>
#include <strings.h>

#include "base/map.h"
#include "column/text.h"

#define EXCERPT(name) (ice_text_excerpt(ice_slice_of(name)).text)

/* Longer phrases come before those that they start with. */
static const struct {
    const char *phrase;
    ice_type_kind kind;
} plain_types[] = {
    {"boolean", ICE_TYPE_BOOLEAN},
    {"tinyint", ICE_TYPE_INT},
    {"byte", ICE_TYPE_INT},
    {"smallint", ICE_TYPE_INT},
    {"short", ICE_TYPE_INT},
    {"int", ICE_TYPE_INT},
    {"integer", ICE_TYPE_INT},
    {"bigint", ICE_TYPE_LONG},
    {"long", ICE_TYPE_LONG},
    {"float", ICE_TYPE_FLOAT},
    {"real", ICE_TYPE_FLOAT},
    {"double", ICE_TYPE_DOUBLE},
    {"date", ICE_TYPE_DATE},
    {"time", ICE_TYPE_TIME},
    {"timestamp without time zone", ICE_TYPE_TIMESTAMP},
    {"timestamp with time zone", ICE_TYPE_TIMESTAMPTZ},
    {"timestamp", ICE_TYPE_TIMESTAMPTZ},
    {"timestamp_ltz", ICE_TYPE_TIMESTAMPTZ},
    {"timestamptz", ICE_TYPE_TIMESTAMPTZ},
    {"timestamp_ntz", ICE_TYPE_TIMESTAMP},
    {"timestamp_ns", ICE_TYPE_TIMESTAMP_NS},
    {"timestamptz_ns", ICE_TYPE_TIMESTAMPTZ_NS},
    {"string", ICE_TYPE_STRING},
    {"uuid", ICE_TYPE_UUID},
    {"binary", ICE_TYPE_BINARY},
    {"variant", ICE_TYPE_VARIANT},
    {"unknown", ICE_TYPE_UNKNOWN},
    {"void", ICE_TYPE_UNKNOWN},
};

static ice_status parse_size(int32_t *out, ice_parser *parser, const char *what, int32_t lowest,
                             int32_t highest, ice_error *err)
{
    ice_position position = parser->at->position;

    ICE_CHECK(ice_parser_int(out, parser, what, err));
    if (*out < lowest || *out > highest)
        return ice_error_at(err, ICE_INVALID, position, "%s must be from %d to %d", what, lowest,
                            highest);
    return ICE_OK;
}

static ice_status parse_decimal(const ice_type **out, ice_parser *parser, ice_error *err)
{
    int32_t precision = 10, scale = 0;

    if (ice_parser_accept(parser, "(")) {
        ICE_CHECK(parse_size(&precision, parser, "a precision", 1, 38, err));
        if (ice_parser_accept(parser, ","))
            ICE_CHECK(parse_size(&scale, parser, "a scale", 0, precision, err));
        ICE_CHECK(ice_parser_expect(parser, ")", err));
    }
    ICE_CHECK_ALLOC(*out = ice_type_decimal(parser->arena, precision, scale));
    return ICE_OK;
}

static ice_status parse_fixed(const ice_type **out, ice_parser *parser, ice_error *err)
{
    const char *closer = ice_parser_accept(parser, "[") ? "]" : ")";
    int32_t length = 0;

    if (*closer == ')')
        ICE_CHECK(ice_parser_expect(parser, "(", err));
    ICE_CHECK(parse_size(&length, parser, "a length", 1, ICE_TYPE_MAX_FIXED_BYTES, err));
    ICE_CHECK(ice_parser_expect(parser, closer, err));
    ICE_CHECK_ALLOC(*out = ice_type_fixed(parser->arena, length));
    return ICE_OK;
}

/* Iceberg keeps no length for char and varchar. */
static ice_status parse_varchar(const ice_type **out, ice_parser *parser, ice_error *err)
{
    int32_t length = 0;

    *out = ice_type_of(ICE_TYPE_STRING);
    if (!ice_parser_accept(parser, "("))
        return ICE_OK;
    ICE_CHECK(ice_parser_int(&length, parser, "a length", err));
    return ice_parser_expect(parser, ")", err);
}

static ice_status parse_collection(const ice_type **out, ice_parser *parser, ice_type_kind kind,
                                   ice_error *err)
{
    size_t count = kind == ICE_TYPE_MAP ? 2 : 1;
    ice_field *fields = ICE_ARENA_NEW(parser->arena, ice_field, count);

    ICE_CHECK_ALLOC(fields);
    if (kind == ICE_TYPE_MAP) {
        fields[0] = (ice_field){.name = "key", .required = true};
        ICE_CHECK(ice_parse_type(&fields[0].type, parser, err));
        ICE_CHECK(ice_parser_expect(parser, ",", err));
    }
    ice_field *last = &fields[count - 1];
    last->name = kind == ICE_TYPE_MAP ? "value" : "element";
    ICE_CHECK(ice_parse_type(&last->type, parser, err));
    last->required = ice_parser_accept(parser, "NOT NULL");
    ICE_CHECK_ALLOC(*out = ice_type_nested(parser->arena, kind, fields, count));
    return ice_parser_expect(parser, ">", err);
}

/* Notes a name, which must not have been seen in any case. */
static ice_status claim_name(ice_map *seen, const char *name, ice_position position, ice_error *err)
{
    char *folded = ice_arena_strdup(&seen->keys, name);
    bool added = false;

    ICE_CHECK_ALLOC(folded);
    for (char *c = folded; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    ICE_CHECK_ALLOC(ice_map_insert(seen, ice_slice_of(folded), &added));
    return added ? ICE_OK
                 : ice_error_at(err, ICE_INVALID, position, "%s is listed twice", EXCERPT(name));
}

static ice_status parse_fields(const ice_type **out, ice_parser *parser, ice_error *err)
{
    ICE_VEC(ice_field) fields = {0};
    ice_map seen = {0};
    const ice_field *kept;
    ice_status rc;

    do {
        ice_position position = parser->at->position;
        ice_field field;
        ICE_TRY(ice_parse_column(&field, parser, err));
        ICE_TRY(claim_name(&seen, field.name, position, err));
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&fields, field));
    } while (ice_parser_accept(parser, ","));
    ICE_TRY_ALLOC(kept = ice_arena_copy(parser->arena, fields.items, fields.count * sizeof(*kept)));
    ICE_TRY_ALLOC(*out = ice_type_nested(parser->arena, ICE_TYPE_STRUCT, kept, fields.count));
done:
    ICE_VEC_CLEAR(&fields);
    ice_map_clear(&seen);
    return rc;
}

static ice_status parse_type(const ice_type **out, ice_parser *parser, ice_error *err)
{
    for (size_t i = 0; i < ICE_COUNT(plain_types); i++) {
        if (ice_parser_accept(parser, plain_types[i].phrase)) {
            *out = ice_type_of(plain_types[i].kind);
            return ICE_OK;
        }
    }
    if (ice_parser_accept(parser, "decimal") || ice_parser_accept(parser, "dec") ||
        ice_parser_accept(parser, "numeric"))
        return parse_decimal(out, parser, err);
    if (ice_parser_accept(parser, "varchar") || ice_parser_accept(parser, "char") ||
        ice_parser_accept(parser, "character"))
        return parse_varchar(out, parser, err);
    if (ice_parser_accept(parser, "fixed"))
        return parse_fixed(out, parser, err);
    if (ice_parser_accept(parser, "array <") || ice_parser_accept(parser, "list <"))
        return parse_collection(out, parser, ICE_TYPE_LIST, err);
    if (ice_parser_accept(parser, "map <"))
        return parse_collection(out, parser, ICE_TYPE_MAP, err);
    if (!ice_parser_accept(parser, "struct <"))
        return ice_parser_unexpected(parser, "a type, such as bigint, string or array<int>", err);
    ICE_CHECK(parse_fields(out, parser, err));
    return ice_parser_expect(parser, ">", err);
}

ice_status ice_parse_type(const ice_type **out, ice_parser *parser, ice_error *err)
{
    /* One level is left for the schema that holds the type. */
    if (parser->type_depth >= ICE_TYPE_MAX_DEPTH - 1)
        return ice_error_at(err, ICE_INVALID, parser->at->position, "types nest more than %d deep",
                            ICE_TYPE_MAX_DEPTH - 1);
    parser->type_depth++;
    ice_status rc = parse_type(out, parser, err);
    parser->type_depth--;
    return rc;
}

ice_status ice_parse_column(ice_field *out, ice_parser *parser, ice_error *err)
{
    *out = (ice_field){0};
    ICE_CHECK(ice_parser_name(&out->name, parser, "a column name", err));
    ice_parser_accept(parser, ":");
    ICE_CHECK(ice_parse_type(&out->type, parser, err));
    for (;;) {
        ice_slice comment;
        if (ice_parser_accept(parser, "NOT NULL")) {
            out->required = true;
        } else if (ice_parser_accept(parser, "COMMENT")) {
            ICE_CHECK(ice_parser_string(&comment, parser, "a comment in quotes", err));
            out->doc = (const char *)comment.data;
        } else {
            return ICE_OK;
        }
    }
}

ice_status ice_parse_columns(const ice_type **out, ice_parser *parser, ice_error *err)
{
    const ice_type *columns = NULL;
    int32_t last_id = 0;

    ICE_CHECK(parse_fields(&columns, parser, err));
    ICE_CHECK_ALLOC(*out = ice_type_renumber(parser->arena, columns, &last_id));
    return ICE_OK;
}

ice_status ice_resolve_name(const ice_field **out, bool *nullable, const ice_type *schema,
                            ice_dotted_name name, ice_position position, ice_error *err)
{
    const ice_type *parent = schema;

    *nullable = false;
    if (name.count == 0)
        return ice_error_at(err, ICE_INVALID, position, "expected a column name");
    for (size_t i = 0; i < name.count; i++) {
        if (parent->kind != ICE_TYPE_STRUCT)
            return ice_error_at(err, ICE_INVALID, position, "%s has no field %s: its type is %s",
                                EXCERPT(name.parts[i - 1]), EXCERPT(name.parts[i]),
                                ice_type_name(parent).text);
        *out = ice_type_find_name(parent, name.parts[i]);
        if (!*out) {
            (void)ice_error_at(err, ICE_INVALID, position, "there is no %s %s",
                               i ? "field" : "column", EXCERPT(name.parts[i]));
            for (size_t j = 0; j < ICE_MIN(parent->field_count, 30); j++)
                ice_error_append(err, "%s%s", j ? ", " : "; choose from ",
                                 EXCERPT(parent->fields[j].name));
            ice_error_append(err, "%s", parent->field_count > 30 ? ", ..." : "");
            return ICE_INVALID;
        }
        *nullable |= !(*out)->required;
        parent = (*out)->type;
    }
    return ICE_OK;
}

static const struct transform_name {
    const char *name;
    ice_transform_kind kind;
    const char *suffix;
} transform_names[] = {
    {"identity", ICE_TRANSFORM_IDENTITY, ""},
    {"bucket", ICE_TRANSFORM_BUCKET, "_bucket"},
    {"truncate", ICE_TRANSFORM_TRUNCATE, "_trunc"},
    {"year", ICE_TRANSFORM_YEAR, "_year"},
    {"years", ICE_TRANSFORM_YEAR, "_year"},
    {"month", ICE_TRANSFORM_MONTH, "_month"},
    {"months", ICE_TRANSFORM_MONTH, "_month"},
    {"day", ICE_TRANSFORM_DAY, "_day"},
    {"days", ICE_TRANSFORM_DAY, "_day"},
    {"date", ICE_TRANSFORM_DAY, "_day"},
    {"hour", ICE_TRANSFORM_HOUR, "_hour"},
    {"hours", ICE_TRANSFORM_HOUR, "_hour"},
    {"date_hour", ICE_TRANSFORM_HOUR, "_hour"},
};

/* The column, and the width before or after it, up to the closing parenthesis. */
static ice_status parse_transform_arguments(ice_dotted_name *column, ice_transform *transform,
                                            ice_parser *parser, ice_error *err)
{
    bool has_width =
        transform->kind == ICE_TRANSFORM_BUCKET || transform->kind == ICE_TRANSFORM_TRUNCATE;
    const char *what = transform->kind == ICE_TRANSFORM_BUCKET ? "a bucket count" : "a width";
    bool width_first = has_width && parser->at->kind == ICE_TOKEN_NUMBER;

    if (width_first) {
        ICE_CHECK(parse_size(&transform->width, parser, what, 1, INT32_MAX, err));
        ICE_CHECK(ice_parser_expect(parser, ",", err));
    }
    ICE_CHECK(ice_parser_dotted_name(column, parser, "a column name", err));
    if (has_width && !width_first) {
        if (!ice_parser_accept(parser, ","))
            return ice_parser_unexpected(parser, what, err);
        ICE_CHECK(parse_size(&transform->width, parser, what, 1, INT32_MAX, err));
    }
    return ice_parser_expect(parser, ")", err);
}

static ice_status parse_transform(const struct transform_name **out, ice_parser *parser,
                                  ice_error *err)
{
    for (size_t i = 0; i < ICE_COUNT(transform_names); i++) {
        if (ice_parser_accept(parser, transform_names[i].name)) {
            *out = &transform_names[i];
            return ice_parser_expect(parser, "(", err);
        }
    }
    return ice_parser_unexpected(parser, "years, months, days, hours, bucket or truncate", err);
}

ice_status ice_parse_partition_field(ice_partition_field *out, ice_parser *parser,
                                     const ice_type *schema, ice_error *err)
{
    const struct transform_name *known = &transform_names[0];
    ice_position position = parser->at->position;
    const ice_field *source = NULL;
    ice_dotted_name column;
    ice_buf name = {0};
    bool nullable;

    *out = (ice_partition_field){0};
    if (parser->at->kind == ICE_TOKEN_WORD && ice_token_is(parser->at + 1, "(")) {
        ICE_CHECK(parse_transform(&known, parser, err));
        out->transform.kind = known->kind;
        ICE_CHECK(parse_transform_arguments(&column, &out->transform, parser, err));
    } else {
        ICE_CHECK(ice_parser_dotted_name(&column, parser, "a column or a transform", err));
    }
    ICE_CHECK(ice_resolve_name(&source, &nullable, schema, column, position, err));
    if (!ice_transform_accepts(out->transform, source->type))
        return ice_error_at(err, ICE_INVALID, position,
                            "cannot partition by %s(%s): its type is %s", known->name,
                            EXCERPT(source->name), ice_type_name(source->type).text);
    out->source_id = source->id;
    out->source_type = source->type;
    out->type = ice_transform_result(out->transform, source->type);
    ice_type_field_path(&name, schema, source->id);
    ice_buf_puts(&name, known->suffix);
    out->name = ice_arena_text(parser->arena, &name);
    ice_buf_clear(&name);
    return out->name ? ICE_OK : ice_error_no_memory(err);
}

static bool is_time_transform(ice_transform transform)
{
    return transform.kind >= ICE_TRANSFORM_YEAR && transform.kind <= ICE_TRANSFORM_HOUR;
}

/* What Iceberg's Java library would refuse in a new spec. */
static ice_status check_new_field(const ice_partition_field *field, const ice_spec *spec,
                                  const ice_type *schema, ice_position position, ice_error *err)
{
    const ice_field *namesake = ice_type_find_name(schema, field->name);

    if (namesake && namesake->id != field->source_id && strcmp(namesake->name, field->name) == 0)
        return ice_error_at(err, ICE_INVALID, position,
                            "the partition field would be named %s, as a column already is",
                            EXCERPT(field->name));
    for (size_t i = 0; i < spec->field_count; i++) {
        const ice_partition_field *other = &spec->fields[i];
        if (strcmp(other->name, field->name) == 0 ||
            (other->source_id == field->source_id && is_time_transform(other->transform) &&
             is_time_transform(field->transform)))
            return ice_error_at(err, ICE_INVALID, position, "%s repeats %s; keep one of them",
                                EXCERPT(field->name), EXCERPT(other->name));
    }
    return ICE_OK;
}

ice_status ice_parse_spec(ice_spec *out, ice_parser *parser, const ice_type *schema, ice_error *err)
{
    enum {
        MAX_FIELDS = 256
    };
    ice_partition_field *fields = ICE_ARENA_NEW(parser->arena, ice_partition_field, MAX_FIELDS);

    ICE_CHECK_ALLOC(fields);
    *out = (ice_spec){.fields = fields};
    do {
        ice_position position = parser->at->position;
        ice_partition_field *field = &fields[out->field_count];
        if (out->field_count == MAX_FIELDS)
            return ice_error_at(err, ICE_INVALID, position, "more than %d partition fields",
                                MAX_FIELDS);
        ICE_CHECK(ice_parse_partition_field(field, parser, schema, err));
        ICE_CHECK(check_new_field(field, out, schema, position, err));
        field->id = ICE_FIRST_PARTITION_ID + (int32_t)out->field_count++;
    } while (ice_parser_accept(parser, ","));
    return ICE_OK;
}

static ice_status expect_list_end(const ice_parser *parser, ice_error *err)
{
    return parser->at->kind == ICE_TOKEN_END ? ICE_OK
                                             : ice_parser_unexpected(parser, "a comma", err);
}

ice_status ice_columns_from_text(const ice_type **out, ice_arena *arena, const char *text,
                                 ice_error *err)
{
    ice_parser parser;

    ICE_CHECK(ice_parser_init(&parser, arena, ice_slice_of(text), err));
    ICE_CHECK(ice_parse_columns(out, &parser, err));
    return expect_list_end(&parser, err);
}

ice_status ice_spec_from_text(ice_spec *out, ice_arena *arena, const char *text,
                              const ice_type *schema, ice_error *err)
{
    ice_parser parser;

    ICE_CHECK(ice_parser_init(&parser, arena, ice_slice_of(text), err));
    ICE_CHECK(ice_parse_spec(out, &parser, schema, err));
    return expect_list_end(&parser, err);
}

void ice_format_name(ice_buf *out, const char *name)
{
    static const char *const keywords[] = {"and",  "case", "false",  "from", "not",
                                           "null", "or",   "select", "true", "where"};
    bool bare = *name && !isdigit((unsigned char)*name);

    for (const char *c = name; *c; c++)
        bare &= *c == '_' || ((unsigned char)*c < 0x80 && isalnum((unsigned char)*c));
    for (size_t i = 0; i < ICE_COUNT(keywords); i++)
        bare &= strcasecmp(name, keywords[i]) != 0;
    ice_buf_puts(out, bare ? "" : "`");
    for (const char *c = name; *c; c++)
        ice_buf_append(out, *c == '`' ? "``" : c, *c == '`' ? 2 : 1);
    ice_buf_puts(out, bare ? "" : "`");
}

static void format_path(ice_buf *out, const ice_type *type, int32_t id)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const ice_field *field = &type->fields[i];
        if (field->id != id && !ice_type_find_id(field->type, id))
            continue;
        ice_format_name(out, field->name);
        ice_buf_puts(out, field->id == id ? "" : ".");
        format_path(out, field->type, id);
        return;
    }
}

void ice_format_transform(ice_buf *out, ice_transform transform, const ice_type *schema,
                          int32_t source_id)
{
    static const char *const names[] = {
        [ICE_TRANSFORM_BUCKET] = "bucket", [ICE_TRANSFORM_TRUNCATE] = "truncate",
        [ICE_TRANSFORM_YEAR] = "years",    [ICE_TRANSFORM_MONTH] = "months",
        [ICE_TRANSFORM_DAY] = "days",      [ICE_TRANSFORM_HOUR] = "hours",
        [ICE_TRANSFORM_VOID] = "void",     [ICE_TRANSFORM_UNKNOWN] = "unknown",
    };
    const char *name = names[transform.kind];

    if (name)
        ice_buf_printf(out, "%s(", name);
    if (transform.kind == ICE_TRANSFORM_BUCKET || transform.kind == ICE_TRANSFORM_TRUNCATE)
        ice_buf_printf(out, "%d, ", transform.width);
    if (ice_type_find_id(schema, source_id))
        format_path(out, schema, source_id);
    else
        ice_buf_printf(out, "dropped column %d", source_id);
    if (name)
        ice_buf_putc(out, ')');
}
