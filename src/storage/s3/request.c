/* Sending one request, and making sense of a refusal. */
#include "storage/s3/s3.h"

#include <openssl/evp.h>
#include <stdio.h>

enum {
    MAX_XML_BYTES = 64 << 20,
    HASHED_STEP_BYTES = 128 << 10, /* stays in the processor's cache */
};

typedef struct {
    ice_s3_client *client;
    ice_s3_call *call;
    char region[sizeof((ice_s3_client *)0)->region];
    ice_s3_digest sent; /* the body's MD5 */
} exchange;

void ice_s3_call_clear(ice_s3_call *call)
{
    ice_buf_clear(&call->query);
    ice_buf_clear(&call->headers);
    ice_http_response_clear(&call->reply);
    ice_arena_clear(&call->arena);
    call->xml = NULL;
    call->code = NULL;
}

void ice_s3_add_headers(ice_s3_call *call, const ice_buf *headers)
{
    ice_buf_append(&call->headers, headers->data, headers->len);
}

static void put_url(ice_buf *url, const exchange *current)
{
    const ice_s3_client *client = current->client;
    const ice_s3_call *call = current->call;
    const char *endpoint = client->endpoint.url ? client->endpoint.url : "https://";
    const char *host = strstr(endpoint, "://") + 3;

    url->len = 0;
    ice_buf_append(url, endpoint, (size_t)(host - endpoint));
    if (!client->path_style)
        ice_buf_printf(url, "%s.", client->bucket);
    ice_buf_puts(url, host);
    if (!client->endpoint.url)
        ice_aws_put_host(url, client->aws, "s3", current->region);
    if (client->path_style) {
        ice_buf_putc(url, '/');
        ice_http_escape(url, ice_slice_of(client->bucket), false);
    }
    if (call->key || !client->path_style)
        ice_buf_putc(url, '/');
    if (call->key)
        ice_http_escape(url, ice_slice_of(call->key), true);
    if (call->query.len)
        ice_buf_putc(url, '?');
    ice_buf_append(url, call->query.data, call->query.len);
}

static bool carries_object(const ice_s3_call *call)
{
    return strcmp(call->method, "PUT") == 0 && call->body.len > 0;
}

static ice_status sign(ice_buf *headers, void *context, const ice_http_request *request,
                       ice_error *err)
{
    const exchange *current = context;
    ice_aws_scope scope = {current->region, "s3", carries_object(current->call)};
    return ice_aws_sign(headers, current->client->aws, request, scope, err);
}

static bool code_is(const ice_s3_call *call, const char *const *codes)
{
    while (*codes && !ice_text_equal(call->code, *codes))
        codes++;
    return *codes != NULL;
}

#define CODE_IS(call, ...) code_is(call, (const char *const[]){__VA_ARGS__, NULL})

/* Some stores take Content-MD5 without checking it. Their ETag still tells what they got. */
static bool arrived_damaged(const exchange *current)
{
    const ice_s3_call *call = current->call;

    if (call->reply.status / 100 != 2 || !carries_object(call) ||
        !ice_s3_lacks_tls(current->client))
        return false;
    ice_s3_digest stored = ice_s3_plain_etag(current->client, &call->reply);
    return stored.hash && stored.parts == 0 &&
           memcmp(stored.bytes, current->sent.bytes, ICE_S3_MD5_BYTES) != 0;
}

/* A proxy that loses the end of a body may pass the rest on as if it were whole. */
static bool is_short_of_its_range(const ice_http_response *reply)
{
    const char *range = reply->status == 206 ? ice_http_header(reply, "Content-Range") : NULL;
    size_t got = reply->received + reply->body.len;
    char *dash;

    if (!range)
        return false;
    uint64_t first = strtoull(range + strcspn(range, " "), &dash, 10);
    return *dash == '-' && got <= strtoull(dash + 1, NULL, 10) - first;
}

/* As opposed to a page from a server that is not S3. */
static bool began_to_answer(const ice_s3_call *call)
{
    const ice_buf *body = &call->reply.body;
    return strcmp(call->method, "GET") != 0 || body->len == 0 ||
           memmem(body->data, body->len, call->answer, strlen(call->answer));
}

/* Also parses the reply. A slow request gets its 200 early, and may fail after all. */
static bool should_retry(void *context, const ice_http_response *reply)
{
    ice_s3_call *call = ((exchange *)context)->call;
    bool ok = reply->status / 100 == 2;

    call->xml = NULL;
    call->code = NULL;
    if (ok && !call->answer)
        return arrived_damaged(context) ||
               (strcmp(call->method, "GET") == 0 && is_short_of_its_range(reply));
    if (ice_xml_parse(&call->xml, &call->arena, ice_buf_slice(&reply->body), NULL) == ICE_OK &&
        strcmp(call->xml->name, "Error") == 0)
        call->code = ice_xml_text(call->xml, "Code");
    return ice_http_is_busy(reply->status) || (ok && !call->xml && began_to_answer(call)) ||
           ice_aws_is_throttling(call->code) ||
           CODE_IS(call, "InternalError", "ServiceUnavailable", "RequestTimeout",
                   "XAmzContentSHA256Mismatch", "BadDigest", "IncompleteBody", "OperationAborted",
                   "ConditionalRequestConflict");
}

/* Takes the server's word for the bucket's region or the time, or new credentials; true if it did.
 */
static bool adapt(exchange *current)
{
    const ice_s3_call *call = current->call;
    ice_s3_client *client = current->client;
    const char *region = ice_http_header(&call->reply, "x-amz-bucket-region");

    if (call->reply.status / 100 == 2)
        return false;
    bool recovered = ice_aws_recover(client->aws, call->code, &call->reply);
    region = region ? region : ice_xml_text(call->xml, "Region");
    if (call->reply.status > 400 || !ice_aws_is_region(region) || !strcmp(region, current->region))
        return recovered;
    pthread_mutex_lock(&client->lock);
    (void)snprintf(client->region, sizeof client->region, "%s", region);
    pthread_mutex_unlock(&client->lock);
    return true;
}

static void blame_endpoint(const ice_s3_client *client, ice_error *err)
{
    if (client->endpoint.setting)
        ice_error_append(err, "; check %s", client->endpoint.setting);
    else
        ice_error_append(err, "; for a store other than AWS, set s3.endpoint or AWS_ENDPOINT_URL");
}

static ice_status judge(const ice_s3_call *call, ice_s3_client *client, ice_error *err)
{
    int http = call->reply.status;
    ice_status rc = ICE_IO;

    if (http / 100 == 2 && (!call->answer || (call->xml && !strcmp(call->xml->name, call->answer))))
        return ICE_OK;
    if (CODE_IS(call, "NoSuchKey") || (http == 404 && strcmp(call->method, "HEAD") == 0))
        return ice_error_set(err, ICE_NO_FILE, "no such object");
    if (http == 412 && strcmp(call->method, "GET") == 0)
        return ice_error_set(err, ICE_IO, "the object changed while it was being read");
    if (http == 412)
        rc = ICE_EXISTS;
    else if (http == 401 || http == 403 ||
             CODE_IS(call, "AccessDenied", "ExpiredToken", "InvalidToken", "TokenRefreshRequired"))
        rc = ICE_DENIED;
    else if (http == 501 || CODE_IS(call, "NotImplemented"))
        rc = ICE_UNSUPPORTED;

    if (call->code) {
        ice_error_format(err, rc, "S3 answered %d", http);
        ice_http_quote(err, call->code, (ice_strings){0});
    } else {
        ice_error_format(err, rc, "HTTP %d, and not an answer of S3's", http);
    }
    ice_aws_explain(err, client->aws, call->code ? ice_xml_text(call->xml, "Message") : NULL);
    if (!call->code || CODE_IS(call, "NoSuchBucket", "InvalidAccessKeyId", "PermanentRedirect"))
        blame_endpoint(client, err);
    return rc;
}

static ice_status read_body(void *out, void *context, size_t offset, size_t len, ice_error *err)
{
    const ice_s3_call *call = ((exchange *)context)->call;
    return ice_input_read(out, call->input, call->input_offset + (int64_t)offset, len, err);
}

static ice_status add_digest(exchange *current, ice_error *err)
{
    ice_s3_call *call = current->call;
    size_t step = call->input ? HASHED_STEP_BYTES : call->body.len;
    uint8_t *buffer = call->input ? malloc(step) : NULL;
    ice_s3_hasher hasher = {0};
    uint8_t text[32];
    ice_status rc = ICE_OK;

    ICE_TRY_ALLOC(buffer || !call->input);
    if (!ice_s3_hasher_start(&hasher, ICE_S3_MD5))
        ICE_FAIL(ICE_UNSUPPORTED, "OpenSSL gives no MD5 to checksum uploads with");
    for (size_t at = 0; at < call->body.len; at += step) {
        ice_slice piece = {buffer ? buffer : call->body.data, ICE_MIN(step, call->body.len - at)};
        if (buffer)
            ICE_TRY(read_body(buffer, current, at, piece.len, err));
        ICE_TRY_ALLOC(ice_s3_hasher_add(&hasher, piece));
    }
    ICE_TRY_ALLOC(ice_s3_hasher_finish(&current->sent, &hasher));
    EVP_EncodeBlock(text, current->sent.bytes, ICE_S3_MD5_BYTES);
    ice_http_add_header(&call->headers, "Content-MD5", "%s", (const char *)text);
done:
    ice_s3_hasher_clear(&hasher);
    free(buffer);
    return rc;
}

ice_status ice_s3_send(ice_s3_call *call, ice_s3_client *client, ice_error *err)
{
    enum {
        MAX_ADAPTATIONS = 2
    };
    exchange current = {.client = client, .call = call};
    ice_buf url = {0};
    ice_status rc;

    if (call->key && !*call->key) /* the request would address the bucket itself */
        return ice_error_set(err, ICE_NO_FILE, "it is a bucket, not an object");
    if (call->body.len)
        ICE_CHECK(add_digest(&current, err));
    if (ice_aws_flag(client->aws, "s3.requester-pays", "requester.pays.enabled", false))
        ice_http_add_header(&call->headers, "x-amz-request-payer", "requester");
    for (int round = 0; round == 0 || (round <= MAX_ADAPTATIONS && adapt(&current)); round++) {
        pthread_mutex_lock(&client->lock);
        memcpy(current.region, client->region, sizeof current.region);
        pthread_mutex_unlock(&client->lock);
        put_url(&url, &current);
        ICE_TRY_ALLOC(!url.failed && !call->query.failed && !call->headers.failed);

        ice_http_request request = {.method = call->method,
                                    .url = ice_buf_text(&url),
                                    .headers = ice_buf_slice(&call->headers),
                                    .body = call->body,
                                    .read_body = call->input ? read_body : NULL,
                                    .metered = round == 0 ? call->metered : 0,
                                    .idempotent = true,
                                    .into = call->into,
                                    .limit = call->limit ? call->limit : MAX_XML_BYTES,
                                    .sign = sign,
                                    .retry = should_retry,
                                    .context = &current};
        rc = ice_http_send(&call->reply, client->http, &request, err);
        if (rc == ICE_IO)
            blame_endpoint(client, err);
        ICE_TRY(rc);
    }
    if (arrived_damaged(&current))
        ICE_FAIL(ICE_IO, "the store's ETag does not match the bytes that were sent; try again, or "
                         "set s3.etag-is-md5=false if its ETags are not MD5s");
    rc = judge(call, client, err);
done:
    ice_buf_clear(&url);
    return rc;
}
