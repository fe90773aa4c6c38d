/* Rows are hashed a column at a time. Only those whose hash is in the table have their keys made
 * and compared. */
#include "table/deleted_keys.h"

#include <stdlib.h>

#include "base/random.h"

#define BLOCK_ROWS 256
#define ENTRY_ALIGNMENT 4

typedef struct ice_key_slot {
    uint32_t hash;
    uint32_t entry; /* its place in units of ENTRY_ALIGNMENT, plus 1; 0 in a free slot */
} slot;

/* An entry is this, and then the key. No key is the start of another, so none needs a length. */
typedef int64_t entry_head;

void ice_deleted_keys_clear(ice_deleted_keys *keys)
{
    free(keys->slots);
    ice_buf_clear(&keys->entries);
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

/* The first slot from `at` on that is free or has this hash. */
static slot *probe(const ice_deleted_keys *keys, size_t at, uint32_t hash)
{
    for (size_t mask = keys->slot_count - 1;; at++) {
        slot *found = &keys->slots[at & mask];
        if (!found->entry || found->hash == hash)
            return found;
    }
}

static uint8_t *entry_of(const ice_deleted_keys *keys, const slot *from)
{
    return keys->entries.data + (size_t)(from->entry - 1) * ENTRY_ALIGNMENT;
}

/* The key's slot, or the free one where it belongs. */
static slot *find(const ice_deleted_keys *keys, uint32_t hash, ice_slice key)
{
    slot *found = probe(keys, hash, hash);

    for (; found->entry; found = probe(keys, (size_t)(found - keys->slots) + 1, hash)) {
        const uint8_t *stored = entry_of(keys, found) + sizeof(entry_head);
        size_t room = (size_t)(keys->entries.data + keys->entries.len - stored);
        if (ice_slice_equal((ice_slice){stored, ICE_MIN(room, key.len)}, key))
            break;
    }
    return found;
}

static void fetch_slots(const ice_deleted_keys *keys, const uint64_t *hashes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&keys->slots[short_hash(keys, hashes[i]) & (keys->slot_count - 1)]);
}

static bool reserve_slots(ice_deleted_keys *keys, size_t more)
{
    size_t size = ICE_MAX(keys->slot_count, 16);

    while ((keys->count + more) * 3 > size * 2)
        size *= 2;
    if (size == keys->slot_count)
        return true;
    slot *grown = calloc(size, sizeof(*grown));
    if (!grown)
        return false;
    for (const slot *old = keys->slots; old && old < keys->slots + keys->slot_count; old++) {
        size_t at = old->hash;
        while (old->entry && grown[at & (size - 1)].entry)
            at++;
        if (old->entry)
            grown[at & (size - 1)] = *old;
    }
    if (!keys->slots) /* at random, so that no choice of numbers can make all collide */
        keys->multiplier = (uint64_t)ice_random_id() | 1;
    free(keys->slots);
    keys->slots = grown;
    keys->slot_count = size;
    return true;
}

static ice_status add_key(ice_deleted_keys *keys, uint32_t hash, ice_slice key, entry_head newest,
                          ice_error *err)
{
    slot *place = find(keys, hash, key);
    entry_head known = newest;

    if (place->entry) {
        memcpy(&known, entry_of(keys, place), sizeof(known));
    } else {
        size_t size =
            (sizeof(newest) + key.len + ENTRY_ALIGNMENT - 1) / ENTRY_ALIGNMENT * ENTRY_ALIGNMENT;
        if (keys->entries.len / ENTRY_ALIGNMENT >= UINT32_MAX)
            return ice_error_set(err, ICE_UNSUPPORTED,
                                 "one partition's deleted keys pass the limit of 16 GiB");
        uint8_t *to = ice_buf_reserve(&keys->entries, size);
        ICE_CHECK_ALLOC(to);
        memset(to + size - ENTRY_ALIGNMENT, 0, ENTRY_ALIGNMENT);
        memcpy(to + sizeof(newest), key.data, key.len);
        *place = (slot){hash, (uint32_t)(keys->entries.len / ENTRY_ALIGNMENT + 1)};
        keys->entries.len += size;
        keys->count++;
    }
    newest = ICE_MAX(newest, known);
    memcpy(entry_of(keys, place), &newest, sizeof(newest));
    return ICE_OK;
}

ice_status ice_deleted_keys_add(ice_deleted_keys *keys, ice_key_scratch *scratch,
                                const ice_batch *batch, int64_t sequence_number, ice_error *err)
{
    const uint64_t *hashes = NULL;

    ICE_CHECK(hash_keys(&hashes, scratch, keys->fields, batch, err));
    ICE_CHECK_ALLOC(reserve_slots(keys, batch->length));
    for (size_t row = 0; row < batch->length; row++) {
        if (row % BLOCK_ROWS == 0)
            fetch_slots(keys, hashes + row, ICE_MIN(BLOCK_ROWS, batch->length - row));
        ice_slice key = make_key(scratch, row);
        ICE_CHECK(ice_buf_check(&scratch->key, err));
        ICE_CHECK(add_key(keys, short_hash(keys, hashes[row]), key, sequence_number, err));
    }
    return ICE_OK;
}

/* Lists the kept rows from `first` to `end` whose hash is in the table, and returns their number.
 */
static size_t find_suspects(size_t *rows, const uint8_t *keep, const ice_deleted_keys *keys,
                            const uint64_t *hashes, size_t first, size_t end)
{
    size_t count = 0;

    fetch_slots(keys, hashes + first, end - first);
    for (size_t row = first; row < end; row++) {
        uint32_t hash = short_hash(keys, hashes[row]);
        const slot *found = probe(keys, hash, hash);
        if (found->entry && keep[row]) {
            __builtin_prefetch(entry_of(keys, found));
            rows[count++] = row;
        }
    }
    return count;
}

ice_status ice_deleted_keys_apply(uint8_t *keep, const ice_deleted_keys *keys,
                                  ice_key_scratch *scratch, const ice_batch *batch,
                                  int64_t sequence_number, ice_error *err)
{
    const uint64_t *hashes = NULL;
    size_t rows[BLOCK_ROWS];

    if (keys->count == 0)
        return ICE_OK;
    ICE_CHECK(hash_keys(&hashes, scratch, keys->fields, batch, err));
    for (size_t first = 0; first < batch->length; first += BLOCK_ROWS) {
        size_t count = find_suspects(rows, keep, keys, hashes, first,
                                     ICE_MIN(first + BLOCK_ROWS, batch->length));
        for (const size_t *row = rows; row < rows + count; row++) {
            const slot *found = find(keys, short_hash(keys, hashes[*row]), make_key(scratch, *row));
            entry_head newest = INT64_MIN;
            if (found->entry)
                memcpy(&newest, entry_of(keys, found), sizeof(newest));
            keep[*row] = newest <= sequence_number;
        }
    }
    return ice_buf_check(&scratch->key, err);
}
