/* Writing rows as one Parquet file that belongs to no table. */
#ifndef ICE_FILES_EXPORT_PARQUET_H
#define ICE_FILES_EXPORT_PARQUET_H

#include "column/column.h"
#include "storage/storage.h"

/* Writes all remaining rows of `source` in order, encoding row groups in parallel. The caller
 * commits the output. `count` may be NULL. */
ICE_RESULT ice_export_parquet(int64_t *count, ice_runtime *runtime, ice_source *source,
                              ice_output *output, ice_error *err);

#endif
