/* Writing rows as text. */
#ifndef ICE_FILES_PRINT_H
#define ICE_FILES_PRINT_H

#include "base/runtime.h"
#include "base/zone.h"
#include "column/column.h"

typedef enum ice_print_format {
    ICE_PRINT_TABLE, /* aligned and escaped; widths come from the first rows, and only grow */
    ICE_PRINT_CSV,   /* null is a bare field and an empty string is "" */
    ICE_PRINT_JSONL,
    ICE_PRINT_JSON,      /* one array of objects */
    ICE_PRINT_SPARK_SQL, /* tabs between fields, and nothing quoted or escaped */
} ice_print_format;

typedef struct ice_print_options {
    ice_print_format format;
    bool no_header;
    const ice_zone *zone;
    /* Takes the text in order, one call at a time. */
    ice_status (*write)(void *context, ice_slice text, ice_error *err);
    void *context;
} ice_print_options;

/* Writes all remaining rows of `source`, formatting batches in parallel. `count` may be NULL. */
ICE_RESULT ice_print_rows(int64_t *count, ice_runtime *runtime, ice_source *source,
                          const ice_print_options *options, ice_error *err);

#endif
