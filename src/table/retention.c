#include "table/retention.h"

#include "base/calendar.h"

#define DEFAULT_MAX_AGE_MS (5 * ICE_MILLIS_PER_DAY)

static ice_status read_setting(int64_t *value, const ice_metadata *meta, const char *key,
                               ice_error *err)
{
    const char *text = ice_metadata_property(meta, key, NULL);
    if (!text || (ice_text_to_int(value, text) && *value >= 0))
        return ICE_OK;
    return ice_error_set(err, ICE_REFUSED,
                         "the table property %s is '%s'; set it to a whole number, or remove it",
                         key, text);
}

ice_status ice_retention_of_table(ice_retention *out, const ice_metadata *meta, int64_t now_ms,
                                  ice_error *err)
{
    int64_t max_age = DEFAULT_MAX_AGE_MS;

    *out = (ice_retention){.now_ms = now_ms, .retain_last = 1, .max_ref_age_ms = INT64_MAX};
    ICE_CHECK(read_setting(&max_age, meta, "history.expire.max-snapshot-age-ms", err));
    ICE_CHECK(read_setting(&out->retain_last, meta, "history.expire.min-snapshots-to-keep", err));
    ICE_CHECK(read_setting(&out->max_ref_age_ms, meta, "history.expire.max-ref-age-ms", err));
    out->older_than_ms = now_ms - max_age;
    return ICE_OK;
}

static size_t index_of(const ice_metadata *meta, const ice_snapshot *snapshot)
{
    return (size_t)(snapshot - meta->snapshots);
}

bool ice_expiry_has_snapshot(const ice_expiry *expiry, int64_t id)
{
    const ice_snapshot *snapshot = ice_metadata_snapshot(expiry->meta, id);
    return snapshot && expiry->snapshots[index_of(expiry->meta, snapshot)];
}

void ice_expiry_set_snapshot(ice_expiry *expiry, const ice_snapshot *snapshot, bool expires)
{
    bool *flag = &expiry->snapshots[index_of(expiry->meta, snapshot)];
    expiry->snapshot_count = expiry->snapshot_count - *flag + expires;
    *flag = expires;
}

const ice_ref *ice_expiry_find_holder(const ice_expiry *expiry, int64_t id)
{
    for (size_t i = 0; i < expiry->meta->ref_count; i++)
        if (!expiry->refs[i] && expiry->meta->refs[i].snapshot_id == id)
            return &expiry->meta->refs[i];
    return NULL;
}

/* A ref is as old as the snapshot that it points at. */
static bool has_aged_out(const ice_metadata *meta, const ice_ref *ref, const ice_retention *rules)
{
    const ice_snapshot *head = ice_metadata_snapshot(meta, ref->snapshot_id);
    int64_t max_age = ref->max_ref_age_ms < 0 ? rules->max_ref_age_ms : ref->max_ref_age_ms;
    return strcmp(ref->name, ICE_MAIN_BRANCH) != 0 &&
           (!head || head->timestamp_ms < rules->now_ms - max_age);
}

static bool allows(const ice_expiry *limit, const ice_ref *ref)
{
    const ice_ref *same = limit ? ice_metadata_ref(limit->meta, ref->name) : NULL;
    return !limit ||
           (same && same->snapshot_id == ref->snapshot_id && limit->refs[same - limit->meta->refs]);
}

/* A tag keeps its snapshot. A branch keeps ancestors up to the first that is past both limits;
 * those beyond go whatever their age, unless another ref keeps them. */
static void keep_for_ref(ice_expiry *expiry, bool *claimed, const ice_ref *ref,
                         const ice_retention *rules)
{
    const ice_metadata *meta = expiry->meta;
    int64_t least =
        ref->min_snapshots_to_keep < 0 ? rules->retain_last : ref->min_snapshots_to_keep;
    int64_t cutoff = ref->max_snapshot_age_ms < 0 ? rules->older_than_ms
                                                  : rules->now_ms - ref->max_snapshot_age_ms;
    size_t most = ref->is_branch ? meta->snapshot_count : 1; /* ends a cycle of parents too */
    const ice_snapshot *at = ice_metadata_snapshot(meta, ref->snapshot_id);
    bool within_limits = true;

    for (size_t depth = 0; at && depth < most; depth++) {
        within_limits = within_limits && ((int64_t)depth < least || at->timestamp_ms >= cutoff);
        if (within_limits || depth == 0)
            ice_expiry_set_snapshot(expiry, at, false);
        if (!within_limits && claimed[index_of(meta, at)])
            break; /* by an earlier branch, as are its ancestors */
        claimed[index_of(meta, at)] |= ref->is_branch;
        at = ice_metadata_snapshot(meta, at->parent_id);
    }
}

ice_status ice_expiry_choose(ice_expiry *out, ice_arena *arena, const ice_metadata *meta,
                             const ice_retention *rules, const ice_expiry *limit, ice_error *err)
{
    bool *claimed = ICE_ARENA_NEW(arena, bool, meta->snapshot_count);

    *out = (ice_expiry){.meta = meta,
                        .refs = ICE_ARENA_NEW(arena, bool, meta->ref_count),
                        .snapshots = ICE_ARENA_NEW(arena, bool, meta->snapshot_count)};
    ICE_CHECK_ALLOC(claimed && out->refs && out->snapshots);
    for (size_t i = 0; i < meta->snapshot_count; i++)
        ice_expiry_set_snapshot(out, &meta->snapshots[i], true);
    for (size_t i = 0; i < meta->ref_count; i++) {
        out->refs[i] = has_aged_out(meta, &meta->refs[i], rules) && allows(limit, &meta->refs[i]);
        out->ref_count += out->refs[i];
        if (!out->refs[i])
            keep_for_ref(out, claimed, &meta->refs[i], rules);
    }
    for (size_t i = 0; i < meta->snapshot_count; i++) {
        const ice_snapshot *snapshot = &meta->snapshots[i];
        if (snapshot == meta->current ||
            (!claimed[i] && snapshot->timestamp_ms >= rules->older_than_ms))
            ice_expiry_set_snapshot(out, snapshot, false);
    }
    return ICE_OK;
}
