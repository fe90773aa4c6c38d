/* Columns of numbers, dates and times as plain arrays of 8 bytes a row, so that one loop serves
 * all their types and encodings. */
#ifndef ICE_EXPR_WORDS_H
#define ICE_EXPR_WORDS_H

#include "column/column.h"
#include "expr/expr.h"

/* As in ice_value. */
typedef union ice_word {
    int64_t integer;
    double real;
} ice_word;

static inline bool ice_type_is_word(const ice_type *type)
{
    return type->kind > ICE_TYPE_UNKNOWN && type->kind < ICE_TYPE_STRING &&
           type->kind != ICE_TYPE_DECIMAL;
}

/* Reads `count` rows from `first` on. What a null row gives is some value of the type. */
void ice_words_load(ice_word *out, const ice_column *column, size_t first, size_t count);

/* Whether a bound node is strict, and takes and gives only words. */
bool ice_words_suit(const ice_expr *expr);

/* Computes such a node into `out`, a flat column that is prepared. Literal arguments are NULL. */
ICE_RESULT ice_words_compute(ice_column *out, const ice_expr *expr, const ice_column *const *args,
                             ice_buf *scratch, ice_error *err);

#endif
