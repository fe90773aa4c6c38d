/* Rows' sort keys as bytes, whose order is that of the rows. */
#ifndef ICE_EXEC_SORT_KEY_H
#define ICE_EXEC_SORT_KEY_H

#include "column/column.h"
#include "format/spec.h"

/* Starts as {0}. */
typedef struct ice_sort_keys {
    ice_buf bytes;
    ice_buf ends; /* a size_t for each row */
} ice_sort_keys;

/* Fails unless each field is a primitive of `schema`, outside lists and maps, that has an order. */
ICE_RESULT ice_sort_keys_check(const ice_batch *batch, const ice_sort_field *fields, size_t count,
                               ice_error *err);

/* Replaces `keys` by those of all rows of the batch. */
ICE_RESULT ice_sort_keys_make(ice_sort_keys *keys, const ice_batch *batch,
                              const ice_sort_field *fields, size_t count, ice_error *err);

static inline ice_slice ice_sort_key(const ice_sort_keys *keys, size_t row)
{
    const size_t *ends = (const size_t *)(void *)keys->ends.data;
    size_t start = row ? ends[row - 1] : 0;
    return (ice_slice){keys->bytes.data + start, ends[row] - start};
}

/* Lists the rows in the order of their keys; equal ones keep theirs. */
ICE_RESULT ice_sort_keys_order(uint32_t *rows, const ice_sort_keys *keys, size_t count,
                               ice_error *err);

void ice_sort_keys_clear(ice_sort_keys *keys);

#endif
