/* The row writer: batches in a table's current schema become Parquet data files, split by
 * partition and ordered by the table's sort order. It commits nothing.
 *
 * It stays within its memory by spilling rows to a local temporary file, so the number of files
 * follows the partitions and the target size, whatever order the rows come in. */
#ifndef ICE_TABLE_WRITE_H
#define ICE_TABLE_WRITE_H

#include "column/column.h"
#include "format/metadata.h"
#include "storage/storage.h"

typedef struct ice_row_writer ice_row_writer;

/* What these point to is borrowed for the writer's life. After `meta`, zero is the default. */
typedef struct ice_write_options {
    ice_storage *storage;
    const ice_metadata *meta;
    const struct ice_table
        *table;              /* pass it if there is one: it resolves a location without a scheme */
    const char *name_prefix; /* files are <prefix>-00001.parquet, so make it unique; a UUID */
    const ice_spec *spec;    /* the current one */
    const ice_sort_order *order; /* the table's; one with no fields keeps rows as they come */
    int64_t target_file_size;    /* write.target-file-size-bytes */
    size_t memory; /* half the budget; it is not acquired, so callers may hold shares */
    bool lineage;  /* batches end with two more longs, _row_id and _last_updated_sequence_number */
} ice_write_options;

ICE_RESULT ice_row_writer_new(ice_row_writer **out, const ice_write_options *options,
                              ice_error *err);

/* Many threads may add at once, and each does its own encoding. Rows that one thread alone adds
 * keep their order within a partition. A null in a required column is ICE_BAD_VALUE. After any
 * failure the writer may only be aborted and freed. */
ICE_RESULT ice_row_writer_add(ice_row_writer *writer, const ice_batch *batch, ice_error *err);

/* The same, as a reader's visitor. */
ICE_RESULT ice_row_writer_visit(void *writer, ice_batch *batch, size_t task, int worker,
                                ice_error *err);

/* Adds a file's row groups without decoding them, if its spec is the writer's, its columns are
 * stored alike, and no order or lineage is wanted. It first proves their pages whole. */
struct ice_parquet_file;
ICE_RESULT ice_row_writer_join(bool *joined, ice_row_writer *writer,
                               const struct ice_parquet_file *file, const ice_data_file *recorded,
                               ice_error *err);

/* Writes what is left. Every file is then durable, and its size and its footer's row count were
 * read back. The records live in `arena` and borrow the spec; no rows give no files. */
ICE_RESULT ice_row_writer_finish(ice_data_file **files, size_t *count, ice_arena *arena,
                                 ice_row_writer *writer, ice_error *err);

/* Deletes the writer's files, finished or not, and warns of any that stay. Never call it once a
 * commit of them succeeded or has an unknown outcome. Accepts NULL. */
void ice_row_writer_abort(ice_row_writer *writer);

/* Keeps the files if ice_row_writer_finish() succeeded, and otherwise aborts. */
void ice_row_writer_free(ice_row_writer *writer);

#endif
