#include <inttypes.h>

#include "cli/cli.h"

static int run(cli_call *call)
{
    const ice_count_request request = {call->args.items[0], call->at, cli_text(call, "where")};
    const char *by = cli_text(call, "by");
    ice_rows *rows;
    int64_t count;

    if (by || cli_flag(call, "format") || cli_flag(call, "output")) {
        if (ice_count_by(&rows, call->session, &request, by, &call->error) != ICE_OK)
            return cli_fail(call);
        return cli_print_rows(call, rows);
    }
    if (ice_count(&count, call->session, &request, &call->error) != ICE_OK)
        return cli_fail(call);
    printf(call->json ? "{\"count\": %" PRId64 "}\n" : "%" PRId64 "\n", count);
    return CLI_EXIT_DONE;
}

const cli_command cli_count_command = {
    .name = "count",
    .arguments = "TABLE",
    .summary = "Count rows, in all or by group",
    .description =
        "Without --by, it prints the bare number. Counts are exact, and come from the "
        "manifests wherever those can tell; so a count does not show that the data files "
        "are whole, as 'icetow verify' does.",
    .options =
        (const cli_option[]){
            {"where", CLI_TEXT, "PREDICATE", .help = "only the rows for which this is true"},
            {"by", CLI_TEXT, "LIST", .help = "group by these names or expressions"},
            {0},
        },
    .groups = CLI_AT | CLI_ROWS,
    .examples =
        (const cli_example[]){
            {"Yesterday's rows:", "icetow count db.events --where 'dt = current_date - 1'"},
            {"By host and hour:", "icetow count db.events --by 'host, hour(ts)'"},
            {0},
        },
    .run = run,
};
