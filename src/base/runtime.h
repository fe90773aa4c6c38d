/* What all work in a session shares: threads, the memory budget, the bandwidth limit,
 * cancellation, progress and warnings. Every call is thread safe. */
#ifndef ICE_BASE_RUNTIME_H
#define ICE_BASE_RUNTIME_H

#include <pthread.h>

#include "base/error.h"
#include "icetow/session.h"

typedef struct ice_runtime ice_runtime;

/* Takes the limits and callbacks from `options`, which may be NULL. Threads start on demand. */
ICE_RESULT ice_runtime_new(ice_runtime **out, const ice_session_options *options, ice_error *err);
void ice_runtime_free(ice_runtime *runtime);

/* Widths for ice_parallel_for(): for work that computes, and for work that waits on I/O. */
int ice_runtime_cpus(const ice_runtime *runtime);
int ice_runtime_jobs(const ice_runtime *runtime);

/* The width for copying or comparing files between two places, which holds little memory. By
 * default it is larger for S3, where each request waits longest. */
int ice_runtime_jobs_between(ice_runtime *runtime, const char *uri, const char *other_uri);

/* `worker` is below the loop's width and no two running tasks of a loop share it, so it can
 * index scratch state. `err` is never NULL. */
typedef ice_status (*ice_task_fn)(void *context, size_t index, int worker, ice_error *err);

/* Runs `task` for each index below `count`, started in order, at most `width` at a time. The
 * caller works too, so loops may nest. Stops at the first failure or on cancellation. */
ICE_RESULT ice_parallel_for(ice_runtime *runtime, size_t count, int width, ice_task_fn task,
                            void *context, ice_error *err);

/* The same, but deaf to cancellation: for tidying up after it. */
ICE_RESULT ice_parallel_cleanup(ice_runtime *runtime, size_t count, int width, ice_task_fn task,
                                void *context, ice_error *err);

/* A loop of short steps within a worker's task, such as over a batch's columns. Only processors
 * that have nothing else to do join it, and none if `values` are too few to be worth waking one.
 * `worker` is below ICE_MOST_HELPED. It is deaf to cancellation, and `runtime` may be NULL. */
#define ICE_MOST_HELPED 8
ICE_RESULT ice_parallel_help(ice_runtime *runtime, size_t count, size_t values, ice_task_fn task,
                             void *context, ice_error *err);

/* Takes a lock that is held for long, so that the waiter's processor may help its holder. */
void ice_parallel_lock(ice_runtime *runtime, pthread_mutex_t *lock);

/* The budget covers large buffers. ice_budget_acquire() waits for room, and admits an oversized
 * request once nothing else is held. To avoid deadlock, never wait while holding a share: take
 * further shares with ice_budget_try_acquire(). */
size_t ice_budget_total(const ice_runtime *runtime); /* for one operation to divide up */
size_t ice_budget_whole(const ice_runtime *runtime); /* for what all operations share */
void ice_budget_acquire(ice_runtime *runtime, size_t bytes);
bool ice_budget_try_acquire(ice_runtime *runtime, size_t bytes);
void ice_budget_release(ice_runtime *runtime, size_t bytes);

/* Async-signal-safe. */
void ice_runtime_cancel(ice_runtime *runtime);
void ice_runtime_resume(ice_runtime *runtime);

/* ICE_CANCELLED once cancelled. Long loops call it. */
ICE_RESULT ice_runtime_check(const ice_runtime *runtime, ice_error *err);

/* Sleeps, waking early to return ICE_CANCELLED. */
ICE_RESULT ice_runtime_sleep(const ice_runtime *runtime, int64_t millis, ice_error *err);

/* Sleeps before retry number `attempt`, from 0: doubling from `min_ms` to `max_ms`, with jitter. */
ICE_RESULT ice_runtime_backoff(const ice_runtime *runtime, int attempt, int64_t min_ms,
                               int64_t max_ms, ice_error *err);

/* Counts transferred bytes as progress, waits out the bandwidth limit and checks cancellation. */
ICE_RESULT ice_runtime_transferred(ice_runtime *runtime, int64_t bytes, ice_error *err);

/* One operation's part of the bandwidth limit, in bytes a second, or 0. */
int64_t ice_runtime_bwlimit(const ice_runtime *runtime);

/* How much to move at once: `usual`, or less under a bandwidth limit, to keep the flow even. */
size_t ice_runtime_step(const ice_runtime *runtime, size_t usual);

/* One phase at a time; `phase` must be a literal. Totals may be 0. */
void ice_progress_begin(ice_runtime *runtime, const char *phase, int64_t files, int64_t bytes);
void ice_progress_add(ice_runtime *runtime, int64_t files, int64_t bytes);
void ice_progress_end(ice_runtime *runtime);

/* Between these, `count` operations run side by side. Each sees its part of the budget, and their
 * progress adds up in one phase. */
void ice_runtime_begin_sharing(ice_runtime *runtime, int count, const char *phase, int64_t bytes);
void ice_runtime_end_sharing(ice_runtime *runtime, int count);

void ice_warn(ice_runtime *runtime, const char *format, ...) ICE_PRINTF(2, 3);

#endif
