/* Keeps the tables of one namespace run from being written into each other's sources. */
#ifndef ICE_OPS_PAIR_PLACES_H
#define ICE_OPS_PAIR_PLACES_H

#include "base/vec.h"
#include "ops/plan.h"

/* Starts as {0} with `arena` set. The caller clears `sources`. */
typedef struct ice_pair_places {
    ice_arena *arena;
    ice_names sources;
    bool is_sorted;
} ice_pair_places;

/* `plan` is NULL if planning failed; the table is then looked up. */
ICE_RESULT ice_pair_places_add_source(ice_pair_places *places, ice_session *session,
                                      const char *table, const ice_plan *plan, ice_error *err);

/* Once all sources are added: ICE_REFUSED if the plan for `table` writes into one. */
ICE_RESULT ice_pair_places_check(ice_pair_places *places, const char *table, const ice_plan *plan,
                                 ice_error *err);

#endif
