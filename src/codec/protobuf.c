#include "codec/protobuf.h"

enum {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
};

static void put_tag(ice_buf *out, int field, unsigned wire)
{
    ice_buf_varint(out, (uint64_t)field << 3 | wire);
}

void ice_proto_put_int(ice_buf *out, int field, int64_t value)
{
    put_tag(out, field, WIRE_VARINT);
    ice_buf_varint(out, (uint64_t)value);
}

void ice_proto_put_zigzag(ice_buf *out, int field, int64_t value)
{
    put_tag(out, field, WIRE_VARINT);
    ice_buf_zigzag(out, value);
}

void ice_proto_put_fixed(ice_buf *out, int field, int64_t value, size_t size)
{
    put_tag(out, field, size == 8 ? WIRE_FIXED64 : WIRE_FIXED32);
    for (size_t i = 0; i < size; i++)
        ice_buf_putc(out, (uint8_t)((uint64_t)value >> (8 * i)));
}

void ice_proto_put_bytes(ice_buf *out, int field, ice_slice bytes)
{
    put_tag(out, field, WIRE_BYTES);
    ice_buf_varint(out, bytes.len);
    ice_buf_append(out, bytes.data, bytes.len);
}

void ice_proto_put_text(ice_buf *out, int field, const char *text)
{
    ice_proto_put_bytes(out, field, ice_slice_of(text));
}

size_t ice_proto_begin(ice_buf *out, int field)
{
    if (field)
        put_tag(out, field, WIRE_BYTES);
    return out->len;
}

void ice_proto_end(ice_buf *out, size_t mark)
{
    size_t len = out->len - mark;
    ice_buf_varint(out, len);
    if (out->failed)
        return;

    uint8_t prefix[10];
    uint8_t *start = out->data + mark;
    size_t prefix_len = out->len - mark - len;
    memcpy(prefix, start + len, prefix_len);
    memmove(start + prefix_len, start, len);
    memcpy(start, prefix, prefix_len);
}

static uint64_t take_fixed(ice_cursor *in, size_t size)
{
    ice_slice bytes = ice_cursor_take(in, size);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.len; i++)
        value |= (uint64_t)bytes.data[i] << (8 * i);
    return value;
}

bool ice_proto_next(ice_proto_value *out, ice_cursor *in, int field)
{
    while (ice_cursor_left(in)) {
        uint64_t tag = ice_cursor_varint(in);
        *out = (ice_proto_value){0};
        switch (tag & 7) {
        case WIRE_VARINT:
            out->number = ice_cursor_varint(in);
            break;
        case WIRE_FIXED64:
            out->number = take_fixed(in, 8);
            break;
        case WIRE_BYTES:
            out->bytes = ice_proto_delimited(in);
            break;
        case WIRE_FIXED32:
            out->number = take_fixed(in, 4);
            break;
        default:
            ice_cursor_fail(in);
        }
        if (tag >> 3 == (uint64_t)field && !in->bad)
            return true;
    }
    return false;
}

int64_t ice_proto_int(ice_slice message, int field, int64_t fallback)
{
    ice_cursor in = ice_cursor_of(message);
    ice_proto_value value;
    return ice_proto_next(&value, &in, field) && !value.bytes.data ? (int64_t)value.number
                                                                   : fallback;
}

ice_slice ice_proto_bytes(ice_slice message, int field)
{
    ice_cursor in = ice_cursor_of(message);
    ice_proto_value value;
    return ice_proto_next(&value, &in, field) ? value.bytes : (ice_slice){0};
}
