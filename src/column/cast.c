#include "column/cast.h"

#include "column/text_column.h"

/* Starts `out` with `from`'s length and nulls. */
static ice_status copy_shape(ice_column *out, const ice_column *from, ice_dictionary *dictionary,
                             ice_error *err)
{
    ICE_CHECK(ice_column_prepare(out, from->length, dictionary, err));
    if (from->null_count)
        memcpy(out->valid.data, from->valid.data, from->length);
    out->null_count = from->null_count;
    return ICE_OK;
}

static ice_status cast_rows(ice_column *out, const ice_column *from,
                            const ice_cast_options *options, ice_error *err)
{
    ice_buf scratch = {0};
    ice_status rc = ICE_OK;

    for (size_t row = 0; row < from->length; row++) {
        ice_value value = ice_column_get(from, row);
        ice_value result = value;
        if (!ice_type_is_nested(from->type)) {
            ICE_TRY(ice_value_cast(&result, &scratch, out->type, from->type, &value, options, err));
        } else if (!value.is_null) {
            scratch.len = 0;
            ice_column_format(&scratch, from, row, ICE_TEXT_CAST, options->zone);
            ICE_TRY(ice_buf_check(&scratch, err));
            result.bytes = ice_buf_slice(&scratch);
        }
        ICE_TRY(ice_column_append(out, &result, err));
    }
done:
    ice_buf_clear(&scratch);
    return rc;
}

static ice_status cast_dictionary(ice_column *out, const ice_column *from,
                                  const ice_cast_options *options, ice_error *err)
{
    ice_cast_options lenient = *options;
    ice_dictionary *dictionary = NULL;
    ice_column entries;
    ice_status rc;

    lenient.null_on_error = true;
    ICE_TRY(ice_column_init(&entries, out->type, err));
    ICE_TRY(cast_rows(&entries, &from->dictionary->entries, &lenient, err));
    if (entries.null_count) {
        /* Only the rows can tell whether an entry that failed is used. */
        rc = cast_rows(out, from, options, err);
        goto done;
    }
    ICE_TRY(ice_dictionary_new(&dictionary, &entries, err));
    ICE_TRY(copy_shape(out, from, dictionary, err));
    memcpy(out->values.data, from->values.data, from->length * sizeof(uint32_t));
done:
    ice_dictionary_release(dictionary);
    ice_column_clear(&entries);
    return rc;
}

static ice_status cast_children(ice_column *out, const ice_column *from,
                                const ice_cast_options *options, ice_error *err)
{
    ICE_CHECK(copy_shape(out, from, NULL, err));
    if (from->type->kind != ICE_TYPE_STRUCT)
        memcpy(out->offsets.data, from->offsets.data, (from->length + 1) * sizeof(uint32_t));
    for (size_t i = 0; i < from->type->field_count; i++) {
        ice_status rc = ice_column_cast(&out->children[i], &from->children[i], options, err);
        if (rc == ICE_BAD_VALUE)
            ice_error_prefix(err, "%s", out->type->fields[i].name);
        ICE_CHECK(rc);
    }
    return ICE_OK;
}

static ice_status widen_ints(ice_column *out, const ice_column *from, ice_error *err)
{
    ICE_CHECK(copy_shape(out, from, NULL, err));
    const int32_t *ints = ICE_COLUMN_VALUES(int32_t, from);
    int64_t *longs = ICE_COLUMN_VALUES(int64_t, out);
    for (size_t row = 0, count = from->length; row < count; row++)
        longs[row] = ints[row];
    return ICE_OK;
}

ice_status ice_column_cast(ice_column *out, const ice_column *from, const ice_cast_options *options,
                           ice_error *err)
{
    ice_cast_kind kind = ice_cast_classify(from->type, out->type);

    ice_column_reset(out);
    if (kind == ICE_CAST_NEVER)
        return ice_cast_check(from->type, out->type, err);
    if (from->null_count == from->length)
        return ice_column_append_nulls(out, from->length, err);
    if (kind == ICE_CAST_SAME)
        return ice_column_append_range(out, from, 0, from->length, err);
    if (ice_type_is_nested(out->type))
        return cast_children(out, from, options, err);
    if (from->dictionary && from->dictionary->entries.length <= from->length)
        return cast_dictionary(out, from, options, err);
    if (!from->dictionary && from->type->kind == ICE_TYPE_INT && out->type->kind == ICE_TYPE_LONG)
        return widen_ints(out, from, err);
    return cast_rows(out, from, options, err);
}
