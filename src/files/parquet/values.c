/* Plain values, converted to the type that they are read as. */
#include "files/parquet/values.h"

#include <math.h>

#include "base/calendar.h"

#define JULIAN_DAY_OF_1970 2440588
#define SHORT_COPY 32
#define LIKELY_BATCH_BYTES ((size_t)1 << 20)

static bool is_byte_array(const ice_type *type)
{
    return ice_column_has_offsets(type) && type->kind < ICE_TYPE_VARIANT;
}

bool ice_parquet_reads_as(const ice_parquet_node *leaf, const ice_type *type)
{
    const ice_type *stored = leaf->field->type;

    if (ice_type_promotes(stored, type))
        return true;
    /* Files that were added to a table often lack the annotations that Iceberg would write. */
    switch (stored->kind) {
    case ICE_TYPE_INT:
        return type->kind == ICE_TYPE_DATE;
    case ICE_TYPE_LONG:
        return leaf->physical == PQ_INT64 &&
               (type->kind == ICE_TYPE_TIME || ice_type_is_timestamp(type));
    case ICE_TYPE_UUID:
    case ICE_TYPE_FIXED:
        return ice_type_is_bytes(type) && ice_column_width(type) == leaf->width;
    default:
        return (ice_type_is_timestamp(stored) && ice_type_is_timestamp(type)) ||
               (is_byte_array(stored) && is_byte_array(type));
    }
}

static ice_status too_few(ice_error *err)
{
    return ice_parquet_damaged(err, "it has too few values");
}

static ice_status misfit(const ice_column *column, ice_error *err)
{
    return ice_error_set(err, ICE_BAD_VALUE, "a value does not fit the type %s exactly",
                         ice_type_name(column->type).text);
}

static ice_status read_strings(ice_column *column, ice_cursor *in, size_t count, ice_error *err)
{
    uint32_t *offsets = ice_column_offsets(column) + column->length - count + 1;
    const uint8_t *at = in->at, *end = in->end;
    ice_buf *bytes = &column->values;
    uint8_t *base = bytes->data, *to = base + bytes->len, *limit = base + bytes->cap;

    for (size_t i = 0; i < count; i++) {
        uint32_t len;
        if ((size_t)(end - at) < sizeof len)
            return too_few(err);
        memcpy(&len, at, sizeof len);
        at += sizeof len;
        if (len > (size_t)(end - at))
            return too_few(err);
        if ((size_t)(limit - to) <= (size_t)len + SHORT_COPY) {
            bytes->len = (size_t)(to - base);
            size_t likely = ICE_MIN((count - i) * (len + SHORT_COPY), (size_t)(end - at));
            ICE_CHECK_ALLOC(
                to = ice_buf_reserve(bytes, ICE_MAX(ICE_MIN(likely, LIKELY_BATCH_BYTES), len) +
                                                SHORT_COPY));
            base = bytes->data;
            limit = base + bytes->cap;
        }
        if (len <= SHORT_COPY && end - at >= SHORT_COPY)
            memcpy(to, at, SHORT_COPY);
        else
            memcpy(to, at, len);
        at += len;
        to += len;
        offsets[i] = (uint32_t)(to - base);
    }
    in->at = at;
    column->values.len = (size_t)(to - base);
    if (column->values.len > ICE_COLUMN_MAX)
        return ice_error_set(err, ICE_UNSUPPORTED, "a batch of its values passes %zu bytes",
                             ICE_COLUMN_MAX);
    return ICE_OK;
}

static int64_t load_integer(const ice_parquet_node *leaf, const uint8_t *in, size_t i)
{
    int64_t wide;
    int32_t narrow;

    if (leaf->width == sizeof wide) {
        memcpy(&wide, in + i * sizeof wide, sizeof wide);
        return wide;
    }
    memcpy(&narrow, in + i * sizeof narrow, sizeof narrow);
    return leaf->quirk == ICE_PARQUET_UNSIGNED ? (int64_t)(uint32_t)narrow : narrow;
}

/* Bytes beyond sixteen may only repeat the sign. */
static bool load_decimal(ice_int128 *out, ice_slice bytes)
{
    size_t extra = bytes.len > sizeof *out ? bytes.len - sizeof *out : 0;

    *out =
        bytes.len ? ice_decimal_from_bytes((ice_slice){bytes.data + extra, bytes.len - extra}) : 0;
    for (size_t i = 0; i < extra; i++)
        if (bytes.data[i] != (*out < 0 ? 0xff : 0))
            return false;
    return true;
}

static ice_status read_decimal_bytes(ice_column *column, const ice_parquet_node *leaf,
                                     ice_cursor *in, size_t count, ice_error *err)
{
    ice_int128 *out = ICE_COLUMN_VALUES(ice_int128, column) + column->length - count;

    for (size_t i = 0; i < count; i++) {
        uint32_t len = (uint32_t)leaf->width;
        if (!len && ice_cursor_left(in) < sizeof len)
            return too_few(err);
        if (!len)
            memcpy(&len, ice_cursor_take(in, sizeof len).data, sizeof len);
        if (!load_decimal(&out[i], ice_cursor_take(in, len)))
            return misfit(column, err);
    }
    return in->bad ? too_few(err) : ICE_OK;
}

static void widen_to_decimals(ice_int128 *out, const ice_parquet_node *leaf, const uint8_t *in,
                              size_t count)
{
    bool is_unsigned = leaf->quirk == ICE_PARQUET_UNSIGNED;

    for (size_t i = 0; i < count; i++) {
        int64_t value = load_integer(leaf, in, i);
        out[i] = is_unsigned ? (ice_int128)(uint64_t)value : value;
    }
}

static float load_half(const uint8_t *in)
{
    int bits = in[0] | in[1] << 8;
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size;

    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    else
        size = ldexpf((float)(exponent ? fraction + 1024 : fraction), ICE_MAX(exponent, 1) - 25);
    return bits >> 15 ? -size : size;
}

static void widen_floats(void *out, const ice_type *type, const ice_parquet_node *leaf,
                         const uint8_t *in, size_t count)
{
    for (size_t i = 0; i < count; i++, in += leaf->width) {
        float value;
        if (leaf->quirk == ICE_PARQUET_HALF_FLOAT)
            value = load_half(in);
        else
            memcpy(&value, in, sizeof value);
        if (type->kind == ICE_TYPE_FLOAT)
            ((float *)out)[i] = value;
        else
            ((double *)out)[i] = value;
    }
}

/* As microseconds they drop their last digits and wrap around, as they do in Spark. */
static bool read_julian(int64_t *out, bool nanos, const uint8_t *in, size_t count)
{
    int64_t per_day = ICE_MICROS_PER_DAY * (nanos ? 1000 : 1);

    for (size_t i = 0; i < count; i++, in += 12) {
        int64_t time;
        int32_t day;
        memcpy(&time, in, sizeof time);
        memcpy(&day, in + sizeof time, sizeof day);
        ice_int128 value = ((ice_int128)day - JULIAN_DAY_OF_1970) * per_day +
                           (nanos ? time : ice_floor_div(time, 1000));
        out[i] = (int64_t)value;
        if (nanos && out[i] != value)
            return false;
    }
    return true;
}

/* The nanoseconds in a unit of the type; 0 if it does not measure time. */
static int64_t unit_of(const ice_type *type, ice_parquet_quirk quirk)
{
    if (quirk == ICE_PARQUET_MILLIS)
        return 1000000;
    if (quirk == ICE_PARQUET_TIME_NANOS || ice_type_has_nanos(type))
        return 1;
    if (type->kind == ICE_TYPE_DATE)
        return ICE_MICROS_PER_DAY * 1000;
    return type->kind == ICE_TYPE_TIME || ice_type_is_timestamp(type) ? 1000 : 0;
}

static bool rescale(int64_t *out, const ice_parquet_node *leaf, const uint8_t *in, size_t count,
                    int64_t from_unit, int64_t to_unit)
{
    int64_t factor = to_unit && from_unit > to_unit ? from_unit / to_unit : 1;
    bool exact = true;

    for (size_t i = 0; i < count; i++)
        exact &= !__builtin_mul_overflow(load_integer(leaf, in, i), factor, &out[i]);
    for (size_t i = 0; from_unit < to_unit && i < count; i++) {
        exact &= out[i] % 1000 == 0;
        out[i] /= 1000;
    }
    return exact;
}

static bool convert(void *out, const ice_type *type, const ice_parquet_node *leaf,
                    const uint8_t *in, size_t count)
{
    int64_t to_unit = unit_of(type, ICE_PARQUET_NO_QUIRK);
    int64_t from_unit = unit_of(leaf->field->type, leaf->quirk);

    if (!from_unit)
        from_unit = to_unit;
    if (leaf->quirk == ICE_PARQUET_JULIAN)
        return read_julian(out, ice_type_has_nanos(type), in, count);
    if (type->kind == ICE_TYPE_DECIMAL)
        widen_to_decimals(out, leaf, in, count);
    else if (leaf->width == ice_column_width(type) && from_unit == to_unit)
        memcpy(out, in, count * leaf->width);
    else if (ice_type_is_floating(type))
        widen_floats(out, type, leaf, in, count);
    else
        return rescale(out, leaf, in, count, from_unit, to_unit);
    return true;
}

ice_status ice_parquet_read_plain(ice_column *column, const ice_parquet_node *leaf, ice_cursor *in,
                                  size_t count, ice_error *err)
{
    size_t first = column->length;

    if (!count)
        return ICE_OK;
    if (count > ice_cursor_left(in) / (leaf->width ? leaf->width : sizeof(uint32_t)))
        return too_few(err);
    ICE_CHECK(ice_column_grow(column, count, err));
    if (column->type->kind == ICE_TYPE_DECIMAL && leaf->physical >= PQ_BYTE_ARRAY)
        return read_decimal_bytes(column, leaf, in, count, err);
    if (leaf->physical == PQ_BYTE_ARRAY)
        return read_strings(column, in, count, err);
    void *out = column->values.data + first * ice_column_width(column->type);
    if (!convert(out, column->type, leaf, ice_cursor_take(in, count * leaf->width).data, count))
        return misfit(column, err);
    return ICE_OK;
}
