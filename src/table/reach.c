#include "table/reach.h"

#include <pthread.h>
#include <xxhash.h>

#include "base/uri.h"
#include "table/by_size.h"

typedef struct walk {
    const ice_table *table;
    const ice_reach_options *options;
    ICE_VEC(const ice_snapshot *) snapshots;
    pthread_mutex_t lock; /* guards the rest, and the callbacks */
    ice_reach *reach;
    ICE_VEC(const ice_manifest_file *) to_open;
    ice_map seen_manifests; /* by recorded path, which is quicker: lists repeat them many times */
    ice_arena scratch;
} walk;

/* May point into `room`. */
static ice_slice key_of(XXH128_hash_t *room, const ice_reach *reach, const char *canonical)
{
    if (!reach->hashes_keys)
        return ice_slice_of(canonical);
    *room = XXH3_128bits(canonical, strlen(canonical));
    return ICE_KEY(*room);
}

/* Sets *out to the file's record if it is new, and otherwise to NULL. */
static ice_status reach_file(ice_reached **out, walk *w, ice_file_kind kind, const char *path,
                             int64_t size, ice_error *err)
{
    *out = NULL;
    ice_arena_reset(&w->scratch);
    const char *uri = ice_table_resolve(&w->scratch, w->table, path);
    ICE_CHECK_ALLOC(uri && (uri = ice_uri_canonical(&w->scratch, uri)));
    XXH128_hash_t room;
    ice_map_entry *slot = ice_map_insert(&w->reach->files, key_of(&room, w->reach, uri), NULL);
    ICE_CHECK_ALLOC(slot);
    if (slot->value)
        return ICE_OK;

    ice_reached *file = ICE_ARENA_NEW(&w->reach->arena, ice_reached, 1);
    const char *kept = !w->reach->hashes_keys && strcmp(path, uri) == 0
                           ? (const char *)slot->key.data
                           : ice_arena_strdup(&w->reach->arena, path);
    ICE_CHECK_ALLOC(file && kept);
    *file = (ice_reached){.kind = kind, .path = kept, .size = size, .record_count = ICE_NONE};
    slot->value = *out = file;
    return ICE_OK;
}

static ice_status reach_named_files(walk *w, ice_error *err)
{
    const json_object *json = w->table->meta->json, *log = ice_json_get(json, "metadata-log");
    const char *current = w->table->state.metadata_location;
    ice_reached *file;

    if (current)
        ICE_CHECK(reach_file(&file, w, ICE_KIND_METADATA, current, ICE_NONE, err));
    for (size_t i = 0; i < ice_json_length(log); i++)
        ICE_CHECK(reach_file(&file, w, ICE_KIND_METADATA,
                             ice_json_string(ice_json_at(log, i), "metadata-file"), ICE_NONE, err));
    for (const char *const *name = ice_statistics_lists; *name; name++) {
        const json_object *list = ice_json_get(json, *name);
        for (size_t i = 0; i < ice_json_length(list); i++) {
            const json_object *member = ice_json_at(list, i);
            const ice_snapshot *snapshot = ice_metadata_snapshot(
                w->table->meta, ice_json_int(member, "snapshot-id", ICE_NONE));
            if (snapshot && !w->options->all_statistics && w->options->wants_snapshot &&
                !w->options->wants_snapshot(w->options->context, snapshot))
                continue;
            ICE_CHECK(reach_file(&file, w, ICE_KIND_STATISTICS,
                                 ice_json_string(member, "statistics-path"),
                                 ice_json_int(member, "file-size-in-bytes", ICE_NONE), err));
        }
    }
    return ICE_OK;
}

static ice_status reach_manifest(walk *w, const ice_manifest_file *row, ice_error *err)
{
    ice_reached *file;
    bool added;
    ICE_CHECK_ALLOC(ice_map_insert(&w->seen_manifests, ice_slice_of(row->path), &added));
    if (!added)
        return ICE_OK;
    ICE_CHECK(reach_file(&file, w, ICE_KIND_MANIFEST, row->path, row->length, err));
    if (!file)
        return ICE_OK;

    ice_manifest_file *kept = ice_arena_copy(&w->reach->arena, row, sizeof *row);
    ICE_CHECK_ALLOC(file->manifest = kept);
    kept->path = file->path;
    kept->summaries = NULL;
    kept->summary_count = 0;
    kept->key_metadata = kept->unknown = (ice_slice){0};
    if (!w->options->wants_manifest || w->options->wants_manifest(w->options->context, kept))
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(&w->to_open, kept));
    return ICE_OK;
}

void ice_reach_pass_over(void *context, const char *path, const ice_error *err)
{
    (void)context, (void)path, (void)err;
}

static ice_status excuse(walk *w, ice_status rc, const char *path, const ice_error *err)
{
    if ((rc != ICE_NO_FILE && rc != ICE_CORRUPT) || !w->options->on_unreadable)
        return rc;
    pthread_mutex_lock(&w->lock);
    w->options->on_unreadable(w->options->context, path, err);
    pthread_mutex_unlock(&w->lock);
    return ICE_OK;
}

static ice_status walk_snapshot(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    walk *w = context;
    const ice_snapshot *snapshot = w->snapshots.items[index];
    ice_manifest_list list = {0};

    ice_status rc = ice_table_read_manifest_list(&list, w->table, snapshot, err);
    pthread_mutex_lock(&w->lock);
    if (list.may_be_cut)
        w->reach->doubted = snapshot;
    for (size_t i = 0; rc == ICE_OK && i < list.manifests.count; i++)
        rc = reach_manifest(w, &list.manifests.items[i], err);
    pthread_mutex_unlock(&w->lock);
    ice_manifest_list_clear(&list);
    return excuse(w, rc, snapshot->manifest_list ? snapshot->manifest_list : w->table->name, err);
}

static ice_status reach_entry(void *context, ice_entry *entry, const ice_manifest_reader *reader,
                              ice_error *err)
{
    (void)reader;
    walk *w = context;
    const ice_data_file *data = &entry->file;
    ice_reached *file;
    ice_status rc;

    if (entry->status == ICE_ENTRY_DELETED)
        return ICE_OK;
    pthread_mutex_lock(&w->lock);
    ICE_TRY(reach_file(&file, w, (ice_file_kind)data->content, data->path, data->file_size, err));
    if (file) {
        file->format = data->format;
        file->record_count = data->record_count;
        file->spec = data->spec;
        ICE_TRY_ALLOC(file->partition =
                          ice_partition_copy(&w->reach->arena, data->spec, data->partition));
    }
done:
    pthread_mutex_unlock(&w->lock);
    return rc;
}

static int64_t manifest_length(void *context, size_t index)
{
    return ((const walk *)context)->to_open.items[index]->length;
}

static ice_status walk_manifest(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    walk *w = context;
    const ice_manifest_file *row = w->to_open.items[index];
    return excuse(w,
                  ice_table_read_manifest(w->table, row, ICE_READ_AS_STORED, reach_entry, w, err),
                  row->path, err);
}

ice_status ice_reach_walk(ice_reach *out, const ice_table *table, const ice_reach_options *options,
                          ice_error *err)
{
    static const ice_reach_options everything = {0};
    ice_status rc;
    int width = ice_table_read_width(table);
    walk w = {table, options ? options : &everything, .lock = PTHREAD_MUTEX_INITIALIZER,
              .reach = out};

    ICE_TRY(reach_named_files(&w, err));
    for (size_t i = 0; i < table->meta->snapshot_count; i++) {
        const ice_snapshot *snapshot = &table->meta->snapshots[i];
        ice_reached *list = NULL;
        if (w.options->wants_snapshot && !w.options->wants_snapshot(w.options->context, snapshot))
            continue;
        if (snapshot->manifest_list) {
            ICE_TRY(reach_file(&list, &w, ICE_KIND_MANIFEST_LIST, snapshot->manifest_list, ICE_NONE,
                               err));
            if (!list)
                continue;
            list->snapshot = snapshot;
        }
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&w.snapshots, snapshot));
    }
    ICE_TRY(ice_parallel_for(table->runtime, w.snapshots.count, width, walk_snapshot, &w, err));
    ICE_TRY(ice_parallel_by_size(table->runtime, w.to_open.count, width, manifest_length,
                                 walk_manifest, &w, err));
done:
    ICE_VEC_CLEAR(&w.snapshots);
    ICE_VEC_CLEAR(&w.to_open);
    ice_map_clear(&w.seen_manifests);
    ice_arena_clear(&w.scratch);
    return rc;
}

ice_status ice_reach_check_certain(const ice_reach *reach, ice_error *err)
{
    if (!reach->doubted)
        return ICE_OK;
    return ice_error_set(err, ICE_CORRUPT,
                         "manifest list %s has fewer files than its snapshot counts, so it may be "
                         "truncated, and no file is deleted while that snapshot is kept",
                         reach->doubted->manifest_list);
}

const ice_map_entry *ice_reach_entry(const ice_reach *reach, const char *canonical)
{
    XXH128_hash_t room;
    return ice_map_find(&reach->files, key_of(&room, reach, canonical));
}

ice_status ice_reach_find(const ice_reached **out, const ice_reach *reach, const char *uri,
                          ice_error *err)
{
    ice_arena arena = {0};
    const char *key = ice_uri_canonical(&arena, uri);
    const ice_map_entry *entry = key ? ice_reach_entry(reach, key) : NULL;
    *out = entry ? entry->value : NULL;
    ice_arena_clear(&arena);
    return key ? ICE_OK : ice_error_no_memory(err);
}

void ice_reach_clear(ice_reach *reach)
{
    ice_map_clear(&reach->files);
    ice_arena_clear(&reach->arena);
}
