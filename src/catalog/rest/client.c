/* Requests to a REST catalog, and the configuration that precedes them. */
#include "catalog/rest/rest.h"

#include <strings.h>

#define DELEGATION_HEADER "X-Iceberg-Access-Delegation"

typedef struct {
    ice_rest *rest;
    bool reads;
    bool wants_answer;
    bool renewed;
    json_object *answer; /* the last, if it was JSON */
} exchange;

static ice_status choose_signing(ice_rest *rest, ice_error *err)
{
    static const char *const known[] = {"none", "noop", "oauth2", "basic", "sigv4"};
    const ice_catalog *catalog = rest->catalog;
    const char *type = ice_catalog_setting(catalog, "rest.auth.type");
    const char *enabled = ice_catalog_setting(catalog, "rest.sigv4-enabled");
    size_t i = 0;

    type = type ? type : ice_catalog_setting(catalog, "auth.type");
    while (type && i < ICE_COUNT(known) && strcasecmp(type, known[i]) != 0)
        i++;
    if (i == ICE_COUNT(known))
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "authentication of type %.100s is not supported; use oauth2, basic or "
                             "sigv4, or set a token",
                             type);
    if (!(type && strcasecmp(type, "sigv4") == 0) && !(enabled && strcasecmp(enabled, "true") == 0))
        return ICE_OK;
    ice_aws_options options = {.runtime = catalog->runtime,
                               .config = catalog->config,
                               .catalog = catalog->name,
                               .service = "rest"};
    return ice_aws_new(&rest->aws, &options, err);
}

ice_status ice_rest_open(ice_rest *rest, ice_error *err)
{
    const ice_catalog *catalog = rest->catalog;
    const char *uri = ice_catalog_setting(catalog, "uri");
    ice_http_options options = {.runtime = catalog->runtime,
                                .ca_file = ice_catalog_setting(catalog, "ssl.cabundle")};

    if (!uri)
        return ice_error_set(err, ICE_INVALID, "set spark.sql.catalog.%s.uri to its server",
                             catalog->name);
    ICE_CHECK(ice_http_base_url(&rest->uri, &rest->arena, uri, "its uri", err));
    ICE_CHECK(choose_signing(rest, err));
    return rest->aws ? ice_aws_new_http(&rest->http, rest->aws, err)
                     : ice_http_new(&rest->http, &options, err);
}

const char *ice_rest_setting(const ice_rest *rest, const char *key)
{
    const char *value = ice_json_string(rest->overrides, key);
    if (!value)
        value = ice_catalog_setting(rest->catalog, key);
    return value ? value : ice_json_string(rest->defaults, key);
}

void ice_rest_add_own_headers(ice_buf *headers, const ice_rest *rest)
{
    const ice_catalog *catalog = rest->catalog;
    const ice_setting *setting;

    for (size_t i = 0; (setting = ice_config_catalog_at(catalog->config, catalog->name, i)); i++)
        if (ice_starts_with(setting->key, "header.") && *setting->value &&
            strcasecmp(setting->key, "header.Content-Type") != 0)
            ice_http_add_header(headers, setting->key + strlen("header."), "%s", setting->value);
}

static ice_status sign(ice_buf *headers, void *context, const ice_http_request *request,
                       ice_error *err)
{
    ice_rest *rest = ((exchange *)context)->rest;
    const char *service = ice_catalog_setting(rest->catalog, "rest.signing-name");
    ice_aws_scope scope = {.service = service ? service : "execute-api"};

    ICE_CHECK(ice_rest_authorize(headers, rest, err));
    if (!rest->aws)
        return ICE_OK;
    ICE_CHECK(ice_aws_require_region(&scope.region, rest->aws, err));
    return ice_aws_sign(headers, rest->aws, request, scope, err);
}

/* A gateway may cut an answer short, or send an error with 200. */
static bool is_garbled(const exchange *call, int status)
{
    return status / 100 == 2 &&
           (ice_json_get(call->answer, "error") ||
            (call->wants_answer && !json_object_is_type(call->answer, json_type_object)));
}

/* Also parses the reply. A change is repeated only after a refusal that proves it undone. */
static bool should_retry(void *context, const ice_http_response *reply)
{
    exchange *call = context;
    ice_rest *rest = call->rest;
    int status = reply->status;

    json_object_put(call->answer);
    if (ice_json_parse(&call->answer, ice_buf_slice(&reply->body), NULL) != ICE_OK)
        call->answer = NULL;
    if (status / 100 == 4 && !call->renewed) {
        call->renewed =
            rest->aws &&
            ice_aws_recover(rest->aws, ice_aws_json_error(reply, call->answer).name, reply);
        call->renewed |= (status == 401 || status == 419) && ice_rest_forget_token(rest);
        if (call->renewed)
            return true;
    }
    bool is_page = reply->body.len && reply->body.data[0] == '<'; /* from another kind of server */
    return status == 429 ||
           (call->reads && (ice_http_is_busy(status) || (is_garbled(call, status) && !is_page)));
}

static ice_status refusal(ice_rest *rest, bool reads, int status, json_object *body, ice_error *err)
{
    json_object *error = ice_json_get(body, "error");
    const char *message = ice_json_string(error ? error : body, "message");
    ice_status rc = ICE_IO;

    if (status == 401 || status == 403 || status == 419)
        rc = ICE_DENIED;
    else if (status == 404)
        rc = ICE_NOT_FOUND;
    else if (status == 409)
        rc = ICE_CONFLICT;
    else if (status == 400 || status == 405 || status == 406 || status == 413 || status == 415 ||
             status == 422 || status == 501)
        rc = ICE_REFUSED;
    else if (!reads && status != 429)
        rc = ICE_UNKNOWN_OUTCOME;

    ice_error_format(err, rc, "the server answered %d", status);
    ice_rest_quote(err, rest, message);
    if (rc == ICE_DENIED)
        ice_error_append(err, "; check the catalog's %s",
                         rest->aws ? "AWS credentials and rest.signing-name"
                                   : "token or credential");
    return rc;
}

static ice_status exchange_json(json_object **out, ice_rest *rest, const char *method, ice_buf *url,
                                json_object *body, ice_error *err)
{
    exchange call = {.rest = rest, .reads = strcmp(method, "GET") == 0, .wants_answer = out};
    const char *text = body ? ice_json_text(body) : "";
    ice_http_response reply = {0};
    ice_buf headers = {0};
    ice_status rc;

    ice_rest_add_own_headers(&headers, rest);
    if (!ice_catalog_setting(rest->catalog, "header." DELEGATION_HEADER))
        ice_http_add_header(&headers, DELEGATION_HEADER, "vended-credentials");
    if (body)
        ice_http_add_header(&headers, "Content-Type", "application/json");
    ICE_TRY_ALLOC(text && !headers.failed && !url->failed);

    ice_http_request request = {.method = method,
                                .url = ice_buf_text(url),
                                .headers = ice_buf_slice(&headers),
                                .body = ice_slice_of(text),
                                .idempotent = call.reads,
                                .limit = ICE_METADATA_MAX_BYTES,
                                .sign = sign,
                                .retry = should_retry,
                                .context = &call};
    rc = ice_http_send(&reply, rest->http, &request, err);
    if (rc != ICE_OK && !call.reads && reply.maybe_sent)
        ICE_FAIL(ICE_UNKNOWN_OUTCOME, "the server's answer was lost: %s", err ? err->message : "");
    ICE_TRY(rc);

    if (reply.status / 100 != 2 || ice_json_get(call.answer, "error"))
        ICE_TRY(refusal(rest, call.reads, reply.status, call.answer, err));
    if (is_garbled(&call, reply.status))
        ICE_FAIL(call.reads ? ICE_IO : ICE_UNKNOWN_OUTCOME, "the server's answer is not JSON");
    if (out)
        *out = json_object_get(call.answer);
done:
    json_object_put(call.answer);
    ice_http_response_clear(&reply);
    ice_buf_clear(&headers);
    return rc;
}

static ice_status fetch_config(ice_rest *rest, ice_error *err)
{
    const char *warehouse = ice_catalog_setting(rest->catalog, "warehouse");
    json_object *config = NULL;
    ice_buf url = {0};
    ice_status rc;

    ice_buf_printf(&url, "%s/v1/config", rest->uri);
    if (warehouse)
        ice_http_add_parameter(&url, '?', "warehouse", warehouse);
    rc = exchange_json(&config, rest, "GET", &url, NULL, err);
    if (rc == ICE_NOT_FOUND || rc == ICE_REFUSED || rc == ICE_IO)
        ICE_FAIL(ICE_IO, "%s; check the catalog's uri%s", err ? err->message : "",
                 warehouse && rc != ICE_IO ? " and warehouse" : "");
    ICE_TRY(rc);

    json_object_put(rest->defaults);
    json_object_put(rest->overrides);
    rest->defaults = json_object_get(ice_json_get(config, "defaults"));
    rest->overrides = json_object_get(ice_json_get(config, "overrides"));
    const char *prefix = ice_rest_setting(rest, "prefix");
    const char *root = ice_json_string(rest->overrides, "uri");
    ICE_TRY(
        ice_http_base_url(&root, &rest->arena, root ? root : rest->uri, "the server's uri", err));
    if (ice_starts_with(rest->uri, "https:") && !ice_starts_with(root, "https:"))
        root = rest->uri; /* a server behind a TLS gateway may not know of it */
    ICE_TRY_ALLOC(rest->base =
                      ice_arena_printf(&rest->arena, "%s/v1%s%s", root,
                                       prefix && *prefix ? "/" : "", prefix ? prefix : ""));
done:
    json_object_put(config);
    ice_buf_clear(&url);
    return rc;
}

ice_status ice_rest_configure(ice_rest *rest, ice_error *err)
{
    pthread_mutex_lock(&rest->config_lock);
    ice_status rc = rest->base ? ICE_OK : fetch_config(rest, err);
    pthread_mutex_unlock(&rest->config_lock);
    return rc;
}

ice_status ice_rest_call(json_object **out, ice_rest *rest, const char *method, ice_buf *path,
                         json_object *body, ice_error *err)
{
    ice_buf url = {0};

    ICE_CHECK(ice_buf_check(path, err));
    ICE_CHECK(ice_rest_configure(rest, err));
    ice_buf_printf(&url, "%s%s", rest->base, ice_buf_text(path));
    ice_status rc = exchange_json(out, rest, method, &url, body, err);
    ice_buf_clear(&url);
    return rc;
}
