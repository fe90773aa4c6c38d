#include "cli/cli.h"

static int run(cli_call *call)
{
    ice_rollback_options options = {call->args.items[0], call->at, cli_text(call, "if-current")};
    ice_plan *plan;

    if (ice_rollback_plan(&plan, call->session, &options, &call->error) != ICE_OK)
        return cli_fail(call);
    return cli_run_plan(call, plan);
}

const cli_command cli_rollback_command = {
    .name = "rollback",
    .arguments = "TABLE",
    .summary = "Make an earlier snapshot current again",
    .description = "Give --snapshot, --as-of or --ref. The whole table goes back; to bring back "
                   "some rows and keep later commits, use 'icetow restore'. No file is deleted, so "
                   "a rollback can be undone until the later snapshots expire.",
    .options =
        (const cli_option[]){
            {"if-current", CLI_TEXT, "ID",
             .help = "only if this snapshot is still the current one"},
            {0},
        },
    .groups = CLI_AT | CLI_CHANGES,
    .examples =
        (const cli_example[]){
            {"Back to how the table was that morning:",
             "icetow rollback db.events --as-of '2026-08-18 09:00'"},
            {"Back to a tag, without asking:", "icetow rollback db.events --ref before-load --yes"},
            {0},
        },
    .run = run,
};
