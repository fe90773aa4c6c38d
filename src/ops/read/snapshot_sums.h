/* The number of rows in each of a table's snapshots, and the sum of their hashes. A data file is
 * read once for each set of deletes that applies to it, however many snapshots have it. */
#ifndef ICE_OPS_READ_SNAPSHOT_SUMS_H
#define ICE_OPS_READ_SNAPSHOT_SUMS_H

#include "base/map.h"
#include "base/zone.h"
#include "table/table.h"

typedef struct ice_row_sum {
    int64_t rows;
    uint64_t hash;
} ice_row_sum;

/* Starts as {0} with the first two set. */
typedef struct ice_snapshot_sums {
    const ice_table *table;
    const ice_zone *zone;
    int64_t files_read;

    const ice_type *schema; /* that the known sums are in */
    ice_map known;          /* of files with their deletes, and of whole manifests */
    ice_arena arena;
} ice_snapshot_sums;

/* `schema` is one of the table's. What was read in another one is forgotten. */
ICE_RESULT ice_snapshot_sum(ice_row_sum *out, ice_snapshot_sums *sums, const ice_snapshot *snapshot,
                            const ice_type *schema, ice_error *err);
void ice_snapshot_sums_clear(ice_snapshot_sums *sums);

#endif
