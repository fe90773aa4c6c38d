/* Holds every operation to the API's rules: options that lack what is needed are ICE_INVALID with
 * a NULL result, and nothing that was passed in is read after the call has returned. */
#include <icetow/icetow.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ice_session *session;
static ice_error err;

static char texts[4096];
static size_t texts_used;
static const char *lists[16];
static size_t lists_used;

static const char *lend(const char *text)
{
    size_t size = strlen(text) + 1;
    texts_used += size;
    return memcpy(texts + texts_used - size, text, size);
}

static ice_strings lend_list(const char *text)
{
    lists[lists_used] = lend(text);
    return (ice_strings){&lists[lists_used++], 1};
}

static void take_back(void *options, size_t size)
{
    memset(options, 0xff, size);
    memset(lists, 0xff, sizeof lists);
    memset(texts, '`', sizeof texts - 1);
    texts_used = lists_used = 0;
}

static void expect(ice_status actual, ice_status wanted, const char *what)
{
    if (actual == wanted)
        return;
    fprintf(stderr, "%s gave status %d: %s\n", what, actual, err.message);
    exit(1);
}

/* Leaves `out` for the caller. */
#define CALL(call, options_type, ...)                                                              \
    options_type empty = {0}, options = {__VA_ARGS__};                                             \
    fprintf(stderr, "%s\n", #call);                                                                \
    out = (void *)&err;                                                                            \
    expect(call(&out, session, &empty, NULL), ICE_INVALID, "no options");                          \
    expect(out ? ICE_OK : ICE_INVALID, ICE_INVALID, "the result of a failure");                    \
    expect(call(&out, session, &options, &err), ICE_OK, "the call");                               \
    take_back(&options, sizeof options)

#define CHANGE(...)                                                                                \
    do {                                                                                           \
        ice_plan *out;                                                                             \
        ice_report *result;                                                                        \
        CALL(__VA_ARGS__);                                                                         \
        expect(ice_plan_apply(&result, out, &err), ICE_OK, "applying");                            \
        ice_plan_free(out);                                                                        \
        show(result);                                                                              \
    } while (0)

#define REPORT(...)                                                                                \
    do {                                                                                           \
        ice_report *out;                                                                           \
        CALL(__VA_ARGS__);                                                                         \
        show(out);                                                                                 \
    } while (0)

static void show(ice_report *report)
{
    char *text;
    expect(ice_report_render(&text, report, NULL, &err), ICE_OK, "rendering");
    fputs(text, stderr);
    free(text);
    ice_report_free(report);
}

static void print_rows(const char *table)
{
    ice_rows_output output = {.format = ICE_ROWS_CSV, .stream = stdout};
    ice_rows *out;

    CALL(ice_scan, ice_scan_request, .table = lend(table), .where = lend("name <> 'none'"),
         .columns = lend("day, concat(name, '!') AS name"));
    expect(ice_rows_write(NULL, out, &output, &err), ICE_OK, "writing");
    ice_rows_free(out);
}

int main(void)
{
    ice_session_options settings = {.conf = lend_list("spark.sql.cli.print.header=true"),
                                    .timezone = lend("Asia/Seoul")};
    expect(ice_session_open(&session, &settings, &err), ICE_OK, "opening");
    take_back(&settings, sizeof settings);

    CHANGE(ice_create_plan, ice_create_options, .table = lend("db.t"),
           .schema = lend("day int, name string"),
           .layout = {.partition_by = lend("day"), .properties = lend_list("team=data")});
    for (int i = 0; i < 2; i++)
        CHANGE(ice_load_plan, ice_load_options, .table = lend("db.t"),
               .files = lend_list("rows.csv"), .skip_columns = lend_list("extra"),
               .csv = {.encoding = lend("latin1"), .nulls = lend_list("NA")});
    CHANGE(ice_migrate_plan, ice_migrate_options, .source = lend("db.t"),
           .target = lend("db.moved"), .location = lend("moved"), .prune = lend("7d"));
    CHANGE(ice_sync_plan, ice_sync_options, .source = lend("db.t"), .target = lend("db.synced"),
           .where = lend("day = 1"), .layout = {.location = lend("synced")},
           .operation_id = lend("first"));
    CHANGE(ice_restore_plan, ice_sync_options, .source = lend("db.t"), .target = lend("db.synced"),
           .where = lend("day = 2"), .at = {.ref = lend("main")});
    CHANGE(ice_compact_plan, ice_compact_options, .table = lend("db"), .where = lend("day > 0"),
           .sort = lend("name"));
    CHANGE(ice_rollback_plan, ice_rollback_options, .table = lend("db.t"),
           .to = {.ref = lend("main")});
    CHANGE(ice_expire_plan, ice_expire_options, .table = lend("db"), .older_than = lend("0s"));
    CHANGE(ice_orphans_plan, ice_orphans_options, .table = lend("db.t"), .older_than = lend("2d"));
    CHANGE(ice_register_plan, ice_register_options, .table = lend("db.shared"),
           .metadata = lend("./synced"), .shared = true);
    CHANGE(ice_rewrite_path_plan, ice_rewrite_path_options, .table = lend("db.t"),
           .source_prefix = lend(getenv("HOME")), .target_prefix = lend("/elsewhere"),
           .staging_location = lend("staged"));
    CHANGE(ice_copy_plan, ice_copy_options, .plan = lend("plan.csv"), .status = lend("status.csv"));
    REPORT(ice_verify, ice_verify_options, .a = lend("db.t"), .b = lend("db.moved"));
    REPORT(ice_check, ice_check_options, .table = lend("db.t"));
    REPORT(ice_describe, ice_inspect_options, .table = lend("db.t"));
    print_rows("db.shared");
    ice_session_free(session);
    return 0;
}
