/* Functions of dates and times. */
#include <strings.h>

#include "base/calendar.h"
#include "base/zone.h"
#include "expr/function.h"
#include "expr/time_pattern.h"

typedef enum unit {
    YEAR,
    QUARTER,
    MONTH,
    WEEK,
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    DAY_OF_WEEK, /* from Sunday as 1 */
    WEEKDAY,     /* from Monday as 0 */
    DAY_OF_YEAR,
    NO_UNIT,
} unit;

static const int64_t micros_in[] = {
    [DAY] = ICE_MICROS_PER_DAY,
    [HOUR] = ICE_MICROS_PER_HOUR,
    [MINUTE] = 60 * ICE_MICROS_PER_SECOND,
    [SECOND] = ICE_MICROS_PER_SECOND,
};

static int64_t weekday_of(int64_t days)
{
    return ice_floor_mod(days + 3, 7);
}

/* The first day of the year, quarter, month or week that has this day. */
static int64_t start_of(unit period, int64_t days)
{
    ice_date date = ice_date_from_days(days);

    if (period == WEEK)
        return days - weekday_of(days);
    date.day = 1;
    date.month -= (date.month - 1) % (period == YEAR ? 12 : period == QUARTER ? 3 : 1);
    return ice_date_to_days(date);
}

static int64_t date_part(unit part, int64_t days)
{
    int64_t thursday = days - weekday_of(days) + 3;

    switch (part) {
    case YEAR:
        return ice_date_from_days(days).year;
    case QUARTER:
        return (ice_date_from_days(days).month + 2) / 3;
    case MONTH:
        return ice_date_from_days(days).month;
    case WEEK:
        return (thursday - start_of(YEAR, thursday)) / 7 + 1;
    case DAY_OF_WEEK:
        return weekday_of(days + 1) + 1;
    case WEEKDAY:
        return weekday_of(days);
    case DAY_OF_YEAR:
        return days - start_of(YEAR, days) + 1;
    default:
        return ice_date_from_days(days).day;
    }
}

static ice_value apply_date_part(ice_call *call)
{
    return ice_integer_value(date_part((unit)call->expr->function->variant, call->args[0].integer));
}

static ice_value apply_clock_part(ice_call *call)
{
    int64_t second =
        ice_floor_mod(call->args[0].integer, ICE_MICROS_PER_DAY) / ICE_MICROS_PER_SECOND;
    int part = call->expr->function->variant;
    return ice_integer_value(part == HOUR ? second / 3600
                                          : (part == MINUTE ? second / 60 : second) % 60);
}

static ice_value date_value(int64_t days)
{
    return days < INT32_MIN || days > INT32_MAX ? ICE_NULL_VALUE : ice_integer_value(days);
}

/* The variant is the sign of the second argument. */
static ice_value apply_day_sum(ice_call *call)
{
    return ice_integer_value(
        (int32_t)(call->args[0].integer + call->expr->function->variant * call->args[1].integer));
}

static int64_t add_months(int64_t days, int64_t months)
{
    ice_date date = ice_date_from_days(days);

    months += date.month - 1;
    date.year += (int)ice_floor_div(months, 12);
    date.month = (int)ice_floor_mod(months, 12) + 1;
    date.day = ICE_MIN(date.day, ice_days_in_month(date.year, date.month));
    return ice_date_to_days(date);
}

static ice_value apply_add_months(ice_call *call)
{
    return date_value(add_months(call->args[0].integer, call->args[1].integer));
}

static ice_value apply_last_day(ice_call *call)
{
    return date_value(add_months(start_of(MONTH, call->args[0].integer), 1) - 1);
}

static ice_value apply_make_date(ice_call *call)
{
    ice_date date = {(int)call->args[0].integer, (int)call->args[1].integer,
                     (int)call->args[2].integer};

    if (llabs(call->args[0].integer) > 6000000 || date.month < 1 || date.month > 12 ||
        date.day < 1 || date.day > ice_days_in_month(date.year, date.month))
        return ICE_NULL_VALUE;
    return date_value(ice_date_to_days(date));
}

/* Moves an instant by `change` on the wall clock. If the new reading occurs twice, the offset that
 * the instant had decides, as in Java. */
static ice_value move_on_clock(const ice_zone *zone, int64_t instant, ice_int128 change)
{
    int64_t offset = ice_zone_offset(zone, ice_floor_div(instant, ICE_MICROS_PER_SECOND));
    ice_int128 moved = instant + change, local = moved + (ice_int128)offset * ICE_MICROS_PER_SECOND;

    if (moved != (int64_t)moved || local != (int64_t)local)
        return ICE_NULL_VALUE;
    if (ice_zone_offset(zone, ice_floor_div((int64_t)moved, ICE_MICROS_PER_SECOND)) == offset)
        return ice_integer_value((int64_t)moved);
    return ice_zone_to_utc(&instant, zone, (int64_t)local, ICE_MICROS_PER_SECOND)
               ? ice_integer_value(instant)
               : ICE_NULL_VALUE;
}

/* Months and whole days move the wall clock; the rest is elapsed time. */
static ice_value apply_shift(ice_call *call)
{
    const ice_zone *zone = ice_type_has_zone(call->expr->type) ? call->expr->zone : NULL;
    int64_t from = call->args[0].integer, months = call->args[1].integer, local = 0;
    int64_t whole_days = call->args[2].integer / ICE_MICROS_PER_DAY;

    if (call->expr->type->kind == ICE_TYPE_DATE)
        return date_value(add_months(from, months) + whole_days);
    if (!ice_zone_to_local(&local, zone, from, ICE_MICROS_PER_SECOND))
        return ICE_NULL_VALUE;
    int64_t day = ice_floor_div(local, ICE_MICROS_PER_DAY);
    ice_value moved = move_on_clock(
        zone, from, (ice_int128)(add_months(day, months) + whole_days - day) * ICE_MICROS_PER_DAY);
    moved.is_null |= __builtin_add_overflow(
        moved.integer, call->args[2].integer % ICE_MICROS_PER_DAY, &moved.integer);
    return moved;
}

static ice_status bind_shift(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    const ice_type *type = site->args[0]->type;

    if (ice_type_has_nanos(type) || (!ice_type_is_dated(type) && type->kind != ICE_TYPE_STRING &&
                                     type->kind != ICE_TYPE_UNKNOWN))
        return ice_error_at(err, ICE_INVALID, site->node.position,
                            "an interval needs a date or a timestamp in microseconds, not %s",
                            ice_type_name(type).text);
    site->node.type = type;
    if (!ice_type_is_dated(type) ||
        (type->kind == ICE_TYPE_DATE && site->args[2]->value.integer % ICE_MICROS_PER_DAY))
        site->node.type = ice_type_of(ICE_TYPE_TIMESTAMPTZ);
    ICE_CHECK(ice_bind_coerce(&site->args[0], site->binder, site->node.type, err));
    ICE_CHECK(ice_bind_finish(out, site, err));
    return type->kind == ICE_TYPE_STRING ? ice_bind_coerce(out, site->binder, type, err) : ICE_OK;
}

static unit find_unit(ice_slice name)
{
    static const struct {
        const char *name;
        unit meaning;
    } names[] = {{"year", YEAR},    {"yyyy", YEAR}, {"yy", YEAR},       {"quarter", QUARTER},
                 {"month", MONTH},  {"mon", MONTH}, {"mm", MONTH},      {"week", WEEK},
                 {"day", DAY},      {"dd", DAY},    {"minute", MINUTE}, {"hour", HOUR},
                 {"second", SECOND}};
    for (size_t i = 0; i < ICE_COUNT(names); i++) {
        if (name.len == strlen(names[i].name) &&
            strncasecmp((const char *)name.data, names[i].name, name.len) == 0)
            return names[i].meaning;
    }
    return NO_UNIT;
}

static ice_value apply_trunc(ice_call *call)
{
    unit period = find_unit(call->args[1].bytes);
    return period <= WEEK ? date_value(start_of(period, call->args[0].integer)) : ICE_NULL_VALUE;
}

static ice_value apply_date_trunc(ice_call *call)
{
    const ice_zone *zone = call->expr->zone;
    unit period = find_unit(call->args[0].bytes);
    int64_t instant = call->args[1].integer, local = 0;

    if (period == NO_UNIT || !ice_zone_to_local(&local, zone, instant, ICE_MICROS_PER_SECOND))
        return ICE_NULL_VALUE;
    if (period >= DAY)
        return move_on_clock(zone, instant, -ice_floor_mod(local, micros_in[period]));
    if (__builtin_mul_overflow(start_of(period, ice_floor_div(local, ICE_MICROS_PER_DAY)),
                               ICE_MICROS_PER_DAY, &local) ||
        !ice_zone_to_utc(&instant, zone, local, ICE_MICROS_PER_SECOND))
        return ICE_NULL_VALUE;
    return ice_integer_value(instant);
}

static ice_status bind_now(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    ICE_CHECK(ice_bind_literal(out, site->binder, ice_type_of(ICE_TYPE_TIMESTAMPTZ),
                               ice_integer_value(site->binder->env.now_micros), site->node.position,
                               err));
    return ice_bind_coerce(out, site->binder, site->node.type, err);
}

/* A pattern, if there is one, is the second argument. */
static ice_slice pattern_of(const ice_call *call)
{
    return call->expr->arg_count > 1 ? call->args[1].bytes : ice_slice_of("yyyy-MM-dd HH:mm:ss");
}

static ice_status bind_with_pattern(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    const ice_expr *pattern = site->arg_count > 1 ? site->args[1] : NULL;

    if (pattern && (!ice_expr_is_text_literal(pattern) ||
                    !ice_time_pattern_is_supported(pattern->value.bytes)))
        return ice_error_at(err, ICE_UNSUPPORTED, pattern->position,
                            "a pattern must be a constant made of " ICE_TIME_PATTERN_FIELDS);
    return ice_bind_finish(out, site, err);
}

/* The variant is the microseconds in one unit of the first argument. */
static ice_value apply_format(ice_call *call)
{
    int64_t local = 0;

    if (__builtin_mul_overflow(call->args[0].integer, call->expr->function->variant, &local) ||
        !ice_zone_to_local(&local, call->expr->zone, local, ICE_MICROS_PER_SECOND))
        return ICE_NULL_VALUE;
    ice_time_pattern_format(call->scratch, pattern_of(call), local);
    return ice_call_text(call);
}

/* Yields the call's type: an instant, a date, or seconds. */
static ice_value apply_parse(ice_call *call)
{
    int64_t time = call->args[0].integer;
    ice_type_kind to = call->expr->type->kind;

    if (call->expr->args[0]->type->kind == ICE_TYPE_STRING) {
        if (!ice_time_pattern_parse(&time, pattern_of(call), call->args[0].bytes))
            return ICE_NULL_VALUE;
        if (to == ICE_TYPE_DATE)
            return ice_integer_value(ice_floor_div(time, ICE_MICROS_PER_DAY));
        if (!ice_zone_to_utc(&time, call->expr->zone, time, ICE_MICROS_PER_SECOND))
            return ICE_NULL_VALUE;
    }
    return ice_integer_value(to == ICE_TYPE_LONG ? time / ICE_MICROS_PER_SECOND : time);
}

/* Without a pattern, or without text to read, these are casts. */
static ice_status bind_to_time(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    if (site->arg_count > 1 && site->args[0]->type->kind == ICE_TYPE_STRING)
        return bind_with_pattern(out, site, err);
    return ice_bind_call(out, site->binder,
                         site->node.type->kind == ICE_TYPE_DATE ? "date" : "timestamp", site->args,
                         1, site->node.position, err);
}

static ice_status bind_unix_timestamp(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    const ice_expr *now = NULL;

    if (site->arg_count == 0) {
        ICE_CHECK(ice_bind_call(&now, site->binder, "now", NULL, 0, site->node.position, err));
        return ice_bind_node(out, site->binder, &site->node, &now, 1, err);
    }
    if (site->args[0]->type->kind != ICE_TYPE_STRING)
        ICE_CHECK(
            ice_bind_coerce(&site->args[0], site->binder, ice_type_of(ICE_TYPE_TIMESTAMPTZ), err));
    return bind_with_pattern(out, site, err);
}

const ice_function ice_time_functions[] = {
    {"current_date", ":D", .bind = bind_now},
    {"curdate", ":D", .bind = bind_now},
    {"current_timestamp", ":Z", .bind = bind_now},
    {"now", ":Z", .bind = bind_now},
    {"year", "D:i", apply_date_part, .variant = YEAR, .ascends = true},
    {"quarter", "D:i", apply_date_part, .variant = QUARTER},
    {"month", "D:i", apply_date_part, .variant = MONTH},
    {"weekofyear", "D:i", apply_date_part, .variant = WEEK},
    {"day", "D:i", apply_date_part, .variant = DAY},
    {"dayofmonth", "D:i", apply_date_part, .variant = DAY},
    {"dayofweek", "D:i", apply_date_part, .variant = DAY_OF_WEEK},
    {"weekday", "D:i", apply_date_part, .variant = WEEKDAY},
    {"dayofyear", "D:i", apply_date_part, .variant = DAY_OF_YEAR},
    {"hour", "T:i", apply_clock_part, .variant = HOUR},
    {"minute", "T:i", apply_clock_part, .variant = MINUTE},
    {"second", "T:i", apply_clock_part, .variant = SECOND},
    {"date_add", "Di:D", apply_day_sum, .variant = 1},
    {"date_sub", "Di:D", apply_day_sum, .variant = -1},
    {"datediff", "DD:i", apply_day_sum, .variant = -1},
    {"add_months", "Di:D", .apply = apply_add_months},
    {"last_day", "D:D", .apply = apply_last_day},
    {"make_date", "iii:D", .apply = apply_make_date},
    {"+ INTERVAL", "*il:*", apply_shift, .bind = bind_shift},
    {"trunc", "Ds:D", .apply = apply_trunc},
    {"date_trunc", "sZ:Z", .apply = apply_date_trunc},
    {"date_format", "Zs:s", apply_format, bind_with_pattern, .variant = 1},
    {"from_unixtime", "l?s:s", apply_format, bind_with_pattern, .variant = ICE_MICROS_PER_SECOND},
    {"to_date", "*?s:D", apply_parse, .bind = bind_to_time},
    {"to_timestamp", "*?s:Z", apply_parse, .bind = bind_to_time},
    {"unix_timestamp", "?*s:l", apply_parse, .bind = bind_unix_timestamp},
    {0},
};
