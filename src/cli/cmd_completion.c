/* Shell completion. The scripts are thin: they hand the words so far to `icetow completion --`. */
#include "cli/framework.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CATALOG_SECONDS 3 /* a catalog that does not answer must not hang the shell */

static const char *const scripts[][2] = {
    {"bash", "_icetow() {\n"
             "    mapfile -t COMPREPLY < <(icetow completion -- \"${COMP_WORDS[@]:1:COMP_CWORD}\" "
             "2>/dev/null)\n"
             "    if [[ ${COMPREPLY[0]-} == *. ]]; then compopt -o nospace; fi\n"
             "}\n"
             "complete -o default -F _icetow icetow\n"},
    {"zsh", "#compdef icetow\n"
            "_icetow() {\n"
            "    local -a found\n"
            "    found=(${(f)\"$(icetow completion -- \"${(@)words[2,CURRENT]}\" 2>/dev/null)\"})\n"
            "    (($#found)) || { _files; return }\n"
            "    compadd -S '' -- ${(M)found:#*.}\n"
            "    compadd -- ${found:#*.}\n"
            "}\n"
            "if [[ $funcstack[1] == _icetow ]]; then _icetow; else compdef _icetow icetow; fi\n"},
    {"fish", "function __icetow_complete\n"
             "    set -l words (commandline -opc)\n"
             "    set -l current (commandline -ct)\n"
             "    set -l found (icetow completion -- $words[2..-1] \"$current\" 2>/dev/null)\n"
             "    string join \\n -- $found\n"
             "    set -q found[1]; or __fish_complete_path \"$current\"\n"
             "end\n"
             "complete -c icetow -f -a '(__icetow_complete)'\n"},
};

static void offer(const char *typed, const char *start, const char *name, const char *end)
{
    char *word;
    if (asprintf(&word, "%s%s%s", start, name, end) < 0)
        return;
    if (strncmp(word, typed, strlen(typed)) == 0)
        puts(word);
    free(word);
}

/* Offers what `parent` holds, or the catalogs, after `start`. Returns the listing, as CSV. */
static char *offer_children(ice_session *session, const char *parent, const char *start,
                            const char *typed)
{
    char *text = NULL;
    size_t len;
    ice_rows *rows = NULL;
    ice_rows_output output = {ICE_ROWS_CSV, .stream = open_memstream(&text, &len)};

    if (!output.stream)
        return NULL;
    bool listed = ice_list(&rows, session, parent, false, NULL) == ICE_OK &&
                  ice_rows_write(NULL, rows, &output, NULL) == ICE_OK;
    ice_rows_free(rows);
    if (fclose(output.stream) != 0 || !listed)
        return text;
    for (const char *line = strchr(text, '\n'); line; line = strchr(line + 1, '\n')) {
        char name[256];
        char kind[16];
        /* A name that needs quoting does not match, so the shell never sees one. */
        if (sscanf(line + 1, "%255[A-Za-z0-9_.-],%15[a-z]", name, kind) != 2)
            continue;
        const char *dot = strrchr(name, '.');
        offer(typed, start, dot ? dot + 1 : name, strcmp(kind, "table") == 0 ? "" : ".");
    }
    return text;
}

static void offer_names(ice_session *session, const char *typed)
{
    const char *dot = strrchr(typed, '.');
    char *start = strndup(typed, dot ? (size_t)(dot + 1 - typed) : 0);
    char *parent = dot ? strndup(typed, (size_t)(dot - typed)) : NULL;
    char default_catalog[256];

    alarm(CATALOG_SECONDS);
    char *listing = start ? offer_children(session, parent, start, typed) : NULL;
    fflush(stdout);
    if (!dot && listing && sscanf(listing, "%*s %255[^,]", default_catalog) == 1)
        free(offer_children(session, default_catalog, "", typed));
    free(listing);
    free(parent);
    free(start);
}

/* Whether the command's next argument, after `words`, may be a table or a part of its name. */
static bool expects_name(const cli_command *command, ice_strings words)
{
    static const char *const names[] = {"TABLE", "SRC", "DST", "A", "B", "CATALOG"};
    const char *syntax = command->arguments ? command->arguments : "";

    for (size_t i = 0; i < words.count; i++) {
        const cli_option *option = cli_find_option(command, words.items[i]);
        if (!option) {
            syntax += strcspn(syntax, " ");
            syntax += *syntax == ' ';
        } else if (cli_takes_next_word(option, words.items[i]) && ++i == words.count) {
            syntax = option->value;
        }
    }
    syntax += *syntax == '[';
    size_t len = strspn(syntax, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
    for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
        if (strlen(names[i]) == len && strncmp(syntax, names[i], len) == 0)
            return true;
    }
    return false;
}

int cli_complete(cli_call *call, ice_strings words)
{
    const char *typed = words.items[--words.count];
    size_t at = cli_find_name(words);
    const cli_command *command = at < words.count ? cli_find_command(words.items[at]) : NULL;
    const cli_option *option;

    if (typed[0] == '-') {
        for (size_t i = 0; (option = cli_any_option_at(command, i)); i++)
            offer(typed, "--", option->name, "");
    } else if (at == words.count || (at < words.count && strcmp(words.items[at], "help") == 0)) {
        for (size_t i = 0; (command = cli_command_at(i)); i++)
            offer(typed, "", command->name, "");
    } else if (command && !strchr(typed, '/') &&
               expects_name(command, (ice_strings){words.items + at + 1, words.count - at - 1})) {
        if (!cli_open_session(call, (ice_session_options){0}))
            return cli_fail(call);
        offer_names(call->session, typed);
        cli_close_session(call);
    }
    return cli_finish_output(CLI_EXIT_DONE);
}

static int run(cli_call *call)
{
    for (size_t i = 0; i < sizeof(scripts) / sizeof(scripts[0]); i++) {
        if (strcmp(call->args.items[0], scripts[i][0]) == 0) {
            fputs(scripts[i][1], stdout);
            return cli_finish_output(CLI_EXIT_DONE);
        }
    }
    return cli_usage_error(call, "there is completion for bash, zsh and fish");
}

const cli_command cli_completion_command = {
    .name = "completion",
    .arguments = "SHELL",
    .summary = "Print a script that completes commands, options and tables",
    .description = "SHELL is bash, zsh or fish.",
    .examples =
        (const cli_example[]){
            {"Add this to ~/.bashrc:", "source <(icetow completion bash)"},
            {"Or, for fish:", "icetow completion fish >~/.config/fish/completions/icetow.fish"},
            {0},
        },
    .run = run,
};
