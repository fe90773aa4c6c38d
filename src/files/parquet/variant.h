/* Variants, which a column holds as one run of bytes and Parquet as a group of two. */
#ifndef ICE_FILES_PARQUET_VARIANT_H
#define ICE_FILES_PARQUET_VARIANT_H

#include "column/column.h"

/* struct<metadata: binary, value: binary> */
extern const ice_type ice_parquet_variant_parts;

/* Replaces the contents of `variants`. */
ICE_RESULT ice_parquet_variant_join(ice_column *variants, const ice_column *parts, ice_error *err);

/* Appends one row to `parts`. */
ICE_RESULT ice_parquet_variant_split(ice_column *parts, ice_slice variant, ice_error *err);

#endif
