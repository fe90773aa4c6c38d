/* Comparing two tables by their rows. */
#ifndef ICETOW_VERIFY_H
#define ICETOW_VERIFY_H

#include "icetow/report.h"

typedef struct ice_verify_options {
    const char *a; /* names, or paths of tables or Parquet files */
    const char *b;
    ice_at at;         /* in `a`; `b` is read as it is now */
    const char *where; /* a Spark SQL predicate for both, or NULL */
    const char *by;    /* names or expressions with commas between them; NULL for a's partitions */
    bool history;      /* compare every retained snapshot, branch and tag */
} ice_verify_options;

/* Reads every matching row of both. A difference is no error: ice_report_found_problem() tells. The
 * report has `equal`, `rows_a`, `rows_b`, `groups`, and the lists `different_columns` and
 * `different_groups`; with `history`, it has `snapshots`, `different_snapshots` and
 * `different_refs` in place of the groups. If `a` is a namespace or a glob, `b` is a namespace, and
 * each table's report is a row of `tables`; one that can't be compared counts as a difference. */
ICE_API ICE_MUST_CHECK ice_status ice_verify(ice_report **out, ice_session *session,
                                             const ice_verify_options *options, ice_error *err);

#endif
