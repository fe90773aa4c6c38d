/* Carrying on with a block when one of its DataNodes fails. */
#ifndef ICE_STORAGE_HDFS_RECOVERY_H
#define ICE_STORAGE_HDFS_RECOVERY_H

#include "storage/hdfs/pipeline.h"

/* Follows an ICE_IO from the nodes, and leaves a chain that takes the packets that were not
 * acknowledged. */
ICE_RESULT ice_hdfs_pipeline_recover(ice_hdfs_pipeline *pipeline, ice_hdfs_stage step,
                                     ice_error *err);

#endif
