#include "base/runtime.h"

#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/dues.h"
#include "base/pool.h"
#include "base/random.h"
#include "base/uri.h"

enum {
    DEFAULT_JOBS = 16,
    DEFAULT_S3_JOBS = 64,
    MAX_JOBS = 1024,
    DEFAULT_MEMORY = 192 << 20,
    MIN_MEMORY = 16 << 20,
    PROGRESS_INTERVAL_US = 100000,
    CANCEL_POLL_US = 50000,
    VALUES_FOR_A_WORKER = 16384,
};

struct ice_runtime {
    ice_session_options options; /* only its numbers and callbacks */
    int cpus;
    int s3_jobs;
    ice_pool *pool;
    atomic_bool cancelled;
    atomic_int sharers; /* operations that run side by side, or 0 */
    ice_dues dues;

    pthread_mutex_t lock; /* guards the next three */
    pthread_cond_t released;
    size_t budget_used;
    int64_t paid_until_us; /* when the bytes sent so far are within the bandwidth limit */

    pthread_mutex_t report_lock; /* guards the next two, and the callbacks */
    ice_progress progress;
    int64_t reported_us;
};

ice_status ice_runtime_new(ice_runtime **out, const ice_session_options *options, ice_error *err)
{
    ice_session_options given = options ? *options : (ice_session_options){0};
    cpu_set_t allowed;

    *out = NULL;
    if (given.jobs < 0 || given.jobs > MAX_JOBS)
        return ice_error_set(err, ICE_INVALID, "jobs must be between 1 and %d", MAX_JOBS);
    if (given.memory != 0 && given.memory < MIN_MEMORY)
        return ice_error_set(err, ICE_INVALID, "memory must be at least %d MiB", MIN_MEMORY >> 20);
    if (given.bwlimit < 0)
        return ice_error_set(err, ICE_INVALID, "the bandwidth limit is negative");
    int s3_jobs = given.jobs || given.bwlimit ? 0 : DEFAULT_S3_JOBS;
    given.jobs = given.jobs ? given.jobs : DEFAULT_JOBS;
    given.memory = given.memory ? given.memory : DEFAULT_MEMORY;

    ice_runtime *runtime = malloc(sizeof *runtime);
    ICE_CHECK_ALLOC(runtime);
    *runtime = (ice_runtime){
        .options = given,
        .s3_jobs = s3_jobs,
        .cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1,
        .dues.lock = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .released = PTHREAD_COND_INITIALIZER,
        .report_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    runtime->pool = ice_pool_new(given.jobs + runtime->cpus);
    if (!runtime->pool) {
        free(runtime);
        return ice_error_no_memory(err);
    }
    *out = runtime;
    return ICE_OK;
}

void ice_runtime_free(ice_runtime *runtime)
{
    if (runtime)
        ice_pool_free(runtime->pool);
    free(runtime);
}

ice_dues *ice_runtime_dues(ice_runtime *runtime)
{
    return &runtime->dues;
}

int ice_runtime_cpus(const ice_runtime *runtime)
{
    return runtime->cpus;
}

int ice_runtime_jobs(const ice_runtime *runtime)
{
    return runtime->options.jobs;
}

int ice_runtime_jobs_between(ice_runtime *runtime, const char *uri, const char *other_uri)
{
    if (!runtime->s3_jobs || (!ice_uri_is_s3(uri) && !ice_uri_is_s3(other_uri)))
        return runtime->options.jobs;
    ice_pool_allow(runtime->pool, runtime->s3_jobs + runtime->cpus);
    return runtime->s3_jobs;
}

typedef struct cancellable {
    const ice_runtime *runtime;
    ice_task_fn task;
    void *context;
} cancellable;

static ice_status run_unless_cancelled(void *context, size_t index, int worker, ice_error *err)
{
    const cancellable *call = context;
    ICE_CHECK(ice_runtime_check(call->runtime, err));
    return call->task(call->context, index, worker, err);
}

ice_status ice_parallel_for(ice_runtime *runtime, size_t count, int width, ice_task_fn task,
                            void *context, ice_error *err)
{
    cancellable call = {runtime, task, context};
    return ice_pool_run(runtime->pool, count, width, run_unless_cancelled, &call, err);
}

ice_status ice_parallel_cleanup(ice_runtime *runtime, size_t count, int width, ice_task_fn task,
                                void *context, ice_error *err)
{
    return ice_pool_run(runtime->pool, count, width, task, context, err);
}

ice_status ice_parallel_help(ice_runtime *runtime, size_t count, size_t values, ice_task_fn task,
                             void *context, ice_error *err)
{
    int worth = (int)ICE_MIN(values / VALUES_FOR_A_WORKER, ICE_MOST_HELPED);
    int idle = runtime ? runtime->cpus - ice_pool_others_working(runtime->pool) : 1;

    if (ICE_MIN(worth, idle) > 1)
        return ice_pool_run(runtime->pool, count, ICE_MIN(worth, idle), task, context, err);
    for (size_t i = 0; i < count; i++)
        ICE_CHECK(task(context, i, 0, err));
    return ICE_OK;
}

void ice_parallel_lock(ice_runtime *runtime, pthread_mutex_t *lock)
{
    ice_pool_lock(runtime->pool, lock);
}

size_t ice_budget_whole(const ice_runtime *runtime)
{
    return (size_t)runtime->options.memory;
}

size_t ice_budget_total(const ice_runtime *runtime)
{
    int sharers = runtime->sharers;
    return ice_budget_whole(runtime) / (size_t)ICE_MAX(sharers, 1);
}

static bool budget_has_room(const ice_runtime *runtime, size_t bytes)
{
    return runtime->budget_used + bytes <= ice_budget_whole(runtime);
}

void ice_budget_acquire(ice_runtime *runtime, size_t bytes)
{
    pthread_mutex_lock(&runtime->lock);
    while (runtime->budget_used && !budget_has_room(runtime, bytes))
        pthread_cond_wait(&runtime->released, &runtime->lock);
    runtime->budget_used += bytes;
    pthread_mutex_unlock(&runtime->lock);
}

bool ice_budget_try_acquire(ice_runtime *runtime, size_t bytes)
{
    pthread_mutex_lock(&runtime->lock);
    bool room = budget_has_room(runtime, bytes);
    runtime->budget_used += room ? bytes : 0;
    pthread_mutex_unlock(&runtime->lock);
    return room;
}

void ice_budget_release(ice_runtime *runtime, size_t bytes)
{
    pthread_mutex_lock(&runtime->lock);
    runtime->budget_used -= bytes;
    pthread_cond_broadcast(&runtime->released);
    pthread_mutex_unlock(&runtime->lock);
}

void ice_runtime_cancel(ice_runtime *runtime)
{
    atomic_store(&runtime->cancelled, true);
}

void ice_runtime_resume(ice_runtime *runtime)
{
    atomic_store(&runtime->cancelled, false);
}

static void ask_whether_to_cancel(ice_runtime *runtime)
{
    pthread_mutex_lock(&runtime->report_lock);
    if (runtime->options.should_cancel(runtime->options.context))
        ice_runtime_cancel(runtime);
    pthread_mutex_unlock(&runtime->report_lock);
}

ice_status ice_runtime_check(const ice_runtime *runtime, ice_error *err)
{
    if (runtime->options.should_cancel && !atomic_load(&runtime->cancelled))
        ask_whether_to_cancel((ice_runtime *)runtime);
    return atomic_load(&runtime->cancelled) ? ice_error_set(err, ICE_CANCELLED, "interrupted")
                                            : ICE_OK;
}

/* Polls, since a signal handler can't wake a condition variable. */
static ice_status sleep_until(const ice_runtime *runtime, int64_t deadline_us, ice_error *err)
{
    for (;;) {
        ICE_CHECK(ice_runtime_check(runtime, err));
        int64_t left = deadline_us - ice_monotonic_us();
        if (left <= 0)
            return ICE_OK;
        usleep((useconds_t)ICE_MIN(left, CANCEL_POLL_US));
    }
}

ice_status ice_runtime_sleep(const ice_runtime *runtime, int64_t millis, ice_error *err)
{
    return sleep_until(runtime, ice_monotonic_us() + millis * 1000, err);
}

ice_status ice_runtime_backoff(const ice_runtime *runtime, int attempt, int64_t min_ms,
                               int64_t max_ms, ice_error *err)
{
    max_ms = ICE_MIN(ICE_MAX(max_ms, 1), ICE_MILLIS_PER_DAY);
    int64_t wait = ICE_MAX(min_ms, 1);
    for (; attempt > 0 && wait < max_ms; attempt--)
        wait *= 2;
    wait = ICE_MIN(wait, max_ms);
    return ice_runtime_sleep(runtime, wait / 2 + ice_random_id() % (wait / 2 + 1), err);
}

int64_t ice_runtime_bwlimit(const ice_runtime *runtime)
{
    int64_t whole = runtime->options.bwlimit;
    int sharers = runtime->sharers;
    return whole ? ICE_MAX(whole / ICE_MAX(sharers, 1), 1) : 0;
}

size_t ice_runtime_step(const ice_runtime *runtime, size_t usual)
{
    size_t share = (size_t)(runtime->options.bwlimit / runtime->options.jobs / 4);
    return runtime->options.bwlimit ? ICE_MIN(usual, ICE_MAX(share, (size_t)4096)) : usual;
}

ice_status ice_runtime_transferred(ice_runtime *runtime, int64_t bytes, ice_error *err)
{
    ice_progress_add(runtime, 0, bytes);
    if (!runtime->options.bwlimit)
        return ice_runtime_check(runtime, err);

    int64_t cost = (int64_t)((double)bytes * 1e6 / (double)runtime->options.bwlimit);
    /* These bytes took some time to move, which counts towards their cost. */
    int64_t earliest = ice_monotonic_us() - ICE_MIN(cost, CANCEL_POLL_US);
    pthread_mutex_lock(&runtime->lock);
    runtime->paid_until_us = ICE_MAX(runtime->paid_until_us, earliest) + cost;
    int64_t deadline = runtime->paid_until_us;
    pthread_mutex_unlock(&runtime->lock);
    return sleep_until(runtime, deadline, err);
}

static void report(ice_runtime *runtime, bool always)
{
    if (!runtime->options.on_progress || !runtime->progress.phase)
        return;
    int64_t now = ice_monotonic_us();
    if (always || now - runtime->reported_us >= PROGRESS_INTERVAL_US) {
        runtime->reported_us = now;
        runtime->options.on_progress(runtime->options.context, &runtime->progress);
    }
}

void ice_progress_begin(ice_runtime *runtime, const char *phase, int64_t files, int64_t bytes)
{
    if (runtime->sharers)
        return;
    pthread_mutex_lock(&runtime->report_lock);
    runtime->progress = (ice_progress){.phase = phase, .files_total = files, .bytes_total = bytes};
    report(runtime, true);
    pthread_mutex_unlock(&runtime->report_lock);
}

void ice_progress_add(ice_runtime *runtime, int64_t files, int64_t bytes)
{
    pthread_mutex_lock(&runtime->report_lock);
    runtime->progress.files_done += files;
    runtime->progress.bytes_done += bytes;
    report(runtime, false);
    pthread_mutex_unlock(&runtime->report_lock);
}

void ice_progress_end(ice_runtime *runtime)
{
    if (runtime->sharers)
        return;
    pthread_mutex_lock(&runtime->report_lock);
    runtime->progress.finished = true;
    report(runtime, true);
    runtime->progress.phase = NULL;
    pthread_mutex_unlock(&runtime->report_lock);
}

void ice_runtime_begin_sharing(ice_runtime *runtime, int count, const char *phase, int64_t bytes)
{
    ice_progress_begin(runtime, phase, 0, bytes);
    runtime->sharers += count;
}

void ice_runtime_end_sharing(ice_runtime *runtime, int count)
{
    runtime->sharers -= count;
    ice_progress_end(runtime);
}

void ice_warn(ice_runtime *runtime, const char *format, ...)
{
    ice_error warning;
    va_list args;
    if (!runtime->options.on_warning)
        return;
    va_start(args, format);
    (void)vsnprintf(warning.message, sizeof warning.message, format, args);
    va_end(args);
    pthread_mutex_lock(&runtime->report_lock);
    runtime->options.on_warning(runtime->options.context, warning.message);
    pthread_mutex_unlock(&runtime->report_lock);
}
