/* Partition specs and sort orders. A partition is an array of values, one for each spec field. */
#ifndef ICE_FORMAT_SPEC_H
#define ICE_FORMAT_SPEC_H

#include "format/transform.h"

#define ICE_FIRST_PARTITION_ID 1000

typedef struct ice_partition_field {
    int32_t id;
    int32_t source_id;
    const char *name;
    ice_transform transform;
    const ice_type *source_type; /* in the newest schema that has the column; else unknown */
    const ice_type *type;        /* of the partition values */
} ice_partition_field;

typedef struct ice_spec {
    int32_t id;
    const ice_partition_field *fields;
    size_t field_count;
    json_object *fields_json; /* borrowed */
} ice_spec;

typedef struct ice_sort_field {
    int32_t source_id;
    ice_transform transform;
    bool descending;
    bool nulls_first;
} ice_sort_field;

typedef struct ice_sort_order {
    int32_t id;
    const ice_sort_field *fields;
    size_t field_count;
} ice_sort_order;

/* No fields, or only void ones. */
bool ice_spec_is_unpartitioned(const ice_spec *spec);

/* A deep copy; NULL when memory runs out. */
const ice_value *ice_partition_copy(ice_arena *arena, const ice_spec *spec,
                                    const ice_value *partition);

/* Appends bytes that are equal exactly for the same spec id and partition. */
void ice_partition_key(ice_buf *out, const ice_spec *spec, const ice_value *partition);

#endif
