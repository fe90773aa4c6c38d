#include "base/dues.h"

#include <search.h>
#include <string.h>

#include "base/vec.h"

typedef struct {
    ICE_VEC(ice_due *) owed;
    bool failed;
} collection;

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const ice_due *)a)->name, ((const ice_due *)b)->name);
}

static void free_if_unneeded(ice_dues *dues, ice_due *due)
{
    if (due->holders || due->owed)
        return;
    tdelete(due, &dues->tree, compare_names);
    due->free(due);
}

static void hold_if_owed(const void *node, VISIT visit, void *context)
{
    ice_due *due = *(ice_due *const *)node;
    collection *found = context;

    if ((visit != postorder && visit != leaf) || !due->owed)
        return;
    if (ICE_VEC_PUSH(&found->owed, due))
        due->holders++;
    else
        found->failed = true;
}

static void forgive(const void *node, VISIT visit, void *context)
{
    ice_due *due = *(ice_due *const *)node;

    if (visit != postorder && visit != leaf)
        return;
    due->owed = false;
    if (!due->holders) {
        due->next = *(ice_due **)context;
        *(ice_due **)context = due;
    }
}

void ice_dues_begin(ice_runtime *runtime)
{
    ice_dues *dues = ice_runtime_dues(runtime);

    pthread_mutex_lock(&dues->lock);
    dues->changes++;
    pthread_mutex_unlock(&dues->lock);
}

void ice_dues_end(ice_runtime *runtime)
{
    ice_dues *dues = ice_runtime_dues(runtime);
    ice_due *unheld = NULL;

    pthread_mutex_lock(&dues->lock);
    if (--dues->changes == 0)
        twalk_r(dues->tree, forgive, (void *)&unheld);
    for (ice_due *next; unheld; unheld = next) {
        next = unheld->next;
        free_if_unneeded(dues, unheld);
    }
    pthread_mutex_unlock(&dues->lock);
}

bool ice_dues_are_kept(ice_runtime *runtime)
{
    ice_dues *dues = ice_runtime_dues(runtime);

    pthread_mutex_lock(&dues->lock);
    bool changing = dues->changes > 0;
    pthread_mutex_unlock(&dues->lock);
    return changing;
}

ice_due *ice_due_hold(ice_runtime *runtime, const char *name, ice_due *fresh)
{
    ice_dues *dues = ice_runtime_dues(runtime);

    fresh->name = name;
    pthread_mutex_lock(&dues->lock);
    ice_due **node = (ice_due **)tsearch(fresh, &dues->tree, compare_names);
    ice_due *due = node ? *node : NULL;
    if (due)
        due->holders++;
    pthread_mutex_unlock(&dues->lock);
    if (due != fresh)
        fresh->free(fresh);
    return due;
}

void ice_due_set_owed(ice_runtime *runtime, ice_due *due, bool owed)
{
    ice_dues *dues = ice_runtime_dues(runtime);

    pthread_mutex_lock(&dues->lock);
    due->owed = owed && dues->changes > 0;
    pthread_mutex_unlock(&dues->lock);
}

void ice_due_release(ice_runtime *runtime, ice_due *due)
{
    ice_dues *dues = ice_runtime_dues(runtime);

    pthread_mutex_lock(&dues->lock);
    due->holders--;
    free_if_unneeded(dues, due);
    pthread_mutex_unlock(&dues->lock);
}

static ice_status settle_one(void *context, size_t index, int worker, ice_error *err)
{
    ice_due *due = ((const collection *)context)->owed.items[index];

    (void)worker;
    return due->settle(due, err);
}

ice_status ice_dues_settle(ice_runtime *runtime, ice_error *err)
{
    ice_dues *dues = ice_runtime_dues(runtime);
    collection found = {0};
    ice_status rc = ICE_OK;

    pthread_mutex_lock(&dues->lock);
    twalk_r(dues->tree, hold_if_owed, &found);
    pthread_mutex_unlock(&dues->lock);
    ICE_TRY_ALLOC(!found.failed);
    if (found.owed.count)
        rc = ice_parallel_for(runtime, found.owed.count, ice_runtime_jobs(runtime), settle_one,
                              &found, err);
done:
    for (size_t i = 0; i < found.owed.count; i++)
        ice_due_release(runtime, found.owed.items[i]);
    ICE_VEC_CLEAR(&found.owed);
    return rc;
}
