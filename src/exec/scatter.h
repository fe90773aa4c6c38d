/* Sets rows aside in shares, by the hashes of their keys, so that each share can be worked on by
 * itself. One thread writes through a scatter; many scatters may use one spill file. */
#ifndef ICE_EXEC_SCATTER_H
#define ICE_EXEC_SCATTER_H

#include "base/vec.h"
#include "exec/hash.h"
#include "exec/spill.h"

#define ICE_SCATTER_BITS 6
#define ICE_SCATTER_SHARES (1 << ICE_SCATTER_BITS)
#define ICE_SCATTER_ROUNDS (64 / ICE_SCATTER_BITS)

/* Starts as {0} with the first three set. */
typedef struct ice_scatter {
    ice_spill *spill;
    const ice_type *keys; /* a struct of those fields of the rows that decide their share */
    int round;            /* each divides the rows anew */
    ice_hasher *hasher;
    ice_buf order;
    ice_batch waiting[ICE_SCATTER_SHARES];
    ICE_VEC(ice_spilled) blocks[ICE_SCATTER_SHARES];
} ice_scatter;

/* Keys that are one group in ice_groups go to one share. */
ICE_RESULT ice_scatter_add(ice_scatter *scatter, const ice_batch *batch, ice_error *err);

/* Writes the rows that still wait, so that `blocks` has all. */
ICE_RESULT ice_scatter_finish(ice_scatter *scatter, ice_error *err);
void ice_scatter_clear(ice_scatter *scatter);

#endif
