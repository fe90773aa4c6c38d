/* What the parts that read and write footers share. */
#ifndef ICE_FILES_PARQUET_FOOTER_H
#define ICE_FILES_PARQUET_FOOTER_H

#include "files/parquet/tree.h"

/* One column's pages in one row group. They lie within the file. */
typedef struct ice_parquet_chunk {
    int64_t offset;
    int64_t size;
    int64_t expanded_size;
    int64_t value_count;
    const ice_thrift *column; /* its metadata */
} ice_parquet_chunk;

/* The bytes of a range, if they were read along with the footer; else NULL. */
const uint8_t *ice_parquet_cached(const ice_parquet_file *file, int64_t offset);

/* Puts the file's and column's names before an error, unless the store has named the file. */
void ice_parquet_blame(ice_error *err, const ice_parquet_file *file, const ice_parquet_node *node);

/* Ends a file. */
ICE_RESULT ice_parquet_write_footer(ice_output *output, const ice_thrift *metadata, ice_error *err);

#endif
