/* Writing files: under a temporary name, block by block, then closed and renamed. A crash leaves
 * only the temporary file. */
#include <inttypes.h>

#include "storage/hdfs/pipeline.h"

enum {
    FLAG_CREATE = 0x01,
    FLAG_REPLICATE = 0x80, /* even in an erasure-coded folder */
    BLOCK_ATTEMPTS = 5,
    COMPLETE_ATTEMPTS = 70, /* about a minute */
};

typedef struct hdfs_output {
    ice_hdfs_cluster *cluster;
    char *temporary;
    bool holds_lease;
    bool created;
    int64_t block_size;
    ice_namenode_call call;
    ice_hdfs_pipeline pipeline;
} hdfs_output;

static ice_status send_call(hdfs_output *file, const char *method, ice_error *err)
{
    return ice_namenode_send(&file->call, &file->cluster->namenode, method, err);
}

static void put_permission(ice_buf *request, int field, int mode)
{
    size_t mark = ice_proto_begin(request, field);
    ice_proto_put_int(request, 1, mode);
    ice_proto_end(request, mark);
}

ice_status ice_hdfs_create(ice_output *output, ice_error *err)
{
    ice_hdfs_cluster *cluster = output->store->state;
    const ice_hdfs_site *site = &cluster->namenode.site;
    ice_hdfs_defaults defaults;

    hdfs_output *file = output->state = calloc(1, sizeof(*file));
    ICE_CHECK_ALLOC(file);
    file->cluster = file->pipeline.cluster = cluster;
    ICE_CHECK_ALLOC(file->temporary = ice_storage_temporary_name(output->uri));
    file->pipeline.uri = file->temporary;
    ICE_CHECK(ice_hdfs_server_defaults(&defaults, cluster, err));
    file->pipeline.replication = site->replication ? site->replication : defaults.replication;
    file->block_size = site->block_size ? site->block_size : defaults.block_size;
    if (file->block_size <= 0 || file->block_size % ICE_HDFS_CHUNK)
        return ice_error_set(err, ICE_INVALID,
                             "dfs.blocksize is %" PRId64 "; set it to a multiple of %d",
                             file->block_size, ICE_HDFS_CHUNK);
    ICE_CHECK(ice_hdfs_lease_hold(&cluster->lease, err));
    file->holds_lease = true;

    ice_buf *request = &file->call.request;
    ice_namenode_put_path(request, 1, file->temporary);
    put_permission(request, 2, 0666 & ~site->umask);
    ice_proto_put_text(request, 3, cluster->namenode.client_name);
    ice_proto_put_int(request, 4, FLAG_CREATE | FLAG_REPLICATE);
    ice_proto_put_int(request, 5, true); /* with missing folders */
    ice_proto_put_int(request, 6, file->pipeline.replication);
    ice_proto_put_int(request, 7, file->block_size);
    put_permission(request, 9, 0666); /* where a default ACL takes the umask's place */
    ICE_CHECK(send_call(file, "create", err));
    file->created = true;
    file->pipeline.file_id = ice_proto_int(ice_proto_bytes(file->call.reply, 1), 13, 0);
    return ICE_OK;
}

static ice_status abandon_block(hdfs_output *file, ice_error *err)
{
    ice_buf *request = &file->call.request;
    ice_hdfs_put_block(request, 1, &file->pipeline.block);
    ice_namenode_put_path(request, 2, file->temporary);
    ice_proto_put_text(request, 3, file->cluster->namenode.client_name);
    ice_proto_put_int(request, 4, file->pipeline.file_id);
    return send_call(file, "abandonBlock", err);
}

/* Starts an addBlock or complete request, either of which settles the last block's length. */
static void put_file_and_last_block(ice_buf *request, const hdfs_output *file)
{
    ice_namenode_put_path(request, 1, file->temporary);
    ice_proto_put_text(request, 2, file->cluster->namenode.client_name);
    if (file->pipeline.block.size)
        ice_hdfs_put_block(request, 3, &file->pipeline.block);
}

static ice_status start_block(hdfs_output *file, ice_error *err)
{
    ice_buf *request = &file->call.request;
    ice_buf common = {0};
    ice_status rc = ICE_IO;

    put_file_and_last_block(&common, file);
    ice_proto_put_int(&common, 5, file->pipeline.file_id);
    ICE_TRY_ALLOC(!common.failed);
    for (int attempt = 1; rc == ICE_IO && attempt <= BLOCK_ATTEMPTS; attempt++) {
        ice_buf_append(request, common.data, common.len);
        size_t excluded = ice_hdfs_put_suspects(request, 4, file->cluster);
        rc = send_call(file, "addBlock", err);
        if (rc == ICE_IO && excluded) {
            /* The suspects may be all the nodes there are. */
            ice_hdfs_suspects_forget(file->cluster);
            ice_buf_append(request, common.data, common.len);
            rc = send_call(file, "addBlock", err);
        }
        ICE_TRY(rc);
        rc = ice_hdfs_pipeline_open(&file->pipeline, ice_proto_bytes(file->call.reply, 1), err);
        if (rc == ICE_IO && abandon_block(file, NULL) != ICE_OK)
            break;
    }
    if (rc == ICE_IO)
        ice_error_append(err, "; check that this machine can reach the DataNodes, and "
                              "dfs.client.use.datanode.hostname");
done:
    ice_buf_clear(&common);
    return rc;
}

ice_status ice_hdfs_write(ice_output *output, const void *data, size_t len, ice_error *err)
{
    hdfs_output *file = output->state;
    ice_hdfs_pipeline *pipeline = &file->pipeline;

    for (ice_cursor in = ice_cursor_of((ice_slice){data, len}); ice_cursor_left(&in);) {
        if (!pipeline->socket)
            ICE_CHECK(start_block(file, err));
        uint64_t room = (uint64_t)(file->block_size - pipeline->written);
        ICE_CHECK(ice_hdfs_pipeline_write(
            pipeline, ice_cursor_take(&in, ICE_MIN(room, ice_cursor_left(&in))), err));
        if (pipeline->written == file->block_size)
            ICE_CHECK(ice_hdfs_pipeline_finish(pipeline, err));
    }
    return ICE_OK;
}

/* The NameNode says no until a DataNode has reported the last block, usually within moments. */
static ice_status complete(hdfs_output *file, ice_error *err)
{
    for (int attempt = 0; attempt < COMPLETE_ATTEMPTS; attempt++) {
        put_file_and_last_block(&file->call.request, file);
        ice_proto_put_int(&file->call.request, 4, file->pipeline.file_id);
        ICE_CHECK(send_call(file, "complete", err));
        if (ice_proto_int(file->call.reply, 1, 0))
            return ICE_OK;
        ICE_CHECK(ice_runtime_backoff(file->cluster->runtime, attempt, 2, 1500, err));
    }
    return ice_error_set(err, ICE_IO,
                         "too few DataNodes reported the file's blocks to the NameNode; check "
                         "`hdfs dfsadmin -report` and run this again");
}

ice_status ice_hdfs_commit(ice_output *output, ice_error *err)
{
    hdfs_output *file = output->state;

    if (file->pipeline.socket)
        ICE_CHECK(ice_hdfs_pipeline_finish(&file->pipeline, err));
    ICE_CHECK(complete(file, err));
    ice_namenode_put_path(&file->call.request, 1, file->temporary);
    ice_namenode_put_path(&file->call.request, 2, output->uri);
    ice_proto_put_int(&file->call.request, 3, output->mode != ICE_WRITE_EXCLUSIVE);
    return send_call(file, "rename2", err);
}

void ice_hdfs_close_output(ice_output *output)
{
    hdfs_output *file = output->state;
    ice_error failure;

    ice_hdfs_pipeline_clear(&file->pipeline);
    if (file->created && !output->committed &&
        ice_hdfs_delete(file->cluster, file->temporary, &failure) != ICE_OK)
        ice_warn(file->cluster->runtime, "left %s behind: %s", file->temporary, failure.message);
    if (file->holds_lease)
        ice_hdfs_lease_release(&file->cluster->lease);
    ice_namenode_call_clear(&file->call);
    free(file->temporary);
    free(file);
}
