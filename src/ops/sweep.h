/* Deleting files that a table no longer needs. A plan lists them; when it is applied, the table is
 * loaded and walked again, and only those that are still unneeded and its own go. */
#ifndef ICE_OPS_SWEEP_H
#define ICE_OPS_SWEEP_H

#include "ops/report.h"
#include "table/reach.h"

typedef enum ice_sweep_fate {
    ICE_SWEEP_DELETE, /* planned, or done */
    ICE_SWEEP_SPARED,
    ICE_SWEEP_FAILED,
} ice_sweep_fate;

typedef struct ice_sweep_file {
    const char *uri;
    int64_t size;
    int64_t modified_ms; /* of a file that a listing found */
    ice_file_kind kind;  /* of a file that a walk found */
    ice_sweep_fate fate;
} ice_sweep_file;

/* Starts as {0}, and owns the table. */
typedef struct ice_sweep {
    ice_table *table;
    ice_reach needed;
    ICE_VEC(ice_sweep_file) files;
} ice_sweep;

/* ICE_REFUSED if gc.enabled is false, or the table is a copy that names its original's files. */
ICE_RESULT ice_sweep_check_allowed(const ice_table *table, ice_error *err);

/* Loads the table again, adds what it now reaches to `needed`, and spares any file with the name
 * of one that is newly reached. After a failure nothing may be deleted. */
ICE_RESULT ice_sweep_reload(ice_sweep *sweep, ice_error *err);

/* Reloads and deletes. Each file that should have gone and has not is marked as failed. */
ICE_RESULT ice_sweep_run(ice_sweep *sweep, ice_error *err);

/* Adds files_deleted, bytes_deleted, files_failed and failed_deletes. */
void ice_sweep_report(ice_report *report, const ice_sweep *sweep);

void ice_sweep_clear(ice_sweep *sweep);

#endif
