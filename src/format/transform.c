#include "format/transform.h"

#include <murmurhash.h>
#include <stdlib.h>
#include <strings.h>

#include "base/calendar.h"
#include "base/json.h"

static const char *const names[] = {
    [ICE_TRANSFORM_IDENTITY] = "identity", [ICE_TRANSFORM_BUCKET] = "bucket",
    [ICE_TRANSFORM_TRUNCATE] = "truncate", [ICE_TRANSFORM_YEAR] = "year",
    [ICE_TRANSFORM_MONTH] = "month",       [ICE_TRANSFORM_DAY] = "day",
    [ICE_TRANSFORM_HOUR] = "hour",         [ICE_TRANSFORM_VOID] = "void",
    [ICE_TRANSFORM_UNKNOWN] = "unknown",
};

static bool takes_width(ice_transform_kind kind)
{
    return kind == ICE_TRANSFORM_BUCKET || kind == ICE_TRANSFORM_TRUNCATE;
}

ice_transform ice_transform_parse(const char *text)
{
    size_t len = strcspn(text, "[");
    for (ice_transform_kind kind = 0; kind < ICE_TRANSFORM_UNKNOWN; kind++) {
        if (strlen(names[kind]) != len || strncasecmp(names[kind], text, len) != 0 ||
            takes_width(kind) != (text[len] == '['))
            continue;
        if (!takes_width(kind))
            return (ice_transform){kind, 0};
        char *end;
        long width = strtol(text + len + 1, &end, 10);
        if (width > 0 && width <= INT32_MAX && strcmp(end, "]") == 0)
            return (ice_transform){kind, (int32_t)width};
    }
    return (ice_transform){ICE_TRANSFORM_UNKNOWN, 0};
}

void ice_transform_format(ice_buf *out, ice_transform transform)
{
    ice_buf_puts(out, names[transform.kind]);
    if (takes_width(transform.kind))
        ice_buf_printf(out, "[%d]", transform.width);
}

bool ice_transform_accepts(ice_transform transform, const ice_type *source)
{
    ice_type_kind kind = source->kind;
    switch (transform.kind) {
    case ICE_TRANSFORM_IDENTITY:
        return kind < ICE_TYPE_GEOMETRY;
    case ICE_TRANSFORM_BUCKET:
        return kind >= ICE_TYPE_INT && kind <= ICE_TYPE_BINARY && !ice_type_is_floating(source);
    case ICE_TRANSFORM_TRUNCATE:
        return kind == ICE_TYPE_INT || kind == ICE_TYPE_LONG || kind == ICE_TYPE_DECIMAL ||
               kind == ICE_TYPE_STRING || kind == ICE_TYPE_BINARY;
    case ICE_TRANSFORM_YEAR:
    case ICE_TRANSFORM_MONTH:
    case ICE_TRANSFORM_DAY:
        return kind == ICE_TYPE_DATE || ice_type_is_timestamp(source);
    case ICE_TRANSFORM_HOUR:
        return ice_type_is_timestamp(source);
    default:
        return transform.kind == ICE_TRANSFORM_VOID;
    }
}

const ice_type *ice_transform_result(ice_transform transform, const ice_type *source)
{
    switch (transform.kind) {
    case ICE_TRANSFORM_IDENTITY:
    case ICE_TRANSFORM_TRUNCATE:
    case ICE_TRANSFORM_VOID:
        return source;
    case ICE_TRANSFORM_DAY:
        return ice_type_of(ICE_TYPE_DATE);
    case ICE_TRANSFORM_UNKNOWN:
        return ice_type_of(ICE_TYPE_UNKNOWN);
    default:
        return ice_type_of(ICE_TYPE_INT);
    }
}

size_t ice_utf8_prefix(ice_slice text, size_t count)
{
    size_t len = 0;
    for (; len < text.len; len++)
        if ((text.data[len] & 0xc0) != 0x80 && count-- == 0)
            break;
    return len;
}

static int64_t micros_of(const ice_type *type, const ice_value *value)
{
    return ice_type_has_nanos(type) ? ice_floor_div(value->integer, 1000) : value->integer;
}

static int64_t bucket(const ice_type *type, const ice_value *value, int32_t count)
{
    uint8_t fixed[16];
    ice_slice bytes = {fixed, sizeof(int64_t)};
    uint32_t hash;

    if (ice_type_is_bytes(type)) {
        bytes = value->bytes.len ? value->bytes : (ice_slice){fixed, 0};
    } else if (type->kind == ICE_TYPE_DECIMAL) {
        bytes.len = ice_decimal_least_width(value->decimal);
        ice_decimal_to_bytes(fixed, bytes.len, value->decimal);
    } else {
        int64_t integer = micros_of(type, value);
        memcpy(fixed, &integer, sizeof integer);
    }
    lmmh_x86_32(bytes.data, (unsigned)bytes.len, 0, &hash);
    return (hash & INT32_MAX) % (uint32_t)count;
}

static ice_value truncate_value(const ice_type *type, ice_value value, int32_t width)
{
    if (type->kind == ICE_TYPE_STRING) {
        value.bytes.len = ice_utf8_prefix(value.bytes, (size_t)width);
    } else if (type->kind == ICE_TYPE_BINARY) {
        value.bytes.len = ICE_MIN(value.bytes.len, (size_t)width);
    } else if (type->kind == ICE_TYPE_DECIMAL) {
        ice_int128 rest = (value.decimal % width + width) % width;
        value.decimal = (ice_int128)((ice_uint128)value.decimal - (ice_uint128)rest);
    } else {
        /* Near the lowest value this wraps, as it does in Java. */
        uint64_t bits = (uint64_t)value.integer - (uint64_t)ice_floor_mod(value.integer, width);
        value.integer = type->kind == ICE_TYPE_INT ? (int32_t)bits : (int64_t)bits;
    }
    return value;
}

static int64_t time_ordinal(ice_transform_kind unit, const ice_type *type, const ice_value *value)
{
    if (unit == ICE_TRANSFORM_HOUR)
        return (int32_t)ice_floor_div(micros_of(type, value), ICE_MICROS_PER_HOUR);
    int64_t days = type->kind == ICE_TYPE_DATE
                       ? value->integer
                       : ice_floor_div(micros_of(type, value), ICE_MICROS_PER_DAY);
    if (unit == ICE_TRANSFORM_DAY)
        return days;
    ice_date date = ice_date_from_days(days);
    int64_t years = (int64_t)date.year - 1970;
    return unit == ICE_TRANSFORM_YEAR ? years : years * 12 + date.month - 1;
}

ice_value ice_transform_apply(ice_transform transform, const ice_type *source,
                              const ice_value *value)
{
    if (value->is_null || transform.kind >= ICE_TRANSFORM_VOID)
        return ICE_NULL_VALUE;
    switch (transform.kind) {
    case ICE_TRANSFORM_IDENTITY:
        return *value;
    case ICE_TRANSFORM_BUCKET:
        return (ice_value){.integer = bucket(source, value, transform.width)};
    case ICE_TRANSFORM_TRUNCATE:
        return truncate_value(source, *value, transform.width);
    default:
        return (ice_value){.integer = time_ordinal(transform.kind, source, value)};
    }
}

json_object *ice_transform_push_field(json_object *fields, int32_t source_id,
                                      ice_transform transform)
{
    ice_buf text = {0};
    json_object *field = ice_json_push_object(fields);

    ice_transform_format(&text, transform);
    bool added = ice_json_set_string(field, "transform", ice_buf_text(&text)) && !text.failed &&
                 ice_json_set_int(field, "source-id", source_id);
    ice_buf_clear(&text);
    return added ? field : NULL;
}
