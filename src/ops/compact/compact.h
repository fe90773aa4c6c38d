/* What the steps of a compaction share. */
#ifndef ICE_OPS_COMPACT_COMPACT_H
#define ICE_OPS_COMPACT_COMPACT_H

#include "base/map.h"
#include "icetow/compact.h"
#include "table/plan.h"
#include "table/snapshot.h"
#include "table/write.h"

typedef ICE_VEC(ice_file_task) ice_task_list;

typedef struct ice_compaction {
    ice_table *table;
    const ice_metadata *meta; /* as planned on */
    const struct ice_expr *filter;
    const ice_sort_order *order; /* NULL for the table's */
    int64_t target_size;
    int64_t min_input_files;
    bool rewrite_all;
    const ice_map *allowed; /* the paths of the only files that may be inputs, or NULL */

    ice_scan_plan scan;
    ice_scan_plan whole;  /* without the filter, where deletes make that needed */
    ice_task_list inputs; /* partition by partition */
    int64_t partitions;
    ice_files spent_deletes; /* those that apply to inputs alone, or to nothing */
    bool deletes_changed;    /* revalidation failed, and choosing again would mend that */
} ice_compaction;

/* Fills the fields from `scan` on. */
ICE_RESULT ice_compaction_choose(ice_compaction *job, ice_error *err);

/* Chooses again on the table as it now is, among the present inputs alone. */
ICE_RESULT ice_compaction_choose_again(ice_compaction *job, ice_error *err);

/* Frees and empties the fields from `scan` on. */
void ice_compaction_clear_choice(ice_compaction *job);

/* An ice_snapshot_edit's revalidation, with the compaction as its context. */
ICE_RESULT ice_compaction_revalidate(void *context, const ice_table *table, ice_error *err);

typedef struct ice_compacted {
    ice_row_writer *writer; /* the caller's to abort or free, after a failure too */
    ice_data_file *files;
    size_t file_count;
    int64_t joined;
} ice_compacted;

/* Writes the inputs' live rows to new files, whose records go in `arena`. */
ICE_RESULT ice_compaction_rewrite(ice_compacted *out, ice_arena *arena, const ice_compaction *job,
                                  ice_error *err);

#endif
