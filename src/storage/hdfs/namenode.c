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
if (!out->site.kerberos) return ICE_OK;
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

/* Leaves room for the length, and appends the header. */
static void begin_frame(ice_buf *frame, const ice_namenode *namenode, int32_t call_id, int retries)
{
    frame->len = 0;
    ice_buf_big_endian(frame, 0, 4);
    size_t header = ice_proto_begin(frame, 0);
    ice_proto_put_int(frame, 1, 2); /* the kind: Protocol Buffers */
    ice_proto_put_int(frame, 2, 0); /* the final packet */
    ice_proto_put_zigzag(frame, 3, call_id);
    ice_proto_put_bytes(frame, 4, (ice_slice){namenode->client_id, sizeof(namenode->client_id)});
    ice_proto_put_zigzag(frame, 5, retries);
    ice_proto_end(frame, header);
}

static ice_status ice_rpc_send(ice_socket *socket, ice_buf *frame, ice_error *err)
{
    ICE_CHECK(ice_buf_check(frame, err));
    ice_big_endian_store(frame->data, frame->len - 4, 4);
    return ice_socket_write(socket, ice_buf_slice(frame), err);
}

static ice_status ice_rpc_receive(ice_slice *out, ice_hdfs_answer *answer, ice_buf *frame,
                                ice_socket *socket, int32_t call_id, ice_error *err)
{
    frame->len = 0;
    ice_status rc = ice_socket_append_frame(frame, socket, MAX_REPLY, err);
    if (rc != ICE_OK && rc != ICE_CORRUPT)
        return rc;

    ice_cursor in = ice_cursor_of(ice_buf_slice(frame));
    ice_slice header = ice_proto_delimited(&in);
    int64_t status = ice_proto_int(header, 2, -1);
    if (status > 0)
        return ice_hdfs_exception(answer, ice_proto_bytes(header, 4), ice_proto_bytes(header, 5),
                                  err);
    *out = ice_proto_delimited(&in);
    if (status < 0 || in.bad || (int32_t)ice_proto_int(header, 1, -1) != call_id)
        return ice_error_set(err, ICE_IO, "it does not answer as a NameNode's RPC port does");
    return ICE_OK;
}

static ice_status introduce(ice_socket *socket, ice_buf *frame, const ice_namenode *namenode,
                            ice_error *err)
{
    static const uint8_t preamble[] = {'h', 'r', 'p', 'c', 9, 0, 0};
    const ice_hadoop_user *user = &namenode->site.user;

    ICE_CHECK(ice_socket_write(socket, (ice_slice){preamble, sizeof(preamble)}, err));
    begin_frame(frame, namenode, CONTEXT_CALL_ID, -1);
    size_t context = ice_proto_begin(frame, 0);
    size_t names = ice_proto_begin(frame, 2);
    ice_proto_put_text(frame, 1, user->acting);
    if (user->acting != user->login)
        ice_proto_put_text(frame, 2, user->login);
    ice_proto_end(frame, names);
    ice_proto_put_text(frame, 3, ICE_RPC_PROTOCOL);
    ice_proto_end(frame, context);
    return send_frame(socket, frame, err);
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
    ice_proto_put_text(frame, 2, CLIENT_PROTOCOL);
    ice_proto_put_int(frame, 3, 1);
    ice_proto_end(frame, method);
    ice_buf_varint(frame, call->request.len);
    ice_buf_append(frame, call->request.data, call->request.len);
    ICE_TRY(send_frame(socket, frame, err));

    rc = receive_reply(&call->reply, answer, frame, socket, turn->call_id, err);
    if (rc == ICE_OK || rc == ICE_NO_FILE) {
        ice_socket_pool_put(&namenode->connections, socket);
        socket = NULL;
    }
done:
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
    return rc;
}
