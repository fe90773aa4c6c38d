/* Compression. Damaged input is ICE_CORRUPT. */
#ifndef ICE_CODEC_COMPRESS_H
#define ICE_CODEC_COMPRESS_H

#include "base/buf.h"

typedef enum ice_codec {
    ICE_CODEC_NONE,
    ICE_CODEC_SNAPPY, /* one raw block */
    ICE_CODEC_GZIP,   /* reading accepts several members in a row */
    ICE_CODEC_DEFLATE,
    ICE_CODEC_ZSTD, /* reading accepts several frames in a row */
    ICE_CODEC_LZ4_RAW,
    ICE_CODEC_LZ4_HADOOP, /* reading falls back to one raw block, which some writers call so */
    ICE_CODEC_BROTLI,
} ice_codec;

/* 1 for zstd and brotli, and 6 for gzip and deflate. */
#define ICE_LEVEL_DEFAULT INT32_MIN

/* The libraries' state, made on first use and kept for the next call. Starts as {0}, and serves
 * one thread at a time. Calls accept NULL for it, and then keep nothing. */
typedef struct ice_codecs {
    struct ZSTD_CCtx_s *zstd_out;
    struct ZSTD_DCtx_s *zstd_in;
    struct libdeflate_compressor *deflate_out;
    struct libdeflate_decompressor *deflate_in;
    int deflate_level;
    ice_buf staging; /* where a caller may put its input together */
} ice_codecs;

void ice_codecs_clear(ice_codecs *codecs);

const char *ice_codec_name(ice_codec codec);

/* Gzip or zstd by the first four bytes, else ICE_CODEC_NONE. */
ice_codec ice_codec_detect(ice_slice start);

/* Appends to `out`. A level beyond the codec's range is taken as the nearest within it. */
ICE_RESULT ice_compress(ice_buf *out, ice_codecs *codecs, ice_codec codec, int level, ice_slice in,
                        ice_error *err);

/* Fills `out` with exactly `len` bytes; input that holds more or fewer is damaged. */
ICE_RESULT ice_decompress(void *out, size_t len, ice_codecs *codecs, ice_codec codec, ice_slice in,
                          ice_error *err);

/* Appends output of unknown size; more than `max_bytes` of it is ICE_CORRUPT. */
ICE_RESULT ice_decompress_append(ice_buf *out, ice_codecs *codecs, ice_codec codec, ice_slice in,
                                 size_t max_bytes, ice_error *err);

/* Decompresses a gzip or zstd stream piece by piece. */
typedef struct ice_decompressor ice_decompressor;

ICE_RESULT ice_decompressor_new(ice_decompressor **out, ice_codec codec, ice_error *err);

/* Writes up to `room` bytes, sets *written, and advances `in` past what it used. Fewer than
 * `room` means that all of `in` is used and more is needed. */
ICE_RESULT ice_decompressor_run(void *out, size_t room, size_t *written, ice_decompressor *stream,
                                ice_slice *in, ice_error *err);

/* Once the input has ended and a run has written fewer than `room`: fails if it was cut short. */
ICE_RESULT ice_decompressor_finish(const ice_decompressor *stream, ice_error *err);
void ice_decompressor_free(ice_decompressor *stream);

#endif
