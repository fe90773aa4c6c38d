/* describe, snapshots, history, partitions and files, which differ only in what they ask for. */
#include "cli/cli.h"

static ice_inspect_options options_of(const cli_call *call)
{
    return (ice_inspect_options){call->args.items[0], call->at, cli_text(call, "where")};
}

static int list(cli_call *call, ice_listing listing)
{
    ice_inspect_options options = options_of(call);
    ice_rows *rows;

    if (ice_inspect(&rows, call->session, listing, &options, &call->error) != ICE_OK)
        return cli_fail(call);
    return cli_print_rows(call, rows);
}

static int run_describe(cli_call *call)
{
    ice_inspect_options options = options_of(call);
    const char *metadata = cli_text(call, "metadata");
    ice_report *report;
    ice_rows *rows;

    if (metadata) {
        if (ice_inspect_metadata(&rows, call->session, metadata, &options, &call->error) != ICE_OK)
            return cli_fail(call);
        return cli_print_rows(call, rows);
    }
    if (cli_flag(call, "format") || cli_flag(call, "output"))
        return cli_usage_error(call,
                               "--format and -o go with --metadata; otherwise there is --json");
    if (ice_describe(&report, call->session, &options, &call->error) != ICE_OK)
        return cli_fail(call);
    return cli_print_report(call, report);
}

static int run_snapshots(cli_call *call)
{
    return list(call, ICE_LISTING_SNAPSHOTS);
}

static int run_history(cli_call *call)
{
    return list(call, ICE_LISTING_HISTORY);
}

static int run_partitions(cli_call *call)
{
    return list(call, ICE_LISTING_PARTITIONS);
}

static int run_files(cli_call *call)
{
    return list(call, ICE_LISTING_FILES);
}

static const cli_option where_option[] = {
    {"where", CLI_TEXT, "PREDICATE", .help = "only the files that may hold such rows"},
    {0},
};

const cli_command cli_describe_command = {
    .name = "describe",
    .arguments = "TABLE",
    .summary = "Show a table's columns, partitioning, size and properties",
    .options =
        (const cli_option[]){
            {"metadata", CLI_TEXT, "NAME",
             .help = "instead, print one of Spark's metadata tables: snapshots, history, refs, "
                     "metadata_log_entries, manifests, partitions, files, data_files or "
                     "delete_files"},
            {0},
        },
    .groups = CLI_AT | CLI_ROWS,
    .examples =
        (const cli_example[]){
            {"A table in a catalog:", "icetow describe prod.db.events"},
            {"A backup of a table's folder, which needs no catalog:",
             "icetow describe /backup/events"},
            {"The table's metadata files, oldest first:",
             "icetow describe db.events --metadata metadata_log_entries"},
            {0},
        },
    .run = run_describe,
};

const cli_command cli_snapshots_command = {
    .name = "snapshots",
    .arguments = "TABLE",
    .summary = "List the snapshots that a table retains",
    .description = "Row counts are those that each writer recorded, before delete files apply. The "
                   "current snapshot has the ref main.",
    .groups = CLI_ROWS,
    .examples =
        (const cli_example[]){
            {"Find the commit that deleted rows:", "icetow snapshots db.events"},
            {0},
        },
    .run = run_snapshots,
};

const cli_command cli_history_command = {
    .name = "history",
    .arguments = "TABLE",
    .summary = "List when each snapshot became current",
    .description = "This is the log that --as-of searches. A rollback shows as a second line for "
                   "its snapshot.",
    .groups = CLI_ROWS,
    .examples =
        (const cli_example[]){
            {"With times as in Seoul:", "icetow history db.events --timezone Asia/Seoul"},
            {0},
        },
    .run = run_history,
};

const cli_command cli_partitions_command = {
    .name = "partitions",
    .arguments = "TABLE",
    .summary = "List partitions, with their rows, files and bytes",
    .description = "Rows are those of the data files, before delete files apply; 'icetow count "
                   "--by' gives exact numbers.",
    .options = where_option,
    .groups = CLI_AT | CLI_ROWS,
    .examples =
        (const cli_example[]){
            {"One month, as it was on an earlier day:",
             "icetow partitions db.events --where \"dt >= '2026-08-01'\" --as-of 2026-08-19"},
            {0},
        },
    .run = run_partitions,
};

const cli_command cli_files_command = {
    .name = "files",
    .arguments = "TABLE",
    .summary = "List the data and delete files of a snapshot",
    .options = where_option,
    .groups = CLI_AT | CLI_ROWS,
    .examples =
        (const cli_example[]){
            {"The files of one day:", "icetow files db.events --where \"dt = '2026-08-18'\""},
            {0},
        },
    .run = run_files,
};
