/* Metadata JSON with new paths. Only members that hold paths are touched. */
#include "base/uri.h"
#include "ops/migrate/lineage.h"
#include "ops/migrate/migration.h"

typedef struct mapper {
    const ice_migration *m;
    ice_arena scratch;
} mapper;

static ice_status map_string(mapper *to, json_object *string, ice_error *err)
{
    const char *path;
    if (!json_object_is_type(string, json_type_string) || !json_object_get_string_len(string))
        return ICE_OK;
    ice_arena_reset(&to->scratch);
    ICE_CHECK(ice_path_map_apply(&path, &to->scratch, &to->m->paths, json_object_get_string(string),
                                 err));
    ICE_CHECK_ALLOC(json_object_set_string(string, path));
    return ICE_OK;
}

static ice_status map_snapshot(mapper *to, json_object *json, ice_error *err)
{
    const ice_table *target = to->m->target;
    const ice_snapshot *published =
        target ? ice_metadata_snapshot(target->meta, ice_json_int(json, "snapshot-id", ICE_NONE))
               : NULL;
    if (published && published->manifest_list) {
        ICE_CHECK_ALLOC(ice_json_set_string(json, "manifest-list", published->manifest_list));
        return ICE_OK;
    }
    const json_object *manifests = ice_json_get(json, "manifests");
    for (size_t i = 0; i < ice_json_length(manifests); i++)
        ICE_CHECK(map_string(to, ice_json_at(manifests, i), err));
    return map_string(to, ice_json_get(json, "manifest-list"), err);
}

static ice_status map_statistics(mapper *to, json_object *json, ice_error *err)
{
    const char *path = ice_json_string(json, "statistics-path");
    ice_migrated_file *file = NULL;
    if (path)
        ICE_CHECK(ice_migration_find(&file, &to->scratch, to->m, path, err));
    if (file && file->size != ICE_NONE)
        ICE_CHECK_ALLOC(ice_json_set_int(json, "file-size-in-bytes", file->size));
    return map_string(to, ice_json_get(json, "statistics-path"), err);
}

static ice_status map_log(mapper *to, json_object *log, bool drop_gone, ice_error *err)
{
    for (size_t i = ice_json_length(log); i-- > 0;) {
        json_object *entry = ice_json_at(log, i);
        const char *path = ice_json_string(entry, "metadata-file");
        ice_migrated_file *file = NULL;
        if (!path)
            continue;
        if (drop_gone)
            ICE_CHECK(ice_migration_find(&file, &to->scratch, to->m, path, err));
        ICE_CHECK(ice_path_map_metadata_file(&path, &to->scratch, &to->m->paths, path, err));
        ICE_CHECK_ALLOC(ice_json_set_string(entry, "metadata-file", path));
        if (file && file->is_gone)
            json_object_array_del_idx(log, i, 1);
    }
    return ICE_OK;
}

/* All but the snapshots. */
static ice_status map_paths(json_object *json, const ice_migration *m, bool is_current,
                            ice_error *err)
{
    ice_status rc;
    mapper to = {.m = m};

    ICE_TRY_ALLOC(ice_json_set_string(json, "location", m->paths.location));
    for (const char *const *key = ice_path_properties; *key; key++)
        ICE_TRY(map_string(&to, ice_json_get(ice_json_get(json, "properties"), *key), err));
    for (const char *const *name = ice_statistics_lists; *name; name++) {
        const json_object *list = ice_json_get(json, *name);
        for (size_t i = 0; i < ice_json_length(list); i++)
            ICE_TRY(map_statistics(&to, ice_json_at(list, i), err));
    }
    ICE_TRY(map_log(&to, ice_json_get(json, "metadata-log"), is_current, err));
    if (!m->staging)
        ICE_TRY(ice_lineage_stamp(json, m->source->meta->location,
                                  ice_json_int(json, "last-updated-ms", 0), err));
done:
    ice_arena_clear(&to.scratch);
    return rc;
}

ice_status ice_migration_map_snapshot(json_object *json, const ice_migration *m, ice_error *err)
{
    mapper to = {.m = m};
    ice_status rc = map_snapshot(&to, json, err);
    ice_arena_clear(&to.scratch);
    return rc;
}

ice_status ice_migration_map_logged(json_object *json, const ice_migration *m, ice_error *err)
{
    return map_paths(json, m, false, err);
}

/* A new object with the same members, which it shares; NULL when memory runs out. */
static json_object *shallow_copy(const json_object *object)
{
    json_object *copy = json_object_new_object();
    ICE_JSON_EACH(member, object) {
        if (copy && json_object_object_add(copy, member.key, member.value) == 0) {
            json_object_get(member.value);
        } else {
            json_object_put(copy);
            return NULL;
        }
    }
    return copy;
}

/* Replaces a shared member, if there is one, by a copy that may be changed. */
static bool own_member(json_object *object, const char *key)
{
    const json_object *member = ice_json_get(object, key);
    return !member || ice_json_set(object, key, ice_json_copy(member));
}

/* Only what holds a path is copied: the rest, such as the summaries, is most of a long history. */
static ice_status copy_snapshots(json_object *json, const ice_migration *m, ice_error *err)
{
    const ice_metadata *source = m->source->meta;
    if (!source->snapshot_count)
        return ICE_OK;
    ICE_CHECK_ALLOC(ice_json_set(json, "snapshots", json_object_new_array()));
    json_object *list = ice_json_get(json, "snapshots");
    for (size_t i = 0; i < source->snapshot_count; i++) {
        json_object *copy = shallow_copy(source->snapshots[i].json);
        ICE_CHECK_ALLOC(ice_json_push(list, copy) && own_member(copy, "manifest-list") &&
                        own_member(copy, "manifests"));
        ICE_CHECK(ice_migration_map_snapshot(copy, m, err));
    }
    return ICE_OK;
}

ice_status ice_migration_metadata(ice_metadata **out, const ice_migration *m, ice_error *err)
{
    ice_status rc;
    json_object *json = shallow_copy(m->source->meta->json);

    *out = NULL;
    ICE_TRY_ALLOC(json && own_member(json, "properties") && own_member(json, "metadata-log"));
    for (const char *const *name = ice_statistics_lists; *name; name++)
        ICE_TRY_ALLOC(own_member(json, *name));
    ICE_TRY(copy_snapshots(json, m, err));
    ICE_TRY(map_paths(json, m, true, err));
    if (!m->staging)
        ICE_TRY(ice_path_map_record(ice_json_object_at(json, "properties"), &m->paths, err));
    return ice_metadata_from_json(out, json, err);
done:
    json_object_put(json);
    return rc;
}

ice_status ice_migration_write_metadata(const ice_migration *m, const ice_metadata *meta,
                                        const char *target, ice_error *err)
{
    ice_status rc;
    ice_arena arena = {0};
    ice_buf bytes = {0};
    const char *uri = ice_migration_destination(&arena, m, target);

    ICE_TRY_ALLOC(uri);
    ICE_TRY(ice_metadata_serialize(&bytes, meta, strstr(ice_uri_basename(uri), ".gz"), err));
    rc = ice_storage_write(m->storage, uri, m->staging ? ICE_WRITE_REPLACE : ICE_WRITE_FRESH,
                           ice_buf_slice(&bytes), err);
done:
    ice_buf_clear(&bytes);
    ice_arena_clear(&arena);
    return rc;
}

/* Keeps at most the last member of json[key] that is about this snapshot. */
static bool keep_only(json_object *json, const char *key, int64_t snapshot_id)
{
    const json_object *all = ice_json_get(json, key);
    json_object *last = NULL;
    if (!all)
        return true;
    for (size_t i = 0; i < ice_json_length(all); i++)
        if (ice_json_int(ice_json_at(all, i), "snapshot-id", INT64_MIN) == snapshot_id)
            last = ice_json_at(all, i);
    json_object *kept = json_object_new_array();
    bool ok = !last || ice_json_push(kept, json_object_get(last));
    return ice_json_set(json, key, kept) && ok;
}

ice_status ice_metadata_without_history(ice_metadata **out, const ice_metadata *meta,
                                        ice_error *err)
{
    int64_t id = meta->current ? meta->current->id : ICE_NONE;
    json_object *json = ice_json_copy(meta->json);
    bool ok = json && keep_only(json, "snapshots", id) && keep_only(json, "snapshot-log", id) &&
              keep_only(json, "metadata-log", id);

    for (const char *const *name = ice_statistics_lists; ok && *name; name++)
        ok = keep_only(json, *name, id);
    for (size_t i = 0; ok && ice_json_get(json, "refs") && i < meta->ref_count; i++)
        if (strcmp(meta->refs[i].name, ICE_MAIN_BRANCH) != 0)
            json_object_object_del(ice_json_get(json, "refs"), meta->refs[i].name);
    if (ok)
        return ice_metadata_from_json(out, json, err);
    json_object_put(json);
    return ice_error_no_memory(err);
}
