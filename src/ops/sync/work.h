/* What planning a replica hands to writing it. */
#ifndef ICE_OPS_SYNC_WORK_H
#define ICE_OPS_SYNC_WORK_H

#include <pthread.h>

#include "ops/sync/route.h"
#include "ops/sync/rows.h"
#include "transfer/transfer.h"

/* A new file's name starts with a hash of what it was made from. That record outlives expiry and
 * the rewriting of manifests, and ends with the file. */
enum {
    ICE_ORIGIN_DIGITS = 32
};

/* One file to copy or relabel, or those of one source partition to rewrite. */
typedef struct ice_work {
    ice_route route;
    ICE_VEC(ice_file_task) tasks;
    int64_t rows;
    ice_uint128 origin;
    bool has_stale_size;
    ice_transfer_source kept; /* the file as planning opened it, if that was worth keeping */
} ice_work;

struct ice_replica {
    ice_replica_options options;
    ice_pairing pairing;
    ice_scan_plan scan;
    ice_census census;
    json_object *name_mapping;
    ICE_VEC(ice_work) work;
    pthread_mutex_t lock; /* guards the rest while files are written */
    ice_files *added;
    ice_arena arena;
};

/* Opens and checks a source file. */
ICE_RESULT ice_replica_open(ice_transfer_source *out, const ice_replica *replica,
                            const ice_data_file *file, ice_error *err);

/* Hands over work->kept, which may be empty, for the caller to close. */
ice_transfer_source ice_work_take_kept(ice_work *work);

#endif
