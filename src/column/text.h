/* Values as text: read as Spark's casts read them, and written as spark-sql prints them. No call
 * depends on the locale. `zone` is that of times written without one. */
#ifndef ICE_COLUMN_TEXT_H
#define ICE_COLUMN_TEXT_H

#include "base/calendar.h"
#include "base/zone.h"
#include "format/value.h"

typedef enum ice_parsed {
    ICE_PARSED_NOTHING, /* malformed, or out of the type's range */
    ICE_PARSED_LOOSELY, /* digits, a time of day or a zone were dropped, or a day was assumed */
    ICE_PARSED_EXACTLY,
} ice_parsed;

/* Room for the bytes of a value that are not those of its text. */
typedef struct ice_text_scratch {
    uint8_t bytes[16];
} ice_text_scratch;

/* Reads a primitive. Strings, binary and fixed are the text itself, borrowed; a uuid borrows from
 * `scratch`. Other types ignore white space around the value. */
ice_parsed ice_text_parse(ice_value *out, ice_text_scratch *scratch, const ice_type *type,
                          ice_slice text, const ice_zone *zone);

/* The same for one-off values, loose ones included: bytes are copied to `arena`, and failure is
 * ICE_BAD_VALUE with the text and the type in the message. */
ICE_RESULT ice_text_to_value(ice_value *out, ice_arena *arena, const ice_type *type, ice_slice text,
                             const ice_zone *zone, ice_error *err);

/* Iceberg's single-value JSON, which column defaults use. A NULL `json` is null. Primitives only:
 * a nested value is ICE_UNSUPPORTED. */
ICE_RESULT ice_value_from_json(ice_value *out, ice_arena *arena, const ice_type *type,
                               json_object *json, ice_error *err);

/* Appends a primitive: NULL, true, 1.0E10, 2024-03-01 12:00:00.12. Binary is its own bytes. */
void ice_text_format(ice_buf *out, const ice_type *type, const ice_value *value,
                     const ice_zone *zone);

/* Escaped and cut short, for messages: printf("'%s'", ice_text_excerpt(text).text). */
typedef struct ice_excerpt {
    char text[128];
} ice_excerpt;
ice_excerpt ice_text_excerpt(ice_slice text);

/* The length of the longest prefix that is valid UTF-8. */
size_t ice_utf8_valid_prefix(ice_slice text);

/* Without ASCII white space and control characters at either end. */
ice_slice ice_text_trim(ice_slice text);

/* Equality that ignores ASCII case. */
bool ice_text_is_word(ice_slice text, const char *word);

#endif
