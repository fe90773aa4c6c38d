/* Decodes one column chunk: its levels, and its values. */
#ifndef ICE_FILES_PARQUET_LEAF_READER_H
#define ICE_FILES_PARQUET_LEAF_READER_H

#include "files/parquet/runs.h"
#include "files/parquet/values.h"

/* What the leaves that one thread reads share. */
typedef struct ice_parquet_scratch {
    ice_codecs codecs;
    ice_arena headers;
    ice_buf expanded;
} ice_parquet_scratch;

/* Starts as {0}, and keeps its buffers from one chunk to the next. */
typedef struct ice_parquet_leaf_reader {
    const ice_parquet_node *leaf;
    ice_parquet_pages pages;
    ice_dictionary *dictionary;

    /* The current page. */
    size_t left; /* levels */
    bool indexed;
    ice_parquet_runs definition_runs;
    ice_parquet_runs value_runs; /* indexes or booleans */
    ice_cursor plain;
    ice_buf page_repetitions;
    ice_buf expanded;
    ice_buf transcoded;

    /* The levels of the rows last read. Those that the leaf does not have are empty. */
    size_t level_count;
    ice_buf definitions;
    ice_buf repetitions;
} ice_parquet_leaf_reader;

/* The caller starts `pages` too. */
void ice_parquet_leaf_start(ice_parquet_leaf_reader *reader, const ice_parquet_node *leaf);
void ice_parquet_leaf_clear(ice_parquet_leaf_reader *reader);

/* Reads the levels of `rows` rows of the file and, unless `column` is NULL, their values. */
ICE_RESULT ice_parquet_leaf_read(ice_column *column, ice_parquet_leaf_reader *reader, size_t rows,
                                 ice_parquet_scratch *scratch, ice_error *err);

/* Whether the chunk has values still unread. */
bool ice_parquet_leaf_has_more(const ice_parquet_leaf_reader *reader);

/* Sets the rows, nulls and offsets of a struct, list or map above the leaf from its levels. */
ICE_RESULT ice_parquet_leaf_shape(ice_column *column, const ice_parquet_leaf_reader *reader,
                                  const ice_parquet_node *node, ice_error *err);

#endif
