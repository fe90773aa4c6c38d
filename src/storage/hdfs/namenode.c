#include "storage/hdfs/namenode.h"

#include <stdio.h>

#include "base/random.h"
#include "storage/hdfs/rpc.h"

enum {
    DEFAULT_PORT = 8020,

    MAX_IDLE_MS = 10000,
};

typedef struct exchange {
    ice_namenode *namenode;
    ice_namenode_call *call;
    const char *method;
    int32_t call_id;
    int attempts;
} exchange;

ice_status ice_namenode_init(ice_namenode *out, const ice_storage_settings *settings,
                             const char *uri, ice_error *err)
{
    int64_t timeout_ms = 0;

    ice_socket_pool_init(&out->connections, MAX_IDLE_MS);
    ice_random_bytes(out->client_id, sizeof(out->client_id));
    (void)snprintf(out->client_name, sizeof(out->client_name), "DFSClient_icetow_%s",
                   ice_uuid_format(out->client_id).text);
    ICE_CHECK(ice_hadoop_number(&timeout_ms, settings, "ipc.client.rpc-timeout.ms", err));
    out->timeout_ms = timeout_ms ? timeout_ms : 120000;
    out->first_timeout_ms = timeout_ms ? timeout_ms : 10000;
    ICE_CHECK(ice_hdfs_site_load(&out->site, settings, uri, "rpc", DEFAULT_PORT, err));
    if (!out->site.kerberos)
        return ICE_OK;
    ICE_CHECK(ice_hadoop_protection(&out->protection, settings, "hadoop.rpc.protection", err));
    return ice_hdfs_token_find(&out->token, &out->site, err);
}

void ice_namenode_clear(ice_namenode *namenode)
{
    ice_socket_pool_clear(&namenode->connections);
    ice_hdfs_site_clear(&namenode->site);
}

void ice_namenode_call_clear(ice_namenode_call *call)
{
    ice_buf_clear(&call->request);
    ice_buf_clear(&call->frame);
}

void ice_namenode_put_path(ice_buf *request, int field, const char *uri)
{
    size_t path = ice_proto_begin(request, field);
    ice_hdfs_path(request, uri);
    ice_proto_end(request, path);
}

/* A NameNode that will not have us says why and hangs up, so that our next write may fail first. */
static ice_status unless_turned_away(ice_hdfs_answer *answer, ice_buf *frame, ice_socket *socket,
                                     ice_error *err)
{
    ice_hdfs_answer parting = ICE_HDFS_SILENT;
    ice_slice reply;
    ice_error reason;

    ice_socket_set_stall(socket, 1);
    if (ice_rpc_receive(&reply, &parting, frame, socket, 0, &reason) != ICE_DENIED)
        return ICE_IO;
    *answer = parting;
    return ice_error_set(err, ICE_DENIED, "%s", reason.message);
}

static ice_status attempt_call(ice_hdfs_answer *answer, void *context, const ice_address *address,
                               ice_error *err)
{
    exchange *turn = context;
    ice_namenode *namenode = turn->namenode;
    ice_namenode_call *call = turn->call;
    ice_buf *frame = &call->frame;
    ice_status rc;

    int64_t timeout_ms = namenode->site.contact == ICE_HDFS_SERVING ? namenode->timeout_ms
                                                                    : namenode->first_timeout_ms;
    ice_socket *socket = ice_socket_pool_take(&namenode->connections, address);
    if (!socket) {
        ICE_TRY(
            ice_socket_connect(&socket, namenode->site.settings.runtime, address, timeout_ms, err));
        ICE_TRY(ice_rpc_introduce(answer, socket, namenode, address, err));
    }
    ice_socket_set_stall(socket, timeout_ms);

    ice_rpc_begin(frame, ICE_KEY(namenode->client_id), turn->call_id, turn->attempts++);
    size_t method = ice_proto_begin(frame, 0);
    ice_proto_put_text(frame, 1, turn->method);
    ice_proto_put_text(frame, 2, ICE_RPC_PROTOCOL);
    ice_proto_put_int(frame, 3, 1);
    ice_proto_end(frame, method);
    ice_buf_varint(frame, call->request.len);
    ice_buf_append(frame, call->request.data, call->request.len);
    ICE_TRY(ice_rpc_send(socket, frame, err));

    rc = ice_rpc_receive(&call->reply, answer, frame, socket, turn->call_id, err);
    if (rc == ICE_OK || rc == ICE_NO_FILE) {
        ice_socket_pool_put(&namenode->connections, socket);
        socket = NULL;
    }
done:
    if (rc == ICE_IO && socket && *answer == ICE_HDFS_SILENT)
        rc = unless_turned_away(answer, frame, socket, err);
    ice_socket_free(socket);
    return rc;
}

ice_status ice_namenode_send(ice_namenode_call *call, ice_namenode *namenode, const char *method,
                             ice_error *err)
{
    exchange turn = {.namenode = namenode,
                     .call = call,
                     .method = method,
                     .call_id = (int32_t)(namenode->next_call_id++ & INT32_MAX)};

    call->reply = (ice_slice){0};
    ICE_CHECK(ice_buf_check(&call->request, err));
    ice_status rc = ice_hdfs_failover(&namenode->site, !call->impatient, attempt_call, &turn, err);
    call->request.len = 0;
    if (rc != ICE_OK) /* an earlier attempt's reply lay in a frame that may have moved since */
        call->reply = (ice_slice){0};
    return rc;
}
