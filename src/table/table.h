/* An open table. Reading calls are thread safe; those that change it are not. */
#ifndef ICE_TABLE_TABLE_H
#define ICE_TABLE_TABLE_H

#include "catalog/catalog.h"
#include "format/manifest.h"

typedef struct ice_table {
    const char *name;     /* as a command would take it */
    ice_catalog *catalog; /* NULL for a table opened by path */
    ice_ident ident;
    ice_runtime *runtime;
    ice_storage *storage;
    const ice_metadata *meta; /* `state`'s, with any staged change applied */
    ice_table_state state;    /* what the catalog holds; empty until a new table is committed */
    const char *found_at;     /* the folder where it lies, if away from its recorded location */
    ice_change staged;
    ICE_VEC(ice_metadata *) retired; /* so that pointers into any earlier `meta` stay valid */
    ice_arena arena;
} ice_table;

ICE_RESULT ice_table_open(ice_table **out, ice_catalog *catalog, ice_ident ident, ice_error *err);

/* `uri` is a table folder or a metadata file. */
ICE_RESULT ice_table_open_path(ice_table **out, ice_storage *storage, const char *uri,
                               ice_error *err);

/* A table that its first commit will create. Takes over `creation`, leaving it empty. */
ICE_RESULT ice_table_open_new(ice_table **out, ice_catalog *catalog, ice_ident ident,
                              ice_change *creation, ice_error *err);

/* Makes `change` part of the next commit, and shows it in `meta` now. Leaves `change` empty. */
ICE_RESULT ice_table_stage(ice_table *table, ice_change *change, ice_error *err);

/* Makes `meta` the table's view of itself, taking it over even on failure. */
ICE_RESULT ice_table_show(ice_table *table, ice_metadata *meta, ice_error *err);

/* Loads the catalog's newest state. */
ICE_RESULT ice_table_refresh(ice_table *table, ice_error *err);

/* Moves to the state that a commit produced, taking it over, and drops the staged change. */
void ice_table_advance(ice_table *table, ice_table_state *state);
void ice_table_free(ice_table *table);

/* catalog.namespace.table, with backticks where needed; NULL when memory runs out. */
const char *ice_table_full_name(ice_arena *arena, const ice_catalog *catalog, ice_ident ident);

/* Where to open a recorded path: where the table was found, or on its metadata file's own file
 * system. May return `path` itself; NULL when memory runs out. */
const char *ice_table_resolve(ice_arena *arena, const ice_table *table, const char *path);

/* Whether a resolved URI lies inside the table's location or one of its path properties. */
bool ice_table_owns(const ice_table *table, const char *uri);

/* How many metadata files to read at once: more where each read waits on a network. */
int ice_table_read_width(const ice_table *table);

/* Appends a metadata file's bytes, by its recorded path. */
ICE_RESULT ice_table_read_file(ice_buf *out, const ice_table *table, const char *path,
                               ice_error *err);

/* These name the file in errors. */
ICE_RESULT ice_table_read_manifest_list(ice_manifest_list *out, const ice_table *table,
                                        const ice_snapshot *snapshot, ice_error *err);

/* `entry` is lent for the call. `reader` is there for writers that start from it. */
typedef ice_status (*ice_entry_fn)(void *context, ice_entry *entry,
                                   const ice_manifest_reader *reader, ice_error *err);

/* Visits every entry, DELETED ones too, and checks them against the row's counts. */
ICE_RESULT ice_table_read_manifest(const ice_table *table, const ice_manifest_file *manifest,
                                   int flags, ice_entry_fn visit, void *context, ice_error *err);

/* The same, with the metrics of some columns only. */
ICE_RESULT ice_table_skim_manifest(const ice_table *table, const ice_manifest_file *manifest,
                                   ice_column_mask measured, ice_entry_fn visit, void *context,
                                   ice_error *err);

#endif
