/* Damage is what makes a reader fail or return wrong rows, at any retained snapshot. The walk here
 * goes on past unreadable manifests, so it must never decide a deletion. */
#include "icetow/check.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/calendar.h"
#include "base/quote.h"
#include "column/partition_path.h"
#include "ops/check/audit.h"
#include "ops/check/partition_filter.h"
#include "ops/each_table.h"
#include "ops/session.h"
#include "ops/sweep.h"
#include "table/retention.h"

enum {
    ROWS_SHOWN = 20
};

/* A plan only so that it can run over a namespace: applying it does the checking. */
typedef struct check_plan {
    ice_plan plan;
    const char *name;
    bool deep;
} check_plan;

/* Walking */

typedef struct walk {
    ice_audit *audit;
    ice_status rc;
    ice_error failure;
} walk;

static bool is_current(void *context, const ice_snapshot *snapshot)
{
    return snapshot == ((const walk *)context)->audit->table->meta->current;
}

static void note_unreadable(void *context, const char *path, const ice_error *failure)
{
    walk *w = context;
    if (w->rc == ICE_OK)
        w->rc = ice_audit_failure(w->audit, path, failure->status, failure, &w->failure);
}

static ice_status walk_table(ice_audit *audit, ice_error *err)
{
    walk w = {.audit = audit};
    ice_reach_options options = {is_current, .on_unreadable = note_unreadable, .context = &w};

    audit->current_count = SIZE_MAX;
    ICE_CHECK(ice_reach_walk(&audit->reach, audit->table, &options, err));
    audit->current_count = audit->reach.files.entries.count;
    options.wants_snapshot = NULL;
    ICE_CHECK(ice_reach_walk(&audit->reach, audit->table, &options, err));
    return w.rc == ICE_OK ? ICE_OK : ice_error_set(err, w.rc, "%s", w.failure.message);
}

/* Reporting */

typedef struct findings {
    ICE_VEC(const ice_damage *) damage;
    ice_map files_by_partition;
    ICE_VEC(ice_partition) partitions; /* in the map's order */
    int64_t current_metadata, current_statistics, in_history, of_wrong_size;
} findings;

static int compare_damage(const void *a, const void *b)
{
    const ice_damage *first = *(const ice_damage *const *)a,
                     *second = *(const ice_damage *const *)b;
    int order = second->is_current - first->is_current;
    return order ? order : strcmp(first->uri, second->uri);
}

static ice_status add_partition(findings *found, const ice_reached *file, ice_error *err)
{
    ice_buf key = {0};
    bool added;

    ice_partition_key(&key, file->spec, file->partition);
    ice_map_entry *entry =
        key.failed ? NULL : ice_map_insert(&found->files_by_partition, ice_buf_slice(&key), &added);
    ice_buf_clear(&key);
    ICE_CHECK_ALLOC(entry);
    entry->number++;
    if (added)
        ICE_CHECK_ALLOC(
            ICE_VEC_PUSH(&found->partitions, (ice_partition){file->spec, file->partition}));
    return ICE_OK;
}

static ice_status sort_out(findings *found, const ice_audit *audit, ice_error *err)
{
    for (size_t i = 0; i < audit->damage.entries.count; i++)
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(&found->damage, audit->damage.entries.items[i].value));
    ICE_VEC_SORT(&found->damage, compare_damage);
    for (size_t i = 0; i < found->damage.count; i++) {
        const ice_reached *file = found->damage.items[i]->file;
        found->of_wrong_size += strcmp(found->damage.items[i]->problem, ICE_WRONG_SIZE) == 0;
        if (!found->damage.items[i]->is_current)
            found->in_history++;
        else if (file->spec)
            ICE_CHECK(add_partition(found, file, err));
        else if (file->kind == ICE_KIND_STATISTICS)
            found->current_statistics++;
        else
            found->current_metadata++;
    }
    return ICE_OK;
}

static void report_lists(ice_report *report, const findings *found)
{
    ice_buf name = {0};

    ice_report_list(report, "damage", ROWS_SHOWN);
    for (size_t i = 0; i < found->damage.count; i++) {
        const ice_damage *damage = found->damage.items[i];
        ice_report *row = ice_report_row(report, "damage");
        ice_report_text(row, "problem", damage->problem);
        ice_report_text(row, "needed_by", damage->is_current ? "current" : "history");
        ice_report_text(row, "location", damage->uri);
        ice_report_text(row, "detail", damage->detail);
    }
    ice_report_list(report, "damaged_partitions", ROWS_SHOWN);
    for (size_t i = 0; i < found->partitions.count; i++) {
        ice_report *row = ice_report_row(report, "damaged_partitions");
        name.len = 0;
        ice_partition_path(&name, found->partitions.items[i].spec,
                           found->partitions.items[i].values, false);
        ice_report_text(row, "partition", name.len ? ice_buf_text(&name) : "(unpartitioned)");
        ice_report_count(row, "files", found->files_by_partition.entries.items[i].number);
    }
    report->failed |= name.failed;
    ice_buf_clear(&name);
}

static ice_status advise_restoring(ice_report *report, ice_audit *audit, const findings *found,
                                   ice_error *err)
{
    const char *where;
    ice_buf option = {0};

    ICE_CHECK(ice_partition_filter(&where, &audit->arena, audit->table->meta->schema->root,
                                   found->partitions.items, found->partitions.count, err));
    ice_report_text(report, "restore_where", where);
    if (!audit->table->catalog || found->current_metadata)
        return ICE_OK;
    ice_buf_puts(&option, " --where ");
    ice_quote_shell(&option, where);
    ice_audit_advise(report, audit,
                     strcmp(where, ICE_EVERY_ROW) == 0
                         ? "To replace all rows with those of a copy, BACKUP"
                         : "To replace those partitions' rows with those of a copy, BACKUP",
                     "restore BACKUP", ice_buf_text(&option));
    ice_status rc = ice_buf_check(&option, err);
    ice_buf_clear(&option);
    return rc;
}

static void advise_on_other_damage(ice_report *report, const findings *found)
{
    if (found->of_wrong_size)
        ice_report_note(report, "If a file of the wrong size still reads, only its record is "
                                "stale, and 'icetow migrate' makes a copy with true sizes.");
    if (found->current_metadata)
        ice_report_note(report,
                        "The current snapshot's manifests are damaged. Put those files back "
                        "from a copy, or use 'icetow rollback' to return to a snapshot "
                        "without them.");
    if (found->current_statistics)
        ice_report_note(report, "Statistics files hold no rows; compute the statistics again.");
    if (found->in_history)
        ice_report_note(report, "Files that only history needs affect time travel, tags and other "
                                "branches. 'icetow expire' removes the snapshots that name them.");
}

static ice_status advise_expiring(ice_report *report, ice_audit *audit, ice_error *err)
{
    const ice_table *table = audit->table;
    ice_retention rules;
    ice_expiry expiry;
    ice_error malformed;
    char reason[192];

    if (ice_retention_of_table(&rules, table->meta, ice_now_ms(), &malformed) != ICE_OK) {
        ice_report_note(report, "Snapshots can't expire: %s.", malformed.message);
        return ICE_OK;
    }
    ICE_CHECK(ice_expiry_choose(&expiry, &audit->arena, table->meta, &rules, NULL, err));
    if (!expiry.snapshot_count || ice_sweep_check_allowed(table, NULL) != ICE_OK)
        return ICE_OK;
    (void)snprintf(reason, sizeof reason, "The table's retention settings let %s go. To free space",
                   ice_count_of((int64_t)expiry.snapshot_count, "snapshot").text);
    ice_audit_advise(report, audit, reason, "expire", "");
    return ICE_OK;
}

static ice_status describe(ice_report *report, ice_audit *audit, ice_error *err)
{
    const ice_table *table = audit->table;
    int64_t damaged = (int64_t)audit->damage.entries.count;
    findings found = {0};
    ice_status rc;

    if (damaged) {
        ice_report_set_problem(report);
        ice_report_set_summary(report, "%s has %s.", table->name,
                               ice_count_of(damaged, "damaged file").text);
    } else {
        ice_report_set_summary(report, "No damage found in %s.", table->name);
    }
    ice_report_text(report, "table", table->name);
    ice_report_count(report, "snapshots", (int64_t)table->meta->snapshot_count);
    ice_report_count(report, "files_checked", audit->files_checked);
    ice_report_bytes(report, "bytes_checked", audit->bytes_checked);
    ice_report_count(report, "files_damaged", damaged);
    ice_report_flag(report, "deep", audit->deep);
    ice_report_text(report, "restore_where", NULL);
    ice_report_hide(report, "table");
    ice_report_hide(report, "files_damaged");
    ice_report_hide(report, "restore_where");
    if (audit->files_not_decoded)
        ice_report_note(report, "Only the size was checked of %s that icetow can't decode.",
                        ice_count_of(audit->files_not_decoded, "file").text);
    ICE_TRY(sort_out(&found, audit, err));
    report_lists(report, &found);
    advise_on_other_damage(report, &found);
    if (found.partitions.count)
        ICE_TRY(advise_restoring(report, audit, &found, err));
    /* With damage, old snapshots may be the only way back. */
    if (!damaged && table->catalog)
        ICE_TRY(advise_expiring(report, audit, err));
    rc = ice_report_check(report, err);
done:
    ICE_VEC_CLEAR(&found.damage);
    ICE_VEC_CLEAR(&found.partitions);
    ice_map_clear(&found.files_by_partition);
    return rc;
}

static ice_status apply(ice_plan *plan, ice_report *result, ice_error *err)
{
    const check_plan *check = (const check_plan *)plan;
    ice_audit audit = {.deep = check->deep, .lock = PTHREAD_MUTEX_INITIALIZER};
    ice_table *table = NULL;
    ice_status rc;

    ICE_TRY(ice_session_open_table(&table, plan->session, check->name, ICE_TO_READ, err));
    audit.table = table;
    ICE_TRY(ice_file_opener_init(&audit.opener, table, NULL, err));
    audit.opener.warned_of_size = true; /* the report says it */
    ICE_TRY(walk_table(&audit, err));
    ICE_TRY(ice_audit_files(&audit, err));
    ICE_TRY(ice_audit_entries(&audit, result, err));
    ICE_TRY(describe(result, &audit, err));
done:
    ice_map_clear(&audit.damage);
    ice_reach_clear(&audit.reach);
    ice_file_opener_clear(&audit.opener);
    ice_arena_clear(&audit.arena);
    ice_table_free(table);
    return rc;
}

static ice_status plan_table(ice_plan **out, ice_session *session, const char *name, void *context,
                             ice_error *err)
{
    static const ice_plan_kind kind = {sizeof(check_plan), apply, NULL};
    check_plan *check = ice_plan_new(&kind, session);

    *out = NULL;
    ICE_CHECK_ALLOC(check);
    check->deep = *(const bool *)context;
    check->name = ice_arena_strdup(&check->plan.arena, name ? name : "");
    return ice_plan_finish(out, &check->plan, check->name ? ICE_OK : ice_error_no_memory(err));
}

ice_status ice_check(ice_report **out, ice_session *session, const ice_check_options *options,
                     ice_error *err)
{
    static const char *const totals[] = {"files_checked", "bytes_checked", "files_damaged", NULL};
    static const ice_table_operation operation = {plan_table, "Will check", "Checked", totals};
    bool deep = options->deep;
    ice_plan *plan;

    *out = NULL;
    ICE_CHECK(ice_plan_each_table(&plan, session, options->table, &operation, &deep, err));
    ice_status rc = ice_plan_apply(out, plan, err);
    ice_plan_free(plan);
    return rc;
}
