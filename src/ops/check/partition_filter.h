/* Spelling a set of partitions as a predicate. */
#ifndef ICE_OPS_CHECK_PARTITION_FILTER_H
#define ICE_OPS_CHECK_PARTITION_FILTER_H

#include "format/spec.h"

#define ICE_EVERY_ROW "true"

typedef struct ice_partition {
    const ice_spec *spec;
    const ice_value *values;
} ice_partition;

/* A predicate over `schema` that metadata alone proves true for all rows of each partition, so that
 * no file in them has to be read. It is as narrow as that allows, and at worst ICE_EVERY_ROW. */
ICE_RESULT ice_partition_filter(const char **out, ice_arena *arena, const ice_type *schema,
                                const ice_partition *partitions, size_t count, ice_error *err);

#endif
