/* A data or delete file, as manifests describe it. */
#ifndef ICE_FORMAT_DATA_FILE_H
#define ICE_FORMAT_DATA_FILE_H

#include "format/spec.h"

/* An optional count, id or offset that is absent. */
#define ICE_NONE INT64_C(-1)

typedef enum ice_content {
    ICE_CONTENT_DATA,
    ICE_CONTENT_POSITION_DELETES, /* deletion vectors too, in Puffin files */
    ICE_CONTENT_EQUALITY_DELETES,
} ice_content;

typedef enum ice_file_format {
    ICE_FORMAT_PARQUET,
    ICE_FORMAT_AVRO,
    ICE_FORMAT_ORC,
    ICE_FORMAT_PUFFIN,
} ice_file_format;

/* Counts are ICE_NONE when unknown, and a bound's `data` is NULL. */
typedef struct ice_column_metrics {
    int32_t id;
    int64_t size;
    int64_t value_count; /* with nulls and NaNs */
    int64_t null_count;
    int64_t nan_count;
    ice_slice lower; /* see ice_value_decode() */
    ice_slice upper;
} ice_column_metrics;

typedef struct ice_data_file {
    ice_content content;
    ice_file_format format;
    const char *path; /* as recorded; ice_table_resolve() says where to open it */
    const ice_spec *spec;
    const ice_value *partition;
    int64_t record_count;
    int64_t file_size;
    ice_column_metrics *metrics;
    size_t metric_count;
    const int64_t *split_offsets;
    size_t split_count;
    const int32_t *equality_ids;
    size_t equality_id_count;
    int64_t sort_order_id;
    int64_t first_row_id;
    const char *referenced_data_file; /* or NULL */
    int64_t content_offset;
    int64_t content_size;
    ice_slice key_metadata; /* set in encrypted tables */

    /* From the manifest entry. ICE_NONE in a new file, which inherits them from its commit. */
    int64_t snapshot_id;
    int64_t sequence_number;
    int64_t file_sequence_number;
} ice_data_file;

/* A new Parquet data file with every optional number absent. */
ice_data_file ice_data_file_blank(void);

/* Metrics for `id` with everything unknown. */
ice_column_metrics ice_column_metrics_blank(int32_t id);

/* NULL if the file records nothing about the column. */
ice_column_metrics *ice_data_file_metrics(const ice_data_file *file, int32_t id);

/* A deep copy, except for the spec; NULL when memory runs out. */
ice_data_file *ice_data_file_copy(ice_arena *arena, const ice_data_file *file, bool with_metrics);

/* "PARQUET" and so on. */
const char *ice_file_format_name(ice_file_format format);

/* One partition field's range over a manifest. A bound's `data` is NULL when absent. */
typedef struct ice_partition_summary {
    bool contains_null;
    int contains_nan; /* 0, 1 or ICE_NONE */
    ice_slice lower;
    ice_slice upper;
} ice_partition_summary;

#endif
