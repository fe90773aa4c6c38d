/* Deleting many files, in the batches that their stores take. One failure stops no other. */
#include <pthread.h>

#include "base/vec.h"
#include "storage/batch.h"

typedef struct delete_batch {
    ice_store *store;
    size_t first;
    size_t count;
} delete_batch;

typedef struct deletion {
    const char *const *uris;
    bool *failed;
    ICE_VEC(delete_batch) batches;
    pthread_mutex_t lock; /* guards `first_error` */
    ice_error first_error;
} deletion;

static void note_failure(deletion *job, ice_status rc, const ice_error *err)
{
    pthread_mutex_lock(&job->lock);
    if (job->first_error.status == ICE_OK) {
        job->first_error = *err;
        job->first_error.status = rc;
    }
    pthread_mutex_unlock(&job->lock);
}

static bool add_to_batch(deletion *job, ice_store *store, size_t index)
{
    if (job->batches.count) {
        delete_batch *last = &job->batches.items[job->batches.count - 1];
        if (last->store == store && last->first + last->count == index &&
            last->count < store->backend->delete_batch) {
            last->count++;
            return true;
        }
    }
    return ICE_VEC_PUSH(&job->batches, (delete_batch){store, index, 1});
}

static ice_status delete_one_batch(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    deletion *job = context;
    delete_batch batch = job->batches.items[index];
    const char *const *uris = job->uris + batch.first;
    bool *failed = job->failed + batch.first;

    memset(failed, 0, batch.count);
    ice_status rc = batch.store->backend->remove(batch.store, uris, batch.count, failed, err);
    if (rc == ICE_OK)
        return ICE_OK;
    /* A request that failed as a whole flags no file. */
    if (!memchr(failed, true, batch.count))
        memset(failed, true, batch.count);
    note_failure(job, batch.count == 1 ? ice_storage_naming(rc, uris[0], err) : rc, err);
    return ICE_OK;
}

ice_status ice_storage_delete(ice_storage *storage, const char *const *uris, size_t count,
                              bool *failed, ice_error *err)
{
    ice_status rc = ICE_OK;
    ice_runtime *runtime = ice_storage_runtime(storage);
    ice_commit_batch *batch = ice_storage_commit_batch(storage);
    bool *own_flags = failed ? NULL : malloc(count + 1);
    deletion job = {uris, failed ? failed : own_flags, .lock = PTHREAD_MUTEX_INITIALIZER};

    /* A file that waits would get its name after its deletion. One that fails leaves nothing. */
    if (batch)
        (void)!ice_commit_batch_settle(batch, NULL);
    ICE_TRY_ALLOC(job.failed);
    memset(job.failed, true, count);
    for (size_t i = 0; i < count; i++) {
        ice_store *store;
        ice_error problem;
        rc = ice_storage_find_store(&store, storage, uris[i], &problem);
        if (rc != ICE_OK)
            note_failure(&job, rc, &problem);
        else
            ICE_TRY_ALLOC(add_to_batch(&job, store, i));
    }
    /* An interrupted command still removes what it wrote. */
    ICE_TRY(ice_parallel_cleanup(runtime, job.batches.count, ice_runtime_jobs(runtime),
                                 delete_one_batch, &job, err));
    if (job.first_error.status != ICE_OK)
        ICE_FAIL(job.first_error.status, "%s", job.first_error.message);
done:
    ICE_VEC_CLEAR(&job.batches);
    free(own_flags);
    return rc;
}
