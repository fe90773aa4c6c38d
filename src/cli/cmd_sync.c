/* sync and restore. */
#include "cli/cli.h"

#define ALLOW_EMPTY                                                                                \
    {                                                                                              \
        "allow-empty", CLI_FLAG,                                                                   \
            .help = "accept a source without rows, for all or some partitions"                     \
    }
#define EVOLVE_SCHEMA                                                                              \
    {                                                                                              \
        "evolve-schema", CLI_FLAG,                                                                 \
            .help = "add columns that only SRC has, and leave empty those that only DST has"       \
    }

static int run(cli_call *call)
{
    bool restores = call->command == &cli_restore_command;
    ice_sync_options options = {.source = call->args.items[0],
                                .target = call->args.items[1],
                                .where = cli_text(call, "where"),
                                .at = call->at,
                                .layout = call->new_table,
                                .allow_empty = cli_flag(call, "allow-empty"),
                                .allow_shrink = !restores && cli_flag(call, "allow-shrink"),
                                .evolve_schema = cli_flag(call, "evolve-schema"),
                                .operation_id = call->operation_id};
    ice_plan *plan;

    if ((restores ? ice_restore_plan : ice_sync_plan)(&plan, call->session, &options,
                                                      &call->error) != ICE_OK)
        return cli_fail(call);
    return cli_run_plan(call, plan);
}

const cli_command cli_sync_command = {
    .name = "sync",
    .arguments = "SRC DST",
    .summary = "Make a table's matching rows equal another's, in one commit",
    .description =
        "DST is created like SRC if it is absent. Columns match by name, and the two may "
        "be partitioned differently. Files that an earlier sync brought are skipped, and "
        "a sync that changes nothing commits nothing.\n"
        "It refuses, with exit code 3, to empty or shrink a partition of "
        "DST.\n" CLI_NAMESPACES_HELP,
    .options =
        (const cli_option[]){
            {"where", CLI_TEXT, "PREDICATE", .help = "the rows to sync; all if not given"},
            ALLOW_EMPTY,
            {"allow-shrink", CLI_FLAG, .help = "accept a source with fewer rows in a partition"},
            EVOLVE_SCHEMA,
            {0},
        },
    .groups = CLI_AT | CLI_NEW | CLI_TRANSFER | CLI_CHANGES | CLI_OPERATION,
    .examples =
        (const cli_example[]){
            {"Copy yesterday to another catalog, unattended:",
             "icetow sync home.logs.syslog aws.logs.syslog --where 'dt = current_date - 1' --yes"},
            {"Every table of a namespace:", "icetow sync home.logs aws.logs"},
            {"See what a full sync would do:",
             "icetow sync home.logs.syslog aws.logs.syslog --dry-run"},
            {0},
        },
    .run = run,
};

const cli_command cli_restore_command = {
    .name = "restore",
    .arguments = "SRC DST",
    .summary = "Replace damaged or lost rows with those of a copy or an earlier snapshot",
    .description = "One commit replaces DST's matching rows with SRC's. Nothing in DST is trusted, "
                   "and each page of SRC is proved whole first. SRC may be DST itself, at a point "
                   "in its past.\n"
                   "The prior snapshot is tagged for seven days, and the command that undoes the "
                   "restore is printed.",
    .options =
        (const cli_option[]){
            {"where", CLI_TEXT, "PREDICATE", .help = "the rows to restore", .required = true},
            ALLOW_EMPTY,
            EVOLVE_SCHEMA,
            {0},
        },
    .groups = CLI_AT | CLI_TRANSFER | CLI_CHANGES | CLI_OPERATION,
    .examples =
        (const cli_example[]){
            {"A day, from a copy:",
             "icetow restore aws.logs.syslog home.logs.syslog --where \"dt = '2026-08-18'\""},
            {"A day, from the table's own past:",
             "icetow restore logs.syslog logs.syslog --where \"dt = '2026-08-18'\" --as-of "
             "'2026-08-19 09:00'"},
            {0},
        },
    .run = run,
};
