/* Columns of values, and batches of rows. The layout is Arrow's, except that booleans and null
 * flags take a byte each. One thread changes a column at a time; many may read it. */
#ifndef ICE_COLUMN_COLUMN_H
#define ICE_COLUMN_COLUMN_H

#include "format/value.h"

/* The usual number of rows in a batch. */
#define ICE_BATCH_ROWS 8192

/* The most rows, and the most bytes of strings, in one column; more is ICE_UNSUPPORTED. */
#define ICE_COLUMN_MAX ((size_t)INT32_MAX)

typedef struct ice_dictionary ice_dictionary;

/* A column is flat, or else it has a dictionary; only primitive types may.
 *
 *   with a dictionary       values: uint32_t indexes of its entries
 *   boolean                 values: uint8_t, 0 or 1
 *   int, date               values: int32_t
 *   long, time, timestamps  values: int64_t
 *   float, double, decimal  values: float, double, ice_int128
 *   uuid, fixed             values: type->length bytes a row
 *   string, binary, others  values: all bytes; offsets: length + 1 of uint32_t, from 0
 *   list, map               children: the element, or the key and value; offsets: as above
 *   struct                  children: the fields, each as long as the struct
 *   unknown                 nothing; every row is null
 *
 * A null row holds zero, index 0 or an empty range, and a null struct's fields are null.
 * A variant's bytes are its metadata followed by its value. */
typedef struct ice_column {
    const ice_type *type; /* borrowed */
    size_t length;
    size_t null_count;
    ice_buf valid; /* a byte a row, 0 for null and else 1; meaningless while null_count is 0 */
    ice_buf values;
    ice_buf offsets;
    struct ice_column *children; /* type->field_count of them */
    ice_dictionary *dictionary;  /* or NULL */
} ice_column;

/* Shared between columns and threads, and never changed. Entries may repeat or go unused. */
struct ice_dictionary {
    ice_column entries; /* flat, without nulls, at least one */
    uint64_t serial;    /* above 0 and never reused: a key for results cached per dictionary */
    _Atomic size_t references;
};

/* Rows are a struct column without nulls: `children` are the columns, `length` the row count. */
typedef ice_column ice_batch;

/* An empty flat column. ice_column_clear() is safe after a failure, and on {0}. */
ICE_RESULT ice_column_init(ice_column *column, const ice_type *type, ice_error *err);
void ice_column_clear(ice_column *column);

/* Makes the column empty and flat, and keeps its memory. */
void ice_column_reset(ice_column *column);

/* The bytes that its rows take, without any dictionary's entries. */
size_t ice_column_bytes(const ice_column *column);

/* About the memory that it holds: with spare room, and with those dictionaries that it does not
 * share with `before`, which has the same type or is NULL. */
size_t ice_column_footprint(const ice_column *column, const ice_column *before);

/* The bytes of one flat value; 0 for types with offsets, for structs and for unknown. */
size_t ice_column_width(const ice_type *type);

static inline bool ice_column_has_offsets(const ice_type *type)
{
    return type->kind == ICE_TYPE_STRING ||
           (type->kind >= ICE_TYPE_BINARY && type->kind != ICE_TYPE_STRUCT);
}

/* Reading. */

#define ICE_COLUMN_VALUES(c_type, column) ((c_type *)(void *)(column)->values.data)

static inline uint32_t *ice_column_offsets(const ice_column *column)
{
    return (uint32_t *)(void *)column->offsets.data;
}

/* NULL when no row is null. */
static inline const uint8_t *ice_column_valid(const ice_column *column)
{
    return column->null_count ? column->valid.data : NULL;
}

static inline bool ice_column_is_null(const ice_column *column, size_t row)
{
    return column->null_count && !column->valid.data[row];
}

/* A row of a flat column of strings or the like. Its `data` is never NULL. */
static inline ice_slice ice_column_string(const ice_column *column, size_t row)
{
    const uint32_t *offsets = ice_column_offsets(column);
    return (ice_slice){column->values.data + offsets[row], offsets[row + 1] - offsets[row]};
}

/* A row of any primitive column, borrowing its bytes. Of a nested one, only `is_null` is set. */
ice_value ice_column_get(const ice_column *column, size_t row);

/* The column of a field, within structs at any depth; NULL if there is none. */
const ice_column *ice_column_find(const ice_column *column, int32_t field_id);

/* Building. After a failure the column may only be reset or cleared. */

/* A primitive value, or a null of any type. */
ICE_RESULT ice_column_append(ice_column *column, const ice_value *value, ice_error *err);
ICE_RESULT ice_column_append_nulls(ice_column *column, size_t count, ice_error *err);

/* Ends a row of a struct, list or map, whose contents were just appended to its children. */
ICE_RESULT ice_column_end_row(ice_column *column, ice_error *err);

/* Append rows of another column of an equal type. An empty column takes on `from`'s dictionary,
 * and keeps it until rows come that don't share it. `rows` may repeat, in any order. */
ICE_RESULT ice_column_append_range(ice_column *column, const ice_column *from, size_t first,
                                   size_t count, ice_error *err);
ICE_RESULT ice_column_append_rows(ice_column *column, const ice_column *from, const uint32_t *rows,
                                  size_t count, ice_error *err);

/* Keeps only `rows`, which ascend, in place. */
ICE_RESULT ice_column_keep(ice_column *column, const uint32_t *rows, size_t count, ice_error *err);

/* Lists the positions of the bytes of `flags` that are not 0, and returns their number. `rows`
 * has room for `count`. */
size_t ice_rows_from_flags(uint32_t *rows, const uint8_t *flags, size_t count);

/* Replaces the contents with `count` times one value: a dictionary of one entry, or nulls. */
ICE_RESULT ice_column_set_constant(ice_column *column, const ice_value *value, size_t count,
                                   ice_error *err);

/* Replaces every dictionary, in children too, by the values themselves. */
ICE_RESULT ice_column_flatten(ice_column *column, ice_error *err);

/* Filling the buffers directly, for decoders and kernels. */

/* Replaces the contents with `count` rows for the caller to write: flat, or indexes of
 * `dictionary` if that is given. `valid` is all ones, and offsets[0] is 0; other offsets and
 * values are unset. Bytes of strings are appended to `values`. Children are left alone. */
ICE_RESULT ice_column_prepare(ice_column *column, size_t count, ice_dictionary *dictionary,
                              ice_error *err);

/* Adds `count` rows whose fixed-width values, indexes or offsets the caller writes; `valid`, if
 * the column has nulls, is the caller's to extend too. */
ICE_RESULT ice_column_grow(ice_column *column, size_t count, ice_error *err);

/* Sets `null_count` from `valid`, after ice_column_prepare(). */
void ice_column_count_nulls(ice_column *column);

/* Moves `entries` into a new dictionary, with one reference, and leaves {0} behind. */
ICE_RESULT ice_dictionary_new(ice_dictionary **out, ice_column *entries, ice_error *err);
ice_dictionary *ice_dictionary_retain(ice_dictionary *dictionary);
void ice_dictionary_release(ice_dictionary *dictionary); /* accepts NULL */

/* A stream of batches. Implementations put it first in their own struct. */
typedef struct ice_source {
    const ice_type *schema; /* a struct */
    /* Replaces the contents of `batch`, which the caller made with `schema`. No rows is the end. */
    ice_status (*next)(ice_batch *batch, struct ice_source *source, ice_error *err);
    void (*free)(struct ice_source *source);
    bool
        wants_flat; /* set by a taker that will flatten the batches, which a source may do for it */
} ice_source;

static inline ICE_RESULT ice_source_next(ice_batch *batch, ice_source *source, ice_error *err)
{
    return source->next(batch, source, err);
}

static inline void ice_source_free(ice_source *source)
{
    if (source)
        source->free(source);
}

#endif
