#include "column/text.h"

#include <strings.h>

#include "base/random.h"
#include "column/text_number.h"
#include "column/text_time.h"

static bool is_blank(uint8_t byte)
{
    return byte <= ' ' || byte == 0x7f;
}

ice_slice ice_text_trim(ice_slice text)
{
    while (text.len && is_blank(text.data[text.len - 1]))
        text.len--;
    for (; text.len && is_blank(text.data[0]); text.len--)
        text.data++;
    return text;
}

bool ice_text_is_word(ice_slice text, const char *word)
{
    return text.len == strlen(word) && strncasecmp((const char *)text.data, word, text.len) == 0;
}

static bool parse_boolean(int64_t *out, ice_slice text)
{
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"};
    for (size_t i = 0; i < ICE_COUNT(words); i++) {
        if (ice_text_is_word(text, words[i])) {
            *out = (int64_t)(i % 2);
            return true;
        }
    }
    return false;
}

static int hex_digit(uint8_t byte)
{
    int letter = (byte | 0x20) - 'a';
    return ice_is_digit(byte) ? byte - '0' : letter >= 0 && letter < 6 ? letter + 10 : -1;
}

static bool parse_hex(uint8_t *out, const uint8_t *text, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        int high = hex_digit(text[2 * i]);
        int low = hex_digit(text[2 * i + 1]);
        if (high < 0 || low < 0)
            return false;
        out[i] = (uint8_t)(high << 4 | low);
    }
    return true;
}

static bool parse_uuid(uint8_t *out, ice_slice text)
{
    static const size_t groups[] = {4, 2, 2, 2, 6};
    const uint8_t *at = text.data;

    if (text.len != 36)
        return false;
    for (size_t i = 0; i < ICE_COUNT(groups); i++) {
        if ((i && *at++ != '-') || !parse_hex(out, at, groups[i]))
            return false;
        out += groups[i];
        at += 2 * groups[i];
    }
    return true;
}

static ice_parsed exactly_if(bool parsed)
{
    return parsed ? ICE_PARSED_EXACTLY : ICE_PARSED_NOTHING;
}

ice_parsed ice_text_parse(ice_value *out, ice_text_scratch *scratch, const ice_type *type,
                          ice_slice text, const ice_zone *zone)
{
    ice_slice trimmed = ice_text_trim(text);

    *out = (ice_value){0};
    switch (type->kind) {
    case ICE_TYPE_BOOLEAN:
        return exactly_if(parse_boolean(&out->integer, trimmed));
    case ICE_TYPE_INT:
        return exactly_if(ice_integer_parse(&out->integer, trimmed) && out->integer >= INT32_MIN &&
                          out->integer <= INT32_MAX);
    case ICE_TYPE_LONG:
        return exactly_if(ice_integer_parse(&out->integer, trimmed));
    case ICE_TYPE_FLOAT:
    case ICE_TYPE_DOUBLE:
        return ice_real_parse(&out->real, trimmed, type->kind == ICE_TYPE_FLOAT);
    case ICE_TYPE_DECIMAL:
        return ice_decimal_parse(&out->decimal, trimmed, type->precision, type->scale);
    case ICE_TYPE_DATE:
    case ICE_TYPE_TIME:
    case ICE_TYPE_TIMESTAMP:
    case ICE_TYPE_TIMESTAMPTZ:
    case ICE_TYPE_TIMESTAMP_NS:
    case ICE_TYPE_TIMESTAMPTZ_NS:
        return ice_temporal_parse(&out->integer, type, trimmed, zone);
    case ICE_TYPE_UUID:
        out->bytes = (ice_slice){scratch->bytes, sizeof(scratch->bytes)};
        return exactly_if(parse_uuid(scratch->bytes, trimmed));
    case ICE_TYPE_STRING:
        out->bytes = text;
        return exactly_if(ice_utf8_valid_prefix(text) == text.len);
    case ICE_TYPE_FIXED:
    case ICE_TYPE_BINARY:
        out->bytes = text;
        return exactly_if(type->kind == ICE_TYPE_BINARY || text.len == (size_t)type->length);
    default:
        return ICE_PARSED_NOTHING;
    }
}

static ice_status not_a_value(const ice_type *type, ice_slice text, ice_error *err)
{
    return ice_error_set(err, ICE_BAD_VALUE, "'%s' is not a valid %s", ice_text_excerpt(text).text,
                         ice_type_name(type).text);
}

ice_status ice_text_to_value(ice_value *out, ice_arena *arena, const ice_type *type, ice_slice text,
                             const ice_zone *zone, ice_error *err)
{
    ice_text_scratch scratch;
    if (ice_text_parse(out, &scratch, type, text, zone) == ICE_PARSED_NOTHING)
        return not_a_value(type, text, err);
    ICE_CHECK_ALLOC(ice_value_keep(out, arena, type));
    return ICE_OK;
}

ice_status ice_value_from_json(ice_value *out, ice_arena *arena, const ice_type *type,
                               json_object *json, ice_error *err)
{
    *out = ICE_NULL_VALUE;
    if (!json)
        return ICE_OK;
    if (type->kind > ICE_TYPE_BINARY)
        return ice_error_set(err, ICE_UNSUPPORTED, "a default value of type %s is not supported",
                             ice_type_name(type).text);

    /* json-c caches the text of a number in the object, which other threads may be reading. */
    json_object *copy = ice_json_copy(json);
    const char *printed = json_object_get_string(copy);
    ice_slice text = ice_slice_of(printed ? printed : "");
    ice_status rc = ICE_OK;

    ICE_TRY_ALLOC(printed);
    if (json_object_is_type(copy, json_type_string))
        text.len = (size_t)json_object_get_string_len(copy);
    if (type->kind == ICE_TYPE_FIXED || type->kind == ICE_TYPE_BINARY) {
        uint8_t *bytes = ICE_ARENA_NEW(arena, uint8_t, text.len / 2);
        ICE_TRY_ALLOC(bytes);
        if (text.len % 2 || !parse_hex(bytes, text.data, text.len / 2))
            ICE_TRY(not_a_value(type, text, err));
        text = (ice_slice){bytes, text.len / 2};
    }
    rc = ice_text_to_value(out, arena, type, text, NULL, err);
done:
    json_object_put(copy);
    return rc;
}

void ice_text_format(ice_buf *out, const ice_type *type, const ice_value *value,
                     const ice_zone *zone)
{
    if (value->is_null || type->kind == ICE_TYPE_UNKNOWN)
        ice_buf_puts(out, "NULL");
    else if (type->kind == ICE_TYPE_BOOLEAN)
        ice_buf_puts(out, value->integer ? "true" : "false");
    else if (type->kind == ICE_TYPE_INT || type->kind == ICE_TYPE_LONG)
        ice_integer_format(out, value->integer);
    else if (ice_type_is_floating(type))
        ice_real_format(out, value->real, type->kind == ICE_TYPE_FLOAT);
    else if (type->kind == ICE_TYPE_DECIMAL)
        ice_decimal_format(out, value->decimal, type->scale);
    else if (!ice_type_is_bytes(type))
        ice_temporal_format(out, type, value->integer, zone);
    else if (type->kind == ICE_TYPE_UUID && value->bytes.len == 16)
        ice_buf_puts(out, ice_uuid_format(value->bytes.data).text);
    else
        ice_buf_append(out, value->bytes.data, value->bytes.len);
}
