/* A metadata file's last-updated-ms names its state: later files keep it in their metadata log.
 * That log is short, and a REST server stamps its own times, so a copy also carries properties
 * that say what it was made from and what it held then. */
#include "ops/migrate/lineage.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/uri.h"

#define MADE_FROM ICE_LINEAGE_PREFIX "from" /* the source's location */
#define MADE_AT ICE_LINEAGE_PREFIX "at"     /* the source's last-updated-ms */
#define MADE_AS ICE_LINEAGE_PREFIX "state"  /* the copy's fingerprint */

typedef struct fingerprint {
    char text[17];
} fingerprint;

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return text ? XXH3_64bits_withSeed(text, strlen(text), seed) : seed;
}

/* Of all that a commit can change. A sum, since writers order members as they please. */
static fingerprint fingerprint_of(const ice_metadata *meta)
{
    const int64_t numbers[] = {meta->format_version, meta->last_column_id, meta->schema->id,
                               meta->spec->id, meta->sort_order->id};
    uint64_t sum = XXH3_64bits(numbers, sizeof numbers);
    fingerprint print;

    for (size_t i = 0; i < meta->snapshot_count; i++)
        sum += XXH3_64bits(&meta->snapshots[i].id, sizeof(int64_t));
    for (size_t i = 0; i < meta->ref_count; i++) {
        const ice_ref *ref = &meta->refs[i];
        const int64_t fields[] = {ref->snapshot_id, ref->is_branch, ref->min_snapshots_to_keep,
                                  ref->max_snapshot_age_ms, ref->max_ref_age_ms};
        sum += hash_text(ref->name, XXH3_64bits(fields, sizeof fields));
    }
    ICE_JSON_EACH(property, meta->properties)
        if (!ice_starts_with(property.key, ICE_LINEAGE_PREFIX))
            sum += hash_text(ice_json_string(meta->properties, property.key),
                             hash_text(property.key, 1));
    for (const char *const *name = ice_statistics_lists; *name; name++) {
        const json_object *list = ice_json_get(meta->json, *name);
        for (size_t i = 0; i < ice_json_length(list); i++)
            sum += hash_text(ice_json_string(ice_json_at(list, i), "statistics-path"), 2);
    }
    (void)snprintf(print.text, sizeof print.text, "%016" PRIx64, sum);
    return print;
}

ice_status ice_lineage_stamp(json_object *copy, const char *location, int64_t time_ms,
                             ice_error *err)
{
    ice_metadata *view;
    char time[24];
    ICE_CHECK(ice_metadata_from_json(&view, json_object_get(copy), err));
    fingerprint print = fingerprint_of(view);
    ice_metadata_free(view);

    json_object *properties = ice_json_object_at(copy, "properties");
    (void)snprintf(time, sizeof time, "%" PRId64, time_ms);
    ICE_CHECK_ALLOC(ice_json_set_string(properties, MADE_FROM, location) &&
                    ice_json_set_string(properties, MADE_AT, time) &&
                    ice_json_set_string(properties, MADE_AS, print.text));
    return ICE_OK;
}

bool ice_lineage_is_untouched(const ice_metadata *copy)
{
    return ice_text_equal(ice_metadata_property(copy, MADE_AS, NULL), fingerprint_of(copy).text);
}

bool ice_lineage_was_made_from(const ice_metadata *copy, const ice_metadata *source)
{
    const char *location = ice_metadata_property(copy, MADE_FROM, NULL);
    return location && ice_uri_same(location, source->location);
}

/* Two commits can share a time; they can't share a sequence number. */
static const ice_snapshot *own_snapshot(const ice_metadata *copy, const ice_metadata *source)
{
    for (size_t i = 0; i < copy->snapshot_count; i++) {
        const ice_snapshot *snapshot = &copy->snapshots[i];
        if (ice_metadata_snapshot(source, snapshot->id))
            continue;
        bool clashes = snapshot->sequence_number > source->last_sequence_number;
        for (size_t s = 0; !clashes && snapshot->sequence_number && s < source->snapshot_count; s++)
            clashes = source->snapshots[s].sequence_number == snapshot->sequence_number;
        if (clashes)
            return snapshot;
    }
    return NULL;
}

static bool lies_in_past(const ice_metadata *copy, const ice_metadata *source, bool untouched)
{
    const json_object *log = ice_json_get(source->json, "metadata-log");
    int64_t time =
        untouched ? ice_metadata_property_int(copy, MADE_AT, ICE_NONE) : copy->last_updated_ms;
    int64_t oldest = source->last_updated_ms;

    /* Going back after a fail-over: the source is itself a copy of this very state. */
    if (ice_lineage_was_made_from(source, copy) &&
        ice_metadata_property_int(source, MADE_AT, ICE_NONE) == copy->last_updated_ms)
        return true;
    for (size_t i = 0; i < ice_json_length(log); i++) {
        int64_t logged = ice_json_int(ice_json_at(log, i), "timestamp-ms", INT64_MAX);
        if (logged == time)
            return true;
        oldest = ICE_MIN(oldest, logged);
    }
    return time == source->last_updated_ms ||
           (untouched && ice_lineage_was_made_from(copy, source) && time < oldest);
}

ice_status ice_lineage_check(const ice_metadata *copy, const ice_metadata *source, ice_error *err)
{
    /* Early v1 has no UUID, and gains one with its next commit. */
    if (copy->uuid ? !ice_text_equal(copy->uuid, source->uuid)
                   : !ice_lineage_was_made_from(copy, source))
        return ice_error_set(err, ICE_REFUSED, "it is another table, by its UUID");
    bool untouched = ice_lineage_is_untouched(copy);
    const ice_snapshot *own = own_snapshot(copy, source);
    if (!own && lies_in_past(copy, source, untouched))
        return ICE_OK;
    if (untouched)
        return ice_error_set(err, ICE_REFUSED,
                             "it is a copy of a state that is not in the source's past, so the "
                             "source is older or has diverged");
    if (own)
        return ice_error_set(
            err, ICE_REFUSED,
            "it has diverged: it has commits of its own, such as snapshot %" PRId64, own->id);
    return ice_error_set(err, ICE_REFUSED,
                         "it has diverged: it has commits of its own, such as a rollback, an "
                         "expiry or a change of schema or properties");
}

bool ice_lineage_is_current(const ice_metadata *copy, const ice_metadata *update)
{
    return strcmp(fingerprint_of(copy).text, fingerprint_of(update).text) == 0 &&
           (!ice_lineage_is_untouched(copy) ||
            ice_text_equal(ice_metadata_property(copy, MADE_AT, NULL),
                           ice_metadata_property(update, MADE_AT, NULL)));
}
