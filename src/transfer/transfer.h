/* The transfer engine: moves one file's bytes without decoding rows, after checking that it is
 * whole. Calls are thread safe, and stream through buffers that the budget sizes. */
#ifndef ICE_TRANSFER_TRANSFER_H
#define ICE_TRANSFER_TRANSFER_H

#include "files/parquet/file.h"

/* An open source file that has passed its checks. Starts as {0}. */
typedef struct ice_transfer_source {
    ice_input *input;
    ice_parquet_file *parquet; /* NULL for other formats */
} ice_transfer_source;

/* What a table records of a file. Numbers may be ICE_NONE. */
typedef struct ice_file_facts {
    ice_file_format format;
    int64_t size;
    int64_t record_count;
    json_object *name_mapping; /* or NULL */
} ice_file_facts;

/* Checks a Parquet file's footer and row count, and a Puffin file's footer; with those whole, a
 * size other than the recorded one is merely stale. In other formats it is ICE_CORRUPT. */
ICE_RESULT ice_transfer_open(ice_transfer_source *out, ice_storage *storage, const char *uri,
                             const ice_file_facts *facts, ice_error *err);
void ice_transfer_close(ice_transfer_source *source);

/* The Copy route. The file is durable on return. */
ICE_RESULT ice_transfer_copy(ice_storage *storage, const char *uri, ice_write_mode mode,
                             const ice_transfer_source *source, ice_error *err);

/* The Relabel route, to a fresh name. The new footer is read back. */
ICE_RESULT ice_transfer_relabel(int64_t *size, ice_storage *storage, const char *uri,
                                const ice_transfer_source *source, const ice_parquet_label *labels,
                                size_t label_count, ice_error *err);

/* Whether the file at `uri` is a copy of the source: by size, by its last bytes with any footer,
 * and by checksum where the two stores can compare them. Where they can't, a small file other than
 * Parquet is compared whole. A copy is adopted, as by ice_storage_adopt(). */
ICE_RESULT ice_transfer_matches(bool *out, ice_storage *storage, const char *uri,
                                const ice_transfer_source *source, ice_error *err);

/* Appends a Puffin file's footer. */
ICE_RESULT ice_puffin_read_footer(ice_buf *out, ice_input *input, ice_error *err);

#endif
