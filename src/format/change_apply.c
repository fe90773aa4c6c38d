/* Applying a change to metadata JSON, as a REST server would. */
#include <inttypes.h>

#include "base/calendar.h"
#include "base/map.h"
#include "base/random.h"
#include "format/change.h"

/* Schemas, specs and sort orders are each a list with a current member. */
typedef struct family {
    const char *add_action, *set_action;
    const char *member; /* the key of the added one in its update */
    const char *list, *id, *current;
    const char *update_id; /* the key of the id in `set_action` */
} family;

enum {
    SCHEMAS,
    SPECS,
    SORT_ORDERS,
    FAMILY_COUNT
};

static const family families[FAMILY_COUNT] = {
    {"add-schema", "set-current-schema", "schema", "schemas", "schema-id", "current-schema-id",
     "schema-id"},
    {"add-spec", "set-default-spec", "spec", "partition-specs", "spec-id", "default-spec-id",
     "spec-id"},
    {"add-sort-order", "set-default-sort-order", "sort-order", "sort-orders", "order-id",
     "default-sort-order-id", "sort-order-id"},
};

typedef struct draft {
    json_object *json;
    bool is_new;
    int64_t now_ms;
    int64_t added_snapshot_id;
    int64_t last_added[FAMILY_COUNT];
} draft;

static bool number_holds(const json_object *requirement, const char *key, int64_t actual)
{
    return ice_json_int(requirement, key, ICE_NONE) == actual;
}

static bool requirement_holds(const json_object *requirement, const char *type,
                              const ice_metadata *base)
{
    if (strcmp(type, "assert-create") == 0)
        return !base;
    if (strcmp(type, "assert-ref-snapshot-id") == 0) {
        const char *name = ice_json_string(requirement, "ref");
        const ice_ref *ref = base && name ? ice_metadata_ref(base, name) : NULL;
        return number_holds(requirement, "snapshot-id", ref ? ref->snapshot_id : ICE_NONE);
    }
    if (!base)
        return false;
    if (strcmp(type, "assert-table-uuid") == 0)
        return ice_text_equal(ice_json_string(requirement, "uuid"), base->uuid);
    const struct {
        const char *type, *key;
        int64_t actual;
    } numbers[] = {
        {"assert-last-assigned-field-id", "last-assigned-field-id", base->last_column_id},
        {"assert-current-schema-id", "current-schema-id", base->schema->id},
        {"assert-last-assigned-partition-id", "last-assigned-partition-id",
         base->last_partition_id},
        {"assert-default-spec-id", "default-spec-id", base->spec->id},
        {"assert-default-sort-order-id", "default-sort-order-id", base->sort_order->id},
    };
    for (size_t i = 0; i < ICE_COUNT(numbers); i++)
        if (strcmp(type, numbers[i].type) == 0)
            return number_holds(requirement, numbers[i].key, numbers[i].actual);
    return false;
}

static json_object *find_member(const json_object *array, const char *key, int64_t id)
{
    for (size_t i = ice_json_length(array); i-- > 0;)
        if (ice_json_int(ice_json_at(array, i), key, ICE_NONE) == id)
            return ice_json_at(array, i);
    return NULL;
}

static bool raise_to(json_object *json, const char *key, int64_t least)
{
    return ice_json_int(json, key, INT64_MIN) >= least || ice_json_set_int(json, key, least);
}

static bool add_member(draft *d, int kind, const json_object *update)
{
    const family *f = &families[kind];
    json_object *member = ice_json_copy(ice_json_get(update, f->member));
    json_object *list = ice_json_array_at(d->json, f->list);
    d->last_added[kind] = ice_json_int(member, f->id, 0);
    if (!ice_json_push(list, member) || !ice_json_set_int(member, f->id, d->last_added[kind]))
        return false;

    bool ok = true;
    if (kind == SCHEMAS) {
        ice_arena arena = {0};
        ice_schema schema;
        /* A malformed schema is reported when the result is parsed. */
        ice_status rc = ice_schema_from_json(&schema, &arena, member, NULL);
        ok =
            rc != ICE_NO_MEMORY &&
            raise_to(d->json, "last-column-id", ice_json_int(update, "last-column-id", 0)) &&
            (rc != ICE_OK || raise_to(d->json, "last-column-id", ice_type_highest_id(schema.root)));
        ice_arena_clear(&arena);
    }
    const json_object *fields = kind == SPECS ? ice_json_get(member, "fields") : NULL;
    for (size_t i = 0; ok && i < ice_json_length(fields); i++)
        ok = raise_to(d->json, "last-partition-id",
                      ice_json_int(ice_json_at(fields, i), "field-id", 0));
    return ok;
}

static bool set_current_member(draft *d, int kind, const json_object *update)
{
    int64_t id = ice_json_int(update, families[kind].update_id, ICE_NONE);
    return ice_json_set_int(d->json, families[kind].current,
                            id == ICE_NONE ? d->last_added[kind] : id);
}

static ice_status assign_uuid(draft *d, const json_object *update, ice_error *err)
{
    ICE_CHECK_ALLOC(ice_json_set_string(d->json, "table-uuid", ice_json_string(update, "uuid")));
    return ICE_OK;
}

static ice_status set_location(draft *d, const json_object *update, ice_error *err)
{
    ICE_CHECK_ALLOC(ice_json_set_string(d->json, "location", ice_json_string(update, "location")));
    return ICE_OK;
}

static ice_status upgrade_format_version(draft *d, const json_object *update, ice_error *err)
{
    int64_t version = ice_json_int(update, "format-version", 0);
    if (!d->is_new && version < ice_json_int(d->json, "format-version", 0))
        return ice_error_set(err, ICE_INVALID, "a table's format version can't be lowered");
    ICE_CHECK_ALLOC(ice_json_set_int(d->json, "format-version", version));
    return ICE_OK;
}

static ice_status add_snapshot(draft *d, const json_object *update, ice_error *err)
{
    const json_object *snapshot = ice_json_get(update, "snapshot");
    int64_t version = ice_json_int(d->json, "format-version", 0);
    int64_t sequence = ice_json_int(snapshot, "sequence-number", 0);
    int64_t first_row = ice_json_int(snapshot, "first-row-id", 0);

    if ((version > 1 && sequence <= ice_json_int(d->json, "last-sequence-number", 0)) ||
        (version > 2 && first_row < ice_json_int(d->json, "next-row-id", 0)))
        return ice_error_set(err, ICE_CONFLICT, "another snapshot was added first");
    d->added_snapshot_id = ice_json_int(snapshot, "snapshot-id", ICE_NONE);
    d->now_ms = ICE_MAX(d->now_ms, ice_json_int(snapshot, "timestamp-ms", 0));
    ICE_CHECK_ALLOC(
        ice_json_push(ice_json_array_at(d->json, "snapshots"), ice_json_copy(snapshot)) &&
        (version < 2 || ice_json_set_int(d->json, "last-sequence-number", sequence)) &&
        (version < 3 || ice_json_set_int(d->json, "next-row-id",
                                         first_row + ice_json_int(snapshot, "added-rows", 0))));
    return ICE_OK;
}

static ice_status set_snapshot_ref(draft *d, const json_object *update, ice_error *err)
{
    static const char *const known[] = {"snapshot-id", "type", "min-snapshots-to-keep",
                                        "max-snapshot-age-ms", "max-ref-age-ms"};
    const char *name = ice_json_string(update, "ref-name");
    int64_t id = ice_json_int(update, "snapshot-id", ICE_NONE);
    const json_object *snapshot =
        find_member(ice_json_get(d->json, "snapshots"), "snapshot-id", id);
    if (!snapshot)
        return ice_error_set(err, ICE_CONFLICT, "the snapshot %" PRId64 " is gone", id);

    json_object *ref = ice_json_object_at(ice_json_object_at(d->json, "refs"), name);
    ICE_CHECK_ALLOC(ref);
    for (size_t i = 0; i < ICE_COUNT(known); i++) {
        const json_object *value = ice_json_get(update, known[i]);
        if (value)
            ICE_CHECK_ALLOC(ice_json_set(ref, known[i], ice_json_copy(value)));
        else
            json_object_object_del(ref, known[i]);
    }
    if (strcmp(name, ICE_MAIN_BRANCH) != 0 ||
        id == ice_json_int(d->json, "current-snapshot-id", ICE_NONE))
        return ICE_OK;

    int64_t time =
        id == d->added_snapshot_id ? ice_json_int(snapshot, "timestamp-ms", 0) : d->now_ms;
    json_object *entry = ice_json_push_object(ice_json_array_at(d->json, "snapshot-log"));
    ICE_CHECK_ALLOC(ice_json_set_int(entry, "timestamp-ms", time) &&
                    ice_json_set_int(entry, "snapshot-id", id) &&
                    ice_json_set_int(d->json, "current-snapshot-id", id));
    return ICE_OK;
}

static ice_status remove_snapshot_ref(draft *d, const json_object *update, ice_error *err)
{
    const char *name = ice_json_string(update, "ref-name");
    json_object *refs = ice_json_object_at(d->json, "refs");
    ICE_CHECK_ALLOC(refs);
    json_object_object_del(refs, name);
    if (strcmp(name, ICE_MAIN_BRANCH) == 0)
        ICE_CHECK_ALLOC(ice_json_set_int(d->json, "current-snapshot-id", ICE_NONE));
    return ICE_OK;
}

static bool is_listed(const ice_map *ids, const json_object *member, const char *key)
{
    int64_t id = ice_json_int(member, key, ICE_NONE);
    return ice_map_find(ids, ICE_KEY(id)) != NULL;
}

static bool collect_ids(ice_map *ids, const json_object *array)
{
    for (size_t i = 0; i < ice_json_length(array); i++) {
        int64_t id = json_object_get_int64(ice_json_at(array, i));
        if (!ice_map_put(ids, ICE_KEY(id), NULL))
            return false;
    }
    return true;
}

/* Drops the members of json[list] whose `key` is among `ids`. */
static bool remove_members(json_object *json, const char *list, const char *key, const ice_map *ids)
{
    const json_object *array = ice_json_get(json, list);
    if (!array)
        return true;
    json_object *kept = json_object_new_array();
    for (size_t i = 0; i < ice_json_length(array); i++) {
        json_object *member = ice_json_at(array, i);
        if (!is_listed(ids, member, key) && !ice_json_push(kept, json_object_get(member))) {
            json_object_put(kept);
            return false;
        }
    }
    return ice_json_set(json, list, kept);
}

static ice_status remove_snapshots(draft *d, const json_object *update, ice_error *err)
{
    ice_status rc = ICE_OK;
    ice_map ids = {0};
    json_object *log = ice_json_get(d->json, "snapshot-log");

    ICE_TRY_ALLOC(collect_ids(&ids, ice_json_get(update, "snapshot-ids")));
    ICE_JSON_EACH(ref, ice_json_get(d->json, "refs")) {
        if (is_listed(&ids, ref.value, "snapshot-id"))
            ICE_FAIL(ICE_CONFLICT, "the ref %s still needs a snapshot that was to go", ref.key);
    }
    ICE_TRY_ALLOC(remove_members(d->json, "snapshots", "snapshot-id", &ids));
    for (const char *const *list = ice_statistics_lists; *list; list++)
        ICE_TRY_ALLOC(remove_members(d->json, *list, "snapshot-id", &ids));

    /* With a gap in the log, time travel into the gap would find the snapshot before it. */
    size_t gone = ice_json_length(log);
    while (gone > 0 && !is_listed(&ids, ice_json_at(log, gone - 1), "snapshot-id"))
        gone--;
    if (gone)
        json_object_array_del_idx(log, 0, gone);
done:
    ice_map_clear(&ids);
    return rc;
}

static ice_status remove_family_members(draft *d, int kind, const json_object *array,
                                        ice_error *err)
{
    ice_map ids = {0};
    bool ok = collect_ids(&ids, array) &&
              remove_members(d->json, families[kind].list, families[kind].id, &ids);
    ice_map_clear(&ids);
    ICE_CHECK_ALLOC(ok);
    return ICE_OK;
}

static ice_status remove_schemas(draft *d, const json_object *update, ice_error *err)
{
    return remove_family_members(d, SCHEMAS, ice_json_get(update, "schema-ids"), err);
}

static ice_status remove_specs(draft *d, const json_object *update, ice_error *err)
{
    return remove_family_members(d, SPECS, ice_json_get(update, "spec-ids"), err);
}

static ice_status set_properties(draft *d, const json_object *update, ice_error *err)
{
    json_object *properties = ice_json_object_at(d->json, "properties");
    ICE_JSON_EACH(property, ice_json_get(update, "updates")) {
        ICE_CHECK_ALLOC(ice_json_set(properties, property.key, ice_json_copy(property.value)));
    }
    return ICE_OK;
}

static ice_status remove_properties(draft *d, const json_object *update, ice_error *err)
{
    const json_object *keys = ice_json_get(update, "removals");
    json_object *properties = ice_json_object_at(d->json, "properties");
    ICE_CHECK_ALLOC(properties);
    for (size_t i = 0; i < ice_json_length(keys); i++)
        json_object_object_del(properties, json_object_get_string(ice_json_at(keys, i)));
    return ICE_OK;
}

static ice_status apply_update(draft *d, const json_object *update, ice_error *err)
{
    static const struct {
        const char *action;
        ice_status (*apply)(draft *d, const json_object *update, ice_error *err);
    } actions[] = {
        {"assign-uuid", assign_uuid},
        {"upgrade-format-version", upgrade_format_version},
        {"set-location", set_location},
        {"add-snapshot", add_snapshot},
        {"set-snapshot-ref", set_snapshot_ref},
        {"remove-snapshot-ref", remove_snapshot_ref},
        {"remove-snapshots", remove_snapshots},
        {"remove-schemas", remove_schemas},
        {"remove-partition-specs", remove_specs},
        {"set-properties", set_properties},
        {"remove-properties", remove_properties},
    };
    const char *action = ice_json_string(update, "action");
    for (size_t i = 0; i < ICE_COUNT(actions); i++)
        if (strcmp(action, actions[i].action) == 0)
            return actions[i].apply(d, update, err);
    for (int kind = 0; kind < FAMILY_COUNT; kind++) {
        bool adds = strcmp(action, families[kind].add_action) == 0;
        if (!adds && strcmp(action, families[kind].set_action) != 0)
            continue;
        ICE_CHECK_ALLOC(adds ? add_member(d, kind, update) : set_current_member(d, kind, update));
        return ICE_OK;
    }
    return ice_error_set(err, ICE_UNSUPPORTED, "the update %s is not supported", action);
}

static bool start_new(json_object *json)
{
    return ice_json_set_int(json, "format-version", 2) &&
           ice_json_set_string(json, "table-uuid", ice_uuid_random().text) &&
           ice_json_set_int(json, "last-partition-id", ICE_FIRST_PARTITION_ID - 1) &&
           ice_json_set_int(json, "current-snapshot-id", ICE_NONE) &&
           ice_json_object_at(json, "properties") && ice_json_object_at(json, "refs") &&
           ice_json_array_at(json, "snapshots") && ice_json_array_at(json, "snapshot-log") &&
           ice_json_array_at(json, "metadata-log");
}

/* Early v1 has one schema, one spec and no refs; updates need the lists. */
static bool add_lists(json_object *json, const ice_metadata *base)
{
    bool ok = ice_json_set_int(json, "current-schema-id", base->schema->id) &&
              ice_json_set_int(json, "default-spec-id", base->spec->id) &&
              ice_json_set_int(json, "last-partition-id", base->last_partition_id);
    if (ok && !ice_json_get(json, "schemas")) {
        json_object *schema = ice_json_copy(base->schema->json);
        ok = ice_json_push(ice_json_array_at(json, "schemas"), schema) &&
             ice_json_set_int(schema, "schema-id", base->schema->id);
    }
    if (ok && !ice_json_get(json, "partition-specs")) {
        json_object *spec = ice_json_push_object(ice_json_array_at(json, "partition-specs"));
        ok = ice_json_set_int(spec, "spec-id", base->spec->id) &&
             ice_json_set(spec, "fields", ice_json_copy(base->spec->fields_json));
    }
    if (ok && base->current) {
        json_object *head = ice_json_object_at(ice_json_object_at(json, "refs"), ICE_MAIN_BRANCH);
        ok = ice_json_set_int(head, "snapshot-id", base->current->id) &&
             ice_json_set_string(head, "type", "branch");
    }
    return ok;
}

static bool ensure_member(json_object *json, int kind)
{
    const family *f = &families[kind];
    json_object *list = ice_json_array_at(json, f->list);
    if (ice_json_length(list))
        return true;
    json_object *member = ice_json_push_object(list);
    return ice_json_set_int(member, f->id, 0) && ice_json_array_at(member, "fields") &&
           ice_json_set_int(json, f->current, 0);
}

static json_object *current_member(const json_object *json, int kind)
{
    const family *f = &families[kind];
    return find_member(ice_json_get(json, f->list), f->id, ice_json_int(json, f->current, 0));
}

/* The fields that each format version requires. */
static bool complete(json_object *json)
{
    int64_t version = ice_json_int(json, "format-version", 0);
    if (!ensure_member(json, SPECS) || !ensure_member(json, SORT_ORDERS))
        return false;
    json_object_object_del(json, "schema");
    json_object_object_del(json, "partition-spec");
    if (version > 1) {
        /* v3 spells "no snapshot" as null. */
        if (version > 2 && ice_json_int(json, "current-snapshot-id", ICE_NONE) == ICE_NONE &&
            json_object_object_add(json, "current-snapshot-id", NULL) != 0)
            return false;
        return raise_to(json, "last-sequence-number", 0) &&
               (version < 3 || raise_to(json, "next-row-id", 0)) &&
               (ice_json_get(json, "table-uuid") ||
                ice_json_set_string(json, "table-uuid", ice_uuid_random().text));
    }
    const json_object *schema = current_member(json, SCHEMAS), *spec = current_member(json, SPECS);
    return !schema || !spec ||
           (ice_json_set(json, "schema", ice_json_copy(schema)) &&
            ice_json_set(json, "partition-spec", ice_json_copy(ice_json_get(spec, "fields"))));
}

static bool log_previous(json_object *json, const ice_metadata *base, const char *location)
{
    int64_t most = 100;
    ice_text_to_int(&most, ice_json_string(ice_json_get(json, "properties"),
                                           "write.metadata.previous-versions-max"));
    json_object *log = ice_json_array_at(json, "metadata-log");
    json_object *entry = ice_json_push_object(log);
    if (!ice_json_set_int(entry, "timestamp-ms", base->last_updated_ms) ||
        !ice_json_set_string(entry, "metadata-file", location))
        return false;
    if (ice_json_length(log) > (size_t)ICE_MAX(most, 1))
        json_object_array_del_idx(log, 0, ice_json_length(log) - (size_t)ICE_MAX(most, 1));
    return true;
}

ice_status ice_change_apply(ice_metadata **out, const ice_metadata *base, const char *base_location,
                            const ice_change *change, ice_error *err)
{
    ice_status rc;
    draft d = {.is_new = !base, .added_snapshot_id = ICE_NONE};

    *out = NULL;
    for (size_t i = 0; i < ice_json_length(change->requirements); i++) {
        json_object *requirement = ice_json_at(change->requirements, i);
        const char *type = ice_json_string(requirement, "type");
        if (!requirement_holds(requirement, type, base))
            ICE_FAIL(ICE_CONFLICT, "another writer changed the table (%s no longer holds)", type);
    }

    d.now_ms = ice_metadata_next_time(base);
    d.json = base ? ice_json_copy(base->json) : json_object_new_object();
    ICE_TRY_ALLOC(base ? add_lists(d.json, base) : start_new(d.json));
    for (size_t i = 0; i < ice_json_length(change->updates); i++)
        ICE_TRY(apply_update(&d, ice_json_at(change->updates, i), err));
    ICE_TRY_ALLOC(complete(d.json) && ice_json_set_int(d.json, "last-updated-ms", d.now_ms));
    if (base && base_location)
        ICE_TRY_ALLOC(log_previous(d.json, base, base_location));
    return ice_metadata_from_json(out, d.json, err);
done:
    json_object_put(d.json);
    return rc;
}

int64_t ice_metadata_next_time(const ice_metadata *base)
{
    int64_t now = ice_now_ms();
    return base ? ICE_MAX(now, base->last_updated_ms + 1) : now;
}
