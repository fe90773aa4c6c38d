/* Spark SQL expressions, with the rules of Spark 3.5 outside ANSI mode: integers wrap, and a cast
 * that fails or a division by zero is NULL.
 *
 * Parsing gives a tree of names; binding gives a new tree of typed nodes with constants folded.
 * Trees live in an arena and never change, so nodes may be shared, also between threads. */
#ifndef ICE_EXPR_EXPR_H
#define ICE_EXPR_EXPR_H

#include "expr/lexer.h"
#include "expr/predicate.h"

#define ICE_EXPR_MAX_DEPTH 400
#define ICE_EXPR_MAX_NODES 4000000

typedef enum ice_expr_kind {
    ICE_EXPR_LITERAL,
    ICE_EXPR_AND, /* of any number of arguments */
    ICE_EXPR_OR,  /* likewise */
    ICE_EXPR_NOT,
    ICE_EXPR_IS_NULL,
    ICE_EXPR_COMPARE,
    ICE_EXPR_IN,   /* the operand and, until bound, the list */
    ICE_EXPR_CASE, /* conditions and results in turn, then the result if none holds */
    ICE_EXPR_CAST,
    ICE_EXPR_CALL, /* a function, or an operator named by its symbol */

    /* Only before binding. */
    ICE_EXPR_NAME,
    ICE_EXPR_STAR,     /* in count(*) */
    ICE_EXPR_INTERVAL, /* two literals: months and microseconds */

    /* Only after binding. */
    ICE_EXPR_COLUMN,
    ICE_EXPR_STARTS_WITH, /* the prefix is `value` */
} ice_expr_kind;

/* How one value stands to another. A comparison is the set of these for which it holds. */
enum {
    ICE_LESS = 1,
    ICE_EQUAL = 2,
    ICE_GREATER = 4,
};

struct ice_expr {
    ice_expr_kind kind;
    const ice_type *type; /* before binding, only of literals and casts */
    ice_position position;
    const ice_expr *const *args;
    size_t arg_count;
    bool bound;
    int depth;
    size_t weight; /* nodes, counting shared ones each time */

    ice_value value;      /* LITERAL, STARTS_WITH */
    ice_dotted_name name; /* NAME, CALL */
    bool distinct;        /* CALL: count(DISTINCT x) */
    int holds_for;        /* COMPARE, whose literal, if any, is on the right once bound */
    bool null_safe;       /* COMPARE: <=> */
    bool must_fit;        /* CAST: a typed literal such as DATE '2026-08-18' */
    bool null_if_unfit;   /* CAST: try_cast */

    const int32_t *path; /* COLUMN: field ids from the top-level column down to `field_id` */
    size_t path_length;
    int32_t field_id;
    bool nullable;
    const ice_value *members; /* IN: ascending, of the operand's type */
    size_t member_count;
    bool has_null_member;
    const struct ice_function *function; /* CALL */
    const ice_zone *zone;                /* CAST, CALL */
};

/* Stops at the first token that cannot continue the expression. */
ICE_RESULT ice_parse_expr(const ice_expr **out, ice_parser *parser, ice_error *err);

/* A copy of `model` with a copy of `args`. Refuses a tree past the limits above. */
ICE_RESULT ice_expr_new(const ice_expr **out, ice_arena *arena, const ice_expr *model,
                        const ice_expr *const *args, size_t arg_count, ice_error *err);

/* What names refer to, and where bound nodes go. */
typedef struct ice_binder {
    ice_arena *arena;
    const ice_type *schema; /* a struct, whose field ids are unique */
    ice_expr_env env;
} ice_binder;

/* Nodes that are bound already pass through, so trees can be built from both sorts. */
ICE_RESULT ice_expr_bind(const ice_expr **out, const ice_binder *binder, const ice_expr *expr,
                         ice_error *err);

/* The same for a condition, which must be boolean. */
ICE_RESULT ice_predicate_bind(const ice_expr **out, const ice_binder *binder, const ice_expr *expr,
                              ice_error *err);

/* Spark's order of two values that are not null: -0.0 equals 0.0, and NaN is last. */
int ice_spark_compare(const ice_type *type, const ice_value *a, const ice_value *b);

static inline int ice_order_of(int comparison)
{
    return comparison < 0 ? ICE_LESS : comparison > 0 ? ICE_GREATER : ICE_EQUAL;
}

/* The index of a bound IN's first member that is not below `value`. */
size_t ice_expr_member_from(const ice_expr *in, const ice_value *value);

/* Whether a bound node can be computed by ice_expr_apply(); nested values need columns. */
bool ice_expr_is_scalar(const ice_expr *expr);

/* Whether a bound node is NULL whenever one of its arguments is. */
bool ice_expr_is_strict(const ice_expr *expr);

/* One such node's value from its arguments' values. Bytes borrow from those, or from `scratch`,
 * which is overwritten. */
ICE_RESULT ice_expr_apply(ice_value *out, ice_buf *scratch, const ice_expr *expr,
                          const ice_value *args, ice_error *err);

#endif
