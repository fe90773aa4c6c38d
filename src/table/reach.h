/* The one walk over all that table metadata keeps alive. It is complete or it fails. */
#ifndef ICE_TABLE_REACH_H
#define ICE_TABLE_REACH_H

#include "base/map.h"
#include "table/table.h"

typedef enum ice_file_kind {
    ICE_KIND_DATA, /* the first three equal ice_content's */
    ICE_KIND_POSITION_DELETES,
    ICE_KIND_EQUALITY_DELETES,
    ICE_KIND_MANIFEST,
    ICE_KIND_MANIFEST_LIST,
    ICE_KIND_STATISTICS,
    ICE_KIND_METADATA, /* the current file and the logged ones, which may be gone */
    ICE_KIND_COUNT,
} ice_file_kind;

typedef struct ice_reached {
    ice_file_kind kind;
    ice_file_format format; /* of data and delete files */
    const char *path;       /* as recorded */
    int64_t size;           /* as recorded, or ICE_NONE */
    int64_t record_count;   /* of data and delete files */
    const ice_spec *spec;   /* likewise */
    const ice_value *partition;
    const ice_manifest_file *manifest; /* a manifest's own row, without summaries */
    const ice_snapshot *snapshot;      /* a manifest list's */
} ice_reached;

/* Starts as {0}. `files` maps canonical resolved URIs to ice_reached, each file once. */
typedef struct ice_reach {
    ice_map files;
    const ice_snapshot *doubted; /* one whose manifest list may be cut short */
    /* If set at the start, keys are hashes of those URIs. That spares a second copy of each path
     * whose recorded spelling is not the canonical one, such as s3a://. */
    bool hashes_keys;
    ice_arena arena;
} ice_reach;

typedef struct ice_reach_options {
    /* Optional: which snapshots to walk. */
    bool (*wants_snapshot)(void *context, const ice_snapshot *snapshot);
    /* Optional: which manifests to open. The others are reached, but not their files. */
    bool (*wants_manifest)(void *context, const ice_manifest_file *manifest);
    /* Optional: hears of a manifest or list that can't be read, and the walk goes on. Such a walk
     * is incomplete, and must never decide that a file is not needed. */
    void (*on_unreadable)(void *context, const char *path, const ice_error *err);
    void *context;       /* callbacks run one at a time */
    bool all_statistics; /* even those of snapshots that are not wanted */
} ice_reach_options;

/* An `on_unreadable` that does nothing. */
void ice_reach_pass_over(void *context, const char *path, const ice_error *err);

/* Adds what `table->meta` reaches through live entries. `options` may be NULL. Manifests that
 * `out` already has are not read again. */
ICE_RESULT ice_reach_walk(ice_reach *out, const ice_table *table, const ice_reach_options *options,
                          ice_error *err);

/* ICE_CORRUPT if the walk has a doubt. Call it before deleting what was not reached. */
ICE_RESULT ice_reach_check_certain(const ice_reach *reach, ice_error *err);

/* NULL if that canonical URI was not reached. */
const ice_map_entry *ice_reach_entry(const ice_reach *reach, const char *canonical);

/* Looks up a resolved URI in any spelling; *out is NULL if it was not reached. */
ICE_RESULT ice_reach_find(const ice_reached **out, const ice_reach *reach, const char *uri,
                          ice_error *err);
void ice_reach_clear(ice_reach *reach);

#endif
