/* Replacing the rows that match a filter, in one commit. */
#ifndef ICE_TABLE_OVERWRITE_H
#define ICE_TABLE_OVERWRITE_H

#include "table/plan.h"
#include "table/snapshot.h"

typedef struct ice_overwrite_file {
    const ice_file_task *task;
    int64_t matching_rows; /* above 0, unless the file matches as a whole */
    bool keep;             /* set by a caller that wants this file left as it is */
} ice_overwrite_file;

/* Starts as {0}. */
typedef struct ice_overwrite {
    ice_table *table;
    const struct ice_expr *filter;
    const ice_schema *schema;
    ice_scan_plan scan;
    ICE_VEC(ice_overwrite_file) files; /* those that hold matching rows */
    int64_t matching_rows;
} ice_overwrite;

/* Finds the current rows for which `filter` (borrowed; NULL for all) is TRUE. A data file that
 * matches as a whole is never opened, so it may be damaged. Its count then takes position deletes
 * at their recorded counts where those are for it alone, and is otherwise an upper bound. */
ICE_RESULT ice_overwrite_plan(ice_overwrite *out, ice_table *table, const struct ice_expr *filter,
                              ice_error *err);

/* Rewrites the other rows of files that match in part, then commits `edit` with those files added
 * and the matching ones removed. It sets `edit`'s revalidation: a concurrent change to files that
 * may match, or to the schema, is a conflict. Failure is as in ice_table_commit_snapshot(). */
ICE_RESULT ice_overwrite_commit(ice_snapshot_result *out, ice_overwrite *overwrite,
                                const ice_snapshot_edit *edit, ice_error *err);
void ice_overwrite_clear(ice_overwrite *overwrite);

#endif
