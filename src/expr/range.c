/* A column's range, from partition values and metrics.
 *
 * Instead of projecting a predicate onto each transform, a partition is turned back into the range
 * of source values that it stands for. That one step serves inclusive and strict answers alike. */
#include "expr/range.h"

#include "base/calendar.h"
#include "column/text_time.h"
#include "expr/function.h"

static bool is_nan(const ice_type *type, const ice_value *value)
{
    return ice_type_is_floating(type) && isnan(value->real);
}

ice_range ice_range_of_value(const ice_type *type, const ice_value *value)
{
    if (value->is_null || is_nan(type, value))
        return (ice_range){.has_null = value->is_null, .has_nan = !value->is_null};
    return (ice_range){
        .has_value = true, .has_lower = true, .has_upper = true, .lower = *value, .upper = *value};
}

bool ice_range_is_single(ice_value *out, const ice_range *range, const ice_type *type)
{
    if (range->has_null + range->has_nan + range->has_value != 1)
        return false;
    if (!range->has_value) {
        *out = range->has_null ? ICE_NULL_VALUE : (ice_value){.real = NAN};
        return true;
    }
    *out = range->lower;
    return range->has_lower && range->has_upper && !range->upper_is_prefix &&
           ice_value_compare(type, &range->lower, &range->upper) == 0;
}

/* How `value` stands to the upper bound; below it if there is none. */
static int compare_to_upper(const ice_type *type, const ice_value *value, const ice_range *range)
{
    if (!range->has_upper ||
        (range->upper_is_prefix && ice_bytes_start_with(value->bytes, range->upper.bytes)))
        return -1;
    return ice_spark_compare(type, value, &range->upper);
}

int ice_range_orders(const ice_type *type, const ice_range *a, const ice_range *b)
{
    int orders = (a->has_nan && b->has_nan ? ICE_EQUAL : 0) |
                 (a->has_nan && b->has_value ? ICE_GREATER : 0) |
                 (a->has_value && b->has_nan ? ICE_LESS : 0);

    if (!a->has_value || !b->has_value)
        return orders;
    int a_from = a->has_lower ? compare_to_upper(type, &a->lower, b) : -1;
    int b_from = b->has_lower ? compare_to_upper(type, &b->lower, a) : -1;
    return orders | (a_from < 0 ? ICE_LESS : 0) | (b_from < 0 ? ICE_GREATER : 0) |
           (a_from <= 0 && b_from <= 0 ? ICE_EQUAL : 0);
}

static void intersect(ice_range *range, const ice_range *other, const ice_type *type)
{
    range->has_null &= other->has_null;
    range->has_nan &= other->has_nan;
    range->has_value &= other->has_value;
    if (other->has_lower &&
        (!range->has_lower || ice_value_compare(type, &other->lower, &range->lower) > 0)) {
        range->has_lower = true;
        range->lower = other->lower;
    }
    if (!other->has_upper)
        return;
    bool reaches_past = other->upper_is_prefix && range->has_upper &&
                        ice_bytes_start_with(range->upper.bytes, other->upper.bytes);
    if (!reaches_past && compare_to_upper(type, &other->upper, range) < 0) {
        range->has_upper = true;
        range->upper = other->upper;
        range->upper_is_prefix = other->upper_is_prefix;
    }
}

static bool read_bound(ice_value *out, const ice_type *type, ice_slice bytes)
{
    /* Some writers cut a string in the middle of a character. */
    return bytes.data && ice_value_decode(out, type, bytes) &&
           (type->kind != ICE_TYPE_STRING || ice_utf8_valid_prefix(bytes) == bytes.len);
}

static void read_bounds(ice_range *range, const ice_type *type, ice_slice lower, ice_slice upper)
{
    if (type->kind == ICE_TYPE_UNKNOWN || type->kind > ICE_TYPE_BINARY)
        return;
    range->has_lower = read_bound(&range->lower, type, lower);
    range->has_upper = read_bound(&range->upper, type, upper);

    /* Old writers let a NaN spoil both bounds, and some compared bytes as signed. */
    if ((range->has_lower && is_nan(type, &range->lower)) ||
        (range->has_upper && is_nan(type, &range->upper)) ||
        (range->has_lower && range->has_upper &&
         ice_spark_compare(type, &range->lower, &range->upper) > 0))
        range->has_lower = range->has_upper = false;

    /* Not every writer tells the zeros apart. */
    if (ice_type_is_floating(type) && range->lower.real == 0)
        range->lower.real = -0.0;
    if (ice_type_is_floating(type) && range->upper.real == 0)
        range->upper.real = 0.0;
}

static ice_range range_from_metrics(const ice_column_metrics *metrics, const ice_expr *column,
                                    int64_t row_count)
{
    ice_range range = ICE_ANY_RANGE;
    int64_t nulls = ICE_MAX(metrics->null_count, 0), nans = ICE_MAX(metrics->nan_count, 0);

    /* A field's counts may leave out the rows where its struct is null. */
    range.has_null =
        metrics->null_count != 0 || (column->path_length > 1 && metrics->value_count != row_count);
    range.has_nan = metrics->nan_count != 0 && nulls != row_count;
    range.has_value = row_count < nulls || nans != row_count - nulls;
    read_bounds(&range, column->type, metrics->lower, metrics->upper);
    return range;
}

static ice_range range_of_partition_field(const ice_facts *facts, size_t index)
{
    const ice_type *type = facts->spec->fields[index].type;

    if (facts->partition)
        return ice_range_of_value(type, &facts->partition[index]);
    const ice_partition_summary *summary = &facts->summaries[index];
    ice_range range = {.has_null = summary->contains_null,
                       .has_nan = summary->contains_nan != 0,
                       .has_value = true};
    read_bounds(&range, type, summary->lower, summary->upper);
    if (!range.has_lower || !range.has_upper)
        range = ICE_ANY_RANGE;
    return range;
}

/* The first source value in a year, month, day or hour; false if the type cannot hold it. */
static bool period_start(int64_t *out, ice_transform_kind kind, const ice_type *source,
                         int64_t ordinal)
{
    int64_t days = ordinal, months = kind == ICE_TRANSFORM_YEAR ? ordinal * 12 : ordinal;

    if (kind == ICE_TRANSFORM_YEAR || kind == ICE_TRANSFORM_MONTH) {
        if (llabs(months) > 12000000)
            return false;
        days = ice_date_to_days((ice_date){1970 + (int)ice_floor_div(months, 12),
                                           1 + (int)ice_floor_mod(months, 12), 1});
    }
    if (source->kind == ICE_TYPE_DATE) {
        *out = days;
        return true;
    }
    int64_t seconds = kind == ICE_TRANSFORM_HOUR ? ordinal * 3600 : days * 86400;
    return !__builtin_mul_overflow(seconds, ice_ticks_per_second(source), out) && *out > INT64_MIN;
}

static void widen_periods(ice_range *range, ice_transform_kind kind, const ice_type *source)
{
    int64_t first = range->lower.integer, last = range->upper.integer, next = 0;

    if (first < INT32_MIN || last > INT32_MAX) {
        range->has_lower = range->has_upper = false;
        return;
    }
    /* Iceberg 0.10 and earlier put times before 1970 in the period after their own. */
    if (first <= 0 && !(kind == ICE_TRANSFORM_DAY && source->kind == ICE_TYPE_DATE))
        first--;
    range->has_lower = period_start(&range->lower.integer, kind, source, first);
    range->has_upper = period_start(&next, kind, source, last + 1);
    range->upper.integer = range->has_upper ? next - 1 : 0;
}

/* Truncating the lowest integers overflows, which files them just below the highest. */
static bool may_have_wrapped(const ice_range *range, int64_t width, int64_t highest)
{
    int64_t lower = range->lower.integer, upper = range->upper.integer;
    return upper > highest - width && lower <= highest && (lower != upper || lower % width != 0);
}

static void widen_truncated(ice_range *range, int32_t width, const ice_type *type)
{
    if (type->kind == ICE_TYPE_DECIMAL) {
        range->has_upper =
            !__builtin_add_overflow(range->upper.decimal, width - 1, &range->upper.decimal);
    } else if (ice_type_is_integral(type)) {
        range->has_lower = !may_have_wrapped(range, width, INT32_MAX) &&
                           !may_have_wrapped(range, width, INT64_MAX);
        range->has_upper =
            !__builtin_add_overflow(range->upper.integer, width - 1, &range->upper.integer);
    } else {
        /* A string shorter than the width was not cut. */
        ice_slice upper = range->upper.bytes;
        range->upper_is_prefix = type->kind == ICE_TYPE_STRING
                                     ? ice_utf8_prefix(upper, (size_t)width - 1) < upper.len
                                     : upper.len >= (size_t)width;
    }
}

/* Whether the field's values come from this column, and are held as the column's are. */
static bool partitions_column(const ice_partition_field *field, const ice_expr *column)
{
    const ice_type *a = field->source_type, *b = column->type;

    return field->source_id == column->field_id && field->transform.kind < ICE_TRANSFORM_VOID &&
           (a->kind == b->kind || (ice_type_is_integral(a) && ice_type_is_integral(b)) ||
            (ice_type_is_floating(a) && ice_type_is_floating(b))) &&
           a->scale == b->scale && ice_transform_accepts(field->transform, a);
}

static size_t partition_field_count(const ice_facts *facts)
{
    return facts->partition || facts->summaries ? facts->spec->field_count : 0;
}

static ice_range range_from_partition(const ice_facts *facts, size_t index)
{
    const ice_partition_field *field = &facts->spec->fields[index];
    ice_range range = range_of_partition_field(facts, index);

    if (!range.has_lower || field->transform.kind == ICE_TRANSFORM_IDENTITY)
        return range;
    if (field->transform.kind == ICE_TRANSFORM_BUCKET)
        range.has_lower = range.has_upper = false;
    else if (field->transform.kind == ICE_TRANSFORM_TRUNCATE)
        widen_truncated(&range, field->transform.width, field->source_type);
    else
        widen_periods(&range, field->transform.kind, field->source_type);
    return range;
}

static bool is_empty(const ice_range *range, const ice_type *type)
{
    if (range->has_value)
        return range->has_lower && compare_to_upper(type, &range->lower, range) > 0;
    return !range->has_null && !range->has_nan;
}

ice_range ice_range_of_column(const ice_facts *facts, const ice_expr *column)
{
    const ice_type *type = column->type;
    const ice_range by_type = {.has_null = column->nullable,
                               .has_nan = ice_type_is_floating(type),
                               .has_value = type->kind != ICE_TYPE_UNKNOWN};
    ice_range range = by_type;

    if (type->kind > ICE_TYPE_BINARY)
        return range;
    for (size_t i = 0; i < partition_field_count(facts); i++) {
        if (!partitions_column(&facts->spec->fields[i], column))
            continue;
        ice_range part = range_from_partition(facts, i);
        /* Readers take such a column from the partition, whatever the file holds. */
        if (facts->partition && facts->spec->fields[i].transform.kind == ICE_TRANSFORM_IDENTITY)
            return part;
        intersect(&range, &part, type);
    }
    for (size_t i = 0; i < facts->metric_count; i++) {
        if (facts->metrics[i].id == column->field_id) {
            ice_range part = range_from_metrics(&facts->metrics[i], column, facts->row_count);
            intersect(&range, &part, type);
            break;
        }
    }
    /* Records that contradict each other prove nothing. */
    return is_empty(&range, type) ? by_type : range;
}

bool ice_range_of_transform(ice_range *out, const ice_facts *facts, ice_transform transform,
                            const ice_expr *column)
{
    for (size_t i = 0; i < partition_field_count(facts); i++) {
        const ice_partition_field *field = &facts->spec->fields[i];
        if (field->transform.kind != transform.kind || field->transform.width != transform.width ||
            !partitions_column(field, column))
            continue;
        *out = range_of_partition_field(facts, i);
        out->has_nan = false;
        if (!out->has_lower || transform.kind == ICE_TRANSFORM_BUCKET)
            return true;
        if (transform.kind != ICE_TRANSFORM_TRUNCATE)
            return out->lower.integer > 0;
        return !ice_type_is_integral(column->type) ||
               !may_have_wrapped(out, transform.width, INT32_MAX);
    }
    return false;
}

bool ice_bucket_admits(const ice_facts *facts, const ice_expr *column, const ice_value *value)
{
    for (size_t i = 0; i < partition_field_count(facts); i++) {
        const ice_partition_field *field = &facts->spec->fields[i];
        if (field->transform.kind != ICE_TRANSFORM_BUCKET || !partitions_column(field, column))
            continue;
        ice_range buckets = range_of_partition_field(facts, i);
        int64_t bucket = ice_transform_apply(field->transform, field->source_type, value).integer;
        if (buckets.has_lower && (bucket < buckets.lower.integer || bucket > buckets.upper.integer))
            return false;
    }
    return true;
}
