/* Results and errors: what is printed, where, and the exit code. */
#include "cli/framework.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* The names are the "error" of JSON output, so they never change. */
static const struct {
    const char *name;
    enum cli_exit code;
} failures[] = {
    [ICE_OK] = {"failed", CLI_EXIT_FAILED},
    [ICE_INVALID] = {"invalid", CLI_EXIT_USAGE},
    [ICE_NOT_FOUND] = {"not_found", CLI_EXIT_NOT_FOUND},
    [ICE_NO_FILE] = {"no_file", CLI_EXIT_FAILED},
    [ICE_EXISTS] = {"exists", CLI_EXIT_FAILED},
    [ICE_DENIED] = {"denied", CLI_EXIT_FAILED},
    [ICE_IO] = {"io", CLI_EXIT_FAILED},
    [ICE_NO_MEMORY] = {"no_memory", CLI_EXIT_FAILED},
    [ICE_CORRUPT] = {"corrupt", CLI_EXIT_FAILED},
    [ICE_BAD_VALUE] = {"bad_value", CLI_EXIT_FAILED},
    [ICE_UNSUPPORTED] = {"unsupported", CLI_EXIT_FAILED},
    [ICE_REFUSED] = {"refused", CLI_EXIT_FAILED},
    [ICE_TOO_FEW_ROWS] = {"too_few_rows", CLI_EXIT_TOO_FEW_ROWS},
    [ICE_CONFLICT] = {"conflict", CLI_EXIT_CONFLICT},
    [ICE_UNKNOWN_OUTCOME] = {"unknown_outcome", CLI_EXIT_UNKNOWN_OUTCOME},
    [ICE_CANCELLED] = {"interrupted", CLI_EXIT_INTERRUPTED},
};

/* As after `| head`, which is no failure. */
static bool reader_left(void)
{
    struct pollfd out = {.fd = STDOUT_FILENO, .events = POLLOUT};
    return ferror(stdout) && poll(&out, 1, 0) == 1 && (out.revents & (POLLERR | POLLHUP));
}

int cli_finish_output(int code)
{
    if ((fflush(stdout) == 0 && !ferror(stdout)) || reader_left())
        return code;
    cli_say("writing to standard output: %s", strerror(errno));
    return code == CLI_EXIT_DONE ? CLI_EXIT_FAILED : code;
}

/* Errors */

static void print_json_member(const char *key, const char *text)
{
    char *quoted = ice_display_json(text);
    printf(", \"%s\": %s", key, quoted ? quoted : "null");
    free(quoted);
}

/* `rerun`, and `partial`, a report in JSON, may be NULL. */
static int print_error(const cli_call *call, const char *name, int code, const char *rerun,
                       const char *partial)
{
    cli_say("%s", call->error.message);
    if (rerun)
        fprintf(stderr, "To finish without applying anything twice, run: %s\n", rerun);
    if (call->json) {
        printf("{\"error\": \"%s\", \"exit_code\": %d", name, code);
        print_json_member("message", call->error.message);
        if (rerun)
            print_json_member("rerun", rerun);
        if (partial)
            printf(", \"result\": %.*s", (int)strcspn(partial, "\n"), partial);
        puts("}");
    }
    return code;
}

static int print_failure(cli_call *call, const char *rerun, const char *partial)
{
    ice_status status = call->error.status;
    /* Whatever an interruption broke, the interruption is the cause. */
    if (cli_interrupted() && status != ICE_UNKNOWN_OUTCOME)
        status = ICE_CANCELLED;
    return print_error(call, failures[status].name, (int)failures[status].code, rerun, partial);
}

int cli_fail(cli_call *call)
{
    return print_failure(call, NULL, NULL);
}

int cli_usage_error(cli_call *call, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(call->error.message, sizeof(call->error.message), format, args);
    va_end(args);
    print_error(call, "usage", CLI_EXIT_USAGE, NULL, NULL);
    if (call->command)
        fprintf(stderr, "See 'icetow %s --help'.\n", call->command->name);
    else
        fputs("See 'icetow --help'.\n", stderr);
    return CLI_EXIT_USAGE;
}

/* Commands that we print */

/* Owned words, with secrets masked. */
typedef struct words {
    char **items;
    size_t count;
    bool masked;
    bool failed;
} words;

static void add_copy(words *list, const char *word, char *(*copy)(const char *))
{
    char **items = reallocarray(list->items, list->count + 1, sizeof(*items));
    char *shown = items ? copy(word) : NULL;

    list->items = items ? items : list->items;
    list->failed |= !shown;
    if (shown) {
        list->masked |= strcmp(shown, word) != 0;
        list->items[list->count++] = shown;
    }
}

static void add_word(words *list, const char *word)
{
    add_copy(list, word, strdup);
}

static ice_strings strings_of(const words *list)
{
    return (ice_strings){(const char *const *)list->items, list->count};
}

static void clear_words(words *list)
{
    if (list->masked)
        cli_say("secrets are masked in the printed command; put them back before running it");
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
}

static void add_option(words *list, const char *spelling, ice_strings values)
{
    bool is_setting = strcmp(spelling, "--conf") == 0 || strcmp(spelling, "--property") == 0;
    for (size_t i = 0; i < values.count; i++) {
        add_word(list, spelling);
        add_copy(list, values.items[i], is_setting ? ice_display_setting : strdup);
    }
}

/* This command again, under the operation's id; NULL when memory runs out. */
static char *rerun_command(const cli_call *call, const char *operation_id)
{
    words list = {0};

    add_word(&list, "icetow");
    add_word(&list, call->command->name);
    for (size_t i = 0; i < call->given_count; i++) {
        const struct cli_given *given = &call->given[i];
        char spelling[64];
        snprintf(spelling, sizeof(spelling), "--%s", given->option->name);
        if (given->option->kind == CLI_FLAG)
            add_word(&list, spelling);
        else
            add_option(&list, spelling, (ice_strings){given->values, given->count});
    }
    if (!call->operation_id)
        add_option(&list, "--operation-id", (ice_strings){&operation_id, 1});
    for (size_t i = 0; i < call->args.count; i++) {
        if (call->args.items[i][0] == '-' && call->args.items[i][1]) {
            add_word(&list, "--");
            break;
        }
    }
    for (size_t i = 0; i < call->args.count; i++)
        add_word(&list, call->args.items[i]);
    char *command = list.failed ? NULL : ice_display_command(strings_of(&list));
    clear_words(&list);
    return command;
}

/* Reports */

/* NULL on failure, which is in `err`. */
static char *render(const cli_call *call, const ice_report *report, bool json, ice_error *err)
{
    words flags = {0};
    char *text = NULL;

    /* The undo command must reach the same catalog. */
    if (ice_report_undo(report).count) {
        add_option(&flags, "--conf", cli_list(call, "conf"));
        add_option(&flags, "--properties-file", cli_list(call, "properties-file"));
    }
    ice_report_style style = {.json = json, .undo_flags = strings_of(&flags)};
    if (flags.failed)
        *err = (ice_error){ICE_NO_MEMORY, "out of memory"};
    else if (ice_report_render(&text, report, &style, err) != ICE_OK)
        text = NULL;
    clear_words(&flags);
    return text;
}

static int show_report(cli_call *call, const ice_report *report)
{
    char *text = render(call, report, call->json, &call->error);
    if (!text)
        return cli_fail(call);
    fputs(text, stdout);
    free(text);
    return cli_finish_output(CLI_EXIT_DONE);
}

int cli_print_report(cli_call *call, ice_report *report)
{
    int code = show_report(call, report);
    if (code == CLI_EXIT_DONE && ice_report_found_problem(report))
        code = CLI_EXIT_FAILED;
    ice_report_free(report);
    return code;
}

/* Plans */

/* The plan goes to standard error, so that standard output holds only the result. */
static int confirm(cli_call *call, const ice_plan *plan)
{
    const char *refusal = "not confirmed, so nothing was changed; without a terminal, add --yes";
    char *text = render(call, ice_plan_report(plan), false, &call->error);

    if (!text)
        return cli_fail(call);
    fprintf(stderr, "%s\n", text);
    free(text);
    if (isatty(STDIN_FILENO) && isatty(STDERR_FILENO)) {
        if (cli_confirm("Go ahead?"))
            return CLI_EXIT_DONE;
        refusal = "not confirmed, so nothing was changed";
    }
    snprintf(call->error.message, sizeof(call->error.message), "%s", refusal);
    if (cli_interrupted())
        return cli_fail(call);
    return print_error(call, "not_confirmed", CLI_EXIT_USAGE, NULL, NULL);
}

static int report_failed_plan(cli_call *call, const ice_plan *plan, const ice_report *partial)
{
    const char *id = ice_plan_operation_id(plan);
    bool can_rerun =
        call->error.status == ICE_UNKNOWN_OUTCOME && id && (call->command->groups & CLI_OPERATION);
    char *rerun = can_rerun ? rerun_command(call, id) : NULL;
    ice_error ignored;
    char *text = partial ? render(call, partial, call->json, &ignored) : NULL;

    if (text && !call->json) {
        fputs(text, stdout);
        fflush(stdout);
    }
    int code = print_failure(call, rerun, text);
    free(text);
    free(rerun);
    return code;
}

static int apply(cli_call *call, ice_plan *plan)
{
    ice_report *result = NULL;
    int code = CLI_EXIT_DONE;

    if (ice_plan_apply(&result, plan, &call->error) != ICE_OK) {
        code = report_failed_plan(call, plan, result);
    } else {
        /* Failing to print is no reason to make a script repeat a commit. */
        if (show_report(call, result) != CLI_EXIT_DONE)
            cli_say("the change itself was made");
        if (ice_report_found_problem(result))
            code = CLI_EXIT_FAILED;
    }
    ice_report_free(result);
    return code;
}

int cli_run_plan(cli_call *call, ice_plan *plan)
{
    int code = CLI_EXIT_DONE;

    if (cli_flag(call, "dry-run")) {
        code = show_report(call, ice_plan_report(plan));
        if (ice_report_found_problem(ice_plan_report(plan)))
            code = CLI_EXIT_FAILED;
        if (!call->json)
            cli_say("this was a dry run, and nothing was changed");
    } else {
        if (ice_plan_needs_confirmation(plan) && !cli_flag(call, "yes"))
            code = confirm(call, plan);
        if (code == CLI_EXIT_DONE)
            code = apply(call, plan);
    }
    ice_plan_free(plan);
    return code;
}

/* Rows */

static bool find_format(ice_rows_format *out, const char *name)
{
    static const char *const names[] = {
        [ICE_ROWS_TABLE] = "table", [ICE_ROWS_CSV] = "csv",         [ICE_ROWS_JSONL] = "jsonl",
        [ICE_ROWS_JSON] = "json",   [ICE_ROWS_PARQUET] = "parquet",
    };
    for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
        if (strcasecmp(name, names[i]) == 0) {
            *out = (ice_rows_format)i;
            return true;
        }
    }
    return false;
}

int cli_choose_output(ice_rows_output *out, cli_call *call)
{
    const char *format = cli_text(call, "format");
    const char *path = cli_text(call, "output");
    const char *ending = path ? strrchr(path, '.') : NULL;
    ice_rows_output output = {.format = call->json ? ICE_ROWS_JSON : ICE_ROWS_TABLE};

    if (path && strcmp(path, "-") != 0)
        output.path = path;
    else
        output.stream = stdout;
    if (format && !find_format(&output.format, format))
        return cli_usage_error(call, "--format takes table, csv, jsonl, json or parquet, not '%s'",
                               format);
    if (output.path && !format && !(ending && find_format(&output.format, ending + 1)) &&
        !call->json)
        return cli_usage_error(call, "can't tell a format from the name %s; add --format", path);
    if (output.stream && call->json && output.format != ICE_ROWS_JSON &&
        output.format != ICE_ROWS_JSONL)
        return cli_usage_error(call, "give either --json or --format %s", format);
    if (output.stream && output.format == ICE_ROWS_PARQUET)
        return cli_usage_error(call, "Parquet is written only to a file; add -o FILE");
    if (out)
        *out = output;
    return CLI_EXIT_DONE;
}

static int write_rows(cli_call *call, ice_rows *rows, const ice_rows_output *output)
{
    int64_t count;

    if (output->stream && isatty(STDOUT_FILENO))
        cli_stop_progress();
    if (ice_rows_write(&count, rows, output, &call->error) != ICE_OK)
        return reader_left() ? CLI_EXIT_DONE : cli_fail(call);
    if (output->path && call->json) {
        printf("{\"rows\": %lld", (long long)count);
        print_json_member("output", output->path);
        puts("}");
    }
    return cli_finish_output(CLI_EXIT_DONE);
}

int cli_print_rows(cli_call *call, ice_rows *rows)
{
    ice_rows_output output = {0};
    int code = cli_choose_output(&output, call);

    if (code == CLI_EXIT_DONE)
        code = write_rows(call, rows, &output);
    ice_rows_free(rows);
    return code;
}
