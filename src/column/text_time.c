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

static void put_pair(ice_buf *out, char separator, int64_t value)
{
    const char text[] = {separator, (char)('0' + value / 10), (char)('0' + value % 10)};
    ice_buf_append(out, text + !separator, sizeof(text) - !separator);
}

static void format_date(ice_buf *out, int64_t days)
{
    ice_date date = ice_date_from_days(days);
    int year = abs(date.year);

    if (date.year < 0 || date.year > 9999)
        ice_buf_putc(out, date.year < 0 ? '-' : '+');
    if (year > 9999)
        ice_integer_format(out, year / 100);
    else
        put_pair(out, 0, year / 100);
    put_pair(out, 0, year % 100);
    put_pair(out, '-', date.month);
    put_pair(out, '-', date.day);
}

static void format_clock(ice_buf *out, char separator, int64_t second, int64_t nanos)
{
    char fraction[10] = ".";
    size_t len = sizeof(fraction);

    put_pair(out, separator, second / 3600);
    put_pair(out, ':', second / 60 % 60);
    put_pair(out, ':', second % 60);
    if (!nanos)
        return;
    for (size_t i = len - 1; i > 0; i--, nanos /= 10)
        fraction[i] = (char)('0' + nanos % 10);
    while (fraction[len - 1] == '0')
        len--;
    ice_buf_append(out, fraction, len);
}

void ice_temporal_format(ice_buf *out, const ice_type *type, int64_t value, const ice_zone *zone)
{
    if (type->kind == ICE_TYPE_DATE) {
        format_date(out, value);
        return;
    }
    int64_t per_second = ice_ticks_per_second(type);
    int64_t seconds = ice_floor_div(value, per_second);
    int64_t nanos = ice_floor_mod(value, per_second) * (NANOS_PER_SECOND / per_second);
    if (ice_type_has_zone(type))
        seconds += ice_zone_offset(zone, seconds);
    if (type->kind != ICE_TYPE_TIME)
        format_date(out, ice_floor_div(seconds, SECONDS_PER_DAY));
    format_clock(out, type->kind == ICE_TYPE_TIME ? 0 : ' ',
                 ice_floor_mod(seconds, SECONDS_PER_DAY), nanos);
}

void ice_offset_format(ice_buf *out, int32_t seconds)
{
    int size = abs(seconds);
    if (!size) {
        ice_buf_putc(out, 'Z');
        return;
    }
    put_pair(out, seconds < 0 ? '-' : '+', size / 3600);
    put_pair(out, ':', size / 60 % 60);
    if (size % 60)
        put_pair(out, ':', size % 60);
}
