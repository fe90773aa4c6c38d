/* One attempt at a snapshot: what snapshot.c and its two helpers share. */
#ifndef ICE_TABLE_SNAPSHOT_DRAFT_H
#define ICE_TABLE_SNAPSHOT_DRAFT_H

#include <pthread.h>

#include "base/map.h"
#include "base/random.h"
#include "table/snapshot.h"

#define ICE_OPERATION_ID_KEY "icetow.operation-id"

typedef struct ice_file_totals {
    int64_t records;
    int64_t files_size;
    int64_t data_files;
    int64_t delete_files;
    int64_t position_deletes;
    int64_t equality_deletes;
} ice_file_totals;

typedef struct ice_snapshot_draft {
    const ice_table *table;
    const ice_snapshot_edit *edit;
    ice_snapshot snapshot; /* its ids, sequence number and, once written, its list */
    ice_uuid_text uuid;    /* in file names */
    int64_t assigned_row_ids;
    bool parent_has_drifted; /* its summary's totals are not to be carried on */
    ice_file_totals added;

    pthread_mutex_t lock; /* guards the rest while manifests are rewritten */
    ice_file_totals removed;
    ice_map changed_partitions;
    ice_names written; /* URIs */
    ice_arena arena;
} ice_snapshot_draft;

/* Writes the manifests and their list, on the table's current snapshot. */
ICE_RESULT ice_draft_write_manifests(ice_snapshot_draft *draft, ice_error *err);

void ice_file_totals_add(ice_file_totals *totals, const ice_data_file *file);

/* Fills a snapshot's "summary". */
ICE_RESULT ice_draft_summarize(json_object *summary, const ice_snapshot_draft *draft,
                               ice_error *err);

#endif
