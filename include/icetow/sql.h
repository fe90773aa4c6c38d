/* Scripts in Spark SQL. Statements call the same operations as the rest of the API, and none asks
 * for confirmation. One thread at a time, which has the session to itself during a run. */
#ifndef ICETOW_SQL_H
#define ICETOW_SQL_H

#include "icetow/rows.h"
#include "icetow/session.h"

/* What lasts from script to script: the current namespace, settings and variables. */
typedef struct ice_sql ice_sql;

/* Every member may be NULL. */
typedef struct ice_sql_handler {
    /* Before each statement, with its text as written. */
    void (*on_start)(void *context, const char *text, size_t len);
    /* After it has run or, for a query, begun. `rows` is lent for the call, and is NULL for a
     * statement that has no result. A failure stops the script. */
    ice_status (*on_result)(void *context, ice_rows *rows, ice_error *err);
    void *context;
} ice_sql_handler;

/* `operation_id` is NULL, or what ice_sql_operation_id() gave after an unknown outcome. The same
 * scripts then skip the changes that had been made before it, and apply nothing twice. */
ICE_API ICE_MUST_CHECK ice_status ice_sql_new(ice_sql **out, const char *operation_id,
                                              ice_error *err);
ICE_API void ice_sql_free(ice_sql *sql);

/* As the statements SET and USE. `assignment` is KEY=VALUE. */
ICE_API ICE_MUST_CHECK ice_status ice_sql_set(ice_sql *sql, const char *assignment, ice_error *err);
ICE_API ICE_MUST_CHECK ice_status ice_sql_use(ice_sql *sql, ice_session *session, const char *name,
                                              ice_error *err);

/* Parses the whole script, then runs its statements until one fails. Each is its own commit, but a
 * DELETE shares that of an INSERT into the same table directly after it. Errors start with a line
 * and column. `handler` may be NULL. */
ICE_API ICE_MUST_CHECK ice_status ice_sql_run(ice_sql *sql, ice_session *session,
                                              const char *script, size_t len,
                                              const ice_sql_handler *handler, ice_error *err);

/* The id of the statement that ran last. Borrowed until the next run. */
ICE_API const char *ice_sql_operation_id(const ice_sql *sql);

/* Writes rows as spark-sql does: tabs between fields, and a header only if the settings ask for
 * one. With `printable`, other control characters are escaped, as a terminal needs. */
ICE_API ICE_MUST_CHECK ice_status ice_sql_print(int64_t *count, const ice_sql *sql, ice_rows *rows,
                                                FILE *stream, bool printable, ice_error *err);

/* For shells: whether the text has no statement that still lacks its semicolon. */
ICE_API bool ice_sql_is_complete(const char *text, size_t len);

#endif
