/* A change is built on one state and lands only on that state. When another writer got there
 * first, it is built again on theirs; nothing from an earlier attempt is replayed. */
#include "table/commit.h"

static ice_status build_change(ice_change *change, ice_table *table, ice_change_fn build,
                               void *context, ice_error *err)
{
    const ice_metadata *base = table->state.meta;
    ice_change own = {0};
    ice_status rc = build ? build(&own, table, context, err) : ICE_OK;

    ICE_TRY(rc);
    if (base && base->uuid)
        ICE_TRY_ALLOC(ice_json_set_string(ice_change_require(change, "assert-table-uuid"), "uuid",
                                          base->uuid));
    /* A REST server takes nothing beside assert-create, which implies the rest anyway. */
    ICE_TRY_ALLOC(
        ice_change_extend(change, &table->staged) &&
        ice_change_extend(change, &(ice_change){base ? own.requirements : NULL, own.updates}));
done:
    ice_change_clear(&own);
    return rc;
}

ice_status ice_table_commit(ice_table *table, ice_change_fn build, void *context, ice_error *err)
{
    ice_status rc;
    ice_change change = {0};
    ice_table_state next = {0};
    const ice_metadata *meta = table->meta;
    /* More than Java's four: our attempts are quick, so they meet a busy writer more often. */
    int64_t retries = ice_metadata_property_int(meta, "commit.retry.num-retries", 8);
    int64_t min_wait = ice_metadata_property_int(meta, "commit.retry.min-wait-ms", 100);
    int64_t max_wait = ice_metadata_property_int(meta, "commit.retry.max-wait-ms", 60000);

    if (!table->catalog)
        return ice_error_set(err, ICE_INVALID, "%s is in no catalog, so it can't be changed",
                             table->name);
    for (int attempt = 0;; attempt++) {
        ICE_TRY(build_change(&change, table, build, context, err));
        if (!change.updates)
            break;
        ICE_TRY(ice_runtime_check(table->runtime, err));
        const ice_table_state *base = table->state.meta ? &table->state : NULL;
        rc = ice_catalog_commit(&next, table->catalog, table->ident, base, &change, err);
        if (rc == ICE_OK)
            ice_table_advance(table, &next);
        if (rc != ICE_CONFLICT || !base)
            break;
        if (attempt >= retries) {
            ice_error_prefix(err, "%s kept changing through %d attempts to commit", table->name,
                             attempt + 1);
            break;
        }
        ice_change_clear(&change);
        /* The first conflict may be as old as our plan, so waiting would gain nothing. */
        if (attempt > 0)
            ICE_TRY(ice_runtime_backoff(table->runtime, attempt - 1, min_wait, max_wait, err));
        ICE_TRY(ice_table_refresh(table, err));
    }
done:
    ice_table_state_clear(&next);
    ice_change_clear(&change);
    return rc;
}
