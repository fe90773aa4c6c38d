#include "base/buf.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

int ice_slice_compare(ice_slice a, ice_slice b)
{
    size_t common = ICE_MIN(a.len, b.len);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

bool ice_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ice_ends_with(const char *text, const char *suffix)
{
    size_t len = strlen(text), suffix_len = strlen(suffix);
    return len >= suffix_len && strcmp(text + len - suffix_len, suffix) == 0;
}

bool ice_text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool ice_text_to_int(int64_t *out, const char *text)
{
    char *end;
    if (!text || !*text || isspace((unsigned char)*text))
        return false;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    if (errno || *end)
        return false;
    *out = value;
    return true;
}

uint8_t *ice_buf_grow(ice_buf *buf, size_t extra)
{
    if (!buf->failed && extra < SIZE_MAX / 4 - buf->len) {
        /* One spare byte holds ice_buf_text()'s NUL. */
        size_t cap = ICE_MAX(buf->len + extra + 1, ICE_MAX(buf->cap * 2, 64));
        uint8_t *data = realloc(buf->data, cap);
        if (data) {
            buf->data = data;
            buf->cap = cap;
            return data + buf->len;
        }
    }
    buf->failed = true;
    return NULL;
}

void ice_buf_printf(ice_buf *buf, const char *format, ...)
{
    size_t room = 64;
    char *to;
    while ((to = (char *)ice_buf_reserve(buf, room))) {
        va_list args;
        va_start(args, format);
        int len = vsnprintf(to, room + 1, format, args);
        va_end(args);
        if (len < 0) {
            buf->failed = true;
            return;
        }
        if ((size_t)len <= room) {
            buf->len += (size_t)len;
            return;
        }
        room = (size_t)len;
    }
}

void ice_buf_hex(ice_buf *buf, const void *data, size_t len)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *bytes = data;
    for (size_t i = 0; i < len; i++) {
        ice_buf_putc(buf, (uint8_t)digits[bytes[i] >> 4]);
        ice_buf_putc(buf, (uint8_t)digits[bytes[i] & 15]);
    }
}

const char *ice_buf_text(ice_buf *buf)
{
    uint8_t *end = ice_buf_reserve(buf, 0);
    if (!end)
        return "";
    *end = 0;
    return (const char *)buf->data;
}

void ice_buf_clear(ice_buf *buf)
{
    free(buf->data);
    *buf = (ice_buf){0};
}
