/* Operations that take a table or a whole namespace. */
#ifndef ICE_OPS_EACH_TABLE_H
#define ICE_OPS_EACH_TABLE_H

#include "ops/plan.h"

typedef struct ice_table_operation {
    /* Plans for one table. Neither `table` nor `context` outlives ice_plan_each_table(). */
    ice_status (*plan)(ice_plan **out, ice_session *session, const char *table, void *context,
                       ice_error *err);
    const char *will, *did;    /* go before "3 tables in db.": "Will compact", "Compacted" */
    const char *const *totals; /* the counts and sizes to show and add up; ends with NULL */
} ice_table_operation;

/* For a table or a path, its own plan. For a namespace, one plan whose reports hold each table's
 * as a row of `tables`. There a table that fails, to plan or to apply, does not stop the others:
 * applying fails at the end, with a result. So check the options before calling this. */
ICE_RESULT ice_plan_each_table(ice_plan **out, ice_session *session, const char *text,
                               const ice_table_operation *operation, void *context, ice_error *err);

typedef struct ice_table_pair {
    const char *source;
    const char *target;
    const char *location; /* the target's; may be NULL */
} ice_table_pair;

typedef struct ice_pair_operation {
    /* Plans for one pair, on any thread. No argument outlives ice_plan_each_pair(). */
    ice_status (*plan)(ice_plan **out, ice_session *session, const ice_table_pair *pair,
                       void *context, ice_error *err);
    const char *will, *did;       /* as above */
    const char *const *totals;    /* likewise; the first size among them is the total of progress */
    const char *phase;            /* of progress */
    const char *one_table_option; /* an option that was given, and rules out a namespace; or NULL */
    bool compares; /* planning is the whole work, and the target's other tables are noted */
} ice_pair_operation;

/* The same for two sides. The source may also be a glob, and then or for a namespace the target is
 * a namespace and the location a parent folder. Tables are planned and applied side by side. The
 * reports gain the flag `changed`, and each row `source` and `result`. */
ICE_RESULT ice_plan_each_pair(ice_plan **out, ice_session *session, const ice_table_pair *given,
                              const ice_pair_operation *operation, void *context, ice_error *err);

#endif
