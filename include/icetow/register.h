/* Adding a table's existing files to a catalog, or pointing a table at another metadata file. */
#ifndef ICETOW_REGISTER_H
#define ICETOW_REGISTER_H

#include "icetow/plan.h"

typedef struct ice_register_options {
    const char *table;
    const char *metadata; /* the path or URI of a metadata file, or of a table's folder */
    /* Repoint an existing table to a later or earlier state of itself, or away from a metadata
     * file that is missing or damaged. */
    bool replace;
    /* Another table owns the files. Registers a copy of the metadata with gc.enabled=false. */
    bool shared;
} ice_register_options;

/* ICE_REFUSED for metadata that lies away from its recorded location, and for a location that
 * another table of the catalog has. The report has metadata_file, snapshot_id, rows and
 * data_files, the last two from the snapshot's summary. */
ICE_API ICE_MUST_CHECK ice_status ice_register_plan(ice_plan **out, ice_session *session,
                                                    const ice_register_options *options,
                                                    ice_error *err);

#endif
