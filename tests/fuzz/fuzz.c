/* What the targets and their drivers share. */
#include "fuzz.h"

#include "column/arrow.h"
#include "files/print.h"
#include "sandbox.h"

enum {
    MAX_BATCHES = 3,
    MAX_PRINTED_ROWS = 24,
};

const fuzz_target *const fuzz_targets[] = {
    &fuzz_avro,   &fuzz_csv, &fuzz_expression, &fuzz_hdfs,   &fuzz_metadata, &fuzz_parquet,
    &fuzz_puffin, &fuzz_sql, &fuzz_table,      &fuzz_thrift, NULL,
};

ice_status fuzz_run(const fuzz_target *target, ice_slice input, ice_error *err)
{
    err->message[0] = '\0';
    ice_status rc = target->run(input, err);
    REQUIRE(rc == ICE_OK || *err->message);
    sandbox_reset();
    return rc;
}

void fuzz_add_seed(fuzz_seeds *seeds, ice_slice choices, ice_slice bytes)
{
    ice_buf joined = {0};

    ice_buf_append(&joined, choices.data, choices.len);
    ice_buf_append(&joined, bytes.data, bytes.len);
    ice_slice seed = {(const uint8_t *)ice_arena_text(&seeds->arena, &joined), joined.len};
    REQUIRE(seed.data && ICE_VEC_PUSH(&seeds->inputs, seed));
    ice_buf_clear(&joined);
}

void fuzz_seeds_clear(fuzz_seeds *seeds)
{
    ICE_VEC_CLEAR(&seeds->inputs);
    ice_arena_clear(&seeds->arena);
}

size_t fuzz_choose(ice_slice *input, size_t count)
{
    if (!input->len)
        return 0;
    input->len--;
    return *input->data++ % count;
}

typedef struct last_rows {
    ice_source source;
    const ice_batch *batch; /* NULL once it is given */
} last_rows;

static ice_status give_last_rows(ice_batch *batch, ice_source *source, ice_error *err)
{
    const ice_batch *from = ((last_rows *)source)->batch;

    ((last_rows *)source)->batch = NULL;
    ice_column_reset(batch);
    if (!from)
        return ICE_OK;
    size_t count = ICE_MIN(from->length, (size_t)MAX_PRINTED_ROWS);
    return ice_column_append_range(batch, from, from->length - count, count, err);
}

static ice_status discard(void *context, ice_slice text, ice_error *err)
{
    (void)context, (void)text, (void)err;
    return ICE_OK;
}

/* Buffers have room to spare, in which the sanitizer would miss a small overrun. */
static void require_sound(const ice_column *column)
{
    const ice_type *type = column->type;
    size_t child_length = column->length;

    REQUIRE(column->null_count <= column->length);
    if (column->dictionary) {
        const uint32_t *indexes = ICE_COLUMN_VALUES(uint32_t, column);
        for (size_t row = 0; row < column->length; row++)
            REQUIRE(indexes[row] < column->dictionary->entries.length);
        require_sound(&column->dictionary->entries);
    } else if (ice_column_has_offsets(type) && column->length) {
        const uint32_t *offsets = ice_column_offsets(column);
        for (size_t row = 0; row < column->length; row++)
            REQUIRE(offsets[row] <= offsets[row + 1]);
        child_length = offsets[column->length];
        REQUIRE(ice_type_is_nested(type) || child_length <= column->values.len);
    }
    for (size_t i = 0; i < type->field_count; i++) {
        REQUIRE(column->children[i].length == child_length);
        require_sound(&column->children[i]);
    }
}

ice_status fuzz_use_batch(ice_batch *batch, ice_error *err)
{
    const ice_print_options options = {batch->length % (ICE_PRINT_SPARK_SQL + 1), .write = discard};
    last_rows rows = {{batch->type, .next = give_last_rows}, batch};
    struct ArrowArray array;

    require_sound(batch);
    ICE_CHECK(
        ice_print_rows(NULL, ice_storage_runtime(sandbox_storage()), &rows.source, &options, err));
    ice_arrow_spares *spares = ice_arrow_spares_new(batch->type);
    REQUIRE(spares);
    ice_status rc = ice_arrow_export_batch(&array, batch, spares, err);
    ice_arrow_spares_free(spares);
    ICE_CHECK(rc);
    array.release(&array);
    return ICE_OK;
}

ice_status fuzz_use_rows(ice_source *source, ice_error *err)
{
    ice_batch batch = {0};
    ice_status rc = ICE_OK;

    for (int i = 0; i < MAX_BATCHES; i++) {
        ice_column_clear(&batch);
        ICE_TRY(ice_column_init(&batch, source->schema, err));
        ICE_TRY(ice_source_next(&batch, source, err));
        if (!batch.length)
            break;
        ICE_TRY(fuzz_use_batch(&batch, err));
    }
done:
    ice_column_clear(&batch);
    return rc;
}
