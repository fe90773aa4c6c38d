/* Whether a source file's pages read the same in the target, and under which labels. */
#ifndef ICE_OPS_SYNC_ROUTE_H
#define ICE_OPS_SYNC_ROUTE_H

#include "files/parquet/file.h"
#include "ops/sync/pairing.h"

/* Starts as {0}. */
typedef struct ice_routing {
    ice_route route; /* Copy, Relabel or Rewrite */
    ICE_VEC(ice_parquet_label) labels;
    ice_arena arena;
} ice_routing;

/* For a file whose rows all travel, to one partition of `spec`. */
ICE_RESULT ice_route_file(ice_routing *out, const ice_pairing *pairing, const ice_spec *spec,
                          const ice_data_file *file, const ice_parquet_file *parquet,
                          ice_error *err);
void ice_routing_clear(ice_routing *routing);

#endif
