/* Functions that pick one of their arguments, or only change its type. */
#include "expr/function.h"

static ice_status bind_is_null(const ice_expr **out, const ice_call_site *site, size_t index,
                               bool negated, ice_error *err)
{
    ice_expr node = {.kind = ICE_EXPR_IS_NULL,
                     .type = ice_type_of(ICE_TYPE_BOOLEAN),
                     .position = site->node.position};

    ICE_CHECK(ice_bind_node(out, site->binder, &node, &site->args[index], 1, err));
    node.kind = ICE_EXPR_NOT;
    return negated ? ice_bind_node(out, site->binder, &node, out, 1, err) : ICE_OK;
}

static ice_status bind_null_test(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    return bind_is_null(out, site, 0, site->node.function->variant, err);
}

static ice_status bind_if(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    return ice_bind_case(out, site->binder, site->node.position, site->args, 3, err);
}

static ice_status bind_nvl2(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    ICE_CHECK(bind_is_null(&site->args[0], site, 0, true, err));
    return bind_if(out, site, err);
}

static ice_status bind_coalesce(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    size_t count = 2 * site->arg_count - 1;
    const ice_expr **args = ICE_ARENA_NEW(site->binder->arena, const ice_expr *, count);

    ICE_CHECK_ALLOC(args);
    ICE_CHECK(ice_bind_unify(&site->node.type, site->binder, site->args, site->arg_count, err));
    for (size_t i = 0; i + 1 < site->arg_count; i++) {
        ICE_CHECK(bind_is_null(&args[2 * i], site, i, true, err));
        args[2 * i + 1] = site->args[i];
    }
    args[count - 1] = site->args[site->arg_count - 1];
    return ice_bind_case(out, site->binder, site->node.position, args, count, err);
}

static ice_status bind_nullif(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    const ice_expr *args[3] = {[2] = site->args[0]};
    ice_expr equal = {.kind = ICE_EXPR_COMPARE,
                      .type = ice_type_of(ICE_TYPE_BOOLEAN),
                      .position = site->node.position,
                      .holds_for = ICE_EQUAL};

    ICE_CHECK(ice_bind_comparison(&args[0], site->binder, &equal, args[2], site->args[1], err));
    ICE_CHECK(ice_bind_literal(&args[1], site->binder, args[2]->type, ICE_NULL_VALUE,
                               equal.position, err));
    return ice_bind_case(out, site->binder, equal.position, args, 3, err);
}

/* The variant is the order that a better value has. */
static ice_value apply_extreme(ice_call *call)
{
    ice_value best = ICE_NULL_VALUE;

    for (size_t i = 0; i < call->expr->arg_count; i++) {
        const ice_value *value = &call->args[i];
        if (!value->is_null &&
            (best.is_null || ice_order_of(ice_spark_compare(call->expr->type, value, &best)) ==
                                 call->expr->function->variant))
            best = *value;
    }
    return best;
}

static ice_status bind_extreme(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    ICE_CHECK(ice_bind_unify(&site->node.type, site->binder, site->args, site->arg_count, err));
    ICE_CHECK(ice_bind_require_comparable(site->node.type, site->node.position, err));
    return ice_bind_finish(out, site, err);
}

/* The variant is the kind of type. */
static ice_status bind_conversion(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    ice_expr cast = {.kind = ICE_EXPR_CAST,
                     .type = ice_type_of((ice_type_kind)site->node.function->variant),
                     .position = site->node.position};
    const ice_expr *unbound = NULL;

    ICE_CHECK(ice_expr_new(&unbound, site->binder->arena, &cast, site->args, 1, err));
    return ice_expr_bind(out, site->binder, unbound, err);
}

#define CONVERSION(name, kind)                                                                     \
    {                                                                                              \
        name, "*:*", .bind = bind_conversion, .variant = (kind)                                    \
    }

const ice_function ice_choice_functions[] = {
    {"isnull", "*:b", .bind = bind_null_test},
    {"isnotnull", "*:b", .bind = bind_null_test, .variant = 1},
    {"if", "b**:*", .bind = bind_if},
    {"coalesce", "*+:*", .bind = bind_coalesce},
    {"nvl", "**:*", .bind = bind_coalesce},
    {"ifnull", "**:*", .bind = bind_coalesce},
    {"nvl2", "***:*", .bind = bind_nvl2},
    {"nullif", "**:*", .bind = bind_nullif},
    {"greatest", "**+:*", apply_extreme, bind_extreme, .variant = ICE_GREATER, .takes_nulls = true},
    {"least", "**+:*", apply_extreme, bind_extreme, .variant = ICE_LESS, .takes_nulls = true},
    CONVERSION("boolean", ICE_TYPE_BOOLEAN),
    CONVERSION("int", ICE_TYPE_INT),
    CONVERSION("bigint", ICE_TYPE_LONG),
    CONVERSION("float", ICE_TYPE_FLOAT),
    CONVERSION("double", ICE_TYPE_DOUBLE),
    CONVERSION("string", ICE_TYPE_STRING),
    CONVERSION("binary", ICE_TYPE_BINARY),
    CONVERSION("date", ICE_TYPE_DATE),
    CONVERSION("timestamp", ICE_TYPE_TIMESTAMPTZ),
    {0},
};
