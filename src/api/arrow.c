#include "column/arrow.h"

#include <errno.h>
#include <stdlib.h>

#include "ops/rows.h"

typedef struct exporter {
    ice_rows *rows;
    ice_batch batch;
    ice_arrow_spares *spares;
    ice_error error;
} exporter;

static int error_number(ice_status rc)
{
    return rc == ICE_OK ? 0 : rc == ICE_NO_MEMORY ? ENOMEM : EIO;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    exporter *self = stream->private_data;
    return error_number(ice_arrow_export_schema(out, self->rows->source->schema, &self->error));
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    exporter *self = stream->private_data;
    ice_error *err = &self->error;
    ice_status rc;

    out->release = NULL;
    if (!self->batch.type)
        ICE_TRY(ice_column_init(&self->batch, self->rows->source->schema, err));
    ICE_TRY(ice_source_next(&self->batch, self->rows->source, err));
    if (self->batch.length)
        rc = ice_arrow_export_batch(out, &self->batch, self->spares, err);
done:
    if (rc != ICE_OK)
        ice_column_clear(&self->batch);
    return error_number(rc);
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    return ((exporter *)stream->private_data)->error.message;
}

static void release(struct ArrowArrayStream *stream)
{
    exporter *self = stream->private_data;

    ice_column_clear(&self->batch);
    ice_arrow_spares_free(self->spares);
    ice_rows_free(self->rows);
    free(self);
    stream->release = NULL;
}

ice_status ice_rows_export_arrow(struct ArrowArrayStream *out, ice_rows *rows, ice_error *err)
{
    exporter *self = calloc(1, sizeof(*self));

    *out = (struct ArrowArrayStream){0};
    if (!self || !(self->spares = ice_arrow_spares_new(rows->source->schema))) {
        free(self);
        ice_rows_free(rows);
        return ice_error_no_memory(err);
    }
    self->rows = rows;
    rows->source->wants_flat = true;
    *out = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, self};
    return ICE_OK;
}
