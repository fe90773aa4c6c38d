/* A table's metadata as rows, with the columns of Spark's metadata tables. */
#ifndef ICE_TABLE_METADATA_TABLES_H
#define ICE_TABLE_METADATA_TABLES_H

#include "base/map.h"
#include "column/row_source.h"
#include "table/plan.h"

typedef struct ice_metadata_rows ice_metadata_rows;

/* What a metadata table has one row for. */
typedef enum ice_metadata_subject {
    ICE_EACH_SNAPSHOT,
    ICE_EACH_LOG_ENTRY,
    ICE_EACH_REF,
    ICE_EACH_METADATA_FILE,
    ICE_EACH_MANIFEST,
    ICE_EACH_PARTITION,
    ICE_EACH_FILE,
    ICE_EACH_DATA_FILE,
    ICE_EACH_DELETE_FILE,
} ice_metadata_subject;

typedef struct ice_metadata_table {
    const char *name;
    ice_metadata_subject subject;
    const char *columns; /* as ice_columns_from_text() takes them */
    void (*put)(ice_row *row, const ice_metadata_rows *rows, size_t index);
    /* Optional: changes the schema, for columns that depend on the table. */
    ice_status (*adapt)(ice_metadata_rows *rows, ice_error *err);
    bool with_metrics;
} ice_metadata_table;

/* One of Spark's, by its name in any case; NULL if we have no such table. */
const ice_metadata_table *ice_metadata_table_find(const char *name);

/* Appends their names, with commas. */
void ice_metadata_table_names(ice_buf *out);

/* `table` must outlive the source. Manifests, partitions and files are those of `snapshot`, which
 * may be NULL; `filter`, if given, leaves out files that can't hold a matching row. */
ICE_RESULT ice_metadata_table_open(ice_source **out, const ice_metadata_table *kind,
                                   const ice_table *table, const ice_snapshot *snapshot,
                                   const struct ice_expr *filter, ice_error *err);

/* The rest is for defining a table. */

typedef struct ice_partition_stats {
    const ice_data_file *newest; /* its spec and partition stand for all of the files */
    const ice_snapshot *updated; /* or NULL, if every file's snapshot has expired */
    const ice_value *values;     /* one for each field of the partition type */
    int64_t data_bytes;
    int64_t rows[3]; /* these two by ice_content */
    int64_t files[3];
} ice_partition_stats;

/* Each subject fills only the members that it needs. */
struct ice_metadata_rows {
    ice_row_source base;
    const ice_metadata_table *kind;
    const ice_table *table;
    const ice_metadata *meta;
    json_object *log;  /* of snapshots, or of metadata files */
    ice_map ancestors; /* ids of the current snapshot and its ancestors */
    ice_manifest_list manifests;
    const ice_type *partition_type; /* a struct of every spec's fields, by id */
    ice_scan_plan scan;
    ICE_VEC(const ice_data_file *) files;
    ICE_VEC(ice_partition_stats *) partitions; /* in the order of their values */
    ICE_VEC(ice_field) leaves; /* the fields of readable_metrics, with their columns' ids */
};

/* An entry of the snapshot log. `snapshot` is NULL if it has expired. */
typedef struct ice_history_entry {
    int64_t time_ms;
    int64_t snapshot_id;
    const ice_snapshot *snapshot;
    bool is_current_ancestor;
} ice_history_entry;

ice_history_entry ice_metadata_rows_history(const ice_metadata_rows *rows, size_t index);

/* The file's value for a field of the partition type; null if its spec lacks the field. */
const ice_value *ice_data_file_partition_value(const ice_data_file *file, const ice_field *field);

#endif
