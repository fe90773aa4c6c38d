/* Each type has a loop for values in their plainest form. Any other goes to ice_csv_parse(). */
#include "files/csv/decode.h"

#include "base/vectorize.h"
#include "files/csv/quick.h"

#define COPY_BYTES 32

typedef struct decoder {
    const ice_csv_chunk *chunk;
    const ice_csv_notation *notation;
    size_t row_limit; /* the first row that is known to be bad */
    ice_buf scratch;
    bool text_checked;
    bool text_valid;
    month_cache months;

    /* The column in hand. */
    size_t source;
    ice_column *column;
    bool required;
} decoder;

static ice_status read_slowly(ice_value *out, ice_text_scratch *room, decoder *self, size_t row,
                              ice_error *err)
{
    const ice_type *type = self->column->type;
    bool is_text = type->kind == ICE_TYPE_STRING || type->kind == ICE_TYPE_BINARY;
    ice_csv_field field;

    *out = ICE_NULL_VALUE;
    ice_status rc = ice_csv_read_cell(&field, &self->scratch, self->chunk, row, self->source, err);
    if (rc == ICE_OK) {
        if (!ice_csv_is_null(&field, is_text, self->notation))
            rc = ice_csv_parse(out, room, type, field.text, self->notation, err);
        else if (self->required)
            rc = ice_error_set(err, ICE_BAD_VALUE, "the column is required, but has no value");
        if (rc != ICE_OK)
            ice_csv_blame(err, self->chunk, row, self->source);
    }
    if (rc != ICE_OK)
        self->row_limit = row;
    return rc;
}

static ice_status decode_slowly(decoder *self, ice_error *err)
{
    ice_column_reset(self->column);
    for (size_t row = 0; row < self->row_limit; row++) {
        ice_text_scratch room;
        ice_value value;
        ICE_CHECK(read_slowly(&value, &room, self, row, err));
        ICE_CHECK(ice_column_append(self->column, &value, err));
    }
    return ICE_OK;
}

INLINE void set_null(ice_column *column, size_t row)
{
    column->valid.data[row] = 0;
    column->null_count++;
}

/* Only the `last` column can have a line's ending to take off. */
INLINE ice_slice cell_of(const uint8_t *text, const uint32_t *starts, size_t field, bool last)
{
    return last ? ice_csv_raw(text, starts, field)
                : (ice_slice){text + starts[field], starts[field + 1] - starts[field] - 1};
}

/* Loops. Each is compiled once for each `kind`. */

INLINE bool read_quickly(ice_value *out, ice_slice text, ice_type_kind kind, decoder *self)
{
    const ice_type *type = self->column->type;

    switch (kind) {
    case ICE_TYPE_BOOLEAN:
        return quick_boolean(&out->integer, text);
    case ICE_TYPE_INT:
        return quick_integer(&out->integer, text) && out->integer == (int32_t)out->integer;
    case ICE_TYPE_LONG:
        return quick_integer(&out->integer, text);
    case ICE_TYPE_FLOAT:
        return ice_real_parse(&out->real, text, true) == ICE_PARSED_EXACTLY;
    case ICE_TYPE_DOUBLE:
        return quick_double(&out->real, text);
    case ICE_TYPE_DECIMAL:
        return quick_decimal(&out->decimal, text, type->precision, type->scale);
    case ICE_TYPE_DATE:
        return text.len == DATE_BYTES && quick_date(&out->integer, &self->months, text.data);
    default:
        return quick_timestamp(&out->integer, &self->months, text, kind == ICE_TYPE_TIMESTAMPTZ,
                               self->notation->zone);
    }
}

INLINE void store(void *values, size_t row, const ice_value *value, ice_type_kind kind)
{
    if (kind == ICE_TYPE_BOOLEAN)
        ((uint8_t *)values)[row] = value->integer != 0;
    else if (kind == ICE_TYPE_INT || kind == ICE_TYPE_DATE)
        ((int32_t *)values)[row] = (int32_t)value->integer;
    else if (kind == ICE_TYPE_FLOAT)
        ((float *)values)[row] = (float)value->real;
    else if (kind == ICE_TYPE_DOUBLE)
        ((double *)values)[row] = value->real;
    else if (kind == ICE_TYPE_DECIMAL)
        ((ice_int128 *)values)[row] = value->decimal;
    else
        ((int64_t *)values)[row] = value->integer;
}

INLINE ice_status decode_fixed(decoder *self, ice_type_kind kind, ice_error *err)
{
    const uint8_t *text = self->chunk->text.data;
    const uint32_t *starts = self->chunk->index.starts + self->source;
    const uint32_t *rows = self->chunk->rows;
    const size_t count = self->row_limit;
    const bool last = self->source + 1 == self->chunk->layout->column_count;

    ICE_CHECK(ice_column_prepare(self->column, count, NULL, err));
    void *values = self->column->values.data;
    for (size_t row = 0; row < count; row++) {
        ice_slice raw = cell_of(text, starts, rows[row], last);
        ice_value quick;
        if (raw.data[0] == '"' && raw.data[raw.len - 1] == '"')
            raw = (ice_slice){raw.data + 1, raw.len - 2};
        if (__builtin_expect(raw.len && read_quickly(&quick, raw, kind, self), 1)) {
            store(values, row, &quick, kind);
            continue;
        }
        ice_value value = {.decimal = 0, .is_null = true};
        if (raw.len || self->required)
            ICE_CHECK(read_slowly(&value, &(ice_text_scratch){{0}}, self, row, err));
        if (value.is_null) {
            value.decimal = 0;
            set_null(self->column, row);
        }
        store(values, row, &value, kind);
    }
    return ICE_OK;
}

INLINE size_t raw_bytes(const decoder *self)
{
    const uint32_t *starts = self->chunk->index.starts + self->source;
    size_t bytes = 0;

    for (size_t row = 0; row < self->row_limit; row++)
        bytes += starts[self->chunk->rows[row] + 1] - starts[self->chunk->rows[row]];
    return bytes;
}

/* Copies whole blocks, so it overruns both sides. */
INLINE void copy_text(uint8_t *to, ice_slice text)
{
    size_t at = 0;
    do
        memcpy(to + at, text.data + at, COPY_BYTES);
    while ((at += COPY_BYTES) < text.len);
}

INLINE ice_status decode_strings(decoder *self, ice_error *err)
{
    const ice_csv_dialect *dialect = &self->chunk->layout->dialect;
    const bool plain = !dialect->padded && !dialect->backslash && !self->notation->nulls.count;
    const bool bare_is_null = !self->required && self->notation->empty != ICE_EMPTY_IS_STRING;
    const uint8_t *text = self->chunk->text.data;
    const uint32_t *starts = self->chunk->index.starts + self->source;
    const uint32_t *rows = self->chunk->rows;
    const size_t count = self->row_limit;
    const bool last = self->source + 1 == self->chunk->layout->column_count;
    ice_column *column = self->column;
    size_t len = 0;

    ICE_CHECK(ice_column_prepare(column, count, NULL, err));
    uint32_t *ends = ice_column_offsets(column) + 1;
    uint8_t *bytes = ice_buf_reserve(&column->values, raw_bytes(self) + COPY_BYTES);
    ICE_CHECK_ALLOC(bytes);
    for (size_t row = 0; row < count; ends[row++] = (uint32_t)len) {
        ice_slice raw = cell_of(text, starts, rows[row], last);
        bool ready = plain && raw.len;
        if (raw.data[0] == '"') {
            ready = plain && raw.len > 2 &&
                    memchr(raw.data + 1, '"', raw.len) == raw.data + raw.len - 1;
            raw = (ice_slice){raw.data + 1, raw.len - 2};
        } else if (!raw.len && bare_is_null) {
            set_null(column, row);
            continue;
        }
        if (__builtin_expect(!ready, 0)) {
            ice_value value;
            ICE_CHECK(read_slowly(&value, &(ice_text_scratch){{0}}, self, row, err));
            if (value.is_null) {
                set_null(column, row);
                continue;
            }
            raw = value.bytes;
        }
        copy_text(bytes + len, raw);
        len += raw.len;
    }
    column->values.len = len;
    return ICE_OK;
}

static bool is_utf8(decoder *self)
{
    if (!self->text_checked)
        self->text_valid =
            ice_utf8_valid_prefix(ice_buf_slice(&self->chunk->text)) == self->chunk->text.len;
    self->text_checked = true;
    return self->text_valid;
}

/* Whether the options give some plain value another meaning, as --null -1 does. */
static bool has_own_notation(const ice_csv_notation *notation, const ice_type *type)
{
    bool is_moment = type->kind >= ICE_TYPE_DATE;

    for (size_t i = 0; i < notation->nulls.count; i++) {
        ice_slice text = ice_slice_of(notation->nulls.items[i]);
        ice_value value;
        if (ice_text_parse(&value, &(ice_text_scratch){{0}}, type, text, NULL))
            return true;
    }
    return is_moment ? notation->date_format != NULL : notation->decimal_mark == ',';
}

ICE_VECTORIZED static ice_status decode_column(decoder *self, ice_error *err)
{
    const ice_type *type = self->column->type;

    if (type->kind == ICE_TYPE_BINARY || (type->kind == ICE_TYPE_STRING && is_utf8(self)))
        return decode_strings(self, err);
    switch (has_own_notation(self->notation, type) ? ICE_TYPE_UNKNOWN : type->kind) {
    case ICE_TYPE_BOOLEAN:
        return decode_fixed(self, ICE_TYPE_BOOLEAN, err);
    case ICE_TYPE_INT:
        return decode_fixed(self, ICE_TYPE_INT, err);
    case ICE_TYPE_LONG:
        return decode_fixed(self, ICE_TYPE_LONG, err);
    case ICE_TYPE_FLOAT:
        return decode_fixed(self, ICE_TYPE_FLOAT, err);
    case ICE_TYPE_DOUBLE:
        return decode_fixed(self, ICE_TYPE_DOUBLE, err);
    case ICE_TYPE_DECIMAL:
        return decode_fixed(self, ICE_TYPE_DECIMAL, err);
    case ICE_TYPE_DATE:
        return decode_fixed(self, ICE_TYPE_DATE, err);
    case ICE_TYPE_TIMESTAMP:
        return decode_fixed(self, ICE_TYPE_TIMESTAMP, err);
    case ICE_TYPE_TIMESTAMPTZ:
        return decode_fixed(self, ICE_TYPE_TIMESTAMPTZ, err);
    default:
        return decode_slowly(self, err);
    }
}

ice_status ice_csv_decode(ice_batch *batch, const ice_csv_chunk *chunk, const int64_t *targets,
                          const ice_csv_notation *notation, ice_error *err)
{
    decoder self = {.chunk = chunk, .notation = notation, .row_limit = chunk->row_count};
    ice_status first = ICE_OK;

    /* After a bad value, later columns still look at the rows above it. */
    for (; self.source < chunk->layout->column_count; self.source++) {
        int64_t target = targets[self.source];
        if (target < 0)
            continue;
        self.column = &batch->children[target];
        self.required = batch->type->fields[target].required;
        ice_status rc = decode_column(&self, err);
        if (rc != ICE_OK)
            first = rc;
    }
    ice_buf_clear(&self.scratch);
    return first;
}
