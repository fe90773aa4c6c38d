/* `copy`: the whole plan is checked before a file is copied, and each line then gets an outcome. */
#include "icetow/copy.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/quote.h"
#include "base/uri.h"
#include "ops/copy/engine.h"
#include "ops/copy/list.h"
#include "ops/plan.h"
#include "ops/report.h"
#include "ops/session.h"

enum {
    FAILURES_SHOWN = 10,
    STATUS_WRITE_BYTES = 256 << 10,
};

typedef struct copy_plan {
    ice_plan plan;
    ice_copy_list list;    /* only this shard's lines, and the held ones */
    ice_copy_lines others; /* the other shards', if any line is held */
    size_t held;
    ice_storage *own_storage[2];
    ice_engine_options engine;
    const char *status;
    bool has_old_status;
    const char *shard;     /* "2/8"; NULL for the whole plan */
    uint64_t split;        /* a digest of what the shards follow from */
    uint32_t missing_line; /* the first, in any shard, whose source is missing; or 0 */
} copy_plan;

typedef struct tally {
    int64_t lines[ICE_COPY_HELD + 1];
    int64_t bytes;
} tally;

static ice_copy_outcome expected_outcome(const ice_copy_line *line)
{
    if (line->size == ICE_NONE)
        return ICE_COPY_FAILED;
    return line->is_there || line->repeats ? ICE_COPY_SKIPPED : ICE_COPY_SUCCESS;
}

static tally describe(ice_report *report, const copy_plan *copy, bool done)
{
    tally sum = {0};
    for (size_t i = 0; i < copy->list.lines.count; i++) {
        const ice_copy_line *line = &copy->list.lines.items[i];
        ice_copy_outcome outcome = done ? line->outcome : expected_outcome(line);
        sum.lines[outcome]++;
        sum.bytes += outcome == ICE_COPY_SUCCESS ? line->size : 0;
    }
    ice_report_set_summary(report, "%s %s of %s.", done ? "Copied" : "Will copy",
                           ice_count_of(sum.lines[ICE_COPY_SUCCESS], NULL).text,
                           ice_count_of((int64_t)copy->list.lines.count, "file").text);
    if (copy->shard) {
        ice_report_text(report, "shard", copy->shard);
        ice_report_printf(report, "split", "%016" PRIx64, copy->split);
    }
    ice_report_count(report, "lines", (int64_t)copy->list.lines.count);
    ice_report_hide(report, "lines");
    ice_report_count(report, "files_copied", sum.lines[ICE_COPY_SUCCESS]);
    ice_report_bytes(report, "bytes_copied", sum.bytes);
    ice_report_count(report, "files_already_there", sum.lines[ICE_COPY_SKIPPED]);
    ice_report_count(report, "files_failed", sum.lines[ICE_COPY_FAILED]);
    if (done && copy->shard)
        ice_report_count(report, "files_held_back", sum.lines[ICE_COPY_HELD]);
    ice_report_text(report, "status", copy->status);
    if (!done && copy->shard && copy->held)
        ice_report_note(report, "Metadata files are copied by the shard that ends last.");
    if (!done && sum.lines[ICE_COPY_SKIPPED])
        ice_report_note(report, "Files that are already there are compared, and never replaced.");
    if (!done && copy->missing_line)
        ice_report_note(report, "The source of line %u is missing.", copy->missing_line);
    return sum;
}

/* A repeated line shares the outcome of its first, whose copy it then finds in place. */
static void settle_repeats(ice_copy_list *list)
{
    for (size_t i = 0; i < list->lines.count; i++) {
        ice_copy_line *line = &list->lines.items[i];
        if (!line->repeats)
            continue;
        const ice_copy_line *first = &list->lines.items[line->repeats - 1];
        line->size = first->size;
        line->failure = first->failure;
        line->outcome = first->outcome == ICE_COPY_SUCCESS ? ICE_COPY_SKIPPED : first->outcome;
    }
}

static ice_status put_status(ice_buf *out, ice_arena *arena, const ice_copy_list *list,
                             const ice_copy_line *line, ice_error *err)
{
    ice_copy_names names;
    const char *failure = "";
    int64_t size =
        line->outcome == ICE_COPY_FAILED || line->outcome == ICE_COPY_HELD ? -1 : line->size;

    ICE_CHECK(ice_copy_list_names(&names, arena, list, line, err));
    if (line->outcome == ICE_COPY_FAILED)
        ICE_CHECK(ice_copy_list_failure(&failure, arena, list, line, err));
    ice_buf_printf(out, "%s\t%s\t%s\t%" PRId64 "\t%" PRId64 "\t", names.written[ICE_SOURCE],
                   names.written[ICE_TARGET], ice_copy_outcome_names[line->outcome], size, size);
    ice_quote_printable(out, ice_slice_of(failure));
    ice_buf_putc(out, '\n');
    return ice_buf_check(out, err);
}

static ice_status write_status(const copy_plan *copy, ice_error *err)
{
    ice_status rc;
    ice_storage *storage = copy->plan.session->storage;
    const ice_copy_list *list = &copy->list;
    ice_output *output = NULL;
    ice_arena arena = {0};
    ice_buf text = {0};

    ICE_TRY(ice_storage_create(&output, storage, copy->status, ICE_WRITE_REPLACE, ICE_SIZE_UNKNOWN,
                               err));
    for (size_t i = 0; i < list->lines.count; i++) {
        ice_arena_reset(&arena);
        ICE_TRY(put_status(&text, &arena, list, &list->lines.items[i], err));
        if (text.len >= STATUS_WRITE_BYTES || i + 1 == list->lines.count) {
            ICE_TRY(ice_output_write(output, text.data, text.len, err));
            text.len = 0;
        }
    }
    ICE_TRY(ice_output_commit(output, err));
    ICE_TRY(ice_storage_flush(storage, err));
done:
    ice_output_free(output);
    ice_arena_clear(&arena);
    ice_buf_clear(&text);
    return rc;
}

static ice_status note_failures(ice_report *result, copy_plan *copy, ice_error *err)
{
    for (size_t i = 0, shown = 0; i < copy->list.lines.count && shown < FAILURES_SHOWN; i++) {
        const ice_copy_line *line = &copy->list.lines.items[i];
        const char *failure;
        if (line->outcome != ICE_COPY_FAILED)
            continue;
        ICE_CHECK(ice_copy_list_failure(&failure, &copy->plan.arena, &copy->list, line, err));
        ice_report_note(result, "Line %u failed: %s", line->number, failure);
        shown++;
    }
    return ice_report_check(result, err);
}

static ice_status apply(ice_plan *plan, ice_report *result, ice_error *err)
{
    copy_plan *copy = (copy_plan *)plan;

    /* An earlier run's status must not pass for that of a run that was killed. */
    if (copy->has_old_status)
        ICE_CHECK(ice_storage_delete(plan->session->storage, &copy->status, 1, NULL, err));
    int64_t awaited = 0;
    ice_status rc = ice_engine_run(&copy->list, plan->session, &copy->engine, err);
    if (rc == ICE_OK && copy->held)
        rc = ice_copy_list_publish(&awaited, &copy->list, copy->others, err);
    if (rc != ICE_OK) {
        ice_error_append(err, "; the same command resumes");
        return rc;
    }
    settle_repeats(&copy->list);
    int64_t failed = describe(result, copy, true).lines[ICE_COPY_FAILED];
    if (awaited)
        ice_report_note(result,
                        "Metadata files are held back, as other shards have yet to copy %s. The "
                        "shard that ends last copies them, as does a run without --shard.",
                        ice_count_of(awaited, "file").text);
    ICE_CHECK(note_failures(result, copy, err));
    plan->partly_applied = true;
    if (copy->status)
        ICE_CHECK(write_status(copy, err));
    if (failed)
        return ice_error_set(err, ICE_IO, "%s failed; %s. A second run tries them again",
                             ice_count_of(failed, "line").text,
                             copy->status ? "the status file has each cause"
                                          : "--status FILE lists each cause");
    /* Else every shard could succeed while some lines fell to none. */
    if (copy->shard && copy->missing_line)
        return ice_error_set(err, ICE_NO_FILE,
                             "the source of line %u is missing, and a shard that started while it "
                             "was there split the plan differently; remove that line and run "
                             "every shard again",
                             copy->missing_line);
    return ICE_OK;
}

static void clear(ice_plan *plan)
{
    copy_plan *copy = (copy_plan *)plan;
    ice_copy_list_clear(&copy->list);
    ICE_VEC_CLEAR(&copy->others);
    ice_storage_free(copy->own_storage[ICE_SOURCE]);
    ice_storage_free(copy->own_storage[ICE_TARGET]);
}

static const ice_plan_kind kind = {sizeof(copy_plan), apply, clear};

/* The catalog lends its settings, and is not connected to. */
static ice_status open_side(copy_plan *copy, ice_copy_side side, const char *catalog,
                            ice_error *err)
{
    const ice_session *session = copy->plan.session;
    ice_storage_settings settings = {.runtime = session->runtime, .config = session->config};

    copy->list.storage[side] = session->storage;
    if (!catalog)
        return ICE_OK;
    settings.catalog = ice_config_find_catalog(session->config, catalog);
    if (!settings.catalog)
        return ice_error_set(err, ICE_NOT_FOUND,
                             "there is no catalog '%s'; 'icetow doctor' lists them", catalog);
    ICE_CHECK(ice_storage_new(&copy->own_storage[side], &settings, err));
    copy->list.storage[side] = copy->own_storage[side];
    return ICE_OK;
}

static ice_status choose_status(copy_plan *copy, const char *given, const char *plan_uri,
                                ice_error *err)
{
    ice_file_info info;
    struct stat local;

    ICE_CHECK(ice_uri_from_user(&copy->status, &copy->plan.arena, given, err));
    if (plan_uri && ice_uri_check_apart(copy->status, plan_uri, NULL) != ICE_OK)
        return ice_error_set(err, ICE_INVALID, "the status %s would replace the plan", given);
    ice_status rc = ice_storage_stat(&info, copy->plan.session->storage, copy->status, err);
    /* It is replaced by name, which would remove a device or a link such as /dev/stdout. */
    bool is_special = ice_uri_below(copy->status, "file:///") &&
                      lstat(ice_uri_split(copy->status).path, &local) == 0 &&
                      !S_ISREG(local.st_mode);
    if (is_special || strcmp(given, "-") == 0 || (rc == ICE_OK && info.is_folder))
        return ice_error_set(err, ICE_INVALID, "the status %s must be a plain file", given);
    copy->has_old_status = rc == ICE_OK;
    return rc == ICE_NO_FILE ? ICE_OK : rc;
}

static ice_status keep_shard(copy_plan *copy, uint32_t shard, uint32_t count, ice_error *err)
{
    ice_copy_list *list = &copy->list;
    uint32_t *places = ice_copy_list_split(list, count);
    uint32_t kept = 0;
    bool has_memory = true;

    ICE_CHECK_ALLOC(places);
    copy->split = list->digest + count;
    for (size_t i = 0; i < list->lines.count; i++) {
        ice_copy_line line = list->lines.items[i];
        uint64_t size = htole64((uint64_t)line.size);
        copy->split = XXH3_64bits_withSeed(&size, sizeof size, copy->split);
        if (places[i] != shard - 1 && line.outcome != ICE_COPY_HELD) {
            if (copy->held && !line.repeats)
                has_memory = has_memory && ICE_VEC_PUSH(&copy->others, line);
            continue;
        }
        /* From here on, a kept line's place is its new index. */
        places[i] = kept;
        line.repeats = line.repeats ? places[line.repeats - 1] + 1 : 0;
        list->lines.items[kept++] = line;
    }
    list->lines.count = kept;
    free(places);
    ICE_CHECK_ALLOC(has_memory);
    ICE_CHECK_ALLOC(copy->shard = ice_arena_printf(&copy->plan.arena, "%u/%u", shard, count));
    return ICE_OK;
}

static void found_source(ice_copy_line *line, int64_t size)
{
    line->size = size;
}

static void found_target(ice_copy_line *line, int64_t size)
{
    line->is_there = size != ICE_NONE;
}

static ice_status make_plan(copy_plan *copy, const ice_copy_options *options, ice_error *err)
{
    ice_session *session = copy->plan.session;
    ice_copy_list *list = &copy->list;
    const char *uri = NULL;
    bool sharded = options->shard || options->shard_count;

    if (sharded && (options->shard < 1 || options->shard > options->shard_count ||
                    options->shard_count > ICE_COPY_MAX_SHARDS))
        return ice_error_set(err, ICE_INVALID,
                             "a shard is I/N, with I from 1 to N and N at most %d",
                             ICE_COPY_MAX_SHARDS);
    ICE_CHECK(ice_engine_prepare(&copy->engine, &copy->plan.arena, &options->engine, err));
    ICE_CHECK(open_side(copy, ICE_SOURCE, options->source_catalog, err));
    ICE_CHECK(open_side(copy, ICE_TARGET, options->target_catalog, err));
    if (!ice_text_equal(options->plan, "-"))
        ICE_CHECK(
            ice_uri_from_user(&uri, &copy->plan.arena, options->plan ? options->plan : "", err));
    if (options->status)
        ICE_CHECK(choose_status(copy, options->status, uri, err));
    list->default_fs = ice_config_hadoop(session->config, NULL, "fs.defaultFS");

    ICE_CHECK(ice_copy_list_read(list, session->storage, uri, err));
    ice_status rc = ice_copy_list_check(list, copy->status, err);
    if (rc == ICE_BAD_VALUE)
        ice_error_prefix(err, "%s", uri ? uri : "standard input");
    ICE_CHECK(rc);
    ICE_CHECK(ice_copy_list_survey(list, ICE_SOURCE, found_source, err));
    for (size_t i = 0; i < list->lines.count && !copy->missing_line; i++)
        if (list->lines.items[i].size == ICE_NONE)
            copy->missing_line = list->lines.items[i].number;
    ICE_CHECK(ice_copy_list_hold_metadata(&copy->held, list, err));
    if (sharded)
        ICE_CHECK(keep_shard(copy, (uint32_t)options->shard, (uint32_t)options->shard_count, err));
    ICE_CHECK(ice_copy_list_survey(list, ICE_TARGET, found_target, err));
    describe(copy->plan.report, copy, false);
    return ice_report_check(copy->plan.report, err);
}

ice_status ice_copy_plan(ice_plan **out, ice_session *session, const ice_copy_options *options,
                         ice_error *err)
{
    copy_plan *copy = ice_plan_new(&kind, session);

    *out = NULL;
    ICE_CHECK_ALLOC(copy);
    return ice_plan_finish(out, &copy->plan, make_plan(copy, options, err));
}
