/* Hadoop RPC's frames, and the opening of a connection to a NameNode. */
#ifndef ICE_STORAGE_HDFS_RPC_H
#define ICE_STORAGE_HDFS_RPC_H

#include "base/map.h"
#include "storage/hdfs/namenode.h"

#define ICE_RPC_PROTOCOL "org.apache.hadoop.hdfs.protocol.ClientProtocol"

/* Empties `frame` and puts a header in it. Messages follow, each after its length. */
void ice_rpc_begin(ice_buf *frame, ice_slice client_id, int32_t call_id, int retries);
ICE_RESULT ice_rpc_send(ice_socket *socket, ice_buf *frame, ice_error *err);

/* The reply's message lies in `frame`. An exception sets *answer. */
ICE_RESULT ice_rpc_receive(ice_slice *out, ice_hdfs_answer *answer, ice_buf *frame,
                           ice_socket *socket, int32_t call_id, ice_error *err);

/* Says who we are on a new connection, and proves it if the settings ask for that. */
ICE_RESULT ice_rpc_introduce(ice_hdfs_answer *answer, ice_socket *socket, ice_namenode *namenode,
                             const ice_address *address, ice_error *err);

#endif
