#include "column/arrow.h"

#include <stdlib.h>

#include "column/text.h"

#define VIEW_BYTES 16
#define VIEW_INLINE_BYTES 12

typedef enum storage {
    STORED_AS_NOTHING,
    STORED_AS_BITS,
    STORED_SIGNED,
    STORED_UNSIGNED,
    STORED_REAL,
    STORED_FIXED, /* `width` bytes, or list elements, for each row */
    STORED_BY_OFFSETS,
    STORED_BY_VIEWS,
} storage;

/* How one of Arrow's formats is read. */
typedef struct layout {
    const char *format; /* a prefix, if it ends with a colon */
    ice_type_kind kind;
    storage stored;
    int width;      /* of a value or an offset */
    int64_t factor; /* to Iceberg's unit, a divisor if negative; 0 if that is the same */
} layout;

static const layout layouts[] = {
    {"n", ICE_TYPE_UNKNOWN, STORED_AS_NOTHING, 0, 0},
    {"b", ICE_TYPE_BOOLEAN, STORED_AS_BITS, 0, 0},
    {"c", ICE_TYPE_INT, STORED_SIGNED, 1, 0},
    {"C", ICE_TYPE_INT, STORED_UNSIGNED, 1, 0},
    {"s", ICE_TYPE_INT, STORED_SIGNED, 2, 0},
    {"S", ICE_TYPE_INT, STORED_UNSIGNED, 2, 0},
    {"i", ICE_TYPE_INT, STORED_SIGNED, 4, 0},
    {"I", ICE_TYPE_LONG, STORED_UNSIGNED, 4, 0},
    {"l", ICE_TYPE_LONG, STORED_SIGNED, 8, 0},
    {"L", ICE_TYPE_DECIMAL, STORED_UNSIGNED, 8, 0},
    {"f", ICE_TYPE_FLOAT, STORED_REAL, 4, 0},
    {"g", ICE_TYPE_DOUBLE, STORED_REAL, 8, 0},
    {"d:", ICE_TYPE_DECIMAL, STORED_SIGNED, 16, 0},
    {"tdD", ICE_TYPE_DATE, STORED_SIGNED, 4, 0},
    {"tdm", ICE_TYPE_DATE, STORED_SIGNED, 8, -ICE_MILLIS_PER_DAY},
    {"tts", ICE_TYPE_TIME, STORED_SIGNED, 4, 1000000},
    {"ttm", ICE_TYPE_TIME, STORED_SIGNED, 4, 1000},
    {"ttu", ICE_TYPE_TIME, STORED_SIGNED, 8, 0},
    {"ttn", ICE_TYPE_TIME, STORED_SIGNED, 8, -1000},
    {"tss:", ICE_TYPE_TIMESTAMP, STORED_SIGNED, 8, 1000000},
    {"tsm:", ICE_TYPE_TIMESTAMP, STORED_SIGNED, 8, 1000},
    {"tsu:", ICE_TYPE_TIMESTAMP, STORED_SIGNED, 8, 0},
    {"tsn:", ICE_TYPE_TIMESTAMP_NS, STORED_SIGNED, 8, 0},
    {"u", ICE_TYPE_STRING, STORED_BY_OFFSETS, 4, 0},
    {"U", ICE_TYPE_STRING, STORED_BY_OFFSETS, 8, 0},
    {"vu", ICE_TYPE_STRING, STORED_BY_VIEWS, 0, 0},
    {"z", ICE_TYPE_BINARY, STORED_BY_OFFSETS, 4, 0},
    {"Z", ICE_TYPE_BINARY, STORED_BY_OFFSETS, 8, 0},
    {"vz", ICE_TYPE_BINARY, STORED_BY_VIEWS, 0, 0},
    {"w:", ICE_TYPE_FIXED, STORED_FIXED, 0, 0},
    {"+s", ICE_TYPE_STRUCT, STORED_AS_NOTHING, 0, 0},
    {"+l", ICE_TYPE_LIST, STORED_BY_OFFSETS, 4, 0},
    {"+L", ICE_TYPE_LIST, STORED_BY_OFFSETS, 8, 0},
    {"+w:", ICE_TYPE_LIST, STORED_FIXED, 0, 0},
    {"+m", ICE_TYPE_MAP, STORED_BY_OFFSETS, 4, 0},
};

/* A field of the stream. Its children have consecutive ids. */
typedef struct node {
    layout layout;
    layout indexes; /* into a dictionary, if `format` is set */
    const ice_type *type;
    struct node *children;
} node;

struct ice_arrow_reader {
    struct ArrowArrayStream *stream;
    node root;
    int32_t last_id;
    struct ArrowArray array;
    int64_t next_row; /* of `array` */
    bool ended;
    ice_arena arena;
};

/* Schemas. */

static bool find_layout(layout *out, const char *format)
{
    for (size_t i = 0; i < ICE_COUNT(layouts); i++) {
        const char *known = layouts[i].format;
        if (ice_ends_with(known, ":") ? ice_starts_with(format, known) : !strcmp(format, known)) {
            *out = layouts[i];
            return true;
        }
    }
    return false;
}

/* Reads the numbers or the zone after a format's colon; false if Iceberg has no such type. */
static bool read_parameters(ice_type *type, layout *read, const char *format)
{
    char *at = (char *)format + strlen(read->format);

    *type = (ice_type){.kind = read->kind};
    if (ice_type_is_timestamp(type) && *at)
        type->kind = ice_type_has_nanos(type) ? ICE_TYPE_TIMESTAMPTZ_NS : ICE_TYPE_TIMESTAMPTZ;
    if (read->stored == STORED_FIXED) {
        read->width = (int)strtol(at, NULL, 10);
        type->length = type->kind == ICE_TYPE_FIXED ? read->width : 0;
        return read->width > 0;
    }
    if (type->kind != ICE_TYPE_DECIMAL)
        return true;
    type->precision = *at ? (int)strtol(at, &at, 10) : 20;
    type->scale = *at ? (int)strtol(at + 1, &at, 10) : 0;
    if (*at)
        read->width = (int)strtol(at + 1, NULL, 10) / 8;
    return type->precision <= 38 && type->scale >= 0 && type->scale <= type->precision &&
           read->width <= 16;
}

static ice_status read_schema(node *out, ice_arrow_reader *reader, const struct ArrowSchema *schema,
                              int depth, ice_error *err)
{
    ice_type *type = ICE_ARENA_NEW(&reader->arena, ice_type, 1);

    ICE_CHECK_ALLOC(type);
    if (schema->dictionary && find_layout(&out->indexes, schema->format))
        schema = schema->dictionary;
    if (schema->dictionary || depth > ICE_TYPE_MAX_DEPTH ||
        !find_layout(&out->layout, schema->format) ||
        !read_parameters(type, &out->layout, schema->format))
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "Arrow's format '%s' has no Iceberg type here; cast it first",
                             ice_text_excerpt(ice_slice_of(schema->format)).text);
    if (type->kind == ICE_TYPE_MAP)
        schema = schema->children[0];

    size_t count = (size_t)schema->n_children;
    ice_field *fields = ICE_ARENA_NEW(&reader->arena, ice_field, count);
    out->children = ICE_ARENA_NEW(&reader->arena, node, count);
    ICE_CHECK_ALLOC(fields && out->children);
    for (size_t i = 0; i < count; i++)
        fields[i].id = ++reader->last_id;
    for (size_t i = 0; i < count; i++) {
        const char *name = schema->children[i]->name;
        ICE_CHECK_ALLOC(fields[i].name = ice_arena_strdup(&reader->arena, name ? name : ""));
        ice_status rc = read_schema(&out->children[i], reader, schema->children[i], depth + 1, err);
        if (rc != ICE_OK)
            ice_error_prefix(err, "%s", fields[i].name);
        ICE_CHECK(rc);
        fields[i].type = out->children[i].type;
    }
    type->fields = fields;
    type->field_count = count;
    out->type = type;
    return ICE_OK;
}

/* Values. Positions include their array's offset. */

static bool bit_at(const void *bits, int64_t at)
{
    return ((const uint8_t *)bits)[at / 8] >> at % 8 & 1;
}

static bool is_null(const struct ArrowArray *array, int64_t at)
{
    return !array->n_buffers ||
           (array->null_count && array->buffers[0] && !bit_at(array->buffers[0], at));
}

static ice_int128 integer_at(const layout *read, const struct ArrowArray *array, int64_t at)
{
    const void *values = array->buffers[1];
    bool is_signed = read->stored != STORED_UNSIGNED;
    ice_int128 wide;

    switch (read->width) {
    case 1:
        return is_signed ? ((const int8_t *)values)[at] : ((const uint8_t *)values)[at];
    case 2:
        return is_signed ? ((const int16_t *)values)[at] : ((const uint16_t *)values)[at];
    case 4:
        return is_signed ? (int64_t)((const int32_t *)values)[at] : ((const uint32_t *)values)[at];
    case 8:
        return is_signed ? (ice_int128)((const int64_t *)values)[at]
                         : ((const uint64_t *)values)[at];
    default:
        memcpy(&wide, (const uint8_t *)values + at * read->width, sizeof(wide));
        return wide;
    }
}

static int64_t offset_at(const layout *read, const struct ArrowArray *array, int64_t at)
{
    if (read->stored == STORED_FIXED)
        return at * read->width;
    return read->width == 4 ? ((const int32_t *)array->buffers[1])[at]
                            : ((const int64_t *)array->buffers[1])[at];
}

static ice_slice bytes_at(const layout *read, const struct ArrowArray *array, int64_t at)
{
    if (read->stored != STORED_BY_VIEWS) {
        const uint8_t *data = array->buffers[array->n_buffers - 1];
        int64_t start = offset_at(read, array, at);
        size_t len = (size_t)(offset_at(read, array, at + 1) - start);
        return len ? (ice_slice){data + start, len} : ice_slice_of("");
    }
    const uint8_t *view = (const uint8_t *)array->buffers[1] + at * VIEW_BYTES;
    int32_t words[4]; /* length, prefix, buffer and offset */
    memcpy(words, view, sizeof(words));
    if (words[0] <= VIEW_INLINE_BYTES)
        return (ice_slice){view + sizeof(words[0]), (size_t)words[0]};
    return (ice_slice){(const uint8_t *)array->buffers[2 + words[2]] + words[3], (size_t)words[0]};
}

static ice_status append_value(ice_column *column, const layout *read,
                               const struct ArrowArray *array, int64_t at, ice_error *err)
{
    ice_value value = {0};

    if (read->stored == STORED_AS_BITS) {
        value.integer = bit_at(array->buffers[1], at);
    } else if (read->stored == STORED_REAL) {
        value.real = read->width == 4 ? ((const float *)array->buffers[1])[at]
                                      : ((const double *)array->buffers[1])[at];
    } else if (read->stored >= STORED_FIXED) {
        value.bytes = bytes_at(read, array, at);
    } else if (read->kind == ICE_TYPE_DECIMAL) {
        value.decimal = integer_at(read, array, at);
    } else {
        int64_t number = (int64_t)integer_at(read, array, at);
        value.integer = read->factor < 0 ? number / -read->factor : number;
        if (read->factor < 0
                ? number % read->factor != 0
                : read->factor && __builtin_mul_overflow(number, read->factor, &value.integer))
            return ice_error_set(err, ICE_BAD_VALUE, "a value does not fit %s exactly",
                                 ice_type_name(column->type).text);
    }
    return ice_column_append(column, &value, err);
}

static ice_status append_rows(ice_column *column, const node *from, const struct ArrowArray *array,
                              int64_t first, int64_t count, ice_error *err);

static ice_status append_children(ice_column *column, const node *from,
                                  const struct ArrowArray *array, int64_t first, int64_t count,
                                  ice_error *err)
{
    const ice_type *stored = from->type;

    for (size_t i = 0; i < column->type->field_count; i++) {
        const ice_field *field = &column->type->fields[i];
        size_t source = stored->field_count ? (size_t)(field->id - stored->fields[0].id) : 0;
        ice_status rc = source < stored->field_count
                            ? append_rows(&column->children[i], &from->children[source],
                                          array->children[source], first, count, err)
                            : ice_column_append_nulls(&column->children[i], (size_t)count, err);
        if (rc != ICE_OK)
            ice_error_prefix(err, "%s", field->name);
        ICE_CHECK(rc);
    }
    return ICE_OK;
}

/* Sets the last rows' offsets, and gives the range of bytes or items that they span. */
static ice_status copy_offsets(int64_t *start, int64_t *len, ice_column *column, const layout *read,
                               const struct ArrowArray *array, int64_t at, int64_t count,
                               ice_error *err)
{
    uint32_t *offsets = ice_column_offsets(column) + column->length - count;
    int64_t base = offsets[0], end = *start = offset_at(read, array, at);
    bool ascends = true;

    for (int64_t i = 1; i <= count; i++) {
        int64_t next = offset_at(read, array, at + i);
        ascends &= next >= end;
        end = next;
        offsets[i] = (uint32_t)(base + end - *start);
    }
    *len = end - *start;
    if (!ascends)
        return ice_error_set(err, ICE_INVALID, "its Arrow offsets do not ascend");
    if (*len > (int64_t)ICE_COLUMN_MAX - base)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "one batch of a column would pass the limit of %zu values or bytes",
                             ICE_COLUMN_MAX);
    return ICE_OK;
}

static ice_status grow_without_nulls(ice_column *column, size_t count, ice_error *err)
{
    ICE_CHECK(ice_column_grow(column, count, err));
    if (!column->null_count)
        return ICE_OK;
    uint8_t *flags = ice_buf_reserve(&column->valid, count);
    ICE_CHECK_ALLOC(flags);
    memset(flags, 1, count);
    column->valid.len += count;
    return ICE_OK;
}

/* Whether Arrow's bytes for a value are just the column's. */
static bool is_stored_alike(const layout *read, const ice_type *type)
{
    return read->stored >= STORED_SIGNED && read->stored <= STORED_FIXED &&
           read->stored != STORED_UNSIGNED && !read->factor && read->width &&
           (size_t)read->width == ice_column_width(type);
}

/* Rows of which none is null. */
static ice_status append_run(ice_column *column, const node *from, const struct ArrowArray *array,
                             int64_t at, int64_t count, ice_error *err)
{
    const layout *read = &from->layout;
    bool nested = ice_type_is_nested(from->type), alike = is_stored_alike(read, column->type);
    int64_t start = at, len = count;

    if (!nested && !alike && read->stored != STORED_BY_OFFSETS) {
        for (int64_t i = 0; i < count; i++)
            ICE_CHECK(append_value(column, read, array, at + i, err));
        return ICE_OK;
    }
    ICE_CHECK(grow_without_nulls(column, (size_t)count, err));
    if (alike) {
        size_t size = (size_t)(count * read->width);
        memcpy(column->values.data + column->values.len - size,
               (const uint8_t *)array->buffers[1] + at * read->width, size);
        return ICE_OK;
    }
    if (read->kind != ICE_TYPE_STRUCT)
        ICE_CHECK(copy_offsets(&start, &len, column, read, array, at, count, err));
    if (read->kind == ICE_TYPE_MAP) {
        array = array->children[0];
        start += array->offset;
    }
    if (nested)
        return append_children(column, from, array, start, len, err);
    if (len)
        ice_buf_append(&column->values, (const uint8_t *)array->buffers[2] + start, (size_t)len);
    return ice_buf_check(&column->values, err);
}

static ice_status append_rows(ice_column *column, const node *from, const struct ArrowArray *array,
                              int64_t first, int64_t count, ice_error *err)
{
    if (from->layout.kind == ICE_TYPE_UNKNOWN)
        return ice_column_append_nulls(column, (size_t)count, err);
    for (int64_t row = array->offset + first, end = row + count, run; row < end; row += run) {
        const struct ArrowArray *values = array;
        int64_t at = row;
        bool null = is_null(array, row);
        run = 1;
        if (from->indexes.format && !null) {
            values = array->dictionary;
            at = values->offset + (int64_t)integer_at(&from->indexes, array, row);
            null = is_null(values, at);
        } else if (!array->null_count && !null) {
            run = end - row;
        } else {
            while (row + run < end && is_null(array, row + run) == null)
                run++;
        }
        ICE_CHECK(null ? ice_column_append_nulls(column, (size_t)run, err)
                       : append_run(column, from, values, at, run, err));
    }
    return ICE_OK;
}

/* The stream. */

static ice_status stream_failed(struct ArrowArrayStream *stream, int code, ice_error *err)
{
    const char *message = stream->get_last_error(stream);
    return ice_error_set(err, ICE_IO, "%s", message && *message ? message : strerror(code));
}

ice_status ice_arrow_reader_open(ice_arrow_reader **out, struct ArrowArrayStream *stream,
                                 ice_error *err)
{
    ice_arrow_reader *reader = calloc(1, sizeof(*reader));
    struct ArrowSchema schema = {0};
    ice_status rc;

    *out = NULL;
    ICE_TRY_ALLOC(reader);
    reader->stream = stream;
    int code = stream->get_schema(stream, &schema);
    if (code)
        ICE_TRY(stream_failed(stream, code, err));
    ICE_TRY(read_schema(&reader->root, reader, &schema, 0, err));
    if (reader->root.type->kind != ICE_TYPE_STRUCT)
        ICE_FAIL(ICE_INVALID, "an Arrow stream of rows must have a struct as its schema");
    *out = reader;
    reader = NULL;
done:
    if (schema.release)
        schema.release(&schema);
    ice_arrow_reader_free(reader);
    return rc;
}

const ice_type *ice_arrow_reader_schema(const ice_arrow_reader *reader)
{
    return reader->root.type;
}

static void release_array(ice_arrow_reader *reader)
{
    if (reader->array.release)
        reader->array.release(&reader->array);
    reader->array = (struct ArrowArray){0};
    reader->next_row = 0;
}

ice_status ice_arrow_reader_next(ice_batch *batch, ice_arrow_reader *reader, ice_error *err)
{
    struct ArrowArray *array = &reader->array;

    ice_column_reset(batch);
    while (!reader->ended && reader->next_row == array->length) {
        release_array(reader);
        int code = reader->stream->get_next(reader->stream, array);
        reader->ended = code || !array->release;
        if (code)
            return stream_failed(reader->stream, code, err);
    }
    if (reader->ended)
        return ICE_OK;
    int64_t first = reader->next_row;
    int64_t count = ICE_MIN(array->length - first, ICE_BATCH_ROWS);
    reader->next_row += count;
    batch->length = (size_t)count;
    return append_children(batch, &reader->root, array, array->offset + first, count, err);
}

void ice_arrow_reader_free(ice_arrow_reader *reader)
{
    if (!reader)
        return;
    release_array(reader);
    ice_arena_clear(&reader->arena);
    free(reader);
}
