/* Where each of the source's paths goes. Prefixes match literally, by whole segments, and the
 * longest wins. */
#ifndef ICE_OPS_MIGRATE_PATHS_H
#define ICE_OPS_MIGRATE_PATHS_H

#include "table/reach.h"

typedef struct ice_path_rule {
    const char *from;
    const char *to;
    bool is_earlier; /* an earlier run used it */
} ice_path_rule;

/* Starts as {0} with `source` set. Once filled, any thread may read it. */
typedef struct ice_path_map {
    const ice_table *source;
    const char *location;         /* the target's */
    ICE_VEC(ice_path_rule) rules; /* that for the location comes last */
    const ice_reach *published;   /* the target's files, which keep their recorded spelling */
    bool keeps_names;             /* of metadata files too */
} ice_path_map;

/* Adds the user's OLD=NEW rules. */
ICE_RESULT ice_path_map_parse(ice_path_map *map, ice_arena *arena, ice_strings rules,
                              ice_error *err);

/* Adds the rules of earlier runs between the two tables, in either direction, and refuses a new
 * one that would move their files: deletes would then miss the data files that they name. */
ICE_RESULT ice_path_map_recall(ice_path_map *map, ice_arena *arena, const ice_metadata *target,
                               ice_error *err);

/* Stores the rules among the target's properties, for later runs. */
ICE_RESULT ice_path_map_record(json_object *properties, const ice_path_map *map, ice_error *err);

/* Adds the rule for the table's own location, and refuses a target that overlaps the source. */
ICE_RESULT ice_path_map_finish(ice_path_map *map, ice_arena *arena, const char *location,
                               ice_error *err);

/* *out is NULL if no rule covers the path. */
ICE_RESULT ice_path_map_find(const char **out, ice_arena *arena, const ice_path_map *map,
                             const char *path, ice_error *err);

/* For any mention of a file, live or gone. One that no rule covers gets a name in the target
 * that nothing has, so that no clean-up there can ever reach into the source. */
ICE_RESULT ice_path_map_apply(const char **out, ice_arena *arena, const ice_path_map *map,
                              const char *path, ice_error *err);

/* The same for a metadata file. A Hadoop catalog's v3.metadata.json becomes 00003-UUID, since it
 * would be a commit in another such catalog, and has no version number in the rest. */
ICE_RESULT ice_path_map_metadata_file(const char **out, ice_arena *arena, const ice_path_map *map,
                                      const char *path, ice_error *err);

/* Stands for a path in sets of very many. */
typedef struct ice_path_key {
    uint64_t bits[2];
} ice_path_key;

ice_path_key ice_path_key_of(const char *path);

#endif
