/* Functions of arrays, maps and structs. They work on whole columns. */
#include "column/cast.h"
#include "expr/function.h"

static ice_status append_row(ice_column *out, const ice_column *from, size_t row, ice_error *err)
{
    return ice_column_append_range(out, from, row, 1, err);
}

/* Spark's size of NULL is -1. */
static ice_status apply_size(ice_column *out, const ice_column *const *args, size_t arg_count,
                             size_t count, ice_error *err)
{
    (void)arg_count;
    for (size_t row = 0; row < count; row++) {
        const uint32_t *offsets = ice_column_offsets(args[0]);
        ice_value size = ice_integer_value(
            ice_column_is_null(args[0], row) ? -1 : (int64_t)(offsets[row + 1] - offsets[row]));
        ICE_CHECK(ice_column_append(out, &size, err));
    }
    return ICE_OK;
}

static ice_status require_collection(const ice_call_site *site, bool or_map, ice_error *err)
{
    const ice_type *type = site->args[0]->type;

    if (type->kind == ICE_TYPE_LIST || (or_map && type->kind == ICE_TYPE_MAP))
        return ICE_OK;
    return ice_error_at(err, ICE_INVALID, site->node.position, "%s needs an array%s, not %s",
                        site->node.function->name, or_map ? " or a map" : "",
                        ice_type_name(type).text);
}

static ice_status bind_size(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    ICE_CHECK(require_collection(site, true, err));
    return ice_bind_finish(out, site, err);
}

/* Where a row's elements or keys have `wanted`, or -1. */
static int64_t find_item(bool *saw_null, const ice_column *collection, size_t row,
                         const ice_value *wanted)
{
    const ice_column *items = &collection->children[0];
    const uint32_t *offsets = ice_column_offsets(collection);

    *saw_null = wanted->is_null || ice_column_is_null(collection, row);
    for (uint32_t i = offsets[row]; i < offsets[row + 1] && !wanted->is_null; i++) {
        ice_value item = ice_column_get(items, i);
        if (!item.is_null && ice_spark_compare(items->type, &item, wanted) == 0)
            return i;
        *saw_null |= item.is_null;
    }
    return -1;
}

/* Brings the second argument to the type of the elements or keys, if no value changes by that. */
static ice_status coerce_item(ice_call_site *site, ice_error *err)
{
    const ice_type *type = site->args[0]->type->fields[0].type, *given = site->args[1]->type;

    ICE_CHECK(ice_bind_require_comparable(type, site->node.position, err));
    if (!ice_expr_is_text_literal(site->args[1]) &&
        ice_cast_classify(given, type) > ICE_CAST_WIDENS)
        return ice_error_at(err, ICE_INVALID, site->args[1]->position, "cast this %s to %s",
                            ice_type_name(given).text, ice_type_name(type).text);
    return ice_bind_coerce(&site->args[1], site->binder, type, err);
}

static ice_status apply_contains(ice_column *out, const ice_column *const *args, size_t arg_count,
                                 size_t count, ice_error *err)
{
    (void)arg_count;
    for (size_t row = 0; row < count; row++) {
        ice_value wanted = ice_column_get(args[1], row);
        bool saw_null, found = find_item(&saw_null, args[0], row, &wanted) >= 0;
        ice_value result = !found && saw_null ? ICE_NULL_VALUE : ice_integer_value(found);
        ICE_CHECK(ice_column_append(out, &result, err));
    }
    return ICE_OK;
}

static ice_status bind_contains(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    ICE_CHECK(require_collection(site, false, err));
    ICE_CHECK(coerce_item(site, err));
    return ice_bind_finish(out, site, err);
}

static ice_status apply_subscript(ice_column *out, const ice_column *const *args, size_t arg_count,
                                  size_t count, ice_error *err)
{
    const ice_column *collection = args[0];
    bool is_map = collection->type->kind == ICE_TYPE_MAP, saw_null;

    (void)arg_count;
    for (size_t row = 0; row < count; row++) {
        const uint32_t *offsets = ice_column_offsets(collection);
        ice_value key = ice_column_get(args[1], row);
        int64_t at = -1;
        if (is_map)
            at = find_item(&saw_null, collection, row, &key);
        else if (!key.is_null && key.integer >= 0 && key.integer < offsets[row + 1] - offsets[row])
            at = offsets[row] + key.integer;
        ICE_CHECK(at < 0 ? ice_column_append_nulls(out, 1, err)
                         : append_row(out, &collection->children[is_map], (size_t)at, err));
    }
    return ICE_OK;
}

static ice_status bind_subscript(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    const ice_type *type = site->args[0]->type;

    ICE_CHECK(require_collection(site, true, err));
    ICE_CHECK(type->kind == ICE_TYPE_MAP
                  ? coerce_item(site, err)
                  : ice_bind_coerce(&site->args[1], site->binder, ice_type_of(ICE_TYPE_LONG), err));
    site->node.type = type->fields[type->field_count - 1].type;
    return ice_bind_finish(out, site, err);
}

/* The arguments go to the children in turn. */
static ice_status apply_construct(ice_column *out, const ice_column *const *args, size_t arg_count,
                                  size_t count, ice_error *err)
{
    for (size_t row = 0; row < count; row++) {
        for (size_t i = 0; i < arg_count; i++) {
            if (out->type->kind == ICE_TYPE_MAP && i % 2 == 0 && ice_column_is_null(args[i], row))
                return ice_error_set(err, ICE_BAD_VALUE, "a map's key cannot be NULL");
            ICE_CHECK(append_row(&out->children[i % out->type->field_count], args[i], row, err));
        }
        ICE_CHECK(ice_column_end_row(out, err));
    }
    return ICE_OK;
}

static ice_status finish_construct(const ice_expr **out, ice_call_site *site, ice_type_kind kind,
                                   const ice_field *fields, size_t count, ice_error *err)
{
    ICE_CHECK_ALLOC(site->node.type = ice_type_nested(site->binder->arena, kind, fields, count));
    return ice_bind_finish(out, site, err);
}

static ice_status require_pairs(const ice_call_site *site, ice_error *err)
{
    if (site->arg_count % 2)
        return ice_error_at(err, ICE_INVALID, site->node.position,
                            "%s takes its arguments in pairs", site->node.function->name);
    return ICE_OK;
}

/* The variant is the number of children: 1 for an array and 2 for a map. */
static ice_status bind_collection(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    size_t children = (size_t)site->node.function->variant, count = site->arg_count / children;
    ice_field *fields = ICE_ARENA_NEW(site->binder->arena, ice_field, children);
    const ice_expr **items = ICE_ARENA_NEW(site->binder->arena, const ice_expr *, count);
    bool is_map = children == 2;

    ICE_CHECK_ALLOC(fields && items);
    if (is_map)
        ICE_CHECK(require_pairs(site, err));
    for (size_t child = 0; child < children; child++) {
        fields[child].name = !is_map ? "element" : child ? "value" : "key";
        fields[child].required = is_map && !child;
        for (size_t i = 0; i < count; i++)
            items[i] = site->args[i * children + child];
        ICE_CHECK(ice_bind_unify(&fields[child].type, site->binder, items, count, err));
        for (size_t i = 0; i < count; i++)
            site->args[i * children + child] = items[i];
    }
    return finish_construct(out, site, is_map ? ICE_TYPE_MAP : ICE_TYPE_LIST, fields, children,
                            err);
}

/* The variant is 1 if a name comes before each value. */
static ice_status bind_struct(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    bool named = site->node.function->variant;
    size_t count = named ? site->arg_count / 2 : site->arg_count;
    ice_field *fields = ICE_ARENA_NEW(site->binder->arena, ice_field, count);

    ICE_CHECK_ALLOC(fields);
    if (named)
        ICE_CHECK(require_pairs(site, err));
    for (size_t i = 0; i < count; i++) {
        const ice_expr *name = site->args[named ? 2 * i : i];
        if (named && !ice_expr_is_text_literal(name))
            return ice_error_at(err, ICE_INVALID, name->position, "expected a name in quotes");
        site->args[i] = site->args[named ? 2 * i + 1 : i];
        fields[i].type = site->args[i]->type;
        if (named)
            fields[i].name =
                ice_arena_copy(site->binder->arena, name->value.bytes.data, name->value.bytes.len);
        else if (name->kind == ICE_EXPR_COLUMN)
            fields[i].name = ice_type_find_id(site->binder->schema, name->field_id)->name;
        else
            fields[i].name = ice_arena_printf(site->binder->arena, "col%zu", i + 1);
        ICE_CHECK_ALLOC(fields[i].name);
    }
    site->arg_count = count;
    return finish_construct(out, site, ICE_TYPE_STRUCT, fields, count, err);
}

#define ON_COLUMNS(function) .apply_columns = (function), .takes_nulls = true

const ice_function ice_nested_functions[] = {
    {"size", "*:i", .bind = bind_size, ON_COLUMNS(apply_size)},
    {"cardinality", "*:i", .bind = bind_size, ON_COLUMNS(apply_size)},
    {"array_contains", "**:b", .bind = bind_contains, ON_COLUMNS(apply_contains)},
    {"[]", "**:*", .bind = bind_subscript, ON_COLUMNS(apply_subscript)},
    {"array", "?*+:*", .bind = bind_collection, ON_COLUMNS(apply_construct), .variant = 1},
    {"map", "?*+:*", .bind = bind_collection, ON_COLUMNS(apply_construct), .variant = 2},
    {"struct", "*+:*", .bind = bind_struct, ON_COLUMNS(apply_construct)},
    {"named_struct", "**+:*", .bind = bind_struct, ON_COLUMNS(apply_construct), .variant = 1},
    {0},
};
