/* Expiring snapshots by Spark's retention rules, and deleting the files that only they needed. */
#ifndef ICETOW_EXPIRE_H
#define ICETOW_EXPIRE_H

#include "icetow/plan.h"

typedef struct ice_expire_options {
    const char *table;        /* or a namespace, for each of its tables */
    const char *older_than;   /* an age such as 7d, or a time; NULL for the table's setting */
    int64_t retain_last;      /* snapshots that each branch keeps; 0 for the table's setting */
    ice_strings snapshot_ids; /* expired whatever their age, besides the old ones */
    bool only_listed;         /* expire `snapshot_ids` and nothing else */
    bool metadata_only;       /* delete no file, and so read no manifest */
} ice_expire_options;

/* Applying commits first and deletes afterwards, never more than the plan counted. If only the
 * deleting fails, the result is still set.
 *
 * Both reports have the counts snapshots_expired, snapshots_kept, files_deleted, bytes_deleted and
 * files_failed; files_deleted by kind, as data_files, position_delete_files, equality_delete_files,
 * manifests, manifest_lists and statistics_files; and the lists expired_snapshots (snapshot_id),
 * expired_refs (name) and failed_deletes (location). A namespace's has the list `tables`. */
ICE_API ICE_MUST_CHECK ice_status ice_expire_plan(ice_plan **out, ice_session *session,
                                                  const ice_expire_options *options,
                                                  ice_error *err);

#endif
