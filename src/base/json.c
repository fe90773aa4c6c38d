#include "base/json.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>

enum {
    /* Each level of a nested Iceberg type takes three levels of JSON. */
    MAX_DEPTH = 256,
    /* json-c spends 800 bytes on an object and 50 on any other value, which take three and two in
     * the text. These are enough for a million snapshots. */
    MAX_OBJECTS = 4000000,
    MAX_VALUES = 32000000,
};

/* Signs inside strings count too, which errs far less than the limits allow for. */
static bool has_too_many_values(ice_slice text)
{
    size_t objects = 0, values = 0;

    for (size_t i = 0; text.len > MAX_OBJECTS && i < text.len; i++) {
        objects += text.data[i] == '{' || text.data[i] == '[';
        values += text.data[i] == ',';
    }
    return objects > MAX_OBJECTS || values > MAX_VALUES;
}

static bool ends_number(const uint8_t *at)
{
    return at[-1] >= '0' && at[-1] <= '9' && (*at == ',' || *at == '}' || *at == ']' || *at <= ' ');
}

/* json-c ignores many a failed allocation, and goes on without that part of the document, so only
 * errno tells. As each number's end clears errno, the text goes in pieces that stop just there. */
static bool feed(json_object **value, size_t *end, json_tokener *tokener, ice_slice text)
{
    *end = 0;
    do {
        size_t stop = *end + 1;
        while (stop < text.len && !ends_number(text.data + stop))
            stop++;
        errno = 0;
        *value = json_tokener_parse_ex(tokener, (const char *)text.data + *end, (int)(stop - *end));
        if (errno == ENOMEM)
            return false;
        *end += json_tokener_get_parse_end(tokener);
    } while (*end < text.len && json_tokener_get_error(tokener) == json_tokener_continue);
    return true;
}

static ice_status parse_once(json_object **out, ice_slice text, ice_error *err)
{
    ice_status rc = ICE_OK;
    json_object *value = NULL;
    json_tokener *tokener = json_tokener_new_ex(MAX_DEPTH);

    *out = NULL;
    ICE_TRY_ALLOC(tokener);
    if (text.len == 0 || text.len >= INT_MAX)
        ICE_FAIL(ICE_CORRUPT, "the JSON is %s", text.len ? "too long" : "empty");
    if (has_too_many_values(text))
        ICE_FAIL(ICE_CORRUPT,
                 "the JSON is over the limit of %d objects and arrays, or of %d values",
                 MAX_OBJECTS, MAX_VALUES);
    size_t end;
    ICE_TRY_ALLOC(feed(&value, &end, tokener, text));
    /* Only a terminator ends a bare number. */
    if (json_tokener_get_error(tokener) == json_tokener_continue) {
        value = json_tokener_parse_ex(tokener, "", 1);
        if (!value)
            ICE_FAIL(ICE_CORRUPT, "the JSON is cut short after %zu bytes", text.len);
    }
    if (json_tokener_get_error(tokener) == json_tokener_error_depth)
        ICE_FAIL(ICE_CORRUPT, "the JSON nests deeper than the limit of %d", MAX_DEPTH);
    if (json_tokener_get_error(tokener) != json_tokener_success)
        ICE_FAIL(ICE_CORRUPT, "malformed JSON at byte %zu: %s", end,
                 json_tokener_error_desc(json_tokener_get_error(tokener)));
    for (; end < text.len; end++)
        if (!isspace(text.data[end]))
            ICE_FAIL(ICE_CORRUPT, "malformed JSON at byte %zu: text after the end", end);
    *out = value;
    value = NULL;
done:
    json_object_put(value);
    if (tokener)
        json_tokener_free(tokener);
    return rc;
}

/* This and the printer try twice, since malloc may also leave ENOMEM behind when it succeeds. The
 * second try reuses the memory of the first. */
ice_status ice_json_parse(json_object **out, ice_slice text, ice_error *err)
{
    ice_status rc = parse_once(out, text, err);
    return rc == ICE_NO_MEMORY ? parse_once(out, text, err) : rc;
}

const char *ice_json_text(json_object *value)
{
    for (int tries = 0; tries < 2; tries++) {
        errno = 0;
        const char *text = json_object_to_json_string_ext(
            value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
        if (errno != ENOMEM)
            return text;
    }
    return NULL;
}

json_object *ice_json_get(const json_object *object, const char *key)
{
    json_object *value = NULL;
    return object && json_object_object_get_ex(object, key, &value) ? value : NULL;
}

static json_object *get_typed(const json_object *object, const char *key, json_type type)
{
    json_object *value = ice_json_get(object, key);
    return json_object_is_type(value, type) ? value : NULL;
}

const char *ice_json_string(const json_object *object, const char *key)
{
    return json_object_get_string(get_typed(object, key, json_type_string));
}

int64_t ice_json_int(const json_object *object, const char *key, int64_t fallback)
{
    json_object *value = get_typed(object, key, json_type_int);
    return value ? json_object_get_int64(value) : fallback;
}

bool ice_json_bool(const json_object *object, const char *key, bool fallback)
{
    json_object *value = get_typed(object, key, json_type_boolean);
    return value ? json_object_get_boolean(value) : fallback;
}

size_t ice_json_length(const json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

json_object *ice_json_at(const json_object *array, size_t index)
{
    return index < ice_json_length(array) ? json_object_array_get_idx(array, index) : NULL;
}

bool ice_json_set(json_object *object, const char *key, json_object *value)
{
    if (value && json_object_is_type(object, json_type_object) &&
        json_object_object_add(object, key, value) == 0)
        return true;
    json_object_put(value);
    return false;
}

bool ice_json_set_string(json_object *object, const char *key, const char *value)
{
    return value && ice_json_set(object, key, json_object_new_string(value));
}

bool ice_json_set_int(json_object *object, const char *key, int64_t value)
{
    return ice_json_set(object, key, json_object_new_int64(value));
}

bool ice_json_set_bool(json_object *object, const char *key, bool value)
{
    return ice_json_set(object, key, json_object_new_boolean(value));
}

bool ice_json_push(json_object *array, json_object *value)
{
    if (value && json_object_is_type(array, json_type_array) &&
        json_object_array_add(array, value) == 0)
        return true;
    json_object_put(value);
    return false;
}

json_object *ice_json_object_at(json_object *object, const char *key)
{
    if (!get_typed(object, key, json_type_object))
        ice_json_set(object, key, json_object_new_object());
    return get_typed(object, key, json_type_object);
}

json_object *ice_json_array_at(json_object *object, const char *key)
{
    if (!get_typed(object, key, json_type_array))
        ice_json_set(object, key, json_object_new_array());
    return get_typed(object, key, json_type_array);
}

json_object *ice_json_push_object(json_object *array)
{
    json_object *object = json_object_new_object();
    return ice_json_push(array, object) ? object : NULL;
}

static ice_json_member member_at(const struct lh_entry *entry)
{
    return entry ? (ice_json_member){entry->k, (json_object *)entry->v, entry->next}
                 : (ice_json_member){0};
}

ice_json_member ice_json_first(const json_object *object)
{
    const struct lh_table *table = json_object_get_object(object);
    return member_at(table ? table->head : NULL);
}

ice_json_member ice_json_next(ice_json_member member)
{
    return member_at(member.next);
}

json_object *ice_json_copy(const json_object *value)
{
    json_object *copy = NULL;
    return value && json_object_deep_copy((json_object *)value, &copy, NULL) == 0 ? copy : NULL;
}
