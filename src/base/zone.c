#include "base/zone.h"

#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/calendar.h"
#include "base/cursor.h"
#include "base/map.h"

#define HOUR 3600
#define DAY INT64_C(86400)
#define MAX_OFFSET (26 * HOUR)
#define MAX_FILE_BYTES (1 << 20)
#define MAX_NAME_BYTES 100
/* Dates and weekdays repeat every 400 years, so one cycle of a yearly rule covers all time. */
#define CYCLE_YEARS 400
#define CYCLE_SECONDS (146097 * DAY)

typedef struct transition {
    int64_t at;
    int32_t offset; /* from then on */
} transition;

struct ice_zone {
    const char *name;
    int32_t first_offset;
    ICE_VEC(transition) transitions;
    bool repeats;
    int64_t cycle_start;
};

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static ice_map cache; /* by name, with "" for the system's zone */

/* The rule that ends a zone file, in POSIX's notation: EST5EDT,M3.2.0,M11.1.0. */

typedef struct rule_day {
    char form; /* M: month, week and weekday; J: day from 1 without 29 February; 0: day from 0 */
    int month;
    int week;
    int day;
    int32_t time;
} rule_day;

static bool skip(ice_cursor *in, char expected)
{
    bool found = in->at < in->end && *in->at == (uint8_t)expected;
    in->at += found;
    return found;
}

static int read_number(ice_cursor *in, int lowest, int highest)
{
    const uint8_t *start = in->at;
    int value = 0;
    while (in->at < in->end && isdigit(*in->at) && value <= highest)
        value = value * 10 + (*in->at++ - '0');
    if (in->at > start && value >= lowest && value <= highest)
        return value;
    ice_cursor_fail(in);
    return lowest;
}

static int32_t read_duration(ice_cursor *in, int max_hours)
{
    int sign = !skip(in, '+') && skip(in, '-') ? -1 : 1;
    int32_t seconds = read_number(in, 0, max_hours) * HOUR;
    for (int unit = 60; unit && skip(in, ':'); unit /= 60)
        seconds += read_number(in, 0, 59) * unit;
    return sign * seconds;
}

static void skip_abbreviation(ice_cursor *in)
{
    const uint8_t *start = in->at;
    bool quoted = skip(in, '<');
    while (in->at < in->end && (quoted ? *in->at != '>' : isalpha(*in->at)))
        in->at++;
    if (in->at - start < 3 || (quoted && !skip(in, '>')))
        ice_cursor_fail(in);
}

static rule_day read_rule_day(ice_cursor *in)
{
    rule_day rule = {.time = 2 * HOUR};
    if (!skip(in, ','))
        ice_cursor_fail(in);
    if (skip(in, 'M')) {
        rule.form = 'M';
        rule.month = read_number(in, 1, 12);
        skip(in, '.');
        rule.week = read_number(in, 1, 5);
        skip(in, '.');
        rule.day = read_number(in, 0, 6);
    } else {
        rule.form = skip(in, 'J') ? 'J' : 0;
        rule.day = read_number(in, 0, 365);
    }
    if (skip(in, '/'))
        rule.time = read_duration(in, 167);
    return rule;
}

static int64_t rule_local_time(const rule_day *rule, int year)
{
    int64_t days = ice_date_to_days((ice_date){year, rule->form == 'M' ? rule->month : 1, 1});
    if (rule->form == 'M') {
        int64_t day = ice_floor_mod(rule->day - (days + 4), 7) + INT64_C(7) * (rule->week - 1);
        days += day < ice_days_in_month(year, rule->month) ? day : day - 7;
    } else if (rule->form == 'J') {
        days += rule->day - (rule->day < 60 || ice_days_in_month(year, 2) == 28);
    } else {
        days += rule->day;
    }
    return days * DAY + rule->time;
}

static bool add_if_later(ice_zone *zone, transition next)
{
    size_t count = zone->transitions.count;
    if (count && next.at == zone->transitions.items[count - 1].at)
        zone->transitions.items[count - 1] = next;
    else if (!count || next.at > zone->transitions.items[count - 1].at)
        return ICE_VEC_PUSH(&zone->transitions, next);
    return true;
}

static ice_status apply_rule(ice_zone *zone, ice_cursor in)
{
    size_t count = zone->transitions.count;
    skip_abbreviation(&in);
    int32_t standard = -read_duration(&in, 24);
    if (!count)
        zone->first_offset = standard;
    if (!ice_cursor_left(&in))
        return in.bad ? ICE_INVALID : ICE_OK;
    skip_abbreviation(&in);
    int32_t summer = in.at < in.end && *in.at != ',' ? -read_duration(&in, 24) : standard + HOUR;
    rule_day start = read_rule_day(&in);
    rule_day end = read_rule_day(&in);
    if (in.bad || ice_cursor_left(&in))
        return ICE_INVALID;

    int64_t last = count ? zone->transitions.items[count - 1].at : 0;
    int first_year = ice_date_from_days(ice_floor_div(last, DAY)).year;
    for (int year = first_year; year <= first_year + CYCLE_YEARS + 3; year++) {
        transition on = {rule_local_time(&start, year) - standard, summer};
        transition off = {rule_local_time(&end, year) - summer, standard};
        if (!add_if_later(zone, on.at < off.at ? on : off) ||
            !add_if_later(zone, on.at < off.at ? off : on))
            return ICE_NO_MEMORY;
    }
    zone->repeats = true;
    zone->cycle_start = ice_date_to_days((ice_date){first_year + 2, 1, 1}) * DAY;
    return ICE_OK;
}

/* Zone files, as RFC 8536 describes them. */

static int64_t signed_at(ice_slice bytes, size_t offset, size_t width)
{
    if (offset + width > bytes.len)
        return 0;
    uint64_t value = bytes.data[offset] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < width; i++)
        value = value << 8 | bytes.data[offset + i];
    return (int64_t)value;
}

typedef struct file_block {
    ice_slice times;
    ice_slice type_indexes;
    ice_slice types;
} file_block;

enum {
    TYPE_BYTES = 6
};

static file_block read_block(ice_cursor *in, uint64_t time_width)
{
    enum {
        UTC_FLAGS,
        STANDARD_FLAGS,
        LEAPS,
        TIMES,
        TYPES,
        CHARACTERS,
        COUNTS
    };
    ice_slice header = ice_cursor_take(in, 44);
    uint64_t counts[COUNTS];
    file_block block;

    if (in->bad || memcmp(header.data, "TZif", 4) != 0)
        ice_cursor_fail(in);
    for (size_t i = 0; i < COUNTS; i++)
        counts[i] = (uint32_t)signed_at(header, 20 + 4 * i, 4);
    block.times = ice_cursor_take(in, counts[TIMES] * time_width);
    block.type_indexes = ice_cursor_take(in, counts[TIMES]);
    block.types = ice_cursor_take(in, counts[TYPES] * TYPE_BYTES);
    ice_cursor_take(in, counts[CHARACTERS] + counts[LEAPS] * (time_width + 4) +
                            counts[STANDARD_FLAGS] + counts[UTC_FLAGS]);
    return block;
}

static bool type_offset(int32_t *out, const file_block *block, size_t type)
{
    *out = (int32_t)signed_at(block->types, type * TYPE_BYTES, 4);
    return type * TYPE_BYTES<block->types.len && * out> - MAX_OFFSET && *out < MAX_OFFSET;
}

static ice_status parse_file(ice_zone *zone, ice_slice bytes)
{
    const int64_t far = INT64_C(1) << 40;
    ice_cursor in = ice_cursor_of(bytes);

    read_block(&in, 4);
    file_block block = read_block(&in, 8);
    if (in.bad || !type_offset(&zone->first_offset, &block, 0))
        return ICE_INVALID;
    for (size_t i = 0; i < block.type_indexes.len; i++) {
        transition next = {ICE_MAX(signed_at(block.times, i * 8, 8), -far), 0};
        if (next.at > far || !type_offset(&next.offset, &block, block.type_indexes.data[i]))
            return ICE_INVALID;
        if (!add_if_later(zone, next))
            return ICE_NO_MEMORY;
    }
    if (!skip(&in, '\n') || ice_cursor_left(&in) < 2)
        return ICE_OK;
    in.end--;
    return apply_rule(zone, in);
}

static ice_status load_file(ice_zone *zone, const char *path)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return ICE_NO_FILE;
    uint8_t *bytes = malloc(MAX_FILE_BYTES);
    ice_status rc = ICE_NO_MEMORY;
    if (bytes)
        rc = parse_file(zone, (ice_slice){bytes, fread(bytes, 1, MAX_FILE_BYTES, file)});
    free(bytes);
    (void)fclose(file);
    return rc;
}

/* Names. */

bool ice_zone_parse_offset(int32_t *out, ice_slice text)
{
    static const char *const prefixes[] = {"UTC", "GMT", "UT"};
    ice_cursor in = ice_cursor_of(text);
    int32_t seconds = 0;

    *out = 0;
    if (text.len == 1)
        return text.data[0] == 'Z';
    for (size_t i = 0; i < ICE_COUNT(prefixes) && in.at == text.data; i++) {
        size_t len = strlen(prefixes[i]);
        if (text.len >= len && memcmp(text.data, prefixes[i], len) == 0)
            in.at += len;
    }
    if (!ice_cursor_left(&in))
        return text.len > 0;
    bool west = skip(&in, '-');
    if (!west && !skip(&in, '+'))
        return false;
    for (int unit = HOUR; unit; unit /= 60) {
        ice_cursor part = {in.at, in.at + ICE_MIN(ice_cursor_left(&in), 2), false};
        seconds += read_number(&part, 0, 59) * unit;
        in.at = part.at;
        if (part.bad || seconds > 18 * HOUR)
            return false;
        if (!ice_cursor_left(&in)) {
            *out = west ? -seconds : seconds;
            return true;
        }
        skip(&in, ':');
    }
    return false;
}

static ice_status load_named(ice_zone *zone, const char *name)
{
    /* Java's short names that Spark accepts and that have one meaning. */
    static const char *const aliases[][2] = {
        {"JST", "Asia/Tokyo"}, {"PST", "America/Los_Angeles"},
        {"EST", "-05:00"},     {"MST", "-07:00"},
        {"HST", "-10:00"},     {"Etc/UTC", "UTC"},
    };
    const char *folder = getenv("TZDIR");
    char path[4096];

    for (size_t i = 0; i < ICE_COUNT(aliases); i++)
        if (strcmp(name, aliases[i][0]) == 0)
            name = aliases[i][1];
    if (ice_zone_parse_offset(&zone->first_offset, ice_slice_of(name)))
        return ICE_OK;
    for (const char *at = name; *at; at++)
        if (!isalnum((uint8_t)*at) && !strchr("/_+-", *at))
            return ICE_INVALID;
    int len = snprintf(path, sizeof(path), "%s/%s",
                       folder && *folder ? folder : "/usr/share/zoneinfo", name);
    return len < (int)sizeof(path) ? load_file(zone, path) : ICE_INVALID;
}

static ice_status load_system(ice_zone *zone)
{
    const char *setting = getenv("TZ");
    char *target = setting ? NULL : realpath("/etc/localtime", NULL);
    const char *region = target ? strstr(target, "zoneinfo/") : NULL;
    const char *name = region ? region + strlen("zoneinfo/") : "the system's zone";

    if (setting)
        name = setting + (*setting == ':');
    zone->name = ice_arena_strdup(&cache.keys, *name && (setting || target) ? name : "UTC");
    free(target);
    if (!zone->name)
        return ICE_NO_MEMORY;
    if (setting && *zone->name != '/') {
        ice_status rc = load_named(zone, zone->name);
        if (rc == ICE_OK || rc == ICE_NO_MEMORY)
            return rc;
        return apply_rule(zone, ice_cursor_of(ice_slice_of(zone->name)));
    }
    ice_status rc = load_file(zone, setting ? zone->name : "/etc/localtime");
    return rc == ICE_NO_FILE && !setting ? ICE_OK : rc;
}

static ice_status load_into_cache(const ice_zone **out, const char *name)
{
    ice_zone *zone = calloc(1, sizeof(*zone));
    if (!zone)
        return ICE_NO_MEMORY;
    ice_status rc = name ? load_named(zone, name) : load_system(zone);
    ice_map_entry *entry =
        rc == ICE_OK ? ice_map_insert(&cache, ice_slice_of(name ? name : ""), NULL) : NULL;
    if (!entry) {
        ICE_VEC_CLEAR(&zone->transitions);
        free(zone);
        return rc == ICE_OK ? ICE_NO_MEMORY : rc;
    }
    if (name)
        zone->name = (const char *)entry->key.data;
    *out = entry->value = zone;
    return ICE_OK;
}

ice_status ice_zone_find(const ice_zone **out, const char *name, ice_error *err)
{
    ice_status rc = ICE_INVALID;

    *out = NULL;
    if (!name || (*name && strlen(name) <= MAX_NAME_BYTES)) {
        pthread_mutex_lock(&cache_lock);
        *out = ice_map_get(&cache, ice_slice_of(name ? name : ""));
        rc = *out ? ICE_OK : load_into_cache(out, name);
        pthread_mutex_unlock(&cache_lock);
    }
    if (rc == ICE_OK)
        return ICE_OK;
    if (rc == ICE_NO_MEMORY)
        return ice_error_no_memory(err);
    if (!name)
        return ice_error_set(err, ICE_INVALID,
                             "the system's time zone (TZ, else /etc/localtime) cannot be read; "
                             "name one with --timezone");
    return ice_error_set(err, ICE_INVALID,
                         "unknown time zone '%.100s'; use an offset such as +09:00, or a name "
                         "such as Asia/Seoul from the tzdata package",
                         name);
}

const char *ice_zone_name(const ice_zone *zone)
{
    return zone ? zone->name : "UTC";
}

/* Look-ups. */

static int64_t fold_into_cycle(const ice_zone *zone, int64_t seconds)
{
    if (!zone->repeats || seconds < zone->cycle_start + CYCLE_SECONDS)
        return seconds;
    return zone->cycle_start + (seconds - zone->cycle_start) % CYCLE_SECONDS;
}

/* How many transitions have happened by then. */
static size_t count_until(const ice_zone *zone, int64_t seconds)
{
    size_t low = 0;
    size_t high = zone->transitions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (zone->transitions.items[middle].at <= seconds)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int32_t offset_after(const ice_zone *zone, size_t count)
{
    return count ? zone->transitions.items[count - 1].offset : zone->first_offset;
}

int32_t ice_zone_offset(const ice_zone *zone, int64_t utc_seconds)
{
    return zone ? offset_after(zone, count_until(zone, fold_into_cycle(zone, utc_seconds))) : 0;
}

int32_t ice_zone_local_offset(const ice_zone *zone, int64_t local_seconds)
{
    if (!zone)
        return 0;
    int64_t local = fold_into_cycle(zone, local_seconds);
    size_t count = count_until(zone, local - (int64_t)MAX_OFFSET);
    /* The old offset holds until the clock has passed both ends of the gap or overlap. */
    for (; count < zone->transitions.count; count++) {
        const transition *next = &zone->transitions.items[count];
        if (local < next->at + ICE_MAX(offset_after(zone, count), next->offset))
            break;
    }
    return offset_after(zone, count);
}

bool ice_zone_to_local(int64_t *out, const ice_zone *zone, int64_t utc, int64_t per_second)
{
    int64_t shift = ice_zone_offset(zone, ice_floor_div(utc, per_second)) * per_second;
    return !__builtin_add_overflow(utc, shift, out);
}

bool ice_zone_to_utc(int64_t *out, const ice_zone *zone, int64_t local, int64_t per_second)
{
    int64_t shift = ice_zone_local_offset(zone, ice_floor_div(local, per_second)) * per_second;
    return !__builtin_sub_overflow(local, shift, out);
}
