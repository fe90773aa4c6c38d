#include "cli/cli.h"

static int run(cli_call *call)
{
    ice_check_options options = {call->args.items[0], cli_flag(call, "deep")};
    ice_report *report;

    ice_status status = ice_check(&report, call->session, &options, &call->error);
    if (!report || status == ICE_CANCELLED) {
        ice_report_free(report);
        return cli_fail(call);
    }
    /* The report names each table that could not be checked. */
    int code = cli_print_report(call, report);
    return status == ICE_OK ? code : CLI_EXIT_FAILED;
}

const cli_command cli_check_command = {
    .name = "check",
    .arguments = "TABLE|NAMESPACE",
    .summary = "Look for missing and damaged files",
    .description =
        "Every file that a snapshot names must exist with its recorded size, and be listed once. "
        "Damage exits with 1, and comes with the restore command for its partitions. Advice, such "
        "as when to compact, exits with 0. Nothing is changed.",
    .options =
        (const cli_option[]){
            {"deep", CLI_FLAG, .help = "also decode every page of every Parquet file"},
            {0},
        },
    .examples =
        (const cli_example[]){
            {"Check every table in a namespace:", "icetow check db"},
            {"Read all of a backup, where it lies:", "icetow check /backup/events --deep"},
            {0},
        },
    .run = run,
};
