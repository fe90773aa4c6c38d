#include "base/dues.h"

#include <search.h>
#include <string.h>

#include "base/pool.h"
#include "base/vec.h"

typedef struct {
    ice_runtime *runtime;
    bool forgives_gone;
    ICE_VEC(ice_due *) owed;
    bool failed;
} collection;

typedef struct {
    const void *whom; /* NULL for everyone */
    ice_due *unheld;
} pardon;

static int compare_names(const void *a, const void *b)
{
    const ice_due *first = a, *second = b;

    if (first->owner != second->owner)
        return (uintptr_t)first->owner < (uintptr_t)second->owner ? -1 : 1;
    return strcmp(first->name, second->name);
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

    if ((visit != postorder && visit != leaf) || !due->owed ||
        (due->owner && due->owner != ice_work_owner))
        return;
    if (ICE_VEC_PUSH(&found->owed, due))
        due->holders++;
    else
        found->failed = true;
}

static void forgive_one(const void *node, VISIT visit, void *context)
{
    ice_due *due = *(ice_due *const *)node;
    pardon *given = context;

    if ((visit != postorder && visit != leaf) ||
        (given->whom && due->owner != given->whom && due->store != given->whom))
        return;
    due->owed = false;
    if (!due->holders) {
        due->next = given->unheld;
        given->unheld = due;
    }
}

/* Called with the lock held. */
static void forgive(ice_dues *dues, const void *whom)
{
    pardon given = {.whom = whom};

    twalk_r(dues->tree, forgive_one, &given);
    for (ice_due *next; given.unheld; given.unheld = next) {
        next = given.unheld->next;
        free_if_unneeded(dues, given.unheld);
    }
}

void ice_dues_forgive(ice_runtime *runtime, const void *owner_or_store)
{
    ice_dues *dues = ice_runtime_dues(runtime);

    pthread_mutex_lock(&dues->lock);
    forgive(dues, owner_or_store);
    pthread_mutex_unlock(&dues->lock);
}

const void *ice_dues_enter(const void *owner)
{
    const void *outer = ice_work_owner;
    ice_work_owner = owner;
    return outer;
}

void ice_dues_leave(const void *outer)
{
    ice_work_owner = outer;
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

    pthread_mutex_lock(&dues->lock);
    if (--dues->changes == 0)
        forgive(dues, NULL);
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
    fresh->owner = ice_work_owner;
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
    const collection *found = context;
    ice_due *due = found->owed.items[index];

    (void)worker;
    ice_status rc = due->settle(due, err);
    if (rc != ICE_NO_FILE || !found->forgives_gone || !due->owner)
        return rc;
    ice_due_set_owed(found->runtime, due, false);
    return ICE_OK;
}

static ice_status settle(ice_runtime *runtime, bool forgives_gone, ice_error *err)
{
    ice_dues *dues = ice_runtime_dues(runtime);
    collection found = {.runtime = runtime, .forgives_gone = forgives_gone};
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

ice_status ice_dues_settle(ice_runtime *runtime, ice_error *err)
{
    return settle(runtime, false, err);
}

ice_status ice_dues_settle_remaining(ice_runtime *runtime, ice_error *err)
{
    return settle(runtime, true, err);
}
