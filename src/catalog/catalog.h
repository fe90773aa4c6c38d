/* Namespaces and tables, in any catalog. Calls are thread safe. A missing table or namespace is
 * ICE_NOT_FOUND, and one that is in the way is ICE_EXISTS. */
#ifndef ICE_CATALOG_CATALOG_H
#define ICE_CATALOG_CATALOG_H

#include "format/change.h"
#include "storage/storage.h"

typedef struct ice_catalog ice_catalog;

typedef struct ice_ident {
    const char *space; /* the namespace, its levels joined by dots */
    const char *name;
} ice_ident;

/* A table at one moment. Starts as {0}. */
typedef struct ice_table_state {
    char *metadata_location;
    ice_metadata *meta;
    ice_storage *storage; /* reaches the table's files; lives as long as the catalog */
} ice_table_state;

void ice_table_state_clear(ice_table_state *state);

/* Checks the settings; connects on first use. `config` and `runtime` must outlive it. */
ICE_RESULT ice_catalog_open(ice_catalog **out, ice_runtime *runtime, const ice_config *config,
                            const char *name, ice_error *err);
void ice_catalog_free(ice_catalog *catalog);
const char *ice_catalog_name(const ice_catalog *catalog);

/* "sql", "hadoop", "hive", "glue" or "rest". */
const char *ice_catalog_type(const ice_catalog *catalog);

/* Storage with the catalog's own credentials, for tables that don't exist yet. */
ice_storage *ice_catalog_storage(ice_catalog *catalog);

/* Sorted names in `arena`: the full names of `parent`'s children (the top level if NULL), or
 * a namespace's Iceberg tables. */
ICE_RESULT ice_catalog_list_namespaces(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                                       const char *parent, ice_error *err);
ICE_RESULT ice_catalog_list_tables(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                                   const char *space, ice_error *err);

/* Properties are an object of strings. The caller puts *out. */
ICE_RESULT ice_catalog_load_namespace(json_object **out, ice_catalog *catalog, const char *space,
                                      ice_error *err);
ICE_RESULT ice_catalog_create_namespace(ice_catalog *catalog, const char *space,
                                        json_object *properties, ice_error *err);

/* Only if empty. */
ICE_RESULT ice_catalog_drop_namespace(ice_catalog *catalog, const char *space, ice_error *err);

/* A configured folder as a URI: one without a scheme is on fs.defaultFS, if that is set. */
ICE_RESULT ice_catalog_resolve_folder(const char **out, ice_arena *arena,
                                      const ice_catalog *catalog, const char *folder,
                                      ice_error *err);

/* Where a new table would go. Changes nothing, and the namespace need not exist. */
ICE_RESULT ice_catalog_default_location(const char **out, ice_arena *arena, ice_catalog *catalog,
                                        ice_ident table, ice_error *err);

/* Whether a table can live only at its default location, as in a Hadoop catalog. */
bool ice_catalog_fixes_locations(const ice_catalog *catalog);

/* The table's current metadata file, without reading it. */
ICE_RESULT ice_catalog_locate(const char **out, ice_arena *arena, ice_catalog *catalog,
                              ice_ident table, ice_error *err);
ICE_RESULT ice_catalog_load(ice_table_state *out, ice_catalog *catalog, ice_ident table,
                            ice_error *err);

/* The three ways to change a table. Each is one atomic attempt, guarded by `base` or `expected`;
 * NULL there creates the table, and its namespace if missing. Each flushes the storage first.
 * ICE_CONFLICT and ICE_EXISTS prove that nothing was committed; so does any other failure but
 * ICE_UNKNOWN_OUTCOME, which is what remains after looking for the commit in the catalog. */

/* Applies a change. */
ICE_RESULT ice_catalog_commit(ice_table_state *out, ice_catalog *catalog, ice_ident table,
                              const ice_table_state *base, const ice_change *change,
                              ice_error *err);

/* Makes `meta` the table's metadata as it stands, logs and all. It is written to its own metadata
 * folder, as `file_name` where the catalog allows and the name is free. */
ICE_RESULT ice_catalog_publish(ice_catalog *catalog, ice_ident table, const ice_table_state *base,
                               const ice_metadata *meta, const char *file_name, ice_error *err);

/* Points at an existing metadata file, which is never deleted. `expected` is the location that
 * it replaces, and need not be readable. */
ICE_RESULT ice_catalog_register(ice_catalog *catalog, ice_ident table, const char *expected,
                                const char *metadata_location, const ice_metadata *meta,
                                ice_error *err);

/* Removes the catalog's entry and no data. */
ICE_RESULT ice_catalog_drop_table(ice_catalog *catalog, ice_ident table, ice_error *err);

/* A lock on a table, in a catalog that uses them. */
typedef struct ice_catalog_lock {
    int64_t id;
    const char *table;    /* namespace.table */
    const char *holder;   /* user, host and agent, for people */
    bool waiting;         /* not granted yet */
    int64_t heartbeat_ms; /* the holder's last sign of life */
} ice_catalog_lock;
typedef ICE_VEC(ice_catalog_lock) ice_catalog_locks;

/* Appends, with strings in `arena`. A catalog without locks has none. */
ICE_RESULT ice_catalog_list_locks(ice_catalog_locks *out, ice_arena *arena, ice_catalog *catalog,
                                  ice_error *err);
ICE_RESULT ice_catalog_release_lock(ice_catalog *catalog, int64_t id, ice_error *err);

/* Reads and parses a metadata file; errors name it. */
ICE_RESULT ice_metadata_load(ice_metadata **out, ice_storage *storage, const char *uri,
                             ice_error *err);

/* The current metadata file of a table folder, without a catalog: by version-hint.text, else the
 * highest version number. Two files with that number are ICE_INVALID, naming both. */
ICE_RESULT ice_metadata_find_latest(const char **out, ice_arena *arena, ice_storage *storage,
                                    const char *table_folder, ice_error *err);

#define ICE_VERSION_HINT "version-hint.text"

/* Whether a file's name is that of a metadata file. */
bool ice_is_metadata_file(const char *uri);

/* The version number in a metadata file's name, or ICE_NONE. */
int64_t ice_metadata_file_version(const char *uri);

#endif
