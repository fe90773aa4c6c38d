/* Deleting old files in a table's location that its metadata does not name. */
#ifndef ICETOW_ORPHANS_H
#define ICETOW_ORPHANS_H

#include "icetow/plan.h"

typedef struct ice_orphans_options {
    const char *table;      /* or a namespace, for each of its tables */
    const char *older_than; /* an age of 24h or more, or such a time; NULL for 3d */
    const char *location;   /* one of the table's own folders; NULL for its location */
    /* Spellings of one store, each as NAME=NAME or NAME,NAME=NAME. s3, s3a and s3n always are. */
    ice_strings equal_schemes;
    ice_strings equal_authorities;
    bool keep_ambiguous; /* keep a file that only such a spelling could settle, and go on */
} ice_orphans_options;

/* Planning is ICE_REFUSED when it can't be sure that the files are this table's alone. If some
 * deletes fail, the result is still set.
 *
 * Both reports have the counts files_listed, files_deleted, bytes_deleted, files_failed,
 * files_too_young and uploads_aborted, and the lists orphans (location, size, modified_at) and
 * failed_deletes (location). A namespace's has the list `tables`. */
ICE_API ICE_MUST_CHECK ice_status ice_orphans_plan(ice_plan **out, ice_session *session,
                                                   const ice_orphans_options *options,
                                                   ice_error *err);

#endif
