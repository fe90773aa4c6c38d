#include "files/print_table.h"

#include "base/quote.h"
#include "base/vec.h"
#include "column/text_column.h"

/* Rows are held back until there are this many, so that small batches line up too. */
#define PAGE_ROWS 2000
#define PAGE_BYTES ((size_t)8 << 20)
/* A wider cell is printed whole, but does not pad every other row to its width. */
#define MAX_PADDED_WIDTH 200
#define GAP 2

typedef struct cell {
    size_t len;
    size_t width;
} cell;

typedef struct page {
    const ice_type *schema;
    size_t *widths;
    ICE_VEC(cell) cells;
    ice_buf text;    /* of the cells, one after another */
    ice_buf scratch; /* a cell before it is escaped, or the lines being written */
    bool has_header;
} page;

static ice_status add_cell(page *self, size_t column, ice_slice raw, ice_error *err)
{
    size_t start = self->text.len;

    ICE_CHECK_ALLOC(ice_buf_reserve(&self->text, raw.len));
    ice_quote_printable(&self->text, raw);
    ice_slice shown = {self->text.data + start, self->text.len - start};
    cell added = {shown.len, ice_printable_width(shown)};
    ICE_CHECK_ALLOC(ICE_VEC_PUSH(&self->cells, added));
    self->widths[column] = ICE_MAX(self->widths[column], ICE_MIN(added.width, MAX_PADDED_WIDTH));
    return ice_buf_check(&self->text, err);
}

static ice_status add_batch(page *self, const ice_batch *batch, const ice_zone *zone,
                            ice_error *err)
{
    for (size_t row = 0; row < batch->length; row++) {
        for (size_t i = 0; i < self->schema->field_count; i++) {
            self->scratch.len = 0;
            ice_column_format(&self->scratch, &batch->children[i], row, ICE_TEXT_SPARK_SQL, zone);
            ICE_CHECK(add_cell(self, i, ice_buf_slice(&self->scratch), err));
        }
    }
    return ice_buf_check(&self->scratch, err);
}

static void put_repeated(ice_buf *out, char byte, size_t count)
{
    uint8_t *to = ice_buf_reserve(out, count);
    if (to) {
        memset(to, byte, count);
        out->len += count;
    }
}

/* Returns the text that follows the line's. Spaces are owed until text follows them. */
static const uint8_t *put_line(page *self, const cell *cells, const uint8_t *text)
{
    size_t owed = 0;

    for (size_t i = 0; i < self->schema->field_count; i++) {
        ice_type_kind kind = self->schema->fields[i].type->kind;
        bool right = kind >= ICE_TYPE_INT && kind <= ICE_TYPE_DECIMAL;
        size_t padding = self->widths[i] - ICE_MIN(cells[i].width, self->widths[i]);
        owed += right ? padding : 0;
        if (cells[i].len) {
            put_repeated(&self->scratch, ' ', owed);
            ice_buf_append(&self->scratch, text, cells[i].len);
            text += cells[i].len;
            owed = 0;
        }
        owed += GAP + (right ? 0 : padding);
    }
    ice_buf_putc(&self->scratch, '\n');
    return text;
}

static void put_rule(page *self)
{
    for (size_t i = 0; i < self->schema->field_count; i++) {
        put_repeated(&self->scratch, ' ', i ? GAP : 0);
        put_repeated(&self->scratch, '-', self->widths[i]);
    }
    ice_buf_putc(&self->scratch, '\n');
}

static ice_status write_page(page *self, const ice_print_options *options, ice_error *err)
{
    const uint8_t *text = self->text.data;

    self->scratch.len = 0;
    for (size_t at = 0; at < self->cells.count; at += self->schema->field_count) {
        text = put_line(self, &self->cells.items[at], text);
        if (self->has_header)
            put_rule(self);
        self->has_header = false;
    }
    self->cells.count = self->text.len = 0;
    ICE_CHECK(ice_buf_check(&self->scratch, err));
    return self->scratch.len ? options->write(options->context, ice_buf_slice(&self->scratch), err)
                             : ICE_OK;
}

ice_status ice_print_table(int64_t *count, ice_runtime *runtime, ice_source *source,
                           const ice_print_options *options, ice_error *err)
{
    const size_t columns = source->schema->field_count;
    page self = {.schema = source->schema,
                 .widths = calloc(columns + 1, sizeof(size_t)),
                 .has_header = !options->no_header};
    ice_batch batch = {0};
    ice_status rc;

    ICE_TRY_ALLOC(self.widths);
    ICE_TRY(ice_column_init(&batch, source->schema, err));
    for (size_t i = 0; self.has_header && i < columns; i++)
        ICE_TRY(add_cell(&self, i, ice_slice_of(source->schema->fields[i].name), err));
    do {
        ICE_TRY(ice_runtime_check(runtime, err));
        ICE_TRY(ice_source_next(&batch, source, err));
        ICE_TRY(add_batch(&self, &batch, options->zone, err));
        *count += (int64_t)batch.length;
        if (!batch.length || self.cells.count >= PAGE_ROWS * columns || self.text.len >= PAGE_BYTES)
            ICE_TRY(write_page(&self, options, err));
    } while (batch.length);
done:
    ice_column_clear(&batch);
    ice_buf_clear(&self.text);
    ice_buf_clear(&self.scratch);
    ICE_VEC_CLEAR(&self.cells);
    free(self.widths);
    return rc;
}
