#include "storage/s3/s3.h"

#include <endian.h>
#include <inttypes.h>
#include <time.h>

enum {
    TAIL_BYTES = 256 << 10, /* holds most Parquet footers, and the whole of a small file */
    RANGE_BYTES = 8 << 20,
};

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
    const char *range = ice_http_header(&call->reply, "Content-Range");
    const char *total = range ? strchr(range, '/') : NULL;
    *size = (int64_t)call->reply.body.len;
    if (call->reply.status == 206 && (!total || !ice_text_to_int(size, total + 1) ||
                                      ICE_MIN(*size, TAIL_BYTES) != (int64_t)call->reply.body.len))
        return ice_error_set(err, ICE_IO, "the server sent another range than we asked for");
    return ICE_OK;
}

ice_status ice_s3_stat(ice_file_info *out, ice_store *store, const char *uri, ice_error *err)
{
    ice_s3_call call = {.key = ice_s3_key(uri)};
    ice_s3_client *client;
    struct tm modified = {0};

    ICE_CHECK(ice_s3_find_client(&client, store, uri, err));
    *out = (ice_file_info){0};
    ice_status rc = ice_s3_head(&out->size, &call, client, err);

    /* A refusal of HEAD has no body to say why, or that the token has expired. */
    if (call.reply.status / 100 == 4 && call.reply.status != 404) {
        ice_s3_call_clear(&call);
        rc = get_tail(&out->size, &call, client, err);
    }
    const char *date = ice_http_header(&call.reply, "Last-Modified");
    if (date && strptime(date, "%a, %d %b %Y %H:%M:%S", &modified))
        out->modified_ms = (int64_t)timegm(&modified) * 1000;
    ice_s3_call_clear(&call);
    return rc;
}

static ice_checksum checksum_of(const ice_s3_client *client, const ice_http_response *reply)
{
    const char *note = ice_http_header(reply, ICE_S3_CRC_HEADER);
    ice_checksum sum = {0};
    int64_t number;

    if (note && ice_text_to_int(&number, note)) {
        uint32_t crc = htobe32((uint32_t)number);
        memcpy(sum.bytes, &crc, sizeof crc);
        sum.kind = "crc32c";
        return sum;
    }
    if (ice_s3_has_plain_etag(client, reply) &&
        ice_s3_parse_etag(sum.bytes, &number, ice_http_header(reply, "ETag")) && number == 0)
        sum.kind = "md5";
    return sum;
}

ice_status ice_s3_open(ice_input *input, ice_error *err)
{
    ice_s3_call call = {.key = ice_s3_key(input->uri)};
    ice_s3_source *source = calloc(1, sizeof *source);
    ice_status rc;

    ICE_TRY_ALLOC(input->state = source);
    ICE_TRY(ice_s3_find_client(&source->client, input->store, input->uri, err));
    ICE_TRY(get_tail(&input->size, &call, source->client, err));
    const char *etag = ice_http_header(&call.reply, "ETag");
    if (etag)
        ICE_TRY_ALLOC(source->etag = ice_arena_strdup(&source->arena, etag));
    source->checksum = checksum_of(source->client, &call.reply);
    source->tail = call.reply.body;
    call.reply.body = (ice_buf){0};
    rc = ice_s3_verifier_new(&source->verifier, source->client, call.key, &call.reply, input->size,
                             err);
done:
    ice_s3_call_clear(&call);
    return rc;
}

void ice_s3_close_input(ice_input *input)
{
    ice_s3_source *source = input->state;
    ice_s3_verifier_free(source->verifier);
    ice_buf_clear(&source->tail);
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
    ice_input *input;
    uint8_t *out;
    int64_t offset;
    size_t len;
} ranged_read;

static ice_status read_range(void *context, size_t index, int worker, ice_error *err)
{
    const ranged_read *job = context;
    const ice_s3_source *source = job->input->state;
    size_t skip = index * RANGE_BYTES;
    int64_t first = job->offset + (int64_t)skip;
    ice_s3_call call = {.method = "GET",
                        .key = ice_s3_key(job->input->uri),
                        .into = job->out + skip,
                        .limit = ICE_MIN(job->len - skip, RANGE_BYTES)};
    ice_status rc;

    (void)worker;
    ice_http_add_header(&call.headers, "Range", "bytes=%" PRId64 "-%" PRId64, first,
                        first + (int64_t)call.limit - 1);
    ice_s3_add_headers(&call, &source->client->key_headers);
    ICE_TRY(ice_s3_send(&call, source->client, err));

    const char *range = ice_http_header(&call.reply, "Content-Range");
    const char *etag = ice_http_header(&call.reply, "ETag");
    if (etag && source->etag && strcmp(etag, source->etag) != 0)
        ICE_FAIL(ICE_IO, "the object changed while it was being read");
    if (call.reply.received != call.limit ||
        (range ? strtoll(range + strcspn(range, " "), NULL, 10) : 0) != first)
        ICE_FAIL(ICE_IO, "the server sent another range than we asked for");
done:
    ice_s3_call_clear(&call);
    return rc;
}

ice_status ice_s3_read(void *out, ice_input *input, int64_t offset, size_t len, ice_error *err)
{
    const ice_s3_source *source = input->state;
    ice_runtime *runtime = input->store->runtime;
    int64_t tail_offset = input->size - (int64_t)source->tail.len;
    ranged_read job = {input, out, offset,
                       (size_t)ICE_MAX(ICE_MIN(tail_offset - offset, (int64_t)len), 0)};

    if (job.len < len)
        memcpy(job.out + job.len, source->tail.data + (offset + (int64_t)job.len - tail_offset),
               len - job.len);
    ICE_CHECK(ice_parallel_for(runtime, (job.len + RANGE_BYTES - 1) / RANGE_BYTES,
                               ice_runtime_jobs(runtime), read_range, &job, err));
    return ice_s3_verify(source->verifier, offset, (ice_slice){out, len}, err);
}

ice_status ice_s3_read_all(ice_buf *out, ice_store *store, const char *uri, size_t max_bytes,
                           ice_error *err)
{
    ice_s3_call call = {.method = "GET", .key = ice_s3_key(uri), .limit = ICE_MAX(max_bytes, 1)};
    ice_s3_verifier *verifier = NULL;
    ice_s3_client *client;
    ice_status rc;

    ICE_TRY(ice_s3_find_client(&client, store, uri, err));
    ice_s3_add_headers(&call, &client->key_headers);
    rc = ice_s3_send(&call, client, err);
    ice_slice bytes = ice_buf_slice(&call.reply.body);
    if (rc == ICE_CORRUPT || (rc == ICE_OK && bytes.len > max_bytes))
        ICE_FAIL(ICE_CORRUPT, "it is longer than the limit of %zu bytes", max_bytes);
    ICE_TRY(rc);
    ICE_TRY(ice_s3_verifier_new(&verifier, client, call.key, &call.reply, (int64_t)bytes.len, err));
    ICE_TRY(ice_s3_verify(verifier, 0, bytes, err));
    ice_buf_append(out, bytes.data, bytes.len);
    rc = ice_buf_check(out, err);
done:
    ice_s3_verifier_free(verifier);
    ice_s3_call_clear(&call);
    return rc;
}
