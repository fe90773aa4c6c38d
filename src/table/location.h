/* Where a table's new data files go. */
#ifndef ICE_TABLE_LOCATION_H
#define ICE_TABLE_LOCATION_H

#include "format/metadata.h"

/* The path to record, by write.data.path and write.object-storage.*; NULL without memory. */
const char *ice_data_file_location(ice_arena *arena, const ice_metadata *meta, const ice_spec *spec,
                                   const ice_value *partition, const char *name);

/* The name that such a path was made from. */
const char *ice_data_file_name(const char *path);

#endif
