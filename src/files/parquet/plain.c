#include "files/parquet/plain.h"

static void write_strings(ice_buf *out, const ice_column *column, ice_parquet_rows rows)
{
    const uint32_t *offsets = ice_column_offsets(column);
    const uint8_t *bytes = column->values.data;
    size_t readable = column->values.cap, total = 0;

    if (!rows.list)
        total = offsets[rows.first + rows.count] - offsets[rows.first];
    for (size_t i = 0; rows.list && i < rows.count; i++)
        total += offsets[rows.list[i] + 1] - offsets[rows.list[i]];
    total += rows.count * sizeof *offsets;
    uint8_t *to = ice_buf_reserve(out, total + ICE_PARQUET_SLACK);
    if (!to)
        return;
    out->len += total;
    for (size_t i = 0; i < rows.count; i++) {
        size_t row = ice_parquet_row(rows, i), start = offsets[row];
        uint32_t len = offsets[row + 1] - offsets[row];
        memcpy(to, &len, sizeof len);
        to += sizeof len;
        if (len <= ICE_PARQUET_SLACK && start + ICE_PARQUET_SLACK <= readable)
            memcpy(to, bytes + start, ICE_PARQUET_SLACK);
        else
            memcpy(to, bytes + start, len);
        to += len;
    }
}

/* Copies the first `width` bytes of each value, which for a small decimal are all that count. */
static inline void copy_values(uint8_t *to, const uint8_t *values, ice_parquet_rows rows,
                               size_t stride, size_t width)
{
    for (size_t i = 0; i < rows.count; i++)
        memcpy(to + i * width, values + ice_parquet_row(rows, i) * stride, width);
}

void ice_parquet_write_plain(ice_buf *out, const ice_parquet_node *leaf, const ice_column *column,
                             ice_parquet_rows rows)
{
    size_t width = leaf->width, stride = ice_column_width(column->type);

    if (!width) {
        write_strings(out, column, rows);
        return;
    }
    uint8_t *to = ice_buf_reserve(out, rows.count * width + ICE_PARQUET_SLACK);
    if (!to)
        return;
    out->len += rows.count * width;
    if (leaf->physical == PQ_FIXED && column->type->kind == ICE_TYPE_DECIMAL)
        for (size_t i = 0; i < rows.count; i++)
            ice_decimal_to_bytes(to + i * width, width,
                                 ICE_COLUMN_VALUES(ice_int128, column)[ice_parquet_row(rows, i)]);
    else if (!rows.list && stride == width)
        memcpy(to, column->values.data + rows.first * width, rows.count * width);
    else if (width == 4)
        copy_values(to, column->values.data, rows, stride, 4);
    else if (width == 8)
        copy_values(to, column->values.data, rows, stride, 8);
    else
        copy_values(to, column->values.data, rows, stride, width);
}
