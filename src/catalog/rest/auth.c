/* Bearer tokens, OAuth2's client credentials and basic authentication, under Java's and
 * PyIceberg's names for the settings. */
#include "catalog/rest/rest.h"

#include <openssl/evp.h>

#include "base/calendar.h"

enum {
    RENEWAL_MARGIN_MS = 5 * 60 * 1000,
    MAX_TOKEN_SECONDS = 365 * 24 * 3600,
};

static const char *either(const ice_rest *rest, const char *key, const char *other)
{
    const char *value = ice_catalog_setting(rest->catalog, key);
    return value ? value : ice_catalog_setting(rest->catalog, other);
}

/* `credential` is id:secret, or a secret alone. */
static const char *client_secret(const ice_rest *rest)
{
    const char *credential = ice_catalog_setting(rest->catalog, "credential");
    if (!credential)
        return either(rest, "auth.oauth2.client_secret", "auth.oauth2.client-secret");
    return strchr(credential, ':') ? strchr(credential, ':') + 1 : credential;
}

static const char *basic_password(const ice_rest *rest)
{
    return either(rest, "rest.auth.basic.password", "auth.basic.password");
}

/* The caller holds the token's lock. */
static void quote(ice_error *err, const ice_rest *rest, const char *message)
{
    ice_names secrets = {0};
    const ice_setting *setting;
    bool ok = ICE_VEC_PUSH(&secrets, rest->token) && ICE_VEC_PUSH(&secrets, client_secret(rest)) &&
              ICE_VEC_PUSH(&secrets, basic_password(rest)) &&
              ICE_VEC_PUSH(&secrets, ice_catalog_setting(rest->catalog, "token"));

    for (size_t i = 0;
         ok && (setting = ice_config_catalog_at(rest->catalog->config, rest->catalog->name, i));
         i++)
        if (ice_starts_with(setting->key, "header."))
            ok = ICE_VEC_PUSH(&secrets, setting->value);
    if (ok)
        ice_http_quote(err, message, (ice_strings){secrets.items, secrets.count});
    ICE_VEC_CLEAR(&secrets);
}

void ice_rest_quote(ice_error *err, ice_rest *rest, const char *message)
{
    ice_error masked = {.status = ICE_IO};

    if (rest->aws) {
        ice_aws_explain(&masked, rest->aws, message);
        message = *masked.message ? masked.message + strlen(": ") : NULL;
    }
    pthread_mutex_lock(&rest->token_lock);
    quote(err, rest, message);
    pthread_mutex_unlock(&rest->token_lock);
}

static void put_token_form(ice_buf *form, const ice_rest *rest)
{
    const char *credential = ice_catalog_setting(rest->catalog, "credential");
    const char *scope = either(rest, "scope", "auth.oauth2.scope");
    const char *const optional[][2] = {
        {"client_id",
         credential ? NULL : either(rest, "auth.oauth2.client_id", "auth.oauth2.client-id")},
        {"audience", ice_catalog_setting(rest->catalog, "audience")},
        {"resource", ice_catalog_setting(rest->catalog, "resource")},
        {"scope", scope || !credential ? scope : "catalog"},
    };

    ice_http_add_parameter(form, 0, "grant_type", "client_credentials");
    ice_http_add_parameter(form, '&', "client_secret", client_secret(rest));
    if (credential && strchr(credential, ':')) {
        ice_buf_puts(form, "&client_id=");
        ice_http_escape(form, (ice_slice){(const uint8_t *)credential, strcspn(credential, ":")},
                        false);
    }
    for (size_t i = 0; i < ICE_COUNT(optional); i++)
        if (optional[i][1])
            ice_http_add_parameter(form, '&', optional[i][0], optional[i][1]);
}

static ice_status keep_token(ice_rest *rest, const ice_http_response *reply, ice_error *err)
{
    json_object *body = NULL;
    ice_status rc = ICE_OK;

    if (ice_json_parse(&body, ice_buf_slice(&reply->body), NULL) != ICE_OK)
        body = NULL;
    const char *token = ice_json_string(body, "access_token");
    if (reply->status != 200 || !token) {
        rc = ice_error_set(err, reply->status >= 500 ? ICE_IO : ICE_DENIED, "HTTP %d",
                           reply->status);
        quote(err, rest, ice_json_string(body, "error"));
        quote(err, rest, ice_json_string(body, "error_description"));
        goto done;
    }
    free(rest->token);
    ICE_TRY_ALLOC(rest->token = strdup(token));
    int64_t seconds = ice_json_int(body, "expires_in", MAX_TOKEN_SECONDS);
    int64_t life_ms = ICE_MAX(ICE_MIN(seconds, MAX_TOKEN_SECONDS), 0) * 1000;
    rest->renew_token_at_ms = ice_now_ms() + ICE_MAX(life_ms - RENEWAL_MARGIN_MS, life_ms / 2);
done:
    json_object_put(body);
    return rc;
}

static ice_status fetch_token(ice_rest *rest, ice_error *err)
{
    const char *server = either(rest, "oauth2-server-uri", "auth.oauth2.token_url");
    ice_http_response reply = {0};
    ice_buf url = {0};
    ice_buf form = {0};
    ice_buf headers = {0};
    ice_status rc;

    server = server ? server : ice_catalog_setting(rest->catalog, "auth.oauth2.token-url");
    server = server ? server : "v1/oauth/tokens";
    if (!strstr(server, "://"))
        ice_buf_printf(&url, "%s%s", rest->uri, *server == '/' ? "" : "/");
    ice_buf_puts(&url, server);
    put_token_form(&form, rest);
    ice_http_add_header(&headers, "Content-Type", "application/x-www-form-urlencoded");
    if (ice_starts_with(ice_buf_text(&url), rest->uri) && url.data[strlen(rest->uri)] == '/')
        ice_rest_add_own_headers(&headers, rest);
    ICE_TRY_ALLOC(!url.failed && !form.failed && !headers.failed);

    ice_http_request request = {.method = "POST",
                                .url = ice_buf_text(&url),
                                .headers = ice_buf_slice(&headers),
                                .body = ice_buf_slice(&form),
                                .idempotent = true};
    ICE_TRY(ice_http_send(&reply, rest->http, &request, err));
    rc = keep_token(rest, &reply, err);
done:
    if (rc != ICE_OK) {
        ice_error_prefix(err, "getting an OAuth2 token");
        ice_error_append(err, "; check the catalog's credential, scope and oauth2-server-uri");
    }
    ice_http_response_clear(&reply);
    ice_buf_clear(&headers);
    ice_buf_clear(&form);
    ice_buf_clear(&url);
    return rc;
}

static ice_status encode_basic(ice_rest *rest, ice_error *err)
{
    const char *user = either(rest, "rest.auth.basic.username", "auth.basic.username");
    ice_buf pair = {0};

    ice_buf_printf(&pair, "%s:%s", user ? user : "", basic_password(rest));
    rest->token = pair.failed ? NULL : malloc(pair.len * 2 + 5);
    if (rest->token)
        EVP_EncodeBlock((uint8_t *)rest->token, pair.data, (int)pair.len);
    ice_buf_clear(&pair);
    ICE_CHECK_ALLOC(rest->token);
    return ICE_OK;
}

ice_status ice_rest_authorize(ice_buf *headers, ice_rest *rest, ice_error *err)
{
    const char *given = ice_catalog_setting(rest->catalog, "token");
    bool is_basic = !client_secret(rest) && basic_password(rest);
    ice_status rc = ICE_OK;

    pthread_mutex_lock(&rest->token_lock);
    if (client_secret(rest) && (!rest->token || ice_now_ms() >= rest->renew_token_at_ms))
        rc = fetch_token(rest, err);
    else if (is_basic && !rest->token)
        rc = encode_basic(rest, err);
    if (rc == ICE_OK && (rest->token || given))
        ice_http_add_header(headers, rest->aws ? "Original-Authorization" : "Authorization",
                            "%s %s", is_basic ? "Basic" : "Bearer",
                            rest->token ? rest->token : given);
    pthread_mutex_unlock(&rest->token_lock);
    return rc;
}

bool ice_rest_forget_token(ice_rest *rest)
{
    pthread_mutex_lock(&rest->token_lock);
    rest->renew_token_at_ms = 0;
    pthread_mutex_unlock(&rest->token_lock);
    return client_secret(rest) != NULL;
}
