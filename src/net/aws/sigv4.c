/* AWS Signature Version 4. */
#include "net/aws/internal.h"

#include <ctype.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <time.h>

#include "base/uri.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

typedef struct {
    const char *name;
    const char *value;
} pair;

typedef ICE_VEC(pair) pairs;

static int compare_pairs(const void *a, const void *b)
{
    const pair *left = a;
    const pair *right = b;
    int order = strcmp(left->name, right->name);
    return order ? order : strcmp(left->value, right->value);
}

static void put_sha256(ice_buf *out, ice_slice bytes)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    if (SHA256(bytes.data, bytes.len, digest))
        ice_buf_hex(out, digest, sizeof digest);
    else
        out->failed = true;
}

static void put_query(ice_buf *out, ice_arena *arena, const char *query)
{
    pairs list = {0};
    char *rest = ice_arena_strdup(arena, query);

    out->failed |= !rest;
    for (char *value; (value = strsep(&rest, "&")) && *value;) {
        const char *name = strsep(&value, "=");
        out->failed |= !ICE_VEC_PUSH(&list, (pair){name, value ? value : ""});
    }
    ICE_VEC_SORT(&list, compare_pairs);
    for (size_t i = 0; i < list.count; i++)
        ice_buf_printf(out, "%s%s=%s", i ? "&" : "", list.items[i].name, list.items[i].value);
    ICE_VEC_CLEAR(&list);
}

static void put_collapsed(ice_buf *out, const char *value)
{
    for (value += strspn(value, " \t"); *value;) {
        size_t len = strcspn(value, " \t");
        ice_buf_append(out, value, len);
        value += len + strspn(value + len, " \t");
        if (*value)
            ice_buf_putc(out, ' ');
    }
}

static void put_headers(ice_buf *out, ice_buf *names, ice_arena *arena, const ice_buf *headers)
{
    pairs list = {0};
    char *lines = ice_arena_copy(arena, headers->data, headers->len);

    out->failed |= !lines;
    for (size_t at = 0; lines && at < headers->len;) {
        char *value = lines + at;
        at += strlen(value) + 1;
        char *name = strsep(&value, ":");
        for (char *c = name; *c; c++)
            *c = (char)tolower((uint8_t)*c);
        out->failed |= !ICE_VEC_PUSH(&list, (pair){name, value ? value : ""});
    }
    ICE_VEC_SORT(&list, compare_pairs);
    for (size_t i = 0; i < list.count; i++) {
        ice_buf_printf(names, "%s%s", i ? ";" : "", list.items[i].name);
        ice_buf_printf(out, "%s:", list.items[i].name);
        put_collapsed(out, list.items[i].value);
        ice_buf_putc(out, '\n');
    }
    ICE_VEC_CLEAR(&list);
}

/* Each link keys an HMAC of the next. */
static void put_signature(ice_buf *out, const char *key, const char *const *chain, size_t count)
{
    uint8_t digests[2][SHA256_DIGEST_LENGTH];
    ice_slice secret = ice_slice_of(key);

    for (size_t i = 0; i < count; i++) {
        if (!HMAC(EVP_sha256(), secret.data, (int)secret.len, (const uint8_t *)chain[i],
                  strlen(chain[i]), digests[i % 2], NULL)) {
            out->failed = true;
            return;
        }
        secret = (ice_slice){digests[i % 2], SHA256_DIGEST_LENGTH};
    }
    ice_buf_hex(out, secret.data, secret.len);
}

ice_status ice_sigv4_sign(ice_buf *headers, const ice_aws_credentials *credentials,
                          const ice_http_request *request, ice_aws_scope scope, int64_t now_ms,
                          ice_error *err)
{
    ice_uri url = ice_uri_split(request->url);
    ice_slice path = {(const uint8_t *)url.path, strcspn(url.path, "?")};
    ice_arena arena = {0};
    ice_buf payload = {0};
    ice_buf canonical = {0};
    ice_buf names = {0};
    ice_buf text = {0};
    ice_buf signature = {0};
    time_t seconds = now_ms / 1000;
    struct tm utc;
    char stamp[32];
    char day[16];
    ice_status rc = ICE_OK;

    gmtime_r(&seconds, &utc);
    (void)strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", &utc);
    (void)strftime(day, sizeof day, "%Y%m%d", &utc);
    if (scope.unsigned_payload)
        ice_buf_puts(&payload, "UNSIGNED-PAYLOAD");
    else
        put_sha256(&payload, request->body);
    ice_http_add_header(headers, "Host", "%.*s", (int)url.authority.len, url.authority.data);
    ice_http_add_header(headers, "X-Amz-Date", "%s", stamp);
    ice_http_add_header(headers, "X-Amz-Content-Sha256", "%s", ice_buf_text(&payload));
    if (credentials->token)
        ice_http_add_header(headers, "X-Amz-Security-Token", "%s", credentials->token);
    ICE_TRY(ice_buf_check(headers, err));

    /* Every service but S3 wants the encoded path encoded again. */
    ice_buf_printf(&canonical, "%s\n%s", request->method, path.len ? "" : "/");
    if (strcmp(scope.service, "s3") == 0)
        ice_buf_append(&canonical, path.data, path.len);
    else
        ice_http_escape(&canonical, path, true);
    ice_buf_putc(&canonical, '\n');
    put_query(&canonical, &arena, url.path[path.len] ? url.path + path.len + 1 : "");
    ice_buf_putc(&canonical, '\n');
    put_headers(&canonical, &names, &arena, headers);
    ice_buf_printf(&canonical, "\n%s\n%s", ice_buf_text(&names), ice_buf_text(&payload));

    const char *key = ice_arena_printf(&arena, "AWS4%s", credentials->secret);
    const char *reach =
        ice_arena_printf(&arena, "%s/%s/%s/aws4_request", day, scope.region, scope.service);
    ICE_TRY_ALLOC(key && reach);
    ice_buf_printf(&text, ALGORITHM "\n%s\n%s\n", stamp, reach);
    put_sha256(&text, ice_buf_slice(&canonical));
    const char *chain[] = {day, scope.region, scope.service, "aws4_request", ice_buf_text(&text)};
    put_signature(&signature, key, chain, ICE_COUNT(chain));
    ice_http_add_header(headers, "Authorization",
                        ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                        credentials->key_id, reach, ice_buf_text(&names), ice_buf_text(&signature));
    ICE_TRY_ALLOC(!payload.failed && !canonical.failed && !names.failed && !text.failed &&
                  !signature.failed);
done:
    ice_buf_clear(&payload);
    ice_buf_clear(&canonical);
    ice_buf_clear(&names);
    ice_buf_clear(&text);
    ice_buf_clear(&signature);
    ice_arena_clear(&arena);
    return rc;
}
