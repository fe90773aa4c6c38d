/* Making an earlier snapshot current again. No file is written or deleted, and the snapshots that
 * are left behind stay until they expire. */
#ifndef ICETOW_ROLLBACK_H
#define ICETOW_ROLLBACK_H

#include "icetow/plan.h"

typedef struct ice_rollback_options {
    const char *table;
    ice_at to;              /* any retained snapshot */
    const char *if_current; /* an id; ICE_CONFLICT if another snapshot is current */
} ice_rollback_options;

/* A commit that moves the main branch between planning and applying is ICE_CONFLICT. The report
 * has previous_snapshot_id and snapshot_id. */
ICE_API ICE_MUST_CHECK ice_status ice_rollback_plan(ice_plan **out, ice_session *session,
                                                    const ice_rollback_options *options,
                                                    ice_error *err);

#endif
