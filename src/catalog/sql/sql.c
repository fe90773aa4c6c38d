/* The SQL catalog, in the tables that Iceberg's JDBC catalog and PyIceberg share. Every change is
 * one statement, and reading creates nothing. */
#include "catalog/sql/driver.h"

#include <pthread.h>

#define PARAMETERS(...)                                                                            \
    ((ice_strings){(const char *const[]){__VA_ARGS__},                                             \
                   sizeof((const char *const[]){__VA_ARGS__}) / sizeof(const char *)})
#define THIS_TABLE "catalog_name = $1 AND table_namespace = $2 AND table_name = $3"

typedef struct {
    const ice_sql_driver *driver;
    const char *uri;
    pthread_mutex_t lock; /* guards the rest */
    void *connection;
    bool unsettled; /* nothing that the database shows is trusted until it has settled */
    bool has_tables;
    bool has_type_column; /* the JDBC catalog's schema V1, which also holds views */
} sql_state;

typedef struct {
    const char *sql;
    const char *sql_with_type; /* for schema V1, if different */
    ice_strings parameters;
    bool changes;
} statement;

static const char *const create_tables[] = {
    "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties ("
    "catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL, "
    "property_key VARCHAR(255), property_value VARCHAR(1000), "
    "PRIMARY KEY (catalog_name, namespace, property_key))",

    "CREATE TABLE IF NOT EXISTS iceberg_tables ("
    "catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, "
    "table_name VARCHAR(255) NOT NULL, metadata_location VARCHAR(1000), "
    "previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5), "
    "PRIMARY KEY (catalog_name, table_namespace, table_name))",
};

static ice_status sql_open(ice_catalog *catalog, ice_error *err)
{
    const char *uri = ice_catalog_setting(catalog, "uri");
    const char *dialect = uri && ice_starts_with(uri, "jdbc:") ? uri + strlen("jdbc:") : uri;
    const ice_sql_driver *driver;

    if (dialect && ice_starts_with(dialect, "sqlite"))
        driver = &ice_sqlite_driver;
    else if (dialect && ice_starts_with(dialect, dialect == uri ? "postgres" : "postgresql:"))
        driver = &ice_postgres_driver;
    else
        return ice_error_set(err, uri ? ICE_UNSUPPORTED : ICE_INVALID,
                             "set spark.sql.catalog.%s.uri to a SQLite or PostgreSQL database",
                             catalog->name);
    sql_state *state = malloc(sizeof *state);
    ICE_CHECK_ALLOC(catalog->state = state);
    *state = (sql_state){.driver = driver, .uri = uri, .lock = PTHREAD_MUTEX_INITIALIZER};
    return ICE_OK;
}

static void disconnect(sql_state *state)
{
    if (state->connection)
        state->driver->disconnect(state->connection);
    state->connection = NULL;
}

static void sql_close(ice_catalog *catalog)
{
    disconnect(catalog->state);
    free(catalog->state);
}

static ice_status probe_schema(sql_state *state, ice_arena *arena, ice_error *err)
{
    ice_sql_result columns = {.arena = arena};
    ice_status rc = state->driver->run(&columns, state->connection, state->driver->columns_query,
                                       (ice_strings){0}, err);

    state->has_tables = rc == ICE_OK && columns.cells.count > 0;
    for (size_t i = 0; i < columns.cells.count; i++)
        state->has_type_column |= ice_text_equal(columns.cells.items[i], "iceberg_type");
    ICE_VEC_CLEAR(&columns.cells);
    return rc;
}

/* Connects and checks that the connection still works, since servers drop idle ones. */
static ice_status get_ready(const ice_catalog *catalog, ice_arena *arena, bool create,
                            ice_error *err)
{
    sql_state *state = catalog->state;

    if (state->connection && probe_schema(state, arena, NULL) != ICE_OK)
        disconnect(state);
    if (!state->connection) {
        state->has_tables = false;
        ICE_CHECK(state->driver->connect(&state->connection, catalog, state->uri, create, err));
        if (state->connection)
            ICE_CHECK(probe_schema(state, arena, err));
    }
    if (state->has_tables || !create)
        return ICE_OK;
    for (size_t i = 0; i < ICE_COUNT(create_tables); i++) {
        ice_sql_result none = {.arena = arena};
        ice_status rc =
            state->driver->run(&none, state->connection, create_tables[i], (ice_strings){0}, err);
        if (rc != ICE_EXISTS) /* another client made it at the same moment */
            ICE_CHECK(rc);
    }
    return probe_schema(state, arena, err);
}

static ice_status run(ice_sql_result *out, ice_catalog *catalog, statement todo, ice_error *err)
{
    sql_state *state = catalog->state;

    pthread_mutex_lock(&state->lock);
    ice_status rc = get_ready(catalog, out->arena, todo.changes, err);
    bool sent = rc == ICE_OK && state->has_tables;
    if (sent) {
        const char *sql =
            state->has_type_column && todo.sql_with_type ? todo.sql_with_type : todo.sql;
        rc = state->driver->run(out, state->connection, sql, todo.parameters, err);
        state->unsettled |= todo.changes && state->driver->settle;
    }
    if (rc == ICE_OK && state->unsettled) {
        state->unsettled = state->driver->settle(state->uri, err) != ICE_OK;
        rc = state->unsettled ? ICE_UNKNOWN_OUTCOME : ICE_OK;
    }
    if (rc == ICE_UNKNOWN_OUTCOME) {
        disconnect(state);
        rc = sent && todo.changes ? rc : ICE_IO;
        if (err)
            err->status = rc;
    }
    pthread_mutex_unlock(&state->lock);
    return rc;
}

static ice_status change(int64_t *changed, ice_catalog *catalog, statement todo, ice_error *err)
{
    ice_arena arena = {0};
    ice_sql_result result = {.arena = &arena};

    todo.changes = true;
    ice_status rc = run(&result, catalog, todo, err);
    *changed = result.changed;
    ice_arena_clear(&arena);
    return rc;
}

/* A statement whose condition, in schema V1, leaves views out. */
#define ON_TABLES(text)                                                                            \
    .sql = (text), .sql_with_type = text " AND (iceberg_type = 'TABLE' OR iceberg_type IS NULL)"

/* A namespace exists while it, or one below it, has properties or tables. */
static ice_status scan_namespaces(ice_names *children, bool *exists, ice_arena *arena,
                                  ice_catalog *catalog, const char *parent, ice_error *err)
{
    ice_sql_result all = {.arena = arena};
    size_t skip = parent ? strlen(parent) : 0;
    statement query = {
        .sql = "SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = $1 "
               "UNION SELECT table_namespace FROM iceberg_tables WHERE catalog_name = $1",
        .parameters = PARAMETERS(catalog->name)};
    ice_status rc;

    *exists = !parent;
    ICE_TRY(run(&all, catalog, query, err));
    for (size_t i = 0; i < all.cells.count; i++) {
        const char *name = all.cells.items[i];
        if (!name ||
            (parent && (!ice_starts_with(name, parent) || (name[skip] && name[skip] != '.'))))
            continue;
        *exists = true;
        if (children && name[skip]) {
            name = ice_arena_copy(arena, name, skip + 1 + strcspn(name + skip + 1, "."));
            ICE_TRY_ALLOC(name && ICE_VEC_PUSH(children, name));
        }
    }
done:
    ICE_VEC_CLEAR(&all.cells);
    return rc;
}

static ice_status sql_list_namespaces(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                                      const char *parent, ice_error *err)
{
    bool exists;
    ICE_CHECK(scan_namespaces(out, &exists, arena, catalog, parent, err));
    return exists ? ICE_OK : ice_error_set(err, ICE_NOT_FOUND, "no such namespace");
}

static ice_status sql_list_tables(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                                  const char *space, ice_error *err)
{
    ice_sql_result tables = {.arena = arena, .cells = *out};
    statement query = {ON_TABLES("SELECT table_name FROM iceberg_tables "
                                 "WHERE catalog_name = $1 AND table_namespace = $2 "
                                 "AND table_name IS NOT NULL"),
                       .parameters = PARAMETERS(catalog->name, space)};

    ice_status rc = run(&tables, catalog, query, err);
    bool found = tables.cells.count > out->count;
    *out = tables.cells;
    return rc != ICE_OK || found ? rc : sql_list_namespaces(NULL, arena, catalog, space, err);
}

static ice_status sql_load_namespace(json_object *into, ice_catalog *catalog, const char *space,
                                     ice_error *err)
{
    ice_arena arena = {0};
    ice_sql_result rows = {.arena = &arena};
    statement query = {
        .sql = "SELECT property_key, property_value FROM "
               "iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2",
        .parameters = PARAMETERS(catalog->name, space)};
    ice_status rc;

    ICE_TRY(run(&rows, catalog, query, err));
    if (rows.cells.count == 0)
        ICE_TRY(sql_list_namespaces(NULL, &arena, catalog, space, err));
    for (size_t i = 0; i + 1 < rows.cells.count; i += 2) {
        const char *key = rows.cells.items[i];
        if (key && rows.cells.items[i + 1] && strcmp(key, "exists") != 0)
            ICE_TRY_ALLOC(ice_json_set_string(into, key, rows.cells.items[i + 1]));
    }
done:
    ICE_VEC_CLEAR(&rows.cells);
    ice_arena_clear(&arena);
    return rc;
}

static ice_status sql_create_namespace(ice_catalog *catalog, const char *space,
                                       json_object *properties, ice_error *err)
{
    ice_arena arena = {0};
    ice_names values = {0};
    ice_buf sql = {0};
    int64_t changed;
    bool exists;
    ice_status rc;

    ICE_TRY(scan_namespaces(NULL, &exists, &arena, catalog, space, err));
    ice_buf_puts(&sql, "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, "
                       "property_key, property_value) VALUES ($1, $2, 'exists', 'true')");
    ICE_TRY_ALLOC(ICE_VEC_PUSH(&values, catalog->name) && ICE_VEC_PUSH(&values, space));
    ICE_JSON_EACH(member, properties) {
        if (strcmp(member.key, "exists") == 0)
            continue;
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&values, member.key) &&
                      ICE_VEC_PUSH(&values, json_object_get_string(member.value)));
        ice_buf_printf(&sql, ", ($1, $2, $%zu, $%zu)", values.count - 1, values.count);
    }
    ICE_TRY(ice_buf_check(&sql, err));

    statement insert = {.sql = ice_buf_text(&sql), .parameters = {values.items, values.count}};
    rc = exists ? ICE_EXISTS : change(&changed, catalog, insert, err);
    if (rc == ICE_EXISTS)
        ICE_FAIL(ICE_EXISTS, "the namespace already exists");
done:
    ice_buf_clear(&sql);
    ICE_VEC_CLEAR(&values);
    ice_arena_clear(&arena);
    return rc;
}

static ice_status sql_drop_namespace(ice_catalog *catalog, const char *space, ice_error *err)
{
    ice_arena arena = {0};
    ice_names children = {0};
    int64_t changed = 0;
    statement removal = {
        .sql =
            "DELETE FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2 "
            "AND NOT EXISTS (SELECT 1 FROM iceberg_tables "
            "WHERE catalog_name = $1 AND table_namespace = $2)",
        .parameters = PARAMETERS(catalog->name, space)};
    ice_status rc;

    ICE_TRY(sql_list_namespaces(&children, &arena, catalog, space, err));
    if (children.count == 0)
        ICE_TRY(change(&changed, catalog, removal, err));
    if (changed == 0)
        ICE_FAIL(ICE_REFUSED, "the namespace is not empty");
done:
    ICE_VEC_CLEAR(&children);
    ice_arena_clear(&arena);
    return rc;
}

static ice_status sql_default_location(const char **out, ice_arena *arena, ice_catalog *catalog,
                                       ice_ident table, ice_error *err)
{
    return ice_catalog_warehouse_location(out, arena, catalog, table,
                                          ice_catalog_setting(catalog, "warehouse"), "", err);
}

static ice_status sql_locate(const char **out, ice_arena *arena, ice_catalog *catalog,
                             ice_ident table, ice_error *err)
{
    ice_sql_result row = {.arena = arena};
    statement query = {ON_TABLES("SELECT metadata_location FROM iceberg_tables WHERE " THIS_TABLE),
                       .parameters = PARAMETERS(catalog->name, table.space, table.name)};
    ice_status rc;

    ICE_TRY(run(&row, catalog, query, err));
    if (row.cells.count == 0)
        ICE_FAIL(ICE_NOT_FOUND, "no such table");
    *out = row.cells.items[0];
    if (!*out)
        ICE_FAIL(ICE_CORRUPT, "its row in iceberg_tables has no metadata_location");
done:
    ICE_VEC_CLEAR(&row.cells);
    return rc;
}

static ice_status sql_drop_table(ice_catalog *catalog, ice_ident table, ice_error *err)
{
    int64_t changed;
    statement removal = {ON_TABLES("DELETE FROM iceberg_tables WHERE " THIS_TABLE),
                         .parameters = PARAMETERS(catalog->name, table.space, table.name)};

    ICE_CHECK(change(&changed, catalog, removal, err));
    return changed ? ICE_OK : ice_error_set(err, ICE_NOT_FOUND, "no such table");
}

static ice_status sql_swap(ice_catalog *catalog, const ice_swap *swap, ice_error *err)
{
    ice_ident table = swap->table;
    int64_t changed;

    if (swap->expected) {
        statement update = {ON_TABLES("UPDATE iceberg_tables SET metadata_location = $4, "
                                      "previous_metadata_location = $5 WHERE " THIS_TABLE
                                      " AND metadata_location = $5"),
                            .parameters = PARAMETERS(catalog->name, table.space, table.name,
                                                     swap->location, swap->expected)};
        ICE_CHECK(change(&changed, catalog, update, err));
        return changed ? ICE_OK
                       : ice_error_set(err, ICE_CONFLICT, "another writer committed first");
    }
    statement insert = {
        .sql = "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, "
               "metadata_location) VALUES ($1, $2, $3, $4)",
        .sql_with_type = "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, "
                         "metadata_location, iceberg_type) VALUES ($1, $2, $3, $4, 'TABLE')",
        .parameters = PARAMETERS(catalog->name, table.space, table.name, swap->location)};
    ice_status rc = change(&changed, catalog, insert, err);
    return rc == ICE_EXISTS ? ice_error_set(err, ICE_EXISTS, "a table or view has that name") : rc;
}

const ice_catalog_backend ice_sql_backend = {
    .type = "sql",
    .open = sql_open,
    .close = sql_close,
    .list_namespaces = sql_list_namespaces,
    .list_tables = sql_list_tables,
    .load_namespace = sql_load_namespace,
    .create_namespace = sql_create_namespace,
    .drop_namespace = sql_drop_namespace,
    .default_location = sql_default_location,
    .locate = sql_locate,
    .drop_table = sql_drop_table,
    .swap = sql_swap,
};
