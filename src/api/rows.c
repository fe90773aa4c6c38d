#include "ops/rows.h"

#include <errno.h>

#include "base/uri.h"
#include "files/export_parquet.h"
#include "files/print.h"
#include "ops/session.h"

ice_status ice_rows_new(ice_rows **out, ice_session *session, ice_source *source, ice_error *err)
{
    *out = calloc(1, sizeof(**out));
    if (!*out) {
        ice_source_free(source);
        return ice_error_no_memory(err);
    }
    (*out)->session = session;
    (*out)->source = source;
    return ICE_OK;
}

void ice_rows_free(ice_rows *rows)
{
    if (!rows)
        return;
    ice_source_free(rows->source);
    if (rows->release)
        rows->release(rows->owner);
    free(rows);
}

size_t ice_rows_column_count(const ice_rows *rows)
{
    return rows->source->schema->field_count;
}

const char *ice_rows_column_name(const ice_rows *rows, size_t index)
{
    return index < ice_rows_column_count(rows) ? rows->source->schema->fields[index].name : NULL;
}

static ice_status write_to_stream(void *stream, ice_slice bytes, ice_error *err)
{
    if ((bytes.len && fwrite(bytes.data, 1, bytes.len, stream) != bytes.len) || fflush(stream) != 0)
        return ice_error_errno(err, errno, "writing the rows");
    return ICE_OK;
}

static ice_status write_to_file(void *file, ice_slice bytes, ice_error *err)
{
    return ice_output_write(file, bytes.data, bytes.len, err);
}

static ice_status write_text(int64_t *count, ice_rows *rows, const ice_rows_output *output,
                             ice_output *file, ice_error *err)
{
    static const ice_print_format formats[] = {
        [ICE_ROWS_TABLE] = ICE_PRINT_TABLE,
        [ICE_ROWS_CSV] = ICE_PRINT_CSV,
        [ICE_ROWS_JSONL] = ICE_PRINT_JSONL,
        [ICE_ROWS_JSON] = ICE_PRINT_JSON,
    };
    ice_print_options options = {
        .format = formats[output->format],
        .write = file ? write_to_file : write_to_stream,
        .context = file ? (void *)file : (void *)output->stream,
    };

    ICE_CHECK(ice_session_zone(&options.zone, rows->session, err));
    return ice_print_rows(count, rows->session->runtime, rows->source, &options, err);
}

ice_status ice_rows_write(int64_t *count, ice_rows *rows, const ice_rows_output *output,
                          ice_error *err)
{
    ice_storage *storage = rows->session->storage;
    ice_arena arena = {0};
    ice_output *file = NULL;
    const char *uri;
    ice_status rc;

    if (!output->path == !output->stream || output->format > ICE_ROWS_PARQUET)
        ICE_FAIL(ICE_INVALID, "writing rows takes a format, and either a path or a stream");
    if (output->path) {
        ICE_TRY(ice_uri_from_user(&uri, &arena, output->path, err));
        ICE_TRY(ice_storage_create(&file, storage, uri, ICE_WRITE_REPLACE, ICE_SIZE_UNKNOWN, err));
    }
    if (output->format != ICE_ROWS_PARQUET)
        ICE_TRY(write_text(count, rows, output, file, err));
    else if (file)
        ICE_TRY(ice_export_parquet(count, rows->session->runtime, rows->source, file, err));
    else
        ICE_FAIL(ICE_INVALID, "Parquet is written to a path, not to a stream");
    if (file) {
        ICE_TRY(ice_output_commit(file, err));
        ICE_TRY(ice_storage_flush(storage, err));
    }
done:
    ice_output_free(file);
    ice_arena_clear(&arena);
    return rc;
}
