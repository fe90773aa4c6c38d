/* Rows go in blocks that stay in the nearest cache. The commonest nodes have a loop here; the rest
 * are applied row by row. */
#include "expr/words.h"

#include "base/calendar.h"
#include "base/vectorize.h"
#include "base/zone.h"
#include "expr/function.h"

#define BLOCK_ROWS 512
#define MOST_ARGS 3

typedef struct block {
    ice_word args[MOST_ARGS][BLOCK_ROWS];
    ice_word results[BLOCK_ROWS];
    uint8_t *valid;
    size_t count;
} block;

#define EACH_ROW(count, statement)                                                                 \
    for (size_t i = 0, end_ = (count); i < end_; i++)                                              \
    statement

#define LOAD(member, c_type)                                                                       \
    do {                                                                                           \
        const c_type *restrict values = ICE_COLUMN_VALUES(const c_type, flat);                     \
        if (indexes)                                                                               \
            EACH_ROW(count, out[i].member = values[indexes[first + i]]);                           \
        else                                                                                       \
            EACH_ROW(count, out[i].member = values[first + i]);                                    \
    } while (0)

void ice_words_load(ice_word *restrict out, const ice_column *column, size_t first, size_t count)
{
    const ice_column *flat = column->dictionary ? &column->dictionary->entries : column;
    const uint32_t *indexes = column->dictionary ? ICE_COLUMN_VALUES(uint32_t, column) : NULL;
    size_t width = ice_column_width(column->type);

    if (column->type->kind == ICE_TYPE_FLOAT)
        LOAD(real, float);
    else if (column->type->kind == ICE_TYPE_DOUBLE)
        LOAD(real, double);
    else if (width == sizeof(int64_t))
        LOAD(integer, int64_t);
    else if (width == sizeof(int32_t))
        LOAD(integer, int32_t);
    else
        LOAD(integer, uint8_t);
}

#define STORE(member, c_type)                                                                      \
    EACH_ROW(count, ((c_type *)values)[first + i] = (c_type)words[i].member)

ICE_VECTORIZED static void store(ice_column *out, size_t first, block *rows)
{
    ice_word *restrict words = rows->results;
    const uint8_t *restrict valid = rows->valid;
    void *restrict values = out->values.data;
    size_t width = ice_column_width(out->type), count = rows->count;

    EACH_ROW(count, words[i].integer &= -(int64_t)valid[i]);
    if (out->type->kind == ICE_TYPE_FLOAT)
        STORE(real, float);
    else if (width == sizeof(int64_t))
        STORE(integer, int64_t);
    else if (width == sizeof(int32_t))
        STORE(integer, int32_t);
    else
        STORE(integer, uint8_t);
}

bool ice_words_suit(const ice_expr *expr)
{
    bool suits =
        expr->arg_count <= MOST_ARGS && ice_type_is_word(expr->type) && ice_expr_is_strict(expr);

    for (size_t i = 0; suits && i < expr->arg_count; i++)
        suits = ice_type_is_word(expr->args[i]->type);
    return suits;
}

/* Each of these is false if it has no loop for the node. */

ICE_VECTORIZED static bool compare(block *rows, const ice_expr *expr)
{
    const ice_word *a = rows->args[0], *b = rows->args[1];
    int64_t less = !!(expr->holds_for & ICE_LESS), equal = !!(expr->holds_for & ICE_EQUAL);
    int64_t greater = !!(expr->holds_for & ICE_GREATER);

    if (ice_type_is_floating(expr->args[0]->type))
        return false;
    EACH_ROW(rows->count, rows->results[i].integer = a[i].integer < b[i].integer   ? less
                                                     : a[i].integer > b[i].integer ? greater
                                                                                   : equal);
    return true;
}

#define COMBINE(op)                                                                                \
    do {                                                                                           \
        if (ice_type_is_floating(expr->type))                                                      \
            EACH_ROW(rows->count, out[i].real = a[i].real op b[i].real);                           \
        else                                                                                       \
            EACH_ROW(rows->count,                                                                  \
                     out[i].integer =                                                              \
                         (int64_t)((uint64_t)a[i].integer op(uint64_t) b[i].integer));             \
    } while (0)

/* Results are cut to the width of their type when they are stored. */
ICE_VECTORIZED static bool calculate(block *rows, const ice_expr *expr)
{
    const ice_word *a = rows->args[0], *b = rows->args[1];
    ice_word *out = rows->results;
    const char *name = expr->function->name;

    if (strcmp(name, "+") == 0)
        COMBINE(+);
    else if (strcmp(name, "-") == 0)
        COMBINE(-);
    else if (strcmp(name, "*") == 0)
        COMBINE(*);
    else
        return false;
    return true;
}

ICE_VECTORIZED static bool convert_numbers(block *rows, const ice_type *to, const ice_type *from)
{
    const ice_word *words = rows->args[0];

    if (ice_type_is_integral(from) && to->kind == ICE_TYPE_DOUBLE)
        EACH_ROW(rows->count, rows->results[i].real = (double)words[i].integer);
    else if ((from->kind == ICE_TYPE_INT && to->kind == ICE_TYPE_LONG) ||
             (from->kind == ICE_TYPE_FLOAT && to->kind == ICE_TYPE_DOUBLE))
        memcpy(rows->results, words, rows->count * sizeof(*words));
    else
        return false;
    return true;
}

static bool read_wall_clock(block *rows, const ice_expr *cast)
{
    ice_type_kind from = cast->args[0]->type->kind, to = cast->type->kind;
    const ice_zone *zone = from == ICE_TYPE_TIMESTAMPTZ ? cast->zone : NULL;
    ice_word *out = rows->results;

    if ((from != ICE_TYPE_TIMESTAMPTZ && from != ICE_TYPE_TIMESTAMP) ||
        (to != ICE_TYPE_DATE && to != ICE_TYPE_TIMESTAMP))
        return false;
    for (size_t i = 0; i < rows->count; i++) {
        if (!ice_zone_to_local(&out[i].integer, zone, rows->args[0][i].integer,
                               ICE_MICROS_PER_SECOND))
            return false;
    }
    if (to == ICE_TYPE_DATE)
        EACH_ROW(rows->count, out[i].integer = ice_floor_div(out[i].integer, ICE_MICROS_PER_DAY));
    return true;
}

static bool run_loop(block *rows, const ice_expr *expr)
{
    if (expr->kind == ICE_EXPR_CAST)
        return convert_numbers(rows, expr->type, expr->args[0]->type) ||
               read_wall_clock(rows, expr);
    if (expr->kind == ICE_EXPR_COMPARE)
        return compare(rows, expr);
    return expr->kind == ICE_EXPR_CALL && calculate(rows, expr);
}

static void set_result(block *rows, size_t row, const ice_value *result)
{
    rows->results[row].integer = result->integer;
    if (result->is_null)
        rows->valid[row] = 0;
}

static ice_status apply_rows(block *rows, const ice_expr *expr, ice_buf *scratch, ice_error *err)
{
    ice_value (*function)(ice_call *) = expr->function ? expr->function->apply : NULL;
    ice_value args[MOST_ARGS] = {0};
    ice_call call = {expr, args, .scratch = scratch};

    for (size_t i = 0; i < rows->count; i++) {
        for (size_t arg = 0; arg < expr->arg_count; arg++)
            args[arg].integer = rows->args[arg][i].integer;
        scratch->len = 0;
        if (function) { /* those of words report no problems */
            ice_value result = function(&call);
            set_result(rows, i, &result);
        } else {
            ice_value result;
            ICE_CHECK(ice_expr_apply(&result, scratch, expr, args, err));
            set_result(rows, i, &result);
        }
    }
    return ice_buf_check(scratch, err);
}

ice_status ice_words_compute(ice_column *out, const ice_expr *expr, const ice_column *const *args,
                             ice_buf *scratch, ice_error *err)
{
    block rows = {0};

    for (size_t arg = 0; arg < expr->arg_count; arg++) {
        const uint8_t *restrict valid = args[arg] ? ice_column_valid(args[arg]) : NULL;
        uint8_t *restrict joined = out->valid.data;
        if (!args[arg])
            EACH_ROW(BLOCK_ROWS, rows.args[arg][i].integer = expr->args[arg]->value.integer);
        if (valid)
            EACH_ROW(out->length, joined[i] &= valid[i]);
    }
    for (size_t first = 0; first < out->length; first += BLOCK_ROWS) {
        rows.count = ICE_MIN(BLOCK_ROWS, out->length - first);
        rows.valid = out->valid.data + first;
        for (size_t arg = 0; arg < expr->arg_count; arg++) {
            if (args[arg])
                ice_words_load(rows.args[arg], args[arg], first, rows.count);
        }
        if (!run_loop(&rows, expr))
            ICE_CHECK(apply_rows(&rows, expr, scratch, err));
        store(out, first, &rows);
    }
    ice_column_count_nulls(out);
    return ICE_OK;
}
