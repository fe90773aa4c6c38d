/* A list of named expressions: columns to show, or keys to group by. */
#ifndef ICE_EXPR_TERMS_H
#define ICE_EXPR_TERMS_H

#include "expr/evaluate.h"
#include "expr/expr.h"

/* {0} is an empty list. */
typedef struct ice_terms {
    const ice_expr *const *exprs;
    const char *const *names;
    size_t count;
} ice_terms;

/* Parses `host, date(ts) AS day`; a NULL text is empty. Without AS, the name is the text. */
ICE_RESULT ice_terms_parse(ice_terms *out, ice_arena *arena, const char *text, ice_error *err);

/* A term that is a column gets the schema's spelling of its name. */
ICE_RESULT ice_terms_bind(ice_terms *out, const ice_binder *binder, const ice_terms *terms,
                          ice_error *err);

/* The struct of bound terms' results, numbered from 1. NULL when memory runs out. */
const ice_type *ice_terms_schema(ice_arena *arena, const ice_terms *terms);

/* The struct of those of `schema`'s columns that bound terms read. Structs within it keep only the
 * fields that the terms or `filter`, which may be NULL, read. NULL when memory runs out. */
const ice_type *ice_terms_columns(ice_arena *arena, const ice_terms *terms, const ice_expr *filter,
                                  const ice_type *schema);

/* Computes bound terms on one thread. Starts as {0}. */
typedef struct ice_terms_evaluator {
    ice_evaluator **evaluators;
    const ice_column **results; /* borrowed as ice_evaluate()'s are */
    size_t count;
} ice_terms_evaluator;

/* Always with the same terms. */
ICE_RESULT ice_terms_evaluate(ice_terms_evaluator *evaluator, const ice_terms *terms,
                              const ice_batch *batch, ice_error *err);
void ice_terms_evaluator_clear(ice_terms_evaluator *evaluator);

/* The rows of bound terms over `input`, which it takes over even on failure. */
ICE_RESULT ice_terms_source(ice_source **out, const ice_terms *terms, ice_source *input,
                            ice_error *err);

#endif
