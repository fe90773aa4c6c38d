/* Borrowed bytes, and a growing buffer. */
#ifndef ICE_BASE_BUF_H
#define ICE_BASE_BUF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

typedef struct ice_slice {
    const uint8_t *data;
    size_t len;
} ice_slice;

static inline ice_slice ice_slice_of(const char *text)
{
    return (ice_slice){(const uint8_t *)text, strlen(text)};
}

/* Unsigned bytewise order, which for UTF-8 is code point order. */
int ice_slice_compare(ice_slice a, ice_slice b);

static inline bool ice_slice_equal(ice_slice a, ice_slice b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

bool ice_starts_with(const char *text, const char *prefix);
bool ice_ends_with(const char *text, const char *suffix);

/* Equality of strings that may be NULL. */
bool ice_text_equal(const char *a, const char *b);

/* A whole decimal integer, with nothing around it. */
bool ice_text_to_int(int64_t *out, const char *text);

/* Starts as {0}. A failed allocation sets `failed`, which stays set, so a run of appends needs
 * one ice_buf_check() before the bytes are used. */
typedef struct ice_buf {
    uint8_t *data;
    size_t len;
    size_t cap;
    bool failed;
} ice_buf;

uint8_t *ice_buf_grow(ice_buf *buf, size_t extra);

/* Room for `extra` more bytes after `len`, which the caller then advances; NULL on failure. */
static inline uint8_t *ice_buf_reserve(ice_buf *buf, size_t extra)
{
    return extra < buf->cap - buf->len ? buf->data + buf->len : ice_buf_grow(buf, extra);
}

static inline void ice_buf_append(ice_buf *buf, const void *data, size_t len)
{
    uint8_t *to = ice_buf_reserve(buf, len);
    if (to && len) {
        memcpy(to, data, len);
        buf->len += len;
    }
}

static inline void ice_buf_putc(ice_buf *buf, uint8_t byte)
{
    ice_buf_append(buf, &byte, 1);
}

static inline void ice_buf_puts(ice_buf *buf, const char *text)
{
    ice_buf_append(buf, text, strlen(text));
}

static inline ice_slice ice_buf_slice(const ice_buf *buf)
{
    return (ice_slice){buf->data, buf->len};
}

void ice_buf_printf(ice_buf *buf, const char *format, ...) ICE_PRINTF(2, 3);

/* Lower-case hexadecimal. */
void ice_buf_hex(ice_buf *buf, const void *data, size_t len);

/* The contents with a NUL after them, valid until the next change; never NULL. */
const char *ice_buf_text(ice_buf *buf);

static inline ICE_RESULT ice_buf_check(const ice_buf *buf, ice_error *err)
{
    return buf->failed ? ice_error_no_memory(err) : ICE_OK;
}

/* Frees the memory. To keep it for reuse, set `len` to 0 instead. */
void ice_buf_clear(ice_buf *buf);

#endif
