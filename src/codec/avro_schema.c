/* Avro schemas, and passing over values by them. */
#include <utf8proc.h>

#include "base/map.h"
#include "codec/avro.h"

/* Named types can be used many times, so a short schema can stand for a vast one. */
enum {
    MAX_DEPTH = 64,
    MAX_NODES = 100000,
    MAX_EMPTY_FIELDS = 256, /* each costs time in every record, and no input */
};

typedef struct parser {
    ice_arena *arena;
    ice_map named; /* finished types, by their last name part */
} parser;

static const char *const kind_names[] = {"null",   "boolean", "int",    "long",  "float",
                                         "double", "bytes",   "string", "fixed", "enum",
                                         "record", "array",   "map"};

static ice_status parse_type(const ice_avro_type **out, parser *p, json_object *json,
                             ice_error *err);

static ice_slice short_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    return ice_slice_of(dot ? dot + 1 : name);
}

static ice_status parse_field(ice_avro_field *field, parser *p, json_object *type, ice_error *err)
{
    field->null_branch = -1;
    ICE_CHECK(parse_type(&field->type, p, type, err));
    const ice_avro_type *whole = field->type;
    for (int i = 0; whole->kind == ICE_AVRO_UNION && whole->field_count == 2 && i < 2; i++) {
        if (whole->fields[i].type->kind == ICE_AVRO_NULL) {
            field->null_branch = i;
            field->type = whole->fields[1 - i].type;
        }
    }
    return ICE_OK;
}

static ice_status parse_members(ice_avro_type *type, parser *p, json_object *json, ice_error *err)
{
    bool is_record = type->kind == ICE_AVRO_RECORD, is_union = type->kind == ICE_AVRO_UNION;
    json_object *members = is_union ? json : ice_json_get(json, "fields");
    type->field_count = is_record || is_union ? ice_json_length(members) : 1;
    ice_avro_field *fields = ICE_ARENA_NEW(p->arena, ice_avro_field, type->field_count);
    ICE_CHECK_ALLOC(type->fields = fields);

    type->is_empty = is_record;
    for (size_t i = 0; i < type->field_count; i++) {
        json_object *member = ice_json_at(members, i);
        fields[i] = (ice_avro_field){.name = "", .id = -1, .json = member};
        if (is_record) {
            fields[i].name = ice_json_string(member, "name");
            fields[i].id = (int32_t)ice_json_int(member, "field-id", -1);
            member = ice_json_get(member, "type");
        } else if (!is_union) {
            member = ice_json_get(json, type->kind == ICE_AVRO_ARRAY ? "items" : "values");
        }
        if (!fields[i].name)
            return ice_error_set(err, ICE_CORRUPT, "a field of the Avro schema has no name");
        ICE_CHECK(parse_field(&fields[i], p, member, err));
        type->node_count += fields[i].type->node_count;
        bool is_empty = fields[i].null_branch < 0 && fields[i].type->is_empty;
        type->is_empty &= is_empty;
        type->empty_count += fields[i].type->empty_count + (is_record && is_empty);
        type->depth = ICE_MAX(type->depth, fields[i].type->depth + 1);
    }
    if (type->depth > MAX_DEPTH || type->node_count > MAX_NODES ||
        type->empty_count > MAX_EMPTY_FIELDS)
        return ice_error_set(err, ICE_CORRUPT,
                             "the Avro schema is over the limit of %d levels, %d fields or %d "
                             "fields of no size",
                             MAX_DEPTH, MAX_NODES, MAX_EMPTY_FIELDS);
    return ICE_OK;
}

/* The JSON parser's own limit on nesting bounds this recursion. */
static ice_status parse_type(const ice_avro_type **out, parser *p, json_object *json,
                             ice_error *err)
{
    bool is_name = json_object_is_type(json, json_type_string);
    const char *name = is_name ? json_object_get_string(json) : ice_json_string(json, "type");
    if (!name && ice_json_get(json, "type"))
        return parse_type(out, p, ice_json_get(json, "type"), err);
    if (!name && !json_object_is_type(json, json_type_array))
        return ice_error_set(err, ICE_CORRUPT, "the Avro schema is malformed");

    ice_avro_kind kind = name ? ICE_AVRO_NULL : ICE_AVRO_UNION;
    while (name && kind < ICE_AVRO_UNION && strcmp(kind_names[kind], name) != 0)
        kind++;
    if (name && (kind == ICE_AVRO_UNION || (is_name && kind > ICE_AVRO_STRING))) {
        *out = ice_map_get(&p->named, short_name(name));
        return *out ? ICE_OK
                    : ice_error_set(err, ICE_CORRUPT, "the Avro type '%s' is not defined", name);
    }

    ice_avro_type *type = ICE_ARENA_NEW(p->arena, ice_avro_type, 1);
    ICE_CHECK_ALLOC(*out = type);
    *type = (ice_avro_type){kind, (size_t)ice_json_int(json, "size", 0), .node_count = 1};
    type->is_empty = kind == ICE_AVRO_NULL || (kind == ICE_AVRO_FIXED && !type->size);
    if (kind >= ICE_AVRO_RECORD)
        ICE_CHECK(parse_members(type, p, json, err));
    if (ice_json_string(json, "name"))
        ICE_CHECK_ALLOC(ice_map_put(&p->named, short_name(ice_json_string(json, "name")), type));
    return ICE_OK;
}

ice_status ice_avro_schema_parse(const ice_avro_type **out, ice_arena *arena, json_object *json,
                                 ice_error *err)
{
    parser p = {.arena = arena};
    ice_status rc = parse_type(out, &p, json, err);
    ice_map_clear(&p.named);
    return rc;
}

size_t ice_avro_block_count(ice_cursor *in)
{
    int64_t signed_count = ice_cursor_zigzag(in);
    uint64_t count = signed_count < 0 ? 0 - (uint64_t)signed_count : (uint64_t)signed_count;
    if (signed_count < 0)
        ice_cursor_zigzag(in); /* the block's size */
    if (count > ice_cursor_left(in))
        ice_cursor_fail(in);
    return in->bad ? 0 : count;
}

static void skip_items(ice_cursor *in, const ice_avro_type *type)
{
    for (size_t count; (count = ice_avro_block_count(in));) {
        while (count-- > 0 && !in->bad) {
            const uint8_t *start = in->at;
            if (type->kind == ICE_AVRO_MAP)
                ice_avro_bytes(in);
            ice_avro_skip_field(in, type->fields);
            if (in->at == start)
                break; /* items of no size */
        }
    }
}

void ice_avro_skip_field(ice_cursor *in, const ice_avro_field *field)
{
    const ice_avro_type *type = field->type;
    if (!ice_avro_present(in, field))
        return;
    switch (type->kind) {
    case ICE_AVRO_NULL:
        break;
    case ICE_AVRO_BOOLEAN:
    case ICE_AVRO_INT:
    case ICE_AVRO_LONG:
    case ICE_AVRO_ENUM:
        ice_cursor_varint(in);
        break;
    case ICE_AVRO_FLOAT:
    case ICE_AVRO_DOUBLE:
        ice_cursor_take(in, type->kind == ICE_AVRO_FLOAT ? 4 : 8);
        break;
    case ICE_AVRO_BYTES:
    case ICE_AVRO_STRING:
        ice_avro_bytes(in);
        break;
    case ICE_AVRO_FIXED:
        ice_cursor_take(in, type->size);
        break;
    case ICE_AVRO_RECORD:
        for (size_t i = 0; i < type->field_count; i++)
            ice_avro_skip_field(in, &type->fields[i]);
        break;
    case ICE_AVRO_ARRAY:
    case ICE_AVRO_MAP:
        skip_items(in, type);
        break;
    case ICE_AVRO_UNION: {
        uint64_t branch = (uint64_t)ice_cursor_zigzag(in);
        if (branch < type->field_count)
            ice_avro_skip_field(in, &type->fields[branch]);
        else
            ice_cursor_fail(in);
    }
    }
}

void ice_avro_sanitize_name(ice_buf *out, const char *name)
{
    for (const uint8_t *at = (const uint8_t *)name; *at;) {
        utf8proc_int32_t point;
        utf8proc_ssize_t len = utf8proc_iterate(at, -1, &point);
        if (len < 0) {
            len = 1;
            point = 0xfffd;
        }
        utf8proc_category_t category = utf8proc_category(point);
        bool is_digit = category == UTF8PROC_CATEGORY_ND;
        bool is_letter = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
        if (point > 0xffff) {
            /* Java judges each half of a surrogate pair alone. */
            ice_buf_printf(out, "_x%X_x%X", 0xd800 + ((point - 0x10000) >> 10),
                           0xdc00 + (point & 0x3ff));
        } else if (is_letter || is_digit || point == '_') {
            ice_buf_puts(out, is_digit && at == (const uint8_t *)name ? "_" : "");
            ice_buf_append(out, at, (size_t)len);
        } else {
            ice_buf_printf(out, "_x%X", point);
        }
        at += len;
    }
}
