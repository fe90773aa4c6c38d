/* Syncing a small file writes its block, its inode and its folder one after another. So many small
 * files wait under their temporary names and are written back in one sweep. Each is then synced
 * and named as usual, which has little left to do. */
#include "storage/batch.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <xxhash.h>

#include "base/calendar.h"
#include "base/random.h"

enum {
    SMALL_FILE = 256 << 10,
    FILES_WORTH_A_SWEEP = 32,
    MAX_WAITING = 1024,
    MAX_WAIT_US = 1000000, /* what a killed process may have to do again */
    /* A sweep also writes what other programs left; one slower than this is not repeated. */
    SWEEP_US_A_FILE = 2000,
};

typedef ICE_VEC(ice_output *) output_list;

struct ice_commit_batch {
    ice_runtime *runtime;
    uint64_t salt;
    size_t most_open;
    atomic_bool disk_is_busy;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t settled;
    size_t small_files;
    output_list waiting;
    int64_t waiting_since_us;
    int settling;
    ice_error failure;
};

/* Each waiting file holds a descriptor, and those are the whole process's. */
static atomic_size_t open_files;

ice_commit_batch *ice_commit_batch_new(ice_runtime *runtime)
{
    struct rlimit descriptors = {0};
    ice_commit_batch *batch = malloc(sizeof *batch);

    getrlimit(RLIMIT_NOFILE, &descriptors);
    if (batch)
        *batch = (ice_commit_batch){.runtime = runtime,
                                    .salt = (uint64_t)ice_random_id(),
                                    .most_open = ICE_MIN(descriptors.rlim_cur / 2, 2 * MAX_WAITING),
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .settled = PTHREAD_COND_INITIALIZER};
    /* Under a low limit, none can be spared. */
    if (batch && batch->most_open < MAX_WAITING / 2)
        batch->most_open = 0;
    return batch;
}

static void free_outputs(output_list *outputs)
{
    for (size_t i = 0; i < outputs->count; i++)
        ice_output_free(outputs->items[i]);
    open_files -= outputs->count;
    ICE_VEC_CLEAR(outputs);
}

void ice_commit_batch_free(ice_commit_batch *batch)
{
    if (batch)
        free_outputs(&batch->waiting);
    free(batch);
}

char *ice_commit_batch_temporary(const ice_commit_batch *batch, const char *uri)
{
    const char *name = ice_uri_basename(uri);
    return ice_storage_temporary_name_by(uri,
                                         XXH3_64bits_withSeed(name, strlen(name), batch->salt));
}

static ice_status commit_one(void *outputs, size_t index, int worker, ice_error *err)
{
    (void)worker;
    return ice_output_commit(((output_list *)outputs)->items[index], err);
}

static void sweep(ice_commit_batch *batch, const output_list *outputs)
{
    if (outputs->count < FILES_WORTH_A_SWEEP || batch->disk_is_busy)
        return;
    int64_t start = ice_monotonic_us();
    outputs->items[0]->store->backend->sweep(outputs->items[0]);
    if (ice_monotonic_us() - start > (int64_t)outputs->count * SWEEP_US_A_FILE)
        batch->disk_is_busy = true;
}

/* Called with the lock held, which it gives up while it works. */
static void commit_waiting(ice_commit_batch *batch)
{
    output_list outputs = batch->waiting;
    ice_error err;

    batch->waiting = (output_list){0};
    batch->settling++;
    pthread_mutex_unlock(&batch->lock);
    sweep(batch, &outputs);
    ice_status rc =
        ice_parallel_cleanup(batch->runtime, outputs.count, ice_runtime_jobs(batch->runtime),
                             commit_one, &outputs, &err);
    free_outputs(&outputs);
    pthread_mutex_lock(&batch->lock);
    if (rc != ICE_OK && batch->failure.status == ICE_OK)
        batch->failure = err;
    batch->settling--;
    pthread_cond_broadcast(&batch->settled);
}

static ice_status unlock_and_report(ice_commit_batch *batch, ice_error *err)
{
    ice_status rc = batch->failure.status;

    if (rc != ICE_OK && err)
        *err = batch->failure;
    pthread_mutex_unlock(&batch->lock);
    return rc;
}

/* Called with the lock held. False means that the output should be committed at once. */
static bool take_over(ice_commit_batch *batch, ice_output *output)
{
    if (output->size > SMALL_FILE || ++batch->small_files <= FILES_WORTH_A_SWEEP ||
        batch->disk_is_busy || open_files >= batch->most_open)
        return false;
    ice_output *later = malloc(sizeof *later);
    char *uri = strdup(output->uri);
    if (!later || !uri || !ICE_VEC_PUSH(&batch->waiting, later)) {
        free(later);
        free(uri);
        return false;
    }
    *later = *output;
    later->uri = uri;
    output->state = NULL;
    open_files++;
    return true;
}

ice_status ice_commit_batch_add(ice_commit_batch *batch, ice_output *output, ice_error *err)
{
    int64_t now = ice_monotonic_us();

    pthread_mutex_lock(&batch->lock);
    if (!batch->waiting.count)
        batch->waiting_since_us = now;
    bool waits = take_over(batch, output);
    if (batch->waiting.count > batch->most_open / 2 || now - batch->waiting_since_us > MAX_WAIT_US)
        commit_waiting(batch);
    ICE_CHECK(unlock_and_report(batch, err));
    return waits ? ICE_OK : ice_output_commit(output, err);
}

ice_status ice_commit_batch_settle(ice_commit_batch *batch, ice_error *err)
{
    pthread_mutex_lock(&batch->lock);
    commit_waiting(batch);
    while (batch->settling)
        pthread_cond_wait(&batch->settled, &batch->lock);
    return unlock_and_report(batch, err);
}
