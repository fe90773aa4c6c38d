#include "cli/framework.h"

#include <string.h>

#define WIDTH 80
#define HELP_COLUMN 26

const char cli_naming_help[] =
    "A table is named catalog.namespace.table, or namespace.table in the default catalog. For "
    "reading, the path or URI of its folder or metadata.json will do. Catalogs come from --conf, "
    ".pyiceberg.yaml and Spark's and Hadoop's files; with none, tables are kept in a local one.";

const char cli_exit_help[] =
    "Exit codes: 0 done; 1 failed, or found a difference or damage; 2 wrong usage, or not "
    "confirmed; 3 the source has too few rows; 4 no such catalog, table or snapshot; 5 conflict; "
    "6 the commit's outcome is unknown; 130 interrupted.";

/* Continues a line that has reached `indent`, and ends it. */
static void print_wrapped(FILE *out, const char *text, int indent)
{
    int column = indent;

    while (*text) {
        int len = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + len > WIDTH)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        column += fprintf(out, "%s%.*s", column > indent ? " " : "", len, text);
        text += len;
        if (*text == '\n')
            column = fprintf(out, "\n%*s", indent, "") - 1;
        text += *text != '\0';
    }
    fputc('\n', out);
}

static void print_option(FILE *out, const cli_option *option)
{
    int column = fprintf(out, "  ");
    if (option->letter)
        column += fprintf(out, "-%c, ", option->letter);
    column += fprintf(out, "--%s", option->name);
    if (option->value)
        column += fprintf(out, " %s%s", option->value, option->kind == CLI_LIST ? "..." : "");
    if (column + 2 > HELP_COLUMN) {
        fputc('\n', out);
        column = 0;
    }
    fprintf(out, "%*s", HELP_COLUMN - column, "");
    print_wrapped(out, option->help, HELP_COLUMN);
}

static void print_synopsis(FILE *out, const cli_command *command)
{
    const cli_option *option;

    int column = fprintf(out, "Usage: icetow %s", command->name);
    if (command->arguments && *command->arguments)
        column += fprintf(out, " %s", command->arguments);
    for (size_t i = 0; (option = cli_option_at(command, i)); i++) {
        if (option->required)
            column += fprintf(out, " --%s %s", option->name, option->value);
    }
    if (column + (int)strlen(" [OPTION...]") > WIDTH)
        fputs("\n      ", out);
    fputs(" [OPTION...]\n", out);
}

void cli_print_help(FILE *out, const cli_command *command)
{
    const cli_option *option;

    print_synopsis(out, command);
    fprintf(out, "\n%s.\n", command->summary);
    if (command->description) {
        fputc('\n', out);
        print_wrapped(out, command->description, 0);
    }
    for (size_t i = 0; (option = cli_option_at(command, i)); i++) {
        fputs(i ? "" : "\nOptions:\n", out);
        print_option(out, option);
    }
    if (!command->run_raw) {
        fputs("\nOptions of every command:\n", out);
        for (option = cli_common_options; option->name; option++)
            print_option(out, option);
    }
    for (const cli_example *example = command->examples; example && example->what; example++) {
        fputs(example == command->examples ? "\nExamples:\n  " : "\n  ", out);
        print_wrapped(out, example->what, 2);
        fprintf(out, "    %s\n", example->command);
    }
}

void cli_print_overview(FILE *out)
{
    fputs("Usage: icetow COMMAND [ARGUMENT...] [OPTION...]\n\n" CLI_PURPOSE ".\n", out);
    for (const cli_section *section = cli_sections; section->title; section++) {
        fprintf(out, "\n%s:\n", section->title);
        for (size_t i = 0; i < section->count; i++) {
            const cli_command *command = section->commands[i];
            print_wrapped(out, command->summary, fprintf(out, "  %-14s", command->name));
        }
    }
    fputc('\n', out);
    print_wrapped(out, cli_naming_help, 0);
    fputc('\n', out);
    print_wrapped(out, cli_exit_help, 0);
    fputs("\nTry it:\n"
          "  icetow load db.events events.csv --create\n"
          "  icetow scan db.events --limit 10\n\n"
          "'icetow COMMAND --help' shows a command's options, with examples.\n",
          out);
}
