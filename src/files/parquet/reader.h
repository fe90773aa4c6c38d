/* Decodes row groups into batches. A reader serves one thread, and keeps its buffers from one
 * row group or file to the next; several may read one file at once. Idle processors help it with
 * a batch's columns. */
#ifndef ICE_FILES_PARQUET_READER_H
#define ICE_FILES_PARQUET_READER_H

#include "column/column.h"
#include "files/parquet/file.h"

/* The value of a primitive field, at any depth, that the file lacks. */
typedef struct ice_parquet_constant {
    int32_t id;
    ice_value value;
    bool always; /* even if the file has the field */
} ice_parquet_constant;

/* Fields resolve by id, and are promoted to the schema's types. A field that has neither a column
 * nor a constant is null, or an error if it is required. */
typedef struct ice_parquet_projection {
    const ice_type *schema; /* a struct; with no fields, batches only count rows */
    const ice_parquet_constant *constants;
    size_t constant_count;
} ice_parquet_projection;

typedef struct ice_parquet_reader ice_parquet_reader;

ICE_RESULT ice_parquet_reader_new(ice_parquet_reader **out, ice_error *err);
void ice_parquet_reader_free(ice_parquet_reader *reader);

/* Turns to a row group. The file, and what `projection` points to, are borrowed while it lasts. */
ICE_RESULT ice_parquet_reader_start(ice_parquet_reader *reader, const ice_parquet_file *file,
                                    size_t group, const ice_parquet_projection *projection,
                                    ice_error *err);

/* Replaces the contents of `batch`, made with the projection's schema, by the next rows: up to
 * ICE_BATCH_ROWS, and none at the group's end. Columns have a dictionary where the pages do. */
ICE_RESULT ice_parquet_reader_next(ice_batch *batch, ice_parquet_reader *reader, ice_error *err);

/* The position in the file of the last batch's first row. */
int64_t ice_parquet_reader_position(const ice_parquet_reader *reader);

/* All row groups in order. It borrows as above; a NULL projection reads `file->schema`. */
ICE_RESULT ice_parquet_source(ice_source **out, const ice_parquet_file *file,
                              const ice_parquet_projection *projection, ice_error *err);

#endif
