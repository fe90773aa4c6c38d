/* Partitions as text. Nothing parses these names: manifests hold the values. */
#ifndef ICE_COLUMN_PARTITION_PATH_H
#define ICE_COLUMN_PARTITION_PATH_H

#include "format/spec.h"

/* Appends dt=2026-08-18/host=a for people, or percent-encoded as folder names if `escape`. */
void ice_partition_path(ice_buf *out, const ice_spec *spec, const ice_value *partition,
                        bool escape);

#endif
