/* Takes a source's rows through several threads, and keeps their order. Each worker takes a run of
 * batches, prepares it by itself, and then waits for its turn to write. */
#ifndef ICE_FILES_RELAY_H
#define ICE_FILES_RELAY_H

#include "base/runtime.h"
#include "column/column.h"

typedef struct ice_run {
    const ice_batch *batches;
    size_t count;
    bool is_first;
} ice_run;

typedef struct ice_relay_options {
    int width;
    size_t run_bytes; /* a run ends with the batch that reaches this size */
    ice_status (*prepare)(void *context, int worker, ice_run run, ice_error *err);
    ice_status (*write)(void *context, int worker, ice_error *err); /* one call at a time */
    void *context;
} ice_relay_options;

/* Sets `count` to the number of rows taken. */
ICE_RESULT ice_relay_rows(int64_t *count, ice_runtime *runtime, ice_source *source,
                          const ice_relay_options *options, ice_error *err);

#endif
