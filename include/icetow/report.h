/* What an operation would do, did or found: a summary for people and named values for programs.
 * Keys are those of the JSON form. Getters lend, and accept a NULL report. */
#ifndef ICETOW_REPORT_H
#define ICETOW_REPORT_H

#include "icetow/session.h"

typedef struct ice_report ice_report;

/* A sentence or two, or NULL. */
ICE_API const char *ice_report_summary(const ice_report *report);

/* A count, size, id, time in milliseconds or flag; `fallback` if there is none under `key`. */
ICE_API int64_t ice_report_get_int(const ice_report *report, const char *key, int64_t fallback);

/* Text, or an id in decimal; NULL if there is none under `key`. */
ICE_API const char *ice_report_get_text(const ice_report *report, const char *key);

/* The rows of a list. Each is a report too. */
ICE_API size_t ice_report_row_count(const ice_report *report, const char *key);
ICE_API const ice_report *ice_report_get_row(const ice_report *report, const char *key,
                                             size_t index);

/* Advice and remarks, in the order they were made. */
ICE_API ice_strings ice_report_notes(const ice_report *report);

/* The words of the command that undoes the operation; none if there is no such command. */
ICE_API ice_strings ice_report_undo(const ice_report *report);

/* Whether the operation ran to its end and found a difference or damage. */
ICE_API bool ice_report_found_problem(const ice_report *report);

typedef struct ice_report_style {
    bool json;              /* one object; otherwise lines that are safe to show on a terminal */
    ice_strings undo_flags; /* added to the undo command, such as those that name the catalog */
} ice_report_style;

/* `style` may be NULL. The caller frees *out with free(). */
ICE_API ICE_MUST_CHECK ice_status ice_report_render(char **out, const ice_report *report,
                                                    const ice_report_style *style, ice_error *err);

ICE_API void ice_report_free(ice_report *report);

#endif
