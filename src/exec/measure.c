#include "exec/measure.h"

#include <stdlib.h>

#include "expr/words.h"

#define BLOCK_ROWS 512
#define OVERFLOWED ((ice_int128)((ice_uint128)1 << 127))

/* Such figures are ice_word, and all others ice_value. */
static bool has_words(const ice_measure *measure)
{
    return ice_type_is_word(measure->type) &&
           (measure->fold <= ICE_FOLD_SUM || !ice_type_is_floating(measure->type));
}

static ice_word *words_of(const ice_measure *measure)
{
    return (ice_word *)(void *)measure->figures.data;
}

static ice_value *values_of(const ice_measure *measure)
{
    return (ice_value *)(void *)measure->figures.data;
}

static bool extend(ice_buf *buf, size_t extra)
{
    uint8_t *to = ice_buf_reserve(buf, extra);

    if (to) {
        memset(to, 0, extra);
        buf->len += extra;
    }
    return to != NULL;
}

ice_status ice_measure_grow(ice_measure *measure, size_t group_count, ice_error *err)
{
    size_t first = measure->group_count, more = group_count - first;
    size_t size = has_words(measure) ? sizeof(ice_word) : sizeof(ice_value);

    ICE_CHECK_ALLOC(extend(&measure->figures, more * size) && extend(&measure->seen, more));
    measure->group_count = group_count;
    if (measure->fold == ICE_FOLD_COUNT)
        memset(measure->seen.data + first, 1, more);
    for (size_t i = first; measure->fold >= ICE_FOLD_MIN && has_words(measure) && i < group_count;
         i++)
        words_of(measure)[i].integer = measure->fold == ICE_FOLD_MIN ? INT64_MAX : INT64_MIN;
    return ICE_OK;
}

static void add_counts(ice_word *restrict counts, const uint32_t *ids, const ice_column *values)
{
    const uint8_t *valid = ice_column_valid(values);
    size_t count = values->length;

    for (size_t row = 0; !valid && row < count; row++)
        counts[ids[row]].integer++;
    for (size_t row = 0; valid && row < count; row++)
        counts[ids[row]].integer += valid[row];
}

static void fold_words(const ice_measure *measure, const uint32_t *restrict ids,
                       const ice_word *restrict words, size_t count)
{
    ice_word *restrict figures = words_of(measure);
    uint8_t *restrict seen = measure->seen.data;

    for (size_t i = 0; measure->first_unseen < measure->group_count && i < count; i++)
        seen[ids[i]] = 1;
#define FOLD(member, result)                                                                       \
    for (size_t i = 0; i < count; i++) {                                                           \
        const __typeof__(words->member) old = figures[ids[i]].member, next = words[i].member;      \
        figures[ids[i]].member = (result);                                                         \
    }
    if (measure->fold == ICE_FOLD_MIN) {
        FOLD(integer, ICE_MIN(old, next))
    } else if (measure->fold == ICE_FOLD_MAX) {
        FOLD(integer, ICE_MAX(old, next))
    } else if (measure->type->kind == ICE_TYPE_DOUBLE) {
        FOLD(real, old + next)
    } else {
        FOLD(integer, (int64_t)((uint64_t)old + (uint64_t)next))
    }
}

static void add_words(ice_measure *measure, const uint32_t *ids, const ice_column *values)
{
    bool to_real = measure->type->kind == ICE_TYPE_DOUBLE && !ice_type_is_floating(values->type);
    const uint8_t *valid = ice_column_valid(values);
    ice_word words[BLOCK_ROWS];
    uint32_t valid_ids[BLOCK_ROWS];

    for (size_t first = 0; first < values->length; first += BLOCK_ROWS) {
        size_t count = ICE_MIN(BLOCK_ROWS, values->length - first), kept = valid ? 0 : count;
        ice_words_load(words, values, first, count);
        for (size_t i = 0; to_real && i < count; i++)
            words[i].real = (double)words[i].integer;
        for (size_t i = 0; valid && i < count; i++) {
            words[kept] = words[i];
            valid_ids[kept] = ids[first + i];
            kept += valid[first + i];
        }
        fold_words(measure, valid ? valid_ids : ids + first, words, kept);
    }
    while (measure->first_unseen < measure->group_count &&
           measure->seen.data[measure->first_unseen])
        measure->first_unseen++;
}

static void add_decimal(ice_int128 *sum, ice_int128 value)
{
    if (*sum == OVERFLOWED || value == OVERFLOWED || __builtin_add_overflow(*sum, value, sum))
        *sum = OVERFLOWED;
}

/* False when memory runs out. */
static bool keep_extreme(ice_measure *measure, uint32_t group, const ice_value *value)
{
    ice_value *kept = &values_of(measure)[group];

    if (measure->seen.data[group]) {
        int order = ice_spark_compare(measure->type, value, kept);
        if (measure->fold == ICE_FOLD_MIN ? order >= 0 : order <= 0)
            return true;
    }
    if (!ice_type_is_bytes(measure->type)) {
        *kept = *value;
        return true;
    }
    uint8_t *bytes = realloc((void *)kept->bytes.data, value->bytes.len + 1);
    if (!bytes)
        return false;
    memcpy(bytes, value->bytes.data, value->bytes.len);
    measure->text_bytes += value->bytes.len - kept->bytes.len;
    kept->bytes = (ice_slice){bytes, value->bytes.len};
    return true;
}

ice_status ice_measure_add(ice_measure *measure, const uint32_t *ids, const ice_column *values,
                           bool partial, ice_error *err)
{
    if (values->null_count == values->length)
        return ICE_OK;
    if (measure->fold == ICE_FOLD_COUNT && !partial)
        add_counts(words_of(measure), ids, values);
    else if (has_words(measure))
        add_words(measure, ids, values);
    for (size_t row = 0; !has_words(measure) && row < values->length; row++) {
        ice_value value = ice_column_get(values, row);
        if (value.is_null)
            continue;
        if (measure->fold == ICE_FOLD_SUM)
            add_decimal(&values_of(measure)[ids[row]].decimal, value.decimal);
        else
            ICE_CHECK_ALLOC(keep_extreme(measure, ids[row], &value));
        measure->seen.data[ids[row]] = 1;
    }
    return ICE_OK;
}

ice_status ice_measure_results(ice_column *out, const ice_measure *measure, size_t first,
                               size_t count, ice_error *err)
{
    bool words = has_words(measure);

    ice_column_reset(out);
    if (count && words && ice_column_width(measure->type) == sizeof(ice_word) &&
        !memchr(measure->seen.data + first, 0, count)) {
        ICE_CHECK(ice_column_grow(out, count, err));
        memcpy(out->values.data, words_of(measure) + first, count * sizeof(ice_word));
        return ICE_OK;
    }
    for (size_t group = first; group < first + count; group++) {
        ice_value value = words ? (ice_value){.integer = words_of(measure)[group].integer}
                                : values_of(measure)[group];
        value.is_null = !measure->seen.data[group];
        ICE_CHECK(ice_column_append(out, &value, err));
    }
    return ICE_OK;
}

size_t ice_measure_memory(const ice_measure *measure)
{
    size_t allocations = ice_type_is_bytes(measure->type) ? measure->group_count : 0;
    return measure->figures.len + measure->seen.len + measure->text_bytes + allocations * 24;
}

void ice_measure_clear(ice_measure *measure)
{
    for (size_t i = 0; i < measure->group_count && ice_type_is_bytes(measure->type); i++)
        free((void *)values_of(measure)[i].bytes.data);
    ice_buf_clear(&measure->figures);
    ice_buf_clear(&measure->seen);
    *measure = (ice_measure){measure->fold, .type = measure->type};
}
