/* The columns of Spark's metadata tables. */
#include "table/metadata_tables.h"
#include "column/partition_path.h"

#include <strings.h>

static void put_snapshot(ice_row *row, const ice_metadata_rows *rows, size_t index)
{
    const ice_snapshot *snapshot = &rows->meta->snapshots[index];

    ice_row_put_millis(row, snapshot->timestamp_ms);
    ice_row_put_int(row, snapshot->id);
    ice_row_put_optional(row, snapshot->parent_id);
    ice_row_put_text(row, snapshot->operation);
    ice_row_put_text(row, snapshot->manifest_list);
    if (!json_object_is_type(snapshot->summary, json_type_object)) {
        ice_row_put_null(row);
        return;
    }
    ice_column *summary = ice_row_begin(row);
    ICE_JSON_EACH(entry, snapshot->summary) {
        if (strcmp(entry.key, "operation") == 0)
            continue;
        ice_row_item(row, summary);
        ice_row_put_text(row, entry.key);
        ice_row_put_text(row, json_object_get_string(entry.value));
    }
    ice_row_end(row, summary);
}

static void put_history(ice_row *row, const ice_metadata_rows *rows, size_t index)
{
    ice_history_entry entry = ice_metadata_rows_history(rows, index);

    ice_row_put_millis(row, entry.time_ms);
    ice_row_put_int(row, entry.snapshot_id);
    ice_row_put_optional(row, entry.snapshot ? entry.snapshot->parent_id : ICE_NONE);
    ice_row_put_int(row, entry.is_current_ancestor);
}

static void put_ref(ice_row *row, const ice_metadata_rows *rows, size_t index)
{
    const ice_ref *ref = &rows->meta->refs[index];

    ice_row_put_text(row, ref->name);
    ice_row_put_text(row, ref->is_branch ? "BRANCH" : "TAG");
    ice_row_put_int(row, ref->snapshot_id);
    ice_row_put_optional(row, ref->max_ref_age_ms);
    ice_row_put_optional(row, ref->min_snapshots_to_keep);
    ice_row_put_optional(row, ref->max_snapshot_age_ms);
}

/* The current file comes after the logged ones. */
static void put_metadata_file(ice_row *row, const ice_metadata_rows *rows, size_t index)
{
    const ice_metadata *meta = rows->meta;
    json_object *entry = index + 1 < rows->base.count ? ice_json_at(rows->log, index) : NULL;
    int64_t time_ms = ice_json_int(entry, "timestamp-ms", meta->last_updated_ms);
    const ice_snapshot *latest = ice_metadata_snapshot(meta, ice_metadata_id_as_of(meta, time_ms));

    ice_row_put_millis(row, time_ms);
    ice_row_put_text(row, entry ? ice_json_string(entry, "metadata-file")
                                : rows->table->state.metadata_location);
    ice_row_put_optional(row, latest ? latest->id : ICE_NONE);
    ice_row_put_optional(row, latest ? latest->schema_id : ICE_NONE);
    ice_row_put_optional(row, latest ? latest->sequence_number : ICE_NONE);
}

/* Manifests */

/* The bound as it would read in the name of a partition's folder. */
static void put_summary_bound(ice_row *row, const ice_partition_field *field, ice_slice bound)
{
    ice_partition_field unnamed = *field;
    ice_spec spec = {.fields = &unnamed, .field_count = 1};
    ice_value value;

    if (!bound.data || !ice_value_decode(&value, field->type, bound))
        value = ICE_NULL_VALUE;
    unnamed.name = "";
    ice_partition_path(&row->text, &spec, &value, false);
    ice_row_put_text(row, row->text.len ? ice_buf_text(&row->text) + strlen("=") : NULL);
    row->text.len = 0;
}

static void put_summaries(ice_row *row, const ice_manifest_file *manifest, const ice_spec *spec)
{
    if (!manifest->summaries || !spec) {
        ice_row_put_null(row);
        return;
    }
    ice_column *list = ice_row_begin(row);
    for (size_t i = 0; i < ICE_MIN(manifest->summary_count, spec->field_count); i++) {
        const ice_partition_summary *summary = &manifest->summaries[i];
        ice_row_item(row, list);
        ice_column *item = ice_row_begin(row);
        ice_row_put_int(row, summary->contains_null);
        ice_row_put_optional(row, summary->contains_nan);
        put_summary_bound(row, &spec->fields[i], summary->lower);
        put_summary_bound(row, &spec->fields[i], summary->upper);
        ice_row_end(row, item);
    }
    ice_row_end(row, list);
}

static void put_manifest(ice_row *row, const ice_metadata_rows *rows, size_t index)
{
    const ice_manifest_file *manifest = &rows->manifests.manifests.items[index];

    ice_row_put_int(row, manifest->holds_deletes);
    ice_row_put_text(row, manifest->path);
    ice_row_put_optional(row, manifest->length);
    ice_row_put_optional(row, manifest->spec_id);
    ice_row_put_optional(row, manifest->added_snapshot_id);
    for (int of_deletes = 0; of_deletes <= 1; of_deletes++) {
        bool applies = manifest->holds_deletes == of_deletes;
        ice_row_put_optional(row, applies ? manifest->added_files : 0);
        ice_row_put_optional(row, applies ? manifest->existing_files : 0);
        ice_row_put_optional(row, applies ? manifest->deleted_files : 0);
    }
    put_summaries(row, manifest, ice_metadata_spec(rows->meta, manifest->spec_id));
}

/* Columns that depend on the table */

/* Gives the named column another type or, if that is a struct without fields, drops it. */
static ice_status retype_column(ice_metadata_rows *rows, const char *name, const ice_type *type,
                                ice_error *err)
{
    ice_arena *arena = &rows->base.arena;
    const ice_type *schema = rows->base.source.schema;
    ice_field *fields = ICE_ARENA_NEW(arena, ice_field, schema->field_count);
    size_t count = 0;
    int32_t last_id = 0;

    ICE_CHECK_ALLOC(type && fields);
    for (size_t i = 0; i < schema->field_count; i++) {
        bool named = strcmp(schema->fields[i].name, name) == 0;
        fields[count] = schema->fields[i];
        if (named)
            fields[count].type = type;
        count += !named || type->field_count > 0;
    }
    ICE_CHECK_ALLOC(schema = ice_type_nested(arena, ICE_TYPE_STRUCT, fields, count));
    ICE_CHECK_ALLOC(rows->base.source.schema = ice_type_renumber(arena, schema, &last_id));
    return ICE_OK;
}

static void put_partition_struct(ice_row *row, const ice_type *type, const ice_data_file *file)
{
    if (type->field_count == 0)
        return;
    ice_column *partition = ice_row_begin(row);
    for (size_t i = 0; i < type->field_count; i++)
        ice_row_put(row, ice_data_file_partition_value(file, &type->fields[i]));
    ice_row_end(row, partition);
}

/* Partitions */

static ice_status adapt_partitions(ice_metadata_rows *rows, ice_error *err)
{
    if (rows->partition_type->field_count == 0)
        ICE_CHECK(retype_column(rows, "spec_id", rows->partition_type, err));
    return retype_column(rows, "partition", rows->partition_type, err);
}

static void put_partition(ice_row *row, const ice_metadata_rows *rows, size_t index)
{
    const ice_partition_stats *stats = rows->partitions.items[index];

    put_partition_struct(row, rows->partition_type, stats->newest);
    if (rows->partition_type->field_count)
        ice_row_put_int(row, stats->newest->spec->id);
    for (size_t content = 0; content < ICE_COUNT(stats->rows); content++) {
        ice_row_put_int(row, stats->rows[content]);
        ice_row_put_int(row, stats->files[content]);
        if (content == ICE_CONTENT_DATA)
            ice_row_put_int(row, stats->data_bytes);
    }
    ice_row_put_millis(row, stats->updated ? stats->updated->timestamp_ms : ICE_NONE);
    ice_row_put_optional(row, stats->updated ? stats->updated->id : ICE_NONE);
}

/* Files */

enum metric {
    COLUMN_SIZE,
    VALUE_COUNT,
    NULL_COUNT,
    NAN_COUNT,
    LOWER_BOUND,
    UPPER_BOUND,
    METRIC_COUNT,
};

/* A bound is still in its binary form. */
static ice_value metric_value(const ice_column_metrics *metrics, int metric)
{
    if (!metrics)
        return ICE_NULL_VALUE;
    if (metric >= LOWER_BOUND) {
        ice_slice bound = metric == LOWER_BOUND ? metrics->lower : metrics->upper;
        return (ice_value){.bytes = bound, .is_null = !bound.data};
    }
    int64_t counts[] = {metrics->size, metrics->value_count, metrics->null_count,
                        metrics->nan_count};
    return (ice_value){.integer = counts[metric], .is_null = counts[metric] == ICE_NONE};
}

static void put_metric_map(ice_row *row, const ice_data_file *file, int metric)
{
    ice_column *map = ice_row_begin(row);
    for (size_t i = 0; i < file->metric_count; i++) {
        ice_value value = metric_value(&file->metrics[i], metric);
        if (value.is_null)
            continue;
        ice_row_item(row, map);
        ice_row_put_int(row, file->metrics[i].id);
        ice_row_put(row, &value);
    }
    ice_row_end(row, map);
}

static const ice_type *readable_metrics_of(ice_arena *arena, const ice_type *column)
{
    static const char *const names[METRIC_COUNT] = {"column_size",      "value_count",
                                                    "null_value_count", "nan_value_count",
                                                    "lower_bound",      "upper_bound"};
    ice_field *fields = ICE_ARENA_NEW(arena, ice_field, METRIC_COUNT);
    for (int i = 0; fields && i < METRIC_COUNT; i++) {
        fields[i].name = names[i];
        fields[i].type = i >= LOWER_BOUND ? column : ice_type_of(ICE_TYPE_LONG);
    }
    return fields ? ice_type_nested(arena, ICE_TYPE_STRUCT, fields, METRIC_COUNT) : NULL;
}

/* Adds a field for each primitive within `type`, under its dotted name and with its id. */
static bool add_leaves(ice_metadata_rows *rows, const ice_type *type, const char *prefix)
{
    ice_arena *arena = &rows->base.arena;

    for (size_t i = 0; i < type->field_count; i++) {
        const ice_field *field = &type->fields[i];
        ice_field leaf = {.id = field->id};
        bool nested = ice_type_is_nested(field->type);
        leaf.name = ice_arena_printf(arena, "%s%s%s", prefix, field->name, nested ? "." : "");
        if (!leaf.name)
            return false;
        if (nested ? !add_leaves(rows, field->type, leaf.name)
                   : !(leaf.type = readable_metrics_of(arena, field->type)) ||
                         !ICE_VEC_PUSH(&rows->leaves, leaf))
            return false;
    }
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const ice_field *)a)->name, ((const ice_field *)b)->name);
}

static ice_status adapt_files(ice_metadata_rows *rows, ice_error *err)
{
    ICE_CHECK_ALLOC(add_leaves(rows, rows->meta->schema->root, ""));
    ICE_VEC_SORT(&rows->leaves, compare_names);
    const ice_type *metrics =
        ice_type_nested(&rows->base.arena, ICE_TYPE_STRUCT, rows->leaves.items, rows->leaves.count);
    ICE_CHECK(retype_column(rows, "readable_metrics", metrics, err));
    return retype_column(rows, "partition", rows->partition_type, err);
}

static void put_readable_metrics(ice_row *row, const ice_metadata_rows *rows,
                                 const ice_data_file *file)
{
    if (rows->leaves.count == 0)
        return;
    ice_column *all = ice_row_begin(row);
    for (size_t i = 0; i < rows->leaves.count; i++) {
        const ice_field *leaf = &rows->leaves.items[i];
        const ice_column_metrics *metrics = ice_data_file_metrics(file, leaf->id);
        ice_column *one = ice_row_begin(row);
        for (int metric = 0; metric < METRIC_COUNT; metric++) {
            ice_value value = metric_value(metrics, metric);
            if (metric >= LOWER_BOUND && !value.is_null &&
                !ice_value_decode(&value, leaf->type->fields[metric].type, value.bytes))
                value = ICE_NULL_VALUE;
            ice_row_put(row, &value);
        }
        ice_row_end(row, one);
    }
    ice_row_end(row, all);
}

/* Set one of `longs` and `ints`. An empty list is null. */
static void put_numbers(ice_row *row, const int64_t *longs, const int32_t *ints, size_t count)
{
    if (count == 0) {
        ice_row_put_null(row);
        return;
    }
    ice_column *list = ice_row_begin(row);
    for (size_t i = 0; i < count; i++) {
        ice_row_item(row, list);
        ice_row_put_int(row, longs ? longs[i] : ints ? ints[i] : 0);
    }
    ice_row_end(row, list);
}

static void put_file(ice_row *row, const ice_metadata_rows *rows, size_t index)
{
    const ice_data_file *file = rows->files.items[index];

    ice_row_put_int(row, file->content);
    ice_row_put_text(row, file->path);
    ice_row_put_text(row, ice_file_format_name(file->format));
    ice_row_put_int(row, file->spec->id);
    put_partition_struct(row, rows->partition_type, file);
    ice_row_put_int(row, file->record_count);
    ice_row_put_int(row, file->file_size);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        put_metric_map(row, file, metric);
    ice_row_put_bytes(row, file->key_metadata);
    put_numbers(row, file->split_offsets, NULL, file->split_count);
    put_numbers(row, NULL, file->equality_ids, file->equality_id_count);
    ice_row_put_optional(row, file->sort_order_id);
    ice_row_put_optional(row, file->first_row_id);
    ice_row_put_text(row, file->referenced_data_file);
    ice_row_put_optional(row, file->content_offset);
    ice_row_put_optional(row, file->content_size);
    put_readable_metrics(row, rows, file);
}

/* `partition` and `readable_metrics` get their types from the table. */
static const char file_columns[] =
    "content int, file_path string, file_format string, spec_id int, partition int, "
    "record_count long, file_size_in_bytes long, column_sizes map<int, long>, "
    "value_counts map<int, long>, null_value_counts map<int, long>, "
    "nan_value_counts map<int, long>, lower_bounds map<int, binary>, "
    "upper_bounds map<int, binary>, key_metadata binary, split_offsets list<long>, "
    "equality_ids list<int>, sort_order_id int, first_row_id long, referenced_data_file string, "
    "content_offset long, content_size_in_bytes long, readable_metrics int";

static const ice_metadata_table tables[] = {
    {"snapshots", ICE_EACH_SNAPSHOT,
     "committed_at timestamptz, snapshot_id long, parent_id long, operation string, "
     "manifest_list string, summary map<string, string>",
     .put = put_snapshot},
    {"history", ICE_EACH_LOG_ENTRY,
     "made_current_at timestamptz, snapshot_id long, parent_id long, is_current_ancestor boolean",
     .put = put_history},
    {"refs", ICE_EACH_REF,
     "name string, type string, snapshot_id long, max_reference_age_in_ms long, "
     "min_snapshots_to_keep int, max_snapshot_age_in_ms long",
     .put = put_ref},
    {"metadata_log_entries", ICE_EACH_METADATA_FILE,
     "timestamp timestamptz, file string, latest_snapshot_id long, latest_schema_id int, "
     "latest_sequence_number long",
     .put = put_metadata_file},
    {"manifests", ICE_EACH_MANIFEST,
     "content int, path string, length long, partition_spec_id int, added_snapshot_id long, "
     "added_data_files_count int, existing_data_files_count int, deleted_data_files_count int, "
     "added_delete_files_count int, existing_delete_files_count int, "
     "deleted_delete_files_count int, partition_summaries list<struct<contains_null: boolean, "
     "contains_nan: boolean, lower_bound: string, upper_bound: string>>",
     .put = put_manifest},
    {"partitions", ICE_EACH_PARTITION,
     "partition int, spec_id int, record_count long, file_count int, "
     "total_data_file_size_in_bytes long, position_delete_record_count long, "
     "position_delete_file_count int, equality_delete_record_count long, "
     "equality_delete_file_count int, last_updated_at timestamptz, last_updated_snapshot_id long",
     .put = put_partition, .adapt = adapt_partitions},
    {"files", ICE_EACH_FILE, file_columns, put_file, adapt_files, .with_metrics = true},
    {"data_files", ICE_EACH_DATA_FILE, file_columns, put_file, adapt_files, .with_metrics = true},
    {"delete_files", ICE_EACH_DELETE_FILE, file_columns, put_file, adapt_files,
     .with_metrics = true},
};

const ice_metadata_table *ice_metadata_table_find(const char *name)
{
    for (size_t i = 0; i < ICE_COUNT(tables); i++) {
        if (strcasecmp(tables[i].name, name) == 0)
            return &tables[i];
    }
    return NULL;
}

void ice_metadata_table_names(ice_buf *out)
{
    for (size_t i = 0; i < ICE_COUNT(tables); i++)
        ice_buf_printf(out, "%s%s", i ? ", " : "", tables[i].name);
}
