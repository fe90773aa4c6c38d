#include "exec/sort_key.h"

#include <math.h>
#include <stdlib.h>

/* Fewer rows than this are sorted by insertion. */
#define FEW_ROWS 24

ice_status ice_sort_keys_check(const ice_batch *batch, const ice_sort_field *fields, size_t count,
                               ice_error *err)
{
    for (size_t i = 0; i < count; i++) {
        const ice_column *column = ice_column_find(batch, fields[i].source_id);
        if (!column || column->type->kind > ICE_TYPE_BINARY ||
            !ice_transform_accepts(fields[i].transform, column->type)) {
            const ice_field *field = ice_type_find_id(batch->type, fields[i].source_id);
            return ice_error_set(err, ICE_INVALID,
                                 "rows cannot be sorted by %s (field id %d); choose a column of a "
                                 "simple type, outside lists and maps",
                                 field ? field->name : "a missing column", fields[i].source_id);
        }
    }
    return ICE_OK;
}

static void put_signed(ice_buf *out, int64_t value, size_t width)
{
    uint64_t bytes = __builtin_bswap64((uint64_t)value << (64 - 8 * width) ^ UINT64_C(1) << 63);
    uint8_t *to = ice_buf_reserve(out, sizeof bytes);

    if (to) {
        memcpy(to, &bytes, sizeof bytes);
        out->len += width;
    }
}

/* Two zeros end the text, so a zero within it is followed by 255. */
static void put_bytes(ice_buf *out, ice_slice bytes)
{
    const uint8_t *zero;

    while (bytes.len && (zero = memchr(bytes.data, 0, bytes.len))) {
        size_t len = (size_t)(zero - bytes.data) + 1;
        ice_buf_append(out, bytes.data, len);
        ice_buf_putc(out, UINT8_MAX);
        bytes = (ice_slice){bytes.data + len, bytes.len - len};
    }
    ice_buf_append(out, bytes.data, bytes.len);
    ice_buf_append(out, "\0", 2);
}

static void put_value(ice_buf *out, const ice_type *type, ice_value value)
{
    if (ice_type_is_bytes(type)) {
        put_bytes(out, value.bytes);
    } else if (type->kind == ICE_TYPE_DECIMAL) {
        put_signed(out, (int64_t)(value.decimal >> 64), 8);
        put_signed(out, (int64_t)((uint64_t)value.decimal ^ UINT64_C(1) << 63), 8);
    } else if (ice_type_is_floating(type)) {
        int64_t bits = value.integer < 0 ? value.integer ^ INT64_MAX : value.integer;
        put_signed(out, isnan(value.real) ? INT64_MAX : bits, 8);
    } else {
        put_signed(out, value.integer, ice_column_width(type));
    }
}

/* A field, with what each row would otherwise look up. */
typedef struct bound_field {
    ice_sort_field field;
    const ice_column *column;
    const ice_type *type;
} bound_field;

static void put_field(ice_buf *out, const bound_field *key, size_t row)
{
    ice_value value = ice_column_get(key->column, row);

    if (key->field.transform.kind != ICE_TRANSFORM_IDENTITY)
        value = ice_transform_apply(key->field.transform, key->column->type, &value);
    ice_buf_putc(out, value.is_null != key->field.nulls_first);
    if (value.is_null)
        return;
    size_t start = out->len;
    put_value(out, key->type, value);
    for (size_t i = start; key->field.descending && i < out->len; i++)
        out->data[i] = (uint8_t)~out->data[i];
}

ice_status ice_sort_keys_make(ice_sort_keys *keys, const ice_batch *batch,
                              const ice_sort_field *fields, size_t count, ice_error *err)
{
    size_t *ends = (size_t *)(void *)ice_buf_reserve(&keys->ends, batch->length * sizeof *ends);
    ICE_CHECK_ALLOC(ends);
    bound_field *bound = calloc(count + 1, sizeof *bound);
    ICE_CHECK_ALLOC(bound);

    for (size_t i = 0; i < count; i++) {
        const ice_column *column = ice_column_find(batch, fields[i].source_id);
        bound[i] = (bound_field){fields[i], column,
                                 ice_transform_result(fields[i].transform, column->type)};
    }
    keys->bytes.len = 0;
    for (size_t row = 0; row < batch->length; row++) {
        for (size_t i = 0; i < count; i++)
            put_field(&keys->bytes, &bound[i], row);
        ends[row] = keys->bytes.len;
    }
    free(bound);
    ice_buf_reserve(&keys->bytes, sizeof(uint64_t)); /* so that keys can be read by the word */
    return ice_buf_check(&keys->bytes, err);
}

void ice_sort_keys_clear(ice_sort_keys *keys)
{
    ice_buf_clear(&keys->bytes);
    ice_buf_clear(&keys->ends);
}

/* A row, with eight bytes of its key at hand. */
typedef struct entry {
    uint64_t word;
    uint32_t row;
} entry;

/* Sorts by a byte at a time from the last, passing over bytes that all words share. */
static void sort_words(entry *entries, entry *spare, size_t count, uint64_t differing)
{
    entry *from = entries, *to = spare;

    for (int shift = 0; shift < 64; shift += 8) {
        size_t starts[UINT8_MAX + 2] = {0};
        if (!(uint8_t)(differing >> shift))
            continue;
        for (size_t i = 0; i < count; i++)
            starts[(uint8_t)(from[i].word >> shift) + 1]++;
        for (size_t byte = 1; byte <= UINT8_MAX; byte++)
            starts[byte] += starts[byte - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[(uint8_t)(from[i].word >> shift)]++] = from[i];
        entry *emptied = from;
        from = to;
        to = emptied;
    }
    if (from != entries)
        memcpy(entries, from, count * sizeof *entries);
}

static void sort_few(entry *entries, size_t count, const ice_sort_keys *keys)
{
    for (size_t i = 1; i < count; i++) {
        entry moving = entries[i];
        ice_slice key = ice_sort_key(keys, moving.row);
        size_t at = i;
        for (; at && ice_slice_compare(key, ice_sort_key(keys, entries[at - 1].row)) < 0; at--)
            entries[at] = entries[at - 1];
        entries[at] = moving;
    }
}

/* Loads each key's word at `depth`, and returns the bits in which they differ. */
static uint64_t load_words(entry *entries, size_t count, const ice_sort_keys *keys, size_t depth)
{
    uint64_t differing = 0;

    for (size_t i = 0; i < count; i++) {
        ice_slice key = ice_sort_key(keys, entries[i].row);
        uint64_t word;
        memcpy(&word, key.data + depth, sizeof word);
        if (key.len - depth < sizeof word)
            word &= (UINT64_C(1) << 8 * (key.len - depth)) - 1;
        entries[i].word = __builtin_bswap64(word);
        differing |= entries[i].word ^ entries[0].word;
    }
    return differing;
}

/* The keys agree before `depth`. None starts with another, so if one ends there, all are equal.
 * The longest tie is taken by the loop, which keeps the recursion shallow. */
static void sort_entries(entry *entries, entry *spare, size_t count, const ice_sort_keys *keys,
                         size_t depth)
{
    for (; count >= FEW_ROWS; depth += sizeof(uint64_t)) {
        size_t longest = 0, longest_start = 0;
        if (ice_sort_key(keys, entries->row).len <= depth)
            return;
        sort_words(entries, spare, count, load_words(entries, count, keys, depth));
        for (size_t start = 0, end = 0; start < count; start = end) {
            while (end < count && entries[end].word == entries[start].word)
                end++;
            if (end - start > count / 2) {
                longest = end - start;
                longest_start = start;
            } else if (end - start > 1) {
                sort_entries(entries + start, spare, end - start, keys, depth + sizeof(uint64_t));
            }
        }
        entries += longest_start;
        count = longest;
    }
    sort_few(entries, count, keys);
}

ice_status ice_sort_keys_order(uint32_t *rows, const ice_sort_keys *keys, size_t count,
                               ice_error *err)
{
    entry *entries = calloc(2 * count + 1, sizeof *entries);

    ICE_CHECK_ALLOC(entries);
    for (size_t i = 0; i < count; i++)
        entries[i].row = (uint32_t)i;
    sort_entries(entries, entries + count, count, keys, 0);
    for (size_t i = 0; i < count; i++)
        rows[i] = entries[i].row;
    free(entries);
    return ICE_OK;
}
