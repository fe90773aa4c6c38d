/* Time zones, from the system's tz database or a fixed offset. Every call is thread safe, and none
 * touches the process's own zone. A NULL zone is UTC. */
#ifndef ICE_BASE_ZONE_H
#define ICE_BASE_ZONE_H

#include "base/buf.h"

typedef struct ice_zone ice_zone;

/* Finds Asia/Seoul, UTC, Z, +09:00, GMT-8 and so on; ICE_INVALID if there is no such zone. A NULL
 * name is the system's zone. Zones are cached and last as long as the process. */
ICE_RESULT ice_zone_find(const ice_zone **out, const char *name, ice_error *err);
const char *ice_zone_name(const ice_zone *zone);

/* Seconds east of UTC, from a name that is a fixed offset of up to 18 hours. */
bool ice_zone_parse_offset(int32_t *out, ice_slice text);

/* Seconds east of UTC at an instant, given in seconds since 1970. */
int32_t ice_zone_offset(const ice_zone *zone, int64_t utc_seconds);

/* What to take from a wall clock's reading to get an instant. As in Java, a time that occurs twice
 * is the earlier one, and a skipped time moves later by the length of the gap. */
int32_t ice_zone_local_offset(const ice_zone *zone, int64_t local_seconds);

/* The same for timestamps with `per_second` ticks a second; false on overflow. */
bool ice_zone_to_local(int64_t *out, const ice_zone *zone, int64_t utc, int64_t per_second);
bool ice_zone_to_utc(int64_t *out, const ice_zone *zone, int64_t local, int64_t per_second);

#endif
