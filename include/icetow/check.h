/* Looking for damage in a table. Nothing is changed. */
#ifndef ICETOW_CHECK_H
#define ICETOW_CHECK_H

#include "icetow/report.h"

typedef struct ice_check_options {
    const char *table; /* a name or a path; or a namespace, for each of its tables */
    bool deep;         /* also decode every page of every Parquet file */
} ice_check_options;

/* Damage is no failure: ice_report_found_problem() tells of it, and advice is in the notes. The
 * report has the counts files_checked, bytes_checked and files_damaged, the lists damage (problem,
 * needed_by, location, detail) and damaged_partitions (partition, files), and restore_where, a
 * predicate that covers those partitions. A namespace's has the list `tables`.
 *
 * The caller frees *out, which is set after a failure too if other tables were checked. */
ICE_API ICE_MUST_CHECK ice_status ice_check(ice_report **out, ice_session *session,
                                            const ice_check_options *options, ice_error *err);

#endif
