#include "files/parquet/variant.h"

#include "base/cursor.h"

static const ice_type bytes_type = {.kind = ICE_TYPE_BINARY};

static const ice_field part_fields[] = {
    {.id = -1, .name = "metadata", .type = &bytes_type, .required = true},
    {.id = -1, .name = "value", .type = &bytes_type, .required = true},
};

const ice_type ice_parquet_variant_parts = {
    .kind = ICE_TYPE_STRUCT, .fields = part_fields, .field_count = ICE_COUNT(part_fields)};

ice_status ice_parquet_variant_join(ice_column *variants, const ice_column *parts, ice_error *err)
{
    ice_buf whole = {0};
    ice_status rc = ICE_OK;

    ice_column_reset(variants);
    for (size_t row = 0; row < parts->length; row++) {
        ice_value value = {.is_null = ice_column_is_null(parts, row)};
        whole.len = 0;
        for (size_t i = 0; i < ICE_COUNT(part_fields); i++) {
            ice_value part = ice_column_get(&parts->children[i], row);
            value.is_null |= part.is_null;
            if (!part.is_null)
                ice_buf_append(&whole, part.bytes.data, part.bytes.len);
        }
        ICE_TRY(ice_buf_check(&whole, err));
        value.bytes = ice_buf_slice(&whole);
        ICE_TRY(ice_column_append(variants, &value, err));
    }
done:
    ice_buf_clear(&whole);
    return rc;
}

static uint64_t take_number(ice_cursor *in, size_t width)
{
    ice_slice bytes = ice_cursor_take(in, width);
    uint64_t number = 0;

    for (size_t i = 0; i < bytes.len; i++)
        number |= (uint64_t)bytes.data[i] << (8 * i);
    return number;
}

/* The metadata is a header, a count of names, their offsets and their bytes. */
static void skip_metadata(ice_cursor *in)
{
    size_t width = (take_number(in, 1) >> 6) + 1;

    ice_cursor_take(in, take_number(in, width) * width);
    ice_cursor_take(in, take_number(in, width));
}

ice_status ice_parquet_variant_split(ice_column *parts, ice_slice variant, ice_error *err)
{
    ice_cursor in = ice_cursor_of(variant);

    skip_metadata(&in);
    if (!ice_cursor_left(&in))
        return ice_error_set(err, ICE_BAD_VALUE, "a value is not an encoded variant");
    ice_value value = {.bytes = {in.at, ice_cursor_left(&in)}};
    ice_value metadata = {.bytes = {variant.data, variant.len - value.bytes.len}};
    ICE_CHECK(ice_column_append(&parts->children[0], &metadata, err));
    ICE_CHECK(ice_column_append(&parts->children[1], &value, err));
    return ice_column_end_row(parts, err);
}
