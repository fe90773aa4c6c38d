/* USE, CREATE NAMESPACE, and the statements that list and describe catalogs and namespaces. */
#include <ctype.h>

#include "sql/execution.h"

typedef struct namespace_statement {
    ice_statement statement;
    ice_dotted_name name;
    const char *pattern;
    bool if_not_exists;
    const char *location;
    ice_properties properties;
} namespace_statement;

static const char *const synonyms[] = {"NAMESPACE", "DATABASE", "SCHEMA", NULL};

static ice_status parse_name(ice_statement *statement, ice_parser *parser, ice_error *err)
{
    return ice_parser_dotted_name(&((namespace_statement *)statement)->name, parser, "a namespace",
                                  err);
}

static ice_status parse_use(ice_statement *statement, ice_parser *parser, ice_error *err)
{
    ice_parser ahead = *parser;

    if (ice_parser_accept_any(&ahead, synonyms) && !ice_parser_at_statement_end(&ahead) &&
        !ice_parser_sees(&ahead, "."))
        *parser = ahead;
    return parse_name(statement, parser, err);
}

static ice_status use(ice_execution *run, ice_dotted_name name, ice_error *err)
{
    ice_sql *sql = run->sql;
    json_object *properties = NULL;
    const char *space = NULL;
    ice_place place;

    ICE_CHECK(ice_sql_find_namespace(&place, run, name, err));
    if (place.ident.space) {
        ICE_CHECK(ice_catalog_load_namespace(&properties, place.catalog, place.ident.space, err));
        json_object_put(properties);
        ICE_CHECK_ALLOC(space = ice_arena_strdup(&sql->arena, place.ident.space));
    }
    const char *catalog = ice_arena_strdup(&sql->arena, ice_catalog_name(place.catalog));
    ICE_CHECK_ALLOC(catalog);
    sql->catalog = catalog;
    sql->space = space;
    return ICE_OK;
}

static ice_status run_use(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    return use(run, ((const namespace_statement *)statement)->name, err);
}

ice_status ice_sql_use(ice_sql *sql, ice_session *session, const char *name, ice_error *err)
{
    ice_execution run = {sql, .session = session};
    ice_dotted_name parts;
    ice_status rc = ice_sql_split_name(&parts, &run.arena, name, err);

    if (rc == ICE_OK)
        rc = use(&run, parts, err);
    ice_arena_clear(&run.arena);
    return rc;
}

static ice_status parse_create(ice_statement *statement, ice_parser *parser, ice_error *err)
{
    static const char *const with[] = {"WITH PROPERTIES", "WITH DBPROPERTIES", NULL};
    namespace_statement *self = (namespace_statement *)statement;
    ice_property comment = {.key = "comment"};

    self->if_not_exists = ice_parser_accept(parser, "IF NOT EXISTS");
    ICE_CHECK(parse_name(statement, parser, err));
    for (;;) {
        if (ice_parser_accept(parser, "LOCATION")) {
            ICE_CHECK(ice_parser_text(&self->location, parser, "a location in quotes", err));
        } else if (ice_parser_accept_any(parser, with)) {
            ICE_CHECK(ice_parse_properties(&self->properties, parser, true, err));
        } else if (ice_parser_accept(parser, "COMMENT")) {
            ICE_CHECK(ice_parser_text(&comment.value, parser, "a comment in quotes", err));
            ICE_CHECK_ALLOC(ICE_LIST_ADD(parser->arena, &self->properties, comment));
        } else {
            return ICE_OK;
        }
    }
}

static ice_status find_below_catalog(ice_place *out, ice_execution *run, ice_dotted_name name,
                                     ice_error *err)
{
    ICE_CHECK(ice_sql_find_namespace(out, run, name, err));
    return out->ident.space ? ICE_OK
                            : ice_error_set(err, ICE_INVALID,
                                            "%s is a catalog; name a namespace in it", out->text);
}

static ice_status run_create(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    const namespace_statement *self = (const namespace_statement *)statement;
    json_object *properties = json_object_new_object();
    const char *location = NULL;
    ice_place place;
    ice_status rc;

    ICE_TRY_ALLOC(properties);
    ICE_TRY(find_below_catalog(&place, run, self->name, err));
    for (size_t i = 0; i < self->properties.count; i++)
        ICE_TRY_ALLOC(ice_json_set_string(properties, self->properties.items[i].key,
                                          self->properties.items[i].value));
    if (self->location) {
        ICE_TRY(
            ice_catalog_resolve_folder(&location, &run->arena, place.catalog, self->location, err));
        ICE_TRY_ALLOC(ice_json_set_string(properties, "location", location));
    }
    rc = ice_catalog_create_namespace(place.catalog, place.ident.space, properties, err);
    if (rc == ICE_EXISTS && (self->if_not_exists || ice_sql_is_rerun(run)))
        rc = ICE_OK;
done:
    json_object_put(properties);
    return rc;
}

static ice_status parse_listing(ice_statement *statement, ice_parser *parser, ice_error *err)
{
    namespace_statement *self = (namespace_statement *)statement;

    if (ice_parser_accept(parser, "IN") || ice_parser_accept(parser, "FROM"))
        ICE_CHECK(parse_name(statement, parser, err));
    if (ice_parser_accept(parser, "LIKE") || parser->at->kind == ICE_TOKEN_STRING)
        return ice_parser_text(&self->pattern, parser, "a pattern in quotes", err);
    return ICE_OK;
}

/* `*` is any text and `.` any byte; case is ignored. */
static bool matches_alternative(const char *name, ice_slice pattern)
{
    const char *resume = NULL;
    size_t at = 0, star = 0;

    while (*name) {
        if (at < pattern.len && pattern.data[at] == '*') {
            star = ++at;
            resume = name;
        } else if (at < pattern.len && (pattern.data[at] == '.' ||
                                        tolower(pattern.data[at]) == tolower((uint8_t)*name))) {
            at++;
            name++;
        } else if (resume) {
            at = star;
            name = ++resume;
        } else {
            return false;
        }
    }
    while (at < pattern.len && pattern.data[at] == '*')
        at++;
    return at == pattern.len;
}

static bool matches(const char *name, const char *pattern)
{
    for (;;) {
        size_t len = strcspn(pattern, "|");
        if (matches_alternative(name, ice_text_trim((ice_slice){(const uint8_t *)pattern, len})))
            return true;
        if (!pattern[len])
            return false;
        pattern += len + 1;
    }
}

static ice_status list_names(ice_execution *run, const ice_statement *statement,
                             const char *columns, const ice_names *names, ice_error *err)
{
    const char *pattern = ((const namespace_statement *)statement)->pattern;

    ICE_CHECK(ice_listing_start(run, columns, err));
    for (size_t i = 0; i < names->count; i++) {
        if (!pattern || matches(names->items[i], pattern))
            ICE_CHECK(ice_listing_add_texts(run, &names->items[i], err));
    }
    return ICE_OK;
}

static ice_status show_catalogs(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    return list_names(run, statement, "catalog string", ice_config_catalogs(run->session->config),
                      err);
}

static ice_status show_namespaces(ice_execution *run, const ice_statement *statement,
                                  ice_error *err)
{
    ice_dotted_name name = ((const namespace_statement *)statement)->name;
    ice_names names = {0};
    ice_place place;
    ice_status rc;

    ICE_TRY(ice_sql_find_namespace(&place, run, name, err));
    ICE_TRY(ice_catalog_list_namespaces(&names, &run->arena, place.catalog,
                                        name.count ? place.ident.space : NULL, err));
    rc = list_names(run, statement, "namespace string", &names, err);
done:
    ICE_VEC_CLEAR(&names);
    return rc;
}

static ice_status show_tables(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    ice_names names = {0};
    ice_place place;
    ice_status rc;

    ICE_TRY(find_below_catalog(&place, run, ((const namespace_statement *)statement)->name, err));
    ICE_TRY(ice_catalog_list_tables(&names, &run->arena, place.catalog, place.ident.space, err));
    rc = list_names(run, statement, "tableName string", &names, err);
done:
    ICE_VEC_CLEAR(&names);
    return rc;
}

static ice_status show_current(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    ice_catalog *catalog = NULL;
    const char *space = NULL;

    (void)statement;
    ICE_CHECK(ice_sql_current(&catalog, &space, run, err));
    ICE_CHECK(ice_listing_start(run, "catalog string, namespace string", err));
    return ice_listing_add_texts(run, (const char *[]){ice_catalog_name(catalog), space}, err);
}

static ice_status describe(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    static const ice_property facts[] = {
        {"comment", "Comment"}, {"location", "Location"}, {"owner", "Owner"}};
    json_object *properties = NULL;
    ice_place place;
    ice_status rc;

    ICE_TRY(find_below_catalog(&place, run, ((const namespace_statement *)statement)->name, err));
    ICE_TRY(ice_catalog_load_namespace(&properties, place.catalog, place.ident.space, err));
    ICE_TRY(ice_listing_start(run, "info_name string, info_value string", err));
    ICE_TRY(ice_listing_add_texts(
        run, (const char *[]){"Catalog Name", ice_catalog_name(place.catalog)}, err));
    ICE_TRY(ice_listing_add_texts(run, (const char *[]){"Namespace Name", place.ident.space}, err));
    for (size_t i = 0; i < ICE_COUNT(facts); i++) {
        const char *value = ice_json_string(properties, facts[i].key);
        if (value)
            ICE_TRY(ice_listing_add_texts(run, (const char *[]){facts[i].value, value}, err));
    }
done:
    json_object_put(properties);
    return rc;
}

#define SIZE sizeof(namespace_statement)

const ice_statement_kind ice_namespace_statements[] = {
    {"USE", SIZE, parse_use, .run = run_use},
    {"CREATE NAMESPACE", SIZE, parse_create, run_create, .changes = true},
    {"CREATE DATABASE", SIZE, parse_create, run_create, .changes = true},
    {"CREATE SCHEMA", SIZE, parse_create, run_create, .changes = true},
    {"SHOW CATALOGS", SIZE, parse_listing, .run = show_catalogs},
    {"SHOW NAMESPACES", SIZE, parse_listing, .run = show_namespaces},
    {"SHOW DATABASES", SIZE, parse_listing, .run = show_namespaces},
    {"SHOW SCHEMAS", SIZE, parse_listing, .run = show_namespaces},
    {"SHOW TABLES", SIZE, parse_listing, .run = show_tables},
    {"SHOW CURRENT NAMESPACE", SIZE, .run = show_current},
    {"DESCRIBE NAMESPACE", SIZE, parse_name, .run = describe},
    {"DESCRIBE DATABASE", SIZE, parse_name, .run = describe},
    {"DESCRIBE SCHEMA", SIZE, parse_name, .run = describe},
    {"DESC NAMESPACE", SIZE, parse_name, .run = describe},
    {"DESC DATABASE", SIZE, parse_name, .run = describe},
    {"DESC SCHEMA", SIZE, parse_name, .run = describe},
    {0},
};
