/* One running figure for each of many groups: a count, a sum or an extreme. */
#ifndef ICE_EXEC_MEASURE_H
#define ICE_EXEC_MEASURE_H

#include "column/column.h"

typedef enum ice_fold {
    ICE_FOLD_COUNT, /* of values that are not null */
    ICE_FOLD_SUM,   /* longs wrap; a decimal that overflows stays beyond every precision */
    ICE_FOLD_MIN,   /* in Spark's order */
    ICE_FOLD_MAX,
} ice_fold;

/* Starts as {0} with the first two set. A sum's type is long, double or decimal, and a count's is
 * long. Only a count is not null for a group without values. */
typedef struct ice_measure {
    ice_fold fold;
    const ice_type *type;
    size_t group_count;
    ice_buf figures;
    ice_buf seen;        /* a byte for each group */
    size_t first_unseen; /* all groups before it are seen */
    size_t text_bytes;   /* that extremes own */
} ice_measure;

/* Makes room for that many groups in all. */
ICE_RESULT ice_measure_grow(ice_measure *measure, size_t group_count, ice_error *err);

/* Takes in each row for the group that `ids` gives it. With `partial`, the rows are results of the
 * same measure. */
ICE_RESULT ice_measure_add(ice_measure *measure, const uint32_t *ids, const ice_column *values,
                           bool partial, ice_error *err);

/* Replaces the contents of `out` by the results of some groups. */
ICE_RESULT ice_measure_results(ice_column *out, const ice_measure *measure, size_t first,
                               size_t count, ice_error *err);

size_t ice_measure_memory(const ice_measure *measure);

/* Leaves it without groups, and fit for use. */
void ice_measure_clear(ice_measure *measure);

#endif
