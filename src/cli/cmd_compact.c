#include "cli/cli.h"

static int run(cli_call *call)
{
    ice_compact_options options = {
        .table = call->args.items[0],
        .where = cli_text(call, "where"),
        .sort = cli_text(call, "sort"),
        .target_size = cli_number(call, "target-size", 0),
        .min_input_files = cli_number(call, "min-files", 0),
        .rewrite_all = cli_flag(call, "all"),
        .manifests_only = cli_flag(call, "manifests-only"),
    };
    ice_plan *plan;

    if (ice_compact_plan(&plan, call->session, &options, &call->error) != ICE_OK)
        return cli_fail(call);
    return cli_run_plan(call, plan);
}

const cli_command cli_compact_command = {
    .name = "compact",
    .arguments = "TABLE",
    .summary = "Merge small files, apply deletes and merge manifests",
    .description = "TABLE may be a namespace, for each of its tables. The rows stay the same, and "
                   "others may go on appending meanwhile. No file is deleted: 'icetow expire' "
                   "frees the old ones.",
    .options =
        (const cli_option[]){
            {"where", CLI_TEXT, "PREDICATE", .help = "only files that may hold matching rows"},
            {"target-size", CLI_SIZE, "SIZE",
             .help = "the size of new files; by default the table's setting, or 512M"},
            {"sort", CLI_TEXT, "ORDER",
             .help = "rewrite every file, with rows in this order: 'host, ts DESC'"},
            {"min-files", CLI_NUMBER, "N",
             .help = "leave partitions with fewer small files than this; 2 by default"},
            {"all", CLI_FLAG, .help = "rewrite every file, whatever its size"},
            {"manifests-only", CLI_FLAG, .help = "merge manifests and leave data files alone"},
            {0},
        },
    .groups = CLI_CHANGES,
    .examples =
        (const cli_example[]){
            {"See what would be rewritten:", "icetow compact db.events --dry-run"},
            {"One day, sorted so that filters on host skip most of it:",
             "icetow compact db.events --where \"dt = '2026-08-18'\" --sort host --yes"},
            {"Every table in a namespace:", "icetow compact db --yes"},
            {0},
        },
    .run = run,
};
