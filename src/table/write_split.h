/* Sorting a batch's rows into their partitions. A splitter serves one thread. */
#ifndef ICE_TABLE_WRITE_SPLIT_H
#define ICE_TABLE_WRITE_SPLIT_H

#include "base/map.h"
#include "column/column.h"
#include "format/spec.h"

typedef struct ice_partition_rows {
    const ice_value *partition;
    ice_slice key;  /* ice_partition_key() */
    uint32_t *rows; /* ascending; NULL if they are all of the batch's */
    size_t count;
} ice_partition_rows;

/* Starts as {0}. `groups` hold until the next call, and borrow from the batch. */
typedef struct ice_splitter {
    ICE_VEC(ice_partition_rows) groups;
    ice_buf codes;
    ice_buf owners;
    ice_buf key;
    ice_arena arena;
} ice_splitter;

/* Fails unless rows of the struct `schema` can be split by the spec. */
ICE_RESULT ice_splitter_check(const ice_type *schema, const ice_spec *spec, ice_error *err);

/* `schema` gives the ids of the batch's columns. The batch has rows. */
ICE_RESULT ice_splitter_run(ice_splitter *splitter, const ice_type *schema, const ice_spec *spec,
                            const ice_batch *batch, ice_error *err);
void ice_splitter_clear(ice_splitter *splitter);

#endif
