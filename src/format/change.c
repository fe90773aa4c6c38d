/* Building a change. */
#include "format/change.h"

static json_object *push_tagged(json_object **array, const char *key, const char *value)
{
    if (!*array)
        *array = json_object_new_array();
    json_object *object = ice_json_push_object(*array);
    return ice_json_set_string(object, key, value) ? object : NULL;
}

json_object *ice_change_require(ice_change *change, const char *type)
{
    return push_tagged(&change->requirements, "type", type);
}

json_object *ice_change_update(ice_change *change, const char *action)
{
    return push_tagged(&change->updates, "action", action);
}

bool ice_change_require_ref(ice_change *change, const ice_metadata *base, const char *name)
{
    const ice_ref *ref = ice_metadata_ref(base, name);
    json_object *requirement = ice_change_require(change, "assert-ref-snapshot-id");
    return ice_json_set_string(requirement, "ref", name) &&
           (ref ? ice_json_set_int(requirement, "snapshot-id", ref->snapshot_id)
                : json_object_object_add(requirement, "snapshot-id", NULL) == 0);
}

static bool set_if_given(json_object *object, const char *key, int64_t value)
{
    return value == ICE_NONE || ice_json_set_int(object, key, value);
}

bool ice_change_set_ref(ice_change *change, const ice_ref *ref)
{
    json_object *update = ice_change_update(change, "set-snapshot-ref");
    return ice_json_set_string(update, "ref-name", ref->name) &&
           ice_json_set_int(update, "snapshot-id", ref->snapshot_id) &&
           ice_json_set_string(update, "type", ref->is_branch ? "branch" : "tag") &&
           set_if_given(update, "min-snapshots-to-keep", ref->min_snapshots_to_keep) &&
           set_if_given(update, "max-snapshot-age-ms", ref->max_snapshot_age_ms) &&
           set_if_given(update, "max-ref-age-ms", ref->max_ref_age_ms);
}

bool ice_change_move_branch(ice_change *change, const ice_metadata *base, const char *name,
                            int64_t snapshot_id)
{
    const ice_ref *before = ice_metadata_ref(base, name);
    ice_ref after = before ? *before : ice_ref_new(name, snapshot_id, true);
    after.snapshot_id = snapshot_id;
    return ice_change_require_ref(change, base, name) && ice_change_set_ref(change, &after);
}

bool ice_change_set_schema(ice_change *change, const ice_metadata *base, const ice_type *root)
{
    int32_t id = 0;
    for (size_t i = 0; i < base->schema_count; i++)
        id = ICE_MAX(id, base->schemas[i].id + 1);
    const json_object *identifiers = ice_json_get(base->schema->json, "identifier-field-ids");
    json_object *update = ice_change_update(change, "add-schema"), *schema = ice_type_to_json(root);
    return ice_json_set(update, "schema", schema) && ice_json_set_int(schema, "schema-id", id) &&
           (!identifiers ||
            ice_json_set(schema, "identifier-field-ids", ice_json_copy(identifiers))) &&
           ice_json_set_int(update, "last-column-id",
                            ICE_MAX(base->last_column_id, ice_type_highest_id(root))) &&
           ice_json_set_int(ice_change_update(change, "set-current-schema"), "schema-id",
                            ICE_NONE) &&
           ice_json_set_int(ice_change_require(change, "assert-current-schema-id"),
                            "current-schema-id", base->schema->id) &&
           ice_json_set_int(ice_change_require(change, "assert-last-assigned-field-id"),
                            "last-assigned-field-id", base->last_column_id);
}

static bool extend(json_object **array, const json_object *more)
{
    for (size_t i = 0; i < ice_json_length(more); i++) {
        if (!*array)
            *array = json_object_new_array();
        if (!ice_json_push(*array, json_object_get(ice_json_at(more, i))))
            return false;
    }
    return true;
}

bool ice_change_extend(ice_change *change, const ice_change *more)
{
    return extend(&change->requirements, more->requirements) &&
           extend(&change->updates, more->updates);
}

void ice_change_clear(ice_change *change)
{
    json_object_put(change->requirements);
    json_object_put(change->updates);
    *change = (ice_change){0};
}
