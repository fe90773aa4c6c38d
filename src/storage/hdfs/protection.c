#include "storage/hdfs/protection.h"

#include <inttypes.h>
#include <openssl/evp.h>

#include "base/calendar.h"

enum {
    FIRST_UNPRIVILEGED_PORT = 1024,
    STATUS_UNKNOWN_KEY = 1,
    SUITE_AES_CTR = 2,
    AES_BLOCK = 16,
};

typedef struct aes_layer {
    EVP_CIPHER_CTX *sending;
    EVP_CIPHER_CTX *receiving;
    ice_buf encrypted;
} aes_layer;

static ice_status apply_cipher(uint8_t *out, EVP_CIPHER_CTX *cipher, ice_slice bytes,
                               ice_error *err)
{
    int len = 0;
    if (bytes.len && !EVP_EncryptUpdate(cipher, out, &len, bytes.data, (int)bytes.len))
        return ice_error_set(err, ICE_IO, "AES failed");
    return ICE_OK;
}

static ice_status send_encrypted(void *state, ice_socket *below, ice_slice bytes, ice_error *err)
{
    aes_layer *layer = state;
    uint8_t *encrypted = ice_buf_reserve(&layer->encrypted, bytes.len);
    ICE_CHECK_ALLOC(encrypted);
    ICE_CHECK(apply_cipher(encrypted, layer->sending, bytes, err));
    return ice_socket_write(below, (ice_slice){encrypted, bytes.len}, err);
}

static ice_status receive_encrypted(ice_buf *out, void *state, ice_socket *below, ice_error *err)
{
    const aes_layer *layer = state;
    ICE_CHECK(ice_socket_append_some(out, below, err));
    return apply_cipher(out->data, layer->receiving, ice_buf_slice(out), err);
}

static void free_aes(void *state)
{
    aes_layer *layer = state;
    EVP_CIPHER_CTX_free(layer->sending);
    EVP_CIPHER_CTX_free(layer->receiving);
    ice_buf_clear(&layer->encrypted);
    free(layer);
}

static ice_status start_cipher(EVP_CIPHER_CTX **out, ice_sasl *sasl, ice_slice wrapped_key,
                               ice_slice counter, ice_error *err)
{
    ice_buf key = {0};
    ice_status rc;

    ICE_TRY_ALLOC(*out = EVP_CIPHER_CTX_new());
    ICE_TRY(ice_sasl_unwrap(&key, sasl, wrapped_key, err));
    const EVP_CIPHER *cipher = key.len == 16   ? EVP_aes_128_ctr()
                               : key.len == 24 ? EVP_aes_192_ctr()
                               : key.len == 32 ? EVP_aes_256_ctr()
                                               : NULL;
    if (!cipher || counter.len != AES_BLOCK ||
        !EVP_EncryptInit_ex(*out, cipher, NULL, key.data, counter.data))
        ICE_FAIL(ICE_IO, "it sent a malformed AES key");
done:
    ice_buf_clear(&key);
    return rc;
}

/* From a CipherOptionProto, in which "in" and "out" are as the DataNode sees them. */
static ice_status add_aes(ice_socket *socket, ice_sasl *sasl, ice_slice option, ice_error *err)
{
    static const ice_socket_layer calls = {send_encrypted, receive_encrypted, free_aes};
    aes_layer *layer = calloc(1, sizeof(*layer));
    ice_status rc;

    ICE_CHECK_ALLOC(layer);
    ICE_TRY(start_cipher(&layer->sending, sasl, ice_proto_bytes(option, 2),
                         ice_proto_bytes(option, 3), err));
    ICE_TRY(start_cipher(&layer->receiving, sasl, ice_proto_bytes(option, 4),
                         ice_proto_bytes(option, 5), err));
    return ice_socket_add_layer(socket, &calls, layer, err);
done:
    free_aes(layer);
    return rc;
}

/* A cluster with dfs.encrypt.data.transfer hands out a key, which serves in place of tokens. */
static ice_status prove_key(ice_sasl **out, ice_hdfs_cluster *cluster, ice_error *err)
{
    ice_namenode_call *call = &cluster->transfer_key;
    ice_buf user = {0};
    ice_status rc;

    pthread_mutex_lock(&cluster->defaults_lock);
    if (ice_proto_int(ice_proto_bytes(call->reply, 1), 5, 0) <= ice_now_ms())
        ICE_TRY(ice_namenode_send(call, &cluster->namenode, "getDataEncryptionKey", err));
    const ice_slice key = ice_proto_bytes(call->reply, 1);
    const ice_slice pool = ice_proto_bytes(key, 2);
    ice_buf_printf(&user, "%" PRId32 " ", (int32_t)ice_proto_int(key, 1, 0));
    ice_buf_append(&user, pool.data, pool.len);
    ice_buf_putc(&user, ' ');
    ice_sasl_base64(&user, ice_proto_bytes(key, 3));
    const char *name = ice_buf_text(&user);
    ICE_TRY(ice_buf_check(&user, err));
    rc =
        ice_sasl_new_digest(out, name, ice_proto_bytes(key, 4), "hdfs", "0", ICE_SASL_PRIVACY, err);
done:
    pthread_mutex_unlock(&cluster->defaults_lock);
    ice_buf_clear(&user);
    return rc;
}

/* Sends a DataTransferEncryptorMessageProto, and puts the one that comes back in `message`. */
static ice_status exchange(ice_buf *message, ice_socket *socket, ice_hdfs_cluster *cluster,
                           ice_slice token, ice_error *err)
{
    message->len = 0;
    if (!token.len)
        ice_buf_big_endian(message, 0xdeadbeef, 4);
    size_t mark = ice_proto_begin(message, 0);
    ice_proto_put_int(message, 1, 0);
    ice_proto_put_bytes(message, 2, token);
    if (token.len) {
        size_t option = ice_proto_begin(message, 4);
        ice_proto_put_int(message, 1, SUITE_AES_CTR);
        ice_proto_end(message, option);
    }
    ice_proto_end(message, mark);
    ICE_CHECK(ice_buf_check(message, err));
    ICE_CHECK(ice_socket_write(socket, ice_buf_slice(message), err));
    ICE_CHECK(ice_datanode_receive(message, socket, err));

    const int64_t status = ice_proto_int(ice_buf_slice(message), 1, -1);
    if (status == STATUS_UNKNOWN_KEY) {
        pthread_mutex_lock(&cluster->defaults_lock);
        cluster->transfer_key.reply = (ice_slice){0};
        pthread_mutex_unlock(&cluster->defaults_lock);
    }
    return status == 0 ? ICE_OK : ice_error_set(err, ICE_IO, "it rejected our token or key");
}

static ice_status shake_hands(ice_socket *socket, ice_hdfs_cluster *cluster, ice_sasl **sasl,
                              ice_error *err)
{
    ice_buf message = {0};
    ice_buf response = {0};
    ice_status rc;

    for (int round = 0; round < 2; round++) {
        ICE_TRY(exchange(&message, socket, cluster, ice_buf_slice(&response), err));
        ICE_TRY(ice_sasl_step(&response, *sasl, ice_proto_bytes(ice_buf_slice(&message), 2), err));
    }
    const ice_slice option = ice_proto_bytes(ice_buf_slice(&message), 4);
    if (!(*sasl)->complete)
        ICE_FAIL(ICE_DENIED, "it did not prove that it belongs to the cluster");
    if (option.len && (*sasl)->level == ICE_SASL_PRIVACY)
        rc = add_aes(socket, *sasl, option, err);
    else if ((*sasl)->level != ICE_SASL_AUTHENTICATION)
        rc = ice_sasl_protect(socket, sasl, &ice_sasl_length_framing, err);
done:
    ice_buf_clear(&message);
    ice_buf_clear(&response);
    return rc;
}

ice_status ice_datanode_protect(ice_socket *socket, ice_hdfs_cluster *cluster,
                                const ice_hdfs_block *block, const ice_address *address,
                                ice_error *err)
{
    const ice_namenode *namenode = &cluster->namenode;
    const ice_hdfs_token token = {ice_proto_bytes(block->token, 1),
                                  ice_proto_bytes(block->token, 2)};
    ice_hdfs_defaults defaults;
    ice_sasl *sasl = NULL;
    ice_status rc;

    ICE_TRY(ice_hdfs_server_defaults(&defaults, cluster, err));
    if (defaults.encrypts_transfers)
        ICE_TRY(prove_key(&sasl, cluster, err));
    else if (cluster->protects_transfers && namenode->site.kerberos && !namenode->fell_back &&
             address->port >= FIRST_UNPRIVILEGED_PORT) /* below, only root could be listening */
        ICE_TRY(ice_hdfs_token_prove(&sasl, token, "hdfs", "0", cluster->transfer_protection, err));
    if (sasl)
        rc = shake_hands(socket, cluster, &sasl, err);
done:
    ice_sasl_free(sasl);
    return rc;
}
