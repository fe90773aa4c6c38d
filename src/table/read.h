/* Reads the live rows of planned files: with deletes applied, in one schema, and filtered.
 *
 * Columns resolve by field id, or by the table's name mapping. An identity partition's column comes
 * from the partition, and one that a file lacks from its initial default. A file whose footer
 * disagrees with its recorded row count is ICE_CORRUPT; a stale recorded size is only warned of.
 * Rows of ORC and Avro files, and of encrypted ones, are ICE_UNSUPPORTED. */
#ifndef ICE_TABLE_READ_H
#define ICE_TABLE_READ_H

#include "column/column.h"
#include "table/plan.h"

/* What these point to is borrowed for the reader's life. After `schema`, zero is the default. */
typedef struct ice_read_options {
    const ice_table *table;
    const ice_file_task *tasks; /* `all_match` is about `filter`, and ignored without one */
    size_t task_count;
    const ice_type *schema;        /* one of the table's; `filter` is bound to it */
    const ice_type *columns;       /* a struct of some of its fields, in any order; else all */
    const struct ice_expr *filter; /* NULL keeps every row */
    bool complement;               /* keep the rows for which `filter` is not TRUE instead */
    bool lineage; /* batches end with two more longs, _row_id and _last_updated_sequence_number */
    int width;    /* threads; as many as the processors and a quarter of the budget allow */
    /* If the tasks are a part of this plan, the reader goes on to its later parts. */
    ice_scan_plan *plan;

    /* Instead of `table`, to read Parquet files that belong to none: paths are then URIs, and
     * field ids positional. */
    ice_storage *storage;
} ice_read_options;

/* Whether the files lie across a network, going by the first. */
bool ice_read_is_remote(const ice_read_options *options);

/* The number of workers that a reader would have. */
int ice_read_width(const ice_read_options *options);

/* It takes no share of the budget, so callers may hold one. Use it once, in one of two ways. */
typedef struct ice_reader ice_reader;

/* Opens no file, but refuses here those of `tasks` that it could not read. */
ICE_RESULT ice_reader_new(ice_reader **out, const ice_read_options *options, ice_error *err);
void ice_reader_free(ice_reader *reader);

/* The struct that batches have, and the number of workers. */
const ice_type *ice_reader_schema(const ice_reader *reader);
int ice_reader_width(const ice_reader *reader);

/* `batch` has rows and is lent for the call, which may change its columns. No two running calls
 * share a `worker`. */
typedef ice_status (*ice_batch_fn)(void *context, ice_batch *batch, size_t task, int worker,
                                   ice_error *err);

/* The faster way: row groups go to the workers in parallel, so batches come in no fixed order
 * unless the width is 1. */
ICE_RESULT ice_reader_visit(ice_reader *reader, ice_batch_fn visit, void *context, ice_error *err);

/* The other way: rows in the order of the tasks, up to `limit` unless that is ICE_NONE, with a
 * bounded number decoded ahead in parallel. Takes over the reader, even on failure. */
ICE_RESULT ice_reader_source(ice_source **out, ice_reader *reader, int64_t limit, ice_error *err);

/* A task's live rows if its manifest entries tell them exactly, and otherwise ICE_NONE. */
int64_t ice_file_task_rows(const ice_file_task *task);

#endif
