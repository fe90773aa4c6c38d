/* From a namespace or glob and a target namespace, to pairs of tables. */
#ifndef ICE_OPS_TABLE_PAIRS_H
#define ICE_OPS_TABLE_PAIRS_H

#include "base/vec.h"
#include "ops/each_table.h"

/* Starts as {0}. Strings are in the arena that it was filled with. */
typedef struct ice_table_pairs {
    ICE_VEC(ice_table_pair) list;
    const char *target_space; /* its full name */
    ice_names unpaired;       /* the target's other tables, if they were asked for */
} ice_table_pairs;

/* Whether a name has *, ? or [ outside backticks. */
bool ice_names_a_glob(const char *text);

/* Whether a name is that of a namespace, and of no table. If not, `err` stays as it was. */
ICE_RESULT ice_names_a_namespace(bool *out, ice_session *session, const char *text, ice_error *err);

/* No table at all is ICE_NOT_FOUND. Clear `out` after a failure too. */
ICE_RESULT ice_table_pairs_find(ice_table_pairs *out, ice_arena *arena, ice_session *session,
                                const ice_table_pair *given, bool with_unpaired, ice_error *err);
void ice_table_pairs_clear(ice_table_pairs *pairs);

#endif
