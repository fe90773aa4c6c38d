#include "table/read_layout.h"

#include "base/map.h"
#include "column/text.h"
#include "expr/predicate.h"
#include "table/read_file.h"

typedef ICE_VEC(ice_field) field_list;

static bool has_id(const field_list *fields, int32_t id)
{
    ice_type type = {
        .kind = ICE_TYPE_STRUCT, .fields = fields->items, .field_count = fields->count};
    return ice_type_find_id(&type, id) != NULL;
}

static ice_status add_asked_columns(field_list *fields, const ice_read_options *options,
                                    ice_error *err)
{
    const ice_type *columns = options->columns ? options->columns : options->schema;
    const ice_field lineage[] = {
        {ICE_FIELD_ROW_ID, "_row_id", .type = ice_type_of(ICE_TYPE_LONG)},
        {ICE_FIELD_LAST_UPDATED, "_last_updated_sequence_number",
         .type = ice_type_of(ICE_TYPE_LONG)},
    };

    for (size_t i = 0; i < columns->field_count; i++)
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(fields, columns->fields[i]));
    for (size_t i = 0; options->lineage && i < ICE_COUNT(lineage); i++)
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(fields, lineage[i]));
    return ICE_OK;
}

static ice_status add_filter_columns(field_list *fields, const ice_read_options *options,
                                     ice_error *err)
{
    for (size_t i = 0; i < options->schema->field_count; i++) {
        const ice_field *field = &options->schema->fields[i];
        if (ice_expr_reads(options->filter, field->id) && !has_id(fields, field->id))
            ICE_CHECK_ALLOC(ICE_VEC_PUSH(fields, *field));
    }
    return ICE_OK;
}

/* An equality field may since have been dropped from the schema. */
static ice_status add_key_column(field_list *fields, ice_arena *arena,
                                 const ice_read_options *options, int32_t id, const char *path,
                                 ice_error *err)
{
    const ice_metadata *meta = options->table->meta;
    const ice_type *schema = options->schema;

    for (size_t i = meta->schema_count; i > 0 && !ice_type_find_id(schema, id); i--)
        schema = meta->schemas[i - 1].root;
    ICE_CHECK_ALLOC(schema = ice_struct_select(arena, schema, &id, 1));
    if (schema->field_count == 0)
        return ice_error_set(err, ICE_CORRUPT,
                             "%s deletes by field %d, which is no primitive column of any schema",
                             path, id);
    if (!has_id(fields, id))
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(fields, schema->fields[0]));
    return ICE_OK;
}

static ice_status add_key_columns(field_list *fields, ice_arena *arena,
                                  const ice_read_options *options, ice_error *err)
{
    ice_map seen = {0};
    ice_status rc = ICE_OK;

    for (size_t i = 0; i < options->task_count; i++) {
        for (size_t j = 0; j < options->tasks[i].delete_count; j++) {
            const ice_data_file *file = options->tasks[i].deletes[j];
            bool by_key = file->content == ICE_CONTENT_EQUALITY_DELETES, added = false;
            for (size_t k = 0; by_key && k < file->equality_id_count; k++) {
                ICE_TRY_ALLOC(ice_map_insert(&seen, ICE_KEY(file->equality_ids[k]), &added));
                if (added)
                    ICE_TRY(add_key_column(fields, arena, options, file->equality_ids[k],
                                           file->path, err));
            }
        }
    }
done:
    ice_map_clear(&seen);
    return rc;
}

static ice_status make_schema(const ice_type **out, ice_arena *arena,
                              const ice_read_options *options, int needs, ice_error *err)
{
    field_list fields = {0};
    const ice_field *kept;
    ice_status rc;

    ICE_TRY(add_asked_columns(&fields, options, err));
    if (needs & ICE_READ_FILTER_COLUMNS)
        ICE_TRY(add_filter_columns(&fields, options, err));
    if (needs & ICE_READ_KEY_COLUMNS)
        ICE_TRY(add_key_columns(&fields, arena, options, err));
    ICE_TRY_ALLOC(kept = ice_arena_copy(arena, fields.items, fields.count * sizeof(*kept)));
    ICE_TRY_ALLOC(*out = ice_type_nested(arena, ICE_TYPE_STRUCT, kept, fields.count));
done:
    ICE_VEC_CLEAR(&fields);
    return rc;
}

/* Counts them, and lists them unless `out` is NULL. */
static size_t find_defaulted(const ice_field **out, const ice_type *type)
{
    size_t count = 0;

    for (size_t i = 0; i < type->field_count; i++) {
        const ice_field *field = &type->fields[i];
        if (field->initial_default && out)
            out[count] = field;
        count += field->initial_default != NULL;
        count += find_defaulted(out ? out + count : NULL, field->type);
    }
    return count;
}

ice_status ice_read_layouts_init(ice_read_layouts *out, ice_arena *arena,
                                 const ice_read_options *options, ice_error *err)
{
    for (int needs = 0; needs < ICE_READ_LAYOUTS; needs++)
        ICE_CHECK(make_schema(&out->schemas[needs], arena, options, needs, err));

    const ice_type *widest = out->schemas[ICE_READ_LAYOUTS - 1];
    out->default_count = find_defaulted(NULL, widest);
    ICE_CHECK_ALLOC(out->defaulted = ICE_ARENA_NEW(arena, const ice_field *, out->default_count));
    ICE_CHECK_ALLOC(out->defaults = ICE_ARENA_NEW(arena, ice_value, out->default_count));
    find_defaulted(out->defaulted, widest);
    for (size_t i = 0; i < out->default_count; i++) {
        const ice_field *field = out->defaulted[i];
        if (ice_type_is_nested(field->type))
            continue;
        ice_status rc =
            ice_value_from_json(&out->defaults[i], arena, field->type, field->initial_default, err);
        if (rc != ICE_OK)
            ice_error_prefix(err, "the initial default of %s", field->name);
        ICE_CHECK(rc);
    }
    return ICE_OK;
}

/* The column that a partition field gives the value of, in the same form; or NULL. */
static const ice_field *identity_column(const ice_type *schema, const ice_partition_field *field)
{
    const ice_field *column = ice_type_find_id(schema, field->source_id);

    if (!column || field->transform.kind != ICE_TRANSFORM_IDENTITY)
        return NULL;
    return column->type->kind == field->type->kind || column->type->kind == ICE_TYPE_INT ||
                   column->type->kind == ICE_TYPE_FLOAT
               ? column
               : NULL;
}

ice_status ice_read_constants(ice_parquet_projection *out, ice_arena *arena,
                              const ice_read_layouts *layouts, const ice_data_file *file,
                              const ice_parquet_file *parquet, ice_error *err)
{
    size_t field_count = file->spec ? file->spec->field_count : 0, count = 0;
    ice_parquet_constant *constants =
        ICE_ARENA_NEW(arena, ice_parquet_constant, field_count + layouts->default_count);

    ICE_CHECK_ALLOC(constants);
    for (size_t i = 0; i < field_count; i++) {
        const ice_field *column =
            identity_column(layouts->schemas[ICE_READ_LAYOUTS - 1], &file->spec->fields[i]);
        if (column)
            constants[count++] = (ice_parquet_constant){column->id, file->partition[i], true};
    }
    size_t from_partition = count;
    for (size_t i = 0; i < layouts->default_count; i++) {
        const ice_field *field = layouts->defaulted[i];
        bool given = ice_type_find_id(parquet->schema, field->id) != NULL;
        for (size_t j = 0; j < from_partition; j++)
            given |= constants[j].id == field->id;
        if (!given && ice_type_is_nested(field->type))
            return ice_error_set(err, ICE_UNSUPPORTED,
                                 "%s lacks %s, and defaults of nested types are not supported",
                                 file->path, field->name);
        if (!given)
            constants[count++] = (ice_parquet_constant){field->id, layouts->defaults[i], false};
    }
    out->constants = constants;
    out->constant_count = count;
    return ICE_OK;
}
