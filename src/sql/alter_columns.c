/* Adding, dropping, renaming and changing columns, by editing a copy of the schema's JSON. */
#include <strings.h>

#include "expr/ddl.h"
#include "sql/alter.h"

enum edit_kind {
    ADD,
    DROP,
    RENAME,
    RETYPE,
    COMMENT,
    RELAX,
    MOVE,
};

/* The schema is built anew for each. */
#define MAX_EDITS 2000

typedef struct column_edit {
    enum edit_kind kind;
    ice_dotted_name path;
    ice_position position;
    ice_field field; /* what is new: the name, the type or the comment */
    bool if_exists;
    bool first;
    const char *after;
} column_edit;

typedef ICE_LIST(column_edit) column_edits;

/* The schema as edited so far, and a column's place in it. */
typedef struct draft {
    const ice_alteration *alteration;
    json_object *json;
    int32_t last_id;
    const ice_type *root;
    const ice_type *parent;
    json_object *parent_json;
    const ice_field *field; /* NULL if the parent has none of that name */
} draft;

static ice_status parse_position(column_edit *edit, ice_parser *parser, ice_error *err)
{
    edit->first = ice_parser_accept(parser, "FIRST");
    return !edit->first && ice_parser_accept(parser, "AFTER")
               ? ice_parser_name(&edit->after, parser, "a column name", err)
               : ICE_OK;
}

static ice_status parse_change(column_edit *edit, ice_parser *parser, ice_error *err)
{
    static const char *const refused[] = {"SET NOT NULL", "SET DEFAULT", "DROP DEFAULT", NULL};

    if (ice_parser_accept(parser, "TYPE"))
        return ice_parse_type(&edit->field.type, parser, err);
    edit->kind = COMMENT;
    if (ice_parser_accept(parser, "COMMENT"))
        return ice_parser_text(&edit->field.doc, parser, "a comment in quotes", err);
    edit->kind = RELAX;
    if (ice_parser_accept(parser, "DROP NOT NULL"))
        return ICE_OK;
    edit->kind = MOVE;
    ICE_CHECK(ice_parser_refuse(parser, refused, err));
    if (!ice_parser_sees(parser, "FIRST") && !ice_parser_sees(parser, "AFTER"))
        return ice_parser_unexpected(parser, "TYPE, COMMENT, DROP NOT NULL, FIRST or AFTER", err);
    return parse_position(edit, parser, err);
}

static ice_status parse_edit(column_edit *edit, ice_parser *parser, ice_error *err)
{
    edit->position = parser->at->position;
    ICE_CHECK(ice_parser_dotted_name(&edit->path, parser, "a column name", err));
    switch (edit->kind) {
    case ADD:
        parser->at--; /* the last part starts the column's definition */
        ICE_CHECK(ice_parse_column(&edit->field, parser, err));
        if (edit->field.required)
            return ice_error_at(err, ICE_INVALID, edit->position,
                                "a new column can't be NOT NULL, since old rows lack it");
        ICE_CHECK(ice_parser_refuse(parser, (const char *[]){"DEFAULT", NULL}, err));
        return parse_position(edit, parser, err);
    case RENAME:
        ICE_CHECK(ice_parser_expect(parser, "TO", err));
        return ice_parser_name(&edit->field.name, parser, "a column name", err);
    case RETYPE:
        return parse_change(edit, parser, err);
    default:
        return ICE_OK;
    }
}

static ice_status parse_edits(void *parsed, int kind, ice_parser *parser, ice_error *err)
{
    bool takes_many = kind == ADD || kind == DROP;
    bool if_exists = kind == DROP && ice_parser_accept(parser, "IF EXISTS");
    bool enclosed = takes_many && ice_parser_accept(parser, "(");

    do {
        column_edit edit = {(enum edit_kind)kind, .if_exists = if_exists};
        if (((column_edits *)parsed)->count == MAX_EDITS)
            return ice_error_at(err, ICE_INVALID, parser->at->position,
                                "one statement is limited to %d columns", MAX_EDITS);
        ICE_CHECK(parse_edit(&edit, parser, err));
        ICE_CHECK_ALLOC(ICE_LIST_ADD(parser->arena, (column_edits *)parsed, edit));
    } while (takes_many && ice_parser_accept(parser, ","));
    return enclosed ? ice_parser_expect(parser, ")", err) : ICE_OK;
}

static size_t index_in_parent(const draft *self, const ice_field *field)
{
    return (size_t)(field - self->parent->fields);
}

/* The object and key under which the found field's type is written. */
static json_object *type_holder(const char **key, const draft *self)
{
    *key = self->parent->kind == ICE_TYPE_STRUCT ? "type" : self->field->name;
    return self->parent->kind == ICE_TYPE_STRUCT
               ? ice_json_at(ice_json_get(self->parent_json, "fields"),
                             index_in_parent(self, self->field))
               : self->parent_json;
}

static ice_status locate(draft *self, const column_edit *edit, ice_error *err)
{
    ice_schema schema;

    ICE_CHECK(ice_schema_from_json(&schema, self->alteration->arena, self->json, err));
    self->root = self->parent = schema.root;
    self->parent_json = self->json;
    for (size_t i = 0;; i++) {
        const char *name = edit->path.parts[i], *key = NULL;
        bool last = i + 1 == edit->path.count;
        self->field = ice_type_find_name(self->parent, name);
        if (self->field && self->parent->kind == ICE_TYPE_MAP &&
            self->field == self->parent->fields)
            return ice_error_at(err, ICE_INVALID, edit->position, "a map's key can't be changed");
        if (!self->field && !edit->if_exists && !(last && edit->kind == ADD))
            return ice_error_at(err, ICE_INVALID, edit->position, "%s has no column or field %s",
                                self->alteration->table->name, ICE_SHOWN(name));
        if (last || !self->field)
            return ICE_OK;
        json_object *holder = type_holder(&key, self);
        self->parent_json = ice_json_get(holder, key);
        self->parent = self->field->type;
    }
}

static ice_status check_name_is_free(const draft *self, const column_edit *edit, ice_error *err)
{
    const ice_spec *spec = self->alteration->meta->spec;
    const char *name = edit->field.name;
    bool taken = false;

    for (size_t i = 0; i < self->parent->field_count; i++)
        taken |= strcasecmp(self->parent->fields[i].name, name) == 0 &&
                 !(edit->kind == RENAME && &self->parent->fields[i] == self->field);
    for (size_t i = 0; self->parent == self->root && i < spec->field_count; i++)
        taken |= strcmp(spec->fields[i].name, name) == 0 &&
                 !(self->field && spec->fields[i].source_id == self->field->id &&
                   spec->fields[i].transform.kind == ICE_TRANSFORM_IDENTITY);
    return taken ? ice_error_at(err, ICE_INVALID, edit->position,
                                "there is a column or partition field %s already", ICE_SHOWN(name))
                 : ICE_OK;
}

/* Moves the parent's field at `from` to where the edit wants it. */
static ice_status place(const draft *self, const column_edit *edit, size_t from, ice_error *err)
{
    json_object *fields = ice_json_get(self->parent_json, "fields");
    const ice_field *anchor = edit->after ? ice_type_find_name(self->parent, edit->after) : NULL;
    size_t to = edit->first ? 0 : from;

    if (edit->after && (!anchor || anchor == self->field))
        return ice_error_at(err, ICE_INVALID, edit->position, "there is no other column %s",
                            ICE_SHOWN(edit->after));
    if (anchor)
        to = index_in_parent(self, anchor) + (index_in_parent(self, anchor) < from);
    json_object *moved = json_object_get(ice_json_at(fields, from));
    for (size_t at = from, next; at != to; at = next) {
        next = at < to ? at + 1 : at - 1;
        json_object_array_put_idx(fields, at, json_object_get(ice_json_at(fields, next)));
    }
    json_object_array_put_idx(fields, to, moved);
    return ICE_OK;
}

static ice_status add(draft *self, const column_edit *edit, ice_error *err)
{
    ice_arena *arena = self->alteration->arena;
    const ice_type *alone = ice_type_nested(arena, ICE_TYPE_STRUCT, &edit->field, 1);

    ICE_CHECK(check_name_is_free(self, edit, err));
    if (ice_type_format_version(edit->field.type) > self->alteration->meta->format_version)
        return ice_error_at(err, ICE_INVALID, edit->position, "%s needs format-version 3",
                            ice_type_name(edit->field.type).text);
    ICE_CHECK_ALLOC(alone && (alone = ice_type_renumber(arena, alone, &self->last_id)));
    json_object *json = ice_type_to_json(alone);
    bool added =
        json && ice_json_push(ice_json_get(self->parent_json, "fields"),
                              json_object_get(ice_json_at(ice_json_get(json, "fields"), 0)));
    json_object_put(json);
    ICE_CHECK_ALLOC(added);
    return place(self, edit, self->parent->field_count, err);
}

static bool holds(const ice_field *field, int32_t id)
{
    return field->id == id || ice_type_find_id(field->type, id);
}

static bool holds_identifier(const draft *self)
{
    const json_object *ids = ice_json_get(self->json, "identifier-field-ids");

    for (size_t i = 0; i < ice_json_length(ids); i++) {
        if (holds(self->field, json_object_get_int(ice_json_at(ids, i))))
            return true;
    }
    return false;
}

/* Older readers fail on any spec whose column is gone, even one that is no longer the default. */
static const char *reason_to_keep(const draft *self)
{
    const ice_metadata *meta = self->alteration->meta;

    for (size_t i = 0; i < meta->spec_count; i++) {
        for (size_t j = 0; j < meta->specs[i].field_count; j++) {
            if (holds(self->field, meta->specs[i].fields[j].source_id))
                return "the table is or was partitioned by it";
        }
    }
    for (size_t i = 0; meta->sort_order && i < meta->sort_order->field_count; i++) {
        if (holds(self->field, meta->sort_order->fields[i].source_id))
            return "the table is sorted by it";
    }
    if (holds_identifier(self))
        return "it identifies rows";
    return self->parent->field_count == 1 ? "it is the only one" : NULL;
}

/* Properties that name the column follow it: Spark refuses any that name an unknown one. */
static ice_status move_properties(const draft *self, const char *new_name, ice_error *err)
{
    static const char *const prefixes[] = {"write.metadata.metrics.column.",
                                           "write.parquet.bloom-filter-enabled.column.",
                                           "write.parquet.stats-enabled.column."};
    const ice_alteration *alteration = self->alteration;
    ice_buf path = {0};
    ice_status rc = ICE_OK;

    for (size_t i = 0; i < ICE_COUNT(prefixes); i++) {
        path.len = 0;
        ice_buf_puts(&path, prefixes[i]);
        ice_type_field_path(&path, self->root, self->field->id);
        const char *key = ice_buf_text(&path);
        ICE_TRY(ice_buf_check(&path, err));
        const char *value = ice_metadata_property(alteration->meta, key, NULL);
        if (value)
            ICE_TRY(ice_alteration_set_property(alteration, key, NULL, err));
        if (!value || !new_name)
            continue;
        ICE_TRY_ALLOC(key = ice_arena_printf(alteration->arena, "%.*s%s",
                                             (int)(path.len - strlen(self->field->name)), key,
                                             new_name));
        ICE_TRY(ice_alteration_set_property(alteration, key, value, err));
    }
done:
    ice_buf_clear(&path);
    return rc;
}

static ice_status retype(const draft *self, const column_edit *edit, ice_error *err)
{
    const ice_type *from = self->field->type, *to = edit->field.type;
    const char *key = NULL;
    json_object *holder = type_holder(&key, self);

    if (ice_type_is_nested(from) || !ice_type_promotes(from, to) ||
        (from->kind == ICE_TYPE_DATE && to->kind != ICE_TYPE_DATE) ||
        ice_type_format_version(to) > self->alteration->meta->format_version)
        return ice_error_at(err, ICE_INVALID, edit->position,
                            "%s can't become %s; only int, float and decimal can be widened",
                            ice_type_name(from).text, ice_type_name(to).text);
    ICE_CHECK_ALLOC(ice_json_set(holder, key, ice_type_to_json(to)));
    return ICE_OK;
}

static ice_status change_field(const draft *self, const column_edit *edit, ice_error *err)
{
    size_t index = index_in_parent(self, self->field);
    json_object *fields = ice_json_get(self->parent_json, "fields");
    json_object *field = ice_json_at(fields, index);

    switch (edit->kind) {
    case DROP:
        if (reason_to_keep(self))
            return ice_error_at(err, ICE_REFUSED, edit->position, "column %s can't be dropped: %s",
                                ICE_SHOWN(self->field->name), reason_to_keep(self));
        ICE_CHECK(move_properties(self, NULL, err));
        json_object_array_del_idx(fields, index, 1);
        return ICE_OK;
    case RENAME:
        ICE_CHECK(check_name_is_free(self, edit, err));
        ICE_CHECK(move_properties(self, edit->field.name, err));
        ICE_CHECK_ALLOC(ice_json_set_string(field, "name", edit->field.name));
        return ICE_OK;
    case COMMENT:
        ICE_CHECK_ALLOC(ice_json_set_string(field, "doc", edit->field.doc));
        return ICE_OK;
    case RELAX:
        if (holds_identifier(self))
            return ice_error_at(err, ICE_REFUSED, edit->position,
                                "column %s identifies rows, so it can't be null",
                                ICE_SHOWN(self->field->name));
        ICE_CHECK_ALLOC(ice_json_set_bool(field, "required", false));
        return ICE_OK;
    default:
        return place(self, edit, index, err);
    }
}

static ice_status apply(draft *self, const column_edit *edit, ice_error *err)
{
    ICE_CHECK(locate(self, edit, err));
    if (!self->field && edit->kind != ADD)
        return ICE_OK;
    if (edit->kind == RETYPE)
        return retype(self, edit, err);
    if (self->parent->kind != ICE_TYPE_STRUCT)
        return ice_error_at(err, ICE_INVALID, edit->position, "this needs a struct, not %s",
                            ice_type_name(self->parent).text);
    return edit->kind == ADD ? add(self, edit, err) : change_field(self, edit, err);
}

static ice_status change_columns(const ice_alteration *alteration, const void *parsed,
                                 ice_error *err)
{
    const ice_metadata *meta = alteration->meta;
    const column_edits *edits = parsed;
    draft self = {alteration, ice_json_copy(meta->schema->json), .last_id = meta->last_column_id};
    ice_schema schema;
    ice_status rc = ICE_OK;

    ICE_TRY_ALLOC(self.json);
    for (size_t i = 0; i < edits->count; i++)
        ICE_TRY(apply(&self, &edits->items[i], err));
    if (json_object_equal(self.json, meta->schema->json))
        goto done;
    ICE_TRY(ice_schema_from_json(&schema, alteration->arena, self.json, err));
    ICE_TRY(ice_alteration_require(alteration, "default-spec-id", meta->spec->id, err));
    ICE_TRY_ALLOC(ice_change_set_schema(alteration->change, meta, schema.root));
done:
    json_object_put(self.json);
    return rc;
}

const ice_alter_action ice_column_actions[] = {
    {"ADD COLUMN", sizeof(column_edits), parse_edits, change_columns, ADD},
    {"ADD COLUMNS", sizeof(column_edits), parse_edits, change_columns, ADD},
    {"DROP COLUMN", sizeof(column_edits), parse_edits, change_columns, DROP},
    {"DROP COLUMNS", sizeof(column_edits), parse_edits, change_columns, DROP},
    {"RENAME COLUMN", sizeof(column_edits), parse_edits, change_columns, RENAME},
    {"ALTER COLUMN", sizeof(column_edits), parse_edits, change_columns, RETYPE},
    {"CHANGE COLUMN", sizeof(column_edits), parse_edits, change_columns, RETYPE},
    {0},
};
