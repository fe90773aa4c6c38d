/* A text file or pipe, read once from start to end, as UTF-8. */
#ifndef ICE_FILES_TEXT_STREAM_H
#define ICE_FILES_TEXT_STREAM_H

#include "storage/storage.h"

typedef struct ice_text_stream ice_text_stream;

/* Reads `input`, or else the descriptor `fd`; both are borrowed. Gzip and zstd are known by their
 * first bytes. `encoding` is one of iconv's names; NULL is UTF-8, or UTF-16 after its byte order
 * mark. UTF-8 is passed on unchecked. Bytes read count as progress. A remote file is fetched
 * `read_ahead` bytes at a time. */
ICE_RESULT ice_text_stream_open(ice_text_stream **out, ice_runtime *runtime, ice_input *input,
                                int fd, const char *encoding, size_t read_ahead, ice_error *err);

/* Appends about `len` bytes, which is at least 16; none at the end. Text in front of a byte that
 * is not of the encoding is delivered first, and the next call fails with ICE_BAD_VALUE. */
ICE_RESULT ice_text_stream_read(ice_buf *out, ice_text_stream *stream, size_t len, ice_error *err);
void ice_text_stream_free(ice_text_stream *stream);

/* Reads `len` bytes of a descriptor, or fewer at its end. */
ICE_RESULT ice_pipe_read(uint8_t *out, size_t *got, ice_runtime *runtime, int fd, size_t len,
                         ice_error *err);

#endif
