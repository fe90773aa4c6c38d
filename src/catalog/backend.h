/* What a catalog back end implements. catalog.h states each call's contract; its wrappers check
 * names, sort listings and add the catalog and table to errors. Calls come from any thread. */
#ifndef ICE_CATALOG_BACKEND_H
#define ICE_CATALOG_BACKEND_H

#include "catalog/catalog.h"

typedef struct ice_catalog_backend ice_catalog_backend;

struct ice_catalog {
    const ice_catalog_backend *backend;
    void *state; /* set by `open` */
    ice_runtime *runtime;
    const ice_config *config;
    const char *name;
    ice_storage *storage;
};

/* A new state for a table, guarded by the old one. */
typedef struct ice_swap {
    ice_ident table;
    const char *expected;     /* the metadata file being replaced; NULL creates the table */
    const ice_metadata *base; /* its contents; NULL too when it was not read */
    const char *location;     /* the new metadata file */
    const ice_metadata *meta; /* its contents */
} ice_swap;

struct ice_catalog_backend {
    const char *type;  /* as the `type` setting spells it */
    bool single_level; /* namespaces don't nest, so the wrappers answer for any that would */

    /* Checks the settings and connects to nothing. */
    ice_status (*open)(ice_catalog *catalog, ice_error *err);
    void (*close)(ice_catalog *catalog); /* whenever `state` is set */

    /* These append, in any order. */
    ice_status (*list_namespaces)(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                                  const char *parent, ice_error *err);
    ice_status (*list_tables)(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                              const char *space, ice_error *err);

    /* Fills an empty object. A namespace's own folder and description are the properties
     * "location" and "comment". */
    ice_status (*load_namespace)(json_object *into, ice_catalog *catalog, const char *space,
                                 ice_error *err);
    /* `properties` is never NULL. */
    ice_status (*create_namespace)(ice_catalog *catalog, const char *space, json_object *properties,
                                   ice_error *err);
    /* ICE_REFUSED unless it is empty. */
    ice_status (*drop_namespace)(ice_catalog *catalog, const char *space, ice_error *err);

    ice_status (*default_location)(const char **out, ice_arena *arena, ice_catalog *catalog,
                                   ice_ident table, ice_error *err);

    /* A table of another format is ICE_UNSUPPORTED. */
    ice_status (*locate)(const char **out, ice_arena *arena, ice_catalog *catalog, ice_ident table,
                         ice_error *err);
    ice_status (*drop_table)(ice_catalog *catalog, ice_ident table, ice_error *err);

    /* For catalogs that hold a pointer. Moves it atomically, in one attempt; the file is durable
     * and the namespace exists. A pointer other than `expected` is ICE_CONFLICT, and a taken name
     * ICE_EXISTS. If the request may have been sent and no clear answer came, the status must be
     * ICE_UNKNOWN_OUTCOME: after any other failure the new file is deleted. */
    ice_status (*swap)(ice_catalog *catalog, const ice_swap *swap, ice_error *err);

    /* The rest is optional. */

    /* For a catalog without `swap`, whose tables live only at their default location: stores
     * `swap->meta` under a name of its own choice, which it returns. */
    ice_status (*store)(const char **location, ice_arena *arena, ice_catalog *catalog,
                        const ice_swap *swap, ice_error *err);

    /* For a server that reads and writes metadata on our behalf, and whose `swap` only registers.
     * `publish` replaces `base`, which is never NULL. */
    ice_status (*publish)(ice_catalog *catalog, ice_ident table, const ice_table_state *base,
                          const ice_metadata *meta, ice_error *err);
    ice_status (*load)(ice_table_state *out, ice_catalog *catalog, ice_ident table, ice_error *err);
    ice_status (*commit)(ice_table_state *out, ice_catalog *catalog, ice_ident table,
                         const ice_table_state *base, const ice_change *change, ice_error *err);

    /* For ice_storage_settings; the context is the catalog. */
    ice_status (*vend)(json_object **out, void *context, const char *uri, bool refresh,
                       ice_error *err);

    /* Appends the table locks that are held or awaited, with strings in `arena`. */
    ice_status (*list_locks)(ice_catalog_locks *out, ice_arena *arena, ice_catalog *catalog,
                             ice_error *err);
    ice_status (*release_lock)(ice_catalog *catalog, int64_t id, ice_error *err);
};

/* One of the catalog's properties, or NULL. */
const char *ice_catalog_setting(const ice_catalog *catalog, const char *key);

/* Sets those members of `from` that are strings; `from` may be anything. False without memory. */
bool ice_catalog_copy_strings(json_object *into, json_object *from);

/* After an unknown outcome, asks `has_landed` a few times. ICE_OK if it says yes; otherwise the
 * outcome stays unknown, since the request may yet land. */
ICE_RESULT ice_catalog_await_commit(ice_catalog *catalog, ice_ident table,
                                    bool (*has_landed)(ice_catalog *, ice_ident, void *context),
                                    void *context, ice_error *err);

/* Refuses a name that would not stay one folder's name in a path. */
ICE_RESULT ice_catalog_check_folder_name(const char *name, ice_error *err);

/* The usual `default_location`: below the namespace's "location" if it has one, else
 * <warehouse>/<namespace><suffix>/<table>. `warehouse` may be NULL, and is then an error if
 * needed. */
ICE_RESULT ice_catalog_warehouse_location(const char **out, ice_arena *arena, ice_catalog *catalog,
                                          ice_ident table, const char *warehouse,
                                          const char *suffix, ice_error *err);

/* Appends a column type as Hive and Glue spell it: bigint, array<string>, struct<a:int>.
 * `zoned` is the name for timestamps with a zone, which depends on the server. */
void ice_hive_type_format(ice_buf *out, const ice_type *type, const char *zoned);

extern const ice_catalog_backend ice_sql_backend;
extern const ice_catalog_backend ice_hadoop_backend;
extern const ice_catalog_backend ice_glue_backend;
extern const ice_catalog_backend ice_rest_backend;
extern const ice_catalog_backend ice_hive_backend;

#endif
