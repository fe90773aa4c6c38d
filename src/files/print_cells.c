#include "files/print_cells.h"

#include <math.h>
#include <stdlib.h>

#include "base/quote.h"
#include "column/text_column.h"
#include "column/text_number.h"
#include "column/text_time.h"

/* Short texts are copied as one block of this size, for which all buffers have room. */
#define SHORT_COPY 32

/* Rows go in blocks whose cells stay in the processor's cache. */
#define BLOCK_CELLS 8192
#define LEAST_BLOCK_ROWS 32

/* No more of a dictionary's texts are kept from one block to the next. */
#define MOST_KEPT_BYTES ((size_t)4 << 20)

typedef struct cell {
    uint32_t start;
    uint32_t len;
} cell;

/* What joining needs of a column, small enough for hundreds to stay in the nearest cache. */
typedef struct column_view {
    const cell *cells;
    const uint8_t *texts;
    const uint8_t *label;
    uint32_t label_len;
    uint8_t label_start;
} column_view;

/* The texts of one column, or of one within it. Within a column, all is JSON. */
typedef struct node {
    ice_print_format format;
    const ice_zone *zone;
    ice_buf label; /* what comes before each text */
    ice_buf texts;
    ice_buf cells; /* of the block's rows */
    size_t cell_bytes;
    uint64_t serial;
    ice_buf entry_cells; /* of the dictionary last seen; a length of 0 until an entry is used */
    struct node *children;
    column_view *views;
    size_t child_count;
    ice_buf close; /* what comes after the children */
    ice_buf json;  /* for CSV: the texts before they are quoted */
} node;

struct ice_line_maker {
    node root;
};

static bool is_json(const node *self)
{
    return self->format == ICE_PRINT_JSON || self->format == ICE_PRINT_JSONL;
}

static cell *cells_in(const ice_buf *buf)
{
    return (cell *)(void *)buf->data;
}

static inline uint8_t *copy_padded(uint8_t *to, const uint8_t *text, size_t len)
{
    if (len <= SHORT_COPY)
        memcpy(to, text, SHORT_COPY);
    else
        memcpy(to, text, len);
    return to + len;
}

static bool needs_quotes(ice_slice text)
{
    uint8_t found = !text.len || text.data[0] == ' ' || text.data[text.len - 1] == ' ';

    for (size_t first = 0; !found && first < text.len; first += 128) {
        for (size_t i = first, end = ICE_MIN(first + 128, text.len); i < end; i++) {
            uint8_t byte = text.data[i];
            found |= (byte == ',') | (byte == '"') | (byte == '\n') | (byte == '\r');
        }
    }
    return found;
}

static void put_in_quotes(ice_buf *out, ice_slice text)
{
    const uint64_t low_bits = UINT64_MAX / 255 * 0x7f, all_quotes = UINT64_MAX / 255 * '"';
    uint8_t *to = ice_buf_reserve(out, 2 * text.len + 2);
    const uint8_t *at = text.data, *end = at + text.len;

    if (!to)
        return;
    *to++ = '"';
    /* Eight bytes are copied at once, and again one place on from each quote among them. */
    for (; end - at >= 16; at += 8, to += 8) {
        uint64_t word;
        memcpy(&word, at, sizeof(word));
        memcpy(to, &word, sizeof(word));
        word ^= all_quotes;
        for (uint64_t quotes = ~(((word & low_bits) + low_bits) | word | low_bits); quotes;
             quotes &= quotes - 1) {
            size_t place = (size_t)__builtin_ctzll(quotes) / 8;
            memcpy(++to + place, at + place, sizeof(word));
        }
    }
    for (; at < end; at++) {
        to[0] = to[1] = *at;
        to += 1 + (*at == '"');
    }
    *to++ = '"';
    out->len = (size_t)(to - out->data);
}

void ice_quote_csv(ice_buf *out, ice_slice text)
{
    if (needs_quotes(text))
        put_in_quotes(out, text);
    else
        ice_buf_append(out, text.data, text.len);
}

/* Any value, but no nested one in CSV. */
static cell make_cell(node *self, const ice_column *column, size_t row)
{
    const ice_type *type = column->type;
    size_t start = self->texts.len;

    if (self->format != ICE_PRINT_CSV) {
        ice_column_format(&self->texts, column, row,
                          is_json(self) ? ICE_TEXT_JSON : ICE_TEXT_SPARK_SQL, self->zone);
    } else if (!ice_column_is_null(column, row)) {
        ice_value value = ice_column_get(column, row);
        if (ice_type_is_bytes(type) && type->kind != ICE_TYPE_UUID)
            ice_quote_csv(&self->texts, value.bytes);
        else if (!value.is_null)
            ice_text_format_portable(&self->texts, type, &value, self->zone);
    }
    return (cell){(uint32_t)start, (uint32_t)(self->texts.len - start)};
}

static bool make_entry_cells(node *self, const ice_column *column, size_t first, size_t count)
{
    const uint32_t *indexes = ICE_COLUMN_VALUES(uint32_t, column) + first;
    size_t size = column->dictionary->entries.length * sizeof(cell);
    cell *restrict known = (cell *)(void *)ice_buf_reserve(&self->entry_cells, size);
    cell *restrict cells = cells_in(&self->cells);

    if (!known)
        return false;
    if (self->serial != column->dictionary->serial || self->texts.len > MOST_KEPT_BYTES) {
        memset(known, 0, size);
        self->texts.len = 0;
    }
    self->serial = column->dictionary->serial;
    for (size_t i = 0; i < count; i++) {
        if (!known[indexes[i]].len)
            known[indexes[i]] = make_cell(self, &column->dictionary->entries, indexes[i]);
        cells[i] = known[indexes[i]];
    }
    return true;
}

/* `write` moves `to` past the text of `row`, which is no longer than `room`. */
#define WRITE_CELLS(room, write)                                                                   \
    do {                                                                                           \
        uint8_t *base = ice_buf_reserve(&self->texts, count * (room)), *to = base;                 \
        for (size_t row = first; base && row < first + count; row++) {                             \
            uint8_t *start = to;                                                                   \
            write;                                                                                 \
            cells[row - first] = (cell){(uint32_t)(start - base), (uint32_t)(to - start)};         \
        }                                                                                          \
        self->texts.len = (size_t)(to - base);                                                     \
    } while (0)

/* Null rows get some text too. */
static void make_flat_cells(node *self, const ice_column *column, size_t first, size_t count)
{
    const ice_type *type = column->type;
    const void *values = column->values.data;
    cell *cells = cells_in(&self->cells);

    if (type->kind == ICE_TYPE_LONG) {
        WRITE_CELLS(ICE_INTEGER_ROOM, to = ice_integer_write(to, ((const int64_t *)values)[row]));
    } else if (type->kind == ICE_TYPE_INT) {
        WRITE_CELLS(ICE_INTEGER_ROOM, to = ice_integer_write(to, ((const int32_t *)values)[row]));
    } else if (ice_type_is_timestamp(type)) {
        ice_timestamp_writer writer = {type, self->zone,
                                       .portable = self->format != ICE_PRINT_SPARK_SQL};
        size_t quotes = is_json(self);
        WRITE_CELLS(ICE_TIMESTAMP_ROOM + 2, {
            *to = '"';
            to = ice_timestamp_write(to + quotes, &writer, ((const int64_t *)values)[row]);
            *to = '"';
            to += quotes;
        });
    } else {
        for (size_t row = first; row < first + count; row++) {
            size_t start = self->texts.len;
            if (type->kind == ICE_TYPE_DOUBLE && isfinite(((const double *)values)[row]))
                ice_real_format(&self->texts, ((const double *)values)[row], false);
            else if (type->kind == ICE_TYPE_STRING && self->format == ICE_PRINT_CSV)
                ice_quote_csv(&self->texts, ice_column_string(column, row));
            else
                make_cell(self, column, row);
            cells[row - first] = (cell){(uint32_t)start, (uint32_t)(self->texts.len - start)};
        }
    }
}

static bool make_cells(node *self, const ice_column *column, size_t first, size_t count);

/* Appends each row's children, between their labels, and notes where in `cells` if that is given.
 * A row of a list or map has many of them, with commas between. */
static bool join_children(ice_buf *out, cell *cells, node *self, const ice_column *column,
                          size_t first, size_t count)
{
    ice_type_kind kind = column->type->kind;
    const uint32_t *offsets = kind == ICE_TYPE_STRUCT ? NULL : ice_column_offsets(column) + first;
    size_t first_item = offsets ? offsets[0] : first,
           items = offsets ? offsets[count] - first_item : count;
    const column_view *views = self->views, *end = views + self->child_count;
    const ice_slice close = ice_buf_slice(&self->close);
    size_t size = count * (self->close.len + 1) + items + SHORT_COPY;

    for (size_t i = 0; i < self->child_count; i++) {
        node *child = &self->children[i];
        if (!make_cells(child, &column->children[i], first_item, items))
            return false;
        size += items * child->label.len + child->cell_bytes;
        self->views[i] =
            (column_view){cells_in(&child->cells), child->texts.data, child->label.data,
                          (uint32_t)child->label.len, child->label.len ? child->label.data[0] : 0};
    }
    uint8_t *base = ice_buf_reserve(out, size), *to = base;
    for (size_t row = 0, item = 0; base && row < count; row++) {
        uint8_t *start = to;
        if (offsets)
            *to++ = kind == ICE_TYPE_LIST ? '[' : '{';
        for (size_t last = offsets ? offsets[row + 1] - first_item : row + 1; item < last;) {
            for (const column_view *view = views; view < end; view++) {
                const column_view next = *view;
                cell text = next.cells[item];
                *to = next.label_start;
                to = next.label_len > 1 ? copy_padded(to, next.label, next.label_len)
                                        : to + next.label_len;
                to = copy_padded(to, next.texts + text.start, text.len);
            }
            if (++item < last)
                *to++ = ',';
        }
        to = copy_padded(to, close.data, close.len);
        if (cells)
            cells[row] = (cell){(uint32_t)(start - base), (uint32_t)(to - start)};
    }
    out->len += (size_t)(to - base);
    return base != NULL;
}

static bool make_nested_cells(node *self, const ice_column *column, size_t first, size_t count)
{
    ice_buf *json = is_json(self) ? &self->texts : &self->json;
    cell *cells = cells_in(&self->cells);

    json->len = 0;
    if (self->close.len) {
        if (!join_children(json, cells, self, column, first, count))
            return false;
    } else {
        for (size_t i = 0; i < count; i++) {
            size_t start = json->len;
            ice_column_format(json, column, first + i, ICE_TEXT_JSON, self->zone);
            cells[i] = (cell){(uint32_t)start, (uint32_t)(json->len - start)};
        }
    }
    if (json->failed || json->len > UINT32_MAX)
        return false;
    for (size_t i = 0; json != &self->texts && i < count; i++) {
        ice_slice text = {json->data + cells[i].start, cells[i].len};
        size_t start = self->texts.len;
        if (column->type->kind == ICE_TYPE_STRUCT && column->type->field_count > 0)
            put_in_quotes(&self->texts, text);
        else
            ice_quote_csv(&self->texts, text);
        cells[i] = (cell){(uint32_t)start, (uint32_t)(self->texts.len - start)};
    }
    return true;
}

/* False when memory runs out. */
static bool make_cells(node *self, const ice_column *column, size_t first, size_t count)
{
    cell *cells = (cell *)(void *)ice_buf_reserve(&self->cells, count * sizeof(cell));
    bool made = cells != NULL;

    if (!column->dictionary)
        self->serial = self->texts.len = 0;
    if (made && column->dictionary)
        made = make_entry_cells(self, column, first, count);
    else if (made && ice_type_is_nested(column->type) && self->format != ICE_PRINT_SPARK_SQL)
        made = make_nested_cells(self, column, first, count);
    else if (made)
        make_flat_cells(self, column, first, count);
    if (!made || self->texts.failed)
        return false;

    const uint8_t *valid = ice_column_valid(column);
    const uint8_t *null = valid ? memchr(valid + first, 0, count) : NULL;
    if (null) {
        cell text = make_cell(self, column, (size_t)(null - valid));
        for (size_t i = 0; i < count; i++) {
            uint32_t mask =
                0 - (uint32_t)valid[first + i]; /* nulls at random would defeat a branch */
            cells[i] = (cell){(cells[i].start & mask) | (text.start & ~mask),
                              (cells[i].len & mask) | (text.len & ~mask)};
        }
    }
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += cells[i].len;
    self->cell_bytes = bytes;
    return ice_buf_reserve(&self->texts, SHORT_COPY) && !self->texts.failed &&
           self->texts.len <= UINT32_MAX;
}

ice_status ice_lines_append(ice_buf *out, ice_line_maker *maker, const ice_batch *batch,
                            ice_error *err)
{
    size_t rows = ICE_MAX(BLOCK_CELLS / (batch->type->field_count + 1), LEAST_BLOCK_ROWS);

    for (size_t first = 0; first < batch->length; first += rows)
        ICE_CHECK_ALLOC(join_children(out, NULL, &maker->root, batch, first,
                                      ICE_MIN(rows, batch->length - first)));
    return ICE_OK;
}

static bool pad(ice_buf *text)
{
    return ice_buf_reserve(text, SHORT_COPY) && !text->failed;
}

static bool init_nested(node *self, const ice_type *type);

/* `open` comes before the first, and `close` after the last. */
static bool init_children(node *self, const ice_type *type, ice_print_format format,
                          const char *open, const char *close)
{
    self->children = calloc(type->field_count + 1, sizeof(node));
    self->views = calloc(type->field_count + 1, sizeof(column_view));
    if (!self->children || !self->views)
        return false;
    self->child_count = type->field_count;
    for (size_t i = 0; i < type->field_count; i++) {
        node *child = &self->children[i];
        *child = (node){format, .zone = self->zone};
        ice_buf_puts(&child->label, i == 0                          ? open
                                    : type->kind == ICE_TYPE_MAP    ? ":"
                                    : format == ICE_PRINT_SPARK_SQL ? "\t"
                                                                    : ",");
        if (type->kind == ICE_TYPE_STRUCT && is_json(child)) {
            ice_quote_json(&child->label, ice_slice_of(type->fields[i].name));
            ice_buf_putc(&child->label, ':');
        }
        if (!pad(&child->label) || !init_nested(child, type->fields[i].type))
            return false;
    }
    ice_buf_puts(&self->close, type->field_count ? "" : open);
    ice_buf_puts(&self->close, close);
    return pad(&self->close);
}

/* Leaves to ice_column_format() the maps whose keys need more quotes, and spark-sql's forms. */
static bool init_nested(node *self, const ice_type *type)
{
    if (!ice_type_is_nested(type) || self->format == ICE_PRINT_SPARK_SQL ||
        (type->kind == ICE_TYPE_MAP && (type->fields[0].type->kind != ICE_TYPE_STRING)))
        return true;
    return init_children(self, type, ICE_PRINT_JSON, type->kind == ICE_TYPE_STRUCT ? "{" : "",
                         type->kind == ICE_TYPE_LIST ? "]" : "}");
}

static void clear_node(node *self)
{
    ice_buf *buffers[] = {&self->label,       &self->texts, &self->cells,
                          &self->entry_cells, &self->close, &self->json};

    for (size_t i = 0; i < self->child_count; i++)
        clear_node(&self->children[i]);
    free(self->children);
    free(self->views);
    for (size_t i = 0; i < ICE_COUNT(buffers); i++)
        ice_buf_clear(buffers[i]);
}

void ice_line_maker_free(ice_line_maker *maker)
{
    if (maker)
        clear_node(&maker->root);
    free(maker);
}

ice_status ice_line_maker_new(ice_line_maker **out, const ice_type *schema, ice_print_format format,
                              const ice_zone *zone, ice_error *err)
{
    const char *open = format == ICE_PRINT_JSON ? ",\n  {" : format == ICE_PRINT_JSONL ? "{" : "";
    const char *close = format == ICE_PRINT_JSON ? "}" : format == ICE_PRINT_JSONL ? "}\n" : "\n";

    ICE_CHECK_ALLOC(*out = calloc(1, sizeof(**out)));
    (*out)->root.zone = zone;
    if (init_children(&(*out)->root, schema, format, open, close))
        return ICE_OK;
    ice_line_maker_free(*out);
    *out = NULL;
    return ice_error_no_memory(err);
}
