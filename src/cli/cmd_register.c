#include "cli/cli.h"

static int run(cli_call *call)
{
    ice_register_options options = {
        .table = call->args.items[0],
        .metadata = call->args.items[1],
        .replace = cli_flag(call, "replace"),
        .shared = cli_flag(call, "shared"),
    };
    ice_plan *plan;

    if (ice_register_plan(&plan, call->session, &options, &call->error) != ICE_OK)
        return cli_fail(call);
    return cli_run_plan(call, plan);
}

const cli_command cli_register_command = {
    .name = "register",
    .arguments = "TABLE METADATA_JSON",
    .summary = "Add a table's existing files to a catalog",
    .description = "Nothing is copied. The files must lie where their metadata says, and belong to "
                   "no other table. For files that were moved, use 'icetow migrate'.",
    .options =
        (const cli_option[]){
            {"replace", CLI_FLAG,
             .help = "point an existing table at a later or earlier metadata file of its own"},
            {"shared", CLI_FLAG,
             .help = "another table owns the files, so this one must never delete any"},
            {0},
        },
    .groups = CLI_CHANGES,
    .examples =
        (const cli_example[]){
            {"After a catalog was lost; a folder stands for its latest metadata:",
             "icetow register db.events s3://lake/db/events"},
            {"When the current metadata file is damaged:",
             "icetow register db.events /lake/events/metadata/00041-9f1c.metadata.json --replace"},
            {0},
        },
    .run = run,
};
