#include "cli/cli.h"

#include <unistd.h>

static int run(cli_call *call)
{
    const char *name = call->args.count ? call->args.items[0] : cli_text(call, "catalog");
    ice_rows *rows;

    if (ice_list(&rows, call->session, name, cli_flag(call, "recursive"), &call->error) != ICE_OK)
        return cli_fail(call);
    int code = cli_print_rows(call, rows);
    if (code == CLI_EXIT_DONE && call->argv.count == 1 && isatty(STDOUT_FILENO))
        cli_say("'icetow ls CATALOG -r' lists a catalog's tables");
    return code;
}

const cli_command cli_ls_command = {
    .name = "ls",
    .arguments = "[CATALOG[.NAMESPACE]]",
    .summary = "List catalogs, namespaces or tables",
    .description = "Without an argument, lists the catalogs, the default one first.",
    .options =
        (const cli_option[]){
            {"recursive", CLI_FLAG, .help = "list everything below, too", .letter = 'r'},
            {0},
        },
    .groups = CLI_ROWS,
    .examples =
        (const cli_example[]){
            {"The tables of a namespace in the default catalog:", "icetow ls db"},
            {"Every table of a catalog:", "icetow ls prod -r"},
            {0},
        },
    .run = run,
};
