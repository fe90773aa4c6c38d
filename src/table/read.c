#include "base/uri.h"
#include "table/read_window.h"

/* About what a worker holds for each column: a page, its dictionary and a batch. Row groups
 * are seldom larger for having many columns. */
#define MEMORY_PER_COLUMN ((size_t)1 << 20)
#define MOST_MEMORY_PER_WORKER ((size_t)24 << 20)
#define MOST_OPEN_FILES 256

int64_t ice_file_task_rows(const ice_file_task *task)
{
    int64_t rows = task->file->record_count;

    if (task->delete_count == 0)
        return rows < 0 ? ICE_NONE : rows;
    /* Position delete files may repeat a position, but a vector's count is exact. */
    const ice_data_file *vector = task->deletes[0];
    if (task->delete_count > 1 || vector->format != ICE_FORMAT_PUFFIN || vector->record_count < 0 ||
        vector->record_count > rows)
        return ICE_NONE;
    return rows - vector->record_count;
}

static size_t count_leaves(const ice_type *type)
{
    size_t count = !ice_type_is_nested(type);
    for (size_t i = 0; i < type->field_count; i++)
        count += count_leaves(type->fields[i].type);
    return count;
}

bool ice_read_is_remote(const ice_read_options *options)
{
    const char *path = options->task_count ? options->tasks[0].file->path : "";
    ice_arena arena = {0};
    const char *uri =
        options->table && *path ? ice_table_resolve(&arena, options->table, path) : path;
    ice_slice scheme = ice_uri_split(uri ? uri : path).scheme;
    bool remote = scheme.len && !ice_slice_equal(scheme, ice_slice_of("file"));

    ice_arena_clear(&arena);
    return remote;
}

int ice_read_width(const ice_read_options *options)
{
    const ice_runtime *runtime =
        ice_storage_runtime(options->table ? options->table->storage : options->storage);
    size_t columns = count_leaves(options->columns ? options->columns : options->schema);
    int threads = ice_runtime_cpus(runtime);

    if (options->width > 0)
        return options->width;
    for (size_t i = 0; options->columns && i < options->schema->field_count; i++) {
        const ice_field *field = &options->schema->fields[i];
        columns += ice_expr_reads(options->filter, field->id) ? count_leaves(field->type) : 0;
    }
    if (ice_read_is_remote(options)) /* workers then spend much of their time waiting */
        threads = ICE_MAX(threads, ice_runtime_jobs(runtime));
    size_t each = ICE_MIN((columns + 1) * MEMORY_PER_COLUMN, MOST_MEMORY_PER_WORKER);
    return (int)ICE_MAX(1, ICE_MIN((size_t)threads, ice_budget_total(runtime) / 4 / each));
}

static ice_status start_tasks(ice_reader *reader, ice_error *err)
{
    const ice_read_options *options = &reader->options;
    const ice_type *schema = reader->layouts.schemas[0];

    reader->next_task = 0;
    for (size_t i = 0; i < options->task_count; i++)
        ICE_CHECK(ice_file_check_readable(options->tasks[i].file, err));
    ICE_CHECK(ice_read_layouts_init(&reader->layouts, &reader->arena, options, err));
    if (schema) /* callers hold it */
        reader->layouts.schemas[0] = schema;
    return ice_deletes_new(&reader->deletes, &reader->opener, options->tasks, options->task_count,
                           reader->layouts.schemas[ICE_READ_KEY_COLUMNS], err);
}

ice_status ice_reader_new(ice_reader **out, const ice_read_options *options, ice_error *err)
{
    ice_reader *reader = calloc(1, sizeof(*reader));
    ice_status rc;

    *out = NULL;
    ICE_CHECK_ALLOC(reader);
    reader->options = *options;
    ICE_TRY(ice_file_opener_init(&reader->opener, options->table, options->storage, err));
    reader->runtime = ice_storage_runtime(reader->opener.storage);
    ICE_TRY(start_tasks(reader, err));
    reader->width = ice_read_width(options);
    ICE_TRY_ALLOC(reader->cursors = calloc((size_t)reader->width, sizeof(*reader->cursors)));
    *out = reader;
    reader = NULL;
done:
    ice_reader_free(reader);
    return rc;
}

static void close_window(ice_reader *reader)
{
    for (size_t i = 0; i < reader->files.count; i++) {
        ice_read_file *file = &reader->files.items[i];
        ice_file_deletes_clear(&file->deletes);
        ice_file_close(&file->open);
        ice_arena_clear(&file->arena);
    }
    reader->files.count = reader->units.count = 0;
}

void ice_reader_free(ice_reader *reader)
{
    if (!reader)
        return;
    for (int i = 0; reader->cursors && i < reader->width; i++) {
        ice_read_cursor *cursor = &reader->cursors[i];
        ice_parquet_reader_free(cursor->parquet);
        ice_evaluator_free(cursor->filter);
        ice_key_scratch_clear(&cursor->keys);
        for (int layout = 0; layout < ICE_READ_LAYOUTS; layout++)
            ice_column_clear(&cursor->batches[layout]);
    }
    free(reader->cursors);
    close_window(reader);
    ICE_VEC_CLEAR(&reader->files);
    ICE_VEC_CLEAR(&reader->units);
    ice_deletes_free(reader->deletes);
    ice_file_opener_clear(&reader->opener);
    ice_arena_clear(&reader->arena);
    free(reader);
}

const ice_type *ice_reader_schema(const ice_reader *reader)
{
    return reader->layouts.schemas[0];
}

int ice_reader_width(const ice_reader *reader)
{
    return reader->width;
}

static ice_status match_groups(ice_read_file *file, const ice_read_options *options, ice_error *err)
{
    const ice_file_task *task = &options->tasks[file->task];
    const ice_parquet_file *parquet = file->open.parquet;
    ice_arena metrics = {0};
    ice_status rc = ICE_OK;

    ICE_TRY_ALLOC(file->matches = ICE_ARENA_NEW(&file->arena, ice_match, parquet->group_count));
    for (size_t i = 0; i < parquet->group_count; i++) {
        ice_match match = ICE_MATCH_ALL;
        if (options->filter && !task->all_match) {
            ice_data_file group = ice_data_file_blank();
            ICE_TRY(ice_parquet_group_metrics(&group, &metrics, parquet, i, err));
            group.spec = task->file->spec;
            group.partition = task->file->partition;
            match = ice_match_file(options->filter, &group);
            ice_arena_reset(&metrics);
        }
        if (options->complement && match != ICE_MATCH_SOME)
            match = match == ICE_MATCH_ALL ? ICE_MATCH_NONE : ICE_MATCH_ALL;
        file->matches[i] = match;
    }
done:
    ice_arena_clear(&metrics);
    return rc;
}

static ice_status open_file(void *context, size_t index, int worker, ice_error *err)
{
    ice_reader *reader = context;
    ice_read_file *file = &reader->files.items[index];
    const ice_file_task *task = &reader->options.tasks[file->task];

    (void)worker;
    ICE_CHECK(ice_file_open(&file->open, &reader->opener, task->file, err));
    ICE_CHECK(match_groups(file, &reader->options, err));
    ICE_CHECK(ice_read_constants(&file->projection, &file->arena, &reader->layouts, task->file,
                                 file->open.parquet, err));
    return ice_file_deletes_load(&file->deletes, reader->deletes, task, err);
}

static ice_status open_window(ice_reader *reader, ice_error *err)
{
    const ice_read_options *options = &reader->options;
    size_t width = (size_t)reader->width;
    /* Workers wait for each other at a window's end, so a reader that has all the processors gets
     * long ones. A narrower one may have others beside it, and all share the limit on open files.
     */
    size_t most = reader->width >= ice_runtime_cpus(reader->runtime) ? MOST_OPEN_FILES : 8 * width;
    /* Windows start small, for callers that want only the first rows. */
    size_t size = ICE_MIN(ICE_MIN(width + reader->next_task, most), MOST_OPEN_FILES);

    for (; reader->next_task < options->task_count && reader->files.count < size;
         reader->next_task++) {
        if (!options->complement ||
            (options->filter && !options->tasks[reader->next_task].all_match))
            ICE_CHECK_ALLOC(
                ICE_VEC_PUSH(&reader->files, (ice_read_file){.task = reader->next_task}));
    }
    ICE_CHECK(ice_parallel_for(reader->runtime, reader->files.count, reader->width, open_file,
                               reader, err));
    for (size_t i = 0; i < reader->files.count; i++) {
        const ice_read_file *file = &reader->files.items[i];
        for (size_t group = 0; group < file->open.parquet->group_count; group++) {
            if (file->matches[group] != ICE_MATCH_NONE)
                ICE_CHECK_ALLOC(ICE_VEC_PUSH(&reader->units, (ice_read_unit){file, group}));
        }
    }
    return ICE_OK;
}

static ice_status start_next_part(ice_reader *reader, ice_error *err)
{
    ice_read_options *options = &reader->options;

    for (int i = 0; i < reader->width; i++) { /* other deletes may need other columns */
        for (int layout = 1; layout < ICE_READ_LAYOUTS; layout++)
            ice_column_clear(&reader->cursors[i].batches[layout]);
        ice_key_scratch_clear(&reader->cursors[i].keys);
    }
    ice_deletes_free(reader->deletes);
    reader->deletes = NULL;
    options->task_count = 0;
    ICE_CHECK(ice_scan_plan_advance(options->plan, err));
    options->tasks = options->plan->tasks.items;
    options->task_count = options->plan->tasks.count;
    return start_tasks(reader, err);
}

ice_status ice_reader_advance(ice_reader *reader, ice_error *err)
{
    const ice_read_options *options = &reader->options;

    do {
        close_window(reader);
        if (reader->next_task < options->task_count)
            ICE_CHECK(open_window(reader, err));
        else if (options->plan && options->plan->has_more)
            ICE_CHECK(start_next_part(reader, err));
        else
            break;
    } while (reader->units.count == 0);
    return ICE_OK;
}

ice_status ice_read_cursor_start(ice_read_cursor *cursor, const ice_reader *reader,
                                 ice_read_unit unit, ice_error *err)
{
    bool filters = unit.file->matches[unit.group] == ICE_MATCH_SOME;

    cursor->unit = unit;
    cursor->layout = (filters ? ICE_READ_FILTER_COLUMNS : 0) |
                     (unit.file->deletes.key_sets.count ? ICE_READ_KEY_COLUMNS : 0);
    cursor->projection = unit.file->projection;
    cursor->projection.schema = reader->layouts.schemas[cursor->layout];
    if (!cursor->batches[cursor->layout].type)
        ICE_CHECK(
            ice_column_init(&cursor->batches[cursor->layout], cursor->projection.schema, err));
    if (filters && !cursor->filter)
        ICE_CHECK(ice_evaluator_new(&cursor->filter, reader->options.filter, err));
    if (!cursor->parquet)
        ICE_CHECK(ice_parquet_reader_new(&cursor->parquet, err));
    return ice_parquet_reader_start(cursor->parquet, unit.file->open.parquet, unit.group,
                                    &cursor->projection, err);
}

/* Gives each null row `first`, plus `step` for each row before it. */
static ice_status fill_nulls(ice_column *column, int64_t first, int64_t step, ice_error *err)
{
    if (!column->null_count)
        return ICE_OK;
    ICE_CHECK(ice_column_flatten(column, err));
    int64_t *values = ICE_COLUMN_VALUES(int64_t, column);
    for (size_t row = 0; row < column->length; row++) {
        if (!column->valid.data[row])
            values[row] = (int64_t)((uint64_t)first + (uint64_t)step * row);
    }
    column->null_count = 0;
    return ICE_OK;
}

/* Rows that store no lineage inherit it from their file, if that has any. */
static ice_status inherit_lineage(ice_batch *view, const ice_data_file *file, int64_t position,
                                  ice_error *err)
{
    ice_column *lineage = &view->children[view->type->field_count - 2];

    if (file->first_row_id < 0)
        return ICE_OK;
    ICE_CHECK(fill_nulls(&lineage[0], (int64_t)((uint64_t)file->first_row_id + (uint64_t)position),
                         1, err));
    return fill_nulls(&lineage[1], file->sequence_number, 0, err);
}

static ice_status drop_unwanted(ice_batch *view, ice_read_cursor *cursor, const ice_reader *reader,
                                ice_error *err)
{
    const ice_batch *batch = &cursor->batches[cursor->layout];
    const ice_file_deletes *deletes = &cursor->unit.file->deletes;

    if (!cursor->layout && !deletes->positions)
        return ICE_OK;
    memset(cursor->keep, 1, batch->length);
    if (cursor->layout & ICE_READ_FILTER_COLUMNS)
        ICE_CHECK(ice_evaluate_filter(cursor->keep, cursor->filter, batch,
                                      reader->options.complement, err));
    ICE_CHECK(ice_file_deletes_apply(cursor->keep, deletes, &cursor->keys, batch,
                                     ice_parquet_reader_position(cursor->parquet), err));
    view->length = ice_rows_from_flags(cursor->rows, cursor->keep, batch->length);
    for (size_t i = 0; view->length && view->length < batch->length && i < view->type->field_count;
         i++)
        ICE_CHECK(ice_column_keep(&view->children[i], cursor->rows, view->length, err));
    return ICE_OK;
}

ice_status ice_read_cursor_next(ice_batch *view, ice_read_cursor *cursor, const ice_reader *reader,
                                ice_error *err)
{
    ice_batch *batch = &cursor->batches[cursor->layout];

    do {
        ICE_CHECK(ice_runtime_check(reader->runtime, err));
        ICE_CHECK(ice_parquet_reader_next(batch, cursor->parquet, err));
        *view = (ice_batch){.type = ice_reader_schema(reader),
                            .length = batch->length,
                            .children = batch->children};
        if (batch->length == 0)
            break;
        if (reader->options.lineage)
            ICE_CHECK(inherit_lineage(view, reader->options.tasks[cursor->unit.file->task].file,
                                      ice_parquet_reader_position(cursor->parquet), err));
        ICE_CHECK(drop_unwanted(view, cursor, reader, err));
    } while (view->length == 0);
    return ICE_OK;
}

typedef struct visitor {
    ice_reader *reader;
    ice_batch_fn visit;
    void *context;
} visitor;

static ice_status visit_unit(void *context, size_t index, int worker, ice_error *err)
{
    const visitor *self = context;
    ice_read_cursor *cursor = &self->reader->cursors[worker];
    ice_read_unit unit = self->reader->units.items[index];

    ICE_CHECK(ice_read_cursor_start(cursor, self->reader, unit, err));
    for (;;) {
        ice_batch view;
        ICE_CHECK(ice_read_cursor_next(&view, cursor, self->reader, err));
        if (view.length == 0)
            return ICE_OK;
        ICE_CHECK(self->visit(self->context, &view, unit.file->task, worker, err));
    }
}

ice_status ice_reader_visit(ice_reader *reader, ice_batch_fn visit, void *context, ice_error *err)
{
    visitor self = {reader, visit, context};

    do {
        ICE_CHECK(ice_reader_advance(reader, err));
        ICE_CHECK(ice_parallel_for(reader->runtime, reader->units.count, reader->width, visit_unit,
                                   &self, err));
    } while (reader->units.count);
    return ICE_OK;
}
