#include "ops/copy/engine.h"

#include <limits.h>
#include <unistd.h>

#include "base/uri.h"
#include "ops/copy/spark.h"
#include "ops/session.h"

/* In `folder`, which may be NULL, and then on PATH. NULL if it is nowhere. */
static const char *find_program(ice_arena *arena, const char *folder, const char *name)
{
    const char *path = ice_config_variable("PATH");
    char *rest = ice_arena_strdup(arena, path ? path : "");

    do {
        const char *file = folder && *folder ? ice_uri_join(arena, folder, name) : NULL;
        if (file && access(file, X_OK) == 0)
            return file;
    } while ((folder = strsep(&rest, ":")));
    return NULL;
}

static ice_status find_programs(ice_engine_options *out, ice_arena *arena, ice_error *err)
{
    const char *home = ice_config_variable("SPARK_HOME");
    char self[PATH_MAX];

    if (!out->spark_submit)
        out->spark_submit =
            find_program(arena, home ? ice_uri_join(arena, home, "bin") : NULL, "spark-submit");
    else if (!strchr(out->spark_submit, '/'))
        out->spark_submit = find_program(arena, NULL, out->spark_submit);
    if (!out->spark_submit || access(out->spark_submit, X_OK) != 0)
        return ice_error_set(err, ICE_INVALID,
                             "found no spark-submit to run; set SPARK_HOME, or name it with "
                             "--spark-submit");
    if (!out->bundler)
        out->bundler = find_program(
            arena, realpath("/proc/self/exe", self) ? ice_uri_parent(arena, self) : NULL,
            "icetow-bundle");
    if (!out->bundler)
        return ice_error_set(err, ICE_INVALID,
                             "icetow-bundle, which packs icetow for the executors, is neither "
                             "beside this program nor on PATH");
    return ICE_OK;
}

ice_status ice_engine_prepare(ice_engine_options *out, ice_arena *arena,
                              const ice_engine_options *given, ice_error *err)
{
    *out = (ice_engine_options){0};
    if (!given->name || strcmp(given->name, "local") == 0)
        return given->master || given->spark_submit || given->tasks
                   ? ice_error_set(err, ICE_INVALID,
                                   "--master, --spark-submit and --tasks need --engine spark")
                   : ICE_OK;
    if (strcmp(given->name, "spark") != 0)
        return ice_error_set(err, ICE_INVALID, "the engine is local or spark, not '%s'",
                             given->name);
    if (given->tasks < 0 || given->tasks > ICE_COPY_MAX_SHARDS)
        return ice_error_set(err, ICE_INVALID, "there may be 1 to %d tasks", ICE_COPY_MAX_SHARDS);

    *out = *given;
    const char **texts[] = {&out->name, &out->master, &out->spark_submit, &out->bundler};
    for (size_t i = 0; i < ICE_COUNT(texts); i++)
        ICE_CHECK_ALLOC(!*texts[i] || (*texts[i] = ice_arena_strdup(arena, *texts[i])));
    return find_programs(out, arena, err);
}

static bool is_copied(const ice_copy_line *line)
{
    return line->outcome == ICE_COPY_SUCCESS || line->outcome == ICE_COPY_SKIPPED;
}

static size_t count_copied(const ice_copy_list *list)
{
    size_t count = 0;
    for (size_t i = 0; i < list->lines.count; i++)
        count += is_copied(&list->lines.items[i]);
    return count;
}

static void confirm(ice_copy_line *line, int64_t size)
{
    line->is_there = size == line->size;
}

/* An executor may know a store's name for another store. */
static ice_status look_for_targets(ice_copy_list *list, ice_error *err)
{
    ICE_CHECK(ice_copy_list_survey(list, ICE_TARGET, confirm, err));
    for (size_t i = 0; i < list->lines.count; i++) {
        ice_copy_line *line = &list->lines.items[i];
        if (is_copied(line) && !line->is_there)
            ICE_CHECK(ice_copy_list_fail(
                list, line, "an executor wrote the target, but this machine does not see it", err));
    }
    return ICE_OK;
}

/* Credentials can't be renewed inside a job, so a copy that outlasts them takes several. */
static ice_status run_on_spark(ice_copy_list *list, ice_session *session,
                               const ice_engine_options *engine, ice_error *err)
{
    for (size_t before = 0;;) {
        bool expired;
        ice_status rc = ice_spark_run(&expired, list, session, engine, err);
        size_t copied = count_copied(list);
        if (!expired || copied == before || (rc != ICE_OK && rc != ICE_IO))
            return rc;
        before = copied;
        for (size_t i = 0; i < list->lines.count; i++)
            if (list->lines.items[i].outcome == ICE_COPY_FAILED)
                list->lines.items[i].outcome = ICE_COPY_PENDING;
    }
}

ice_status ice_engine_run(ice_copy_list *list, ice_session *session,
                          const ice_engine_options *engine, ice_error *err)
{
    if (!engine->name)
        return ice_copy_list_run(list, err);
    ICE_CHECK(run_on_spark(list, session, engine, err));
    return look_for_targets(list, err);
}

/* The caller can copy a few files that executors could not, but should not take over from them. */
static ice_status report_failures(const ice_copy_list *list, ice_runtime *runtime, ice_error *err)
{
    ice_status rc = ICE_OK;
    const ice_copy_line *line = list->lines.items;
    size_t copied = count_copied(list);
    ice_arena arena = {0};
    ice_copy_names names;
    ice_file_info info;
    const char *failure;

    if (copied == list->lines.count)
        return ICE_OK;
    while (is_copied(line))
        line++;
    ICE_TRY(ice_copy_list_names(&names, &arena, list, line, err));
    ICE_TRY(ice_copy_list_failure(&failure, &arena, list, line, err));
    if (ice_storage_stat(&info, list->storage[ICE_SOURCE], names.uri[ICE_SOURCE], NULL) != ICE_OK)
        goto done;
    if (!copied)
        ICE_FAIL(ICE_IO, "the executors could copy no file: %s", failure);
    ice_warn(runtime, "the executors left %zu of %zu files to this machine: %s",
             list->lines.count - copied, list->lines.count, failure);
done:
    ice_arena_clear(&arena);
    return rc;
}

ice_status ice_engine_copy(ice_session *session, const ice_engine_options *engine,
                           ice_storage *from, ice_storage *to, ice_copy_item *items, size_t count,
                           ice_error *err)
{
    ice_status rc;
    ice_copy_list list = {.storage = {from, to}};

    if (!engine->name || !count)
        return ICE_OK;
    for (size_t i = 0; i < count; i++) {
        if (!ice_copy_plan_can_hold(items[i].source) || !ice_copy_plan_can_hold(items[i].target))
            continue;
        ICE_TRY(ice_copy_list_add(&list, items[i].source, items[i].target, (uint32_t)i + 1, err));
        list.lines.items[list.lines.count - 1].size = items[i].size;
    }
    ICE_TRY(ice_copy_list_flush(&list, err));
    ICE_TRY(ice_engine_run(&list, session, engine, err));
    for (size_t i = 0; i < list.lines.count; i++)
        items[list.lines.items[i].number - 1].copied = is_copied(&list.lines.items[i]);
    rc = report_failures(&list, session->runtime, err);
done:
    ice_copy_list_clear(&list);
    return rc;
}
