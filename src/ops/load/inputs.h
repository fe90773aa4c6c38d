/* The files that a load reads. */
#ifndef ICE_OPS_LOAD_INPUTS_H
#define ICE_OPS_LOAD_INPUTS_H

#include "base/vec.h"
#include "column/arrow.h"
#include "storage/storage.h"

typedef struct ice_load_input {
    const char *name;        /* for people */
    const char *uri;         /* NULL for a pipe */
    int fd;                  /* a pipe's, or that of its copy on disk; else -1 */
    int64_t size;            /* 0 for a pipe */
    ice_arrow_reader *arrow; /* set for a stream, which has nothing else but a name */
} ice_load_input;

typedef ICE_VEC(ice_load_input) ice_load_inputs;

/* Expands wildcards and folders, in name order. A pattern without a match is ICE_NO_FILE. Clear
 * `out` after a failure too. */
ICE_RESULT ice_load_inputs_find(ice_load_inputs *out, ice_arena *arena, ice_storage *storage,
                                ice_strings patterns, ice_error *err);

ICE_RESULT ice_load_inputs_add_stream(ice_load_inputs *inputs, struct ArrowArrayStream *stream,
                                      ice_error *err);

/* Copies pipes to temporary files, so that they can be read more than once. */
ICE_RESULT ice_load_inputs_keep(ice_load_inputs *inputs, ice_arena *arena, ice_runtime *runtime,
                                ice_error *err);

/* `width` is how many threads the call may use. */
typedef ice_status (*ice_load_input_fn)(void *context, size_t index, int width, ice_error *err);

/* Visits large files one after another on all of `width` threads, and small ones side by side. */
ICE_RESULT ice_load_inputs_visit(const ice_load_inputs *inputs, ice_runtime *runtime, int width,
                                 ice_load_input_fn visit, void *context, ice_error *err);

int64_t ice_load_inputs_size(const ice_load_inputs *inputs);
void ice_load_inputs_clear(ice_load_inputs *inputs);

#endif
