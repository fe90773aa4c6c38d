#include "table/read_file.h"

#include <inttypes.h>

#define NAME_MAPPING "schema.name-mapping.default"

ice_status ice_file_opener_init(ice_file_opener *out, const ice_table *table, ice_storage *storage,
                                ice_error *err)
{
    const char *mapping = table ? ice_metadata_property(table->meta, NAME_MAPPING, NULL) : NULL;

    *out = (ice_file_opener){.table = table, .storage = table ? table->storage : storage};
    ice_status rc =
        mapping ? ice_json_parse(&out->name_mapping, ice_slice_of(mapping), err) : ICE_OK;
    if (rc != ICE_OK)
        ice_error_prefix(err, "the property " NAME_MAPPING);
    return rc;
}

void ice_file_opener_clear(ice_file_opener *opener)
{
    json_object_put(opener->name_mapping);
    opener->name_mapping = NULL;
}

ice_status ice_file_check_readable(const ice_data_file *file, ice_error *err)
{
    if (file->key_metadata.len)
        return ice_error_set(err, ICE_UNSUPPORTED, "%s is encrypted, and icetow cannot read it",
                             file->path);
    if (file->format != ICE_FORMAT_PARQUET &&
        (file->format != ICE_FORMAT_PUFFIN || file->content != ICE_CONTENT_POSITION_DELETES))
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "%s is in %s format, and icetow reads the rows of Parquet files only; "
                             "have another engine rewrite it as Parquet",
                             file->path, ice_file_format_name(file->format));
    return ICE_OK;
}

static ice_status open_recorded(ice_open_file *out, ice_file_opener *opener, const char *uri,
                                const ice_data_file *file, ice_error *err)
{
    ICE_CHECK(ice_storage_open(&out->input, opener->storage, uri, err));
    ice_input_rely(out->input);
    if (file->format == ICE_FORMAT_PARQUET) {
        ICE_CHECK(ice_parquet_open(&out->parquet, out->input, opener->name_mapping, err));
        if (file->record_count >= 0 && out->parquet->row_count != file->record_count)
            return ice_error_set(err, ICE_CORRUPT,
                                 "%s has %" PRId64 " rows, but its manifest records %" PRId64
                                 "; restore it from a copy",
                                 uri, out->parquet->row_count, file->record_count);
    }
    int64_t size = ice_input_size(out->input);
    if (size != file->file_size && !atomic_exchange(&opener->warned_of_size, true))
        ice_warn(opener->table->runtime,
                 "%s has %" PRId64 " bytes, but its manifest records %" PRId64
                 ". Other engines may "
                 "fail on such files; 'icetow migrate' makes a copy with true sizes",
                 uri, size, file->file_size);
    return ICE_OK;
}

ice_status ice_file_open(ice_open_file *out, ice_file_opener *opener, const ice_data_file *file,
                         ice_error *err)
{
    ice_arena arena = {0};

    *out = (ice_open_file){0};
    if (!opener->table) {
        ICE_CHECK(ice_storage_open(&out->input, opener->storage, file->path, err));
        ice_input_rely(out->input);
        return ice_parquet_open_plain(&out->parquet, out->input, err);
    }
    const char *uri = ice_table_resolve(&arena, opener->table, file->path);
    ice_status rc = uri ? open_recorded(out, opener, uri, file, err) : ice_error_no_memory(err);
    ice_arena_clear(&arena);
    return rc;
}

void ice_file_close(ice_open_file *file)
{
    ice_parquet_free(file->parquet);
    ice_input_free(file->input);
    *file = (ice_open_file){0};
}

const ice_type *ice_struct_select(ice_arena *arena, const ice_type *type, const int32_t *ids,
                                  size_t id_count)
{
    ice_field *fields = ICE_ARENA_NEW(arena, ice_field, type->field_count);
    size_t count = 0;

    for (size_t i = 0; fields && i < type->field_count; i++) {
        ice_field field = type->fields[i];
        bool wanted = false;
        if (field.type->kind == ICE_TYPE_STRUCT) {
            field.type = ice_struct_select(arena, field.type, ids, id_count);
            if (!field.type)
                return NULL;
            wanted = field.type->field_count > 0;
        }
        for (size_t j = 0; j < id_count; j++)
            wanted |= field.id == ids[j] && !ice_type_is_nested(field.type);
        field.required = false;
        if (wanted)
            fields[count++] = field;
    }
    return fields ? ice_type_nested(arena, ICE_TYPE_STRUCT, fields, count) : NULL;
}
