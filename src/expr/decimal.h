/* Exact arithmetic on unscaled decimals of up to 38 digits, rounding half away from zero. */
#ifndef ICE_EXPR_DECIMAL_H
#define ICE_EXPR_DECIMAL_H

#include "format/value.h"

typedef struct ice_decimal {
    ice_int128 unscaled;
    int scale;
} ice_decimal;

/* Each gives a value of the decimal type `to`: NULL on overflow, and for a divisor of zero. */
ice_value ice_decimal_add(const ice_type *to, ice_decimal a, ice_decimal b);
ice_value ice_decimal_multiply(const ice_type *to, ice_decimal a, ice_decimal b);
ice_value ice_decimal_divide(const ice_type *to, ice_decimal a, ice_decimal b);
ice_value ice_decimal_remainder(const ice_type *to, ice_decimal a, ice_decimal b);

/* The whole part of a / b, cut down to a long. */
ice_value ice_decimal_quotient(ice_decimal a, ice_decimal b);

/* The type that Spark gives a result which would need this precision and scale: past 38 digits,
 * places go, down to six. NULL when memory runs out. */
const ice_type *ice_decimal_fit(ice_arena *arena, int precision, int scale);

#endif
