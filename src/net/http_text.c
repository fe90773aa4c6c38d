/* Headers, URLs and quoted replies. */
#include "net/http.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#include "base/uri.h"

enum {
    MAX_QUOTE_BYTES = 500,
    MIN_SECRET_BYTES = 4, /* masking anything shorter would only garble the message */
};

void ice_http_add_header(ice_buf *headers, const char *name, const char *format, ...)
{
    char *value;
    va_list args;

    va_start(args, format);
    int len = vasprintf(&value, format, args);
    va_end(args);
    if (len < 0) {
        headers->failed = true;
        return;
    }
    ice_buf_printf(headers, "%s: %s", name, value);
    ice_buf_putc(headers, '\0');
    free(value);
}

const char *ice_http_header(const ice_http_response *response, const char *name)
{
    size_t len = strlen(name);
    for (size_t at = 0; at < response->headers.len;) {
        const char *line = (const char *)response->headers.data + at;
        if (strncasecmp(line, name, len) == 0 && line[len] == ':')
            return line + len + 1 + strspn(line + len + 1, " \t");
        at += strlen(line) + 1;
    }
    return NULL;
}

int64_t ice_http_date(const ice_http_response *response, const char *name)
{
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    const char *text = ice_http_header(response, name);
    struct tm parts = {0};
    char month[4] = "";

    /* strptime() would look for the names of days and months in the application's language. */
    text = text ? strchr(text, ',') : NULL;
    text = text ? strptime(text, ", %d ", &parts) : NULL;
    if (!text || strlen(text) < 3)
        return 0;
    const char *found = strstr(months, memcpy(month, text, 3));
    if (!found || !strptime(text + 3, " %Y %H:%M:%S", &parts))
        return 0;
    parts.tm_mon = (int)(found - months) / 3;
    return (int64_t)timegm(&parts) * 1000;
}

bool ice_http_is_busy(int status)
{
    return status == 408 || status == 429 || (status >= 500 && status != 501);
}

void ice_http_escape(ice_buf *out, ice_slice text, bool keep_slashes)
{
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = text.data[i];
        if ((c < 0x80 && isalnum(c)) || (c && strchr("-._~", c)) || (c == '/' && keep_slashes))
            ice_buf_putc(out, c);
        else
            ice_buf_printf(out, "%%%02X", c);
    }
}

size_t ice_http_unescape(char *text)
{
    size_t len = 0;

    for (const char *at = text; *at; at++) {
        if (*at == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2])) {
            text[len++] = (char)strtol((char[]){at[1], at[2], 0}, NULL, 16);
            at += 2;
        } else {
            text[len++] = (char)(*at == '+' ? ' ' : *at);
        }
    }
    text[len] = 0;
    return len;
}

void ice_http_add_parameter(ice_buf *out, char separator, const char *name, const char *value)
{
    if (separator)
        ice_buf_putc(out, (uint8_t)separator);
    ice_buf_puts(out, name);
    ice_buf_putc(out, '=');
    ice_http_escape(out, ice_slice_of(value), false);
}

ice_status ice_http_base_url(const char **out, ice_arena *arena, const char *url,
                             const char *setting, ice_error *err)
{
    if (!strstr(url, "://"))
        ICE_CHECK_ALLOC(url = ice_arena_printf(arena, "https://%s", url));
    if ((!ice_starts_with(url, "http://") && !ice_starts_with(url, "https://")) ||
        ice_uri_split(url).authority.len == 0 || strpbrk(url, "@?# \t\r\n"))
        return ice_error_set(err, ICE_INVALID,
                             "%s must be like https://host:port/path, with no password or query",
                             setting);
    ICE_CHECK_ALLOC(*out = ice_uri_trim(arena, url));
    return ICE_OK;
}

static size_t secret_at(const char *text, ice_strings secrets)
{
    for (size_t i = 0; i < secrets.count; i++) {
        const char *secret = secrets.items[i];
        if (secret && strlen(secret) >= MIN_SECRET_BYTES && ice_starts_with(text, secret))
            return strlen(secret);
    }
    return 0;
}

void ice_http_quote(ice_error *err, const char *message, ice_strings secrets)
{
    char quote[MAX_QUOTE_BYTES + 1];
    size_t len = 0;

    while (message && *message && *message != '\n' && len < MAX_QUOTE_BYTES) {
        size_t hidden = secret_at(message, secrets);
        quote[len++] = (char)(hidden ? '*' : (uint8_t)*message < ' ' ? ' ' : *message);
        message += hidden ? hidden : 1;
    }
    while (len && (quote[len - 1] == '.' || quote[len - 1] == ' '))
        len--;
    if (len)
        ice_error_append(err, ": %.*s", (int)len, quote);
}
