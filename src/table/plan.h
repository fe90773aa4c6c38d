/* Which files a read of one snapshot needs. */
#ifndef ICE_TABLE_PLAN_H
#define ICE_TABLE_PLAN_H

#include "table/table.h"

struct ice_expr;

typedef struct ice_file_task {
    const ice_data_file *file;
    const ice_data_file *const *deletes; /* those that may apply; a vector hides position files */
    size_t delete_count;
    bool all_match; /* the filter is TRUE for every row */
} ice_file_task;

typedef struct ice_scan_options {
    const ice_snapshot *snapshot;  /* NULL gives no files */
    const struct ice_expr *filter; /* bound; NULL matches all */
    bool with_metrics;             /* keep data files' column metrics */
    bool in_parts; /* list only the tasks that fit the budget; see ice_scan_plan_advance() */
} ice_scan_options;

/* Starts as {0}. Tasks are in the order of the manifests. */
typedef struct ice_scan_plan {
    ICE_VEC(ice_file_task) tasks;
    ICE_VEC(const ice_data_file *) delete_files; /* live, in partitions that may match */
    bool has_more;                               /* parts after this one */
    ice_arena arena;                             /* lasts as long as the part */
    struct ice_planner *planner;
} ice_scan_plan;

ICE_RESULT ice_table_plan(ice_scan_plan *out, const ice_table *table,
                          const ice_scan_options *options, ice_error *err);

/* Replaces the tasks by the next part's, while there are more. Until then, a plan in parts borrows
 * its table and filter. Its delete files are complete from the start. */
ICE_RESULT ice_scan_plan_advance(ice_scan_plan *plan, ice_error *err);
void ice_scan_plan_clear(ice_scan_plan *plan);

/* The one data file that a position delete file or vector is for; `data` is NULL if several. */
ice_slice ice_delete_file_target(const ice_data_file *deletes);

/* Appends what identifies a file in a snapshot: its path, and a vector's offset. */
void ice_data_file_key(ice_buf *out, const ice_data_file *file);

#endif
