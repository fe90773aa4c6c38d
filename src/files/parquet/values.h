/* From a page's values to a column's. */
#ifndef ICE_FILES_PARQUET_VALUES_H
#define ICE_FILES_PARQUET_VALUES_H

#include "column/column.h"
#include "files/parquet/pages.h"

/* Whether a leaf's values can be read as `type`. */
bool ice_parquet_reads_as(const ice_parquet_node *leaf, const ice_type *type);

/* Appends `count` plain values, other than booleans, to a flat column that the leaf reads as. */
ICE_RESULT ice_parquet_read_plain(ice_column *column, const ice_parquet_node *leaf, ice_cursor *in,
                                  size_t count, ice_error *err);

/* Replaces `out` by the plain form of at most `count` values in a delta or split encoding. */
ICE_RESULT ice_parquet_to_plain(ice_buf *out, const ice_parquet_node *leaf, int encoding,
                                ice_slice values, size_t count, ice_error *err);

#endif
