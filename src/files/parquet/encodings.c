/* The delta and split encodings, turned into plain values a page at a time. */
#include "files/parquet/runs.h"
#include "files/parquet/values.h"

static ice_status undecodable(ice_error *err)
{
    return ice_parquet_damaged(err, "its values cannot be decoded");
}

static ice_status make_room(ice_buf *out, size_t extra, ice_error *err)
{
    if (out->len + extra > ICE_PARQUET_MAX_PAGE)
        return ice_error_set(err, ICE_CORRUPT, "a page's values expand past the limit of %zu MiB",
                             ICE_PARQUET_MAX_PAGE >> 20);
    ICE_CHECK_ALLOC(ice_buf_reserve(out, extra));
    return ICE_OK;
}

static void put_integer(ice_buf *out, uint64_t value, size_t width)
{
    memcpy(out->data + out->len, &value, sizeof value);
    out->len += width;
}

/* Appends integers of `width` bytes, and leaves `in` after them. */
static ice_status read_deltas(ice_buf *out, ice_cursor *in, size_t width, size_t most,
                              ice_error *err)
{
    uint64_t block_size = ice_cursor_varint(in);
    uint64_t miniblocks = ice_cursor_varint(in);
    uint64_t left = ice_cursor_varint(in);
    uint64_t value = (uint64_t)ice_cursor_zigzag(in);

    if (in->bad || left > most || !miniblocks || block_size > UINT32_MAX ||
        block_size < miniblocks || block_size / miniblocks % 8)
        return undecodable(err);
    size_t miniblock_size = block_size / miniblocks;
    ICE_CHECK(make_room(out, left * width + sizeof value, err));
    if (left) {
        put_integer(out, value, width);
        left--;
    }
    while (left) {
        uint64_t least = (uint64_t)ice_cursor_zigzag(in);
        ice_slice widths = ice_cursor_take(in, miniblocks);
        if (in->bad)
            return undecodable(err);
        for (size_t m = 0; m < widths.len && left; m++) {
            unsigned bits = widths.data[m];
            size_t count = ICE_MIN(left, miniblock_size);
            ice_slice packed =
                ice_cursor_take(in, ICE_MIN(miniblock_size * bits / 8, ice_cursor_left(in)));
            if (bits > 64 || packed.len * 8 < count * bits)
                return undecodable(err);
            for (size_t i = 0; i < count; i++) {
                value += least + ice_parquet_bits_at(packed.data, in->end, i * bits, bits);
                put_integer(out, value, width);
            }
            left -= count;
        }
    }
    return ICE_OK;
}

/* Each value is the first `shared` bytes of the one before, and then `own` bytes of `in`. */
static ice_status join_strings(ice_buf *out, const ice_parquet_node *leaf, ice_cursor *in,
                               const uint32_t *shared, const uint32_t *own, size_t count,
                               ice_error *err)
{
    size_t last_start = 0, last_len = 0;

    for (size_t i = 0; i < count; i++) {
        size_t prefix = shared ? shared[i] : 0;
        ice_slice suffix = ice_cursor_take(in, own[i]);
        uint32_t len = (uint32_t)(prefix + suffix.len);
        if (in->bad || prefix > last_len || (leaf->width && len != leaf->width))
            return undecodable(err);
        ICE_CHECK(make_room(out, sizeof len + len, err));
        if (!leaf->width)
            ice_buf_append(out, &len, sizeof len);
        size_t start = out->len;
        ice_buf_append(out, out->data + last_start, prefix);
        ice_buf_append(out, suffix.data, suffix.len);
        last_start = start;
        last_len = len;
    }
    return ICE_OK;
}

static ice_status read_delta_strings(ice_buf *out, const ice_parquet_node *leaf, ice_cursor *in,
                                     bool with_prefixes, size_t most, ice_error *err)
{
    ice_buf shared = {0}, own = {0};
    ice_status rc;

    if (with_prefixes)
        ICE_TRY(read_deltas(&shared, in, sizeof(uint32_t), most, err));
    ICE_TRY(read_deltas(&own, in, sizeof(uint32_t), most, err));
    if (with_prefixes && shared.len != own.len)
        ICE_TRY(undecodable(err));
    ICE_TRY(join_strings(out, leaf, in, (void *)shared.data, (void *)own.data,
                         own.len / sizeof(uint32_t), err));
done:
    ice_buf_clear(&shared);
    ice_buf_clear(&own);
    return rc;
}

static ice_status join_streams(ice_buf *out, size_t width, ice_slice streams, ice_error *err)
{
    size_t count = streams.len / width;

    if (streams.len % width)
        return undecodable(err);
    ICE_CHECK(make_room(out, streams.len, err));
    uint8_t *to = out->data;
    for (size_t i = 0; i < count; i++)
        for (size_t byte = 0; byte < width; byte++)
            *to++ = streams.data[byte * count + i];
    out->len = streams.len;
    return ICE_OK;
}

ice_status ice_parquet_to_plain(ice_buf *out, const ice_parquet_node *leaf, int encoding,
                                ice_slice values, size_t count, ice_error *err)
{
    ice_cursor in = ice_cursor_of(values);
    pq_physical physical = leaf->physical;

    out->len = 0;
    if (!values.len) /* a page of nulls */
        return ICE_OK;
    if (encoding == PQ_DELTA_BINARY_PACKED && (physical == PQ_INT32 || physical == PQ_INT64))
        return read_deltas(out, &in, leaf->width, count, err);
    if (encoding == PQ_DELTA_LENGTH_BYTE_ARRAY && physical == PQ_BYTE_ARRAY)
        return read_delta_strings(out, leaf, &in, false, count, err);
    if (encoding == PQ_DELTA_BYTE_ARRAY && physical >= PQ_BYTE_ARRAY)
        return read_delta_strings(out, leaf, &in, true, count, err);
    if (encoding == PQ_BYTE_STREAM_SPLIT && leaf->width && physical != PQ_BOOLEAN)
        return join_streams(out, leaf->width, values, err);
    return ice_error_set(err, ICE_UNSUPPORTED, "encoding %d is not supported for its type",
                         encoding);
}
