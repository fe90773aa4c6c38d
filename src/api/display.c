#include "icetow/display.h"

#include <stdio.h>

#include "base/arena.h"
#include "base/quote.h"
#include "config/config.h"

static char *take_text(ice_buf *buf)
{
    ice_buf_putc(buf, '\0');
    if (buf->failed)
        ice_buf_clear(buf);
    return (char *)buf->data;
}

char *ice_display_text(const char *text)
{
    ice_buf out = {0};
    ice_quote_printable(&out, ice_slice_of(text));
    return take_text(&out);
}

char *ice_display_command(ice_strings words)
{
    ice_buf out = {0};
    ice_quote_command(&out, words.items, words.count);
    return take_text(&out);
}

char *ice_display_setting(const char *setting)
{
    ice_arena arena = {0};
    ice_buf out = {0};
    size_t key_len = strcspn(setting, "=");
    bool has_key = setting[key_len] == '=';
    const char *value = has_key ? setting + key_len + 1 : setting;
    const char *key = ice_arena_copy(&arena, setting, has_key ? key_len : 0);
    const char *shown = key ? ice_config_redact(&arena, key, value) : NULL;

    if (shown)
        ice_buf_printf(&out, "%s%s%s", key, has_key ? "=" : "", shown);
    else
        out.failed = true;
    ice_arena_clear(&arena);
    return take_text(&out);
}

char *ice_display_json(const char *text)
{
    ice_buf out = {0};
    ice_quote_json(&out, ice_slice_of(text));
    return take_text(&out);
}

ice_size_text ice_display_size(int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    ice_size_text out;
    double value = (double)bytes;
    size_t unit = 0;

    for (; value >= 1023.95 && unit + 1 < ICE_COUNT(units); unit++)
        value /= 1024;
    snprintf(out.text, sizeof(out.text), "%.*f %s", unit ? 1 : 0, value, units[unit]);
    return out;
}
