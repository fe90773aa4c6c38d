/* Proving pages whole without decoding them. */
#include "files/parquet/pages.h"

typedef struct checker {
    ice_parquet_pages pages;
    ice_codecs codecs;
    ice_buf expanded;
    ice_buf span;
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
    ICE_VEC(span) spans;
} check;

static ice_status check_chunk(checker *own, const check *job, const ice_parquet_chunk *chunk,
                              const uint8_t *bytes, bool expand_all, ice_error *err)
{
    bool all_expanded = true;

    ICE_CHECK(ice_parquet_pages_start(&own->pages, job->file, chunk, bytes, job->read_size, err));
    while (own->pages.values_left) {
        ice_parquet_page page;
        ice_slice body;
        ICE_CHECK(ice_runtime_check(job->runtime, err));
        ICE_CHECK(ice_parquet_pages_next(&page, &own->pages, &own->scratch, err));
        if (page.has_crc && !expand_all)
            all_expanded = false;
        else
            ICE_CHECK(ice_parquet_page_expand(&body, &page, &own->expanded, &own->codecs, err));
    }
    /* No CRC covers the sizes in page headers, so they must add up or else be tried. */
    if (!all_expanded && own->pages.expanded_size != chunk->expanded_size)
        return check_chunk(own, job, chunk, bytes, true, err);
    return ICE_OK;
}

static ice_status check_span(void *context, size_t index, int worker, ice_error *err)
{
    const check *job = context;
    const span *part = &job->spans.items[index];
    checker *own = &job->checkers[worker];
    int64_t start = part->chunks->offset;
    uint8_t *bytes = NULL;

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
    job.checkers = calloc((size_t)width, sizeof *job.checkers);
    ICE_CHECK_ALLOC(job.checkers);
    ICE_TRY(check_magic(file, err));
    for (size_t i = 0; i < file->group_count; i++)
        ICE_TRY(list_spans(&job, &file->groups[i], err));
    ICE_TRY(ice_parallel_for(runtime, job.spans.count, width, check_span, &job, err));
done:
    for (int i = 0; i < width; i++) {
        ice_buf_clear(&job.checkers[i].pages.buffer);
        ice_codecs_clear(&job.checkers[i].codecs);
        ice_buf_clear(&job.checkers[i].expanded);
        ice_buf_clear(&job.checkers[i].span);
        ice_arena_clear(&job.checkers[i].scratch);
    }
    free(job.checkers);
    ICE_VEC_CLEAR(&job.spans);
    return rc;
}
