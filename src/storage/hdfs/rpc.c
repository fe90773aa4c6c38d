#include "storage/hdfs/rpc.h"

#include <fnmatch.h>

#define PRINCIPAL_KEY "dfs.namenode.kerberos.principal"

enum {
    MAX_REPLY = 128 << 20, /* Hadoop's own limit */
    CONTEXT_CALL_ID = -3,
    SASL_CALL_ID = -33,
};

typedef enum sasl_state {
    SASL_SUCCESS,
    SASL_NEGOTIATE,
    SASL_INITIATE,
    SASL_CHALLENGE,
    SASL_RESPONSE,
    SASL_WRAP,
} sasl_state;

typedef struct handshake {
    ice_namenode *namenode;
    const ice_address *address;
    ice_socket *socket;
    ice_hdfs_answer *answer;
    bool is_simple;
    ice_sasl *sasl;
    ice_arena arena;
    ice_buf frame;
    ice_buf response;
} handshake;

void ice_rpc_begin(ice_buf *frame, ice_slice client_id, int32_t call_id, int retries)
{
    frame->len = 0;
    ice_buf_big_endian(frame, 0, 4);
    size_t header = ice_proto_begin(frame, 0);
    ice_proto_put_int(frame, 1, 2); /* the kind: Protocol Buffers */
    ice_proto_put_int(frame, 2, 0); /* the final packet */
    ice_proto_put_zigzag(frame, 3, call_id);
    ice_proto_put_bytes(frame, 4, client_id);
    ice_proto_put_zigzag(frame, 5, retries);
    ice_proto_end(frame, header);
}

ice_status ice_rpc_send(ice_socket *socket, ice_buf *frame, ice_error *err)
{
    ICE_CHECK(ice_buf_check(frame, err));
    ice_big_endian_store(frame->data, frame->len - 4, 4);
    return ice_socket_write(socket, ice_buf_slice(frame), err);
}

ice_status ice_rpc_receive(ice_slice *out, ice_hdfs_answer *answer, ice_buf *frame,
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

/* `method` is the SaslAuth that we chose, if any. It goes back without its challenge. */
static ice_status send_sasl(ice_socket *socket, ice_buf *frame, sasl_state state, ice_slice token,
                            ice_slice method, ice_error *err)
{
    ice_rpc_begin(frame, (ice_slice){0}, SASL_CALL_ID, -1);
    size_t message = ice_proto_begin(frame, 0);
    ice_proto_put_int(frame, 2, state);
    if (state != SASL_NEGOTIATE)
        ice_proto_put_bytes(frame, 3, token);
    if (method.len) {
        size_t chosen = ice_proto_begin(frame, 4);
        for (int field = 1; field <= 4; field++)
            if (ice_proto_has(method, field))
                ice_proto_put_bytes(frame, field, ice_proto_bytes(method, field));
        ice_proto_end(frame, chosen);
    }
    ice_proto_end(frame, message);
    return ice_rpc_send(socket, frame, err);
}

static ice_status send_wrapped(ice_socket *socket, ice_buf *scratch, ice_slice message,
                               ice_error *err)
{
    return send_sasl(socket, scratch, SASL_WRAP, message, (ice_slice){0}, err);
}

static ice_status receive_wrapped(ice_slice *out, ice_buf *scratch, ice_socket *socket,
                                  ice_error *err)
{
    ice_hdfs_answer answer = ICE_HDFS_SILENT;
    ice_slice message = {0};

    ice_status rc = ice_rpc_receive(&message, &answer, scratch, socket, SASL_CALL_ID, err);
    *out = ice_proto_bytes(message, 3);
    /* Anyone could have sent an error that is not wrapped, so it says nothing about files. */
    return rc == ICE_NO_FILE || rc == ICE_EXISTS ? ICE_IO : rc;
}

static ice_slice find_method(ice_slice offer, const char *name)
{
    ice_cursor methods = ice_cursor_of(offer);
    for (ice_proto_value method; ice_proto_next(&method, &methods, 4);)
        if (ice_slice_equal(ice_proto_bytes(method.bytes, 1), ice_slice_of(name)))
            return method.bytes;
    return (ice_slice){0};
}

/* The server's own word on its principal counts only if it fits the configured pattern. */
static ice_status choose_principal(const char **out, handshake *shake, const char *protocol,
                                   const char *server, ice_error *err)
{
    const ice_hdfs_site *site = &shake->namenode->site;
    const char *pattern = ice_hadoop_text(&site->settings, PRINCIPAL_KEY ".pattern");
    const char *configured = ice_hadoop_text(&site->settings, PRINCIPAL_KEY);
    const char *claimed = ice_arena_printf(&shake->arena, "%s/%s", protocol, server);

    ICE_CHECK_ALLOC(claimed);
    if (configured) {
        ICE_CHECK_ALLOC(*out = ice_hadoop_principal(&shake->arena, configured, shake->address));
        if (ice_starts_with(*out, claimed) && strchr("@", (*out)[strlen(claimed)]))
            return ICE_OK;
    }
    if (pattern) {
        ICE_CHECK(ice_kerberos_qualify(out, &shake->arena, site->kerberos, claimed, err));
        if (fnmatch(pattern, *out, 0) == 0)
            return ICE_OK;
    }
    return ice_error_set(err, ICE_DENIED,
                         "NameNode %s says that its principal is %.300s, but " PRINCIPAL_KEY
                         " gives %s; correct it, or allow more in " PRINCIPAL_KEY ".pattern",
                         shake->address->text, claimed, configured ? *out : "none");
}

static ice_status start_sasl(handshake *shake, ice_slice method, bool with_token, ice_error *err)
{
    const ice_namenode *namenode = shake->namenode;
    const ice_slice protocol_name = ice_proto_bytes(method, 3);
    const ice_slice server_name = ice_proto_bytes(method, 4);
    const char *protocol = ice_arena_copy(&shake->arena, protocol_name.data, protocol_name.len);
    const char *server = ice_arena_copy(&shake->arena, server_name.data, server_name.len);
    const char *principal = NULL;

    ICE_CHECK_ALLOC(protocol && server);
    if (with_token)
        return ice_hdfs_token_prove(&shake->sasl, namenode->token, protocol, server,
                                    namenode->protection, err);
    ICE_CHECK(choose_principal(&principal, shake, protocol, server, err));
    ICE_CHECK(ice_hdfs_check_principal(&namenode->site, principal, shake->address, err));
    return ice_sasl_new_gssapi(&shake->sasl, namenode->site.kerberos, principal,
                               namenode->protection, err);
}

static ice_status fall_back(handshake *shake, ice_slice offer, ice_error *err)
{
    const ice_slice simple = find_method(offer, "SIMPLE");
    if (!shake->namenode->site.may_fall_back)
        return ice_error_set(err, ICE_DENIED,
                             "NameNode %s does not offer Kerberos, which "
                             "hadoop.security.authentication asks for; if that cluster is "
                             "unsecured, set ipc.client.fallback-to-simple-auth-allowed",
                             shake->address->text);
    shake->namenode->fell_back = shake->is_simple = true;
    if (!simple.len)
        return ICE_OK;
    return send_sasl(shake->socket, &shake->frame, SASL_INITIATE, (ice_slice){0}, simple, err);
}

static ice_status authenticate(handshake *shake, ice_error *err)
{
    static const ice_sasl_framing framing = {send_wrapped, receive_wrapped};
    ice_slice method = {0};
    ice_slice reply = {0};

    ICE_CHECK(send_sasl(shake->socket, &shake->frame, SASL_NEGOTIATE, method, method, err));
    ICE_CHECK(
        ice_rpc_receive(&reply, shake->answer, &shake->frame, shake->socket, SASL_CALL_ID, err));
    const bool with_token =
        shake->namenode->token.identifier.len && find_method(reply, "TOKEN").len;
    method = find_method(reply, with_token ? "TOKEN" : "KERBEROS");
    if (!method.len)
        return fall_back(shake, reply, err);
    ICE_CHECK_ALLOC(method.data = ice_arena_copy(&shake->arena, method.data, method.len));
    ICE_CHECK(start_sasl(shake, method, with_token, err));

    ice_slice challenge = ice_proto_bytes(method, 5);
    for (sasl_state state = SASL_INITIATE;; state = SASL_RESPONSE, method.len = 0) {
        ICE_CHECK(ice_sasl_step(&shake->response, shake->sasl, challenge, err));
        ICE_CHECK(send_sasl(shake->socket, &shake->frame, state, ice_buf_slice(&shake->response),
                            method, err));
        ICE_CHECK(ice_rpc_receive(&reply, shake->answer, &shake->frame, shake->socket, SASL_CALL_ID,
                                  err));
        challenge = ice_proto_bytes(reply, 3);
        if (ice_proto_int(reply, 2, -1) == SASL_SUCCESS)
            break;
    }
    if (!shake->sasl->complete && challenge.len)
        ICE_CHECK(ice_sasl_step(&shake->response, shake->sasl, challenge, err));
    if (!shake->sasl->complete)
        return ice_error_set(err, ICE_DENIED, "NameNode %s did not prove who it is",
                             shake->address->text);
    return shake->sasl->level == ICE_SASL_AUTHENTICATION
               ? ICE_OK
               : ice_sasl_protect(shake->socket, &shake->sasl, &framing, err);
}

/* After SASL, the server takes a name here as a wish to act for that user. */
static ice_status send_context(handshake *shake, ice_error *err)
{
    ice_namenode *namenode = shake->namenode;
    const ice_hadoop_user *user = &namenode->site.user;
    const bool is_simple = shake->is_simple;
    ice_buf *frame = &shake->frame;

    ice_rpc_begin(frame, ICE_KEY(namenode->client_id), CONTEXT_CALL_ID, -1);
    size_t context = ice_proto_begin(frame, 0);
    size_t names = ice_proto_begin(frame, 2);
    if (is_simple || user->acting != user->login)
        ice_proto_put_text(frame, 1, user->acting);
    if (is_simple && user->acting != user->login)
        ice_proto_put_text(frame, 2, user->login);
    ice_proto_end(frame, names);
    ice_proto_put_text(frame, 3, ICE_RPC_PROTOCOL);
    ice_proto_end(frame, context);
    return ice_rpc_send(shake->socket, frame, err);
}

ice_status ice_rpc_introduce(ice_hdfs_answer *answer, ice_socket *socket, ice_namenode *namenode,
                             const ice_address *address, ice_error *err)
{
    const bool secured = namenode->site.kerberos != NULL;
    const uint8_t preamble[] = {'h', 'r', 'p', 'c', 9, 0, secured ? (uint8_t)SASL_CALL_ID : 0};
    handshake shake = {
        .namenode = namenode, .address = address, .socket = socket, .is_simple = !secured};
    ice_status rc;

    shake.answer = answer;
    ICE_TRY(ice_socket_write(socket, ICE_KEY(preamble), err));
    if (secured)
        ICE_TRY(authenticate(&shake, err));
    ICE_TRY(send_context(&shake, err));
done:
    ice_sasl_free(shake.sasl);
    ice_arena_clear(&shake.arena);
    ice_buf_clear(&shake.frame);
    ice_buf_clear(&shake.response);
    return rc;
}
