/* Checks that were put off, and must pass before anything is committed. They are kept only while a
 * change is being planned or made, so commands that only read never pay them. Thread safe. */
#ifndef ICE_BASE_DUES_H
#define ICE_BASE_DUES_H

#include <pthread.h>

#include "base/runtime.h"

/* The first member of whatever is to be checked. */
typedef struct ice_due ice_due;
struct ice_due {
    ice_status (*settle)(ice_due *due, ice_error *err); /* quick once it has an answer */
    void (*free)(ice_due *due);
    const void *store; /* what `settle` needs, and forgives the due when it goes */

    /* For dues.c only. */
    const char *name;
    const void *owner;
    int holders;
    bool owed;
    ice_due *next;
};

/* Starts as {.lock = PTHREAD_MUTEX_INITIALIZER}, and holds nothing once every change has ended. */
typedef struct ice_dues {
    pthread_mutex_t lock; /* guards the rest, and the last fields of each due */
    int changes;
    void *tree; /* by owner and name */
} ice_dues;

ice_dues *ice_runtime_dues(ice_runtime *runtime);

/* Changes may nest and overlap. The end of the last forgives what is still owed. */
void ice_dues_begin(ice_runtime *runtime);
void ice_dues_end(ice_runtime *runtime);
bool ice_dues_are_kept(ice_runtime *runtime);

/* Work that may fail apart from the rest, such as one table of a namespace, owns what falls due on
 * its threads until it leaves. It must read and commit under the one owner. Returns the owner to
 * give to ice_dues_leave(). */
const void *ice_dues_enter(const void *owner);
void ice_dues_leave(const void *outer);

/* For an owner that will commit nothing more, or a store that is closing. */
void ice_dues_forgive(ice_runtime *runtime, const void *owner_or_store);

/* Holds the owner's due of that name: an earlier one, in which case `fresh` is freed, or else
 * `fresh`, which then lends the name. NULL, with `fresh` freed, when memory runs out. */
ice_due *ice_due_hold(ice_runtime *runtime, const char *name, ice_due *fresh);

/* A due that is owed outlives its holders. */
void ice_due_set_owed(ice_runtime *runtime, ice_due *due, bool owed);
void ice_due_release(ice_runtime *runtime, ice_due *due);

/* Settles the current owner's dues and those of nobody, in parallel. */
ICE_RESULT ice_dues_settle(ice_runtime *runtime, ice_error *err);

/* The same for an owner that starts afresh, and so needs none of its files that have gone. */
ICE_RESULT ice_dues_settle_remaining(ice_runtime *runtime, ice_error *err);

#endif
