#include "format/type.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

static const char *const kind_names[] = {
    [ICE_TYPE_UNKNOWN] = "unknown",
    [ICE_TYPE_BOOLEAN] = "boolean",
    [ICE_TYPE_INT] = "int",
    [ICE_TYPE_LONG] = "long",
    [ICE_TYPE_FLOAT] = "float",
    [ICE_TYPE_DOUBLE] = "double",
    [ICE_TYPE_DECIMAL] = "decimal",
    [ICE_TYPE_DATE] = "date",
    [ICE_TYPE_TIME] = "time",
    [ICE_TYPE_TIMESTAMP] = "timestamp",
    [ICE_TYPE_TIMESTAMPTZ] = "timestamptz",
    [ICE_TYPE_TIMESTAMP_NS] = "timestamp_ns",
    [ICE_TYPE_TIMESTAMPTZ_NS] = "timestamptz_ns",
    [ICE_TYPE_STRING] = "string",
    [ICE_TYPE_UUID] = "uuid",
    [ICE_TYPE_FIXED] = "fixed",
    [ICE_TYPE_BINARY] = "binary",
    [ICE_TYPE_GEOMETRY] = "geometry",
    [ICE_TYPE_GEOGRAPHY] = "geography",
    [ICE_TYPE_VARIANT] = "variant",
    [ICE_TYPE_STRUCT] = "struct",
    [ICE_TYPE_LIST] = "list",
    [ICE_TYPE_MAP] = "map",
};

const char *ice_type_kind_name(ice_type_kind kind)
{
    return kind_names[kind];
}

const ice_type *ice_type_of(ice_type_kind kind)
{
#define PLAIN(name) [ICE_TYPE_##name] = {.kind = ICE_TYPE_##name }
    static const ice_type types[] = {
        PLAIN(UNKNOWN),
        PLAIN(BOOLEAN),
        PLAIN(INT),
        PLAIN(LONG),
        PLAIN(FLOAT),
        PLAIN(DOUBLE),
        PLAIN(DECIMAL),
        PLAIN(DATE),
        PLAIN(TIME),
        PLAIN(TIMESTAMP),
        PLAIN(TIMESTAMPTZ),
        PLAIN(TIMESTAMP_NS),
        PLAIN(TIMESTAMPTZ_NS),
        PLAIN(STRING),
        [ICE_TYPE_UUID] = {.kind = ICE_TYPE_UUID, .length = 16},
        PLAIN(FIXED),
        PLAIN(BINARY),
        PLAIN(GEOMETRY),
        PLAIN(GEOGRAPHY),
        PLAIN(VARIANT),
        PLAIN(STRUCT),
        PLAIN(LIST),
        PLAIN(MAP),
    };
#undef PLAIN
    return &types[kind];
}

static const ice_type *keep(ice_arena *arena, ice_type type)
{
    return ice_arena_copy(arena, &type, sizeof type);
}

const ice_type *ice_type_decimal(ice_arena *arena, int precision, int scale)
{
    return keep(arena, (ice_type){ICE_TYPE_DECIMAL, .precision = precision, .scale = scale});
}

const ice_type *ice_type_fixed(ice_arena *arena, int length)
{
    return keep(arena, (ice_type){ICE_TYPE_FIXED, .length = length});
}

const ice_type *ice_type_nested(ice_arena *arena, ice_type_kind kind, const ice_field *fields,
                                size_t field_count)
{
    return keep(arena, (ice_type){kind, .fields = fields, .field_count = field_count});
}

bool ice_type_equal(const ice_type *a, const ice_type *b)
{
    if (a->kind != b->kind || a->precision != b->precision || a->scale != b->scale ||
        a->length != b->length || a->field_count != b->field_count ||
        !ice_text_equal(a->parameters, b->parameters))
        return false;
    for (size_t i = 0; i < a->field_count; i++)
        if (!ice_type_equal(a->fields[i].type, b->fields[i].type))
            return false;
    return true;
}

bool ice_type_promotes(const ice_type *from, const ice_type *to)
{
    switch (from->kind) {
    case ICE_TYPE_UNKNOWN:
        return true;
    case ICE_TYPE_INT:
        return to->kind == ICE_TYPE_INT || to->kind == ICE_TYPE_LONG;
    case ICE_TYPE_FLOAT:
        return ice_type_is_floating(to);
    case ICE_TYPE_DECIMAL:
        return to->kind == ICE_TYPE_DECIMAL && to->scale == from->scale &&
               to->precision >= from->precision;
    case ICE_TYPE_DATE:
        return to->kind == ICE_TYPE_DATE || (ice_type_is_timestamp(to) && !ice_type_has_zone(to));
    default:
        return ice_type_equal(from, to);
    }
}

int ice_type_format_version(const ice_type *type)
{
    if (type->kind == ICE_TYPE_UNKNOWN || ice_type_has_nanos(type) ||
        (type->kind >= ICE_TYPE_GEOMETRY && type->kind <= ICE_TYPE_VARIANT))
        return 3;
    for (size_t i = 0; i < type->field_count; i++)
        if (type->fields[i].initial_default || ice_type_format_version(type->fields[i].type) == 3)
            return 3;
    return 1;
}

int ice_decimal_width(int precision)
{
    return (int)ceil((precision * M_LN10 / M_LN2 + 1) / 8);
}

void ice_type_format(ice_buf *out, const ice_type *type)
{
    ice_buf_puts(out, kind_names[type->kind]);
    if (type->kind == ICE_TYPE_DECIMAL)
        ice_buf_printf(out, "(%d, %d)", type->precision, type->scale);
    if (type->kind == ICE_TYPE_FIXED)
        ice_buf_printf(out, "[%d]", type->length);
    if (type->parameters)
        ice_buf_puts(out, type->parameters);
    if (!ice_type_is_nested(type))
        return;
    ice_buf_putc(out, '<');
    for (size_t i = 0; i < type->field_count; i++) {
        ice_buf_puts(out, i ? ", " : "");
        if (type->kind == ICE_TYPE_STRUCT)
            ice_buf_printf(out, "%s: ", type->fields[i].name);
        ice_type_format(out, type->fields[i].type);
    }
    ice_buf_putc(out, '>');
}

ice_type_text ice_type_name(const ice_type *type)
{
    ice_type_text name;
    ice_buf text = {0};
    ice_type_format(&text, type);
    (void)snprintf(name.text, sizeof name.text, "%s", ice_buf_text(&text));
    ice_buf_clear(&text);
    return name;
}

const ice_field *ice_type_find_id(const ice_type *type, int32_t id)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const ice_field *field = &type->fields[i];
        if (field->id == id || (field = ice_type_find_id(field->type, id)))
            return field;
    }
    return NULL;
}

const ice_field *ice_type_find_name(const ice_type *type, const char *name)
{
    const ice_field *loose = NULL;
    size_t loose_count = 0;
    for (size_t i = 0; i < type->field_count; i++)
        if (strcmp(type->fields[i].name, name) == 0)
            return &type->fields[i];
    for (size_t i = 0; i < type->field_count; i++) {
        if (strcasecmp(type->fields[i].name, name) == 0) {
            loose = &type->fields[i];
            loose_count++;
        }
    }
    return loose_count == 1 ? loose : NULL;
}

const ice_field *ice_type_find_namesake(const ice_type *among, const ice_type *own,
                                        const ice_field *field)
{
    /* Nearly always it is in the same place, and wide tables need no search. */
    size_t index = (size_t)(field - own->fields);
    if (index < among->field_count && strcmp(among->fields[index].name, field->name) == 0)
        return &among->fields[index];
    const ice_field *found = ice_type_find_name(among, field->name);
    if (!found || strcmp(found->name, field->name) == 0)
        return found;
    return ice_type_find_name(own, found->name) == field ? found : NULL;
}

bool ice_type_field_path(ice_buf *out, const ice_type *type, int32_t id)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const ice_field *field = &type->fields[i];
        if (field->id != id && !ice_type_find_id(field->type, id))
            continue;
        ice_buf_puts(out, field->name);
        if (field->id == id)
            return true;
        ice_buf_putc(out, '.');
        return ice_type_field_path(out, field->type, id);
    }
    return false;
}

int32_t ice_type_highest_id(const ice_type *type)
{
    int32_t highest = 0;
    for (size_t i = 0; i < type->field_count; i++) {
        int32_t within = ice_type_highest_id(type->fields[i].type);
        highest = ICE_MAX(highest, ICE_MAX(type->fields[i].id, within));
    }
    return highest;
}

const ice_type *ice_type_renumber(ice_arena *arena, const ice_type *type, int32_t *last_id)
{
    if (!ice_type_is_nested(type))
        return type;
    ice_field *fields = ice_arena_copy(arena, type->fields, type->field_count * sizeof *fields);
    if (!fields)
        return NULL;
    for (size_t i = 0; i < type->field_count; i++)
        fields[i].id = ++*last_id;
    for (size_t i = 0; i < type->field_count; i++) {
        fields[i].type = ice_type_renumber(arena, fields[i].type, last_id);
        if (!fields[i].type)
            return NULL;
    }
    return ice_type_nested(arena, type->kind, fields, type->field_count);
}
