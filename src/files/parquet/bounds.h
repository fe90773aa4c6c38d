/* The least and greatest of a column's values, and shortened forms that still bound them. */
#ifndef ICE_FILES_PARQUET_BOUNDS_H
#define ICE_FILES_PARQUET_BOUNDS_H

#include "files/parquet/tree.h"

/* Starts as {0}. NaN is never a bound. */
typedef struct ice_parquet_bounds {
    bool known;
    ice_value lower;
    ice_value upper;
    ice_buf lower_bytes; /* what the two borrow */
    ice_buf upper_bytes;
} ice_parquet_bounds;

void ice_parquet_bounds_clear(ice_parquet_bounds *bounds);

/* These are false when memory runs out. */
bool ice_parquet_bounds_widen(ice_parquet_bounds *bounds, const ice_type *type,
                              const ice_value *lower, const ice_value *upper);

/* Takes in plain values, with booleans as bytes. Eight bytes after them must be readable. */
bool ice_parquet_bounds_observe(ice_parquet_bounds *bounds, const ice_parquet_node *leaf,
                                ice_slice plain);

/* Replaces `out` by a bound in Iceberg's binary form, strings cut to `length` characters and
 * binaries to `length` bytes. False if there is no such bound. */
bool ice_parquet_bounds_encode(ice_buf *out, const ice_parquet_bounds *bounds, const ice_type *type,
                               size_t length, bool upper);

/* Adds the bounds to a column's statistics in a footer. */
void ice_parquet_bounds_describe(ice_thrift_builder *builder, ice_thrift *statistics,
                                 const ice_parquet_bounds *bounds, const ice_parquet_node *leaf);

#endif
