/* The source's matching rows as the target sees them: read, or placed and counted by partition. */
#ifndef ICE_OPS_SYNC_ROWS_H
#define ICE_OPS_SYNC_ROWS_H

#include "base/map.h"
#include "ops/sync/pairing.h"
#include "table/read.h"

typedef struct ice_row_feed {
    const ice_replica_options *options;
    const ice_pairing *pairing;
    const ice_file_task *tasks;
    size_t task_count;
    const ice_type *columns; /* a struct of some of the target's */
    int width;               /* at most ice_runtime_cpus() */
} ice_row_feed;

/* As ice_reader_visit(), but `visit` must leave the batch as it is. */
ICE_RESULT ice_row_feed_run(const ice_row_feed *feed, ice_batch_fn visit, void *context,
                            ice_error *err);

/* Fills the target's partition for all of a file's rows, if its manifest entry proves that there
 * is only one. The values may borrow from the file. */
bool ice_place_file(ice_value *partition, const ice_spec *spec, const ice_pairing *pairing,
                    const ice_data_file *file);

/* Matching rows by the target's partitions. Starts as {0}. */
typedef struct ice_partition_count {
    const ice_value *partition;
    int64_t rows;
} ice_partition_count;

typedef struct ice_census {
    ice_map partitions; /* from ice_partition_key() to ice_partition_count */
    ice_arena arena;
} ice_census;

/* Adds the feed's rows, from manifests where they tell. `rows` has an entry for each task, which
 * is its count if the caller knows it, and otherwise ICE_NONE and set here. */
ICE_RESULT ice_census_take(ice_census *census, int64_t *rows, const ice_row_feed *feed,
                           ice_error *err);
void ice_census_clear(ice_census *census);

#endif
