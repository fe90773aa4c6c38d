/* Streaming one block through a chain of DataNodes. */
#ifndef ICE_STORAGE_HDFS_PIPELINE_H
#define ICE_STORAGE_HDFS_PIPELINE_H

#include "storage/hdfs/datanode.h"

enum {
    ICE_HDFS_CHUNK = 512, /* bytes under one checksum */
    ICE_HDFS_PACKET = 256 << 10,
    ICE_HDFS_WINDOW = 8, /* packets on their way */
};

/* Why a chain is set up. Hadoop's own stage for a failure while closing would finish the replicas
 * without syncing them, so we open the block again as for an append, and close it again. */
typedef enum ice_hdfs_stage {
    ICE_HDFS_REOPEN = 1,
    ICE_HDFS_RESUME = 3,
    ICE_HDFS_CREATE = 6,
} ice_hdfs_stage;

/* Starts as {0} but for the first four fields, and serves one block after another. */
typedef struct ice_hdfs_pipeline {
    ice_hdfs_cluster *cluster;
    const char *uri; /* of the open file */
    int64_t file_id;
    int64_t replication;

    ice_hdfs_block block; /* its size is what every node has acknowledged */
    ice_buf located;      /* holds `block` and `nodes` */
    ice_buf token;        /* holds the block's token after a recovery */
    ice_arena newcomers;  /* holds the nodes that replaced others */
    ice_hdfs_replicas nodes;
    ice_socket *socket; /* to the first node; NULL between blocks */

    /* Packets are numbered from 0 in each block, and all but the last are full. They are kept
     * until acknowledged; the one at `sealed` is being filled. */
    ice_buf packets[ICE_HDFS_WINDOW];
    int64_t acknowledged;
    int64_t sent;
    int64_t sealed;
    int64_t written; /* bytes taken for this block */

    size_t culprit;        /* the node that the last failure points at */
    bool retried_in_place; /* since the last acknowledgement */
    int replacements;      /* tried for this block */
    ice_buf scratch;
} ice_hdfs_pipeline;

/* Starts the block in a LocatedBlockProto. After ICE_IO the failed node is a suspect, and the
 * caller may abandon `block` and ask for another. */
ICE_RESULT ice_hdfs_pipeline_open(ice_hdfs_pipeline *pipeline, ice_slice located, ice_error *err);
ICE_RESULT ice_hdfs_pipeline_write(ice_hdfs_pipeline *pipeline, ice_slice bytes, ice_error *err);

/* Returns once each node has the block on disk. `block` then describes it, until the next opens. */
ICE_RESULT ice_hdfs_pipeline_finish(ice_hdfs_pipeline *pipeline, ice_error *err);
void ice_hdfs_pipeline_clear(ice_hdfs_pipeline *pipeline);

/* For recovery. A failure to connect sets `culprit`. */
ICE_RESULT ice_hdfs_pipeline_connect(ice_hdfs_pipeline *pipeline, ice_hdfs_stage step,
                                     int64_t new_stamp, ice_error *err);
void ice_hdfs_pipeline_disconnect(ice_hdfs_pipeline *pipeline);

#endif
