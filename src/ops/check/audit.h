/* What the parts of one table's check share. */
#ifndef ICE_OPS_CHECK_AUDIT_H
#define ICE_OPS_CHECK_AUDIT_H

#include <pthread.h>

#include "ops/report.h"
#include "table/reach.h"
#include "table/read_file.h"

#define ICE_WRONG_SIZE "wrong size"

typedef struct ice_damage {
    const char *problem; /* a literal, such as "missing" */
    const char *uri;
    const char *detail; /* or NULL */
    const ice_reached *file;
    bool is_current; /* the current snapshot needs the file */
} ice_damage;

typedef struct ice_audit {
    const ice_table *table;
    bool deep;
    ice_file_opener opener;
    ice_reach reach;
    size_t current_count; /* the current snapshot's files come first in `reach` */
    pthread_mutex_t lock; /* guards the rest */
    ice_map damage;       /* from a file's key in `reach` to its first ice_damage */
    int64_t files_checked;
    int64_t bytes_checked;
    int64_t files_not_decoded;
    ice_arena arena;
} ice_audit;

/* Records damage to the reached file with this recorded path. Thread safe. */
ICE_RESULT ice_audit_damage(ice_audit *audit, const char *path, const char *problem,
                            const char *detail, ice_error *err);

/* Records `failure` as damage if that is what it shows, and otherwise passes it on. */
ICE_RESULT ice_audit_failure(ice_audit *audit, const char *path, ice_status rc,
                             const ice_error *failure, ice_error *err);

/* Looks for each reached file, compares its size and, if `deep`, decodes it. */
ICE_RESULT ice_audit_files(ice_audit *audit, ice_error *err);

/* Goes through the current snapshot's manifest entries, and adds advice to `report`. */
ICE_RESULT ice_audit_entries(ice_audit *audit, ice_report *report, ice_error *err);

/* A note that ends with `icetow VERB TABLE`, and then `after`. */
void ice_audit_advise(ice_report *report, const ice_audit *audit, const char *reason,
                      const char *verb, const char *after);

#endif
