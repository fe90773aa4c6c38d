/* A column's life, its single values, and dictionaries. */
#include "column/column.h"

#include <stdatomic.h>
#include <stdlib.h>

size_t ice_column_width(const ice_type *type)
{
    switch (type->kind) {
    case ICE_TYPE_BOOLEAN:
        return 1;
    case ICE_TYPE_INT:
    case ICE_TYPE_DATE:
    case ICE_TYPE_FLOAT:
        return 4;
    case ICE_TYPE_LONG:
    case ICE_TYPE_DOUBLE:
    case ICE_TYPE_TIME:
        return 8;
    case ICE_TYPE_DECIMAL:
    case ICE_TYPE_UUID:
        return 16;
    case ICE_TYPE_FIXED:
        return (size_t)type->length;
    default:
        return ice_type_is_timestamp(type) ? 8 : 0;
    }
}

ice_status ice_column_init(ice_column *column, const ice_type *type, ice_error *err)
{
    *column = (ice_column){.type = type};
    ICE_CHECK_ALLOC(ice_buf_reserve(&column->values, 1));
    if (ice_column_has_offsets(type))
        ICE_CHECK_ALLOC(ice_buf_reserve(&column->offsets, sizeof(uint32_t)));
    ice_column_reset(column);
    if (!type->field_count)
        return ICE_OK;
    column->children = calloc(type->field_count, sizeof *column->children);
    ICE_CHECK_ALLOC(column->children);
    for (size_t i = 0; i < type->field_count; i++)
        ICE_CHECK(ice_column_init(&column->children[i], type->fields[i].type, err));
    return ICE_OK;
}

static size_t child_count(const ice_column *column)
{
    return column->children ? column->type->field_count : 0;
}

void ice_column_clear(ice_column *column)
{
    for (size_t i = 0; i < child_count(column); i++)
        ice_column_clear(&column->children[i]);
    free(column->children);
    ice_dictionary_release(column->dictionary);
    ice_buf_clear(&column->valid);
    ice_buf_clear(&column->values);
    ice_buf_clear(&column->offsets);
    *column = (ice_column){0};
}

static void reset_own_rows(ice_column *column)
{
    ice_dictionary_release(column->dictionary);
    column->dictionary = NULL;
    column->length = column->null_count = 0;
    column->valid.len = column->values.len = 0;
    if (column->offsets.data) {
        ice_column_offsets(column)[0] = 0;
        column->offsets.len = sizeof(uint32_t);
    }
}

void ice_column_reset(ice_column *column)
{
    reset_own_rows(column);
    for (size_t i = 0; i < child_count(column); i++)
        ice_column_reset(&column->children[i]);
}

size_t ice_column_bytes(const ice_column *column)
{
    size_t bytes = column->values.len + column->offsets.len;

    if (column->null_count)
        bytes += column->length;
    for (size_t i = 0; i < child_count(column); i++)
        bytes += ice_column_bytes(&column->children[i]);
    return bytes;
}

size_t ice_column_footprint(const ice_column *column, const ice_column *before)
{
    size_t bytes = sizeof(*column) + column->valid.cap + column->values.cap + column->offsets.cap;

    if (column->dictionary && (!before || before->dictionary != column->dictionary))
        bytes += ice_column_bytes(&column->dictionary->entries);
    for (size_t i = 0; i < child_count(column); i++)
        bytes += ice_column_footprint(&column->children[i], before ? &before->children[i] : NULL);
    return bytes;
}

/* Each result is made where it is returned. One made in steps would be copied with wider loads than
 * it was stored with, which stalls. */
ice_value ice_column_get(const ice_column *column, size_t row)
{
    if (ice_column_is_null(column, row))
        return ICE_NULL_VALUE;
    if (column->dictionary) {
        row = ICE_COLUMN_VALUES(uint32_t, column)[row];
        column = &column->dictionary->entries;
    }
    size_t width = ice_column_width(column->type);
    switch (column->type->kind) {
    case ICE_TYPE_UNKNOWN:
        return ICE_NULL_VALUE;
    case ICE_TYPE_BOOLEAN:
        return (ice_value){.integer = column->values.data[row]};
    case ICE_TYPE_INT:
    case ICE_TYPE_DATE:
        return (ice_value){.integer = ICE_COLUMN_VALUES(int32_t, column)[row]};
    case ICE_TYPE_FLOAT:
        return (ice_value){.real = ICE_COLUMN_VALUES(float, column)[row]};
    case ICE_TYPE_DOUBLE:
        return (ice_value){.real = ICE_COLUMN_VALUES(double, column)[row]};
    case ICE_TYPE_DECIMAL:
        return (ice_value){.decimal = ICE_COLUMN_VALUES(ice_int128, column)[row]};
    case ICE_TYPE_UUID:
    case ICE_TYPE_FIXED:
        return (ice_value){.bytes = {column->values.data + row * width, width}};
    default:
        if (width)
            return (ice_value){.integer = ICE_COLUMN_VALUES(int64_t, column)[row]};
        return ice_type_is_nested(column->type)
                   ? (ice_value){0}
                   : (ice_value){.bytes = ice_column_string(column, row)};
    }
}

const ice_column *ice_column_find(const ice_column *column, int32_t field_id)
{
    for (size_t i = 0; column->type->kind == ICE_TYPE_STRUCT && i < child_count(column); i++) {
        const ice_column *child = &column->children[i];
        if (column->type->fields[i].id != field_id)
            child = ice_column_find(child, field_id);
        if (child)
            return child;
    }
    return NULL;
}

ice_status ice_column_set_constant(ice_column *column, const ice_value *value, size_t count,
                                   ice_error *err)
{
    ice_column entries = {0};
    ice_dictionary *dictionary = NULL;
    ice_status rc;

    if (value->is_null || column->type->kind == ICE_TYPE_UNKNOWN) {
        ice_column_reset(column);
        return ice_column_append_nulls(column, count, err);
    }
    ICE_TRY(ice_column_init(&entries, column->type, err));
    ICE_TRY(ice_column_append(&entries, value, err));
    ICE_TRY(ice_dictionary_new(&dictionary, &entries, err));
    ICE_TRY(ice_column_prepare(column, count, dictionary, err));
    memset(column->values.data, 0, column->values.len);
done:
    ice_dictionary_release(dictionary);
    ice_column_clear(&entries);
    return rc;
}

ice_status ice_column_prepare(ice_column *column, size_t count, ice_dictionary *dictionary,
                              ice_error *err)
{
    if (dictionary)
        ice_dictionary_retain(dictionary);
    reset_own_rows(column);
    column->dictionary = dictionary;
    ICE_CHECK(ice_column_grow(column, count, err));
    ICE_CHECK_ALLOC(ice_buf_reserve(&column->valid, count));
    memset(column->valid.data, 1, count);
    column->valid.len = count;
    return ICE_OK;
}

void ice_column_count_nulls(ice_column *column)
{
    const uint8_t *valid = column->valid.data;
    size_t length = column->length;
    uint32_t present = 0;

    for (size_t row = 0; row < length; row++)
        present += valid[row];
    column->null_count = length - present;
}

ice_status ice_dictionary_new(ice_dictionary **out, ice_column *entries, ice_error *err)
{
    static _Atomic uint64_t last_serial;
    ice_dictionary *dictionary = malloc(sizeof *dictionary);

    *out = dictionary;
    ICE_CHECK_ALLOC(dictionary);
    dictionary->entries = *entries;
    dictionary->serial = atomic_fetch_add(&last_serial, 1) + 1;
    atomic_init(&dictionary->references, 1);
    *entries = (ice_column){0};
    return ICE_OK;
}

ice_dictionary *ice_dictionary_retain(ice_dictionary *dictionary)
{
    atomic_fetch_add(&dictionary->references, 1);
    return dictionary;
}

void ice_dictionary_release(ice_dictionary *dictionary)
{
    if (dictionary && atomic_fetch_sub(&dictionary->references, 1) == 1) {
        ice_column_clear(&dictionary->entries);
        free(dictionary);
    }
}
