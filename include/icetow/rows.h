/* A stream of rows, read once: from a table, a metadata table or a query. */
#ifndef ICETOW_ROWS_H
#define ICETOW_ROWS_H

#include <stdio.h>

#include "icetow/session.h"

typedef struct ice_rows ice_rows;

typedef enum ice_rows_format {
    ICE_ROWS_TABLE, /* aligned, and safe to show on a terminal */
    ICE_ROWS_CSV,
    ICE_ROWS_JSONL,
    ICE_ROWS_JSON,    /* one array of objects */
    ICE_ROWS_PARQUET, /* only to a path */
} ice_rows_format;

/* Set `path` or `stream`. */
typedef struct ice_rows_output {
    ice_rows_format format;
    const char *path; /* a path or URI, which is replaced only once every row is written */
    FILE *stream;     /* flushed, and left open */
} ice_rows_output;

ICE_API size_t ice_rows_column_count(const ice_rows *rows);
ICE_API const char *ice_rows_column_name(const ice_rows *rows, size_t index);

/* Writes all remaining rows. `count` may be NULL. */
ICE_API ICE_MUST_CHECK ice_status ice_rows_write(int64_t *count, ice_rows *rows,
                                                 const ice_rows_output *output, ice_error *err);

ICE_API void ice_rows_free(ice_rows *rows);

#endif
