#include "base/map.h"

#include <xxhash.h>

/* A slot holds a 32-bit hash above the entry's index plus one; 0 is empty. */

static uint32_t hash_of(ice_slice key)
{
    return (uint32_t)XXH3_64bits(key.data, key.len);
}

static uint64_t *probe(const ice_map *map, ice_slice key, uint32_t hash)
{
    size_t mask = map->slot_count - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        uint64_t slot = map->slots[i];
        if (!slot || (slot >> 32 == hash &&
                      ice_slice_equal(map->entries.items[(uint32_t)slot - 1].key, key)))
            return &map->slots[i];
    }
}

static bool grow(ice_map *map)
{
    size_t count = map->slot_count ? map->slot_count * 2 : 16;
    uint64_t *slots = count <= UINT32_MAX ? calloc(count, sizeof *slots) : NULL;
    if (!slots)
        return false;
    for (size_t old = 0; old < map->slot_count; old++) {
        if (!map->slots[old])
            continue;
        size_t i = (map->slots[old] >> 32) & (count - 1);
        while (slots[i])
            i = (i + 1) & (count - 1);
        slots[i] = map->slots[old];
    }
    free(map->slots);
    map->slots = slots;
    map->slot_count = count;
    return true;
}

ice_map_entry *ice_map_find(const ice_map *map, ice_slice key)
{
    uint64_t slot = map->slot_count ? *probe(map, key, hash_of(key)) : 0;
    return slot ? &map->entries.items[(uint32_t)slot - 1] : NULL;
}

void *ice_map_get(const ice_map *map, ice_slice key)
{
    const ice_map_entry *entry = ice_map_find(map, key);
    return entry ? entry->value : NULL;
}

ice_map_entry *ice_map_insert(ice_map *map, ice_slice key, bool *added)
{
    if (map->entries.count * 2 >= map->slot_count && !grow(map))
        return NULL;
    uint32_t hash = hash_of(key);
    uint64_t *slot = probe(map, key, hash);
    if (added)
        *added = !*slot;
    if (!*slot) {
        key.data = ice_arena_copy(&map->keys, key.data, key.len);
        if (!key.data || !ICE_VEC_PUSH(&map->entries, (ice_map_entry){.key = key, .number = 0}))
            return NULL;
        *slot = (uint64_t)hash << 32 | map->entries.count;
    }
    return &map->entries.items[(uint32_t)*slot - 1];
}

bool ice_map_put(ice_map *map, ice_slice key, void *value)
{
    ice_map_entry *entry = ice_map_insert(map, key, NULL);
    if (entry)
        entry->value = value;
    return entry != NULL;
}

void ice_map_clear(ice_map *map)
{
    ICE_VEC_CLEAR(&map->entries);
    free(map->slots);
    ice_arena_clear(&map->keys);
    *map = (ice_map){0};
}
