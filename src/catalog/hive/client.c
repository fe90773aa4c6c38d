#include "catalog/hive/client.h"

#include "base/calendar.h"
#include "base/uri.h"
#include "catalog/hive/kerberos.h"

enum {
    DEFAULT_PORT = 9083,
    MAX_MESSAGE = 256 << 20,
    MAX_IDLE_MS = 10000,
    FIRST_TIMEOUT_MS = 15000, /* while the address may simply be wrong */
    TIMEOUT_MS = 240000,      /* under the five minutes that a lock lasts without a heartbeat */
    RESTART_MS = 120000,      /* how long a server that has answered may be away */
    UNKNOWN_METHOD = 1,
};

static ice_status find_servers(ice_hive_client *client, const ice_catalog *catalog, ice_error *err)
{
    const char *uris = ice_catalog_setting(catalog, "uri");
    client->origin = uris ? "the catalog's uri" : "hive.metastore.uris";
    if (!uris)
        uris = ice_hadoop_text(&client->settings, client->origin);

    for (ice_slice item; ice_hadoop_next_item(&item, &uris);) {
        const char *text = ice_arena_copy(&client->arena, item.data, item.len);
        ice_address address;
        ICE_CHECK_ALLOC(text);
        if (!ice_starts_with(text, "thrift://") ||
            !ice_address_parse(&address, ice_uri_split(text).authority, DEFAULT_PORT))
            return ice_error_set(err, ICE_INVALID,
                                 "%s must be thrift://host:port, or several with commas between",
                                 client->origin);
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(&client->servers, address));
    }
    if (!client->servers.count)
        return ice_error_set(err, ICE_INVALID,
                             "no metastore is named; set spark.sql.catalog.%s.uri, or "
                             "HIVE_CONF_DIR to the folder of a hive-site.xml",
                             catalog->name);
    return ICE_OK;
}

/* New tables belong to the principal's first name. Without a ticket, connecting says so. */
static ice_status set_up_kerberos(ice_hive_client *client, ice_error *err)
{
    const char *principal = NULL;
    int64_t expiry_ms = 0;

    ICE_CHECK(ice_hadoop_protection(&client->protection, &client->settings, "hadoop.rpc.protection",
                                    err));
    ICE_CHECK(ice_hadoop_kerberos_new(&client->kerberos, &client->settings, err));
    if (ice_kerberos_ticket(&principal, &expiry_ms, &client->arena, client->kerberos, NULL) ==
        ICE_OK)
        ICE_CHECK_ALLOC(client->user.acting =
                            ice_arena_copy(&client->arena, principal, strcspn(principal, "/@")));
    return ICE_OK;
}

ice_status ice_hive_client_init(ice_hive_client *out, const ice_catalog *catalog, ice_error *err)
{
    static const char *const unsupported[][2] = {
        {"hive.metastore.use.SSL", "true"},
        {"hive.metastore.thrift.framed.transport.enabled", "true"},
        {"hive.metastore.thrift.compact.protocol.enabled", "true"},
        {"hive.metastore.client.transport.mode", "http"},
        {"hive.metastore.client.auth.mode", "plain"},
        {"hive.metastore.service.discovery.mode", "zookeeper"},
    };

    out->settings = (ice_storage_settings){
        .runtime = catalog->runtime, .config = catalog->config, .catalog = catalog->name};
    ice_socket_pool_init(&out->connections, MAX_IDLE_MS);
    for (size_t i = 0; i < ICE_COUNT(unsupported); i++)
        if (ice_hadoop_is(&out->settings, unsupported[i][0], unsupported[i][1]))
            return ice_error_set(err, ICE_UNSUPPORTED, "%s=%s is not supported", unsupported[i][0],
                                 unsupported[i][1]);
    ICE_CHECK(ice_hadoop_user_find(&out->user, &out->arena, err));
    if (ice_hadoop_secures_metastore(&out->settings))
        ICE_CHECK(set_up_kerberos(out, err));
    return find_servers(out, catalog, err);
}

void ice_hive_client_clear(ice_hive_client *client)
{
    ice_socket_pool_clear(&client->connections);
    ice_kerberos_free(client->kerberos);
    ICE_VEC_CLEAR(&client->servers);
    ice_arena_clear(&client->arena);
}

void ice_hive_calls_init(ice_hive_calls *calls, const ice_catalog *catalog)
{
    *calls = (ice_hive_calls){.client = catalog->state, .builder = {.arena = &calls->arena}};
    calls->args = ice_thrift_new_struct(&calls->builder);
}

void ice_hive_calls_clear(ice_hive_calls *calls)
{
    ice_arena_clear(&calls->arena);
}

static ice_status read_socket(void *out, size_t len, void *socket, ice_error *err)
{
    return ice_socket_read(out, socket, len, err);
}

static ice_status exchange(ice_thrift_message *reply, ice_hive_calls *calls, ice_socket *socket,
                           const char *name, ice_thrift *args, ice_error *err)
{
    const ice_thrift_message request = {.name = name, .kind = ICE_THRIFT_CALL, .body = args};
    ice_buf bytes = {0};
    ice_status rc;

    ICE_TRY_ALLOC(!calls->builder.failed);
    ice_thrift_write_message(&bytes, &request);
    ICE_TRY(ice_buf_check(&bytes, err));
    ICE_TRY(ice_socket_write(socket, ice_buf_slice(&bytes), err));
    rc = ice_thrift_read_message(reply, &calls->arena, read_socket, socket, MAX_MESSAGE, err);
    if (rc == ICE_CORRUPT ||
        (rc == ICE_OK && (reply->kind == ICE_THRIFT_CALL || strcmp(reply->name, name) != 0)))
        ICE_FAIL(ICE_IO, "it does not answer as a metastore does");
done:
    ice_buf_clear(&bytes);
    return rc;
}

/* Tells the server whose rights to use when it makes folders. Some servers decline. */
static ice_status introduce(ice_hive_calls *calls, ice_socket *socket, ice_error *err)
{
    ice_thrift_builder *builder = &calls->builder;
    ice_thrift *args = ice_thrift_new_struct(builder);
    ice_thrift_message reply;

    ice_thrift_set_string(builder, args, 1, calls->client->user.acting);
    ice_thrift_set(builder, args, 2, ice_thrift_new_list(builder, ICE_THRIFT_STRING));
    ice_status rc = exchange(&reply, calls, socket, "set_ugi", args, err);
    if (rc == ICE_IO)
        ice_error_append(err, " (if it requires Kerberos, set hive.metastore.sasl.enabled)");
    return rc;
}

static ice_status connect_server(ice_socket **out, ice_hive_calls *calls,
                                 const ice_address *address, ice_error *err)
{
    ice_hive_client *client = calls->client;

    *out = ice_socket_pool_take(&client->connections, address);
    if (*out)
        return ICE_OK;
    ICE_CHECK(ice_socket_connect(out, client->settings.runtime, address, FIRST_TIMEOUT_MS, err));
    ICE_CHECK(client->kerberos ? ice_hive_authenticate(*out, client, address, err)
                               : introduce(calls, *out, err));
    ice_socket_set_stall(*out, TIMEOUT_MS);
    client->has_answered = true;
    return ICE_OK;
}

static ice_status call_server(ice_thrift_message *reply, ice_hive_calls *calls, size_t index,
                              const ice_hive_method *method, ice_error *err)
{
    ice_hive_client *client = calls->client;
    ice_socket *socket = NULL;
    ice_status rc;

    ICE_TRY(connect_server(&socket, calls, &client->servers.items[index], err));
    rc = exchange(reply, calls, socket, method->name, calls->args, err);
    if (rc == ICE_OK) {
        ice_socket_pool_put(&client->connections, socket);
        socket = NULL;
        client->preferred = index;
    } else if (method->changes) {
        rc = ICE_UNKNOWN_OUTCOME;
    }
done:
    ice_socket_free(socket);
    return rc;
}

static ice_status call_any_server(ice_thrift_message *reply, ice_hive_calls *calls,
                                  const ice_hive_method *method, ice_error *err)
{
    ice_hive_client *client = calls->client;
    ice_error failures;
    ice_error failure;
    int64_t deadline_us = INT64_MAX;

    for (int round = 0; round == 0 || (client->has_answered && ice_monotonic_us() < deadline_us);
         round++) {
        const size_t first = client->preferred;
        if (round > 1)
            ICE_CHECK(ice_runtime_backoff(client->settings.runtime, round - 2, 500, 5000, err));
        ice_error_format(&failures, ICE_IO, "no metastore answers");
        for (size_t i = 0; i < client->servers.count; i++) {
            const size_t index = (first + i) % client->servers.count;
            const char *server = client->servers.items[index].text;
            ice_status rc = call_server(reply, calls, index, method, &failure);
            if (rc == ICE_OK)
                return ICE_OK;
            if (rc != ICE_IO)
                return ice_error_set(err, rc, "metastore %s: %s", server, failure.message);
            ice_error_append(&failures, "%s %s: %s", i ? ";" : ":", server, failure.message);
        }
        if (round == 0)
            deadline_us = ice_monotonic_us() + RESTART_MS * INT64_C(1000);
        if (round == 2)
            ice_warn(client->settings.runtime, "%s; waiting for it", failures.message);
    }
    client->has_answered = false; /* so that the calls that tidy up don't wait again */
    return ice_error_set(err, ICE_IO, "%s; check the server and %s", failures.message,
                         client->origin);
}

static ice_status refusal(const ice_hive_method *method, ice_status status,
                          const ice_thrift *exception, ice_error *err)
{
    const char *message = ice_thrift_string(exception, 1);
    if (!message)
        message = "no reason given";
    if (status == ICE_IO &&
        (strstr(message, "AccessControlException") || strstr(message, "Permission denied")))
        status = ICE_DENIED;
    /* The server's own database may have failed just as it committed. */
    if (status == ICE_IO && method->changes)
        status = ICE_UNKNOWN_OUTCOME;
    return ice_error_set(err, status, "the metastore failed %s: %.*s", method->name,
                         (int)ICE_MIN(strcspn(message, "\n"), (size_t)1000), message);
}

ice_status ice_hive_call(ice_thrift **result, ice_hive_calls *calls, const ice_hive_method *method,
                         ice_error *err)
{
    ice_thrift_message reply = {0};

    ICE_CHECK_ALLOC(!calls->builder.failed);
    ice_status rc = call_any_server(&reply, calls, method, err);
    calls->args = ice_thrift_new_struct(&calls->builder);
    ICE_CHECK(rc);

    if (reply.kind == ICE_THRIFT_EXCEPTION && ice_thrift_int(reply.body, 2, 0) == UNKNOWN_METHOD)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "the metastore has no %s; Hive 2.3 or later is needed", method->name);
    if (reply.kind == ICE_THRIFT_EXCEPTION)
        return refusal(method, ICE_IO, reply.body, err);
    for (size_t i = 0; i < ICE_COUNT(method->failures); i++) {
        const ice_thrift *exception = ice_thrift_get(reply.body, (int)i + 1);
        if (exception)
            return refusal(method, method->failures[i] ? method->failures[i] : ICE_IO, exception,
                           err);
    }
    if (result && !(*result = ice_thrift_get(reply.body, 0)))
        return refusal(method, ICE_IO, NULL, err);
    return ICE_OK;
}
