/* Encoding the rows of many partitions within the row writer's memory. */
#ifndef ICE_TABLE_WRITE_LANES_H
#define ICE_TABLE_WRITE_LANES_H

#include "table/write_files.h"
#include "table/write_split.h"

typedef struct ice_lanes ice_lanes;

/* Borrows everything. The options have their defaults filled in. NULL when memory runs out. */
ice_lanes *ice_lanes_new(const ice_write_options *options, const ice_type *schema,
                         const ice_parquet_format *format, ice_file_set *files);
void ice_lanes_free(ice_lanes *self);

/* These three are thread safe. `crew` is the calling thread's. After a failure, call
 * ice_lanes_stop(), so that no other thread waits for ever. */
ICE_RESULT ice_lanes_add(ice_lanes *self, ice_parquet_crew *crew, const ice_batch *batch,
                         const ice_splitter *split, ice_error *err);
ICE_RESULT ice_lanes_join(ice_lanes *self, const ice_parquet_file *file,
                          const ice_data_file *recorded, ice_error *err);
void ice_lanes_stop(ice_lanes *self);

/* Encodes all that waits, and ends every partition's file. */
ICE_RESULT ice_lanes_finish(ice_lanes *self, ice_error *err);

#endif
