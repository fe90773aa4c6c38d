#include "cli/cli.h"

static int run(cli_call *call)
{
    const ice_verify_options options = {
        call->args.items[0],     call->args.items[1],  call->at,
        cli_text(call, "where"), cli_text(call, "by"), cli_flag(call, "history")};
    ice_report *report;

    if (ice_verify(&report, call->session, &options, &call->error) != ICE_OK)
        return cli_fail(call);
    return cli_print_report(call, report);
}

const cli_command cli_verify_command = {
    .name = "verify",
    .arguments = "A B",
    .summary = "Compare two tables' columns, counts and content",
    .description =
        "Reads every row of both, and names the partitions that differ. It exits with 1 "
        "if there is a difference. The order of rows and columns, field ids and "
        "partitioning are not differences. --snapshot, --as-of and --ref apply to A.\n"
        "A may be a namespace or a quoted glob such as 'db.events_*', and B is then a namespace.",
    .options =
        (const cli_option[]){
            {"where", CLI_TEXT, "PREDICATE",
             .help = "compare only the rows for which this is true"},
            {"by", CLI_TEXT, "LIST",
             .help = "group by these names or expressions instead of by partition"},
            {"history", CLI_FLAG, .help = "compare every retained snapshot, branch and tag"},
            {0},
        },
    .groups = CLI_AT,
    .examples =
        (const cli_example[]){
            {"A table and its copy:", "icetow verify hive.logs.events glue.logs.events"},
            {"Which hosts differ on one day:", "icetow verify hive.logs.events glue.logs.events "
                                               "--where \"dt = '2026-08-18'\" --by host"},
            {"Every table of a namespace:", "icetow verify hive.logs glue.logs"},
            {"What has changed since a tag:", "icetow verify db.events db.events --ref audit"},
            {0},
        },
    .run = run,
};
