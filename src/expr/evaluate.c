/* Each node takes the first way that suits it: once for each entry of its argument's dictionary, a
 * kernel, a loop over words, or row by row through ice_expr_apply(). */
#include "expr/evaluate.h"

#include <stdlib.h>

#include "column/cast.h"
#include "expr/function.h"
#include "expr/kernel.h"
#include "expr/words.h"

/* Long chains of AND and OR are joined a few terms at a time, to bound the columns in memory. */
#define WIDEST_NODE 64

struct ice_evaluator {
    const ice_expr *expr;
    ice_evaluator *children;
    const ice_column **inputs; /* the arguments' columns; NULL for a literal that stays a value */
    ice_value *values;
    ice_column result;
    ice_buf scratch;

    /* The results for the entries of the dictionary last seen. */
    uint64_t serial;
    ice_dictionary *mapped;
    ice_buf mapped_valid; /* empty unless some are NULL */
};

static void release_results(ice_evaluator *node)
{
    for (size_t i = 0; node->children && i < node->expr->arg_count; i++)
        release_results(&node->children[i]);
    ice_column_clear(&node->result);
    ice_buf_clear(&node->scratch);
    ice_buf_clear(&node->mapped_valid);
    ice_dictionary_release(node->mapped);
    node->mapped = NULL;
    node->serial = 0;
}

static void free_children(ice_evaluator *node)
{
    for (size_t i = 0; node->children && i < node->expr->arg_count; i++)
        free_children(&node->children[i]);
    free(node->children);
    free((void *)node->inputs);
    free(node->values);
}

static ice_status init_node(ice_evaluator *node, const ice_expr *expr, ice_error *err)
{
    node->expr = expr;
    if (expr->arg_count == 0)
        return ICE_OK;
    ICE_CHECK_ALLOC(node->children = calloc(expr->arg_count, sizeof(*node->children)));
    ICE_CHECK_ALLOC(node->inputs = (const ice_column **)calloc(expr->arg_count, sizeof(void *)));
    ICE_CHECK_ALLOC(node->values = calloc(expr->arg_count, sizeof(*node->values)));
    for (size_t i = 0; i < expr->arg_count; i++) {
        node->values[i] = expr->args[i]->value;
        ICE_CHECK(init_node(&node->children[i], expr->args[i], err));
    }
    return ICE_OK;
}

ice_status ice_evaluator_new(ice_evaluator **out, const ice_expr *expr, ice_error *err)
{
    ICE_CHECK_ALLOC(*out = calloc(1, sizeof(**out)));
    ice_status rc = init_node(*out, expr, err);
    if (rc != ICE_OK) {
        ice_evaluator_free(*out);
        *out = NULL;
    }
    return rc;
}

void ice_evaluator_free(ice_evaluator *evaluator)
{
    if (!evaluator)
        return;
    release_results(evaluator);
    free_children(evaluator);
    free(evaluator);
}

static ice_status compute_scalars(ice_column *out, ice_evaluator *node, size_t count,
                                  ice_error *err)
{
    const ice_expr *expr = node->expr;

    if (ice_kernel_suits(expr, node->inputs)) {
        ICE_CHECK(ice_column_prepare(out, count, NULL, err));
        ice_kernel_run(out, expr, node->inputs);
        return ICE_OK;
    }
    if (ice_words_suit(expr)) {
        ICE_CHECK(ice_column_prepare(out, count, NULL, err));
        return ice_words_compute(out, expr, node->inputs, &node->scratch, err);
    }
    ice_column_reset(out);
    for (size_t row = 0; row < count; row++) {
        ice_value value;
        for (size_t i = 0; i < expr->arg_count; i++) {
            if (node->inputs[i])
                node->values[i] = ice_column_get(node->inputs[i], row);
        }
        ICE_CHECK(ice_expr_apply(&value, &node->scratch, expr, node->values, err));
        ICE_CHECK(ice_column_append(out, &value, err));
    }
    return ICE_OK;
}

/* The one argument that varies, if it has a dictionary whose entries decide the result. */
static const ice_column **dictionary_input(const ice_evaluator *node)
{
    const ice_column **found = NULL;

    for (size_t i = 0; i < node->expr->arg_count; i++) {
        if (node->inputs[i] && found)
            return NULL;
        found = node->inputs[i] ? &node->inputs[i] : found;
    }
    return found && (*found)->dictionary && ice_expr_is_strict(node->expr) ? found : NULL;
}

static ice_status map_entries(ice_evaluator *node, const ice_column **input, ice_error *err)
{
    const ice_column *column = *input;
    ice_column entries;
    ice_status rc;

    node->serial = 0;
    node->mapped_valid.len = 0;
    ice_dictionary_release(node->mapped);
    node->mapped = NULL;
    *input = &column->dictionary->entries;
    ICE_TRY(ice_column_init(&entries, node->expr->type, err));
    ICE_TRY(compute_scalars(&entries, node, (*input)->length, err));
    if (entries.null_count)
        ice_buf_append(&node->mapped_valid, entries.valid.data, entries.length);
    ICE_TRY(ice_buf_check(&node->mapped_valid, err));
    entries.null_count = 0;
    ICE_TRY(ice_dictionary_new(&node->mapped, &entries, err));
    node->serial = column->dictionary->serial;
done:
    *input = column;
    ice_column_clear(&entries);
    return rc;
}

/* Conditions come out flat, for the kernels; other results keep the indexes. */
static ice_status look_up_entries(ice_evaluator *node, const ice_column *input, ice_error *err)
{
    const uint32_t *indexes = ICE_COLUMN_VALUES(uint32_t, input);
    bool is_condition = node->expr->type->kind == ICE_TYPE_BOOLEAN;
    ice_column *out = &node->result;
    size_t count = input->length;

    ICE_CHECK(ice_column_prepare(out, count, is_condition ? NULL : node->mapped, err));
    uint8_t *restrict valid = out->valid.data;
    if (input->null_count)
        memcpy(valid, input->valid.data, count);
    out->null_count = input->null_count;
    if (node->mapped_valid.len) {
        for (size_t i = 0; i < count; i++)
            valid[i] &= node->mapped_valid.data[indexes[i]];
        ice_column_count_nulls(out);
    }
    if (is_condition) {
        const uint8_t *restrict table = node->mapped->entries.values.data;
        uint8_t *restrict flags = out->values.data;
        for (size_t i = 0; i < count; i++)
            flags[i] = table[indexes[i]] & valid[i];
    } else {
        uint32_t *restrict kept = ICE_COLUMN_VALUES(uint32_t, out);
        for (size_t i = 0; i < count; i++)
            kept[i] = valid[i] ? indexes[i] : 0;
    }
    return ICE_OK;
}

static ice_status choose_nested(ice_evaluator *node, size_t count, ice_error *err)
{
    size_t last = node->expr->arg_count - 1;

    for (size_t row = 0; row < count; row++) {
        size_t i = 0;
        for (; i < last; i += 2) {
            ice_value condition = ice_column_get(node->inputs[i], row);
            if (!condition.is_null && condition.integer)
                break;
        }
        ICE_CHECK(ice_column_append_range(&node->result, node->inputs[ICE_MIN(i + 1, last)], row, 1,
                                          err));
    }
    return ICE_OK;
}

static ice_status compute_nested(ice_evaluator *node, size_t count, ice_error *err)
{
    const ice_expr *expr = node->expr;
    const ice_cast_options options = {.zone = expr->zone, .null_on_error = true};

    ice_column_reset(&node->result);
    if (expr->kind == ICE_EXPR_CAST)
        return ice_column_cast(&node->result, node->inputs[0], &options, err);
    if (expr->kind == ICE_EXPR_CASE)
        return choose_nested(node, count, err);
    return expr->function->apply_columns(&node->result, node->inputs, expr->arg_count, count, err);
}

static ice_status compute_long_chain(ice_evaluator *node, const ice_batch *batch, ice_error *err)
{
    ice_evaluator pair = {.values = (ice_value[2]){0}, .inputs = (const ice_column *[2]){0}};
    ice_expr two_terms = *node->expr;
    ice_status rc;

    two_terms.arg_count = 2;
    pair.expr = &two_terms;
    pair.inputs[0] = &node->result;
    ICE_TRY(ice_column_init(&pair.result, two_terms.type, err));
    ICE_TRY(ice_column_prepare(&node->result, batch->length, NULL, err));
    memset(node->result.values.data, two_terms.kind == ICE_EXPR_AND, batch->length);
    for (size_t i = 0; i < node->expr->arg_count; i++) {
        ICE_TRY(ice_evaluate(&pair.inputs[1], &node->children[i], batch, err));
        ICE_TRY(compute_scalars(&pair.result, &pair, batch->length, err));
        release_results(&node->children[i]);
        ice_column joined = pair.result;
        pair.result = node->result;
        node->result = joined;
    }
done:
    ice_column_clear(&pair.result);
    return rc;
}

ice_status ice_evaluate(const ice_column **out, ice_evaluator *evaluator, const ice_batch *batch,
                        ice_error *err)
{
    ice_evaluator *node = evaluator;
    const ice_expr *expr = node->expr;

    if (expr->kind == ICE_EXPR_COLUMN) {
        *out = ice_column_find(batch, expr->field_id);
        return *out ? ICE_OK
                    : ice_error_set(err, ICE_INVALID, "the rows lack field %d", expr->field_id);
    }
    *out = &node->result;
    if (!node->result.type)
        ICE_CHECK(ice_column_init(&node->result, expr->type, err));
    if (batch->length == 0) {
        ice_column_reset(&node->result);
        return ICE_OK;
    }
    if (expr->kind == ICE_EXPR_LITERAL)
        return ice_column_set_constant(&node->result, &expr->value, batch->length, err);
    if ((expr->kind == ICE_EXPR_AND || expr->kind == ICE_EXPR_OR) && expr->arg_count > WIDEST_NODE)
        return compute_long_chain(node, batch, err);

    bool scalar = ice_expr_is_scalar(expr);
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (!scalar || expr->args[i]->kind != ICE_EXPR_LITERAL)
            ICE_CHECK(ice_evaluate(&node->inputs[i], &node->children[i], batch, err));
    }
    if (!scalar)
        return compute_nested(node, batch->length, err);
    const ice_column **input = dictionary_input(node);
    if (!input)
        return compute_scalars(&node->result, node, batch->length, err);
    if (node->serial != (*input)->dictionary->serial)
        ICE_CHECK(map_entries(node, input, err));
    return look_up_entries(node, *input, err);
}

ice_status ice_evaluate_filter(uint8_t *keep, ice_evaluator *evaluator, const ice_batch *batch,
                               bool complement, ice_error *err)
{
    const ice_column *result = NULL;
    size_t count = batch->length;

    ICE_CHECK(ice_evaluate(&result, evaluator, batch, err));
    if (result->dictionary) {
        for (size_t i = 0; i < count; i++) {
            ice_value value = ice_column_get(result, i);
            keep[i] &= (!value.is_null && value.integer) != complement;
        }
        return ICE_OK;
    }
    const uint8_t *restrict flags = result->values.data;
    for (size_t i = 0; i < count; i++)
        keep[i] &= flags[i] ^ complement;
    return ICE_OK;
}
