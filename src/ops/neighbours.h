/* Where all the tables of a catalog keep their files. */
#ifndef ICE_OPS_NEIGHBOURS_H
#define ICE_OPS_NEIGHBOURS_H

#include "base/vec.h"
#include "catalog/catalog.h"

typedef struct ice_neighbour {
    ice_ident ident;
    const char *location; /* these three are resolved URIs */
    const char *data_folder;
    const char *metadata_folder;
    bool is_unreadable; /* all three are then the folder of its metadata file */
    bool only_borrows;  /* a shared registration, which can delete no file */
    ice_arena arena;
} ice_neighbour;

/* Starts as {0}. */
typedef struct ice_neighbours {
    ice_catalog *catalog; /* NULL until loaded */
    ICE_VEC(ice_neighbour) tables;
    ice_arena arena;
} ice_neighbours;

/* Loads every table. One that we may not even look up is somebody else's and is left out, so that
 * it does not stop all work in a shared catalog; if the catalog may not be listed, all but those
 * in `own_space` are, with a warning. */
ICE_RESULT ice_neighbours_load(ice_neighbours *out, ice_catalog *catalog, const char *own_space,
                               ice_error *err);

/* Whether this is the table that the catalog would find under `ident`. */
bool ice_neighbour_is(const ice_neighbours *all, const ice_neighbour *table, ice_ident ident);
void ice_neighbours_clear(ice_neighbours *neighbours);

#endif
