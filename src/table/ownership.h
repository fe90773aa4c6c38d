/* A table's own locations: its location and its path properties. Nothing is written or deleted
 * for it elsewhere, whatever its files name. URIs here are resolved ones. */
#ifndef ICE_TABLE_OWNERSHIP_H
#define ICE_TABLE_OWNERSHIP_H

#include "table/table.h"

/* For a new file; ICE_REFUSED if a link would lead it out. */
ICE_RESULT ice_table_check_owns(const ice_table *table, const char *uri, ice_error *err);

/* ICE_REFUSED for a copy of a table's folder whose metadata still names the original's files. */
ICE_RESULT ice_table_check_at_home(const ice_table *table, ice_error *err);

#endif
