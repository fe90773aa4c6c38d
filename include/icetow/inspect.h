/* Looking at catalogs and tables. Nothing here reads a data file or changes anything. */
#ifndef ICETOW_INSPECT_H
#define ICETOW_INSPECT_H

#include "icetow/report.h"
#include "icetow/rows.h"

/* The catalogs, the default one first, if `name` is NULL; otherwise what a catalog or namespace
 * holds. Rows have a full `name` and a `kind`: catalog, namespace or table. */
ICE_API ICE_MUST_CHECK ice_status ice_list(ice_rows **out, ice_session *session, const char *name,
                                           bool recursive, ice_error *err);

typedef struct ice_inspect_options {
    const char *table;
    ice_at at;
    const char *where; /* for files and partitions: only the files that may hold such rows */
} ice_inspect_options;

/* The layout, the snapshot's totals, refs and properties. */
ICE_API ICE_MUST_CHECK ice_status ice_describe(ice_report **out, ice_session *session,
                                               const ice_inspect_options *options, ice_error *err);

/* Short listings, in which snapshot ids are strings. */
typedef enum ice_listing {
    ICE_LISTING_SNAPSHOTS,
    ICE_LISTING_HISTORY,
    ICE_LISTING_PARTITIONS,
    ICE_LISTING_FILES,
} ice_listing;

ICE_API ICE_MUST_CHECK ice_status ice_inspect(ice_rows **out, ice_session *session,
                                              ice_listing listing,
                                              const ice_inspect_options *options, ice_error *err);

/* A metadata table with Spark's columns: snapshots, history, refs, metadata_log_entries,
 * manifests, partitions, files, data_files or delete_files. */
ICE_API ICE_MUST_CHECK ice_status ice_inspect_metadata(ice_rows **out, ice_session *session,
                                                       const char *name,
                                                       const ice_inspect_options *options,
                                                       ice_error *err);

#endif
