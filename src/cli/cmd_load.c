#include <string.h>

#include "cli/cli.h"
#include "icetow/load.h"

static const cli_option options[] = {
    {"create", CLI_FLAG, .help = "if the table is missing, make it from the files' columns"},
    {"replace-where", CLI_TEXT, "PREDICATE",
     .help = "remove the rows that match, in the same commit; every new row must match too"},
    {"allow-empty", CLI_FLAG, .help = "let files without rows replace rows"},
    {"by-position", CLI_FLAG, .help = "match columns by their order, not by their names"},
    {"skip-column", CLI_LIST, "NAME", .help = "leave out this column of the files"},
    {"encoding", CLI_TEXT, "NAME", .help = "the character set of CSV, such as cp949 or latin1"},
    {"separator", CLI_TEXT, "CHAR", .help = "the character between fields, or `tab`"},
    {"no-header", CLI_FLAG, .help = "CSV has no header, so columns match by their order"},
    {"first-line", CLI_NUMBER, "N", .help = "the line of the header, or of the first row"},
    {"backslash-escapes", CLI_FLAG, .help = "\\\" is a quote inside quotes, as Spark writes it"},
    {"null", CLI_LIST, "TEXT", .help = "a text that means NULL, such as NA"},
    {"empty", CLI_TEXT, "null|string", .help = "what every empty field is in a string column"},
    {"date-format", CLI_TEXT, "PATTERN", .help = "how dates are written, such as dd/MM/yyyy"},
    {"decimal-mark", CLI_TEXT, ".|,", .help = "the mark before decimals"},
    {0}};

static const cli_example examples[] = {
    {"Make a table from a file, with a partition for each day.",
     "icetow load db.logs logs.csv --create --partition-by 'days(ts)'"},
    {"Append compressed files from S3.", "icetow load db.logs 's3://bucket/logs/*.csv.gz'"},
    {"Load one day again, in place of what is there.",
     "icetow load db.events day.parquet --replace-where \"dt = '2026-08-18'\""},
    {0}};

/* False if the option is given and is not one character. */
static bool read_character(char *out, const cli_call *call, const char *name)
{
    const char *text = cli_text(call, name);

    if (text && (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0))
        text = "\t";
    *out = (text ? text : "")[0];
    return !text || strlen(text) == 1;
}

static int run(cli_call *call)
{
    const char *empty = cli_text(call, "empty");
    ice_load_options load = {.table = call->args.items[0],
                             .files = {call->args.items + 1, call->args.count - 1},
                             .create = cli_flag(call, "create"),
                             .new_table = call->new_table,
                             .replace_where = cli_text(call, "replace-where"),
                             .allow_empty = cli_flag(call, "allow-empty"),
                             .by_position = cli_flag(call, "by-position"),
                             .skip_columns = cli_list(call, "skip-column"),
                             .check_rows = cli_flag(call, "dry-run"),
                             .operation_id = call->operation_id,
                             .csv = {.encoding = cli_text(call, "encoding"),
                                     .backslash_escapes = cli_flag(call, "backslash-escapes"),
                                     .no_header = cli_flag(call, "no-header"),
                                     .first_line = cli_number(call, "first-line", 0),
                                     .nulls = cli_list(call, "null"),
                                     .date_format = cli_text(call, "date-format")}};
    ice_plan *plan;

    if (!read_character(&load.csv.separator, call, "separator"))
        return cli_usage_error(call, "--separator takes one ASCII character, or `tab`");
    if (!read_character(&load.csv.decimal_mark, call, "decimal-mark"))
        return cli_usage_error(call, "--decimal-mark takes a point or a comma");
    if (empty && strcmp(empty, "null") != 0 && strcmp(empty, "string") != 0)
        return cli_usage_error(call, "--empty takes `null` or `string`");
    if (empty)
        load.csv.empty = strcmp(empty, "null") == 0 ? ICE_EMPTY_IS_NULL : ICE_EMPTY_IS_STRING;
    if (ice_load_plan(&plan, call->session, &load, &call->error) != ICE_OK)
        return cli_fail(call);
    return cli_run_plan(call, plan);
}

const cli_command cli_load_command = {
    .name = "load",
    .arguments = "TABLE FILE...",
    .summary = "Add the rows of CSV or Parquet files to a table",
    .description =
        "Loads all the files in one commit, or nothing. A FILE is a path or URI, a folder, a "
        "pattern with wildcards, or - for standard input. CSV may be compressed with gzip or "
        "zstd.\n\n"
        "Columns match by name, ignoring case and punctuation. Values are read as the table's "
        "types, and one that does not fit exactly stops the load with its line and column. In "
        "CSV, \"\" is an empty string and a bare field is NULL.",
    .options = options,
    .groups = CLI_NEW | CLI_TRANSFER | CLI_CHANGES | CLI_OPERATION,
    .examples = examples,
    .run = run,
};
