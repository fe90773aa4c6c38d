/* What stops a sync or restore from losing what the target has. */
#ifndef ICE_OPS_SYNC_GUARD_H
#define ICE_OPS_SYNC_GUARD_H

#include "icetow/sync.h"
#include "ops/report.h"
#include "ops/sync/rows.h"

typedef struct ice_guard {
    const ice_sync_options *options;
    const ice_replica_options *sides;
    const ice_replica *replica;
    const ice_overwrite *overwrite;
    bool distrusts_target;
} ice_guard;

/* Counts the target's matching rows: `rows` gets an entry for each of the overwrite's files. */
ICE_RESULT ice_guard_count_target(ice_census *out, int64_t *rows, const ice_guard *guard,
                                  ice_error *err);

/* ICE_TOO_FEW_ROWS for a source that would empty or shrink what the options don't allow. */
ICE_RESULT ice_guard_check_rows(const ice_guard *guard, const ice_census *before, ice_error *err);

/* ICE_REFUSED if replaced rows may have values in a column that the source lacks. */
ICE_RESULT ice_guard_check_columns(const ice_guard *guard, ice_error *err);

/* ICE_REFUSED if a cast has moved any new row out of the filter, where the next run would not
 * find it, and so would add it again. */
ICE_RESULT ice_guard_check_written(const ice_guard *guard, const ice_files *added, ice_error *err);

/* Lists the partitions with their rows before and after. */
ICE_RESULT ice_guard_report(ice_report *report, const ice_spec *spec, const ice_census *before,
                            const ice_census *after, ice_error *err);

#endif
