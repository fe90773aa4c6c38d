/* A bound expression, computed for a batch at a time. */
#ifndef ICE_EXPR_EVALUATE_H
#define ICE_EXPR_EVALUATE_H

#include "column/column.h"
#include "expr/predicate.h"

/* Holds buffers, and results for each dictionary's entries. One for each thread. */
typedef struct ice_evaluator ice_evaluator;

ICE_RESULT ice_evaluator_new(ice_evaluator **out, const ice_expr *expr, ice_error *err);
void ice_evaluator_free(ice_evaluator *evaluator);

/* `batch` has the fields that the expression reads, in any order. The result may have a
 * dictionary, and is borrowed from the evaluator or the batch until either changes. */
ICE_RESULT ice_evaluate(const ice_column **out, ice_evaluator *evaluator, const ice_batch *batch,
                        ice_error *err);

/* For a predicate: clears the flag of each row for which it is not TRUE or, if `complement`, of
 * each row for which it is. `keep` has a byte, 0 or 1, for each row. */
ICE_RESULT ice_evaluate_filter(uint8_t *keep, ice_evaluator *evaluator, const ice_batch *batch,
                               bool complement, ice_error *err);

#endif
