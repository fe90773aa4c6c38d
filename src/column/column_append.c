/* Adding rows to columns. */
#include "column/column.h"

#include <stdlib.h>

/* Short strings are copied as one block of this size where both sides have the room. */
#define SHORT_COPY 32

static bool uses_offsets(const ice_column *column)
{
    return !column->dictionary && ice_column_has_offsets(column->type);
}

static size_t stored_width(const ice_column *column)
{
    return column->dictionary ? sizeof(uint32_t) : ice_column_width(column->type);
}

static ice_status check_size(size_t size, ice_error *err)
{
    if (size > ICE_COLUMN_MAX)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "one batch of a column would pass the limit of %zu values or bytes",
                             ICE_COLUMN_MAX);
    return ICE_OK;
}

ice_status ice_column_grow(ice_column *column, size_t count, ice_error *err)
{
    bool offsets = uses_offsets(column);
    ice_buf *buf = offsets ? &column->offsets : &column->values;
    size_t width = offsets ? sizeof(uint32_t) : stored_width(column);

    ICE_CHECK(check_size(ICE_MAX(count, column->length + count), err));
    buf->len = (column->length + offsets) * width;
    ICE_CHECK_ALLOC(ice_buf_reserve(buf, count * width));
    buf->len += count * width;
    column->length += count;
    return ICE_OK;
}

/* Room for the flags of the last `count` rows, with those before them made meaningful. */
static uint8_t *open_flags(ice_column *column, size_t count)
{
    size_t before = column->length - count;

    column->valid.len = column->null_count ? before : 0;
    if (!ice_buf_reserve(&column->valid, column->length - column->valid.len))
        return NULL;
    if (!column->null_count)
        memset(column->valid.data, 1, before);
    column->valid.len = column->length;
    return column->valid.data + before;
}

static ice_status flag_last_rows(ice_column *column, size_t count, bool valid, ice_error *err)
{
    if (valid && !column->null_count)
        return ICE_OK;
    uint8_t *flags = open_flags(column, count);
    ICE_CHECK_ALLOC(flags);
    memset(flags, valid, count);
    column->null_count += valid ? 0 : count;
    return ICE_OK;
}

static ice_status append_bytes(ice_column *column, ice_slice bytes, ice_error *err)
{
    ICE_CHECK(check_size(column->values.len + bytes.len, err));
    ice_buf_append(&column->values, bytes.data, bytes.len);
    return ice_buf_check(&column->values, err);
}

ice_status ice_column_append(ice_column *column, const ice_value *value, ice_error *err)
{
    if (value->is_null || column->type->kind == ICE_TYPE_UNKNOWN)
        return ice_column_append_nulls(column, 1, err);
    if (column->dictionary)
        ICE_CHECK(ice_column_flatten(column, err));

    size_t row = column->length;
    size_t width = ice_column_width(column->type);
    ICE_CHECK(ice_column_grow(column, 1, err));
    switch (column->type->kind) {
    case ICE_TYPE_BOOLEAN:
        column->values.data[row] = value->integer != 0;
        break;
    case ICE_TYPE_INT:
    case ICE_TYPE_DATE:
        ICE_COLUMN_VALUES(int32_t, column)[row] = (int32_t)value->integer;
        break;
    case ICE_TYPE_FLOAT:
        ICE_COLUMN_VALUES(float, column)[row] = (float)value->real;
        break;
    case ICE_TYPE_DOUBLE:
        ICE_COLUMN_VALUES(double, column)[row] = value->real;
        break;
    case ICE_TYPE_DECIMAL:
        ICE_COLUMN_VALUES(ice_int128, column)[row] = value->decimal;
        break;
    case ICE_TYPE_UUID:
    case ICE_TYPE_FIXED:
        if (value->bytes.len != width)
            return ice_error_set(err, ICE_BAD_VALUE, "%zu bytes do not fit the type %s",
                                 value->bytes.len, ice_type_name(column->type).text);
        if (width)
            memcpy(column->values.data + row * width, value->bytes.data, width);
        break;
    default:
        if (width) {
            ICE_COLUMN_VALUES(int64_t, column)[row] = value->integer;
            break;
        }
        ICE_CHECK(append_bytes(column, value->bytes, err));
        ice_column_offsets(column)[row + 1] = (uint32_t)column->values.len;
    }
    return flag_last_rows(column, 1, true, err);
}

ice_status ice_column_append_nulls(ice_column *column, size_t count, ice_error *err)
{
    size_t first = column->length;

    ICE_CHECK(ice_column_grow(column, count, err));
    if (uses_offsets(column)) {
        uint32_t *offsets = ice_column_offsets(column) + first;
        uint32_t end = offsets[0];
        for (size_t i = 1; i <= count; i++)
            offsets[i] = end;
    } else {
        size_t width = stored_width(column);
        memset(column->values.data + first * width, 0, count * width);
    }
    for (size_t i = 0; column->type->kind == ICE_TYPE_STRUCT && i < column->type->field_count; i++)
        ICE_CHECK(ice_column_append_nulls(&column->children[i], count, err));
    return flag_last_rows(column, count, false, err);
}

ice_status ice_column_end_row(ice_column *column, ice_error *err)
{
    ICE_CHECK(ice_column_grow(column, 1, err));
    if (uses_offsets(column))
        ice_column_offsets(column)[column->length] = (uint32_t)column->children[0].length;
    return flag_last_rows(column, 1, true, err);
}

/* Rows of a column: those listed, or else a range. */
typedef struct selection {
    const uint32_t *rows;
    size_t first;
    size_t count;
} selection;

static size_t row_at(selection picked, size_t i)
{
    return picked.rows ? picked.rows[i] : picked.first + i;
}

static inline void gather_width(uint8_t *to, const uint8_t *from, selection picked, size_t width)
{
    for (size_t i = 0; i < picked.count; i++)
        memcpy(to + i * width, from + picked.rows[i] * width, width);
}

static void gather(uint8_t *to, const uint8_t *from, selection picked, size_t width)
{
    if (!picked.rows)
        memcpy(to, from + picked.first * width, picked.count * width);
    else if (width == 1)
        gather_width(to, from, picked, 1);
    else if (width == 4)
        gather_width(to, from, picked, 4);
    else if (width == 8)
        gather_width(to, from, picked, 8);
    else if (width == 16)
        gather_width(to, from, picked, 16);
    else if (width)
        gather_width(to, from, picked, width);
}

static ice_status copy_flags(ice_column *column, const ice_column *from, selection picked,
                             ice_error *err)
{
    if (!from->null_count)
        return flag_last_rows(column, picked.count, true, err);
    uint8_t *flags = open_flags(column, picked.count);
    uint32_t present = 0;
    ICE_CHECK_ALLOC(flags);
    gather(flags, from->valid.data, picked, 1);
    for (size_t i = 0; i < picked.count; i++)
        present += flags[i];
    column->null_count += picked.count - present;
    return ICE_OK;
}

/* Sets the last rows' offsets from the lengths of the rows picked, or to 0 where `valid` says. */
static ice_status copy_lengths(ice_column *column, const ice_column *from, selection picked,
                               const uint8_t *valid, ice_error *err)
{
    const uint32_t *source = ice_column_offsets(from);
    uint32_t *offsets = ice_column_offsets(column) + column->length - picked.count;
    size_t end = offsets[0];

    for (size_t i = 0; i < picked.count; i++) {
        size_t row = row_at(picked, i);
        end += !valid || valid[i] ? source[row + 1] - source[row] : 0;
        offsets[i + 1] = (uint32_t)end;
    }
    return check_size(end, err);
}

static ice_status copy_strings(ice_column *column, const ice_column *from, selection picked,
                               const uint8_t *valid, ice_error *err)
{
    const uint32_t *source = ice_column_offsets(from);
    const uint32_t *offsets = ice_column_offsets(column) + column->length - picked.count;

    ICE_CHECK(copy_lengths(column, from, picked, valid, err));
    size_t total = offsets[picked.count] - offsets[0];
    uint8_t *to = ice_buf_reserve(&column->values, total + SHORT_COPY);
    ICE_CHECK_ALLOC(to);
    column->values.len += total;
    if (!picked.rows) {
        memcpy(to, from->values.data + source[picked.first], total);
        return ICE_OK;
    }
    const uint8_t *bytes = from->values.data;
    size_t readable = from->values.cap;
    for (size_t i = 0; i < picked.count; i++) {
        size_t start = source[picked.rows[i]], len = offsets[i + 1] - offsets[i];
        if (len <= SHORT_COPY && start + SHORT_COPY <= readable)
            memcpy(to, bytes + start, SHORT_COPY);
        else
            memcpy(to, bytes + start, len);
        to += len;
    }
    return ICE_OK;
}

/* Writes the last rows from a dictionary's entries. Their flags are already set. */
static ice_status copy_entries(ice_column *column, const ice_column *entries,
                               const uint32_t *indexes, size_t count, ice_error *err)
{
    size_t first = column->length - count;
    size_t width = ice_column_width(column->type);
    const uint8_t *valid = column->null_count ? column->valid.data + first : NULL;
    selection picked = {indexes, 0, count};

    if (uses_offsets(column))
        return copy_strings(column, entries, picked, valid, err);
    uint8_t *to = column->values.data + first * width;
    gather(to, entries->values.data, picked, width);
    for (size_t i = 0; valid && i < count; i++)
        if (!valid[i])
            memset(to + i * width, 0, width);
    return ICE_OK;
}

static ice_status copy_through_dictionary(ice_column *column, const ice_column *from,
                                          selection picked, ice_error *err)
{
    const ice_column *entries = &from->dictionary->entries;

    if (!picked.rows)
        return copy_entries(column, entries, ICE_COLUMN_VALUES(uint32_t, from) + picked.first,
                            picked.count, err);
    uint32_t *indexes = malloc(picked.count * sizeof *indexes);
    ICE_CHECK_ALLOC(indexes);
    gather_width((uint8_t *)indexes, from->values.data, picked, sizeof *indexes);
    ice_status rc = copy_entries(column, entries, indexes, picked.count, err);
    free(indexes);
    return rc;
}

static ice_status append(ice_column *column, const ice_column *from, selection picked,
                         ice_error *err);

static ice_status append_children(ice_column *column, const ice_column *from, selection picked,
                                  ice_error *err)
{
    for (size_t i = 0; i < column->type->field_count; i++)
        ICE_CHECK(append(&column->children[i], &from->children[i], picked, err));
    return ICE_OK;
}

static ice_status copy_elements(ice_column *column, const ice_column *from, selection picked,
                                ice_error *err)
{
    const uint32_t *source = ice_column_offsets(from);
    const uint32_t *offsets = ice_column_offsets(column) + column->length - picked.count;

    ICE_CHECK(copy_lengths(column, from, picked, NULL, err));
    size_t total = offsets[picked.count] - offsets[0], count = 0;
    if (!picked.rows || !total)
        return append_children(column, from, (selection){NULL, source[picked.first], total}, err);

    uint32_t *elements = malloc(total * sizeof *elements);
    ICE_CHECK_ALLOC(elements);
    for (size_t i = 0; i < picked.count; i++)
        for (uint32_t at = source[picked.rows[i]]; at < source[picked.rows[i] + 1]; at++)
            elements[count++] = at;
    ice_status rc = append_children(column, from, (selection){elements, 0, count}, err);
    free(elements);
    return rc;
}

static ice_status append(ice_column *column, const ice_column *from, selection picked,
                         ice_error *err)
{
    size_t first = column->length;

    if (!picked.count)
        return ICE_OK;
    if (column->dictionary != from->dictionary) {
        ICE_CHECK(ice_column_flatten(column, err));
        if (!first && from->dictionary)
            column->dictionary = ice_dictionary_retain(from->dictionary);
    }
    ICE_CHECK(ice_column_grow(column, picked.count, err));
    ICE_CHECK(copy_flags(column, from, picked, err));
    if (from->dictionary && !column->dictionary)
        return copy_through_dictionary(column, from, picked, err);
    if (column->type->kind == ICE_TYPE_STRUCT)
        return append_children(column, from, picked, err);
    if (ice_type_is_nested(column->type))
        return copy_elements(column, from, picked, err);
    if (uses_offsets(column))
        return copy_strings(column, from, picked, NULL, err);
    size_t width = stored_width(column);
    gather(column->values.data + first * width, from->values.data, picked, width);
    return ICE_OK;
}

ice_status ice_column_append_range(ice_column *column, const ice_column *from, size_t first,
                                   size_t count, ice_error *err)
{
    return append(column, from, (selection){NULL, first, count}, err);
}

ice_status ice_column_append_rows(ice_column *column, const ice_column *from, const uint32_t *rows,
                                  size_t count, ice_error *err)
{
    return append(column, from, (selection){rows, 0, count}, err);
}

/* Callers hold pointers to children, so those stay where they are. */
static void exchange(ice_column *a, ice_column *b)
{
    ice_column was_a = *a, was_b = *b;

    *a = was_b;
    *b = was_a;
    a->children = was_a.children;
    b->children = was_b.children;
    for (size_t i = 0; i < a->type->field_count; i++)
        exchange(&a->children[i], &b->children[i]);
}

ice_status ice_column_keep(ice_column *column, const uint32_t *rows, size_t count, ice_error *err)
{
    ice_column kept = {0};
    ice_status rc;

    if (count == column->length)
        return ICE_OK;
    ICE_TRY(ice_column_init(&kept, column->type, err));
    ICE_TRY(ice_column_append_rows(&kept, column, rows, count, err));
    exchange(column, &kept);
done:
    ice_column_clear(&kept);
    return rc;
}

size_t ice_rows_from_flags(uint32_t *rows, const uint8_t *flags, size_t count)
{
    size_t listed = 0;

    for (size_t i = 0; i < count; i++) {
        rows[listed] = (uint32_t)i;
        listed += flags[i] != 0;
    }
    return listed;
}

ice_status ice_column_flatten(ice_column *column, ice_error *err)
{
    for (size_t i = 0; i < column->type->field_count; i++)
        ICE_CHECK(ice_column_flatten(&column->children[i], err));
    if (!column->dictionary)
        return ICE_OK;

    /* The indexes move out, so that a column that is filled again and again keeps its memory. */
    size_t count = column->length;
    uint32_t *indexes = malloc(count * sizeof *indexes + 1);
    ice_dictionary *dictionary = column->dictionary;
    ice_status rc;

    ICE_CHECK_ALLOC(indexes);
    memcpy(indexes, column->values.data, count * sizeof *indexes);
    column->dictionary = NULL;
    column->length = column->values.len = 0;
    ICE_TRY(ice_column_grow(column, count, err));
    ICE_TRY(copy_entries(column, &dictionary->entries, indexes, count, err));
done:
    free(indexes);
    ice_dictionary_release(dictionary);
    return rc;
}
