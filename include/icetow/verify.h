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
} ice_verify_options;

/* Reads every matching row of both. A difference is no error: ice_report_found_problem() tells. The
 * report has `equal`, `rows_a`, `rows_b`, `groups`, and the lists `different_columns` and
 * `different_groups`. */
ICE_API ICE_MUST_CHECK ice_status ice_verify(ice_report **out, ice_session *session,
                                             const ice_verify_options *options, ice_error *err);

#endif
