/* The native client's state for one cluster, and the parts of its back end. */
#ifndef ICE_STORAGE_HDFS_CLUSTER_H
#define ICE_STORAGE_HDFS_CLUSTER_H

#include "storage/backend.h"
#include "storage/hdfs/lease.h"

/* A DataNode that failed lately. The NameNode takes minutes to notice, and offers it meanwhile. */
typedef struct ice_hdfs_suspect {
    ice_address address;
    ice_buf info; /* its DatanodeInfoProto */
    int64_t since_us;
} ice_hdfs_suspect;

typedef struct ice_hdfs_defaults {
    int64_t block_size; /* 0 until the NameNode was asked */
    int64_t replication;
    bool encrypts_transfers;
} ice_hdfs_defaults;

typedef struct ice_hdfs_cluster {
    ice_runtime *runtime;
    ice_namenode namenode;
    ice_hdfs_lease lease;

    ice_socket_pool datanodes;
    bool uses_host_names;
    bool replaces_datanodes;
    bool allows_short_pipelines;
    bool protects_transfers;
    ice_sasl_level transfer_protection;
    int64_t datanode_timeout_ms;

    pthread_mutex_t suspects_lock;
    ICE_VEC(ice_hdfs_suspect) suspects;

    pthread_mutex_t defaults_lock; /* guards the rest */
    ice_hdfs_defaults defaults;
    ice_namenode_call transfer_key; /* its reply holds the key */
} ice_hdfs_cluster;

ICE_RESULT ice_hdfs_server_defaults(ice_hdfs_defaults *out, ice_hdfs_cluster *cluster,
                                    ice_error *err);
ICE_RESULT ice_hdfs_delete(ice_hdfs_cluster *cluster, const char *uri, ice_error *err);

ICE_RESULT ice_hdfs_open(ice_input *input, ice_error *err);
ICE_RESULT ice_hdfs_read(void *out, ice_input *input, int64_t offset, size_t len, ice_error *err);
ICE_RESULT ice_hdfs_checksum(ice_checksum *out, ice_input *input, ice_error *err);
void ice_hdfs_close_input(ice_input *input);

ICE_RESULT ice_hdfs_create(ice_output *output, ice_error *err);
ICE_RESULT ice_hdfs_write(ice_output *output, const void *data, size_t len, ice_error *err);
ICE_RESULT ice_hdfs_commit(ice_output *output, ice_error *err);
void ice_hdfs_close_output(ice_output *output);

#endif
