/* Writes Parquet files. A format is shared by all; encoders turn rows into row groups, each on its
 * own thread; a writer appends finished row groups to one file. */
#ifndef ICE_FILES_PARQUET_WRITER_H
#define ICE_FILES_PARQUET_WRITER_H

#include "codec/compress.h"
#include "column/column.h"
#include "files/parquet/file.h"

/* A schema, with the settings for writing it. It does not change. */
typedef struct ice_parquet_format ice_parquet_format;

/* `schema` is a borrowed struct. `properties` are a table's, or NULL: write.parquet.* and
 * write.metadata.metrics.* apply. Column names are made legal in Avro, as other Iceberg writers
 * do, unless the files are `plain`: for no table. */
ICE_RESULT ice_parquet_format_new(ice_parquet_format **out, const ice_type *schema,
                                  json_object *properties, bool plain, ice_error *err);
void ice_parquet_format_free(ice_parquet_format *format);

/* The ice_parquet_encoder_size() at which a row group should end. */
int64_t ice_parquet_format_group_size(const ice_parquet_format *format);

/* What one thread encodes with, and the idle processors that help it with a batch's columns. Starts
 * as {0} with `runtime` set, or without it for no help. */
typedef struct ice_parquet_crew {
    ice_runtime *runtime;
    ice_codecs codecs[ICE_MOST_HELPED];
} ice_parquet_crew;

void ice_parquet_crew_clear(ice_parquet_crew *crew);

/* One row group in the making: compressed pages, and each column's open page and dictionary. It
 * starts at a few hundred bytes a column. One thread at a time. */
typedef struct ice_parquet_encoder ice_parquet_encoder;

ICE_RESULT ice_parquet_encoder_new(ice_parquet_encoder **out, const ice_parquet_format *format,
                                   ice_error *err);
void ice_parquet_encoder_free(ice_parquet_encoder *encoder);

/* Adds `count` rows of a batch of the format's schema: those listed in `rows`, or the first if
 * that is NULL. `crew` is the calling thread's. A null in a required field is ICE_BAD_VALUE.
 * After a failure the encoder may only be freed. */
ICE_RESULT ice_parquet_encoder_add(ice_parquet_encoder *encoder, const ice_batch *batch,
                                   const uint32_t *rows, size_t count, ice_parquet_crew *crew,
                                   ice_error *err);

int64_t ice_parquet_encoder_rows(const ice_parquet_encoder *encoder);

/* About the bytes that it would add to a file, and the memory that it holds. */
int64_t ice_parquet_encoder_size(const ice_parquet_encoder *encoder);
size_t ice_parquet_encoder_memory(const ice_parquet_encoder *encoder);

/* Compresses what is still open, so that ice_parquet_writer_append() only writes. Optional: it
 * is for keeping that work outside a lock. No rows may be added until the append. */
ICE_RESULT ice_parquet_encoder_finish(ice_parquet_encoder *encoder, ice_parquet_crew *crew,
                                      ice_error *err);

/* One file. It holds only the footer. One thread at a time. */
typedef struct ice_parquet_writer ice_parquet_writer;

/* Borrows the format and an empty output, which the caller commits after the writer finishes. */
ICE_RESULT ice_parquet_writer_new(ice_parquet_writer **out, const ice_parquet_format *format,
                                  ice_output *output, ice_error *err);
void ice_parquet_writer_free(ice_parquet_writer *writer);

/* Writes the encoder's rows, if any, as a row group, and empties it for reuse with any file. */
ICE_RESULT ice_parquet_writer_append(ice_parquet_writer *writer, ice_parquet_encoder *encoder,
                                     ice_parquet_crew *crew, ice_error *err);

/* Whether its footer has grown so large that the file had better end. */
bool ice_parquet_writer_is_full(const ice_parquet_writer *writer);

/* Whether the file's columns are stored just as this format stores them, names aside. */
bool ice_parquet_format_matches(const ice_parquet_format *format, const ice_parquet_file *file);

/* Appends a matching file's row groups without decoding them. `recorded` has its metrics. */
ICE_RESULT ice_parquet_writer_join(ice_parquet_writer *writer, const ice_parquet_file *file,
                                   const ice_data_file *recorded, ice_error *err);

/* Writes the footer. Sets `record_count`, `file_size`, `metrics` and `split_offsets` in `out`,
 * from `arena`, and leaves the rest; both may be NULL. */
ICE_RESULT ice_parquet_writer_finish(ice_data_file *out, ice_arena *arena,
                                     ice_parquet_writer *writer, ice_error *err);

#endif
