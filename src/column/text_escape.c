/* Checking text, and making it safe to show. */
#include "column/text.h"

#include <utf8proc.h>

/* The length of the character at the start of `text`, or 0 if it is not UTF-8. */
static size_t decode(int32_t *code, const uint8_t *text, size_t len)
{
    utf8proc_ssize_t taken = utf8proc_iterate(text, (utf8proc_ssize_t)ICE_MIN(len, 4), code);
    return taken > 0 ? (size_t)taken : 0;
}

static bool is_ascii_block(const uint8_t *text)
{
    uint64_t words[4];
    memcpy(words, text, sizeof(words));
    return !((words[0] | words[1] | words[2] | words[3]) & UINT64_C(0x8080808080808080));
}

size_t ice_utf8_valid_prefix(ice_slice text)
{
    enum { BLOCK = 32 };
    size_t at = 0;

    while (at < text.len) {
        while (text.len - at >= BLOCK && is_ascii_block(text.data + at))
            at += BLOCK;
        for (size_t end = ICE_MIN(at + BLOCK, text.len); at < end;) {
            int32_t code;
            size_t len = text.data[at] < 0x80 ? 1 : decode(&code, text.data + at, text.len - at);
            if (!len)
                return at;
            at += len;
        }
    }
    return at;
}

/* Controls, line separators, and the marks that reorder a line. */
static bool is_unsafe(int32_t code)
{
    return code < ' ' || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

size_t ice_text_escape(ice_buf *out, ice_slice text)
{
    size_t width = 0;

    for (size_t at = 0; at < text.len;) {
        size_t start = at;
        while (at < text.len && text.data[at] >= ' ' && text.data[at] < 0x7f)
            at++;
        ice_buf_append(out, text.data + start, at - start);
        width += at - start;
        if (at == text.len)
            break;

        int32_t code;
        uint8_t byte = text.data[at];
        size_t len = decode(&code, text.data + at, text.len - at);
        size_t before = out->len;
        if (len && !is_unsafe(code)) {
            ice_buf_append(out, text.data + at, len);
            width += (size_t)utf8proc_charwidth(code);
            at += len;
            continue;
        }
        if (byte == '\n' || byte == '\r' || byte == '\t')
            ice_buf_puts(out, byte == '\n' ? "\\n" : byte == '\r' ? "\\r" : "\\t");
        else if (len > 1)
            ice_buf_printf(out, "\\u%04x", (unsigned)code);
        else
            ice_buf_printf(out, "\\x%02x", byte);
        width += out->len - before;
        at += ICE_MAX(len, 1);
    }
    return width;
}

ice_excerpt ice_text_excerpt(ice_slice text)
{
    ice_excerpt excerpt = {{0}};
    const size_t room = sizeof(excerpt.text) - sizeof("...");
    ice_buf escaped = {0};

    text.len = ICE_MIN(text.len, 2 * room);
    ice_text_escape(&escaped, text);
    size_t len = ice_utf8_valid_prefix((ice_slice){escaped.data, ICE_MIN(escaped.len, room)});
    if (len)
        memcpy(excerpt.text, escaped.data, len);
    if (len < escaped.len)
        memcpy(excerpt.text + len, "...", sizeof("..."));
    ice_buf_clear(&escaped);
    return excerpt;
}
