#include "files/csv/value.h"

#include "column/text_number.h"
#include "files/csv/date.h"

bool ice_csv_is_null(const ice_csv_field *field, bool is_text, const ice_csv_notation *notation)
{
    ice_slice text = is_text ? field->text : ice_text_trim(field->text);

    if (!text.len)
        return !is_text || notation->empty == ICE_EMPTY_IS_NULL ||
               (notation->empty == ICE_EMPTY_BY_QUOTES && !field->quoted);
    for (size_t i = 0; i < notation->nulls.count && !(is_text && field->quoted); i++)
        if (ice_slice_equal(text, ice_slice_of(notation->nulls.items[i])))
            return true;
    return false;
}

ice_slice ice_csv_plain_number(ice_number_text *room, ice_slice text, char mark)
{
    const uint8_t group = mark == ',' ? '.' : ',';
    const ice_slice none = {room->bytes, 0};
    size_t sign = text.len && (text.data[0] == '-' || text.data[0] == '+');
    size_t leading = ice_digit_run(text, sign);
    size_t at = sign + leading;
    size_t len = at;

    if (text.len > sizeof(room->bytes))
        return none;
    memcpy(room->bytes, text.data, len);
    for (; at < text.len && (text.data[at] == group || text.data[at] == ' '); at += 4, len += 3) {
        if (!leading || leading > 3 || text.data[sign] == '0' || ice_digit_run(text, at + 1) != 3)
            return none;
        memcpy(room->bytes + len, text.data + at + 1, 3);
    }
    for (; at < text.len; at++) {
        if (text.data[at] == group)
            return none;
        room->bytes[len++] = text.data[at] == ',' ? '.' : text.data[at];
    }
    return (ice_slice){room->bytes, len};
}

bool ice_csv_has_lone_group(ice_slice text, uint8_t mark)
{
    size_t sign = text.data[0] == '-' || text.data[0] == '+';
    size_t at = sign + ice_digit_run(text, sign);
    return at > sign && at - sign <= 3 && text.data[sign] != '0' && text.len == at + 4 &&
           text.data[at] == mark && ice_digit_run(text, at + 1) == 3;
}

static ice_parsed parse_number(ice_value *out, const char **advice, const ice_type *type,
                               ice_slice text, char mark)
{
    bool whole = type->kind == ICE_TYPE_INT || type->kind == ICE_TYPE_LONG;
    ice_text_scratch unused;
    ice_number_text room;

    ice_parsed parsed =
        mark == ',' ? ICE_PARSED_NOTHING : ice_text_parse(out, &unused, type, text, NULL);
    if (parsed)
        return parsed;
    if (!mark && (memchr(text.data, ',', text.len) || ice_csv_has_lone_group(text, '.')))
        *advice = "say which mark comes before decimals with --decimal-mark . or --decimal-mark ,";
    if (!mark && (ice_csv_has_lone_group(text, ',') || ice_csv_has_lone_group(text, '.')))
        return ICE_PARSED_NOTHING;
    text = ice_csv_plain_number(&room, text, mark);
    if (!whole)
        return ice_text_parse(out, &unused, type, text, NULL);

    /* 12.0 is how a whole number looks once it has been a float; 1.2E+15 has lost digits. */
    int64_t most = type->kind == ICE_TYPE_INT ? INT32_MAX : INT64_MAX;
    ice_int128 number = 0;
    if (memchr(text.data, 'e', text.len) || memchr(text.data, 'E', text.len))
        return ICE_PARSED_NOTHING;
    parsed = ice_decimal_parse(&number, text, 19, 0);
    *out = (ice_value){.integer = (int64_t)number};
    return number >= -most - 1 && number <= most ? parsed : ICE_PARSED_NOTHING;
}

static ice_parsed parse_moment(ice_value *out, bool *ambiguous, const ice_type *type,
                               ice_slice text, const ice_csv_notation *notation)
{
    ice_moment moment;
    ice_date_form form = type->kind == ICE_TYPE_TIME
                             ? (ice_clock_read(&moment, text) ? ICE_DATE_CLEAR : ICE_DATE_NONE)
                             : ice_date_read(&moment, text, notation->date_format);

    *out = (ice_value){0};
    *ambiguous = form == ICE_DATE_AMBIGUOUS;
    if (form == ICE_DATE_NONE || *ambiguous)
        return ICE_PARSED_NOTHING;
    return ice_moment_value(&out->integer, &moment, type, notation->zone);
}

static ice_status ask_for_date_format(ice_slice text, ice_error *err)
{
    int mark = text.data[ice_digit_run(text, 0)];
    return ice_error_set(err, ICE_BAD_VALUE,
                         "'%s' could have the day or the month first; say which with "
                         "--date-format dd%cMM%cyyyy or --date-format MM%cdd%cyyyy",
                         ice_text_excerpt(text).text, mark, mark, mark, mark);
}

static const char *general_advice(const ice_type *type, ice_slice text)
{
    bool has_digit = false;

    for (size_t i = 0; i < text.len; i++)
        has_digit |= ice_is_digit(text.data[i]);
    if (type->kind == ICE_TYPE_STRING)
        return "it is not UTF-8, so name the file's character set with --encoding";
    if (!has_digit)
        return "if it stands for no value, name it with --null";
    if (type->kind == ICE_TYPE_DATE || ice_type_is_timestamp(type))
        return "correct it, or give its form with --date-format, as in dd/MM/yy";
    return "correct it, or load into a column of another type";
}

ice_status ice_csv_parse(ice_value *out, ice_text_scratch *scratch, const ice_type *type,
                         ice_slice text, const ice_csv_notation *notation, ice_error *err)
{
    ice_slice trimmed = ice_text_trim(text);
    const char *advice = NULL;
    bool ambiguous = false;
    ice_parsed parsed;

    if (type->kind >= ICE_TYPE_INT && type->kind <= ICE_TYPE_DECIMAL)
        parsed = parse_number(out, &advice, type, trimmed, notation->decimal_mark);
    else if (type->kind >= ICE_TYPE_DATE && type->kind <= ICE_TYPE_TIMESTAMPTZ_NS)
        parsed = parse_moment(out, &ambiguous, type, trimmed, notation);
    else
        parsed = ice_text_parse(out, scratch, type, text, NULL);

    if (parsed == ICE_PARSED_EXACTLY)
        return ICE_OK;
    if (ambiguous)
        return ask_for_date_format(trimmed, err);
    if (type->kind > ICE_TYPE_BINARY)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "a value of type %s cannot be read from CSV; load it from Parquet",
                             ice_type_name(type).text);
    if (parsed)
        return ice_error_set(err, ICE_BAD_VALUE,
                             "'%s' does not fit %s exactly; correct it, or load into a column of "
                             "another type",
                             ice_text_excerpt(text).text, ice_type_name(type).text);
    return ice_error_set(err, ICE_BAD_VALUE, "'%s' is not a valid %s; %s",
                         ice_text_excerpt(text).text, ice_type_name(type).text,
                         advice ? advice : general_advice(type, text));
}
