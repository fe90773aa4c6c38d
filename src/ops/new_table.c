/* The change that creates a table. */
#include "ops/create.h"

#include "base/random.h"
#include "base/uri.h"
#include "expr/ddl.h"
#include "ops/owner.h"

#define DEFAULT_FORMAT_VERSION 2
#define CODEC_PROPERTY "write.parquet.compression-codec"
#define LAST_ADDED (-1) /* how an update names the schema, spec or order added before it */

bool ice_new_table_is_set(const ice_new_table *options)
{
    return options->partition_by || options->location || options->format_version ||
           options->properties.count;
}

/* Whether a property speaks of its own table's files or history, and so can't be copied. */
static bool stays_with_its_table(const char *key)
{
    static const char *const keys[] = {ICE_GC_ENABLED, "location", "path", "metadata_location",
                                       "previous_metadata_location"};
    for (size_t i = 0; i < ICE_COUNT(keys); i++) {
        if (strcmp(key, keys[i]) == 0)
            return true;
    }
    for (const char *const *path = ice_path_properties; *path; path++) {
        if (strcmp(key, *path) == 0)
            return true;
    }
    return ice_starts_with(key, "icetow.");
}

static ice_status inherit_properties(json_object *into, const ice_metadata *like, ice_error *err)
{
    ICE_JSON_EACH(property, like->properties) {
        if (property.value && !stays_with_its_table(property.key))
            ICE_CHECK_ALLOC(ice_json_set(into, property.key, ice_json_copy(property.value)));
    }
    return ICE_OK;
}

/* Later sources win, as in Iceberg's own catalogs. */
static ice_status gather_properties(json_object *into, ice_arena *arena, const char *catalog,
                                    const ice_config *config, const ice_table_design *design,
                                    ice_error *err)
{
    /* Without it, Spark would write gzip. */
    if (!design->like)
        ICE_CHECK_ALLOC(ice_json_set_string(into, CODEC_PROPERTY, "zstd"));
    ICE_CHECK(ice_config_catalog_prefixed(into, config, catalog, "table-default.", err));
    if (design->like) {
        ICE_CHECK(inherit_properties(into, design->like, err));
        json_object_object_del(into, "format-version");
    }
    for (size_t i = 0; i < design->options.properties.count; i++) {
        const char *property = design->options.properties.items[i];
        size_t key_len = strcspn(property, "=");
        if (key_len == 0 || !property[key_len])
            return ice_error_set(err, ICE_INVALID, "property %zu is not written as KEY=VALUE",
                                 i + 1);
        const char *key = ice_arena_copy(arena, property, key_len);
        ICE_CHECK_ALLOC(key && ice_json_set_string(into, key, property + key_len + 1));
    }
    return ice_config_catalog_prefixed(into, config, catalog, "table-override.", err);
}

/* Takes format-version, which is how Spark asks for one, out of `properties`. */
static ice_status choose_version(int64_t *out, json_object *properties,
                                 const ice_table_design *design, ice_error *err)
{
    const char *property = ice_json_string(properties, "format-version");

    *out = design->like ? design->like->format_version : DEFAULT_FORMAT_VERSION;
    if (design->options.format_version)
        *out = design->options.format_version;
    else if (property && !ice_text_to_int(out, property))
        return ice_error_set(err, ICE_INVALID, "format-version '%s' is not a number", property);
    json_object_object_del(properties, "format-version");

    if (*out < 1 || *out > ICE_FORMAT_VERSION_MAX)
        return ice_error_set(err, ICE_UNSUPPORTED, "format version %lld is not one of 1, 2 and 3",
                             (long long)*out);
    return ICE_OK;
}

static ice_status choose_location(const char **out, ice_arena *arena, ice_catalog *catalog,
                                  ice_ident table, const char *wanted, ice_error *err)
{
    const char *uri;

    if (!wanted || ice_catalog_fixes_locations(catalog))
        ICE_CHECK(ice_catalog_default_location(out, arena, catalog, table, err));
    if (!wanted)
        return ICE_OK;
    ICE_CHECK(ice_uri_from_user(&uri, arena, wanted, err));
    if (!ice_catalog_fixes_locations(catalog))
        ICE_CHECK_ALLOC(*out = ice_uri_trim(arena, uri));
    else if (!ice_uri_same(uri, *out))
        return ice_error_set(err, ICE_INVALID,
                             "catalog %s can keep this table only at %s; leave the location out",
                             ice_catalog_name(catalog), *out);
    ice_status rc = ice_check_location_has_no_owner(catalog, table, *out, err);
    if (rc == ICE_REFUSED)
        ice_error_append(err, "; choose another location");
    return rc;
}

/* They need version 3, and speak only of older files, which a new table does not have. */
static void drop_initial_defaults(json_object *type)
{
    static const char *const nested[] = {"element", "key", "value"};
    json_object *fields = ice_json_get(type, "fields");

    for (size_t i = 0; i < ice_json_length(fields); i++) {
        json_object_object_del(ice_json_at(fields, i), "initial-default");
        drop_initial_defaults(ice_json_get(ice_json_at(fields, i), "type"));
    }
    for (size_t i = 0; type && i < ICE_COUNT(nested); i++)
        drop_initial_defaults(ice_json_get(type, nested[i]));
}

static ice_status fit_below_version_3(json_object *schema, ice_arena *arena, ice_error *err)
{
    const ice_type *columns;

    drop_initial_defaults(schema);
    ICE_CHECK(ice_type_from_json(&columns, arena, schema, err));
    for (size_t i = 0; i < columns->field_count; i++) {
        if (ice_type_format_version(columns->fields[i].type) > 2)
            return ice_error_set(err, ICE_INVALID,
                                 "column %s has a type that needs format version 3; add "
                                 "--format-version 3",
                                 columns->fields[i].name);
    }
    return ICE_OK;
}

/* Takes over `schema`. */
static bool add_schema(ice_change *change, json_object *schema, int32_t last_column_id)
{
    json_object *update = ice_change_update(change, "add-schema");
    return ice_json_set(update, "schema", schema) && ice_json_set_int(schema, "schema-id", 0) &&
           ice_json_set_int(update, "last-column-id", last_column_id) &&
           ice_json_set_int(ice_change_update(change, "set-current-schema"), "schema-id",
                            LAST_ADDED);
}

static ice_status add_spec(ice_change *change, const ice_spec *spec, const ice_type *columns,
                           ice_error *err)
{
    json_object *json = ice_json_object_at(ice_change_update(change, "add-spec"), "spec");
    json_object *fields = ice_json_array_at(json, "fields");
    int64_t id = ICE_FIRST_PARTITION_ID;

    ICE_CHECK_ALLOC(fields && ice_json_set_int(json, "spec-id", 0));
    for (size_t i = 0; i < spec->field_count; i++) {
        const ice_partition_field *field = &spec->fields[i];
        if (field->transform.kind == ICE_TRANSFORM_VOID)
            continue; /* what version 1 leaves of a dropped field */
        if (field->transform.kind == ICE_TRANSFORM_UNKNOWN ||
            !ice_type_find_id(columns, field->source_id))
            return ice_error_set(err, ICE_UNSUPPORTED,
                                 "partition field %s can't be copied, as its transform is unknown "
                                 "or its column is missing; give --partition-by",
                                 field->name);
        json_object *added = ice_transform_push_field(fields, field->source_id, field->transform);
        ICE_CHECK_ALLOC(ice_json_set_string(added, "name", field->name) &&
                        ice_json_set_int(added, "field-id", id++));
    }
    ICE_CHECK_ALLOC(
        ice_json_set_int(ice_change_update(change, "set-default-spec"), "spec-id", LAST_ADDED));
    return ICE_OK;
}

/* Takes as much of `order`, which may be NULL, as still applies to the columns. */
static bool add_sort_order(ice_change *change, const ice_sort_order *order, const ice_type *columns)
{
    json_object *json =
        ice_json_object_at(ice_change_update(change, "add-sort-order"), "sort-order");
    json_object *fields = ice_json_array_at(json, "fields");

    for (size_t i = 0; order && i < order->field_count; i++) {
        const ice_sort_field *field = &order->fields[i];
        if (field->transform.kind == ICE_TRANSFORM_UNKNOWN ||
            !ice_type_find_id(columns, field->source_id))
            break;
        json_object *added = ice_transform_push_field(fields, field->source_id, field->transform);
        if (!ice_json_set_string(added, "direction", field->descending ? "desc" : "asc") ||
            !ice_json_set_string(added, "null-order",
                                 field->nulls_first ? "nulls-first" : "nulls-last"))
            return false;
    }
    return fields && ice_json_set_int(json, "order-id", ice_json_length(fields) ? 1 : 0) &&
           ice_json_set_int(ice_change_update(change, "set-default-sort-order"), "sort-order-id",
                            LAST_ADDED);
}

ice_status ice_create_change(ice_change *out, ice_catalog *catalog, ice_ident table,
                             const ice_config *config, const ice_table_design *design,
                             ice_error *err)
{
    const ice_metadata *like = design->like;
    const ice_schema *like_schema =
        like && !design->like_schema ? like->schema : design->like_schema;
    int32_t last_column_id = like ? like->last_column_id : 0;
    ice_spec spec = like ? *like->spec : (ice_spec){0};
    json_object *properties = json_object_new_object();
    json_object *schema = NULL;
    ice_arena arena = {0};
    const char *location = NULL;
    int64_t version;
    ice_status rc;

    const ice_type *columns =
        like ? like_schema->root : ice_type_renumber(&arena, design->columns, &last_column_id);
    ICE_TRY_ALLOC(columns && properties);
    if (design->options.partition_by && !*design->options.partition_by)
        spec = (ice_spec){0};
    else if (design->options.partition_by)
        ICE_TRY(ice_spec_from_text(&spec, &arena, design->options.partition_by, columns, err));
    ICE_TRY(gather_properties(properties, &arena, ice_catalog_name(catalog), config, design, err));
    ICE_TRY(choose_version(&version, properties, design, err));
    ICE_TRY_ALLOC(schema = like ? ice_json_copy(like_schema->json) : ice_type_to_json(columns));
    if (version < 3)
        ICE_TRY(fit_below_version_3(schema, &arena, err));
    ICE_TRY(choose_location(&location, &arena, catalog, table, design->options.location, err));

    ICE_TRY_ALLOC(ice_change_require(out, "assert-create") &&
                  ice_json_set_string(ice_change_update(out, "assign-uuid"), "uuid",
                                      ice_uuid_random().text) &&
                  ice_json_set_int(ice_change_update(out, "upgrade-format-version"),
                                   "format-version", version) &&
                  add_schema(out, json_object_get(schema), last_column_id));
    ICE_TRY(add_spec(out, &spec, columns, err));
    ICE_TRY_ALLOC(
        add_sort_order(out, like ? like->sort_order : NULL, columns) &&
        ice_json_set_string(ice_change_update(out, "set-location"), "location", location));
    if (json_object_object_length(properties) > 0)
        ICE_TRY_ALLOC(ice_json_set(ice_change_update(out, "set-properties"), "updates",
                                   json_object_get(properties)));
done:
    json_object_put(schema);
    json_object_put(properties);
    ice_arena_clear(&arena);
    return rc;
}
