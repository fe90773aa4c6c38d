#include "expr/time_pattern.h"

#include <stdlib.h>

#include "column/pattern_walk.h"
#include "column/text_time.h"

static const char letters[] = "yMdHmsS";

enum {
    YEAR,
    MONTH,
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    MICROS,
    PLAIN,
    UNKNOWN,
};

typedef struct piece {
    int field;
    int width;
    uint8_t byte;
} piece;

static bool next_piece(piece *out, ice_pattern_walk *pattern)
{
    ice_pattern_piece next;

    if (!ice_pattern_next(&next, pattern))
        return false;
    const char *letter = next.width ? strchr(letters, next.byte) : NULL;
    bool reserved = next.width || (!pattern->quoted && next.byte && strchr("[]{}#", next.byte));
    *out = (piece){letter     ? (int)(letter - letters)
                   : reserved ? UNKNOWN
                              : PLAIN,
                   (int)ICE_MIN(next.width, 9), next.byte};
    return true;
}

bool ice_time_pattern_is_supported(ice_slice pattern)
{
    ice_pattern_walk at = {ice_cursor_of(pattern), false};

    for (piece next; next_piece(&next, &at);) {
        if (next.field == YEAR
                ? next.width != 2 && next.width != 4
                : next.field == UNKNOWN || next.width > (next.field == MICROS ? 6 : 2))
            return false;
    }
    return !at.quoted;
}

static int micros_per_digit(int digits)
{
    return (int)ice_decimal_power(6 - digits);
}

void ice_time_pattern_format(ice_buf *out, ice_slice pattern, int64_t local)
{
    ice_date date = ice_date_from_days(ice_floor_div(local, ICE_MICROS_PER_DAY));
    int second = (int)(ice_floor_mod(local, ICE_MICROS_PER_DAY) / ICE_MICROS_PER_SECOND);
    const int values[] = {date.year,
                          date.month,
                          date.day,
                          second / 3600,
                          second / 60 % 60,
                          second % 60,
                          (int)ice_floor_mod(local, ICE_MICROS_PER_SECOND)};
    ice_pattern_walk at = {ice_cursor_of(pattern), false};

    for (piece next; next_piece(&next, &at);) {
        if (next.field >= PLAIN) {
            ice_buf_putc(out, next.byte);
            continue;
        }
        int value = values[next.field];
        if (next.field == YEAR && next.width == 2)
            value = abs(value) % 100;
        else if (next.field == MICROS)
            value /= micros_per_digit(next.width);
        ice_buf_printf(out, next.field == YEAR && value > 9999 ? "%+.*d" : "%.*d", next.width,
                       value);
    }
}

static int read_field(ice_cursor *in, piece next)
{
    const uint8_t *start = in->at;

    if (next.field == MICROS) {
        int value = ice_digits_read(in, 1, next.width);
        return in->bad ? 0 : value * micros_per_digit((int)(in->at - start));
    }
    int value = ice_digits_read(in, next.width, ICE_MAX(next.width, 2));
    return next.field == YEAR && next.width == 2 ? 2000 + value : value;
}

bool ice_time_pattern_parse(int64_t *out, ice_slice pattern, ice_slice text)
{
    int values[PLAIN] = {1970, 1, 1};
    ice_pattern_walk at = {ice_cursor_of(pattern), false};
    ice_cursor in = ice_cursor_of(text);

    for (piece next; next_piece(&next, &at);) {
        if (next.field < PLAIN)
            values[next.field] = read_field(&in, next);
        else if (!ice_cursor_skip(&in, (char)next.byte))
            return false;
    }
    ice_date date = {values[YEAR], values[MONTH], values[DAY]};
    if (in.bad || ice_cursor_left(&in) || date.month < 1 || date.month > 12 || date.day < 1 ||
        date.day > ice_days_in_month(date.year, date.month) || values[HOUR] > 23 ||
        values[MINUTE] > 59 || values[SECOND] > 59)
        return false;
    *out = ice_date_to_days(date) * ICE_MICROS_PER_DAY +
           ((values[HOUR] * 60 + values[MINUTE]) * 60 + values[SECOND]) * ICE_MICROS_PER_SECOND +
           values[MICROS];
    return true;
}
