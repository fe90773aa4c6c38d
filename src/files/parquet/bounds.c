#include "files/parquet/bounds.h"

#include <math.h>
#include <utf8proc.h>

#include "base/vectorize.h"
#include "column/text.h"
#include "files/parquet/plain.h"

#define FOOTER_BOUND_LENGTH 128
#define LAST_CODE_POINT 0x10ffff
#define FIRST_SURROGATE 0xd800
#define PAST_SURROGATES 0xe000

void ice_parquet_bounds_clear(ice_parquet_bounds *bounds)
{
    ice_buf_clear(&bounds->lower_bytes);
    ice_buf_clear(&bounds->upper_bytes);
    bounds->known = false;
}

static bool keep(ice_value *bound, ice_buf *bytes, const ice_type *type, const ice_value *value)
{
    *bound = *value;
    if (!ice_type_is_bytes(type))
        return true;
    bytes->len = 0;
    ice_buf_append(bytes, value->bytes.data, value->bytes.len);
    bound->bytes = ice_buf_slice(bytes);
    return !bytes->failed;
}

bool ice_parquet_bounds_widen(ice_parquet_bounds *bounds, const ice_type *type,
                              const ice_value *lower, const ice_value *upper)
{
    bool ok = true;

    if (!bounds->known || ice_value_compare(type, lower, &bounds->lower) < 0)
        ok &= keep(&bounds->lower, &bounds->lower_bytes, type, lower);
    if (!bounds->known || ice_value_compare(type, upper, &bounds->upper) > 0)
        ok &= keep(&bounds->upper, &bounds->upper_bytes, type, upper);
    bounds->known = true;
    return ok;
}

typedef struct extremes {
    ice_value lower;
    ice_value upper;
} extremes;

static inline int64_t integer_at(const uint8_t *values, size_t i, size_t width)
{
    if (width == 1)
        return values[i];
    return width == 4 ? ((const int32_t *)(const void *)values)[i]
                      : ((const int64_t *)(const void *)values)[i];
}

static inline extremes of_integers(ice_slice plain, size_t width)
{
    int64_t lower = INT64_MAX, upper = INT64_MIN;

    for (size_t i = 0; i < plain.len / width; i++) {
        int64_t value = integer_at(plain.data, i, width);
        lower = ICE_MIN(lower, value);
        upper = ICE_MAX(upper, value);
    }
    return (extremes){{.integer = lower}, {.integer = upper}};
}

#define INFINITY_BITS INT64_C(0x7ff0000000000000)

/* Turns a double's bits into an integer of the same order, with -0 below +0, and back. */
static int64_t flip_negative(int64_t bits)
{
    return bits ^ (int64_t)((uint64_t)(bits >> 63) >> 1);
}

static inline extremes of_floats(ice_slice plain, size_t width)
{
    int64_t lower = INT64_MAX, upper = INT64_MIN;
    const void *values = plain.data;

    for (size_t i = 0; i < plain.len / width; i++) {
        ice_value value = {.real = width == 4 ? ((const float *)values)[i]
                                              : ((const double *)values)[i]};
        int64_t key = flip_negative(value.integer),
                nan = -(int64_t)((value.integer & INT64_MAX) > INFINITY_BITS);
        int64_t low = (key & ~nan) | (INT64_MAX & nan), high = (key & ~nan) | (INT64_MIN & nan);
        lower = ICE_MIN(lower, low);
        upper = ICE_MAX(upper, high);
    }
    return (extremes){{.integer = flip_negative(lower), .is_null = lower > upper},
                      {.integer = flip_negative(upper)}};
}

ICE_VECTORIZED static extremes of_numbers(ice_slice plain, size_t width, bool floating)
{
    if (floating)
        return width == 4 ? of_floats(plain, 4) : of_floats(plain, 8);
    if (width == 1)
        return of_integers(plain, 1);
    return width == 4 ? of_integers(plain, 4) : of_integers(plain, 8);
}

/* Reads up to eight bytes past each. */
static inline bool sorts_before(ice_slice a, ice_slice b)
{
    size_t common = ICE_MIN(a.len, b.len);

    for (size_t at = 0; at < common; at += 8) {
        uint64_t x, y;
        memcpy(&x, a.data + at, 8);
        memcpy(&y, b.data + at, 8);
        if (x != y) {
            at += (size_t)__builtin_ctzll(x ^ y) / 8;
            if (at < common)
                return a.data[at] < b.data[at];
        }
    }
    return a.len < b.len;
}

static extremes of_bytes(ice_slice plain, size_t width)
{
    const uint8_t *at = plain.data;
    ice_slice lower = ice_parquet_take_plain(&at, width), upper = lower;

    while (at < plain.data + plain.len) {
        ice_slice value = ice_parquet_take_plain(&at, width);
        if (sorts_before(upper, value))
            upper = value;
        else if (sorts_before(value, lower))
            lower = value;
    }
    return (extremes){{.bytes = lower}, {.bytes = upper}};
}

static extremes of_decimals(ice_slice plain, size_t width)
{
    const uint8_t *at = plain.data;
    ice_int128 lower = ice_decimal_from_bytes(ice_parquet_take_plain(&at, width)), upper = lower;

    while (at < plain.data + plain.len) {
        ice_int128 value = ice_decimal_from_bytes(ice_parquet_take_plain(&at, width));
        lower = ICE_MIN(lower, value);
        upper = ICE_MAX(upper, value);
    }
    return (extremes){{.decimal = lower}, {.decimal = upper}};
}

bool ice_parquet_bounds_observe(ice_parquet_bounds *bounds, const ice_parquet_node *leaf,
                                ice_slice plain)
{
    const ice_type *type = leaf->field->type;
    extremes found;

    if (!plain.len || type->kind > ICE_TYPE_BINARY)
        return true;
    if (ice_type_is_bytes(type)) {
        found = of_bytes(plain, leaf->width);
    } else if (leaf->physical == PQ_FIXED) {
        found = of_decimals(plain, leaf->width);
    } else if (ice_type_is_floating(type)) {
        found = of_numbers(plain, leaf->width, true);
    } else {
        found = of_numbers(plain, leaf->width, false);
        if (type->kind == ICE_TYPE_DECIMAL)
            found = (extremes){{.decimal = found.lower.integer}, {.decimal = found.upper.integer}};
    }
    return found.lower.is_null ||
           ice_parquet_bounds_widen(bounds, type, &found.lower, &found.upper);
}

/* Makes valid UTF-8 greater than any text that starts with it. */
static bool increment_text(ice_buf *text)
{
    while (text->len) {
        size_t end = text->len;
        int32_t point;
        uint8_t encoded[4];
        do
            text->len--;
        while ((text->data[text->len] & 0xc0) == 0x80);
        utf8proc_iterate(text->data + text->len, (ssize_t)(end - text->len), &point);
        if (point < LAST_CODE_POINT) {
            point = point + 1 == FIRST_SURROGATE ? PAST_SURROGATES : point + 1;
            ice_buf_append(text, encoded, (size_t)utf8proc_encode_char(point, encoded));
            return true;
        }
    }
    return false;
}

static bool increment_bytes(ice_buf *bytes)
{
    while (bytes->len && bytes->data[bytes->len - 1] == UINT8_MAX)
        bytes->len--;
    if (bytes->len)
        bytes->data[bytes->len - 1]++;
    return bytes->len > 0;
}

bool ice_parquet_bounds_encode(ice_buf *out, const ice_parquet_bounds *bounds, const ice_type *type,
                               size_t length, bool upper)
{
    ice_value value = upper ? bounds->upper : bounds->lower;
    bool is_text = type->kind == ICE_TYPE_STRING;
    bool cut = false;

    /* Java orders UUIDs as signed numbers, and would skip rows by bounds that differ in sign. */
    if (!bounds->known || (type->kind == ICE_TYPE_UUID &&
                           (bounds->lower.bytes.data[0] ^ bounds->upper.bytes.data[0]) & 0x80))
        return false;
    if (is_text || type->kind == ICE_TYPE_BINARY) {
        size_t len =
            is_text ? ice_utf8_prefix(value.bytes, length) : ICE_MIN(value.bytes.len, length);
        cut = len < value.bytes.len;
        value.bytes.len = len;
        if (is_text && ice_utf8_valid_prefix(value.bytes) < len)
            return false;
    }
    out->len = 0;
    ice_value_encode(out, type, &value);
    if (out->failed || !cut || !upper)
        return !out->failed;
    return is_text ? increment_text(out) : increment_bytes(out);
}

/* Parquet's form is a plain value, without the length of a byte array. */
static bool encode_for_footer(ice_buf *out, const ice_parquet_bounds *bounds,
                              const ice_parquet_node *leaf, bool upper)
{
    const ice_type *type = leaf->field->type;
    const ice_value *value = upper ? &bounds->upper : &bounds->lower;
    uint8_t decimal[sizeof value->decimal];

    if (type->kind == ICE_TYPE_DECIMAL) {
        if (leaf->physical == PQ_FIXED)
            ice_decimal_to_bytes(decimal, leaf->width, value->decimal);
        else
            memcpy(decimal, &value->decimal, sizeof decimal);
        ice_buf_append(out, decimal, leaf->width);
    } else if (ice_type_is_floating(type) && value->real == 0) {
        ice_value_encode(out, type, &(ice_value){.real = upper ? 0.0 : -0.0});
    } else {
        return ice_parquet_bounds_encode(out, bounds, type, FOOTER_BOUND_LENGTH, upper);
    }
    return true;
}

void ice_parquet_bounds_describe(ice_thrift_builder *builder, ice_thrift *statistics,
                                 const ice_parquet_bounds *bounds, const ice_parquet_node *leaf)
{
    ice_buf lower = {0}, upper = {0};
    bool is_bytes = ice_type_is_bytes(leaf->field->type);

    if (bounds->known && encode_for_footer(&lower, bounds, leaf, false) &&
        encode_for_footer(&upper, bounds, leaf, true)) {
        ice_thrift_set(builder, statistics, PQ_STATISTICS_MAX,
                       ice_thrift_new_bytes(builder, ice_buf_slice(&upper)));
        ice_thrift_set(builder, statistics, PQ_STATISTICS_MIN,
                       ice_thrift_new_bytes(builder, ice_buf_slice(&lower)));
        ice_thrift_set_bool(builder, statistics, PQ_STATISTICS_MAX_IS_EXACT,
                            !is_bytes ||
                                ice_slice_equal(ice_buf_slice(&upper), bounds->upper.bytes));
        ice_thrift_set_bool(builder, statistics, PQ_STATISTICS_MIN_IS_EXACT,
                            !is_bytes || lower.len == bounds->lower.bytes.len);
    }
    builder->failed |= lower.failed || upper.failed;
    ice_buf_clear(&lower);
    ice_buf_clear(&upper);
}
