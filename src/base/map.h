/* A hash map from bytes to pointers, which iterates in insertion order. */
#ifndef ICE_BASE_MAP_H
#define ICE_BASE_MAP_H

#include "base/arena.h"
#include "base/vec.h"

typedef struct ice_map_entry {
    ice_slice key; /* the map's own copy, with a NUL after it */
    union {
        void *value;
        int64_t number; /* instead, for a map of counts */
    };
} ice_map_entry;

/* Starts as {0}. Many threads may look up while none inserts. */
typedef struct ice_map {
    ICE_VEC(ice_map_entry) entries;
    uint64_t *slots;
    size_t slot_count;
    ice_arena keys;
} ice_map;

/* NULL if absent. An entry's address holds until the next insertion. */
ice_map_entry *ice_map_find(const ice_map *map, ice_slice key);

/* The key's value, or NULL. */
void *ice_map_get(const ice_map *map, ice_slice key);

/* Finds the key or adds it with a NULL value; NULL when memory runs out. `added` may be NULL. */
ice_map_entry *ice_map_insert(ice_map *map, ice_slice key, bool *added);

/* Sets the key's value; false when memory runs out. */
bool ice_map_put(ice_map *map, ice_slice key, void *value);

void ice_map_clear(ice_map *map);

/* A variable's own bytes as a key. */
#define ICE_KEY(variable) ((ice_slice){(const uint8_t *)&(variable), sizeof(variable)})

#endif
