#include "storage/hdfs/replica.h"

#include <inttypes.h>

#include "codec/checksum.h"

enum {
    MAX_PACKET = 16 << 20, /* Hadoop's own limit */
    COMPOSITE_CRC = 2,
    STATUS_CHECKSUM_OK = 6,
};

/* A DataNode sends whole chunks, so a little more than the wanted range at either end. */
typedef struct packet_stream {
    ice_socket *socket;
    int64_t crc_type;
    int64_t chunk_size;
    int64_t next; /* where the next packet must start */

    uint8_t *out;
    int64_t start;
    int64_t end;

    ice_buf head;     /* a packet's header, then its checksums */
    ice_buf overhang; /* a packet that is only partly wanted */
} packet_stream;

static ice_status malformed(ice_error *err)
{
    return ice_error_set(err, ICE_IO, "it sent a malformed packet");
}

static ice_status verify(const packet_stream *stream, const uint8_t *sums, const uint8_t *data,
                         int64_t len, ice_error *err)
{
    if (stream->crc_type == ICE_HDFS_CRC_NONE)
        return ICE_OK;
    for (int64_t at = 0; at < len; at += stream->chunk_size, sums += 4) {
        size_t size = (size_t)ICE_MIN(stream->chunk_size, len - at);
        uint32_t crc = stream->crc_type == ICE_HDFS_CRC32C ? ice_crc32c(0, data + at, size)
                                                           : ice_crc32(0, data + at, size);
        if (crc != ice_big_endian_load(sums, 4))
            return ice_error_set(err, ICE_CORRUPT, "checksum mismatch at byte %" PRId64,
                                 stream->next + at);
    }
    return ICE_OK;
}

static ice_status receive_packet(bool *last, packet_stream *stream, ice_error *err)
{
    uint8_t lengths[6];
    ICE_CHECK(ice_socket_read(lengths, stream->socket, sizeof(lengths), err));
    stream->head.len = 0;
    ICE_CHECK(
        ice_socket_append(&stream->head, stream->socket, ice_big_endian_load(lengths + 4, 2), err));

    const ice_slice header = ice_buf_slice(&stream->head);
    const int64_t len = ice_proto_int(header, 4, -1);
    *last = ice_proto_int(header, 3, 0) != 0;
    if (*last)
        return len == 0 && stream->next >= stream->end ? ICE_OK : malformed(err);
    if (len <= 0 || len > MAX_PACKET || stream->next >= stream->end ||
        ice_proto_int(header, 1, -1) != stream->next)
        return malformed(err);

    const int64_t chunks = (len + stream->chunk_size - 1) / stream->chunk_size;
    const int64_t sums_len = stream->crc_type == ICE_HDFS_CRC_NONE ? 0 : 4 * chunks;
    if ((int64_t)ice_big_endian_load(lengths, 4) != 4 + sums_len + len)
        return malformed(err);
    stream->head.len = 0;
    ICE_CHECK(ice_socket_append(&stream->head, stream->socket, (size_t)sums_len, err));

    const int64_t from = ICE_MAX(stream->next, stream->start);
    const int64_t to = ICE_MIN(stream->next + len, stream->end);
    const bool all_wanted = to - from == len;
    uint8_t *wanted = stream->out + (from - stream->start);
    uint8_t *data = all_wanted ? wanted : ice_buf_reserve(&stream->overhang, (size_t)len);
    ICE_CHECK_ALLOC(data);
    ICE_CHECK(ice_socket_read(data, stream->socket, (size_t)len, err));
    ICE_CHECK(verify(stream, stream->head.data, data, len, err));
    if (!all_wanted && to > from)
        memcpy(wanted, data + (from - stream->next), (size_t)(to - from));
    stream->next += len;
    return ICE_OK;
}

static ice_status request_from(ice_socket **out, ice_buf *reply, ice_hdfs_cluster *cluster,
                               const ice_hdfs_block *block, const ice_hdfs_replica *replica,
                               ice_datanode_op op, const ice_buf *request, ice_error *err)
{
    ice_status rc = ice_datanode_request(out, reply, cluster, block, replica, op, request, err);
    if (rc == ICE_IO && !reply->len)
        ice_hdfs_suspect_add(cluster, replica);
    return rc;
}

ice_status ice_hdfs_replica_read(uint8_t *out, ice_hdfs_cluster *cluster,
                                 const ice_hdfs_block *block, const ice_hdfs_replica *replica,
                                 int64_t offset, size_t len, ice_error *err)
{
    /* A delimited ClientReadStatusProto, after which the connection can be used again. */
    static const uint8_t all_well[] = {2, 1 << 3, STATUS_CHECKSUM_OK};
    packet_stream stream = {.start = offset, .end = offset + (int64_t)len};
    ice_buf request = {0};
    ice_status rc;

    stream.out = out;
    ice_hdfs_put_client_header(&request, cluster, block);
    ice_proto_put_int(&request, 2, offset);
    ice_proto_put_int(&request, 3, (int64_t)len);
    ICE_TRY(request_from(&stream.socket, &stream.head, cluster, block, replica, ICE_DATANODE_READ,
                         &request, err));

    ice_slice info = ice_proto_bytes(ice_buf_slice(&stream.head), 4);
    stream.crc_type = ice_proto_int(ice_proto_bytes(info, 1), 1, -1);
    stream.chunk_size = ice_proto_int(ice_proto_bytes(info, 1), 2, 0);
    stream.next = ice_proto_int(info, 2, -1);
    if (stream.crc_type < ICE_HDFS_CRC_NONE || stream.crc_type > ICE_HDFS_CRC32C ||
        stream.chunk_size <= 0 || stream.chunk_size > MAX_PACKET || stream.next < 0 ||
        stream.next > offset)
        ICE_TRY(malformed(err));

    for (bool last = false; !last;)
        ICE_TRY(receive_packet(&last, &stream, err));
    if (ice_socket_write(stream.socket, (ice_slice){all_well, sizeof(all_well)}, NULL) == ICE_OK) {
        ice_socket_pool_put(&cluster->datanodes, stream.socket);
        stream.socket = NULL;
    }
done:
    if (rc == ICE_IO && stream.socket)
        ice_hdfs_suspect_add(cluster, replica);
    ice_socket_free(stream.socket);
    ice_buf_clear(&stream.head);
    ice_buf_clear(&stream.overhang);
    ice_buf_clear(&request);
    return rc;
}

ice_status ice_hdfs_replica_crc(uint32_t *out, bool *known, ice_hdfs_cluster *cluster,
                                const ice_hdfs_block *block, const ice_hdfs_replica *replica,
                                ice_error *err)
{
    ice_socket *socket = NULL;
    ice_buf request = {0};
    ice_buf reply = {0};
    ice_status rc;

    ice_hdfs_put_base_header(&request, block);
    size_t options = ice_proto_begin(&request, 2);
    ice_proto_put_int(&request, 1, COMPOSITE_CRC);
    ice_proto_end(&request, options);
    ICE_TRY(request_from(&socket, &reply, cluster, block, replica, ICE_DATANODE_CHECKSUM, &request,
                         err));

    ice_slice result = ice_proto_bytes(ice_buf_slice(&reply), 3);
    ice_slice crc = ice_proto_bytes(result, 3);
    *known = crc.len == 4 && ice_proto_int(result, 4, 0) == ICE_HDFS_CRC32C &&
             ice_proto_int(ice_proto_bytes(result, 5), 1, 0) == COMPOSITE_CRC;
    *out = *known ? (uint32_t)ice_big_endian_load(crc.data, 4) : 0;
done:
    ice_socket_free(socket);
    ice_buf_clear(&request);
    ice_buf_clear(&reply);
    return rc;
}
