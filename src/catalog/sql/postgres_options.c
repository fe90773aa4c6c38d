#include "catalog/sql/postgres_options.h"

#include <stdio.h>
#include <strings.h>

#include "net/http.h"

enum {
    DEFAULT_ANSWER_SECONDS = 60
};

typedef struct {
    const ice_catalog *catalog;
    const char *query; /* of a JDBC URI, from its `?`; or NULL */
    ice_arena *arena;
    bool failed;
} jdbc_settings;

/* As in JDBC, the URI's parameter beats the property. */
static const char *jdbc_setting(jdbc_settings *jdbc, const char *name)
{
    size_t len = strlen(name);
    char property[64];

    (void)snprintf(property, sizeof property, "jdbc.%s", name);
    const char *value = ice_catalog_setting(jdbc->catalog, property);
    for (const char *at = jdbc->query; at; at = strchr(at, '&')) {
        if (strncmp(++at, name, len) != 0 || !strchr("=&", at[len]))
            continue;
        const char *start = at + len + (at[len] == '=');
        char *copy = ice_arena_copy(jdbc->arena, start, strcspn(start, "&"));
        jdbc->failed |= !copy;
        if (copy)
            ice_http_unescape(copy);
        value = copy;
    }
    return value;
}

static const char *ssl_mode(jdbc_settings *jdbc)
{
    const char *mode = jdbc_setting(jdbc, "sslmode");
    const char *ssl = jdbc_setting(jdbc, "ssl");

    return mode ? mode : ssl && (!*ssl || strcasecmp(ssl, "true") == 0) ? "verify-full" : NULL;
}

static const char *server_options(jdbc_settings *jdbc)
{
    const char *given = jdbc_setting(jdbc, "options");
    const char *schema = jdbc_setting(jdbc, "currentSchema");
    ice_buf all = {0};

    if (!schema)
        return given;
    ice_buf_printf(&all, "%s -csearch_path=", given ? given : "");
    for (; *schema; schema++)
        ice_buf_printf(&all, "%s%c", strchr(" \t\r\n\\", *schema) ? "\\" : "", *schema);
    const char *text = ice_arena_text(jdbc->arena, &all);
    jdbc->failed |= !text;
    ice_buf_clear(&all);
    return text;
}

static const char *kind_of_server(jdbc_settings *jdbc)
{
    static const char *const kinds[][2] = {{"primary", "read-write"},
                                           {"master", "read-write"},
                                           {"secondary", "read-only"},
                                           {"slave", "read-only"},
                                           {"preferSecondary", "prefer-standby"}};
    const char *kind = jdbc_setting(jdbc, "targetServerType");

    for (size_t i = 0; i < ICE_COUNT(kinds); i++)
        if (ice_text_equal(kind, kinds[i][0]))
            return kinds[i][1];
    return NULL;
}

/* JDBC's parameters are left out, since libpq refuses those that it does not know. */
static const char *libpq_uri(ice_arena *arena, const char *uri, bool is_jdbc)
{
    const char *end = is_jdbc ? uri + strcspn(uri, "?") : uri + strlen(uri);
    const char *slashes = memmem(uri, (size_t)(end - uri), "://", 3);
    const char *rest = slashes ? slashes + 3 : is_jdbc ? uri + strlen("jdbc:postgresql:") : end;

    return ice_arena_printf(arena, "postgresql://%s%.*s", is_jdbc && !slashes ? "localhost/" : "",
                            (int)(end - rest), rest);
}

ice_status ice_postgres_find_options(ice_postgres_options *out, const ice_catalog *catalog,
                                     const char *uri, ice_error *err)
{
    bool is_jdbc = ice_starts_with(uri, "jdbc:");
    jdbc_settings jdbc = {catalog, is_jdbc ? strchr(uri, '?') : NULL, &out->arena, false};
    const char *connect_seconds = jdbc_setting(&jdbc, "connectTimeout");
    const char *answer_seconds = jdbc_setting(&jdbc, "socketTimeout");
    int64_t seconds = DEFAULT_ANSWER_SECONDS;

    out->uri = libpq_uri(&out->arena, uri, is_jdbc);
    const char *const options[][2] = {
        {"connect_timeout", connect_seconds ? connect_seconds : "5"},
        {"tcp_user_timeout", "60000"},
        {"keepalives_idle", "30"},
        {"client_encoding", "UTF8"},
        {"fallback_application_name", "icetow"},
        {"user", jdbc_setting(&jdbc, "user")},
        {"password", jdbc_setting(&jdbc, "password")},
        {"sslmode", ssl_mode(&jdbc)},
        {"sslrootcert", jdbc_setting(&jdbc, "sslrootcert")},
        {"sslcert", jdbc_setting(&jdbc, "sslcert")},
        {"sslkey", jdbc_setting(&jdbc, "sslkey")},
        {"sslpassword", jdbc_setting(&jdbc, "sslpassword")},
        {"options", server_options(&jdbc)},
        {"target_session_attrs", kind_of_server(&jdbc)},
        {"dbname", out->uri},
    };
    _Static_assert(ICE_COUNT(options) < ICE_COUNT(out->keys), "the lists end in NULL");
    for (size_t i = 0; i < ICE_COUNT(options); i++) {
        out->keys[i] = options[i][0];
        out->values[i] = options[i][1];
    }
    ICE_CHECK_ALLOC(out->uri && !jdbc.failed);
    if (answer_seconds && (!ice_text_to_int(&seconds, answer_seconds) || seconds < 0))
        return ice_error_set(err, ICE_INVALID, "socketTimeout must be a number of seconds");
    out->answer_timeout_ms = (seconds ? ICE_MIN(seconds, INT32_MAX) : INT32_MAX) * 1000;
    return ICE_OK;
}
