/* Iceberg's types and schemas. They live in an arena and do not change once built. */
#ifndef ICE_FORMAT_TYPE_H
#define ICE_FORMAT_TYPE_H

#include "base/arena.h"
#include "base/json.h"

#define ICE_TYPE_MAX_DEPTH 64

/* A null takes this much too, in each row of a batch. */
#define ICE_TYPE_MAX_FIXED_BYTES 65536

/* Reserved field ids. */
#define ICE_FIELD_DELETE_PATH 2147483546
#define ICE_FIELD_DELETE_POS 2147483545
#define ICE_FIELD_DELETE_ROW 2147483544
#define ICE_FIELD_ROW_ID 2147483540
#define ICE_FIELD_LAST_UPDATED 2147483539

typedef enum ice_type_kind {
    ICE_TYPE_UNKNOWN, /* always null */
    ICE_TYPE_BOOLEAN,
    ICE_TYPE_INT,
    ICE_TYPE_LONG,
    ICE_TYPE_FLOAT,
    ICE_TYPE_DOUBLE,
    ICE_TYPE_DECIMAL,
    ICE_TYPE_DATE,
    ICE_TYPE_TIME,
    ICE_TYPE_TIMESTAMP,
    ICE_TYPE_TIMESTAMPTZ,
    ICE_TYPE_TIMESTAMP_NS,
    ICE_TYPE_TIMESTAMPTZ_NS,
    ICE_TYPE_STRING,
    ICE_TYPE_UUID,
    ICE_TYPE_FIXED,
    ICE_TYPE_BINARY,
    ICE_TYPE_GEOMETRY,
    ICE_TYPE_GEOGRAPHY,
    ICE_TYPE_VARIANT,
    ICE_TYPE_STRUCT,
    ICE_TYPE_LIST,
    ICE_TYPE_MAP,
} ice_type_kind;

typedef struct ice_field ice_field;

typedef struct ice_type {
    ice_type_kind kind;
    int precision;           /* decimal */
    int scale;               /* decimal */
    int length;              /* fixed; 16 for uuid */
    const char *parameters;  /* geometry and geography: "(...)" as written, or NULL */
    const ice_field *fields; /* a struct's fields; a list's element; a map's key and value */
    size_t field_count;
} ice_type;

struct ice_field {
    int32_t id;
    const char *name;
    const ice_type *type;
    bool required;
    const char *doc;              /* or NULL */
    json_object *initial_default; /* or NULL; borrowed from the parsed JSON */
    json_object *write_default;   /* likewise */
};

typedef struct ice_schema {
    int32_t id;
    const ice_type *root; /* a struct */
    json_object *json;    /* borrowed */
} ice_schema;

/* Such as "decimal" or "list". */
const char *ice_type_kind_name(ice_type_kind kind);

/* The shared instance of a type that takes no parameters. */
const ice_type *ice_type_of(ice_type_kind kind);

/* These return NULL when memory runs out. `fields` is borrowed. */
const ice_type *ice_type_decimal(ice_arena *arena, int precision, int scale);
const ice_type *ice_type_fixed(ice_arena *arena, int length);
const ice_type *ice_type_nested(ice_arena *arena, ice_type_kind kind, const ice_field *fields,
                                size_t field_count);

static inline bool ice_type_is_nested(const ice_type *type)
{
    return type->kind >= ICE_TYPE_STRUCT;
}

static inline bool ice_type_is_floating(const ice_type *type)
{
    return type->kind == ICE_TYPE_FLOAT || type->kind == ICE_TYPE_DOUBLE;
}

static inline bool ice_type_is_timestamp(const ice_type *type)
{
    return type->kind >= ICE_TYPE_TIMESTAMP && type->kind <= ICE_TYPE_TIMESTAMPTZ_NS;
}

static inline bool ice_type_has_zone(const ice_type *type)
{
    return type->kind == ICE_TYPE_TIMESTAMPTZ || type->kind == ICE_TYPE_TIMESTAMPTZ_NS;
}

static inline bool ice_type_has_nanos(const ice_type *type)
{
    return type->kind == ICE_TYPE_TIMESTAMP_NS || type->kind == ICE_TYPE_TIMESTAMPTZ_NS;
}

/* Whether values are held in ice_value's `bytes`. */
static inline bool ice_type_is_bytes(const ice_type *type)
{
    return type->kind >= ICE_TYPE_STRING && type->kind <= ICE_TYPE_VARIANT;
}

/* Same kind, parameters and nested types, in order; ids, names and nullability aside. */
bool ice_type_equal(const ice_type *a, const ice_type *b);

/* Whether a file written with primitive `from` may be read as `to`: equal, or a legal promotion. */
bool ice_type_promotes(const ice_type *from, const ice_type *to);

/* The lowest format version that has this type and all within it. */
int ice_type_format_version(const ice_type *type);

/* The bytes that a decimal of this precision takes in Avro and Parquet. */
int ice_decimal_width(int precision);

/* Iceberg's spelling: long, decimal(9, 2), list<string>, struct<a: int>. */
void ice_type_format(ice_buf *out, const ice_type *type);

/* The same for messages, cut short if long: printf("%s", ice_type_name(type).text). */
typedef struct ice_type_text {
    char text[160];
} ice_type_text;
ice_type_text ice_type_name(const ice_type *type);

/* A field at any depth, or NULL. */
const ice_field *ice_type_find_id(const ice_type *type, int32_t id);

/* A struct's own field by exact name, else by the only name that matches ignoring case. */
const ice_field *ice_type_find_name(const ice_type *type, const char *name);

/* The field of the struct `among` that has the name of `own`'s `field`, or NULL. A name that
 * matches exactly elsewhere is not free to match loosely. */
const ice_field *ice_type_find_namesake(const ice_type *among, const ice_type *own,
                                        const ice_field *field);

/* Appends a field's dotted name; false if there is no such id. */
bool ice_type_field_path(ice_buf *out, const ice_type *type, int32_t id);

/* 0 if there are no fields. */
int32_t ice_type_highest_id(const ice_type *type);

/* A copy whose fields are numbered from *last_id + 1, each level first, as Iceberg does. */
const ice_type *ice_type_renumber(ice_arena *arena, const ice_type *type, int32_t *last_id);

/* The results borrow names and defaults from `json`. */
ICE_RESULT ice_type_from_json(const ice_type **out, ice_arena *arena, json_object *json,
                              ice_error *err);
ICE_RESULT ice_schema_from_json(ice_schema *out, ice_arena *arena, json_object *json,
                                ice_error *err);

/* NULL when memory runs out. */
json_object *ice_type_to_json(const ice_type *type);

#endif
