#include "codec/compress.h"

#include <brotli/decode.h>
#include <brotli/encode.h>
#include <endian.h>
#include <libdeflate.h>
#include <lz4.h>
#include <snappy-c.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/cursor.h"

/* The size of the buffer that Hadoop's LZ4 decompressor has by default. */
#define HADOOP_BLOCK ((size_t)256 << 10)

typedef enum outcome {
    DONE,
    NO_ROOM, /* LZ4 cannot tell this from damage */
    DAMAGED,
    NO_MEMORY,
} outcome;

typedef struct target {
    uint8_t *data;
    size_t room;
    size_t len;
} target;

void ice_codecs_clear(ice_codecs *codecs)
{
    ZSTD_freeCCtx(codecs->zstd_out);
    ZSTD_freeDCtx(codecs->zstd_in);
    libdeflate_free_compressor(codecs->deflate_out);
    libdeflate_free_decompressor(codecs->deflate_in);
    ice_buf_clear(&codecs->staging);
    *codecs = (ice_codecs){0};
}

const char *ice_codec_name(ice_codec codec)
{
    static const char *const names[] = {"uncompressed", "snappy",  "gzip", "deflate",
                                        "zstd",         "lz4_raw", "lz4",  "brotli"};
    return names[codec];
}

ice_codec ice_codec_detect(ice_slice start)
{
    if (start.len < 4)
        return ICE_CODEC_NONE;
    if (memcmp(start.data, "\x1f\x8b\x08", 3) == 0)
        return ICE_CODEC_GZIP;
    bool skippable = (start.data[0] & 0xf0) == 0x50 && !memcmp(start.data + 1, "\x2a\x4d\x18", 3);
    if (skippable || memcmp(start.data, "\x28\xb5\x2f\xfd", 4) == 0)
        return ICE_CODEC_ZSTD;
    return ICE_CODEC_NONE;
}

static int choose_level(int level, int usual, int lowest, int highest)
{
    return level == ICE_LEVEL_DEFAULT ? usual : ICE_MAX(lowest, ICE_MIN(level, highest));
}

static size_t compressed_bound(ice_codec codec, size_t len)
{
    switch (codec) {
    case ICE_CODEC_SNAPPY:
        return snappy_max_compressed_length(len);
    case ICE_CODEC_GZIP:
    case ICE_CODEC_DEFLATE:
        return libdeflate_gzip_compress_bound(NULL, len);
    case ICE_CODEC_ZSTD:
        return ZSTD_compressBound(len);
    case ICE_CODEC_BROTLI:
        return BrotliEncoderMaxCompressedSize(len);
    default:
        return len + len / 128 + 64;
    }
}

static bool compress_deflate(target *to, ice_codecs *codecs, bool gzip, int level, ice_slice in)
{
    if (!codecs->deflate_out || codecs->deflate_level != level) {
        libdeflate_free_compressor(codecs->deflate_out);
        codecs->deflate_out = libdeflate_alloc_compressor(level);
        codecs->deflate_level = level;
        if (!codecs->deflate_out)
            return false;
    }
    to->len = (gzip ? libdeflate_gzip_compress : libdeflate_deflate_compress)(
        codecs->deflate_out, in.data, in.len, to->data, to->room);
    return to->len > 0;
}

static bool compress_zstd(target *to, ice_codecs *codecs, int level, ice_slice in)
{
    if (!codecs->zstd_out)
        codecs->zstd_out = ZSTD_createCCtx();
    if (!codecs->zstd_out)
        return false;
    to->len = ZSTD_compressCCtx(codecs->zstd_out, to->data, to->room, in.data, in.len, level);
    return !ZSTD_isError(to->len);
}

static size_t compress_lz4(uint8_t *out, ice_slice in)
{
    return (size_t)LZ4_compress_default((const char *)in.data, (char *)out, (int)in.len,
                                        LZ4_compressBound((int)in.len));
}

static void compress_hadoop(target *to, ice_slice in)
{
    for (ice_cursor rest = ice_cursor_of(in); ice_cursor_left(&rest);) {
        ice_slice block = ice_cursor_take(&rest, ICE_MIN(ice_cursor_left(&rest), HADOOP_BLOCK / 2));
        size_t len = compress_lz4(to->data + to->len + 8, block);
        uint32_t sizes[] = {htobe32((uint32_t)block.len), htobe32((uint32_t)len)};
        memcpy(to->data + to->len, sizes, sizeof sizes);
        to->len += sizeof sizes + len;
    }
}

static bool compress_into(target *to, ice_codecs *codecs, ice_codec codec, int level, ice_slice in)
{
    switch (codec) {
    case ICE_CODEC_NONE:
        memcpy(to->data, in.data, in.len);
        to->len = in.len;
        return true;
    case ICE_CODEC_SNAPPY:
        to->len = to->room;
        return snappy_compress((const char *)in.data, in.len, (char *)to->data, &to->len) ==
               SNAPPY_OK;
    case ICE_CODEC_GZIP:
    case ICE_CODEC_DEFLATE:
        return compress_deflate(to, codecs, codec == ICE_CODEC_GZIP, choose_level(level, 6, 0, 12),
                                in);
    case ICE_CODEC_ZSTD:
        return compress_zstd(to, codecs, choose_level(level, 1, ZSTD_minCLevel(), ZSTD_maxCLevel()),
                             in);
    case ICE_CODEC_LZ4_RAW:
        to->len = compress_lz4(to->data, in);
        return true;
    case ICE_CODEC_LZ4_HADOOP:
        compress_hadoop(to, in);
        return true;
    case ICE_CODEC_BROTLI:
        to->len = to->room;
        return BrotliEncoderCompress(choose_level(level, 1, 0, BROTLI_MAX_QUALITY),
                                     BROTLI_DEFAULT_WINDOW, BROTLI_MODE_GENERIC, in.len, in.data,
                                     &to->len, to->data);
    }
    return false;
}

ice_status ice_compress(ice_buf *out, ice_codecs *codecs, ice_codec codec, int level, ice_slice in,
                        ice_error *err)
{
    ice_codecs own = {0};

    if (in.len > LZ4_MAX_INPUT_SIZE)
        return ice_error_set(err, ICE_UNSUPPORTED, "%zu bytes are too many for one %s block",
                             in.len, ice_codec_name(codec));
    if (!in.len)
        in = ice_slice_of("");
    target to = {.room = compressed_bound(codec, in.len)};
    to.data = ice_buf_reserve(out, to.room);
    bool ok = to.data && compress_into(&to, codecs ? codecs : &own, codec, level, in);
    ice_codecs_clear(&own);
    ICE_CHECK_ALLOC(ok);
    out->len += to.len;
    return ICE_OK;
}

static outcome expand_snappy(target *to, ice_slice in)
{
    to->len = to->room;
    snappy_status status =
        snappy_uncompress((const char *)in.data, in.len, (char *)to->data, &to->len);
    if (status == SNAPPY_BUFFER_TOO_SMALL)
        return NO_ROOM;
    return status == SNAPPY_OK ? DONE : DAMAGED;
}

static outcome expand_deflate(target *to, ice_codecs *codecs, bool gzip, ice_slice in)
{
    if (!codecs->deflate_in)
        codecs->deflate_in = libdeflate_alloc_decompressor();
    if (!codecs->deflate_in)
        return NO_MEMORY;
    size_t at = 0;
    do {
        size_t used = 0, made = 0;
        enum libdeflate_result result =
            (gzip ? libdeflate_gzip_decompress_ex : libdeflate_deflate_decompress_ex)(
                codecs->deflate_in, in.data + at, in.len - at, to->data + to->len,
                to->room - to->len, &used, &made);
        if (result != LIBDEFLATE_SUCCESS)
            return result == LIBDEFLATE_INSUFFICIENT_SPACE ? NO_ROOM : DAMAGED;
        at += used;
        to->len += made;
        /* Python's Avro writers leave part of a zlib trailer after a raw stream. */
    } while (gzip && at < in.len);
    return DONE;
}

static outcome expand_zstd(target *to, ice_codecs *codecs, ice_slice in)
{
    if (!codecs->zstd_in)
        codecs->zstd_in = ZSTD_createDCtx();
    if (!codecs->zstd_in)
        return NO_MEMORY;
    to->len = ZSTD_decompressDCtx(codecs->zstd_in, to->data, to->room, in.data, in.len);
    if (!ZSTD_isError(to->len))
        return DONE;
    return ZSTD_getErrorCode(to->len) == ZSTD_error_dstSize_tooSmall ? NO_ROOM : DAMAGED;
}

static outcome expand_lz4(target *to, ice_slice in)
{
    if (in.len > INT32_MAX)
        return DAMAGED;
    int made = LZ4_decompress_safe((const char *)in.data, (char *)to->data + to->len, (int)in.len,
                                   (int)ICE_MIN(to->room - to->len, INT32_MAX));
    if (made < 0)
        return NO_ROOM;
    to->len += (size_t)made;
    return DONE;
}

static uint32_t take_size(ice_cursor *in)
{
    uint32_t size = 0;
    ice_slice bytes = ice_cursor_take(in, sizeof size);
    memcpy(&size, bytes.data, bytes.len);
    return be32toh(size);
}

/* Blocks of: the size when expanded, then pieces that each follow their own size. */
static outcome expand_hadoop(target *to, ice_slice in)
{
    ice_cursor rest = ice_cursor_of(in);
    bool framed = true;

    while (framed && ice_cursor_left(&rest)) {
        size_t end = to->len + take_size(&rest);
        while (framed && to->len < end)
            framed = expand_lz4(to, ice_cursor_take(&rest, take_size(&rest))) == DONE && !rest.bad;
        framed = framed && to->len == end && !rest.bad;
    }
    if (framed)
        return DONE;
    to->len = 0;
    return expand_lz4(to, in);
}

static outcome expand_brotli(target *to, ice_slice in)
{
    BrotliDecoderState *state = BrotliDecoderCreateInstance(NULL, NULL, NULL);
    uint8_t *at = to->data;
    size_t room = to->room;

    if (!state)
        return NO_MEMORY;
    BrotliDecoderResult result =
        BrotliDecoderDecompressStream(state, &in.len, &in.data, &room, &at, NULL);
    BrotliDecoderDestroyInstance(state);
    to->len = to->room - room;
    if (result == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT)
        return NO_ROOM;
    return result == BROTLI_DECODER_RESULT_SUCCESS ? DONE : DAMAGED;
}

static outcome expand(target *to, ice_codecs *codecs, ice_codec codec, ice_slice in)
{
    if (!in.len)
        return codec == ICE_CODEC_NONE || codec == ICE_CODEC_LZ4_HADOOP ? DONE : DAMAGED;
    switch (codec) {
    case ICE_CODEC_NONE:
        if (in.len > to->room)
            return NO_ROOM;
        memcpy(to->data, in.data, in.len);
        to->len = in.len;
        return DONE;
    case ICE_CODEC_SNAPPY:
        return expand_snappy(to, in);
    case ICE_CODEC_GZIP:
    case ICE_CODEC_DEFLATE:
        return expand_deflate(to, codecs, codec == ICE_CODEC_GZIP, in);
    case ICE_CODEC_ZSTD:
        return expand_zstd(to, codecs, in);
    case ICE_CODEC_LZ4_RAW:
        return expand_lz4(to, in);
    case ICE_CODEC_LZ4_HADOOP:
        return expand_hadoop(to, in);
    case ICE_CODEC_BROTLI:
        return expand_brotli(to, in);
    }
    return DAMAGED;
}

static ice_status report(outcome result, ice_codec codec, ice_error *err)
{
    ICE_CHECK_ALLOC(result != NO_MEMORY);
    if (result != DONE)
        return ice_error_set(err, ICE_CORRUPT, "the %s data is damaged", ice_codec_name(codec));
    return ICE_OK;
}

ice_status ice_decompress(void *out, size_t len, ice_codecs *codecs, ice_codec codec, ice_slice in,
                          ice_error *err)
{
    uint8_t nowhere[1];
    ice_codecs own = {0};
    target to = {len ? out : nowhere, len, 0};

    if (!len && !in.len)
        return ICE_OK;
    outcome result = expand(&to, codecs ? codecs : &own, codec, in);
    ice_codecs_clear(&own);
    return report(result == DONE && to.len != len ? DAMAGED : result, codec, err);
}

/* What the data says of its own size, where that is believable; else a guess. */
static size_t likely_size(ice_codec codec, ice_slice in)
{
    size_t stated = 0;

    if (codec == ICE_CODEC_SNAPPY) {
        if (snappy_uncompressed_length((const char *)in.data, in.len, &stated) != SNAPPY_OK)
            stated = 0;
    } else if (codec == ICE_CODEC_ZSTD) {
        stated = (size_t)ZSTD_getFrameContentSize(in.data, in.len);
    } else if (codec == ICE_CODEC_GZIP && in.len >= 4) {
        uint32_t trailer;
        memcpy(&trailer, in.data + in.len - 4, 4);
        stated = le32toh(trailer);
    }
    return stated && stated / 1024 <= in.len ? stated : in.len * 12 + 4096;
}

ice_status ice_decompress_append(ice_buf *out, ice_codecs *codecs, ice_codec codec, ice_slice in,
                                 size_t max_bytes, ice_error *err)
{
    ice_codecs own = {0};
    size_t room = ICE_MIN(likely_size(codec, in), max_bytes);
    outcome result;

    for (;; room = room < max_bytes / 4 ? room * 4 : max_bytes) {
        target to = {ice_buf_reserve(out, room), room, 0};
        result = to.data ? expand(&to, codecs ? codecs : &own, codec, in) : NO_MEMORY;
        if (result == DONE)
            out->len += to.len;
        if (result != NO_ROOM || room == max_bytes)
            break;
    }
    ice_codecs_clear(&own);
    if (result == NO_ROOM)
        return ice_error_set(err, ICE_CORRUPT,
                             "the %s data is damaged, or expands past the limit of %zu bytes",
                             ice_codec_name(codec), max_bytes);
    return report(result, codec, err);
}
