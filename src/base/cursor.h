/* Bounds-checked reading of bytes, and the varints that Avro, Thrift and Parquet share. */
#ifndef ICE_BASE_CURSOR_H
#define ICE_BASE_CURSOR_H

#include "base/buf.h"

/* Reading past the end sets `bad`, which stays set, and yields zeros. */
typedef struct ice_cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool bad;
} ice_cursor;

static inline ice_cursor ice_cursor_of(ice_slice bytes)
{
    return (ice_cursor){bytes.data, bytes.len ? bytes.data + bytes.len : bytes.data, false};
}

static inline size_t ice_cursor_left(const ice_cursor *in)
{
    return (size_t)(in->end - in->at);
}

static inline void ice_cursor_fail(ice_cursor *in)
{
    in->bad = true;
    in->at = in->end;
}

/* The next `len` bytes, or an empty slice if there are fewer. */
static inline ice_slice ice_cursor_take(ice_cursor *in, uint64_t len)
{
    if (len > ice_cursor_left(in)) {
        ice_cursor_fail(in);
        len = 0;
    }
    ice_slice bytes = {in->at, len};
    if (len)
        in->at += len;
    return bytes;
}

static inline uint64_t ice_cursor_varint(ice_cursor *in)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    ice_cursor_fail(in);
    return 0;
}

static inline int64_t ice_cursor_zigzag(ice_cursor *in)
{
    uint64_t value = ice_cursor_varint(in);
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}

static inline void ice_buf_varint(ice_buf *buf, uint64_t value)
{
    uint8_t *to = ice_buf_reserve(buf, 10);
    if (!to)
        return;
    for (; value >= 0x80; value >>= 7)
        *to++ = (uint8_t)(value | 0x80);
    *to++ = (uint8_t)value;
    buf->len = (size_t)(to - buf->data);
}

static inline void ice_buf_zigzag(ice_buf *buf, int64_t value)
{
    ice_buf_varint(buf, ((uint64_t)value << 1) ^ (uint64_t)(value >> 63));
}

#endif
