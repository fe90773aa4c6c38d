/* Keeps the NameNode from closing our open files, by renewing their lease in the background. */
#ifndef ICE_STORAGE_HDFS_LEASE_H
#define ICE_STORAGE_HDFS_LEASE_H

#include "storage/hdfs/namenode.h"

typedef struct ice_hdfs_lease {
    ice_namenode *namenode;
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t stop_requested;
    size_t open_files;
    bool started;
    bool stopping;
} ice_hdfs_lease;

void ice_hdfs_lease_init(ice_hdfs_lease *lease, ice_namenode *namenode);
void ice_hdfs_lease_clear(ice_hdfs_lease *lease);

/* Once for each open file. */
ICE_RESULT ice_hdfs_lease_hold(ice_hdfs_lease *lease, ice_error *err);
void ice_hdfs_lease_release(ice_hdfs_lease *lease);

#endif
