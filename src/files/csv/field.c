#include "files/csv/field.h"

#include "column/text.h"

bool ice_csv_unquote(ice_csv_field *out, ice_buf *scratch, ice_slice raw,
                     const ice_csv_dialect *dialect)
{
    for (; dialect->padded && raw.len && raw.data[0] == ' '; raw.len--)
        raw.data++;
    *out = (ice_csv_field){raw, raw.len && raw.data[0] == '"'};
    if (!out->quoted)
        return true;
    while (raw.data[raw.len - 1] == ' ')
        raw.len--;
    if (raw.len < 2 || raw.data[raw.len - 1] != '"')
        return false;

    ice_slice inner = {raw.data + 1, raw.len - 2};
    if (!dialect->backslash && !memchr(inner.data, '"', inner.len)) {
        out->text = inner;
        return true;
    }
    scratch->len = 0;
    uint8_t *to = ice_buf_reserve(scratch, inner.len + ICE_CSV_SLACK);
    for (size_t at = 0; to && at < inner.len; at++) {
        uint8_t byte = inner.data[at];
        uint8_t next = at + 1 < inner.len ? inner.data[at + 1] : 0;
        if (byte == '"' && next != '"')
            return false;
        if (byte == '"' || (byte == '\\' && dialect->backslash && (next == '"' || next == '\\')))
            byte = inner.data[++at];
        to[scratch->len++] = byte;
    }
    if (to)
        out->text = ice_buf_slice(scratch);
    return true;
}

bool ice_csv_is_blank(ice_slice raw)
{
    raw = ice_text_trim(raw);
    return !raw.len || (raw.len == 2 && raw.data[0] == '"' && raw.data[1] == '"');
}
