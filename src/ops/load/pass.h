/* One pass over a load's files, which checks their rows against a table and may write them. */
#ifndef ICE_OPS_LOAD_PASS_H
#define ICE_OPS_LOAD_PASS_H

#include "expr/predicate.h"
#include "files/csv/reader.h"
#include "files/csv/value.h"
#include "files/parquet/file.h"
#include "ops/load/inputs.h"
#include "ops/load/names.h"
#include "table/write.h"

/* What every pass of one load shares. */
typedef struct ice_load {
    ice_load_options options;
    ice_runtime *runtime;
    ice_storage *storage; /* of the files */
    ice_load_inputs inputs;
    ice_csv_notation notation;
    bool zone_was_set;
    int width; /* threads */
} ice_load;

/* What a pass noticed in one file. */
typedef struct ice_load_tally {
    ice_csv_counts counts;
    size_t title_lines;
} ice_load_tally;

typedef struct ice_load_pass {
    const ice_load *load;
    const ice_type *schema;
    const ice_expr *filter; /* that every row must match; may be NULL */
    ice_row_writer *writer; /* NULL to only check */

    /* Set by ice_load_pass_run(), in `arena`. */
    ice_load_tally *tallies; /* one for each file */
    _Atomic bool *lacking;   /* for each of the table's columns, whether some file lacks it */
    ice_value *defaults;
    ice_name_index names;
    ice_arena arena;
} ice_load_pass;

ICE_RESULT ice_load_pass_run(ice_load_pass *pass, ice_error *err);
void ice_load_pass_clear(ice_load_pass *pass);

/* An open file: Parquet, CSV, or the Arrow stream. */
typedef struct ice_load_file {
    const ice_load_input *source;
    ice_input *input;
    ice_parquet_file *parquet;
    const ice_type *stored; /* its own columns; NULL for CSV */
    ice_text_stream *stream;
    ice_csv_reader *csv;
    const char **names; /* of its columns: _c0 and so on where it has none, NULL to skip one */
    size_t column_count;
    ice_arena arena;
} ice_load_file;

/* `known` helps to find a CSV header, and may be NULL. Close the file after a failure too. */
ICE_RESULT ice_load_file_open(ice_load_file *file, const ice_load *load, size_t index, int width,
                              const ice_name_index *known, ice_error *err);

/* Returns `rc`, having put the file's name before its message. */
ice_status ice_load_file_close(ice_load_file *file, ice_status rc, ice_error *err);

/* The rest is for the two readers. */

/* For each of the file's columns, the table's column or ICE_NONE; and the table's that are left. */
typedef struct ice_load_mapping {
    int64_t *targets;
    bool *filled;
} ice_load_mapping;

ICE_RESULT ice_load_map(ice_load_mapping *out, ice_load_pass *pass, ice_load_file *file,
                        ice_error *err);

/* Completes a batch whose mapped columns have `count` rows, checks it and writes it. If a row lies
 * outside the filter, it sets *stray to that row. */
ICE_RESULT ice_load_deliver(size_t *stray, const ice_load_pass *pass,
                            const ice_load_mapping *mapping, ice_batch *batch, size_t count,
                            ice_error *err);

ICE_RESULT ice_load_csv(ice_load_tally *out, ice_load_pass *pass, ice_load_file *file, int width,
                        ice_error *err);
ICE_RESULT ice_load_typed(ice_load_tally *out, ice_load_pass *pass, ice_load_file *file, int width,
                          ice_error *err);

/* The columns for a new table of that format version, from all of the files. It adds a sentence to
 * `notes` for each that one value made a string. */
ICE_RESULT ice_load_infer(const ice_type **out, ice_names *notes, ice_arena *arena,
                          const ice_load *load, int format_version, ice_error *err);

#endif
