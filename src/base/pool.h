/* The threads behind ice_parallel_for(). */
#ifndef ICE_BASE_POOL_H
#define ICE_BASE_POOL_H

#include "base/runtime.h"

typedef struct ice_pool ice_pool;

/* NULL when memory runs out. */
ice_pool *ice_pool_new(int max_threads);
void ice_pool_allow(ice_pool *pool, int max_threads); /* never lowers the limit */
void ice_pool_free(ice_pool *pool);

ICE_RESULT ice_pool_run(ice_pool *pool, size_t count, int width, ice_task_fn task, void *context,
                        ice_error *err);

/* About how many threads work beside the caller. */
int ice_pool_others_working(const ice_pool *pool);
void ice_pool_lock(ice_pool *pool, pthread_mutex_t *lock); /* see ice_parallel_lock() */

/* Whom the calling thread works for, or NULL. Threads that join its loops inherit it. */
extern _Thread_local const void *ice_work_owner;

#endif
