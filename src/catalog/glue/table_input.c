#include "catalog/glue/table_input.h"

#include <stdio.h>

#include "base/map.h"

/* Glue's limits, in UTF-16 units. */
enum {
    MAX_NAME_UNITS = 255,
    MAX_COMMENT_UNITS = 255,
    MAX_DESCRIPTION_UNITS = 2048,
    MAX_TYPE_UNITS = 131072,
};

/* Glue would refuse the whole commit over a long text or a control character. */
static bool set_fitted(json_object *object, const char *key, const char *text, size_t max_units,
                       bool multiline)
{
    ice_buf fitted = {0};
    size_t units = 0;

    for (const uint8_t *c = (const uint8_t *)text; *c; c++) {
        units += *c >= 0xf0 ? 2 : (*c & 0xc0) != 0x80;
        if (units > max_units)
            break;
        bool allowed = *c >= ' ' || *c == '\t' || (multiline && *c == '\n');
        ice_buf_putc(&fitted, allowed ? *c : ' ');
    }
    bool ok = !fitted.failed && ice_json_set_string(object, key, ice_buf_text(&fitted));
    ice_buf_clear(&fitted);
    return ok;
}

bool ice_glue_set_description(json_object *input, const char *text)
{
    return set_fitted(input, "Description", text, MAX_DESCRIPTION_UNITS, true);
}

static bool carry_over(json_object *to, json_object *from, const char *key)
{
    json_object *value = ice_json_get(from, key);
    return !value || ice_json_set(to, key, ice_json_copy(value));
}

static bool add_column(json_object *columns, const ice_field *field, bool is_current,
                       json_object *before)
{
    json_object *column = ice_json_push_object(columns);
    ice_buf type = {0};
    char id[16];

    ice_hive_type_format(&type, field->type, "timestamp");
    (void)snprintf(id, sizeof id, "%d", field->id);
    bool ok = !type.failed &&
              set_fitted(column, "Name", *field->name ? field->name : " ", MAX_NAME_UNITS, false) &&
              set_fitted(column, "Type", ice_buf_text(&type), MAX_TYPE_UNITS, false) &&
              carry_over(column, before, "Parameters") &&
              (field->doc && *field->doc
                   ? set_fitted(column, "Comment", field->doc, MAX_COMMENT_UNITS, false)
                   : carry_over(column, before, "Comment"));
    ice_buf_clear(&type);

    json_object *parameters = ok ? ice_json_object_at(column, "Parameters") : NULL;
    return ice_json_set_string(parameters, "iceberg.field.id", id) &&
           ice_json_set_string(parameters, "iceberg.field.optional",
                               field->required ? "false" : "true") &&
           ice_json_set_string(parameters, "iceberg.field.current", is_current ? "true" : "false");
}

/* Glue may hand a column's name back in lower case. */
static json_object *find_old_column(const ice_map *old, const char *name)
{
    json_object *column = ice_map_get(old, ice_slice_of(name));
    char lower[256];

    (void)snprintf(lower, sizeof lower, "%s", name);
    for (char *c = lower; *c; c++)
        *c = (char)(*c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c);
    return column ? column : ice_map_get(old, ice_slice_of(lower));
}

/* The current columns, and after them those of other schemas under names not used yet. */
static bool set_columns(json_object *descriptor, const ice_metadata *meta, json_object *before)
{
    json_object *columns = json_object_new_array();
    ice_map old = {0};
    ice_map seen = {0};
    bool ok = ice_json_set(descriptor, "Columns", columns);

    for (size_t i = 0; ok && i < ice_json_length(before); i++) {
        const char *name = ice_json_string(ice_json_at(before, i), "Name");
        ok = !name || ice_map_put(&old, ice_slice_of(name), ice_json_at(before, i));
    }
    for (size_t i = 0; ok && i <= meta->schema_count; i++) {
        const ice_type *root = i == 0 ? meta->schema->root : meta->schemas[i - 1].root;
        for (size_t j = 0; ok && j < root->field_count; j++) {
            const ice_field *field = &root->fields[j];
            bool is_new;
            ok =
                ice_map_insert(&seen, ice_slice_of(field->name), &is_new) &&
                (!is_new || add_column(columns, field, i == 0, find_old_column(&old, field->name)));
        }
    }
    ice_map_clear(&seen);
    ice_map_clear(&old);
    return ok;
}

static bool set_locations(json_object *descriptor, const ice_metadata *meta)
{
    json_object *others = json_object_new_array();
    bool ok = ice_json_set(descriptor, "AdditionalLocations", others);

    for (const char *const *key = ice_path_properties; ok && *key; key++) {
        const char *path = ice_metadata_property(meta, *key, NULL);
        for (size_t i = 0; path && i < ice_json_length(others); i++)
            if (strcmp(path, json_object_get_string(ice_json_at(others, i))) == 0)
                path = NULL;
        ok = !path || ice_json_push(others, json_object_new_string(path));
    }
    return ok && ice_json_set_string(descriptor, "Location", meta->location);
}

static bool fill(json_object *input, const ice_swap *swap, json_object *existing)
{
    /* TableInput refuses the other fields of a Table. */
    static const char *const kept[] = {
        "Description",      "Owner",         "Retention",  "LastAccessTime",
        "LastAnalyzedTime", "PartitionKeys", "Parameters", "StorageDescriptor"};
    const char *description = ice_metadata_property(swap->meta, "comment", NULL);

    for (size_t i = 0; i < ICE_COUNT(kept); i++)
        if (!carry_over(input, existing, kept[i]))
            return false;
    json_object *parameters = ice_json_object_at(input, "Parameters");
    json_object *descriptor = ice_json_object_at(input, "StorageDescriptor");
    return ice_json_set_string(input, "Name", swap->table.name) &&
           ice_json_set_string(input, "TableType", "EXTERNAL_TABLE") &&
           (!description || ice_glue_set_description(input, description)) &&
           ice_json_set_string(parameters, "table_type", "ICEBERG") &&
           ice_json_set_string(parameters, "metadata_location", swap->location) &&
           (!swap->expected ||
            ice_json_set_string(parameters, "previous_metadata_location", swap->expected)) &&
           set_locations(descriptor, swap->meta) &&
           set_columns(descriptor, swap->meta,
                       ice_json_get(ice_json_get(existing, "StorageDescriptor"), "Columns"));
}

json_object *ice_glue_table_input(const ice_swap *swap, json_object *existing)
{
    json_object *input = json_object_new_object();
    if (input && fill(input, swap, existing))
        return input;
    json_object_put(input);
    return NULL;
}
