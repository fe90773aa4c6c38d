/* CRoaring trusts a bitmap's counts and order, and reads out of bounds if they lie. So each is
 * checked here first, against the portable Roaring format. */
#include "format/deletion_vector.h"

#include "base/cursor.h"
#include "codec/checksum.h"

#define BLOB_MAGIC 0x6439d3d1
#define COOKIE_WITH_RUNS 12347
#define COOKIE_WITHOUT_RUNS 12346
#define LARGEST_ARRAY 4096
#define CONTAINER_SPAN 65536

static uint64_t read_le(ice_cursor *in, size_t size)
{
    ice_slice bytes = ice_cursor_take(in, size);
    uint64_t value = 0;

    for (size_t i = bytes.len; i-- > 0;)
        value = value << 8 | bytes.data[i];
    return value;
}

static uint32_t read_be32(ice_cursor *in)
{
    return __builtin_bswap32((uint32_t)read_le(in, 4));
}

/* An array is taken for runs of one value each. */
static bool runs_ascend(ice_cursor *in, uint64_t count, bool with_lengths, uint64_t cardinality)
{
    uint64_t next = 0, total = 0;

    for (; count > 0 && !in->bad; count--) {
        uint64_t start = read_le(in, 2), length = 1 + (with_lengths ? read_le(in, 2) : 0);
        if (start < next)
            return false;
        next = start + length;
        total += length;
    }
    return next <= CONTAINER_SPAN && total == cardinality;
}

static bool container_is_sound(ice_cursor *in, bool has_runs, uint64_t cardinality)
{
    uint64_t bits = 0;

    if (has_runs || cardinality <= LARGEST_ARRAY)
        return runs_ascend(in, has_runs ? read_le(in, 2) : cardinality, has_runs, cardinality);
    for (int i = 0; i < CONTAINER_SPAN / 64; i++)
        bits += (uint64_t)__builtin_popcountll(read_le(in, 8));
    return bits == cardinality;
}

/* Moves past one 32-bit bitmap, and counts its containers. */
static bool bitmap_is_sound(uint64_t *containers, ice_cursor *in)
{
    uint64_t cookie = read_le(in, 4), next_key = 0;
    bool with_runs = (cookie & 0xffff) == COOKIE_WITH_RUNS;
    uint64_t count = *containers = with_runs ? (cookie >> 16) + 1 : read_le(in, 4);
    ice_slice run_flags = ice_cursor_take(in, with_runs ? (count + 7) / 8 : 0);
    ice_cursor headers = ice_cursor_of(ice_cursor_take(in, 4 * count));

    if (!with_runs || count >= 4)
        ice_cursor_take(in, 4 * count); /* offsets, which CRoaring skips too */
    if (!with_runs && cookie != COOKIE_WITHOUT_RUNS)
        return false;
    for (uint64_t i = 0; i < count && !in->bad; i++) {
        uint64_t key = read_le(&headers, 2), cardinality = read_le(&headers, 2) + 1;
        bool has_runs = with_runs && (run_flags.data[i / 8] >> (i % 8) & 1);
        if (key < next_key || !container_is_sound(in, has_runs, cardinality))
            return false;
        next_key = key + 1;
    }
    return !in->bad;
}

ice_status ice_deletion_vector_decode(roaring_bitmap_t **out, ice_slice blob, ice_error *err)
{
    ice_cursor frame = ice_cursor_of(blob);
    ice_slice body = ice_cursor_take(&frame, read_be32(&frame)), low = {0};
    uint32_t checksum = read_be32(&frame);
    ice_cursor in = ice_cursor_of(body);
    bool sound = true;

    *out = NULL;
    if (frame.bad || ice_cursor_left(&frame) || read_le(&in, 4) != BLOB_MAGIC)
        return ice_error_set(err, ICE_CORRUPT, "no deletion vector lies at the recorded offset");
    if (ice_crc32(0, body.data, body.len) != checksum)
        return ice_error_set(err, ICE_CORRUPT, "a deletion vector fails its checksum");

    for (uint64_t left = read_le(&in, 8), next_key = 0; left > 0 && sound; left--) {
        uint64_t key = read_le(&in, 4), containers = 0;
        const uint8_t *start = in.at;
        sound = key >= next_key && bitmap_is_sound(&containers, &in);
        if (sound && key > 0 && containers > 0)
            return ice_error_set(err, ICE_UNSUPPORTED,
                                 "a deletion vector has positions of 2^32 or more");
        if (key == 0 && containers > 0)
            low = (ice_slice){start, (size_t)(in.at - start)};
        next_key = key + 1;
    }
    if (!sound || in.bad || ice_cursor_left(&in))
        return ice_error_set(err, ICE_CORRUPT, "a deletion vector's bitmap is malformed");
    ICE_CHECK_ALLOC(*out = low.len ? roaring_bitmap_portable_deserialize_safe(
                                         (const char *)low.data, low.len)
                                   : roaring_bitmap_create());
    return ICE_OK;
}
