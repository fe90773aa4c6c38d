#include "storage/hdfs/lease.h"

#include <time.h>

/* A third of the minute after which another client may take a file over. */
enum {
    RENEW_MS = 20000
};

void ice_hdfs_lease_init(ice_hdfs_lease *lease, ice_namenode *namenode)
{
    *lease = (ice_hdfs_lease){.namenode = namenode,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .stop_requested = PTHREAD_COND_INITIALIZER};
}

static void renew(ice_namenode *namenode)
{
    ice_namenode_call call = {.impatient = true};
    ice_proto_put_text(&call.request, 1, namenode->client_name);
    /* The next renewal makes up for a failed one, and a lost lease fails the write itself. */
    ice_status ignored = ice_namenode_send(&call, namenode, "renewLease", NULL);
    (void)ignored;
    ice_namenode_call_clear(&call);
}

static void *keep_renewing(void *context)
{
    ice_hdfs_lease *lease = context;
    const int64_t period_ms = ICE_MIN(lease->namenode->timeout_ms / 2 + 1, (int64_t)RENEW_MS);

    pthread_mutex_lock(&lease->lock);
    while (!lease->stopping) {
        struct timespec due;
        clock_gettime(CLOCK_MONOTONIC, &due);
        int64_t nanos = due.tv_nsec + period_ms * 1000000;
        due = (struct timespec){due.tv_sec + nanos / 1000000000, nanos % 1000000000};
        pthread_cond_clockwait(&lease->stop_requested, &lease->lock, CLOCK_MONOTONIC, &due);
        if (lease->open_files && !lease->stopping) {
            pthread_mutex_unlock(&lease->lock);
            renew(lease->namenode);
            pthread_mutex_lock(&lease->lock);
        }
    }
    pthread_mutex_unlock(&lease->lock);
    return NULL;
}

ice_status ice_hdfs_lease_hold(ice_hdfs_lease *lease, ice_error *err)
{
    pthread_mutex_lock(&lease->lock);
    int failure = lease->started ? 0 : pthread_create(&lease->thread, NULL, keep_renewing, lease);
    if (!failure) {
        lease->started = true;
        lease->open_files++;
    }
    pthread_mutex_unlock(&lease->lock);
    return failure ? ice_error_errno(err, failure, "starting a thread") : ICE_OK;
}

void ice_hdfs_lease_release(ice_hdfs_lease *lease)
{
    pthread_mutex_lock(&lease->lock);
    lease->open_files--;
    pthread_mutex_unlock(&lease->lock);
}

void ice_hdfs_lease_clear(ice_hdfs_lease *lease)
{
    if (!lease->started)
        return;
    pthread_mutex_lock(&lease->lock);
    lease->stopping = true;
    pthread_cond_signal(&lease->stop_requested);
    pthread_mutex_unlock(&lease->lock);
    pthread_join(lease->thread, NULL);
}
