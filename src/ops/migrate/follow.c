/* Keeping a standby current: one whole migration after another, with nothing carried between them
 * but a few numbers. */
#include "icetow/migrate.h"

#include <xxhash.h>

#include "base/calendar.h"
#include "icetow/report.h"
#include "ops/age.h"
#include "ops/migrate/prune.h"
#include "ops/session.h"

enum {
    DEFAULT_INTERVAL_MS = 10000,
    LONGEST_BACKOFF_MS = 60000,
};

typedef struct follower {
    ice_session *session;
    const ice_migrate_options *options;
    int64_t interval_ms;
    int64_t prune_every_ms; /* pruning walks the whole table, so not each round does it */
    int64_t pruned_at;      /* these two are monotonic, or ICE_NONE */
    int64_t current_at;     /* when the last round that succeeded began */
    uint64_t settled;       /* the tables' pointers when a round last found nothing to do, or 0 */
} follower;

static int64_t clock_ms(void)
{
    return ice_monotonic_us() / 1000;
}

static ice_status hash_pointers(uint64_t *hash, ice_session *session, const char *text,
                                ice_error *err)
{
    ice_status rc;
    ice_arena arena = {0};
    ice_names tables = {0};

    ICE_TRY(ice_session_expand_tables(&tables, &arena, session, text, err));
    for (size_t i = 0; i < tables.count; i++) {
        ice_catalog *catalog;
        ice_ident ident;
        const char *pointer;
        ICE_TRY(ice_session_table_name(&catalog, &ident, &arena, session, tables.items[i], err));
        ICE_TRY(ice_catalog_locate(&pointer, &arena, catalog, ident, err));
        *hash = XXH3_64bits_withSeed(pointer, strlen(pointer), *hash);
    }
done:
    ICE_VEC_CLEAR(&tables);
    ice_arena_clear(&arena);
    return rc;
}

/* Changes with any commit on either side, and costs no reading of metadata. 0 if it can't tell. */
static uint64_t pointers_of(const follower *self)
{
    uint64_t hash = 1;
    ice_error ignored;
    bool known = self->current_at != ICE_NONE && !ice_names_a_path(self->options->source) &&
                 hash_pointers(&hash, self->session, self->options->source, &ignored) == ICE_OK &&
                 hash_pointers(&hash, self->session, self->options->target, &ignored) == ICE_OK;
    return known ? hash : 0;
}

static ice_status run_round(ice_report **out, follower *self, ice_error *err)
{
    ice_status rc;
    ice_migrate_options options = *self->options;
    ice_plan *plan = NULL;
    int64_t began = clock_ms();

    if (self->pruned_at != ICE_NONE && began - self->pruned_at < self->prune_every_ms)
        options.prune = NULL;
    uint64_t pointers = pointers_of(self);
    if (pointers && pointers == self->settled && !options.prune) {
        self->current_at = began;
        return ICE_OK;
    }
    self->settled = 0;
    ICE_TRY(ice_migrate_plan(&plan, self->session, &options, err));
    if (ice_plan_needs_confirmation(plan))
        ICE_FAIL(ICE_REFUSED, "%s would lose its history; confirm that in one run without --follow",
                 options.target);
    rc = ice_plan_apply(out, plan, err);
    if (*out && options.prune)
        self->pruned_at = began;
    if (rc == ICE_OK)
        self->current_at = began;
    if (rc == ICE_OK && !ice_report_get_int(*out, "changed", 1))
        self->settled = pointers;
done:
    ice_plan_free(plan);
    return rc;
}

/* Before the first success, a missing table or a refused login is more likely a mistake. */
static bool may_pass(const follower *self, ice_status rc)
{
    if (rc == ICE_IO || rc == ICE_CONFLICT || rc == ICE_EXISTS || rc == ICE_UNKNOWN_OUTCOME)
        return true;
    return self->current_at != ICE_NONE &&
           (rc == ICE_DENIED || rc == ICE_NO_FILE || rc == ICE_NOT_FOUND || rc == ICE_CORRUPT);
}

static ice_status read_options(follower *self, const ice_follow_options *follow, ice_error *err)
{
    int64_t age_ms = 0;

    if (follow->interval && !ice_age_parse(&self->interval_ms, follow->interval))
        return ice_error_set(err, ICE_INVALID, "--interval takes an age such as 30s, not '%s'",
                             follow->interval);
    ICE_CHECK(ice_pruning_parse_age(&age_ms, self->options->prune, err));
    self->prune_every_ms = age_ms / 10;
    return ICE_OK;
}

ice_status ice_migrate_follow(ice_session *session, const ice_migrate_options *options,
                              const ice_follow_options *follow, ice_error *err)
{
    follower self = {session, options, DEFAULT_INTERVAL_MS, 0, ICE_NONE, ICE_NONE, 0};
    int failures = 0;

    ICE_CHECK(read_options(&self, follow, err));
    for (;;) {
        ice_report *report = NULL;
        ice_error failure = {0};
        ice_status rc = run_round(&report, &self, &failure);
        /* With a report, some of the work was done, as for a namespace's other tables. */
        if (rc == ICE_CANCELLED || (rc != ICE_OK && !report && !may_pass(&self, rc))) {
            ice_report_free(report);
            return ice_error_set(err, rc, "%s", failure.message);
        }
        ice_follow_round round = {report, rc == ICE_OK ? NULL : &failure,
                                  self.current_at == ICE_NONE ? -1 : clock_ms() - self.current_at};
        bool goes_on = !follow->on_round || follow->on_round(follow->context, &round);
        failures = rc == ICE_OK || report ? 0 : ICE_MIN(failures + 1, 16);
        ice_report_free(report);
        if (!goes_on)
            return ICE_OK;
        int64_t backoff = failures ? ICE_MIN(INT64_C(250) << failures, LONGEST_BACKOFF_MS) : 0;
        ICE_CHECK(ice_runtime_sleep(session->runtime, ICE_MAX(self.interval_ms, backoff), err));
    }
}
