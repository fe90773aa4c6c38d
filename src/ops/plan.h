/* What each operation's plan starts with: it embeds an ice_plan as its first member. */
#ifndef ICE_OPS_PLAN_H
#define ICE_OPS_PLAN_H

#include "base/arena.h"
#include "icetow/plan.h"

typedef struct ice_plan_kind {
    size_t size; /* of the operation's own struct */
    /* Fills `result`, which starts empty. */
    ice_status (*apply)(ice_plan *plan, struct ice_report *result, ice_error *err);
    /* Releases the operation's own members, which may still be zero. */
    void (*clear)(ice_plan *plan);
} ice_plan_kind;

struct ice_plan {
    const ice_plan_kind *kind;
    ice_session *session;
    struct ice_report *report; /* starts empty */
    ice_arena arena;           /* freed with the plan */
    const char *operation_id;
    /* For a pair of tables, until it is applied: the source's location, and where files go. */
    const char *source_folder;
    const char *const *target_folders;
    size_t target_folder_count;
    bool needs_confirmation;
    bool partly_applied; /* set by a failing `apply` whose result is still worth reading */
    bool applied;
};

/* A zeroed plan of `kind->size` bytes; NULL when memory runs out. */
void *ice_plan_new(const ice_plan_kind *kind, ice_session *session);

/* Ends an ice_*_plan() call: hands the plan over if `rc` is ICE_OK, and otherwise frees it. */
ICE_RESULT ice_plan_finish(ice_plan **out, ice_plan *plan, ice_status rc);

/* Sets the plan's operation id to a copy of `given`, or to a fresh one if that is NULL. */
ICE_RESULT ice_plan_set_operation_id(ice_plan *plan, const char *given, ice_error *err);

#endif
