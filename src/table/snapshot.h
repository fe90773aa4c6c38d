/* Committing a snapshot that adds and removes files on the main branch. */
#ifndef ICE_TABLE_SNAPSHOT_H
#define ICE_TABLE_SNAPSHOT_H

#include "table/table.h"

typedef ICE_VEC(const ice_data_file *) ice_files;

typedef struct ice_snapshot_edit {
    /* Durable and checked. A file whose sequence_number is set keeps it as its data sequence
     * number, and likewise its first_row_id. */
    ice_files added;
    /* Each must still be live, or the commit is a conflict. Position deletes that are only for
     * a removed data file go with it unasked. */
    ice_files removed;
    bool keeps_rows;          /* the operation is "replace" */
    bool overwrites;          /* it is no "append" unless it adds files */
    bool merge_manifests;     /* rewrite small manifests into few, whatever the table's settings */
    const char *operation_id; /* or NULL */
    int64_t tag_prior_ms;     /* if above 0, tag the prior snapshot for this long */

    /* Optional. Called before each attempt on a table that has changed since it was opened, to
     * return ICE_CONFLICT if the plan no longer holds. */
    ice_status (*revalidate)(void *context, const ice_table *table, ice_error *err);
    void *context;
} ice_snapshot_edit;

typedef struct ice_snapshot_result {
    int64_t snapshot_id;
    int64_t prior_id;     /* or ICE_NONE */
    const char *tag;      /* in the table's arena, or NULL */
    bool already_applied; /* another run with this operation id landed first; ours did not */
} ice_snapshot_result;

/* Manifests are built anew on each head. Unless the commit succeeded or its outcome is unknown,
 * they are deleted again; the added files are the caller's to delete. */
ICE_RESULT ice_table_commit_snapshot(ice_snapshot_result *out, ice_table *table,
                                     const ice_snapshot_edit *edit, ice_error *err);

/* The retained snapshot stamped with this operation id, or NULL. */
const ice_snapshot *ice_table_find_operation(const ice_table *table, const char *operation_id);

/* Deletes files that we wrote and never committed, warning of any that stay. */
void ice_table_discard_files(const ice_table *table, const ice_files *files);

#endif
