#include "table/overwrite.h"

#include <stdatomic.h>

#include "base/map.h"
#include "table/read.h"
#include "table/write.h"

typedef ICE_VEC(ice_file_task) task_list;

static ice_status count_batch(void *context, ice_batch *batch, size_t task, int worker,
                              ice_error *err)
{
    (void)worker, (void)err;
    atomic_fetch_add(&((atomic_int_fast64_t *)context)[task], (int64_t)batch->length);
    return ICE_OK;
}

static ice_status count_straddlers(atomic_int_fast64_t *counts, const ice_overwrite *overwrite,
                                   const task_list *tasks, ice_error *err)
{
    ice_reader *reader;
    ice_read_options options = {.table = overwrite->table,
                                .tasks = tasks->items,
                                .task_count = tasks->count,
                                .schema = overwrite->schema->root,
                                .columns = ice_type_of(ICE_TYPE_STRUCT),
                                .filter = overwrite->filter};
    ICE_CHECK(ice_reader_new(&reader, &options, err));
    ice_status rc = ice_reader_visit(reader, count_batch, counts, err);
    ice_reader_free(reader);
    return rc;
}

ice_status ice_overwrite_plan(ice_overwrite *out, ice_table *table, const struct ice_expr *filter,
                              ice_error *err)
{
    ice_status rc;
    task_list straddlers = {0};
    atomic_int_fast64_t *counts = NULL;

    *out = (ice_overwrite){.table = table, .filter = filter, .schema = table->meta->schema};
    ICE_TRY(ice_table_plan(&out->scan, table,
                           &(ice_scan_options){table->meta->current, filter, .with_metrics = true},
                           err));
    for (size_t i = 0; i < out->scan.tasks.count; i++)
        if (!out->scan.tasks.items[i].all_match)
            ICE_TRY_ALLOC(ICE_VEC_PUSH(&straddlers, out->scan.tasks.items[i]));
    ICE_TRY_ALLOC(counts = calloc(straddlers.count + 1, sizeof *counts));
    if (straddlers.count)
        ICE_TRY(count_straddlers(counts, out, &straddlers, err));

    for (size_t i = 0, next = 0; i < out->scan.tasks.count; i++) {
        const ice_file_task *task = &out->scan.tasks.items[i];
        int64_t rows = task->all_match ? ice_file_task_rows(task) : counts[next++];
        if (rows == ICE_NONE)
            rows = task->file->record_count;
        if (rows || task->all_match)
            ICE_TRY_ALLOC(ICE_VEC_PUSH(&out->files, (ice_overwrite_file){task, rows, false}));
        out->matching_rows += rows;
    }
done:
    free(counts);
    ICE_VEC_CLEAR(&straddlers);
    return rc;
}

/* Counts each data file, and each delete file that applies to it, up or down by `step`. */
static bool tally(ice_map *balance, const ice_scan_plan *scan, int step)
{
    ice_buf key = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < scan->tasks.count; i++) {
        const ice_file_task *task = &scan->tasks.items[i];
        for (size_t d = 0; ok && d <= task->delete_count; d++) {
            key.len = 0;
            ice_data_file_key(&key, task->file);
            if (d < task->delete_count)
                ice_data_file_key(&key, task->deletes[d]);
            ice_map_entry *slot =
                key.failed ? NULL : ice_map_insert(balance, ice_buf_slice(&key), NULL);
            ok = slot != NULL;
            if (ok)
                slot->number += step;
        }
    }
    ice_buf_clear(&key);
    return ok;
}

/* Compares states rather than walking commits, so it also holds across rollback and expiry. */
static ice_status revalidate(void *context, const ice_table *table, ice_error *err)
{
    ice_status rc;
    const ice_overwrite *overwrite = context;
    ice_scan_plan now = {0};
    ice_map balance = {0};

    if (table->meta->schema->id != overwrite->schema->id)
        ICE_FAIL(ICE_CONFLICT, "another writer changed the schema of %s; run the command again",
                 table->name);
    ICE_TRY(ice_table_plan(
        &now, table, &(ice_scan_options){table->meta->current, .filter = overwrite->filter}, err));
    ICE_TRY_ALLOC(tally(&balance, &overwrite->scan, 1) && tally(&balance, &now, -1));
    for (size_t i = 0; i < balance.entries.count; i++)
        if (balance.entries.items[i].number)
            ICE_FAIL(ICE_CONFLICT,
                     "another writer changed rows of %s that may match, in %s; nothing was "
                     "committed, so run the command again for a new plan",
                     table->name, (const char *)balance.entries.items[i].key.data);
done:
    ice_map_clear(&balance);
    ice_scan_plan_clear(&now);
    return rc;
}

static ice_status rewrite_other_rows(ice_files *added, ice_row_writer **writer,
                                     ice_overwrite *overwrite, const task_list *tasks,
                                     ice_error *err)
{
    ice_status rc;
    const ice_table *table = overwrite->table;
    bool lineage = table->meta->format_version >= 3;
    ice_reader *reader = NULL;
    ice_data_file *files;
    size_t count;
    ice_read_options from = {.table = table,
                             .tasks = tasks->items,
                             .task_count = tasks->count,
                             .schema = overwrite->schema->root,
                             .filter = overwrite->filter,
                             .complement = true,
                             .lineage = lineage};
    ice_write_options to = {
        .storage = table->storage, .meta = table->meta, .table = table, .lineage = lineage};

    ICE_TRY(ice_reader_new(&reader, &from, err));
    ICE_TRY(ice_row_writer_new(writer, &to, err));
    ICE_TRY(ice_reader_visit(reader, ice_row_writer_visit, *writer, err));
    ICE_TRY(ice_row_writer_finish(&files, &count, &overwrite->scan.arena, *writer, err));
    for (size_t i = 0; i < count; i++)
        ICE_TRY_ALLOC(ICE_VEC_PUSH(added, &files[i]));
done:
    ice_reader_free(reader);
    return rc;
}

ice_status ice_overwrite_commit(ice_snapshot_result *out, ice_overwrite *overwrite,
                                const ice_snapshot_edit *edit, ice_error *err)
{
    ice_status rc;
    ice_row_writer *writer = NULL;
    task_list straddlers = {0};
    ice_snapshot_edit whole = {.overwrites = true,
                               .operation_id = edit->operation_id,
                               .tag_prior_ms = edit->tag_prior_ms,
                               .revalidate = revalidate,
                               .context = overwrite};

    for (size_t i = 0; i < edit->added.count; i++)
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&whole.added, edit->added.items[i]));
    for (size_t i = 0; i < overwrite->files.count; i++) {
        const ice_overwrite_file *file = &overwrite->files.items[i];
        if (!file->keep)
            ICE_TRY_ALLOC(ICE_VEC_PUSH(&whole.removed, file->task->file) &&
                          (file->task->all_match || ICE_VEC_PUSH(&straddlers, *file->task)));
    }
    if (straddlers.count)
        ICE_TRY(rewrite_other_rows(&whole.added, &writer, overwrite, &straddlers, err));
    rc = ice_table_commit_snapshot(out, overwrite->table, &whole, err);
done:
    if (rc == ICE_OK ? out->already_applied : rc != ICE_UNKNOWN_OUTCOME)
        ice_row_writer_abort(writer);
    ice_row_writer_free(writer);
    ICE_VEC_CLEAR(&whole.added);
    ICE_VEC_CLEAR(&whole.removed);
    ICE_VEC_CLEAR(&straddlers);
    return rc;
}

void ice_overwrite_clear(ice_overwrite *overwrite)
{
    ice_scan_plan_clear(&overwrite->scan);
    ICE_VEC_CLEAR(&overwrite->files);
}
