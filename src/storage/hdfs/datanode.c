#include "storage/hdfs/datanode.h"

#include "base/calendar.h"
#include "storage/hdfs/protection.h"

enum {
    PROTOCOL_VERSION = 28,
    MAX_MESSAGE = 1 << 20,
    MAX_REPLICAS = 1024,
    STORAGE_DISK = 1,
    STATUS_BAD_TOKEN = 5,
    SLOWEST_BYTES_PER_MS = 1000, /* of a copy between nodes, which is silent until it ends */
    SUSPICION_US = 60 * 1000 * 1000,
};

ice_status ice_hdfs_block_parse(ice_hdfs_block *out, ice_slice located, ice_error *err)
{
    ice_slice block = ice_proto_bytes(located, 1);
    *out = (ice_hdfs_block){.located = located,
                            .pool = ice_proto_bytes(block, 1),
                            .token = ice_proto_bytes(located, 5),
                            .id = ice_proto_int(block, 2, 0),
                            .stamp = ice_proto_int(block, 3, 0),
                            .size = ice_proto_int(block, 4, 0),
                            .offset = ice_proto_int(located, 2, 0)};
    if (!out->pool.len || !out->token.data || out->size < 0 || out->size > INT64_MAX / 2)
        return ice_error_set(err, ICE_IO, "the NameNode sent a malformed block");
    return ICE_OK;
}

ice_status ice_hdfs_block_replicas(ice_hdfs_replicas *out, const ice_hdfs_cluster *cluster,
                                   const ice_hdfs_block *block, ice_error *err)
{
    ice_cursor nodes = ice_cursor_of(block->located);
    ice_cursor types = nodes;
    ice_cursor ids = nodes;

    out->count = 0;
    for (ice_proto_value node; out->count < MAX_REPLICAS && ice_proto_next(&node, &nodes, 3);) {
        ice_hdfs_replica replica = {.info = node.bytes, .storage_type = STORAGE_DISK};
        ice_slice id = ice_proto_bytes(node.bytes, 1);
        ice_proto_value value;
        if (!ice_address_set(&replica.address,
                             ice_proto_bytes(id, cluster->uses_host_names ? 2 : 1),
                             ice_proto_int(id, 4, 0)))
            return ice_error_set(err, ICE_IO, "the NameNode sent a malformed DataNode address");
        if (ice_proto_next(&value, &types, 7))
            replica.storage_type = (int64_t)value.number;
        if (ice_proto_next(&value, &ids, 8))
            replica.storage_id = value.bytes;
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(out, replica));
    }
    return ICE_OK;
}

void ice_hdfs_put_block(ice_buf *out, int field, const ice_hdfs_block *block)
{
    size_t mark = ice_proto_begin(out, field);
    ice_proto_put_bytes(out, 1, block->pool);
    ice_proto_put_int(out, 2, block->id);
    ice_proto_put_int(out, 3, block->stamp);
    ice_proto_put_int(out, 4, block->size);
    ice_proto_end(out, mark);
}

void ice_hdfs_put_base_header(ice_buf *out, const ice_hdfs_block *block)
{
    size_t mark = ice_proto_begin(out, 1);
    ice_hdfs_put_block(out, 1, block);
    ice_proto_put_bytes(out, 2, block->token);
    ice_proto_end(out, mark);
}

void ice_hdfs_put_client_header(ice_buf *out, const ice_hdfs_cluster *cluster,
                                const ice_hdfs_block *block)
{
    size_t mark = ice_proto_begin(out, 1);
    ice_hdfs_put_base_header(out, block);
    ice_proto_put_text(out, 2, cluster->namenode.client_name);
    ice_proto_end(out, mark);
}

/* Takes the lock, and drops the suspects that have served their time. */
static void lock_suspects(ice_hdfs_cluster *cluster, int64_t max_age_us)
{
    pthread_mutex_lock(&cluster->suspects_lock);
    for (size_t i = cluster->suspects.count; i-- > 0;) {
        ice_hdfs_suspect *suspect = &cluster->suspects.items[i];
        if (ice_monotonic_us() - suspect->since_us >= max_age_us) {
            ice_buf_clear(&suspect->info);
            *suspect = cluster->suspects.items[--cluster->suspects.count];
        }
    }
}

static bool is_listed(const ice_hdfs_cluster *cluster, const ice_hdfs_replica *replica)
{
    for (size_t i = 0; i < cluster->suspects.count; i++)
        if (strcmp(cluster->suspects.items[i].address.text, replica->address.text) == 0)
            return true;
    return false;
}

void ice_hdfs_suspect_add(ice_hdfs_cluster *cluster, const ice_hdfs_replica *replica)
{
    ice_hdfs_suspect suspect = {.address = replica->address, .since_us = ice_monotonic_us()};
    ice_buf_append(&suspect.info, replica->info.data, replica->info.len);
    lock_suspects(cluster, SUSPICION_US);
    if (suspect.info.failed || is_listed(cluster, replica) ||
        !ICE_VEC_PUSH(&cluster->suspects, suspect))
        ice_buf_clear(&suspect.info);
    pthread_mutex_unlock(&cluster->suspects_lock);
}

bool ice_hdfs_is_suspect(ice_hdfs_cluster *cluster, const ice_hdfs_replica *replica)
{
    lock_suspects(cluster, SUSPICION_US);
    bool listed = is_listed(cluster, replica);
    pthread_mutex_unlock(&cluster->suspects_lock);
    return listed;
}

size_t ice_hdfs_put_suspects(ice_buf *out, int field, ice_hdfs_cluster *cluster)
{
    lock_suspects(cluster, SUSPICION_US);
    size_t count = cluster->suspects.count;
    for (size_t i = 0; i < count; i++)
        ice_proto_put_bytes(out, field, ice_buf_slice(&cluster->suspects.items[i].info));
    pthread_mutex_unlock(&cluster->suspects_lock);
    return count;
}

void ice_hdfs_suspects_forget(ice_hdfs_cluster *cluster)
{
    lock_suspects(cluster, 0);
    pthread_mutex_unlock(&cluster->suspects_lock);
}

ice_status ice_datanode_receive(ice_buf *out, ice_socket *socket, ice_error *err)
{
    size_t len = 0;
    uint8_t byte = 0x80;

    out->len = 0;
    for (int shift = 0; byte & 0x80; shift += 7) {
        ICE_CHECK(ice_socket_read(&byte, socket, 1, err));
        len |= (size_t)(byte & 0x7f) << shift;
        if (len > MAX_MESSAGE || shift > 21)
            return ice_error_set(err, ICE_IO, "it does not answer as a DataNode does");
    }
    ice_status rc = ice_socket_append(out, socket, len, err);
    if (rc != ICE_OK)
        out->len = 0;
    return rc;
}

static ice_status exchange(ice_buf *reply, ice_socket *socket, ice_datanode_op op,
                           const ice_buf *request, ice_error *err)
{
    ice_buf head = {0};
    ice_status rc;

    ice_buf_big_endian(&head, PROTOCOL_VERSION, 2);
    ice_buf_putc(&head, (uint8_t)op);
    ice_buf_varint(&head, request->len);
    ICE_TRY_ALLOC(!head.failed && !request->failed);
    ICE_TRY(ice_socket_write_both(socket, ice_buf_slice(&head), ice_buf_slice(request), err));
    ICE_TRY(ice_datanode_receive(reply, socket, err));
done:
    ice_buf_clear(&head);
    return rc;
}

static ice_status check_reply(ice_slice reply, ice_error *err)
{
    int64_t status = ice_proto_int(reply, 1, -1);
    ice_slice message = ice_proto_bytes(reply, 5);
    if (status == 0)
        return ICE_OK;
    if (status == STATUS_BAD_TOKEN)
        return ice_error_set(err, ICE_IO, "it rejected the block's access token");
    if (!message.len)
        message = ice_slice_of("it refused the request");
    return ice_error_set(err, ICE_IO, "%.*s", (int)ICE_MIN(message.len, (size_t)200),
                         (const char *)message.data);
}

ice_status ice_datanode_request(ice_socket **out, ice_buf *reply, ice_hdfs_cluster *cluster,
                                const ice_hdfs_block *block, const ice_hdfs_replica *replica,
                                ice_datanode_op op, const ice_buf *request, ice_error *err)
{
    ice_socket *socket = NULL;
    ice_status rc = ICE_IO;

    *out = NULL;
    reply->len = 0;

    /* A kept connection may have just been closed, and only a read can safely be sent twice. */
    if (op == ICE_DATANODE_READ || op == ICE_DATANODE_CHECKSUM)
        socket = ice_socket_pool_take(&cluster->datanodes, &replica->address);
    if (socket)
        rc = exchange(reply, socket, op, request, err);
    if (rc == ICE_IO) {
        /* A writer must outwait the nodes down its pipeline, which name the one that is stuck. */
        int64_t timeout_ms = cluster->datanode_timeout_ms + (op == ICE_DATANODE_WRITE ? 15000 : 0);
        if (op == ICE_DATANODE_TRANSFER)
            timeout_ms += block->size / SLOWEST_BYTES_PER_MS;
        ice_socket_free(socket);
        ICE_TRY(ice_socket_connect(&socket, cluster->runtime, &replica->address, timeout_ms, err));
        ICE_TRY(ice_datanode_protect(socket, cluster, block, &replica->address, err));
        rc = exchange(reply, socket, op, request, err);
        if (rc == ICE_IO && cluster->namenode.site.kerberos && !cluster->protects_transfers)
            ice_error_append(err, " (the cluster may need dfs.data.transfer.protection)");
    }
    ICE_TRY(rc);
    ICE_TRY(check_reply(ice_buf_slice(reply), err));
    *out = socket;
    socket = NULL;
done:
    ice_socket_free(socket);
    return rc;
}
