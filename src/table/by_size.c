#include "table/by_size.h"

#include "base/vec.h"

/* The tasks that run at one width. */
typedef struct band {
    ICE_VEC(size_t) indexes;
    ice_task_fn task;
    void *context;
} band;

static ice_status run_task(void *context, size_t index, int worker, ice_error *err)
{
    const band *b = context;
    return b->task(b->context, b->indexes.items[index], worker, err);
}

ice_status ice_parallel_by_size(ice_runtime *runtime, size_t count, int width, ice_size_fn size_of,
                                ice_task_fn task, void *context, ice_error *err)
{
    ice_status rc = ICE_OK;
    int64_t room = (int64_t)(ice_budget_total(runtime) / 4), least = INT64_MIN;
    band b = {.task = task, .context = context};
    /* A task may change its own size. */
    int64_t *sizes = calloc(count + 1, sizeof *sizes);

    ICE_TRY_ALLOC(sizes);
    for (size_t i = 0; i < count; i++)
        sizes[i] = size_of(context, i);
    for (;; width = ICE_MAX(width / 2, 2)) {
        int64_t most = width <= 2 ? INT64_MAX : room / width;
        b.indexes.count = 0;
        for (size_t i = 0; i < count; i++)
            if (sizes[i] >= least && sizes[i] <= most)
                ICE_TRY_ALLOC(ICE_VEC_PUSH(&b.indexes, i));
        ICE_TRY(ice_parallel_for(runtime, b.indexes.count, width, run_task, &b, err));
        if (width <= 2)
            break;
        least = most + 1;
    }
done:
    ICE_VEC_CLEAR(&b.indexes);
    free(sizes);
    return rc;
}
