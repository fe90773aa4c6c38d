/* Batches set aside in a nameless file under $TMPDIR, which vanishes with the process. Calls are
 * thread safe. */
#ifndef ICE_EXEC_SPILL_H
#define ICE_EXEC_SPILL_H

#include "column/column.h"

typedef struct ice_spill ice_spill;

/* Where one batch lies. */
typedef struct ice_spilled {
    int64_t offset;
    size_t size;
} ice_spilled;

ICE_RESULT ice_spill_new(ice_spill **out, ice_error *err);
void ice_spill_free(ice_spill *spill);

/* Flattens `batch` on the way. */
ICE_RESULT ice_spill_write(ice_spilled *out, ice_spill *spill, ice_batch *batch, ice_error *err);

/* Replaces the contents of `batch`, which has the type of the one written. */
ICE_RESULT ice_spill_read(ice_batch *batch, const ice_spill *spill, ice_spilled place,
                          ice_error *err);

#endif
