#include "column/text_time.h"

#include <stdlib.h>

#include "column/text_number.h"

#define SECONDS_PER_DAY 86400
#define NANOS_PER_SECOND 1000000000

void ice_moment_read_fraction(ice_moment *moment, ice_cursor *in)
{
    static const int32_t scales[] = {0,     100000000, 10000000, 1000000, 100000,
                                     10000, 1000,      100,      10,      1};
    const uint8_t *start = in->at;
    int digits = ice_digits_read(in, 0, 9);
    moment->nanos = digits * scales[in->at - start];
    for (; in->at < in->end && ice_is_digit(*in->at); in->at++)
        moment->loose |= *in->at != '0';
}

void ice_moment_read_clock(ice_moment *moment, ice_cursor *in)
{
    int hour = ice_digits_read(in, 1, 2);
    int minute = ice_cursor_skip(in, ':') ? ice_digits_read(in, 1, 2) : 0;
    int second = 0;
    if (ice_cursor_skip(in, ':')) {
        second = ice_digits_read(in, 1, 2);
        if (ice_cursor_skip(in, '.'))
            ice_moment_read_fraction(moment, in);
    }
    if (hour > 23 || minute > 59 || second > 59)
        ice_cursor_fail(in);
    moment->second = hour * 3600 + minute * 60 + second;
    moment->has_time = true;
}

void ice_moment_read_zone(ice_moment *moment, ice_cursor *in)
{
    char name[64];

    if (!ice_cursor_left(in))
        return;
    ice_slice text = ice_text_trim(ice_cursor_take(in, ice_cursor_left(in)));
    moment->has_offset = ice_zone_parse_offset(&moment->offset, text);
    if (moment->has_offset)
        return;
    if (text.len < sizeof(name) && !memchr(text.data, 0, text.len)) {
        memcpy(name, text.data, text.len);
        name[text.len] = 0;
        if (ice_zone_find(&moment->region, name, NULL) == ICE_OK)
            return;
    }
    ice_cursor_fail(in);
}

/* Leaves the cursor after the space or T that follows a whole date. */
static bool read_date(ice_moment *out, ice_cursor *in)
{
    int sign = !ice_cursor_skip(in, '+') && ice_cursor_skip(in, '-') ? -1 : 1;

    *out = (ice_moment){.date = {sign * ice_digits_read(in, 4, 7), 1, 1}, .loose = true};
    if (ice_cursor_skip(in, '-'))
        out->date.month = ice_digits_read(in, 1, 2);
    if (ice_cursor_skip(in, '-')) {
        out->date.day = ice_digits_read(in, 1, 2);
        out->loose = false;
        if (ice_cursor_skip(in, ' ') || ice_cursor_skip(in, 'T'))
            return true;
    }
    return !in->bad && !ice_cursor_left(in);
}

static bool read_time(ice_moment *moment, ice_cursor *in)
{
    if (ice_cursor_left(in)) {
        ice_moment_read_clock(moment, in);
        ice_moment_read_zone(moment, in);
    }
    return !in->bad;
}

bool ice_moment_parse(ice_moment *out, ice_slice text)
{
    ice_cursor in = ice_cursor_of(text);
    return read_date(out, &in) && read_time(out, &in);
}

ice_parsed ice_moment_value(int64_t *out, const ice_moment *moment, const ice_type *type,
                            const ice_zone *zone)
{
    const ice_date *date = &moment->date;
    bool loose = moment->loose;
    int64_t days = 0;

    if (type->kind != ICE_TYPE_TIME) {
        if (date->month < 1 || date->month > 12 || date->day < 1 ||
            (date->day > 28 && date->day > ice_days_in_month(date->year, date->month)))
            return ICE_PARSED_NOTHING;
        days = ice_date_to_days(*date);
    }
    if (type->kind == ICE_TYPE_DATE) {
        if (days < INT32_MIN || days > INT32_MAX)
            return ICE_PARSED_NOTHING;
        *out = days;
        loose |= moment->second || moment->nanos || moment->offset || moment->region;
        return loose ? ICE_PARSED_LOOSELY : ICE_PARSED_EXACTLY;
    }

    int64_t seconds = days * SECONDS_PER_DAY + moment->second;
    if (!ice_type_has_zone(type))
        loose |= moment->offset || moment->region;
    else if (moment->has_offset)
        seconds -= moment->offset;
    else
        seconds -= ice_zone_local_offset(moment->region ? moment->region : zone, seconds);
    bool nanos = ice_type_has_nanos(type);
    ice_int128 ticks = (ice_int128)seconds * ice_ticks_per_second(type) +
                       (nanos ? moment->nanos : moment->nanos / 1000);
    if (ticks < INT64_MIN || ticks > INT64_MAX)
        return ICE_PARSED_NOTHING;
    *out = (int64_t)ticks;
    return loose || (!nanos && moment->nanos % 1000) ? ICE_PARSED_LOOSELY : ICE_PARSED_EXACTLY;
}

ice_parsed ice_temporal_parse(int64_t *out, const ice_type *type, ice_slice text,
                              const ice_zone *zone)
{
    ice_cursor in = ice_cursor_of(text);
    ice_moment moment = {0};

    if (type->kind == ICE_TYPE_TIME) {
        ice_moment_read_clock(&moment, &in);
        if (in.bad || ice_cursor_left(&in) || text.len < 3)
            return ICE_PARSED_NOTHING;
    } else if (!read_date(&moment, &in)) {
        return ICE_PARSED_NOTHING;
    } else if (!read_time(&moment, &in)) {
        /* Spark ignores whatever follows a date. */
        if (type->kind != ICE_TYPE_DATE)
            return ICE_PARSED_NOTHING;
        moment.loose = true;
    }
    return ice_moment_value(out, &moment, type, zone);
}

/* Spreads the last three pairs of eight digits over "..-..-..". */
static uint8_t *write_three_pairs(uint8_t *to, uint64_t digits, uint64_t separator)
{
    uint64_t text = (digits >> 16 & 0xffff) | separator << 16 | (digits >> 32 & 0xffff) << 24 |
                    separator << 40 | digits >> 48 << 48;
    memcpy(to, &text, sizeof(text));
    return to + sizeof(text);
}

/* A year has at most six digits in a timestamp, and seven in a date. */
static uint8_t *write_date(uint8_t *to, int64_t days)
{
    ice_date date = ice_date_from_days(days);
    int year = abs(date.year);
    uint64_t digits =
        ice_eight_digits((uint32_t)(year % 10000 * 10000 + date.month * 100 + date.day));

    if (date.year < 0 || date.year > 9999)
        *to++ = date.year < 0 ? '-' : '+';
    if (year > 9999)
        to = ice_integer_write(to, year / 10000);
    memcpy(to, &digits, 2);
    return write_three_pairs(to + 2, digits, '-');
}

static inline uint8_t *write_clock(uint8_t *to, uint32_t second, uint32_t nanos)
{
    uint32_t clock = second / 3600 * 10000 + second / 60 % 60 * 100 + second % 60;

    to = write_three_pairs(to, ice_eight_digits(clock), ':');
    if (!nanos)
        return to;
    uint64_t digits = ice_eight_digits(nanos / 10);
    to[0] = '.';
    memcpy(to + 1, &digits, sizeof(digits));
    to[9] = (uint8_t)('0' + nanos % 10);
    return to + (nanos % 10 ? 10 : 9 - (size_t)__builtin_clzll(digits ^ ICE_EIGHT_ZEROS) / 8);
}

static uint8_t *write_offset(uint8_t *to, int32_t seconds)
{
    *to++ = seconds == 0 ? 'Z' : seconds < 0 ? '-' : '+';
    if (seconds == 0)
        return to;
    return write_clock(to, (uint32_t)abs(seconds), 0) - (seconds % 60 ? 0 : strlen(":00"));
}

uint8_t *ice_timestamp_write(uint8_t *to, ice_timestamp_writer *writer, int64_t value)
{
    /* Division by a constant is several times faster. */
    bool has_nanos = ice_type_has_nanos(writer->type), has_zone = ice_type_has_zone(writer->type);
    int64_t seconds = has_nanos ? ice_floor_div(value, NANOS_PER_SECOND)
                                : ice_floor_div(value, ICE_MICROS_PER_SECOND);
    int64_t nanos = has_nanos ? ice_floor_mod(value, NANOS_PER_SECOND)
                              : ice_floor_mod(value, ICE_MICROS_PER_SECOND) * 1000;
    int32_t offset = has_zone ? ice_zone_offset(writer->zone, seconds) : 0;
    int64_t day = ice_floor_div(seconds + offset, SECONDS_PER_DAY);

    if (writer->type->kind != ICE_TYPE_TIME && (day != writer->day || !writer->day_len)) {
        uint8_t *end = write_date(writer->day_text, day);
        *end++ = writer->portable ? 'T' : ' ';
        writer->day = day;
        writer->day_len = (size_t)(end - writer->day_text);
    }
    memcpy(to, writer->day_text, sizeof(writer->day_text));
    to = write_clock(to + writer->day_len, (uint32_t)(seconds + offset - day * SECONDS_PER_DAY),
                     (uint32_t)nanos);
    return has_zone && writer->portable ? write_offset(to, offset) : to;
}

void ice_temporal_format(ice_buf *out, const ice_type *type, int64_t value, const ice_zone *zone)
{
    uint8_t *to = ice_buf_reserve(out, ICE_TIMESTAMP_ROOM);

    if (!to)
        return;
    to = type->kind == ICE_TYPE_DATE
             ? write_date(to, value)
             : ice_timestamp_write(to, &(ice_timestamp_writer){type, .zone = zone}, value);
    out->len = (size_t)(to - out->data);
}
