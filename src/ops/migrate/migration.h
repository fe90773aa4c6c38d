/* What the parts of `migrate` share. */
#ifndef ICE_OPS_MIGRATE_MIGRATION_H
#define ICE_OPS_MIGRATE_MIGRATION_H

#include <pthread.h>

#include "ops/migrate/paths.h"
#include "ops/plan.h"
#include "table/reach.h"
#include "transfer/transfer.h"

typedef enum ice_presence {
    ICE_ABSENT,
    ICE_UNCLAIMED, /* a file is there that the target does not reference: check it, or replace it */
    ICE_PUBLISHED, /* the target references it: never touch it */
} ice_presence;

typedef struct ice_migrated_file {
    const ice_reached *source;
    const char *target;
    ice_presence presence;
    bool kept;                      /* it was there and right, so nothing was written */
    bool is_gone;                   /* a logged metadata file that the source no longer has */
    int64_t size;                   /* at the target, once it is there */
    const ice_data_file *rewritten; /* a position delete file's new offsets and column sizes */
} ice_migrated_file;

typedef struct ice_migration {
    ice_plan plan;
    ice_table *source;
    ice_table *target; /* NULL on the first run */
    ice_catalog *catalog;
    ice_ident ident;
    const char *name;     /* the target's */
    ice_storage *storage; /* likewise */
    ice_path_map paths;
    bool location_is_empty;
    bool is_current;

    ice_reach reached;        /* in the source, through snapshots that the target lacks */
    ice_reach published;      /* in the target, as far as was needed */
    ice_migrated_file *files; /* one for each entry of `reached` */
    pthread_mutex_t lock;     /* guards the plan's arena while files are moved */
} ice_migration;

/* Fills `reached` and `files`. */
ICE_RESULT ice_migration_survey(ice_migration *m, ice_error *err);

/* By a path as the source records it; *out is NULL if the file is not part of this run. */
ICE_RESULT ice_migration_find(ice_migrated_file **out, ice_arena *scratch, const ice_migration *m,
                              const char *path, ice_error *err);

/* Brings every file to the target, each after those that it names. */
ICE_RESULT ice_migration_move_files(ice_migration *m, ice_error *err);

/* How to write a file whose bytes are not at the target. Only inside the table's location, which
 * has no other owner, may it replace one; elsewhere that is ICE_REFUSED. */
ICE_RESULT ice_migration_mode(ice_write_mode *out, const ice_migration *m,
                              const ice_migrated_file *file, ice_error *err);

/* Each writes one file with its paths mapped, and sets its size. */
ICE_RESULT ice_migration_write_deletes(ice_migrated_file *file, ice_migration *m,
                                       const ice_transfer_source *source, ice_error *err);
ICE_RESULT ice_migration_write_manifest(ice_migrated_file *file, const ice_migration *m,
                                        ice_error *err);
ICE_RESULT ice_migration_write_list(ice_migrated_file *file, const ice_migration *m,
                                    ice_error *err);
ICE_RESULT ice_migration_write_logged(ice_migrated_file *file, const ice_migration *m,
                                      ice_error *err);

/* The target's metadata. Before the files have moved, its sizes and log are provisional. */
ICE_RESULT ice_migration_metadata(ice_metadata **out, const ice_migration *m, ice_error *err);

/* A copy with only the current snapshot. */
ICE_RESULT ice_metadata_without_history(ice_metadata **out, const ice_metadata *meta,
                                        ice_error *err);

#endif
