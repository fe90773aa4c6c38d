/* Spark's implicit casts, and the comparisons that need them.
 *
 * One rule is stricter than Spark's: a literal that does not fit the type it is brought to is an
 * error, where Spark takes it for NULL and silently matches nothing. */
#include <stdlib.h>

#include "column/cast.h"
#include "column/text.h"
#include "expr/function.h"
#include "expr/literal.h"

ice_status ice_bind_coerce(const ice_expr **expr, const ice_binder *binder, const ice_type *type,
                           ice_error *err)
{
    const ice_expr *operand = *expr;
    ice_expr cast = {.kind = ICE_EXPR_CAST,
                     .type = type,
                     .position = operand->position,
                     .must_fit = ice_expr_is_text_literal(operand)};

    if (ice_type_equal(operand->type, type))
        return ICE_OK;
    if (operand->type->kind == ICE_TYPE_UNKNOWN)
        return ice_bind_literal(expr, binder, type, ICE_NULL_VALUE, operand->position, err);
    if (ice_cast_classify(operand->type, type) == ICE_CAST_NEVER)
        return ice_error_at(err, ICE_INVALID, operand->position, "expected %s, found %s",
                            ice_type_name(type).text, ice_type_name(operand->type).text);
    return ice_bind_node(expr, binder, &cast, &operand, 1, err);
}

static int whole_digits(const ice_type *type)
{
    return type->kind == ICE_TYPE_INT    ? 10
           : type->kind == ICE_TYPE_LONG ? 20
                                         : type->precision - type->scale;
}

const ice_type *ice_bind_decimal_for(const ice_binder *binder, const ice_expr *expr)
{
    int digits = whole_digits(expr->type);

    if (expr->type->kind == ICE_TYPE_DECIMAL)
        return expr->type;
    if (expr->kind == ICE_EXPR_LITERAL && !expr->value.is_null) {
        digits = 1;
        for (int64_t rest = expr->value.integer / 10; rest != 0; rest /= 10)
            digits++;
    }
    return ice_type_decimal(binder->arena, digits, 0);
}

static const ice_type *wider_number(ice_arena *arena, const ice_type *a, const ice_type *b)
{
    if (a->kind != ICE_TYPE_DECIMAL && b->kind != ICE_TYPE_DECIMAL)
        return a->kind > b->kind ? a : b;
    if (ice_type_is_floating(a) || ice_type_is_floating(b))
        return ice_type_of(ICE_TYPE_DOUBLE);
    int scale = ICE_MAX(a->scale, b->scale), whole = ICE_MAX(whole_digits(a), whole_digits(b));
    return ice_type_decimal(arena, ICE_MIN(whole + scale, 38), scale);
}

static const ice_type *wider_time(const ice_type *a, const ice_type *b)
{
    bool zone = ice_type_has_zone(a) || ice_type_has_zone(b);

    if (ice_type_has_nanos(a) || ice_type_has_nanos(b))
        return ice_type_of(zone ? ICE_TYPE_TIMESTAMPTZ_NS : ICE_TYPE_TIMESTAMP_NS);
    return ice_type_of(zone ? ICE_TYPE_TIMESTAMPTZ : ICE_TYPE_TIMESTAMP);
}

static bool is_binary(const ice_type *type)
{
    return type->kind == ICE_TYPE_BINARY || type->kind == ICE_TYPE_FIXED;
}

static bool joins_string(const ice_type *string, const ice_type *other)
{
    return string->kind == ICE_TYPE_STRING && other->kind != ICE_TYPE_BOOLEAN &&
           other->kind <= ICE_TYPE_UUID;
}

/* The type that holds the values of both. */
static ice_status wider_type(const ice_type **out, const ice_binder *binder, const ice_type *a,
                             const ice_type *b, ice_position position, ice_error *err)
{
    if (b->kind == ICE_TYPE_UNKNOWN || ice_type_equal(a, b))
        *out = a;
    else if (a->kind == ICE_TYPE_UNKNOWN)
        *out = b;
    else if (ice_type_is_number(a) && ice_type_is_number(b))
        ICE_CHECK_ALLOC(*out = wider_number(binder->arena, a, b));
    else if (ice_type_is_dated(a) && ice_type_is_dated(b))
        *out = wider_time(a, b);
    else if (is_binary(a) && is_binary(b))
        *out = ice_type_of(ICE_TYPE_BINARY);
    else if (joins_string(a, b) || joins_string(b, a))
        *out = ice_type_of(ICE_TYPE_STRING);
    else if (a->kind == b->kind && ice_type_is_nested(a) &&
             ICE_MIN(ice_cast_classify(a, b), ice_cast_classify(b, a)) <= ICE_CAST_WIDENS)
        *out = ice_cast_classify(a, b) <= ICE_CAST_WIDENS ? b : a;
    else
        return ice_error_at(err, ICE_INVALID, position,
                            "%s and %s do not go together; cast one, or check the quotes",
                            ice_type_name(a).text, ice_type_name(b).text);
    return ICE_OK;
}

static ice_status widest_type(const ice_type **out, const ice_binder *binder,
                              const ice_expr *const *exprs, size_t count, ice_error *err)
{
    *out = ice_type_of(ICE_TYPE_UNKNOWN);
    for (size_t i = 0; i < count; i++)
        ICE_CHECK(wider_type(out, binder, *out, exprs[i]->type, exprs[i]->position, err));
    return ICE_OK;
}

ice_status ice_bind_unify(const ice_type **out, const ice_binder *binder, const ice_expr **exprs,
                          size_t count, ice_error *err)
{
    ICE_CHECK(widest_type(out, binder, exprs, count, err));
    for (size_t i = 0; i < count; i++)
        ICE_CHECK(ice_bind_coerce(&exprs[i], binder, *out, err));
    return ICE_OK;
}

/* A string literal takes the type of what it is compared with; a decimal keeps all its digits. */
static ice_status adopt_type(const ice_expr **literal, const ice_binder *binder,
                             const ice_type *type, ice_error *err)
{
    const ice_expr *number = NULL;

    if (!ice_expr_is_text_literal(*literal) || type->kind == ICE_TYPE_UNKNOWN)
        return ICE_OK;
    if (type->kind == ICE_TYPE_FIXED)
        type = ice_type_of(ICE_TYPE_BINARY);
    if (type->kind != ICE_TYPE_DECIMAL)
        return ice_bind_coerce(literal, binder, type, err);
    ICE_CHECK(ice_literal_number(&number, binder->arena, ice_text_trim((*literal)->value.bytes),
                                 (*literal)->position, err));
    return ice_expr_bind(literal, binder, number, err);
}

/* In a comparison, a string is read as the other side's type. */
static ice_status comparison_type(const ice_type **out, const ice_binder *binder,
                                  const ice_expr *const sides[2], ice_position position,
                                  ice_error *err)
{
    for (int i = 0; i < 2; i++) {
        const ice_type *other = sides[!i]->type;
        if (sides[i]->type->kind != ICE_TYPE_STRING || other->kind == ICE_TYPE_UNKNOWN ||
            other->kind == ICE_TYPE_UUID)
            continue;
        *out = other->kind == ICE_TYPE_DECIMAL ? ice_type_of(ICE_TYPE_DOUBLE)
               : is_binary(other)              ? ice_type_of(ICE_TYPE_BINARY)
                                               : other;
        return ICE_OK;
    }
    return wider_type(out, binder, sides[0]->type, sides[1]->type, position, err);
}

ice_status ice_bind_require_comparable(const ice_type *type, ice_position position, ice_error *err)
{
    if (type->kind > ICE_TYPE_BINARY)
        return ice_error_at(err, ICE_UNSUPPORTED, position,
                            "comparing values of type %s is not "
                            "supported",
                            ice_type_name(type).text);
    return ICE_OK;
}

/* Whether literals can be brought down to a column's type, so that no row needs a cast. */
static bool can_narrow(const ice_type *column, const ice_type *common)
{
    if (column->kind == ICE_TYPE_FIXED)
        return common->kind == ICE_TYPE_BINARY;
    return ice_type_is_number(column) && ice_type_is_number(common) &&
           ice_cast_classify(column, common) == ICE_CAST_WIDENS;
}

/* False if no value of the type `to` equals `value`. */
static bool narrow(ice_value *value, const ice_type *to, const ice_type *from)
{
    const ice_cast_options options = {.null_on_error = true};
    ice_buf unused = {0}; /* numbers have no bytes */
    ice_value narrowed, back;

    if (to->kind == ICE_TYPE_FIXED)
        return value->bytes.len == (size_t)to->length;
    if (ice_value_cast(&narrowed, &unused, to, from, value, &options, NULL) != ICE_OK ||
        narrowed.is_null ||
        ice_value_cast(&back, &unused, from, to, &narrowed, &options, NULL) != ICE_OK ||
        back.is_null || ice_spark_compare(from, &back, value) != 0)
        return false;
    *value = narrowed;
    return true;
}

ice_status ice_bind_comparison(const ice_expr **out, const ice_binder *binder,
                               const ice_expr *model, const ice_expr *left, const ice_expr *right,
                               ice_error *err)
{
    bool swap = left->kind == ICE_EXPR_LITERAL && right->kind != ICE_EXPR_LITERAL;
    const ice_expr *sides[2] = {swap ? right : left, swap ? left : right};
    const ice_type *type = NULL;
    ice_expr node = *model;

    if (swap)
        node.holds_for = (model->holds_for & ICE_EQUAL) |
                         (model->holds_for & ICE_LESS ? ICE_GREATER : 0) |
                         (model->holds_for & ICE_GREATER ? ICE_LESS : 0);
    for (int i = 0; i < 2; i++)
        ICE_CHECK(ice_bind_require_comparable(sides[i]->type, node.position, err));
    ICE_CHECK(adopt_type(&sides[1], binder, sides[0]->type, err));
    if (sides[1]->type->kind != ICE_TYPE_STRING)
        ICE_CHECK(adopt_type(&sides[0], binder, sides[1]->type, err));
    ICE_CHECK(comparison_type(&type, binder, sides, node.position, err));
    ICE_CHECK(ice_bind_coerce(&sides[1], binder, type, err));

    ice_value value = sides[1]->value;
    if (sides[1]->kind == ICE_EXPR_LITERAL && !value.is_null && can_narrow(sides[0]->type, type) &&
        narrow(&value, sides[0]->type, type))
        ICE_CHECK(
            ice_bind_literal(&sides[1], binder, sides[0]->type, value, sides[1]->position, err));
    else
        ICE_CHECK(ice_bind_coerce(&sides[0], binder, type, err));
    return ice_bind_node(out, binder, &node, sides, 2, err);
}

static int compare_members(const void *a, const void *b, void *type)
{
    return ice_spark_compare(type, a, b);
}

static ice_status bind_literal_list(const ice_expr **out, const ice_binder *binder,
                                    const ice_expr *model, const ice_type *type,
                                    const ice_expr **args, size_t arg_count, ice_error *err)
{
    ice_value *members = ICE_ARENA_NEW(binder->arena, ice_value, arg_count);
    bool narrows = can_narrow(args[0]->type, type);
    ice_expr node = *model;

    ICE_CHECK_ALLOC(node.members = members);
    if (!narrows)
        ICE_CHECK(ice_bind_coerce(&args[0], binder, type, err));
    for (size_t i = 1; i < arg_count; i++) {
        ice_value value = args[i]->value;
        if (value.is_null)
            node.has_null_member = true;
        else if (!narrows || narrow(&value, args[0]->type, type))
            members[node.member_count++] = value;
    }
    qsort_r(members, node.member_count, sizeof(*members), compare_members, (void *)args[0]->type);
    return ice_bind_node(out, binder, &node, args, 1, err);
}

ice_status ice_bind_in(const ice_expr **out, const ice_binder *binder, const ice_expr *model,
                       const ice_expr **args, size_t arg_count, ice_error *err)
{
    const ice_type *type = NULL;
    bool all_literal = true;
    ice_expr any = *model, equal = *model;

    ICE_CHECK(ice_bind_require_comparable(args[0]->type, model->position, err));
    for (size_t i = 1; i < arg_count; i++)
        ICE_CHECK(adopt_type(&args[i], binder, args[0]->type, err));
    ICE_CHECK(widest_type(&type, binder, args, arg_count, err));
    for (size_t i = 1; i < arg_count; i++) {
        ICE_CHECK(ice_bind_coerce(&args[i], binder, type, err));
        all_literal &= args[i]->kind == ICE_EXPR_LITERAL;
    }
    if (all_literal)
        return bind_literal_list(out, binder, model, type, args, arg_count, err);

    any.kind = ICE_EXPR_OR;
    equal.kind = ICE_EXPR_COMPARE;
    equal.holds_for = ICE_EQUAL;
    ICE_CHECK(ice_bind_coerce(&args[0], binder, type, err));
    for (size_t i = 1; i < arg_count; i++)
        ICE_CHECK(ice_bind_comparison(&args[i], binder, &equal, args[0], args[i], err));
    return ice_bind_node(out, binder, &any, args + 1, arg_count - 1, err);
}
