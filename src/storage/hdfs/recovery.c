#include "storage/hdfs/recovery.h"

#include <inttypes.h>

enum {
    MAX_REPLACEMENTS = 5 /* for one block */
};

static bool is_in_chain(const ice_hdfs_pipeline *pipeline, const ice_hdfs_replica *node)
{
    for (size_t i = 0; i < pipeline->nodes.count; i++)
        if (strcmp(pipeline->nodes.items[i].address.text, node->address.text) == 0)
            return true;
    return false;
}

/* `offer` is the block with a token that lets a node copy it. */
static ice_status ask_for_node(ice_hdfs_replica *out, ice_hdfs_block *offer,
                               ice_hdfs_pipeline *pipeline, ice_error *err)
{
    ice_namenode *namenode = &pipeline->cluster->namenode;
    ice_namenode_call call = {0};
    ice_hdfs_replicas nodes = {0};
    ice_status rc;

    ice_namenode_put_path(&call.request, 1, pipeline->uri);
    ice_hdfs_put_block(&call.request, 2, &pipeline->block);
    for (size_t i = 0; i < pipeline->nodes.count; i++) {
        ice_proto_put_bytes(&call.request, 3, pipeline->nodes.items[i].info);
        ice_proto_put_bytes(&call.request, 7, pipeline->nodes.items[i].storage_id);
    }
    ice_hdfs_put_suspects(&call.request, 4, pipeline->cluster);
    ice_proto_put_int(&call.request, 5, 1);
    ice_proto_put_text(&call.request, 6, namenode->client_name);
    ice_proto_put_int(&call.request, 8, pipeline->file_id);
    ICE_TRY(ice_namenode_send(&call, namenode, "getAdditionalDatanode", err));

    ice_slice located = ice_proto_bytes(call.reply, 1);
    ICE_TRY_ALLOC(located.data =
                      (uint8_t *)ice_arena_copy(&pipeline->newcomers, located.data, located.len));
    ICE_TRY(ice_hdfs_block_parse(offer, located, err));
    ICE_TRY(ice_hdfs_block_replicas(&nodes, pipeline->cluster, offer, err));
    for (size_t i = 0; i < nodes.count; i++) {
        *out = nodes.items[i];
        if (!is_in_chain(pipeline, out))
            goto done;
    }
    ICE_FAIL(ICE_IO, "the NameNode has no other to offer");
done:
    ICE_VEC_CLEAR(&nodes);
    ice_namenode_call_clear(&call);
    return rc;
}

/* A node reports success even if its copy failed. The newcomer then refuses the new chain. */
static ice_status copy_to_node(ice_hdfs_pipeline *pipeline, const ice_hdfs_block *offer,
                               const ice_hdfs_replica *node, ice_error *err)
{
    const ice_hdfs_replica *giver =
        &pipeline->nodes.items[(size_t)pipeline->replacements % pipeline->nodes.count];
    ice_socket *socket = NULL;
    ice_buf request = {0};

    ice_hdfs_put_client_header(&request, pipeline->cluster, offer);
    ice_proto_put_bytes(&request, 2, node->info);
    ice_proto_put_int(&request, 3, node->storage_type);
    if (node->storage_id.data)
        ice_proto_put_bytes(&request, 4, node->storage_id);
    ice_status rc = ice_datanode_request(&socket, &pipeline->scratch, pipeline->cluster, offer,
                                         giver, ICE_DATANODE_TRANSFER, &request, err);
    if (rc != ICE_OK)
        ice_error_prefix(err, "DataNode %s", giver->address.text);
    ice_socket_free(socket);
    ice_buf_clear(&request);
    return rc;
}

static ice_status add_node(ice_hdfs_pipeline *pipeline, ice_error *err)
{
    ice_status rc = ice_error_set(err, ICE_IO, "%d others failed too", MAX_REPLACEMENTS);

    while (rc == ICE_IO && pipeline->replacements++ < MAX_REPLACEMENTS) {
        ice_hdfs_replica node = {0};
        ice_hdfs_block offer = {0};
        ICE_CHECK(ask_for_node(&node, &offer, pipeline, err));
        rc = copy_to_node(pipeline, &offer, &node, err);
        ICE_CHECK_ALLOC(rc != ICE_OK || ICE_VEC_PUSH(&pipeline->nodes, node));
    }
    return rc;
}

/* A spare node takes the culprit's place. Without one the block goes on, and the NameNode makes up
 * for it later, unless Hadoop's own client would insist on a replacement. */
static ice_status replace_culprit(ice_hdfs_pipeline *pipeline, ice_error *err)
{
    ice_hdfs_cluster *cluster = pipeline->cluster;
    ice_hdfs_replicas *nodes = &pipeline->nodes;
    ice_error failure = {.message = "none is left to copy from"};

    ice_hdfs_suspect_add(cluster, &nodes->items[pipeline->culprit]);
    nodes->count--;
    memmove(&nodes->items[pipeline->culprit], &nodes->items[pipeline->culprit + 1],
            (nodes->count - pipeline->culprit) * sizeof(nodes->items[0]));
    if (nodes->count && !cluster->replaces_datanodes)
        return ICE_OK;

    ice_status rc = nodes->count ? add_node(pipeline, &failure) : ICE_IO;
    if (rc != ICE_IO)
        return rc == ICE_OK ? rc : ice_error_set(err, rc, "%s", failure.message);
    bool too_few = pipeline->replication >= 3 && (int64_t)nodes->count * 2 <= pipeline->replication;
    if (nodes->count && (!too_few || cluster->allows_short_pipelines))
        return ICE_OK;
    ice_error_append(err,
                     "; that leaves %zu of %" PRId64 " replicas of block blk_%" PRId64
                     " and no DataNode to take its place (%s), so check them and run this again",
                     nodes->count, pipeline->replication, pipeline->block.id, failure.message);
    return ICE_IO;
}

/* A new generation stamp marks the replicas on dropped nodes as stale. */
static ice_status take_new_stamp(int64_t *out, ice_hdfs_pipeline *pipeline, ice_error *err)
{
    ice_namenode *namenode = &pipeline->cluster->namenode;
    ice_namenode_call call = {0};
    ice_hdfs_block renewed;
    ice_status rc;

    ice_hdfs_put_block(&call.request, 1, &pipeline->block);
    ice_proto_put_text(&call.request, 2, namenode->client_name);
    ICE_TRY(ice_namenode_send(&call, namenode, "updateBlockForPipeline", err));
    ICE_TRY(ice_hdfs_block_parse(&renewed, ice_proto_bytes(call.reply, 1), err));
    pipeline->token.len = 0;
    ice_buf_append(&pipeline->token, renewed.token.data, renewed.token.len);
    pipeline->block.token = ice_buf_slice(&pipeline->token);
    ICE_TRY(ice_buf_check(&pipeline->token, err));
    *out = renewed.stamp;
done:
    ice_namenode_call_clear(&call);
    return rc;
}

static ice_status announce_nodes(ice_hdfs_pipeline *pipeline, int64_t new_stamp, ice_error *err)
{
    ice_namenode *namenode = &pipeline->cluster->namenode;
    ice_namenode_call call = {0};

    ice_proto_put_text(&call.request, 1, namenode->client_name);
    ice_hdfs_put_block(&call.request, 2, &pipeline->block);
    pipeline->block.stamp = new_stamp;
    ice_hdfs_put_block(&call.request, 3, &pipeline->block);
    for (size_t i = 0; i < pipeline->nodes.count; i++) {
        ice_proto_put_bytes(&call.request, 4, ice_proto_bytes(pipeline->nodes.items[i].info, 1));
        ice_proto_put_bytes(&call.request, 5, pipeline->nodes.items[i].storage_id);
    }
    ice_status rc = ice_namenode_send(&call, namenode, "updatePipeline", err);
    ice_namenode_call_clear(&call);
    return rc;
}

/* The first try keeps all nodes, since healthy ones also hang up on a writer that pauses for a
 * minute; a dead one then shows in setting up the chain. */
ice_status ice_hdfs_pipeline_recover(ice_hdfs_pipeline *pipeline, ice_hdfs_stage step,
                                     ice_error *err)
{
    int64_t new_stamp = 0;
    ice_status rc = ICE_IO;

    ice_error_prefix(err, "DataNode %s", pipeline->nodes.items[pipeline->culprit].address.text);
    while (rc == ICE_IO) {
        ice_hdfs_pipeline_disconnect(pipeline);
        if (pipeline->retried_in_place)
            ICE_CHECK(replace_culprit(pipeline, err));
        pipeline->retried_in_place = true;
        ICE_CHECK(take_new_stamp(&new_stamp, pipeline, err));
        rc = ice_hdfs_pipeline_connect(pipeline, step, new_stamp, err);
    }
    ICE_CHECK(rc);
    pipeline->sent = pipeline->acknowledged;
    return announce_nodes(pipeline, new_stamp, err);
}
