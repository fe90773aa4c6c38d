/* Building a report. Adding never fails on the spot: a failed allocation is remembered, so a run
 * of calls needs one ice_report_check(). Every call accepts a NULL report, as a failed one.
 * Keys are snake_case literals, shown to people with spaces; setting a key again replaces its
 * value in place. Text is copied. One thread at a time. */
#ifndef ICE_OPS_REPORT_H
#define ICE_OPS_REPORT_H

#include "base/arena.h"
#include "base/vec.h"
#include "icetow/report.h"

/* NULL when memory runs out. */
ice_report *ice_report_new(void);
ICE_RESULT ice_report_check(const ice_report *report, ice_error *err);

/* Takes the status of a description that was made after a commit. Its failure spoils the report,
 * and not the operation: a caller that took the change for undone would repeat it. */
void ice_report_after_commit(ice_report *report, ice_status described);

/* The first line, a whole sentence: "Restored 1,204 rows of db.events." */
void ice_report_set_summary(ice_report *report, const char *format, ...) ICE_PRINTF(2, 3);

/* A negative count, size or time is unknown: null in JSON, and left out for people. */
void ice_report_count(ice_report *report, const char *key, int64_t count);
void ice_report_bytes(ice_report *report, const char *key, int64_t bytes);
void ice_report_time(ice_report *report, const char *key, int64_t millis);
void ice_report_flag(ice_report *report, const char *key, bool value);

/* A string in JSON, since a double would round it. ICE_NONE is unknown. */
void ice_report_id(ice_report *report, const char *key, int64_t id);

/* NULL is unknown. */
void ice_report_text(ice_report *report, const char *key, const char *text);
void ice_report_printf(ice_report *report, const char *key, const char *format, ...)
    ICE_PRINTF(3, 4);

/* Appends a row to the list under `key` and lends it to be filled with the calls above. People see
 * a table with the first row's keys as columns, so give every row the same keys. */
ice_report *ice_report_row(ice_report *report, const char *key);

/* Makes the list exist, so that JSON has it even without rows. People see at most `shown` rows
 * and how many more there are; 0, as for lists never declared, shows all. */
void ice_report_list(ice_report *report, const char *key, size_t shown);

/* Keeps a value or list for programs, and out of the text for people. Call it after setting. */
void ice_report_hide(ice_report *report, const char *key);

/* A sentence of advice or warning. */
void ice_report_note(ice_report *report, const char *format, ...) ICE_PRINTF(2, 3);

/* Appends one word, unquoted, to the undo command, which starts with "icetow" by itself. */
void ice_report_undo_word(ice_report *report, const char *format, ...) ICE_PRINTF(2, 3);

/* Sets the undo command to `rollback TABLE --snapshot PREVIOUS --if-current CURRENT`. */
void ice_report_undo_rollback(ice_report *report, const char *table, int64_t previous_id,
                              int64_t current_id);

/* The operation found a difference or damage, and the command exits with 1. */
void ice_report_set_problem(ice_report *report);

/* For summaries: ice_count_of(1204, "row").text is "1,204 rows". `noun` may be NULL. */
typedef struct ice_count_text {
    char text[80];
} ice_count_text;
ice_count_text ice_count_of(int64_t count, const char *noun);

/* 2026-08-18T09:30:00.000Z */
typedef struct ice_time_text {
    char text[48];
} ice_time_text;
ice_time_text ice_time_of(int64_t millis);

/* The rest is for rendering. */

typedef enum ice_report_kind {
    ICE_REPORT_UNKNOWN,
    ICE_REPORT_COUNT,
    ICE_REPORT_BYTES,
    ICE_REPORT_TIME,
    ICE_REPORT_FLAG,
    ICE_REPORT_ID,
    ICE_REPORT_TEXT,
    ICE_REPORT_LIST,
} ice_report_kind;

typedef struct ice_report_entry {
    const char *key;
    ice_report_kind kind;
    bool hidden;
    int64_t number; /* of a list, how many rows to show */
    const char *text;
    ICE_VEC(ice_report *) rows;
} ice_report_entry;

struct ice_report {
    ice_report *root; /* itself, except in a row; the fields after `entries` are the root's */
    ICE_VEC(ice_report_entry) entries;
    const char *summary;
    ice_names notes;
    ice_names undo;
    bool found_problem;
    bool failed;
    ice_arena arena;
};

ice_report_entry *ice_report_find(const ice_report *report, const char *key);

#endif
