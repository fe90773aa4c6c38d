/* Loops over whole columns for the nodes that filters spend their time in. */
#ifndef ICE_EXPR_KERNEL_H
#define ICE_EXPR_KERNEL_H

#include "column/column.h"
#include "expr/expr.h"

/* Whether there is a loop for this node and these arguments, of which literals are NULL. */
bool ice_kernel_suits(const ice_expr *expr, const ice_column *const *args);

/* Fills `out`, a flat boolean column prepared for as many rows as the arguments have. */
void ice_kernel_run(ice_column *out, const ice_expr *expr, const ice_column *const *args);

#endif
