/* Gathering what a metadata table lists. */
#include "table/metadata_tables.h"

#include "expr/ddl.h"

const ice_value *ice_data_file_partition_value(const ice_data_file *file, const ice_field *field)
{
    static const ice_value null = {.is_null = true};
    for (size_t i = 0; i < file->spec->field_count; i++) {
        const ice_partition_field *candidate = &file->spec->fields[i];
        if (candidate->id == field->id && ice_type_equal(candidate->type, field->type))
            return &file->partition[i];
    }
    return &null;
}

ice_history_entry ice_metadata_rows_history(const ice_metadata_rows *rows, size_t index)
{
    json_object *entry = ice_json_at(rows->log, index);
    int64_t id = ice_json_int(entry, "snapshot-id", ICE_NONE);
    return (ice_history_entry){
        .time_ms = ice_json_int(entry, "timestamp-ms", ICE_NONE),
        .snapshot_id = id,
        .snapshot = ice_metadata_snapshot(rows->meta, id),
        .is_current_ancestor = ice_map_find(&rows->ancestors, ICE_KEY(id)) != NULL,
    };
}

static ice_status gather_ancestors(ice_metadata_rows *rows, ice_error *err)
{
    bool added = true;
    for (const ice_snapshot *at = rows->meta->current; at && added;
         at = ice_metadata_snapshot(rows->meta, at->parent_id))
        ICE_CHECK_ALLOC(ice_map_insert(&rows->ancestors, ICE_KEY(at->id), &added));
    return ICE_OK;
}

static int compare_fields(const void *a, const void *b)
{
    int32_t left = ((const ice_field *)a)->id;
    int32_t right = ((const ice_field *)b)->id;
    return (left > right) - (left < right);
}

/* As Iceberg does: the newest spec names a field, and a void transform does not give its type.
 * Fields whose column was dropped are left out. */
static const ice_type *partition_type(ice_arena *arena, const ice_metadata *meta)
{
    size_t room = 0;
    size_t count = 0;

    for (size_t i = 0; i < meta->spec_count; i++)
        room += meta->specs[i].field_count;
    ice_field *fields = ICE_ARENA_NEW(arena, ice_field, room);
    if (!fields)
        return NULL;
    for (size_t i = 0; i < meta->spec_count; i++) {
        for (size_t j = 0; j < meta->specs[i].field_count; j++) {
            const ice_partition_field *field = &meta->specs[i].fields[j];
            size_t at = 0;
            if (!ice_type_find_id(meta->schema->root, field->source_id))
                continue;
            while (at < count && fields[at].id != field->id)
                at++;
            count += at == count;
            fields[at].id = field->id;
            fields[at].name = field->name;
            if (!fields[at].type || field->transform.kind != ICE_TRANSFORM_VOID)
                fields[at].type = field->type;
        }
    }
    qsort(fields, count, sizeof(*fields), compare_fields);
    return ice_type_nested(arena, ICE_TYPE_STRUCT, fields, count);
}

/* Lists the files of the plan's current part. Delete files come last. */
static ice_status list_files(ice_metadata_rows *rows, ice_error *err)
{
    ice_metadata_subject subject = rows->kind->subject;
    const ice_scan_plan *scan = &rows->scan;

    rows->files.count = 0;
    for (size_t i = 0; subject != ICE_EACH_DELETE_FILE && i < scan->tasks.count; i++)
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(&rows->files, scan->tasks.items[i].file));
    for (size_t i = 0;
         subject != ICE_EACH_DATA_FILE && !scan->has_more && i < scan->delete_files.count; i++)
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(&rows->files, scan->delete_files.items[i]));
    return ICE_OK;
}

static ice_status gather_files(ice_metadata_rows *rows, const ice_snapshot *snapshot,
                               const struct ice_expr *filter, ice_error *err)
{
    ice_scan_options options = {snapshot, filter, rows->kind->with_metrics, .in_parts = true};

    ICE_CHECK_ALLOC(rows->partition_type = partition_type(&rows->base.arena, rows->meta));
    ICE_CHECK(ice_table_plan(&rows->scan, rows->table, &options, err));
    return list_files(rows, err);
}

/* No files are the end. */
static ice_status gather_more_files(ice_metadata_rows *rows, ice_error *err)
{
    for (rows->files.count = 0; rows->files.count == 0 && rows->scan.has_more;) {
        ICE_CHECK(ice_scan_plan_advance(&rows->scan, err));
        ICE_CHECK(list_files(rows, err));
    }
    return ICE_OK;
}

static ice_status refill_files(ice_row_source *base, ice_error *err)
{
    ice_metadata_rows *rows = (ice_metadata_rows *)base;

    ICE_CHECK(gather_more_files(rows, err));
    base->count = rows->files.count;
    return ICE_OK;
}

/* NULL when memory runs out. */
static ice_partition_stats *add_partition(ice_metadata_rows *rows, const ice_data_file *file)
{
    const ice_type *type = rows->partition_type;
    ice_partition_stats *stats = ICE_ARENA_NEW(&rows->base.arena, ice_partition_stats, 1);
    ice_value *values = ICE_ARENA_NEW(&rows->base.arena, ice_value, type->field_count);

    file = ice_data_file_copy(&rows->base.arena, file, false);
    if (!file || !stats || !values || !ICE_VEC_PUSH(&rows->partitions, stats))
        return NULL;
    for (size_t i = 0; i < type->field_count; i++)
        values[i] = *ice_data_file_partition_value(file, &type->fields[i]);
    *stats = (ice_partition_stats){.newest = file, .values = values};
    return stats;
}

/* A damaged manifest's counts may be anything, so sums wrap instead of overflowing. */
static void add_to(int64_t *sum, int64_t amount)
{
    *sum = (int64_t)((uint64_t)*sum + (uint64_t)amount);
}

/* False when memory runs out. */
static bool count_file(ice_partition_stats *stats, const ice_data_file *file,
                       ice_metadata_rows *rows)
{
    const ice_snapshot *added_by = ice_metadata_snapshot(rows->meta, file->snapshot_id);

    if (added_by && (!stats->updated || added_by->timestamp_ms > stats->updated->timestamp_ms)) {
        stats->updated = added_by;
        if (file->spec != stats->newest->spec)
            stats->newest = ice_data_file_copy(&rows->base.arena, file, false);
    }
    stats->files[file->content]++;
    add_to(&stats->rows[file->content], file->record_count);
    if (file->content == ICE_CONTENT_DATA)
        add_to(&stats->data_bytes, file->file_size);
    return stats->newest != NULL;
}

static int compare_partitions(const void *a, const void *b, void *context)
{
    const ice_type *type = context;
    const ice_value *left = (*(ice_partition_stats *const *)a)->values;
    const ice_value *right = (*(ice_partition_stats *const *)b)->values;
    int order = 0;

    for (size_t i = 0; order == 0 && i < type->field_count; i++)
        order = ice_value_compare(type->fields[i].type, &left[i], &right[i]);
    return order;
}

static ice_status gather_partitions(ice_metadata_rows *rows, ice_error *err)
{
    const ice_type *type = rows->partition_type;
    ice_map by_key = {0};
    ice_buf key = {0};
    ice_status rc = ICE_OK;

    for (size_t i = 0;; i++) {
        if (i == rows->files.count) {
            ICE_TRY(gather_more_files(rows, err));
            i = 0;
        }
        if (rows->files.count == 0)
            break;
        const ice_data_file *file = rows->files.items[i];
        key.len = 0;
        ice_buf_putc(&key, 0); /* so that an unpartitioned table has a key too */
        for (const ice_field *field = type->fields; field < type->fields + type->field_count;
             field++)
            ice_value_key(&key, field->type, ice_data_file_partition_value(file, field));
        ice_map_entry *entry =
            key.failed ? NULL : ice_map_insert(&by_key, ice_buf_slice(&key), NULL);
        ICE_TRY_ALLOC(entry);
        if (!entry->value)
            ICE_TRY_ALLOC(entry->value = add_partition(rows, file));
        ICE_TRY_ALLOC(count_file(entry->value, file, rows));
    }
    if (rows->partitions.count)
        qsort_r(rows->partitions.items, rows->partitions.count, sizeof(*rows->partitions.items),
                compare_partitions, (void *)type);
done:
    ice_buf_clear(&key);
    ice_map_clear(&by_key);
    return rc;
}

static ice_status gather(ice_metadata_rows *rows, const ice_snapshot *snapshot,
                         const struct ice_expr *filter, ice_error *err)
{
    size_t *count = &rows->base.count;

    switch (rows->kind->subject) {
    case ICE_EACH_SNAPSHOT:
        *count = rows->meta->snapshot_count;
        break;
    case ICE_EACH_LOG_ENTRY:
        rows->log = ice_json_get(rows->meta->json, "snapshot-log");
        *count = ice_json_length(rows->log);
        return gather_ancestors(rows, err);
    case ICE_EACH_REF:
        *count = rows->meta->ref_count;
        break;
    case ICE_EACH_METADATA_FILE:
        rows->log = ice_json_get(rows->meta->json, "metadata-log");
        *count = ice_json_length(rows->log) + 1;
        break;
    case ICE_EACH_MANIFEST:
        if (snapshot)
            ICE_CHECK(ice_table_read_manifest_list(&rows->manifests, rows->table, snapshot, err));
        *count = rows->manifests.manifests.count;
        break;
    case ICE_EACH_PARTITION:
        ICE_CHECK(gather_files(rows, snapshot, filter, err));
        ICE_CHECK(gather_partitions(rows, err));
        *count = rows->partitions.count;
        break;
    case ICE_EACH_FILE:
    case ICE_EACH_DATA_FILE:
    case ICE_EACH_DELETE_FILE:
        ICE_CHECK(gather_files(rows, snapshot, filter, err));
        *count = rows->files.count;
        rows->base.refill = refill_files;
        break;
    }
    return ICE_OK;
}

static void put_row(ice_row *row, const ice_row_source *base, size_t index)
{
    const ice_metadata_rows *rows = (const ice_metadata_rows *)base;
    rows->kind->put(row, rows, index);
}

static void clear_rows(ice_row_source *base)
{
    ice_metadata_rows *rows = (ice_metadata_rows *)base;
    ice_map_clear(&rows->ancestors);
    ice_manifest_list_clear(&rows->manifests);
    ice_scan_plan_clear(&rows->scan);
    ICE_VEC_CLEAR(&rows->files);
    ICE_VEC_CLEAR(&rows->partitions);
    ICE_VEC_CLEAR(&rows->leaves);
}

ice_status ice_metadata_table_open(ice_source **out, const ice_metadata_table *kind,
                                   const ice_table *table, const ice_snapshot *snapshot,
                                   const struct ice_expr *filter, ice_error *err)
{
    ice_metadata_rows *rows = ice_row_source_new(sizeof(*rows));
    ice_status rc;

    *out = NULL;
    ICE_CHECK_ALLOC(rows);
    rows->base.put = put_row;
    rows->base.clear = clear_rows;
    rows->kind = kind;
    rows->table = table;
    rows->meta = table->meta;
    ICE_TRY(
        ice_columns_from_text(&rows->base.source.schema, &rows->base.arena, kind->columns, err));
    ICE_TRY(gather(rows, snapshot, filter, err));
    if (kind->adapt)
        ICE_TRY(kind->adapt(rows, err));
done:
    if (rc == ICE_OK)
        *out = &rows->base.source;
    else
        ice_source_free(&rows->base.source);
    return rc;
}
