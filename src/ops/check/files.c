/* Checking the files that a table names against the store. */
#include <inttypes.h>
#include <stdio.h>

#include "base/uri.h"
#include "files/parquet/reader.h"
#include "ops/check/audit.h"

enum {
    /* From here on, listing a remote folder takes fewer requests than asking for each file. */
    FILES_WORTH_A_LISTING = 200,
    LEAST_DEEP_WIDTH = 12, /* for a remote table, whose readers mostly wait */
};

typedef struct worker_state {
    ice_arena scratch;
    ice_parquet_reader *reader;
} worker_state;

typedef struct file_pass {
    ice_audit *audit;
    ice_map listed; /* sizes, by URI exactly as it would be opened */
    worker_state *workers;
} file_pass;

static ice_status note_size(void *context, const char *uri, const ice_file_info *info,
                            ice_error *err)
{
    ice_map_entry *entry = ice_map_insert(context, ice_slice_of(uri), NULL);
    ICE_CHECK_ALLOC(entry);
    entry->number = info->size;
    return ICE_OK;
}

static ice_status list_sizes(file_pass *pass, ice_error *err)
{
    ice_audit *audit = pass->audit;
    const ice_table *table = audit->table;
    const char *folder = ice_table_resolve(&audit->arena, table, table->meta->location);

    ICE_CHECK_ALLOC(folder);
    if (!ice_uri_split(folder).authority.len ||
        audit->reach.files.entries.count < FILES_WORTH_A_LISTING)
        return ICE_OK;
    ice_status rc = ice_storage_list(table->storage, folder, true, note_size, &pass->listed, err);
    return rc == ICE_DENIED ? ICE_OK : rc;
}

static ice_status find_size(int64_t *out, const file_pass *pass, const char *uri, ice_error *err)
{
    const ice_map_entry *listed = ice_map_find(&pass->listed, ice_slice_of(uri));
    ice_file_info info = {.size = listed ? listed->number : 0};

    if (!listed)
        ICE_CHECK(ice_storage_stat(&info, pass->audit->table->storage, uri, err));
    *out = info.size;
    return info.is_folder ? ice_error_set(err, ICE_CORRUPT, "%s is a folder", uri) : ICE_OK;
}

static ice_status decode(ice_audit *audit, worker_state *worker, const ice_reached *reached,
                         ice_error *err)
{
    ice_runtime *runtime = audit->table->runtime;
    ice_data_file file = ice_data_file_blank();
    ice_open_file open = {0};
    ice_batch batch = {0};
    ice_status rc;

    file.path = reached->path;
    file.record_count = reached->record_count;
    file.file_size = reached->size;
    if (!worker->reader)
        ICE_TRY(ice_parquet_reader_new(&worker->reader, err));
    ICE_TRY(ice_file_open(&open, &audit->opener, &file, err));
    /* Ids play no part here, and this way no column lacks one. */
    ice_parquet_free(open.parquet);
    open.parquet = NULL;
    ICE_TRY(ice_parquet_open_plain(&open.parquet, open.input, err));
    ice_parquet_projection everything = {.schema = open.parquet->schema};
    ICE_TRY(ice_column_init(&batch, everything.schema, err));
    for (size_t i = 0; i < open.parquet->group_count; i++) {
        ICE_TRY(ice_parquet_reader_start(worker->reader, open.parquet, i, &everything, err));
        do {
            ICE_TRY(ice_runtime_check(runtime, err));
            ICE_TRY(ice_parquet_reader_next(&batch, worker->reader, err));
        } while (batch.length);
    }
done:
    ice_column_clear(&batch);
    ice_file_close(&open);
    return rc;
}

static ice_status check_file(void *context, size_t index, int worker, ice_error *err)
{
    file_pass *pass = context;
    ice_audit *audit = pass->audit;
    worker_state *state = &pass->workers[worker];
    const ice_reached *file = audit->reach.files.entries.items[index].value;
    bool skipped = false;
    ice_error failure;
    int64_t size = 0;

    ice_progress_add(audit->table->runtime, 1, 0);
    /* Writers may delete old metadata files that the log still names. */
    if (file->kind == ICE_KIND_METADATA)
        return ICE_OK;
    ice_arena_reset(&state->scratch);
    const char *uri = ice_table_resolve(&state->scratch, audit->table, file->path);
    ICE_CHECK_ALLOC(uri);
    ice_status rc = find_size(&size, pass, uri, &failure);
    if (rc == ICE_OK && file->size >= 0 && size != file->size) {
        char detail[96];
        (void)snprintf(detail, sizeof detail, "%" PRId64 " bytes, recorded as %" PRId64, size,
                       file->size);
        ICE_CHECK(ice_audit_damage(audit, file->path, ICE_WRONG_SIZE, detail, err));
    } else if (rc == ICE_OK && audit->deep && file->spec && file->format != ICE_FORMAT_PUFFIN) {
        if (file->format == ICE_FORMAT_PARQUET)
            rc = decode(audit, state, file, &failure);
        skipped = file->format != ICE_FORMAT_PARQUET || rc == ICE_UNSUPPORTED;
    }
    pthread_mutex_lock(&audit->lock);
    audit->files_checked++;
    audit->bytes_checked += size;
    audit->files_not_decoded += skipped;
    pthread_mutex_unlock(&audit->lock);
    return skipped ? ICE_OK : ice_audit_failure(audit, file->path, rc, &failure, err);
}

ice_status ice_audit_files(ice_audit *audit, ice_error *err)
{
    ice_runtime *runtime = audit->table->runtime;
    size_t count = audit->reach.files.entries.count;
    int width = ice_table_read_width(audit->table);
    /* Decoding holds a row group's pages for each thread. */
    width = audit->deep ? ICE_MIN(width, ICE_MAX(2 * ice_runtime_cpus(runtime), LEAST_DEEP_WIDTH))
                        : width;
    file_pass pass = {audit, .workers = calloc((size_t)width, sizeof(worker_state))};
    ice_status rc;

    ICE_CHECK_ALLOC(pass.workers);
    ice_progress_begin(runtime, "checking", (int64_t)count, 0);
    ICE_TRY(list_sizes(&pass, err));
    ICE_TRY(ice_parallel_for(runtime, count, width, check_file, &pass, err));
done:
    ice_progress_end(runtime);
    for (int i = 0; i < width; i++) {
        ice_arena_clear(&pass.workers[i].scratch);
        ice_parquet_reader_free(pass.workers[i].reader);
    }
    free(pass.workers);
    ice_map_clear(&pass.listed);
    return rc;
}
