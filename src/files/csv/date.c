#include "files/csv/date.h"

#include <strings.h>

#include "column/pattern_walk.h"

#define NOON (12 * 3600)

/* The position, from 1, of the name that is next in the text, whole or as three letters. */
static int read_name(ice_cursor *in, const char *const *names, size_t count)
{
    size_t len = 0;

    while (len < ice_cursor_left(in) && ice_is_letter(in->at[len]))
        len++;
    for (size_t i = 0; len >= 2 && i < count; i++) {
        if ((len == 3 || len == strlen(names[i])) &&
            strncasecmp(names[i], (const char *)in->at, len) == 0) {
            in->at += len;
            return (int)i + 1;
        }
    }
    ice_cursor_fail(in);
    return 0;
}

static void read_half_of_day(ice_moment *moment, ice_cursor *in)
{
    static const char *const halves[] = {"AM", "PM"};
    bool afternoon = read_name(in, halves, ICE_COUNT(halves)) == 2;

    if (moment->second >= NOON + 3600)
        ice_cursor_fail(in);
    moment->second = moment->second % NOON + (afternoon ? NOON : 0);
}

static void read_clock(ice_moment *moment, ice_cursor *in)
{
    const uint8_t *start = in->at;

    ice_moment_read_clock(moment, in);
    if (in->at - start < 3)
        ice_cursor_fail(in);
    if (in->at - start >= 7 && !moment->nanos && ice_cursor_skip(in, ','))
        ice_moment_read_fraction(moment, in);

    ice_cursor ahead = *in;
    ice_moment shifted = *moment;
    ice_cursor_skip(&ahead, ' ');
    read_half_of_day(&shifted, &ahead);
    if (!ahead.bad) {
        *in = ahead;
        *moment = shifted;
    }
}

bool ice_clock_read(ice_moment *out, ice_slice text)
{
    ice_cursor in = ice_cursor_of(text);

    *out = (ice_moment){0};
    read_clock(out, &in);
    return !in.bad && !ice_cursor_left(&in);
}

static void read_clock_part(ice_moment *moment, ice_cursor *in, int unit, int highest)
{
    int value = ice_digits_read(in, 1, 2);
    if (value > highest)
        ice_cursor_fail(in);
    moment->second += value * unit;
    moment->has_time = true;
}

/* One run of a pattern's letter. `packed` says that digits follow with nothing between. */
static void read_part(ice_moment *moment, ice_cursor *in, char letter, size_t count, bool packed)
{
    static const char *const months[] = {"January",   "February", "March",    "April",
                                         "May",       "June",     "July",     "August",
                                         "September", "October",  "November", "December"};
    static const char *const weekdays[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                           "Friday", "Saturday", "Sunday"};
    int fewest = packed ? 2 : 1;

    switch (letter) {
    case 'y':
        moment->date.year =
            count == 2 ? 2000 + ice_digits_read(in, 2, 2) : ice_digits_read(in, 4, 4);
        break;
    case 'M':
        moment->date.month =
            count > 2 ? read_name(in, months, ICE_COUNT(months)) : ice_digits_read(in, fewest, 2);
        break;
    case 'd':
        moment->date.day = ice_digits_read(in, fewest, 2);
        break;
    case 'E':
        read_name(in, weekdays, ICE_COUNT(weekdays));
        break;
    case 'H':
    case 'h':
        read_clock_part(moment, in, 3600, letter == 'H' ? 23 : 12);
        break;
    case 'm':
    case 's':
        read_clock_part(moment, in, letter == 'm' ? 60 : 1, 59);
        break;
    case 'S':
        ice_moment_read_fraction(moment, in);
        break;
    case 'a':
        read_half_of_day(moment, in);
        break;
    default:
        ice_moment_read_zone(moment, in);
    }
}

/* What may follow a pattern that has no time, or no zone. */
static void read_rest(ice_moment *moment, ice_cursor *in)
{
    if (!moment->has_time && ice_cursor_left(in)) {
        ice_cursor_skip(in, ',');
        if (!ice_cursor_skip(in, ' ') && !ice_cursor_skip(in, 'T') && !ice_cursor_skip(in, ':'))
            ice_cursor_fail(in);
        read_clock(moment, in);
    }
    ice_moment_read_zone(moment, in);
}

static bool matches(ice_moment *out, ice_slice text, const char *pattern)
{
    ice_cursor in = ice_cursor_of(text);
    ice_pattern_walk walk = {ice_cursor_of(ice_slice_of(pattern)), false};
    bool packed = false;

    *out = (ice_moment){0};
    for (ice_pattern_piece next; !in.bad;) {
        /* One pattern serves a file's dates and its timestamps. */
        if (!ice_cursor_left(&in) && !out->has_time && !strpbrk((const char *)walk.rest.at, "yMd"))
            break;
        if (!ice_pattern_next(&next, &walk))
            break;
        if (next.width) {
            bool more = ice_is_letter(*walk.rest.at);
            read_part(out, &in, (char)next.byte, next.width, packed || more);
            packed = more;
        } else if (!ice_cursor_skip(&in, (char)next.byte)) {
            return false;
        }
    }
    read_rest(out, &in);
    return !in.bad;
}

ice_status ice_date_pattern_check(const char *pattern, ice_error *err)
{
    bool seen[128] = {false};
    ice_pattern_walk walk = {ice_cursor_of(ice_slice_of(pattern)), false};
    bool known = !strchr(pattern, '%');

    for (ice_pattern_piece next; known && ice_pattern_next(&next, &walk);) {
        if (!next.width)
            continue;
        known = strchr("yMdEHhmsSaXxZzV", next.byte) && !seen[next.byte];
        seen[next.byte] = true;
    }
    if (known && !walk.quoted && seen['y'] && seen['M'] && seen['d'] && seen['h'] == seen['a'] &&
        !(seen['h'] && seen['H']))
        return ICE_OK;
    return ice_error_set(err, ICE_INVALID,
                         "'%s' is not a date format. Write it as in Spark, such as dd/MM/yyyy or "
                         "'M/d/yy h:mm a': y, M and d once each, then perhaps H (or h with a), m, "
                         "s, S and a zone's X",
                         ice_text_excerpt(ice_slice_of(pattern)).text);
}

/* Two numbers and a year: 25/12/2024 and 12/25/2024 are clear, and 01/02/2024 is not. */
static ice_date_form read_either_way(ice_moment *out, ice_slice text)
{
    if (!matches(out, text, "d.M.y") && !matches(out, text, "d/M/y") &&
        !matches(out, text, "d-M-y"))
        return ICE_DATE_NONE;
    ice_date date = out->date;
    if (date.month > 12)
        out->date = (ice_date){date.year, date.day, date.month};
    else if (date.day <= 12 && date.day != date.month)
        return ICE_DATE_AMBIGUOUS;
    return ICE_DATE_CLEAR;
}

ice_date_form ice_date_read(ice_moment *out, ice_slice text, const char *pattern)
{
    static const char *const clear[] = {
        "y/M/d",   "y-M-d",    "d-MMM-y",    "d MMM y",     "d/MMM/y",   "MMM d, y",
        "MMM d y", "y. M. d.", "E, d MMM y", "E, MMM d, y", "y年M月d日", "y년 M월 d일",
    };
    static const char *const numberlike[] = {"y.M.d", "y.M.d.", "yMd"};

    if (pattern && matches(out, text, pattern))
        return ICE_DATE_CLEAR;
    if (ice_moment_parse(out, text) && (!out->loose || out->has_time))
        return text.data[4] == '-' ? ICE_DATE_CLEAR : ICE_DATE_NUMBERLIKE;
    for (size_t i = 0; i < ICE_COUNT(numberlike); i++)
        if (matches(out, text, numberlike[i]))
            return out->has_time ? ICE_DATE_CLEAR : ICE_DATE_NUMBERLIKE;
    for (size_t i = 0; i < ICE_COUNT(clear); i++)
        if (matches(out, text, clear[i]))
            return ICE_DATE_CLEAR;
    return pattern ? ICE_DATE_NONE : read_either_way(out, text);
}
