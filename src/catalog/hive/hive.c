/* The Hive Metastore catalog.
 *
 * The metastore replaces a table's entry whole and unconditionally, so a commit takes the table's
 * lock, reads the entry again, compares the pointer, proves that the lock still holds, and only
 * then alters. Where all writers have turned locks off, the server does the comparing. A crash in
 * between leaves a lock, which `doctor` shows and releases. */
#include "base/uri.h"
#include "catalog/hive/entry.h"
#include "catalog/hive/lock.h"

enum {
    TABLES_PER_CALL = 200,
    LATE_CHECKS = 3,
    OWNER_IS_USER = 1,
};

static const ice_hive_method get_databases = {"get_all_databases", false, {ICE_IO}};
static const ice_hive_method get_database = {"get_database", false, {ICE_NOT_FOUND}};
static const ice_hive_method create_database = {"create_database", true, {ICE_EXISTS, ICE_INVALID}};
static const ice_hive_method drop_database = {"drop_database", true, {ICE_NOT_FOUND, ICE_REFUSED}};
static const ice_hive_method get_table_names = {"get_all_tables", false, {ICE_IO}};
static const ice_hive_method get_tables = {
    "get_table_objects_by_name_req", false, {ICE_IO, ICE_IO, ICE_NOT_FOUND}};
static const ice_hive_method get_table = {"get_table_req", false, {ICE_IO, ICE_NOT_FOUND}};
static const ice_hive_method create_table = {
    "create_table", true, {ICE_EXISTS, ICE_INVALID, ICE_IO, ICE_NOT_FOUND}};
static const ice_hive_method alter_table = {
    "alter_table_with_environment_context", true, {ICE_REFUSED}};
static const ice_hive_method remove_table = {"drop_table", true, {ICE_NOT_FOUND}};

static ice_status open_catalog(ice_catalog *catalog, ice_error *err)
{
    ICE_CHECK_ALLOC(catalog->state = calloc(1, sizeof(ice_hive_client)));
    return ice_hive_client_init(catalog->state, catalog, err);
}

static void close_catalog(ice_catalog *catalog)
{
    ice_hive_client_clear(catalog->state);
    free(catalog->state);
}

/* Hive 2 pastes names into its own SQL, and Hive 3 reads @a#b as database b of catalog a. */
static ice_status check_name(const char *name, ice_error *err)
{
    if (*name == '@' || strpbrk(name, "'\"\\"))
        return ice_error_set(err, ICE_INVALID,
                             "a name in a Hive Metastore cannot start with @, or hold a quote or "
                             "a backslash; use letters, digits and _");
    return ICE_OK;
}

static ice_status add_name(ice_names *out, ice_arena *arena, const char *name, ice_error *err)
{
    if (!name)
        return ice_error_set(err, ICE_IO, "the metastore sent a malformed listing");
    const char *copy = ice_arena_strdup(arena, name);
    ICE_CHECK_ALLOC(copy && ICE_VEC_PUSH(out, copy));
    return ICE_OK;
}

static ice_status list_namespaces(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                                  const char *parent, ice_error *err)
{
    ice_thrift *names = NULL;
    ice_hive_calls calls;
    ice_status rc;

    (void)parent;
    ice_hive_calls_init(&calls, catalog);
    ICE_TRY(ice_hive_call(&names, &calls, &get_databases, err));
    for (size_t i = 0; i < ice_thrift_count(names); i++)
        ICE_TRY(add_name(out, arena, ice_thrift_text(ice_thrift_at(names, i)), err));
done:
    ice_hive_calls_clear(&calls);
    return rc;
}

static ice_status fetch_database(ice_thrift **out, ice_hive_calls *calls, const char *space,
                                 ice_error *err)
{
    ICE_CHECK(check_name(space, err));
    ice_thrift_set_string(&calls->builder, calls->args, 1, space);
    ice_status rc = ice_hive_call(out, calls, &get_database, err);
    return rc == ICE_NOT_FOUND ? ice_error_set(err, rc, "no such namespace") : rc;
}

/* Appends the Iceberg tables among a page of `names`. */
static ice_status add_tables(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                             const char *space, const ice_thrift *names, size_t first,
                             ice_error *err)
{
    ice_thrift *result = NULL;
    ice_hive_calls calls;
    ice_status rc;

    ice_hive_calls_init(&calls, catalog);
    ice_thrift_builder *builder = &calls.builder;
    ice_thrift *request = ice_thrift_set_struct(builder, calls.args, 1);
    ice_thrift_set_string(builder, request, 1, space);
    ice_thrift *page =
        ice_thrift_set(builder, request, 2, ice_thrift_new_list(builder, ICE_THRIFT_STRING));
    for (size_t i = first; i < ICE_MIN(first + TABLES_PER_CALL, ice_thrift_count(names)); i++)
        ice_thrift_push(builder, page, ice_thrift_at(names, i));
    /* Hive 3 fails the whole call over one insert-only table, unless we claim to know them. */
    ice_thrift *capabilities = ice_thrift_set(builder, ice_thrift_set_struct(builder, request, 3),
                                              1, ice_thrift_new_list(builder, ICE_THRIFT_I32));
    ice_thrift_push(builder, capabilities, ice_thrift_new_int(builder, ICE_THRIFT_I32, 2));
    ICE_TRY(ice_hive_call(&result, &calls, &get_tables, err));

    const ice_thrift *entries = ice_thrift_get(result, 1);
    for (size_t i = 0; i < ice_thrift_count(entries); i++)
        if (ice_hive_entry_is_iceberg(ice_thrift_at(entries, i)))
            ICE_TRY(add_name(out, arena, ice_thrift_string(ice_thrift_at(entries, i), 1), err));
done:
    ice_hive_calls_clear(&calls);
    return rc;
}

static ice_status list_tables(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                              const char *space, ice_error *err)
{
    ice_thrift *database = NULL;
    ice_thrift *names = NULL;
    ice_hive_calls calls;
    ice_status rc;

    ice_hive_calls_init(&calls, catalog);
    ICE_TRY(fetch_database(&database, &calls, space, err));
    ice_thrift_set_string(&calls.builder, calls.args, 1, space);
    ICE_TRY(ice_hive_call(&names, &calls, &get_table_names, err));
    for (size_t first = 0; first < ice_thrift_count(names); first += TABLES_PER_CALL)
        ICE_TRY(add_tables(out, arena, catalog, space, names, first, err));
done:
    ice_hive_calls_clear(&calls);
    return rc;
}

static ice_status load_namespace(json_object *into, ice_catalog *catalog, const char *space,
                                 ice_error *err)
{
    ice_thrift *database = NULL;
    ice_hive_calls calls;
    ice_status rc;

    ice_hive_calls_init(&calls, catalog);
    ICE_TRY(fetch_database(&database, &calls, space, err));
    const char *comment = ice_thrift_string(database, 2);
    const char *location = ice_thrift_string(database, 3);
    ICE_TRY_ALLOC(ice_hive_get_parameters(into, ice_thrift_get(database, 4)) &&
                  (!comment || ice_json_set_string(into, "comment", comment)) &&
                  (!location || ice_json_set_string(into, "location", location)));
done:
    ice_hive_calls_clear(&calls);
    return rc;
}

/* The folder under which new namespaces go. */
static ice_status find_warehouse(const char **out, ice_hive_calls *calls, ice_catalog *catalog,
                                 ice_error *err)
{
    const char *own = ice_catalog_setting(catalog, "warehouse");
    const char *shared = ice_hadoop_text(&calls->client->settings, "hive.metastore.warehouse.dir");
    ice_thrift *database = NULL;

    /* The site files may describe another cluster than a catalog with its own address. */
    if (own || (shared && !ice_catalog_setting(catalog, "uri")))
        return ice_catalog_resolve_folder(out, &calls->arena, catalog, own ? own : shared, err);

    ice_status rc = fetch_database(&database, calls, "default", err);
    *out = ice_thrift_string(database, 3);
    return rc == ICE_NOT_FOUND || rc == ICE_DENIED ? ICE_OK : rc;
}

static ice_status default_location(const char **out, ice_arena *arena, ice_catalog *catalog,
                                   ice_ident table, ice_error *err)
{
    const char *warehouse = NULL;
    ice_hive_calls calls;
    ice_status rc;

    ice_hive_calls_init(&calls, catalog);
    ICE_TRY(check_name(table.name, err));
    ICE_TRY(find_warehouse(&warehouse, &calls, catalog, err));
    ICE_TRY(ice_catalog_warehouse_location(out, arena, catalog, table, warehouse, ".db", err));
done:
    ice_hive_calls_clear(&calls);
    return rc;
}

static ice_status create_namespace(ice_catalog *catalog, const char *space, json_object *properties,
                                   ice_error *err)
{
    const char *comment = ice_json_string(properties, "comment");
    const char *location = ice_json_string(properties, "location");
    const char *warehouse = NULL;
    json_object *parameters = ice_json_copy(properties);
    ice_hive_calls calls;
    ice_status rc;

    ice_hive_calls_init(&calls, catalog);
    ICE_TRY_ALLOC(parameters);
    ICE_TRY(check_name(space, err));
    if (!location)
        ICE_TRY(find_warehouse(&warehouse, &calls, catalog, err));
    if (warehouse) {
        const char *folder = ice_arena_printf(&calls.arena, "%s.db", space);
        ICE_TRY_ALLOC(folder && (location = ice_uri_join(&calls.arena, warehouse, folder)));
    }
    json_object_object_del(parameters, "comment");
    json_object_object_del(parameters, "location");

    ice_thrift *database = ice_thrift_set_struct(&calls.builder, calls.args, 1);
    ice_thrift_set_string(&calls.builder, database, 1, space);
    if (comment)
        ice_thrift_set_string(&calls.builder, database, 2, comment);
    if (location)
        ice_thrift_set_string(&calls.builder, database, 3, location);
    ice_hive_set_parameters(&calls.builder, database, 4, parameters);
    ice_thrift_set_string(&calls.builder, database, 6, calls.client->user.acting);
    ice_thrift_set_i32(&calls.builder, database, 7, OWNER_IS_USER);
    rc = ice_hive_call(NULL, &calls, &create_database, err);

    /* No data hangs on this, so a look settles it. */
    if (rc == ICE_UNKNOWN_OUTCOME) {
        rc = fetch_database(&database, &calls, space, NULL) == ICE_OK ? ICE_OK : ICE_IO;
        if (err)
            err->status = rc;
    }
done:
    json_object_put(parameters);
    ice_hive_calls_clear(&calls);
    return rc;
}

static ice_status drop_namespace(ice_catalog *catalog, const char *space, ice_error *err)
{
    ice_thrift *database = NULL;
    ice_hive_calls calls;
    ice_status rc;

    ice_hive_calls_init(&calls, catalog);
    ICE_TRY(fetch_database(&database, &calls, space, err));
    ice_thrift_set_string(&calls.builder, calls.args, 1, space);
    ice_thrift_set_bool(&calls.builder, calls.args, 2, false); /* keep the data */
    ice_thrift_set_bool(&calls.builder, calls.args, 3, false); /* don't cascade */
    rc = ice_hive_call(NULL, &calls, &drop_database, err);
done:
    ice_hive_calls_clear(&calls);
    return rc;
}

static ice_status fetch_entry(ice_thrift **out, const char **pointer, ice_hive_calls *calls,
                              ice_ident table, ice_error *err)
{
    ice_thrift *result = NULL;

    ICE_CHECK(check_name(table.space, err));
    ICE_CHECK(check_name(table.name, err));
    ice_thrift *request = ice_thrift_set_struct(&calls->builder, calls->args, 1);
    ice_thrift_set_string(&calls->builder, request, 1, table.space);
    ice_thrift_set_string(&calls->builder, request, 2, table.name);
    ice_status rc = ice_hive_call(&result, calls, &get_table, err);
    ICE_CHECK(rc == ICE_NOT_FOUND ? ice_error_set(err, rc, "no such table") : rc);
    *out = ice_thrift_get(result, 1);
    return ice_hive_entry_pointer(pointer, *out, err);
}

static ice_status locate(const char **out, ice_arena *arena, ice_catalog *catalog, ice_ident table,
                         ice_error *err)
{
    ice_thrift *entry = NULL;
    const char *pointer = NULL;
    ice_hive_calls calls;
    ice_status rc;

    ice_hive_calls_init(&calls, catalog);
    ICE_TRY(fetch_entry(&entry, &pointer, &calls, table, err));
    ICE_TRY_ALLOC(*out = ice_arena_strdup(arena, pointer));
done:
    ice_hive_calls_clear(&calls);
    return rc;
}

static ice_status drop_table(ice_catalog *catalog, ice_ident table, ice_error *err)
{
    ice_thrift *entry = NULL;
    const char *pointer = NULL;
    ice_hive_calls calls;
    ice_status rc;

    ice_hive_calls_init(&calls, catalog);
    ICE_TRY(fetch_entry(&entry, &pointer, &calls, table, err));
    ice_thrift_set_string(&calls.builder, calls.args, 1, table.space);
    ice_thrift_set_string(&calls.builder, calls.args, 2, table.name);
    ice_thrift_set_bool(&calls.builder, calls.args, 3, false); /* keep the data */
    rc = ice_hive_call(NULL, &calls, &remove_table, err);
done:
    ice_hive_calls_clear(&calls);
    return rc;
}

/* The entry that the swap may replace; NULL for a new table. */
static ice_status fetch_expected(ice_thrift **out, ice_hive_calls *calls, const ice_swap *swap,
                                 ice_error *err)
{
    const char *pointer = NULL;
    ice_status rc = fetch_entry(out, &pointer, calls, swap->table, err);

    if (!swap->expected && (rc == ICE_OK || (rc == ICE_UNSUPPORTED && *out)))
        return ice_error_set(err, ICE_EXISTS, "the table already exists");
    if (rc == ICE_NOT_FOUND)
        return swap->expected ? ice_error_set(err, ICE_CONFLICT, "the table has been dropped")
                              : ICE_OK;
    ICE_CHECK(rc);
    if (!ice_text_equal(pointer, swap->expected))
        return ice_error_set(err, ICE_CONFLICT, "another writer committed first");
    return ICE_OK;
}

static ice_status send_entry(ice_hive_calls *calls, const ice_swap *swap, ice_thrift *entry,
                             bool conditional, ice_error *err)
{
    ice_thrift_builder *builder = &calls->builder;
    if (!swap->expected) {
        ice_thrift_set(builder, calls->args, 1, entry);
        return ice_hive_call(NULL, calls, &create_table, err);
    }

    const char *const pairs[] = {"DO_NOT_UPDATE_STATS",      "true",
                                 "expected_parameter_key",   "metadata_location",
                                 "expected_parameter_value", swap->expected};
    ice_thrift_set_string(builder, calls->args, 1, swap->table.space);
    ice_thrift_set_string(builder, calls->args, 2, swap->table.name);
    ice_thrift_set(builder, calls->args, 3, entry);
    ice_thrift *context =
        ice_thrift_set(builder, ice_thrift_set_struct(builder, calls->args, 4), 1,
                       ice_thrift_new_map(builder, ICE_THRIFT_STRING, ICE_THRIFT_STRING));
    for (size_t i = 0; i < (conditional ? ICE_COUNT(pairs) : 2); i++)
        ice_thrift_push(builder, context, ice_thrift_new_bytes(builder, ice_slice_of(pairs[i])));
    return ice_hive_call(NULL, calls, &alter_table, err);
}

/* The server retries calls by itself, and can then trip over its own first attempt. */
static ice_status unless_ours(ice_catalog *catalog, const ice_swap *swap, ice_status refusal)
{
    ice_table_state now = {0};
    ice_status rc = ice_catalog_load(&now, catalog, swap->table, NULL);

    if (rc == ICE_OK)
        rc = ice_uri_same(now.metadata_location, swap->location) ||
                     ice_metadata_logs_file(now.meta, swap->location)
                 ? ICE_UNKNOWN_OUTCOME
                 : refusal;
    else
        rc = rc == ICE_NOT_FOUND || rc == ICE_UNSUPPORTED ? refusal : ICE_UNKNOWN_OUTCOME;
    ice_table_state_clear(&now);
    return rc;
}

/* An alter that lands after the lock has gone could undo the next writer's, so it gets time. */
static bool lands_late(ice_hive_calls *calls, const ice_swap *swap)
{
    for (int check = 0; check < LATE_CHECKS; check++) {
        ice_thrift *entry = NULL;
        const char *pointer = NULL;
        ice_status rc = fetch_entry(&entry, &pointer, calls, swap->table, NULL);
        if (ice_text_equal(pointer, swap->location))
            return true;
        if (rc == ICE_IO ||
            ice_runtime_backoff(calls->client->settings.runtime, check, 500, 2000, NULL) != ICE_OK)
            break;
    }
    return false;
}

static ice_status swap_pointer(ice_catalog *catalog, const ice_swap *swap, ice_error *err)
{
    ice_thrift *entry = NULL;
    ice_hive_calls calls;
    ice_error failure;
    int64_t lock = 0;
    bool locked = false;
    ice_status rc;

    ice_hive_calls_init(&calls, catalog);
    ICE_TRY(check_name(swap->table.space, err));
    ICE_TRY(check_name(swap->table.name, err));
    if (ice_metadata_property_bool(
            swap->base ? swap->base : swap->meta, "engine.hive.lock-enabled",
            !ice_hadoop_is(&calls.client->settings, "iceberg.engine.hive.lock-enabled", "false"))) {
        ICE_TRY(ice_hive_lock(&lock, &calls, swap->table, err));
        locked = true;
    }
    ICE_TRY(fetch_expected(&entry, &calls, swap, err));
    ICE_TRY(ice_hive_entry_update(&entry, &calls, swap, err));
    if (locked)
        ICE_TRY(ice_hive_lock_renew(&calls, lock, err));

    rc = send_entry(&calls, swap, entry, !locked, &failure);
    if (rc == ICE_EXISTS || (rc != ICE_OK && strstr(failure.message, "table has been modified")))
        rc = unless_ours(catalog, swap, swap->expected ? ICE_CONFLICT : ICE_EXISTS);
    if (rc == ICE_UNKNOWN_OUTCOME && locked && lands_late(&calls, swap))
        rc = ICE_OK;
    if (rc != ICE_OK)
        ice_error_format(err, rc, "%s", failure.message);
done:
    if (locked)
        ice_hive_unlock(&calls, lock);
    ice_hive_calls_clear(&calls);
    return rc;
}

const ice_catalog_backend ice_hive_backend = {
    .type = "hive",
    .single_level = true,
    .open = open_catalog,
    .close = close_catalog,
    .list_namespaces = list_namespaces,
    .list_tables = list_tables,
    .load_namespace = load_namespace,
    .create_namespace = create_namespace,
    .drop_namespace = drop_namespace,
    .default_location = default_location,
    .locate = locate,
    .drop_table = drop_table,
    .swap = swap_pointer,
    .list_locks = ice_hive_list_locks,
    .release_lock = ice_hive_release_lock,
};
