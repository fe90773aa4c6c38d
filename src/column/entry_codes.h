/* For callers that give each entry of a dictionary a code of their own, below 2^31, when a row
 * first uses it. `known` has the entries' codes, and ICE_NO_CODE for those that have none yet. */
#ifndef ICE_COLUMN_ENTRY_CODES_H
#define ICE_COLUMN_ENTRY_CODES_H

#include "column/column.h"

#define ICE_NO_CODE UINT32_MAX

/* Returns whether all of the rows' entries had codes. */
static inline bool ice_entry_codes_get(uint32_t *restrict out, const uint32_t *restrict known,
                                       const uint32_t *restrict indexes, size_t count)
{
    uint32_t bits = 0;

    for (size_t row = 0; row < count; row++)
        bits |= out[row] = known[indexes[row]];
    return bits <= ICE_COLUMN_MAX;
}

/* Lists the rows' entries that have no code, in order of appearance, and returns their number. The
 * caller must give each one. `out` has room for `count`. */
static inline size_t ice_entry_codes_list_new(uint32_t *restrict out, uint32_t *restrict known,
                                              const uint32_t *restrict indexes, size_t count)
{
    size_t listed = 0;

    for (size_t row = 0; row < count;
         row++) { /* without a branch, which new entries would defeat */
        uint32_t is_new = known[indexes[row]] == ICE_NO_CODE;
        out[listed] = indexes[row];
        listed += is_new;
        known[indexes[row]] -= is_new; /* so that it is listed once */
    }
    return listed;
}

#endif
