/* Authenticating to DataNodes, and protecting the blocks on their way. */
#ifndef ICE_STORAGE_HDFS_PROTECTION_H
#define ICE_STORAGE_HDFS_PROTECTION_H

#include "storage/hdfs/datanode.h"

/* Does on a new connection what the cluster and the settings ask for, which may be nothing. A
 * token or key that the node rejects is ICE_IO, since a fresh one may serve. */
ICE_RESULT ice_datanode_protect(ice_socket *socket, ice_hdfs_cluster *cluster,
                                const ice_hdfs_block *block, const ice_address *address,
                                ice_error *err);

#endif
