/* Which snapshots and refs a table keeps, by the rules of Iceberg's Java library. */
#ifndef ICE_TABLE_RETENTION_H
#define ICE_TABLE_RETENTION_H

#include "format/metadata.h"

/* A ref's own settings beat these. */
typedef struct ice_retention {
    int64_t now_ms;
    int64_t older_than_ms; /* only snapshots before this time may go */
    int64_t retain_last;
    int64_t max_ref_age_ms;
} ice_retention;

/* The table's own settings. A malformed one is ICE_REFUSED: the default could keep less. */
ICE_RESULT ice_retention_of_table(ice_retention *out, const ice_metadata *meta, int64_t now_ms,
                                  ice_error *err);

/* Flags for `meta`'s refs and snapshots, in their order. */
typedef struct ice_expiry {
    const ice_metadata *meta;
    bool *refs;
    bool *snapshots;
    size_t ref_count; /* of flags that are set; likewise below */
    size_t snapshot_count;
} ice_expiry;

/* What the rules let go. A ref that `limit`, which may be NULL, does not expire stays, with all
 * that it keeps. */
ICE_RESULT ice_expiry_choose(ice_expiry *out, ice_arena *arena, const ice_metadata *meta,
                             const ice_retention *rules, const ice_expiry *limit, ice_error *err);

/* False for an id that `meta` lacks. */
bool ice_expiry_has_snapshot(const ice_expiry *expiry, int64_t id);

/* Overrides the rules for one of `meta`'s snapshots. */
void ice_expiry_set_snapshot(ice_expiry *expiry, const ice_snapshot *snapshot, bool expires);

/* A ref that stays and points at the snapshot, or NULL. */
const ice_ref *ice_expiry_find_holder(const ice_expiry *expiry, int64_t id);

#endif
