/* Turning a chunk's fields into columns. */
#ifndef ICE_FILES_CSV_DECODE_H
#define ICE_FILES_CSV_DECODE_H

#include "column/column.h"
#include "files/csv/reader.h"
#include "files/csv/value.h"

/* Replaces the contents of those of `batch`'s columns that `targets` names: for each column of the
 * file, an index into the batch, or ICE_NONE. It leaves the batch's own length alone. Of several
 * bad values, the error names the earliest. */
ICE_RESULT ice_csv_decode(ice_batch *batch, const ice_csv_chunk *chunk, const int64_t *targets,
                          const ice_csv_notation *notation, ice_error *err);

#endif
