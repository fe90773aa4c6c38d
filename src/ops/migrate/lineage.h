/* Whether a copy of a table lies in the table's past, so that updating it loses nothing. */
#ifndef ICE_OPS_MIGRATE_LINEAGE_H
#define ICE_OPS_MIGRATE_LINEAGE_H

#include "format/metadata.h"

/* Of the properties that say how a copy was made. */
#define ICE_LINEAGE_PREFIX "icetow.migrated-"

/* Records in `copy`, the JSON of a migrated table, the source's location and last-updated-ms. */
ICE_RESULT ice_lineage_stamp(json_object *copy, const char *location, int64_t time_ms,
                             ice_error *err);

/* Whether it was once migrated from the source's location, and whether nothing changed it since. */
bool ice_lineage_was_made_from(const ice_metadata *copy, const ice_metadata *source);
bool ice_lineage_is_untouched(const ice_metadata *copy);

/* ICE_REFUSED, with the reason, unless `copy` is `source` now or at an earlier time. */
ICE_RESULT ice_lineage_check(const ice_metadata *copy, const ice_metadata *source, ice_error *err);

/* Whether `copy`, which passed that check, already has all that `update` would give it. */
bool ice_lineage_is_current(const ice_metadata *copy, const ice_metadata *update);

#endif
