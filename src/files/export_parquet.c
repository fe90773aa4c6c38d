#include "files/export_parquet.h"

#include "files/parquet/writer.h"
#include "files/relay.h"

#define MOST_WORKERS 8

typedef struct exporter {
    ice_parquet_format *format;
    ice_parquet_writer *writer;
    ice_parquet_encoder *encoders[MOST_WORKERS];
    ice_parquet_crew crews[MOST_WORKERS];
} exporter;

static ice_status encode_group(void *context, int worker, ice_run run, ice_error *err)
{
    exporter *self = context;
    ice_parquet_encoder **encoder = &self->encoders[worker];

    if (!*encoder)
        ICE_CHECK(ice_parquet_encoder_new(encoder, self->format, err));
    for (const ice_batch *batch = run.batches; batch < run.batches + run.count; batch++)
        ICE_CHECK(ice_parquet_encoder_add(*encoder, batch, NULL, batch->length,
                                          &self->crews[worker], err));
    return ice_parquet_encoder_finish(*encoder, &self->crews[worker], err);
}

static ice_status write_group(void *context, int worker, ice_error *err)
{
    exporter *self = context;
    return ice_parquet_writer_append(self->writer, self->encoders[worker], &self->crews[worker],
                                     err);
}

ice_status ice_export_parquet(int64_t *count, ice_runtime *runtime, ice_source *source,
                              ice_output *output, ice_error *err)
{
    exporter self = {0};
    int width = ICE_MIN(ice_runtime_cpus(runtime), MOST_WORKERS);
    const ice_relay_options options = {width,
                                       ice_budget_total(runtime) / 3 / (size_t)ICE_MAX(width, 2),
                                       encode_group, write_group, &self};
    int64_t rows = 0;
    ice_status rc;

    for (int i = 0; i < width; i++)
        self.crews[i].runtime = runtime;
    ICE_TRY(ice_parquet_format_new(&self.format, source->schema, NULL, true, err));
    ICE_TRY(ice_parquet_writer_new(&self.writer, self.format, output, err));
    ICE_TRY(ice_relay_rows(&rows, runtime, source, &options, err));
    ICE_TRY(ice_parquet_writer_finish(NULL, NULL, self.writer, err));
    if (count)
        *count = rows;
done:
    for (int i = 0; i < width; i++) {
        ice_parquet_crew_clear(&self.crews[i]);
        ice_parquet_encoder_free(self.encoders[i]);
    }
    ice_parquet_writer_free(self.writer);
    ice_parquet_format_free(self.format);
    return rc;
}
