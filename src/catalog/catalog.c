/* Opens catalogs, and wraps the back ends' calls that change no table. */
#include "catalog/internal.h"

#include <strings.h>

#include "base/uri.h"

enum {
    MAX_NAME_BYTES = 4096
};

static const struct {
    const ice_catalog_backend *backend;
    const char *java_type;
    const char *java_class;
    const char *uri_prefixes[3];
} kinds[] = {
    {&ice_sql_backend, "jdbc", ".JdbcCatalog", {"sqlite", "postgres", "jdbc:"}},
    {&ice_hadoop_backend, "hadoop", ".HadoopCatalog", {NULL}},
    {&ice_hive_backend, "hive", ".HiveCatalog", {"thrift:"}},
    {&ice_glue_backend, "glue", ".GlueCatalog", {NULL}},
    {&ice_rest_backend, "rest", ".RESTCatalog", {"http:", "https:"}},
};

const char *ice_catalog_setting(const ice_catalog *catalog, const char *key)
{
    return ice_config_catalog(catalog->config, catalog->name, key);
}

bool ice_catalog_copy_strings(json_object *into, json_object *from)
{
    ICE_JSON_EACH(member, from) {
        if (json_object_is_type(member.value, json_type_string) &&
            !ice_json_set_string(into, member.key, json_object_get_string(member.value)))
            return false;
    }
    return true;
}

static const ice_catalog_backend *find_backend(const char *type, const char *java_class,
                                               const char *uri)
{
    for (size_t i = 0; i < ICE_COUNT(kinds); i++) {
        const ice_catalog_backend *backend = kinds[i].backend;
        if (type && (!strcasecmp(type, backend->type) || !strcasecmp(type, kinds[i].java_type)))
            return backend;
        if (java_class && ice_ends_with(java_class, kinds[i].java_class))
            return backend;
        for (size_t j = 0; uri && j < ICE_COUNT(kinds[i].uri_prefixes); j++)
            if (kinds[i].uri_prefixes[j] && ice_starts_with(uri, kinds[i].uri_prefixes[j]))
                return backend;
    }
    return NULL;
}

static ice_status choose_backend(ice_catalog *catalog, ice_error *err)
{
    const char *type = ice_catalog_setting(catalog, "type");
    const char *impl = ice_catalog_setting(catalog, "catalog-impl");
    const char *uri = ice_catalog_setting(catalog, "uri");
    const char *plugin = ice_catalog_setting(catalog, "class");
    bool hive_by_default = strcmp(catalog->name, "spark_catalog") == 0 ||
                           (plugin && ice_starts_with(plugin, "org.apache.iceberg."));

    if (type || impl) {
        catalog->backend = find_backend(impl ? NULL : type, impl, NULL);
        if (!catalog->backend)
            return ice_error_set(err, ICE_UNSUPPORTED,
                                 "%s %.200s is not supported; use hive, glue, rest, hadoop or jdbc",
                                 impl ? "catalog-impl" : "type", impl ? impl : type);
        if (type && catalog->backend != find_backend(type, NULL, NULL))
            return ice_error_set(err, ICE_INVALID, "type and catalog-impl disagree; set only one");
        return ICE_OK;
    }
    catalog->backend = find_backend(NULL, NULL, uri);
    if (!catalog->backend && hive_by_default)
        catalog->backend = find_backend("hive", NULL, NULL);
    if (!catalog->backend)
        return ice_error_set(err, ICE_INVALID,
                             "its type is unknown; set spark.sql.catalog.%s.type to hive, glue, "
                             "rest, hadoop or jdbc",
                             catalog->name);
    return ICE_OK;
}

static ice_status catalog_error(ice_status status, const ice_catalog *catalog, ice_error *err)
{
    if (status != ICE_OK)
        ice_error_prefix(err, "catalog %s", catalog->name);
    return status;
}

ice_status ice_catalog_open(ice_catalog **out, ice_runtime *runtime, const ice_config *config,
                            const char *name, ice_error *err)
{
    const char *spelled = ice_config_find_catalog(config, name);
    ice_status rc;

    *out = NULL;
    if (!spelled)
        return ice_error_set(err, ICE_NOT_FOUND,
                             "no catalog is named %.200s; `icetow doctor` lists those that are set",
                             name);
    ice_catalog *catalog = calloc(1, sizeof *catalog);
    ICE_CHECK_ALLOC(catalog);
    *catalog = (ice_catalog){.runtime = runtime, .config = config, .name = spelled};

    ICE_TRY(choose_backend(catalog, err));
    ice_storage_settings settings = {.runtime = runtime,
                                     .config = config,
                                     .catalog = spelled,
                                     .vend = catalog->backend->vend,
                                     .vend_context = catalog};
    ICE_TRY(ice_storage_new(&catalog->storage, &settings, err));
    ICE_TRY(catalog->backend->open(catalog, err));
    *out = catalog;
    return ICE_OK;
done:
    catalog_error(rc, catalog, err);
    ice_catalog_free(catalog);
    return rc;
}

void ice_catalog_free(ice_catalog *catalog)
{
    if (!catalog)
        return;
    if (catalog->state)
        catalog->backend->close(catalog);
    ice_storage_free(catalog->storage);
    free(catalog);
}

const char *ice_catalog_name(const ice_catalog *catalog)
{
    return catalog->name;
}

const char *ice_catalog_type(const ice_catalog *catalog)
{
    return catalog->backend->type;
}

ice_storage *ice_catalog_storage(ice_catalog *catalog)
{
    return catalog->storage;
}

bool ice_catalog_fixes_locations(const ice_catalog *catalog)
{
    return catalog->backend->store != NULL;
}

void ice_table_state_clear(ice_table_state *state)
{
    free(state->metadata_location);
    ice_metadata_free(state->meta);
    *state = (ice_table_state){0};
}

static ice_status check_name(const char *name, ice_error *err)
{
    if (!name || !*name || strlen(name) > MAX_NAME_BYTES)
        return ice_error_set(err, ICE_INVALID, "a name must have 1 to %d bytes", MAX_NAME_BYTES);
    for (const char *c = name; *c; c++)
        if ((uint8_t)*c < ' ' || *c == '\x7f')
            return ice_error_set(err, ICE_INVALID, "a name cannot hold control characters");
    return ICE_OK;
}

static ice_status check_namespace(const ice_catalog *catalog, const char *space, ice_error *err)
{
    ICE_CHECK(check_name(space, err));
    if (space[0] == '.' || ice_ends_with(space, ".") || strstr(space, ".."))
        return ice_error_set(err, ICE_INVALID, "a namespace cannot have an empty level");
    if (catalog->backend->single_level && strchr(space, '.'))
        return ice_error_set(err, ICE_INVALID, "namespaces do not nest in a %s catalog",
                             catalog->backend->type);
    return ICE_OK;
}

ice_status ice_catalog_check_table(const ice_catalog *catalog, ice_ident table, ice_error *err)
{
    ICE_CHECK(check_namespace(catalog, table.space, err));
    return check_name(table.name, err);
}

ice_status ice_catalog_table_error(ice_status status, const ice_catalog *catalog, ice_ident table,
                                   ice_error *err)
{
    if (status != ICE_OK)
        ice_error_prefix(err, "%s.%.300s.%.300s", catalog->name, table.space ? table.space : "",
                         table.name ? table.name : "");
    return status;
}

static ice_status namespace_error(ice_status status, const ice_catalog *catalog, const char *space,
                                  ice_error *err)
{
    if (status != ICE_OK)
        ice_error_prefix(err, "%s.%.300s", catalog->name, space ? space : "");
    return status;
}

static void sort_distinct(ice_names *names)
{
    size_t kept = 0;
    ICE_VEC_SORT(names, ice_names_compare);
    for (size_t i = 0; i < names->count; i++)
        if (kept == 0 || strcmp(names->items[kept - 1], names->items[i]) != 0)
            names->items[kept++] = names->items[i];
    names->count = kept;
}

ice_status ice_catalog_list_namespaces(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                                       const char *parent, ice_error *err)
{
    json_object *properties = NULL;
    ice_status rc;

    if (parent && catalog->backend->single_level) {
        rc = ice_catalog_load_namespace(&properties, catalog, parent, err);
        json_object_put(properties);
        return rc;
    }
    if (parent)
        ICE_TRY(check_namespace(catalog, parent, err));
    ICE_TRY(catalog->backend->list_namespaces(out, arena, catalog, parent, err));
    sort_distinct(out);
done:
    return parent ? namespace_error(rc, catalog, parent, err) : catalog_error(rc, catalog, err);
}

ice_status ice_catalog_list_tables(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                                   const char *space, ice_error *err)
{
    ice_status rc;

    ICE_TRY(check_namespace(catalog, space, err));
    ICE_TRY(catalog->backend->list_tables(out, arena, catalog, space, err));
    sort_distinct(out);
done:
    return namespace_error(rc, catalog, space, err);
}

ice_status ice_catalog_load_namespace(json_object **out, ice_catalog *catalog, const char *space,
                                      ice_error *err)
{
    json_object *properties = NULL;
    ice_status rc;

    *out = NULL;
    ICE_TRY(check_namespace(catalog, space, err));
    ICE_TRY_ALLOC(properties = json_object_new_object());
    ICE_TRY(catalog->backend->load_namespace(properties, catalog, space, err));
    *out = json_object_get(properties);
done:
    json_object_put(properties);
    return namespace_error(rc, catalog, space, err);
}

ice_status ice_catalog_create_namespace(ice_catalog *catalog, const char *space,
                                        json_object *properties, ice_error *err)
{
    json_object *none = NULL;
    ice_status rc;

    ICE_TRY(check_namespace(catalog, space, err));
    if (!properties)
        ICE_TRY_ALLOC(properties = none = json_object_new_object());
    rc = catalog->backend->create_namespace(catalog, space, properties, err);
done:
    json_object_put(none);
    return namespace_error(rc, catalog, space, err);
}

ice_status ice_catalog_drop_namespace(ice_catalog *catalog, const char *space, ice_error *err)
{
    ice_status rc = check_namespace(catalog, space, err);
    if (rc == ICE_OK)
        rc = catalog->backend->drop_namespace(catalog, space, err);
    return namespace_error(rc, catalog, space, err);
}

ice_status ice_catalog_check_folder_name(const char *name, ice_error *err)
{
    if (strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return ice_error_set(err, ICE_INVALID, "\"%.300s\" cannot be a folder's name", name);
    return ICE_OK;
}

ice_status ice_catalog_resolve_folder(const char **out, ice_arena *arena,
                                      const ice_catalog *catalog, const char *folder,
                                      ice_error *err)
{
    const char *default_fs = ice_config_hadoop(catalog->config, catalog->name, "fs.defaultFS");

    if (folder[0] == '/' && default_fs && !ice_starts_with(default_fs, "file:"))
        ICE_CHECK_ALLOC(folder = ice_uri_join(arena, default_fs, folder + 1));
    else if (ice_uri_split(folder).scheme.len == 0)
        ICE_CHECK(ice_uri_from_user(&folder, arena, folder, err));
    ICE_CHECK_ALLOC(*out = ice_uri_trim(arena, folder));
    return ICE_OK;
}

ice_status ice_catalog_warehouse_location(const char **out, ice_arena *arena, ice_catalog *catalog,
                                          ice_ident table, const char *warehouse,
                                          const char *suffix, ice_error *err)
{
    json_object *properties = json_object_new_object();
    const char *folder;
    ice_status rc;

    ICE_TRY_ALLOC(properties);
    ICE_TRY(ice_catalog_check_folder_name(table.name, err));
    rc = catalog->backend->load_namespace(properties, catalog, table.space, err);
    if (rc != ICE_OK && rc != ICE_NOT_FOUND)
        goto done;

    folder = ice_json_string(properties, "location");
    if (folder && *folder) {
        ICE_TRY(ice_catalog_resolve_folder(&folder, arena, catalog, folder, err));
    } else if (warehouse) {
        ICE_TRY(ice_catalog_check_folder_name(table.space, err));
        ICE_TRY(ice_catalog_resolve_folder(&warehouse, arena, catalog, warehouse, err));
        char *name = ice_arena_printf(arena, "%s%s", table.space, suffix);
        ICE_TRY_ALLOC(name);
        for (size_t i = 0; table.space[i]; i++)
            if (name[i] == '.')
                name[i] = '/';
        ICE_TRY_ALLOC(folder = ice_uri_join(arena, warehouse, name));
    } else {
        ICE_FAIL(ICE_INVALID,
                 "there is no place for a new table; give --location, or set "
                 "spark.sql.catalog.%s.warehouse",
                 catalog->name);
    }
    ICE_TRY_ALLOC(*out = ice_uri_join(arena, folder, table.name));
done:
    json_object_put(properties);
    return rc;
}

ice_status ice_catalog_default_location(const char **out, ice_arena *arena, ice_catalog *catalog,
                                        ice_ident table, ice_error *err)
{
    ice_status rc = ice_catalog_check_table(catalog, table, err);
    if (rc == ICE_OK)
        rc = catalog->backend->default_location(out, arena, catalog, table, err);
    return ice_catalog_table_error(rc, catalog, table, err);
}

ice_status ice_catalog_locate(const char **out, ice_arena *arena, ice_catalog *catalog,
                              ice_ident table, ice_error *err)
{
    ice_status rc = ice_catalog_check_table(catalog, table, err);
    if (rc == ICE_OK)
        rc = catalog->backend->locate(out, arena, catalog, table, err);
    return ice_catalog_table_error(rc, catalog, table, err);
}

static ice_status load_through_pointer(ice_table_state *out, ice_catalog *catalog, ice_ident table,
                                       ice_error *err)
{
    ice_arena arena = {0};
    const char *location = NULL;
    ice_status rc;

    /* A writer that deletes old metadata may remove the file between our two steps. */
    do {
        const char *missing = location;
        ICE_TRY(catalog->backend->locate(&location, &arena, catalog, table, err));
        rc = ice_metadata_load(&out->meta, catalog->storage, location, err);
        if (ice_text_equal(location, missing))
            break;
    } while (rc == ICE_NO_FILE);
    ICE_TRY(rc);
    ICE_TRY_ALLOC(out->metadata_location = strdup(location));
    out->storage = catalog->storage;
done:
    ice_arena_clear(&arena);
    return rc;
}

ice_status ice_catalog_load(ice_table_state *out, ice_catalog *catalog, ice_ident table,
                            ice_error *err)
{
    ice_status rc = ice_catalog_check_table(catalog, table, err);

    *out = (ice_table_state){0};
    if (rc == ICE_OK)
        rc = catalog->backend->load ? catalog->backend->load(out, catalog, table, err)
                                    : load_through_pointer(out, catalog, table, err);
    if (rc != ICE_OK)
        ice_table_state_clear(out);
    return ice_catalog_table_error(rc, catalog, table, err);
}

ice_status ice_catalog_drop_table(ice_catalog *catalog, ice_ident table, ice_error *err)
{
    ice_status rc = ice_catalog_check_table(catalog, table, err);
    if (rc == ICE_OK)
        rc = catalog->backend->drop_table(catalog, table, err);
    return ice_catalog_table_error(rc, catalog, table, err);
}

ice_status ice_catalog_list_locks(ice_catalog_locks *out, ice_arena *arena, ice_catalog *catalog,
                                  ice_error *err)
{
    if (!catalog->backend->list_locks)
        return ICE_OK;
    return catalog_error(catalog->backend->list_locks(out, arena, catalog, err), catalog, err);
}

ice_status ice_catalog_release_lock(ice_catalog *catalog, int64_t id, ice_error *err)
{
    ice_status rc = catalog->backend->release_lock
                        ? catalog->backend->release_lock(catalog, id, err)
                        : ice_error_set(err, ICE_INVALID, "it takes no locks");
    return catalog_error(rc, catalog, err);
}
