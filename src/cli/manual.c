/* The man page, from the same declarations as the help. */
#include "cli/framework.h"

/* Each line starts with a zero-width character, so that text is never taken for a request. */
static void put_text(FILE *out, const char *text)
{
    fputs("\\&", out);
    for (; *text; text++) {
        const char *escape = *text == '-'    ? "\\-"
                             : *text == '\\' ? "\\e"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                             : *text == '~'  ? "\\(ti"
                             : *text == '\n' ? "\n.br\n\\&"
                                             : NULL;
        if (escape)
            fputs(escape, out);
        else
            fputc(*text, out);
    }
}

static void put_line(FILE *out, const char *before, const char *text, const char *after)
{
    fputs(before, out);
    put_text(out, text);
    fputs(after, out);
}

static void put_option(FILE *out, const cli_option *option)
{
    fputs(".TP\n", out);
    if (option->letter)
        fprintf(out, "\\fB\\-%c\\fR, ", option->letter);
    put_line(out, "\\fB\\-\\-", option->name, "\\fR");
    if (option->value)
        put_line(out, " \\fI", option->value, option->kind == CLI_LIST ? "\\fR..." : "\\fR");
    put_line(out, "\n", option->help, option->required ? " (required)\n" : "\n");
}

static void put_command(FILE *out, const cli_command *command)
{
    const cli_option *option;

    put_line(out, ".SS icetow ", command->name, " ");
    put_line(out, "", command->arguments ? command->arguments : "", "\n");
    put_line(out, "", command->summary, ".\n");
    if (command->description)
        put_line(out, ".PP\n", command->description, "\n");
    for (size_t i = 0; (option = cli_option_at(command, i)); i++)
        put_option(out, option);
    for (const cli_example *example = command->examples; example && example->what; example++) {
        put_line(out, ".PP\n", example->what, "\n");
        put_line(out, ".IP\n.EX\n", example->command, "\n.EE\n");
    }
}

void cli_print_manual(FILE *out)
{
    const cli_command *command;

    fprintf(out, ".TH ICETOW 1 \"\" \"icetow %s\"\n", ice_version());
    fputs(".SH NAME\nicetow \\- " CLI_PURPOSE "\n"
          ".SH SYNOPSIS\n.B icetow\n.I COMMAND\n[\\fIARGUMENT\\fR...] [\\fIOPTION\\fR...]\n",
          out);
    put_line(out, ".SH DESCRIPTION\n", cli_naming_help, "\n.SH OPTIONS\n");
    for (const cli_option *option = cli_common_options; option->name; option++)
        put_option(out, option);
    fputs(".SH COMMANDS\n", out);
    for (size_t i = 0; (command = cli_command_at(i)); i++)
        put_command(out, command);
    put_line(out, ".SH EXIT STATUS\n", cli_exit_help, "\n");
}
