/* Looking into Thrift trees, and building them. */
#include "codec/thrift.h"

static bool is_container(const ice_thrift *value)
{
    return value && value->type >= ICE_THRIFT_MAP && value->type <= ICE_THRIFT_LIST;
}

static bool is_struct(const ice_thrift *value)
{
    return value && value->type == ICE_THRIFT_STRUCT;
}

ice_thrift *ice_thrift_get(const ice_thrift *parent, int id)
{
    for (uint32_t i = 0; is_struct(parent) && i < parent->count; i++)
        if (parent->items[i]->id == id)
            return parent->items[i];
    return NULL;
}

int64_t ice_thrift_int(const ice_thrift *parent, int id, int64_t fallback)
{
    const ice_thrift *field = ice_thrift_get(parent, id);
    bool is_int = field && field->type <= ICE_THRIFT_I64 && field->type != ICE_THRIFT_DOUBLE;
    return is_int ? field->integer : fallback;
}

ice_slice ice_thrift_bytes(const ice_thrift *parent, int id)
{
    const ice_thrift *field = ice_thrift_get(parent, id);
    return field && field->type == ICE_THRIFT_STRING ? field->bytes : (ice_slice){0};
}

const char *ice_thrift_string(const ice_thrift *parent, int id)
{
    return ice_thrift_text(ice_thrift_get(parent, id));
}

const char *ice_thrift_text(const ice_thrift *value)
{
    return value && value->type == ICE_THRIFT_STRING ? (const char *)value->bytes.data : NULL;
}

size_t ice_thrift_count(const ice_thrift *container)
{
    return is_container(container) ? container->count : 0;
}

ice_thrift *ice_thrift_at(const ice_thrift *container, size_t index)
{
    return index < ice_thrift_count(container) ? container->items[index] : NULL;
}

static ice_thrift *new_value(ice_thrift_builder *builder, ice_thrift model)
{
    ice_thrift *value = ICE_ARENA_NEW(builder->arena, ice_thrift, 1);

    if (value)
        *value = model;
    else
        builder->failed = true;
    return value;
}

ice_thrift *ice_thrift_new_int(ice_thrift_builder *builder, ice_thrift_type type, int64_t value)
{
    return new_value(builder, (ice_thrift){.type = type, .integer = value});
}

ice_thrift *ice_thrift_new_bytes(ice_thrift_builder *builder, ice_slice bytes)
{
    bytes.data = ice_arena_copy(builder->arena, bytes.data, bytes.len);
    if (!bytes.data) {
        builder->failed = true;
        return NULL;
    }
    return new_value(builder, (ice_thrift){.type = ICE_THRIFT_STRING, .bytes = bytes});
}

ice_thrift *ice_thrift_new_struct(ice_thrift_builder *builder)
{
    return new_value(builder, (ice_thrift){.type = ICE_THRIFT_STRUCT, .items = NULL, .count = 0});
}

ice_thrift *ice_thrift_new_list(ice_thrift_builder *builder, ice_thrift_type item_type)
{
    return new_value(builder,
                     (ice_thrift){.type = ICE_THRIFT_LIST, .item_type = item_type, .count = 0});
}

ice_thrift *ice_thrift_new_map(ice_thrift_builder *builder, ice_thrift_type key_type,
                               ice_thrift_type value_type)
{
    return new_value(builder, (ice_thrift){.type = ICE_THRIFT_MAP,
                                           .key_type = key_type,
                                           .item_type = value_type,
                                           .count = 0});
}

ice_thrift *ice_thrift_copy(ice_thrift_builder *builder, const ice_thrift *value)
{
    ice_thrift *copy = value ? new_value(builder, *value) : NULL;

    if (!copy)
        return NULL;
    if (value->type == ICE_THRIFT_STRING || value->type == ICE_THRIFT_UUID) {
        copy->bytes.data = ice_arena_copy(builder->arena, value->bytes.data, value->bytes.len);
        builder->failed |= !copy->bytes.data;
    } else if (is_struct(value) || is_container(value)) {
        copy->count = copy->cap = 0;
        for (uint32_t i = 0; i < value->count; i++)
            ice_thrift_push(builder, copy, ice_thrift_copy(builder, value->items[i]));
    }
    return builder->failed ? NULL : copy;
}

ice_thrift *ice_thrift_push(ice_thrift_builder *builder, ice_thrift *container, ice_thrift *value)
{
    if (!value || !(is_struct(container) || is_container(container)))
        return NULL;
    if (container->count == container->cap) {
        uint32_t cap = container->cap ? container->cap * 2 : 4;
        ice_thrift **items =
            cap > container->cap ? ICE_ARENA_NEW(builder->arena, ice_thrift *, cap) : NULL;
        if (!items) {
            builder->failed = true;
            return NULL;
        }
        for (uint32_t i = 0; i < container->count; i++)
            items[i] = container->items[i];
        container->items = items;
        container->cap = cap;
    }
    container->items[container->count++] = value;
    return value;
}

ice_thrift *ice_thrift_set(ice_thrift_builder *builder, ice_thrift *parent, int id,
                           ice_thrift *value)
{
    if (!value || !is_struct(parent))
        return NULL;
    ice_thrift_remove(parent, id);
    value->id = (int16_t)id;
    if (!ice_thrift_push(builder, parent, value))
        return NULL;
    /* Ascending ids are the shortest in the compact protocol. */
    for (uint32_t i = parent->count - 1; i > 0 && parent->items[i - 1]->id > id; i--) {
        parent->items[i] = parent->items[i - 1];
        parent->items[i - 1] = value;
    }
    return value;
}

void ice_thrift_set_bool(ice_thrift_builder *builder, ice_thrift *parent, int id, bool value)
{
    ice_thrift_set(builder, parent, id, ice_thrift_new_int(builder, ICE_THRIFT_BOOL, value));
}

void ice_thrift_set_i32(ice_thrift_builder *builder, ice_thrift *parent, int id, int32_t value)
{
    ice_thrift_set(builder, parent, id, ice_thrift_new_int(builder, ICE_THRIFT_I32, value));
}

void ice_thrift_set_i64(ice_thrift_builder *builder, ice_thrift *parent, int id, int64_t value)
{
    ice_thrift_set(builder, parent, id, ice_thrift_new_int(builder, ICE_THRIFT_I64, value));
}

void ice_thrift_set_string(ice_thrift_builder *builder, ice_thrift *parent, int id,
                           const char *text)
{
    ice_thrift_set(builder, parent, id, ice_thrift_new_bytes(builder, ice_slice_of(text)));
}

ice_thrift *ice_thrift_set_struct(ice_thrift_builder *builder, ice_thrift *parent, int id)
{
    return ice_thrift_set(builder, parent, id, ice_thrift_new_struct(builder));
}

void ice_thrift_remove(ice_thrift *parent, int id)
{
    uint32_t kept = 0;

    if (!is_struct(parent))
        return;
    for (uint32_t i = 0; i < parent->count; i++)
        if (parent->items[i]->id != id)
            parent->items[kept++] = parent->items[i];
    parent->count = kept;
}
