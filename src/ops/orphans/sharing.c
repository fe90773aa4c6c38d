#include "ops/orphans/sharing.h"

#include "base/uri.h"

/* Other tables in the catalog */

/* One cluster has many names, so only buckets tell stores apart. */
static bool may_be_below(const char *uri, const char *folder)
{
    ice_uri inner = ice_uri_split(uri), outer = ice_uri_split(folder);
    bool on_clusters =
        inner.authority.len && outer.authority.len && !ice_uri_is_s3(uri) && !ice_uri_is_s3(folder);
    return on_clusters ? ice_uri_below(inner.path, outer.path) : ice_uri_below(uri, folder);
}

static bool overlap(const char *a, const char *b)
{
    return may_be_below(a, b) || may_be_below(b, a);
}

ice_status ice_sharing_check_catalog(ice_neighbours *neighbours, const ice_table *table,
                                     const char *folder, ice_error *err)
{
    if (!neighbours->catalog)
        ICE_CHECK(ice_neighbours_load(neighbours, table->catalog, table->ident.space, err));
    for (size_t i = 0; i < neighbours->tables.count; i++) {
        const ice_neighbour *other = &neighbours->tables.items[i];
        if (!ice_neighbour_is(neighbours, other, table->ident) &&
            (may_be_below(other->location, folder) || overlap(other->data_folder, folder) ||
             overlap(other->metadata_folder, folder)))
            return ice_error_set(err, ICE_REFUSED,
                                 "another table, %s.%s, keeps files in %s too, so nothing was "
                                 "deleted; move one of them with 'icetow migrate'",
                                 other->ident.space, other->ident.name, folder);
    }
    return ICE_OK;
}

/* Metadata files in the folder */

enum {
    HEAD_BYTES = 4096
};

typedef struct stray_search {
    const ice_sweep *sweep;
    ICE_VEC(const ice_sweep_file *) files;
    int64_t log_start_ms; /* of the oldest metadata file that the table still names */
    int64_t log_start_version;
} stray_search;

/* Whether the file is empty or its first bytes give the table's UUID, where writers put it. */
static ice_status starts_as_ours(bool *out, const ice_table *table, const char *uri, ice_error *err)
{
    static const char key[] = "\"table-uuid\"";
    char head[HEAD_BYTES + 1] = "";
    ice_input *input;

    *out = false;
    ICE_CHECK(ice_storage_open(&input, table->storage, uri, err));
    size_t len = (size_t)ICE_MIN(ice_input_size(input), HEAD_BYTES);
    ice_status rc = ice_input_read(head, input, 0, len, err);
    ice_input_free(input);
    ICE_CHECK(rc);

    const char *at = strstr(head, key);
    if (at)
        at += strlen(key) + strspn(at + strlen(key), " \t\r\n:\"");
    *out = len == 0 || (at && table->meta->uuid && ice_starts_with(at, table->meta->uuid));
    return ICE_OK;
}

/* A commit that lost its race follows a file that the table names. One that follows another
 * unnamed file, within the time that the table's log covers, was made through another pointer. */
static ice_status has_diverged(bool *out, ice_arena *arena, const stray_search *search,
                               const ice_metadata *stray, ice_error *err)
{
    const json_object *log = ice_json_get(stray->json, "metadata-log");
    const json_object *last =
        ice_json_length(log) ? ice_json_at(log, ice_json_length(log) - 1) : NULL;
    const char *parent = ice_json_string(last, "metadata-file");
    const ice_reached *named;

    *out = false;
    if (!parent || ice_json_int(last, "timestamp-ms", 0) < search->log_start_ms)
        return ICE_OK;
    ICE_CHECK_ALLOC(parent = ice_table_resolve(arena, search->sweep->table, parent));
    ICE_CHECK(ice_reach_find(&named, &search->sweep->needed, parent, err));
    *out = !named;
    return ICE_OK;
}

static ice_status judge(const stray_search *search, const char *uri, const ice_metadata *stray,
                        ice_arena *arena, ice_error *err)
{
    const ice_table *table = search->sweep->table;
    const ice_metadata *meta = table->meta;
    const char *location = ice_table_resolve(arena, table, stray->location);
    const char *own_location = ice_table_resolve(arena, table, meta->location);
    bool diverged = false;

    ICE_CHECK_ALLOC(location && own_location);
    /* A copy made by `migrate` keeps the UUID, and so does a shared registration. */
    bool is_nested = ice_uri_below(uri, location) && !ice_uri_below(own_location, location);
    bool is_shared = ice_metadata_property(stray, ICE_SHARED_FROM, NULL) &&
                     !ice_metadata_property(meta, ICE_SHARED_FROM, NULL);
    if (!ice_text_equal(stray->uuid, meta->uuid) || is_nested || is_shared)
        return ice_error_set(err, ICE_REFUSED,
                             "%s is another table's metadata, and that table's files would look "
                             "like orphans, so nothing was deleted. If that table is gone for "
                             "good, remove its metadata files",
                             uri);
    if (stray->last_updated_ms > meta->last_updated_ms ||
        ice_metadata_logs_file(stray, table->state.metadata_location))
        return ice_error_set(err, ICE_REFUSED,
                             "%s is newer than the catalog's metadata for %s, so nothing was "
                             "deleted. If the catalog is behind, run 'icetow register --replace'; "
                             "if a commit failed, try again after the next one",
                             uri, table->name);
    if (ice_uri_same(location, own_location))
        ICE_CHECK(has_diverged(&diverged, arena, search, stray, err));
    if (diverged)
        return ice_error_set(err, ICE_REFUSED,
                             "%s has commits that %s lacks, as if another catalog had the table "
                             "too, so nothing was deleted. If none does, remove that file",
                             uri, table->name);
    return ICE_OK;
}

static bool is_beside(ice_arena *arena, const char *uri, const char *other)
{
    const char *folder = ice_uri_parent(arena, uri), *others = ice_uri_parent(arena, other);
    return folder && others && ice_uri_same(folder, others);
}

static ice_status check_stray(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    const stray_search *search = context;
    const ice_table *table = search->sweep->table;
    const char *uri = search->files.items[index]->uri;
    int64_t version = ice_metadata_file_version(uri);
    ice_metadata *stray = NULL;
    ice_arena arena = {0};
    ice_status rc;
    bool ours;

    ICE_TRY(starts_as_ours(&ours, table, uri, err));
    /* Most are versions that fell out of the log. Parsing them would take longer than all else. */
    if (ours && version != ICE_NONE && version < search->log_start_version &&
        search->files.items[index]->modified_ms < search->log_start_ms &&
        is_beside(&arena, uri, table->state.metadata_location))
        goto done;
    rc = ice_metadata_load(&stray, table->storage, uri, err);
    if (rc == ICE_OK)
        rc = judge(search, uri, stray, &arena, err);
    else if (rc == ICE_CORRUPT && ours)
        rc = ICE_OK;
    else if (rc == ICE_CORRUPT || rc == ICE_UNSUPPORTED)
        ice_error_append(err, ". It may be another table's, so nothing was deleted; if it is "
                              "nobody's, remove it");
done:
    ice_metadata_free(stray);
    ice_arena_clear(&arena);
    return rc == ICE_NO_FILE ? ICE_OK : rc;
}

ice_status ice_sharing_check_metadata(const ice_sweep *sweep, ice_error *err)
{
    const ice_table *table = sweep->table;
    const json_object *log = ice_json_get(table->meta->json, "metadata-log");
    const json_object *oldest = ice_json_length(log) ? ice_json_at(log, 0) : NULL;
    const char *oldest_uri =
        oldest ? ice_json_string(oldest, "metadata-file") : table->state.metadata_location;
    stray_search search = {
        .sweep = sweep,
        .log_start_ms = ice_json_int(oldest, "timestamp-ms", table->meta->last_updated_ms),
        .log_start_version = ice_metadata_file_version(oldest_uri),
    };
    ice_status rc;

    for (size_t i = 0; i < sweep->files.count; i++)
        if (ice_is_metadata_file(sweep->files.items[i].uri))
            ICE_TRY_ALLOC(ICE_VEC_PUSH(&search.files, &sweep->files.items[i]));
    rc = ice_parallel_for(table->runtime, search.files.count, ice_table_read_width(table),
                          check_stray, &search, err);
done:
    ICE_VEC_CLEAR(&search.files);
    return rc;
}
