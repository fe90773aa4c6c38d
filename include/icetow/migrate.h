/* Moving a table, with its history, to another place and catalog. */
#ifndef ICETOW_MIGRATE_H
#define ICETOW_MIGRATE_H

#include "icetow/engine.h"
#include "icetow/plan.h"

typedef struct ice_migrate_options {
    const char *source;   /* a table's name, or the path of its folder or metadata file */
    const char *target;   /* a name that is free, or an earlier copy to bring up to date */
    const char *location; /* the target's; else where it is, or where its catalog puts tables */
    ice_strings maps;     /* OLD=NEW, for files outside the source's location */
    bool current_only;    /* leave out every other snapshot, and all tags and branches */
    const char
        *prune; /* an age such as 7d: delete the files that the target dropped that long ago */
    ice_engine_options engine;
} ice_migrate_options;

/* The source is never written to. A target with commits of its own is ICE_REFUSED. Applying
 * changes the target in one step at the end; after any failure, a new plan goes on from the files
 * that are there. If the source's expiry takes a file that the plan needs, applying goes on with
 * the source's newest state.
 *
 * The source may be a namespace or a glob; the target is then a namespace, the location a parent
 * folder, and the reports have a row of `tables` for each. */
ICE_API ICE_MUST_CHECK ice_status ice_migrate_plan(ice_plan **out, ice_session *session,
                                                   const ice_migrate_options *options,
                                                   ice_error *err);

typedef struct ice_follow_round {
    const struct ice_report *report; /* NULL after most failures, and may be when nothing was new */
    const ice_error *failure;        /* NULL if it succeeded */
    /* The target has every commit that the source had this long ago; -1 until a round succeeds. */
    int64_t lag_ms;
} ice_follow_round;

typedef struct ice_follow_options {
    const char *interval; /* the pause between rounds, as an age; 10s if NULL */
    /* Optional. Runs on the caller's thread after each round, and returns whether to go on. */
    bool (*on_round)(void *context, const ice_follow_round *round);
    void *context;
} ice_follow_options;

/* Plans and applies again and again, through failures that may pass, such as a server being down.
 * Returns ICE_OK once `on_round` stops it, ICE_CANCELLED after ice_session_cancel(), or a failure
 * that will not pass, such as a target that has diverged. */
ICE_API ICE_MUST_CHECK ice_status ice_migrate_follow(ice_session *session,
                                                     const ice_migrate_options *options,
                                                     const ice_follow_options *follow,
                                                     ice_error *err);

#endif
