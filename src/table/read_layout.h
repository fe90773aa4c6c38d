/* Which columns a reader decodes, and the values of those that files do not hold. */
#ifndef ICE_TABLE_READ_LAYOUT_H
#define ICE_TABLE_READ_LAYOUT_H

#include "files/parquet/reader.h"
#include "table/read.h"

/* What a row group needs besides the columns asked for, which always come first. */
enum {
    ICE_READ_FILTER_COLUMNS = 1,
    ICE_READ_KEY_COLUMNS = 2, /* of equality deletes */
    ICE_READ_LAYOUTS = 4,
};

typedef struct ice_read_layouts {
    const ice_type *schemas[ICE_READ_LAYOUTS];
    const ice_field **defaulted; /* the fields with an initial default, and those values */
    ice_value *defaults;
    size_t default_count;
} ice_read_layouts;

ICE_RESULT ice_read_layouts_init(ice_read_layouts *out, ice_arena *arena,
                                 const ice_read_options *options, ice_error *err);

/* Sets the projection's constants for one file. */
ICE_RESULT ice_read_constants(ice_parquet_projection *out, ice_arena *arena,
                              const ice_read_layouts *layouts, const ice_data_file *file,
                              const ice_parquet_file *parquet, ice_error *err);

#endif
