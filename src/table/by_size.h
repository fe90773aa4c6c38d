/* Working on many manifests at once. Each is held whole, so fewer of the large ones run together.
 */
#ifndef ICE_TABLE_BY_SIZE_H
#define ICE_TABLE_BY_SIZE_H

#include "base/runtime.h"

/* The bytes that a task holds; negative if unknown. */
typedef int64_t (*ice_size_fn)(void *context, size_t index);

/* As ice_parallel_for(), in no order, and so that tasks hold a quarter of the budget, or two run.
 */
ICE_RESULT ice_parallel_by_size(ice_runtime *runtime, size_t count, int width, ice_size_fn size_of,
                                ice_task_fn task, void *context, ice_error *err);

#endif
