/* Checking that text is UTF-8, and cutting it between characters. */
#include "column/text.h"

#include <utf8proc.h>

#include "base/quote.h"

#define BLOCK 128

/* The length of the character at the start of `text`, or 0 if it is not UTF-8. */
static size_t character_length(const uint8_t *text, size_t len)
{
    int32_t code;
    utf8proc_ssize_t taken = utf8proc_iterate(text, (utf8proc_ssize_t)ICE_MIN(len, 4), &code);
    return taken > 0 ? (size_t)taken : 0;
}

static bool is_ascii_block(const uint8_t *text)
{
    uint8_t bits = 0;
    for (size_t i = 0; i < BLOCK; i++)
        bits |= text[i];
    return bits < 0x80;
}

size_t ice_utf8_valid_prefix(ice_slice text)
{
    size_t at = 0;

    while (at < text.len) {
        while (text.len - at >= BLOCK && is_ascii_block(text.data + at))
            at += BLOCK;
        for (size_t end = ICE_MIN(at + BLOCK, text.len); at < end;) {
            size_t len = text.data[at] < 0x80 ? 1 : character_length(text.data + at, text.len - at);
            if (!len)
                return at;
            at += len;
        }
    }
    return at;
}

ice_excerpt ice_text_excerpt(ice_slice text)
{
    ice_excerpt excerpt = {{0}};
    const size_t room = sizeof(excerpt.text) - sizeof("...");
    ice_buf escaped = {0};

    text.len = ICE_MIN(text.len, 2 * room);
    ice_quote_printable(&escaped, text);
    size_t len = ice_utf8_valid_prefix((ice_slice){escaped.data, ICE_MIN(escaped.len, room)});
    if (len)
        memcpy(excerpt.text, escaped.data, len);
    if (len < escaped.len)
        memcpy(excerpt.text + len, "...", sizeof("..."));
    ice_buf_clear(&escaped);
    return excerpt;
}
