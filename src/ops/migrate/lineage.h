/* Whether a copy of a table lies in the table's past, so that updating it loses nothing. */
#ifndef ICE_OPS_MIGRATE_LINEAGE_H
#define ICE_OPS_MIGRATE_LINEAGE_H

#include "format/metadata.h"

/* Records in `copy`, the JSON of a migrated table, which state of `source` it was made from. */
ICE_RESULT ice_lineage_stamp(json_object *copy, const ice_metadata *source, ice_error *err);

/* ICE_REFUSED, with the reason, unless `copy` is `source` now or at an earlier time. */
ICE_RESULT ice_lineage_check(const ice_metadata *copy, const ice_metadata *source, ice_error *err);

/* Whether `copy`, which passed that check, already has all that `update` would give it. */
bool ice_lineage_is_current(const ice_metadata *copy, const ice_metadata *update);

#endif
