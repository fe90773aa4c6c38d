/* The interactive shell. libedit is loaded only here, so that no other start pays for it. */
#include "cli/sql_shell.h"

#include <ctype.h>
#include <dlfcn.h>
#include <editline/readline.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define HISTORY_LINES 1000
#define PASTE_MILLIS 100 /* lines that come sooner than this were pasted together */

/* All NULL without libedit; lines are then read as the terminal gives them. */
typedef struct editor {
    __typeof__(readline) *read_line;
    __typeof__(add_history) *add_history;
    __typeof__(write_history) *write_history;
    char *history_path;
} editor;

static void open_editor(editor *out)
{
    void *library = dlopen("libedit.so.2", RTLD_NOW); /* Debian's name */
    const char *home = getenv("HOME");

    library = library ? library : dlopen("libedit.so.0", RTLD_NOW);
    if (!library) {
        cli_say("libedit is not installed, so there is no history");
        return;
    }
    __typeof__(stifle_history) *limit = dlsym(library, "stifle_history");
    __typeof__(read_history) *load = dlsym(library, "read_history");
    editor found = {dlsym(library, "readline"), dlsym(library, "add_history"),
                    dlsym(library, "write_history"), NULL};
    if (!limit || !load || !found.read_line || !found.add_history || !found.write_history)
        return;
    *out = found;
    if (home && asprintf(&out->history_path, "%s/.icetow_sql_history", home) >= 0)
        load(out->history_path);
    else
        out->history_path = NULL;
    limit(HISTORY_LINES);
}

/* NULL at the end of input, or after Ctrl-C. */
static char *read_line(const editor *self, const char *prompt)
{
    char *line = NULL;
    size_t size = 0;

    if (self->read_line)
        return self->read_line(prompt);
    fputs(prompt, stderr);
    if (getline(&line, &size, stdin) < 0) {
        clearerr(stdin);
        free(line);
        return NULL;
    }
    line[strcspn(line, "\n")] = '\0';
    return line;
}

static void remember(const editor *self, const char *text)
{
    if (self->add_history)
        self->add_history(text);
    if (self->history_path)
        self->write_history(self->history_path);
}

static volatile sig_atomic_t line_cancelled;

static void cancel_line(int number)
{
    (void)number;
    line_cancelled = 1;
}

/* Reads up to a semicolon and, so that a pasted DELETE and INSERT stay together, whatever follows
 * at once. Returns "" after Ctrl-C, and NULL at the end of input. */
static char *read_script(const editor *self)
{
    struct sigaction action = {.sa_handler = cancel_line}, before;
    struct pollfd keyboard = {.fd = STDIN_FILENO, .events = POLLIN};
    char *script = NULL, *line;
    size_t len = 0;
    FILE *text = open_memstream(&script, &len);

    if (!text)
        return NULL;
    line_cancelled = 0;
    sigaction(SIGINT, &action, &before);
    while ((line = read_line(self, len ? "        > " : "icetow-sql> "))) {
        fprintf(text, "%s%s", len ? "\n" : "", line);
        free(line);
        if (fflush(text) == 0 && (len == 0 || poll(&keyboard, 1, PASTE_MILLIS) <= 0) &&
            ice_sql_is_complete(script, len))
            break;
    }
    sigaction(SIGINT, &before, NULL);
    bool whole = fclose(text) == 0 && !line_cancelled && (line || len);
    if (whole && (line || ice_sql_is_complete(script, len)))
        return script;
    free(script);
    fputc('\n', stderr);
    return line_cancelled ? strdup("") : NULL;
}

/* Cuts off a closing `exit;` or `quit;`. */
static bool take_exit(char *script)
{
    size_t end = strlen(script), len = strlen("exit");

    while (end > 0 && (script[end - 1] == ';' || isspace((unsigned char)script[end - 1])))
        end--;
    if (end < len || (strncasecmp(script + end - len, "exit", len) != 0 &&
                      strncasecmp(script + end - len, "quit", len) != 0))
        return false;
    size_t start = end - len;
    if ((start > 0 && !strchr("; \t\n", script[start - 1])) || !ice_sql_is_complete(script, start))
        return false;
    script[start] = '\0';
    return true;
}

int cli_sql_shell(cli_sql *self)
{
    editor keyboard = {0};
    int code = CLI_EXIT_DONE;
    bool ending = false;
    char *script;

    setvbuf(stdin, NULL, _IONBF, 0); /* or poll() would miss what stdio has read ahead */
    open_editor(&keyboard);
    while (!ending && (script = read_script(&keyboard))) {
        if (*script)
            remember(&keyboard, script);
        ending = take_exit(script);
        if (*script)
            code = cli_sql_run(self, script, strlen(script), NULL);
        free(script);
        if (!cli_interrupted())
            continue;
        /* A cancelled session stays so. */
        cli_close_session(&self->call);
        if (!cli_open_session(&self->call, self->options)) {
            cli_say("%s", self->call.error.message);
            ending = true;
        }
    }
    free(keyboard.history_path);
    return code;
}
