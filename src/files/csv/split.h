/* Finding the fields and records of CSV text, 64 bytes at a time.
 *
 * A quote opens a field only at its start, so the one in `5" disk` is a character like any other.
 */
#ifndef ICE_FILES_CSV_SPLIT_H
#define ICE_FILES_CSV_SPLIT_H

#include "base/buf.h"

/* This many bytes after any text given here must be readable. */
#define ICE_CSV_SLACK 64

typedef struct ice_csv_dialect {
    uint8_t separator;
    uint8_t newline; /* \n, which a \r may precede, or \r */
    bool backslash;  /* \" is a quote inside a quoted field, as Spark writes it */
    bool padded;     /* spaces follow separators, and are no part of fields */
} ice_csv_dialect;

/* Starts as {0}. Field i runs from starts[i] to the separator or newline at starts[i + 1] - 1.
 * Record r has the fields from records[r] up to records[r + 1]. */
typedef struct ice_csv_index {
    uint32_t *starts;
    uint32_t *records;
    size_t record_count;
    size_t capacity;
} ice_csv_index;

/* Indexes the whole records of `text`, which is under 4 GB and begins with a record. */
ICE_RESULT ice_csv_split(ice_csv_index *index, ice_slice text, const ice_csv_dialect *dialect,
                         ice_error *err);
void ice_csv_index_clear(ice_csv_index *index);

/* The length of those whole records, and their lines: much less work than indexing them. */
size_t ice_csv_measure(size_t *lines, ice_slice text, const ice_csv_dialect *dialect);

#endif
