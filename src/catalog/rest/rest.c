/* Iceberg's REST catalog, whose server applies changes and writes the metadata files. */
#include "catalog/rest/rest.h"

#include "base/uri.h"

static ice_status rest_open(ice_catalog *catalog, ice_error *err)
{
    ice_rest *rest = malloc(sizeof *rest);
    ICE_CHECK_ALLOC(catalog->state = rest);
    *rest = (ice_rest){.catalog = catalog,
                       .config_lock = PTHREAD_MUTEX_INITIALIZER,
                       .token_lock = PTHREAD_MUTEX_INITIALIZER,
                       .grants_lock = PTHREAD_MUTEX_INITIALIZER};
    return ice_rest_open(rest, err);
}

static void rest_close(ice_catalog *catalog)
{
    ice_rest *rest = catalog->state;

    for (size_t i = 0; i < rest->grants.entries.count; i++)
        json_object_put(rest->grants.entries.items[i].value);
    ice_map_clear(&rest->grants);
    free(rest->token);
    json_object_put(rest->defaults);
    json_object_put(rest->overrides);
    ice_http_free(rest->http);
    ice_aws_free(rest->aws);
    ice_arena_clear(&rest->arena);
    free(rest);
}

static ice_status put_namespace(ice_buf *out, ice_rest *rest, const char *space, ice_error *err)
{
    ICE_CHECK(ice_rest_configure(rest, err));
    const char *separator = ice_rest_setting(rest, "namespace-separator");
    for (;;) {
        size_t len = strcspn(space, ".");
        ice_http_escape(out, (ice_slice){(const uint8_t *)space, len}, false);
        if (!space[len])
            return ICE_OK;
        ice_buf_puts(out, separator ? separator : "%1F");
        space += len + 1;
    }
}

static ice_status namespace_path(ice_buf *out, ice_rest *rest, const char *space, const char *tail,
                                 ice_error *err)
{
    out->len = 0;
    ice_buf_puts(out, "/namespaces/");
    ICE_CHECK(put_namespace(out, rest, space, err));
    ice_buf_puts(out, tail);
    return ice_buf_check(out, err);
}

static ice_status table_path(ice_buf *out, ice_rest *rest, ice_ident table, ice_error *err)
{
    if (!strchr(table.name, '/')) /* which is escaped, as dots are not */
        ICE_CHECK(ice_catalog_check_folder_name(table.name, err));
    ICE_CHECK(namespace_path(out, rest, table.space, "/tables/", err));
    ice_http_escape(out, ice_slice_of(table.name), false);
    return ice_buf_check(out, err);
}

static ice_status reword(ice_status rc, ice_status from, ice_status to, const char *message,
                         ice_error *err)
{
    return rc == from ? ice_error_set(err, to, "%s", message) : rc;
}

/* An entry of a listing is a table's identifier, or a namespace's levels. */
static const char *entry_name(ice_arena *arena, json_object *entry)
{
    const char *table = ice_json_string(entry, "name");
    ice_buf name = {0};

    ice_buf_puts(&name, table ? table : "");
    for (size_t i = 0; i < ice_json_length(entry); i++) {
        const char *level = json_object_get_string(ice_json_at(entry, i));
        ice_buf_printf(&name, "%s%s", i ? "." : "", level ? level : "");
    }
    const char *text = ice_arena_text(arena, &name);
    ice_buf_clear(&name);
    return text;
}

/* `path` ends in `?` or `&`. */
static ice_status list_pages(ice_names *out, ice_arena *arena, ice_rest *rest, ice_buf *path,
                             const char *field, ice_error *err)
{
    size_t path_len = path->len;
    const char *token = "";
    json_object *page = NULL;
    ice_status rc;

    ICE_CHECK(ice_rest_configure(rest, err));
    const char *size = ice_rest_setting(rest, "rest-page-size");
    do {
        json_object_put(page);
        page = NULL;
        path->len = path_len;
        ice_http_add_parameter(path, 0, "pageToken", token);
        if (size)
            ice_http_add_parameter(path, '&', "pageSize", size);
        ICE_TRY(ice_runtime_check(rest->catalog->runtime, err));
        ICE_TRY(ice_rest_call(&page, rest, "GET", path, NULL, err));
        json_object *entries = ice_json_get(page, field);
        for (size_t i = 0; i < ice_json_length(entries); i++) {
            const char *name = entry_name(arena, ice_json_at(entries, i));
            ICE_TRY_ALLOC(name && (!*name || ICE_VEC_PUSH(out, name)));
        }
        const char *next = ice_json_string(page, "next-page-token");
        if (*token && ice_text_equal(next, token))
            ICE_FAIL(ICE_IO, "the server gave the same page twice");
        ICE_TRY_ALLOC(token = ice_arena_strdup(arena, next ? next : ""));
    } while (*token);
done:
    json_object_put(page);
    return reword(rc, ICE_NOT_FOUND, ICE_NOT_FOUND, "no such namespace", err);
}

static ice_status rest_list_namespaces(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                                       const char *parent, ice_error *err)
{
    ice_buf path = {0};
    ice_status rc;

    ice_buf_puts(&path, "/namespaces?");
    if (parent) {
        ice_buf_puts(&path, "parent=");
        ICE_TRY(put_namespace(&path, catalog->state, parent, err));
        ice_buf_putc(&path, '&');
    }
    rc = list_pages(out, arena, catalog->state, &path, "namespaces", err);
done:
    ice_buf_clear(&path);
    return rc;
}

static ice_status rest_list_tables(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                                   const char *space, ice_error *err)
{
    ice_buf path = {0};
    ice_status rc = namespace_path(&path, catalog->state, space, "/tables?", err);
    if (rc == ICE_OK)
        rc = list_pages(out, arena, catalog->state, &path, "identifiers", err);
    ice_buf_clear(&path);
    return rc;
}

static ice_status rest_load_namespace(json_object *into, ice_catalog *catalog, const char *space,
                                      ice_error *err)
{
    json_object *reply = NULL;
    ice_buf path = {0};
    ice_status rc;

    ICE_TRY(namespace_path(&path, catalog->state, space, "", err));
    ICE_TRY(ice_rest_call(&reply, catalog->state, "GET", &path, NULL, err));
    ICE_TRY_ALLOC(ice_catalog_copy_strings(into, ice_json_get(reply, "properties")));
done:
    json_object_put(reply);
    ice_buf_clear(&path);
    return reword(rc, ICE_NOT_FOUND, ICE_NOT_FOUND, "no such namespace", err);
}

static ice_status rest_create_namespace(ice_catalog *catalog, const char *space,
                                        json_object *properties, ice_error *err)
{
    json_object *body = json_object_new_object();
    json_object *levels = ice_json_array_at(body, "namespace");
    ice_buf path = {0};
    ice_status rc;

    for (size_t len; *space; space += len + (space[len] == '.')) {
        len = strcspn(space, ".");
        ICE_TRY_ALLOC(ice_json_push(levels, json_object_new_string_len(space, (int)len)));
    }
    ICE_TRY_ALLOC(ice_json_set(body, "properties", ice_json_copy(properties)));
    ice_buf_puts(&path, "/namespaces");
    rc = ice_rest_call(NULL, catalog->state, "POST", &path, body, err);
done:
    json_object_put(body);
    ice_buf_clear(&path);
    return reword(rc, ICE_CONFLICT, ICE_EXISTS, "the namespace already exists", err);
}

static ice_status rest_drop_namespace(ice_catalog *catalog, const char *space, ice_error *err)
{
    ice_buf path = {0};
    ice_status rc = namespace_path(&path, catalog->state, space, "", err);
    if (rc == ICE_OK)
        rc = ice_rest_call(NULL, catalog->state, "DELETE", &path, NULL, err);
    ice_buf_clear(&path);
    rc = reword(rc, ICE_NOT_FOUND, ICE_NOT_FOUND, "no such namespace", err);
    return reword(rc, ICE_CONFLICT, ICE_REFUSED, "the namespace is not empty", err);
}

static ice_status rest_drop_table(ice_catalog *catalog, ice_ident table, ice_error *err)
{
    ice_buf path = {0};
    ice_status rc = table_path(&path, catalog->state, table, err);

    ice_buf_puts(&path, "?purgeRequested=false");
    if (rc == ICE_OK)
        rc = ice_rest_call(NULL, catalog->state, "DELETE", &path, NULL, err);
    ice_buf_clear(&path);
    return reword(rc, ICE_NOT_FOUND, ICE_NOT_FOUND, "no such table", err);
}

/* Calls the table's own path or, with `tail`, one below its namespace, for a LoadTableResult. */
static ice_status fetch_table(json_object **out, ice_rest *rest, ice_ident table, const char *tail,
                              json_object *body, ice_error *err)
{
    ice_buf path = {0};
    ice_status rc;

    ICE_TRY(tail ? namespace_path(&path, rest, table.space, tail, err)
                 : table_path(&path, rest, table, err));
    ICE_TRY(ice_rest_call(out, rest, body ? "POST" : "GET", &path, body, err));
    if (table_path(&path, rest, table, err) != ICE_OK ||
        ice_rest_remember_grant(rest, ice_buf_text(&path), *out, err) != ICE_OK)
        ICE_FAIL(body ? ICE_UNKNOWN_OUTCOME : ICE_NO_MEMORY, "out of memory");
done:
    ice_buf_clear(&path);
    return tail ? reword(rc, ICE_CONFLICT, ICE_EXISTS, "a table or view has that name", err)
                : reword(rc, ICE_NOT_FOUND, ICE_NOT_FOUND, "no such table", err);
}

static ice_status read_state(ice_table_state *out, ice_catalog *catalog, json_object *result,
                             ice_error *err)
{
    const char *location = ice_json_string(result, "metadata-location");
    json_object *metadata = ice_json_get(result, "metadata");

    if (!location || !metadata)
        return ice_error_set(err, ICE_IO, "the server's answer lacks the table's metadata");
    out->storage = catalog->storage;
    ICE_CHECK_ALLOC(out->metadata_location = strdup(location));
    return ice_metadata_from_json(&out->meta, json_object_get(metadata), err);
}

static ice_status rest_load(ice_table_state *out, ice_catalog *catalog, ice_ident table,
                            ice_error *err)
{
    json_object *result = NULL;
    ice_status rc = fetch_table(&result, catalog->state, table, NULL, NULL, err);
    if (rc == ICE_OK)
        rc = read_state(out, catalog, result, err);
    json_object_put(result);
    return rc;
}

static ice_status rest_locate(const char **out, ice_arena *arena, ice_catalog *catalog,
                              ice_ident table, ice_error *err)
{
    ice_table_state state = {0};
    ice_status rc;

    ICE_TRY(rest_load(&state, catalog, table, err));
    ICE_TRY_ALLOC(*out = ice_arena_strdup(arena, state.metadata_location));
done:
    ice_table_state_clear(&state);
    return rc;
}

/* Staging a table commits nothing, and tells where the server would put it, with credentials. */
static ice_status rest_default_location(const char **out, ice_arena *arena, ice_catalog *catalog,
                                        ice_ident table, ice_error *err)
{
    static const char request[] =
        "{\"stage-create\": true, \"schema\": {\"type\": \"struct\", \"schema-id\": 0, \"fields\": "
        "[{\"id\": 1, \"name\": \"id\", \"type\": \"long\", \"required\": false}]}}";
    ice_rest *rest = catalog->state;
    json_object *body = NULL;
    json_object *staged = NULL;
    const char *location = NULL;
    ice_status rc;

    ICE_TRY(ice_rest_configure(rest, err));
    ICE_TRY(ice_json_parse(&body, ice_slice_of(request), err));
    ICE_TRY_ALLOC(ice_json_set_string(body, "name", table.name));
    if (fetch_table(&staged, rest, table, "/tables", body, NULL) == ICE_OK)
        location = ice_json_string(ice_json_get(staged, "metadata"), "location");
    if (location) {
        ICE_TRY_ALLOC(*out = ice_uri_trim(arena, location));
        goto done;
    }
    /* A warehouse is often a name, not a place. */
    const char *warehouse = ice_rest_setting(rest, "default-base-location");
    warehouse = warehouse ? warehouse : ice_rest_setting(rest, "warehouse");
    if (warehouse && !strstr(warehouse, ":/"))
        warehouse = NULL;
    rc = ice_catalog_warehouse_location(out, arena, catalog, table, warehouse, "", err);
done:
    json_object_put(staged);
    json_object_put(body);
    return rc;
}

/* Registering with `overwrite` takes no guard, so it could lose another writer's commit. */
static ice_status rest_register(ice_catalog *catalog, const ice_swap *swap, ice_error *err)
{
    json_object *body = json_object_new_object();
    json_object *result = NULL;
    ice_status rc;

    if (swap->expected)
        ICE_FAIL(ICE_UNSUPPORTED, "a REST catalog cannot point a table at another metadata file "
                                  "safely; register it under a new name");
    ICE_TRY_ALLOC(ice_json_set_string(body, "name", swap->table.name) &&
                  ice_json_set_string(body, "metadata-location", swap->location));
    rc = fetch_table(&result, catalog->state, swap->table, "/register", body, err);
done:
    json_object_put(result);
    json_object_put(body);
    return rc;
}

typedef struct {
    const ice_change *change;
    ice_table_state *found;
} change_search;

/* A snapshot's id or a new table's UUID proves that the change was ours. Without one, that the
 * refs and snapshots are as we asked is as good, whoever made them so. */
static bool shows_change(const ice_metadata *meta, const ice_change *change, bool needs_proof)
{
    bool any = false;
    bool all = true;

    for (size_t i = 0; i < ice_json_length(change->updates); i++) {
        json_object *update = ice_json_at(change->updates, i);
        const char *action = ice_json_string(update, "action");
        const char *name = ice_json_string(update, "ref-name");
        const ice_ref *ref = name ? ice_metadata_ref(meta, name) : NULL;
        json_object *ids = ice_json_get(update, "snapshot-ids");

        if (ice_text_equal(action, "assign-uuid"))
            return ice_text_equal(meta->uuid, ice_json_string(update, "uuid"));
        if (ice_text_equal(action, "add-snapshot"))
            return ice_metadata_snapshot(
                meta, ice_json_int(ice_json_get(update, "snapshot"), "snapshot-id", ICE_NONE));
        any = true;
        all &= ids || (name && (ref ? ref->snapshot_id : ICE_NONE) ==
                                   ice_json_int(update, "snapshot-id", ICE_NONE));
        for (size_t j = 0; j < ice_json_length(ids); j++)
            all &= !ice_metadata_snapshot(meta, json_object_get_int64(ice_json_at(ids, j)));
    }
    return any && all && !needs_proof;
}

static bool find_change(ice_catalog *catalog, ice_ident table, void *context, bool needs_proof)
{
    const change_search *search = context;

    ice_table_state_clear(search->found);
    return rest_load(search->found, catalog, table, NULL) == ICE_OK &&
           shows_change(search->found->meta, search->change, needs_proof);
}

static bool change_has_landed(ice_catalog *catalog, ice_ident table, void *context)
{
    return find_change(catalog, table, context, false);
}

static json_object *create_request(const ice_metadata *meta, const char *name)
{
    json_object *body = json_object_new_object();
    json_object *spec = ice_json_object_at(body, "partition-spec");
    json_object *properties = ice_json_object_at(body, "properties");
    char version[] = {(char)('0' + meta->format_version), '\0'};

    if (ice_json_set_string(body, "name", name) &&
        ice_json_set_string(body, "location", meta->location) &&
        ice_json_set(body, "schema", ice_json_copy(meta->schema->json)) &&
        ice_json_set_int(spec, "spec-id", meta->spec->id) &&
        ice_json_set(spec, "fields", ice_json_copy(meta->spec->fields_json)) && properties &&
        ice_catalog_copy_strings(properties, meta->properties) &&
        ice_json_set_string(properties, "format-version", version))
        return body;
    json_object_put(body);
    return NULL;
}

/* Some servers take a creating commit only for a table that was staged, and some cannot stage.
 * Those can still create an empty table outright, which sets *result. */
static ice_status prepare_creation(json_object **result, ice_catalog *catalog, ice_ident table,
                                   const ice_change *change, ice_error *err)
{
    ice_metadata *meta = NULL;
    json_object *body = NULL;
    json_object *staged = NULL;
    ice_status rc;

    ICE_TRY(ice_change_apply(&meta, NULL, NULL, change, err));
    body = create_request(meta, table.name);
    ICE_TRY_ALLOC(ice_json_set_bool(body, "stage-create", true));
    rc = fetch_table(&staged, catalog->state, table, "/tables", body, err);
    if (rc == ICE_UNKNOWN_OUTCOME)
        ICE_FAIL(ICE_IO, "%s", err ? err->message : "");
    if (rc == ICE_REFUSED && meta->snapshot_count == 0 && meta->sort_order->field_count == 0) {
        ICE_TRY_ALLOC(ice_json_set_bool(body, "stage-create", false));
        rc = fetch_table(result, catalog->state, table, "/tables", body, err);
    }
done:
    json_object_put(staged);
    json_object_put(body);
    ice_metadata_free(meta);
    return rc;
}

static json_object *array_or_empty(json_object *array)
{
    return array ? json_object_get(array) : json_object_new_array();
}

static ice_status rest_commit(ice_table_state *out, ice_catalog *catalog, ice_ident table,
                              const ice_table_state *base, const ice_change *change, ice_error *err)
{
    json_object *body = json_object_new_object();
    json_object *result = NULL;
    change_search search = {change, out};
    ice_buf path = {0};
    ice_status rc;

    ICE_TRY_ALLOC(ice_json_set(body, "requirements", array_or_empty(change->requirements)) &&
                  ice_json_set(body, "updates", array_or_empty(change->updates)));
    ICE_TRY(table_path(&path, catalog->state, table, err));
    if (!base)
        ICE_TRY(prepare_creation(&result, catalog, table, change, err));
    if (!result)
        rc = ice_rest_call(&result, catalog->state, "POST", &path, body, err);
    if (rc == ICE_OK && read_state(out, catalog, result, err) != ICE_OK)
        rc = ICE_UNKNOWN_OUTCOME;

    if (rc == ICE_UNKNOWN_OUTCOME)
        rc = ice_catalog_await_commit(catalog, table, change_has_landed, &search, err);
    else if (rc == ICE_CONFLICT && find_change(catalog, table, &search, true))
        rc = ICE_OK; /* a gateway repeated the request */
    else if (!base)
        rc = reword(rc, ICE_CONFLICT, ICE_EXISTS, "a table or view has that name", err);
done:
    ice_buf_clear(&path);
    json_object_put(result);
    json_object_put(body);
    return rc;
}

/* The entries of `meta`'s snapshot log for snapshots that `base` does not have. */
static size_t count_newly_logged(const ice_metadata *meta, const ice_metadata *base)
{
    const json_object *log = ice_json_get(meta->json, "snapshot-log");
    size_t count = 0;

    for (size_t i = 0; i < ice_json_length(log); i++)
        count += !ice_metadata_snapshot(base,
                                        ice_json_int(ice_json_at(log, i), "snapshot-id", ICE_NONE));
    return count;
}

static ice_status rest_publish(ice_catalog *catalog, ice_ident table, const ice_table_state *base,
                               const ice_metadata *meta, ice_error *err)
{
    ice_change change = {0};
    ice_table_state after = {0};
    ice_status rc;

    ICE_TRY(ice_rest_difference(&change, base->meta, meta, err));
    if (ice_json_length(change.updates) == 0)
        goto done;
    ICE_TRY(rest_commit(&after, catalog, table, base, &change, err));
    if (count_newly_logged(after.meta, base->meta) < count_newly_logged(meta, base->meta))
        ice_warn(catalog->runtime,
                 "%s.%s.%s: a REST catalog logs only the last snapshot of each update, so read "
                 "the others by id, not by time",
                 catalog->name, table.space, table.name);
done:
    ice_table_state_clear(&after);
    ice_change_clear(&change);
    return rc;
}

const ice_catalog_backend ice_rest_backend = {
    .type = "rest",
    .open = rest_open,
    .close = rest_close,
    .list_namespaces = rest_list_namespaces,
    .list_tables = rest_list_tables,
    .load_namespace = rest_load_namespace,
    .create_namespace = rest_create_namespace,
    .drop_namespace = rest_drop_namespace,
    .default_location = rest_default_location,
    .locate = rest_locate,
    .drop_table = rest_drop_table,
    .swap = rest_register,
    .publish = rest_publish,
    .load = rest_load,
    .commit = rest_commit,
    .vend = ice_rest_vend,
};
