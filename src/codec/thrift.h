/* Thrift's compact and binary protocols, as trees of values in an arena. No schema is involved,
 * so fields that we don't know are written back as they came. */
#ifndef ICE_CODEC_THRIFT_H
#define ICE_CODEC_THRIFT_H

#include "base/arena.h"
#include "base/cursor.h"

#define ICE_THRIFT_MAX_DEPTH 64

typedef enum ice_thrift_protocol {
    ICE_THRIFT_COMPACT,
    ICE_THRIFT_BINARY,
} ice_thrift_protocol;

/* Numbered as in the binary protocol. */
typedef enum ice_thrift_type {
    ICE_THRIFT_BOOL = 2,
    ICE_THRIFT_I8 = 3,
    ICE_THRIFT_DOUBLE = 4,
    ICE_THRIFT_I16 = 6,
    ICE_THRIFT_I32 = 8,
    ICE_THRIFT_I64 = 10,
    ICE_THRIFT_STRING = 11,
    ICE_THRIFT_STRUCT = 12,
    ICE_THRIFT_MAP = 13,
    ICE_THRIFT_SET = 14,
    ICE_THRIFT_LIST = 15,
    ICE_THRIFT_UUID = 16,
} ice_thrift_type;

typedef struct ice_thrift {
    uint8_t type;      /* an ice_thrift_type, as are the next two */
    uint8_t item_type; /* of a list's or set's items, or a map's values */
    uint8_t key_type;
    bool packed; /* a struct that is only its compact form, in `bytes`; see ice_thrift_pack() */
    int16_t id;  /* as a field of a struct */
    union {
        int64_t integer; /* also a bool, and a double's bits */
        ice_slice bytes; /* a copy in the arena, with a NUL after it */
        struct {
            struct ice_thrift **items; /* fields, or items, or keys and values by turns */
            uint32_t count;
            uint32_t cap;
        };
    };
} ice_thrift;

/* Reads one struct and leaves `in` after it. Fails with ICE_CORRUPT or ICE_NO_MEMORY. */
ICE_RESULT ice_thrift_read(ice_thrift **out, ice_arena *arena, ice_thrift_protocol protocol,
                           ice_cursor *in, ice_error *err);

/* Appends a struct. */
void ice_thrift_write(ice_buf *out, ice_thrift_protocol protocol, const ice_thrift *value);

/* Getters accept NULL, and treat a value of another type as absent. */
ice_thrift *ice_thrift_get(const ice_thrift *parent, int id);
int64_t ice_thrift_int(const ice_thrift *parent, int id, int64_t fallback); /* bools too */
ice_slice ice_thrift_bytes(const ice_thrift *parent, int id);               /* or NULL `data` */
const char *ice_thrift_string(const ice_thrift *parent, int id);            /* or NULL */
const char *ice_thrift_text(const ice_thrift *value); /* the value itself as a string, or NULL */

/* The items of a list or set; of a map, twice its entries, with key i at 2i. */
size_t ice_thrift_count(const ice_thrift *container);
ice_thrift *ice_thrift_at(const ice_thrift *container, size_t index);

/* Makes and changes trees. Running out of memory sets `failed`, which stays set, and yields NULL,
 * which every call accepts; so a run of calls needs one check. */
typedef struct ice_thrift_builder {
    ice_arena *arena;
    bool failed;
} ice_thrift_builder;

ice_thrift *ice_thrift_new_int(ice_thrift_builder *builder, ice_thrift_type type, int64_t value);
ice_thrift *ice_thrift_new_bytes(ice_thrift_builder *builder, ice_slice bytes); /* copies */
ice_thrift *ice_thrift_new_struct(ice_thrift_builder *builder);
ice_thrift *ice_thrift_new_list(ice_thrift_builder *builder, ice_thrift_type item_type);
ice_thrift *ice_thrift_new_map(ice_thrift_builder *builder, ice_thrift_type key_type,
                               ice_thrift_type value_type);
ice_thrift *ice_thrift_copy(ice_thrift_builder *builder, const ice_thrift *value); /* deep */

/* A struct in a twentieth of the memory, good only for being written in the compact protocol. */
ice_thrift *ice_thrift_pack(ice_thrift_builder *builder, const ice_thrift *value);

/* Adds or replaces a field, and returns `value`, which can be a field of only one id. */
ice_thrift *ice_thrift_set(ice_thrift_builder *builder, ice_thrift *parent, int id,
                           ice_thrift *value);
void ice_thrift_set_bool(ice_thrift_builder *builder, ice_thrift *parent, int id, bool value);
void ice_thrift_set_i32(ice_thrift_builder *builder, ice_thrift *parent, int id, int32_t value);
void ice_thrift_set_i64(ice_thrift_builder *builder, ice_thrift *parent, int id, int64_t value);
void ice_thrift_set_string(ice_thrift_builder *builder, ice_thrift *parent, int id,
                           const char *text);
ice_thrift *ice_thrift_set_struct(ice_thrift_builder *builder, ice_thrift *parent, int id);
void ice_thrift_remove(ice_thrift *parent, int id);

/* Appends to a list or set, or a key and then its value to a map; returns `value`. */
ice_thrift *ice_thrift_push(ice_thrift_builder *builder, ice_thrift *container, ice_thrift *value);

/* Remote calls, in the binary protocol. */

typedef enum ice_thrift_message_kind {
    ICE_THRIFT_CALL = 1,
    ICE_THRIFT_REPLY = 2,
    ICE_THRIFT_EXCEPTION = 3,
} ice_thrift_message_kind;

typedef struct ice_thrift_message {
    const char *name;
    ice_thrift_message_kind kind;
    int32_t sequence;
    ice_thrift *body; /* a struct */
} ice_thrift_message;

/* Reads exactly `len` bytes. It is asked for a few at a time, so it should buffer. */
typedef ice_status (*ice_thrift_read_fn)(void *out, size_t len, void *context, ice_error *err);

/* Reads one message and no byte more. One longer than `max_bytes` is ICE_CORRUPT. */
ICE_RESULT ice_thrift_read_message(ice_thrift_message *out, ice_arena *arena,
                                   ice_thrift_read_fn read, void *context, size_t max_bytes,
                                   ice_error *err);
void ice_thrift_write_message(ice_buf *out, const ice_thrift_message *message);

#endif
