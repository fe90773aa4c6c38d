/* Making one table's matching rows equal another's, in one commit. */
#ifndef ICETOW_SYNC_H
#define ICETOW_SYNC_H

#include "icetow/create.h"

typedef struct ice_sync_options {
    const char *source;   /* a table's name, or the path of its folder or metadata file */
    const char *target;   /* created like the source if absent */
    const char *where;    /* a Spark SQL predicate; NULL takes all rows */
    ice_at at;            /* in the source */
    ice_new_table layout; /* used only if the target is created */
    bool allow_empty;     /* else no matching rows, or an emptied partition, is ICE_TOO_FEW_ROWS */
    bool allow_shrink;    /* else so is a partition that a sync would leave with fewer rows */
    bool evolve_schema;   /* add the source's other columns; empty the target's other columns */
    const char *operation_id; /* of an earlier run whose outcome was unknown */
} ice_sync_options;

/* Skips files that an earlier sync brought, and commits nothing if that is all of them.
 * The source may also be a namespace or a glob such as "db.events_*"; the target is then a
 * namespace, and the layout's location a parent folder. Each table has its own commit and a row in
 * the reports' `tables`. One that fails stops no other: applying fails at the end, with a result.
 */
ICE_API ICE_MUST_CHECK ice_status ice_sync_plan(ice_plan **out, ice_session *session,
                                                const ice_sync_options *options, ice_error *err);

/* Skips nothing, proves each source page whole, and tags the target's prior snapshot for seven
 * days. It needs `where`, may shrink partitions, and the source may be the target's own past. */
ICE_API ICE_MUST_CHECK ice_status ice_restore_plan(ice_plan **out, ice_session *session,
                                                   const ice_sync_options *options, ice_error *err);

#endif
