#include "ops/each_table.h"

#include "base/quote.h"
#include "ops/report.h"
#include "ops/session.h"

typedef struct member {
    const char *name;
    ice_plan *plan; /* NULL once applied, or if planning failed */
    ice_status status;
    const char *failure;
} member;

typedef struct namespace_plan {
    ice_plan plan;
    const ice_table_operation *operation;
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

static void add_undo(ice_report *report, ice_report *row, const ice_report *own)
{
    ice_buf command = {0};
    ice_quote_command(&command, own->undo.items, own->undo.count);
    ice_report_text(row, "undo", ice_buf_text(&command));
    ice_report_hide(row, "undo");
    report->failed |= command.failed;
    ice_buf_clear(&command);
}

/* `own` is the table's report, or NULL. */
static void add_table(ice_report *report, const namespace_plan *all, const member *table,
                      const ice_report *own)
{
    ice_report *row = ice_report_row(report, "tables");

    ice_report_text(row, "table", table->name);
    for (const char *const *key = all->operation->totals; *key; key++) {
        ice_report_count(row, *key, ICE_NONE);
        add_to_total(report, ice_report_find(own, *key));
    }
    ice_report_text(row, "error", table->failure);
    ice_report_hide(row, "error");
    if (table->failure)
        ice_report_note(report, "%s failed: %s", table->name, table->failure);
    if (!own)
        return;
    copy_entries(row, own, true);
    if (own->undo.count)
        add_undo(report, row, own);
    for (size_t i = 0; i < own->notes.count; i++)
        ice_report_note(report, "%s: %s", table->name, own->notes.items[i]);
    if (own->found_problem)
        ice_report_set_problem(report);
}

static void start_report(ice_report *report, const namespace_plan *all)
{
    for (const char *const *key = all->operation->totals; *key; key++)
        ice_report_count(report, *key, 0);
    ice_report_list(report, "tables", 0);
}

static void summarize(ice_report *report, const namespace_plan *all, const char *verb,
                      size_t succeeded)
{
    bool is_all = succeeded == all->members.count;
    ice_report_set_summary(
        report, "%s %s%s%s in %s.", verb, is_all ? "" : ice_count_of((int64_t)succeeded, NULL).text,
        is_all ? "" : " of ", ice_count_of((int64_t)all->members.count, "table").text, all->space);
}

static void record_failure(namespace_plan *all, member *table, ice_status rc,
                           const ice_error *failure)
{
    const char *message = ice_arena_strdup(&all->plan.arena, failure->message);
    table->status = rc;
    table->failure = message ? message : "out of memory";
}

static ice_status apply(ice_plan *plan, ice_report *result, ice_error *err)
{
    namespace_plan *all = (namespace_plan *)plan;
    const member *worst = NULL;
    size_t succeeded = 0;

    plan->partly_applied = true;
    start_report(result, all);
    for (size_t i = 0; i < all->members.count; i++) {
        member *table = &all->members.items[i];
        ice_report *own = NULL;
        ice_error failure;
        ice_status rc = ice_runtime_check(plan->session->runtime, &failure);

        if (rc == ICE_OK && table->plan)
            rc = ice_plan_apply(&own, table->plan, &failure);
        if (rc != ICE_OK)
            record_failure(all, table, rc, &failure);
        add_table(result, all, table, own);
        ice_report_free(own);
        ice_plan_free(table->plan);
        table->plan = NULL;

        succeeded += !table->failure;
        if (table->failure && (!worst || table->status == ICE_UNKNOWN_OUTCOME))
            worst = table;
        if (rc == ICE_CANCELLED)
            break;
    }
    summarize(result, all, all->operation->did, succeeded);
    if (worst)
        return ice_error_set(err, worst->status, "not all of %s was done. %s: %s", all->space,
                             worst->name, worst->failure);
    return ice_report_check(result, err);
}

static void clear(ice_plan *plan)
{
    namespace_plan *all = (namespace_plan *)plan;
    for (size_t i = 0; i < all->members.count; i++)
        ice_plan_free(all->members.items[i].plan);
    ICE_VEC_CLEAR(&all->members);
}

static const ice_plan_kind kind = {sizeof(namespace_plan), apply, clear};

static ice_status plan_members(namespace_plan *all, const ice_names *names, void *context,
                               ice_error *err)
{
    ice_plan *plan = &all->plan;
    size_t planned = 0;

    start_report(plan->report, all);
    for (size_t i = 0; i < names->count; i++) {
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(&all->members, (member){.name = names->items[i]}));
        member *table = &all->members.items[i];
        ice_error failure;
        ice_status rc =
            all->operation->plan(&table->plan, plan->session, table->name, context, &failure);

        ICE_CHECK(ice_runtime_check(plan->session->runtime, err));
        if (rc == ICE_OK) {
            planned++;
            plan->needs_confirmation |= table->plan->needs_confirmation;
        } else {
            record_failure(all, table, rc, &failure);
        }
        add_table(plan->report, all, table, rc == ICE_OK ? table->plan->report : NULL);
    }
    summarize(plan->report, all, all->operation->will, planned);
    return ice_report_check(plan->report, err);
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
    all->operation = operation;
    ICE_TRY_ALLOC(all->space = ice_arena_strdup(arena, text));
    ICE_TRY(ice_session_expand_tables(&names, arena, session, text, err));
    if (names_the_table(arena, session, text, &names)) {
        rc = operation->plan(out, session, text, context, err);
        goto done;
    }
    ICE_TRY(plan_members(all, &names, context, err));
    *out = &all->plan;
    all = NULL;
done:
    ICE_VEC_CLEAR(&names);
    ice_plan_free(all ? &all->plan : NULL);
    return rc;
}
