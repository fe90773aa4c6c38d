#include "storage/s3/s3.h"

#include <inttypes.h>

enum {
    TAIL_BYTES = 256 << 10, /* holds most Parquet footers, and the whole of a small file */
    RANGE_BYTES = 4 << 20,
    WHOLE_READ_ATTEMPTS = 3,
};

/* A weak ETag never matches. */
void ice_s3_pin_version(ice_s3_call *call, const ice_s3_object *object)
{
    if (object->etag && !ice_starts_with(object->etag, "W/"))
        ice_http_add_header(&call->headers, "If-Match", "%s", object->etag);
}

void ice_s3_ask_for_checksum(ice_s3_call *call)
{
    ice_http_add_header(&call->headers, "x-amz-checksum-mode", "ENABLED");
}

ice_status ice_s3_head(int64_t *size, ice_s3_call *call, ice_s3_client *client, ice_error *err)
{
    call->method = "HEAD";
    ice_s3_add_headers(call, &client->key_headers);
    ICE_CHECK(ice_s3_send(call, client, err));
    const char *length = ice_http_header(&call->reply, "Content-Length");
    if (!length || !ice_text_to_int(size, length) || *size < 0)
        return ice_error_set(err, ICE_IO, "the server gave no size");
    return ICE_OK;
}

/* From the reply to a range; negative if it does not say. */
static int64_t whole_size(const ice_http_response *reply)
{
    const char *range = ice_http_header(reply, "Content-Range");
    const char *total = range ? strchr(range, '/') : NULL;
    int64_t size;

    return total && ice_text_to_int(&size, total + 1) ? size : ICE_SIZE_UNKNOWN;
}

/* Gets the object's last bytes into `call`, and its size with them. */
static ice_status get_tail(int64_t *size, ice_s3_call *call, ice_s3_client *client, ice_error *err)
{
    call->method = "GET";
    call->limit = TAIL_BYTES;
    ice_http_add_header(&call->headers, "Range", "bytes=-%d", TAIL_BYTES);
    ice_s3_add_headers(call, &client->key_headers);
    ice_status rc = ice_s3_send(call, client, err);

    /* Some servers refuse a range longer than the object. */
    if (call->reply.status == 416) {
        ice_s3_call_clear(call);
        return ice_s3_head(size, call, client, err);
    }
    ICE_CHECK(rc);
    *size = call->reply.status == 206 ? whole_size(&call->reply) : (int64_t)call->reply.body.len;
    if (ICE_MIN(*size, TAIL_BYTES) != (int64_t)call->reply.body.len)
        return ice_error_set(err, ICE_IO, "the server sent another range than we asked for");
    return ICE_OK;
}

static ice_status get_all(int64_t *size, ice_s3_call *call, ice_s3_client *client, size_t max_bytes,
                          ice_error *err)
{
    call->limit = ICE_MAX(max_bytes, 1);
    ice_s3_add_headers(call, &client->key_headers);
    ice_status rc = ice_s3_send(call, client, err);
    if (rc == ICE_CORRUPT || (rc == ICE_OK && call->reply.body.len > max_bytes))
        return ice_error_set(err, ICE_CORRUPT, "it is longer than the limit of %zu bytes",
                             max_bytes);
    *size = (int64_t)call->reply.body.len;
    return rc;
}

ice_status ice_s3_stat(ice_file_info *out, ice_store *store, const char *uri, ice_error *err)
{
    ice_s3_call call = {.key = ice_s3_key(uri)};
    ice_s3_client *client;

    ICE_CHECK(ice_s3_find_client(&client, store, uri, err));
    *out = (ice_file_info){0};
    ice_status rc = ice_s3_head(&out->size, &call, client, err);

    /* A refusal of HEAD has no body to say why, or that the token has expired. */
    if (call.reply.status / 100 == 4 && call.reply.status != 404) {
        ice_s3_call_clear(&call);
        rc = get_tail(&out->size, &call, client, err);
    }
    out->modified_ms = ice_http_date(&call.reply, "Last-Modified");
    ice_s3_call_clear(&call);
    return rc;
}

static ice_checksum checksum_of(const ice_s3_client *client, const ice_http_response *reply)
{
    ice_s3_digest digest = ice_s3_noted_digest(reply);
    ice_checksum sum = {0};

    if (!digest.hash)
        digest = ice_s3_plain_etag(client, reply);
    if (digest.hash && digest.parts == 0) {
        sum.kind = digest.hash == ICE_S3_MD5 ? "md5" : "crc32c";
        memcpy(sum.bytes, digest.bytes, sizeof sum.bytes);
    }
    return sum;
}

/* Gets an object's tail or, given `max_bytes`, all of it. The ETag lies in the reply. An object
 * that came whole has been checked, and asked for again if it was damaged. */
static ice_status get_checked(ice_s3_object *object, ice_s3_call *call, const size_t *max_bytes,
                              ice_error *err)
{
    for (int attempt = 1;; attempt++) {
        ice_s3_call_clear(call);
        *call = (ice_s3_call){.method = "GET", .key = ice_s3_key(object->uri)};
        if (ice_s3_lacks_tls(object->client))
            ice_s3_ask_for_checksum(call);
        ICE_CHECK(max_bytes ? get_all(&object->size, call, object->client, *max_bytes, err)
                            : get_tail(&object->size, call, object->client, err));
        object->etag = ice_http_header(&call->reply, "ETag");
        if ((int64_t)call->reply.body.len < object->size)
            return ICE_OK;
        ice_status rc = ice_s3_verify_whole(object, &call->reply, err);
        if (rc != ICE_CORRUPT || attempt == WHOLE_READ_ATTEMPTS)
            return rc;
    }
}

ice_status ice_s3_open(ice_input *input, ice_error *err)
{
    ice_s3_call call = {0};
    ice_s3_source *source = calloc(1, sizeof *source);
    ice_status rc;

    ICE_CHECK_ALLOC(input->state = source);
    ice_s3_object *object = &source->object;
    object->uri = input->uri;
    ICE_TRY(ice_s3_find_client(&object->client, input->store, input->uri, err));
    ICE_TRY(get_checked(object, &call, NULL, err));
    if (object->etag)
        ICE_TRY_ALLOC(object->etag = ice_arena_strdup(&source->arena, object->etag));
    input->size = object->size;
    source->checksum = checksum_of(object->client, &call.reply);
    source->tail = ice_buf_slice(&call.reply.body);
    if ((int64_t)source->tail.len < object->size)
        rc = ice_s3_verifier_open(source, &call.reply, err);
    source->first_reply = call.reply.body;
    call.reply.body = (ice_buf){0};
done:
    ice_s3_call_clear(&call);
    return rc;
}

void ice_s3_close_input(ice_input *input)
{
    ice_s3_source *source = input->state;
    ice_s3_verifier_close(source);
    ice_buf_clear(&source->first_reply);
    ice_arena_clear(&source->arena);
    free(source);
}

ice_status ice_s3_checksum(ice_checksum *out, ice_input *input, ice_error *err)
{
    (void)err;
    *out = ((const ice_s3_source *)input->state)->checksum;
    return ICE_OK;
}

typedef struct {
    const ice_s3_object *object;
    uint8_t *out;
    int64_t offset;
    size_t len;
} ranged_read;

static bool is_gone(const ice_s3_object *object)
{
    ice_s3_call call = {.key = ice_s3_key(object->uri)};
    int64_t size;

    bool gone = ice_s3_head(&size, &call, object->client, NULL) == ICE_NO_FILE;
    ice_s3_call_clear(&call);
    return gone;
}

static ice_status read_piece(void *context, size_t index, int worker, ice_error *err)
{
    const ranged_read *job = context;
    const ice_s3_object *object = job->object;
    size_t skip = index * RANGE_BYTES;
    int64_t first = job->offset + (int64_t)skip;
    ice_s3_call call = {.method = "GET",
                        .key = ice_s3_key(object->uri),
                        .into = job->out + skip,
                        .limit = ICE_MIN(job->len - skip, RANGE_BYTES)};
    ice_status rc;

    (void)worker;
    ice_http_add_header(&call.headers, "Range", "bytes=%" PRId64 "-%" PRId64, first,
                        first + (int64_t)call.limit - 1);
    ice_s3_pin_version(&call, object);
    ice_s3_add_headers(&call, &object->client->key_headers);
    rc = ice_s3_send(&call, object->client, err);
    /* Some servers say of a deleted object that it does not match. */
    if (call.reply.status == 412 && is_gone(object))
        ICE_FAIL(ICE_NO_FILE, "no such object");
    ICE_TRY(rc);

    /* Some servers ignore If-Match. */
    const char *range = ice_http_header(&call.reply, "Content-Range");
    const char *etag = ice_http_header(&call.reply, "ETag");
    int64_t size = whole_size(&call.reply);
    if ((etag && object->etag && strcmp(etag, object->etag) != 0) ||
        (size >= 0 && size != object->size))
        ICE_FAIL(ICE_IO, "the object changed while it was being read");
    if (call.reply.received != call.limit ||
        (range ? strtoll(range + strcspn(range, " "), NULL, 10) : 0) != first)
        ICE_FAIL(ICE_IO, "the server sent another range than we asked for");
done:
    ice_s3_call_clear(&call);
    return rc;
}

ice_status ice_s3_read_range(void *out, const ice_s3_object *object, int64_t offset, size_t len,
                             ice_error *err)
{
    ice_runtime *runtime = object->client->settings->runtime;
    ranged_read job = {object, out, offset, len};

    return ice_parallel_for(runtime, (len + RANGE_BYTES - 1) / RANGE_BYTES,
                            ice_runtime_jobs(runtime), read_piece, &job, err);
}

static ice_status read_verified(void *out, const ice_s3_source *source, int64_t offset, size_t len,
                                ice_error *err)
{
    size_t before = (size_t)offset % ICE_S3_BLOCK_BYTES;
    int64_t start = offset - (int64_t)before;
    size_t blocks = (before + len + ICE_S3_BLOCK_BYTES - 1) / ICE_S3_BLOCK_BYTES;
    size_t wide = ICE_MIN(blocks * ICE_S3_BLOCK_BYTES, (size_t)(source->object.size - start));
    uint8_t *buffer = wide == len ? out : malloc(wide);
    ice_status rc;

    ICE_CHECK_ALLOC(buffer);
    rc = ice_s3_read_range(buffer, &source->object, start, wide, err);
    if (rc == ICE_OK)
        rc = ice_s3_verify(source, start, (ice_slice){buffer, wide}, err);
    if (buffer != out) {
        memcpy(out, buffer + before, len);
        free(buffer);
    }
    return rc;
}

ice_status ice_s3_read(void *out, ice_input *input, int64_t offset, size_t len, ice_error *err)
{
    const ice_s3_source *source = input->state;
    int64_t tail_offset = input->size - (int64_t)source->tail.len;
    size_t head = (size_t)ICE_MAX(ICE_MIN(tail_offset - offset, (int64_t)len), 0);

    /* A footer that is only compared is not worth the whole object. */
    if (offset + (int64_t)len < input->size)
        ice_s3_rely(input);
    if (head < len)
        memcpy((uint8_t *)out + head, source->tail.data + (offset + (int64_t)head - tail_offset),
               len - head);
    if (head == 0)
        return ICE_OK;
    return source->verifier ? read_verified(out, source, offset, head, err)
                            : ice_s3_read_range(out, &source->object, offset, head, err);
}

ice_status ice_s3_read_all(ice_buf *out, ice_store *store, const char *uri, size_t max_bytes,
                           ice_error *err)
{
    ice_s3_object object = {.uri = uri};
    ice_s3_call call = {0};
    ice_status rc;

    ICE_TRY(ice_s3_find_client(&object.client, store, uri, err));
    ICE_TRY(get_checked(&object, &call, &max_bytes, err));
    ice_buf_append(out, call.reply.body.data, call.reply.body.len);
    rc = ice_buf_check(out, err);
done:
    ice_s3_call_clear(&call);
    return rc;
}
