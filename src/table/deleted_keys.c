/* Rows are hashed a column at a time. Only those whose hash passes a filter have their keys made
 * and compared. The keys lie in shards, so that several files can load at once. */
#include "table/deleted_keys.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/random.h"
#include "exec/key_table.h"

#define BLOCK_ROWS 128

typedef struct shard {
    pthread_mutex_t lock; /* guards the rest while keys are added */
    ice_key_table table;
    ICE_VEC(int64_t) newest;
} shard;

struct ice_deleted_keys {
    const ice_type *fields;
    uint64_t multiplier; /* of hashes; random, so that no choice of numbers makes all collide */
    uint8_t *filter;     /* with two bits of one byte set for each key; NULL if there is none */
    size_t filter_size;
    shard shards[ICE_KEY_SHARDS];
};

ice_deleted_keys *ice_deleted_keys_new(const ice_type *fields)
{
    ice_deleted_keys *keys = malloc(sizeof(*keys));

    if (!keys)
        return NULL;
    *keys = (ice_deleted_keys){fields, .multiplier = (uint64_t)ice_random_id() | 1};
    for (size_t i = 0; i < ICE_KEY_SHARDS; i++)
        keys->shards[i] = (shard){.lock = PTHREAD_MUTEX_INITIALIZER};
    return keys;
}

void ice_deleted_keys_free(ice_deleted_keys *keys)
{
    if (!keys)
        return;
    for (size_t i = 0; i < ICE_KEY_SHARDS; i++) {
        ice_key_table_clear(&keys->shards[i].table);
        ICE_VEC_CLEAR(&keys->shards[i].newest);
    }
    free(keys->filter);
    free(keys);
}

void ice_key_scratch_clear(ice_key_scratch *scratch)
{
    ice_hasher_free(scratch->hasher);
    free((void *)scratch->columns);
    for (size_t i = 0; i < ICE_KEY_SHARDS; i++)
        ICE_VEC_CLEAR(&scratch->rows[i]);
    ice_buf_clear(&scratch->keys);
    *scratch = (ice_key_scratch){0};
}

static ice_status start_batch(ice_key_scratch *scratch, const ice_type *fields,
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
    for (size_t i = 0; i < ICE_KEY_SHARDS; i++)
        scratch->rows[i].count = 0;
    return ice_hash_rows(&scratch->hashes, scratch->hasher, batch, err);
}

static bool list_row(ice_key_scratch *scratch, size_t row)
{
    return ICE_VEC_PUSH(&scratch->rows[scratch->hashes[row] % ICE_KEY_SHARDS], (uint32_t)row);
}

static uint32_t short_hash(const ice_deleted_keys *keys, uint64_t hash)
{
    return (uint32_t)(hash * keys->multiplier >> 32);
}

static uint8_t *filter_byte(const ice_deleted_keys *keys, uint32_t hash)
{
    return &keys->filter[hash & (keys->filter_size - 1)];
}

static uint8_t filter_bits(uint32_t hash)
{
    return (uint8_t)(1 << (hash >> 29) | 1 << (hash >> 26 & 7));
}

/* Some of the listed rows of one shard. */
typedef struct block {
    const uint32_t *rows;
    size_t count;
    uint32_t hashes[BLOCK_ROWS];
    ice_slice keys[BLOCK_ROWS];
} block;

static ice_status make_block(block *out, const ice_deleted_keys *keys, ice_key_scratch *scratch,
                             size_t shard_index, size_t first, ice_error *err)
{
    out->rows = scratch->rows[shard_index].items + first;
    out->count = ICE_MIN(scratch->rows[shard_index].count - first, BLOCK_ROWS);
    scratch->keys.len = 0;
    for (size_t i = 0; i < out->count; i++) {
        size_t start = scratch->keys.len;
        for (size_t field = 0; field < keys->fields->field_count; field++) {
            ice_value value = ice_column_get(scratch->columns[field], out->rows[i]);
            ice_value_key(&scratch->keys, scratch->columns[field]->type, &value);
        }
        out->keys[i].len = scratch->keys.len - start;
        out->hashes[i] = short_hash(keys, scratch->hashes[out->rows[i]]);
    }
    ICE_CHECK(ice_buf_check(&scratch->keys, err));
    for (size_t i = 0, start = 0; i < out->count; start += out->keys[i++].len)
        out->keys[i].data = scratch->keys.data + start;
    return ICE_OK;
}

/* False when memory runs out. */
static bool add_block(shard *to, const block *rows, int64_t sequence_number)
{
    if (!ice_key_table_reserve(&to->table, rows->count))
        return false;
    ice_key_table_prefetch(&to->table, rows->hashes, rows->count);
    for (size_t i = 0; i < rows->count; i++) {
        uint32_t number = ice_key_table_add(&to->table, rows->hashes[i], rows->keys[i]);
        if (number > to->newest.count ||
            (number == to->newest.count && !ICE_VEC_PUSH(&to->newest, sequence_number)))
            return false;
        to->newest.items[number] = ICE_MAX(to->newest.items[number], sequence_number);
    }
    return true;
}

ice_status ice_deleted_keys_add(ice_deleted_keys *keys, ice_key_scratch *scratch,
                                const ice_batch *batch, int64_t sequence_number, ice_error *err)
{
    block rows;

    ICE_CHECK(start_batch(scratch, keys->fields, batch, err));
    for (size_t row = 0; row < batch->length; row++)
        ICE_CHECK_ALLOC(list_row(scratch, row));
    for (size_t i = 0; i < ICE_KEY_SHARDS; i++) {
        for (size_t first = 0; first < scratch->rows[i].count; first += BLOCK_ROWS) {
            ICE_CHECK(make_block(&rows, keys, scratch, i, first, err));
            pthread_mutex_lock(&keys->shards[i].lock);
            bool added = add_block(&keys->shards[i], &rows, sequence_number);
            pthread_mutex_unlock(&keys->shards[i].lock);
            ICE_CHECK_ALLOC(added);
        }
    }
    return ICE_OK;
}

ice_status ice_deleted_keys_finish(ice_deleted_keys *keys, ice_error *err)
{
    size_t count = 0;

    for (size_t i = 0; i < ICE_KEY_SHARDS; i++)
        count += keys->shards[i].table.count;
    if (!count)
        return ICE_OK;
    for (keys->filter_size = 64; keys->filter_size < count;)
        keys->filter_size *= 2;
    ICE_CHECK_ALLOC(keys->filter = calloc(keys->filter_size, 1));
    for (size_t i = 0; i < ICE_KEY_SHARDS; i++) {
        const ice_key_table table = keys->shards[i].table;
        for (const ice_key_slot *slot = table.slots;
             table.count && slot < table.slots + table.slot_count; slot++)
            *filter_byte(keys, slot->hash) |=
                filter_bits(slot->hash) * (slot->number != ICE_NO_KEY);
    }
    return ICE_OK;
}

static bool list_suspects(ice_key_scratch *scratch, const ice_deleted_keys *keys,
                          const uint8_t *keep, size_t row_count)
{
    uint8_t passes[BLOCK_ROWS];
    uint32_t rows[BLOCK_ROWS];

    for (size_t first = 0; first < row_count; first += BLOCK_ROWS) {
        size_t count = ICE_MIN(BLOCK_ROWS, row_count - first);
        for (size_t i = 0; i < count; i++) {
            uint32_t hash = short_hash(keys, scratch->hashes[first + i]);
            passes[i] = keep[first + i] & !(filter_bits(hash) & ~*filter_byte(keys, hash));
        }
        count = ice_rows_from_flags(rows, passes, count);
        for (size_t i = 0; i < count; i++)
            if (!list_row(scratch, first + rows[i]))
                return false;
    }
    return true;
}

ice_status ice_deleted_keys_apply(uint8_t *keep, const ice_deleted_keys *keys,
                                  ice_key_scratch *scratch, const ice_batch *batch,
                                  int64_t sequence_number, ice_error *err)
{
    block rows;

    if (!keys->filter)
        return ICE_OK;
    ICE_CHECK(start_batch(scratch, keys->fields, batch, err));
    ICE_CHECK_ALLOC(list_suspects(scratch, keys, keep, batch->length));
    for (size_t i = 0; i < ICE_KEY_SHARDS; i++) {
        const shard *in = &keys->shards[i];
        for (size_t first = 0; in->table.count && first < scratch->rows[i].count;
             first += BLOCK_ROWS) {
            ICE_CHECK(make_block(&rows, keys, scratch, i, first, err));
            ice_key_table_prefetch(&in->table, rows.hashes, rows.count);
            for (size_t at = 0; at < rows.count; at++) {
                uint32_t number = ice_key_table_find(&in->table, rows.hashes[at], rows.keys[at]);
                keep[rows.rows[at]] =
                    number == ICE_NO_KEY || in->newest.items[number] <= sequence_number;
            }
        }
    }
    return ICE_OK;
}
