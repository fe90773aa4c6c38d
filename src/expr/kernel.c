/* The loops have no branches on values, so that compilers turn them into vector instructions. They
 * rely on null rows holding zero, and keep that so. */
#include "expr/kernel.h"

#include "base/vectorize.h"
#include "expr/function.h"

static bool is_flat(const ice_column *column)
{
    return column && !column->dictionary;
}

bool ice_kernel_suits(const ice_expr *expr, const ice_column *const *args)
{
    switch (expr->kind) {
    case ICE_EXPR_IS_NULL:
        return args[0] != NULL;
    case ICE_EXPR_COMPARE:
        return is_flat(args[0]) && !args[1] && !expr->args[1]->value.is_null &&
               args[0]->type->kind != ICE_TYPE_UUID && args[0]->type->kind != ICE_TYPE_FIXED;
    case ICE_EXPR_AND:
    case ICE_EXPR_OR:
    case ICE_EXPR_NOT:
        for (size_t i = 0; i < expr->arg_count; i++) {
            if (!is_flat(args[i]))
                return false;
        }
        return true;
    default:
        return false;
    }
}

/* A NaN is neither below nor equal, so it counts as greater, as in Spark. */
#define DEFINE_COMPARE(name, c_type)                                                               \
    ICE_VECTORIZED static void name(uint8_t *restrict out, const ice_column *column,               \
                                    c_type literal, int orders)                                    \
    {                                                                                              \
        const c_type *restrict values = ICE_COLUMN_VALUES(const c_type, column);                   \
        uint8_t if_less = !!(orders & ICE_LESS), if_equal = !!(orders & ICE_EQUAL);                \
        uint8_t if_greater = !!(orders & ICE_GREATER);                                             \
        for (size_t i = 0, count = column->length; i < count; i++) {                               \
            uint8_t less = values[i] < literal, equal = values[i] == literal;                      \
            out[i] = (less & if_less) | (equal & if_equal) | ((less ^ equal ^ 1) & if_greater);    \
        }                                                                                          \
    }

DEFINE_COMPARE(compare_booleans, uint8_t)
DEFINE_COMPARE(compare_ints, int32_t)
DEFINE_COMPARE(compare_longs, int64_t)
DEFINE_COMPARE(compare_floats, float)
DEFINE_COMPARE(compare_doubles, double)
DEFINE_COMPARE(compare_decimals, ice_int128)

static void compare_strings(uint8_t *out, const ice_column *column, ice_slice literal, int orders)
{
    bool only_equality = !(orders & ICE_LESS) == !(orders & ICE_GREATER);

    for (size_t i = 0; i < column->length; i++) {
        ice_slice text = ice_column_string(column, i);
        int order =
            only_equality ? !ice_slice_equal(text, literal) : ice_slice_compare(text, literal);
        out[i] = (orders & ice_order_of(order)) != 0;
    }
}

static void compare_with_nan(uint8_t *out, const ice_column *column, int orders)
{
    for (size_t i = 0; i < column->length; i++)
        out[i] = (orders & (isnan(ice_column_get(column, i).real) ? ICE_EQUAL : ICE_LESS)) != 0;
}

static void compare(uint8_t *out, const ice_column *column, const ice_value *literal, int orders)
{
    const ice_type *type = column->type;

    if (ice_type_is_floating(type) && isnan(literal->real))
        compare_with_nan(out, column, orders);
    else if (type->kind == ICE_TYPE_FLOAT)
        compare_floats(out, column, (float)literal->real, orders);
    else if (type->kind == ICE_TYPE_DOUBLE)
        compare_doubles(out, column, literal->real, orders);
    else if (type->kind == ICE_TYPE_DECIMAL)
        compare_decimals(out, column, literal->decimal, orders);
    else if (ice_type_is_bytes(type))
        compare_strings(out, column, literal->bytes, orders);
    else if (type->kind == ICE_TYPE_BOOLEAN)
        compare_booleans(out, column, (uint8_t)literal->integer, orders);
    else if (ice_column_width(type) == sizeof(int32_t))
        compare_ints(out, column, (int32_t)literal->integer, orders);
    else
        compare_longs(out, column, literal->integer, orders);
}

static void clear_null_rows(ice_column *out, const ice_column *arg, bool stay_null)
{
    const uint8_t *restrict valid = ice_column_valid(arg);
    uint8_t *restrict values = out->values.data;

    if (!valid)
        return;
    for (size_t i = 0, count = out->length; i < count; i++)
        values[i] &= valid[i];
    if (stay_null) {
        memcpy(out->valid.data, valid, out->length);
        out->null_count = arg->null_count;
    }
}

static void connect(ice_column *out, const ice_column *const *args, size_t arg_count, bool is_or)
{
    uint8_t *restrict decided = out->values.data, *restrict known = out->valid.data;
    size_t count = out->length;
    uint8_t flip = !is_or;
    bool has_null = false;

    memset(decided, 0, count);
    for (size_t arg = 0; arg < arg_count; arg++) {
        const uint8_t *restrict values = args[arg]->values.data;
        const uint8_t *restrict valid = ice_column_valid(args[arg]);
        has_null |= valid != NULL;
        for (size_t i = 0; !valid && i < count; i++)
            decided[i] |= values[i] ^ flip;
        for (size_t i = 0; valid && i < count; i++) {
            decided[i] |= (values[i] ^ flip) & valid[i];
            known[i] &= valid[i];
        }
    }
    for (size_t i = 0; i < count; i++) {
        known[i] |= decided[i];
        decided[i] = (decided[i] ^ flip) & known[i];
    }
    if (has_null)
        ice_column_count_nulls(out);
}

static void negate(uint8_t *restrict out, const uint8_t *restrict flags, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = flags[i] ^ 1;
}

void ice_kernel_run(ice_column *out, const ice_expr *expr, const ice_column *const *args)
{
    switch (expr->kind) {
    case ICE_EXPR_IS_NULL:
        if (args[0]->null_count)
            negate(out->values.data, args[0]->valid.data, out->length);
        else
            memset(out->values.data, 0, out->length);
        break;
    case ICE_EXPR_COMPARE:
        compare(out->values.data, args[0], &expr->args[1]->value, expr->holds_for);
        clear_null_rows(out, args[0], !expr->null_safe);
        break;
    case ICE_EXPR_NOT:
        negate(out->values.data, args[0]->values.data, out->length);
        clear_null_rows(out, args[0], true);
        break;
    default:
        connect(out, args, expr->arg_count, expr->kind == ICE_EXPR_OR);
    }
}
