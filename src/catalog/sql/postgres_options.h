/* From a catalog's settings, in JDBC's or SQLAlchemy's spelling, to libpq's. */
#ifndef ICE_CATALOG_SQL_POSTGRES_OPTIONS_H
#define ICE_CATALOG_SQL_POSTGRES_OPTIONS_H

#include "catalog/backend.h"

/* Starts as {0}. Both lists end in NULL, and a later value beats an earlier one. */
typedef struct ice_postgres_options {
    const char *keys[20];
    const char *values[20];
    const char *uri; /* the last value */
    int64_t answer_timeout_ms;
    ice_arena arena;
} ice_postgres_options;

ICE_RESULT ice_postgres_find_options(ice_postgres_options *out, const ice_catalog *catalog,
                                     const char *uri, ice_error *err);

#endif
