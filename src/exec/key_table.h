/* Numbers distinct strings of bytes, from 0, for callers that hash many at a time and fetch ahead.
 * A key takes about 20 bytes more than its own. Many threads may look up while none adds. */
#ifndef ICE_EXEC_KEY_TABLE_H
#define ICE_EXEC_KEY_TABLE_H

#include "base/buf.h"

#define ICE_NO_KEY UINT32_MAX

typedef struct ice_key_slot {
    uint32_t hash;
    uint32_t number; /* ICE_NO_KEY in a free slot */
} ice_key_slot;

/* Starts as {0}. */
typedef struct ice_key_table {
    ice_key_slot *slots;
    size_t slot_count; /* a power of two */
    uint32_t count;
    ice_buf bytes;
    ice_buf ends; /* a size_t for each key */
} ice_key_table;

/* Makes room for `more` keys; false when memory or numbers run out. The calls below need it once.
 */
bool ice_key_table_reserve(ice_key_table *table, size_t more);

/* Fetches what looking up some dozens of keys will read, so that the cache misses overlap. */
void ice_key_table_prefetch(const ice_key_table *table, const uint32_t *hashes, size_t count);

/* The key's number, or ICE_NO_KEY. */
uint32_t ice_key_table_find(const ice_key_table *table, uint32_t hash, ice_slice key);

/* The key's number, which for a new one is the next; ICE_NO_KEY when memory runs out. */
uint32_t ice_key_table_add(ice_key_table *table, uint32_t hash, ice_slice key);

size_t ice_key_table_memory(const ice_key_table *table);
void ice_key_table_clear(ice_key_table *table);

#endif
