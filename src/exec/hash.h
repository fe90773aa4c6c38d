/* A 64-bit hash of each row's content, for telling tables apart; it does not resist an adversary.
 * NaNs hash alike, the two zeros do not, and the order of a map's entries does not count. */
#ifndef ICE_EXEC_HASH_H
#define ICE_EXEC_HASH_H

#include "base/zone.h"
#include "column/column.h"

/* Spreads each bit over all. No two inputs give the same result. */
static inline uint64_t ice_hash_mix(uint64_t bits)
{
    bits = (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
    bits = (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return bits ^ bits >> 32;
}

/* One for each thread. */
typedef struct ice_hasher ice_hasher;

/* `shape` is a borrowed struct that says what counts: its fields, found by id, in its order, and
 * cast exactly to its primitive types. So two tables that differ in those ways can hash alike. */
ICE_RESULT ice_hasher_new(ice_hasher **out, const ice_type *shape, const ice_zone *zone,
                          ice_error *err);
void ice_hasher_free(ice_hasher *hasher);

/* From now on the two zeros hash alike, as they group alike. */
void ice_hasher_equate_zeros(ice_hasher *hasher);

/* The hashes are borrowed until the next call. */
ICE_RESULT ice_hash_rows(const uint64_t **out, ice_hasher *hasher, const ice_batch *batch,
                         ice_error *err);

#endif
