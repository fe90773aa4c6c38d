/* Manifest lists and manifests, to and from bytes. Fields resolve by id, and fields that we
 * don't know are carried through. */
#ifndef ICE_FORMAT_MANIFEST_H
#define ICE_FORMAT_MANIFEST_H

#include "base/vec.h"
#include "format/metadata.h"

#define ICE_MANIFEST_MAX_BYTES ((size_t)1 << 30)

/* One row of a manifest list. Counts may be ICE_NONE in v1. */
typedef struct ice_manifest_file {
    const char *path;
    int64_t length;
    int64_t spec_id; /* ICE_NONE where a v1 snapshot names its manifests itself */
    bool holds_deletes;
    int64_t sequence_number;
    int64_t min_sequence_number;
    int64_t added_snapshot_id;
    int64_t added_files, existing_files, deleted_files;
    int64_t added_rows, existing_rows, deleted_rows;
    const ice_partition_summary *summaries; /* NULL if not recorded */
    size_t summary_count;
    ice_slice key_metadata;
    int64_t first_row_id;
    ice_slice unknown; /* the encoded values of fields that we don't know */
} ice_manifest_file;

/* A row with all that is optional absent, and sequence numbers of 0. */
ice_manifest_file ice_manifest_file_blank(void);

/* Whether the row says that the manifest has no live entry. */
static inline bool ice_manifest_is_spent(const ice_manifest_file *row)
{
    return row->added_files == 0 && row->existing_files == 0;
}

/* Starts as {0}, and owns all that its rows point to. */
typedef struct ice_manifest_list {
    ICE_VEC(ice_manifest_file) manifests;
    struct ice_avro_file *origin; /* the header that it was decoded from, or NULL */
    bool has_drifted; /* its snapshot's summary counts more files, for another reason than a cut */
    bool may_be_cut;  /* it ends with a full block, short of its snapshot's totals */
    ice_arena arena;
} ice_manifest_list;

ICE_RESULT ice_manifest_list_decode(ice_manifest_list *out, ice_slice bytes, ice_error *err);

/* Encodes a decoded list again, with the header and schema that it came with. */
ICE_RESULT ice_manifest_list_reencode(ice_buf *out, const ice_manifest_list *list, ice_error *err);

/* Encodes the list of a new snapshot, in the table's format version. */
ICE_RESULT ice_manifest_list_encode(ice_buf *out, const ice_manifest_list *list,
                                    const ice_metadata *meta, const ice_snapshot *snapshot,
                                    ice_error *err);
void ice_manifest_list_clear(ice_manifest_list *list);

typedef enum ice_entry_status {
    ICE_ENTRY_EXISTING,
    ICE_ENTRY_ADDED,
    ICE_ENTRY_DELETED,
} ice_entry_status;

typedef struct ice_entry {
    ice_entry_status status;
    ice_data_file file;
    ice_slice unknown;
} ice_entry;

typedef enum ice_read_flags {
    ICE_READ_METRICS = 1,   /* else files come without column metrics, which is faster */
    ICE_READ_AS_STORED = 2, /* else ids and sequence numbers are inherited */
} ice_read_flags;

typedef struct ice_manifest_reader ice_manifest_reader;

/* Borrows all its arguments. */
ICE_RESULT ice_manifest_reader_open(ice_manifest_reader **out, ice_slice bytes,
                                    const ice_manifest_file *manifest, const ice_metadata *meta,
                                    int flags, ice_error *err);

/* A set of columns, which may hold others too: those whose ids are equal modulo 64. */
typedef uint64_t ice_column_mask;
#define ICE_ALL_COLUMNS UINT64_MAX

static inline ice_column_mask ice_column_mask_of(int32_t id)
{
    return UINT64_C(1) << (id & 63);
}

/* From now on, files come with the metrics of these columns only; with sizes only if all. */
void ice_manifest_reader_want_metrics(ice_manifest_reader *reader, ice_column_mask columns);

/* A value from the file's header, or NULL. */
const char *ice_manifest_reader_header(const ice_manifest_reader *reader, const char *key);

/* Lends the next entry, which the caller may change, until the next call; NULL at the end. */
ICE_RESULT ice_manifest_reader_next(ice_entry **out, ice_manifest_reader *reader, ice_error *err);
void ice_manifest_reader_free(ice_manifest_reader *reader);

typedef struct ice_manifest_writer ice_manifest_writer;

/* A manifest in the table's format version. With `from`, which may be NULL, it
 * also has the unknown fields of that reader's entries. */
ICE_RESULT ice_manifest_writer_new(ice_manifest_writer **out, const ice_metadata *meta,
                                   const ice_spec *spec, bool holds_deletes,
                                   const ice_manifest_reader *from, ice_error *err);

/* A manifest with `from`'s own header and schema, which it borrows. The same entries give the same
 * bytes. */
ICE_RESULT ice_manifest_writer_like(ice_manifest_writer **out, const ice_manifest_reader *from,
                                    ice_error *err);
ICE_RESULT ice_manifest_writer_add(ice_manifest_writer *writer, const ice_entry *entry,
                                   ice_error *err);

/* The bytes so far, roughly. */
size_t ice_manifest_writer_size(const ice_manifest_writer *writer);

/* Lends the bytes, and describes them in `row`, with summaries in `arena`. The caller sets the
 * row's path, snapshot id and sequence number; its min_sequence_number is ICE_NONE if every live
 * entry inherits. */
ICE_RESULT ice_manifest_writer_finish(ice_slice *bytes, ice_manifest_file *row, ice_arena *arena,
                                      ice_manifest_writer *writer, ice_error *err);
void ice_manifest_writer_free(ice_manifest_writer *writer);

#endif
