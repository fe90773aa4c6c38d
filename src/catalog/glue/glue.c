/* AWS Glue. A commit reads the entry, compares its pointer and updates that version of it. */
#include "catalog/glue/table_input.h"

#include <strings.h>

#include "net/aws/aws.h"

typedef struct {
    ice_aws *aws;
    ice_http *http;
    ice_aws_endpoint endpoint;
    ice_arena arena;
} glue_state;

typedef struct {
    const glue_state *state;
    const char *region;
    const char *operation;
    bool changes;
    json_object *body; /* of the last reply */
    ice_aws_exception error;
    bool renewed;
} exchange;

static ice_status glue_open(ice_catalog *catalog, ice_error *err)
{
    glue_state *state = calloc(1, sizeof *state);
    ice_aws_options options = {.runtime = catalog->runtime,
                               .config = catalog->config,
                               .catalog = catalog->name,
                               .service = "glue"};

    ICE_CHECK_ALLOC(catalog->state = state);
    ICE_CHECK(ice_aws_new(&state->aws, &options, err));
    ICE_CHECK(ice_aws_find_endpoint(&state->endpoint, &state->arena, state->aws, "glue", err));
    return ice_aws_new_http(&state->http, state->aws, err);
}

static void glue_close(ice_catalog *catalog)
{
    glue_state *state = catalog->state;
    ice_http_free(state->http);
    ice_aws_free(state->aws);
    ice_arena_clear(&state->arena);
    free(state);
}

static ice_status sign(ice_buf *headers, void *context, const ice_http_request *request,
                       ice_error *err)
{
    const exchange *call = context;
    return ice_aws_sign(headers, call->state->aws, request,
                        (ice_aws_scope){.region = call->region, .service = "glue"}, err);
}

static bool failed_with(const exchange *call, const char *exception)
{
    return strcmp(call->error.name, exception) == 0;
}

/* Some calls have no result, and may answer with no body. */
static bool succeeded(const exchange *call, const ice_http_response *reply)
{
    return reply->status == 200 && !*call->error.name &&
           (json_object_is_type(call->body, json_type_object) ||
            (call->changes && reply->body.len == 0));
}

static bool is_ambiguous(const exchange *call, int status)
{
    return status >= 500 || status == 408 || status / 100 == 2 ||
           failed_with(call, "InternalServiceException") ||
           failed_with(call, "OperationTimeoutException") ||
           ice_starts_with(call->error.name, "RequestTimeout") ||
           ice_starts_with(call->error.name, "FederationSource"); /* another catalog has acted */
}

/* Also parses the reply. A change is repeated only after a refusal that proves it undone. */
static bool should_retry(void *context, const ice_http_response *reply)
{
    exchange *call = context;

    json_object_put(call->body);
    if (ice_json_parse(&call->body, ice_buf_slice(&reply->body), NULL) != ICE_OK)
        call->body = NULL;
    call->error = ice_aws_json_error(reply, call->body);
    if (succeeded(call, reply))
        return false;
    if (!call->renewed && ice_aws_recover(call->state->aws, call->error.name, reply))
        return call->renewed = true;
    if (reply->status == 429 || ice_aws_is_throttling(call->error.name) ||
        failed_with(call, "ResourceNotReadyException"))
        return true;
    /* Only for an update does this mean that the table has moved on. */
    if (failed_with(call, "ConcurrentModificationException"))
        return strcmp(call->operation, "UpdateTable") != 0;
    bool is_page = reply->status == 200 && reply->body.len && reply->body.data[0] == '<';
    return !call->changes && is_ambiguous(call, reply->status) && !is_page &&
           !failed_with(call, "FederationSourceException");
}

static void blame_endpoint(const glue_state *state, ice_error *err)
{
    ice_error_append(err, "; check %s",
                     state->endpoint.setting ? state->endpoint.setting : "the catalog's region");
}

static ice_status judge(const exchange *call, const ice_http_response *reply, ice_error *err)
{
    static const struct {
        const char *start;
        ice_status status;
    } errors[] = {
        {"EntityNotFound", ICE_NOT_FOUND},
        {"AlreadyExists", ICE_EXISTS},
        {"ConcurrentModification", ICE_CONFLICT},
        {"VersionMismatch", ICE_CONFLICT},
        {"AccessDenied", ICE_DENIED},
        {"UnrecognizedClient", ICE_DENIED},
        {"InvalidSignature", ICE_DENIED},
        {"ExpiredToken", ICE_DENIED},
    };
    int status = reply->status;
    ice_status rc = status == 401 || status == 403 ? ICE_DENIED : ICE_IO;

    if (succeeded(call, reply))
        return ICE_OK;
    for (size_t i = 0; i < ICE_COUNT(errors); i++)
        if (ice_starts_with(call->error.name, errors[i].start))
            rc = errors[i].status;
    if (call->changes && is_ambiguous(call, status))
        rc = ICE_UNKNOWN_OUTCOME;
    if (!*call->error.name) {
        ice_error_format(err, rc, "HTTP %d, and not an answer of Glue's", status);
        blame_endpoint(call->state, err);
        return rc;
    }
    const char *message = ice_json_string(call->body, "Message");
    ice_error_format(err, rc, "Glue answered %d", status);
    ice_http_quote(err, call->error.name, (ice_strings){0});
    ice_aws_explain(err, call->state->aws,
                    message ? message : ice_json_string(call->body, "message"));
    if (failed_with(call, "ResourceNumberLimitExceededException") &&
        strcmp(call->operation, "UpdateTable") == 0)
        ice_error_append(err,
                         "; delete old versions of tables in Glue, and keep glue.skip-archive on");
    return rc;
}

/* Takes over `input`, which is NULL if memory ran out. `out` is NULL for a call that changes. */
static ice_status invoke(json_object **out, const ice_catalog *catalog, const char *operation,
                         json_object *input, ice_error *err)
{
    const glue_state *state = catalog->state;
    const char *account = ice_catalog_setting(catalog, "glue.id");
    exchange call = {.state = state, .operation = operation, .changes = !out};
    ice_http_response reply = {0};
    ice_buf url = {0};
    ice_buf headers = {0};
    ice_status rc;

    ICE_TRY_ALLOC(input && (!account || ice_json_get(input, "CatalogId") ||
                            ice_json_set_string(input, "CatalogId", account)));
    ICE_TRY(ice_aws_require_region(&call.region, state->aws, err));
    ice_buf_puts(&url, state->endpoint.url ? state->endpoint.url : "https://");
    if (!state->endpoint.url)
        ice_aws_put_host(&url, state->aws, "glue", call.region);
    ice_buf_putc(&url, '/');
    ice_http_add_header(&headers, "Content-Type", "application/x-amz-json-1.1");
    ice_http_add_header(&headers, "X-Amz-Target", "AWSGlue.%s", operation);
    const char *body = ice_json_text(input);
    ICE_TRY_ALLOC(body && !url.failed && !headers.failed);

    ice_http_request request = {.method = "POST",
                                .url = ice_buf_text(&url),
                                .headers = ice_buf_slice(&headers),
                                .body = ice_slice_of(body),
                                .idempotent = !call.changes,
                                .sign = sign,
                                .retry = should_retry,
                                .context = &call};
    rc = ice_http_send(&reply, state->http, &request, err);
    if (rc != ICE_OK && call.changes && reply.maybe_sent)
        ICE_FAIL(ICE_UNKNOWN_OUTCOME, "Glue's answer was lost: %s", err ? err->message : "");
    if (rc == ICE_IO)
        blame_endpoint(state, err);
    ICE_TRY(rc);
    ICE_TRY(judge(&call, &reply, err));
    if (out)
        *out = json_object_get(call.body);
done:
    json_object_put(call.body);
    json_object_put(input);
    ice_http_response_clear(&reply);
    ice_buf_clear(&headers);
    ice_buf_clear(&url);
    return rc;
}

/* An object of up to two strings; NULL keys and values are left out. */
static json_object *input_of(const char *key, const char *value, const char *other_key,
                             const char *other_value)
{
    json_object *input = json_object_new_object();
    if ((!value || ice_json_set_string(input, key, value)) &&
        (!other_value || ice_json_set_string(input, other_key, other_value)))
        return input;
    json_object_put(input);
    return NULL;
}

static bool is_iceberg(const json_object *table)
{
    const char *type = ice_json_string(ice_json_get(table, "Parameters"), "table_type");
    return type && strcasecmp(type, "iceberg") == 0;
}

/* The names of the databases or, if `space` is given, of its tables. */
static ice_status list_names(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                             const char *space, bool only_iceberg, ice_error *err)
{
    const char *field = space ? "TableList" : "DatabaseList";
    const char *token = NULL;
    json_object *page = NULL;
    ice_status rc;

    do {
        json_object_put(page);
        page = NULL;
        ICE_TRY(ice_runtime_check(catalog->runtime, err));
        ICE_TRY(invoke(&page, catalog, space ? "GetTables" : "GetDatabases",
                       input_of("DatabaseName", space, "NextToken", token), err));
        json_object *entries = ice_json_get(page, field);
        for (size_t i = 0; i < ice_json_length(entries); i++) {
            const char *name = ice_json_string(ice_json_at(entries, i), "Name");
            if (name && (!only_iceberg || is_iceberg(ice_json_at(entries, i))))
                ICE_TRY_ALLOC((name = ice_arena_strdup(arena, name)) && ICE_VEC_PUSH(out, name));
        }
        const char *next = ice_json_string(page, "NextToken");
        if (token && ice_text_equal(next, token))
            ICE_FAIL(ICE_IO, "Glue gave the same page twice");
        token = NULL;
        if (next && *next)
            ICE_TRY_ALLOC(token = ice_arena_strdup(arena, next));
    } while (token);
done:
    json_object_put(page);
    return rc == ICE_NOT_FOUND ? ice_error_set(err, ICE_NOT_FOUND, "no such namespace") : rc;
}

static ice_status glue_list_namespaces(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                                       const char *parent, ice_error *err)
{
    (void)parent;
    return list_names(out, arena, catalog, NULL, false, err);
}

static ice_status glue_list_tables(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                                   const char *space, ice_error *err)
{
    return list_names(out, arena, catalog, space, true, err);
}

static const struct {
    const char *property;
    const char *field;
} database_fields[] = {{"location", "LocationUri"}, {"comment", "Description"}};

static ice_status glue_load_namespace(json_object *into, ice_catalog *catalog, const char *space,
                                      ice_error *err)
{
    json_object *reply = NULL;
    ice_status rc =
        invoke(&reply, catalog, "GetDatabase", input_of("Name", space, NULL, NULL), err);

    if (rc == ICE_NOT_FOUND)
        ICE_FAIL(ICE_NOT_FOUND, "no such namespace");
    ICE_TRY(rc);
    json_object *database = ice_json_get(reply, "Database");
    ICE_TRY_ALLOC(ice_catalog_copy_strings(into, ice_json_get(database, "Parameters")));
    for (size_t i = 0; i < ICE_COUNT(database_fields); i++) {
        const char *value = ice_json_string(database, database_fields[i].field);
        ICE_TRY_ALLOC(!value || ice_json_set_string(into, database_fields[i].property, value));
    }
done:
    json_object_put(reply);
    return rc;
}

static ice_status check_new_name(const ice_catalog *catalog, const char *name, ice_error *err)
{
    const glue_state *state = catalog->state;

    if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] &&
        !ice_aws_flag(state->aws, "glue.skip-name-validation", NULL, false))
        return ice_error_set(err, ICE_INVALID,
                             "Athena and Spark can use a name in Glue only if it is all a-z, 0-9 "
                             "and _; choose another, or set glue.skip-name-validation");
    return ICE_OK;
}

static ice_status glue_create_namespace(ice_catalog *catalog, const char *space,
                                        json_object *properties, ice_error *err)
{
    ICE_CHECK(check_new_name(catalog, space, err));
    json_object *input = json_object_new_object();
    json_object *database = ice_json_object_at(input, "DatabaseInput");
    json_object *parameters = ice_json_object_at(database, "Parameters");
    bool ok = ice_json_set_string(database, "Name", space) && parameters &&
              ice_catalog_copy_strings(parameters, properties);

    for (size_t i = 0; ok && i < ICE_COUNT(database_fields); i++) {
        const char *value = ice_json_string(properties, database_fields[i].property);
        if (value && *value) /* Glue refuses an empty location */
            ok = strcmp(database_fields[i].field, "Description") == 0
                     ? ice_glue_set_description(database, value)
                     : ice_json_set_string(database, database_fields[i].field, value);
        json_object_object_del(parameters, database_fields[i].property);
    }
    if (!ok)
        json_object_put(input);
    return invoke(NULL, catalog, "CreateDatabase", ok ? input : NULL, err);
}

/* Glue would drop the tables too. */
static ice_status glue_drop_namespace(ice_catalog *catalog, const char *space, ice_error *err)
{
    ice_arena arena = {0};
    ice_names tables = {0};
    ice_status rc;

    ICE_TRY(list_names(&tables, &arena, catalog, space, false, err));
    if (tables.count)
        ICE_FAIL(ICE_REFUSED, "the namespace is not empty: it holds %s", tables.items[0]);
    rc = invoke(NULL, catalog, "DeleteDatabase", input_of("Name", space, NULL, NULL), err);
done:
    ICE_VEC_CLEAR(&tables);
    ice_arena_clear(&arena);
    return rc;
}

static ice_status glue_default_location(const char **out, ice_arena *arena, ice_catalog *catalog,
                                        ice_ident table, ice_error *err)
{
    ICE_CHECK(check_new_name(catalog, table.name, err));
    return ice_catalog_warehouse_location(out, arena, catalog, table,
                                          ice_catalog_setting(catalog, "warehouse"), ".db", err);
}

/* A request's first fields. `account` may be NULL. */
static json_object *database_input(const char *account, const char *space)
{
    return input_of("CatalogId", account, "DatabaseName", space);
}

/* The caller puts *out; *pointer lies within it. */
static ice_status get_table(json_object **out, const char **pointer, ice_catalog *catalog,
                            const char *account, ice_ident table, ice_error *err)
{
    json_object *input = database_input(account, table.space);
    json_object *reply = NULL;
    ice_status rc = ice_json_set_string(input, "Name", table.name)
                        ? invoke(&reply, catalog, "GetTable", json_object_get(input), err)
                        : ice_error_no_memory(err);

    json_object_put(input);
    *out = json_object_get(ice_json_get(reply, "Table"));
    *pointer = ice_json_string(ice_json_get(*out, "Parameters"), "metadata_location");
    json_object_put(reply);
    if (rc == ICE_NOT_FOUND)
        return ice_error_set(err, ICE_NOT_FOUND, "no such table");
    if (rc == ICE_OK && !*out)
        return ice_error_set(err, ICE_IO, "Glue's answer lacks the table");
    if (rc == ICE_OK && (!is_iceberg(*out) || !*pointer))
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "not an Iceberg table: its entry in Glue lacks table_type=ICEBERG or "
                             "metadata_location");
    return rc;
}

static ice_status glue_locate(const char **out, ice_arena *arena, ice_catalog *catalog,
                              ice_ident table, ice_error *err)
{
    json_object *entry;
    const char *pointer;
    ice_status rc;

    ICE_TRY(get_table(&entry, &pointer, catalog, NULL, table, err));
    ICE_TRY_ALLOC(*out = ice_arena_strdup(arena, pointer));
done:
    json_object_put(entry);
    return rc;
}

static ice_status glue_drop_table(ice_catalog *catalog, ice_ident table, ice_error *err)
{
    json_object *entry;
    const char *pointer;
    ice_status rc = get_table(&entry, &pointer, catalog, NULL, table, err);
    bool is_link = ice_json_get(entry, "TargetTable") != NULL;

    json_object_put(entry);
    ICE_CHECK(rc);
    if (is_link) /* Glue would drop only the link, and a purge then destroy a table that lives on */
        return ice_error_set(err, ICE_REFUSED,
                             "it is a resource link; drop the table that it leads to, or delete "
                             "the link with `aws glue delete-table`");
    return invoke(NULL, catalog, "DeleteTable",
                  input_of("DatabaseName", table.space, "Name", table.name), err);
}

/* Glue follows a resource link by itself, but does not say whose VersionId it then compares. */
static ice_status follow_link(const char **account, ice_ident *table, ice_catalog *catalog,
                              json_object *target, ice_error *err)
{
    const char *region = ice_json_string(target, "Region");
    const char *own;

    ICE_CHECK(ice_aws_require_region(&own, ((glue_state *)catalog->state)->aws, err));
    *account = ice_json_string(target, "CatalogId");
    *table = (ice_ident){ice_json_string(target, "DatabaseName"), ice_json_string(target, "Name")};
    if (!table->space || !table->name || (region && strcmp(region, own) != 0))
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "it is a resource link to another region; change the table through "
                             "a catalog in its own");
    return ICE_OK;
}

static ice_status create_table(ice_catalog *catalog, const ice_swap *swap, ice_error *err)
{
    ICE_CHECK(check_new_name(catalog, swap->table.name, err));
    json_object *input = database_input(NULL, swap->table.space);
    bool ok = ice_json_set(input, "TableInput", ice_glue_table_input(swap, NULL));

    if (!ok)
        json_object_put(input);
    return invoke(NULL, catalog, "CreateTable", ok ? input : NULL, err);
}

static ice_status glue_swap(ice_catalog *catalog, const ice_swap *given, ice_error *err)
{
    const glue_state *state = catalog->state;
    ice_swap swap = *given;
    json_object *input = NULL;
    json_object *entry = NULL;
    json_object *link = NULL;
    const char *account = NULL;
    const char *pointer;
    ice_status rc;

    if (!swap.expected)
        return create_table(catalog, given, err);
    ICE_TRY(get_table(&entry, &pointer, catalog, NULL, swap.table, err));
    if (ice_json_get(entry, "TargetTable")) {
        link = entry;
        entry = NULL;
        ICE_TRY(
            follow_link(&account, &swap.table, catalog, ice_json_get(link, "TargetTable"), err));
        ICE_TRY(get_table(&entry, &pointer, catalog, account, swap.table, err));
    }
    if (strcmp(pointer, swap.expected) != 0)
        ICE_FAIL(ICE_CONFLICT, "another writer committed first");
    const char *version = ice_json_string(entry, "VersionId");
    if (!version || !*version)
        ICE_FAIL(ICE_UNSUPPORTED, "the server gives no VersionId, so no commit would be safe");
    input = database_input(account, swap.table.space);
    ICE_TRY_ALLOC(ice_json_set_string(input, "VersionId", version) &&
                  ice_json_set_bool(input, "SkipArchive",
                                    ice_aws_flag(state->aws, "glue.skip-archive", NULL, true)) &&
                  ice_json_set(input, "TableInput", ice_glue_table_input(&swap, entry)));
    rc = invoke(NULL, catalog, "UpdateTable", json_object_get(input), err);
done:
    json_object_put(link);
    json_object_put(entry);
    json_object_put(input);
    return rc;
}

const ice_catalog_backend ice_glue_backend = {
    .type = "glue",
    .single_level = true,
    .open = glue_open,
    .close = glue_close,
    .list_namespaces = glue_list_namespaces,
    .list_tables = glue_list_tables,
    .load_namespace = glue_load_namespace,
    .create_namespace = glue_create_namespace,
    .drop_namespace = glue_drop_namespace,
    .default_location = glue_default_location,
    .locate = glue_locate,
    .drop_table = glue_drop_table,
    .swap = glue_swap,
};
