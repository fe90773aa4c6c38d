/* The source is only read, at one pinned state; if expiry takes a file of it, a newer one is
 * pinned. Files reach the target whole or not at all, under names that follow from the source's,
 * and the target's pointer moves once, last. A crash therefore leaves the old target and some
 * unreferenced files, which the next run checks and keeps. Pruning comes after the commit. */
#include "icetow/migrate.h"

#include "ops/copy/engine.h"
#include "ops/each_table.h"
#include "ops/migrate/attempt.h"
#include "ops/migrate/prune.h"
#include "ops/plan.h"

enum {
    MAX_IDLE_ATTEMPTS = 20 /* in a row, that expiry overtakes before they have moved a file */
};

typedef struct migrate_plan {
    ice_plan plan;
    ice_migrate_options options; /* with strings in the plan's arena */
    ice_attempt attempt;
    ice_map earlier; /* files that overtaken attempts moved */
    int idle_attempts;
    int64_t replans;
    ice_pruning pruning;
    ice_error unprunable; /* why pruning could not be planned, which must not stop the update */
} migrate_plan;

typedef struct tally {
    int64_t files, bytes, rows;
    int64_t present, metadata_files, mended;
} tally;

static tally count_files(const ice_migration *m, bool done)
{
    tally sum = {0};
    for (size_t i = 0; i < m->file_count; i++) {
        const ice_migrated_file *file = &m->files[i];
        ice_file_kind kind = file->source->kind;
        if (file->is_gone || file->presence == ICE_PUBLISHED)
            continue;
        if (kind == ICE_KIND_MANIFEST || kind == ICE_KIND_MANIFEST_LIST ||
            kind == ICE_KIND_METADATA) {
            sum.metadata_files += !file->kept;
            continue;
        }
        sum.mended += kind != ICE_KIND_POSITION_DELETES && file->size != file->source->size;
        if (done ? file->kept : file->presence == ICE_UNCLAIMED) {
            sum.present++;
            continue;
        }
        sum.files++;
        sum.bytes += ICE_MAX(file->size, 0);
        sum.rows += kind == ICE_KIND_DATA ? file->source->record_count : 0;
    }
    return sum;
}

static ice_status describe(ice_report *report, const migrate_plan *self, bool done, ice_error *err)
{
    const ice_attempt *a = &self->attempt;
    const ice_migration *m = &a->migration;
    const ice_metadata *source = m->source->meta, *before = m->target ? m->target->meta : NULL;
    tally sum = count_files(m, done);

    if (a->is_current)
        ice_report_set_summary(report, "%s is up to date with %s.", a->name, m->source->name);
    else if (before)
        ice_report_set_summary(report, "%s %s from %s.", done ? "Updated" : "Will update", a->name,
                               m->source->name);
    else
        ice_report_set_summary(report, "%s %s to %s.", done ? "Migrated" : "Will migrate",
                               m->source->name, a->name);
    ice_report_text(report, "source", m->source->name);
    ice_report_text(report, "table", a->name);
    ice_report_flag(report, "changed", !a->is_current);
    ice_report_text(report, "location", m->paths.location);
    ice_report_id(report, "snapshot_id", source->current ? source->current->id : ICE_NONE);
    ice_report_count(report, "snapshots_added", ice_count_missing_snapshots(source, before));
    ice_report_count(report, "snapshots_dropped", ice_count_missing_snapshots(before, source));
    ice_report_count(report, "rows_copied", sum.rows);
    ice_report_count(report, "files_copied", sum.files);
    ice_report_bytes(report, "bytes_copied", sum.bytes);
    ice_report_count(report, "files_already_there", sum.present);
    ice_report_count(report, "metadata_files_written", sum.metadata_files);
    ice_report_count(report, "sizes_mended", sum.mended);
    ice_report_count(report, "replans", self->replans);
    if (self->options.prune)
        ice_pruning_report(report, &self->pruning);
    if (!self->replans)
        ice_report_hide(report, "replans");
    ice_report_hide(report, "source");
    ice_report_hide(report, "table");
    ice_report_hide(report, "changed");
    ice_report_hide(report, "sizes_mended");
    if (!ice_count_missing_snapshots(before, source))
        ice_report_hide(report, "snapshots_dropped");
    if (!sum.present)
        ice_report_hide(report, "files_already_there");
    else if (!done)
        ice_report_note(report,
                        "Files that are already there are compared, and copied if they differ.");
    if (sum.mended)
        ice_report_note(report,
                        "The source records a stale size for %s; the copy has the true ones.",
                        ice_count_of(sum.mended, "whole file").text);
    return ice_report_check(report, err);
}

/* After a failure that expiry in the source explains, plans its newest state instead, and gives
 * ICE_OK if that worked. Any other outcome is passed on. */
static ice_status plan_again(migrate_plan *self, ice_status rc, ice_error *err)
{
    ice_attempt *a = &self->attempt;

    while (ice_attempt_was_overtaken(a, self->options.source, rc)) {
        size_t known = self->earlier.entries.count;
        ICE_CHECK(ice_migration_remember(&self->earlier, &a->migration, err));
        self->idle_attempts = self->earlier.entries.count > known ? 0 : self->idle_attempts + 1;
        if (self->idle_attempts == MAX_IDLE_ATTEMPTS) {
            ice_error_append(err, "; the source's snapshots expire faster than they can be read, "
                                  "so pause that, or keep them for longer");
            break;
        }
        self->replans++;
        ice_attempt_reset(a, self->plan.session);
        rc = ice_attempt_plan(a, &self->options, &self->earlier, err);
    }
    return rc;
}

static ice_status commit(migrate_plan *self, ice_error *err)
{
    ice_attempt *a = &self->attempt;

    for (;;) {
        ice_status rc = ice_attempt_commit(a, &self->options.engine, err);
        if (rc == ICE_OK)
            return rc;
        rc = plan_again(self, rc, err);
        if (rc == ICE_OK && a->drops_history && !self->plan.needs_confirmation)
            rc = ice_error_set(err, ICE_CONFLICT, "%s has gained a history meanwhile", a->name);
        if (a->name && (rc == ICE_CANCELLED || rc == ICE_IO || rc == ICE_CONFLICT))
            ice_error_append(err, "; %s is unchanged, and the same command resumes", a->name);
        ICE_CHECK(rc);
    }
}

static ice_status apply(ice_plan *plan, ice_report *result, ice_error *err)
{
    migrate_plan *self = (migrate_plan *)plan;
    const ice_attempt *a = &self->attempt;

    ICE_CHECK(commit(self, err));
    if (a->published && a->migration.target)
        ice_pruning_note_dropped(a->migration.target, a->published);
    ice_status rc = self->unprunable.status ? ice_error_set(err, self->unprunable.status, "%s",
                                                            self->unprunable.message)
                                            : ice_pruning_run(&self->pruning, err);
    if (rc != ICE_OK) {
        ice_error_prefix(err, "%s is up to date, but pruning it failed", a->name);
        plan->partly_applied = true;
    }
    ice_report_after_commit(result, describe(result, self, true, NULL));
    return rc;
}

static void clear(ice_plan *plan)
{
    migrate_plan *self = (migrate_plan *)plan;
    ice_attempt_reset(&self->attempt, NULL);
    ice_map_clear(&self->earlier);
    ice_pruning_clear(&self->pruning);
}

static const ice_plan_kind kind = {sizeof(migrate_plan), apply, clear};

/* Replaces a string, if there is one, by a copy. */
static bool keep_text(const char **text, ice_arena *arena)
{
    return !*text || (*text = ice_arena_strdup(arena, *text));
}

static bool keep_options(ice_migrate_options *options, ice_arena *arena)
{
    const char **maps = ICE_ARENA_NEW(arena, const char *, options->maps.count);
    bool ok = maps && keep_text(&options->source, arena) && keep_text(&options->target, arena) &&
              keep_text(&options->location, arena) && keep_text(&options->prune, arena);
    for (size_t i = 0; ok && i < options->maps.count; i++)
        ok = (maps[i] = ice_arena_strdup(arena, options->maps.items[i]));
    options->maps.items = maps;
    return ok;
}

static ice_status plan_pruning(migrate_plan *self, int64_t age_ms, ice_error *err)
{
    ice_error failure;
    ice_status rc =
        ice_pruning_plan(&self->pruning, self->attempt.migration.target, age_ms, &failure);

    if (rc == ICE_OK)
        return rc;
    if (rc == ICE_CANCELLED || rc == ICE_NO_MEMORY)
        return ice_error_set(err, rc, "%s", failure.message);
    ice_pruning_clear(&self->pruning);
    self->pruning = (ice_pruning){0};
    ice_error_format(&self->unprunable, rc, "%s", failure.message);
    ice_report_note(self->plan.report, "Nothing can be pruned: %s", failure.message);
    return ICE_OK;
}

static ice_status make_plan(migrate_plan *self, ice_error *err)
{
    const ice_migrate_options *options = &self->options;
    const ice_engine_options engine = options->engine;
    ice_attempt *a = &self->attempt;
    int64_t age_ms = 0;

    ICE_CHECK_ALLOC(keep_options(&self->options, &self->plan.arena));
    ICE_CHECK(ice_engine_prepare(&self->options.engine, &self->plan.arena, &engine, err));
    ICE_CHECK(ice_pruning_parse_age(&age_ms, options->prune, err));
    ice_attempt_reset(a, self->plan.session);
    ICE_CHECK(plan_again(self, ice_attempt_plan(a, options, &self->earlier, err), err));
    self->plan.needs_confirmation = a->drops_history;
    if (options->prune && a->migration.target)
        ICE_CHECK(plan_pruning(self, age_ms, err));
    return describe(self->plan.report, self, false, err);
}

static ice_status name_folders(migrate_plan *self, ice_error *err)
{
    ice_plan *plan = &self->plan;
    const ice_migration *m = &self->attempt.migration;
    const char **folders = ICE_ARENA_NEW(&plan->arena, const char *, m->paths.rules.count);

    plan->source_folder = ice_table_resolve(&plan->arena, m->source, m->source->meta->location);
    ICE_CHECK_ALLOC(folders && plan->source_folder);
    for (size_t i = 0; i < m->paths.rules.count; i++)
        folders[i] = m->paths.rules.items[i].to;
    plan->target_folders = folders;
    plan->target_folder_count = m->paths.rules.count;
    return ICE_OK;
}

static ice_status plan_pair(ice_plan **out, ice_session *session, const ice_table_pair *pair,
                            void *context, ice_error *err)
{
    migrate_plan *self = ice_plan_new(&kind, session);

    *out = NULL;
    ICE_CHECK_ALLOC(self);
    self->options = *(const ice_migrate_options *)context;
    self->options.source = pair->source;
    self->options.target = pair->target;
    self->options.location = pair->location;
    ice_status rc = make_plan(self, err);
    return ice_plan_finish(out, &self->plan, rc == ICE_OK ? name_folders(self, err) : rc);
}

ice_status ice_migrate_plan(ice_plan **out, ice_session *session,
                            const ice_migrate_options *options, ice_error *err)
{
    static const char *const totals[] = {"snapshots_added", "snapshots_dropped", "rows_copied",
                                         "files_copied",    "bytes_copied",      NULL};
    static const char *const with_pruning[] = {
        "snapshots_added", "snapshots_dropped", "rows_copied", "files_copied",
        "bytes_copied",    "files_deleted",     NULL};
    const ice_pair_operation operation = {plan_pair, "Will migrate", "Migrated",
                                          options->prune ? with_pruning : totals,
                                          .phase = "migrating"};
    const ice_table_pair given = {options->source, options->target, options->location};
    ice_migrate_options checked = *options;
    ice_arena arena = {0};
    int64_t age_ms;
    ice_status rc;

    *out = NULL;
    ICE_TRY(ice_pruning_parse_age(&age_ms, options->prune, err));
    ICE_TRY(ice_engine_prepare(&checked.engine, &arena, &options->engine, err));
    ICE_TRY(ice_plan_each_pair(out, session, &given, &operation, &checked, err));
done:
    ice_arena_clear(&arena);
    return rc;
}
