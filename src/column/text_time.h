/* Dates and times as text. Parsers take text that is already trimmed. */
#ifndef ICE_COLUMN_TEXT_TIME_H
#define ICE_COLUMN_TEXT_TIME_H

#include "base/cursor.h"
#include "column/text.h"

/* What a text says about a moment, before it is given a type. */
typedef struct ice_moment {
    ice_date date;
    int32_t second; /* of the day */
    int32_t nanos;
    bool has_time;
    bool has_offset;
    int32_t offset;
    const ice_zone *region; /* or NULL */
    bool loose;             /* a day was assumed, or digits beyond nanoseconds were dropped */
} ice_moment;

/* Reads `fewest` to `most` digits; else fails the cursor. */
static inline int ice_digits_read(ice_cursor *in, int fewest, int most)
{
    int value = 0;
    int count = 0;
    for (; count < most && in->at < in->end && (uint8_t)(*in->at - '0') < 10; count++)
        value = value * 10 + (*in->at++ - '0');
    if (count < fewest)
        ice_cursor_fail(in);
    return value;
}

static inline bool ice_cursor_skip(ice_cursor *in, char expected)
{
    if (in->at == in->end || *in->at != (uint8_t)expected)
        return false;
    in->at++;
    return true;
}

/* Each adds to `moment`, or fails the cursor. */
void ice_moment_read_fraction(ice_moment *moment, ice_cursor *in); /* the digits after the point */
void ice_moment_read_clock(ice_moment *moment, ice_cursor *in);    /* H[:m[:s[.fraction]]] */
void ice_moment_read_zone(ice_moment *moment, ice_cursor *in);     /* all that is left, if any */

/* A date as Spark writes it, then perhaps a time and a zone. */
bool ice_moment_parse(ice_moment *out, ice_slice text);

/* The value of a date, time or timestamp type. */
ice_parsed ice_moment_value(int64_t *out, const ice_moment *moment, const ice_type *type,
                            const ice_zone *zone);

ice_parsed ice_temporal_parse(int64_t *out, const ice_type *type, ice_slice text,
                              const ice_zone *zone);
void ice_temporal_format(ice_buf *out, const ice_type *type, int64_t value, const ice_zone *zone);

/* Writes many timestamps, sparing the work for each that falls on the day of the one before. Starts
 * as {0} with the first three set. */
typedef struct ice_timestamp_writer {
    const ice_type *type;
    const ice_zone *zone;
    bool portable; /* ISO 8601, with an offset if the type has a zone */
    int64_t day;
    size_t day_len;
    uint8_t day_text[24];
} ice_timestamp_writer;

#define ICE_TIMESTAMP_ROOM 64

/* Writes at `to`, which has ICE_TIMESTAMP_ROOM, and returns the end. */
uint8_t *ice_timestamp_write(uint8_t *to, ice_timestamp_writer *writer, int64_t value);

/* Of a time or timestamp type. */
static inline int64_t ice_ticks_per_second(const ice_type *type)
{
    return ice_type_has_nanos(type) ? 1000 * ICE_MICROS_PER_SECOND : ICE_MICROS_PER_SECOND;
}

#endif
