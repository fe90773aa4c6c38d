#include "format/value.h"

#include <math.h>

#include "base/calendar.h"
#include "base/cursor.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are stored as they lie");

static int compare_reals(double a, double b)
{
    if (isnan(a) || isnan(b))
        return !!isnan(a) - !!isnan(b);
    return a == b ? !!signbit(b) - !!signbit(a) : (a > b) - (a < b);
}

int ice_value_compare(const ice_type *type, const ice_value *a, const ice_value *b)
{
    if (a->is_null || b->is_null)
        return b->is_null - a->is_null;
    if (ice_type_is_bytes(type))
        return ice_slice_compare(a->bytes, b->bytes);
    if (ice_type_is_floating(type))
        return compare_reals(a->real, b->real);
    if (type->kind == ICE_TYPE_DECIMAL)
        return (a->decimal > b->decimal) - (a->decimal < b->decimal);
    return (a->integer > b->integer) - (a->integer < b->integer);
}

bool ice_value_keep(ice_value *value, ice_arena *arena, const ice_type *type)
{
    if (value->is_null || !ice_type_is_bytes(type))
        return true;
    value->bytes.data = ice_arena_copy(arena, value->bytes.data, value->bytes.len);
    return value->bytes.data != NULL;
}

void ice_value_key(ice_buf *out, const ice_type *type, const ice_value *value)
{
    ice_buf_putc(out, value->is_null);
    if (value->is_null)
        return;
    if (ice_type_is_bytes(type)) {
        ice_buf_varint(out, value->bytes.len);
        ice_buf_append(out, value->bytes.data, value->bytes.len);
    } else if (ice_type_is_floating(type)) {
        double real = isnan(value->real) ? NAN : value->real;
        ice_buf_append(out, &real, sizeof real);
    } else if (type->kind == ICE_TYPE_DECIMAL) {
        ice_buf_append(out, &value->decimal, sizeof value->decimal);
    } else {
        ice_buf_append(out, &value->integer, sizeof value->integer);
    }
}

ice_int128 ice_decimal_from_bytes(ice_slice bytes)
{
    ice_uint128 bits = bytes.len && bytes.data[0] >= 0x80 ? ~(ice_uint128)0 : 0;
    for (size_t i = 0; i < bytes.len; i++)
        bits = bits << 8 | bytes.data[i];
    return (ice_int128)bits;
}

void ice_decimal_to_bytes(uint8_t *out, size_t width, ice_int128 value)
{
    for (size_t i = width; i-- > 0; value >>= 8)
        out[i] = (uint8_t)value;
}

size_t ice_decimal_least_width(ice_int128 value)
{
    size_t width = 1;
    for (; value < -128 || value > 127; value >>= 8)
        width++;
    return width;
}

ice_int128 ice_decimal_power(int exponent)
{
    ice_int128 power = 1;
    while (exponent-- > 0)
        power *= 10;
    return power;
}

void ice_value_encode(ice_buf *out, const ice_type *type, const ice_value *value)
{
    if (ice_type_is_bytes(type)) {
        ice_buf_append(out, value->bytes.data, value->bytes.len);
    } else if (type->kind == ICE_TYPE_DECIMAL) {
        uint8_t bytes[16];
        size_t width = ice_decimal_least_width(value->decimal);
        ice_decimal_to_bytes(bytes, width, value->decimal);
        ice_buf_append(out, bytes, width);
    } else if (type->kind == ICE_TYPE_FLOAT) {
        float real = (float)value->real;
        ice_buf_append(out, &real, sizeof real);
    } else if (type->kind == ICE_TYPE_DOUBLE) {
        ice_buf_append(out, &value->real, sizeof value->real);
    } else {
        bool narrow = type->kind == ICE_TYPE_INT || type->kind == ICE_TYPE_DATE;
        ice_buf_append(out, &value->integer, type->kind == ICE_TYPE_BOOLEAN ? 1 : narrow ? 4 : 8);
    }
}

static bool decode_narrow(ice_value *out, const ice_type *type, const uint8_t *bytes)
{
    int32_t integer;
    float real;
    memcpy(&integer, bytes, sizeof integer);
    memcpy(&real, bytes, sizeof real);
    if (ice_type_is_floating(type)) {
        out->real = real;
        return true;
    }
    /* A timestamp that was a date. */
    if (ice_type_is_timestamp(type) && !ice_type_has_zone(type))
        return !__builtin_mul_overflow(
            integer, ICE_MICROS_PER_DAY * (ice_type_has_nanos(type) ? 1000 : 1), &out->integer);
    out->integer = integer;
    return type->kind == ICE_TYPE_INT || type->kind == ICE_TYPE_LONG || type->kind == ICE_TYPE_DATE;
}

bool ice_value_decode(ice_value *out, const ice_type *type, ice_slice bytes)
{
    *out = (ice_value){0};
    if (!bytes.data || type->kind == ICE_TYPE_UNKNOWN || ice_type_is_nested(type))
        return false;
    if (ice_type_is_bytes(type)) {
        out->bytes = bytes;
        return true;
    }
    if (type->kind == ICE_TYPE_DECIMAL) {
        out->decimal = ice_decimal_from_bytes(bytes);
        return bytes.len >= 1 && bytes.len <= 16;
    }
    if (type->kind == ICE_TYPE_BOOLEAN) {
        out->integer = bytes.len == 1 && bytes.data[0];
        return bytes.len == 1;
    }
    if (bytes.len == 4)
        return decode_narrow(out, type, bytes.data);
    if (bytes.len != 8)
        return false;
    /* Also for an int or float, which a snapshot's older schema shows of a promoted column. */
    memcpy(&out->integer, bytes.data, 8);
    return true;
}
