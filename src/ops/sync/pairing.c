#include "ops/sync/pairing.h"

#include <xxhash.h>

typedef struct matcher {
    ice_pairing *pairing;
    ice_arena *arena;
    const ice_replica_options *options;
    ice_buf differences; /* a line for each */
    ice_buf described;   /* what the hash covers */
    bool lacks_columns;
    bool needs_zone;
} matcher;

static void differ(matcher *m, const ice_field *from, const ice_field *to, const char *why)
{
    ice_buf name = {0};
    if (to)
        ice_type_field_path(&name, m->options->target->meta->schema->root, to->id);
    else
        ice_type_field_path(&name, m->options->schema->root, from->id);
    ice_buf_printf(&m->differences, "\n  %-20s %-16s %-16s %s", ice_buf_text(&name),
                   from ? ice_type_name(from->type).text : "-",
                   to ? ice_type_name(to->type).text : "-", why);
    ice_buf_clear(&name);
}

static void describe_field(ice_buf *out, const ice_field *field, const json_object *value)
{
    json_object *copy = ice_json_copy(value);
    const char *text = copy ? ice_json_text(copy) : NULL;
    ice_buf_printf(out, "%d:%s:%s,", field->id,
                   ice_type_is_nested(field->type) ? "" : ice_type_name(field->type).text,
                   text ? text : "");
    json_object_put(copy);
}

static ice_status check_cast(matcher *m, const ice_pair *pair, ice_error *err)
{
    ice_cast_kind kind = ice_cast_classify(pair->from->type, pair->to->type);
    m->pairing->casts |= kind != ICE_CAST_SAME;
    if (kind != ICE_CAST_SAME &&
        (ice_type_has_zone(pair->from->type) || ice_type_has_zone(pair->to->type)))
        ice_buf_puts(&m->described, ice_zone_name(m->options->zone));
    if (m->options->columns) {
        ice_status rc = ice_cast_check(pair->from->type, pair->to->type, err);
        if (rc != ICE_OK)
            ice_error_prefix(err, "column %s", pair->to->name);
        return rc;
    }
    if (kind == ICE_CAST_ZONED && !m->options->zone_is_set) {
        m->needs_zone = true;
        differ(m, pair->from, pair->to, "needs a time zone");
    } else if (kind > ICE_CAST_ZONED ||
               (kind != ICE_CAST_SAME && ice_type_is_nested(pair->to->type))) {
        differ(m, pair->from, pair->to,
               kind == ICE_CAST_NEVER ? "can't be converted" : "could lose values");
    }
    return ICE_OK;
}

static ice_status match(matcher *m, ice_pair *pair, ice_error *err)
{
    const ice_type *to = pair->to->type, *from = pair->from->type;
    bool is_root = pair == &m->pairing->root;
    const ice_field *const *given = is_root ? m->options->columns : NULL;
    bool by_name = !m->options->columns && to->kind == ICE_TYPE_STRUCT;

    if (!ice_type_is_nested(to) || to->kind != from->kind ||
        (!by_name && !given && to->field_count != from->field_count))
        return check_cast(m, pair, err);

    ICE_CHECK_ALLOC(pair->children = ICE_ARENA_NEW(m->arena, ice_pair, to->field_count));
    for (size_t i = 0; i < to->field_count; i++) {
        ice_pair *child = &pair->children[i];
        child->to = &to->fields[i];
        child->from = by_name ? ice_type_find_namesake(from, to, child->to)
                      : given ? given[i]
                              : &from->fields[i];
        if (child->from) {
            describe_field(&m->described, child->from, child->from->initial_default);
            describe_field(&m->described, child->to, NULL);
            ICE_CHECK(match(m, child, err));
        } else if (child->to->required && !(is_root && child->to->write_default)) {
            differ(m, NULL, child->to, "is required in the target");
        }
    }
    for (size_t i = 0; by_name && i < from->field_count; i++) {
        if (!ice_type_find_namesake(to, from, &from->fields[i])) {
            m->lacks_columns = true;
            differ(m, &from->fields[i], NULL, "is not in the target");
        }
    }
    return ICE_OK;
}

ice_status ice_pairing_make(ice_pairing *out, ice_arena *arena, const ice_replica_options *options,
                            ice_error *err)
{
    ice_status rc;
    matcher m = {.pairing = out, .arena = arena, .options = options};
    ice_field *roots = ICE_ARENA_NEW(arena, ice_field, 2);

    ICE_TRY_ALLOC(roots);
    roots[0] = (ice_field){.id = -1, .name = "", .type = options->target->meta->schema->root};
    roots[1] = (ice_field){.id = -1, .name = "", .type = options->schema->root};
    *out = (ice_pairing){.root = {&roots[0], &roots[1], NULL},
                         .cast = {.zone = options->zone, .exact = !options->columns}};
    ICE_TRY(match(&m, &out->root, err));
    ICE_TRY_ALLOC(!m.differences.failed && !m.described.failed);
    if (m.differences.len)
        ICE_FAIL(ICE_REFUSED, "the columns of %s don't fit %s:\n  %-20s %-16s %s%s%s%s",
                 options->source->name, options->target->name, "column", "source", "target",
                 ice_buf_text(&m.differences),
                 m.lacks_columns ? "\n  --evolve-schema adds the missing columns" : "",
                 m.needs_zone ? "\n  --timezone says which zone the times without one are in" : "");
    out->hash = XXH3_64bits(m.described.data, m.described.len);
done:
    ice_buf_clear(&m.differences);
    ice_buf_clear(&m.described);
    return rc;
}

const ice_pair *ice_pair_find(const ice_pair *pair, int32_t to_id)
{
    for (size_t i = 0; pair->children && i < pair->to->type->field_count; i++) {
        const ice_pair *found = &pair->children[i];
        if (found->to->id == to_id || (found = ice_pair_find(found, to_id)))
            return found;
    }
    return NULL;
}

/* NULL when memory runs out. */
static const ice_type *widen(ice_arena *arena, const ice_type *to, const ice_type *from,
                             int32_t *last_id)
{
    bool by_name = to->kind == ICE_TYPE_STRUCT;
    size_t count = to->field_count;
    if (!ice_type_is_nested(to) || to->kind != from->kind)
        return to;
    ice_field *fields = ICE_ARENA_NEW(arena, ice_field, count + from->field_count);
    if (!fields)
        return NULL;

    for (size_t i = 0; i < count; i++) {
        const ice_field *other =
            by_name ? ice_type_find_namesake(from, to, &to->fields[i]) : &from->fields[i];
        fields[i] = to->fields[i];
        if (other && !(fields[i].type = widen(arena, fields[i].type, other->type, last_id)))
            return NULL;
    }
    for (size_t i = 0; by_name && i < from->field_count; i++) {
        const ice_field *other = &from->fields[i];
        if (ice_type_find_namesake(to, from, other))
            continue;
        fields[count] = (ice_field){.id = ++*last_id, .name = other->name, .doc = other->doc};
        fields[count].type = ice_type_renumber(arena, other->type, last_id);
        if (!fields[count++].type)
            return NULL;
    }
    return ice_type_nested(arena, to->kind, fields, count);
}

ice_status ice_pairing_evolve(ice_change *change, const ice_metadata *target,
                              const ice_type *source, ice_error *err)
{
    ice_status rc = ICE_OK;
    ice_arena arena = {0};
    int32_t last_id = target->last_column_id;
    const ice_type *root = widen(&arena, target->schema->root, source, &last_id);

    ICE_TRY_ALLOC(root);
    if (last_id == target->last_column_id)
        goto done;
    if (ice_type_format_version(root) > target->format_version)
        ICE_FAIL(ICE_REFUSED,
                 "the new columns need format version 3, and the target has version %d",
                 target->format_version);
    ICE_TRY_ALLOC(ice_change_set_schema(change, target, root));
done:
    ice_arena_clear(&arena);
    return rc;
}
