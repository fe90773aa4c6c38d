/* Reading a table's rows, and counting them. */
#ifndef ICETOW_SCAN_H
#define ICETOW_SCAN_H

#include "icetow/rows.h"

typedef struct ice_scan_request {
    const char *table; /* a name; or the path of a table, a metadata file or a Parquet file */
    ice_at at;
    const char *where;   /* a Spark SQL predicate, or NULL */
    const char *columns; /* names or expressions with commas between them; NULL for all */
    bool has_limit;
    int64_t limit;
} ice_scan_request;

/* Plans the read; files are opened as the rows are taken. */
ICE_API ICE_MUST_CHECK ice_status ice_scan(ice_rows **out, ice_session *session,
                                           const ice_scan_request *request, ice_error *err);

typedef struct ice_count_request {
    const char *table; /* as for a scan */
    ice_at at;
    const char *where;
} ice_count_request;

/* Opens only the files whose rows the manifests cannot count exactly. */
ICE_API ICE_MUST_CHECK ice_status ice_count(int64_t *out, ice_session *session,
                                            const ice_count_request *request, ice_error *err);

/* `by` is names or expressions with commas between them. The rows are those and `count`, in order;
 * a NULL `by` gives one row. */
ICE_API ICE_MUST_CHECK ice_status ice_count_by(ice_rows **out, ice_session *session,
                                               const ice_count_request *request, const char *by,
                                               ice_error *err);

#endif
