/* Encodes one column chunk, in the first page version and only with plain and dictionary
 * encodings: older vectorised readers know no others. */
#ifndef ICE_FILES_PARQUET_LEAF_WRITER_H
#define ICE_FILES_PARQUET_LEAF_WRITER_H

#include "files/parquet/bounds.h"
#include "files/parquet/dictionary.h"
#include "files/parquet/format.h"

/* A column's variety is first judged from this many values. */
#define ICE_PARQUET_FIRST_SAMPLE 1024

/* Levels for some rows of a file, and the rows of one column that they lead to. */
typedef struct ice_parquet_levels {
    size_t count;
    const uint8_t *definitions; /* NULL if none stops short of the column */
    const uint8_t *repetitions; /* NULL outside lists and maps */
    ice_parquet_rows rows;      /* one for each level that does not stop short */
} ice_parquet_levels;

typedef struct ice_parquet_leaf_writer {
    const ice_parquet_format *format;
    const ice_parquet_leaf_format *settings;

    /* The chunk. */
    ice_buf pages;
    ice_buf dictionary_page;
    ice_buf hashes; /* of the values, until they become `bloom` */
    ice_buf bloom;
    int64_t expanded_size;
    int64_t level_count;
    int64_t null_count;
    int64_t nan_count;
    int32_t indexed_pages;
    int32_t plain_pages;
    ice_parquet_bounds bounds;
    ice_parquet_dictionary dictionary;
    bool indexing;
    size_t next_sample;     /* the number of values at which the dictionary is next judged */
    size_t entries_written; /* those that finished pages may use */
    size_t last_new_entries;

    /* The open page. */
    size_t page_rows;
    size_t page_levels;
    ice_buf definitions; /* empty while there is no null */
    ice_buf repetitions;
    ice_buf values; /* plain ones, or uint32_t indexes */
} ice_parquet_leaf_writer;

/* Starts a chunk, in a writer that is {0} or has been used. */
void ice_parquet_leaf_begin(ice_parquet_leaf_writer *writer, const ice_parquet_format *format,
                            size_t leaf);
void ice_parquet_leaf_release(ice_parquet_leaf_writer *writer);

/* Adds `rows` whole rows of the file. */
ICE_RESULT ice_parquet_leaf_write(ice_parquet_leaf_writer *writer, const ice_column *column,
                                  const ice_parquet_levels *levels, size_t rows, ice_codecs *codecs,
                                  ice_error *err);

/* Completes `pages`, `dictionary_page` and `bloom`. */
ICE_RESULT ice_parquet_leaf_finish(ice_parquet_leaf_writer *writer, ice_codecs *codecs,
                                   ice_error *err);

int64_t ice_parquet_leaf_size(const ice_parquet_leaf_writer *writer);
size_t ice_parquet_leaf_memory(const ice_parquet_leaf_writer *writer);

struct ice_parquet_encoder {
    const ice_parquet_format *format;
    int64_t rows;
    bool finished;
    ice_parquet_leaf_writer leaves[];
};

/* Starts the next row group. */
void ice_parquet_encoder_reset(ice_parquet_encoder *encoder);

#endif
