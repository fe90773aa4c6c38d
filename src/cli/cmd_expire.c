#include "cli/cli.h"

static int run(cli_call *call)
{
    ice_expire_options options = {.table = call->args.items[0],
                                  .older_than = cli_text(call, "older-than"),
                                  .retain_last = cli_number(call, "retain-last", 0),
                                  .snapshot_ids = cli_list(call, "snapshot"),
                                  .metadata_only = cli_flag(call, "metadata-only")};
    ice_plan *plan;

    if (cli_number(call, "retain-last", 1) == 0)
        return cli_usage_error(call, "--retain-last must be at least 1");
    options.only_listed = options.snapshot_ids.count && !options.older_than && !options.retain_last;
    if (ice_expire_plan(&plan, call->session, &options, &call->error) != ICE_OK)
        return cli_fail(call);
    return cli_run_plan(call, plan);
}

const cli_command cli_expire_command = {
    .name = "expire",
    .arguments = "TABLE|NAMESPACE",
    .summary = "Remove old snapshots, and the files that only they need",
    .description =
        "As in Spark, a snapshot goes only if it is both older than the cut-off and beyond the "
        "number to retain. Tags and the heads of branches stay, and a ref's own retention settings "
        "beat these options. This can't be undone.",
    .options =
        (const cli_option[]){
            {"older-than", CLI_TEXT, "AGE|TIME",
             .help = "the cut-off; by default the table's setting, else 5d"},
            {"retain-last", CLI_NUMBER, "N",
             .help = "snapshots that each branch keeps; by default the table's setting, else 1"},
            {"snapshot", CLI_LIST, "ID",
             .help = "expire this one whatever its age; alone, it expires no others"},
            {"metadata-only", CLI_FLAG, .help = "delete no file; works under gc.enabled=false"},
            {0},
        },
    .groups = CLI_CHANGES,
    .examples =
        (const cli_example[]){
            {"See what keeping a week would free:",
             "icetow expire db.events --older-than 7d --dry-run"},
            {"Keep only the last three snapshots:",
             "icetow expire db.events --older-than 0s --retain-last 3"},
            {"Every table in a namespace, by its own settings:", "icetow expire db --yes"},
            {0},
        },
    .run = run,
};
