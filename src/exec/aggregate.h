/* Groups rows and measures each group, for any number of groups within a fixed amount of memory.
 * Those that don't fit wait in a temporary file. */
#ifndef ICE_EXEC_AGGREGATE_H
#define ICE_EXEC_AGGREGATE_H

#include "base/runtime.h"
#include "exec/measure.h"

/* All is borrowed. */
typedef struct ice_aggregator_options {
    ice_runtime *runtime;
    const ice_type *schema; /* of the results: the keys and then the measures, with unique ids */
    size_t key_count;
    const ice_fold *folds; /* of each measure */
    int width;             /* the number of workers that add rows */
    size_t memory;
} ice_aggregator_options;

typedef struct ice_aggregator ice_aggregator;

ICE_RESULT ice_aggregator_new(ice_aggregator **out, const ice_aggregator_options *options,
                              ice_error *err);

/* `columns` has `count` rows for each key and then for each measure, where NULL gives it no values.
 * Different workers may add at once. */
ICE_RESULT ice_aggregator_add(ice_aggregator *aggregator, int worker,
                              const ice_column *const *columns, size_t count, ice_error *err);

/* Adds groups that are measured already. */
ICE_RESULT ice_aggregator_merge(ice_aggregator *aggregator, int worker, const ice_batch *results,
                                ice_error *err);

/* The results, in no fixed order; without keys, always one row. No rows may be added once it is
 * read. Freeing it frees the aggregator, which may be NULL. */
ice_source *ice_aggregator_source(ice_aggregator *aggregator);

#endif
