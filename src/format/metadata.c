/* The typed view of table metadata. */
#include "format/metadata.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/uri.h"
#include "codec/compress.h"

#define MOST_ID 2000000000 /* leaves room to count on without overflow */

static ice_status lacks(const char *what, const char *key, ice_error *err)
{
    return ice_error_set(err, ICE_CORRUPT, "%s has no valid \"%s\"", what, key);
}

/* The array under `key`, which is absent or an array. */
static ice_status array_of(json_object **out, const ice_metadata *meta, const char *key,
                           ice_error *err)
{
    *out = ice_json_get(meta->json, key);
    if (*out && !json_object_is_type(*out, json_type_array))
        return lacks("the metadata", key, err);
    return ICE_OK;
}

static ice_status parse_schemas(ice_metadata *meta, ice_error *err)
{
    json_object *array;
    ICE_CHECK(array_of(&array, meta, "schemas", err));
    json_object *only = array ? NULL : ice_json_get(meta->json, "schema");
    meta->schema_count = only ? 1 : ice_json_length(array);
    ice_schema *schemas = ICE_ARENA_NEW(&meta->arena, ice_schema, meta->schema_count);
    ICE_CHECK_ALLOC(meta->schemas = schemas);
    for (size_t i = 0; i < meta->schema_count; i++) {
        ICE_CHECK(ice_schema_from_json(&schemas[i], &meta->arena,
                                       only ? only : ice_json_at(array, i), err));
        if (schemas[i].id > MOST_ID)
            return lacks("a schema", "schema-id", err);
    }
    meta->schema =
        only ? schemas
             : ice_metadata_schema(meta, ice_json_int(meta->json, "current-schema-id", ICE_NONE));
    return meta->schema ? ICE_OK : lacks("the metadata", "current-schema-id", err);
}

static ice_status parse_spec(ice_spec *spec, ice_metadata *meta, ice_error *err)
{
    if (!json_object_is_type(spec->fields_json, json_type_array))
        return lacks("a partition spec", "fields", err);
    spec->field_count = ice_json_length(spec->fields_json);
    ice_partition_field *fields =
        ICE_ARENA_NEW(&meta->arena, ice_partition_field, spec->field_count);
    ICE_CHECK_ALLOC(spec->fields = fields);

    for (size_t i = 0; i < spec->field_count; i++) {
        json_object *json = ice_json_at(spec->fields_json, i);
        ice_partition_field *field = &fields[i];
        const char *transform = ice_json_string(json, "transform");
        field->name = ice_json_string(json, "name");
        if (!field->name || !transform)
            return lacks("a partition field", field->name ? "transform" : "name", err);
        field->id = (int32_t)ice_json_int(json, "field-id", ICE_FIRST_PARTITION_ID + (int64_t)i);
        field->source_id = (int32_t)ice_json_int(json, "source-id", ICE_NONE);
        field->transform = ice_transform_parse(transform);

        const ice_field *source = ice_metadata_field(meta, field->source_id);
        field->source_type = source ? source->type : ice_type_of(ICE_TYPE_UNKNOWN);
        if (source && !ice_transform_accepts(field->transform, source->type))
            field->transform.kind = ICE_TRANSFORM_UNKNOWN;
        field->type = ice_transform_result(field->transform, field->source_type);
        meta->last_partition_id = ICE_MAX(meta->last_partition_id, field->id);
    }
    return ICE_OK;
}

/* A file names its spec by id, and its partition would be read with the other's fields. */
static ice_status check_spec_ids(const ice_metadata *meta, ice_error *err)
{
    ice_map ids = {0};
    ice_status rc = ICE_OK;

    for (size_t i = 0; i < meta->spec_count; i++) {
        bool added;
        ICE_TRY_ALLOC(ice_map_insert(&ids, ICE_KEY(meta->specs[i].id), &added));
        if (!added)
            ICE_FAIL(ICE_CORRUPT, "two partition specs have the id %d", meta->specs[i].id);
    }
done:
    ice_map_clear(&ids);
    return rc;
}

static ice_status parse_specs(ice_metadata *meta, ice_error *err)
{
    json_object *array;
    ICE_CHECK(array_of(&array, meta, "partition-specs", err));
    json_object *only = array ? NULL : ice_json_get(meta->json, "partition-spec");
    meta->spec_count = only ? 1 : ice_json_length(array);
    meta->last_partition_id =
        (int32_t)ice_json_int(meta->json, "last-partition-id", ICE_FIRST_PARTITION_ID - 1);
    ice_spec *specs = ICE_ARENA_NEW(&meta->arena, ice_spec, meta->spec_count);
    ICE_CHECK_ALLOC(meta->specs = specs);
    for (size_t i = 0; i < meta->spec_count; i++) {
        json_object *json = ice_json_at(array, i);
        specs[i].id = (int32_t)ice_json_int(json, "spec-id", 0);
        specs[i].fields_json = only ? only : ice_json_get(json, "fields");
        ICE_CHECK(parse_spec(&specs[i], meta, err));
    }
    ICE_CHECK(check_spec_ids(meta, err));
    meta->spec = ice_metadata_spec(meta, ice_json_int(meta->json, "default-spec-id", 0));
    return meta->spec ? ICE_OK : lacks("the metadata", "default-spec-id", err);
}

static ice_status parse_sort_orders(ice_metadata *meta, ice_error *err)
{
    static const ice_sort_order unsorted = {0};
    json_object *array;
    ICE_CHECK(array_of(&array, meta, "sort-orders", err));
    meta->sort_order_count = ice_json_length(array);
    ice_sort_order *orders = ICE_ARENA_NEW(&meta->arena, ice_sort_order, meta->sort_order_count);
    ICE_CHECK_ALLOC(meta->sort_orders = orders);
    meta->sort_order = &unsorted;

    for (size_t i = 0; i < meta->sort_order_count; i++) {
        json_object *members = ice_json_get(ice_json_at(array, i), "fields");
        ice_sort_field *fields =
            ICE_ARENA_NEW(&meta->arena, ice_sort_field, ice_json_length(members));
        ICE_CHECK_ALLOC(fields);
        orders[i] = (ice_sort_order){(int32_t)ice_json_int(ice_json_at(array, i), "order-id", 0),
                                     fields, ice_json_length(members)};
        for (size_t f = 0; f < orders[i].field_count; f++) {
            json_object *json = ice_json_at(members, f);
            const char *transform = ice_json_string(json, "transform");
            fields[f] = (ice_sort_field){
                .source_id = (int32_t)ice_json_int(json, "source-id", ICE_NONE),
                .transform = ice_transform_parse(transform ? transform : ""),
                .descending = ice_text_equal(ice_json_string(json, "direction"), "desc"),
                .nulls_first = ice_text_equal(ice_json_string(json, "null-order"), "nulls-first"),
            };
        }
        if (orders[i].id == ice_json_int(meta->json, "default-sort-order-id", 0))
            meta->sort_order = &orders[i];
    }
    return ICE_OK;
}

static int compare_snapshot_ids(const void *a, const void *b)
{
    int64_t x = (*(const ice_snapshot *const *)a)->id, y = (*(const ice_snapshot *const *)b)->id;
    return (x > y) - (x < y);
}

static ice_status parse_snapshots(ice_metadata *meta, ice_error *err)
{
    json_object *array;
    ICE_CHECK(array_of(&array, meta, "snapshots", err));
    size_t count = ice_json_length(array);
    ice_snapshot *snapshots = ICE_ARENA_NEW(&meta->arena, ice_snapshot, count);
    const ice_snapshot **by_id = ICE_ARENA_NEW(&meta->arena, const ice_snapshot *, count);
    ICE_CHECK_ALLOC(snapshots && by_id);

    for (size_t i = 0; i < count; i++) {
        json_object *json = ice_json_at(array, i), *summary = ice_json_get(json, "summary");
        snapshots[i] = (ice_snapshot){
            .id = ice_json_int(json, "snapshot-id", ICE_NONE),
            .parent_id = ice_json_int(json, "parent-snapshot-id", ICE_NONE),
            .sequence_number = ice_json_int(json, "sequence-number", 0),
            .timestamp_ms = ice_json_int(json, "timestamp-ms", ICE_NONE),
            .schema_id = ice_json_int(json, "schema-id", ICE_NONE),
            .manifest_list = ice_json_string(json, "manifest-list"),
            .operation = ice_json_string(summary, "operation"),
            .summary = json_object_is_type(summary, json_type_object) ? summary : NULL,
            .json = json,
        };
        by_id[i] = &snapshots[i];
        if (snapshots[i].id == ICE_NONE)
            return lacks("a snapshot", "snapshot-id", err);
        if (snapshots[i].timestamp_ms == ICE_NONE)
            return lacks("a snapshot", "timestamp-ms", err);
        if (!snapshots[i].manifest_list &&
            !json_object_is_type(ice_json_get(json, "manifests"), json_type_array))
            return lacks("a snapshot", "manifest-list", err);
        if (ice_json_get(json, "key-id"))
            return ice_error_set(err, ICE_UNSUPPORTED, "encrypted tables are not supported");
    }
    qsort((void *)by_id, count, sizeof(const ice_snapshot *), compare_snapshot_ids);
    for (size_t i = 1; i < count; i++)
        if (by_id[i]->id == by_id[i - 1]->id)
            return ice_error_set(err, ICE_CORRUPT, "two snapshots have the id %" PRId64,
                                 by_id[i]->id);
    meta->snapshots = snapshots;
    meta->snapshots_by_id = by_id;
    meta->snapshot_count = count;
    return ICE_OK;
}

static bool add_ref(ice_metadata *meta, ice_ref *refs, ice_ref ref)
{
    refs[meta->ref_count] = ref;
    return ice_map_put(&meta->refs_by_name, ice_slice_of(ref.name), &refs[meta->ref_count++]);
}

static ice_status parse_refs(ice_metadata *meta, ice_error *err)
{
    json_object *object = ice_json_get(meta->json, "refs");
    if (object && !json_object_is_type(object, json_type_object))
        return lacks("the metadata", "refs", err);
    ice_ref *refs = ICE_ARENA_NEW(&meta->arena, ice_ref,
                                  1 + (object ? (size_t)json_object_object_length(object) : 0));
    ICE_CHECK_ALLOC(meta->refs = refs);
    ICE_JSON_EACH(member, object) {
        const ice_ref ref = {
            .name = member.key,
            .snapshot_id = ice_json_int(member.value, "snapshot-id", ICE_NONE),
            .is_branch = !ice_text_equal(ice_json_string(member.value, "type"), "tag"),
            .min_snapshots_to_keep = ice_json_int(member.value, "min-snapshots-to-keep", ICE_NONE),
            .max_snapshot_age_ms = ice_json_int(member.value, "max-snapshot-age-ms", ICE_NONE),
            .max_ref_age_ms = ice_json_int(member.value, "max-ref-age-ms", ICE_NONE),
        };
        ICE_CHECK_ALLOC(add_ref(meta, refs, ref));
    }

    json_object *current = ice_json_get(meta->json, "current-snapshot-id");
    int64_t current_id = ice_json_int(meta->json, "current-snapshot-id", ICE_NONE);
    const ice_ref *head = ice_metadata_ref(meta, ICE_MAIN_BRANCH);
    if ((current && !json_object_is_type(current, json_type_int)) ||
        (head && current_id != ICE_NONE && head->snapshot_id != current_id))
        return lacks("the metadata", "current-snapshot-id", err);
    if (head)
        current_id = head->snapshot_id;
    else if (current_id != ICE_NONE)
        ICE_CHECK_ALLOC(add_ref(meta, refs, ice_ref_new(ICE_MAIN_BRANCH, current_id, true)));

    for (size_t i = 0; i < meta->ref_count; i++)
        if (!ice_metadata_snapshot(meta, refs[i].snapshot_id))
            return ice_error_set(err, ICE_CORRUPT,
                                 "the ref %s names the snapshot %" PRId64 ", which is not listed",
                                 refs[i].name, refs[i].snapshot_id);
    meta->current = ice_metadata_snapshot(meta, current_id);
    return ICE_OK;
}

static ice_status parse_scalars(ice_metadata *meta, ice_error *err)
{
    const json_object *json = meta->json;
    int64_t version = ice_json_int(json, "format-version", 0);
    const char *location = ice_json_string(json, "location");
    if (version < 1)
        return lacks("the metadata", "format-version", err);
    if (version > ICE_FORMAT_VERSION_MAX)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "format version %" PRId64 " is not supported; versions 1 to %d are",
                             version, ICE_FORMAT_VERSION_MAX);
    if (!location || !*location)
        return lacks("the metadata", "location", err);
    ICE_CHECK_ALLOC(meta->location = ice_uri_trim(&meta->arena, location));

    meta->format_version = (int)version;
    meta->uuid = ice_json_string(json, "table-uuid");
    meta->last_sequence_number = ice_json_int(json, "last-sequence-number", version > 1 ? -1 : 0);
    meta->last_updated_ms = ice_json_int(json, "last-updated-ms", ICE_NONE);
    meta->next_row_id = ice_json_int(json, "next-row-id", 0);
    int64_t last_column_id = ice_json_int(json, "last-column-id", ICE_NONE);
    meta->last_column_id = (int32_t)last_column_id;
    meta->properties = ice_json_get(json, "properties");
    /* The upper limits leave room to count on without overflow. */
    if (meta->last_sequence_number < 0 || meta->last_sequence_number > INT64_MAX / 2)
        return lacks("the metadata", "last-sequence-number", err);
    if (meta->last_updated_ms < 0 || meta->last_updated_ms > INT64_MAX / 2)
        return lacks("the metadata", "last-updated-ms", err);
    if (meta->next_row_id < 0 || meta->next_row_id > INT64_MAX / 2)
        return lacks("the metadata", "next-row-id", err);
    if (last_column_id < 0 || last_column_id > MOST_ID)
        return lacks("the metadata", "last-column-id", err);
    if (meta->properties && !json_object_is_type(meta->properties, json_type_object))
        return lacks("the metadata", "properties", err);
    if (ice_json_length(ice_json_get(json, "encryption-keys")) ||
        ice_json_get(meta->properties, "encryption.key-id"))
        return ice_error_set(err, ICE_UNSUPPORTED, "encrypted tables are not supported");
    return ICE_OK;
}

/* Requires each member of an optional array to name a file under `key`. */
static ice_status check_file_list(const ice_metadata *meta, const char *list, const char *key,
                                  ice_error *err)
{
    json_object *array;
    ICE_CHECK(array_of(&array, meta, list, err));
    for (size_t i = 0; i < ice_json_length(array); i++)
        if (!ice_json_string(ice_json_at(array, i), key))
            return lacks(list, key, err);
    return ICE_OK;
}

ice_status ice_metadata_from_json(ice_metadata **out, json_object *json, ice_error *err)
{
    ice_status rc;
    ice_metadata *meta = calloc(1, sizeof *meta);

    *out = NULL;
    if (!meta) {
        json_object_put(json);
        return ice_error_no_memory(err);
    }
    meta->json = json;
    ICE_TRY(parse_scalars(meta, err));
    ICE_TRY(parse_schemas(meta, err));
    ICE_TRY(parse_specs(meta, err));
    ICE_TRY(parse_sort_orders(meta, err));
    ICE_TRY(parse_snapshots(meta, err));
    ICE_TRY(parse_refs(meta, err));
    ICE_TRY(check_file_list(meta, "metadata-log", "metadata-file", err));
    for (const char *const *list = ice_statistics_lists; *list; list++)
        ICE_TRY(check_file_list(meta, *list, "statistics-path", err));
    *out = meta;
    meta = NULL;
done:
    ice_metadata_free(meta);
    return rc;
}

ice_status ice_metadata_parse(ice_metadata **out, ice_slice bytes, ice_error *err)
{
    ice_status rc;
    ice_buf plain = {0};
    json_object *json;

    *out = NULL;
    if (ice_codec_detect(bytes) == ICE_CODEC_GZIP) {
        ICE_TRY(ice_decompress_append(&plain, NULL, ICE_CODEC_GZIP, bytes, ICE_METADATA_MAX_BYTES,
                                      err));
        bytes = ice_buf_slice(&plain);
    }
    ICE_TRY(ice_json_parse(&json, bytes, err));
    ICE_TRY(ice_metadata_from_json(out, json, err));
done:
    ice_buf_clear(&plain);
    return rc;
}

ice_status ice_metadata_serialize(ice_buf *out, const ice_metadata *meta, bool gzip, ice_error *err)
{
    const char *text = ice_json_text(meta->json);
    ICE_CHECK_ALLOC(text);
    return ice_compress(out, NULL, gzip ? ICE_CODEC_GZIP : ICE_CODEC_NONE, ICE_LEVEL_DEFAULT,
                        ice_slice_of(text), err);
}

void ice_metadata_free(ice_metadata *meta)
{
    if (!meta)
        return;
    json_object_put(meta->json);
    ice_map_clear(&meta->refs_by_name);
    ice_arena_clear(&meta->arena);
    free(meta);
}
