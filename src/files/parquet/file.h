/* An open Parquet file: what its footer says. It does not change, so threads may share it.
 * Errors name the file. A damaged one is ICE_CORRUPT, and an encrypted one ICE_UNSUPPORTED. */
#ifndef ICE_FILES_PARQUET_FILE_H
#define ICE_FILES_PARQUET_FILE_H

#include "format/data_file.h"
#include "storage/storage.h"

#define ICE_PARQUET_MAX_FOOTER ((size_t)256 << 20)
#define ICE_PARQUET_MAX_PAGE ((size_t)1 << 30)

/* The id of a field that has none in the file or the name mapping. No projection reads it. */
#define ICE_PARQUET_NO_ID (-1)

typedef enum ice_parquet_ids {
    ICE_PARQUET_IDS_STORED,     /* in the file */
    ICE_PARQUET_IDS_MAPPED,     /* from the name mapping */
    ICE_PARQUET_IDS_POSITIONAL, /* from 1, each level first, for want of either */
} ice_parquet_ids;

typedef struct ice_parquet_group {
    int64_t first_row; /* its position in the file */
    int64_t row_count;
    int64_t offset; /* of its first page */
    int64_t size;   /* of its pages, as stored */
    const struct ice_parquet_chunk *chunks;
} ice_parquet_group;

typedef struct ice_parquet_file {
    ice_input *input; /* borrowed */
    int64_t row_count;
    const ice_parquet_group *groups;
    size_t group_count;
    const ice_type *schema; /* a struct: each column as the Iceberg type that holds it */
    ice_parquet_ids ids;
    bool standard;    /* every column is stored as Iceberg writes its type: no INT96, milliseconds,
                         unsigned integers or old list shapes */
    ice_slice footer; /* the bytes, for comparing two files */
    int64_t footer_offset;

    /* For this folder only. */
    struct ice_thrift *metadata;
    struct ice_parquet_tree *tree;
    ice_buf tail; /* the file's last bytes; all of a small one */
    ice_arena arena;
} ice_parquet_file;

/* Opens a table's file. `name_mapping` is the parsed schema.name-mapping.default, or NULL. */
ICE_RESULT ice_parquet_open(ice_parquet_file **out, ice_input *input, json_object *name_mapping,
                            ice_error *err);

/* Opens a file that belongs to no table: ids are positional, whatever it stores. */
ICE_RESULT ice_parquet_open_plain(ice_parquet_file **out, ice_input *input, ice_error *err);
void ice_parquet_free(ice_parquet_file *file);

/* A row group's statistics, as a data file's `record_count` and `metrics`, so that one test
 * prunes both. Bounds have the types of `file->schema`; doubtful ones are left out. */
ICE_RESULT ice_parquet_group_metrics(ice_data_file *out, ice_arena *arena,
                                     const ice_parquet_file *file, size_t group, ice_error *err);

/* Proves each page whole, by its CRC or else by decompressing it, on up to `width` threads. */
ICE_RESULT ice_parquet_check_pages(const ice_parquet_file *file, ice_runtime *runtime, int width,
                                   ice_error *err);

typedef struct ice_parquet_label {
    int32_t from_id; /* in `file->schema` */
    int32_t to_id;
    const char *name;
} ice_parquet_label;

/* Writes the file to an empty `output` with other ids and names, and does not commit it. Pages
 * keep their bytes and offsets. Every field needs a label, list elements and map keys too. */
ICE_RESULT ice_parquet_relabel(ice_output *output, const ice_parquet_file *file,
                               const ice_parquet_label *labels, size_t label_count, ice_error *err);

#endif
