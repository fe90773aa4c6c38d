/* Every changing operation has two steps. Its ice_*_plan() call reads and changes nothing;
 * ice_plan_apply() then does what the plan says and no more. */
#ifndef ICETOW_PLAN_H
#define ICETOW_PLAN_H

#include "icetow/report.h"

typedef struct ice_plan ice_plan;

/* What applying would do, in rows, files and bytes. Borrowed from the plan. */
ICE_API const ice_report *ice_plan_report(const ice_plan *plan);

/* Whether a person should confirm it: it removes rows, snapshots or files. */
ICE_API bool ice_plan_needs_confirmation(const ice_plan *plan);

/* At most once for each plan. The caller frees *out, which is NULL after most failures; it is set
 * when part of the work was done, as for several tables. After ICE_UNKNOWN_OUTCOME, see
 * ice_plan_operation_id(). */
ICE_API ICE_MUST_CHECK ice_status ice_plan_apply(ice_report **out, ice_plan *plan, ice_error *err);

/* The id stamped on the plan's commit, or NULL if running it again is harmless anyway. Planning
 * again with this `operation_id` applies nothing twice. */
ICE_API const char *ice_plan_operation_id(const ice_plan *plan);

ICE_API void ice_plan_free(ice_plan *plan);

#endif
