/* Reading a table's manifest lists and manifests from storage. */
#include <inttypes.h>

#include "base/uri.h"
#include "table/cut_list.h"

ice_status ice_table_read_file(ice_buf *out, const ice_table *table, const char *path,
                               ice_error *err)
{
    ice_arena arena = {0};
    const char *uri = ice_table_resolve(&arena, table, path);
    ice_status rc = uri ? ice_storage_read(out, table->storage, uri, ICE_MANIFEST_MAX_BYTES, err)
                        : ice_error_no_memory(err);
    ice_arena_clear(&arena);
    return rc;
}

static void name_file(const ice_table *table, const char *what, const char *path, ice_error *err)
{
    ice_arena arena = {0};
    const char *uri = ice_table_resolve(&arena, table, path);
    ice_error_prefix(err, "%s %s", what, uri ? uri : path);
    ice_arena_clear(&arena);
}

static ice_status list_named_manifests(ice_manifest_list *out, const ice_snapshot *snapshot,
                                       ice_error *err)
{
    const json_object *paths = ice_json_get(snapshot->json, "manifests");
    for (size_t i = 0; i < ice_json_length(paths); i++) {
        ice_manifest_file row = ice_manifest_file_blank();
        if (!json_object_is_type(ice_json_at(paths, i), json_type_string))
            return ice_error_set(err, ICE_CORRUPT, "snapshot %" PRId64 " has malformed manifests",
                                 snapshot->id);
        row.path = json_object_get_string(ice_json_at(paths, i));
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(&out->manifests, row));
    }
    return ICE_OK;
}

ice_status ice_table_read_manifest_list(ice_manifest_list *out, const ice_table *table,
                                        const ice_snapshot *snapshot, ice_error *err)
{
    if (!snapshot->manifest_list)
        return list_named_manifests(out, snapshot, err);
    ice_buf bytes = {0};
    ice_status rc = ice_table_read_file(&bytes, table, snapshot->manifest_list, err);
    if (rc == ICE_OK) {
        rc = ice_manifest_list_decode(out, ice_buf_slice(&bytes), err);
        if (rc == ICE_OK)
            rc = ice_table_check_list_is_whole(out, table, snapshot, err);
        if (rc != ICE_OK)
            name_file(table, "manifest list", snapshot->manifest_list, err);
    }
    ice_buf_clear(&bytes);
    return rc;
}

static ice_status visit_entries(const ice_table *table, const ice_manifest_file *manifest,
                                int flags, ice_column_mask measured, ice_entry_fn visit,
                                void *context, ice_error *err)
{
    ice_status rc;
    ice_buf bytes = {0};
    ice_manifest_reader *reader = NULL;
    ice_entry *entry;
    int64_t live = 0;

    ICE_TRY(ice_table_read_file(&bytes, table, manifest->path, err));
    rc =
        ice_manifest_reader_open(&reader, ice_buf_slice(&bytes), manifest, table->meta, flags, err);
    if (rc == ICE_OK && measured)
        ice_manifest_reader_want_metrics(reader, measured);
    while (rc == ICE_OK && (rc = ice_manifest_reader_next(&entry, reader, err)) == ICE_OK &&
           entry) {
        live += entry->status != ICE_ENTRY_DELETED;
        ICE_TRY(visit(context, entry, reader, err));
    }
    /* Other tools leave the recorded length stale, so it speaks only where there are no counts. */
    if (rc == ICE_OK && (manifest->added_files >= 0 && manifest->existing_files >= 0
                             ? live - manifest->added_files < manifest->existing_files
                             : (int64_t)bytes.len < manifest->length))
        rc = ice_error_set(err, ICE_CORRUPT,
                           "it has only %" PRId64
                           " files, and is shorter than its list records; it may be truncated",
                           live);
    if (rc != ICE_OK)
        name_file(table, "manifest", manifest->path, err);
done:
    ice_manifest_reader_free(reader);
    ice_buf_clear(&bytes);
    return rc;
}

ice_status ice_table_read_manifest(const ice_table *table, const ice_manifest_file *manifest,
                                   int flags, ice_entry_fn visit, void *context, ice_error *err)
{
    return visit_entries(table, manifest, flags, 0, visit, context, err);
}

ice_status ice_table_skim_manifest(const ice_table *table, const ice_manifest_file *manifest,
                                   ice_column_mask measured, ice_entry_fn visit, void *context,
                                   ice_error *err)
{
    return visit_entries(table, manifest, 0, measured, visit, context, err);
}

int ice_table_read_width(const ice_table *table)
{
    const char *home = table->state.metadata_location;
    bool is_remote = home && ice_uri_split(home).authority.len;
    return is_remote ? ice_runtime_jobs(table->runtime) : ice_runtime_cpus(table->runtime);
}
