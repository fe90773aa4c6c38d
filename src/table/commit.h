/* The one commit loop. */
#ifndef ICE_TABLE_COMMIT_H
#define ICE_TABLE_COMMIT_H

#include "table/table.h"

/* Fills `change` for the table as it now is, after checking that the plan still holds there. Any
 * failure ends the loop, ICE_CONFLICT too. Being called again proves that the last attempt did
 * not land. */
typedef ice_status (*ice_change_fn)(ice_change *change, ice_table *table, void *context,
                                    ice_error *err);

/* Commits the staged change and `build`'s (which may be NULL) as one, retrying on each new head
 * as commit.retry.* allows. No updates, no commit. On success `table` shows the new state. After
 * any failure but ICE_UNKNOWN_OUTCOME, nothing was committed. */
ICE_RESULT ice_table_commit(ice_table *table, ice_change_fn build, void *context, ice_error *err);

#endif
