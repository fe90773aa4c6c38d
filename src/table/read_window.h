/* The inside of a reader. Files are opened a window at a time, in parallel; the row groups of those
 * that may hold wanted rows are the units of work, which cursors decode. */
#ifndef ICE_TABLE_READ_WINDOW_H
#define ICE_TABLE_READ_WINDOW_H

#include "expr/evaluate.h"
#include "table/deletes.h"
#include "table/read_layout.h"

typedef struct ice_read_file {
    size_t task;
    ice_open_file open;
    ice_file_deletes deletes;
    ice_parquet_projection projection; /* only its constants */
    ice_match *matches;                /* of each row group, after any complement */
    ice_arena arena;
} ice_read_file;

typedef struct ice_read_unit {
    const ice_read_file *file;
    size_t group;
} ice_read_unit;

/* One for each worker. */
typedef struct ice_read_cursor {
    ice_read_unit unit;
    int layout;
    ice_parquet_projection projection;
    ice_parquet_reader *parquet;
    ice_evaluator *filter;
    ice_key_scratch keys;
    ice_batch batches[ICE_READ_LAYOUTS];
    uint8_t keep[ICE_BATCH_ROWS];
    uint32_t rows[ICE_BATCH_ROWS];
} ice_read_cursor;

struct ice_reader {
    ice_read_options options;
    ice_runtime *runtime;
    ice_file_opener opener;
    ice_deletes *deletes;
    ice_read_layouts layouts;
    ice_read_cursor *cursors;
    int width;

    size_t next_task;
    ICE_VEC(ice_read_file) files;
    ICE_VEC(ice_read_unit) units;
    ice_arena arena;
};

/* Closes the window's files and opens the next. No units are left at the end. */
ICE_RESULT ice_reader_advance(ice_reader *reader, ice_error *err);

ICE_RESULT ice_read_cursor_start(ice_read_cursor *cursor, const ice_reader *reader,
                                 ice_read_unit unit, ice_error *err);

/* Makes `view` show the unit's next wanted rows, whose columns stay the cursor's; none at the end.
 */
ICE_RESULT ice_read_cursor_next(ice_batch *view, ice_read_cursor *cursor, const ice_reader *reader,
                                ice_error *err);

#endif
