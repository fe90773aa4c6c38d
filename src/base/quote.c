#include "base/quote.h"

#include <utf8proc.h>

#define BROKEN (-1)

/* Decodes the character at `at` and returns its length. One broken byte is a character. */
static size_t decode(int32_t *code, ice_slice text, size_t at)
{
    if (text.data[at] < 0x80) {
        *code = text.data[at];
        return 1;
    }
    utf8proc_ssize_t len =
        utf8proc_iterate(text.data + at, (utf8proc_ssize_t)(text.len - at), code);
    if (len > 0)
        return (size_t)len;
    *code = BROKEN;
    return 1;
}

static bool is_printable(int32_t code)
{
    if (code < 0xa0)
        return code >= 0x20 && code < 0x7f;
    bool breaks_or_overrides = code >= 0x2028 && code <= 0x202e;
    bool isolates = code >= 0x2066 && code <= 0x2069;
    return !breaks_or_overrides && !isolates;
}

static const char *short_escape(int32_t code)
{
    return code == '\n' ? "\\n" : code == '\r' ? "\\r" : code == '\t' ? "\\t" : NULL;
}

void ice_quote_printable(ice_buf *out, ice_slice text)
{
    int32_t code;
    for (size_t at = 0, len; at < text.len; at += len) {
        len = decode(&code, text, at);
        if (is_printable(code))
            ice_buf_append(out, text.data + at, len);
        else if (short_escape(code))
            ice_buf_puts(out, short_escape(code));
        else if (len == 1)
            ice_buf_printf(out, "\\x%02x", text.data[at]);
        else
            ice_buf_printf(out, "\\u%04x", (unsigned)code);
    }
}

size_t ice_printable_width(ice_slice text)
{
    size_t width = 0;
    int32_t code;
    for (size_t at = 0; at < text.len;) {
        at += decode(&code, text, at);
        width += code < 0x80 ? 1 : (size_t)utf8proc_charwidth(code);
    }
    return width;
}

static bool all_printable(ice_slice text)
{
    int32_t code = ' ';
    for (size_t at = 0; at < text.len && is_printable(code);)
        at += decode(&code, text, at);
    return is_printable(code);
}

/* $'...', the only quoting that can spell a control character. */
static void quote_with_escapes(ice_buf *out, ice_slice word)
{
    ice_buf_puts(out, "$'");
    for (size_t i = 0; i < word.len; i++) {
        uint8_t byte = word.data[i];
        if (byte < 0x20 || byte >= 0x7f || byte == '\'' || byte == '\\')
            ice_buf_printf(out, "\\%03o", byte);
        else
            ice_buf_putc(out, byte);
    }
    ice_buf_putc(out, '\'');
}

void ice_quote_shell(ice_buf *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";

    if (*word && *word != '=' && !word[strspn(word, plain)]) {
        ice_buf_puts(out, word);
    } else if (!all_printable(ice_slice_of(word))) {
        quote_with_escapes(out, ice_slice_of(word));
    } else if (strchr(word, '\'') && !strpbrk(word, "\"$`\\!")) {
        ice_buf_printf(out, "\"%s\"", word);
    } else {
        ice_buf_putc(out, '\'');
        for (; *word; word++) {
            if (*word == '\'')
                ice_buf_puts(out, "'\\''");
            else
                ice_buf_putc(out, (uint8_t)*word);
        }
        ice_buf_putc(out, '\'');
    }
}

void ice_quote_command(ice_buf *out, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ice_buf_puts(out, i ? " " : "");
        ice_quote_shell(out, words[i]);
    }
}

void ice_quote_json(ice_buf *out, ice_slice text)
{
    size_t copied = 0;
    int32_t code;

    ice_buf_putc(out, '"');
    for (size_t at = 0, len; at < text.len; at += len) {
        len = decode(&code, text, at);
        if (is_printable(code) && code != '"' && code != '\\')
            continue;
        ice_buf_append(out, text.data + copied, at - copied);
        copied = at + len;
        if (is_printable(code))
            ice_buf_append(out, (const char[]){'\\', (char)code}, 2);
        else if (short_escape(code))
            ice_buf_puts(out, short_escape(code));
        else
            ice_buf_printf(out, "\\u%04x", code == BROKEN ? 0xfffdU : (unsigned)code);
    }
    if (copied < text.len)
        ice_buf_append(out, text.data + copied, text.len - copied);
    ice_buf_putc(out, '"');
}
