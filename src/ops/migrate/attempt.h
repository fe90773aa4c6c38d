/* Bringing a target to one pinned state of its source. */
#ifndef ICE_OPS_MIGRATE_ATTEMPT_H
#define ICE_OPS_MIGRATE_ATTEMPT_H

#include "icetow/migrate.h"
#include "ops/migrate/migration.h"
#include "ops/session.h"

typedef struct ice_attempt {
    ice_session *session;
    ice_migration migration;
    ice_catalog *catalog; /* these three are the target's */
    ice_ident ident;
    const char *name;
    bool is_current;         /* there is nothing to do */
    bool drops_history;      /* that the target has */
    bool reads_source;       /* it has come to the source's files, and is not through with them */
    ice_metadata *published; /* what the commit gave the target */
} ice_attempt;

/* Readies one that is zero or used, and frees what it holds. */
void ice_attempt_reset(ice_attempt *a, ice_session *session);

/* Pins the source's current state, and only reads. For `earlier`, see ice_migration_survey(). */
ICE_RESULT ice_attempt_plan(ice_attempt *a, const ice_migrate_options *options,
                            const ice_map *earlier, ice_error *err);

/* Moves the files, and then the target's pointer. */
ICE_RESULT ice_attempt_commit(ice_attempt *a, const ice_engine_options *engine, ice_error *err);

/* Whether an expiry in the source, since its state was pinned, can explain the failure. */
bool ice_attempt_was_overtaken(const ice_attempt *a, const char *source, ice_status failure);

/* The snapshots of `meta` that `other` lacks. Either may be NULL. */
int64_t ice_count_missing_snapshots(const ice_metadata *meta, const ice_metadata *other);

#endif
