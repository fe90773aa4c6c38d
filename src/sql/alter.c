/* The statement itself, and the actions on properties. */
#include "sql/alter.h"

#include "table/commit.h"

typedef struct alter_statement {
    ice_statement statement;
    ice_dotted_name table;
    const ice_alter_action *action;
    void *parsed;
} alter_statement;

typedef struct attempt {
    const alter_statement *statement;
    ice_arena *arena;
    bool is_rerun;
} attempt;

ice_status ice_alteration_require(const ice_alteration *alteration, const char *key, int64_t value,
                                  ice_error *err)
{
    const char *type = ice_arena_printf(alteration->arena, "assert-%s", key);

    ICE_CHECK_ALLOC(type &&
                    ice_json_set_int(ice_change_require(alteration->change, type), key, value));
    return ICE_OK;
}

ice_status ice_alteration_set_property(const ice_alteration *alteration, const char *key,
                                       const char *value, ice_error *err)
{
    json_object *update =
        ice_change_update(alteration->change, value ? "set-properties" : "remove-properties");

    ICE_CHECK_ALLOC(
        value ? ice_json_set_string(ice_json_object_at(update, "updates"), key, value)
              : ice_json_push(ice_json_array_at(update, "removals"), json_object_new_string(key)));
    return ICE_OK;
}

static ice_status parse_properties(void *parsed, int with_values, ice_parser *parser,
                                   ice_error *err)
{
    ice_position position = parser->at->position;
    ice_properties *properties = parsed;

    if (!with_values)
        ice_parser_accept(parser, "IF EXISTS");
    ICE_CHECK(ice_parse_properties(properties, parser, with_values, err));
    for (size_t i = 0; i < properties->count; i++) {
        const char *key = properties->items[i].key;
        if ((ice_is_derived_property(key) &&
             !(with_values && strcmp(key, "format-version") == 0)) ||
            strcmp(key, "cherry-pick-snapshot-id") == 0)
            return ice_error_at(err, ICE_UNSUPPORTED, position,
                                "%s is reserved, and can't be changed as a property", key);
    }
    return ICE_OK;
}

static ice_status upgrade(const ice_alteration *alteration, const char *text, ice_error *err)
{
    int current = alteration->meta->format_version;
    int64_t version = 0;

    if (!ice_text_to_int(&version, text) || version < current || version > ICE_FORMAT_VERSION_MAX)
        return ice_error_set(err, ICE_INVALID, "the format-version of %s can be from %d to %d",
                             alteration->table->name, current, ICE_FORMAT_VERSION_MAX);
    ICE_CHECK_ALLOC(
        version == current ||
        ice_json_set_int(ice_change_update(alteration->change, "upgrade-format-version"),
                         "format-version", version));
    return ICE_OK;
}

static ice_status change_properties(const ice_alteration *alteration, const void *parsed,
                                    ice_error *err)
{
    const ice_properties *properties = parsed;

    for (size_t i = 0; i < properties->count; i++) {
        const ice_property *property = &properties->items[i];
        ICE_CHECK(
            strcmp(property->key, "format-version") == 0
                ? upgrade(alteration, property->value, err)
                : ice_alteration_set_property(alteration, property->key, property->value, err));
    }
    return ICE_OK;
}

static const ice_alter_action property_actions[] = {
    {"SET TBLPROPERTIES", sizeof(ice_properties), parse_properties, change_properties, true},
    {"UNSET TBLPROPERTIES", sizeof(ice_properties), parse_properties, change_properties, false},
    {0},
};

static ice_status parse_alter(ice_statement *statement, ice_parser *parser, ice_error *err)
{
    static const ice_alter_action *const tables[] = {property_actions, ice_column_actions,
                                                     ice_partition_actions, ice_ref_actions};
    static const char *const refused[] = {
        "RENAME TO", "SET LOCATION",    "SET IDENTIFIER FIELDS", "DROP IDENTIFIER FIELDS",
        "WRITE",     "REPLACE COLUMNS", "ADD PARTITION",         "DROP PARTITION",
        NULL};
    alter_statement *self = (alter_statement *)statement;

    ICE_CHECK(ice_parser_dotted_name(&self->table, parser, "a table", err));
    for (size_t i = 0; i < ICE_COUNT(tables); i++) {
        for (self->action = tables[i]; self->action->phrase; self->action++) {
            if (!ice_parser_accept(parser, self->action->phrase))
                continue;
            ICE_CHECK_ALLOC(self->parsed = ice_arena_alloc(parser->arena, 1, self->action->size));
            return self->action->parse(self->parsed, self->action->variant, parser, err);
        }
    }
    ICE_CHECK(ice_parser_refuse(parser, refused, err));
    return ice_parser_unexpected(parser, "an action, such as ADD COLUMN or SET TBLPROPERTIES", err);
}

static ice_status build(ice_change *change, ice_table *table, void *context, ice_error *err)
{
    const attempt *self = context;
    const alter_statement *statement = self->statement;
    const ice_alteration alteration = {change, table, table->meta, self->arena,
                                       statement->statement.position};
    ice_status rc = statement->action->build(&alteration, statement->parsed, err);

    /* The earlier run found the statement fit for the table, so the table has changed since. */
    if (self->is_rerun && (rc == ICE_INVALID || rc == ICE_EXISTS || rc == ICE_NOT_FOUND)) {
        ice_warn(table->runtime, "skipped, as the earlier run's commit seems to have landed: %s",
                 err ? err->message : "");
        ice_change_clear(change);
        return ICE_OK;
    }
    return rc;
}

static ice_status run_alter(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    attempt context = {(const alter_statement *)statement, &run->arena, ice_sql_is_rerun(run)};
    ice_table *table = NULL;

    ICE_CHECK(ice_sql_open_table(&table, run, context.statement->table, err));
    return ice_table_commit(table, build, &context, err);
}

const ice_statement_kind ice_alter_statements[] = {
    {"ALTER TABLE", sizeof(alter_statement), parse_alter, run_alter, .changes = true},
    {0},
};
