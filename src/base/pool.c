/* A loop's caller always works on it, and pool threads join while they are free. So a loop
 * finishes however many threads could be started, and nested loops cannot deadlock. */
#include "base/pool.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/vec.h"

_Thread_local const void *ice_work_owner;

typedef struct loop {
    const void *owner;
    ice_task_fn task;
    void *context;
    size_t count;
    atomic_size_t next;
    /* The pool's lock guards the rest. */
    int width;
    int joined;
    int helping;
    ice_error error;
    struct loop *older;
} loop;

struct ice_pool {
    atomic_int waiting;   /* threads that only wait for another */
    pthread_mutex_t lock; /* guards changes to the rest */
    pthread_cond_t work;
    pthread_cond_t left;
    loop *loops;
    ICE_VEC(pthread_t) threads;
    size_t max_threads;
    atomic_size_t busy;
    bool closing;
};

static void work_on(ice_pool *pool, loop *job, int worker)
{
    ice_error err;
    err.message[0] = 0;
    for (size_t index; (index = atomic_fetch_add(&job->next, 1)) < job->count;) {
        ice_status rc = job->task(job->context, index, worker, &err);
        if (rc == ICE_OK)
            continue;
        atomic_store(&job->next, job->count);
        pthread_mutex_lock(&pool->lock);
        if (job->error.status == ICE_OK) {
            job->error = err;
            job->error.status = rc;
        }
        pthread_mutex_unlock(&pool->lock);
    }
}

static bool wants_help(const loop *job)
{
    return job->joined < job->width && atomic_load(&job->next) < job->count;
}

static void *thread_main(void *argument)
{
    ice_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        loop *job = pool->loops;
        while (job && !wants_help(job))
            job = job->older;
        if (!job) {
            pthread_cond_wait(&pool->work, &pool->lock);
            continue;
        }
        int worker = job->joined++;
        job->helping++;
        pool->busy++;
        pthread_mutex_unlock(&pool->lock);
        ice_work_owner = job->owner;
        work_on(pool, job, worker);
        pthread_mutex_lock(&pool->lock);
        pool->busy--;
        if (--job->helping == 0)
            pthread_cond_broadcast(&pool->left);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void start_threads(ice_pool *pool)
{
    size_t wanted = pool->busy;
    for (const loop *job = pool->loops; job; job = job->older)
        wanted += wants_help(job) ? (size_t)(job->width - job->joined) : 0;
    wanted = ICE_MIN(wanted, pool->max_threads);
    if (pool->threads.count >= wanted)
        return;

    /* Signals belong to the application's threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (pool->threads.count < wanted && ICE_VEC_PUSH(&pool->threads, (pthread_t){0})) {
        if (pthread_create(&pool->threads.items[pool->threads.count - 1], NULL, thread_main,
                           pool) != 0) {
            pool->threads.count--;
            break;
        }
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

ice_status ice_pool_run(ice_pool *pool, size_t count, int width, ice_task_fn task, void *context,
                        ice_error *err)
{
    loop job = {
        .owner = ice_work_owner, .task = task, .context = context, .count = count, .joined = 1};
    job.width = (int)ICE_MIN((size_t)ICE_MAX(width, 1), count);

    if (job.width <= 1) {
        work_on(pool, &job, 0);
    } else {
        pthread_mutex_lock(&pool->lock);
        job.older = pool->loops;
        pool->loops = &job;
        start_threads(pool);
        for (int i = 1; i < job.width; i++)
            pthread_cond_signal(&pool->work);
        pthread_mutex_unlock(&pool->lock);

        work_on(pool, &job, 0);

        pthread_mutex_lock(&pool->lock);
        loop **link = &pool->loops;
        while (*link != &job)
            link = &(*link)->older;
        *link = job.older;
        pool->waiting++;
        while (job.helping)
            pthread_cond_wait(&pool->left, &pool->lock);
        pool->waiting--;
        pthread_mutex_unlock(&pool->lock);
    }
    if (job.error.status != ICE_OK && err)
        *err = job.error;
    return job.error.status;
}

int ice_pool_others_working(const ice_pool *pool)
{
    int others = (int)pool->busy - pool->waiting;
    return ICE_MAX(others, 0);
}

void ice_pool_lock(ice_pool *pool, pthread_mutex_t *lock)
{
    pool->waiting++;
    pthread_mutex_lock(lock);
    pool->waiting--;
}

ice_pool *ice_pool_new(int max_threads)
{
    ice_pool *pool = malloc(sizeof *pool);
    if (pool)
        *pool = (ice_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                           .work = PTHREAD_COND_INITIALIZER,
                           .left = PTHREAD_COND_INITIALIZER,
                           .max_threads = (size_t)max_threads};
    return pool;
}

void ice_pool_allow(ice_pool *pool, int max_threads)
{
    pthread_mutex_lock(&pool->lock);
    pool->max_threads = ICE_MAX(pool->max_threads, (size_t)max_threads);
    pthread_mutex_unlock(&pool->lock);
}

void ice_pool_free(ice_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->threads.count; i++)
        pthread_join(pool->threads.items[i], NULL);
    ICE_VEC_CLEAR(&pool->threads);
    free(pool);
}
