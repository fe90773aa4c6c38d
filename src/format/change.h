/* A change to table metadata, as the REST protocol spells it: requirements and updates. A REST
 * server applies them itself; for other catalogs ice_change_apply() does. */
#ifndef ICE_FORMAT_CHANGE_H
#define ICE_FORMAT_CHANGE_H

#include "format/metadata.h"

/* Starts as {0}. */
typedef struct ice_change {
    json_object *requirements; /* arrays, NULL while empty */
    json_object *updates;
} ice_change;

/* Append {"type": type} or {"action": action} and lend it to be filled; NULL without memory. */
json_object *ice_change_require(ice_change *change, const char *type);
json_object *ice_change_update(ice_change *change, const char *action);

/* Common pieces; false when memory runs out. */

/* Requires the ref to be as it is in `base`, or absent as it is there. */
bool ice_change_require_ref(ice_change *change, const ice_metadata *base, const char *name);
bool ice_change_set_ref(ice_change *change, const ice_ref *ref);

/* Requires the branch unmoved and moves it, keeping its retention settings. */
bool ice_change_move_branch(ice_change *change, const ice_metadata *base, const char *name,
                            int64_t snapshot_id);

/* Makes the struct `root` the current schema, as a new one, if no other writer changes it first. */
bool ice_change_set_schema(ice_change *change, const ice_metadata *base, const ice_type *root);

/* Appends `more`'s requirements and updates, sharing them. */
bool ice_change_extend(ice_change *change, const ice_change *more);

/* The time to stamp on a change to `base`, which may be NULL: now, but always after its last. */
int64_t ice_metadata_next_time(const ice_metadata *base);

/* Checks the requirements (ICE_CONFLICT) and applies the updates to a copy of `base`, logging
 * `base_location`. `base` is NULL for a new table, which needs assert-create. */
ICE_RESULT ice_change_apply(ice_metadata **out, const ice_metadata *base, const char *base_location,
                            const ice_change *change, ice_error *err);

void ice_change_clear(ice_change *change);

#endif
