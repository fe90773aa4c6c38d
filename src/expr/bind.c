/* Resolves names, checks calls and folds constants. Types are brought together in coerce.c. */
#include <strings.h>

#include "column/cast.h"
#include "column/text.h"
#include "expr/ddl.h"
#include "expr/function.h"

ice_status ice_bind_literal(const ice_expr **out, const ice_binder *binder, const ice_type *type,
                            ice_value value, ice_position position, ice_error *err)
{
    ice_expr model = {.kind = ICE_EXPR_LITERAL,
                      .bound = true,
                      .type = type,
                      .value = value,
                      .position = position};

    ICE_CHECK_ALLOC(value.is_null || ice_value_keep(&model.value, binder->arena, type));
    return ice_expr_new(out, binder->arena, &model, NULL, 0, err);
}

static ice_status fold(const ice_expr **expr, const ice_binder *binder, ice_error *err)
{
    const ice_expr *node = *expr;
    ice_value *args = ICE_ARENA_NEW(binder->arena, ice_value, node->arg_count), value;
    ice_buf scratch = {0};
    ice_status rc;

    ICE_TRY_ALLOC(args);
    for (size_t i = 0; i < node->arg_count; i++)
        args[i] = node->args[i]->value;
    rc = ice_expr_apply(&value, &scratch, node, args, err);
    if (rc == ICE_BAD_VALUE) {
        rc = ICE_INVALID;
        if (err)
            err->status = rc;
        if (node->kind == ICE_EXPR_CAST)
            ice_error_prefix(err, "line %d, column %d", node->position.line, node->position.column);
    }
    if (rc == ICE_OK)
        rc = ice_bind_literal(expr, binder, node->type, value, node->position, err);
done:
    ice_buf_clear(&scratch);
    return rc;
}

ice_status ice_bind_node(const ice_expr **out, const ice_binder *binder, const ice_expr *model,
                         const ice_expr *const *args, size_t arg_count, ice_error *err)
{
    ice_expr node = *model;
    bool constant = true, null_arg = false;

    node.bound = true;
    node.zone = binder->env.zone;
    for (size_t i = 0; i < arg_count; i++) {
        constant &= args[i]->kind == ICE_EXPR_LITERAL;
        null_arg |= args[i]->kind == ICE_EXPR_LITERAL && args[i]->value.is_null;
    }
    if (null_arg && ice_expr_is_strict(&node))
        return ice_bind_literal(out, binder, node.type, ICE_NULL_VALUE, node.position, err);
    ICE_CHECK(ice_expr_new(out, binder->arena, &node, args, arg_count, err));
    return constant && ice_expr_is_scalar(*out) ? fold(out, binder, err) : ICE_OK;
}

static const ice_function *find_function(const char *name)
{
    static const ice_function *const tables[] = {ice_number_functions, ice_string_functions,
                                                 ice_time_functions,   ice_choice_functions,
                                                 ice_nested_functions, ice_transform_functions};
    for (size_t i = 0; i < ICE_COUNT(tables); i++) {
        for (const ice_function *function = tables[i]; function->name; function++) {
            if (strcasecmp(function->name, name) == 0)
                return function;
        }
    }
    return NULL;
}

/* NULL for any type. */
static const ice_type *type_for_letter(char letter)
{
    static const char letters[] = "bildsDTZ";
    static const ice_type_kind kinds[] = {ICE_TYPE_BOOLEAN,   ICE_TYPE_INT,        ICE_TYPE_LONG,
                                          ICE_TYPE_DOUBLE,    ICE_TYPE_STRING,     ICE_TYPE_DATE,
                                          ICE_TYPE_TIMESTAMP, ICE_TYPE_TIMESTAMPTZ};
    const char *found = strchr(letters, letter);
    return found ? ice_type_of(kinds[found - letters]) : NULL;
}

/* Spark converts an argument only within these families. */
static bool suits(const ice_type *from, const ice_type *to)
{
    if (from->kind == ICE_TYPE_UNKNOWN || from->kind == to->kind)
        return true;
    if (ice_type_is_nested(from) || to->kind == ICE_TYPE_BOOLEAN)
        return false;
    if (from->kind == ICE_TYPE_STRING || to->kind == ICE_TYPE_STRING)
        return true;
    return ice_type_is_number(to) ? ice_type_is_number(from) : ice_type_is_dated(from);
}

static ice_status coerce_argument(ice_call_site *site, size_t index, char letter, ice_error *err)
{
    const ice_type *type = type_for_letter(letter);
    const ice_expr **arg = &site->args[index];

    if (!type)
        return ICE_OK;
    if (!suits((*arg)->type, type))
        return ice_error_at(err, ICE_INVALID, (*arg)->position, "%s needs %s here, not %s",
                            site->node.function->name, ice_type_name(type).text,
                            ice_type_name((*arg)->type).text);
    if (letter == 'T' && (*arg)->type->kind == ICE_TYPE_STRING) /* it may name another zone */
        ICE_CHECK(ice_bind_coerce(arg, site->binder, ice_type_of(ICE_TYPE_TIMESTAMPTZ), err));
    return ice_bind_coerce(arg, site->binder, type, err);
}

static ice_status apply_signature(ice_call_site *site, ice_error *err)
{
    const char *letter = site->node.function->signature;
    size_t i = 0;

    for (; i < site->arg_count; i++) {
        letter += *letter == '?';
        if (*letter == ':')
            break;
        ICE_CHECK(coerce_argument(site, i, *letter == '+' ? letter[-1] : *letter++, err));
    }
    const char *optional = strchr(site->node.function->signature, '?');
    bool enough = *letter == ':' || *letter == '+' || (optional && letter >= optional);
    if (i < site->arg_count || !enough)
        return ice_error_at(err, ICE_INVALID, site->node.position, "too %s arguments for %s",
                            enough ? "many" : "few", site->node.function->name);
    site->node.type = type_for_letter(strchr(letter, ':')[1]);
    return ICE_OK;
}

ice_status ice_bind_call(const ice_expr **out, const ice_binder *binder, const char *name,
                         const ice_expr *const *args, size_t arg_count, ice_position position,
                         ice_error *err)
{
    const ice_function *function = find_function(name);
    ice_call_site site = {
        .binder = binder,
        .node = {.kind = ICE_EXPR_CALL, .position = position, .function = function},
        .args = ICE_ARENA_NEW(binder->arena, const ice_expr *, arg_count),
        .arg_count = arg_count,
    };

    if (!function)
        return ice_error_at(err, ICE_UNSUPPORTED, position,
                            "the function %s is unknown or not supported here",
                            ice_text_excerpt(ice_slice_of(name)).text);
    ICE_CHECK_ALLOC(site.args);
    for (size_t i = 0; i < arg_count; i++)
        site.args[i] = args[i];
    ICE_CHECK(apply_signature(&site, err));
    return function->bind ? function->bind(out, &site, err) : ice_bind_finish(out, &site, err);
}

static ice_status bind_name(const ice_expr **out, const ice_binder *binder, const ice_expr *expr,
                            ice_error *err)
{
    ice_expr node = {.kind = ICE_EXPR_COLUMN, .bound = true, .position = expr->position};
    const char *first = expr->name.parts[0];
    const ice_field *field = NULL;

    if (expr->name.count == 1 && !ice_type_find_name(binder->schema, first) &&
        (strcasecmp(first, "current_date") == 0 || strcasecmp(first, "current_timestamp") == 0))
        return ice_bind_call(out, binder, first, NULL, 0, expr->position, err);
    ICE_CHECK(
        ice_resolve_name(&field, &node.nullable, binder->schema, expr->name, expr->position, err));
    node.type = field->type;
    node.field_id = field->id;

    int32_t *path = ICE_ARENA_NEW(binder->arena, int32_t, expr->name.count);
    ICE_CHECK_ALLOC(node.path = path);
    for (const ice_type *parent = binder->schema; node.path_length < expr->name.count;) {
        field = ice_type_find_name(parent, expr->name.parts[node.path_length]);
        path[node.path_length++] = field->id;
        parent = field->type;
    }
    return ice_expr_new(out, binder->arena, &node, NULL, 0, err);
}

static ice_status require_condition(const ice_expr **expr, const ice_binder *binder, ice_error *err)
{
    const ice_type *type = (*expr)->type;

    if (type->kind != ICE_TYPE_BOOLEAN && type->kind != ICE_TYPE_UNKNOWN)
        return ice_error_at(err, ICE_INVALID, (*expr)->position,
                            "expected a condition, found a value of type %s",
                            ice_type_name(type).text);
    return ice_bind_coerce(expr, binder, ice_type_of(ICE_TYPE_BOOLEAN), err);
}

ice_status ice_bind_case(const ice_expr **out, const ice_binder *binder, ice_position position,
                         const ice_expr **args, size_t arg_count, ice_error *err)
{
    ice_expr node = {.kind = ICE_EXPR_CASE, .position = position};
    size_t branches = arg_count / 2;
    const ice_expr **results = ICE_ARENA_NEW(binder->arena, const ice_expr *, branches + 1);

    ICE_CHECK_ALLOC(results);
    for (size_t i = 0; i <= branches; i++)
        results[i] = args[ICE_MIN(2 * i + 1, arg_count - 1)];
    ICE_CHECK(ice_bind_unify(&node.type, binder, results, branches + 1, err));
    for (size_t i = 0; i <= branches; i++)
        args[ICE_MIN(2 * i + 1, arg_count - 1)] = results[i];
    for (size_t i = 0; i < branches; i++)
        ICE_CHECK(require_condition(&args[2 * i], binder, err));
    return ice_bind_node(out, binder, &node, args, arg_count, err);
}

static ice_status bind_cast(const ice_expr **out, const ice_binder *binder, const ice_expr *cast,
                            const ice_expr *operand, ice_error *err)
{
    ice_cast_kind kind = ice_cast_classify(operand->type, cast->type);

    if (kind == ICE_CAST_NEVER)
        return ice_error_at(err, ICE_INVALID, cast->position, "cannot cast %s to %s",
                            ice_type_name(operand->type).text, ice_type_name(cast->type).text);
    *out = operand;
    if (kind == ICE_CAST_SAME && !ice_type_is_nested(cast->type))
        return ICE_OK;
    return ice_bind_node(out, binder, cast, &operand, 1, err);
}

/* An interval is no value of its own: it is added to a date or a time, or taken from one. */
static ice_status bind_shift(const ice_expr **out, const ice_binder *binder, const ice_expr *call,
                             ice_error *err)
{
    size_t side = call->args[0]->kind == ICE_EXPR_INTERVAL ? 0 : 1;
    const ice_expr *interval = call->args[side], *args[3] = {0};
    int64_t sign = strcmp(call->name.parts[0], "-") == 0 ? -1 : 1;

    ICE_CHECK(ice_expr_bind(&args[0], binder, call->args[!side], err));
    for (size_t i = 0; i < 2; i++)
        ICE_CHECK(ice_bind_literal(&args[i + 1], binder, interval->args[i]->type,
                                   ice_integer_value(sign * interval->args[i]->value.integer),
                                   interval->position, err));
    return ice_bind_call(out, binder, "+ INTERVAL", args, 3, call->position, err);
}

static bool is_shift(const ice_expr *expr)
{
    if (expr->kind != ICE_EXPR_CALL || expr->arg_count != 2)
        return false;
    bool adds = strcmp(expr->name.parts[0], "+") == 0;
    return (adds && expr->args[0]->kind == ICE_EXPR_INTERVAL) ||
           ((adds || strcmp(expr->name.parts[0], "-") == 0) &&
            expr->args[1]->kind == ICE_EXPR_INTERVAL);
}

static ice_status bind_with_args(const ice_expr **out, const ice_binder *binder,
                                 const ice_expr *expr, const ice_expr **args, ice_error *err)
{
    ice_expr test = *expr;

    test.type = ice_type_of(ICE_TYPE_BOOLEAN);
    switch (expr->kind) {
    case ICE_EXPR_COMPARE:
        return ice_bind_comparison(out, binder, &test, args[0], args[1], err);
    case ICE_EXPR_IN:
        return ice_bind_in(out, binder, &test, args, expr->arg_count, err);
    case ICE_EXPR_CASE:
        return ice_bind_case(out, binder, expr->position, args, expr->arg_count, err);
    case ICE_EXPR_CAST:
        return bind_cast(out, binder, expr, args[0], err);
    case ICE_EXPR_CALL:
        return ice_bind_call(out, binder, expr->name.parts[0], args, expr->arg_count,
                             expr->position, err);
    default:
        for (size_t i = 0; i < expr->arg_count && expr->kind != ICE_EXPR_IS_NULL; i++)
            ICE_CHECK(require_condition(&args[i], binder, err));
        return ice_bind_node(out, binder, &test, args, expr->arg_count, err);
    }
}

ice_status ice_expr_bind(const ice_expr **out, const ice_binder *binder, const ice_expr *expr,
                         ice_error *err)
{
    *out = expr;
    if (expr->bound)
        return ICE_OK;
    if (expr->kind == ICE_EXPR_LITERAL)
        return ice_bind_literal(out, binder, expr->type, expr->value, expr->position, err);
    if (expr->kind == ICE_EXPR_NAME)
        return bind_name(out, binder, expr, err);
    if (expr->kind == ICE_EXPR_STAR || expr->distinct)
        return ice_error_at(err, ICE_INVALID, expr->position, "an aggregate is not allowed here");
    if (expr->kind == ICE_EXPR_INTERVAL)
        return ice_error_at(err, ICE_UNSUPPORTED, expr->position,
                            "an interval can only be added to a date or time, or taken from one");
    if (is_shift(expr))
        return bind_shift(out, binder, expr, err);

    const ice_expr **args = ICE_ARENA_NEW(binder->arena, const ice_expr *, expr->arg_count);
    ICE_CHECK_ALLOC(args);
    for (size_t i = 0; i < expr->arg_count; i++)
        ICE_CHECK(ice_expr_bind(&args[i], binder, expr->args[i], err));
    return bind_with_args(out, binder, expr, args, err);
}

ice_status ice_predicate_bind(const ice_expr **out, const ice_binder *binder, const ice_expr *expr,
                              ice_error *err)
{
    ICE_CHECK(ice_expr_bind(out, binder, expr, err));
    return require_condition(out, binder, err);
}

ice_status ice_predicate_from_text(const ice_expr **out, ice_arena *arena, const char *text,
                                   const ice_type *schema, const ice_expr_env *env, ice_error *err)
{
    const ice_binder binder = {arena, schema, *env};
    const ice_expr *parsed = NULL;
    ice_parser parser;
    ice_status rc = ICE_OK;

    *out = NULL;
    if (!text)
        return ICE_OK;
    ICE_TRY(ice_parser_init(&parser, arena, ice_slice_of(text), err));
    ICE_TRY(ice_parse_expr(&parsed, &parser, err));
    ICE_TRY(ice_parser_expect_end(&parser, err));
    rc = ice_predicate_bind(out, &binder, parsed, err);
done:
    if (rc != ICE_OK) {
        *out = NULL;
        ice_error_prefix(err, "predicate \"%s\"", ice_text_excerpt(ice_slice_of(text)).text);
    }
    return rc;
}
