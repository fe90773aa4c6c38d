/* Moving a table, with its history, to another place and catalog. */
#ifndef ICETOW_MIGRATE_H
#define ICETOW_MIGRATE_H

#include "icetow/plan.h"

typedef struct ice_migrate_options {
    const char *source;   /* a table's name, or the path of its folder or metadata file */
    const char *target;   /* a name that is free, or an earlier copy to bring up to date */
    const char *location; /* the target's; else where it is, or where its catalog puts tables */
    ice_strings maps;     /* OLD=NEW, for files outside the source's location */
    bool current_only;    /* leave out every other snapshot, and all tags and branches */
} ice_migrate_options;

/* The source is never written to. A target with commits of its own is ICE_REFUSED. Applying
 * changes the target in one step at the end; after any failure, a new plan goes on from the files
 * that are there. */
ICE_API ICE_MUST_CHECK ice_status ice_migrate_plan(ice_plan **out, ice_session *session,
                                                   const ice_migrate_options *options,
                                                   ice_error *err);

#endif
