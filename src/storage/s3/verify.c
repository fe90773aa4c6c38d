/* TLS proves bytes whole by itself. Without it, an ETag is the only checksum that every S3 server
 * keeps: an MD5 of the object, or of the MD5s of its parts. */
#include "storage/s3/s3.h"

#include <inttypes.h>
#include <openssl/evp.h>

enum {
    /* A shorter read of an object's start is a look at its header. */
    MIN_FIRST_READ_BYTES = 1024
};

struct ice_s3_verifier {
    ice_s3_client *client;
    const char *key;
    int64_t size;
    int64_t parts;
    uint8_t expected[ICE_S3_MD5_BYTES];
    pthread_mutex_t lock; /* guards the rest */
    int64_t part_bytes;   /* 0 until asked for; -1 if the server won't say */
    int64_t next;         /* the offset that continues the run; -1 while there is none */
    EVP_MD_CTX *part;
    EVP_MD_CTX *whole;
};

bool ice_s3_has_plain_etag(const ice_s3_client *client, const ice_http_response *reply)
{
    const char *encryption = ice_http_header(reply, "x-amz-server-side-encryption");

    /* Only AWS promises an MD5 under its own keys. */
    return client->key_headers.len == 0 &&
           ice_aws_flag(client->aws, "s3.etag-is-md5", NULL, true) &&
           (!encryption || (!client->endpoint.url && strcmp(encryption, "AES256") == 0));
}

ice_status ice_s3_verifier_new(ice_s3_verifier **out, ice_s3_client *client, const char *key,
                               const ice_http_response *reply, int64_t size, ice_error *err)
{
    ice_s3_verifier fresh = {
        .client = client, .key = key, .size = size, .next = -1, .lock = PTHREAD_MUTEX_INITIALIZER};

    *out = NULL;
    if (!client->endpoint.url || ice_starts_with(client->endpoint.url, "https:") ||
        !ice_s3_has_plain_etag(client, reply) ||
        !ice_s3_parse_etag(fresh.expected, &fresh.parts, ice_http_header(reply, "ETag")))
        return ICE_OK;
    fresh.part_bytes = fresh.parts <= 1 ? size : 0;
    ICE_CHECK_ALLOC(*out = malloc(sizeof fresh));
    **out = fresh;
    ICE_CHECK_ALLOC(((*out)->part = EVP_MD_CTX_new()) && ((*out)->whole = EVP_MD_CTX_new()));
    return ICE_OK;
}

void ice_s3_verifier_free(ice_s3_verifier *verifier)
{
    if (!verifier)
        return;
    EVP_MD_CTX_free(verifier->part);
    EVP_MD_CTX_free(verifier->whole);
    free(verifier);
}

/* Only the headers matter, so a GET is cut off at its first bytes. -1 if there is no answer. */
static int64_t request_part(const ice_s3_verifier *verifier, const char *method, int64_t number)
{
    ice_s3_call call = {.method = method, .key = verifier->key, .limit = 1};
    int64_t size;

    ice_buf_printf(&call.query, "partNumber=%" PRId64, number);
    ice_status rc = ice_s3_send(&call, verifier->client, NULL);
    const char *length = ice_http_header(&call.reply, "Content-Length");
    if ((rc != ICE_OK && rc != ICE_CORRUPT) || call.reply.status / 100 != 2 || !length ||
        !ice_text_to_int(&size, length))
        size = -1;
    ice_s3_call_clear(&call);
    return size;
}

/* Some servers answer HEAD for the whole object, whatever the part. */
static int64_t ask_part_size(const ice_s3_verifier *verifier, int64_t number)
{
    int64_t size = request_part(verifier, "HEAD", number);
    return size == verifier->size ? request_part(verifier, "GET", number) : size;
}

static bool begin_run(ice_s3_verifier *verifier)
{
    if (verifier->part_bytes == 0) {
        int64_t size = ask_part_size(verifier, 1);
        verifier->part_bytes =
            size > 0 && (verifier->size - 1) / size + 1 == verifier->parts ? size : -1;
    }
    return verifier->part_bytes > 0 && EVP_DigestInit_ex(verifier->part, EVP_md5(), NULL) &&
           EVP_DigestInit_ex(verifier->whole, EVP_md5(), NULL);
}

/* We took every part to be as long as the first; a mismatch proves damage only if that is so. */
static bool parts_are_even(const ice_s3_verifier *verifier)
{
    for (int64_t number = 2; number < verifier->parts; number++)
        if (ask_part_size(verifier, number) != verifier->part_bytes)
            return false;
    return true;
}

static ice_status extend_run(ice_s3_verifier *verifier, ice_slice bytes, ice_error *err)
{
    uint8_t md5[ICE_S3_MD5_BYTES] = {0};

    while (bytes.len) {
        size_t room = (size_t)(verifier->part_bytes - verifier->next % verifier->part_bytes);
        size_t len = ICE_MIN(bytes.len, room);
        ICE_CHECK_ALLOC(EVP_DigestUpdate(verifier->part, bytes.data, len));
        bytes = (ice_slice){bytes.data + len, bytes.len - len};
        verifier->next += (int64_t)len;
        if (len == room || verifier->next == verifier->size)
            ICE_CHECK_ALLOC(EVP_DigestFinal_ex(verifier->part, md5, NULL) &&
                            EVP_DigestUpdate(verifier->whole, md5, sizeof md5) &&
                            EVP_DigestInit_ex(verifier->part, EVP_md5(), NULL));
    }
    if (verifier->next < verifier->size)
        return ICE_OK;
    if (verifier->parts)
        ICE_CHECK_ALLOC(EVP_DigestFinal_ex(verifier->whole, md5, NULL));
    if (memcmp(md5, verifier->expected, sizeof md5) != 0 && parts_are_even(verifier))
        return ice_error_set(err, ICE_CORRUPT,
                             "the bytes that arrived do not match the object's ETag; try again, or "
                             "set s3.etag-is-md5=false if this store's ETags are not MD5s");
    return ICE_OK;
}

ice_status ice_s3_verify(ice_s3_verifier *verifier, int64_t offset, ice_slice bytes, ice_error *err)
{
    ice_status rc = ICE_OK;

    if (!verifier || bytes.len == 0)
        return ICE_OK;
    pthread_mutex_lock(&verifier->lock);
    if (offset == 0 && (int64_t)bytes.len >= ICE_MIN(verifier->size, MIN_FIRST_READ_BYTES))
        verifier->next = begin_run(verifier) ? 0 : -1;
    if (offset == verifier->next)
        rc = extend_run(verifier, bytes, err);
    pthread_mutex_unlock(&verifier->lock);
    return rc;
}
