/* The wire format of Protocol Buffers, without schemas. A message is its bytes, so one that
 * came in a reply can go into a request with the fields that we don't know. */
#ifndef ICE_CODEC_PROTOBUF_H
#define ICE_CODEC_PROTOBUF_H

#include "base/cursor.h"

void ice_proto_put_int(ice_buf *out, int field, int64_t value);
void ice_proto_put_zigzag(ice_buf *out, int field, int64_t value);
void ice_proto_put_fixed(ice_buf *out, int field, int64_t value, size_t size); /* 4 or 8 */
void ice_proto_put_bytes(ice_buf *out, int field, ice_slice bytes);
void ice_proto_put_text(ice_buf *out, int field, const char *text);

/* What is appended between the two calls becomes a nested message or, for field 0, a message
 * with only its length before it. */
size_t ice_proto_begin(ice_buf *out, int field);
void ice_proto_end(ice_buf *out, size_t mark);

/* A number is in `number`, with `bytes.data` NULL. */
typedef struct ice_proto_value {
    uint64_t number;
    ice_slice bytes;
} ice_proto_value;

/* Advances to the field's next occurrence. Malformed input ends the search and sets `in->bad`. */
bool ice_proto_next(ice_proto_value *out, ice_cursor *in, int field);

/* These take a malformed message to lack the field. An absent slice has NULL data. */
int64_t ice_proto_int(ice_slice message, int field, int64_t fallback);
ice_slice ice_proto_bytes(ice_slice message, int field);

static inline bool ice_proto_has(ice_slice message, int field)
{
    return ice_proto_bytes(message, field).data != NULL;
}

/* The next message that has its length before it. */
static inline ice_slice ice_proto_delimited(ice_cursor *in)
{
    return ice_cursor_take(in, ice_cursor_varint(in));
}

#endif
