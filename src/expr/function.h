/* Functions and operators, and the parts of binding that they use. */
#ifndef ICE_EXPR_FUNCTION_H
#define ICE_EXPR_FUNCTION_H

#include <math.h>

#include "column/column.h"
#include "expr/expr.h"

/* One application of a function to one row. */
typedef struct ice_call {
    const ice_expr *expr;
    const ice_value *args;
    ice_buf *scratch;    /* empty; for the bytes of the result */
    const char *problem; /* set to fail */
} ice_call;

/* A call being bound. `args` are bound already, and may be replaced. */
typedef struct ice_call_site {
    const ice_binder *binder;
    ice_expr node;
    const ice_expr **args;
    size_t arg_count;
} ice_call_site;

typedef struct ice_function {
    const char *name; /* NULL ends a table */
    /* A letter for each argument, which is cast to it; `?` makes the rest optional and `+` repeats
     * the last. Then `:` and the result. b boolean, i int, l long, d double, s string, D date,
     * T timestamp as a wall clock shows it, Z timestamptz, * any type, or set by `bind`. */
    const char *signature;
    /* Gets no NULL argument unless `takes_nulls`. */
    ice_value (*apply)(ice_call *call);
    /* Optional. Yields the bound expression, usually through ice_bind_finish(). */
    ice_status (*bind)(const ice_expr **out, ice_call_site *site, ice_error *err);
    /* Instead of `apply`, for nested values. Appends `count` rows to `out`. */
    ice_status (*apply_columns)(ice_column *out, const ice_column *const *args, size_t arg_count,
                                size_t count, ice_error *err);
    int variant; /* tells apart the functions that share code */
    bool takes_nulls;
    bool is_transform;
    bool ascends; /* with its one argument */
} ice_function;

extern const ice_function ice_number_functions[];
extern const ice_function ice_string_functions[];
extern const ice_function ice_time_functions[];
extern const ice_function ice_choice_functions[];
extern const ice_function ice_nested_functions[];
extern const ice_function ice_transform_functions[];

/* The transform that a bound node applies to its last argument, else ICE_TRANSFORM_UNKNOWN. */
ice_transform ice_expr_transform(const ice_expr *expr);

/* Makes the bound node, or the literal that it folds to. */
ICE_RESULT ice_bind_node(const ice_expr **out, const ice_binder *binder, const ice_expr *model,
                         const ice_expr *const *args, size_t arg_count, ice_error *err);

static inline ICE_RESULT ice_bind_finish(const ice_expr **out, const ice_call_site *site,
                                         ice_error *err)
{
    return ice_bind_node(out, site->binder, &site->node, site->args, site->arg_count, err);
}

/* Copies any bytes of `value`. */
ICE_RESULT ice_bind_literal(const ice_expr **out, const ice_binder *binder, const ice_type *type,
                            ice_value value, ice_position position, ice_error *err);

/* Calls a function by name, with bound arguments. */
ICE_RESULT ice_bind_call(const ice_expr **out, const ice_binder *binder, const char *name,
                         const ice_expr *const *args, size_t arg_count, ice_position position,
                         ice_error *err);

/* The comparison of two bound expressions that `model` describes. */
ICE_RESULT ice_bind_comparison(const ice_expr **out, const ice_binder *binder,
                               const ice_expr *model, const ice_expr *left, const ice_expr *right,
                               ice_error *err);

/* `args` are the bound operand and list, and are overwritten. */
ICE_RESULT ice_bind_in(const ice_expr **out, const ice_binder *binder, const ice_expr *model,
                       const ice_expr **args, size_t arg_count, ice_error *err);

/* Binds ICE_EXPR_CASE, whose bound `args` are overwritten. */
ICE_RESULT ice_bind_case(const ice_expr **out, const ice_binder *binder, ice_position position,
                         const ice_expr **args, size_t arg_count, ice_error *err);

/* Replaces *expr by a cast that the user did not write. A literal must fit the type. */
ICE_RESULT ice_bind_coerce(const ice_expr **expr, const ice_binder *binder, const ice_type *type,
                           ice_error *err);

/* Coerces the expressions to the one type that holds them all. */
ICE_RESULT ice_bind_unify(const ice_type **out, const ice_binder *binder, const ice_expr **exprs,
                          size_t count, ice_error *err);

ICE_RESULT ice_bind_require_comparable(const ice_type *type, ice_position position, ice_error *err);

/* The decimal type that holds an int, long or decimal expression; NULL when memory runs out. */
const ice_type *ice_bind_decimal_for(const ice_binder *binder, const ice_expr *expr);

static inline bool ice_type_is_integral(const ice_type *type)
{
    return type->kind == ICE_TYPE_INT || type->kind == ICE_TYPE_LONG;
}

static inline bool ice_type_is_number(const ice_type *type)
{
    return type->kind >= ICE_TYPE_INT && type->kind <= ICE_TYPE_DECIMAL;
}

static inline bool ice_type_is_dated(const ice_type *type)
{
    return type->kind == ICE_TYPE_DATE || ice_type_is_timestamp(type);
}

static inline bool ice_expr_is_text_literal(const ice_expr *expr)
{
    return expr->kind == ICE_EXPR_LITERAL && expr->type->kind == ICE_TYPE_STRING &&
           !expr->value.is_null;
}

static inline ice_value ice_integer_value(int64_t integer)
{
    return (ice_value){.integer = integer};
}

static inline ice_value ice_bytes_value(const uint8_t *data, size_t len)
{
    return (ice_value){.bytes = {data ? data : (const uint8_t *)"", len}};
}

/* What was appended to the call's scratch buffer, as its result. */
static inline ice_value ice_call_text(const ice_call *call)
{
    return ice_bytes_value(call->scratch->data, call->scratch->len);
}

static inline bool ice_bytes_start_with(ice_slice bytes, ice_slice prefix)
{
    return bytes.len >= prefix.len && ice_slice_equal((ice_slice){bytes.data, prefix.len}, prefix);
}

/* Java's conversion of a double to a long. */
static inline int64_t ice_saturate(double real)
{
    if (isnan(real))
        return 0;
    return real >= 0x1p63 ? INT64_MAX : real <= -0x1p63 ? INT64_MIN : (int64_t)real;
}

#endif
