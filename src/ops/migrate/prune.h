/* Freeing the files that a standby no longer needs. Each update that drops something leaves a
 * record of it, whose age is therefore how long that has been unreferenced. */
#ifndef ICE_OPS_MIGRATE_PRUNE_H
#define ICE_OPS_MIGRATE_PRUNE_H

#include "ops/sweep.h"

/* Starts as {0}, which prunes nothing. */
typedef struct ice_pruning {
    ice_sweep sweep;
    ice_reach dropped; /* through the records that are old enough */
    ice_names records; /* those records */
    ice_arena arena;
} ice_pruning;

/* Leaves *out_ms alone if `text` is NULL. */
ICE_RESULT ice_pruning_parse_age(int64_t *out_ms, const char *text, ice_error *err);

/* Call it once `after` has replaced the metadata that `target` still shows. A failure costs only
 * space, and is a warning. */
void ice_pruning_note_dropped(const ice_table *target, const ice_metadata *after);

/* Lists the files that neither the table nor anything dropped within `age_ms` reaches. */
ICE_RESULT ice_pruning_plan(ice_pruning *out, const ice_table *target, int64_t age_ms,
                            ice_error *err);

/* Deletes those that the table still does not need, and then their records. */
ICE_RESULT ice_pruning_run(ice_pruning *pruning, ice_error *err);
void ice_pruning_report(ice_report *report, const ice_pruning *pruning);
void ice_pruning_clear(ice_pruning *pruning);

#endif
