/* A row group's statistics, as Iceberg metrics. */
#include <math.h>

#include "files/parquet/footer.h"

/* NaN makes a bound useless, and writers differ on the sign of a zero. */
static ice_value floating_bound(ice_slice stored, bool upper)
{
    ice_value value = {0};
    float narrow;

    if (stored.len == sizeof narrow) {
        memcpy(&narrow, stored.data, sizeof narrow);
        value.real = narrow;
    } else {
        memcpy(&value.real, stored.data, sizeof value.real);
    }
    value.is_null = isnan(value.real);
    if (value.real == 0)
        value.real = upper ? 0.0 : -0.0;
    return value;
}

static ice_value integer_bound(const ice_parquet_node *leaf, ice_slice stored)
{
    ice_value value = {0};
    int32_t narrow;

    if (stored.len == sizeof narrow) {
        memcpy(&narrow, stored.data, sizeof narrow);
        value.integer = narrow;
    } else {
        memcpy(&value.integer, stored.data, sizeof value.integer);
    }
    if (leaf->field->type->kind == ICE_TYPE_DECIMAL)
        return (ice_value){.decimal = value.integer};
    if (leaf->quirk == ICE_PARQUET_MILLIS)
        value.is_null = __builtin_mul_overflow(value.integer, 1000, &value.integer);
    return value;
}

static ice_value stored_bound(const ice_parquet_node *leaf, const ice_thrift *statistics,
                              bool ordered, bool upper)
{
    const ice_type *type = leaf->field->type;
    bool is_number = leaf->physical < PQ_BYTE_ARRAY;
    ice_slice stored = ice_thrift_bytes(statistics, upper ? PQ_STATISTICS_MAX : PQ_STATISTICS_MIN);
    ice_value value;

    /* The older fields compare bytes as signed, and the newer mean nothing without an order. */
    if (!stored.data && is_number)
        stored = ice_thrift_bytes(statistics,
                                  upper ? PQ_STATISTICS_SIGNED_MAX : PQ_STATISTICS_SIGNED_MIN);
    if (!stored.data || !(is_number || ordered) || (leaf->width && stored.len != leaf->width))
        return ICE_NULL_VALUE;
    if (ice_type_is_floating(type))
        return floating_bound(stored, upper);
    if (leaf->physical == PQ_INT32 || leaf->physical == PQ_INT64)
        return integer_bound(leaf, stored);
    return ice_value_decode(&value, type, stored) ? value : ICE_NULL_VALUE;
}

static bool has_bounds(const ice_parquet_node *leaf)
{
    ice_type_kind kind = leaf->field->type->kind;

    return (leaf->quirk == ICE_PARQUET_NO_QUIRK || leaf->quirk == ICE_PARQUET_MILLIS) &&
           !leaf->unsupported && kind != ICE_TYPE_UNKNOWN && kind <= ICE_TYPE_BINARY;
}

static ice_status keep_bound(ice_slice *out, ice_arena *arena, ice_buf *scratch,
                             const ice_type *type, const ice_value *value, ice_error *err)
{
    scratch->len = 0;
    ice_value_encode(scratch, type, value);
    *out = (ice_slice){(const uint8_t *)ice_arena_text(arena, scratch), scratch->len};
    ICE_CHECK_ALLOC(out->data);
    return ICE_OK;
}

static ice_status chunk_metrics(ice_column_metrics *out, ice_arena *arena, ice_buf *scratch,
                                const ice_parquet_node *leaf, const ice_parquet_chunk *chunk,
                                bool ordered, ice_error *err)
{
    const ice_type *type = leaf->field->type;
    const ice_thrift *statistics = ice_thrift_get(chunk->column, PQ_COLUMN_STATISTICS);
    int64_t nulls = leaf->present ? ice_thrift_int(statistics, PQ_STATISTICS_NULLS, ICE_NONE) : 0;

    *out = ice_column_metrics_blank(leaf->field->id);
    out->size = chunk->size;
    out->value_count = chunk->value_count;
    if (nulls >= 0 && nulls <= chunk->value_count)
        out->null_count = nulls;
    if (!has_bounds(leaf))
        return ICE_OK;
    ice_value lower = stored_bound(leaf, statistics, ordered, false);
    ice_value upper = stored_bound(leaf, statistics, ordered, true);
    if (lower.is_null || upper.is_null || ice_value_compare(type, &lower, &upper) > 0)
        return ICE_OK;
    ICE_CHECK(keep_bound(&out->lower, arena, scratch, type, &lower, err));
    return keep_bound(&out->upper, arena, scratch, type, &upper, err);
}

ice_status ice_parquet_group_metrics(ice_data_file *out, ice_arena *arena,
                                     const ice_parquet_file *file, size_t group, ice_error *err)
{
    const ice_thrift *orders = ice_thrift_get(file->metadata, PQ_FILE_COLUMN_ORDERS);
    ice_buf scratch = {0};
    ice_status rc = ICE_OK;

    *out = ice_data_file_blank();
    out->record_count = file->groups[group].row_count;
    out->metrics = ICE_ARENA_NEW(arena, ice_column_metrics, file->tree->leaves.count);
    ICE_CHECK_ALLOC(out->metrics);
    for (size_t i = 0; i < file->tree->leaves.count; i++) {
        const ice_parquet_node *leaf = file->tree->leaves.items[i];
        bool ordered = ice_thrift_get(ice_thrift_at(orders, i), PQ_ORDER_BY_TYPE) != NULL;
        if (!leaf->repetition && leaf->field->id != ICE_PARQUET_NO_ID)
            ICE_TRY(chunk_metrics(&out->metrics[out->metric_count++], arena, &scratch, leaf,
                                  &file->groups[group].chunks[i], ordered, err));
    }
done:
    ice_buf_clear(&scratch);
    return rc;
}
