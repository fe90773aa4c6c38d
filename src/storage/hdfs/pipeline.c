#include "storage/hdfs/pipeline.h"

#include <inttypes.h>

#include "codec/checksum.h"
#include "storage/hdfs/recovery.h"

enum {
    HEARTBEAT_SEQUENCE = -1
};

void ice_hdfs_pipeline_disconnect(ice_hdfs_pipeline *pipeline)
{
    ice_socket_free(pipeline->socket);
    pipeline->socket = NULL;
}

/* A node names a failed one further down by its address or its host name. */
static size_t find_node(const ice_hdfs_pipeline *pipeline, ice_slice name)
{
    ice_address named;
    if (!ice_address_parse(&named, name, 0))
        return 0;
    for (size_t i = 0; i < pipeline->nodes.count; i++) {
        ice_slice id = ice_proto_bytes(pipeline->nodes.items[i].info, 1);
        if (pipeline->nodes.items[i].address.port == named.port &&
            (ice_slice_equal(ice_proto_bytes(id, 1), ice_slice_of(named.host)) ||
             ice_slice_equal(ice_proto_bytes(id, 2), ice_slice_of(named.host))))
            return i;
    }
    return 0;
}

ice_status ice_hdfs_pipeline_connect(ice_hdfs_pipeline *pipeline, ice_hdfs_stage step,
                                     int64_t new_stamp, ice_error *err)
{
    const ice_hdfs_replica *nodes = pipeline->nodes.items;
    ice_buf request = {0};

    ice_hdfs_put_client_header(&request, pipeline->cluster, &pipeline->block);
    ice_proto_put_int(&request, 4, step);
    ice_proto_put_int(&request, 5, (int64_t)pipeline->nodes.count);
    ice_proto_put_int(&request, 6, pipeline->block.size); /* a replica holds at least this */
    ice_proto_put_int(&request, 7, pipeline->written);    /* and at most this */
    ice_proto_put_int(&request, 8, new_stamp);
    size_t checksum = ice_proto_begin(&request, 9);
    ice_proto_put_int(&request, 1, ICE_HDFS_CRC32C);
    ice_proto_put_int(&request, 2, ICE_HDFS_CHUNK);
    ice_proto_end(&request, checksum);
    for (size_t i = 0; i < pipeline->nodes.count; i++) {
        if (i > 0)
            ice_proto_put_bytes(&request, 2, nodes[i].info);
        ice_proto_put_int(&request, i ? 12 : 11, nodes[i].storage_type);
        if (nodes[i].storage_id.data)
            ice_proto_put_bytes(&request, i ? 17 : 16, nodes[i].storage_id);
    }

    ice_status rc =
        ice_datanode_request(&pipeline->socket, &pipeline->scratch, pipeline->cluster,
                             &pipeline->block, nodes, ICE_DATANODE_WRITE, &request, err);
    if (rc != ICE_OK) {
        pipeline->culprit =
            find_node(pipeline, ice_proto_bytes(ice_buf_slice(&pipeline->scratch), 2));
        ice_error_prefix(err, "DataNode %s", nodes[pipeline->culprit].address.text);
    }
    ice_buf_clear(&request);
    return rc;
}

ice_status ice_hdfs_pipeline_open(ice_hdfs_pipeline *pipeline, ice_slice located, ice_error *err)
{
    pipeline->block = (ice_hdfs_block){0};
    pipeline->acknowledged = pipeline->sent = pipeline->sealed = pipeline->written = 0;
    pipeline->retried_in_place = false;
    pipeline->replacements = 0;
    pipeline->located.len = 0;
    ice_buf_append(&pipeline->located, located.data, located.len);
    ICE_CHECK(ice_buf_check(&pipeline->located, err));
    ICE_CHECK(ice_hdfs_block_parse(&pipeline->block, ice_buf_slice(&pipeline->located), err));
    ICE_CHECK(ice_hdfs_block_replicas(&pipeline->nodes, pipeline->cluster, &pipeline->block, err));
    if (!pipeline->nodes.count)
        return ice_error_set(err, ICE_IO, "the NameNode offered no DataNode to write to");

    pipeline->block.size = 0;
    ice_status rc = ice_hdfs_pipeline_connect(pipeline, ICE_HDFS_CREATE, 0, err);
    if (rc == ICE_IO)
        ice_hdfs_suspect_add(pipeline->cluster, &pipeline->nodes.items[pipeline->culprit]);
    return rc;
}

/* An empty packet ends the block, and has the nodes sync it to disk before they answer. */
static ice_status send_packet(ice_hdfs_pipeline *pipeline, int64_t sequence, int64_t offset,
                              ice_slice data, ice_error *err)
{
    const size_t sums_len = (data.len + ICE_HDFS_CHUNK - 1) / ICE_HDFS_CHUNK * 4;
    ice_buf *head = &pipeline->scratch;

    head->len = 0;
    ice_buf_big_endian(head, 4 + sums_len + data.len, 4);
    ice_buf_big_endian(head, 0, 2);
    ice_proto_put_fixed(head, 1, offset, 8);
    ice_proto_put_fixed(head, 2, sequence, 8);
    ice_proto_put_int(head, 3, data.len == 0);
    ice_proto_put_fixed(head, 4, (int64_t)data.len, 4);
    if (data.len == 0)
        ice_proto_put_int(head, 5, true);

    uint8_t *sums = ice_buf_reserve(head, sums_len);
    ICE_CHECK_ALLOC(sums && !head->failed);
    ice_big_endian_store(head->data + 4, head->len - 6, 2);
    for (size_t at = 0; at < data.len; at += ICE_HDFS_CHUNK, sums += 4)
        ice_big_endian_store(
            sums, ice_crc32c(0, data.data + at, ICE_MIN((size_t)ICE_HDFS_CHUNK, data.len - at)), 4);
    head->len += sums_len;

    pipeline->culprit = 0;
    return ice_socket_write_both(pipeline->socket, ice_buf_slice(head), data, err);
}

static ice_status await_ack(ice_hdfs_pipeline *pipeline, int64_t expected, ice_error *err)
{
    int64_t sequence = HEARTBEAT_SEQUENCE;
    size_t answers = 0;

    pipeline->culprit = 0;
    while (sequence == HEARTBEAT_SEQUENCE) {
        ICE_CHECK(ice_datanode_receive(&pipeline->scratch, pipeline->socket, err));
        ice_slice ack = ice_buf_slice(&pipeline->scratch);
        uint64_t zigzag = (uint64_t)ice_proto_int(ack, 1, -1);
        sequence = (int64_t)(zigzag >> 1 ^ (0 - (zigzag & 1)));

        ice_cursor statuses = ice_cursor_of(ack);
        ice_proto_value status;
        for (answers = 0; ice_proto_next(&status, &statuses, 2); answers++) {
            if (status.number != 0) {
                pipeline->culprit = answers < pipeline->nodes.count ? answers : 0;
                return ice_error_set(err, ICE_IO, "it did not take a packet (status %" PRIu64 ")",
                                     status.number);
            }
        }
    }
    if (sequence != expected || answers != pipeline->nodes.count)
        return ice_error_set(err, ICE_IO, "it sent a malformed acknowledgement");
    return ICE_OK;
}

static ice_status take_step(ice_hdfs_pipeline *pipeline, ice_error *err)
{
    if (pipeline->sent < pipeline->sealed) {
        int64_t sequence = pipeline->sent++;
        return send_packet(pipeline, sequence, sequence * ICE_HDFS_PACKET,
                           ice_buf_slice(&pipeline->packets[sequence % ICE_HDFS_WINDOW]), err);
    }
    ICE_CHECK(await_ack(pipeline, pipeline->acknowledged, err));
    ice_buf *packet = &pipeline->packets[pipeline->acknowledged++ % ICE_HDFS_WINDOW];
    pipeline->block.size += (int64_t)packet->len;
    pipeline->retried_in_place = false;
    packet->len = 0;
    return ICE_OK;
}

/* Sends every sealed packet, and waits until at most `outstanding` lack acknowledgement. */
static ice_status drain(ice_hdfs_pipeline *pipeline, int64_t outstanding, ice_error *err)
{
    while (pipeline->sent < pipeline->sealed ||
           pipeline->sealed - pipeline->acknowledged > outstanding) {
        ice_status rc = take_step(pipeline, err);
        ICE_CHECK(rc == ICE_IO ? ice_hdfs_pipeline_recover(pipeline, ICE_HDFS_RESUME, err) : rc);
    }
    return ICE_OK;
}

ice_status ice_hdfs_pipeline_write(ice_hdfs_pipeline *pipeline, ice_slice bytes, ice_error *err)
{
    for (ice_cursor in = ice_cursor_of(bytes); ice_cursor_left(&in);) {
        ice_buf *packet = &pipeline->packets[pipeline->sealed % ICE_HDFS_WINDOW];
        ice_slice part =
            ice_cursor_take(&in, ICE_MIN(ice_cursor_left(&in), ICE_HDFS_PACKET - packet->len));
        ice_buf_append(packet, part.data, part.len);
        ICE_CHECK(ice_buf_check(packet, err));
        pipeline->written += (int64_t)part.len;
        if (packet->len == ICE_HDFS_PACKET) {
            pipeline->sealed++;
            ICE_CHECK(drain(pipeline, ICE_HDFS_WINDOW - 1, err));
        }
    }
    return ICE_OK;
}

ice_status ice_hdfs_pipeline_finish(ice_hdfs_pipeline *pipeline, ice_error *err)
{
    if (pipeline->packets[pipeline->sealed % ICE_HDFS_WINDOW].len)
        pipeline->sealed++;
    /* All data is acknowledged first, so a failure after this leaves only the closing to redo. */
    ICE_CHECK(drain(pipeline, 0, err));

    for (;;) {
        ice_status rc =
            send_packet(pipeline, pipeline->sealed, pipeline->written, (ice_slice){0}, err);
        if (rc == ICE_OK)
            rc = await_ack(pipeline, pipeline->sealed, err);
        if (rc != ICE_IO) {
            ice_hdfs_pipeline_disconnect(pipeline);
            return rc;
        }
        ICE_CHECK(ice_hdfs_pipeline_recover(pipeline, ICE_HDFS_REOPEN, err));
    }
}

void ice_hdfs_pipeline_clear(ice_hdfs_pipeline *pipeline)
{
    ice_hdfs_pipeline_disconnect(pipeline);
    for (size_t i = 0; i < ICE_HDFS_WINDOW; i++)
        ice_buf_clear(&pipeline->packets[i]);
    ICE_VEC_CLEAR(&pipeline->nodes);
    ice_buf_clear(&pipeline->located);
    ice_buf_clear(&pipeline->token);
    ice_arena_clear(&pipeline->newcomers);
    ice_buf_clear(&pipeline->scratch);
}
