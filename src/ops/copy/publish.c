/* A metadata file can be a commit: in a Hadoop catalog, readers take v2.metadata.json as soon as it
 * has that name. So such lines are held until every other file is in place. */
#include <xxhash.h>

#include "base/uri.h"
#include "catalog/catalog.h"
#include "ops/copy/list.h"

#define AFTER_ALL_VERSIONS INT64_MAX

typedef struct held_line {
    uint64_t folder; /* a hash */
    int64_t version;
    ice_copy_line *line;
} held_line;

typedef struct publishing {
    ice_copy_list *list;
    ICE_VEC(held_line) held; /* by folder, then version */
} publishing;

static bool is_hint(const char *uri)
{
    return strcmp(ice_uri_basename(uri), ICE_VERSION_HINT) == 0;
}

ice_status ice_copy_list_hold_metadata(size_t *count, ice_copy_list *list, ice_error *err)
{
    ice_status rc = ICE_OK;
    ice_arena arena = {0};

    *count = 0;
    for (size_t i = 0; i < list->lines.count; i++) {
        ice_copy_names names;
        ice_arena_reset(&arena);
        ICE_TRY(ice_copy_list_names(&names, &arena, list, &list->lines.items[i], err));
        if (ice_is_metadata_file(names.uri[ICE_TARGET]) || is_hint(names.uri[ICE_TARGET])) {
            list->lines.items[i].outcome = ICE_COPY_HELD;
            ++*count;
        }
    }
done:
    ice_arena_clear(&arena);
    return rc;
}

static int by_folder_and_version(const void *left, const void *right)
{
    const held_line *a = left, *b = right;
    if (a->folder != b->folder)
        return a->folder < b->folder ? -1 : 1;
    return (a->version > b->version) - (a->version < b->version);
}

static ice_status gather(publishing *job, ice_error *err)
{
    ice_status rc = ICE_OK;
    ice_arena arena = {0};

    for (size_t i = 0; i < job->list->lines.count; i++) {
        held_line held = {.line = &job->list->lines.items[i]};
        ice_copy_names names;
        if (held.line->outcome != ICE_COPY_HELD || held.line->repeats)
            continue;
        ice_arena_reset(&arena);
        ICE_TRY(ice_copy_list_names(&names, &arena, job->list, held.line, err));
        const char *uri = ice_uri_canonical(&arena, names.uri[ICE_TARGET]);
        ICE_TRY_ALLOC(uri);
        held.folder = XXH3_64bits(uri, (size_t)(ice_uri_basename(uri) - uri));
        held.version = is_hint(uri) ? AFTER_ALL_VERSIONS : ice_metadata_file_version(uri);
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&job->held, held));
    }
    ICE_VEC_SORT(&job->held, by_folder_and_version);
done:
    ice_arena_clear(&arena);
    return rc;
}

static ice_status hold_for(publishing *job, ice_copy_line *line, const ice_copy_line *failed,
                           ice_error *err)
{
    ice_error reason;
    (void)ice_error_set(&reason, ICE_REFUSED,
                        "held back because line %u failed: it could publish a table that lacks "
                        "files",
                        failed->number);
    return ice_copy_list_fail(job->list, line, reason.message, err);
}

static ice_status compare(void *context, size_t index, int worker, ice_error *err)
{
    const publishing *job = context;
    const held_line *held = &job->held.items[index];

    (void)worker;
    /* Readers look on from a stale hint, so one that differs must hold nothing back. */
    if (held->version == AFTER_ALL_VERSIONS)
        return ICE_OK;
    return ice_copy_list_run_line(job->list, held->line, false, err);
}

/* The task of a folder's first line writes them all, in order. */
static ice_status write_folder(void *context, size_t index, int worker, ice_error *err)
{
    publishing *job = context;
    const held_line *first = &job->held.items[index], *end = job->held.items + job->held.count;
    const ice_copy_line *failed = NULL;

    (void)worker;
    if (index && first[-1].folder == first->folder)
        return ICE_OK;
    for (const held_line *at = first; at < end && at->folder == first->folder; at++) {
        if (at->line->outcome != ICE_COPY_HELD)
            continue;
        if (failed) {
            ICE_CHECK(hold_for(job, at->line, failed, err));
            continue;
        }
        ICE_CHECK(ice_copy_list_run_line(job->list, at->line, true, err));
        ICE_CHECK(ice_storage_flush(job->list->storage[ICE_TARGET], err));
        failed = at->line->outcome == ICE_COPY_FAILED ? at->line : NULL;
    }
    return ICE_OK;
}

static const ice_copy_line *first_failure(const ice_copy_list *list)
{
    for (size_t i = 0; i < list->lines.count; i++)
        if (list->lines.items[i].outcome == ICE_COPY_FAILED)
            return &list->lines.items[i];
    return NULL;
}

static void found_whole(ice_copy_line *line, int64_t size)
{
    line->is_there = size != ICE_NONE && size == line->size;
}

static ice_status count_awaited(int64_t *out, const ice_copy_list *list, ice_copy_lines others,
                                ice_error *err)
{
    ice_copy_list view = {.storage = {list->storage[ICE_SOURCE], list->storage[ICE_TARGET]},
                          .default_fs = list->default_fs,
                          .lines = others,
                          .fd = list->fd};

    ICE_CHECK(ice_copy_list_survey(&view, ICE_TARGET, found_whole, err));
    for (size_t i = 0; i < others.count; i++)
        *out += !others.items[i].is_there;
    return ICE_OK;
}

ice_status ice_copy_list_publish(int64_t *awaited, ice_copy_list *list, ice_copy_lines others,
                                 ice_error *err)
{
    ice_status rc;
    ice_runtime *runtime = ice_storage_runtime(list->storage[ICE_TARGET]);
    int jobs = ice_runtime_jobs(runtime);
    publishing job = {.list = list};
    bool any_absent = false;

    *awaited = 0;
    ICE_TRY(gather(&job, err));
    ICE_TRY(ice_parallel_for(runtime, job.held.count, jobs, compare, &job, err));
    const ice_copy_line *failed = first_failure(list);
    for (size_t i = 0; i < job.held.count; i++) {
        ice_copy_line *line = job.held.items[i].line;
        if (failed && line->outcome == ICE_COPY_HELD)
            ICE_TRY(hold_for(&job, line, failed, err));
        any_absent |= line->outcome == ICE_COPY_HELD;
    }
    if (any_absent && others.count)
        ICE_TRY(count_awaited(awaited, list, others, err));
    if (any_absent && !*awaited) {
        ice_progress_begin(runtime, "copying metadata files", 0, 0);
        rc = ice_parallel_for(runtime, job.held.count, jobs, write_folder, &job, err);
        ice_progress_end(runtime);
        ICE_TRY(rc);
    }
    ICE_TRY(ice_runtime_check(runtime, err));
done:
    ICE_VEC_CLEAR(&job.held);
    return rc;
}
