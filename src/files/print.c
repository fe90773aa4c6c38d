#include "files/print.h"

#include <pthread.h>

#include "base/quote.h"
#include "column/text_column.h"
#include "files/print_table.h"

#define MAX_WORKERS 16

typedef struct printer {
    const ice_print_options *options;
    ice_runtime *runtime;
    ice_source *source;
    ice_buf *keys; /* for JSON: what comes before each column's value */

    pthread_mutex_t read_lock; /* guards the source and the next three fields */
    size_t batches_read;
    int64_t rows_read;
    bool ended;

    pthread_mutex_t write_lock; /* guards the callback and the next two fields */
    size_t batches_written;
    bool failed;
    pthread_cond_t written;
} printer;

static bool needs_quotes(ice_slice text)
{
    uint8_t found = !text.len;
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.data[i];
        found |= (byte == ',') | (byte == '"') | (byte == '\n') | (byte == '\r');
    }
    return found || text.data[0] == ' ' || text.data[text.len - 1] == ' ';
}

static void put_csv_text(ice_buf *out, ice_slice text)
{
    if (!needs_quotes(text)) {
        ice_buf_append(out, text.data, text.len);
        return;
    }
    uint8_t *to = ice_buf_reserve(out, 2 * text.len + 2);
    if (!to)
        return;
    *to++ = '"';
    for (size_t i = 0; i < text.len; i++) {
        *to++ = text.data[i];
        if (text.data[i] == '"')
            *to++ = '"';
    }
    *to++ = '"';
    out->len = (size_t)(to - out->data);
}

static void put_csv_field(ice_buf *out, ice_buf *scratch, const ice_column *column, size_t row,
                          const ice_zone *zone)
{
    const ice_type *type = column->type;
    ice_value value = ice_column_get(column, row);

    if (value.is_null)
        return;
    if (ice_type_is_nested(type)) {
        scratch->len = 0;
        ice_column_format(scratch, column, row, ICE_TEXT_JSON, zone);
        put_csv_text(out, ice_buf_slice(scratch));
    } else if (ice_type_is_bytes(type) && type->kind != ICE_TYPE_UUID) {
        put_csv_text(out, value.bytes);
    } else {
        ice_text_format_portable(out, type, &value, zone);
    }
}

static void put_row(ice_buf *out, ice_buf *scratch, const printer *self, const ice_batch *batch,
                    size_t row)
{
    const ice_print_format format = self->options->format;
    const ice_zone *zone = self->options->zone;

    for (size_t i = 0; i < batch->type->field_count; i++) {
        const ice_column *column = &batch->children[i];
        if (format == ICE_PRINT_CSV) {
            ice_buf_append(out, ",", i > 0);
            put_csv_field(out, scratch, column, row, zone);
        } else if (format == ICE_PRINT_SPARK_SQL) {
            ice_buf_append(out, "\t", i > 0);
            ice_column_format(out, column, row, ICE_TEXT_SPARK_SQL, zone);
        } else {
            ice_buf_append(out, self->keys[i].data, self->keys[i].len);
            ice_column_format(out, column, row, ICE_TEXT_JSON, zone);
        }
    }
}

static ice_status format_batch(ice_buf *out, const printer *self, const ice_batch *batch,
                               bool first, ice_error *err)
{
    const ice_print_format format = self->options->format;
    ice_buf scratch = {0};

    out->len = 0;
    for (size_t row = 0; row < batch->length; row++) {
        if (format == ICE_PRINT_JSON)
            ice_buf_puts(out, first && !row ? "\n  {" : ",\n  {");
        else if (format == ICE_PRINT_JSONL)
            ice_buf_putc(out, '{');
        put_row(out, &scratch, self, batch, row);
        if (format == ICE_PRINT_JSON || format == ICE_PRINT_JSONL)
            ice_buf_putc(out, '}');
        if (format != ICE_PRINT_JSON)
            ice_buf_putc(out, '\n');
    }
    out->failed |= scratch.failed;
    ice_buf_clear(&scratch);
    return ice_buf_check(out, err);
}

/* No rows is the end. */
static ice_status read_batch(ice_batch *batch, size_t *turn, printer *self, ice_error *err)
{
    ice_status rc = ICE_OK;

    pthread_mutex_lock(&self->read_lock);
    if (self->ended)
        ice_column_reset(batch);
    else
        rc = ice_source_next(batch, self->source, err);
    self->ended = rc != ICE_OK || !batch->length;
    if (!self->ended) {
        *turn = self->batches_read++;
        self->rows_read += (int64_t)batch->length;
    }
    pthread_mutex_unlock(&self->read_lock);
    return rc;
}

/* Sets *stop, and writes nothing, once another worker has failed. */
static ice_status write_in_turn(bool *stop, printer *self, size_t turn, ice_slice text,
                                ice_error *err)
{
    ice_status rc = ICE_OK;

    pthread_mutex_lock(&self->write_lock);
    while (self->batches_written != turn && !self->failed)
        pthread_cond_wait(&self->written, &self->write_lock);
    if (!self->failed)
        rc = self->options->write(self->options->context, text, err);
    self->failed |= rc != ICE_OK;
    *stop = self->failed;
    self->batches_written++;
    pthread_cond_broadcast(&self->written);
    pthread_mutex_unlock(&self->write_lock);
    return rc;
}

static ice_status print_batches(void *context, size_t index, int worker, ice_error *err)
{
    printer *self = context;
    ice_buf text = {0};
    ice_batch batch;
    ice_status rc;

    (void)index;
    (void)worker;
    ICE_TRY(ice_column_init(&batch, self->source->schema, err));
    for (bool stop = false; !stop;) {
        size_t turn = 0;
        ICE_TRY(ice_runtime_check(self->runtime, err));
        ICE_TRY(read_batch(&batch, &turn, self, err));
        if (!batch.length)
            break;
        ICE_TRY(format_batch(&text, self, &batch, turn == 0, err));
        ICE_TRY(write_in_turn(&stop, self, turn, ice_buf_slice(&text), err));
    }
done:
    if (rc != ICE_OK) {
        pthread_mutex_lock(&self->write_lock);
        self->failed = true;
        pthread_cond_broadcast(&self->written);
        pthread_mutex_unlock(&self->write_lock);
    }
    ice_column_clear(&batch);
    ice_buf_clear(&text);
    return rc;
}

static ice_status write_opening(const printer *self, ice_error *err)
{
    const ice_print_options *options = self->options;
    const ice_type *schema = self->source->schema;
    bool csv = options->format == ICE_PRINT_CSV;
    ice_buf text = {0};

    if (options->format == ICE_PRINT_JSON)
        return options->write(options->context, ice_slice_of("["), err);
    if (options->format == ICE_PRINT_JSONL || options->no_header)
        return ICE_OK;
    for (size_t i = 0; i < schema->field_count; i++) {
        ice_buf_append(&text, csv ? "," : "\t", i > 0);
        if (csv)
            put_csv_text(&text, ice_slice_of(schema->fields[i].name));
        else
            ice_buf_puts(&text, schema->fields[i].name);
    }
    ice_buf_putc(&text, '\n');
    ice_status rc = ice_buf_check(&text, err);
    if (rc == ICE_OK)
        rc = options->write(options->context, ice_buf_slice(&text), err);
    ice_buf_clear(&text);
    return rc;
}

static ice_status print_lines(int64_t *count, ice_runtime *runtime, ice_source *source,
                              const ice_print_options *options, ice_error *err)
{
    const ice_type *schema = source->schema;
    int workers = ICE_MIN(ice_runtime_cpus(runtime), MAX_WORKERS);
    printer self = {.options = options,
                    .runtime = runtime,
                    .source = source,
                    .keys = calloc(schema->field_count + 1, sizeof(ice_buf)),
                    .read_lock = PTHREAD_MUTEX_INITIALIZER,
                    .write_lock = PTHREAD_MUTEX_INITIALIZER,
                    .written = PTHREAD_COND_INITIALIZER};
    ice_status rc;

    ICE_CHECK_ALLOC(self.keys);
    for (size_t i = 0; i < schema->field_count; i++) {
        ice_buf_append(&self.keys[i], ",", i > 0);
        ice_quote_json(&self.keys[i], ice_slice_of(schema->fields[i].name));
        ice_buf_putc(&self.keys[i], ':');
        ICE_TRY(ice_buf_check(&self.keys[i], err));
    }
    ICE_TRY(write_opening(&self, err));
    ICE_TRY(ice_parallel_for(runtime, (size_t)workers, workers, print_batches, &self, err));
    if (options->format == ICE_PRINT_JSON)
        rc = options->write(options->context, ice_slice_of(self.rows_read ? "\n]\n" : "]\n"), err);
done:
    *count = self.rows_read;
    for (size_t i = 0; i < schema->field_count; i++)
        ice_buf_clear(&self.keys[i]);
    free(self.keys);
    return rc;
}

ice_status ice_print_rows(int64_t *count, ice_runtime *runtime, ice_source *source,
                          const ice_print_options *options, ice_error *err)
{
    int64_t rows = 0;
    ice_status rc = options->format == ICE_PRINT_TABLE
                        ? ice_print_table(&rows, runtime, source, options, err)
                        : print_lines(&rows, runtime, source, options, err);
    if (count)
        *count = rows;
    return rc;
}
