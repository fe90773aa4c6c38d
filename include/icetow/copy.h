/* Copying the files of a plan, such as the file list that rewrite_table_path writes. */
#ifndef ICETOW_COPY_H
#define ICETOW_COPY_H

#include "icetow/engine.h"
#include "icetow/plan.h"

typedef struct ice_copy_options {
    /* A file of `source,target` lines, a folder of such files, or "-" for standard input. */
    const char *plan;
    const char *status; /* a file to get each line's outcome; may be NULL */
    int64_t shard;      /* from 1 to `shard_count`; both 0 for the whole plan */
    int64_t shard_count;
    const char *source_catalog; /* whose storage settings apply to each side; may be NULL */
    const char *target_catalog;
    ice_engine_options engine;
} ice_copy_options;

/* Reads and checks the whole plan; a malformed line is ICE_BAD_VALUE. Applying replaces no file,
 * and goes on past a line that fails: it then fails at the end, with a result. The result has
 * `lines`, `files_copied`, `bytes_copied`, `files_already_there` and `files_failed`. Metadata files
 * are copied last, and only if all else is there; a shard counts the rest in `files_held_back`. */
ICE_API ICE_MUST_CHECK ice_status ice_copy_plan(ice_plan **out, ice_session *session,
                                                const ice_copy_options *options, ice_error *err);

#endif
