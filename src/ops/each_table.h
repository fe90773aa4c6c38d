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

#endif
