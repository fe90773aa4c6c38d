#include "column/text_number.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_REAL_TEXT 1100 /* the exact expansion of any double fits */
#define MAX_DIGITS 40

bool ice_integer_parse(int64_t *out, ice_slice text)
{
    bool negative = text.len && text.data[0] == '-';
    size_t at = negative || (text.len && text.data[0] == '+');
    uint64_t value = 0;

    while (text.len - at > 19 && text.data[at] == '0')
        at++;
    if (at == text.len || text.len - at > 19)
        return false;
    for (; at < text.len; at++) {
        if (!ice_is_digit(text.data[at]))
            return false;
        value = value * 10 + (text.data[at] - '0');
    }
    *out = (int64_t)(negative ? 0 - value : value);
    return value <= (uint64_t)INT64_MAX + negative;
}

/* A number in plain or scientific notation. */
typedef struct numeral {
    bool negative;
    ice_slice digits;  /* from the first that is not 0; may hold the point */
    int64_t count;     /* of those digits */
    int64_t exponent;  /* of the last digit */
    uint64_t mantissa; /* the digits' value, if there are at most 19 */
} numeral;

static bool read_numeral(numeral *out, ice_slice text)
{
    const uint8_t *at = text.data;
    const uint8_t *end = at + text.len;
    const uint8_t *point = NULL;
    uint64_t mantissa = 0;
    int64_t exponent = 0;

    out->negative = *at == '-';
    at += *at == '-' || *at == '+';
    const uint8_t *start = at;
    for (; at < end && (*at == '0' || (*at == '.' && !point)); at++)
        point = *at == '.' ? at : point;
    const uint8_t *first = at;
    for (; at < end; at++) {
        if (ice_is_digit(*at))
            mantissa = mantissa * 10 + (*at - '0');
        else if (*at == '.' && !point)
            point = at;
        else
            break;
    }
    if (at - start == (point != NULL))
        return false;
    if (at < end && ((*at | 0x20) != 'e' ||
                     !ice_integer_parse(&exponent, (ice_slice){at + 1, (size_t)(end - at - 1)}) ||
                     exponent < INT32_MIN || exponent > INT32_MAX))
        return false;
    out->digits = (ice_slice){first, (size_t)(at - first)};
    out->count = at - first - (point && point >= first);
    out->exponent = exponent - (point ? at - point - 1 : 0);
    out->mantissa = mantissa;
    return true;
}

ice_parsed ice_decimal_parse(ice_int128 *out, ice_slice text, int precision, int scale)
{
    numeral number;
    ice_int128 value = 0;
    bool exact = true;

    if (!text.len || !read_numeral(&number, text))
        return ICE_PARSED_NOTHING;
    int64_t shift = number.count ? number.exponent + scale : 0;
    int64_t kept = number.count + shift;
    if (kept > precision)
        return ICE_PARSED_NOTHING;
    if (number.count <= 19 && shift >= 0) {
        value = number.mantissa;
    } else {
        for (size_t i = 0; i < number.digits.len; i++) {
            int digit = number.digits.data[i] - '0';
            if (digit < 0)
                continue;
            if (kept > 0)
                value = value * 10 + digit;
            else if (kept == 0)
                value += digit >= 5;
            exact &= kept-- > 0 || digit == 0;
        }
    }
    if (shift > 0)
        value *= ice_decimal_power((int)shift);
    if (!exact && value >= ice_decimal_power(precision))
        return ICE_PARSED_NOTHING;
    *out = number.negative ? -value : value;
    return exact ? ICE_PARSED_EXACTLY : ICE_PARSED_LOOSELY;
}

static ice_uint128 power_of_five(int exponent)
{
    return (ice_uint128)ice_decimal_power(exponent) >> exponent;
}

static locale_t c_locale;

static void open_c_locale(void)
{
    c_locale = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
}

static bool library_real(double *out, ice_slice text, bool single)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char copy[MAX_REAL_TEXT + 1];

    pthread_once(&once, open_c_locale);
    if (text.len > MAX_REAL_TEXT || !c_locale)
        return false;
    memcpy(copy, text.data, text.len);
    copy[text.len] = 0;
    *out = single ? strtof_l(copy, NULL, c_locale) : strtod_l(copy, NULL, c_locale);
    return true;
}

/* Everyday numbers need one exact operation and one rounding. */
static bool quick_real(double *out, const numeral *number, bool single)
{
    static const double powers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    uint64_t mantissa = number->mantissa;
    int64_t places = -number->exponent;

    if (number->count > 19 || places < 0 || places > 27)
        return false;
    if (!mantissa) {
        *out = 0;
    } else if (!single && number->count <= DBL_DIG && places < (int64_t)ICE_COUNT(powers)) {
        *out = (double)(int64_t)mantissa / powers[places];
    } else {
        uint64_t divisor = (uint64_t)power_of_five((int)places);
        int shift = __builtin_clzll(mantissa) + 63 - __builtin_clzll(divisor);
        ice_uint128 scaled = (ice_uint128)mantissa << shift;
        uint64_t quotient = (uint64_t)(scaled / divisor);
        /* The lowest bit stands for the remainder, so that ties are only true ties. */
        quotient |= (ice_uint128)quotient * divisor != scaled;
        *out = ldexp(single ? (double)(float)quotient : (double)quotient, -shift - (int)places);
    }
    if (number->negative)
        *out = -*out;
    return true;
}

ice_parsed ice_real_parse(double *out, ice_slice text, bool single)
{
    numeral number;
    bool exact = true;

    if (!text.len)
        return ICE_PARSED_NOTHING;
    if (!read_numeral(&number, text)) {
        size_t sign = text.data[0] == '-' || text.data[0] == '+';
        ice_slice word = {text.data + sign, text.len - sign};
        *out = ice_text_is_word(word, "nan") ? NAN : number.negative ? -INFINITY : INFINITY;
        if (isnan(*out) || ice_text_is_word(word, "inf") || ice_text_is_word(word, "infinity"))
            return ICE_PARSED_EXACTLY;
        /* Java reads its literals' suffixes: 1.5d, 2f. */
        int suffix = text.data[--text.len] | 0x20;
        if ((suffix != 'd' && suffix != 'f') || !text.len || !read_numeral(&number, text))
            return ICE_PARSED_NOTHING;
        exact = false;
    }
    if (!quick_real(out, &number, single)) {
        if (!library_real(out, text, single))
            return ICE_PARSED_NOTHING;
        exact &= !isinf(*out) && (*out != 0 || !number.count);
    }
    return exact ? ICE_PARSED_EXACTLY : ICE_PARSED_LOOSELY;
}

/* Writes backwards from `end`, and returns the first digit. */
static char *write_digits(char *end, uint64_t value)
{
    for (; value >= 100; value /= 100) {
        unsigned pair = (unsigned)(value % 100);
        *--end = (char)('0' + pair % 10);
        *--end = (char)('0' + pair / 10);
    }
    *--end = (char)('0' + value % 10);
    if (value >= 10)
        *--end = (char)('0' + value / 10);
    return end;
}

void ice_integer_format(ice_buf *out, int64_t value)
{
    uint8_t *to = ice_buf_reserve(out, ICE_INTEGER_ROOM);

    if (to)
        out->len += (size_t)(ice_integer_write(to, value) - to);
}

void ice_decimal_format(ice_buf *out, ice_int128 unscaled, int scale)
{
    const uint64_t limb = UINT64_C(10000000000000000000);
    ice_uint128 value = unscaled < 0 ? 0 - (ice_uint128)unscaled : (ice_uint128)unscaled;
    char text[MAX_DIGITS];
    char *end = text + sizeof(text);
    char *start;

    memset(text, '0', sizeof(text));
    if (value < limb) {
        start = write_digits(end, (uint64_t)value);
    } else {
        write_digits(end, (uint64_t)(value % limb));
        start = write_digits(end - 19, (uint64_t)(value / limb));
    }
    char *point = end - scale;
    start = ICE_MIN(start, point - 1);
    if (unscaled < 0)
        ice_buf_putc(out, '-');
    ice_buf_append(out, start, (size_t)(point - start));
    if (scale) {
        ice_buf_putc(out, '.');
        ice_buf_append(out, point, (size_t)scale);
    }
}

/* digits * 10^exponent */
typedef struct scientific {
    uint64_t digits;
    int exponent;
} scientific;

/* Scales the interval of numbers that round to `value` to about 18 digits, exactly, then drops
 * digits while one number is left inside. False where 128 bits are too few. */
static bool shortest_by_interval(scientific *out, double value, bool single)
{
    int bits = single ? FLT_MANT_DIG : DBL_MANT_DIG;
    int binary_exponent;
    uint64_t mantissa = (uint64_t)(frexp(value, &binary_exponent) * (double)(UINT64_C(1) << bits));
    int places = 17 - (int)ice_floor_div((int64_t)(binary_exponent - 1) * 30103, 100000);
    int shift = bits + 2 - binary_exponent - places;

    if (places < 0 || places > 31 || shift < 0)
        return false;
    ice_uint128 five = power_of_five(places);
    ice_uint128 fraction = ((ice_uint128)1 << shift) - 1;
    ice_uint128 middle = five * mantissa * 4;
    ice_uint128 lower = middle - five * (mantissa == UINT64_C(1) << (bits - 1) ? 1 : 2);
    ice_uint128 upper = middle + five * 2;
    bool closed = mantissa % 2 == 0;
    uint64_t low = (uint64_t)(lower >> shift) + (!closed || (lower & fraction));
    uint64_t high = (uint64_t)(upper >> shift) - (!closed && !(upper & fraction));
    uint64_t unit = 1;

    out->exponent = -places;
    for (; (low + 9999) / 10000 <= high / 10000; unit *= 10000, out->exponent += 4) {
        low = (low + 9999) / 10000;
        high /= 10000;
    }
    for (; (low + 9) / 10 <= high / 10; unit *= 10, out->exponent++) {
        low = (low + 9) / 10;
        high /= 10;
    }
    uint64_t whole = (uint64_t)(middle >> shift);
    uint64_t nearest = whole / unit;
    uint64_t rest = whole % unit;
    nearest += rest > unit / 2 || (rest == unit / 2 && ((middle & fraction) || nearest % 2));
    out->digits = ICE_MIN(ICE_MAX(nearest, low), high);
    return true;
}

static scientific shortest_by_trial(double value, bool single)
{
    int most = single ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG;
    bool subnormal = value < (single ? FLT_MIN : DBL_MIN);
    scientific number = {0};

    for (int count = subnormal ? 2 : single ? FLT_DIG : DBL_DIG; count <= most; count++) {
        char text[MAX_DIGITS];
        const char *at = text;
        double again;
        (void)snprintf(text, sizeof(text), "%.*e", count - 1, value);
        for (number.digits = 0; *at != 'e'; at++)
            if (ice_is_digit((uint8_t)*at))
                number.digits = number.digits * 10 + (uint64_t)(*at - '0');
        number.exponent = (int)strtol(at + 1, NULL, 10) - (count - 1);
        (void)snprintf(text, sizeof(text), "%llue%d", (unsigned long long)number.digits,
                       number.exponent);
        if (library_real(&again, ice_slice_of(text), single) && again == value)
            break;
    }
    for (; number.digits % 10 == 0; number.exponent++)
        number.digits /= 10;
    return number;
}

/* A double that has at most six places, as most prices and measurements do. No other numeral of up
 * to 15 digits reads as the same double, so none is shorter. */
static bool format_short_real(ice_buf *out, double value)
{
    if (value < 1e-3 || value >= 1e7)
        return false;
    int64_t millionths = (int64_t)(value * 1e6 + 0.5);
    if ((double)millionths / 1e6 != value)
        return false;
    uint64_t places = ice_eight_digits((uint32_t)(millionths % 1000000) * 100);
    uint8_t *to = ice_buf_reserve(out, ICE_INTEGER_ROOM);
    if (to) {
        to = ice_integer_write(to, millionths / 1000000);
        *to++ = '.';
        memcpy(to, &places, sizeof(places));
        to += sizeof(places) - (size_t)__builtin_clzll((places ^ ICE_EIGHT_ZEROS) | 1) / 8;
        out->len = (size_t)(to - out->data);
    }
    return true;
}

void ice_real_format(ice_buf *out, double value, bool single)
{
    scientific number;
    char text[MAX_DIGITS];

    if (signbit(value) && !isnan(value))
        ice_buf_putc(out, '-');
    value = fabs(value);
    if (!isfinite(value) || value == 0) {
        ice_buf_puts(out, isnan(value) ? "NaN" : value == 0 ? "0.0" : "Infinity");
        return;
    }
    if (!single && format_short_real(out, value))
        return;
    if (!shortest_by_interval(&number, value, single))
        number = shortest_by_trial(value, single);

    int count = (int)(text + sizeof(text) - write_digits(text + sizeof(text), number.digits));
    int magnitude = number.exponent + count - 1;
    bool plain = magnitude >= -3 && magnitude < 7;
    int scale = plain ? -number.exponent : count - 1;
    for (; scale < 1; scale++)
        number.digits *= 10;
    ice_decimal_format(out, number.digits, scale);
    if (!plain) {
        ice_buf_putc(out, 'E');
        ice_integer_format(out, magnitude);
    }
}
