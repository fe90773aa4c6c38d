/* Checking bytes that arrive without TLS.
 *
 * A store has checksums only for whole objects, so one run of the hash goes through the object from
 * its first byte to its last. It follows the reader where the reader goes in order, and what is
 * left of it is a due, read and hashed before the commit. Every block's CRC is noted when it first
 * arrives and compared whenever it arrives again, so a run that ends well vouches for every read.
 * Where the store has no checksum, a second run does. */
#include "storage/s3/s3.h"

#include <inttypes.h>

#include "base/dues.h"
#include "codec/checksum.h"

enum {
    RUN_STEP_BYTES = 16 << 20,
    SMALL_RUN_STEP_BYTES = 1 << 20, /* when the budget is spent */
    EARLY_SHARE = 6,                /* of the budget, for bytes that came before their turn */
};

typedef struct {
    int64_t offset;
    size_t len;
    uint8_t *data;
} piece;

struct ice_s3_verifier {
    ice_due due;
    ice_s3_object object;
    ice_arena arena;

    pthread_mutex_t lock; /* guards the rest */
    ice_s3_digest expected;
    enum {
        UNDECIDED,
        WHOLE,
        DAMAGED
    } verdict;
    uint32_t *block_crcs; /* 0 for one that has not arrived */
    ICE_VEC(piece) early;
    int64_t *part_ends; /* a guess, during the first run */
    int runs;           /* begun so far */
    int64_t next;       /* the offset that continues the run */
    int64_t part;       /* which holds it */
    ice_s3_hasher part_hasher;
    ice_s3_hasher hasher;
};

static ice_runtime *runtime_of(const ice_s3_verifier *self)
{
    return self->object.client->settings->runtime;
}

bool ice_s3_lacks_tls(const ice_s3_client *client)
{
    return client->endpoint.url && !ice_starts_with(client->endpoint.url, "https:");
}

ice_s3_digest ice_s3_plain_etag(const ice_s3_client *client, const ice_http_response *reply)
{
    const char *encryption = ice_http_header(reply, "x-amz-server-side-encryption");

    /* Only AWS promises an MD5 under its own keys. */
    bool is_md5 = client->key_headers.len == 0 &&
                  ice_aws_flag(client->aws, "s3.etag-is-md5", NULL, true) &&
                  (!encryption || (!client->endpoint.url && strcmp(encryption, "AES256") == 0));
    return ice_s3_etag_digest(is_md5 ? ice_http_header(reply, "ETag") : NULL);
}

/* Finding out what to expect. */

static ice_s3_digest ask_for_digest(const ice_s3_object *object)
{
    ice_s3_call call = {.key = ice_s3_key(object->uri)};
    ice_s3_digest digest = {0};
    int64_t size;

    ice_s3_ask_for_checksum(&call);
    ice_s3_pin_version(&call, object);
    if (ice_s3_head(&size, &call, object->client, NULL) == ICE_OK)
        digest = ice_s3_header_digest(&call.reply);
    ice_s3_call_clear(&call);
    return digest;
}

/* Only the headers matter, so a GET is cut off at its first bytes. 0 if there is no answer. */
static int64_t request_part(const ice_s3_object *object, const char *method, size_t index)
{
    ice_s3_call call = {.method = method, .key = ice_s3_key(object->uri), .limit = 1};
    int64_t size;

    ice_buf_printf(&call.query, "partNumber=%zu", index + 1);
    ice_s3_add_headers(&call, &object->client->key_headers);
    ice_status rc = ice_s3_send(&call, object->client, NULL);
    const char *length = ice_http_header(&call.reply, "Content-Length");
    if ((rc != ICE_OK && rc != ICE_CORRUPT) || call.reply.status / 100 != 2 || !length ||
        !ice_text_to_int(&size, length) || size < 0 || size >= object->size)
        size = 0;
    ice_s3_call_clear(&call);
    return size;
}

/* Some servers answer HEAD for the whole object, whatever the part. */
static int64_t ask_part_size(const ice_s3_object *object, size_t index)
{
    int64_t size = request_part(object, "HEAD", index);
    return size ? size : request_part(object, "GET", index);
}

static bool splits_evenly(const ice_s3_verifier *self, int64_t part_bytes)
{
    return part_bytes > 0 && (self->object.size - 1) / part_bytes + 1 == self->expected.parts;
}

/* One writer's parts are mostly of one size, which saves asking about each object. */
static ice_status guess_parts(ice_s3_verifier *self, ice_error *err)
{
    ice_s3_client *client = self->object.client;
    int64_t count = ICE_MAX(self->expected.parts, 1);
    int64_t size = client->usual_part_bytes;

    ICE_CHECK_ALLOC(self->part_ends = ICE_ARENA_NEW(&self->arena, int64_t, (size_t)count));
    if (count > 1 && !splits_evenly(self, size))
        size = ask_part_size(&self->object, 0);
    if (splits_evenly(self, size))
        client->usual_part_bytes = size;
    else
        size = self->object.size / count;
    for (int64_t i = 0; i < count; i++)
        self->part_ends[i] = i + 1 < count ? (i + 1) * size : self->object.size;
    return ICE_OK;
}

typedef struct {
    const ice_s3_object *object;
    int64_t *sizes;
} part_survey;

static ice_status survey_part(void *context, size_t index, int worker, ice_error *err)
{
    const part_survey *survey = context;

    (void)worker;
    survey->sizes[index] = ask_part_size(survey->object, index);
    return survey->sizes[index] ? ICE_OK : ice_error_set(err, ICE_UNSUPPORTED, "no part sizes");
}

/* Asks for every part's size. Without them the store's checksum is of no use. */
static ice_status correct_parts(bool *was_wrong, ice_s3_verifier *self, ice_error *err)
{
    size_t count = (size_t)self->expected.parts - 1;
    part_survey survey = {&self->object, ICE_ARENA_NEW(&self->arena, int64_t, count)};
    ice_runtime *runtime = runtime_of(self);
    int64_t end = 0;

    ICE_CHECK_ALLOC(survey.sizes);
    bool known = ice_parallel_for(runtime, count, ice_runtime_jobs(runtime), survey_part, &survey,
                                  NULL) == ICE_OK;
    ICE_CHECK(ice_runtime_check(runtime, err));
    for (size_t i = 0; known && i < count; i++) {
        known = survey.sizes[i] < self->object.size - end;
        end += known ? survey.sizes[i] : 0;
        *was_wrong |= self->part_ends[i] != end;
        self->part_ends[i] = end;
    }
    if (known) {
        self->object.client->usual_part_bytes = survey.sizes[0];
    } else {
        self->expected = (ice_s3_digest){0};
        self->part_ends[0] = self->object.size;
        *was_wrong = true;
    }
    return ICE_OK;
}

/* The run. */

static ice_status begin_run(ice_s3_verifier *self, ice_error *err)
{
    if (self->runs == 0)
        ICE_CHECK(guess_parts(self, err));
    ICE_CHECK_ALLOC(ice_s3_hasher_start(&self->part_hasher, self->expected.hash) &&
                    ice_s3_hasher_start(&self->hasher, self->expected.hash));
    self->runs++;
    self->next = self->part = 0;
    return ICE_OK;
}

static ice_status note_blocks(ice_s3_verifier *self, int64_t offset, ice_slice bytes)
{
    for (size_t at = 0; at < bytes.len; at += ICE_S3_BLOCK_BYTES) {
        uint32_t *noted = &self->block_crcs[((size_t)offset + at) / ICE_S3_BLOCK_BYTES];
        uint32_t crc = ice_crc32c(0, bytes.data + at, ICE_MIN(bytes.len - at, ICE_S3_BLOCK_BYTES));
        crc += !crc;
        if (*noted && *noted != crc) {
            self->verdict = DAMAGED;
            return ICE_CORRUPT;
        }
        *noted = crc;
    }
    return ICE_OK;
}

/* Takes those of the bytes that continue the run. */
static ice_status extend_run(ice_s3_verifier *self, int64_t offset, ice_slice bytes, ice_error *err)
{
    int64_t end = offset + (int64_t)bytes.len;
    ice_s3_digest of_part;

    while (offset <= self->next && self->next < end) {
        int64_t part_end = self->part_ends[self->part];
        ice_slice more = {bytes.data + (self->next - offset),
                          (size_t)(ICE_MIN(end, part_end) - self->next)};
        ICE_CHECK_ALLOC(
            ice_s3_hasher_add(self->expected.parts ? &self->part_hasher : &self->hasher, more));
        self->next += (int64_t)more.len;
        if (self->next == part_end && self->expected.parts) {
            ICE_CHECK_ALLOC(ice_s3_hasher_finish(&of_part, &self->part_hasher) &&
                            ice_s3_hasher_add(&self->hasher, ice_s3_digest_bytes(&of_part)));
            self->part++;
        }
    }
    return ICE_OK;
}

static ice_status read_rest(ice_s3_verifier *self, ice_error *err)
{
    ice_runtime *runtime = runtime_of(self);
    size_t step = (size_t)ICE_MIN(self->object.size - self->next, RUN_STEP_BYTES);
    size_t share = ice_budget_try_acquire(runtime, step) ? step : 0;
    ice_status rc = ICE_OK;

    step = share ? share : SMALL_RUN_STEP_BYTES;
    uint8_t *buffer = malloc(step);
    ICE_TRY_ALLOC(buffer);
    while (self->next < self->object.size) {
        ice_slice bytes = {buffer, (size_t)ICE_MIN(self->object.size - self->next, (int64_t)step)};
        ICE_TRY(ice_s3_read_range(buffer, &self->object, self->next, bytes.len, err));
        ICE_TRY(note_blocks(self, self->next, bytes));
        ICE_TRY(extend_run(self, self->next, bytes, err));
    }
done:
    free(buffer);
    ice_budget_release(runtime, share);
    return rc;
}

static ice_status reach_verdict(ice_s3_verifier *self, ice_error *err)
{
    while (self->verdict == UNDECIDED) {
        ice_s3_digest found;
        bool again = false;

        if (self->next < self->object.size)
            ICE_CHECK(read_rest(self, err));
        ICE_CHECK_ALLOC(ice_s3_hasher_finish(&found, &self->hasher));
        bool same =
            ice_slice_equal(ice_s3_digest_bytes(&found), ice_s3_digest_bytes(&self->expected));
        if (self->runs == 1 && !self->expected.hash)
            again = ice_dues_are_kept(runtime_of(self));
        else if (self->runs == 1 && !same && self->expected.parts > 1)
            ICE_CHECK(correct_parts(&again, self, err));
        if (again)
            ICE_CHECK(begin_run(self, err));
        else
            self->verdict = same ? WHOLE : DAMAGED;
    }
    return ICE_OK;
}

static ice_status report(const ice_s3_verifier *self, ice_status rc, ice_error *err)
{
    if (self->verdict != DAMAGED)
        return rc;
    return ice_error_set(err, ICE_CORRUPT, "the bytes that arrived do not match %s; try again%s",
                         self->expected.hash ? "the object's checksum" : "those of another reading",
                         self->expected.hash == ICE_S3_MD5
                             ? ", or set s3.etag-is-md5=false if this store's ETags are not MD5s"
                             : "");
}

/* Bytes that came before their turn. Those that find no room are read again later. */

static void keep_early(ice_s3_verifier *self, int64_t offset, ice_slice bytes)
{
    atomic_size_t *kept = &self->object.client->early_bytes;
    bool fits = atomic_fetch_add(kept, bytes.len) + bytes.len <=
                ice_budget_total(runtime_of(self)) / EARLY_SHARE;
    uint8_t *copy = fits ? malloc(bytes.len) : NULL;

    if (copy && ICE_VEC_PUSH(&self->early, (piece){offset, bytes.len, copy})) {
        memcpy(copy, bytes.data, bytes.len);
        return;
    }
    free(copy);
    *kept -= bytes.len;
}

static void free_early(ice_s3_verifier *self, piece each)
{
    self->object.client->early_bytes -= each.len;
    free(each.data);
}

static int last_first(const void *a, const void *b)
{
    int64_t first = ((const piece *)a)->offset, second = ((const piece *)b)->offset;
    return (first < second) - (first > second);
}

static ice_status use_early(ice_s3_verifier *self, ice_error *err)
{
    ice_status rc = ICE_OK;
    size_t used = 0;

    ICE_VEC_SORT(&self->early, last_first);
    for (size_t i = self->early.count; i-- > 0 && rc == ICE_OK; used++) {
        piece each = self->early.items[i];
        if (each.offset > self->next)
            break;
        rc = extend_run(self, each.offset, (ice_slice){each.data, each.len}, err);
        free_early(self, each);
    }
    self->early.count -= used;
    return rc;
}

/* The verifier's life. */

static ice_status prepare(ice_s3_verifier *self, ice_error *err)
{
    if (self->runs)
        return ICE_OK;
    if (!self->expected.hash && self->due.name)
        self->expected = ask_for_digest(&self->object);
    return begin_run(self, err);
}

static ice_status settle(ice_due *due, ice_error *err)
{
    ice_s3_verifier *self = (ice_s3_verifier *)due;

    pthread_mutex_lock(&self->lock);
    ice_status rc = prepare(self, err);
    rc = report(self, rc == ICE_OK ? reach_verdict(self, err) : rc, err);
    pthread_mutex_unlock(&self->lock);
    if (rc == ICE_OK)
        ice_due_set_owed(runtime_of(self), due, false);
    else if (rc != ICE_CANCELLED)
        ice_error_prefix(err, "%s", self->object.uri);
    return rc;
}

static void free_verifier(ice_due *due)
{
    ice_s3_verifier *self = (ice_s3_verifier *)due;

    ICE_VEC_CLEAR(&self->early);
    ice_s3_hasher_clear(&self->part_hasher);
    ice_s3_hasher_clear(&self->hasher);
    free(self->block_crcs);
    ice_arena_clear(&self->arena);
    free(self);
}

/* NULL when memory runs out. The CRCs come first, as they cost least. */
static ice_s3_verifier *new_verifier(const ice_s3_object *object, const ice_http_response *reply)
{
    ice_s3_verifier *self = malloc(sizeof *self);

    if (!self)
        return NULL;
    *self =
        (ice_s3_verifier){.due = {.settle = settle, .free = free_verifier, .store = object->client},
                          .object = *object,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .expected = ice_s3_noted_digest(reply)};
    if (!self->expected.hash && (int64_t)reply->body.len == object->size)
        self->expected = ice_s3_header_digest(reply);
    if (!self->expected.hash)
        self->expected = ice_s3_plain_etag(object->client, reply);
    if (self->expected.parts > object->size)
        self->expected = (ice_s3_digest){0};
    self->block_crcs =
        calloc((size_t)(object->size / ICE_S3_BLOCK_BYTES) + 1, sizeof *self->block_crcs);
    if (self->block_crcs)
        return self;
    free(self);
    return NULL;
}

ice_status ice_s3_verify_whole(const ice_s3_object *object, const ice_http_response *reply,
                               ice_error *err)
{
    ice_slice bytes = ice_buf_slice(&reply->body);
    ice_status rc;

    if (!ice_s3_lacks_tls(object->client) || bytes.len == 0)
        return ICE_OK;
    ice_s3_verifier *self = new_verifier(object, reply);
    ICE_CHECK_ALLOC(self);
    ICE_TRY(prepare(self, err));
    ICE_TRY(note_blocks(self, 0, bytes));
    ICE_TRY(extend_run(self, 0, bytes, err));
    rc = reach_verdict(self, err);
done:
    rc = report(self, rc, err);
    free_verifier(&self->due);
    return rc;
}

ice_status ice_s3_verifier_open(ice_s3_source *source, const ice_http_response *reply,
                                ice_error *err)
{
    const ice_s3_object *object = &source->object;
    ice_runtime *runtime = object->client->settings->runtime;

    if (!ice_s3_lacks_tls(object->client) || !ice_dues_are_kept(runtime))
        return ICE_OK;
    ice_s3_verifier *self = new_verifier(object, reply);
    ICE_CHECK_ALLOC(self);
    const char *name =
        ice_arena_printf(&self->arena, "%p %" PRId64 " %s %s", (void *)object->client, object->size,
                         object->etag ? object->etag : "", object->uri);
    self->object.uri = ice_arena_strdup(&self->arena, object->uri);
    self->object.etag = object->etag ? ice_arena_strdup(&self->arena, object->etag) : NULL;
    if (!name || !self->object.uri || (object->etag && !self->object.etag)) {
        free_verifier(&self->due);
        return ice_error_no_memory(err);
    }
    ICE_CHECK_ALLOC(self = (ice_s3_verifier *)ice_due_hold(runtime, name, &self->due));
    source->verifier = self;

    /* Only whole blocks can be compared. */
    int64_t start = object->size - (int64_t)source->tail.len;
    size_t cut = ICE_MIN((size_t)-start % ICE_S3_BLOCK_BYTES, source->tail.len);
    source->tail = (ice_slice){source->tail.data + cut, source->tail.len - cut};

    pthread_mutex_lock(&self->lock);
    ice_status rc = report(self, note_blocks(self, start + (int64_t)cut, source->tail), err);
    pthread_mutex_unlock(&self->lock);
    return rc;
}

void ice_s3_verifier_close(ice_s3_source *source)
{
    ice_s3_verifier *self = source->verifier;

    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < self->early.count; i++)
        free_early(self, self->early.items[i]);
    self->early.count = 0;
    pthread_mutex_unlock(&self->lock);
    ice_due_release(runtime_of(self), &self->due);
}

void ice_s3_rely(ice_input *input)
{
    ice_s3_verifier *self = ((ice_s3_source *)input->state)->verifier;

    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    if (self->verdict == UNDECIDED)
        ice_due_set_owed(runtime_of(self), &self->due, true);
    pthread_mutex_unlock(&self->lock);
}

ice_status ice_s3_verify(const ice_s3_source *source, int64_t offset, ice_slice bytes,
                         ice_error *err)
{
    ice_s3_verifier *self = source->verifier;
    ice_status rc;

    pthread_mutex_lock(&self->lock);
    ICE_TRY(note_blocks(self, offset, bytes));
    if (self->verdict != UNDECIDED)
        goto done;
    if (offset > self->next) {
        keep_early(self, offset, bytes);
        goto done;
    }
    ICE_TRY(prepare(self, err));
    ICE_TRY(extend_run(self, offset, bytes, err));
    ICE_TRY(use_early(self, err));
    ICE_TRY(extend_run(self, self->object.size - (int64_t)source->tail.len, source->tail, err));
    if (self->next == self->object.size)
        rc = reach_verdict(self, err);
done:
    if (self->verdict != UNDECIDED) /* the reader has its answer */
        ice_due_set_owed(runtime_of(self), &self->due, false);
    rc = report(self, rc, err);
    pthread_mutex_unlock(&self->lock);
    return rc;
}
