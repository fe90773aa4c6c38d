/* Proving pages whole without decoding them. */
#include <pthread.h>

#include "files/parquet/pages.h"

#define LARGE_PAGE ((size_t)4 << 20)
#define PIECE ((size_t)128 << 10)

typedef struct checker {
    ice_parquet_pages pages;
    ice_codecs codecs;
    ice_buf expanded;
    ice_buf span;
    ice_buf body; /* holds a page of a shared chunk */
    ice_arena scratch;
} checker;

/* Neighbouring chunks of a row group, which one read fetches; or else one large chunk. */
typedef struct span {
    const ice_parquet_chunk *chunks;
    size_t first_leaf;
    size_t count;
    int64_t size;
} span;

typedef struct check {
    const ice_parquet_file *file;
    ice_runtime *runtime;
    size_t read_size;
    checker *checkers;
    int width;
    ICE_VEC(span) spans;
} check;

static ice_status expand_in_pieces(checker *own, const ice_parquet_page *page, ice_error *err)
{
    ice_decompressor *stream = NULL;
    ice_slice rest = page->body;
    size_t total = 0, written = PIECE;
    uint8_t *piece = ice_buf_reserve(&own->expanded, PIECE);
    ice_status rc;

    ICE_TRY_ALLOC(piece);
    ICE_TRY(ice_decompressor_new(&stream, page->codec, err));
    for (; written == PIECE && total <= page->expanded_size; total += written)
        ICE_TRY(ice_decompressor_run(piece, PIECE, &written, stream, &rest, err));
    if (total != page->expanded_size)
        ICE_FAIL(ICE_CORRUPT, "it does not expand to the size in its header");
    ICE_TRY(ice_decompressor_finish(stream, err));
done:
    if (rc == ICE_CORRUPT)
        ice_error_prefix(err, "a page is damaged");
    ice_decompressor_free(stream);
    return rc;
}

/* Some writers make pages of 100 MB, and many files are checked at once. */
static ice_status expand(checker *own, const ice_parquet_page *page, ice_error *err)
{
    ice_slice body;

    if (page->expanded_size > LARGE_PAGE &&
        (page->codec == ICE_CODEC_ZSTD || page->codec == ICE_CODEC_GZIP))
        return expand_in_pieces(own, page, err);
    return ice_parquet_page_expand(&body, page, &own->expanded, &own->codecs, err);
}

static ice_status check_chunk(checker *own, const check *job, const ice_parquet_chunk *chunk,
                              const uint8_t *bytes, bool expand_all, ice_error *err)
{
    bool all_expanded = true;

    ICE_CHECK(ice_parquet_pages_start(&own->pages, job->file, chunk, bytes, job->read_size, err));
    while (own->pages.values_left) {
        ice_parquet_page page;
        ICE_CHECK(ice_runtime_check(job->runtime, err));
        ICE_CHECK(ice_parquet_pages_next(&page, &own->pages, &own->scratch, err));
        if (page.has_crc && !expand_all)
            all_expanded = false;
        else
            ICE_CHECK(expand(own, &page, err));
    }
    /* No CRC covers the sizes in page headers, so they must add up or else be tried. */
    if (!all_expanded && own->pages.expanded_size != chunk->expanded_size)
        return check_chunk(own, job, chunk, bytes, true, err);
    return ICE_OK;
}

/* A chunk that is most of its file. Workers take its pages in turn, and expand them side by side.
 */
typedef struct shared_chunk {
    const check *job;
    pthread_mutex_t lock; /* guards the rest */
    ice_parquet_pages pages;
    bool failed;
    bool all_expanded;
} shared_chunk;

/* Leaves the page without a body once there is none left to expand. */
static ice_status take_page(ice_parquet_page *out, checker *own, shared_chunk *chunk,
                            ice_error *err)
{
    while (chunk->pages.values_left && !chunk->failed) {
        ICE_CHECK(ice_runtime_check(chunk->job->runtime, err));
        ICE_CHECK(ice_parquet_pages_next(out, &chunk->pages, &own->scratch, err));
        if (out->has_crc) {
            chunk->all_expanded = false;
            continue;
        }
        return ice_parquet_pages_keep(&own->body, out, &chunk->pages, err);
    }
    *out = (ice_parquet_page){0};
    return ICE_OK;
}

static ice_status expand_pages(void *context, size_t index, int worker, ice_error *err)
{
    shared_chunk *chunk = context;
    checker *own = &chunk->job->checkers[worker];

    (void)index;
    for (;;) {
        ice_parquet_page page;
        pthread_mutex_lock(&chunk->lock);
        ice_status rc = take_page(&page, own, chunk, err);
        chunk->failed |= rc != ICE_OK;
        pthread_mutex_unlock(&chunk->lock);
        if (rc != ICE_OK || !page.body.data)
            return rc;
        ICE_CHECK(expand(own, &page, err));
    }
}

static ice_status check_together(const check *job, const span *part, ice_error *err)
{
    shared_chunk chunk = {job, PTHREAD_MUTEX_INITIALIZER, .all_expanded = true};
    ice_status rc;

    ICE_TRY(
        ice_parquet_pages_start(&chunk.pages, job->file, part->chunks, NULL, job->read_size, err));
    ICE_TRY(
        ice_parallel_for(job->runtime, (size_t)job->width, job->width, expand_pages, &chunk, err));
    if (!chunk.all_expanded && chunk.pages.expanded_size != part->chunks->expanded_size)
        rc = check_chunk(job->checkers, job, part->chunks, NULL, true, err);
done:
    if (rc != ICE_OK)
        ice_parquet_blame(err, job->file, job->file->tree->leaves.items[part->first_leaf]);
    ice_buf_clear(&chunk.pages.buffer);
    return rc;
}

static bool is_shared(const check *job, const span *part)
{
    return job->width > 1 && part->count == 1 &&
           part->size > ice_input_size(job->file->input) / job->width;
}

static ice_status check_span(void *context, size_t index, int worker, ice_error *err)
{
    const check *job = context;
    const span *part = &job->spans.items[index];
    checker *own = &job->checkers[worker];
    int64_t start = part->chunks->offset;
    uint8_t *bytes = NULL;

    if (is_shared(job, part))
        return ICE_OK;
    if (part->count > 1 && !ice_parquet_cached(job->file, start)) {
        bytes = ice_buf_reserve(&own->span, (size_t)part->size);
        ICE_CHECK_ALLOC(bytes);
        ICE_CHECK(ice_input_read(bytes, job->file->input, start, (size_t)part->size, err));
    }
    for (size_t i = 0; i < part->count; i++) {
        const ice_parquet_chunk *chunk = &part->chunks[i];
        ice_status rc = check_chunk(own, job, chunk, bytes ? bytes + (chunk->offset - start) : NULL,
                                    false, err);
        if (rc != ICE_OK) {
            ice_parquet_blame(err, job->file, job->file->tree->leaves.items[part->first_leaf + i]);
            return rc;
        }
    }
    return ICE_OK;
}

static ice_status list_spans(check *job, const ice_parquet_group *group, ice_error *err)
{
    for (size_t i = 0; i < job->file->tree->leaves.count; i++) {
        const ice_parquet_chunk *chunk = &group->chunks[i];
        span *last = i ? &job->spans.items[job->spans.count - 1] : NULL;
        if (last && last->chunks->offset + last->size == chunk->offset &&
            last->size + chunk->size <= (int64_t)job->read_size) {
            last->count++;
            last->size += chunk->size;
        } else {
            ICE_CHECK_ALLOC(ICE_VEC_PUSH(&job->spans, (span){chunk, i, 1, chunk->size}));
        }
    }
    return ICE_OK;
}

static ice_status check_magic(const ice_parquet_file *file, ice_error *err)
{
    uint8_t magic[PQ_MAGIC_SIZE];
    const uint8_t *start = ice_parquet_cached(file, 0);

    if (!start)
        ICE_CHECK(ice_input_read(magic, file->input, 0, sizeof magic, err));
    if (memcmp(start ? start : magic, PQ_MAGIC, sizeof magic) != 0)
        return ice_error_set(err, ICE_CORRUPT, "%s: its first bytes are damaged",
                             ice_input_uri(file->input));
    return ICE_OK;
}

ice_status ice_parquet_check_pages(const ice_parquet_file *file, ice_runtime *runtime, int width,
                                   ice_error *err)
{
    check job = {file, runtime, .read_size = ice_parquet_read_size(file, 1)};
    ice_status rc;

    width = ice_parquet_cached(file, 0) ? 1 : ICE_MAX(width, 1);
    job.width = width;
    job.checkers = calloc((size_t)width, sizeof *job.checkers);
    ICE_CHECK_ALLOC(job.checkers);
    ICE_TRY(check_magic(file, err));
    for (size_t i = 0; i < file->group_count; i++)
        ICE_TRY(list_spans(&job, &file->groups[i], err));
    ICE_TRY(ice_parallel_for(runtime, job.spans.count, width, check_span, &job, err));
    for (size_t i = 0; i < job.spans.count; i++)
        if (is_shared(&job, &job.spans.items[i]))
            ICE_TRY(check_together(&job, &job.spans.items[i], err));
done:
    for (int i = 0; i < width; i++) {
        ice_buf_clear(&job.checkers[i].pages.buffer);
        ice_codecs_clear(&job.checkers[i].codecs);
        ice_buf_clear(&job.checkers[i].expanded);
        ice_buf_clear(&job.checkers[i].span);
        ice_buf_clear(&job.checkers[i].body);
        ice_arena_clear(&job.checkers[i].scratch);
    }
    free(job.checkers);
    ICE_VEC_CLEAR(&job.spans);
    return rc;
}
