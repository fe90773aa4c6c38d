/* A batch source whose rows are made one at a time, for listings. */
#ifndef ICE_COLUMN_ROW_SOURCE_H
#define ICE_COLUMN_ROW_SOURCE_H

#include "column/column.h"

/* Takes one value for each column, in order. The first failure stays in `rc`. */
typedef struct ice_row {
    ice_column *next;
    ice_status rc;
    ice_error *err;
    ice_buf text; /* scratch; see ice_row_put_scratch() */
} ice_row;

/* `value` may be a null of any type. */
void ice_row_put(ice_row *row, const ice_value *value);
void ice_row_put_null(ice_row *row);
void ice_row_put_int(ice_row *row, int64_t value); /* booleans too */

/* These put a null for -1, NULL, and bytes whose `data` is NULL. */
void ice_row_put_optional(ice_row *row, int64_t value);
void ice_row_put_millis(ice_row *row, int64_t millis);
void ice_row_put_text(ice_row *row, const char *text);
void ice_row_put_bytes(ice_row *row, ice_slice bytes);

/* Puts what was appended to `text`, and empties it. */
void ice_row_put_scratch(ice_row *row);

/* A struct, list or map is begun, filled and ended. In a list or map, each element or pair comes
 * after a call of ice_row_item(). */
ice_column *ice_row_begin(ice_row *row);
void ice_row_item(ice_row *row, ice_column *container);
void ice_row_end(ice_row *row, ice_column *container);

/* The first member of a listing's own struct. */
typedef struct ice_row_source {
    ice_source source; /* its maker sets `schema` */
    size_t count;
    void (*put)(ice_row *row, const struct ice_row_source *rows, size_t index);
    /* Optional: once all are put, replaces the rows and sets `count`, which is 0 at the end. */
    ice_status (*refill)(struct ice_row_source *rows, ice_error *err);
    void (*clear)(struct ice_row_source *rows); /* optional; releases the listing's own members */
    ice_arena arena;
    size_t done;
} ice_row_source;

/* A zeroed listing of `size` bytes, to be freed by ice_source_free(); NULL without memory. */
void *ice_row_source_new(size_t size);

#endif
