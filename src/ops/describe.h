/* A table's layout and snapshots in a report. */
#ifndef ICE_OPS_DESCRIBE_H
#define ICE_OPS_DESCRIBE_H

#include "format/metadata.h"
#include "ops/report.h"

/* Adds the location, format version, partitioning, sort order and the columns of `schema`. */
ICE_RESULT ice_report_layout(ice_report *report, const ice_metadata *meta, const ice_schema *schema,
                             ice_error *err);

/* Adds the id, time and claimed totals of a snapshot, or of an empty table if it is NULL. */
void ice_report_snapshot(ice_report *report, const ice_snapshot *snapshot);

/* Adds a row with the snapshot's id, time and operation to the list under `key`. */
void ice_report_commit(ice_report *report, const char *key, const ice_snapshot *snapshot);

/* A count from the snapshot's summary, which is its writer's claim; ICE_NONE if there is none. */
int64_t ice_snapshot_claim(const ice_snapshot *snapshot, const char *key);

#endif
