#include "storage/webhdfs/client.h"

#include <strings.h>

#include "base/uri.h"

enum {
    HTTP_PORT = 9870,
    HTTPS_PORT = 9871,
    DATANODE_ATTEMPTS = 6,
};

typedef struct exchange {
    ice_webhdfs_client *client;
    ice_webhdfs_call *call;
    ice_buf url;
    ice_address namenode; /* the one last asked */
    ice_http_response response;
    ice_address avoided; /* a DataNode that failed; its port is 0 if there is none */
} exchange;

ice_status ice_webhdfs_client_init(ice_webhdfs_client *out, const ice_storage_settings *settings,
                                   const char *uri, ice_error *err)
{
    const char *ca_file = getenv("SSL_CERT_FILE");
    const ice_http_options options = {
        .runtime = settings->runtime,
        .ca_file = ca_file && *ca_file ? ca_file : NULL,
        .attempts = 1, /* trying again means asking a NameNode again */
    };

    out->uses_tls = strncasecmp(uri, "swebhdfs:", strlen("swebhdfs:")) == 0;
    ICE_CHECK(ice_hdfs_site_load(&out->site, settings, uri, out->uses_tls ? "https" : "http",
                                 out->uses_tls ? HTTPS_PORT : HTTP_PORT, err));
    return ice_http_new(&out->http, &options, err);
}

void ice_webhdfs_client_clear(ice_webhdfs_client *client)
{
    ice_http_free(client->http);
    ice_hdfs_site_clear(&client->site);
}

void ice_webhdfs_call_clear(ice_webhdfs_call *call)
{
    ice_buf_clear(&call->query);
    json_object_put(call->reply);
    call->reply = NULL;
}

static ice_status refusal(ice_hdfs_answer *answer, const ice_http_response *response,
                          ice_error *err)
{
    json_object *body = NULL;
    ice_status rc = ice_json_parse(&body, ice_buf_slice(&response->body), NULL);
    const json_object *exception = rc == ICE_OK ? ice_json_get(body, "RemoteException") : NULL;
    const char *name = ice_json_string(exception, "exception");
    const char *message = ice_json_string(exception, "message");

    if (name)
        rc = ice_hdfs_exception(answer, ice_slice_of(name), ice_slice_of(message ? message : ""),
                                err);
    else if (response->status == 401 || response->status == 403)
        rc = ice_error_set(err, ICE_DENIED,
                           "the server did not accept us (HTTP %d); check HADOOP_USER_NAME or, on "
                           "a secured cluster, hadoop.security.authentication and `klist`",
                           response->status);
    else
        rc = ice_error_set(err, ICE_IO, "it does not answer as WebHDFS does (HTTP %d)",
                           response->status);
    json_object_put(body);
    return rc;
}

/* SPNEGO, for which Hadoop takes a bare Kerberos token. DataNodes get a token in the redirect. */
static ice_status add_ticket(ice_buf *headers, const exchange *turn, ice_error *err)
{
    const ice_hdfs_site *site = &turn->client->site;
    const char *pattern =
        ice_hadoop_text(&site->settings, "dfs.web.authentication.kerberos.principal");
    ice_arena arena = {0};
    ice_sasl *sasl = NULL;
    ice_buf token = {0};
    ice_buf text = {0};
    ice_status rc;

    const char *principal = ice_hadoop_principal(
        &arena, pattern && strchr(pattern, '/') ? pattern : "HTTP/_HOST", &turn->namenode);
    ICE_TRY_ALLOC(principal);
    ICE_TRY(ice_hdfs_check_principal(site, principal, &turn->namenode, err));
    ICE_TRY(ice_sasl_new_gssapi(&sasl, site->kerberos, principal, ICE_SASL_AUTHENTICATION, err));
    ICE_TRY(ice_sasl_step(&token, sasl, (ice_slice){0}, err));
    ice_sasl_base64(&text, ice_buf_slice(&token));
    ice_http_add_header(headers, "Authorization", "Negotiate %s", ice_buf_text(&text));
    ICE_TRY(ice_buf_check(&text, err));
done:
    ice_sasl_free(sasl);
    ice_buf_clear(&token);
    ice_buf_clear(&text);
    ice_arena_clear(&arena);
    return rc;
}

static ice_status sign(ice_buf *headers, void *context, const ice_http_request *request,
                       ice_error *err)
{
    const exchange *turn = context;
    const bool to_namenode =
        ice_slice_equal(ice_uri_split(request->url).authority, ice_slice_of(turn->namenode.text));
    return turn->client->site.kerberos && to_namenode ? add_ticket(headers, turn, err) : ICE_OK;
}

static ice_status send_request(ice_hdfs_answer *answer, exchange *turn, bool redirected,
                               ice_error *err)
{
    static const char content_type[] = "Content-Type: application/octet-stream";
    const ice_webhdfs_call *call = turn->call;
    const ice_http_request request = {
        .method = call->method,
        .url = ice_buf_text(&turn->url),
        .headers = {(const uint8_t *)content_type, redirected ? sizeof(content_type) : 0},
        .body = redirected ? call->body : (ice_slice){0},
        .idempotent = strcmp(call->op, "RENAME") != 0,
        .into = call->into,
        .limit = call->len,
        .sign = sign,
        .context = turn,
    };

    ICE_CHECK(ice_buf_check(&turn->url, err));
    ice_status rc = ice_http_send(&turn->response, turn->client->http, &request, err);
    turn->call->repeated |= rc != ICE_OK && turn->response.maybe_sent;
    ICE_CHECK(rc);
    if (turn->response.status == 307 && !redirected)
        return ICE_OK;
    if (turn->response.status / 100 != 2)
        return refusal(answer, &turn->response, err);
    if (call->into && turn->response.received != call->len)
        return ice_error_set(err, ICE_IO, "it sent %zu of %zu bytes", turn->response.received,
                             call->len);
    return ICE_OK;
}

static ice_status ask_namenode(ice_hdfs_answer *answer, void *context, const ice_address *namenode,
                               ice_error *err)
{
    exchange *turn = context;
    const ice_hadoop_user *user = &turn->client->site.user;
    ice_buf *url = &turn->url;
    ice_buf path = {0};

    ice_hdfs_path(&path, turn->call->uri);
    turn->namenode = *namenode;
    url->len = 0;
    ice_buf_printf(url, "%s://%s/webhdfs/v1", turn->client->uses_tls ? "https" : "http",
                   namenode->text);
    ice_http_escape(url, ice_buf_slice(&path), true);
    ice_http_add_parameter(url, '?', "op", turn->call->op);
    if (!turn->client->site.kerberos || turn->client->site.may_fall_back)
        ice_http_add_parameter(url, '&', "user.name", user->login);
    if (user->acting != user->login)
        ice_http_add_parameter(url, '&', "doas", user->acting);
    if (turn->avoided.port)
        ice_http_add_parameter(url, '&', "excludedatanodes", turn->avoided.host);
    ice_buf_append(url, turn->call->query.data, turn->call->query.len);
    url->failed |= path.failed || turn->call->query.failed;
    ice_buf_clear(&path);
    return send_request(answer, turn, false, err);
}

static ice_status follow_redirect(exchange *turn, ice_error *err)
{
    const char *location = ice_http_header(&turn->response, "Location");
    ice_hdfs_answer answer = ICE_HDFS_SILENT;

    if (!location || !(ice_starts_with(location, "https://") ||
                       (ice_starts_with(location, "http://") && !turn->client->uses_tls)))
        return ice_error_set(err, ICE_REFUSED,
                             "the NameNode redirected to an address that is not %s; check "
                             "dfs.http.policy",
                             turn->client->uses_tls ? "https" : "http or https");
    turn->url.len = 0;
    ice_buf_puts(&turn->url, location);
    return send_request(&answer, turn, true, err);
}

ice_status ice_webhdfs_send(ice_webhdfs_call *call, ice_webhdfs_client *client, ice_error *err)
{
    exchange turn = {.client = client, .call = call};
    ice_status rc = ICE_OK;

    /* A web server would resolve it, and reach another file than the one named. */
    if (ice_uri_climbs(call->uri))
        ICE_FAIL(ICE_INVALID, "HDFS allows no .. in a path");
    for (int attempt = 0;; attempt++) {
        rc = ice_hdfs_failover(&client->site, true, ask_namenode, &turn, err);
        if (rc == ICE_IO && turn.avoided.port) {
            turn.avoided.port = 0; /* it may be the only host there is */
            rc = ice_hdfs_failover(&client->site, true, ask_namenode, &turn, err);
        }
        ICE_TRY(rc);
        if (turn.response.status != 307)
            break;
        rc = follow_redirect(&turn, err);
        if (rc != ICE_IO || attempt + 1 == DATANODE_ATTEMPTS)
            break;
        if (attempt % 2 ||
            !ice_address_parse(&turn.avoided, ice_uri_split(ice_buf_text(&turn.url)).authority, 1))
            turn.avoided.port = 0;
        ICE_TRY(ice_runtime_backoff(client->site.settings.runtime, attempt, 100, 1000, err));
    }
    ICE_TRY(rc);
    if (!call->into && turn.response.body.len &&
        ice_json_parse(&call->reply, ice_buf_slice(&turn.response.body), NULL) != ICE_OK)
        ICE_FAIL(ICE_IO, "the server does not answer as WebHDFS does; check the address in %s",
                 client->site.origin);
done:
    ice_buf_clear(&turn.url);
    ice_http_response_clear(&turn.response);
    return rc;
}
