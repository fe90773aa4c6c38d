/* Rewriting a table's small files into fewer, with their deletes applied. The rows stay the same.
 */
#ifndef ICETOW_COMPACT_H
#define ICETOW_COMPACT_H

#include "icetow/plan.h"

typedef struct ice_compact_options {
    const char *table;   /* or a namespace, for each of its tables */
    const char *where;   /* only files that may hold a matching row; NULL for all */
    const char *sort;    /* such as "host, ts DESC"; implies `rewrite_all`. NULL for the table's */
    int64_t target_size; /* of new files; 0 for write.target-file-size-bytes */
    int64_t min_input_files; /* the small files that make a partition worth it; 0 for two */
    bool rewrite_all;        /* whatever their sizes */
    bool manifests_only;
} ice_compact_options;

/* Applying makes one commit for each table, and deletes no file that a snapshot has listed. It is
 * ICE_CONFLICT if another writer has since changed the schema, removed a file that it rewrites, or
 * deleted rows from one by position.
 *
 * Both reports have the counts partitions, data_files_rewritten, bytes_rewritten, rows_rewritten
 * (before deletes), delete_files_removed and manifests_rewritten. The result also has
 * data_files_added, bytes_added, data_files_joined (rewritten without decoding), manifests_added
 * and snapshot_id. A namespace's has the list `tables`. */
ICE_API ICE_MUST_CHECK ice_status ice_compact_plan(ice_plan **out, ice_session *session,
                                                   const ice_compact_options *options,
                                                   ice_error *err);

#endif
