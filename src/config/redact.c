#include "config/config.h"

#define MASK "****"

static bool names_a_secret(const char *key)
{
    static const char *const harmless_endings[] = {"uri", "url", "provider", "enabled", "type"};
    static const char *const words[] = {"secret", "pass",   "pwd",    "token",   "credential",
                                        "key",    "header", "cookie", "private", "external"};

    if (!strcasestr(key, "header"))
        for (size_t i = 0; i < ICE_COUNT(harmless_endings); i++)
            if (ice_ends_with(key, harmless_endings[i]))
                return false;
    for (size_t i = 0; i < ICE_COUNT(words); i++)
        if (strcasestr(key, words[i]))
            return true;
    return false;
}

const char *ice_config_redact(ice_arena *arena, const char *key, const char *value)
{
    if (names_a_secret(key) || strcasestr(value, " password="))
        return MASK;

    /* Passwords are often pasted unescaped, so all before the last @ is suspect, even past a ?. */
    const char *slashes = strstr(value, "://");
    const char *host = slashes ? slashes + 3 : value;
    const char *at = strrchr(host, '@');
    const char *query = strpbrk(host, "?;");
    int scheme_len = (int)(host - value);
    if (at && query && query < at)
        return ice_arena_printf(arena, "%.*s" MASK, scheme_len, value);
    if (at && !slashes && !memchr(host, ':', (size_t)(at - host)))
        at = NULL; /* a Kerberos principal */

    const char *rest = at ? at : host;
    int rest_len = (int)(query ? (size_t)(query + 1 - rest) : strlen(rest));
    return ice_arena_printf(arena, "%.*s%s%.*s%s", scheme_len, value, at ? MASK : "", rest_len,
                            rest, query ? MASK : "");
}
