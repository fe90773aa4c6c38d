#include "cli/cli.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    QUIET_SECONDS = 60 /* between lines for people, while nothing changes */
};

typedef struct watcher {
    const cli_call *call;
    time_t printed;
} watcher;

static void print_round_as_json(const ice_follow_round *round, const char *when)
{
    static const char *const keys[] = {"snapshots_added", "snapshots_dropped", "files_copied",
                                       "bytes_copied", "files_deleted"};
    char *failure = round->failure ? ice_display_json(round->failure->message) : NULL;

    printf("{\"time\": \"%s\", \"lag_ms\": ", when);
    if (round->lag_ms < 0)
        fputs("null", stdout);
    else
        printf("%" PRId64, round->lag_ms);
    for (size_t i = 0; i < sizeof keys / sizeof keys[0]; i++)
        printf(", \"%s\": %" PRId64, keys[i], ice_report_get_int(round->report, keys[i], 0));
    printf(", \"error\": %s}\n", failure ? failure : round->failure ? "\"\"" : "null");
    free(failure);
}

static void print_round(const ice_follow_round *round, const char *when)
{
    const ice_report *report = round->report;

    if (round->lag_ms < 0)
        printf("%s  no copy yet", when);
    else
        printf("%s  lag %.1f s", when, (double)round->lag_ms / 1000);
    if (ice_report_get_int(report, "changed", 0))
        printf(", snapshots +%" PRId64 " -%" PRId64 ", files +%" PRId64 " (%s)",
               ice_report_get_int(report, "snapshots_added", 0),
               ice_report_get_int(report, "snapshots_dropped", 0),
               ice_report_get_int(report, "files_copied", 0),
               ice_display_size(ice_report_get_int(report, "bytes_copied", 0)).text);
    if (ice_report_get_int(report, "files_deleted", 0))
        printf(", pruned %" PRId64, ice_report_get_int(report, "files_deleted", 0));
    puts(round->failure ? ", failed" : "");
}

/* A closed or full output is no reason to let the standby fall behind. */
static bool on_round(void *context, const ice_follow_round *round)
{
    watcher *self = context;
    time_t now = time(NULL);
    struct tm parts;
    char when[32];

    strftime(when, sizeof when, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts));
    if (round->failure)
        cli_say("warning: %s; trying again", round->failure->message);
    if (self->call->json) {
        print_round_as_json(round, when);
    } else if (round->failure || now - self->printed >= QUIET_SECONDS ||
               ice_report_get_int(round->report, "changed", 0) ||
               ice_report_get_int(round->report, "files_deleted", 0)) {
        print_round(round, when);
        self->printed = round->failure ? 0 : now;
    }
    fflush(stdout);
    return true;
}

static int follow(cli_call *call, const ice_migrate_options *options)
{
    watcher self = {call, 0};
    const ice_follow_options rounds = {cli_text(call, "interval"), on_round, &self};

    if (ice_migrate_follow(call->session, options, &rounds, &call->error) != ICE_OK)
        return cli_fail(call);
    return CLI_EXIT_DONE;
}

static int run(cli_call *call)
{
    ice_migrate_options options = {.source = call->args.items[0],
                                   .target = call->args.items[1],
                                   .location = cli_text(call, "location"),
                                   .maps = cli_list(call, "map"),
                                   .current_only = cli_flag(call, "current-only"),
                                   .prune = cli_text(call, "prune"),
                                   .engine = cli_engine(call)};
    ice_plan *plan;

    if (cli_text(call, "interval") && !cli_flag(call, "follow"))
        return cli_usage_error(call, "--interval goes with --follow");
    if (cli_flag(call, "follow") && !cli_flag(call, "dry-run"))
        return follow(call, &options);
    if (ice_migrate_plan(&plan, call->session, &options, &call->error) != ICE_OK)
        return cli_fail(call);
    return cli_run_plan(call, plan);
}

const cli_command cli_migrate_command = {
    .name = "migrate",
    .arguments = "SRC DST",
    .summary = "Copy a table with its history to another place and catalog",
    .description = "DST gets SRC's UUID, snapshots, branches, tags and logs, and appears in one "
                   "step at the end. SRC is only read, and may be a table's folder or metadata "
                   "file, such as a plain backup.\n"
                   "Run it again to resume, or to copy what SRC has gained. A DST with commits of "
                   "its own is refused.\n" CLI_NAMESPACES_HELP,
    .options =
        (const cli_option[]){
            {"location", CLI_TEXT, "URI",
             .help = "where DST's files go, if not where its catalog puts tables"},
            {"map", CLI_LIST, "OLD=NEW", .help = "where files outside SRC's location go"},
            {"current-only", CLI_FLAG, .help = "copy the current snapshot and no history"},
            {"follow", CLI_FLAG, .help = "keep DST current until stopped, and show its lag"},
            {"interval", CLI_TEXT, "AGE", .help = "the pause between rounds of --follow (10s)"},
            {"prune", CLI_TEXT, "AGE",
             .help = "delete the files that DST has not needed for this long, such as 7d"},
            {0},
        },
    .groups = CLI_TRANSFER | CLI_ENGINE | CLI_CHANGES,
    .examples =
        (const cli_example[]){
            {"To another cluster:", "icetow migrate old.demo.orders new.demo.orders"},
            {"Keep a standby:",
             "icetow migrate old.demo.orders dr.demo.orders --follow --prune 7d"},
            {"Revive a file backup:", "icetow migrate /backup/orders demo.orders"},
            {"With files in a second place:",
             "icetow migrate old.db.t new.db.t --map hdfs://old/imports=hdfs://new/imports"},
            {0},
        },
    .run = run,
};
