/* The rows that a user names: a table at some point, or a Parquet file, and a predicate. */
#ifndef ICE_OPS_READ_SELECTION_H
#define ICE_OPS_READ_SELECTION_H

#include "expr/terms.h"
#include "icetow/rows.h"
#include "ops/session.h"
#include "table/read.h"
#include "table/read_file.h"

typedef struct ice_selection {
    ice_session *session;
    const char *name;
    ice_table *table;             /* NULL for a Parquet file */
    const ice_snapshot *snapshot; /* or NULL */
    ice_binder binder;            /* has the schema */
    const ice_expr *filter;
    ice_scan_plan plan;
    ice_data_file lone_record; /* these two are a Parquet file's */
    ice_open_file lone_file;
    ice_arena arena;
} ice_selection;

/* `now_ms` is the time that `current_date` and the like mean. */
ICE_RESULT ice_selection_open(ice_selection **out, ice_session *session, const char *name,
                              const ice_at *at, const char *where, int64_t now_ms, ice_error *err);
void ice_selection_free(ice_selection *selection);

/* Parses and binds a list such as `host, date(ts)`; a NULL text is empty. */
ICE_RESULT ice_selection_terms(ice_terms *out, ice_selection *selection, const char *text,
                               ice_error *err);

/* Hands out the rows of a source that borrows from the selection. Takes over both, even on failure.
 */
ICE_RESULT ice_selection_rows(ice_rows **out, ice_selection *selection, ice_source *source,
                              ice_error *err);

/* The struct of what bound terms read; NULL when memory runs out. */
const ice_type *ice_selection_columns(ice_selection *selection, const ice_terms *terms);

/* Finds the files, once, in parts. */
ICE_RESULT ice_selection_plan(ice_selection *selection, ice_error *err);

/* How to read the planned files; a NULL `columns` is all. */
ice_read_options ice_selection_read_options(ice_selection *selection, const ice_type *columns);

/* Adds up the planned rows by `keys`, which are bound: a row for each group, of its keys and its
 * count. With a `shape` (see ice_hasher_new()) the sum of its rows' hashes follows, and all files
 * are read but those of the plan's first part that are flagged in `twins`. Without, a file is read
 * only if its manifest entry cannot tell. The source borrows from the selection. */
ICE_RESULT ice_selection_tally(ice_source **out, ice_selection *selection, const ice_terms *keys,
                               const ice_type *shape, const bool *twins, ice_error *err);

/* Replaces a tally by one in Iceberg's order of the keys. Free it after a failure too. */
ICE_RESULT ice_selection_sort_tally(ice_source **tally, ice_selection *selection, size_t key_count,
                                    ice_error *err);

#endif
