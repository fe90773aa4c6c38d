#include "codec/compress.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <zstd.h>

/* ISA-L counts in 32 bits. */
#define GZIP_STEP ((size_t)1 << 30)

struct ice_decompressor {
    ice_codec codec;
    bool at_boundary; /* of a gzip member or a zstd frame */
    ZSTD_DCtx *zstd;
    struct inflate_state *gzip;
};

ice_status ice_decompressor_new(ice_decompressor **out, ice_codec codec, ice_error *err)
{
    *out = NULL;
    if (codec != ICE_CODEC_GZIP && codec != ICE_CODEC_ZSTD)
        return ice_error_set(err, ICE_UNSUPPORTED, "%s data cannot be read as a stream",
                             ice_codec_name(codec));
    ice_decompressor *stream = calloc(1, sizeof *stream);
    ICE_CHECK_ALLOC(stream);
    stream->codec = codec;
    stream->at_boundary = true;
    if (codec == ICE_CODEC_ZSTD)
        stream->zstd = ZSTD_createDCtx();
    else
        stream->gzip = malloc(sizeof *stream->gzip);
    if (!stream->zstd && !stream->gzip) {
        free(stream);
        return ice_error_no_memory(err);
    }
    *out = stream;
    return ICE_OK;
}

static bool step_zstd(ZSTD_outBuffer *to, ice_decompressor *stream, ZSTD_inBuffer *from)
{
    size_t hint = ZSTD_decompressStream(stream->zstd, to, from);
    stream->at_boundary = hint == 0;
    return !ZSTD_isError(hint);
}

static bool step_gzip(ZSTD_outBuffer *to, ice_decompressor *stream, ZSTD_inBuffer *from)
{
    struct inflate_state *state = stream->gzip;
    uint8_t *in = (uint8_t *)from->src + from->pos;
    uint8_t *out = (uint8_t *)to->dst + to->pos;

    if (stream->at_boundary) {
        if (*in == 0) { /* gzip itself accepts zeros as padding after a member */
            from->pos++;
            return true;
        }
        isal_inflate_init(state);
        state->crc_flag = ISAL_GZIP;
    }
    state->next_in = in;
    state->avail_in = (uint32_t)ICE_MIN(from->size - from->pos, GZIP_STEP);
    state->next_out = out;
    state->avail_out = (uint32_t)ICE_MIN(to->size - to->pos, GZIP_STEP);
    int result = isal_inflate(state);
    from->pos += (size_t)(state->next_in - in);
    to->pos += (size_t)(state->next_out - out);
    stream->at_boundary = state->block_state == ISAL_BLOCK_FINISH;
    return result == ISAL_DECOMP_OK;
}

ice_status ice_decompressor_run(void *out, size_t room, size_t *written, ice_decompressor *stream,
                                ice_slice *in, ice_error *err)
{
    ZSTD_outBuffer to = {out, room, 0};
    ZSTD_inBuffer from = {in->len ? (const void *)in->data : "", in->len, 0};

    *written = 0;
    while (to.pos < room && !(stream->at_boundary && from.pos == from.size)) {
        size_t before = to.pos + from.pos;
        bool ok = stream->zstd ? step_zstd(&to, stream, &from) : step_gzip(&to, stream, &from);
        bool stuck = to.pos + from.pos == before;
        if (!ok || (stuck && from.pos < from.size && !stream->at_boundary))
            return ice_error_set(err, ICE_CORRUPT, "the %s data is damaged",
                                 ice_codec_name(stream->codec));
        if (stuck && from.pos == from.size)
            break;
    }
    *written = to.pos;
    if (from.pos)
        *in = (ice_slice){in->data + from.pos, in->len - from.pos};
    return ICE_OK;
}

ice_status ice_decompressor_finish(const ice_decompressor *stream, ice_error *err)
{
    if (!stream->at_boundary)
        return ice_error_set(err, ICE_CORRUPT, "the %s data is cut short",
                             ice_codec_name(stream->codec));
    return ICE_OK;
}

void ice_decompressor_free(ice_decompressor *stream)
{
    if (!stream)
        return;
    ZSTD_freeDCtx(stream->zstd);
    free(stream->gzip);
    free(stream);
}
