#include "cli/cli.h"

static int run(cli_call *call)
{
    const char *catalog = call->args.count ? call->args.items[0] : NULL;
    int64_t lock = cli_number(call, "release-lock", -1);
    ice_report *report;
    ice_plan *plan;

    if (lock >= 0) {
        if (ice_release_lock_plan(&plan, call->session, catalog, lock, &call->error) != ICE_OK)
            return cli_fail(call);
        return cli_run_plan(call, plan);
    }
    if (ice_doctor(&report, call->session, catalog, &call->error) != ICE_OK)
        return cli_fail(call);
    return cli_print_report(call, report);
}

const cli_command cli_doctor_command = {
    .name = "doctor",
    .arguments = "[CATALOG]",
    .summary = "Show each catalog's settings, and whether it answers",
    .description = "Lists the namespaces of each catalog and the top of its warehouse, and shows "
                   "every setting with its source. Secrets are masked. For a Hive Metastore it "
                   "shows table locks too. Exits with 1 if anything fails.",
    .options =
        (const cli_option[]){
            {"release-lock", CLI_NUMBER, "ID",
             .help = "release a Hive table lock that a dead writer left behind"},
            {0},
        },
    .groups = CLI_CHANGES,
    .examples =
        (const cli_example[]){
            {"Check every catalog:", "icetow doctor"},
            {"Unblock writers after a job was killed:",
             "icetow doctor hive_prod --release-lock 4711"},
            {0},
        },
    .run = run,
};
