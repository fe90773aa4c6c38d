/* From a column's values to plain ones. */
#ifndef ICE_FILES_PARQUET_PLAIN_H
#define ICE_FILES_PARQUET_PLAIN_H

#include "column/column.h"
#include "files/parquet/tree.h"

/* Buffers of plain values have this much room after them, so short ones move as whole blocks. */
#define ICE_PARQUET_SLACK 32

/* Rows of a column: those listed, or else `count` from `first`. */
typedef struct ice_parquet_rows {
    const uint32_t *list;
    size_t first;
    size_t count;
} ice_parquet_rows;

static inline size_t ice_parquet_row(ice_parquet_rows rows, size_t i)
{
    return rows.list ? rows.list[i] : rows.first + i;
}

/* The next of our own plain values, without its length. `width` is 0 for byte arrays. */
static inline ice_slice ice_parquet_take_plain(const uint8_t **at, size_t width)
{
    uint32_t len = (uint32_t)width;

    if (!width) {
        memcpy(&len, *at, sizeof len);
        *at += sizeof len;
    }
    *at += len;
    return (ice_slice){*at - len, len};
}

/* Appends rows of a flat column, with booleans as bytes. */
void ice_parquet_write_plain(ice_buf *out, const ice_parquet_node *leaf, const ice_column *column,
                             ice_parquet_rows rows);

#endif
