#include "cli/cli.h"

static int run(cli_call *call)
{
    ice_create_options options = {
        .table = call->args.items[0],
        .schema = cli_text(call, "schema"),
        .like = cli_text(call, "like"),
        .layout = call->new_table,
        .if_not_exists = cli_flag(call, "if-not-exists"),
    };
    ice_plan *plan;

    if (!options.schema == !options.like)
        return cli_usage_error(call, "create needs either --schema COLUMNS or --like TABLE");
    if (ice_create_plan(&plan, call->session, &options, &call->error) != ICE_OK)
        return cli_fail(call);
    return cli_run_plan(call, plan);
}

const cli_command cli_create_command = {
    .name = "create",
    .arguments = "TABLE",
    .summary = "Create an empty table",
    .description = "Columns and partitioning are written as in Spark SQL, so timestamp has a zone "
                   "and timestamp_ntz has none. A missing namespace is created too.",
    .options =
        (const cli_option[]){
            {"schema", CLI_TEXT, "COLUMNS", .help = "such as 'id bigint NOT NULL, name string'"},
            {"like", CLI_TEXT, "TABLE",
             .help = "copy this table's columns, partitioning, sort order and properties"},
            {"if-not-exists", CLI_FLAG, .help = "succeed, changing nothing, if the table exists"},
            {0},
        },
    .groups = CLI_NEW | CLI_CHANGES,
    .examples =
        (const cli_example[]){
            {"A table with a partition for each day:",
             "icetow create db.events --schema 'id bigint, ts timestamp' --partition-by "
             "'days(ts)'"},
            {"An empty twin in another catalog:",
             "icetow create backup.db.events --like db.events"},
            {0},
        },
    .run = run,
};
