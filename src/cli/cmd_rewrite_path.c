#include "cli/cli.h"

#include "icetow/rewrite_path.h"

static int run(cli_call *call)
{
    ice_rewrite_path_options options = {.table = call->args.items[0],
                                        .source_prefix = cli_text(call, "source-prefix"),
                                        .target_prefix = cli_text(call, "target-prefix"),
                                        .start_version = cli_text(call, "start-version"),
                                        .end_version = cli_text(call, "end-version"),
                                        .staging_location = cli_text(call, "staging-location"),
                                        .no_file_list = cli_flag(call, "no-file-list")};
    ice_plan *plan;

    if (ice_rewrite_path_plan(&plan, call->session, &options, &call->error) != ICE_OK)
        return cli_fail(call);
    return cli_run_plan(call, plan);
}

const cli_command cli_rewrite_path_command = {
    .name = "rewrite-path",
    .arguments = "TABLE",
    .summary = "Stage a table's metadata for another place, and list the files to copy",
    .description = "This is Spark's rewrite_table_path. Give its file list to 'icetow copy' or to "
                   "any other copier, and then register the metadata file that it names.\n"
                   "'icetow migrate' does all three steps, and checks each file too.",
    .options =
        (const cli_option[]){
            {"source-prefix", CLI_TEXT, "URI", .help = "what the table's paths start with now",
             .required = true},
            {"target-prefix", CLI_TEXT, "URI", .help = "what they are to start with",
             .required = true},
            {"start-version", CLI_TEXT, "FILE",
             .help = "the latest version of the run before, to list only what is new"},
            {"end-version", CLI_TEXT, "FILE",
             .help = "a logged metadata file's name, instead of the current one"},
            {"staging-location", CLI_TEXT, "URI",
             .help = "where to write, instead of a new folder below the target prefix"},
            {"no-file-list", CLI_FLAG, .help = "only stage the metadata"},
            {0},
        },
    .groups = CLI_TRANSFER | CLI_CHANGES,
    .examples =
        (const cli_example[]){
            {"For another cluster:", "icetow rewrite-path demo.orders --source-prefix "
                                     "hdfs://old/orders --target-prefix hdfs://new/orders"},
            {0},
        },
    .run = run,
};
