/* Calls to a cluster's active NameNode, over Hadoop's RPC. Thread safe. Field numbers here and in
 * the callers are those of Hadoop's RpcHeader.proto, ClientNamenodeProtocol.proto and hdfs.proto.
 */
#ifndef ICE_STORAGE_HDFS_NAMENODE_H
#define ICE_STORAGE_HDFS_NAMENODE_H

#include "codec/protobuf.h"
#include "storage/hdfs/token.h"

typedef struct ice_namenode {
    ice_hdfs_site site;
    ice_socket_pool connections;
    int64_t timeout_ms;
    int64_t first_timeout_ms; /* shorter, while the address may simply be wrong */
    uint8_t client_id[16];
    char client_name[64]; /* holds the leases on our open files */
    atomic_uint next_call_id;

    ice_sasl_level protection; /* the least that we accept */
    ice_hdfs_token token;
    atomic_bool fell_back; /* the cluster turned out to be unsecured, and that is allowed */
} ice_namenode;

/* Connects to nothing yet. `out` starts as {0}, and is cleared even after a failure. */
ICE_RESULT ice_namenode_init(ice_namenode *out, const ice_storage_settings *settings,
                             const char *uri, ice_error *err);
void ice_namenode_clear(ice_namenode *namenode);

/* Starts as {0}. The caller fills `request`; a call empties it, so the struct can be used again. */
typedef struct ice_namenode_call {
    ice_buf request;
    bool impatient;  /* don't wait for a fail-over */
    ice_slice reply; /* lies in `frame` */
    ice_buf frame;
} ice_namenode_call;

/* Every attempt has the same call id, by which NameNodes apply a change only once. */
ICE_RESULT ice_namenode_send(ice_namenode_call *call, ice_namenode *namenode, const char *method,
                             ice_error *err);
void ice_namenode_call_clear(ice_namenode_call *call);

void ice_namenode_put_path(ice_buf *request, int field, const char *uri);

#endif
