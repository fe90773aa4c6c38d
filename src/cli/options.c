/* The shared options, and parsing a command line. Unlike getopt_long(), it takes no abbreviations:
 * a flag that permits losing rows must be spelled out. */
#include "cli/framework.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const cli_option cli_common_options[] = {
    {"catalog", CLI_TEXT, "NAME", .help = "the catalog of tables that are named without one"},
    {"conf", CLI_LIST, "KEY=VALUE", .help = "a setting, with Spark's key"},
    {"properties-file", CLI_TEXT, "FILE", .help = "read this instead of spark-defaults.conf"},
    {"timezone", CLI_TEXT, "ZONE", .help = "the zone of times that are written without one"},
    {"memory", CLI_SIZE, "SIZE", .help = "the budget for buffers, such as 512M or 4G"},
    {"json", CLI_FLAG, .help = "print the result, or the error, as JSON"},
    {"help", CLI_FLAG, .help = "show this help", .letter = 'h'},
    {0},
};

static const struct {
    enum cli_group group;
    cli_option option;
} grouped[] = {
    {CLI_AT, {"snapshot", CLI_TEXT, "ID", .help = "use the snapshot with this id"}},
    {CLI_AT, {"as-of", CLI_TEXT, "TIME", .help = "use the snapshot that was current at this time"}},
    {CLI_AT, {"ref", CLI_TEXT, "NAME", .help = "use the snapshot of this branch or tag"}},
    {CLI_NEW,
     {"partition-by", CLI_TEXT, "SPEC",
      .help = "a new table's partitioning, such as 'days(ts), bucket(16, id)'"}},
    {CLI_NEW, {"location", CLI_TEXT, "URI", .help = "where a new table's files go"}},
    {CLI_NEW,
     {"format-version", CLI_NUMBER, "N", .help = "a new table's Iceberg format: 1, 2 or 3"}},
    {CLI_NEW, {"property", CLI_LIST, "KEY=VALUE", .help = "a property of a new table"}},
    {CLI_ROWS,
     {"format", CLI_TEXT, "FORMAT",
      .help = "table, csv, jsonl, json or parquet; by default table, or what -o ends with"}},
    {CLI_ROWS, {"output", CLI_TEXT, "FILE", .help = "write to this path or URI", .letter = 'o'}},
    {CLI_TRANSFER, {"jobs", CLI_NUMBER, "N", .help = "how many files to transfer at once"}},
    {CLI_TRANSFER,
     {"bwlimit", CLI_SIZE, "RATE",
      .help = "the most to transfer each second, such as 50M; a bare number is KiB"}},
    {CLI_ENGINE,
     {"engine", CLI_TEXT, "NAME", .help = "where files are copied: local, or spark for a cluster"}},
    {CLI_ENGINE, {"master", CLI_TEXT, "URL", .help = "Spark's master, such as yarn"}},
    {CLI_ENGINE,
     {"spark-submit", CLI_TEXT, "FILE", .help = "the one to run, if not in SPARK_HOME or on PATH"}},
    {CLI_ENGINE, {"tasks", CLI_NUMBER, "N", .help = "how many Spark tasks share the files"}},
    {CLI_OPERATION,
     {"operation-id", CLI_TEXT, "ID", .help = "do nothing if a commit with this id has landed"}},
    {CLI_CHANGES, {"dry-run", CLI_FLAG, .help = "show the plan and change nothing", .letter = 'n'}},
    {CLI_CHANGES, {"yes", CLI_FLAG, .help = "go ahead without asking", .letter = 'y'}},
};

const cli_option *cli_option_at(const cli_command *command, size_t index)
{
    for (const cli_option *option = command->options; option && option->name; option++) {
        if (index-- == 0)
            return option;
    }
    for (size_t i = 0; i < sizeof(grouped) / sizeof(grouped[0]); i++) {
        if ((command->groups & grouped[i].group) && index-- == 0)
            return &grouped[i].option;
    }
    return NULL;
}

const cli_option *cli_any_option_at(const cli_command *command, size_t index)
{
    size_t common = sizeof(cli_common_options) / sizeof(cli_common_options[0]) - 1;
    if (index < common)
        return &cli_common_options[index];
    return command ? cli_option_at(command, index - common) : NULL;
}

static bool spells(const char *word, const cli_option *option)
{
    size_t len = strlen(option->name);
    if (word[1] != '-')
        return option->letter && word[1] == option->letter && !word[2];
    return strncmp(word + 2, option->name, len) == 0 && (!word[len + 2] || word[len + 2] == '=');
}

const cli_option *cli_find_option(const cli_command *command, const char *word)
{
    const cli_option *option;
    for (size_t i = 0; word[0] == '-' && (option = cli_any_option_at(command, i)); i++) {
        if (spells(word, option))
            return option;
    }
    return NULL;
}

bool cli_takes_next_word(const cli_option *option, const char *word)
{
    return option->kind != CLI_FLAG && !strchr(word, '=');
}

size_t cli_find_name(ice_strings words)
{
    size_t index = 0;
    const cli_option *option;

    while (index < words.count && (option = cli_find_option(NULL, words.items[index])))
        index += 1 + cli_takes_next_word(option, words.items[index]);
    return index;
}

static struct cli_given *find_given(const cli_call *call, const char *name)
{
    for (size_t i = 0; i < call->given_count; i++) {
        if (strcmp(call->given[i].option->name, name) == 0)
            return &call->given[i];
    }
    return NULL;
}

bool cli_flag(const cli_call *call, const char *name)
{
    return find_given(call, name) != NULL;
}

const char *cli_text(const cli_call *call, const char *name)
{
    const struct cli_given *given = find_given(call, name);
    return given ? given->values[0] : NULL;
}

ice_strings cli_list(const cli_call *call, const char *name)
{
    const struct cli_given *given = find_given(call, name);
    return given ? (ice_strings){given->values, given->count} : (ice_strings){0};
}

int64_t cli_number(const cli_call *call, const char *name, int64_t fallback)
{
    const struct cli_given *given = find_given(call, name);
    return given ? given->number : fallback;
}

static bool parse_number(int64_t *out, const char *text)
{
    char *end;
    errno = 0;
    *out = strtoll(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && errno == 0;
}

/* 4096, 512M, 1.5GiB or 2gb: every unit is a power of 1024. */
static bool parse_size(int64_t *out, const char *text, double bare_unit)
{
    static const char units[] = "BKMGT";
    char *end;
    double size = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;

    if (end == text || end > text + strspn(text, "0123456789."))
        return false;
    if (unit) {
        size *= (double)(INT64_C(1) << (10 * (unit - units)));
        end++;
        if (unit > units && (strcasecmp(end, "B") == 0 || strcasecmp(end, "iB") == 0))
            end += strlen(end);
    } else {
        size *= bare_unit;
    }
    if (*end || size >= 0x1p62 || (size > 0 && size < 1))
        return false;
    *out = (int64_t)size;
    return true;
}

static int out_of_memory(cli_call *call)
{
    call->error = (ice_error){ICE_NO_MEMORY, "out of memory"};
    cli_fail(call);
    return CLI_EXIT_FAILED;
}

static int record(cli_call *call, const cli_option *option, const char *value)
{
    struct cli_given *given = find_given(call, option->name);

    if (given && option->kind != CLI_LIST && option->kind != CLI_FLAG)
        return cli_usage_error(call, "--%s is given twice", option->name);
    if (!given) {
        const char **values = calloc(call->argv.count, sizeof(*values));
        if (!values)
            return out_of_memory(call);
        given = &call->given[call->given_count++];
        *given = (struct cli_given){.option = option, .values = values};
    }
    given->values[given->count++] = value;

    double bare_unit = strcmp(option->name, "bwlimit") == 0 ? 1024 : 1; /* as in rclone */
    if (option->kind == CLI_NUMBER && !parse_number(&given->number, value))
        return cli_usage_error(call, "--%s takes a whole number, not '%s'", option->name, value);
    if (option->kind == CLI_SIZE && !parse_size(&given->number, value, bare_unit))
        return cli_usage_error(call, "--%s takes a size such as 512K, 50M or 2G, not '%s'",
                               option->name, value);
    return CLI_EXIT_DONE;
}

/* The message leaves out any value, which may be a secret. */
static int unknown_option(cli_call *call, const char *word)
{
    ice_guess guess = {.typed = word + strspn(word, "-")};
    int len = (int)strcspn(word, "=");
    const cli_option *option;

    for (size_t i = 0; (option = cli_any_option_at(call->command, i)); i++)
        ice_guess_consider(&guess, option->name);
    if (guess.best)
        return cli_usage_error(call, "%s has no option %.*s; did you mean --%s?",
                               call->command->name, len, word, guess.best);
    return cli_usage_error(call, "%s has no option %.*s", call->command->name, len, word);
}

/* Reads the option at *index, and moves past its value. */
static int parse_option(cli_call *call, size_t *index)
{
    const char *word = call->argv.items[*index];
    const cli_option *option = cli_find_option(call->command, word);
    const char *equals = strchr(word, '=');

    if (!option)
        return unknown_option(call, word);
    if (option->kind == CLI_FLAG && equals)
        return cli_usage_error(call, "--%s takes no value", option->name);
    if (!cli_takes_next_word(option, word))
        return record(call, option, equals ? equals + 1 : "");
    ++*index;
    if (*index == call->argv.count || strncmp(call->argv.items[*index], "--", 2) == 0)
        return cli_usage_error(call, "--%s needs a value: --%s %s", option->name, option->name,
                               option->value);
    return record(call, option, call->argv.items[*index]);
}

static int check_arguments(cli_call *call)
{
    const cli_command *command = call->command;
    const char *syntax = command->arguments ? command->arguments : "";
    size_t index = 0;

    for (const char *word = syntax; *word; index++) {
        size_t len = strcspn(word, " ");
        if (index >= call->args.count && *word != '[')
            return cli_usage_error(call, "%.*s is missing: icetow %s %s", (int)strcspn(word, " ."),
                                   word, command->name, syntax);
        if (index < call->args.count && !*call->args.items[index])
            return cli_usage_error(call, "%.*s is empty", (int)len, word);
        word += len + (word[len] == ' ');
    }
    if (call->args.count > index && !strstr(syntax, "..."))
        return cli_usage_error(call,
                               "too many arguments: %s takes %s; quote a value that has spaces",
                               command->name, index ? syntax : "none");
    return CLI_EXIT_DONE;
}

static int check_options(cli_call *call)
{
    const cli_option *option;
    for (size_t i = 0; (option = cli_option_at(call->command, i)); i++) {
        if (option->required && !cli_flag(call, option->name))
            return cli_usage_error(call, "%s needs --%s %s", call->command->name, option->name,
                                   option->value);
    }
    if (!!call->at.snapshot + !!call->at.as_of + !!call->at.ref > 1)
        return cli_usage_error(call, "give only one of --snapshot, --as-of and --ref");
    int64_t version = cli_number(call, "format-version", 2);
    if (version < 1 || version > 3)
        return cli_usage_error(call, "--format-version takes 1, 2 or 3");
    int64_t jobs = cli_number(call, "jobs", 1);
    if (jobs < 1 || jobs > 1024)
        return cli_usage_error(call, "--jobs takes a number from 1 to 1024");
    if (cli_number(call, "memory", INT64_MAX) < (1 << 20))
        return cli_usage_error(call, "--memory takes 1M or more, with its unit: 512M, 4G");
    if (call->operation_id && !*call->operation_id)
        return cli_usage_error(call, "--operation-id is empty");
    return (call->command->groups & CLI_ROWS) ? cli_choose_output(NULL, call) : CLI_EXIT_DONE;
}

static void fill_groups(cli_call *call)
{
    unsigned groups = call->command->groups;
    if (groups & CLI_AT)
        call->at = (ice_at){.snapshot = cli_text(call, "snapshot"),
                            .as_of = cli_text(call, "as-of"),
                            .ref = cli_text(call, "ref")};
    if (groups & CLI_NEW)
        call->new_table =
            (ice_new_table){.partition_by = cli_text(call, "partition-by"),
                            .location = cli_text(call, "location"),
                            .format_version = (int)cli_number(call, "format-version", 0),
                            .properties = cli_list(call, "property")};
    call->operation_id = cli_text(call, "operation-id");
}

int cli_parse(cli_call *call, size_t name_index)
{
    const char **args = calloc(call->argv.count, sizeof(*args));
    bool options_ended = false;
    int code = CLI_EXIT_DONE;

    call->args = (ice_strings){args, 0};
    call->given_count = 0;
    call->given = calloc(call->argv.count, sizeof(*call->given));
    if (!args || !call->given)
        return out_of_memory(call);
    for (size_t i = 0; i < call->argv.count && code == CLI_EXIT_DONE; i++) {
        const char *word = call->argv.items[i];
        if (i == name_index)
            continue;
        if (options_ended || word[0] != '-' || !word[1])
            args[call->args.count++] = word;
        else if (strcmp(word, "--") == 0)
            options_ended = true;
        else
            code = parse_option(call, &i);
    }
    if (code != CLI_EXIT_DONE)
        return code;
    fill_groups(call);
    code = check_arguments(call);
    return code == CLI_EXIT_DONE ? check_options(call) : code;
}

void cli_call_clear(cli_call *call)
{
    for (size_t i = 0; i < call->given_count; i++)
        free((void *)call->given[i].values);
    free(call->given);
    free((void *)call->args.items);
}

ice_session_options cli_session_options(const cli_call *call)
{
    return (ice_session_options){
        .conf = cli_list(call, "conf"),
        .properties_file = cli_text(call, "properties-file"),
        .catalog = cli_text(call, "catalog"),
        .timezone = cli_text(call, "timezone"),
        .jobs = (int)cli_number(call, "jobs", 0),
        .memory = cli_number(call, "memory", 0),
        .bwlimit = cli_number(call, "bwlimit", 0),
    };
}
