/* A whole file as a stream of batches. */
#include "files/parquet/reader.h"

typedef struct file_source {
    ice_source source;
    const ice_parquet_file *file;
    ice_parquet_projection projection;
    ice_parquet_reader *reader;
    size_t next_group;
} file_source;

static ice_status next_batch(ice_batch *batch, ice_source *source, ice_error *err)
{
    file_source *self = (file_source *)source;

    for (;;) {
        ICE_CHECK(ice_parquet_reader_next(batch, self->reader, err));
        if (batch->length || self->next_group == self->file->group_count)
            return ICE_OK;
        ICE_CHECK(ice_parquet_reader_start(self->reader, self->file, self->next_group++,
                                           &self->projection, err));
    }
}

static void free_source(ice_source *source)
{
    ice_parquet_reader_free(((file_source *)source)->reader);
    free(source);
}

ice_status ice_parquet_source(ice_source **out, const ice_parquet_file *file,
                              const ice_parquet_projection *projection, ice_error *err)
{
    file_source *self = calloc(1, sizeof *self);

    *out = NULL;
    ICE_CHECK_ALLOC(self);
    self->file = file;
    self->projection = projection ? *projection : (ice_parquet_projection){.schema = file->schema};
    self->source = (ice_source){self->projection.schema, next_batch, .free = free_source};
    ice_status rc = ice_parquet_reader_new(&self->reader, err);
    if (rc == ICE_OK)
        *out = &self->source;
    else
        free(self);
    return rc;
}
