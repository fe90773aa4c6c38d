/* Seeded rows of every type, and a way to compare them. Include it after cmocka. */
#ifndef TESTS_UNIT_RANDOM_ROWS_H
#define TESTS_UNIT_RANDOM_ROWS_H

#include <math.h>
#include <stdio.h>

#include "column/column.h"

#define MUST(call)                                                                                 \
    do {                                                                                           \
        ice_error err_, *err = &err_;                                                              \
        if ((call) != ICE_OK)                                                                      \
            fail_msg("%s", err->message);                                                          \
    } while (0)

static inline uint64_t draw(uint64_t *seed, uint64_t below)
{
    uint64_t z = *seed += UINT64_C(0x9e3779b97f4a7c15);

    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return (z ^ z >> 31) % below;
}

static inline const ice_type *random_type(ice_arena *arena, uint64_t *seed, int depth);

static inline const ice_type *random_group(ice_arena *arena, uint64_t *seed, ice_type_kind kind,
                                           size_t count, int depth)
{
    ice_field *fields = ICE_ARENA_NEW(arena, ice_field, count);

    for (size_t i = 0; i < count; i++) {
        fields[i].name = ice_arena_printf(arena, "f%zu", i);
        fields[i].required = draw(seed, 3) == 0 || (kind == ICE_TYPE_MAP && i == 0);
        do
            fields[i].type = random_type(arena, seed, depth);
        while (fields[i].required && fields[i].type->kind == ICE_TYPE_UNKNOWN);
    }
    return ice_type_nested(arena, kind, fields, count);
}

static inline const ice_type *random_type(ice_arena *arena, uint64_t *seed, int depth)
{
    ice_type_kind kind = (ice_type_kind)(depth && draw(seed, 2) ? ICE_TYPE_STRUCT + draw(seed, 3)
                                                                : draw(seed, ICE_TYPE_STRUCT));

    switch (kind) {
    case ICE_TYPE_DECIMAL:
        return ice_type_decimal(arena, 2 + (int)draw(seed, 37), 2);
    case ICE_TYPE_FIXED:
        return ice_type_fixed(arena, 1 + (int)draw(seed, 20));
    case ICE_TYPE_STRUCT:
        return random_group(arena, seed, kind, 1 + draw(seed, 3), depth - 1);
    case ICE_TYPE_LIST:
    case ICE_TYPE_MAP:
        return random_group(arena, seed, kind, kind == ICE_TYPE_MAP ? 2 : 1, depth - 1);
    default:
        return ice_type_of(kind);
    }
}

static inline const ice_type *random_schema(ice_arena *arena, uint64_t *seed, int depth)
{
    int32_t last_id = 0;

    return ice_type_renumber(arena, random_group(arena, seed, ICE_TYPE_STRUCT, 6, depth), &last_id);
}

/* Equal seeds give equal values. */
static inline void append_primitive(ice_column *column, uint64_t seed)
{
    static const double odd[] = {NAN, -0.0, 0.0, INFINITY, -INFINITY};
    const ice_type *type = column->type;
    uint8_t bytes[64] = {1, 0, 0}; /* a variant's metadata, with no names */
    size_t start = type->kind == ICE_TYPE_VARIANT ? 3 : 0;
    ice_value value = {.integer = (int64_t)(draw(&seed, UINT64_MAX) >> draw(&seed, 2) * 50)};

    if (type->kind == ICE_TYPE_BOOLEAN) {
        value.integer &= 1;
    } else if (ice_type_is_floating(type)) {
        value.real = draw(&seed, 9) ? (double)value.integer / 7 : odd[draw(&seed, ICE_COUNT(odd))];
    } else if (type->kind == ICE_TYPE_DECIMAL) {
        value.decimal = (ice_int128)value.integer * (int64_t)draw(&seed, INT64_MAX) %
                        ice_decimal_power(type->precision);
    } else if (ice_type_is_bytes(type)) {
        size_t len = type->length ? (size_t)type->length : draw(&seed, 50) + start * 2;
        for (size_t i = start; i < len; i++)
            bytes[i] = (uint8_t)(draw(&seed, 3) * (type->kind == ICE_TYPE_STRING ? 'a' / 2 : 127));
        value.bytes = (ice_slice){bytes, len};
    }
    MUST(ice_column_append(column, &value, err));
}

/* `variety` bounds the distinct values of each column. */
static inline void append_random(ice_column *column, bool required, uint64_t *seed,
                                 uint64_t variety)
{
    const ice_type *type = column->type;

    if (!required && draw(seed, 5) == 0) {
        MUST(ice_column_append_nulls(column, 1, err));
    } else if (!ice_type_is_nested(type)) {
        append_primitive(column, draw(seed, variety));
    } else {
        for (uint64_t n = type->kind == ICE_TYPE_STRUCT ? 1 : draw(seed, 4); n > 0; n--)
            for (size_t i = 0; i < type->field_count; i++)
                append_random(&column->children[i], type->fields[i].required, seed, variety);
        MUST(ice_column_end_row(column, err));
    }
}

static inline void random_batch(ice_batch *batch, const ice_type *schema, uint64_t *seed,
                                size_t rows, uint64_t variety)
{
    MUST(ice_column_init(batch, schema, err));
    for (size_t row = 0; row < rows; row++)
        append_random(batch, true, seed, variety);
}

static inline bool rows_equal(const ice_column *a, size_t a_row, const ice_column *b, size_t b_row)
{
    ice_value x = ice_column_get(a, a_row), y = ice_column_get(b, b_row);
    size_t count = 1;

    if (x.is_null || y.is_null)
        return x.is_null == y.is_null;
    if (!ice_type_is_nested(a->type))
        return ice_value_compare(a->type, &x, &y) == 0;
    if (a->type->kind != ICE_TYPE_STRUCT) {
        const uint32_t *a_at = ice_column_offsets(a) + a_row, *b_at = ice_column_offsets(b) + b_row;
        count = a_at[1] - a_at[0];
        if (count != b_at[1] - b_at[0])
            return false;
        a_row = a_at[0];
        b_row = b_at[0];
    }
    for (size_t n = 0; n < count; n++)
        for (size_t i = 0; i < a->type->field_count; i++)
            if (!rows_equal(&a->children[i], a_row + n, &b->children[i], b_row + n))
                return false;
    return true;
}

static inline bool batches_equal(const ice_batch *a, const ice_batch *b)
{
    for (size_t row = 0; a->length == b->length && row < a->length; row++)
        if (!rows_equal(a, row, b, row))
            return false;
    return a->length == b->length;
}

#endif
