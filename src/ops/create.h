/* The change that creates a table, for every operation that can make one. */
#ifndef ICE_OPS_CREATE_H
#define ICE_OPS_CREATE_H

#include "catalog/catalog.h"
#include "icetow/create.h"

/* Set `columns` or `like`. Everything is borrowed for the call. */
typedef struct ice_table_design {
    const ice_type *columns; /* a struct; its fields get fresh ids */
    /* Another table, whose field ids, partitioning, sort order, format version and properties
     * carry over, except for those that name its files. `options` override them. */
    const ice_metadata *like;
    const ice_schema *like_schema; /* one of its schemas; NULL is the current one */
    ice_new_table options;
} ice_table_design;

/* Fills the empty `out` with assert-create and the table's updates, and changes nothing.
 * ice_change_apply() with a NULL base shows the table that it makes; a first snapshot may be
 * added to it before ice_catalog_commit(). The caller clears it, even after a failure. */
ICE_RESULT ice_create_change(ice_change *out, ice_catalog *catalog, ice_ident table,
                             const ice_config *config, const ice_table_design *design,
                             ice_error *err);

/* Whether any option is set, which is a mistake when the table already exists. */
bool ice_new_table_is_set(const ice_new_table *options);

#endif
