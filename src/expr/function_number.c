/* Arithmetic. */
#include "column/text_number.h"
#include "expr/decimal.h"
#include "expr/function.h"

/* An operator's variant is its symbol, or this for DIV. */
#define WHOLE_DIVISION 'd'

static ice_value real_value(const ice_type *type, double real)
{
    return (ice_value){.real = type->kind == ICE_TYPE_FLOAT ? (double)(float)real : real};
}

static ice_value wrapped(const ice_type *type, uint64_t bits)
{
    return ice_integer_value(type->kind == ICE_TYPE_INT ? (int32_t)bits : (int64_t)bits);
}

static ice_value compute_integers(const ice_type *type, int op, int64_t a, int64_t b)
{
    uint64_t x = (uint64_t)a, y = (uint64_t)b;

    switch (op) {
    case '+':
        return wrapped(type, x + y);
    case '-':
        return wrapped(type, x - y);
    case '*':
        return wrapped(type, x * y);
    case '&':
        return wrapped(type, x & y);
    case '|':
        return wrapped(type, x | y);
    case '^':
        return wrapped(type, x ^ y);
    case '%':
        return b == 0 ? ICE_NULL_VALUE : ice_integer_value(b == -1 ? 0 : a % b);
    default:
        return b == 0 ? ICE_NULL_VALUE : wrapped(type, b == -1 ? 0 - x : (uint64_t)(a / b));
    }
}

static ice_value compute_reals(const ice_type *type, int op, double a, double b)
{
    switch (op) {
    case '+':
        return real_value(type, a + b);
    case '-':
        return real_value(type, a - b);
    case '*':
        return real_value(type, a * b);
    default:
        return b == 0 ? ICE_NULL_VALUE : real_value(type, op == '/' ? a / b : fmod(a, b));
    }
}

static ice_value compute_decimals(const ice_type *type, int op, ice_decimal a, ice_decimal b)
{
    switch (op) {
    case '+':
        return ice_decimal_add(type, a, b);
    case '-':
        return ice_decimal_add(type, a, (ice_decimal){-b.unscaled, b.scale});
    case '*':
        return ice_decimal_multiply(type, a, b);
    case '/':
        return ice_decimal_divide(type, a, b);
    case '%':
        return ice_decimal_remainder(type, a, b);
    default:
        return ice_decimal_quotient(a, b);
    }
}

static ice_value apply_operator(ice_call *call)
{
    const ice_type *left = call->expr->args[0]->type, *right = call->expr->args[1]->type;
    const ice_value *args = call->args;
    int op = call->expr->function->variant;

    if (left->kind == ICE_TYPE_DECIMAL)
        return compute_decimals(call->expr->type, op, (ice_decimal){args[0].decimal, left->scale},
                                (ice_decimal){args[1].decimal, right->scale});
    if (ice_type_is_floating(left))
        return compute_reals(call->expr->type, op, args[0].real, args[1].real);
    return compute_integers(call->expr->type, op, args[0].integer, args[1].integer);
}

static const ice_type *decimal_result(ice_arena *arena, int op, const ice_type *a,
                                      const ice_type *b)
{
    int a_whole = a->precision - a->scale, b_whole = b->precision - b->scale;
    int scale = ICE_MAX(a->scale, b->scale);

    switch (op) {
    case '*':
        return ice_decimal_fit(arena, a->precision + b->precision + 1, a->scale + b->scale);
    case '/':
        scale = ICE_MAX(6, a->scale + b->precision + 1);
        return ice_decimal_fit(arena, a_whole + b->scale + scale, scale);
    case '%':
        return ice_decimal_fit(arena, ICE_MAX(1, ICE_MIN(a_whole, b_whole) + scale), scale);
    case WHOLE_DIVISION:
        return ice_type_of(ICE_TYPE_LONG);
    default:
        return ice_decimal_fit(arena, ICE_MAX(a_whole, b_whole) + scale + 1, scale);
    }
}

/* Strings count as doubles, and NULL as `for_null`. */
static ice_status require_number(ice_call_site *site, size_t index, const ice_type *for_null,
                                 ice_error *err)
{
    const ice_expr **arg = &site->args[index];
    ice_type_kind kind = (*arg)->type->kind;

    if (kind == ICE_TYPE_UNKNOWN && ice_type_is_number(for_null))
        return ice_bind_coerce(arg, site->binder, for_null, err);
    if (kind == ICE_TYPE_STRING || kind == ICE_TYPE_UNKNOWN)
        return ice_bind_coerce(arg, site->binder, ice_type_of(ICE_TYPE_DOUBLE), err);
    if (ice_type_is_number((*arg)->type))
        return ICE_OK;
    return ice_error_at(err, ICE_INVALID, site->node.position, "%s needs a number, not %s%s",
                        site->node.function->name, ice_type_name((*arg)->type).text,
                        ice_type_is_dated((*arg)->type) ? "; use an INTERVAL, date_add or datediff"
                                                        : "");
}

static ice_status bind_decimal_operator(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    for (size_t i = 0; i < 2; i++) {
        const ice_type *type = ice_bind_decimal_for(site->binder, site->args[i]);
        ICE_CHECK_ALLOC(type);
        ICE_CHECK(ice_bind_coerce(&site->args[i], site->binder, type, err));
    }
    ICE_CHECK_ALLOC(site->node.type =
                        decimal_result(site->binder->arena, site->node.function->variant,
                                       site->args[0]->type, site->args[1]->type));
    return ice_bind_finish(out, site, err);
}

static ice_status bind_operator(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    int op = site->node.function->variant;
    const ice_expr **args = site->args;

    for (size_t i = 0; i < 2; i++) {
        if (args[i]->type->kind == ICE_TYPE_DATE && args[!i]->type->kind == ICE_TYPE_INT &&
            (op == '+' || (op == '-' && i == 0)))
            return ice_bind_call(out, site->binder, op == '+' ? "date_add" : "date_sub",
                                 (const ice_expr *[]){args[i], args[!i]}, 2, site->node.position,
                                 err);
    }
    for (size_t i = 0; i < 2; i++)
        ICE_CHECK(require_number(site, i, args[!i]->type, err));

    bool floating = ice_type_is_floating(args[0]->type) || ice_type_is_floating(args[1]->type);
    bool integral = ice_type_is_integral(args[0]->type) && ice_type_is_integral(args[1]->type);
    if ((strchr("&|^", op) && !integral) || (op == WHOLE_DIVISION && floating))
        return ice_error_at(err, ICE_INVALID, site->node.position, "%s needs whole numbers",
                            site->node.function->name);
    if (!floating && !integral)
        return bind_decimal_operator(out, site, err);
    ICE_CHECK(ice_bind_unify(&site->node.type, site->binder, args, 2, err));
    if (op == '/' || op == WHOLE_DIVISION)
        site->node.type = ice_type_of(op == '/' ? ICE_TYPE_DOUBLE : ICE_TYPE_LONG);
    for (size_t i = 0; i < 2; i++)
        ICE_CHECK(ice_bind_coerce(&args[i], site->binder, site->node.type, err));
    return ice_bind_finish(out, site, err);
}

/* Variants: '+' keeps the sign, '-' turns it and '|' drops it. */
static ice_value apply_sign(ice_call *call)
{
    const ice_type *type = call->expr->type;
    ice_value value = call->args[0];
    int op = call->expr->function->variant;
    bool negative = ice_type_is_floating(type)       ? signbit(value.real) != 0
                    : type->kind == ICE_TYPE_DECIMAL ? value.decimal < 0
                                                     : value.integer < 0;

    if (op == '+' || (op == '|' && !negative))
        return value;
    if (ice_type_is_floating(type))
        return real_value(type, -value.real);
    return type->kind == ICE_TYPE_DECIMAL ? (ice_value){.decimal = -value.decimal}
                                          : wrapped(type, 0 - (uint64_t)value.integer);
}

static ice_status bind_sign(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    ICE_CHECK(require_number(site, 0, site->args[0]->type, err));
    site->node.type = site->args[0]->type;
    return ice_bind_finish(out, site, err);
}

/* The variant is the direction: -1 for floor and 1 for ceil. */
static ice_value apply_whole(ice_call *call)
{
    const ice_type *from = call->expr->args[0]->type;
    const ice_value *value = call->args;
    int direction = call->expr->function->variant;

    if (ice_type_is_floating(from))
        return ice_integer_value(
            ice_saturate(direction < 0 ? floor(value->real) : ceil(value->real)));
    if (from->kind != ICE_TYPE_DECIMAL)
        return *value;
    ice_int128 unit = ice_decimal_power(from->scale);
    bool moves = value->decimal % unit * direction > 0;
    return (ice_value){.decimal = value->decimal / unit + (moves ? direction : 0)};
}

static ice_status bind_whole(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    ICE_CHECK(require_number(site, 0, site->args[0]->type, err));
    const ice_type *from = site->args[0]->type;
    if (from->kind == ICE_TYPE_DECIMAL)
        ICE_CHECK_ALLOC(site->node.type = ice_type_decimal(
                            site->binder->arena, from->precision - from->scale + !!from->scale, 0));
    return ice_bind_finish(out, site, err);
}

/* Divides by ten `places` times, rounding half away from zero. */
static ice_int128 drop_digits(ice_int128 value, int64_t places)
{
    if (places <= 0 || places > 38)
        return places <= 0 ? value : 0;
    ice_int128 unit = ice_decimal_power((int)places), rest = value % unit;
    return value / unit + (rest >= unit / 2) - (-rest >= unit / 2);
}

/* Spark rounds the digits that a double prints as, not its binary value. */
static ice_value round_real(ice_call *call, int places)
{
    const ice_type *type = call->expr->type;
    double real = call->args[0].real;
    ice_int128 digits = 0;

    ice_real_format(call->scratch, places < 0 ? trunc(real) : real, false);
    if (!ice_decimal_parse(&digits, ice_buf_slice(call->scratch), 38, ICE_MAX(places, 0)))
        return call->args[0];
    call->scratch->len = 0;
    ice_decimal_format(call->scratch, drop_digits(digits, -places), 0);
    ice_buf_printf(call->scratch, "e%d", -places);
    ice_real_parse(&real, ice_buf_slice(call->scratch), type->kind == ICE_TYPE_FLOAT);
    return real_value(type, real);
}

static ice_value apply_round(ice_call *call)
{
    const ice_type *from = call->expr->args[0]->type, *to = call->expr->type;
    int places = call->expr->arg_count > 1 ? (int)call->args[1].integer : 0;

    if (ice_type_is_floating(from))
        return round_real(call, places);
    bool is_decimal = from->kind == ICE_TYPE_DECIMAL;
    ice_int128 digits = is_decimal ? call->args[0].decimal : call->args[0].integer;
    digits = drop_digits(digits, from->scale - places) * ice_decimal_power(ICE_MAX(-places, 0));
    if (!is_decimal)
        return wrapped(to, (uint64_t)digits);
    ice_int128 limit = ice_decimal_power(to->precision);
    return digits > -limit && digits < limit ? (ice_value){.decimal = digits} : ICE_NULL_VALUE;
}

static ice_status bind_round(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    const ice_expr *given = site->arg_count > 1 ? site->args[1] : NULL;
    int64_t places = given && !given->value.is_null ? given->value.integer : 0;

    if (given && (given->kind != ICE_EXPR_LITERAL || places < -37 || places > 38))
        return ice_error_at(err, ICE_INVALID, given->position,
                            "round needs a constant from -37 to 38 here");
    ICE_CHECK(require_number(site, 0, site->args[0]->type, err));
    const ice_type *from = site->node.type = site->args[0]->type;
    if (from->kind == ICE_TYPE_DECIMAL) {
        int scale = (int)ICE_MAX(0, ICE_MIN(from->scale, places));
        int whole = (int)ICE_MAX(from->precision - from->scale, -places) + 1;
        ICE_CHECK_ALLOC(site->node.type = ice_type_decimal(site->binder->arena,
                                                           ICE_MIN(whole + scale, 38), scale));
    }
    return ice_bind_finish(out, site, err);
}

static ice_value apply_sqrt(ice_call *call)
{
    return (ice_value){.real = sqrt(call->args[0].real)};
}

static ice_value apply_power(ice_call *call)
{
    double base = call->args[0].real, exponent = call->args[1].real;
    /* Java differs from C on a base of one. */
    return (ice_value){.real = fabs(base) == 1 && !isfinite(exponent) ? NAN : pow(base, exponent)};
}

static ice_value apply_isnan(ice_call *call)
{
    return ice_integer_value(!call->args[0].is_null && isnan(call->args[0].real));
}

#define OPERATOR(name, op)                                                                         \
    {                                                                                              \
        name, "**:*", apply_operator, .bind = bind_operator, .variant = (op)                       \
    }

const ice_function ice_number_functions[] = {
    OPERATOR("+", '+'),
    OPERATOR("-", '-'),
    OPERATOR("*", '*'),
    OPERATOR("/", '/'),
    OPERATOR("%", '%'),
    OPERATOR("mod", '%'),
    OPERATOR("div", WHOLE_DIVISION),
    OPERATOR("&", '&'),
    OPERATOR("|", '|'),
    OPERATOR("^", '^'),
    {"positive", "*:*", apply_sign, .bind = bind_sign, .variant = '+'},
    {"negative", "*:*", apply_sign, .bind = bind_sign, .variant = '-'},
    {"abs", "*:*", apply_sign, .bind = bind_sign, .variant = '|'},
    {"floor", "*:l", apply_whole, .bind = bind_whole, .variant = -1},
    {"ceil", "*:l", apply_whole, .bind = bind_whole, .variant = 1},
    {"ceiling", "*:l", apply_whole, .bind = bind_whole, .variant = 1},
    {"round", "*?i:*", apply_round, .bind = bind_round},
    {"sqrt", "d:d", .apply = apply_sqrt},
    {"pow", "dd:d", .apply = apply_power},
    {"power", "dd:d", .apply = apply_power},
    {"isnan", "d:b", apply_isnan, .takes_nulls = true},
    {0},
};
