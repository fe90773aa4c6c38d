/* Rows that wait for an encoder: in memory while there is room, and then in a temporary file.
 * Calls are thread safe. */
#ifndef ICE_TABLE_WRITE_STASH_H
#define ICE_TABLE_WRITE_STASH_H

#include <pthread.h>

#include "base/vec.h"
#include "exec/spill.h"

typedef ICE_VEC(ice_spilled) ice_spilled_list;

/* One partition's rows, the spilled ones first. */
typedef struct ice_pile {
    struct ice_pile *older;
    pthread_mutex_t lock; /* guards the rest */
    ice_spilled_list spilled;
    ice_batch rows; /* {0} until it needs memory */
    size_t memory;
} ice_pile;

typedef struct ice_stash {
    const ice_type *schema;
    _Atomic size_t limit; /* may change at any time */
    _Atomic size_t memory;
    ice_pile *_Atomic newest;
    pthread_mutex_t spill_lock; /* held while spilling, and taken before a pile's */
    ice_spill *spill;
} ice_stash;

void ice_stash_init(ice_stash *stash, const ice_type *schema, size_t limit);

/* The pile must stay in place until the stash is cleared. One thread at a time. */
void ice_stash_add_pile(ice_stash *stash, ice_pile *pile);

/* Copies `count` rows: those listed in `rows`, or the first if that is NULL. */
ICE_RESULT ice_stash_put(ice_stash *stash, ice_pile *pile, const ice_batch *batch,
                         const uint32_t *rows, size_t count, ice_error *err);

typedef ice_status (*ice_pile_fn)(void *context, const ice_batch *batch, ice_error *err);

/* Empties the pile, passing its rows to `take` in order. One that `refills` keeps its memory. */
ICE_RESULT ice_stash_drain(ice_stash *stash, ice_pile *pile, bool refills, ice_pile_fn take,
                           void *context, ice_error *err);
void ice_stash_clear(ice_stash *stash);

#endif
