/* Types and schemas, to and from their JSON. */
#include <strings.h>

#include "base/map.h"
#include "format/type.h"

/* The keys of a list's or map's one or two fields. */
typedef struct member_keys {
    const char *name, *id, *required;
} member_keys;

static const member_keys list_keys[] = {{"element", "element-id", "element-required"}};
static const member_keys map_keys[] = {{"key", "key-id", NULL},
                                       {"value", "value-id", "value-required"}};

typedef struct parser {
    ice_arena *arena;
    ice_map ids;
} parser;

static ice_status parse_type(const ice_type **out, parser *p, json_object *json, int depth,
                             ice_error *err);

/* Reads `opener` and the number after it; -1 if they are not there. */
static int number_after(const char **text, char opener)
{
    char *end;
    if (**text != opener)
        return -1;
    long value = strtol(*text + 1, &end, 10);
    if (end == *text + 1 || value < 0 || value > INT32_MAX)
        return -1;
    *text = end + strspn(end, " ");
    return (int)value;
}

static ice_status parse_primitive(const ice_type **out, ice_arena *arena, const char *text,
                                  ice_error *err)
{
    size_t len = strcspn(text, "([ ");
    const char *rest = text + len + strspn(text + len, " ");
    for (int kind = 0; kind < ICE_TYPE_STRUCT; kind++) {
        const char *name = ice_type_kind_name((ice_type_kind)kind);
        if (strlen(name) != len || strncasecmp(name, text, len) != 0)
            continue;
        ice_type type = *ice_type_of((ice_type_kind)kind);
        bool valid = !*rest;
        if (kind == ICE_TYPE_DECIMAL) {
            type.precision = number_after(&rest, '(');
            type.scale = number_after(&rest, ',');
            valid = type.precision >= 1 && type.precision <= 38 && type.scale >= 0 &&
                    type.scale <= 38 && strcmp(rest, ")") == 0;
        } else if (kind == ICE_TYPE_FIXED) {
            type.length = number_after(&rest, '[');
            valid = type.length >= 1 && strcmp(rest, "]") == 0;
        } else if ((kind == ICE_TYPE_GEOMETRY || kind == ICE_TYPE_GEOGRAPHY) && *rest == '(') {
            type.parameters = rest;
            valid = true;
        } else if (valid) {
            *out = ice_type_of((ice_type_kind)kind);
            return ICE_OK;
        }
        if (!valid)
            return ice_error_set(err, ICE_CORRUPT, "the type '%s' is malformed", text);
        if (type.length > ICE_TYPE_MAX_FIXED_BYTES)
            return ice_error_set(err, ICE_UNSUPPORTED,
                                 "the type '%s' is over the limit of %d bytes", text,
                                 ICE_TYPE_MAX_FIXED_BYTES);
        ICE_CHECK_ALLOC(*out = ice_arena_copy(arena, &type, sizeof type));
        return ICE_OK;
    }
    return ice_error_set(err, ICE_UNSUPPORTED, "the type '%s' is not in format versions 1 to 3",
                         text);
}

static ice_status parse_field(ice_field *field, parser *p, int64_t id, json_object *type, int depth,
                              ice_error *err)
{
    bool added;
    if (!field->name || id < 0 || id > INT32_MAX)
        return ice_error_set(err, ICE_CORRUPT, "a field lacks its name or id");
    field->id = (int32_t)id;
    ICE_CHECK_ALLOC(ice_map_insert(&p->ids, ICE_KEY(field->id), &added));
    if (!added)
        return ice_error_set(err, ICE_CORRUPT, "two fields have the id %d", field->id);
    return parse_type(&field->type, p, type, depth + 1, err);
}

static ice_status parse_type(const ice_type **out, parser *p, json_object *json, int depth,
                             ice_error *err)
{
    if (json_object_is_type(json, json_type_string))
        return parse_primitive(out, p->arena, json_object_get_string(json), err);
    if (depth > ICE_TYPE_MAX_DEPTH)
        return ice_error_set(err, ICE_CORRUPT, "types nest deeper than the limit of %d",
                             ICE_TYPE_MAX_DEPTH);

    const char *name = ice_json_string(json, "type");
    json_object *members = ice_json_get(json, "fields");
    ice_type_kind kind = ice_text_equal(name, "list")  ? ICE_TYPE_LIST
                         : ice_text_equal(name, "map") ? ICE_TYPE_MAP
                                                       : ICE_TYPE_STRUCT;
    if (kind == ICE_TYPE_STRUCT && !json_object_is_type(members, json_type_array))
        return ice_error_set(err, ICE_CORRUPT, "a type is not a struct, list, map or name");
    size_t count = kind == ICE_TYPE_STRUCT ? ice_json_length(members) : 1 + (kind == ICE_TYPE_MAP);
    ice_field *fields = ICE_ARENA_NEW(p->arena, ice_field, count);
    ICE_CHECK_ALLOC(fields && (*out = ice_type_nested(p->arena, kind, fields, count)));

    for (size_t i = 0; i < count && kind == ICE_TYPE_STRUCT; i++) {
        json_object *member = ice_json_at(members, i);
        fields[i] = (ice_field){
            .name = ice_json_string(member, "name"),
            .required = ice_json_bool(member, "required", false),
            .doc = ice_json_string(member, "doc"),
            .initial_default = ice_json_get(member, "initial-default"),
            .write_default = ice_json_get(member, "write-default"),
        };
        ICE_CHECK(parse_field(&fields[i], p, ice_json_int(member, "id", -1),
                              ice_json_get(member, "type"), depth, err));
    }
    for (size_t i = 0; i < count && kind != ICE_TYPE_STRUCT; i++) {
        const member_keys *keys = kind == ICE_TYPE_LIST ? list_keys : &map_keys[i];
        fields[i].name = keys->name;
        fields[i].required = !keys->required || ice_json_bool(json, keys->required, false);
        ICE_CHECK(parse_field(&fields[i], p, ice_json_int(json, keys->id, -1),
                              ice_json_get(json, keys->name), depth, err));
    }
    return ICE_OK;
}

ice_status ice_type_from_json(const ice_type **out, ice_arena *arena, json_object *json,
                              ice_error *err)
{
    parser p = {.arena = arena};
    ice_status rc = parse_type(out, &p, json, 0, err);
    ice_map_clear(&p.ids);
    return rc;
}

ice_status ice_schema_from_json(ice_schema *out, ice_arena *arena, json_object *json,
                                ice_error *err)
{
    *out = (ice_schema){.id = (int32_t)ice_json_int(json, "schema-id", 0), .json = json};
    ICE_CHECK(ice_type_from_json(&out->root, arena, json, err));
    if (out->root->kind != ICE_TYPE_STRUCT)
        return ice_error_set(err, ICE_CORRUPT, "a schema is not a struct");
    return ICE_OK;
}

static bool set_default(json_object *member, const char *key, const json_object *value)
{
    return !value || ice_json_set(member, key, ice_json_copy(value));
}

static bool add_struct_field(json_object *members, const ice_field *field)
{
    json_object *member = ice_json_push_object(members);
    return ice_json_set_int(member, "id", field->id) &&
           ice_json_set_string(member, "name", field->name) &&
           ice_json_set_bool(member, "required", field->required) &&
           ice_json_set(member, "type", ice_type_to_json(field->type)) &&
           (!field->doc || ice_json_set_string(member, "doc", field->doc)) &&
           set_default(member, "initial-default", field->initial_default) &&
           set_default(member, "write-default", field->write_default);
}

static bool add_member(json_object *json, const member_keys *keys, const ice_field *field)
{
    return ice_json_set_int(json, keys->id, field->id) &&
           ice_json_set(json, keys->name, ice_type_to_json(field->type)) &&
           (!keys->required || ice_json_set_bool(json, keys->required, field->required));
}

json_object *ice_type_to_json(const ice_type *type)
{
    if (!ice_type_is_nested(type)) {
        ice_buf text = {0};
        ice_type_format(&text, type);
        json_object *name = text.failed ? NULL : json_object_new_string(ice_buf_text(&text));
        ice_buf_clear(&text);
        return name;
    }

    json_object *json = json_object_new_object();
    bool ok = ice_json_set_string(json, "type", ice_type_kind_name(type->kind)) &&
              (type->kind != ICE_TYPE_STRUCT || ice_json_array_at(json, "fields"));
    for (size_t i = 0; ok && i < type->field_count; i++)
        ok = type->kind == ICE_TYPE_STRUCT
                 ? add_struct_field(ice_json_get(json, "fields"), &type->fields[i])
                 : add_member(json, type->kind == ICE_TYPE_LIST ? list_keys : &map_keys[i],
                              &type->fields[i]);
    if (ok)
        return json;
    json_object_put(json);
    return NULL;
}
