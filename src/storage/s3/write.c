/* Uploads. An object of at most one part is one request, at the commit; a longer one goes in parts
 * of one size, several at a time. Either way nothing shows until the commit. */
#include "storage/s3/s3.h"

#include <inttypes.h>

#include "codec/checksum.h"

enum {
    MAX_PARTS = 10000,
    MAX_HELD_PARTS = 4,
    SERVER_PART_BYTES = 32 << 20,
    MAX_SINGLE_COPY_BYTES = 128 << 20, /* parts in parallel are faster beyond this */
};

typedef struct {
    ice_s3_client *client;
    const char *key;
    size_t part_bytes;
    ice_buf pending; /* bytes not sent yet */
    size_t copied;   /* those of them that came from an input, and count as transferred */
    size_t share;    /* of the memory budget, held for `pending` */
    const char *upload_id;
    ICE_VEC(char *) etags; /* of the parts sent */
    ice_buf whole_copy;    /* headers naming an object that the commit copies as it is */
    ice_arena arena;
} upload;

/* Consecutive parts, from memory or else from `input`. */
typedef struct {
    ice_output *output;
    const uint8_t *data;
    ice_input *input;
    int64_t offset;
    size_t len;
    bool on_server;
    size_t copied; /* how much of `data` counts as transferred */
    size_t first_part;

    bool in_turn; /* the source is checked best if it is read in order */
    pthread_mutex_t turn;
    size_t turns_taken;
} part_run;

ice_status ice_s3_create(ice_output *output, ice_error *err)
{
    upload *up = calloc(1, sizeof *up);
    ice_s3_client *client;

    ICE_CHECK_ALLOC(output->state = up);
    ICE_CHECK(ice_s3_find_client(&client, output->store, output->uri, err));
    up->client = client;
    client->open_outputs++;
    up->key = ice_s3_key(output->uri);
    up->part_bytes = ICE_S3_PART_BYTES;
    while (output->size_hint / (int64_t)up->part_bytes >= MAX_PARTS / 2)
        up->part_bytes *= 2;
    return ICE_OK;
}

/* Fresh memory costs a page fault for every 4 KiB, which is more than sending it does. */
static uint8_t *take_buffer(const upload *up)
{
    ice_s3_client *client = up->client;
    uint8_t *buffer = NULL;

    pthread_mutex_lock(&client->lock);
    if (up->part_bytes == ICE_S3_PART_BYTES && client->spare_parts.count)
        buffer = client->spare_parts.items[--client->spare_parts.count];
    pthread_mutex_unlock(&client->lock);
    return buffer ? buffer : malloc(up->part_bytes);
}

static void return_buffer(const upload *up, uint8_t *buffer)
{
    pthread_mutex_lock(&up->client->lock);
    if (!buffer || up->part_bytes != ICE_S3_PART_BYTES ||
        !ICE_VEC_PUSH(&up->client->spare_parts, buffer))
        free(buffer);
    pthread_mutex_unlock(&up->client->lock);
}

static void free_spare_buffers(ice_s3_client *client)
{
    pthread_mutex_lock(&client->lock);
    for (size_t i = 0; i < client->spare_parts.count; i++)
        free(client->spare_parts.items[i]);
    ICE_VEC_CLEAR(&client->spare_parts);
    pthread_mutex_unlock(&client->lock);
}

static void drop_pending(ice_output *output)
{
    upload *up = output->state;
    ice_buf_clear(&up->pending);
    ice_budget_release(output->store->runtime, up->share);
    up->share = 0;
}

void ice_s3_close_output(ice_output *output)
{
    upload *up = output->state;

    drop_pending(output);
    if (up->upload_id && !output->committed &&
        ice_s3_abort_upload(up->client, up->key, up->upload_id, NULL) != ICE_OK)
        ice_warn(output->store->runtime,
                 "%s: could not abort the upload; `icetow orphans` removes what is left of it",
                 output->uri);
    if (up->client && --up->client->open_outputs == 0)
        free_spare_buffers(up->client);
    for (size_t i = 0; i < up->etags.count; i++)
        free(up->etags.items[i]);
    ICE_VEC_CLEAR(&up->etags);
    ice_buf_clear(&up->whole_copy);
    ice_arena_clear(&up->arena);
    free(up);
}

static ice_status begin_upload(upload *up, ice_error *err)
{
    ice_s3_call call = {
        .method = "POST", .key = up->key, .answer = "InitiateMultipartUploadResult"};
    ice_status rc;

    ice_buf_puts(&call.query, "uploads");
    ice_s3_add_headers(&call, &up->client->create_headers);
    ICE_TRY(ice_s3_send(&call, up->client, err));
    const char *id = ice_xml_text(call.xml, "UploadId");
    if (!id || !*id)
        ICE_FAIL(ICE_IO, "the server gave the upload no id");
    ICE_TRY_ALLOC(up->upload_id = ice_arena_strdup(&up->arena, id));
done:
    ice_s3_call_clear(&call);
    return rc;
}

static void add_copy_source(ice_buf *headers, const ice_input *input)
{
    const ice_s3_object *source = &((const ice_s3_source *)input->state)->object;
    const ice_buf *key_headers = &source->client->source_key_headers;
    ice_buf path = {0};

    ice_buf_printf(&path, "/%s/", source->client->bucket);
    ice_http_escape(&path, ice_slice_of(ice_s3_key(input->uri)), true);
    ice_http_add_header(headers, "x-amz-copy-source", "%s", ice_buf_text(&path));
    if (source->etag)
        ice_http_add_header(headers, "x-amz-copy-source-if-match", "%s", source->etag);
    ice_buf_append(headers, key_headers->data, key_headers->len);
    headers->failed |= path.failed;
    ice_buf_clear(&path);
}

static ice_status explain_copy(ice_status rc, ice_error *err)
{
    if (rc == ICE_EXISTS)
        return ice_error_set(err, ICE_IO, "its source changed while it was being copied");
    if (rc == ICE_DENIED || rc == ICE_UNSUPPORTED) /* as between regions, through a VPC endpoint */
        ice_error_append(err, "; if the store cannot copy it, set s3.server-side-copy=false");
    return rc;
}

static ice_status read_part(uint8_t **out, size_t *index, part_run *run, ice_error *err)
{
    upload *up = run->output->state;
    ice_status rc;

    ice_budget_acquire(run->output->store->runtime, up->part_bytes);
    if (run->in_turn) {
        pthread_mutex_lock(&run->turn);
        *index = run->turns_taken++;
    }
    size_t skip = *index * up->part_bytes;
    ICE_TRY_ALLOC(*out = take_buffer(up));
    rc = ice_input_read(*out, run->input, run->offset + (int64_t)skip,
                        ICE_MIN(run->len - skip, up->part_bytes), err);
done:
    if (run->in_turn)
        pthread_mutex_unlock(&run->turn);
    return rc;
}

static ice_status send_part(void *context, size_t index, int worker, ice_error *err)
{
    part_run *run = context;
    upload *up = run->output->state;
    ice_runtime *runtime = run->output->store->runtime;
    /* A local file is cheaper to read twice, for its MD5 and to send it, than to hold. */
    bool is_local = run->input && run->input->store->backend == &ice_local_backend;
    size_t share = run->input && !run->on_server && !is_local ? up->part_bytes : 0;
    ice_s3_call call = {.method = "PUT", .key = up->key};
    uint8_t *buffer = NULL;
    ice_status rc;

    (void)worker;
    if (share)
        ICE_TRY(read_part(&buffer, &index, run, err));
    size_t skip = index * up->part_bytes;
    size_t len = ICE_MIN(run->len - skip, up->part_bytes);
    int64_t offset = run->offset + (int64_t)skip;
    if (share || is_local) {
        call.body = (ice_slice){buffer, len};
        call.input = is_local ? run->input : NULL;
        call.input_offset = offset;
        call.metered = len;
    } else if (run->input) {
        call.answer = "CopyPartResult";
        add_copy_source(&call.headers, run->input);
        ice_http_add_header(&call.headers, "x-amz-copy-source-range", "bytes=%" PRId64 "-%" PRId64,
                            offset, offset + (int64_t)len - 1);
    } else {
        call.body = (ice_slice){run->data + skip, len};
        call.metered = run->copied > skip ? run->copied - skip : 0;
    }
    ice_buf_printf(&call.query, "partNumber=%zu", run->first_part + index + 1);
    ice_http_add_parameter(&call.query, '&', "uploadId", up->upload_id);
    ice_s3_add_headers(&call, &up->client->key_headers);
    while (is_local && sem_wait(&up->client->part_places) != 0)
        continue; /* a signal came */
    rc = ice_s3_send(&call, up->client, err);
    if (is_local)
        sem_post(&up->client->part_places);
    ICE_TRY(run->on_server ? explain_copy(rc, err) : rc);

    const char *etag =
        call.xml ? ice_xml_text(call.xml, "ETag") : ice_http_header(&call.reply, "ETag");
    if (!etag)
        ICE_FAIL(ICE_IO, "the server gave a part no ETag");
    ICE_TRY_ALLOC(up->etags.items[run->first_part + index] = strdup(etag));
    if (run->on_server)
        ice_progress_add(runtime, 0, (int64_t)len);
done:
    return_buffer(up, buffer);
    ice_budget_release(runtime, share);
    ice_s3_call_clear(&call);
    return rc;
}

static ice_status send_parts(part_run run, ice_error *err)
{
    upload *up = run.output->state;
    ice_runtime *runtime = run.output->store->runtime;
    size_t count = (run.len + up->part_bytes - 1) / up->part_bytes;

    if (count == 0)
        return ICE_OK;
    if (up->etags.count + count > MAX_PARTS)
        return ice_error_set(err, ICE_UNSUPPORTED, "the object needs more than S3's %d parts",
                             MAX_PARTS);
    if (!up->upload_id)
        ICE_CHECK(begin_upload(up, err));
    run.first_part = up->etags.count;
    for (size_t i = 0; i < count; i++)
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(&up->etags, NULL));

    run.in_turn = run.input && run.input->store->backend == &ice_s3_backend &&
                  ((const ice_s3_source *)run.input->state)->verifier;
    run.turn = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return ice_parallel_for(runtime, count, ice_runtime_jobs(runtime), send_part, &run, err);
}

static ice_status send_pending(ice_output *output, ice_error *err)
{
    upload *up = output->state;
    part_run run = {output, .data = up->pending.data, .len = up->pending.len, .copied = up->copied};
    ICE_CHECK(send_parts(run, err));
    up->pending.len = up->copied = 0;
    return ICE_OK;
}

static ice_status refuse_after_whole_copy(const upload *up, ice_error *err)
{
    return up->whole_copy.len ? ice_error_set(err, ICE_INVALID, "it grew past its announced size")
                              : ICE_OK;
}

/* A writer may hold memory and many outputs, so this never waits for the budget. Instead all of a
 * client's outputs together gather at most a quarter of it, beyond one part each. */
ice_status ice_s3_write(ice_output *output, const void *data, size_t len, ice_error *err)
{
    upload *up = output->state;
    size_t fair = ice_budget_total(output->store->runtime) / 4 / (size_t)up->client->open_outputs;
    size_t parts = ICE_MAX(ICE_MIN(fair / up->part_bytes, MAX_HELD_PARTS), 1);
    const uint8_t *from = data;

    ICE_CHECK(refuse_after_whole_copy(up, err));
    if (up->pending.len + len > parts * up->part_bytes) {
        size_t fill = (up->part_bytes - up->pending.len % up->part_bytes) % up->part_bytes;
        fill = ICE_MIN(fill, len);
        ice_buf_append(&up->pending, from, fill);
        ICE_CHECK(ice_buf_check(&up->pending, err));
        if (fill == len)
            return ICE_OK;
        ICE_CHECK(send_pending(output, err));

        size_t direct = (len - fill) / up->part_bytes * up->part_bytes;
        ICE_CHECK(send_parts((part_run){output, .data = from + fill, .len = direct}, err));
        from += fill + direct;
        len -= fill + direct;
    }
    ice_buf_append(&up->pending, from, len);
    return ice_buf_check(&up->pending, err);
}

static bool can_copy_on_server(const upload *up, const ice_input *input)
{
    if (input->store->backend != &ice_s3_backend)
        return false;
    ice_s3_client *source = ((const ice_s3_source *)input->state)->object.client;
    if (!ice_text_equal(source->endpoint.url, up->client->endpoint.url))
        return false;
    return ice_aws_flag(up->client->aws, "s3.server-side-copy", NULL, true) &&
           ice_aws_same_identity(source->aws, up->client->aws);
}

static ice_status read_into_pending(ice_output *output, ice_input *input, int64_t offset,
                                    size_t len, ice_error *err)
{
    upload *up = output->state;
    ice_runtime *runtime = output->store->runtime;

    if (len == 0)
        return ICE_OK;
    if (!up->share) {
        up->share = output->size_hint == output->size + (int64_t)len ? len : up->part_bytes;
        ice_budget_acquire(runtime, up->share);
    }
    uint8_t *to = ice_buf_reserve(&up->pending, len);
    ICE_CHECK_ALLOC(to);
    ICE_CHECK(ice_input_read(to, input, offset, len, err));
    up->pending.len += len;
    up->copied += len;
    return ICE_OK;
}

ice_status ice_s3_copy(bool *handled, ice_output *output, ice_input *input, int64_t offset,
                       int64_t len, ice_error *err)
{
    upload *up = output->state;
    bool on_server = can_copy_on_server(up, input);
    bool is_whole = output->size == 0 && len == input->size && len == output->size_hint;
    size_t left = (size_t)len;

    *handled = true;
    ICE_CHECK(refuse_after_whole_copy(up, err));
    if (on_server && is_whole && len <= MAX_SINGLE_COPY_BYTES &&
        output->mode != ICE_WRITE_EXCLUSIVE) {
        add_copy_source(&up->whole_copy, input);
        ICE_CHECK(ice_buf_check(&up->whole_copy, err));
        ice_progress_add(output->store->runtime, 0, len); /* it takes none of our bandwidth */
        return ICE_OK;
    }
    if (on_server && !is_whole) /* its footer says what to copy, and what to write after it */
        ice_s3_rely(input);
    if (on_server && is_whole)
        up->part_bytes = ICE_MAX(up->part_bytes, SERVER_PART_BYTES);

    if (up->pending.len + left > up->part_bytes) {
        size_t fill = (up->part_bytes - up->pending.len % up->part_bytes) % up->part_bytes;
        fill = ICE_MIN(fill, left);
        ICE_CHECK(read_into_pending(output, input, offset, fill, err));
        if (fill == left)
            return ICE_OK;
        ICE_CHECK(send_pending(output, err));
        drop_pending(output); /* the parts wait for their own shares */
        offset += (int64_t)fill;
        left -= fill;

        /* Only the last part may be short, and only a whole file is sure to end here. */
        size_t direct = is_whole ? left : left / up->part_bytes * up->part_bytes;
        part_run run = {output, .input = input, .offset = offset, .len = direct,
                        .on_server = on_server};
        ICE_CHECK(send_parts(run, err));
        offset += (int64_t)direct;
        left -= direct;
    }
    return read_into_pending(output, input, offset, left, err);
}

static ice_status put_object(ice_s3_call *call, upload *up, ice_error *err)
{
    call->method = "PUT";
    ice_s3_add_headers(call, &up->client->create_headers);
    if (up->whole_copy.len) {
        call->answer = "CopyObjectResult";
        ice_s3_add_headers(call, &up->whole_copy);
        return explain_copy(ice_s3_send(call, up->client, err), err);
    }
    call->body = ice_buf_slice(&up->pending);
    call->metered = up->copied;
    ice_http_add_header(&call->headers, ICE_S3_CRC_HEADER, "%" PRIu32,
                        ice_crc32c(0, call->body.data, call->body.len));
    ICE_CHECK(ice_s3_send(call, up->client, err));
    if (!ice_http_header(&call->reply, "ETag"))
        return ice_error_set(err, ICE_IO,
                             "the server gave no ETag, so it is not S3; check the endpoint");
    return ICE_OK;
}

/* Whether the object is made of our parts, as it is when only the answer to an attempt was lost. */
static bool is_complete(const upload *up)
{
    ice_s3_call call = {.key = up->key};
    ice_s3_hasher hasher = {0};
    ice_s3_digest expected;
    int64_t size;
    bool same = ice_s3_hasher_start(&hasher, ICE_S3_MD5);

    for (size_t i = 0; same && i < up->etags.count; i++) {
        ice_s3_digest part = ice_s3_etag_digest(up->etags.items[i]);
        same = part.hash && ice_s3_hasher_add(&hasher, ice_s3_digest_bytes(&part));
    }
    same = same && ice_s3_hasher_finish(&expected, &hasher) &&
           ice_s3_head(&size, &call, up->client, NULL) == ICE_OK;
    ice_s3_digest found = ice_s3_etag_digest(ice_http_header(&call.reply, "ETag"));
    same = same && ice_slice_equal(ice_s3_digest_bytes(&found), ice_s3_digest_bytes(&expected));
    ice_s3_hasher_clear(&hasher);
    ice_s3_call_clear(&call);
    return same;
}

static ice_status complete_upload(ice_s3_call *call, upload *up, ice_error *err)
{
    ice_buf list = {0};
    ice_status rc;

    ice_buf_puts(&list, "<CompleteMultipartUpload>");
    for (size_t i = 0; i < up->etags.count; i++) {
        ice_buf_printf(&list, "<Part><PartNumber>%zu</PartNumber>", i + 1);
        ice_xml_put(&list, "ETag", up->etags.items[i]);
        ice_buf_puts(&list, "</Part>");
    }
    ice_buf_puts(&list, "</CompleteMultipartUpload>");
    ICE_TRY(ice_buf_check(&list, err));

    call->method = "POST";
    call->answer = "CompleteMultipartUploadResult";
    call->body = ice_buf_slice(&list);
    ice_http_add_parameter(&call->query, 0, "uploadId", up->upload_id);
    ice_http_add_header(&call->headers, "Content-Type", "application/xml");
    ice_s3_add_headers(call, &up->client->key_headers);
    rc = ice_s3_send(call, up->client, err);
    if ((ice_text_equal(call->code, "NoSuchUpload") || rc == ICE_EXISTS) && is_complete(up))
        rc = ICE_OK;
done:
    ice_buf_clear(&list);
    return rc;
}

ice_status ice_s3_commit(ice_output *output, ice_error *err)
{
    upload *up = output->state;
    ice_s3_call call = {.key = up->key};
    ice_status rc;

    if (output->mode == ICE_WRITE_EXCLUSIVE) {
        ICE_TRY(ice_s3_check_exclusive_support(up->client, output->uri, err));
        ice_http_add_header(&call.headers, "If-None-Match", "*");
    }
    if (up->upload_id || up->pending.len > up->part_bytes) {
        ICE_TRY(send_pending(output, err));
        rc = complete_upload(&call, up, err);
    } else {
        rc = put_object(&call, up, err);
        if (rc == ICE_OK && output->mode == ICE_WRITE_FRESH && !up->whole_copy.len)
            ice_s3_note_witness(up->client, up->key, ice_buf_slice(&up->pending));
    }
    if (rc == ICE_EXISTS)
        ICE_FAIL(ICE_EXISTS, "the object already exists");
done:
    drop_pending(output);
    ice_s3_call_clear(&call);
    return rc;
}
