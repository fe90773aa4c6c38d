#include "ops/report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/calendar.h"

ice_report *ice_report_new(void)
{
    ice_report *report = calloc(1, sizeof(*report));
    if (report)
        report->root = report;
    return report;
}

static void clear_entries(ice_report *report)
{
    for (size_t i = 0; i < report->entries.count; i++) {
        ice_report_entry *entry = &report->entries.items[i];
        for (size_t row = 0; row < entry->rows.count; row++)
            clear_entries(entry->rows.items[row]);
        ICE_VEC_CLEAR(&entry->rows);
    }
    ICE_VEC_CLEAR(&report->entries);
}

void ice_report_free(ice_report *report)
{
    if (!report)
        return;
    clear_entries(report);
    ICE_VEC_CLEAR(&report->notes);
    ICE_VEC_CLEAR(&report->undo);
    ice_arena_clear(&report->arena);
    free(report);
}

ice_status ice_report_check(const ice_report *report, ice_error *err)
{
    return !report || report->root->failed ? ice_error_no_memory(err) : ICE_OK;
}

void ice_report_after_commit(ice_report *report, ice_status described)
{
    report->root->failed |= described != ICE_OK;
}

ice_report_entry *ice_report_find(const ice_report *report, const char *key)
{
    for (size_t i = 0; report && i < report->entries.count; i++) {
        if (strcmp(report->entries.items[i].key, key) == 0)
            return &report->entries.items[i];
    }
    return NULL;
}

static ice_report_entry *set_entry(ice_report *report, const char *key, ice_report_kind kind)
{
    if (!report)
        return NULL;
    ice_report_entry *entry = ice_report_find(report, key);
    if (!entry) {
        if (!ICE_VEC_PUSH(&report->entries, (ice_report_entry){.key = key})) {
            report->root->failed = true;
            return NULL;
        }
        entry = &report->entries.items[report->entries.count - 1];
    }
    entry->kind = kind;
    entry->text = NULL;
    return entry;
}

static const char *keep_text(ice_report *report, const char *text)
{
    const char *copy = text ? ice_arena_strdup(&report->root->arena, text) : NULL;
    if (!copy)
        report->root->failed = true;
    return copy;
}

ICE_PRINTF(2, 0)
static const char *keep_formatted(ice_report *report, const char *format, va_list args)
{
    char *text;
    if (!report)
        return NULL;
    if (vasprintf(&text, format, args) < 0)
        text = NULL;
    const char *copy = keep_text(report, text);
    free(text);
    return copy;
}

static void set_number(ice_report *report, const char *key, ice_report_kind kind, int64_t number)
{
    ice_report_entry *entry = set_entry(report, key, number < 0 ? ICE_REPORT_UNKNOWN : kind);
    if (entry)
        entry->number = number;
}

void ice_report_count(ice_report *report, const char *key, int64_t count)
{
    set_number(report, key, ICE_REPORT_COUNT, count);
}

void ice_report_bytes(ice_report *report, const char *key, int64_t bytes)
{
    set_number(report, key, ICE_REPORT_BYTES, bytes);
}

void ice_report_time(ice_report *report, const char *key, int64_t millis)
{
    set_number(report, key, ICE_REPORT_TIME, millis);
}

void ice_report_flag(ice_report *report, const char *key, bool value)
{
    set_number(report, key, ICE_REPORT_FLAG, value);
}

void ice_report_id(ice_report *report, const char *key, int64_t id)
{
    /* Some writers make negative ids, so only -1 means none. */
    ice_report_entry *entry = set_entry(report, key, id == -1 ? ICE_REPORT_UNKNOWN : ICE_REPORT_ID);
    char text[24];
    if (!entry || id == -1)
        return;
    snprintf(text, sizeof(text), "%" PRId64, id);
    entry->number = id;
    entry->text = keep_text(report, text);
}

void ice_report_text(ice_report *report, const char *key, const char *text)
{
    ice_report_entry *entry = set_entry(report, key, text ? ICE_REPORT_TEXT : ICE_REPORT_UNKNOWN);
    if (entry && text)
        entry->text = keep_text(report, text);
}

void ice_report_printf(ice_report *report, const char *key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = keep_formatted(report, format, args);
    va_end(args);
    ice_report_entry *entry = set_entry(report, key, ICE_REPORT_TEXT);
    if (entry)
        entry->text = text;
}

void ice_report_list(ice_report *report, const char *key, size_t shown)
{
    set_number(report, key, ICE_REPORT_LIST, (int64_t)shown);
}

ice_report *ice_report_row(ice_report *report, const char *key)
{
    ice_report_entry *list = set_entry(report, key, ICE_REPORT_LIST);
    if (!list)
        return NULL;
    ice_report *row = ICE_ARENA_NEW(&report->root->arena, ice_report, 1);
    if (!row || !ICE_VEC_PUSH(&list->rows, row)) {
        report->root->failed = true;
        return NULL;
    }
    row->root = report->root;
    return row;
}

void ice_report_hide(ice_report *report, const char *key)
{
    ice_report_entry *entry = ice_report_find(report, key);
    if (entry)
        entry->hidden = true;
}

void ice_report_set_summary(ice_report *report, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = keep_formatted(report, format, args);
    va_end(args);
    if (text)
        report->root->summary = text;
}

void ice_report_note(ice_report *report, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = keep_formatted(report, format, args);
    va_end(args);
    if (text && !ICE_VEC_PUSH(&report->root->notes, text))
        report->root->failed = true;
}

void ice_report_undo_word(ice_report *report, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *word = keep_formatted(report, format, args);
    va_end(args);
    if (!word)
        return;
    ice_names *undo = &report->root->undo;
    if ((undo->count == 0 && !ICE_VEC_PUSH(undo, "icetow")) || !ICE_VEC_PUSH(undo, word))
        report->root->failed = true;
}

void ice_report_undo_rollback(ice_report *report, const char *table, int64_t previous_id,
                              int64_t current_id)
{
    if (!report)
        return;
    report->root->undo.count = 0;
    ice_report_undo_word(report, "rollback");
    ice_report_undo_word(report, "%s", table);
    ice_report_undo_word(report, "--snapshot");
    ice_report_undo_word(report, "%" PRId64, previous_id);
    ice_report_undo_word(report, "--if-current");
    ice_report_undo_word(report, "%" PRId64, current_id);
}

void ice_report_set_problem(ice_report *report)
{
    if (report)
        report->root->found_problem = true;
}

ice_count_text ice_count_of(int64_t count, const char *noun)
{
    ice_count_text out = {0};
    char digits[24];
    size_t at = 0;
    int len = snprintf(digits, sizeof(digits), "%" PRId64, count);

    for (int i = 0; i < len; i++) {
        if (i > 0 && digits[i - 1] != '-' && (len - i) % 3 == 0)
            out.text[at++] = ',';
        out.text[at++] = digits[i];
    }
    if (noun)
        snprintf(out.text + at, sizeof(out.text) - at, " %s%s", noun, count == 1 ? "" : "s");
    return out;
}

ice_time_text ice_time_of(int64_t millis)
{
    ice_time_text out;
    ice_date date = ice_date_from_days(ice_floor_div(millis, ICE_MILLIS_PER_DAY));
    int of_day = (int)ice_floor_mod(millis, ICE_MILLIS_PER_DAY);

    snprintf(out.text, sizeof(out.text), "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", date.year,
             (uint8_t)date.month, (uint8_t)date.day, of_day / 3600000, of_day / 60000 % 60,
             of_day / 1000 % 60, of_day % 1000);
    return out;
}
