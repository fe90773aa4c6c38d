#include "config/sources.h"

#include <ctype.h>
#include <utf8proc.h>

#include "base/cursor.h"

static bool is_blank(uint8_t c)
{
    return c == ' ' || c == '\t' || c == '\f';
}

static bool is_line_end(uint8_t c)
{
    return c == '\n' || c == '\r';
}

static void skip_blanks(ice_cursor *in)
{
    while (in->at < in->end && is_blank(*in->at))
        in->at++;
}

static int32_t read_utf16_unit(ice_cursor *in)
{
    ice_slice digits = ice_cursor_take(in, 4);
    int32_t unit = 0;
    for (size_t i = 0; i < digits.len; i++) {
        int c = tolower(digits.data[i]);
        if (!isxdigit(c))
            ice_cursor_fail(in);
        unit = unit * 16 + (isdigit(c) ? c - '0' : c - 'a' + 10);
    }
    return unit;
}

static void read_unicode_escape(ice_buf *out, ice_cursor *in)
{
    int32_t code = read_utf16_unit(in);
    if (code >= 0xd800 && code < 0xdc00 &&
        ice_slice_equal(ice_cursor_take(in, 2), ice_slice_of("\\u")))
        code = 0x10000 + (code - 0xd800) * 0x400 + (read_utf16_unit(in) - 0xdc00);
    if (in->bad || code <= 0 || !utf8proc_codepoint_valid(code)) {
        ice_cursor_fail(in);
        return;
    }
    uint8_t bytes[4];
    ice_buf_append(out, bytes, (size_t)utf8proc_encode_char(code, bytes));
}

static void read_escape(ice_buf *out, ice_cursor *in)
{
    static const char letters[] = "tnrf";
    uint8_t c = *in->at++;
    const char *letter = c ? strchr(letters, c) : NULL;

    if (is_line_end(c)) {
        if (c == '\r' && in->at < in->end && *in->at == '\n')
            in->at++;
        skip_blanks(in);
    } else if (c == 'u') {
        read_unicode_escape(out, in);
    } else {
        ice_buf_putc(out, letter ? (uint8_t) "\t\n\r\f"[letter - letters] : c);
    }
}

static void read_token(ice_buf *out, ice_cursor *in, bool is_key)
{
    out->len = 0;
    while (in->at < in->end && !is_line_end(*in->at)) {
        uint8_t c = *in->at;
        if (is_key && (c == '=' || c == ':' || is_blank(c)))
            break;
        in->at++;
        if (c != '\\')
            ice_buf_putc(out, c);
        else if (in->at < in->end)
            read_escape(out, in);
    }
    while (out->len && is_blank(out->data[out->len - 1]))
        out->len--;
    skip_blanks(in);
}

ice_status ice_properties_parse(ice_slice text, ice_setting_fn visit, void *context, ice_error *err)
{
    ice_cursor in = ice_cursor_of(text);
    ice_buf key = {0};
    ice_buf value = {0};
    ice_status rc = ICE_OK;

    if (text.len >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        in.at += 3;
    while (in.at < in.end) {
        if (is_blank(*in.at) || is_line_end(*in.at)) {
            in.at++;
            continue;
        }
        if (*in.at == '#' || *in.at == '!') {
            while (in.at < in.end && !is_line_end(*in.at))
                in.at++;
            continue;
        }
        read_token(&key, &in, true);
        if (in.at < in.end && (*in.at == '=' || *in.at == ':')) {
            in.at++;
            skip_blanks(&in);
        }
        read_token(&value, &in, false);
        if (in.bad)
            ICE_FAIL(ICE_INVALID, "%.200s has a malformed \\u escape", ice_buf_text(&key));
        ICE_TRY_ALLOC(!key.failed && !value.failed);
        ICE_TRY(visit(context, ice_buf_text(&key), ice_buf_text(&value), err));
    }
done:
    ice_buf_clear(&key);
    ice_buf_clear(&value);
    return rc;
}
