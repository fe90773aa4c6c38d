/* Iceberg's partition transforms as functions, written as in a partition spec. */
#include "expr/function.h"

ice_transform ice_expr_transform(const ice_expr *expr)
{
    if (expr->kind != ICE_EXPR_CALL || !expr->function->is_transform)
        return (ice_transform){.kind = ICE_TRANSFORM_UNKNOWN};
    return (ice_transform){(ice_transform_kind)expr->function->variant,
                           expr->arg_count > 1 ? (int32_t)expr->args[0]->value.integer : 0};
}

static ice_value apply_transform(ice_call *call)
{
    size_t last = call->expr->arg_count - 1;
    return ice_transform_apply(ice_expr_transform(call->expr), call->expr->args[last]->type,
                               &call->args[last]);
}

static ice_status bind_transform(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    const ice_expr *width = site->args[0];
    const ice_type *source = site->args[site->arg_count - 1]->type;
    ice_transform transform = {(ice_transform_kind)site->node.function->variant, 1};

    if (site->arg_count > 1 &&
        (width->kind != ICE_EXPR_LITERAL || width->value.is_null || width->value.integer < 1))
        return ice_error_at(err, ICE_INVALID, width->position, "expected a constant above 0");
    if (!ice_transform_accepts(transform, source))
        return ice_error_at(err, ICE_INVALID, site->node.position, "%s does not apply to %s",
                            site->node.function->name, ice_type_name(source).text);
    site->node.type = ice_transform_result(transform, source);
    return ice_bind_finish(out, site, err);
}

#define TRANSFORM(kind) apply_transform, bind_transform, .variant = (kind), .is_transform = true

const ice_function ice_transform_functions[] = {
    {"years", "*:*", TRANSFORM(ICE_TRANSFORM_YEAR), .ascends = true},
    {"months", "*:*", TRANSFORM(ICE_TRANSFORM_MONTH), .ascends = true},
    {"days", "*:*", TRANSFORM(ICE_TRANSFORM_DAY), .ascends = true},
    {"hours", "*:*", TRANSFORM(ICE_TRANSFORM_HOUR)},
    {"bucket", "i*:*", TRANSFORM(ICE_TRANSFORM_BUCKET)},
    {"truncate", "i*:*", TRANSFORM(ICE_TRANSFORM_TRUNCATE)},
    {0},
};
