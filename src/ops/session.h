/* From what users type to catalogs, tables and snapshots. */
#ifndef ICE_OPS_SESSION_H
#define ICE_OPS_SESSION_H

#include <pthread.h>

#include "base/map.h"
#include "table/table.h"

struct ice_zone;

struct ice_session {
    ice_runtime *runtime;
    ice_config *config;
    ice_storage *storage;  /* for paths, which belong to no catalog */
    const char *zone_name; /* from the options or Spark's settings; NULL if neither set one */
    pthread_mutex_t lock;  /* guards `catalogs` */
    ice_map catalogs;
    ice_arena arena;
};

/* Opens a catalog once and lends it. NULL names the default one. */
ICE_RESULT ice_session_catalog(ice_catalog **out, ice_session *session, const char *name,
                               ice_error *err);

/* The zone for times written without one: `zone_name`, else the system's. Borrowed. */
ICE_RESULT ice_session_zone(const struct ice_zone **out, ice_session *session, ice_error *err);

/* Whether a TABLE argument is a path or URI, not a name. */
bool ice_names_a_path(const char *text);

/* Splits [catalog.]namespace.table, whose parts may be in backticks. Strings go in `arena`. */
ICE_RESULT ice_session_table_name(ice_catalog **catalog, ice_ident *ident, ice_arena *arena,
                                  ice_session *session, const char *text, ice_error *err);

/* Splits [catalog][.namespace]; *space is NULL if `text` names a catalog alone. */
ICE_RESULT ice_session_namespace_name(ice_catalog **catalog, const char **space, ice_arena *arena,
                                      ice_session *session, const char *text, ice_error *err);

typedef enum ice_table_use {
    ICE_TO_READ, /* a path will do too */
    ICE_TO_CHANGE,
    ICE_TO_CHANGE_OR_CREATE, /* ICE_NOT_FOUND is no mistake, so no time goes into explaining it */
} ice_table_use;

/* The caller calls ice_table_free(). */
ICE_RESULT ice_session_open_table(ice_table **out, ice_session *session, const char *text,
                                  ice_table_use use, ice_error *err);

/* For operations that take a table or a whole namespace: full table names, in `arena`. */
ICE_RESULT ice_session_expand_tables(ice_names *out, ice_arena *arena, ice_session *session,
                                     const char *text, ice_error *err);

/* The snapshot that `at` (which may be NULL) names, NULL for an empty table, and the schema to
 * read it in: as in Spark, its own for a time, id or tag, and the current one for a branch. */
ICE_RESULT ice_session_find_snapshot(const ice_snapshot **snapshot, const ice_schema **schema,
                                     ice_session *session, const ice_table *table, const ice_at *at,
                                     ice_error *err);

/* A time such as 2026-08-18, "2026-08-18 09:00:00+09:00" or milliseconds since 1970. */
ICE_RESULT ice_session_parse_time(int64_t *out_ms, ice_session *session, const char *text,
                                  ice_error *err);

#endif
