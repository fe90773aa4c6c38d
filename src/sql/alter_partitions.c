/* Adding, dropping and replacing partition fields. Files keep the spec they were written with. */
#include "expr/ddl.h"
#include "sql/alter.h"

enum {
    DROPS = 1,
    ADDS = 2,
};

/* The fields stay as tokens until there is a schema to read them in. */
typedef struct partition_edit {
    const ice_token *dropped;
    const ice_token *added;
    const char *name;
} partition_edit;

typedef ICE_LIST(ice_partition_field) field_list;

static ice_status parse_edit(void *parsed, int variant, ice_parser *parser, ice_error *err)
{
    partition_edit *edit = parsed;

    if (variant & DROPS) {
        edit->dropped = parser->at;
        ICE_CHECK(ice_skip_partition_field(parser, err));
    }
    if (!(variant & ADDS))
        return ICE_OK;
    if (variant & DROPS)
        ICE_CHECK(ice_parser_expect(parser, "WITH", err));
    edit->added = parser->at;
    ICE_CHECK(ice_skip_partition_field(parser, err));
    return ice_parser_accept(parser, "AS") ? ice_parser_name(&edit->name, parser, "a name", err)
                                           : ICE_OK;
}

static bool same_term(const ice_partition_field *a, const ice_partition_field *b)
{
    return a->source_id == b->source_id && a->transform.kind == b->transform.kind &&
           a->transform.width == b->transform.width;
}

static ice_status read_field(ice_partition_field *out, const ice_alteration *alteration,
                             const ice_token *tokens, ice_error *err)
{
    ice_parser parser = {.arena = alteration->arena, .at = tokens};
    return ice_parse_partition_field(out, &parser, alteration->meta->schema->root, err);
}

static ice_status drop_field(field_list *fields, const ice_alteration *alteration,
                             const ice_token *tokens, ice_error *err)
{
    bool is_name = !ice_token_is(tokens + 1, "(") && !ice_token_is(tokens + 1, ".");
    ice_partition_field wanted;
    size_t index = 0;

    while (index < fields->count &&
           !(is_name && strcmp(fields->items[index].name, tokens->text) == 0))
        index++;
    if (index == fields->count) {
        ICE_CHECK(read_field(&wanted, alteration, tokens, err));
        for (index = 0; index < fields->count && !same_term(&fields->items[index], &wanted);)
            index++;
    }
    if (index == fields->count)
        return ice_error_at(err, ICE_INVALID, tokens->position,
                            "%s has no such partition field; see DESCRIBE",
                            alteration->table->name);
    if (alteration->meta->format_version == 1) /* whose fields are known by their places */
        fields->items[index].transform = (ice_transform){.kind = ICE_TRANSFORM_VOID};
    else
        memmove(&fields->items[index], &fields->items[index + 1],
                (--fields->count - index) * sizeof(wanted));
    return ICE_OK;
}

/* Gives a field its name and id: those that it had before, if the format allows that. */
static ice_status identify(ice_partition_field *field, const ice_alteration *alteration,
                           const char *name, ice_error *err)
{
    const ice_metadata *meta = alteration->meta;

    for (size_t i = 0; meta->format_version > 1 && i < meta->spec_count; i++) {
        for (size_t j = 0; j < meta->specs[i].field_count; j++) {
            const ice_partition_field *old = &meta->specs[i].fields[j];
            if (same_term(old, field) && (!name || strcmp(name, old->name) == 0)) {
                *field = *old;
                return ICE_OK;
            }
        }
    }
    if (meta->last_partition_id == INT32_MAX)
        return ice_error_set(err, ICE_CORRUPT,
                             "the table's last-partition-id leaves no id for a new field");
    field->id = ICE_MAX(meta->last_partition_id + 1, ICE_FIRST_PARTITION_ID);
    if (name)
        field->name = name;
    else if (field->transform.width)
        ICE_CHECK_ALLOC(field->name = ice_arena_printf(alteration->arena, "%s_%d", field->name,
                                                       field->transform.width));
    return ICE_OK;
}

static ice_status add_field(field_list *fields, const ice_alteration *alteration,
                            const partition_edit *edit, ice_error *err)
{
    ice_position position = edit->added->position;
    ice_partition_field field;

    ICE_CHECK(read_field(&field, alteration, edit->added, err));
    ICE_CHECK(identify(&field, alteration, edit->name, err));
    const ice_field *namesake = ice_type_find_name(alteration->meta->schema->root, field.name);
    if (namesake && strcmp(namesake->name, field.name) == 0 &&
        (namesake->id != field.source_id || field.transform.kind != ICE_TRANSFORM_IDENTITY))
        return ice_error_at(err, ICE_INVALID, position,
                            "a column is named %s already; give another name with AS",
                            ICE_SHOWN(field.name));
    for (size_t i = 0; i < fields->count; i++) {
        ice_partition_field *other = &fields->items[i];
        bool same_name = strcmp(other->name, field.name) == 0;
        if (same_name && other->transform.kind == ICE_TRANSFORM_VOID)
            ICE_CHECK_ALLOC(
                other->name = ice_arena_printf(alteration->arena, "%s_%d", other->name, other->id));
        else if (same_name || same_term(other, &field))
            return ice_error_at(err, ICE_INVALID, position, "%s is partitioned by %s already",
                                alteration->table->name, ICE_SHOWN(other->name));
    }
    fields->items[fields->count++] = field;
    return ICE_OK;
}

static bool is_spec(const field_list *fields, const ice_spec *spec)
{
    bool same = spec->field_count == fields->count;

    for (size_t i = 0; same && i < fields->count; i++)
        same = same_term(&fields->items[i], &spec->fields[i]) &&
               fields->items[i].id == spec->fields[i].id &&
               strcmp(fields->items[i].name, spec->fields[i].name) == 0;
    return same;
}

/* Sets *id to an earlier spec with these fields, or adds a new one. */
static ice_status choose_spec(int64_t *id, const ice_alteration *alteration,
                              const field_list *fields, ice_error *err)
{
    const ice_metadata *meta = alteration->meta;
    int64_t next_id = 0;

    for (size_t i = 0; i < meta->spec_count; i++) {
        *id = meta->specs[i].id;
        if (is_spec(fields, &meta->specs[i]))
            return ICE_OK;
        next_id = ICE_MAX(next_id, *id + 1);
    }
    *id = ICE_NONE; /* the one that was added last */
    json_object *spec =
        ice_json_object_at(ice_change_update(alteration->change, "add-spec"), "spec");
    json_object *list = ice_json_array_at(spec, "fields");
    ICE_CHECK_ALLOC(list && ice_json_set_int(spec, "spec-id", next_id));
    for (size_t i = 0; i < fields->count; i++) {
        const ice_partition_field *field = &fields->items[i];
        if (field->transform.kind == ICE_TRANSFORM_UNKNOWN)
            return ice_error_set(err, ICE_UNSUPPORTED,
                                 "partition field %s has an unknown transform",
                                 ICE_SHOWN(field->name));
        json_object *json = ice_transform_push_field(list, field->source_id, field->transform);
        ICE_CHECK_ALLOC(ice_json_set_string(json, "name", field->name) &&
                        ice_json_set_int(json, "field-id", field->id));
    }
    return ICE_OK;
}

static ice_status change_spec(const ice_alteration *alteration, const void *parsed, ice_error *err)
{
    const ice_metadata *meta = alteration->meta;
    const partition_edit *edit = parsed;
    field_list fields = {
        ICE_ARENA_NEW(alteration->arena, ice_partition_field, meta->spec->field_count + 1), 0};
    int64_t id = 0;

    ICE_CHECK_ALLOC(fields.items);
    for (; fields.count < meta->spec->field_count; fields.count++)
        fields.items[fields.count] = meta->spec->fields[fields.count];
    if (edit->dropped)
        ICE_CHECK(drop_field(&fields, alteration, edit->dropped, err));
    if (edit->added)
        ICE_CHECK(add_field(&fields, alteration, edit, err));
    ICE_CHECK(ice_alteration_require(alteration, "current-schema-id", meta->schema->id, err));
    ICE_CHECK(ice_alteration_require(alteration, "default-spec-id", meta->spec->id, err));
    ICE_CHECK(ice_alteration_require(alteration, "last-assigned-partition-id",
                                     meta->last_partition_id, err));
    ICE_CHECK(choose_spec(&id, alteration, &fields, err));
    ICE_CHECK_ALLOC(
        ice_json_set_int(ice_change_update(alteration->change, "set-default-spec"), "spec-id", id));
    return ICE_OK;
}

const ice_alter_action ice_partition_actions[] = {
    {"ADD PARTITION FIELD", sizeof(partition_edit), parse_edit, change_spec, ADDS},
    {"DROP PARTITION FIELD", sizeof(partition_edit), parse_edit, change_spec, DROPS},
    {"REPLACE PARTITION FIELD", sizeof(partition_edit), parse_edit, change_spec, DROPS | ADDS},
    {0},
};
