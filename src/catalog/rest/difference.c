/* A REST server cannot be pointed at a metadata file under a guard, so newer metadata reaches it as
 * the updates that lead there. Servers number schemas, specs, sort orders and rows themselves;
 * where they would number ours differently, the files would no longer mean the same, and we refuse.
 */
#include "catalog/rest/rest.h"

#include <inttypes.h>

typedef struct {
    ice_change *change;
    const ice_metadata *base;
    const ice_metadata *meta;
} comparison;

/* One of the three lists of numbered things. */
typedef struct {
    const char *noun;
    const char *list;
    const char *id;
    const char *add_action;
    const char *add_field;
    const char *set_action;
    const char *set_field;
    const char *remove_action; /* or NULL */
    const char *remove_field;
} numbered;

static const numbered schemas = {"schema",     "schemas",        "schema-id",
                                 "add-schema", "schema",         "set-current-schema",
                                 "schema-id",  "remove-schemas", "schema-ids"};
static const numbered specs = {
    "partition spec", "partition-specs",        "spec-id", "add-spec", "spec", "set-default-spec",
    "spec-id",        "remove-partition-specs", "spec-ids"};
static const numbered orders = {"sort order",     "sort-orders", "order-id",
                                "add-sort-order", "sort-order",  "set-default-sort-order",
                                "sort-order-id",  NULL,          NULL};

static ice_status refuse(const char *what, int64_t id, const char *why, ice_error *err)
{
    return ice_error_set(err, ICE_UNSUPPORTED,
                         "a REST catalog cannot take this update: %s %" PRId64
                         " %s; migrate to a new table instead",
                         what, id, why);
}

static json_object *find_by(json_object *list, const char *key, int64_t id)
{
    for (size_t i = 0; i < ice_json_length(list); i++)
        if (ice_json_int(ice_json_at(list, i), key, ICE_NONE) == id)
            return ice_json_at(list, i);
    return NULL;
}

static bool require_int(ice_change *change, const char *type, const char *key, int64_t value)
{
    return ice_json_set_int(ice_change_require(change, type), key, value);
}

static bool add_guards(const comparison *pair)
{
    const ice_metadata *base = pair->base;
    ice_change *change = pair->change;
    bool ok =
        (!base->uuid || ice_json_set_string(ice_change_require(change, "assert-table-uuid"), "uuid",
                                            base->uuid)) &&
        require_int(change, "assert-current-schema-id", "current-schema-id", base->schema->id) &&
        require_int(change, "assert-last-assigned-field-id", "last-assigned-field-id",
                    base->last_column_id) &&
        require_int(change, "assert-default-spec-id", "default-spec-id", base->spec->id) &&
        require_int(change, "assert-last-assigned-partition-id", "last-assigned-partition-id",
                    base->last_partition_id) &&
        require_int(change, "assert-default-sort-order-id", "default-sort-order-id",
                    base->sort_order->id);

    for (size_t i = 0; ok && i < base->ref_count; i++)
        ok = ice_change_require_ref(change, base, base->refs[i].name);
    for (size_t i = 0; ok && i < pair->meta->ref_count; i++)
        if (!ice_metadata_ref(base, pair->meta->refs[i].name))
            ok = ice_change_require_ref(change, base, pair->meta->refs[i].name);
    return ok && (base->current || pair->meta->current ||
                  ice_change_require_ref(change, base, ICE_MAIN_BRANCH));
}

static ice_status add_numbered(const comparison *pair, const numbered *kind, int64_t old_current,
                               int64_t current, ice_error *err)
{
    json_object *before = ice_json_get(pair->base->json, kind->list);
    json_object *after = ice_json_get(pair->meta->json, kind->list);
    int64_t highest = 0;

    for (size_t i = 0; i < ice_json_length(before); i++)
        highest = ICE_MAX(highest, ice_json_int(ice_json_at(before, i), kind->id, 0));
    for (size_t i = 0; i < ice_json_length(after); i++) {
        json_object *item = ice_json_at(after, i);
        int64_t id = ice_json_int(item, kind->id, 0);
        if (find_by(before, kind->id, id) || (!before && id == old_current))
            continue;
        bool is_unsorted = kind == &orders && id == 0;
        if (!is_unsorted && id != ++highest)
            return refuse(kind->noun, id, "would get another id there", err);
        json_object *update = ice_change_update(pair->change, kind->add_action);
        ICE_CHECK_ALLOC(ice_json_set(update, kind->add_field, ice_json_copy(item)));
        if (kind == &schemas)
            ICE_CHECK_ALLOC(ice_json_set_int(update, "last-column-id", pair->meta->last_column_id));
    }
    if (current != old_current)
        ICE_CHECK_ALLOC(ice_json_set_int(ice_change_update(pair->change, kind->set_action),
                                         kind->set_field, current));
    return ICE_OK;
}

/* Adds `value` to an update's list, making the update first if need be. */
static bool add_to_list(json_object **list, ice_change *change, const char *action, const char *key,
                        json_object *value)
{
    if (!*list)
        *list = ice_json_array_at(ice_change_update(change, action), key);
    return ice_json_push(*list, value);
}

static bool remove_numbered(const comparison *pair, const numbered *kind)
{
    json_object *before = ice_json_get(pair->base->json, kind->list);
    json_object *after = ice_json_get(pair->meta->json, kind->list);
    json_object *ids = NULL;

    for (size_t i = 0; after && i < ice_json_length(before); i++) {
        int64_t id = ice_json_int(ice_json_at(before, i), kind->id, 0);
        if (!find_by(after, kind->id, id) &&
            !add_to_list(&ids, pair->change, kind->remove_action, kind->remove_field,
                         json_object_new_int64(id)))
            return false;
    }
    return true;
}

static int compare_snapshots(const void *a, const void *b)
{
    const ice_snapshot *left = *(const ice_snapshot *const *)a;
    const ice_snapshot *right = *(const ice_snapshot *const *)b;
    if (left->sequence_number != right->sequence_number)
        return left->sequence_number < right->sequence_number ? -1 : 1;
    return (left > right) - (left < right);
}

static ice_status add_snapshots(const comparison *pair, ice_error *err)
{
    ICE_VEC(const ice_snapshot *) added = {0};
    int64_t next_row_id = pair->base->next_row_id;
    ice_status rc = ICE_OK;

    for (size_t i = 0; i < pair->meta->snapshot_count; i++) {
        const ice_snapshot *snapshot = &pair->meta->snapshots[i];
        const ice_snapshot *known = ice_metadata_snapshot(pair->base, snapshot->id);
        if (!known)
            ICE_TRY_ALLOC(ICE_VEC_PUSH(&added, snapshot));
        else if (!ice_text_equal(known->manifest_list, snapshot->manifest_list))
            ICE_TRY(refuse("snapshot", snapshot->id, "has another manifest list there", err));
    }
    ICE_VEC_SORT(&added, compare_snapshots);
    for (size_t i = 0; i < added.count; i++) {
        const ice_snapshot *snapshot = added.items[i];
        if (pair->meta->format_version > 1 &&
            snapshot->sequence_number <= pair->base->last_sequence_number)
            ICE_TRY(refuse("snapshot", snapshot->id, "is older than the table's last", err));
        if (pair->meta->format_version >= 3) {
            int64_t rows = ice_json_int(snapshot->json, "added-rows", 0);
            if (ice_json_int(snapshot->json, "first-row-id", ICE_NONE) != next_row_id ||
                __builtin_add_overflow(next_row_id, rows, &next_row_id))
                ICE_TRY(
                    refuse("snapshot", snapshot->id, "does not continue the row ids there", err));
        }
        ICE_TRY_ALLOC(ice_json_set(ice_change_update(pair->change, "add-snapshot"), "snapshot",
                                   ice_json_copy(snapshot->json)));
    }
done:
    ICE_VEC_CLEAR(&added);
    return rc;
}

static bool same_ref(const ice_ref *a, const ice_ref *b)
{
    return a && a->snapshot_id == b->snapshot_id && a->is_branch == b->is_branch &&
           a->min_snapshots_to_keep == b->min_snapshots_to_keep &&
           a->max_snapshot_age_ms == b->max_snapshot_age_ms &&
           a->max_ref_age_ms == b->max_ref_age_ms;
}

static bool move_refs_and_expire(const comparison *pair)
{
    const ice_metadata *base = pair->base;
    const ice_metadata *meta = pair->meta;
    json_object *ids = NULL;
    bool ok = true;

    for (size_t i = 0; ok && i < meta->ref_count; i++)
        if (!same_ref(ice_metadata_ref(base, meta->refs[i].name), &meta->refs[i]))
            ok = ice_change_set_ref(pair->change, &meta->refs[i]);
    for (size_t i = 0; ok && i < base->ref_count; i++)
        if (!ice_metadata_ref(meta, base->refs[i].name))
            ok = ice_json_set_string(ice_change_update(pair->change, "remove-snapshot-ref"),
                                     "ref-name", base->refs[i].name);
    for (size_t i = 0; ok && i < base->snapshot_count; i++)
        if (!ice_metadata_snapshot(meta, base->snapshots[i].id))
            ok = add_to_list(&ids, pair->change, "remove-snapshots", "snapshot-ids",
                             json_object_new_int64(base->snapshots[i].id));
    return ok;
}

static bool update_statistics(const comparison *pair, const char *list, const char *set_action,
                              const char *remove_action)
{
    json_object *before = ice_json_get(pair->base->json, list);
    json_object *after = ice_json_get(pair->meta->json, list);
    bool ok = true;

    for (size_t i = 0; ok && i < ice_json_length(after); i++) {
        json_object *file = ice_json_at(after, i);
        int64_t id = ice_json_int(file, "snapshot-id", ICE_NONE);
        if (ice_text_equal(ice_json_string(find_by(before, "snapshot-id", id), "statistics-path"),
                           ice_json_string(file, "statistics-path")))
            continue;
        json_object *update = ice_change_update(pair->change, set_action);
        ok = ice_json_set(update, list, ice_json_copy(file)) &&
             (strcmp(list, "statistics") != 0 || ice_json_set_int(update, "snapshot-id", id));
    }
    for (size_t i = 0; ok && i < ice_json_length(before); i++) {
        int64_t id = ice_json_int(ice_json_at(before, i), "snapshot-id", ICE_NONE);
        if (!find_by(after, "snapshot-id", id))
            ok =
                ice_json_set_int(ice_change_update(pair->change, remove_action), "snapshot-id", id);
    }
    return ok;
}

static bool update_properties(const comparison *pair)
{
    json_object *updates = NULL;
    json_object *removals = NULL;

    ICE_JSON_EACH(member, pair->meta->properties) {
        if (json_object_equal(member.value, ice_json_get(pair->base->properties, member.key)))
            continue;
        if (!updates)
            updates =
                ice_json_object_at(ice_change_update(pair->change, "set-properties"), "updates");
        if (!ice_json_set(updates, member.key, ice_json_copy(member.value)))
            return false;
    }
    ICE_JSON_EACH(member, pair->base->properties) {
        if (!ice_json_get(pair->meta->properties, member.key) &&
            !add_to_list(&removals, pair->change, "remove-properties", "removals",
                         json_object_new_string(member.key)))
            return false;
    }
    return true;
}

ice_status ice_rest_difference(ice_change *out, const ice_metadata *base, const ice_metadata *meta,
                               ice_error *err)
{
    comparison pair = {out, base, meta};

    if (!ice_text_equal(base->uuid, meta->uuid) || strcmp(base->location, meta->location) != 0)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "a REST catalog cannot replace a table with another, or move it");
    if (meta->format_version < base->format_version)
        return refuse("format version", meta->format_version, "is older than the table's", err);
    ICE_CHECK_ALLOC(add_guards(&pair));
    if (meta->format_version > base->format_version)
        ICE_CHECK_ALLOC(ice_json_set_int(ice_change_update(out, "upgrade-format-version"),
                                         "format-version", meta->format_version));
    ICE_CHECK(add_numbered(&pair, &schemas, base->schema->id, meta->schema->id, err));
    ICE_CHECK(add_numbered(&pair, &specs, base->spec->id, meta->spec->id, err));
    ICE_CHECK(add_numbered(&pair, &orders, base->sort_order->id, meta->sort_order->id, err));
    ICE_CHECK(add_snapshots(&pair, err));
    ICE_CHECK_ALLOC(move_refs_and_expire(&pair) &&
                    update_statistics(&pair, "statistics", "set-statistics", "remove-statistics") &&
                    update_statistics(&pair, "partition-statistics", "set-partition-statistics",
                                      "remove-partition-statistics") &&
                    remove_numbered(&pair, &specs) && remove_numbered(&pair, &schemas) &&
                    update_properties(&pair));
    return ICE_OK;
}
