/* What a running statement works with: the state that scripts share, names, and its result. */
#ifndef ICE_SQL_EXECUTION_H
#define ICE_SQL_EXECUTION_H

#include "base/random.h"
#include "icetow/sql.h"
#include "ops/read/selection.h"
#include "sql/statement.h"

struct ice_sql {
    const char *catalog; /* NULL for the default one */
    const char *space;   /* NULL for the catalog's default */
    ice_map settings;    /* variables too; the values are strings in `arena` */
    ice_uuid_text id;
    int64_t statements_run;
    int64_t resume_at;     /* changes before this statement were made by an earlier run */
    char operation_id[64]; /* `id` and the statement's number */
    ice_arena arena;
};

struct ice_execution {
    ice_sql *sql;
    ice_session *session;
    ice_binder binder; /* with no columns */
    ice_arena arena;
    ICE_VEC(ice_selection *) opened;

    ice_source *rows;  /* the result, or a query's last stage so far */
    ice_batch listing; /* or else the result; see ice_listing_start() */
    bool ran_next;     /* the next statement was part of this one */
};

/* Whether this statement's outcome was unknown in an earlier run, which may have done its work. */
static inline bool ice_sql_is_rerun(const ice_execution *run)
{
    return run->sql->statements_run == run->sql->resume_at;
}

/* describe.c */

/* Whether Spark shows a property that the table does not store, such as current-snapshot-id. */
bool ice_is_derived_property(const char *key);

/* script.c */

/* *first is NULL for a script without statements. */
ICE_RESULT ice_parse_script(const ice_statement **first, ice_arena *arena, ice_slice text,
                            const ice_sql *sql, const ice_config *config, ice_error *err);

/* settings.c */

#define ICE_ZONE_SETTING "spark.sql.session.timeZone"
#define ICE_OVERWRITE_SETTING "spark.sql.sources.partitionOverwriteMode"

/* By SET, else by the configuration; NULL if by neither. */
const char *ice_sql_setting(const ice_sql *sql, const ice_config *config, const char *key);
bool ice_sql_setting_is(const ice_sql *sql, const ice_config *config, const char *key,
                        const char *word);

/* As ice_config_redact(), but true and false are no secrets, whatever their key. */
const char *ice_sql_redact(ice_arena *arena, const char *key, const char *value);

/* Without a prefix such as hivevar:, since all prefixes name the same variables. */
const char *ice_variable_name(const char *key);

/* The key and value that the statement assigns, or NULL. */
const ice_property *ice_statement_assignment(const ice_statement *statement);

/* Refuses settings under which Spark would give other results than we do. */
ICE_RESULT ice_sql_check_settings(const ice_sql *sql, const ice_config *config, ice_error *err);

/* names.c */

typedef struct ice_place {
    ice_catalog *catalog;
    ice_ident ident;  /* a namespace has no `name`, and a catalog's top level no `space` */
    const char *text; /* the full name */
} ice_place;

/* The catalog in use and its current namespace, which is "" if it has none. */
ICE_RESULT ice_sql_current(ice_catalog **catalog, const char **space, ice_execution *run,
                           ice_error *err);

/* A name without parts is the current namespace. */
ICE_RESULT ice_sql_find_namespace(ice_place *out, ice_execution *run, ice_dotted_name name,
                                  ice_error *err);

/* The table need not exist. `home`, if given, stands in for the current catalog. */
ICE_RESULT ice_sql_find_table(ice_place *out, ice_execution *run, ice_catalog *home,
                              ice_dotted_name name, ice_error *err);

/* Opens a table until the statement ends. `at` may be NULL. */
ICE_RESULT ice_sql_open(ice_selection **out, ice_execution *run, const ice_place *place,
                        const ice_at *at, ice_error *err);
ICE_RESULT ice_sql_open_table(ice_table **out, ice_execution *run, ice_dotted_name name,
                              ice_error *err);

/* A name in a string, such as an argument. */
ICE_RESULT ice_sql_split_name(ice_dotted_name *out, ice_arena *arena, const char *text,
                              ice_error *err);

/* listing.c: results that are made whole, row by row. */

/* `columns` as in "key string, value string". */
ICE_RESULT ice_listing_start(ice_execution *run, const char *columns, ice_error *err);

/* One item for each column. A NULL text, and ICE_NONE, are null. */
ICE_RESULT ice_listing_add_texts(ice_execution *run, const char *const *texts, ice_error *err);
ICE_RESULT ice_listing_add_numbers(ice_execution *run, const int64_t *numbers, ice_error *err);

/* Makes the listing the statement's `rows`. */
ICE_RESULT ice_listing_finish(ice_execution *run, ice_error *err);

#endif
