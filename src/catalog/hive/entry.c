#include "catalog/hive/entry.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/calendar.h"

#define OWNER_PROPERTY "hive.metastore.table.owner"
#define ZONED_TIMESTAMP "timestamp with local time zone"

enum {
    TABLE_DESCRIPTOR = 7,
    TABLE_PARAMETERS = 9,
    MAX_COMMENT = 256, /* the column's width in the metastore's database */
};

const char *ice_hive_parameter(const ice_thrift *parameters, const char *key)
{
    for (size_t i = 0; i + 1 < ice_thrift_count(parameters); i += 2)
        if (ice_text_equal(ice_thrift_text(ice_thrift_at(parameters, i)), key))
            return ice_thrift_text(ice_thrift_at(parameters, i + 1));
    return NULL;
}

void ice_hive_set_parameters(ice_thrift_builder *builder, ice_thrift *parent, int id,
                             json_object *object)
{
    ice_thrift *map = ice_thrift_set(
        builder, parent, id, ice_thrift_new_map(builder, ICE_THRIFT_STRING, ICE_THRIFT_STRING));
    ICE_JSON_EACH(member, object) {
        const char *value = json_object_get_string(member.value);
        ice_thrift_push(builder, map, ice_thrift_new_bytes(builder, ice_slice_of(member.key)));
        ice_thrift_push(builder, map,
                        ice_thrift_new_bytes(builder, ice_slice_of(value ? value : "")));
    }
}

bool ice_hive_get_parameters(json_object *into, const ice_thrift *parameters)
{
    for (size_t i = 0; i + 1 < ice_thrift_count(parameters); i += 2) {
        const char *key = ice_thrift_text(ice_thrift_at(parameters, i));
        const char *value = ice_thrift_text(ice_thrift_at(parameters, i + 1));
        if (key && value && !ice_json_set_string(into, key, value))
            return false;
    }
    return true;
}

bool ice_hive_entry_is_iceberg(const ice_thrift *entry)
{
    const char *type = ice_hive_parameter(ice_thrift_get(entry, TABLE_PARAMETERS), "table_type");
    return type && strcasecmp(type, "iceberg") == 0;
}

ice_status ice_hive_entry_pointer(const char **out, const ice_thrift *entry, ice_error *err)
{
    const ice_thrift *parameters = ice_thrift_get(entry, TABLE_PARAMETERS);
    if (!ice_hive_entry_is_iceberg(entry)) {
        const char *kind = ice_hive_parameter(parameters, "table_type");
        kind = kind ? kind : ice_thrift_string(entry, 12);
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "it is not an Iceberg table: the metastore has it as %.100s",
                             kind ? kind : "a Hive table");
    }
    *out = ice_hive_parameter(parameters, "metadata_location");
    if (!*out)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "its entry has no metadata_location, so another catalog keeps it; "
                             "name that catalog, or the table's folder");
    return ICE_OK;
}

static void set_columns(ice_thrift_builder *builder, ice_thrift *descriptor,
                        const ice_schema *schema)
{
    /* Only Hive 3's clients know the longer name, and servers refuse a change between the two. */
    const ice_thrift *before = ice_thrift_get(descriptor, 1);
    const char *zoned = "timestamp";
    for (size_t i = 0; i < ice_thrift_count(before); i++) {
        const char *type = ice_thrift_string(ice_thrift_at(before, i), 2);
        if (type && strstr(type, ZONED_TIMESTAMP))
            zoned = ZONED_TIMESTAMP;
    }

    ice_thrift *columns =
        ice_thrift_set(builder, descriptor, 1, ice_thrift_new_list(builder, ICE_THRIFT_STRUCT));
    ice_buf type = {0};
    for (size_t i = 0; i < schema->root->field_count; i++) {
        const ice_field *field = &schema->root->fields[i];
        ice_thrift *column = ice_thrift_push(builder, columns, ice_thrift_new_struct(builder));
        type.len = 0;
        ice_hive_type_format(&type, field->type, zoned);
        ice_thrift_set_string(builder, column, 1, field->name);
        ice_thrift_set_string(builder, column, 2, ice_buf_text(&type));
        if (field->doc) {
            ice_slice comment = ice_slice_of(field->doc);
            comment.len = ICE_MIN(comment.len, (size_t)MAX_COMMENT);
            while (comment.len && (comment.data[comment.len] & 0xc0) == 0x80)
                comment.len--;
            ice_thrift_set(builder, column, 3, ice_thrift_new_bytes(builder, comment));
        }
    }
    builder->failed |= type.failed;
    ice_buf_clear(&type);
}

static void set_descriptor(ice_thrift_builder *builder, ice_thrift *entry, const ice_metadata *meta,
                           bool for_hive)
{
    ice_thrift *descriptor = ice_thrift_get(entry, TABLE_DESCRIPTOR);
    if (!descriptor) {
        descriptor = ice_thrift_set_struct(builder, entry, TABLE_DESCRIPTOR);
        ice_thrift_set_bool(builder, descriptor, 5, false);
        ice_thrift_set_i32(builder, descriptor, 6, 0);
    }
    set_columns(builder, descriptor, meta->schema);
    ice_thrift_set_string(builder, descriptor, 2, meta->location);
    ice_thrift_set_string(builder, descriptor, 3,
                          for_hive ? "org.apache.iceberg.mr.hive.HiveIcebergInputFormat"
                                   : "org.apache.hadoop.mapred.FileInputFormat");
    ice_thrift_set_string(builder, descriptor, 4,
                          for_hive ? "org.apache.iceberg.mr.hive.HiveIcebergOutputFormat"
                                   : "org.apache.hadoop.mapred.FileOutputFormat");
    ice_thrift *serde = ice_thrift_set_struct(builder, descriptor, 7);
    ice_thrift_set_string(builder, serde, 2,
                          for_hive ? "org.apache.iceberg.mr.hive.HiveIcebergSerDe"
                                   : "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe");
    ice_hive_set_parameters(builder, serde, 3, NULL);
}

/* A NULL value removes the key. */
static bool set_text(json_object *parameters, const char *key, const char *value)
{
    json_object_object_del(parameters, key);
    return !value || ice_json_set_string(parameters, key, value);
}

static bool set_number(json_object *parameters, const char *key, int64_t value, bool present)
{
    char text[24];
    (void)snprintf(text, sizeof(text), "%" PRId64, value);
    return set_text(parameters, key, present ? text : NULL);
}

/* Leaves out a value that is NULL or too long, and the value's member `omitted`. */
static bool set_json(json_object *parameters, const char *key, const json_object *value,
                     const char *omitted, int64_t limit)
{
    if (!value)
        return set_text(parameters, key, NULL);
    json_object *copy = ice_json_copy(value);
    if (copy && omitted)
        json_object_object_del(copy, omitted);
    const char *text = copy ? ice_json_text(copy) : NULL;
    bool ok = text && set_text(parameters, key, (int64_t)strlen(text) <= limit ? text : NULL);
    json_object_put(copy);
    return ok;
}

static const json_object *find_by_id(const ice_metadata *meta, const char *list, const char *key,
                                     int64_t id)
{
    const json_object *all = ice_json_get(meta->json, list);
    for (size_t i = 0; i < ice_json_length(all); i++)
        if (ice_json_int(ice_json_at(all, i), key, ICE_NONE) == id)
            return ice_json_at(all, i);
    return NULL;
}

static const char *parameter_name(const char *property)
{
    return strcmp(property, "gc.enabled") == 0 ? "external.table.purge" : property;
}

static bool mirror_properties(json_object *parameters, const ice_swap *swap)
{
    ICE_JSON_EACH(old, swap->base ? swap->base->properties : NULL)
        json_object_object_del(parameters, parameter_name(old.key));
    ICE_JSON_EACH(property, swap->meta->properties) {
        if (strcasecmp(property.key, OWNER_PROPERTY) != 0 &&
            !set_text(parameters, parameter_name(property.key),
                      json_object_get_string(property.value)))
            return false;
    }
    return true;
}

static bool describe_state(json_object *parameters, const ice_metadata *meta, int64_t limit)
{
    const ice_snapshot *current = limit > 0 ? meta->current : NULL;
    const json_object *totals = meta->current ? meta->current->summary : NULL;
    const json_object *spec = ice_spec_is_unpartitioned(meta->spec)
                                  ? NULL
                                  : find_by_id(meta, "partition-specs", "spec-id", meta->spec->id);
    const json_object *order =
        meta->sort_order && meta->sort_order->field_count
            ? find_by_id(meta, "sort-orders", "order-id", meta->sort_order->id)
            : NULL;

    return set_number(parameters, "snapshot-count", (int64_t)meta->snapshot_count, true) &&
           set_number(parameters, "current-snapshot-id", current ? current->id : 0, current) &&
           set_number(parameters, "current-snapshot-timestamp-ms",
                      current ? current->timestamp_ms : 0, current) &&
           set_json(parameters, "current-snapshot-summary", totals, "operation", limit) &&
           set_json(parameters, "current-schema", meta->schema->json, NULL, limit) &&
           set_json(parameters, "default-partition-spec", spec, NULL, limit) &&
           set_json(parameters, "default-sort-order", order, NULL, limit) &&
           set_text(parameters, "numFiles", ice_json_string(totals, "total-data-files")) &&
           set_text(parameters, "numRows", ice_json_string(totals, "total-records")) &&
           set_text(parameters, "totalSize", ice_json_string(totals, "total-files-size"));
}

static ice_thrift *new_entry(ice_hive_calls *calls, const ice_swap *swap)
{
    ice_thrift_builder *builder = &calls->builder;
    ice_thrift *entry = ice_thrift_new_struct(builder);
    const int32_t now = (int32_t)(ice_now_ms() / 1000);

    ice_thrift_set_string(builder, entry, 1, swap->table.name);
    ice_thrift_set_string(builder, entry, 2, swap->table.space);
    ice_thrift_set_string(
        builder, entry, 3,
        ice_metadata_property(swap->meta, OWNER_PROPERTY, calls->client->user.acting));
    ice_thrift_set_i32(builder, entry, 4, now);       /* created */
    ice_thrift_set_i32(builder, entry, 5, now);       /* accessed */
    ice_thrift_set_i32(builder, entry, 6, INT32_MAX); /* retention */
    ice_thrift_set(builder, entry, 8, ice_thrift_new_list(builder, ICE_THRIFT_STRUCT));
    ice_thrift_set_string(builder, entry, 12, "EXTERNAL_TABLE");
    return entry;
}

ice_status ice_hive_entry_update(ice_thrift **entry, ice_hive_calls *calls, const ice_swap *swap,
                                 ice_error *err)
{
    const ice_storage_settings *settings = &calls->client->settings;
    const ice_metadata *meta = swap->meta;
    json_object *parameters = json_object_new_object();
    int64_t limit = 32672;
    ice_status rc;

    ICE_TRY(ice_hadoop_number(&limit, settings, "iceberg.hive.table-property-max-size", err));
    if (!*entry)
        ICE_TRY_ALLOC(*entry = new_entry(calls, swap));
    ICE_TRY_ALLOC(parameters &&
                  ice_hive_get_parameters(parameters, ice_thrift_get(*entry, TABLE_PARAMETERS)));

    /* Unlike Java, we keep a table readable by Hive when our own settings don't ask for that. */
    const char *handler = ice_json_string(parameters, "storage_handler");
    const bool for_hive = ice_metadata_property_bool(
        meta, "engine.hive.enabled",
        ice_hadoop_is(settings, "iceberg.engine.hive.enabled", "true") ||
            (handler && ice_ends_with(handler, ".HiveIcebergStorageHandler")));

    ICE_TRY_ALLOC(
        mirror_properties(parameters, swap) && describe_state(parameters, meta, limit) &&
        set_text(parameters, "EXTERNAL", "TRUE") && set_text(parameters, "table_type", "ICEBERG") &&
        set_text(parameters, "uuid", meta->uuid) &&
        set_text(parameters, "metadata_location", swap->location) &&
        set_text(parameters, "previous_metadata_location", swap->expected) &&
        set_text(parameters, "storage_handler",
                 for_hive ? "org.apache.iceberg.mr.hive.HiveIcebergStorageHandler" : NULL) &&
        set_text(parameters, "COLUMN_STATS_ACCURATE", NULL));
    /* Or the server lists the whole folder, and puts its own figures in place of ours. */
    if (!swap->expected)
        ICE_TRY_ALLOC(set_text(parameters, "DO_NOT_UPDATE_STATS", "true"));
    ice_hive_set_parameters(&calls->builder, *entry, TABLE_PARAMETERS, parameters);
    set_descriptor(&calls->builder, *entry, meta, for_hive);
    ICE_TRY_ALLOC(!calls->builder.failed);
done:
    json_object_put(parameters);
    return rc;
}
