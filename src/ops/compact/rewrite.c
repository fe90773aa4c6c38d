/* Moving the inputs' rows to new files: whole row groups where those are large, else row by row. */
#include <inttypes.h>

#include "ops/compact/compact.h"
#include "table/read.h"
#include "table/read_file.h"

/* Row groups of at least this share of the size wanted are kept as they are. */
#define WELL_SIZED_SHARE 16

typedef struct rewriter {
    const ice_compaction *job;
    ice_row_writer *writer;
    ice_file_opener opener;
    int64_t well_sized;
    bool *joined; /* for each input */
    ice_task_list rest;
    atomic_bool *begun; /* for each of the rest */
    _Atomic int64_t rows;
} rewriter;

static bool is_well_sized(const rewriter *self, const ice_data_file *file, size_t groups)
{
    return file->file_size / (int64_t)ICE_MAX(groups, 1) >= self->well_sized;
}

static ice_status join_input(void *context, size_t index, int worker, ice_error *err)
{
    rewriter *self = context;
    const ice_file_task *task = &self->job->inputs.items[index];
    const ice_data_file *file = task->file;
    ice_open_file open = {0};
    ice_status rc;

    (void)worker;
    if (task->delete_count || file->file_size > self->job->target_size ||
        !is_well_sized(self, file, file->split_count))
        return ICE_OK;
    ICE_TRY(ice_file_open(&open, &self->opener, file, err));
    if (is_well_sized(self, file, open.parquet->group_count))
        ICE_TRY(ice_row_writer_join(&self->joined[index], self->writer, open.parquet, file, err));
    if (self->joined[index]) {
        self->rows += file->record_count;
        ice_progress_add(self->job->table->runtime, 1, 0); /* its bytes count as copied */
    }
done:
    ice_file_close(&open);
    return rc;
}

static ice_status write_batch(void *context, ice_batch *batch, size_t task, int worker,
                              ice_error *err)
{
    rewriter *self = context;

    (void)worker;
    if (!atomic_exchange(&self->begun[task], true))
        ice_progress_add(self->job->table->runtime, 1, self->rest.items[task].file->file_size);
    self->rows += (int64_t)batch->length;
    return ice_row_writer_add(self->writer, batch, err);
}

static ice_status rewrite_inputs(int64_t *joined, rewriter *self, bool lineage, ice_error *err)
{
    const ice_compaction *job = self->job;
    ice_runtime *runtime = job->table->runtime;
    ice_task_list *rest = &self->rest;
    ice_reader *reader = NULL;
    ice_status rc;

    if (!job->rewrite_all)
        ICE_TRY(ice_parallel_for(runtime, job->inputs.count, ice_runtime_cpus(runtime), join_input,
                                 self, err));
    for (size_t i = 0; i < job->inputs.count; i++)
        ICE_TRY_ALLOC(self->joined[i] || ICE_VEC_PUSH(rest, job->inputs.items[i]));
    *joined = (int64_t)(job->inputs.count - rest->count);
    ice_read_options options = {.table = job->table,
                                .tasks = rest->items,
                                .task_count = rest->count,
                                .schema = job->meta->schema->root,
                                .lineage = lineage};
    ICE_TRY(ice_reader_new(&reader, &options, err));
    ICE_TRY(ice_reader_visit(reader, write_batch, self, err));
done:
    ice_reader_free(reader);
    return rc;
}

static ice_status check_rows(const ice_compacted *made, const rewriter *self, ice_error *err)
{
    const ice_task_list *inputs = &self->job->inputs;
    int64_t written = 0, least = 0, most = 0;

    for (size_t i = 0; i < made->file_count; i++)
        written += made->files[i].record_count;
    for (size_t i = 0; i < inputs->count; i++) {
        int64_t rows = ice_file_task_rows(&inputs->items[i]);
        least += ICE_MAX(rows, 0);
        most += rows == ICE_NONE ? inputs->items[i].file->record_count : rows;
    }
    if (written == self->rows && written >= least && written <= most)
        return ICE_OK;
    return ice_error_set(err, ICE_CORRUPT,
                         "%s: the new files hold %" PRId64 " rows, but %" PRId64
                         " were read and the manifests count %" PRId64 " to %" PRId64
                         "; nothing was changed, so run 'icetow check --deep'",
                         self->job->table->name, written, (int64_t)self->rows, least, most);
}

ice_status ice_compaction_rewrite(ice_compacted *out, ice_arena *arena, const ice_compaction *job,
                                  ice_error *err)
{
    const ice_metadata *meta = job->meta;
    int64_t group_size =
        ice_metadata_property_int(meta, "write.parquet.row-group-size-bytes", 128 << 20);
    rewriter self = {job, .well_sized = ICE_MIN(group_size, job->target_size) / WELL_SIZED_SHARE};
    ice_write_options options = {.storage = job->table->storage,
                                 .meta = meta,
                                 .table = job->table,
                                 .order = job->order,
                                 .target_file_size = job->target_size,
                                 .lineage = meta->format_version >= 3};
    ice_status rc;

    ICE_TRY_ALLOC(self.joined = calloc(job->inputs.count + 1, sizeof *self.joined));
    ICE_TRY_ALLOC(self.begun = calloc(job->inputs.count + 1, sizeof *self.begun));
    ICE_TRY(ice_file_opener_init(&self.opener, job->table, NULL, err));
    ICE_TRY(ice_row_writer_new(&out->writer, &options, err));
    self.writer = out->writer;
    ICE_TRY(rewrite_inputs(&out->joined, &self, options.lineage, err));
    ICE_TRY(ice_row_writer_finish(&out->files, &out->file_count, arena, out->writer, err));
    ICE_TRY(check_rows(out, &self, err));
    for (size_t i = 0; meta->format_version > 1 && i < out->file_count; i++)
        out->files[i].sequence_number = meta->current->sequence_number;
done:
    ice_file_opener_clear(&self.opener);
    ICE_VEC_CLEAR(&self.rest);
    free(self.joined);
    free(self.begun);
    return rc;
}
