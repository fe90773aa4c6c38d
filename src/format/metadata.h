/* Table metadata, v1 to v3: the JSON as it was read, so that unknown fields survive, and a typed
 * view of it. It does not change once parsed. */
#ifndef ICE_FORMAT_METADATA_H
#define ICE_FORMAT_METADATA_H

#include "base/map.h"
#include "format/data_file.h"

#define ICE_FORMAT_VERSION_MAX 3
#define ICE_METADATA_MAX_BYTES ((size_t)512 << 20)
#define ICE_MAIN_BRANCH "main"

typedef struct ice_snapshot {
    int64_t id;
    int64_t parent_id; /* or ICE_NONE */
    int64_t sequence_number;
    int64_t timestamp_ms;
    int64_t schema_id;         /* or ICE_NONE */
    const char *manifest_list; /* NULL in early v1, where `json` lists "manifests" */
    const char *operation;     /* or NULL */
    json_object *summary;      /* or NULL */
    json_object *json;
} ice_snapshot;

typedef struct ice_ref {
    const char *name;
    int64_t snapshot_id;
    bool is_branch;
    int64_t min_snapshots_to_keep; /* these three may be ICE_NONE */
    int64_t max_snapshot_age_ms;
    int64_t max_ref_age_ms;
} ice_ref;

/* A ref with no retention settings. */
ice_ref ice_ref_new(const char *name, int64_t snapshot_id, bool is_branch);

typedef struct ice_metadata {
    int format_version;
    const char *uuid;     /* may be NULL in v1 */
    const char *location; /* without a trailing slash */
    int64_t last_sequence_number;
    int64_t last_updated_ms;
    int64_t next_row_id; /* v3 */
    int32_t last_column_id;
    int32_t last_partition_id;

    const ice_schema *schema; /* the current one of `schemas`; likewise below */
    const ice_schema *schemas;
    size_t schema_count;
    const ice_spec *spec;
    const ice_spec *specs;
    size_t spec_count;
    const ice_sort_order *sort_order;
    const ice_sort_order *sort_orders;
    size_t sort_order_count;
    const ice_snapshot *current; /* or NULL */
    const ice_snapshot *snapshots;
    size_t snapshot_count;
    const ice_ref *refs; /* with main whenever there is a current snapshot */
    size_t ref_count;
    json_object *properties; /* an object of strings, or NULL */

    json_object *json;
    const ice_snapshot **snapshots_by_id;
    ice_map refs_by_name;
    ice_arena arena;
} ice_metadata;

/* Parses plain or gzip JSON. The caller calls ice_metadata_free(). */
ICE_RESULT ice_metadata_parse(ice_metadata **out, ice_slice bytes, ice_error *err);

/* Takes over one reference to `json`, even on failure; it must not change afterwards. */
ICE_RESULT ice_metadata_from_json(ice_metadata **out, json_object *json, ice_error *err);

/* Appends the bytes of a metadata file. */
ICE_RESULT ice_metadata_serialize(ice_buf *out, const ice_metadata *meta, bool gzip,
                                  ice_error *err);
void ice_metadata_free(ice_metadata *meta);

/* Each returns NULL if there is no such thing. */
const ice_snapshot *ice_metadata_snapshot(const ice_metadata *meta, int64_t id);
const ice_schema *ice_metadata_schema(const ice_metadata *meta, int64_t id);
const ice_spec *ice_metadata_spec(const ice_metadata *meta, int64_t id);
const ice_ref *ice_metadata_ref(const ice_metadata *meta, const char *name);

/* The column in the current schema or else the newest that has it. */
const ice_field *ice_metadata_field(const ice_metadata *meta, int32_t id);

/* Whether `ancestor_id` is `snapshot` or one of its retained ancestors. */
bool ice_metadata_is_ancestor(const ice_metadata *meta, int64_t ancestor_id,
                              const ice_snapshot *snapshot);

/* The id that was current at that time by the snapshot log, or ICE_NONE. */
int64_t ice_metadata_id_as_of(const ice_metadata *meta, int64_t time_ms);

/* Whether `location` is among the earlier files in the metadata log. */
bool ice_metadata_logs_file(const ice_metadata *meta, const char *location);

/* Table properties. One that is absent, or a malformed number, gives the fallback. As in Java,
 * any word but "true" is false. */
const char *ice_metadata_property(const ice_metadata *meta, const char *key, const char *fallback);
int64_t ice_metadata_property_int(const ice_metadata *meta, const char *key, int64_t fallback);
bool ice_metadata_property_bool(const ice_metadata *meta, const char *key, bool fallback);

/* The property of a shared registration: the owner's metadata file that was copied. */
#define ICE_SHARED_FROM "icetow.shared-from"

/* The properties that hold locations, such as write.data.path; ends with NULL. */
extern const char *const ice_path_properties[];

/* The arrays whose members name a file under "statistics-path"; ends with NULL. */
extern const char *const ice_statistics_lists[];

/* Where new files go. NULL when memory runs out. */
const char *ice_metadata_data_folder(ice_arena *arena, const ice_metadata *meta);
const char *ice_metadata_folder(ice_arena *arena, const ice_metadata *meta);

#endif
