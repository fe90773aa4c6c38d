/* One state of a table on its way to other paths: what `migrate` and `rewrite-path` share. */
#ifndef ICE_OPS_MIGRATE_MIGRATION_H
#define ICE_OPS_MIGRATE_MIGRATION_H

#include <pthread.h>

#include "icetow/engine.h"
#include "ops/migrate/paths.h"
#include "table/reach.h"
#include "transfer/transfer.h"

typedef enum ice_presence {
    ICE_ABSENT,
    ICE_UNCLAIMED, /* a file is there that the target does not reference: check it, or replace it */
    ICE_PUBLISHED, /* the target references it: never touch it */
} ice_presence;

typedef struct ice_migrated_file {
    const ice_reached *source;
    const char *target; /* NULL for data files, which are many: see ice_migration_target() */
    ice_presence presence;
    bool is_moved;                  /* this command has written it, or found it right */
    bool kept;                      /* it was there and right, so nothing was written */
    bool is_gone;                   /* a metadata file that is not to be logged */
    int64_t size;                   /* at the target, once it is there */
    const ice_data_file *rewritten; /* a position delete file's new offsets and column sizes */
} ice_migrated_file;

typedef struct ice_migration {
    ice_table *source;
    ice_table *target;    /* NULL on the first run, and when staging */
    ice_storage *storage; /* where files are written */
    ice_path_map paths;
    /* If set, only files with paths in them are written: here, not below the one rule's target. */
    const char *staging;
    bool location_is_empty;

    ice_reach reached;        /* in the source, through snapshots that the target lacks */
    ice_reach published;      /* in the target, as far as was needed */
    ice_migrated_file *files; /* one for each entry of `reached` */
    size_t file_count;

    pthread_mutex_t lock;      /* guards these two while files are moved */
    int64_t deletes_rewritten; /* position delete files, and single vectors */
    ice_arena arena;
} ice_migration;

ice_migration ice_migration_blank(void);
void ice_migration_clear(ice_migration *m);

/* Fills `files` from `reached`, and refuses any that has no place of its own. */
ICE_RESULT ice_migration_place_files(ice_migration *m, ice_error *err);

/* By a path as the source records it; *out is NULL if the file is not part of this run. */
ICE_RESULT ice_migration_find(ice_migrated_file **out, ice_arena *scratch, const ice_migration *m,
                              const char *path, ice_error *err);

/* The path that the target records for a file. */
ICE_RESULT ice_migration_target(const char **out, ice_arena *scratch, const ice_migration *m,
                                const ice_migrated_file *file, ice_error *err);

/* Where the file for that path is written; NULL when memory runs out. */
const char *ice_migration_destination(ice_arena *scratch, const ice_migration *m,
                                      const char *target);

static inline bool ice_migration_is_due(const ice_migrated_file *file)
{
    return !file->is_gone && !file->is_moved && file->presence != ICE_PUBLISHED;
}

/* Whether such files hold no paths, and so travel as they are. */
static inline bool ice_kind_is_plain(ice_file_kind kind)
{
    return kind == ICE_KIND_DATA || kind == ICE_KIND_EQUALITY_DELETES ||
           kind == ICE_KIND_STATISTICS;
}

/* Walks both tables, places the files, and finds which are at the target already. `earlier` holds
 * what ice_migration_remember() noted. */
ICE_RESULT ice_migration_survey(ice_migration *m, const ice_map *earlier, ice_error *err);

/* Notes the files that have been moved, so that a survey of a later state need not check them. */
ICE_RESULT ice_migration_remember(ice_map *earlier, const ice_migration *m, ice_error *err);

/* Has a cluster copy the data files that are due, as far as it can, and checks each copy. */
ICE_RESULT ice_migration_delegate(ice_migration *m, ice_session *session,
                                  const ice_engine_options *engine, ice_error *err);

/* Opens `file`, or its copy, and checks it against what the table records. Close `out` after a
 * failure too. */
ICE_RESULT ice_migration_open_file(ice_transfer_source *out, ice_storage *storage, const char *uri,
                                   const ice_reached *file, ice_error *err);

/* Brings every file that is due to the target, each after those that it names. */
ICE_RESULT ice_migration_move_files(ice_migration *m, ice_error *err);

/* How to write a file whose bytes are not at the target. Only inside the table's location, which
 * has no other owner, may it replace one; elsewhere that is ICE_REFUSED. */
ICE_RESULT ice_migration_mode(ice_write_mode *out, const ice_migration *m,
                              const ice_migrated_file *file, const char *target, ice_error *err);

/* Each writes one file with its paths mapped, and sets its size. */
ICE_RESULT ice_migration_write_deletes(ice_migrated_file *file, ice_migration *m,
                                       const ice_transfer_source *source, ice_error *err);
ICE_RESULT ice_migration_write_manifest(ice_migrated_file *file, const ice_migration *m,
                                        ice_error *err);
ICE_RESULT ice_migration_write_list(ice_migrated_file *file, const ice_migration *m,
                                    ice_error *err);
ICE_RESULT ice_migration_write_logged(ice_migrated_file *file, const ice_migration *m,
                                      ice_error *err);

/* Writes a metadata file, for the target path given. */
ICE_RESULT ice_migration_write_metadata(const ice_migration *m, const ice_metadata *meta,
                                        const char *target, ice_error *err);

/* Change JSON in place: one snapshot, and all of a logged metadata file but its snapshots. */
ICE_RESULT ice_migration_map_snapshot(json_object *json, const ice_migration *m, ice_error *err);
ICE_RESULT ice_migration_map_logged(json_object *json, const ice_migration *m, ice_error *err);

/* The target's metadata. Before the files have moved, its sizes and log are provisional. */
ICE_RESULT ice_migration_metadata(ice_metadata **out, const ice_migration *m, ice_error *err);

/* A copy with only the current snapshot. */
ICE_RESULT ice_metadata_without_history(ice_metadata **out, const ice_metadata *meta,
                                        ice_error *err);

#endif
