#include "expr/decimal.h"

/* A magnitude of 256 bits, which holds any product of two decimals. */
typedef struct wide {
    ice_uint128 high;
    ice_uint128 low;
} wide;

static ice_uint128 magnitude(ice_int128 value)
{
    return value < 0 ? 0 - (ice_uint128)value : (ice_uint128)value;
}

static wide wide_add(wide a, wide b)
{
    return (wide){a.high + b.high + (a.low + b.low < a.low), a.low + b.low};
}

static wide wide_subtract(wide a, wide b)
{
    return (wide){a.high - b.high - (a.low < b.low), a.low - b.low};
}

static bool wide_less(wide a, wide b)
{
    return a.high < b.high || (a.high == b.high && a.low < b.low);
}

static wide wide_product(ice_uint128 a, ice_uint128 b)
{
    ice_uint128 a_low = (uint64_t)a, a_high = a >> 64, b_low = (uint64_t)b, b_high = b >> 64;
    ice_uint128 first = a_low * b_high, second = a_high * b_low;
    wide sum = {a_high * b_high, a_low * b_low};

    sum = wide_add(sum, (wide){first >> 64, first << 64});
    return wide_add(sum, (wide){second >> 64, second << 64});
}

/* `places` is at most 38. */
static wide shifted(ice_int128 value, int places)
{
    return wide_product(magnitude(value), (ice_uint128)ice_decimal_power(places));
}

/* Both are below 2^255. */
static wide wide_divide(wide *rest, wide a, wide b)
{
    if (!a.high && !b.high) {
        *rest = (wide){0, a.low % b.low};
        return (wide){0, a.low / b.low};
    }
    *rest = (wide){0, 0};
    for (int bit = 0; bit < 256; bit++) {
        *rest = wide_add(*rest, *rest);
        rest->low |= a.high >> 127;
        a = wide_add(a, a);
        if (!wide_less(*rest, b)) {
            *rest = wide_subtract(*rest, b);
            a.low |= 1;
        }
    }
    return a;
}

static ice_value rounded_ratio(const ice_type *to, bool negative, wide a, wide b)
{
    wide rest, quotient = wide_divide(&rest, a, b);

    quotient = wide_add(quotient, (wide){0, !wide_less(wide_add(rest, rest), b)});
    if (!wide_less(quotient, shifted(1, to->precision)))
        return ICE_NULL_VALUE;
    return (ice_value){.decimal = negative ? -(ice_int128)quotient.low : (ice_int128)quotient.low};
}

/* `scale` is that of `to` or up to 76 more. */
static ice_value rescaled(const ice_type *to, bool negative, wide value, int scale)
{
    int places = scale - to->scale, first = ICE_MIN(places, 38);
    return rounded_ratio(to, negative, value, shifted(ice_decimal_power(first), places - first));
}

ice_value ice_decimal_add(const ice_type *to, ice_decimal a, ice_decimal b)
{
    int scale = ICE_MAX(a.scale, b.scale);
    wide x = shifted(a.unscaled, scale - a.scale), y = shifted(b.unscaled, scale - b.scale);

    if ((a.unscaled < 0) == (b.unscaled < 0))
        return rescaled(to, a.unscaled < 0, wide_add(x, y), scale);
    return wide_less(x, y) ? rescaled(to, b.unscaled < 0, wide_subtract(y, x), scale)
                           : rescaled(to, a.unscaled < 0, wide_subtract(x, y), scale);
}

ice_value ice_decimal_multiply(const ice_type *to, ice_decimal a, ice_decimal b)
{
    return rescaled(to, (a.unscaled < 0) != (b.unscaled < 0),
                    wide_product(magnitude(a.unscaled), magnitude(b.unscaled)), a.scale + b.scale);
}

ice_value ice_decimal_divide(const ice_type *to, ice_decimal a, ice_decimal b)
{
    int places = to->scale - a.scale + b.scale;

    /* A dividend past 76 digits leaves more than 38 in the result. */
    if (b.unscaled == 0 ||
        (places > 38 &&
         __builtin_mul_overflow(a.unscaled, ice_decimal_power(places - 38), &a.unscaled)))
        return ICE_NULL_VALUE;
    return rounded_ratio(to, (a.unscaled < 0) != (b.unscaled < 0),
                         shifted(a.unscaled, ICE_MAX(0, ICE_MIN(places, 38))),
                         shifted(b.unscaled, ICE_MAX(0, -places)));
}

static wide divide_aligned(wide *rest, ice_decimal a, ice_decimal b)
{
    int scale = ICE_MAX(a.scale, b.scale);
    return wide_divide(rest, shifted(a.unscaled, scale - a.scale),
                       shifted(b.unscaled, scale - b.scale));
}

ice_value ice_decimal_remainder(const ice_type *to, ice_decimal a, ice_decimal b)
{
    wide rest;

    if (b.unscaled == 0)
        return ICE_NULL_VALUE;
    divide_aligned(&rest, a, b);
    return rescaled(to, a.unscaled < 0, rest, ICE_MAX(a.scale, b.scale));
}

ice_value ice_decimal_quotient(ice_decimal a, ice_decimal b)
{
    wide rest;

    if (b.unscaled == 0)
        return ICE_NULL_VALUE;
    uint64_t whole = (uint64_t)divide_aligned(&rest, a, b).low;
    bool negative = (a.unscaled < 0) != (b.unscaled < 0);
    return (ice_value){.integer = (int64_t)(negative ? 0 - whole : whole)};
}

const ice_type *ice_decimal_fit(ice_arena *arena, int precision, int scale)
{
    if (precision <= 38)
        return ice_type_decimal(arena, precision, scale);
    return ice_type_decimal(arena, 38, ICE_MAX(38 - (precision - scale), ICE_MIN(scale, 6)));
}
