/* Nodes, and the value of one node for one row. */
#include "expr/expr.h"

#include "column/cast.h"
#include "column/text_number.h"
#include "expr/function.h"

ice_status ice_expr_new(const ice_expr **out, ice_arena *arena, const ice_expr *model,
                        const ice_expr *const *args, size_t arg_count, ice_error *err)
{
    ice_expr *expr = ICE_ARENA_NEW(arena, ice_expr, 1);
    const ice_expr **kept = ICE_ARENA_NEW(arena, const ice_expr *, arg_count);

    ICE_CHECK_ALLOC(expr && kept);
    *expr = *model;
    expr->args = kept;
    expr->arg_count = arg_count;
    expr->depth = 1;
    expr->weight = 1;
    for (size_t i = 0; i < arg_count; i++) {
        kept[i] = args[i];
        expr->depth = ICE_MAX(expr->depth, args[i]->depth + 1);
        expr->weight += args[i]->weight;
    }
    if (expr->depth > ICE_EXPR_MAX_DEPTH)
        return ice_error_at(err, ICE_INVALID, expr->position,
                            "the expression nests more than %d deep", ICE_EXPR_MAX_DEPTH);
    if (expr->weight > ICE_EXPR_MAX_NODES)
        return ice_error_at(err, ICE_INVALID, expr->position,
                            "the expression has more than %d terms", ICE_EXPR_MAX_NODES);
    *out = expr;
    return ICE_OK;
}

bool ice_expr_reads(const ice_expr *expr, int32_t field_id)
{
    if (!expr)
        return false;
    for (size_t i = 0; i < expr->path_length; i++) {
        if (expr->path[i] == field_id)
            return true;
    }
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (ice_expr_reads(expr->args[i], field_id))
            return true;
    }
    return false;
}

int ice_spark_compare(const ice_type *type, const ice_value *a, const ice_value *b)
{
    return ice_type_is_floating(type) && a->real == b->real ? 0 : ice_value_compare(type, a, b);
}

size_t ice_expr_member_from(const ice_expr *in, const ice_value *value)
{
    size_t low = 0, high = in->member_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ice_spark_compare(in->args[0]->type, &in->members[middle], value) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool ice_expr_is_scalar(const ice_expr *expr)
{
    if (expr->kind == ICE_EXPR_CALL)
        return expr->function->apply != NULL;
    return !ice_type_is_nested(expr->type) &&
           !(expr->kind == ICE_EXPR_CAST && ice_type_is_nested(expr->args[0]->type));
}

bool ice_expr_is_strict(const ice_expr *expr)
{
    switch (expr->kind) {
    case ICE_EXPR_NOT:
    case ICE_EXPR_IN:
    case ICE_EXPR_CAST:
    case ICE_EXPR_STARTS_WITH:
        return true;
    case ICE_EXPR_COMPARE:
        return !expr->null_safe;
    case ICE_EXPR_CALL:
        return !expr->function->takes_nulls;
    default:
        return false;
    }
}

static ice_value apply_connective(const ice_expr *expr, const ice_value *args)
{
    int64_t deciding = expr->kind == ICE_EXPR_OR;
    bool unknown = false;

    for (size_t i = 0; i < expr->arg_count; i++) {
        if (!args[i].is_null && args[i].integer == deciding)
            return ice_integer_value(deciding);
        unknown |= args[i].is_null;
    }
    return unknown ? ICE_NULL_VALUE : ice_integer_value(!deciding);
}

static ice_value apply_compare(const ice_expr *expr, const ice_value *args)
{
    if (args[0].is_null || args[1].is_null)
        return ice_integer_value(args[0].is_null && args[1].is_null);
    int order = ice_order_of(ice_spark_compare(expr->args[0]->type, &args[0], &args[1]));
    return ice_integer_value((expr->holds_for & order) != 0);
}

static ice_value apply_in(const ice_expr *expr, const ice_value *value)
{
    size_t at = ice_expr_member_from(expr, value);

    if (at < expr->member_count &&
        ice_spark_compare(expr->args[0]->type, &expr->members[at], value) == 0)
        return ice_integer_value(true);
    return expr->has_null_member ? ICE_NULL_VALUE : ice_integer_value(false);
}

static ice_value apply_case(const ice_expr *expr, const ice_value *args)
{
    for (size_t i = 0; i + 1 < expr->arg_count; i += 2) {
        if (!args[i].is_null && args[i].integer)
            return args[i + 1];
    }
    return args[expr->arg_count - 1];
}

/* Outside ANSI mode, a number that is too large for an integer type is cut down as Java does. */
static bool cut_to_integer(ice_value *out, const ice_type *to, const ice_type *from,
                           const ice_value *value)
{
    int64_t whole = 0;

    if (to->kind != ICE_TYPE_INT && to->kind != ICE_TYPE_LONG)
        return false;
    if (ice_type_is_floating(from)) {
        whole = ice_saturate(value->real);
        if (to->kind == ICE_TYPE_INT)
            whole = ICE_MAX(INT32_MIN, ICE_MIN(whole, INT32_MAX));
    } else if (from->kind == ICE_TYPE_DECIMAL) {
        whole = (int64_t)(value->decimal / ice_decimal_power(from->scale));
    } else if (from->kind == ICE_TYPE_LONG) {
        whole = value->integer;
    } else {
        return false;
    }
    *out = ice_integer_value(to->kind == ICE_TYPE_INT ? (int32_t)whole : whole);
    return true;
}

/* Outside ANSI mode, '1.9' is the integer 1. */
static ice_slice without_fraction(ice_slice text)
{
    ice_slice number = ice_text_trim(text);
    size_t point = number.len;

    while (point > 0 && ice_is_digit(number.data[point - 1]))
        point--;
    if (point == 0 || number.data[--point] != '.')
        return text;
    if (point == 0 || (point == 1 && (number.data[0] == '-' || number.data[0] == '+')))
        return ice_slice_of("0");
    return ice_is_digit(number.data[point - 1]) ? (ice_slice){number.data, point} : text;
}

/* Outside ANSI mode, a decimal below a millionth is written with an exponent, as Java does. */
static bool write_tiny_decimal(ice_buf *out, ice_int128 unscaled, int scale)
{
    ice_int128 size = unscaled < 0 ? -unscaled : unscaled;
    int places = 0;

    if (scale <= 6 || size >= ice_decimal_power(scale - 6))
        return false;
    while (size >= ice_decimal_power(places + 1))
        places++;
    out->len = 0;
    ice_decimal_format(out, unscaled, places);
    ice_buf_printf(out, "E%d", places - scale);
    return true;
}

static ice_status apply_cast(ice_value *out, ice_buf *scratch, const ice_expr *expr,
                             const ice_value *value, ice_error *err)
{
    const ice_cast_options options = {.zone = expr->zone, .null_on_error = !expr->must_fit};
    const ice_type *from = expr->args[0]->type;

    if (expr->null_if_unfit || expr->must_fit)
        return ice_value_cast(out, scratch, expr->type, from, value, &options, err);
    if (cut_to_integer(out, expr->type, from, value))
        return ICE_OK;
    if (from->kind == ICE_TYPE_DECIMAL && expr->type->kind == ICE_TYPE_STRING &&
        write_tiny_decimal(scratch, value->decimal, from->scale)) {
        *out = ice_bytes_value(scratch->data, scratch->len);
        return ice_buf_check(scratch, err);
    }
    ice_value given = *value;
    if (from->kind == ICE_TYPE_STRING && ice_type_is_integral(expr->type))
        given.bytes = without_fraction(given.bytes);
    return ice_value_cast(out, scratch, expr->type, from, &given, &options, err);
}

static ice_status apply_call(ice_value *out, ice_buf *scratch, const ice_expr *expr,
                             const ice_value *args, ice_error *err)
{
    ice_call call = {.expr = expr, .args = args, .scratch = scratch};

    scratch->len = 0;
    *out = expr->function->apply(&call);
    if (call.problem)
        return ice_error_at(err, ICE_BAD_VALUE, expr->position, "%s: %s", expr->function->name,
                            call.problem);
    return ice_buf_check(scratch, err);
}

ice_status ice_expr_apply(ice_value *out, ice_buf *scratch, const ice_expr *expr,
                          const ice_value *args, ice_error *err)
{
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (args[i].is_null && ice_expr_is_strict(expr)) {
            *out = ICE_NULL_VALUE;
            return ICE_OK;
        }
    }
    switch (expr->kind) {
    case ICE_EXPR_CAST:
        return apply_cast(out, scratch, expr, args, err);
    case ICE_EXPR_CALL:
        return apply_call(out, scratch, expr, args, err);
    case ICE_EXPR_AND:
    case ICE_EXPR_OR:
        *out = apply_connective(expr, args);
        break;
    case ICE_EXPR_NOT:
        *out = ice_integer_value(!args[0].integer);
        break;
    case ICE_EXPR_IS_NULL:
        *out = ice_integer_value(args[0].is_null);
        break;
    case ICE_EXPR_COMPARE:
        *out = apply_compare(expr, args);
        break;
    case ICE_EXPR_IN:
        *out = apply_in(expr, args);
        break;
    case ICE_EXPR_CASE:
        *out = apply_case(expr, args);
        break;
    case ICE_EXPR_STARTS_WITH:
        *out = ice_integer_value(ice_bytes_start_with(args[0].bytes, expr->value.bytes));
        break;
    default:
        *out = expr->value;
    }
    return ICE_OK;
}
