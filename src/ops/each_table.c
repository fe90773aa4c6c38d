#include "ops/each_table.h"

#include "base/dues.h"
#include "base/quote.h"
#include "ops/pair_places.h"
#include "ops/report.h"
#include "ops/session.h"
#include "ops/table_pairs.h"

enum {
    MOST_AT_ONCE = 4,
    LEAST_MEMORY_EACH = 16 << 20,
};

typedef struct member {
    const char *name;
    ice_plan *plan;     /* NULL once applied, or if planning failed */
    ice_report *result; /* once applied */
    bool removes;       /* its plan needed confirmation */
    ice_status status;
    char *failure; /* NULL if memory ran out, too */
} member;

typedef struct namespace_plan {
    ice_plan plan;
    ice_table_operation operation;
    ice_pair_operation paired; /* zero for an operation on single tables */
    ice_table_pairs pairs;     /* one for each member, if `paired` */
    void *context;             /* while planning */
    const char *space;
    ICE_VEC(member) members;
} namespace_plan;

static void copy_entries(ice_report *to, const ice_report *from, bool hidden);

static void copy_entry(ice_report *to, const ice_report_entry *entry)
{
    if (entry->kind == ICE_REPORT_LIST) {
        ice_report_list(to, entry->key, (size_t)entry->number);
        for (size_t i = 0; i < entry->rows.count; i++)
            copy_entries(ice_report_row(to, entry->key), entry->rows.items[i], false);
        return;
    }
    ice_report_text(to, entry->key, entry->text);
    ice_report_entry *copy = ice_report_find(to, entry->key);
    if (copy) {
        copy->kind = entry->kind;
        copy->number = entry->number;
    }
}

/* With `hidden`, keys that `to` does not have yet are for programs only. */
static void copy_entries(ice_report *to, const ice_report *from, bool hidden)
{
    for (size_t i = 0; i < from->entries.count; i++) {
        const ice_report_entry *entry = &from->entries.items[i];
        bool is_new = !ice_report_find(to, entry->key);
        copy_entry(to, entry);
        if (hidden && is_new)
            ice_report_hide(to, entry->key);
    }
}

static void add_to_total(ice_report *report, const ice_report_entry *part)
{
    if (!part || part->kind == ICE_REPORT_UNKNOWN)
        return;
    int64_t sum;
    if (__builtin_add_overflow(ice_report_get_int(report, part->key, 0), part->number, &sum))
        sum = INT64_MAX;
    (part->kind == ICE_REPORT_BYTES ? ice_report_bytes : ice_report_count)(report, part->key, sum);
}

static void add_undo(ice_report *report, ice_report *row, const ice_report *own, bool shown)
{
    ice_buf command = {0};
    ice_quote_command(&command, own->undo.items, own->undo.count);
    ice_report_text(row, "undo", ice_buf_text(&command));
    ice_report_hide(row, "undo");
    if (shown)
        ice_report_note(report, "To undo: %s", ice_buf_text(&command));
    report->failed |= command.failed;
    ice_buf_clear(&command);
}

static const char *failure_of(const member *table)
{
    return table->status == ICE_OK ? NULL : table->failure ? table->failure : "out of memory";
}

static const char *result_of(const namespace_plan *all, const member *table, const ice_report *own)
{
    if (table->status != ICE_OK)
        return table->status == ICE_CANCELLED         ? "interrupted"
               : table->status == ICE_UNKNOWN_OUTCOME ? "unknown"
                                                      : "failed";
    if (all->paired.compares)
        return ice_report_found_problem(own) ? "different" : "equal";
    if (!ice_report_get_int(own, "changed", true))
        return "unchanged";
    return table->result ? "done" : "planned";
}

static void add_table(ice_report *report, const namespace_plan *all, size_t index)
{
    const member *table = &all->members.items[index];
    const ice_report *own = table->plan ? table->plan->report : table->result;
    ice_report *row = ice_report_row(report, "tables");

    if (own)
        ice_report_after_commit(report, ice_report_check(own, NULL));
    ice_report_text(row, "table", table->name);
    if (all->paired.plan) {
        ice_report_text(row, "source", all->pairs.list.items[index].source);
        ice_report_hide(row, "source");
        ice_report_text(row, "result", result_of(all, table, own));
        if (ice_report_get_int(own, "changed", false))
            ice_report_flag(report, "changed", true);
    }
    for (const char *const *key = all->operation.totals; *key; key++) {
        ice_report_count(row, *key, ICE_NONE);
        add_to_total(report, own ? ice_report_find(own, *key) : NULL);
    }
    ice_report_text(row, "error", failure_of(table));
    ice_report_hide(row, "error");
    if (table->status != ICE_OK && table->status != ICE_CANCELLED)
        ice_report_note(report, "%s failed: %s", table->name, failure_of(table));
    if (!own)
        return;
    copy_entries(row, own, true);
    if (own->undo.count)
        add_undo(report, row, own, all->paired.plan && table->removes);
    for (size_t i = 0; i < own->notes.count; i++)
        ice_report_note(report, "%s: %s", table->name, own->notes.items[i]);
    if (own->found_problem) {
        ice_report_set_problem(report);
        if (all->paired.compares)
            ice_report_note(report, "%s", own->summary);
    }
}

static ice_status describe(ice_report *report, const namespace_plan *all, const char *verb,
                           ice_error *err)
{
    int64_t count = (int64_t)all->members.count, succeeded = 0;

    if (all->paired.plan && !all->paired.compares)
        ice_report_flag(report, "changed", false);
    for (const char *const *key = all->operation.totals; *key; key++)
        ice_report_count(report, *key, 0);
    ice_report_list(report, "tables", 0);
    for (size_t i = 0; i < all->members.count; i++) {
        add_table(report, all, i);
        succeeded += all->members.items[i].status == ICE_OK;
    }
    for (size_t i = 0; i < all->pairs.unpaired.count; i++)
        ice_report_note(report, "%s has no counterpart in %s.", all->pairs.unpaired.items[i],
                        all->space);
    if (succeeded < count)
        ice_report_set_problem(report);

    ice_count_text some = ice_count_of(succeeded, NULL);
    const char *part = succeeded < count ? some.text : "", *of = *part ? " of " : "";
    if (all->paired.plan) {
        ice_report_hide(report, "changed");
        ice_report_set_summary(report, "%s %s%s%s in %s %s %s.", verb, part, of,
                               ice_count_of(count, "Iceberg table").text, all->space,
                               all->paired.compares ? "with" : "to", all->pairs.target_space);
    } else {
        ice_report_set_summary(report, "%s %s%s%s in %s.", verb, part, of,
                               ice_count_of(count, "table").text, all->space);
    }
    return ice_report_check(report, err);
}

/* A failure stops no other table. */
static ice_status record(member *table, ice_status rc, const ice_error *failure)
{
    table->status = rc;
    table->failure = rc == ICE_OK ? NULL : strdup(failure->message);
    return ICE_OK;
}

static ice_status plan_member(void *context, size_t index, int worker, ice_error *err)
{
    const namespace_plan *all = context;
    member *table = &all->members.items[index];
    ice_session *session = all->plan.session;

    (void)worker;
    const void *outer = ice_dues_enter(table);
    ice_status rc = ice_runtime_check(session->runtime, err);
    if (rc == ICE_OK && all->paired.plan)
        rc = all->paired.plan(&table->plan, session, &all->pairs.list.items[index], all->context,
                              err);
    else if (rc == ICE_OK)
        rc = all->operation.plan(&table->plan, session, table->name, all->context, err);
    ice_dues_leave(outer);
    if (rc != ICE_OK)
        ice_dues_forgive(session->runtime, table);
    table->removes = rc == ICE_OK && table->plan->needs_confirmation;
    return record(table, rc, err);
}

static ice_status apply_member(void *context, size_t index, int worker, ice_error *err)
{
    const namespace_plan *all = context;
    member *table = &all->members.items[index];

    (void)worker;
    if (!table->plan)
        return ICE_OK;
    const void *outer = ice_dues_enter(table);
    ice_status rc = ice_runtime_check(all->plan.session->runtime, err);
    if (rc == ICE_OK)
        rc = ice_plan_apply(&table->result, table->plan, err);
    ice_dues_leave(outer);
    ice_dues_forgive(all->plan.session->runtime, table);
    ice_plan_free(table->plan);
    table->plan = NULL;
    return record(table, rc, err);
}

/* Visits every member, even after cancellation, so that each gets its line. */
static ice_status visit_members(namespace_plan *all, ice_task_fn task, const char *phase,
                                int64_t bytes, ice_error *err)
{
    ice_runtime *runtime = all->plan.session->runtime;
    size_t count = all->members.count;
    size_t affordable = ice_budget_total(runtime) / LEAST_MEMORY_EACH;
    int width = all->paired.plan ? ICE_MIN(MOST_AT_ONCE, ice_runtime_jobs(runtime)) : 1;

    width = (int)ICE_MAX(ICE_MIN((size_t)width, ICE_MIN(count, affordable)), 1);
    if (all->paired.plan)
        ice_runtime_begin_sharing(runtime, width, phase, bytes);
    ice_status rc = ice_parallel_cleanup(runtime, count, width, task, all, err);
    if (all->paired.plan)
        ice_runtime_end_sharing(runtime, width);
    return rc;
}

static int64_t planned_bytes(const namespace_plan *all)
{
    for (const char *const *key = all->operation.totals; *key; key++) {
        const ice_report_entry *total = ice_report_find(all->plan.report, *key);
        if (total && total->kind == ICE_REPORT_BYTES)
            return total->number;
    }
    return 0;
}

/* Which failure speaks for all: a script may take the milder ones for "try again later". */
static int gravity(ice_status status)
{
    static const ice_status rising[] = {ICE_OK, ICE_TOO_FEW_ROWS, ICE_CONFLICT, ICE_NOT_FOUND,
                                        ICE_INVALID};
    for (size_t i = 0; i < ICE_COUNT(rising); i++)
        if (status == rising[i])
            return (int)i;
    return (int)ICE_COUNT(rising) + (status == ICE_CANCELLED) + 2 * (status == ICE_UNKNOWN_OUTCOME);
}

static ice_status apply(ice_plan *plan, ice_report *result, ice_error *err)
{
    namespace_plan *all = (namespace_plan *)plan;
    const member *worst = NULL;

    plan->partly_applied = true;
    ICE_CHECK(visit_members(all, apply_member, all->paired.phase, planned_bytes(all), err));
    ice_report_after_commit(result, describe(result, all, all->operation.did, NULL));
    for (size_t i = 0; i < all->members.count; i++)
        if (gravity(all->members.items[i].status) > gravity(worst ? worst->status : ICE_OK))
            worst = &all->members.items[i];
    if (worst)
        return ice_error_set(err, worst->status, "not all of %s was done. %s: %s", all->space,
                             worst->name, failure_of(worst));
    return ICE_OK;
}

static void clear(ice_plan *plan)
{
    namespace_plan *all = (namespace_plan *)plan;
    for (size_t i = 0; i < all->members.count; i++) {
        ice_plan_free(all->members.items[i].plan);
        ice_report_free(all->members.items[i].result);
        free(all->members.items[i].failure);
    }
    ICE_VEC_CLEAR(&all->members);
    ice_table_pairs_clear(&all->pairs);
}

static const ice_plan_kind kind = {sizeof(namespace_plan), apply, clear};

static ice_status plan_members(namespace_plan *all, const char *space, void *context,
                               ice_error *err)
{
    ice_plan *plan = &all->plan;

    all->context = context;
    ICE_CHECK_ALLOC(all->space = ice_arena_strdup(&plan->arena, space));
    ICE_CHECK(visit_members(all, plan_member, all->paired.compares ? all->paired.phase : "planning",
                            0, err));
    ICE_CHECK(ice_runtime_check(plan->session->runtime, err));
    for (size_t i = 0; i < all->members.count; i++)
        plan->needs_confirmation |= all->members.items[i].removes;
    return describe(plan->report, all, all->operation.will, err);
}

/* Tells a table from a namespace that holds one table. */
static bool names_the_table(ice_arena *arena, ice_session *session, const char *text,
                            const ice_names *names)
{
    ice_catalog *catalog;
    ice_ident ident;
    ice_error ignored;
    return names->count == 1 &&
           ice_session_table_name(&catalog, &ident, arena, session, text, &ignored) == ICE_OK &&
           ice_text_equal(ice_table_full_name(arena, catalog, ident), names->items[0]);
}

ice_status ice_plan_each_table(ice_plan **out, ice_session *session, const char *text,
                               const ice_table_operation *operation, void *context, ice_error *err)
{
    ice_names names = {0};
    ice_status rc;

    *out = NULL;
    if (!text || ice_names_a_path(text))
        return operation->plan(out, session, text, context, err);
    namespace_plan *all = ice_plan_new(&kind, session);
    ICE_CHECK_ALLOC(all);
    ice_arena *arena = &all->plan.arena;
    all->operation = *operation;
    ICE_TRY(ice_session_expand_tables(&names, arena, session, text, err));
    if (names_the_table(arena, session, text, &names)) {
        rc = operation->plan(out, session, text, context, err);
        goto done;
    }
    for (size_t i = 0; i < names.count; i++)
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&all->members, (member){.name = names.items[i]}));
    ICE_TRY(plan_members(all, text, context, err));
    *out = &all->plan;
    all = NULL;
done:
    ICE_VEC_CLEAR(&names);
    ice_plan_free(all ? &all->plan : NULL);
    return rc;
}

static ice_status check_places(const namespace_plan *all, ice_error *err)
{
    ice_status rc = ICE_OK;
    ice_arena arena = {0};
    ice_pair_places places = {.arena = &arena};
    const member *tables = all->members.items;

    for (size_t i = 0; i < all->members.count; i++)
        ICE_TRY(ice_pair_places_add_source(&places, all->plan.session,
                                           all->pairs.list.items[i].source, tables[i].plan, err));
    for (size_t i = 0; i < all->members.count; i++)
        if (tables[i].plan)
            ICE_TRY(ice_pair_places_check(&places, tables[i].name, tables[i].plan, err));
done:
    ICE_VEC_CLEAR(&places.sources);
    ice_arena_clear(&arena);
    return rc;
}

static ice_status plan_pairs(namespace_plan *all, const ice_table_pair *given, void *context,
                             ice_error *err)
{
    if (all->paired.one_table_option)
        return ice_error_set(err, ICE_INVALID, "%s is for one table, and %s is %s",
                             all->paired.one_table_option, given->source,
                             ice_names_a_glob(given->source) ? "a glob" : "a namespace");
    ICE_CHECK(ice_table_pairs_find(&all->pairs, &all->plan.arena, all->plan.session, given,
                                   all->paired.compares, err));
    for (size_t i = 0; i < all->pairs.list.count; i++)
        ICE_CHECK_ALLOC(
            ICE_VEC_PUSH(&all->members, (member){.name = all->pairs.list.items[i].target}));
    ICE_CHECK(plan_members(all, given->source, context, err));
    return all->paired.compares ? ICE_OK : check_places(all, err);
}

ice_status ice_plan_each_pair(ice_plan **out, ice_session *session, const ice_table_pair *given,
                              const ice_pair_operation *operation, void *context, ice_error *err)
{
    *out = NULL;
    if (!ice_names_a_glob(given->source)) {
        /* Tried as a table first, so that one table costs no further requests. */
        ice_status rc = operation->plan(out, session, given, context, err);
        bool is_namespace = false;
        if (rc == ICE_NOT_FOUND || rc == ICE_INVALID)
            ICE_CHECK(ice_names_a_namespace(&is_namespace, session, given->source, err));
        if (!is_namespace)
            return rc;
    }
    namespace_plan *all = ice_plan_new(&kind, session);
    ICE_CHECK_ALLOC(all);
    all->paired = *operation;
    all->operation =
        (ice_table_operation){NULL, operation->will, operation->did, operation->totals};
    return ice_plan_finish(out, &all->plan, plan_pairs(all, given, context, err));
}
