#include "column/row_source.h"

#include <stdlib.h>

void ice_row_put(ice_row *row, const ice_value *value)
{
    if (row->rc == ICE_OK)
        row->rc = ice_column_append(row->next, value, row->err);
    row->next++;
}

void ice_row_put_null(ice_row *row)
{
    ice_row_put(row, &ICE_NULL_VALUE);
}

void ice_row_put_int(ice_row *row, int64_t value)
{
    ice_row_put(row, &(ice_value){.integer = value});
}

void ice_row_put_optional(ice_row *row, int64_t value)
{
    ice_row_put(row, &(ice_value){.integer = value, .is_null = value == -1});
}

void ice_row_put_millis(ice_row *row, int64_t millis)
{
    ice_value value = {0};
    value.is_null = millis == -1 || __builtin_mul_overflow(millis, 1000, &value.integer);
    ice_row_put(row, &value);
}

void ice_row_put_bytes(ice_row *row, ice_slice bytes)
{
    ice_row_put(row, &(ice_value){.bytes = bytes, .is_null = !bytes.data});
}

void ice_row_put_text(ice_row *row, const char *text)
{
    ice_row_put_bytes(row, text ? ice_slice_of(text) : (ice_slice){0});
}

void ice_row_put_scratch(ice_row *row)
{
    ice_row_put_bytes(row, row->text.len ? ice_buf_slice(&row->text) : ice_slice_of(""));
    row->text.len = 0;
}

ice_column *ice_row_begin(ice_row *row)
{
    ice_column *container = row->next;
    ice_row_item(row, container);
    return container;
}

void ice_row_item(ice_row *row, ice_column *container)
{
    row->next = container->children;
}

void ice_row_end(ice_row *row, ice_column *container)
{
    if (row->rc == ICE_OK)
        row->rc = ice_column_end_row(container, row->err);
    row->next = container + 1;
}

static ice_status next_batch(ice_batch *batch, ice_source *source, ice_error *err)
{
    /* Rows of metadata can be wide, so batches are short. */
    enum {
        BATCH_ROWS = 1024
    };
    ice_row_source *rows = (ice_row_source *)source;
    ice_row row = {.err = err};

    ice_column_reset(batch);
    if (rows->refill && rows->done == rows->count) {
        rows->done = rows->count = 0;
        ICE_CHECK(rows->refill(rows, err));
    }
    while (row.rc == ICE_OK && rows->done < rows->count && batch->length < BATCH_ROWS) {
        ice_row_item(&row, batch);
        rows->put(&row, rows, rows->done++);
        ice_row_end(&row, batch);
    }
    if (row.rc == ICE_OK)
        row.rc = ice_buf_check(&row.text, err);
    ice_buf_clear(&row.text);
    return row.rc;
}

static void free_rows(ice_source *source)
{
    ice_row_source *rows = (ice_row_source *)source;
    if (rows->clear)
        rows->clear(rows);
    ice_arena_clear(&rows->arena);
    free(rows);
}

void *ice_row_source_new(size_t size)
{
    ice_row_source *rows = calloc(1, size);
    if (rows)
        rows->source = (ice_source){.next = next_batch, .free = free_rows};
    return rows;
}
