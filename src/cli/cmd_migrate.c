#include "cli/cli.h"

static int run(cli_call *call)
{
    ice_migrate_options options = {.source = call->args.items[0],
                                   .target = call->args.items[1],
                                   .location = cli_text(call, "location"),
                                   .maps = cli_list(call, "map"),
                                   .current_only = cli_flag(call, "current-only")};
    ice_plan *plan;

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
                   "its own is refused.",
    .options =
        (const cli_option[]){
            {"location", CLI_TEXT, "URI",
             .help = "where DST's files go, if not where its catalog puts tables"},
            {"map", CLI_LIST, "OLD=NEW", .help = "where files outside SRC's location go"},
            {"current-only", CLI_FLAG, .help = "copy the current snapshot and no history"},
            {0},
        },
    .groups = CLI_TRANSFER | CLI_CHANGES,
    .examples =
        (const cli_example[]){
            {"To another cluster:", "icetow migrate old.demo.orders new.demo.orders"},
            {"Revive a file backup:", "icetow migrate /backup/orders demo.orders"},
            {"With files in a second place:",
             "icetow migrate old.db.t new.db.t --map hdfs://old/imports=hdfs://new/imports"},
            {0},
        },
    .run = run,
};
