/* Conveniences over json-c. Getters accept NULL and return the fallback for another type. */
#ifndef ICE_BASE_JSON_H
#define ICE_BASE_JSON_H

#include <json.h>

#include "base/buf.h"

/* Parses one whole document. The caller calls json_object_put(). Fails with ICE_CORRUPT. */
ICE_RESULT ice_json_parse(json_object **out, ice_slice text, ice_error *err);

/* Compact text, owned by `value`; NULL when memory runs out. It caches, so one thread only. */
const char *ice_json_text(json_object *value);

json_object *ice_json_get(const json_object *object, const char *key);
const char *ice_json_string(const json_object *object, const char *key); /* or NULL */
int64_t ice_json_int(const json_object *object, const char *key, int64_t fallback);
bool ice_json_bool(const json_object *object, const char *key, bool fallback);

/* An array's length, else 0. */
size_t ice_json_length(const json_object *array);
json_object *ice_json_at(const json_object *array, size_t index);

/* Setters return false when memory runs out, which a NULL `object` or `value` is taken to mean.
 * They take over `value` even then, so calls can be chained with &&. */
bool ice_json_set(json_object *object, const char *key, json_object *value);
bool ice_json_set_string(json_object *object, const char *key, const char *value);
bool ice_json_set_int(json_object *object, const char *key, int64_t value);
bool ice_json_set_bool(json_object *object, const char *key, bool value);
bool ice_json_push(json_object *array, json_object *value);

/* The object or array under `key`, added if absent; borrowed. */
json_object *ice_json_object_at(json_object *object, const char *key);
json_object *ice_json_array_at(json_object *object, const char *key);

/* Appends an empty object to `array`; borrowed. */
json_object *ice_json_push_object(json_object *array);

typedef struct ice_json_member {
    const char *key; /* NULL past the end */
    json_object *value;
    const struct lh_entry *next;
} ice_json_member;

ice_json_member ice_json_first(const json_object *object);
ice_json_member ice_json_next(ice_json_member member);

/* Loops over an object's members, in order; anything else has none. */
#define ICE_JSON_EACH(member, object)                                                              \
    for (ice_json_member member = ice_json_first(object); (member).key;                            \
         (member) = ice_json_next(member))

/* A deep copy, or NULL. */
json_object *ice_json_copy(const json_object *value);

#endif
