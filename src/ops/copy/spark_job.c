/* One Spark application: the pending lines are split into tasks, each a plan for `icetow copy`, and
 * the tasks' statuses are read back as they end. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <sysexits.h>

#include "base/calendar.h"
#include "base/uri.h"
#include "ops/copy/spark.h"
#include "ops/session.h"

enum {
    FEWEST_TASKS = 40,
    FILES_A_TASK = 10000,
    POLL_MS = 100,
    WRITE_BYTES = 256 << 10,
};
#define BYTES_A_TASK (INT64_C(8) << 30)
#define RATE_A_TASK (INT64_C(64) << 20)

typedef struct spark_job {
    ice_copy_list *list;
    ice_session *session;
    ice_arena arena;
    ice_spark_driver driver;
    json_object *description;
    ICE_VEC(ice_spark_route) routes;
    uint64_t *order;       /* the pending lines by task: its key, above each line's index */
    size_t count;          /* of those */
    ICE_VEC(size_t) tasks; /* where each starts in `order`, and then the end */
} spark_job;

static bool is_pending(const ice_copy_line *line)
{
    return !line->repeats && line->outcome == ICE_COPY_PENDING;
}

static ice_copy_line *line_at(const spark_job *job, size_t place)
{
    return &job->list->lines.items[(uint32_t)job->order[place]];
}

/* Small enough that a lost executor costs minutes. Under a bandwidth limit each task has a fixed
 * part of it, so there are few, which can all run at once. */
static uint32_t choose_shard_count(const spark_job *job, int64_t given)
{
    int64_t limit = ice_runtime_bwlimit(job->session->runtime);
    int64_t files = 0, bytes = 0;

    for (size_t i = 0; i < job->list->lines.count; i++) {
        const ice_copy_line *line = &job->list->lines.items[i];
        files += is_pending(line);
        bytes += is_pending(line) ? ICE_MAX(line->size, 0) : 0;
    }
    int64_t by_size = ICE_MAX(ICE_MAX(bytes / BYTES_A_TASK, files / FILES_A_TASK), FEWEST_TASKS);
    int64_t count = given ? given : limit ? limit / RATE_A_TASK + 1 : by_size;
    return (uint32_t)ICE_MAX(ICE_MIN(ICE_MIN(count, files), ICE_COPY_MAX_SHARDS), 1);
}

static bool same_store(const char *a, const char *b)
{
    size_t len = (size_t)(ice_uri_split(a).path - a);
    return len == (size_t)(ice_uri_split(b).path - b) && memcmp(a, b, len) == 0;
}

static ice_status find_route(uint64_t *out, spark_job *job, const ice_copy_names *names,
                             ice_error *err)
{
    ice_spark_route route = {0};

    for (*out = 0; *out < job->routes.count; ++*out) {
        const char *const *uri = job->routes.items[*out].uri;
        if (same_store(uri[ICE_SOURCE], names->uri[ICE_SOURCE]) &&
            same_store(uri[ICE_TARGET], names->uri[ICE_TARGET]))
            return ICE_OK;
    }
    if (job->routes.count == UINT32_MAX / ICE_COPY_MAX_SHARDS)
        return ice_error_set(err, ICE_UNSUPPORTED, "the plan has too many pairs of stores");
    for (size_t side = 0; side < ICE_COUNT(route.uri); side++)
        ICE_CHECK_ALLOC(route.uri[side] = ice_arena_strdup(&job->arena, names->uri[side]));
    ICE_CHECK_ALLOC(ICE_VEC_PUSH(&job->routes, route));
    return ICE_OK;
}

static int ascending(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* A task is the part of a shard that is on one route. */
static ice_status make_tasks(spark_job *job, uint32_t shard_count, ice_error *err)
{
    ice_status rc = ICE_OK;
    const ice_copy_list *list = job->list;
    uint32_t *shards = ice_copy_list_split(list, shard_count);
    json_object *routes = ice_json_array_at(job->description, "tasks");
    ice_arena scratch = {0};

    ICE_TRY_ALLOC(shards && routes &&
                  (job->order = calloc(list->lines.count + 1, sizeof *job->order)));
    for (size_t i = 0; i < list->lines.count; i++) {
        ice_copy_names names;
        uint64_t route;
        if (!is_pending(&list->lines.items[i]))
            continue;
        ice_arena_reset(&scratch);
        ICE_TRY(ice_copy_list_names(&names, &scratch, list, &list->lines.items[i], err));
        ICE_TRY(find_route(&route, job, &names, err));
        job->order[job->count++] = (route * shard_count + shards[i]) << 32 | i;
    }
    qsort(job->order, job->count, sizeof *job->order, ascending);
    for (size_t i = 0; i < job->count; i++) {
        uint64_t key = job->order[i] >> 32;
        if (i == 0 || key != job->order[i - 1] >> 32)
            ICE_TRY_ALLOC(ICE_VEC_PUSH(&job->tasks, i) &&
                          ice_json_push(routes, json_object_new_uint64(key / shard_count)));
    }
    ICE_TRY_ALLOC(ICE_VEC_PUSH(&job->tasks, job->count));
done:
    free(shards);
    ice_arena_clear(&scratch);
    return rc;
}

static void put_quoted(ice_buf *out, const char *name, char after)
{
    ice_buf_putc(out, '"');
    for (; *name; name++) {
        if (*name == '"' || *name == '\\')
            ice_buf_putc(out, '\\');
        ice_buf_putc(out, (uint8_t)*name);
    }
    ice_buf_printf(out, "\"%c", after);
}

static ice_status write_plans(spark_job *job, ice_error *err)
{
    ice_status rc = ICE_OK;
    ice_arena scratch = {0};
    ice_buf text = {0};

    for (size_t i = 0, task = 0; i < job->count; i++) {
        ice_copy_names names;
        ice_arena_reset(&scratch);
        ICE_TRY(ice_copy_list_names(&names, &scratch, job->list, line_at(job, i), err));
        put_quoted(&text, names.uri[ICE_SOURCE], ',');
        put_quoted(&text, names.uri[ICE_TARGET], '\n');
        bool ends_task = i + 1 == job->tasks.items[task + 1];
        if (!ends_task && text.len < WRITE_BYTES)
            continue;
        const char *name = ice_arena_printf(&scratch, "plan-%zu", task);
        ICE_TRY_ALLOC(name && !text.failed);
        ICE_TRY(ice_spark_driver_put(&job->driver, name, ice_buf_slice(&text), err));
        text.len = 0;
        task += ends_task;
    }
done:
    ice_arena_clear(&scratch);
    ice_buf_clear(&text);
    return rc;
}

static bool push_option(json_object *options, const char *name, int64_t value, const char *unit)
{
    char word[64];
    (void)snprintf(word, sizeof word, "--%s=%" PRId64 "%s", name, value, unit);
    return ice_json_push(options, json_object_new_string(word));
}

static ice_status describe(spark_job *job, const ice_engine_options *engine, ice_error *err)
{
    ice_runtime *runtime = job->session->runtime;
    const char *const *first = job->routes.items[0].uri;
    int jobs = ice_runtime_jobs_between(runtime, first[ICE_SOURCE], first[ICE_TARGET]);
    json_object *options = ice_json_array_at(job->description, "options");
    json_object *routes = ice_json_array_at(job->description, "routes");
    int64_t limit = ice_runtime_bwlimit(runtime), tasks = (int64_t)job->tasks.count - 1;

    ICE_CHECK_ALLOC(
        routes && ice_json_set_string(job->description, "bundler", engine->bundler) &&
        push_option(options, "jobs", jobs, "") &&
        push_option(options, "memory", (int64_t)(ice_budget_whole(runtime) >> 10), "K") &&
        (!limit || push_option(options, "bwlimit", ICE_MAX(limit / tasks / 1024, 1), "K")));
    for (size_t i = 0; i < job->routes.count; i++) {
        json_object *route = ice_json_push_object(routes);
        ICE_CHECK_ALLOC(route);
        ICE_CHECK(ice_spark_route_open(route, &job->routes.items[i], &job->arena, job->list, err));
    }
    return ICE_OK;
}

/* A row is the outcome, the two sizes and a message. */
static ice_status take_row(spark_job *job, ice_copy_line *line, char *row, ice_error *err)
{
    const char *outcome = strsep(&row, "\t"), *size = strsep(&row, "\t");

    strsep(&row, "\t");
    if (row && strcmp(outcome, ice_copy_outcome_names[ICE_COPY_FAILED]) == 0)
        return ice_copy_list_fail(job->list, line, row, err);
    for (unsigned i = ICE_COPY_SUCCESS; row && i <= ICE_COPY_SKIPPED; i++) {
        if (strcmp(outcome, ice_copy_outcome_names[i]) == 0 && ice_text_to_int(&line->size, size)) {
            line->outcome = i;
            return ICE_OK;
        }
    }
    return ice_error_set(err, ICE_IO, "a Spark task gave no outcome for line %u", line->number);
}

static ice_status take_result(void *context, const char *path, const ice_file_info *info,
                              ice_error *err)
{
    ice_status rc;
    spark_job *job = context;
    ice_buf text = {0};
    int64_t task;

    (void)info;
    ICE_TRY(ice_storage_read(&text, job->session->storage, path, SIZE_MAX, err));
    (void)remove(path);
    char *rest = (char *)ice_buf_text(&text);
    ICE_TRY(ice_buf_check(&text, err));
    if (!ice_text_to_int(&task, ice_uri_basename(path)) || (size_t)task >= job->tasks.count - 1) {
        ice_warn(job->session->runtime, "%s", rest);
        goto done;
    }
    for (size_t i = job->tasks.items[task]; i < job->tasks.items[task + 1]; i++) {
        ice_copy_line *line = line_at(job, i);
        if (!is_pending(line))
            continue;
        ICE_TRY(take_row(job, line, strsep(&rest, "\n"), err));
        ice_progress_add(job->session->runtime, 1, ICE_MAX(line->size, 0));
    }
done:
    ice_buf_clear(&text);
    return rc;
}

static ice_status follow(spark_job *job, ice_error *err)
{
    const char *results = ice_uri_join(&job->arena, job->driver.folder, "results");

    ICE_CHECK_ALLOC(results);
    for (bool runs = true; runs;) {
        ICE_CHECK(ice_runtime_sleep(job->session->runtime, POLL_MS, err));
        runs = ice_spark_driver_runs(&job->driver);
        ICE_CHECK(ice_storage_list(job->session->storage, results, false, take_result, job, err));
    }
    ICE_CHECK(ice_spark_driver_outcome(&job->driver, err));
    for (size_t i = 0; i < job->count; i++)
        if (is_pending(line_at(job, i)))
            return ice_error_set(err, ICE_IO, "spark-submit ended without running every task");
    return ICE_OK;
}

static bool has_expired(const ice_delegation *access)
{
    return access->good_until_ms && ice_now_ms() >= access->good_until_ms;
}

ice_status ice_spark_run(bool *expired, ice_copy_list *list, ice_session *session,
                         const ice_engine_options *engine, ice_error *err)
{
    ice_status rc;
    spark_job job = {list, session, .description = json_object_new_object()};
    ice_buf properties = {0};
    const char *description;

    *expired = false;
    ice_copy_list_begin_progress(list, "copying on Spark");
    ICE_TRY(make_tasks(&job, choose_shard_count(&job, engine->tasks), err));
    if (!job.count)
        goto done;
    ICE_TRY(ice_spark_driver_prepare(&job.driver, err));
    ICE_TRY(write_plans(&job, err));
    ICE_TRY(describe(&job, engine, err));
    ICE_TRY(ice_spark_properties(&properties, session, engine, err));
    ICE_TRY_ALLOC(description = ice_json_text(job.description));
    ICE_TRY(ice_spark_driver_start(&job.driver, engine->spark_submit, ice_buf_slice(&properties),
                                   ice_slice_of(description), err));
    rc = follow(&job, err);
done:
    ice_progress_end(session->runtime);
    /* An application that someone has killed is not started again. */
    bool tasks_ran = rc == ICE_OK || WEXITSTATUS(job.driver.wait_status) == EX_TEMPFAIL;
    ice_spark_driver_clear(&job.driver);
    for (size_t i = 0; i < job.routes.count; i++) {
        ice_spark_route *route = &job.routes.items[i];
        *expired |= tasks_ran && (has_expired(&route->access[ICE_SOURCE]) ||
                                  has_expired(&route->access[ICE_TARGET]));
        ice_spark_route_close(route, list);
    }
    ice_buf_clear(&properties);
    json_object_put(job.description);
    free(job.order);
    ICE_VEC_CLEAR(&job.routes);
    ICE_VEC_CLEAR(&job.tasks);
    ice_arena_clear(&job.arena);
    return rc;
}
