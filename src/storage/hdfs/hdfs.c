/* The hdfs:// back end: its settings, and the calls that need only the NameNode. */
#include "storage/hdfs/cluster.h"
#include "storage/hdfs/walk.h"

#define REPLACE_KEY "dfs.client.block.write.replace-datanode-on-failure."
#define PROTECTION_KEY "dfs.data.transfer.protection"

enum {
    /* DataNodes drop an idle connection after four seconds. */
    DATANODE_IDLE_MS = 2500,
    TYPE_FOLDER = 1,
    TYPE_FILE = 2,
    TYPE_LINK = 3,
};

static void disconnect(void *state)
{
    ice_hdfs_cluster *cluster = state;
    ice_hdfs_lease_clear(&cluster->lease);
    ice_namenode_clear(&cluster->namenode);
    ice_namenode_call_clear(&cluster->transfer_key);
    ice_socket_pool_clear(&cluster->datanodes);
    for (size_t i = 0; i < cluster->suspects.count; i++)
        ice_buf_clear(&cluster->suspects.items[i].info);
    ICE_VEC_CLEAR(&cluster->suspects);
    free(cluster);
}

static ice_status connect_cluster(void **state, const ice_storage_settings *settings,
                                  const char *uri, ice_error *err)
{
    int64_t timeout_ms = 0;
    ice_status rc;

    ice_hdfs_cluster *cluster = malloc(sizeof(*cluster));
    ICE_CHECK_ALLOC(cluster);
    *cluster = (ice_hdfs_cluster){
        .runtime = settings->runtime,
        .uses_host_names = ice_hadoop_is(settings, "dfs.client.use.datanode.hostname", "true"),
        .allows_short_pipelines = ice_hadoop_is(settings, REPLACE_KEY "best-effort", "true"),
        .replaces_datanodes = !ice_hadoop_is(settings, REPLACE_KEY "enable", "false") &&
                              !ice_hadoop_is(settings, REPLACE_KEY "policy", "never"),
        .protects_transfers = ice_hadoop_text(settings, PROTECTION_KEY) != NULL,
        .suspects_lock = PTHREAD_MUTEX_INITIALIZER,
        .defaults_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    ice_socket_pool_init(&cluster->datanodes, DATANODE_IDLE_MS);
    ice_hdfs_lease_init(&cluster->lease, &cluster->namenode);
    ICE_TRY(ice_namenode_init(&cluster->namenode, settings, uri, err));
    ICE_TRY(ice_hadoop_protection(&cluster->transfer_protection, settings, PROTECTION_KEY, err));
    ICE_TRY(ice_hadoop_number(&timeout_ms, settings, "dfs.client.socket-timeout", err));
    cluster->datanode_timeout_ms = timeout_ms ? timeout_ms : 60000;
    *state = cluster;
done:
    if (rc != ICE_OK)
        disconnect(cluster);
    return rc;
}

ice_status ice_hdfs_server_defaults(ice_hdfs_defaults *out, ice_hdfs_cluster *cluster,
                                    ice_error *err)
{
    ice_namenode_call call = {0};
    ice_status rc = ICE_OK;

    pthread_mutex_lock(&cluster->defaults_lock);
    if (!cluster->defaults.block_size) {
        ICE_TRY(ice_namenode_send(&call, &cluster->namenode, "getServerDefaults", err));
        ice_slice defaults = ice_proto_bytes(call.reply, 1);
        cluster->defaults = (ice_hdfs_defaults){
            .block_size = ice_proto_int(defaults, 1, 0),
            .replication = ice_proto_int(defaults, 4, 0),
            .encrypts_transfers = ice_proto_int(defaults, 6, 0) != 0,
        };
    }
    *out = cluster->defaults;
done:
    pthread_mutex_unlock(&cluster->defaults_lock);
    ice_namenode_call_clear(&call);
    return rc;
}

/* From an HdfsFileStatusProto. */
static ice_status parse_status(ice_file_info *out, bool *is_link, ice_slice status, ice_error *err)
{
    int64_t type = ice_proto_int(status, 1, 0);
    *is_link = type == TYPE_LINK;
    *out = (ice_file_info){.size = ice_proto_int(status, 3, -1),
                           .modified_ms = ice_proto_int(status, 7, -1),
                           .is_folder = type == TYPE_FOLDER};
    if (type < TYPE_FOLDER || type > TYPE_LINK || out->size < 0 || out->modified_ms < 0)
        return ice_error_set(err, ICE_IO, "the NameNode sent a malformed file status");
    return ICE_OK;
}

static ice_status stat_file(ice_file_info *out, ice_store *store, const char *uri, ice_error *err)
{
    ice_hdfs_cluster *cluster = store->state;
    ice_namenode_call call = {0};
    bool is_link = false;
    ice_status rc;

    ice_namenode_put_path(&call.request, 1, uri);
    ICE_TRY(ice_namenode_send(&call, &cluster->namenode, "getFileInfo", err));
    if (!call.reply.len)
        ICE_FAIL(ICE_NO_FILE, "no such file or folder");
    ICE_TRY(parse_status(out, &is_link, ice_proto_bytes(call.reply, 1), err));
done:
    ice_namenode_call_clear(&call);
    return rc;
}

static ice_status list_page(bool *more, ice_hdfs_walk *walk, ice_store *store, const char *folder,
                            const char *after, ice_error *err)
{
    ice_hdfs_cluster *cluster = store->state;
    ice_namenode_call call = {0};
    ice_status rc;

    ice_namenode_put_path(&call.request, 1, folder);
    ice_proto_put_text(&call.request, 2, after);
    ice_proto_put_int(&call.request, 3, false); /* no block locations */
    ICE_TRY(ice_namenode_send(&call, &cluster->namenode, "getListing", err));
    if (!call.reply.len)
        ICE_FAIL(ICE_NO_FILE, "no such folder");

    ice_slice listing = ice_proto_bytes(call.reply, 1);
    ice_cursor entries = ice_cursor_of(listing);
    for (ice_proto_value entry; ice_proto_next(&entry, &entries, 1);) {
        ice_file_info info;
        bool is_link = false;
        ICE_TRY(parse_status(&info, &is_link, entry.bytes, err));
        ICE_TRY(
            ice_hdfs_walk_add(walk, ice_proto_bytes(entry.bytes, 2), is_link ? NULL : &info, err));
    }
    int64_t remaining = ice_proto_int(listing, 2, -1);
    if (entries.bad || remaining < 0)
        ICE_FAIL(ICE_IO, "the NameNode sent a malformed listing");
    *more = remaining > 0;
done:
    ice_namenode_call_clear(&call);
    return rc;
}

static ice_status list(ice_store *store, const char *folder, bool recursive, ice_list_fn visit,
                       void *context, ice_error *err)
{
    return ice_hdfs_list(store, list_page, folder, recursive, visit, context, err);
}

ice_status ice_hdfs_delete(ice_hdfs_cluster *cluster, const char *uri, ice_error *err)
{
    ice_namenode_call call = {0};
    ice_namenode_put_path(&call.request, 1, uri);
    ice_proto_put_int(&call.request, 2, false); /* not recursive */
    ice_status rc = ice_namenode_send(&call, &cluster->namenode, "delete", err);
    ice_namenode_call_clear(&call);
    return rc;
}

static ice_status remove_file(ice_store *store, const char *const *uris, size_t count, bool *failed,
                              ice_error *err)
{
    (void)count;
    ice_status rc = ice_hdfs_delete(store->state, uris[0], err);
    *failed = rc != ICE_OK;
    return rc;
}

const ice_storage_backend ice_hdfs_backend = {
    .connect = connect_cluster,
    .disconnect = disconnect,
    .stat = stat_file,
    .list = list,
    .remove = remove_file,
    .delete_batch = 1,
    .open = ice_hdfs_open,
    .read = ice_hdfs_read,
    .close_input = ice_hdfs_close_input,
    .create = ice_hdfs_create,
    .write = ice_hdfs_write,
    .commit = ice_hdfs_commit,
    .close_output = ice_hdfs_close_output,
    .read_size = 4 << 20,
    .checksum = ice_hdfs_checksum,
};
