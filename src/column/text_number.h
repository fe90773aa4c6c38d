/* Numbers as text. Parsers take text that is already trimmed. */
#ifndef ICE_COLUMN_TEXT_NUMBER_H
#define ICE_COLUMN_TEXT_NUMBER_H

#include "column/text.h"

static inline bool ice_is_digit(uint8_t byte)
{
    return (uint8_t)(byte - '0') < 10;
}

/* How many digits stand in a row from that position. */
static inline size_t ice_digit_run(ice_slice text, size_t from)
{
    size_t at = from;
    while (at < text.len && ice_is_digit(text.data[at]))
        at++;
    return at - from;
}

/* An optional sign, then digits. */
bool ice_integer_parse(int64_t *out, ice_slice text);

/* Rounds half away from zero. */
ice_parsed ice_decimal_parse(ice_int128 *out, ice_slice text, int precision, int scale);

/* The nearest double or, if `single`, float. */
ice_parsed ice_real_parse(double *out, ice_slice text, bool single);

#define ICE_EIGHT_ZEROS UINT64_C(0x3030303030303030)

/* A number below 10^8 as eight characters, the first in the lowest byte. The number is halved three
 * times, with all of its parts divided at once. */
static inline uint64_t ice_eight_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & UINT64_C(0x0000007f0000007f);
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = (twos * 103 >> 10) & UINT64_C(0x000f000f000f000f);
    return (tens | (twos - 10 * tens) << 8) + ICE_EIGHT_ZEROS;
}

#define ICE_INTEGER_ROOM 32

/* Writes at `to`, which has ICE_INTEGER_ROOM, and returns the end. */
static inline uint8_t *ice_integer_write(uint8_t *to, int64_t value)
{
    const uint64_t limb = 100000000;
    uint64_t size = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    uint32_t lower[2];
    size_t count = 0;

    *to = '-';
    to += value < 0;
    for (; size >= limb; size /= limb)
        lower[count++] = (uint32_t)(size % limb);
    uint64_t digits = ice_eight_digits((uint32_t)size);
    size_t zeros = (size_t)__builtin_ctzll((digits ^ ICE_EIGHT_ZEROS) | UINT64_C(1) << 56) / 8;
    digits >>= 8 * zeros;
    memcpy(to, &digits, sizeof(digits));
    for (to += sizeof(digits) - zeros; count > 0; to += sizeof(digits)) {
        digits = ice_eight_digits(lower[--count]);
        memcpy(to, &digits, sizeof(digits));
    }
    return to;
}

void ice_integer_format(ice_buf *out, int64_t value);
void ice_decimal_format(ice_buf *out, ice_int128 unscaled, int scale);

/* The fewest digits that read back as the same number, laid out as Java does. */
void ice_real_format(ice_buf *out, double value, bool single);

#endif
