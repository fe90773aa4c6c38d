/* Files have one owner: two tables over the same files destroy each other when either cleans up. */
#ifndef ICE_OPS_OWNER_H
#define ICE_OPS_OWNER_H

#include "catalog/catalog.h"

#define ICE_GC_ENABLED "gc.enabled"
#define ICE_DELETE_OLD_METADATA "write.metadata.delete-after-commit.enabled"

/* Whether the table's properties let engines delete any of its files. */
bool ice_can_delete_files(const ice_metadata *meta);

/* Loads every table of the catalog but `except`. ICE_REFUSED if one has that location, and the
 * caller appends the next step. */
ICE_RESULT ice_check_location_has_no_owner(ice_catalog *catalog, ice_ident except,
                                           const char *location, ice_error *err);

#endif
