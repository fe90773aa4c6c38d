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

INLINE bool quick_integer(int64_t *out, ice_slice text)
{
    uint64_t high = 0;
    uint64_t low;

    if (text.len > 16 || text.data[0] == '-')
        return ice_integer_parse(out, text);
    if (text.len > 8) {
        if (!quick_digits(&high, text.data, text.len - 8))
            return false;
        text = (ice_slice){text.data + text.len - 8, 8};
    }
    bool valid = quick_digits(&low, text.data, text.len);
    *out = (int64_t)(high * 100000000 + low);
    return valid;
}

/* Up to seven digits on each side of a point: exact in a double, so one division rounds right. */
INLINE bool quick_double(double *out, ice_slice text)
{
    static const double powers[] = {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7};
    size_t point = leading_digits(text.data);
    size_t places = text.len - point - 1;
    uint64_t whole;
    uint64_t fraction;

    if (!point || places - 1 >= 7 || text.data[point] != '.' ||
        !quick_digits(&whole, text.data, point) ||
        !quick_digits(&fraction, text.data + point + 1, places))
        return ice_real_parse(out, text, false) == ICE_PARSED_EXACTLY;
    *out = ((double)(int64_t)whole * powers[places] + (double)(int64_t)fraction) / powers[places];
    return true;
}

/* The month that was last seen, since the next value is likely to share it. */
typedef struct month_cache {
    uint64_t text; /* 2026-08- */
    int64_t days_before;
    unsigned length; /* 0 at first, which no day fits */
} month_cache;

static bool learn_month(month_cache *month, const uint8_t *at)
{
    uint64_t year;
    uint64_t number;

    if (at[4] != '-' || at[7] != '-' || !quick_digits(&year, at, 4) ||
        !quick_digits(&number, at + 5, 2) || number - 1 >= 12)
        return false;
    month->text = load_word(at);
    month->days_before = ice_date_to_days((ice_date){(int)year, (int)number, 1}) - 1;
    month->length = (unsigned)ice_days_in_month((int)year, (int)number);
    return true;
}

INLINE bool quick_date(int64_t *out, month_cache *month, const uint8_t *at)
{
    if (load_word(at) != month->text && !learn_month(month, at))
        return false;
    unsigned day = (unsigned)(at[8] - '0') * 10 + (unsigned)(at[9] - '0');
    *out = month->days_before + day;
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
    static const int64_t scales[] = {0, 100000, 10000, 1000, 100, 10, 1};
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
    *out = (seconds - offset) * ICE_MICROS_PER_SECOND + (int64_t)fraction * scales[places];
    return true;
}

#endif
