/* Questions about parsed table metadata. */
#include <strings.h>

#include "base/uri.h"
#include "format/metadata.h"

const char *const ice_path_properties[] = {"write.data.path", "write.metadata.path",
                                           "write.object-storage.path", "write.folder-storage.path",
                                           NULL};
const char *const ice_statistics_lists[] = {"statistics", "partition-statistics", NULL};

ice_ref ice_ref_new(const char *name, int64_t snapshot_id, bool is_branch)
{
    return (ice_ref){name, snapshot_id, is_branch, ICE_NONE, ICE_NONE, ICE_NONE};
}

const ice_snapshot *ice_metadata_snapshot(const ice_metadata *meta, int64_t id)
{
    for (size_t low = 0, high = meta->snapshot_count; low < high;) {
        size_t middle = (low + high) / 2;
        const ice_snapshot *snapshot = meta->snapshots_by_id[middle];
        if (snapshot->id == id)
            return snapshot;
        if (snapshot->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

const ice_schema *ice_metadata_schema(const ice_metadata *meta, int64_t id)
{
    for (size_t i = 0; i < meta->schema_count; i++)
        if (meta->schemas[i].id == id)
            return &meta->schemas[i];
    return NULL;
}

const ice_spec *ice_metadata_spec(const ice_metadata *meta, int64_t id)
{
    for (size_t i = 0; i < meta->spec_count; i++)
        if (meta->specs[i].id == id)
            return &meta->specs[i];
    return NULL;
}

const ice_ref *ice_metadata_ref(const ice_metadata *meta, const char *name)
{
    return ice_map_get(&meta->refs_by_name, ice_slice_of(name));
}

const ice_field *ice_metadata_field(const ice_metadata *meta, int32_t id)
{
    const ice_field *field = ice_type_find_id(meta->schema->root, id);
    for (size_t i = meta->schema_count; !field && i-- > 0;)
        field = ice_type_find_id(meta->schemas[i].root, id);
    return field;
}

bool ice_metadata_is_ancestor(const ice_metadata *meta, int64_t ancestor_id,
                              const ice_snapshot *snapshot)
{
    /* The count ends a cycle of parents. */
    for (size_t steps = 0; snapshot && steps <= meta->snapshot_count; steps++) {
        if (snapshot->id == ancestor_id)
            return true;
        snapshot = ice_metadata_snapshot(meta, snapshot->parent_id);
    }
    return false;
}

int64_t ice_metadata_id_as_of(const ice_metadata *meta, int64_t time_ms)
{
    const json_object *log = ice_json_get(meta->json, "snapshot-log");
    int64_t id = ICE_NONE, best = INT64_MIN;
    /* Clock skew can leave the log out of order. */
    for (size_t i = 0; i < ice_json_length(log); i++) {
        int64_t time = ice_json_int(ice_json_at(log, i), "timestamp-ms", INT64_MAX);
        if (time <= time_ms && time >= best) {
            best = time;
            id = ice_json_int(ice_json_at(log, i), "snapshot-id", ICE_NONE);
        }
    }
    return id;
}

bool ice_metadata_logs_file(const ice_metadata *meta, const char *location)
{
    const json_object *log = ice_json_get(meta->json, "metadata-log");
    for (size_t i = 0; i < ice_json_length(log); i++)
        if (ice_uri_same(ice_json_string(ice_json_at(log, i), "metadata-file"), location))
            return true;
    return false;
}

const char *ice_metadata_property(const ice_metadata *meta, const char *key, const char *fallback)
{
    const char *value = ice_json_string(meta->properties, key);
    return value ? value : fallback;
}

int64_t ice_metadata_property_int(const ice_metadata *meta, const char *key, int64_t fallback)
{
    int64_t value;
    return ice_text_to_int(&value, ice_json_string(meta->properties, key)) ? value : fallback;
}

bool ice_metadata_property_bool(const ice_metadata *meta, const char *key, bool fallback)
{
    const char *value = ice_json_string(meta->properties, key);
    return value ? strcasecmp(value, "true") == 0 : fallback;
}

static const char *folder_from(ice_arena *arena, const ice_metadata *meta, const char *setting,
                               const char *usual)
{
    return setting && *setting ? ice_uri_trim(arena, setting)
                               : ice_uri_join(arena, meta->location, usual);
}

const char *ice_metadata_data_folder(ice_arena *arena, const ice_metadata *meta)
{
    const char *setting = ice_metadata_property(meta, "write.folder-storage.path", NULL);
    if (ice_metadata_property_bool(meta, "write.object-storage.enabled", false))
        setting = ice_metadata_property(meta, "write.object-storage.path", setting);
    return folder_from(arena, meta, ice_metadata_property(meta, "write.data.path", setting),
                       "data");
}

const char *ice_metadata_folder(ice_arena *arena, const ice_metadata *meta)
{
    return folder_from(arena, meta, ice_metadata_property(meta, "write.metadata.path", NULL),
                       "metadata");
}
