#include "table/write_files.h"

#include <inttypes.h>
#include <pthread.h>

#include "table/location.h"
#include "table/ownership.h"

/* Ended files wait, so that their slow last steps overlap, until there is this much. */
#define MAX_WAITING_FILES 64
#define MAX_WAITING_BYTES ((int64_t)32 << 20)

typedef struct ice_new_file {
    const char *uri;
    ice_output *output;
    ice_parquet_writer *writer;
    int64_t rows;
    ice_data_file *record;
} ice_new_file;

typedef ICE_VEC(ice_new_file *) file_list;

struct ice_file_set {
    const ice_write_options *options;
    const ice_parquet_format *format;
    ice_storage *storage; /* a batching view */

    pthread_mutex_t lock; /* guards the rest */
    file_list files;
    file_list waiting;
    int64_t waiting_bytes;
    ice_arena arena;
};

/* Called with the lock held; NULL when memory runs out. */
static ice_new_file *list_file(ice_file_set *set, const ice_value *partition)
{
    const ice_write_options *options = set->options;
    ice_new_file *file = ICE_ARENA_NEW(&set->arena, ice_new_file, 1);
    ice_data_file *record = ICE_ARENA_NEW(&set->arena, ice_data_file, 1);
    const char *name = ice_arena_printf(&set->arena, "%s-%05zu.parquet", options->name_prefix,
                                        set->files.count + 1);
    const char *path =
        name ? ice_data_file_location(&set->arena, options->meta, options->spec, partition, name)
             : NULL;

    if (!file || !record || !path)
        return NULL;
    *record = ice_data_file_blank();
    record->path = path;
    record->spec = options->spec;
    record->partition = partition;
    if (!options->order->field_count)
        record->sort_order_id = 0;
    else if (options->order == options->meta->sort_order)
        record->sort_order_id = options->order->id;
    file->record = record;
    file->uri = options->table ? ice_table_resolve(&set->arena, options->table, path) : path;
    return file->uri && ICE_VEC_PUSH(&set->files, file) ? file : NULL;
}

static ice_status open_file(ice_file_set *set, ice_file_series *series, ice_error *err)
{
    pthread_mutex_lock(&set->lock);
    ice_new_file *file = list_file(set, series->partition);
    pthread_mutex_unlock(&set->lock);
    ICE_CHECK_ALLOC(file);
    if (set->options->table)
        ICE_CHECK(ice_table_check_owns(set->options->table, file->uri, err));
    ICE_CHECK(ice_storage_create(&file->output, set->storage, file->uri, ICE_WRITE_FRESH,
                                 ICE_SIZE_UNKNOWN, err));
    ICE_CHECK(ice_parquet_writer_new(&file->writer, set->format, file->output, err));
    series->open = file;
    return ICE_OK;
}

static void close_file(ice_new_file *file)
{
    ice_parquet_writer_free(file->writer);
    ice_output_free(file->output);
    file->writer = NULL;
    file->output = NULL;
}

typedef struct committing {
    ice_storage *storage;
    file_list files;
} committing;

static ice_status commit_and_check(void *context, size_t index, int worker, ice_error *err)
{
    const committing *job = context;
    ice_new_file *file = job->files.items[index];
    ice_parquet_file *stored = NULL;
    ice_input *input = NULL;
    ice_status rc;

    (void)worker;
    ICE_TRY(ice_output_commit(file->output, err));
    close_file(file);
    ICE_TRY(ice_storage_open(&input, job->storage, file->uri, err));
    ICE_TRY(ice_parquet_open_plain(&stored, input, err));
    if (ice_input_size(input) != file->record->file_size || stored->row_count != file->rows ||
        file->record->record_count != file->rows)
        ICE_FAIL(ICE_IO,
                 "%s: %" PRId64 " rows in %" PRId64 " bytes were written, but %" PRId64
                 " rows in %" PRId64 " bytes read back; check the storage",
                 file->uri, file->rows, file->record->file_size, stored->row_count,
                 ice_input_size(input));
done:
    ice_parquet_free(stored);
    ice_input_free(input);
    return rc;
}

static ice_status commit_waiting(ice_file_set *set, bool all, ice_error *err)
{
    ice_runtime *runtime = ice_storage_runtime(set->options->storage);
    int64_t most_bytes = ICE_MIN(MAX_WAITING_BYTES, (int64_t)set->options->memory / 4);
    committing job = {.storage = set->storage};

    pthread_mutex_lock(&set->lock);
    if (all || set->waiting.count >= MAX_WAITING_FILES || set->waiting_bytes >= most_bytes) {
        job.files = set->waiting;
        set->waiting = (file_list){0};
        set->waiting_bytes = 0;
    }
    pthread_mutex_unlock(&set->lock);
    ice_status rc = ice_parallel_for(runtime, job.files.count, ice_runtime_jobs(runtime),
                                     commit_and_check, &job, err);
    ICE_VEC_CLEAR(&job.files);
    return rc;
}

ice_status ice_file_set_end(ice_file_set *set, ice_file_series *series, ice_error *err)
{
    ice_new_file *file = series->open;
    ice_arena arena = {0};
    ice_status rc;

    if (!file)
        return ICE_OK;
    series->open = NULL;
    series->open_size = 0;
    ice_data_file record = *file->record;
    ICE_TRY(ice_parquet_writer_finish(&record, &arena, file->writer, err));
    ice_parquet_writer_free(file->writer);
    file->writer = NULL;

    pthread_mutex_lock(&set->lock);
    file->record = ice_data_file_copy(&set->arena, &record, true);
    bool listed = file->record && ICE_VEC_PUSH(&set->waiting, file);
    set->waiting_bytes += record.file_size;
    pthread_mutex_unlock(&set->lock);
    ICE_TRY_ALLOC(listed);
    rc = commit_waiting(set, false, err);
done:
    ice_arena_clear(&arena);
    return rc;
}

bool ice_file_set_wants(const ice_file_set *set, const ice_file_series *series,
                        const ice_parquet_encoder *encoder)
{
    int64_t room = set->options->target_file_size - series->open_size;
    return ice_parquet_encoder_size(encoder) >=
           ICE_MIN(room, ice_parquet_format_group_size(set->format));
}

static ice_status end_if_full(ice_file_set *set, ice_file_series *series, ice_error *err)
{
    const int64_t target = set->options->target_file_size;

    series->open_size = ice_output_size(series->open->output);
    /* Sizes are estimates until pages are compressed, so near enough spares a tiny row group. */
    bool full = series->open_size >= target - target / 10 ||
                ice_parquet_writer_is_full(series->open->writer);
    return full ? ice_file_set_end(set, series, err) : ICE_OK;
}

ice_status ice_file_set_append(ice_file_set *set, ice_file_series *series,
                               ice_parquet_encoder *encoder, ice_parquet_crew *crew, ice_error *err)
{
    const int64_t target = set->options->target_file_size;
    int64_t rows = ice_parquet_encoder_rows(encoder);

    if (!rows)
        return ICE_OK;
    if (series->open_size + ice_parquet_encoder_size(encoder) - target > target / 2)
        ICE_CHECK(ice_file_set_end(set, series, err));
    if (!series->open)
        ICE_CHECK(open_file(set, series, err));
    ICE_CHECK(ice_parquet_writer_append(series->open->writer, encoder, crew, err));
    series->open->rows += rows;
    return end_if_full(set, series, err);
}

ice_status ice_file_set_join(ice_file_set *set, ice_file_series *series,
                             const ice_parquet_file *file, const ice_data_file *recorded,
                             ice_error *err)
{
    if (!series->open)
        ICE_CHECK(open_file(set, series, err));
    ICE_CHECK(ice_parquet_writer_join(series->open->writer, file, recorded, err));
    series->open->rows += file->row_count;
    return end_if_full(set, series, err);
}

ice_status ice_file_set_new(ice_file_set **out, const ice_write_options *options,
                            const ice_parquet_format *format, ice_error *err)
{
    ice_file_set *set = *out = malloc(sizeof(*set));

    ICE_CHECK_ALLOC(set);
    *set = (ice_file_set){.options = options, .format = format, .lock = PTHREAD_MUTEX_INITIALIZER};
    return ice_storage_batch(&set->storage, options->storage, err);
}

ice_status ice_file_set_finish(ice_data_file **files, size_t *count, ice_arena *arena,
                               ice_file_set *set, ice_error *err)
{
    ICE_CHECK(commit_waiting(set, true, err));
    ICE_CHECK(ice_storage_settle(set->storage, err));
    ice_data_file *records = ICE_ARENA_NEW(arena, ice_data_file, set->files.count);
    ICE_CHECK_ALLOC(records);
    for (size_t i = 0; i < set->files.count; i++) {
        const ice_data_file *copy = ice_data_file_copy(arena, set->files.items[i]->record, true);
        ICE_CHECK_ALLOC(copy);
        records[i] = *copy;
    }
    *files = records;
    *count = set->files.count;
    return ICE_OK;
}

void ice_file_set_delete(ice_file_set *set)
{
    if (!set || !set->files.count)
        return;
    ice_storage *storage = set->storage;
    const char **uris = ICE_ARENA_NEW(&set->arena, const char *, set->files.count);
    ice_error err;

    for (size_t i = 0; i < set->files.count; i++) {
        close_file(set->files.items[i]);
        if (uris)
            uris[i] = set->files.items[i]->uri;
    }
    if (!uris || ice_storage_delete(storage, uris, set->files.count, NULL, &err) != ICE_OK)
        ice_warn(ice_storage_runtime(storage),
                 "unused files named %s-* may remain (%s); `icetow orphans` removes them",
                 set->options->name_prefix, uris ? err.message : "out of memory");
    set->files.count = set->waiting.count = 0;
}

void ice_file_set_free(ice_file_set *set)
{
    if (!set)
        return;
    for (size_t i = 0; i < set->files.count; i++)
        close_file(set->files.items[i]);
    ice_storage_free(set->storage);
    ICE_VEC_CLEAR(&set->files);
    ICE_VEC_CLEAR(&set->waiting);
    ice_arena_clear(&set->arena);
    free(set);
}
