/* One value of a primitive type. The type travels beside it. */
#ifndef ICE_FORMAT_VALUE_H
#define ICE_FORMAT_VALUE_H

#include "format/type.h"

__extension__ typedef __int128 ice_int128;
__extension__ typedef unsigned __int128 ice_uint128;

typedef struct ice_value {
    union {
        int64_t integer;    /* boolean, int, long, date, time and timestamps */
        double real;        /* float and double */
        ice_int128 decimal; /* unscaled */
        ice_slice bytes;    /* borrowed: string, uuid, fixed, binary and the like */
    };
    bool is_null;
} ice_value;

#define ICE_NULL_VALUE ((ice_value){.is_null = true})

/* Iceberg's order: null first, -0 before +0, NaN last. Spark's predicates differ on zeros. */
int ice_value_compare(const ice_type *type, const ice_value *a, const ice_value *b);

/* Moves borrowed bytes into the arena; false when memory runs out. */
bool ice_value_keep(ice_value *value, ice_arena *arena, const ice_type *type);

/* Appends bytes that are equal exactly when the values are, also within a run of several. */
void ice_value_key(ice_buf *out, const ice_type *type, const ice_value *value);

/* The single-value binary form that bounds use. Decoding borrows from `bytes`, accepts the width
 * of a type that was promoted to `type`, and is false for bytes that hold no such value. */
void ice_value_encode(ice_buf *out, const ice_type *type, const ice_value *value);
bool ice_value_decode(ice_value *out, const ice_type *type, ice_slice bytes);

/* Big-endian two's complement of 1 to 16 bytes. */
ice_int128 ice_decimal_from_bytes(ice_slice bytes);
void ice_decimal_to_bytes(uint8_t *out, size_t width, ice_int128 value);
size_t ice_decimal_least_width(ice_int128 value);

/* 10 to the power of 0 to 38. */
ice_int128 ice_decimal_power(int exponent);

#endif
