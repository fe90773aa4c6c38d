/* Blocks, their replicas, and requests to DataNodes. Field numbers are those of Hadoop's
 * datatransfer.proto and hdfs.proto. */
#ifndef ICE_STORAGE_HDFS_DATANODE_H
#define ICE_STORAGE_HDFS_DATANODE_H

#include "storage/hdfs/cluster.h"

/* Borrows from a LocatedBlockProto. */
typedef struct ice_hdfs_block {
    ice_slice located;
    ice_slice pool;
    ice_slice token;
    int64_t id;
    int64_t stamp;
    int64_t size;
    int64_t offset; /* in the file */
} ice_hdfs_block;

typedef struct ice_hdfs_replica {
    ice_address address;
    ice_slice info; /* the DataNode's DatanodeInfoProto */
    ice_slice storage_id;
    int64_t storage_type;
} ice_hdfs_replica;

typedef ICE_VEC(ice_hdfs_replica) ice_hdfs_replicas;

ICE_RESULT ice_hdfs_block_parse(ice_hdfs_block *out, ice_slice located, ice_error *err);

/* Replaces the contents of `out`, in the NameNode's order. */
ICE_RESULT ice_hdfs_block_replicas(ice_hdfs_replicas *out, const ice_hdfs_cluster *cluster,
                                   const ice_hdfs_block *block, ice_error *err);

/* Append an ExtendedBlockProto, a BaseHeaderProto and a ClientOperationHeaderProto. */
void ice_hdfs_put_block(ice_buf *out, int field, const ice_hdfs_block *block);
void ice_hdfs_put_base_header(ice_buf *out, const ice_hdfs_block *block);
void ice_hdfs_put_client_header(ice_buf *out, const ice_hdfs_cluster *cluster,
                                const ice_hdfs_block *block);

void ice_hdfs_suspect_add(ice_hdfs_cluster *cluster, const ice_hdfs_replica *replica);
bool ice_hdfs_is_suspect(ice_hdfs_cluster *cluster, const ice_hdfs_replica *replica);

/* Appends each suspect's DatanodeInfoProto, and returns how many there are. */
size_t ice_hdfs_put_suspects(ice_buf *out, int field, ice_hdfs_cluster *cluster);
void ice_hdfs_suspects_forget(ice_hdfs_cluster *cluster);

typedef enum ice_datanode_op {
    ICE_DATANODE_WRITE = 80,
    ICE_DATANODE_READ = 81,
    ICE_DATANODE_CHECKSUM = 85,
    ICE_DATANODE_TRANSFER = 86,
} ice_datanode_op;

enum {
    ICE_HDFS_CRC_NONE = 0,
    ICE_HDFS_CRC32 = 1,
    ICE_HDFS_CRC32C = 2,
};

/* Connects, sends the request, and puts the BlockOpResponseProto in `reply`. That stays empty if
 * none came; one that reports a failure is ICE_IO. Errors leave naming the node to the caller. */
ICE_RESULT ice_datanode_request(ice_socket **out, ice_buf *reply, ice_hdfs_cluster *cluster,
                                const ice_hdfs_block *block, const ice_hdfs_replica *replica,
                                ice_datanode_op op, const ice_buf *request, ice_error *err);

/* Replaces the contents of `out` with the next message, which has its length before it. */
ICE_RESULT ice_datanode_receive(ice_buf *out, ice_socket *socket, ice_error *err);

#endif
