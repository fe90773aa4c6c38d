/* For each key, the number of rows and the sum of their hashes. One thread at a time. */
#ifndef ICE_EXEC_TALLY_H
#define ICE_EXEC_TALLY_H

#include "base/vec.h"
#include "exec/group.h"

typedef struct ice_total {
    int64_t rows;
    uint64_t hash;
} ice_total;

/* ice_tally_clear() is safe on {0}. */
typedef struct ice_tally {
    ice_groups *groups;
    ICE_VEC(ice_total) totals; /* of each group */
    ice_buf ids;
} ice_tally;

/* `schema` is a borrowed struct of primitives. */
ICE_RESULT ice_tally_init(ice_tally *out, const ice_type *schema, ice_error *err);
void ice_tally_clear(ice_tally *tally);

/* Adds `count` rows. `hashes` may be NULL. */
ICE_RESULT ice_tally_add_rows(ice_tally *tally, const ice_column *const *keys,
                              const uint64_t *hashes, size_t count, ice_error *err);

/* Adds a total for each row of `keys`. */
ICE_RESULT ice_tally_add_totals(ice_tally *tally, const ice_batch *keys, const ice_total *totals,
                                ice_error *err);

size_t ice_tally_memory(const ice_tally *tally);

/* Iceberg's order of the keys of two groups, whose tallies have equal schemas. */
int ice_tally_compare(const ice_tally *a, uint32_t a_group, const ice_tally *b, uint32_t b_group);

/* The groups in that order, in `arena`; NULL when memory runs out. */
const uint32_t *ice_tally_sorted(ice_arena *arena, const ice_tally *tally);

#endif
