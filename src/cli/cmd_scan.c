#include "cli/cli.h"

static int run(cli_call *call)
{
    const ice_scan_request request = {
        .table = call->args.items[0],
        .at = call->at,
        .where = cli_text(call, "where"),
        .columns = cli_text(call, "columns"),
        .has_limit = cli_flag(call, "limit"),
        .limit = cli_number(call, "limit", 0),
    };
    ice_rows *rows;

    if (ice_scan(&rows, call->session, &request, &call->error) != ICE_OK)
        return cli_fail(call);
    return cli_print_rows(call, rows);
}

const cli_command cli_scan_command = {
    .name = "scan",
    .arguments = "TABLE",
    .summary = "Print or export the rows of a table or a Parquet file",
    .description = "TABLE may also be the path of a table's folder, of a metadata file or of a "
                   "FILE.parquet. Delete files are applied.",
    .options =
        (const cli_option[]){
            {"where", CLI_TEXT, "PREDICATE", .help = "only the rows for which this is true"},
            {"columns", CLI_TEXT, "LIST", .help = "names or expressions, with commas between them"},
            {"limit", CLI_NUMBER, "N", .help = "stop after this many rows"},
            {0},
        },
    .groups = CLI_AT | CLI_ROWS,
    .examples =
        (const cli_example[]){
            {"A first look:", "icetow scan db.events --limit 10"},
            {"Some columns of one day, as the table was last night:",
             "icetow scan db.events --columns host,status --where \"dt = '2026-08-18'\" "
             "--as-of '2026-08-19 03:00'"},
            {"Export a tag:",
             "icetow scan db.events --ref audit --format parquet -o audit.parquet"},
            {0},
        },
    .run = run,
};
