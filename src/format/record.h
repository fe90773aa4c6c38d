/* The spec's Avro records. One table of fields describes each, and gives its schema, its decoder
 * and its encoder, whatever the order and optionality that a file's own schema has. */
#ifndef ICE_FORMAT_RECORD_H
#define ICE_FORMAT_RECORD_H

#include "codec/avro.h"
#include "format/manifest.h"

/* What the member at a field's offset is. */
typedef enum ice_slot {
    ICE_SLOT_INT,        /* int64_t, ICE_NONE for null */
    ICE_SLOT_LONG,       /* likewise */
    ICE_SLOT_ENUM,       /* an enum or int, stored as an int */
    ICE_SLOT_FLAG,       /* a bool, stored as an int */
    ICE_SLOT_BOOL,       /* a bool */
    ICE_SLOT_TRISTATE,   /* an int: 0, 1 or ICE_NONE */
    ICE_SLOT_TEXT,       /* const char * */
    ICE_SLOT_BYTES,      /* ice_slice */
    ICE_SLOT_FORMAT,     /* ice_file_format */
    ICE_SLOT_BLOCK_SIZE, /* nothing: v1 requires a number that nobody reads */
    /* These know their place in an ice_entry or ice_manifest_file. */
    ICE_SLOT_DATA_FILE,
    ICE_SLOT_PARTITION,
    ICE_SLOT_COUNTS, /* a map to the int64_t at the offset in ice_column_metrics */
    ICE_SLOT_BOUNDS, /* a map to the ice_slice there */
    ICE_SLOT_SPLITS,
    ICE_SLOT_EQUALITY_IDS,
    ICE_SLOT_SUMMARIES,
} ice_slot;

typedef struct ice_record_field {
    int32_t id;
    const char *name;
    ice_slot slot;
    size_t offset;
    /* For format versions 1 to 3: 'r' if required, 'o' if optional, '-' if absent. */
    const char *presence;
    int32_t inner_id; /* of a list's element or a map's key; a map's value has the next one */
} ice_record_field;

typedef struct ice_record {
    const char *name;
    const ice_record_field *fields; /* end with a NULL name */
} ice_record;

extern const ice_record ice_entry_record;         /* ice_entry */
extern const ice_record ice_data_file_record;     /* likewise */
extern const ice_record ice_manifest_file_record; /* ice_manifest_file */
extern const ice_record ice_summary_record;       /* ice_partition_summary */

/* One field of a file's schema, bound to what it means. */
typedef struct ice_binding {
    const ice_avro_field *avro;
    const ice_record_field *field; /* NULL if we don't know it */
    size_t partition_index;        /* within a partition: the spec's field, or SIZE_MAX */
    const struct ice_binding *members;
} ice_binding;

/* Reads and writes one file's records. Starts as {0} with the first four set. */
typedef struct ice_record_codec {
    const ice_avro_type *schema;
    const ice_spec *spec;     /* for entries */
    ice_arena *arena;         /* where decoded records point, besides the cursor's bytes */
    ice_column_mask measured; /* the columns whose metrics are decoded */

    const ice_binding *bindings;
    ICE_VEC(ice_column_metrics) metrics;
    int32_t highest_id; /* among those */
    ice_buf items;
    ice_buf unknown;
    bool out_of_memory;
} ice_record_codec;

/* Checks that the schema can hold `record`. The bindings go in `arena`. */
ICE_RESULT ice_record_bind(ice_record_codec *codec, ice_arena *arena, const ice_record *record,
                           ice_error *err);

/* Fills the fields that the schema has, leaving null ones as they were; an entry comes with its
 * partition array. `unknown` is lent until the next call, as are metrics. */
ICE_RESULT ice_record_decode(void *out, ice_slice *unknown, ice_record_codec *codec, ice_cursor *in,
                             ice_error *err);

/* Unknown fields take their bytes from `unknown`, by id, and are otherwise null. */
void ice_record_encode(ice_buf *out, const ice_record_codec *codec, const void *record,
                       ice_slice unknown);
void ice_record_codec_clear(ice_record_codec *codec);

/* A new file's header, in the shape that Iceberg's Java library gives it, plus the optional
 * fields of `from` (which may be NULL) that we don't know. */
ICE_RESULT ice_record_new_file(ice_avro_file **out, const ice_record *record,
                               const ice_metadata *meta, const ice_spec *spec,
                               const ice_record_codec *from, const json_object *pairs,
                               ice_error *err);

#endif
