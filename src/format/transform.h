/* Partition and sort transforms. */
#ifndef ICE_FORMAT_TRANSFORM_H
#define ICE_FORMAT_TRANSFORM_H

#include "format/value.h"

typedef enum ice_transform_kind {
    ICE_TRANSFORM_IDENTITY,
    ICE_TRANSFORM_BUCKET,
    ICE_TRANSFORM_TRUNCATE,
    ICE_TRANSFORM_YEAR,
    ICE_TRANSFORM_MONTH,
    ICE_TRANSFORM_DAY,
    ICE_TRANSFORM_HOUR,
    ICE_TRANSFORM_VOID,
    ICE_TRANSFORM_UNKNOWN, /* a later spec's: read past it, never write with it */
} ice_transform_kind;

typedef struct ice_transform {
    ice_transform_kind kind;
    int32_t width; /* bucket count, or truncation width */
} ice_transform;

/* Metadata's spelling, such as bucket[16]. */
ice_transform ice_transform_parse(const char *text);
void ice_transform_format(ice_buf *out, ice_transform transform);

bool ice_transform_accepts(ice_transform transform, const ice_type *source);

/* day yields a date; the other time transforms and bucket yield an int. */
const ice_type *ice_transform_result(ice_transform transform, const ice_type *source);

/* The transform must accept `source`. The result may borrow from `value`. */
ice_value ice_transform_apply(ice_transform transform, const ice_type *source,
                              const ice_value *value);

/* The byte length of the first `count` code points of UTF-8 text. */
size_t ice_utf8_prefix(ice_slice text, size_t count);

/* Appends what partition and sort fields have in common, and lends it; NULL without memory. */
json_object *ice_transform_push_field(json_object *fields, int32_t source_id,
                                      ice_transform transform);

#endif
