#include "cli/framework.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static bool has_word(ice_strings words, const char *word)
{
    for (size_t i = 0; i < words.count && strcmp(words.items[i], "--") != 0; i++) {
        if (strcmp(words.items[i], word) == 0)
            return true;
    }
    return false;
}

static bool wants_help(ice_strings words)
{
    return has_word(words, "--help") || has_word(words, "-h");
}

static int unknown_command(cli_call *call, const char *name)
{
    const char *guess = cli_suggest_command(name);
    int len = (int)strcspn(name, "=");

    if (name[0] == '-' && call->argv.count == 1)
        return cli_usage_error(call, "%.*s is no command; --version and --help work without one",
                               len, name);
    if (name[0] == '-')
        return cli_usage_error(call, "the command's name must come before %.*s", len, name);
    if (guess)
        return cli_usage_error(call, "there is no command '%.*s'; did you mean '%s'?", len, name,
                               guess);
    return cli_usage_error(call, "there is no command '%.*s'", len, name);
}

/* The overview if `name` is NULL. */
static int show_help(cli_call *call, const char *name)
{
    const cli_command *command = name ? cli_find_command(name) : NULL;

    if (command)
        cli_print_help(stdout, command);
    else if (name && strcmp(name, "--man") == 0)
        cli_print_manual(stdout);
    else if (name)
        return unknown_command(call, name);
    else
        cli_print_overview(stdout);
    return cli_finish_output(CLI_EXIT_DONE);
}

static int run_parsed(cli_call *call)
{
    if (!cli_open_session(call, cli_session_options(call)))
        return cli_fail(call);
    int code = call->command->run(call);
    cli_close_session(call);
    return code;
}

static int dispatch(cli_call *call, char **argv)
{
    ice_strings words = call->argv;
    size_t at = cli_find_name(words);

    if (at >= words.count) {
        if (wants_help(words))
            return show_help(call, NULL);
        cli_print_overview(stderr);
        return CLI_EXIT_USAGE;
    }
    const char *name = words.items[at];
    if (strcmp(name, "--version") == 0 || strcmp(name, "version") == 0) {
        printf("icetow %s\n", ice_version());
        return cli_finish_output(CLI_EXIT_DONE);
    }
    if (strcmp(name, "help") == 0)
        return show_help(call, at + 1 < words.count ? words.items[at + 1] : NULL);
    if (strcmp(name, "completion") == 0 && at + 2 < words.count &&
        strcmp(words.items[at + 1], "--") == 0)
        return cli_complete(call, (ice_strings){words.items + at + 2, words.count - at - 2});
    call->command = cli_find_command(name);
    if (!call->command)
        return unknown_command(call, name);
    if (wants_help(words))
        return show_help(call, name);
    if (call->command->run_raw) {
        if (at > 0)
            return cli_usage_error(call, "%s takes its options after its name", name);
        return call->command->run_raw((int)words.count, argv + 1);
    }
    int code = cli_parse(call, at);
    return code == CLI_EXIT_DONE ? run_parsed(call) : code;
}

/* If a standard stream were closed, a table's file could take its number and get our messages. */
static bool fill_standard_streams(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc < 1 || !fill_standard_streams())
        return CLI_EXIT_FAILED;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    /* icetow-sql, or a link that stands in for spark-sql. */
    const cli_command *sql = cli_find_command("sql");
    if (sql && strstr(program_invocation_short_name, "sql"))
        return sql->run_raw(argc, argv);

    cli_call call = {.argv = {(const char *const *)argv + 1, (size_t)argc - 1}};
    call.json = has_word(call.argv, "--json");
    int code = dispatch(&call, argv);
    cli_call_clear(&call);
    return code;
}
