#include "exec/key_table.h"

#include <stdlib.h>

#include "base/huge.h"

bool ice_key_table_reserve(ice_key_table *table, size_t more)
{
    size_t size = ICE_MAX(table->slot_count, 16);

    while ((table->count + more) * 3 > size * 2)
        size *= 2;
    if (size == table->slot_count)
        return true;
    ice_key_slot *grown = size <= UINT32_MAX ? ice_huge_alloc(size * sizeof(*grown)) : NULL;
    if (!grown)
        return false;
    memset(grown, 0xff, size * sizeof(*grown));
    for (size_t i = 0; i < table->slot_count; i++) {
        size_t at = table->slots[i].hash;
        if (table->slots[i].number == ICE_NO_KEY)
            continue;
        while (grown[at & (size - 1)].number != ICE_NO_KEY)
            at++;
        grown[at & (size - 1)] = table->slots[i];
    }
    free(table->slots);
    table->slots = grown;
    table->slot_count = size;
    return true;
}

static ice_slice key_of(const ice_key_table *table, uint32_t number)
{
    const size_t *ends = (const size_t *)(void *)table->ends.data;
    size_t start = number ? ends[number - 1] : 0;
    return (ice_slice){table->bytes.data + start, ends[number] - start};
}

static size_t likely_number(const ice_key_table *table, uint32_t hash)
{
    const ice_key_slot *slot = &table->slots[hash & (table->slot_count - 1)];
    return slot->number & -(uint32_t)((slot->hash == hash) & (slot->number != ICE_NO_KEY));
}

void ice_key_table_prefetch(const ice_key_table *table, const uint32_t *hashes, size_t count)
{
    const size_t *ends = (const size_t *)(void *)table->ends.data;

    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&table->slots[hashes[i] & (table->slot_count - 1)]);
    for (size_t i = 0; table->count && i < count; i++)
        __builtin_prefetch(table->bytes.data + ends[likely_number(table, hashes[i])]);
}

static uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof(word));
    return word;
}

/* Most keys are short, and two words that overlap cover those without a call. */
static inline bool same_key(ice_slice a, ice_slice b)
{
    if (a.len != b.len || a.len < 8 || a.len > 16)
        return ice_slice_equal(a, b);
    return !((word_at(a.data) ^ word_at(b.data)) |
             (word_at(a.data + a.len - 8) ^ word_at(b.data + a.len - 8)));
}

/* The key's slot, or the free one where it belongs. */
static inline ice_key_slot *find_slot(const ice_key_table *table, uint32_t hash, ice_slice key)
{
    for (size_t at = hash;; at++) {
        ice_key_slot *slot = &table->slots[at & (table->slot_count - 1)];
        if (slot->number == ICE_NO_KEY ||
            (slot->hash == hash && same_key(key_of(table, slot->number), key)))
            return slot;
    }
}

uint32_t ice_key_table_find(const ice_key_table *table, uint32_t hash, ice_slice key)
{
    return find_slot(table, hash, key)->number;
}

uint32_t ice_key_table_add(ice_key_table *table, uint32_t hash, ice_slice key)
{
    ice_key_slot *slot = find_slot(table, hash, key);

    if (slot->number != ICE_NO_KEY)
        return slot->number;
    ice_buf_append(&table->bytes, key.data, key.len);
    ice_buf_append(&table->ends, &table->bytes.len, sizeof(size_t));
    if (!table->bytes.failed && !table->ends.failed)
        *slot = (ice_key_slot){hash, table->count++};
    return slot->number;
}

size_t ice_key_table_memory(const ice_key_table *table)
{
    return table->slot_count * sizeof(ice_key_slot) + table->bytes.len + table->ends.len;
}

void ice_key_table_clear(ice_key_table *table)
{
    free(table->slots);
    ice_buf_clear(&table->bytes);
    ice_buf_clear(&table->ends);
    *table = (ice_key_table){0};
}
