#include "files/text_stream.h"

#include <errno.h>
#include <iconv.h>
#include <poll.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "codec/compress.h"
#include "column/text.h"

#define LOCAL_BLOCK ((size_t)128 << 10)
#define REQUEST_BYTES ((size_t)4 << 20)
#define MAX_REQUESTS 16
#define POLL_MS 100

/* Bytes that one stage has made and the next has not used up. */
typedef struct backlog {
    ice_buf buf;
    ice_slice left;
} backlog;

struct ice_text_stream {
    ice_runtime *runtime;
    ice_input *input;
    int fd;
    int64_t offset;
    size_t block;
    backlog stored;
    ice_decompressor *decompressor;
    backlog plain;
    const char *encoding; /* NULL if there is no converter */
    iconv_t converter;
};

/* It polls, since a pipe may stay silent while the work is cancelled. */
ice_status ice_pipe_read(uint8_t *out, size_t *got, ice_runtime *runtime, int fd, size_t len,
                         ice_error *err)
{
    for (*got = 0; *got < len;) {
        ICE_CHECK(ice_runtime_check(runtime, err));
        int ready = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, POLL_MS);
        if (ready == 0)
            continue;
        ssize_t count = ready < 0 ? -1 : read(fd, out + *got, len - *got);
        if (count == 0)
            break;
        if (count > 0)
            *got += (size_t)count;
        else if (errno != EINTR && errno != EAGAIN)
            return ice_error_errno(err, errno, "reading");
    }
    return ICE_OK;
}

typedef struct fetching {
    const ice_text_stream *stream;
    uint8_t *to;
    size_t len;
} fetching;

static ice_status fetch_part(void *context, size_t index, int worker, ice_error *err)
{
    const fetching *job = context;
    size_t at = index * REQUEST_BYTES;

    (void)worker;
    return ice_input_read(job->to + at, job->stream->input, job->stream->offset + (int64_t)at,
                          ICE_MIN(job->len - at, REQUEST_BYTES), err);
}

static ice_status read_source(ice_buf *out, ice_text_stream *stream, size_t len, ice_error *err)
{
    if (stream->input)
        len = (size_t)ICE_MIN((int64_t)len, ice_input_size(stream->input) - stream->offset);
    uint8_t *to = ice_buf_reserve(out, len);
    ICE_CHECK_ALLOC(to);
    if (!stream->input)
        ICE_CHECK(ice_pipe_read(to, &len, stream->runtime, stream->fd, len, err));
    else
        ICE_CHECK(ice_parallel_for(stream->runtime, (len + REQUEST_BYTES - 1) / REQUEST_BYTES,
                                   ice_runtime_jobs(stream->runtime), fetch_part,
                                   &(fetching){stream, to, len}, err));
    out->len += len;
    stream->offset += (int64_t)len;
    return ice_runtime_transferred(stream->runtime, (int64_t)len, err);
}

static ice_status refill_stored(ice_text_stream *stream, ice_error *err)
{
    stream->stored.buf.len = 0;
    ICE_CHECK(read_source(&stream->stored.buf, stream, stream->block, err));
    stream->stored.left = ice_buf_slice(&stream->stored.buf);
    return ICE_OK;
}

static ice_status take(ice_buf *out, backlog *from, size_t len, ice_error *err)
{
    len = ICE_MIN(len, from->left.len);
    ice_buf_append(out, from->left.data, len);
    from->left = (ice_slice){from->left.data + len, from->left.len - len};
    return ice_buf_check(out, err);
}

static ice_status decompress(ice_buf *out, ice_text_stream *stream, size_t len, ice_error *err)
{
    ICE_CHECK_ALLOC(ice_buf_reserve(out, len));
    for (;;) {
        size_t written;
        ICE_CHECK(ice_decompressor_run(out->data + out->len, len, &written, stream->decompressor,
                                       &stream->stored.left, err));
        out->len += written;
        len -= written;
        if (!len)
            return ICE_OK;
        ICE_CHECK(refill_stored(stream, err));
        if (!stream->stored.left.len)
            return ice_decompressor_finish(stream->decompressor, err);
    }
}

static ice_status read_plain(ice_buf *out, ice_text_stream *stream, size_t len, ice_error *err)
{
    if (stream->decompressor)
        return decompress(out, stream, len, err);
    if (!stream->stored.left.len && len >= stream->block)
        return read_source(out, stream, len, err);
    if (!stream->stored.left.len)
        ICE_CHECK(refill_stored(stream, err));
    return take(out, &stream->stored, len, err);
}

/* Keeps what is left, which is at most part of a character. */
static ice_status refill_plain(bool *grew, ice_text_stream *stream, ice_error *err)
{
    backlog *plain = &stream->plain;
    size_t kept = plain->left.len;

    if (kept)
        memmove(plain->buf.data, plain->left.data, kept);
    plain->buf.len = kept;
    ICE_CHECK(read_plain(&plain->buf, stream, LOCAL_BLOCK, err));
    plain->left = ice_buf_slice(&plain->buf);
    *grew = plain->left.len > kept;
    return ICE_OK;
}

static ice_status convert(ice_buf *out, ice_text_stream *stream, size_t len, ice_error *err)
{
    ice_slice *left = &stream->plain.left;
    char *to = (char *)ice_buf_reserve(out, len);
    size_t room = len;

    ICE_CHECK_ALLOC(to);
    for (bool more = true; more;) {
        char *from = (char *)left->data;
        bool stopped = iconv(stream->converter, &from, &left->len, &to, &room) == (size_t)-1;
        left->data = (const uint8_t *)from;
        if (stopped && errno != EINVAL)
            break;
        ICE_CHECK(refill_plain(&more, stream, err));
    }
    /* Some converters hold a letter back, in case an accent follows. */
    if (!left->len && room == len)
        (void)iconv(stream->converter, NULL, NULL, &to, &room);
    out->len += len - room;
    if (room == len && left->len)
        return ice_error_set(err, ICE_BAD_VALUE,
                             "byte 0x%02x is not valid %s; name the file's character set with "
                             "--encoding",
                             left->data[0], stream->encoding);
    return ICE_OK;
}

ice_status ice_text_stream_read(ice_buf *out, ice_text_stream *stream, size_t len, ice_error *err)
{
    if (stream->encoding)
        return convert(out, stream, len, err);
    if (stream->plain.left.len)
        return take(out, &stream->plain, len, err);
    return read_plain(out, stream, len, err);
}

static ice_status open_converter(ice_text_stream *stream, const char *encoding, ice_error *err)
{
    ice_slice start = {stream->plain.left.data, ICE_MIN(stream->plain.left.len, 2)};

    if (!encoding && (ice_slice_equal(start, ice_slice_of("\xff\xfe")) ||
                      ice_slice_equal(start, ice_slice_of("\xfe\xff"))))
        encoding = "UTF-16";
    if (!encoding || strcasecmp(encoding, "UTF-8") == 0)
        return ICE_OK;
    stream->converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)stream->converter == -1)
        return ice_error_set(err, ICE_INVALID,
                             "unknown character set '%s'; `iconv --list` shows the names",
                             ice_text_excerpt(ice_slice_of(encoding)).text);
    stream->encoding = encoding;
    return ICE_OK;
}

ice_status ice_text_stream_open(ice_text_stream **out, ice_runtime *runtime, ice_input *input,
                                int fd, const char *encoding, size_t read_ahead, ice_error *err)
{
    ice_text_stream *stream = calloc(1, sizeof(*stream));
    bool remote = input && !ice_starts_with(ice_input_uri(input), "file:");
    size_t block = ICE_MIN(remote ? read_ahead : 0, MAX_REQUESTS * REQUEST_BYTES);
    bool any;
    ice_status rc;

    *out = NULL;
    ICE_CHECK_ALLOC(stream);
    *stream = (ice_text_stream){
        .runtime = runtime, .input = input, .fd = fd, .block = ICE_MAX(block, LOCAL_BLOCK)};
    ICE_TRY(refill_stored(stream, err));
    ice_codec codec = ice_codec_detect(stream->stored.left);
    if (codec != ICE_CODEC_NONE)
        ICE_TRY(ice_decompressor_new(&stream->decompressor, codec, err));
    ICE_TRY(refill_plain(&any, stream, err));
    ICE_TRY(open_converter(stream, encoding, err));
    *out = stream;
    stream = NULL;
done:
    ice_text_stream_free(stream);
    return rc;
}

void ice_text_stream_free(ice_text_stream *stream)
{
    if (!stream)
        return;
    if (stream->encoding)
        iconv_close(stream->converter);
    ice_decompressor_free(stream->decompressor);
    ice_buf_clear(&stream->stored.buf);
    ice_buf_clear(&stream->plain.buf);
    free(stream);
}
