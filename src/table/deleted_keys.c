/* Rows are hashed a column at a time. Only those whose hash passes a filter have their keys made
 * and compared. */
#include "table/deleted_keys.h"

#include <stdlib.h>

#include "base/random.h"

#define BLOCK_ROWS 256

void ice_deleted_keys_clear(ice_deleted_keys *keys)
{
    ice_key_table_clear(&keys->table);
    ICE_VEC_CLEAR(&keys->newest);
    free(keys->filter);
    *keys = (ice_deleted_keys){.fields = keys->fields};
}

void ice_key_scratch_clear(ice_key_scratch *scratch)
{
    ice_hasher_free(scratch->hasher);
    free((void *)scratch->columns);
    ice_buf_clear(&scratch->key);
    *scratch = (ice_key_scratch){0};
}

static ice_status hash_keys(const uint64_t **out, ice_key_scratch *scratch, const ice_type *fields,
                            const ice_batch *batch, ice_error *err)
{
    if (scratch->fields != fields) {
        ice_key_scratch_clear(scratch);
        ICE_CHECK(ice_hasher_new(&scratch->hasher, fields, NULL, err));
        ICE_CHECK_ALLOC(scratch->columns =
                            (const ice_column **)calloc(fields->field_count, sizeof(void *)));
        scratch->fields = fields;
    }
    for (size_t i = 0; i < fields->field_count; i++)
        scratch->columns[i] = ice_column_find(batch, fields->fields[i].id);
    return ice_hash_rows(out, scratch->hasher, batch, err);
}

static ice_slice make_key(ice_key_scratch *scratch, size_t row)
{
    scratch->key.len = 0;
    for (size_t i = 0; i < scratch->fields->field_count; i++) {
        ice_value value = ice_column_get(scratch->columns[i], row);
        ice_value_key(&scratch->key, scratch->columns[i]->type, &value);
    }
    return ice_buf_slice(&scratch->key);
}

static uint32_t short_hash(const ice_deleted_keys *keys, uint64_t hash)
{
    return (uint32_t)(hash * keys->multiplier >> 32);
}

static uint8_t *filter_byte(const ice_deleted_keys *keys, uint32_t hash)
{
    return &keys->filter[hash & (keys->table.slot_count - 1)];
}

static uint8_t filter_bit(uint32_t hash)
{
    return (uint8_t)(1 << (hash >> 29));
}

static bool make_room(ice_deleted_keys *keys, size_t more)
{
    const ice_key_table *table = &keys->table;
    size_t size = table->slot_count;

    if (!ice_key_table_reserve(&keys->table, more))
        return false;
    if (table->slot_count == size)
        return keys->filter != NULL;
    if (size == 0)
        keys->multiplier = (uint64_t)ice_random_id() | 1;
    free(keys->filter);
    keys->filter = calloc(table->slot_count, 1);
    for (size_t i = 0; keys->filter && i < table->slot_count; i++) {
        if (table->slots[i].number != ICE_NO_KEY)
            *filter_byte(keys, table->slots[i].hash) |= filter_bit(table->slots[i].hash);
    }
    return keys->filter != NULL;
}

ice_status ice_deleted_keys_add(ice_deleted_keys *keys, ice_key_scratch *scratch,
                                const ice_batch *batch, int64_t sequence_number, ice_error *err)
{
    const uint64_t *hashes = NULL;

    ICE_CHECK(hash_keys(&hashes, scratch, keys->fields, batch, err));
    ICE_CHECK_ALLOC(make_room(keys, batch->length));
    for (size_t row = 0; row < batch->length; row++) {
        uint32_t hash = short_hash(keys, hashes[row]);
        ice_key_table_prefetch(&keys->table,
                               short_hash(keys, hashes[ICE_MIN(row + 16, batch->length - 1)]));
        uint32_t number = ice_key_table_add(&keys->table, hash, make_key(scratch, row));
        ICE_CHECK_ALLOC(
            number != ICE_NO_KEY && !scratch->key.failed &&
            (number < keys->newest.count ||
             (number == keys->newest.count && ICE_VEC_PUSH(&keys->newest, sequence_number))));
        keys->newest.items[number] = ICE_MAX(keys->newest.items[number], sequence_number);
        *filter_byte(keys, hash) |= filter_bit(hash);
    }
    return ICE_OK;
}

ice_status ice_deleted_keys_apply(uint8_t *keep, const ice_deleted_keys *keys,
                                  ice_key_scratch *scratch, const ice_batch *batch,
                                  int64_t sequence_number, ice_error *err)
{
    const uint64_t *hashes = NULL;
    size_t suspects[BLOCK_ROWS] = {0};

    if (keys->table.count == 0)
        return ICE_OK;
    ICE_CHECK(hash_keys(&hashes, scratch, keys->fields, batch, err));
    for (size_t first = 0; first < batch->length; first += BLOCK_ROWS) {
        size_t count = 0;
        for (size_t row = first, end = ICE_MIN(first + BLOCK_ROWS, batch->length); row < end;
             row++) {
            uint32_t hash = short_hash(keys, hashes[row]);
            suspects[count] = row;
            count += keep[row] & ((*filter_byte(keys, hash) & filter_bit(hash)) != 0);
        }
        for (size_t i = 0; i < count; i++)
            ice_key_table_prefetch(&keys->table, short_hash(keys, hashes[suspects[i]]));
        for (const size_t *row = suspects; row < suspects + count; row++) {
            uint32_t number = ice_key_table_find(&keys->table, short_hash(keys, hashes[*row]),
                                                 make_key(scratch, *row));
            keep[*row] = number == ICE_NO_KEY || keys->newest.items[number] <= sequence_number;
        }
    }
    return ice_buf_check(&scratch->key, err);
}
