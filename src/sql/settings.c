/* SET. Settings and variables share one set of names, as they do in Spark. */
#include "base/zone.h"
#include "sql/execution.h"

typedef struct set_statement {
    ice_statement statement;
    ice_property property; /* without a value to show one setting, without a key to show all */
} set_statement;

/* Spark's switches that change results, with the values that we behave by. */
static const struct {
    const char *key;
    const char *values[2];
} fixed_settings[] = {
    {"spark.sql.ansi.enabled", {"false"}},
    {"spark.sql.caseSensitive", {"false"}},
    {"spark.sql.parser.escapedStringLiterals", {"false"}},
    {"spark.sql.storeAssignmentPolicy", {"ANSI"}},
    {"spark.sql.timestampType", {"TIMESTAMP_LTZ"}},
    {"spark.wap.branch", {""}},
    {"spark.wap.id", {""}},
    {ICE_OVERWRITE_SETTING, {"static", "dynamic"}},
};

/* Catalogs and file systems read these once, when the session starts. */
static const char *const startup_prefixes[] = {"spark.sql.catalog.", "spark.sql.defaultCatalog",
                                               "spark.hadoop.", "fs.", "hive.metastore."};

const char *ice_variable_name(const char *key)
{
    static const char *const prefixes[] = {"hivevar:", "hiveconf:", "spark:", "sparkconf:"};

    for (size_t i = 0; i < ICE_COUNT(prefixes); i++) {
        if (ice_starts_with(key, prefixes[i]))
            return key + strlen(prefixes[i]);
    }
    return key;
}

const char *ice_sql_setting(const ice_sql *sql, const ice_config *config, const char *key)
{
    const char *value = ice_map_get(&sql->settings, ice_slice_of(key));
    return value ? value : ice_config_spark(config, key);
}

bool ice_sql_setting_is(const ice_sql *sql, const ice_config *config, const char *key,
                        const char *word)
{
    const char *value = ice_sql_setting(sql, config, key);
    return value && ice_text_is_word(ice_slice_of(value), word);
}

const char *ice_sql_redact(ice_arena *arena, const char *key, const char *value)
{
    ice_slice text = ice_slice_of(value);
    bool is_switch = ice_text_is_word(text, "true") || ice_text_is_word(text, "false");

    return is_switch ? value : ice_config_redact(arena, key, value);
}

static ice_status check_value(const char *key, const char *value, ice_error *err)
{
    const ice_zone *zone = NULL;

    if (strcmp(key, ICE_ZONE_SETTING) == 0)
        return ice_zone_find(&zone, value, err);
    for (size_t i = 0; i < ICE_COUNT(fixed_settings); i++) {
        const char *const *values = fixed_settings[i].values;
        if (strcmp(key, fixed_settings[i].key) == 0 &&
            !ice_text_is_word(ice_slice_of(value), values[0]) &&
            !(values[1] && ice_text_is_word(ice_slice_of(value), values[1])))
            return ice_error_set(err, ICE_UNSUPPORTED, "%s=%s is not supported; set it to '%s'",
                                 key, ICE_SHOWN(value), values[0]);
    }
    return ICE_OK;
}

ice_status ice_sql_check_settings(const ice_sql *sql, const ice_config *config, ice_error *err)
{
    for (size_t i = 0; i < ICE_COUNT(fixed_settings); i++) {
        const char *value = ice_sql_setting(sql, config, fixed_settings[i].key);
        if (value)
            ICE_CHECK(check_value(fixed_settings[i].key, value, err));
    }
    return ICE_OK;
}

static ice_status assign(ice_sql *sql, const char *key, const char *value, ice_error *err)
{
    char *kept = ice_arena_strdup(&sql->arena, value);

    ICE_CHECK_ALLOC(kept &&
                    ice_map_put(&sql->settings, ice_slice_of(ice_variable_name(key)), kept));
    return ICE_OK;
}

/* Splits KEY=VALUE or KEY, dropping spaces and backticks around each. */
static ice_status split(ice_property *out, ice_arena *arena, const char *text, ice_error *err)
{
    size_t key_len = strcspn(text, "=");
    ice_slice parts[2] = {{(const uint8_t *)text, key_len},
                          ice_slice_of(text + key_len + (text[key_len] == '='))};

    for (size_t i = 0; i < 2; i++) {
        ice_slice part = ice_text_trim(parts[i]);
        bool quoted = part.len > 1 && part.data[0] == '`' && part.data[part.len - 1] == '`';
        ICE_CHECK_ALLOC(*(i ? &out->value : &out->key) =
                            ice_arena_copy(arena, part.data + quoted, part.len - 2 * quoted));
    }
    out->value = text[key_len] ? out->value : NULL;
    if (!*out->key || strpbrk(out->key, " \t\n"))
        return ice_error_set(err, ICE_INVALID, "a setting is written as KEY=VALUE");
    return out->value ? check_value(ice_variable_name(out->key), out->value, err) : ICE_OK;
}

ice_status ice_sql_set(ice_sql *sql, const char *assignment, ice_error *err)
{
    ice_property property;

    ICE_CHECK(split(&property, &sql->arena, assignment, err));
    return assign(sql, property.key, property.value ? property.value : "", err);
}

static ice_status check_not_for_startup(const char *key, ice_error *err)
{
    for (size_t i = 0; i < ICE_COUNT(startup_prefixes); i++) {
        if (ice_starts_with(key, startup_prefixes[i]))
            return ice_error_set(err, ICE_UNSUPPORTED,
                                 "SET can't change %s; give it with --conf or --hiveconf",
                                 ICE_SHOWN(key));
    }
    return ICE_OK;
}

static ice_status parse_set(ice_statement *statement, ice_parser *parser, ice_error *err)
{
    ice_property *property = &((set_statement *)statement)->property;
    const ice_token *first = parser->at;
    ice_status rc = ICE_OK;

    if (ice_parser_accept(parser, "TIME ZONE")) {
        const ice_zone *zone = NULL;
        property->key = ICE_ZONE_SETTING;
        if (!ice_parser_accept(parser, "LOCAL"))
            ICE_CHECK(ice_parser_text(&property->value, parser, "a zone in quotes", err));
        ICE_TRY(ice_zone_find(&zone, property->value, err));
        property->value = property->value ? property->value : ice_zone_name(zone);
    } else if (!ice_parser_at_statement_end(parser)) {
        while (!ice_parser_at_statement_end(parser))
            parser->at++;
        const char *text = ice_parser_source_since(parser, first);
        ICE_CHECK_ALLOC(text);
        ICE_TRY(split(property, parser->arena, text, err));
        if (property->value)
            rc = check_not_for_startup(property->key, err);
    }
done:
    if (rc != ICE_OK)
        ice_error_prefix(err, "line %d, column %d", first->position.line, first->position.column);
    return rc;
}

static ice_status show(ice_execution *run, const char *key, const char *value, ice_error *err)
{
    const char *shown = value ? ice_sql_redact(&run->arena, key, value) : "<undefined>";

    ICE_CHECK_ALLOC(shown);
    return ice_listing_add_texts(run, (const char *[]){key, shown}, err);
}

static ice_status run_set(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    const ice_property *property = &((const set_statement *)statement)->property;
    const ice_map *settings = &run->sql->settings;

    ICE_CHECK(ice_listing_start(run, "key string, value string", err));
    if (!property->key) {
        for (size_t i = 0; i < settings->entries.count; i++) {
            const ice_map_entry *entry = &settings->entries.items[i];
            ICE_CHECK(show(run, (const char *)entry->key.data, entry->value, err));
        }
        return ICE_OK;
    }
    if (property->value)
        ICE_CHECK(assign(run->sql, property->key, property->value, err));
    const char *key = ice_variable_name(property->key);
    const char *value = ice_sql_setting(run->sql, run->session->config, key);
    if (!property->value && strcmp(key, ICE_ZONE_SETTING) == 0)
        value = ice_zone_name(run->binder.env.zone);
    return show(run, property->key, value, err);
}

const ice_property *ice_statement_assignment(const ice_statement *statement)
{
    const set_statement *set = (const set_statement *)statement;
    return statement->kind->run == run_set && set->property.value ? &set->property : NULL;
}

const ice_statement_kind ice_setting_statements[] = {
    {"SET", sizeof(set_statement), parse_set, .run = run_set},
    {0},
};
