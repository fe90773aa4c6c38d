/* Which casts exist, and what each does to one value. */
#include "column/cast.h"

#include <math.h>

#include "column/text_number.h"
#include "column/text_time.h"

#define SECONDS_PER_DAY 86400

static bool is_number(const ice_type *type)
{
    return type->kind >= ICE_TYPE_BOOLEAN && type->kind <= ICE_TYPE_DECIMAL;
}

static bool is_moment(const ice_type *type)
{
    return type->kind == ICE_TYPE_DATE || ice_type_is_timestamp(type);
}

static bool is_raw(const ice_type *type)
{
    return type->kind >= ICE_TYPE_UUID && type->kind <= ICE_TYPE_BINARY;
}

static ice_cast_kind classify_numbers(const ice_type *from, const ice_type *to)
{
    bool from_int = from->kind == ICE_TYPE_INT;
    bool widens = false;

    if (to->kind == ICE_TYPE_LONG) {
        widens =
            from_int || (from->kind == ICE_TYPE_DECIMAL && !from->scale && from->precision < 19);
    } else if (to->kind == ICE_TYPE_DOUBLE) {
        widens = from_int || from->kind == ICE_TYPE_FLOAT;
    } else if (to->kind == ICE_TYPE_DECIMAL && from->kind == ICE_TYPE_DECIMAL) {
        widens =
            to->scale >= from->scale && to->precision - to->scale >= from->precision - from->scale;
    } else if (to->kind == ICE_TYPE_DECIMAL && (from_int || from->kind == ICE_TYPE_LONG)) {
        widens = to->precision - to->scale >= (from_int ? 10 : 19);
    }
    return widens ? ICE_CAST_WIDENS : ICE_CAST_LOSSY;
}

static ice_cast_kind classify_moments(const ice_type *from, const ice_type *to)
{
    if (to->kind == ICE_TYPE_DATE || (ice_type_has_nanos(from) && !ice_type_has_nanos(to)))
        return ICE_CAST_LOSSY;
    if (ice_type_has_zone(from) != ice_type_has_zone(to))
        return ICE_CAST_ZONED;
    return ice_type_has_nanos(to) ? ICE_CAST_CHECKED : ICE_CAST_WIDENS;
}

static ice_cast_kind classify_from_string(const ice_type *to)
{
    if (is_number(to))
        return ICE_CAST_LOSSY;
    if (to->kind == ICE_TYPE_UNKNOWN || to->kind > ICE_TYPE_BINARY)
        return ICE_CAST_NEVER;
    if (to->kind == ICE_TYPE_BINARY)
        return ICE_CAST_WIDENS;
    return ice_type_has_zone(to) ? ICE_CAST_ZONED : ICE_CAST_CHECKED;
}

static ice_cast_kind classify_to_string(const ice_type *from)
{
    if (ice_type_is_nested(from))
        return ICE_CAST_LOSSY;
    if (from->kind > ICE_TYPE_BINARY)
        return ICE_CAST_NEVER;
    if (from->kind > ICE_TYPE_UUID)
        return ICE_CAST_CHECKED;
    return ice_type_has_zone(from) ? ICE_CAST_ZONED : ICE_CAST_WIDENS;
}

static ice_cast_kind classify_nested(const ice_type *from, const ice_type *to)
{
    ice_cast_kind worst = ICE_CAST_SAME;

    if (from->kind != to->kind || from->field_count != to->field_count)
        return ICE_CAST_NEVER;
    for (size_t i = 0; i < from->field_count; i++) {
        ice_cast_kind kind = ice_cast_classify(from->fields[i].type, to->fields[i].type);
        worst = ICE_MAX(worst, kind);
    }
    return worst;
}

ice_cast_kind ice_cast_classify(const ice_type *from, const ice_type *to)
{
    if (ice_type_is_nested(from) && ice_type_is_nested(to))
        return classify_nested(from, to);
    if (ice_type_equal(from, to))
        return ICE_CAST_SAME;
    if (from->kind == ICE_TYPE_UNKNOWN)
        return ICE_CAST_WIDENS;
    if (from->kind == ICE_TYPE_STRING)
        return classify_from_string(to);
    if (to->kind == ICE_TYPE_STRING)
        return classify_to_string(from);
    if (is_number(from) && is_number(to))
        return classify_numbers(from, to);
    if (is_moment(from) && is_moment(to))
        return classify_moments(from, to);
    if (is_raw(from) && is_raw(to)) {
        if (from->kind == ICE_TYPE_BINARY)
            return ICE_CAST_CHECKED;
        return to->kind == ICE_TYPE_BINARY || from->length == to->length ? ICE_CAST_WIDENS
                                                                         : ICE_CAST_NEVER;
    }
    /* Spark counts an instant in seconds. */
    const ice_type *other = from->kind == ICE_TYPE_TIMESTAMPTZ ? to : from;
    bool has_instant = from->kind == ICE_TYPE_TIMESTAMPTZ || to->kind == ICE_TYPE_TIMESTAMPTZ;
    return has_instant && is_number(other) && other->kind != ICE_TYPE_BOOLEAN ? ICE_CAST_LOSSY
                                                                              : ICE_CAST_NEVER;
}

/* Each conversion below says how it went in the words that parsing uses. */

static ice_parsed outcome(bool fits, bool exact)
{
    return !fits ? ICE_PARSED_NOTHING : exact ? ICE_PARSED_EXACTLY : ICE_PARSED_LOOSELY;
}

/* An instant counts as seconds with six places. */
static int scale_of(const ice_type *type)
{
    return type->kind == ICE_TYPE_DECIMAL ? type->scale : ice_type_is_timestamp(type) ? 6 : 0;
}

static ice_parsed store_integer(ice_value *out, const ice_type *to, ice_int128 whole, bool exact)
{
    int64_t most = to->kind == ICE_TYPE_INT ? INT32_MAX : INT64_MAX;
    out->integer = (int64_t)whole;
    return outcome(whole >= -most - 1 && whole <= most, exact);
}

static ice_parsed scaled_to_real(ice_value *out, ice_buf *scratch, const ice_type *to,
                                 ice_int128 unscaled, int scale)
{
    bool single = to->kind == ICE_TYPE_FLOAT;
    ice_int128 again;

    if (!scale) {
        out->real = single ? (double)(float)unscaled : (double)unscaled;
        return outcome(true, (ice_int128)out->real == unscaled);
    }
    ice_decimal_format(scratch, unscaled, scale);
    if (!ice_real_parse(&out->real, ice_buf_slice(scratch), single))
        return ICE_PARSED_NOTHING;
    scratch->len = 0;
    ice_real_format(scratch, out->real, single);
    return outcome(true, ice_decimal_parse(&again, ice_buf_slice(scratch), 38, scale) &&
                             again == unscaled);
}

static ice_parsed cast_scaled(ice_value *out, ice_buf *scratch, const ice_type *to,
                              const ice_type *from, const ice_value *value)
{
    ice_int128 number = from->kind == ICE_TYPE_DECIMAL ? value->decimal : value->integer;
    int shift = scale_of(to) - scale_of(from);
    ice_int128 rest = 0;

    if (to->kind == ICE_TYPE_BOOLEAN) {
        out->integer = number != 0;
        return outcome(true, !number || number == ice_decimal_power(scale_of(from)));
    }
    if (ice_type_is_floating(to))
        return scaled_to_real(out, scratch, to, number, scale_of(from));
    if (shift > 0 && __builtin_mul_overflow(number, ice_decimal_power(shift), &number))
        return ICE_PARSED_NOTHING;
    if (shift < 0) {
        ice_int128 unit = ice_decimal_power(-shift);
        rest = number % unit;
        number /= unit;
        if (to->kind == ICE_TYPE_DECIMAL)
            number += (rest >= unit / 2) - (-rest >= unit / 2);
        else if (ice_type_is_timestamp(from))
            number -= rest < 0;
    }
    if (to->kind != ICE_TYPE_DECIMAL)
        return store_integer(out, to, number, !rest);
    out->decimal = number;
    ice_int128 limit = ice_decimal_power(to->precision);
    return outcome(number > -limit && number < limit, !rest);
}

static ice_parsed cast_real(ice_value *out, ice_buf *scratch, const ice_type *to, double real)
{
    switch (to->kind) {
    case ICE_TYPE_BOOLEAN:
        out->integer = real != 0;
        return outcome(true, real == 0 || real == 1);
    case ICE_TYPE_FLOAT:
    case ICE_TYPE_DOUBLE:
        out->real = to->kind == ICE_TYPE_FLOAT ? (double)(float)real : real;
        return outcome(true, out->real == real || isnan(real));
    case ICE_TYPE_DECIMAL:
        ice_real_format(scratch, real, false);
        return ice_decimal_parse(&out->decimal, ice_buf_slice(scratch), to->precision, to->scale);
    default:
        real *= ice_type_is_timestamp(to) ? 1e6 : 1;
        return fabs(real) < 1e30 ? store_integer(out, to, (ice_int128)real, trunc(real) == real)
                                 : ICE_PARSED_NOTHING;
    }
}

static ice_parsed cast_moment(int64_t *out, const ice_type *to, const ice_type *from, int64_t value,
                              const ice_zone *zone)
{
    const int64_t nanos_per_second = 1000 * ICE_MICROS_PER_SECOND;
    int64_t seconds;
    int64_t nanos = 0;

    if (from->kind == ICE_TYPE_DATE) {
        seconds = value * SECONDS_PER_DAY;
    } else {
        int64_t per_second = ice_ticks_per_second(from);
        seconds = ice_floor_div(value, per_second);
        nanos = ice_floor_mod(value, per_second) * (nanos_per_second / per_second);
    }
    if (ice_type_has_zone(from) && !ice_type_has_zone(to))
        seconds += ice_zone_offset(zone, seconds);
    else if (ice_type_has_zone(to) && !ice_type_has_zone(from))
        seconds -= ice_zone_local_offset(zone, seconds);

    if (to->kind == ICE_TYPE_DATE) {
        *out = ice_floor_div(seconds, SECONDS_PER_DAY);
        return outcome(true, !nanos && seconds % SECONDS_PER_DAY == 0);
    }
    int64_t tick = nanos_per_second / ice_ticks_per_second(to);
    ice_int128 ticks = (ice_int128)seconds * ice_ticks_per_second(to) + nanos / tick;
    *out = (int64_t)ticks;
    return outcome(ticks == *out, nanos % tick == 0);
}

static ice_parsed cast_string(ice_value *out, ice_buf *scratch, const ice_type *to, ice_slice text,
                              const ice_zone *zone)
{
    ice_text_scratch room;
    ice_parsed parsed = ice_text_parse(out, &room, to, text, zone);

    if (parsed && to->kind == ICE_TYPE_UUID) {
        ice_buf_append(scratch, room.bytes, sizeof(room.bytes));
        out->bytes = ice_buf_slice(scratch);
    }
    return parsed;
}

static ice_parsed convert(ice_value *out, ice_buf *scratch, const ice_type *to,
                          const ice_type *from, const ice_value *value, const ice_zone *zone)
{
    if (from->kind == ICE_TYPE_STRING)
        return cast_string(out, scratch, to, value->bytes, zone);
    if (to->kind == ICE_TYPE_STRING && from->kind <= ICE_TYPE_UUID) {
        ice_text_format(scratch, from, value, zone);
        out->bytes = ice_buf_slice(scratch);
        return ICE_PARSED_EXACTLY;
    }
    if (is_raw(from)) {
        out->bytes = value->bytes;
        if (to->kind == ICE_TYPE_STRING)
            return outcome(true, ice_utf8_valid_prefix(value->bytes) == value->bytes.len);
        return outcome(to->kind == ICE_TYPE_BINARY || value->bytes.len == (size_t)to->length, true);
    }
    if (is_moment(from) && is_moment(to))
        return cast_moment(&out->integer, to, from, value->integer, zone);
    if (ice_type_is_floating(from))
        return cast_real(out, scratch, to, value->real);
    return cast_scaled(out, scratch, to, from, value);
}

ice_status ice_cast_check(const ice_type *from, const ice_type *to, ice_error *err)
{
    if (ice_cast_classify(from, to) != ICE_CAST_NEVER)
        return ICE_OK;
    return ice_error_set(err, ICE_INVALID, "%s cannot be cast to %s", ice_type_name(from).text,
                         ice_type_name(to).text);
}

ice_status ice_value_cast(ice_value *out, ice_buf *scratch, const ice_type *to,
                          const ice_type *from, const ice_value *value,
                          const ice_cast_options *options, ice_error *err)
{
    ice_cast_kind kind = ice_cast_classify(from, to);
    ice_value result = {0};

    if (kind == ICE_CAST_NEVER)
        return ice_cast_check(from, to, err);
    if (kind == ICE_CAST_SAME || value->is_null) {
        *out = *value;
        return ICE_OK;
    }
    scratch->len = 0;
    ice_parsed parsed = convert(&result, scratch, to, from, value, options->zone);
    ICE_CHECK(ice_buf_check(scratch, err));
    bool accepted = parsed == ICE_PARSED_EXACTLY || (parsed && !options->exact);
    if (accepted || options->null_on_error) {
        *out = accepted ? result : ICE_NULL_VALUE;
        return ICE_OK;
    }
    scratch->len = 0;
    ice_text_format(scratch, from, value, options->zone);
    return ice_error_set(err, ICE_BAD_VALUE, "the %s '%s' cannot be cast to %s%s",
                         ice_type_name(from).text, ice_text_excerpt(ice_buf_slice(scratch)).text,
                         ice_type_name(to).text, parsed ? " without changing it" : "");
}
