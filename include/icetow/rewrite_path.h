/* Preparing a table's metadata for another place, as Spark's rewrite_table_path does, for those who
 * copy the files themselves. ice_migrate_plan() does the whole job. */
#ifndef ICETOW_REWRITE_PATH_H
#define ICETOW_REWRITE_PATH_H

#include "icetow/plan.h"

typedef struct ice_rewrite_path_options {
    const char *table;         /* a name, or the path of its folder or metadata file */
    const char *source_prefix; /* every live file must lie below it */
    const char *target_prefix;
    const char *start_version;    /* a logged metadata file's name: leave out what it had */
    const char *end_version;      /* likewise; else the current one */
    const char *staging_location; /* else a new folder below the target prefix */
    bool no_file_list;
} ice_rewrite_path_options;

/* Applying writes to the staging folder alone. The reports have Spark's four columns:
 * `latest_version`, `file_list_location`, `rewritten_manifest_file_paths_count` and
 * `rewritten_delete_file_paths_count`; and `metadata_to_register`. */
ICE_API ICE_MUST_CHECK ice_status ice_rewrite_path_plan(ice_plan **out, ice_session *session,
                                                        const ice_rewrite_path_options *options,
                                                        ice_error *err);

#endif
