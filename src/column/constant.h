/* Finding that rows all hold one value, as those of a partition's column do. */
#ifndef ICE_COLUMN_CONSTANT_H
#define ICE_COLUMN_CONSTANT_H

#include "column/column.h"

static inline bool ice_bytes_repeat(const uint8_t *bytes, size_t width, size_t count)
{
    return memcmp(bytes, bytes + width, (count - 1) * width) == 0;
}

/* Whether one or more rows of a primitive column have the same bytes, null or not. It stops at the
 * first difference. */
static inline bool ice_column_repeats(const ice_column *column, size_t first, size_t count)
{
    size_t width = column->dictionary ? sizeof(uint32_t) : ice_column_width(column->type);

    if (width)
        return ice_bytes_repeat(column->values.data + first * width, width, count);
    if (!ice_column_has_offsets(column->type))
        return false;
    const uint32_t *offsets = ice_column_offsets(column) + first;
    uint32_t len = offsets[1] - offsets[0], differences = 0;
    if (offsets[count] - offsets[0] != count * len ||
        !ice_bytes_repeat(column->values.data + offsets[0], len, count))
        return false;
    for (size_t i = 0; i < count; i++)
        differences |= (offsets[i + 1] - offsets[i]) ^ len;
    return !differences;
}

#endif
