/* Walking a catalog's namespaces. */
#ifndef ICE_OPS_LIST_H
#define ICE_OPS_LIST_H

#include "catalog/catalog.h"

typedef ICE_VEC(ice_ident) ice_idents;

/* Appends the tables and namespaces in `space`, or at the top if that is NULL. A namespace has no
 * `name`, and comes just before what it holds. Strings go in `arena`. */
ICE_RESULT ice_list_contents(ice_idents *out, ice_arena *arena, ice_catalog *catalog,
                             const char *space, bool recursive, ice_error *err);

#endif
