#include "cli/cli.h"

#include <ctype.h>
#include <stdlib.h>

ice_engine_options cli_engine(const cli_call *call)
{
    return (ice_engine_options){.name = cli_text(call, "engine"),
                                .master = cli_text(call, "master"),
                                .spark_submit = cli_text(call, "spark-submit"),
                                .tasks = cli_number(call, "tasks", 0)};
}

static bool parse_shard(ice_copy_options *options, const char *text)
{
    char *end;

    options->shard = strtoll(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end != '/' || !isdigit((unsigned char)end[1]))
        return false;
    options->shard_count = strtoll(end + 1, &end, 10);
    return !*end && options->shard > 0;
}

static int run(cli_call *call)
{
    ice_copy_options options = {.plan = call->args.items[0],
                                .status = cli_text(call, "status"),
                                .source_catalog = cli_text(call, "source-catalog"),
                                .target_catalog = cli_text(call, "target-catalog"),
                                .engine = cli_engine(call)};
    const char *shard = cli_text(call, "shard");
    ice_plan *plan;

    if (shard && !parse_shard(&options, shard))
        return cli_usage_error(call, "--shard takes I/N with I from 1, such as 1/8, not '%s'",
                               shard);
    if (ice_copy_plan(&plan, call->session, &options, &call->error) != ICE_OK)
        return cli_fail(call);
    return cli_run_plan(call, plan);
}

const cli_command cli_copy_command = {
    .name = "copy",
    .arguments = "PLAN",
    .summary = "Copy the files that a plan lists, such as rewrite-path's file list",
    .description = "PLAN has source,target lines; blank lines and those that start with # are "
                   "ignored. It is a file on any store, a folder of Spark's part files, or - for "
                   "standard input, and is checked whole before anything is copied.\n"
                   "A target gets its name only when it is whole. One that exists is compared with "
                   "its source and never replaced, so the same command resumes.",
    .options =
        (const cli_option[]){
            {"shard", CLI_TEXT, "I/N", .help = "copy only part I, from 1, of N equal in bytes"},
            {"status", CLI_TEXT, "FILE", .help = "write each line's outcome to this path or URI"},
            {"source-catalog", CLI_TEXT, "NAME",
             .help = "read with this catalog's storage settings"},
            {"target-catalog", CLI_TEXT, "NAME",
             .help = "write with this catalog's storage settings"},
            {0},
        },
    .groups = CLI_TRANSFER | CLI_ENGINE | CLI_CHANGES,
    .examples =
        (const cli_example[]){
            {"The files of a rewritten table:",
             "icetow copy hdfs://new:8020/tmp/staging/file-list --status status.tsv"},
            {"On the second of four machines:", "icetow copy s3://lake/file-list --shard 2/4"},
            {"On a Spark cluster:",
             "icetow copy hdfs://new:8020/tmp/staging/file-list --engine spark --master yarn"},
            {0},
        },
    .run = run,
};
