/* The databases that can hold a SQL catalog. One thread uses a connection at a time. */
#ifndef ICE_CATALOG_SQL_DRIVER_H
#define ICE_CATALOG_SQL_DRIVER_H

#include "catalog/backend.h"

typedef struct ice_sql_result {
    ice_arena *arena;
    ice_names cells; /* row after row; NULL for SQL's NULL */
    int64_t changed; /* rows */
} ice_sql_result;

typedef struct ice_sql_driver {
    /* Without `create`, a database that has not been made yet leaves *connection NULL. */
    ice_status (*connect)(void **connection, const ice_catalog *catalog, const char *uri,
                          bool create, ice_error *err);
    void (*disconnect)(void *connection);

    /* Runs one statement, whose parameters are $1 and so on. A duplicate key is ICE_EXISTS. After
     * ICE_UNKNOWN_OUTCOME the statement may have taken effect, and the connection is unusable. */
    ice_status (*run)(ice_sql_result *out, void *connection, const char *sql,
                      ice_strings parameters, ice_error *err);

    /* Optional. Makes sure that what a statement changed, or may have, will survive a power cut. */
    ice_status (*settle)(const char *uri, ice_error *err);

    /* Lists the columns of iceberg_tables; none if it is absent. */
    const char *columns_query;
} ice_sql_driver;

extern const ice_sql_driver ice_sqlite_driver;
extern const ice_sql_driver ice_postgres_driver;

#endif
