/* Lines up two schemas by name, so that their rows can be compared. */
#ifndef ICE_OPS_READ_ALIGN_H
#define ICE_OPS_READ_ALIGN_H

#include "format/type.h"
#include "ops/report.h"

/* The primitive type in which values of both can be compared without loss, or NULL. Times with and
 * without a zone have one only if a zone was set. */
const ice_type *ice_common_type(const ice_type *a, const ice_type *b, bool zone_is_set);

/* Gives each side's shape for ice_hasher_new(): the fields that both have, in A's order and common
 * types. The rest go in the report's `different_columns`, and lesser differences in its notes. */
ICE_RESULT ice_align_schemas(const ice_type *shapes[2], ice_report *report, ice_arena *arena,
                             const ice_type *const schemas[2], bool zone_is_set, ice_error *err);

#endif
