/* Columns to and from Arrow's C data interface. */
#ifndef ICE_COLUMN_ARROW_H
#define ICE_COLUMN_ARROW_H

#include "column/column.h"
#include "icetow/arrow.h"

/* After a failure of either export, `out` is already released. */
ICE_RESULT ice_arrow_export_schema(struct ArrowSchema *out, const ice_type *schema, ice_error *err);

/* The memory of released arrays, for later batches of one schema. Arrays may outlive it, and be
 * released on any thread. NULL when memory runs out. */
typedef struct ice_arrow_spares ice_arrow_spares;
ice_arrow_spares *ice_arrow_spares_new(const ice_type *schema);
void ice_arrow_spares_free(ice_arrow_spares *spares);

/* Takes the batch's buffers, and leaves it empty. After a failure it may only be cleared. */
ICE_RESULT ice_arrow_export_batch(struct ArrowArray *out, ice_batch *batch,
                                  ice_arrow_spares *spares, ice_error *err);

/* Reads a stream of record batches, which is trusted to follow the interface. One thread at a time.
 */
typedef struct ice_arrow_reader ice_arrow_reader;

/* Borrows the stream. A type that Iceberg lacks is ICE_UNSUPPORTED. */
ICE_RESULT ice_arrow_reader_open(ice_arrow_reader **out, struct ArrowArrayStream *stream,
                                 ice_error *err);
const ice_type *ice_arrow_reader_schema(const ice_arrow_reader *reader);

/* Replaces the contents of `batch` by the next rows; none at the end. Its fields are those of the
 * reader's schema, by id and in any order; any other is null. */
ICE_RESULT ice_arrow_reader_next(ice_batch *batch, ice_arrow_reader *reader, ice_error *err);
void ice_arrow_reader_free(ice_arrow_reader *reader);

#endif
