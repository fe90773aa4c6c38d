/* Writing a query's rows to a table, as one commit. */
#ifndef ICE_SQL_INSERT_H
#define ICE_SQL_INSERT_H

#include "sql/query.h"

typedef struct ice_insertion {
    ice_table *table;
    ice_bound_query *query;
    /* For each of the table's columns, a literal of its type or one of the query's columns, as
     * ice_sql_column_at() gives them. NULL takes the query's columns in order. */
    const ice_expr *const *picks;
    bool nested_by_name; /* Spark would pair the fields of structs by name */

    bool removes;             /* the rows that `removed` selects */
    const ice_expr *removed;  /* NULL for all */
    bool only_new_partitions; /* of those, only the partitions that get rows */
} ice_insertion;

/* Without a `query`, it only removes. */
ICE_RESULT ice_sql_insert(ice_execution *run, const ice_insertion *insertion, ice_error *err);

#endif
