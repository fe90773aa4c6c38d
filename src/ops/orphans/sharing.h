/* Signs that a folder's files are not one table's alone. Each is ICE_REFUSED. */
#ifndef ICE_OPS_ORPHANS_SHARING_H
#define ICE_OPS_ORPHANS_SHARING_H

#include "ops/neighbours.h"
#include "ops/sweep.h"

/* Refuses if another table in the catalog may keep files under `folder`. Loads `neighbours` on
 * first use. */
ICE_RESULT ice_sharing_check_catalog(ice_neighbours *neighbours, const ice_table *table,
                                     const char *folder, ice_error *err);

/* Reads the metadata files among the sweep's, which the table does not name, and refuses if one is
 * another table's, or shows that the catalog's pointer is not the only current one. */
ICE_RESULT ice_sharing_check_metadata(const ice_sweep *sweep, ice_error *err);

#endif
