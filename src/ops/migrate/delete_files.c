/* Position delete files and deletion vectors name their data files, so they are written anew. */
#include "files/parquet/reader.h"
#include "files/parquet/writer.h"
#include "format/puffin.h"
#include "ops/migrate/migration.h"

typedef struct path_mapper {
    const ice_path_map *paths;
    const char *from, *to; /* the last pair: rows come sorted by path */
    int64_t vectors;
    ice_arena arena;
} path_mapper;

static ice_status map_slice(path_mapper *mapper, ice_slice path, ice_error *err)
{
    if (mapper->to && ice_slice_equal(ice_slice_of(mapper->from), path))
        return ICE_OK;
    ice_arena_reset(&mapper->arena);
    mapper->to = NULL;
    ICE_CHECK_ALLOC(mapper->from = ice_arena_copy(&mapper->arena, path.data, path.len));
    return ice_path_map_apply(&mapper->to, &mapper->arena, mapper->paths, mapper->from, err);
}

static ice_status map_text(const char **out, void *context, const char *path, ice_error *err)
{
    path_mapper *mapper = context;
    ICE_CHECK(map_slice(mapper, ice_slice_of(path), err));
    *out = mapper->to;
    mapper->vectors++;
    return ICE_OK;
}

static ice_status write_vectors(ice_output *output, ice_input *input, path_mapper *mapper,
                                ice_error *err)
{
    ice_status rc;
    ice_buf footer = {0}, mapped = {0};
    ICE_TRY(ice_puffin_read_footer(&footer, input, err));
    rc = ice_puffin_rewrite_footer(&mapped, ice_buf_slice(&footer), map_text, mapper, err);
    if (rc != ICE_OK)
        ice_error_prefix(err, "%s", ice_input_uri(input));
    ICE_TRY(rc);
    ICE_TRY(ice_output_copy(output, input, 0, ice_input_size(input) - (int64_t)footer.len, err));
    ICE_TRY(ice_output_write(output, mapped.data, mapped.len, err));
done:
    ice_buf_clear(&footer);
    ice_buf_clear(&mapped);
    return rc;
}

static ice_status map_column(ice_column *paths, path_mapper *mapper, ice_error *err)
{
    ice_status rc;
    ice_column mapped = {0};
    ICE_TRY(ice_column_init(&mapped, paths->type, err));
    for (size_t row = 0; row < paths->length; row++) {
        ice_value value = ice_column_get(paths, row);
        if (!value.is_null) {
            ICE_TRY(map_slice(mapper, value.bytes, err));
            value.bytes = ice_slice_of(mapper->to);
        }
        ICE_TRY(ice_column_append(&mapped, &value, err));
    }
    ice_column old = *paths;
    *paths = mapped;
    mapped = old;
done:
    ice_column_clear(&mapped);
    return rc;
}

static ice_status write_positions(ice_data_file *written, ice_arena *arena, ice_output *output,
                                  const ice_parquet_file *file, path_mapper *mapper, ice_error *err)
{
    ice_status rc;
    ice_source *source = NULL;
    ice_parquet_format *format = NULL;
    ice_parquet_encoder *encoder = NULL;
    ice_parquet_writer *writer = NULL;
    ice_parquet_crew crew = {0};
    ice_batch batch = {0};

    ICE_TRY(ice_column_init(&batch, file->schema, err));
    ice_column *paths = (ice_column *)ice_column_find(&batch, ICE_FIELD_DELETE_PATH);
    if (!paths || paths->type->kind != ICE_TYPE_STRING)
        ICE_FAIL(ICE_CORRUPT, "%s: it has no file_path column, as position deletes must",
                 ice_input_uri(file->input));
    ICE_TRY(ice_parquet_source(&source, file, NULL, err));
    ICE_TRY(ice_parquet_format_new(&format, file->schema, NULL, true, err));
    ICE_TRY(ice_parquet_encoder_new(&encoder, format, err));
    ICE_TRY(ice_parquet_writer_new(&writer, format, output, err));
    for (;;) {
        ICE_TRY(ice_source_next(&batch, source, err));
        /* Small row groups, since many of these files are in the making at once. */
        if (!batch.length || ice_parquet_encoder_size(encoder) > 4 << 20)
            ICE_TRY(ice_parquet_writer_append(writer, encoder, &crew, err));
        if (!batch.length)
            break;
        ICE_TRY(map_column(paths, mapper, err));
        ICE_TRY(ice_parquet_encoder_add(encoder, &batch, NULL, batch.length, &crew, err));
    }
    ICE_TRY(ice_parquet_writer_finish(written, arena, writer, err));
    if (written->record_count != file->row_count)
        ICE_FAIL(ICE_CORRUPT, "%s: its pages and its footer disagree on the number of rows",
                 ice_input_uri(file->input));
done:
    ice_parquet_writer_free(writer);
    ice_parquet_encoder_free(encoder);
    ice_parquet_format_free(format);
    ice_source_free(source);
    ice_parquet_crew_clear(&crew);
    ice_column_clear(&batch);
    return rc;
}

/* A delete file's name is unique, so one that is there is an interrupted run's, unless it is the
 * source's own bytes: a plain copy, or the source under another name. */
static ice_status choose_mode(ice_write_mode *out, const ice_migrated_file *file,
                              const ice_migration *m, const ice_transfer_source *source,
                              ice_error *err)
{
    bool is_original = true;
    *out = ICE_WRITE_REPLACE;
    if (file->presence == ICE_UNCLAIMED)
        ICE_CHECK(ice_transfer_matches(&is_original, m->storage, file->target, source, err));
    return is_original ? ice_migration_mode(out, m, file, file->target, err) : ICE_OK;
}

ice_status ice_migration_write_deletes(ice_migrated_file *file, ice_migration *m,
                                       const ice_transfer_source *source, ice_error *err)
{
    ice_status rc;
    path_mapper mapper = {.paths = &m->paths};
    ice_arena arena = {0};
    ice_output *output = NULL;

    ice_write_mode mode;
    const char *uri = ice_migration_destination(&mapper.arena, m, file->target);
    ICE_TRY_ALLOC(uri);
    ICE_TRY(choose_mode(&mode, file, m, source, err));
    ICE_TRY(ice_storage_create(&output, m->storage, uri, mode, file->size, err));
    if (source->parquet) {
        ice_data_file *written = ICE_ARENA_NEW(&arena, ice_data_file, 1);
        ICE_TRY_ALLOC(written);
        ICE_TRY(write_positions(written, &arena, output, source->parquet, &mapper, err));
        ICE_TRY(ice_runtime_transferred(m->source->runtime, file->size, err));
        file->rewritten = written;
    } else {
        ICE_TRY(write_vectors(output, source->input, &mapper, err));
    }
    ICE_TRY(ice_output_commit(output, err));
    file->size = ice_output_size(output);
done:
    pthread_mutex_lock(&m->lock);
    m->deletes_rewritten += source->parquet ? 1 : mapper.vectors;
    ice_arena_adopt(&m->arena, &arena);
    pthread_mutex_unlock(&m->lock);
    ice_output_free(output);
    ice_arena_clear(&mapper.arena);
    return rc;
}
