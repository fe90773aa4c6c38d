/* Manifests and their lists, with new paths and measured sizes. All else stays as it was stored:
 * the header, the schema, and which numbers are left to be inherited. */
#include "ops/migrate/migration.h"

static ice_status write_bytes(ice_migrated_file *file, ice_arena *scratch, const ice_migration *m,
                              ice_slice bytes, ice_error *err)
{
    ice_write_mode mode;
    const char *uri = ice_migration_destination(scratch, m, file->target);

    ICE_CHECK_ALLOC(uri);
    file->size = (int64_t)bytes.len;
    file->kept = file->presence == ICE_UNCLAIMED && ice_storage_holds(m->storage, uri, bytes);
    if (file->kept)
        return ICE_OK;
    ICE_CHECK(ice_migration_mode(&mode, m, file, uri, err));
    return ice_storage_write(m->storage, uri, mode, bytes, err);
}

/* The survey saw every live file, unless the source has changed in place since. */
static ice_status find_moved(const ice_migrated_file **out, ice_arena *scratch,
                             const ice_migration *m, const char *path, ice_error *err)
{
    ice_migrated_file *file;
    ICE_CHECK(ice_migration_find(&file, scratch, m, path, err));
    *out = file;
    if (file && !file->is_gone)
        return ICE_OK;
    return ice_error_set(err, ICE_CORRUPT,
                         "%s was not in the plan: the source's metadata changed "
                         "in place while it was being read",
                         path);
}

/* Bounds of one path follow it. A range may not survive the mapping, so it goes. */
static ice_status map_path_bounds(ice_data_file *data, ice_arena *scratch, const ice_migration *m,
                                  ice_error *err)
{
    ice_column_metrics *bounds = ice_data_file_metrics(data, ICE_FIELD_DELETE_PATH);
    if (!bounds)
        return ICE_OK;
    const char *path = NULL;
    if (bounds->lower.len && ice_slice_equal(bounds->lower, bounds->upper)) {
        ICE_CHECK_ALLOC(path = ice_arena_copy(scratch, bounds->lower.data, bounds->lower.len));
        ICE_CHECK(ice_path_map_apply(&path, scratch, &m->paths, path, err));
    }
    bounds->lower = bounds->upper = path ? ice_slice_of(path) : (ice_slice){0};
    return ICE_OK;
}

/* For a file that an earlier run wrote, these optional numbers are unknown. */
static void take_layout(ice_data_file *data, const ice_data_file *rewritten)
{
    data->split_offsets = rewritten ? rewritten->split_offsets : NULL;
    data->split_count = rewritten ? rewritten->split_count : 0;
    for (size_t i = 0; i < data->metric_count; i++) {
        const ice_column_metrics *measured =
            rewritten ? ice_data_file_metrics(rewritten, data->metrics[i].id) : NULL;
        data->metrics[i].size = measured ? measured->size : ICE_NONE;
    }
}

static ice_status map_entry(ice_entry *entry, ice_arena *scratch, const ice_migration *m,
                            ice_error *err)
{
    ice_data_file *data = &entry->file;
    if (data->referenced_data_file)
        ICE_CHECK(ice_path_map_apply(&data->referenced_data_file, scratch, &m->paths,
                                     data->referenced_data_file, err));
    if (data->content == ICE_CONTENT_POSITION_DELETES)
        ICE_CHECK(map_path_bounds(data, scratch, m, err));
    if (entry->status == ICE_ENTRY_DELETED)
        return ice_path_map_apply(&data->path, scratch, &m->paths, data->path, err);

    const ice_migrated_file *file;
    ICE_CHECK(find_moved(&file, scratch, m, data->path, err));
    if (data->content == ICE_CONTENT_POSITION_DELETES && data->format == ICE_FORMAT_PARQUET) {
        take_layout(data, file->rewritten);
    } else if (data->file_size != file->size) {
        /* Offsets are as stale as the size, and readers that split by them would lose rows. */
        data->split_offsets = NULL;
        data->split_count = 0;
    }
    data->file_size = file->size;
    return ice_migration_target(&data->path, scratch, m, file, err);
}

ice_status ice_migration_write_manifest(ice_migrated_file *file, const ice_migration *m,
                                        ice_error *err)
{
    ice_status rc;
    ice_buf stored = {0};
    ice_arena scratch = {0};
    ice_manifest_reader *reader = NULL;
    ice_manifest_writer *writer = NULL;
    ice_manifest_file row;
    ice_slice bytes;

    ICE_TRY(ice_table_read_file(&stored, m->source, file->source->path, err));
    ICE_TRY(ice_manifest_reader_open(&reader, ice_buf_slice(&stored), file->source->manifest,
                                     m->source->meta, ICE_READ_METRICS | ICE_READ_AS_STORED, err));
    ICE_TRY(ice_manifest_writer_like(&writer, reader, err));
    for (ice_entry *entry;;) {
        ICE_TRY(ice_manifest_reader_next(&entry, reader, err));
        if (!entry)
            break;
        ice_arena_reset(&scratch);
        ICE_TRY(map_entry(entry, &scratch, m, err));
        ICE_TRY(ice_manifest_writer_add(writer, entry, err));
    }
    ICE_TRY(ice_manifest_writer_finish(&bytes, &row, &scratch, writer, err));
    ICE_TRY(write_bytes(file, &scratch, m, bytes, err));
done:
    ice_manifest_writer_free(writer);
    ice_manifest_reader_free(reader);
    ice_arena_clear(&scratch);
    ice_buf_clear(&stored);
    return rc;
}

ice_status ice_migration_write_list(ice_migrated_file *file, const ice_migration *m, ice_error *err)
{
    ice_status rc;
    ice_manifest_list list = {0};
    ice_arena scratch = {0};
    ice_buf bytes = {0};

    ICE_TRY(ice_table_read_manifest_list(&list, m->source, file->source->snapshot, err));
    for (size_t i = 0; i < list.manifests.count; i++) {
        ice_manifest_file *row = &list.manifests.items[i];
        const ice_migrated_file *manifest;
        ice_arena_reset(&scratch);
        ICE_TRY(find_moved(&manifest, &scratch, m, row->path, err));
        ICE_TRY(ice_migration_target(&row->path, &scratch, m, manifest, err));
        row->length = manifest->size;
        /* A v1 snapshot that names its manifests itself records no length for them. */
        if (row->length == ICE_NONE) {
            ice_file_info info;
            ICE_TRY(ice_storage_stat(&info, m->storage, row->path, err));
            row->length = info.size;
        }
    }
    ICE_TRY(ice_manifest_list_reencode(&bytes, &list, err));
    ICE_TRY(write_bytes(file, &scratch, m, ice_buf_slice(&bytes), err));
done:
    ice_buf_clear(&bytes);
    ice_arena_clear(&scratch);
    ice_manifest_list_clear(&list);
    return rc;
}
