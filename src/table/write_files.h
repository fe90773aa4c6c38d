/* The row writer's files: their names, their end at the target size, and their checks. Calls are
 * thread safe, but a series takes one thread at a time. */
#ifndef ICE_TABLE_WRITE_FILES_H
#define ICE_TABLE_WRITE_FILES_H

#include "files/parquet/writer.h"
#include "table/write.h"

typedef struct ice_file_set ice_file_set;

/* One partition's files, of which at most one is open. */
typedef struct ice_file_series {
    const ice_value *partition;
    struct ice_new_file *open;
    _Atomic int64_t open_size; /* any thread may read it */
} ice_file_series;

/* Borrows both. The options have their defaults filled in. */
ICE_RESULT ice_file_set_new(ice_file_set **out, const ice_write_options *options,
                            const ice_parquet_format *format, ice_error *err);

/* Whether the encoder's row group should end now, for its own size or its file's. */
bool ice_file_set_wants(const ice_file_set *set, const ice_file_series *series,
                        const ice_parquet_encoder *encoder);

/* Moves the encoder's rows, if any, to the series' open file or a new one. */
ICE_RESULT ice_file_set_append(ice_file_set *set, ice_file_series *series,
                               ice_parquet_encoder *encoder, ice_parquet_crew *crew,
                               ice_error *err);

/* Likewise a file's row groups, as they are. */
ICE_RESULT ice_file_set_join(ice_file_set *set, ice_file_series *series,
                             const ice_parquet_file *file, const ice_data_file *recorded,
                             ice_error *err);

/* Ends the open file, if any. Ended files are made durable several at a time. */
ICE_RESULT ice_file_set_end(ice_file_set *set, ice_file_series *series, ice_error *err);

/* As ice_row_writer_finish(), once every series has ended. */
ICE_RESULT ice_file_set_finish(ice_data_file **files, size_t *count, ice_arena *arena,
                               ice_file_set *set, ice_error *err);

/* Both accept NULL. */
void ice_file_set_delete(ice_file_set *set);
void ice_file_set_free(ice_file_set *set);

#endif
