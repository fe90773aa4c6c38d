/* Which of the source's fields fills each of the target's. */
#ifndef ICE_OPS_SYNC_PAIRING_H
#define ICE_OPS_SYNC_PAIRING_H

#include "column/cast.h"
#include "ops/sync/replica.h"

typedef struct ice_pair {
    const ice_field *to;
    const ice_field *from;     /* NULL if the source has none */
    struct ice_pair *children; /* one for each of `to`'s fields, if both nest alike; else NULL */
} ice_pair;

typedef struct ice_pairing {
    ice_pair root;
    ice_cast_options cast;
    bool casts;    /* some field changes its type */
    uint64_t hash; /* equal for pairings that turn a source file into the same rows */
} ice_pairing;

/* Takes the schemas and the rules from `options`. A refusal lists the fields side by side. */
ICE_RESULT ice_pairing_make(ice_pairing *out, ice_arena *arena, const ice_replica_options *options,
                            ice_error *err);

/* By the target's field id, at any depth; NULL if there is none. */
const ice_pair *ice_pair_find(const ice_pair *pair, int32_t to_id);

/* Fills `change` to give the target the fields that only `source` has, as optional ones. It stays
 * empty if there are none. */
ICE_RESULT ice_pairing_evolve(ice_change *change, const ice_metadata *target,
                              const ice_type *source, ice_error *err);

/* Shows batches of the source as batches of the target, copying only what is cast. A converter
 * serves one thread. */
typedef struct ice_converter ice_converter;

/* `columns` is a struct of some of the target's columns, or all. */
ICE_RESULT ice_converter_new(ice_converter **out, const ice_pairing *pairing,
                             const ice_type *columns, ice_error *err);

/* The struct of source columns that fill them; NULL when memory runs out. */
const ice_type *ice_pairing_inputs(ice_arena *arena, const ice_pairing *pairing,
                                   const ice_type *columns);

/* *out borrows from `batch` and the converter until the next call. */
ICE_RESULT ice_converter_run(const ice_batch **out, ice_converter *converter,
                             const ice_batch *batch, ice_error *err);
void ice_converter_free(ice_converter *converter);

#endif
