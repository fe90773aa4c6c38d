/* Casts, by Spark's ANSI rules. Nested types match by position. Every call is thread safe. */
#ifndef ICE_COLUMN_CAST_H
#define ICE_COLUMN_CAST_H

#include "base/zone.h"
#include "column/column.h"

/* From best to worst; a nested type has the worst of its parts. */
typedef enum ice_cast_kind {
    ICE_CAST_SAME,    /* the types are equal */
    ICE_CAST_WIDENS,  /* no value changes: int to long, date to string, date to timestamp */
    ICE_CAST_CHECKED, /* likewise for values that an exact cast accepts: string to date */
    ICE_CAST_ZONED,   /* likewise once a zone is chosen: timestamp to timestamptz and back */
    ICE_CAST_LOSSY,   /* long to int, double to decimal, timestamp to date, string to int */
    ICE_CAST_NEVER,
} ice_cast_kind;

ice_cast_kind ice_cast_classify(const ice_type *from, const ice_type *to);

/* ICE_INVALID for ICE_CAST_NEVER, naming both types. */
ICE_RESULT ice_cast_check(const ice_type *from, const ice_type *to, ice_error *err);

typedef struct ice_cast_options {
    const ice_zone *zone; /* of times that have none */
    bool exact;           /* a value that would be rounded or cut is an error too */
    bool null_on_error;   /* try_cast */
} ice_cast_options;

/* Replaces the contents of `out`, which was made with the type to cast to. A dictionary is cast
 * once, entry by entry. A value that does not fit is ICE_BAD_VALUE, with the value in the message;
 * ICE_CAST_NEVER is ICE_INVALID. */
ICE_RESULT ice_column_cast(ice_column *out, const ice_column *from, const ice_cast_options *options,
                           ice_error *err);

/* One primitive. Its bytes borrow from `value`, or from `scratch`, which is overwritten. */
ICE_RESULT ice_value_cast(ice_value *out, ice_buf *scratch, const ice_type *to,
                          const ice_type *from, const ice_value *value,
                          const ice_cast_options *options, ice_error *err);

#endif
