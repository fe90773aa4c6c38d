/* Listings of a table's metadata: Spark's own tables, and shorter ones that fit a terminal. */
#include "icetow/inspect.h"

#include <inttypes.h>

#include "base/calendar.h"
#include "column/partition_path.h"
#include "expr/predicate.h"
#include "ops/describe.h"
#include "ops/rows.h"
#include "ops/session.h"
#include "table/metadata_tables.h"

/* As text, which JSON readers can't round. */
static void put_id(ice_row *row, int64_t id)
{
    if (id == ICE_NONE) {
        ice_row_put_null(row);
        return;
    }
    ice_buf_printf(&row->text, "%" PRId64, id);
    ice_row_put_scratch(row);
}

/* Writers leave out the counts that are zero. */
static int64_t rows_changed(const ice_snapshot *snapshot, const char *key)
{
    int64_t count = ice_snapshot_claim(snapshot, key);
    bool has_counts = ice_snapshot_claim(snapshot, "total-records") != ICE_NONE;
    return count == ICE_NONE && has_counts ? 0 : count;
}

static void put_snapshot(ice_row *row, const ice_metadata_rows *rows, size_t index)
{
    const ice_snapshot *snapshot = &rows->meta->snapshots[index];

    put_id(row, snapshot->id);
    ice_row_put_millis(row, snapshot->timestamp_ms);
    ice_row_put_text(row, snapshot->operation);
    ice_row_put_optional(row, rows_changed(snapshot, "added-records"));
    ice_row_put_optional(row, rows_changed(snapshot, "deleted-records"));
    ice_row_put_optional(row, ice_snapshot_claim(snapshot, "total-records"));
    for (size_t i = 0; i < rows->meta->ref_count; i++) {
        const ice_ref *ref = &rows->meta->refs[i];
        if (ref->snapshot_id == snapshot->id)
            ice_buf_printf(&row->text, "%s%s", row->text.len ? ", " : "", ref->name);
    }
    ice_row_put_scratch(row);
}

static void put_history(ice_row *row, const ice_metadata_rows *rows, size_t index)
{
    ice_history_entry entry = ice_metadata_rows_history(rows, index);

    ice_row_put_millis(row, entry.time_ms);
    put_id(row, entry.snapshot_id);
    put_id(row, entry.snapshot ? entry.snapshot->parent_id : ICE_NONE);
    ice_row_put_text(row, entry.snapshot ? entry.snapshot->operation : NULL);
    ice_row_put_int(row, entry.is_current_ancestor);
}

static void put_partition_name(ice_row *row, const ice_data_file *file)
{
    ice_partition_path(&row->text, file->spec, file->partition, false);
    ice_row_put_scratch(row);
}

static void put_partition(ice_row *row, const ice_metadata_rows *rows, size_t index)
{
    const ice_partition_stats *stats = rows->partitions.items[index];

    put_partition_name(row, stats->newest);
    ice_row_put_int(row, stats->rows[ICE_CONTENT_DATA]);
    ice_row_put_int(row, stats->files[ICE_CONTENT_DATA]);
    ice_row_put_int(row, stats->data_bytes);
    ice_row_put_int(row, stats->files[ICE_CONTENT_POSITION_DELETES] +
                             stats->files[ICE_CONTENT_EQUALITY_DELETES]);
    ice_row_put_millis(row, stats->updated ? stats->updated->timestamp_ms : ICE_NONE);
}

static void put_file(ice_row *row, const ice_metadata_rows *rows, size_t index)
{
    static const char *const contents[] = {"data", "position_deletes", "equality_deletes"};
    const ice_data_file *file = rows->files.items[index];
    ice_arena arena = {0};
    const char *uri = ice_table_resolve(&arena, rows->table, file->path);

    ice_row_put_text(row, contents[file->content]);
    put_partition_name(row, file);
    ice_row_put_int(row, file->record_count);
    ice_row_put_int(row, file->file_size);
    ice_row_put_text(row, uri);
    if (!uri)
        row->rc = ice_error_no_memory(row->err);
    ice_arena_clear(&arena);
}

static const ice_metadata_table listings[] = {
    [ICE_LISTING_SNAPSHOTS] = {"snapshots", ICE_EACH_SNAPSHOT,
                               "snapshot_id string, committed_at timestamptz, operation string, "
                               "added_rows long, deleted_rows long, total_rows long, refs string",
                               .put = put_snapshot},
    [ICE_LISTING_HISTORY] = {"history", ICE_EACH_LOG_ENTRY,
                             "made_current_at timestamptz, snapshot_id string, parent_id string, "
                             "operation string, is_current_ancestor boolean",
                             .put = put_history},
    [ICE_LISTING_PARTITIONS] = {"partitions", ICE_EACH_PARTITION,
                                "partition string, rows long, files long, bytes long, "
                                "delete_files long, updated_at timestamptz",
                                .put = put_partition},
    [ICE_LISTING_FILES] = {"files", ICE_EACH_FILE,
                           "content string, partition string, rows long, bytes long, path string",
                           .put = put_file},
};

static void free_table(void *table)
{
    ice_table_free(table);
}

static ice_status open_rows(ice_rows **out, ice_session *session, const ice_metadata_table *kind,
                            const ice_inspect_options *options, ice_error *err)
{
    ice_table *table = NULL;
    const ice_snapshot *snapshot;
    const ice_schema *schema;
    ice_expr_env env = {.now_micros = ice_now_ms() * 1000};
    const ice_expr *filter;
    ice_source *source;
    ice_status rc;

    if (options->where && kind->subject < ICE_EACH_PARTITION)
        ICE_FAIL(ICE_INVALID, "a predicate selects files and partitions, not %s", kind->name);
    ICE_TRY(ice_session_open_table(&table, session, options->table, ICE_TO_READ, err));
    ICE_TRY(ice_session_find_snapshot(&snapshot, &schema, session, table, &options->at, err));
    ICE_TRY(ice_session_zone(&env.zone, session, err));
    ICE_TRY(
        ice_predicate_from_text(&filter, &table->arena, options->where, schema->root, &env, err));
    ICE_TRY(ice_metadata_table_open(&source, kind, table, snapshot, filter, err));
    ICE_TRY(ice_rows_new(out, session, source, err));
    (*out)->release = free_table;
    (*out)->owner = table;
    table = NULL;
done:
    ice_table_free(table);
    return rc;
}

ice_status ice_inspect(ice_rows **out, ice_session *session, ice_listing listing,
                       const ice_inspect_options *options, ice_error *err)
{
    *out = NULL;
    if (listing >= ICE_COUNT(listings))
        return ice_error_set(err, ICE_INVALID, "there is no listing %d", (int)listing);
    return open_rows(out, session, &listings[listing], options, err);
}

ice_status ice_inspect_metadata(ice_rows **out, ice_session *session, const char *name,
                                const ice_inspect_options *options, ice_error *err)
{
    const ice_metadata_table *kind = ice_metadata_table_find(name);
    ice_buf names = {0};

    *out = NULL;
    if (kind)
        return open_rows(out, session, kind, options, err);
    ice_metadata_table_names(&names);
    ice_error_format(err, ICE_INVALID, "there is no metadata table '%s'; there are %s", name,
                     ice_buf_text(&names));
    ice_buf_clear(&names);
    return ICE_INVALID;
}
