/* Avro container files, with the schema attributes that Iceberg needs. Values are read with
 * base/cursor.h: an int or long is a zigzag varint. */
#ifndef ICE_CODEC_AVRO_H
#define ICE_CODEC_AVRO_H

#include "base/arena.h"
#include "base/cursor.h"
#include "base/json.h"
#include "base/vec.h"
#include "codec/compress.h"

/* No common writer ends a block before this size, except for its last. */
#define ICE_AVRO_LEAST_FULL_BLOCK 16000

typedef enum ice_avro_kind {
    ICE_AVRO_NULL,
    ICE_AVRO_BOOLEAN,
    ICE_AVRO_INT,
    ICE_AVRO_LONG,
    ICE_AVRO_FLOAT,
    ICE_AVRO_DOUBLE,
    ICE_AVRO_BYTES,
    ICE_AVRO_STRING,
    ICE_AVRO_FIXED,
    ICE_AVRO_ENUM,
    ICE_AVRO_RECORD,
    ICE_AVRO_ARRAY,
    ICE_AVRO_MAP,
    ICE_AVRO_UNION,
} ice_avro_kind;

typedef struct ice_avro_field ice_avro_field;

typedef struct ice_avro_type {
    ice_avro_kind kind;
    size_t size;                  /* of a fixed */
    const ice_avro_field *fields; /* a record's, a union's branches, or an array's or map's item */
    size_t field_count;
    size_t node_count;  /* in this type, spelled out */
    size_t empty_count; /* of the fields among them that take no bytes */
    bool is_empty;
    int depth;
} ice_avro_type;

struct ice_avro_field {
    const char *name;
    int32_t id;                /* -1 if it has none */
    const ice_avro_type *type; /* of an optional field, the branch that is not null */
    int null_branch;           /* 0 or 1 for a union of null and one type; else -1 */
    json_object *json;
};

/* Reads an optional field's branch: whether a value follows. */
static inline bool ice_avro_present(ice_cursor *in, const ice_avro_field *field)
{
    if (field->null_branch < 0)
        return true;
    if (in->at < in->end && (*in->at | 2) == 2)
        return *in->at++ >> 1 != field->null_branch;
    int64_t branch = ice_cursor_zigzag(in);
    if (branch != 0 && branch != 1)
        ice_cursor_fail(in);
    return branch != field->null_branch && !in->bad;
}

/* Writes an optional field's branch, and says whether to write a value. */
static inline bool ice_avro_put_presence(ice_buf *out, const ice_avro_field *field, bool present)
{
    if (field->null_branch < 0)
        return true;
    ice_buf_zigzag(out, present ? 1 - field->null_branch : field->null_branch);
    return present;
}

static inline ice_slice ice_avro_bytes(ice_cursor *in)
{
    return ice_cursor_take(in, (uint64_t)ice_cursor_zigzag(in));
}

static inline void ice_avro_put_bytes(ice_buf *out, ice_slice bytes)
{
    ice_buf_zigzag(out, (int64_t)bytes.len);
    ice_buf_append(out, bytes.data, bytes.len);
}

/* The number of items in an array's or map's next block; 0 ends it. No more than the bytes left. */
size_t ice_avro_block_count(ice_cursor *in);

/* Passes over a field's value, branch and all. */
void ice_avro_skip_field(ice_cursor *in, const ice_avro_field *field);

/* A name as Iceberg's Java library makes it valid: `a.b` becomes a_x2Eb. */
void ice_avro_sanitize_name(ice_buf *out, const char *name);

/* The result borrows from `json`. Recursive types are refused. */
ICE_RESULT ice_avro_schema_parse(const ice_avro_type **out, ice_arena *arena, json_object *json,
                                 ice_error *err);

typedef struct ice_avro_pair {
    const char *key;
    ice_slice value;
} ice_avro_pair;

/* A container file's header, and the position of a reader in it. */
typedef struct ice_avro_file {
    ice_slice header; /* a copy, through the sync marker */
    ICE_VEC(ice_avro_pair) pairs;
    ice_codec codec;
    json_object *schema_json;
    const ice_avro_type *schema; /* a record */
    ice_arena arena;

    ice_cursor blocks;
    ice_cursor records; /* in the current block */
    size_t block_size;  /* of the current or last one, unpacked */
    size_t total_size;  /* of the blocks so far, unpacked */
    size_t last_record_size;
    int64_t block_records;
    int64_t records_left;
    ice_buf plain;
    ice_codecs codecs;
} ice_avro_file;

/* Borrows `bytes` for as long as records are read. */
ICE_RESULT ice_avro_open(ice_avro_file **out, ice_slice bytes, ice_error *err);

/* A header value as text, or NULL. */
const char *ice_avro_header_value(const ice_avro_file *file, const char *key);

/* Sets *record to a cursor at the next record, or NULL at the end. The caller reads all of it; a
 * cursor that went bad fails the next call. */
ICE_RESULT ice_avro_next(ice_cursor **record, ice_avro_file *file, ice_error *err);

/* Once all records are read: whether the last is just the one after which a common writer would
 * start another block. That is rare by chance, and the rule in a file cut between blocks. */
bool ice_avro_ends_on_full_block(const ice_avro_file *file);
void ice_avro_free(ice_avro_file *file);

/* Builds a file in `out`. The caller appends one record to `block`, then calls
 * ice_avro_writer_next(). */
typedef struct ice_avro_writer {
    ice_buf out;
    ice_buf block;
    ice_buf packed;
    int64_t record_count;
    ice_codec codec;
    uint8_t sync[16];
    ice_codecs codecs;
} ice_avro_writer;

/* A header with a fresh sync marker, for ice_avro_open(). `pairs` is an object of strings. */
ICE_RESULT ice_avro_header_encode(ice_buf *out, json_object *schema, ice_codec codec,
                                  const json_object *pairs, ice_error *err);

/* Starts a file with the same header as `file`. */
void ice_avro_writer_init(ice_avro_writer *writer, const ice_avro_file *file);
ICE_RESULT ice_avro_writer_next(ice_avro_writer *writer, ice_error *err);
ICE_RESULT ice_avro_writer_finish(ice_avro_writer *writer, ice_error *err);
void ice_avro_writer_clear(ice_avro_writer *writer);

#endif
