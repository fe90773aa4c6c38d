#include "cli/cli.h"

static int run(cli_call *call)
{
    ice_orphans_options options = {.table = call->args.items[0],
                                   .older_than = cli_text(call, "older-than"),
                                   .location = cli_text(call, "location"),
                                   .equal_schemes = cli_list(call, "equal-schemes"),
                                   .equal_authorities = cli_list(call, "equal-authorities")};
    ice_plan *plan;

    if (ice_orphans_plan(&plan, call->session, &options, &call->error) != ICE_OK)
        return cli_fail(call);
    return cli_run_plan(call, plan);
}

const cli_command cli_orphans_command = {
    .name = "orphans",
    .arguments = "TABLE|NAMESPACE",
    .summary = "Delete old files in a table's folder that nothing refers to",
    .description =
        "Failed jobs leave such files, and unfinished uploads. Choose a cut-off older than your "
        "longest running write, whose files look the same until it commits. Nothing is deleted if "
        "a manifest can't be read, or if another table uses the folder. This can't be undone.",
    .options =
        (const cli_option[]){
            {"older-than", CLI_TEXT, "AGE|TIME",
             .help = "the cut-off: 3d by default, and at least 24h"},
            {"location", CLI_TEXT, "URI",
             .help = "look only in this one of the table's folders, such as write.data.path"},
            {"equal-authorities", CLI_LIST, "A=B",
             .help = "these host names, nameservices or buckets are one store"},
            {"equal-schemes", CLI_LIST, "A=B", .help = "these schemes reach the same files"},
            {0},
        },
    .groups = CLI_CHANGES,
    .examples =
        (const cli_example[]){
            {"List what would go:", "icetow orphans db.events --dry-run"},
            {"After a NameNode became a nameservice:",
             "icetow orphans db.events --equal-authorities nn1:8020=ns1"},
            {0},
        },
    .run = run,
};
