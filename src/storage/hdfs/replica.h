/* Reading from one replica of a block. Data that fails its checksums is ICE_CORRUPT, and any
 * other fault of the DataNode ICE_IO. */
#ifndef ICE_STORAGE_HDFS_REPLICA_H
#define ICE_STORAGE_HDFS_REPLICA_H

#include "storage/hdfs/datanode.h"

/* `offset` counts from the block's start. */
ICE_RESULT ice_hdfs_replica_read(uint8_t *out, ice_hdfs_cluster *cluster,
                                 const ice_hdfs_block *block, const ice_hdfs_replica *replica,
                                 int64_t offset, size_t len, ice_error *err);

/* The whole block's CRC-32C, from its stored checksums. *known is false if they are of another
 * kind, or if the DataNode is older than Hadoop 3.1. */
ICE_RESULT ice_hdfs_replica_crc(uint32_t *out, bool *known, ice_hdfs_cluster *cluster,
                                const ice_hdfs_block *block, const ice_hdfs_replica *replica,
                                ice_error *err);

#endif
