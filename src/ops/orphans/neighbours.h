/* Signs that a folder's files are not one table's alone. Each is ICE_REFUSED. */
#ifndef ICE_OPS_ORPHANS_NEIGHBOURS_H
#define ICE_OPS_ORPHANS_NEIGHBOURS_H

#include "ops/sweep.h"

typedef struct ice_neighbour {
    ice_ident ident;
    const char *location; /* NULL for a namespace, or a table that can't be found */
    const char *data_folder;
    const char *metadata_folder;
    ice_arena arena;
} ice_neighbour;

/* Where a catalog's tables keep their files, loaded on first use. Starts as {0}. */
typedef struct ice_neighbours {
    ice_catalog *catalog;
    ICE_VEC(ice_neighbour) tables;
    ice_arena arena;
} ice_neighbours;

/* Refuses if another table in the catalog may keep files under `folder`. */
ICE_RESULT ice_neighbours_check(ice_neighbours *neighbours, const ice_table *table,
                                const char *folder, ice_error *err);
void ice_neighbours_clear(ice_neighbours *neighbours);

/* Reads the metadata files among the sweep's, which the table does not name, and refuses if one is
 * another table's, or shows that the catalog's pointer is not the only current one. */
ICE_RESULT ice_stray_metadata_check(const ice_sweep *sweep, ice_error *err);

#endif
