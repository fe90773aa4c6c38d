/* Readers for values in their plainest form, eight bytes at a time. They take text that is not
 * empty and may look ICE_CSV_SLACK bytes past it. False leaves the value to a thorough reader. */
#ifndef ICE_FILES_CSV_QUICK_H
#define ICE_FILES_CSV_QUICK_H

#include <endian.h>

#include "column/text_number.h"
#include "column/text_time.h"

#define INLINE static inline __attribute__((always_inline))
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))
#define DATE_BYTES 10  /* 2026-08-18 */
#define CLOCK_BYTES 19 /* and T09:30:00 */

INLINE uint64_t load_word(const uint8_t *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof(word));
    return le64toh(word);
}

/* For bytes less '0': the top bit of the first that is no digit, and of some after it. */
INLINE uint64_t non_digits(uint64_t values)
{
    return (values | (values + EACH_BYTE(0x76))) & EACH_BYTE(0x80);
}

/* Up to 7. */
INLINE size_t leading_digits(const uint8_t *at)
{
    uint64_t others = non_digits(load_word(at) ^ EACH_BYTE('0'));
    return (size_t)__builtin_ctzll(others | UINT64_C(1) << 63) / 8;
}

/* One to eight digits, all at once. */
INLINE bool quick_digits(uint64_t *out, const uint8_t *at, size_t len)
{
    uint64_t values = (load_word(at) ^ EACH_BYTE('0')) << (64 - 8 * len);
    bool valid = !non_digits(values);

    values = (values * 10 + (values >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    values = (values * 100 + (values >> 16)) & UINT64_C(0x0000ffff0000ffff);
    *out = (values * 10000 + (values >> 32)) & UINT32_MAX;
    return valid;
}

/* Takes off a minus sign, unless it stands alone. */
INLINE bool take_minus(ice_slice *text)
{
    bool minus = (text->data[0] == '-') & (text->len > 1);

    *text = (ice_slice){text->data + minus, text->len - minus};
    return minus;
}

INLINE bool quick_integer(int64_t *out, ice_slice text)
{
    uint64_t high = 0;
    uint64_t low;

    if (text.len > 16)
        return ice_integer_parse(out, text);
    int64_t sign = 1 - 2 * take_minus(&text);
    if (text.len > 8) {
        if (!quick_digits(&high, text.data, text.len - 8))
            return false;
        text = (ice_slice){text.data + text.len - 8, 8};
    }
    bool valid = quick_digits(&low, text.data, text.len);
    *out = sign * (int64_t)(high * 100000000 + low);
    return valid;
}

static const int64_t powers_of_ten[] = {
    1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000, 10000000000};

typedef struct short_number {
    int64_t digits; /* without the point */
    size_t places;
    bool negative;
} short_number;

/* Up to seven digits before a point, and eight after it. */
INLINE bool quick_number(short_number *out, ice_slice text)
{
    uint64_t whole;
    uint64_t fraction = 0;

    out->negative = take_minus(&text);
    size_t point = leading_digits(text.data);
    out->places = point == text.len ? 0 : text.len - point - 1;
    if (!point || !quick_digits(&whole, text.data, point))
        return false;
    if (point != text.len && (out->places - 1 >= 8 || text.data[point] != '.' ||
                              !quick_digits(&fraction, text.data + point + 1, out->places)))
        return false;
    out->digits = (int64_t)whole * powers_of_ten[out->places] + (int64_t)fraction;
    return true;
}

/* Fifteen digits are exact in a double, so one division rounds right. */
INLINE bool quick_double(double *out, ice_slice text)
{
    static const double signs[] = {1, -1};
    short_number number;

    if (!quick_number(&number, text))
        return ice_real_parse(out, text, false) == ICE_PARSED_EXACTLY;
    *out = (double)number.digits / (double)powers_of_ten[number.places] * signs[number.negative];
    return true;
}

INLINE bool quick_decimal(ice_int128 *out, ice_slice text, int precision, int scale)
{
    size_t whole_digits = ICE_MIN((size_t)(precision - scale), 7);
    short_number number;

    if (!quick_number(&number, text) || (size_t)scale >= ICE_COUNT(powers_of_ten) ||
        number.places > (size_t)scale ||
        number.digits >= powers_of_ten[whole_digits] * powers_of_ten[number.places])
        return ice_decimal_parse(out, text, precision, scale) == ICE_PARSED_EXACTLY;
    *out = (1 - 2 * number.negative) * number.digits * powers_of_ten[(size_t)scale - number.places];
    return true;
}

/* "true" or "false", in any case. */
INLINE bool quick_boolean(int64_t *out, ice_slice text)
{
    uint64_t lower = load_word(text.data) | EACH_BYTE(0x20);
    bool yes = (text.len == 4) & ((lower & UINT32_MAX) == UINT64_C(0x65757274));
    bool no = (text.len == 5) & ((lower & UINT64_C(0xffffffffff)) == UINT64_C(0x65736c6166));

    *out = yes;
    return yes | no;
}

/* Months that were seen, since the next value is likely to share one. */
typedef struct month_cache {
    struct month {
        uint64_t text; /* 2026-08- */
        int32_t days_before;
        unsigned length; /* 0 at first, which no day fits */
    } slots[256];
} month_cache;

static bool learn_month(struct month *month, const uint8_t *at)
{
    uint64_t year;
    uint64_t number;

    if (at[4] != '-' || at[7] != '-' || !quick_digits(&year, at, 4) ||
        !quick_digits(&number, at + 5, 2) || number - 1 >= 12)
        return false;
    month->text = load_word(at);
    month->days_before = (int32_t)ice_date_to_days((ice_date){(int)year, (int)number, 1}) - 1;
    month->length = (unsigned)ice_days_in_month((int)year, (int)number);
    return true;
}

INLINE bool quick_date(int64_t *out, month_cache *months, const uint8_t *at)
{
    struct month *month = &months->slots[(uint8_t)(at[2] * 120 + at[3] * 12 + at[5] * 10 + at[6])];

    if (load_word(at) != month->text && !learn_month(month, at))
        return false;
    unsigned day = (unsigned)(at[8] - '0') * 10 + (unsigned)(at[9] - '0');
    *out = (int64_t)month->days_before + day;
    return ice_is_digit(at[8]) && ice_is_digit(at[9]) && day - 1 < month->length;
}

/* 09:30:00 */
INLINE bool quick_clock(int64_t *out, const uint8_t *at)
{
    const uint64_t colons = UINT64_C(0x0000ff0000ff0000);
    uint64_t values = load_word(at) ^ UINT64_C(0x30303a30303a3030);
    uint64_t pairs = values * 10 + (values >> 8);
    int64_t hour = (uint8_t)pairs;
    int64_t minute = (uint8_t)(pairs >> 24);
    int64_t second = (uint8_t)(pairs >> 48);

    *out = hour * 3600 + minute * 60 + second;
    return !non_digits(values) && !(values & colons) && hour < 24 && minute < 60 && second < 60;
}

/* In microseconds, with no zone or a Z; for a type with a zone, with an offset too. */
INLINE bool quick_timestamp(int64_t *out, month_cache *month, ice_slice text, bool zoned,
                            const ice_zone *zone)
{
    const uint8_t *end = text.data + text.len;
    const uint8_t *at = text.data + CLOCK_BYTES;
    uint64_t fraction = 0;
    size_t places = 0;
    int32_t offset = 0;
    int64_t days;
    int64_t seconds;

    if (text.len < CLOCK_BYTES || !quick_date(&days, month, text.data) ||
        (text.data[DATE_BYTES] != ' ' && text.data[DATE_BYTES] != 'T') ||
        !quick_clock(&seconds, text.data + DATE_BYTES + 1))
        return false;
    seconds += days * 86400;
    if (at < end && *at == '.') {
        places = leading_digits(++at);
        if (places - 1 >= 6 || places > (size_t)(end - at) || !quick_digits(&fraction, at, places))
            return false;
        at += places;
    }
    if (at == end)
        offset = zoned ? ice_zone_local_offset(zone, seconds) : 0;
    else if ((*at != 'Z' || at + 1 < end) &&
             !(zoned && ice_zone_parse_offset(&offset, (ice_slice){at, (size_t)(end - at)})))
        return false;
    *out =
        (seconds - offset) * ICE_MICROS_PER_SECOND + (int64_t)fraction * powers_of_ten[6 - places];
    return true;
}

#endif
