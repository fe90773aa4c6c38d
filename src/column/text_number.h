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

void ice_integer_format(ice_buf *out, int64_t value);
void ice_decimal_format(ice_buf *out, ice_int128 unscaled, int scale);

/* The fewest digits that read back as the same number, laid out as Java does. */
void ice_real_format(ice_buf *out, double value, bool single);

#endif
