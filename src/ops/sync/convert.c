#include "column/text.h"
#include "ops/sync/pairing.h"

typedef struct node {
    const ice_pair *pair;
    ice_column *view;
    ice_column owned; /* for a field that is cast or filled */
    ice_value fill;
    struct node *children;
    ice_column *child_views;
    struct node *next; /* in the list of all */
} node;

struct ice_converter {
    const ice_pairing *pairing;
    node root;
    ice_pair root_pair;
    ice_field root_field;
    ice_column batch;
    node *all;
    ice_arena arena;
};

const ice_type *ice_pairing_inputs(ice_arena *arena, const ice_pairing *pairing,
                                   const ice_type *columns)
{
    ice_field *fields = ICE_ARENA_NEW(arena, ice_field, columns->field_count);
    size_t count = 0;
    for (size_t i = 0; fields && i < columns->field_count; i++) {
        const ice_field *from = ice_pair_find(&pairing->root, columns->fields[i].id)->from;
        size_t seen = 0;
        while (from && seen < count && fields[seen].id != from->id)
            seen++;
        if (from && seen == count)
            fields[count++] = *from;
    }
    return fields ? ice_type_nested(arena, ICE_TYPE_STRUCT, fields, count) : NULL;
}

static ice_status build(node *n, ice_converter *converter, bool is_column, ice_error *err)
{
    const ice_field *to = n->pair->to;
    n->next = converter->all;
    converter->all = n;
    n->fill = ICE_NULL_VALUE;
    if (!n->pair->children) {
        if (!n->pair->from && is_column)
            ICE_CHECK(
                ice_value_from_json(&n->fill, &converter->arena, to->type, to->write_default, err));
        return ice_column_init(&n->owned, to->type, err);
    }

    size_t count = to->type->field_count;
    n->children = ICE_ARENA_NEW(&converter->arena, node, count);
    n->child_views = ICE_ARENA_NEW(&converter->arena, ice_column, count);
    ICE_CHECK_ALLOC(n->children && n->child_views);
    for (size_t i = 0; i < count; i++) {
        n->children[i] = (node){.pair = &n->pair->children[i], .view = &n->child_views[i]};
        ICE_CHECK(build(&n->children[i], converter, n == &converter->root, err));
    }
    return ICE_OK;
}

ice_status ice_converter_new(ice_converter **out, const ice_pairing *pairing,
                             const ice_type *columns, ice_error *err)
{
    ice_status rc;
    ice_converter *converter = calloc(1, sizeof *converter);

    *out = NULL;
    ICE_TRY_ALLOC(converter);
    ice_pair *pairs = ICE_ARENA_NEW(&converter->arena, ice_pair, columns->field_count);
    ICE_TRY_ALLOC(pairs);
    for (size_t i = 0; i < columns->field_count; i++)
        pairs[i] = *ice_pair_find(&pairing->root, columns->fields[i].id);
    converter->pairing = pairing;
    converter->root_field.type = columns;
    converter->root_pair = (ice_pair){&converter->root_field, pairing->root.from, pairs};
    converter->root = (node){.pair = &converter->root_pair, .view = &converter->batch};
    ICE_TRY(build(&converter->root, converter, false, err));
    *out = converter;
    converter = NULL;
done:
    ice_converter_free(converter);
    return rc;
}

static ice_status fill(node *n, size_t length, ice_error *err)
{
    ice_column_reset(&n->owned);
    ICE_CHECK(n->fill.is_null ? ice_column_append_nulls(&n->owned, length, err)
                              : ice_column_set_constant(&n->owned, &n->fill, length, err));
    *n->view = n->owned;
    return ICE_OK;
}

static ice_status convert(node *n, const ice_converter *converter, const ice_column *from,
                          ice_error *err)
{
    const ice_type *type = n->pair->to->type;
    if (!n->children && !ice_type_equal(from->type, type)) {
        ice_status rc = ice_column_cast(&n->owned, from, &converter->pairing->cast, err);
        if (rc != ICE_OK)
            ice_error_prefix(err, "column %s", n->pair->to->name);
        *n->view = n->owned;
        return rc;
    }

    *n->view = *from;
    n->view->type = type;
    if (n->children)
        n->view->children = n->child_views;
    /* Columns usually come in the same order, so each search starts after the last. */
    for (size_t i = 0, at = 0; n->children && i < type->field_count; i++) {
        const ice_field *wanted = n->children[i].pair->from;
        if (!wanted) {
            ICE_CHECK(fill(&n->children[i], from->length, err));
            continue;
        }
        while (from->type->fields[at].id != wanted->id)
            at = (at + 1) % from->type->field_count;
        ICE_CHECK(convert(&n->children[i], converter, &from->children[at], err));
    }
    return ICE_OK;
}

ice_status ice_converter_run(const ice_batch **out, ice_converter *converter,
                             const ice_batch *batch, ice_error *err)
{
    *out = &converter->batch;
    return convert(&converter->root, converter, batch, err);
}

void ice_converter_free(ice_converter *converter)
{
    if (!converter)
        return;
    for (node *n = converter->all; n; n = n->next)
        ice_column_clear(&n->owned);
    ice_arena_clear(&converter->arena);
    free(converter);
}
