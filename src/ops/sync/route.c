#include "ops/sync/route.h"

#include "codec/avro.h"

typedef struct router {
    ice_routing *routing;
    const ice_spec *source_spec, *target_spec;
    ice_buf name;
    bool out_of_memory;
} router;

static bool has_identity(const ice_spec *spec, int32_t id)
{
    for (size_t i = 0; i < spec->field_count; i++)
        if (spec->fields[i].source_id == id &&
            spec->fields[i].transform.kind == ICE_TRANSFORM_IDENTITY)
            return true;
    return false;
}

/* Whether both tables give a field the same value when the file lacks it. */
static bool absence_reads_the_same(const router *r, const ice_pair *pair)
{
    const ice_field *to = pair->to, *from = pair->from;
    if (!from)
        return !to->initial_default && !to->write_default;
    if (has_identity(r->source_spec, from->id))
        return has_identity(r->target_spec, to->id);
    if (!from->initial_default && !to->initial_default)
        return !to->required;
    return ice_type_equal(from->type, to->type) && !ice_type_is_nested(to->type) &&
           json_object_equal(from->initial_default, to->initial_default);
}

static const ice_field *own_field(const ice_type *type, int32_t id)
{
    for (size_t i = 0; i < type->field_count; i++)
        if (type->fields[i].id == id)
            return &type->fields[i];
    return NULL;
}

static void add_label(router *r, const ice_field *stored, const ice_field *to, bool name_counts)
{
    r->name.len = 0;
    ice_avro_sanitize_name(&r->name, to->name);
    ice_parquet_label label = {stored->id, to->id, ice_arena_text(&r->routing->arena, &r->name)};
    if (!label.name || !ICE_VEC_PUSH(&r->routing->labels, label)) {
        r->out_of_memory = true;
        return;
    }
    if (stored->id != to->id || (name_counts && strcmp(stored->name, to->name) != 0 &&
                                 strcmp(stored->name, label.name) != 0))
        r->routing->route = ICE_ROUTE_RELABEL;
}

static bool reads_the_same(router *r, const ice_pair *pair, const ice_type *stored)
{
    const ice_type *type = pair->to->type;
    if (!pair->children)
        return !ice_type_is_nested(type) && ice_type_equal(stored, type) &&
               ice_type_equal(pair->from->type, type);
    if (stored->kind != type->kind)
        return false;

    size_t used = 0;
    for (size_t i = 0; i < type->field_count; i++) {
        const ice_pair *child = &pair->children[i];
        const ice_field *field = child->from ? own_field(stored, child->from->id) : NULL;
        if (!field) {
            if (!absence_reads_the_same(r, child))
                return false;
            continue;
        }
        /* One stored column can't stand for two. */
        for (size_t j = 0; j < i; j++)
            if (pair->children[j].from == child->from)
                return false;
        if ((child->to->required && !field->required) || !reads_the_same(r, child, field->type))
            return false;
        add_label(r, field, child->to, type->kind == ICE_TYPE_STRUCT);
        used++;
    }
    /* Any other is a dropped column or another table's lineage, which must not travel. */
    return used == stored->field_count;
}

ice_status ice_route_file(ice_routing *out, const ice_pairing *pairing, const ice_spec *spec,
                          const ice_data_file *file, const ice_parquet_file *parquet,
                          ice_error *err)
{
    router r = {.routing = out, .source_spec = file->spec, .target_spec = spec};
    out->route = parquet->ids == ICE_PARQUET_IDS_STORED ? ICE_ROUTE_COPY : ICE_ROUTE_RELABEL;
    if (!parquet->standard || !reads_the_same(&r, &pairing->root, parquet->schema))
        out->route = ICE_ROUTE_REWRITE;
    ice_buf_clear(&r.name);
    return r.out_of_memory ? ice_error_no_memory(err) : ICE_OK;
}

void ice_routing_clear(ice_routing *routing)
{
    ICE_VEC_CLEAR(&routing->labels);
    ice_arena_clear(&routing->arena);
}
