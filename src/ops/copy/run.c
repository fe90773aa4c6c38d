/* Copies a list's files in this process. A target gets its name only when it is whole, and none is
 * ever replaced, so any number of runs, killed or not, may go over the same lines. */
#include <inttypes.h>

#include "base/dues.h"
#include "base/uri.h"
#include "ops/copy/list.h"
#include "transfer/transfer.h"

typedef struct copying {
    ice_copy_list *list;
    uint32_t *order;
    ice_storage *target;
    bool only_compares;
} copying;

/* ICE_NO_FILE if there is no target. */
static ice_status accept_existing(ice_storage *storage, const char *target,
                                  ice_transfer_source *source, ice_error *err)
{
    ice_file_info info;
    int64_t size = ice_input_size(source->input);
    bool same;

    ICE_CHECK(ice_storage_stat(&info, storage, target, err));
    if (info.is_folder)
        return ice_error_set(err, ICE_EXISTS, "the target %s is a folder", target);
    if (info.size != size)
        return ice_error_set(err, ICE_EXISTS,
                             "the target %s exists with %" PRId64
                             " bytes, and its source has %" PRId64,
                             target, info.size, size);
    /* Bytes are copied whatever they hold; a footer that can be read only widens the comparison. */
    if (ice_ends_with(target, ".parquet") &&
        ice_parquet_open_plain(&source->parquet, source->input, NULL) != ICE_OK)
        source->parquet = NULL;
    ICE_CHECK(ice_transfer_matches(&same, storage, target, source, err));
    return same ? ICE_OK
                : ice_error_set(err, ICE_EXISTS,
                                "the target %s exists with the source's size but other content",
                                target);
}

static ice_status copy_file(const copying *job, ice_copy_line *line, const char *from,
                            const char *to, ice_error *err)
{
    ice_status rc;
    ice_storage *storage = job->target;
    ice_transfer_source source = {0};
    /* Not every S3 store can refuse to overwrite, so there we look first. A disk always does. */
    bool guarded = !ice_uri_is_s3(to);
    bool must_ask = guarded && !ice_uri_below(to, "file:///");
    ice_runtime *runtime = ice_storage_runtime(storage);
    const void *outer = ice_dues_enter(line);

    ICE_TRY(ice_storage_open(&source.input, job->list->storage[ICE_SOURCE], from, err));
    line->size = ice_input_size(source.input);
    bool looks = line->is_there || !guarded || job->only_compares;
    rc = looks ? accept_existing(storage, to, &source, err) : ICE_NO_FILE;
    if (rc == ICE_NO_FILE && job->only_compares) {
        rc = ICE_OK;
        goto done;
    }
    if (rc == ICE_NO_FILE) {
        rc = ice_transfer_copy(storage, to, must_ask ? ICE_WRITE_EXCLUSIVE : ICE_WRITE_FRESH,
                               &source, err);
        if (rc != ICE_EXISTS) {
            line->outcome = ICE_COPY_SUCCESS;
            goto done;
        }
        rc = accept_existing(storage, to, &source, err);
    } else {
        ice_progress_add(runtime, 0, line->size);
    }
    line->outcome = line->outcome == ICE_COPY_SUCCESS ? ICE_COPY_SUCCESS : ICE_COPY_SKIPPED;
done:
    ice_transfer_close(&source);
    if (rc == ICE_OK)
        rc = ice_dues_settle(runtime, err);
    ice_dues_forgive(runtime, line);
    ice_dues_leave(outer);
    return rc;
}

static ice_status copy_line(const copying *job, ice_copy_line *line, ice_error *err)
{
    ice_arena arena = {0};
    ice_copy_names names;
    ice_error failure;
    ice_status rc;

    ICE_TRY(ice_copy_list_names(&names, &arena, job->list, line, err));
    if (copy_file(job, line, names.uri[ICE_SOURCE], names.uri[ICE_TARGET], &failure))
        ICE_TRY(ice_copy_list_fail(job->list, line, failure.message, err));
    ice_progress_add(ice_storage_runtime(job->list->storage[ICE_TARGET]), 1, 0);
done:
    ice_arena_clear(&arena);
    return rc;
}

ice_status ice_copy_list_run_line(ice_copy_list *list, ice_copy_line *line, bool writes,
                                  ice_error *err)
{
    const copying job = {list, .target = list->storage[ICE_TARGET], .only_compares = !writes};
    return copy_line(&job, line, err);
}

static ice_status run_line(void *context, size_t index, int worker, ice_error *err)
{
    const copying *job = context;
    ice_copy_line *line = &job->list->lines.items[job->order[index]];

    (void)worker;
    if (line->repeats || line->outcome == ICE_COPY_SKIPPED || line->outcome == ICE_COPY_HELD)
        return ICE_OK;
    return copy_line(job, line, err);
}

void ice_copy_list_begin_progress(const ice_copy_list *list, const char *phase)
{
    int64_t files = 0, bytes = 0;
    for (size_t i = 0; i < list->lines.count; i++) {
        const ice_copy_line *line = &list->lines.items[i];
        if (!line->repeats && line->outcome == ICE_COPY_PENDING) {
            files++;
            bytes += ICE_MAX(line->size, 0);
        }
    }
    ice_progress_begin(ice_storage_runtime(list->storage[ICE_TARGET]), phase, files, bytes);
}

static ice_status run_lines(copying *job, ice_error *err)
{
    ice_runtime *runtime = ice_storage_runtime(job->target);
    ice_arena arena = {0};
    ice_copy_names first;

    if (job->list->lines.count == 0)
        return ICE_OK;
    ice_status rc = ice_copy_list_names(&first, &arena, job->list, job->list->lines.items, err);
    if (rc == ICE_OK)
        rc = ice_parallel_for(
            runtime, job->list->lines.count,
            ice_runtime_jobs_between(runtime, first.uri[ICE_SOURCE], first.uri[ICE_TARGET]),
            run_line, job, err);
    ice_arena_clear(&arena);
    return rc;
}

ice_status ice_copy_list_run(ice_copy_list *list, ice_error *err)
{
    ice_status rc;
    ice_storage *target = list->storage[ICE_TARGET], *batch = NULL;
    ice_runtime *runtime = ice_storage_runtime(target);
    /* A large file that started last would finish alone. */
    copying job = {list, .order = ice_copy_list_by_size(list)};

    ice_copy_list_begin_progress(list, "copying");
    ICE_TRY_ALLOC(job.order);
    ICE_TRY(ice_storage_batch(&batch, target, err));
    job.target = batch;
    rc = run_lines(&job, err);
    if (ice_storage_settle(batch, NULL) != ICE_OK && rc == ICE_OK) {
        /* A batch does not tell which of its files failed. */
        for (size_t i = 0; i < list->lines.count; i++)
            list->lines.items[i].is_there = true;
        job.target = target;
        rc = run_lines(&job, err);
    }
    ICE_TRY(rc);
    ICE_TRY(ice_runtime_check(runtime, err));
    ICE_TRY(ice_storage_flush(target, err));
done:
    ice_progress_end(runtime);
    ice_storage_free(batch);
    free(job.order);
    return rc;
}
