/* What a person may have meant by a table that is not there. */
#ifndef ICE_OPS_SUGGEST_H
#define ICE_OPS_SUGGEST_H

#include "catalog/catalog.h"

/* Appends the next step to the error. `typed` is the name as it was given. */
void ice_suggest_table(ice_error *err, ice_catalog *catalog, ice_ident missing, const char *typed);

#endif
