/* Standard error and the keyboard: messages, progress, questions and Ctrl-C. */
#include "cli/framework.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define QUIET_SECONDS 0.3 /* shorter phases draw nothing */
#define REDRAW_SECONDS 0.1

static ice_session *_Atomic running_session;
static atomic_bool interrupted;

/* Guarded by standard error's lock. */
static struct {
    bool enabled;
    bool on_screen;
    const char *phase; /* NULL between phases */
    double started;
    double drawn;
} meter;

static void erase_progress(void)
{
    if (meter.on_screen)
        fputs("\r\033[K", stderr);
    meter.on_screen = false;
}

void cli_stop_progress(void)
{
    flockfile(stderr);
    erase_progress();
    meter.enabled = false;
    funlockfile(stderr);
}

/* Only an indented line continues a message, so a name can't pass for a message of its own. */
static void print_lines(char *message)
{
    for (char *line = message, *end; line; line = end ? end + 1 : NULL) {
        end = strstr(line, "\n  ");
        if (end)
            *end = '\0';
        char *shown = ice_display_text(line);
        fprintf(stderr, "%s%s\n", line == message ? "icetow: " : "", shown ? shown : "...");
        free(shown);
    }
}

void cli_say(const char *format, ...)
{
    char *message;
    va_list args;

    va_start(args, format);
    if (vasprintf(&message, format, args) < 0)
        message = NULL;
    va_end(args);

    flockfile(stderr);
    erase_progress();
    if (message)
        print_lines(message);
    else
        fputs("icetow: out of memory\n", stderr);
    funlockfile(stderr);
    free(message);
}

double cli_now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* In a narrow window the least telling parts give way first. */
typedef enum detail {
    LEAST,
    WITH_PHASE,
    WITH_RATE,
    WITH_BYTES,
    WITH_FILES
} detail;

static void describe_progress(FILE *line, const ice_progress *progress, double elapsed,
                              detail level)
{
    bool by_bytes = progress->bytes_total > 0;
    double done = (double)(by_bytes ? progress->bytes_done : progress->files_done);
    double total = (double)(by_bytes ? progress->bytes_total : progress->files_total);

    if (level >= WITH_PHASE || total <= 0)
        fprintf(line, "%s%s", progress->phase, total > 0 ? " " : "");
    if (total > 0)
        fprintf(line, "%d%%", done < total ? (int)(100 * done / total) : 100);
    bool with_files = level >= (progress->bytes_done ? WITH_FILES : WITH_RATE);
    if (with_files && progress->files_total)
        fprintf(line, ", %" PRId64 "/%" PRId64 " files", progress->files_done,
                progress->files_total);
    else if (with_files && progress->files_done)
        fprintf(line, ", %" PRId64 " files", progress->files_done);
    if (level >= WITH_BYTES && progress->bytes_done) {
        fprintf(line, ", %s", ice_display_size(progress->bytes_done).text);
        if (by_bytes)
            fprintf(line, " of %s", ice_display_size(progress->bytes_total).text);
    }
    if (level >= WITH_RATE && progress->bytes_done)
        fprintf(line, ", %s/s",
                ice_display_size((int64_t)((double)progress->bytes_done / elapsed)).text);
    if (done > 0 && done < total) {
        int64_t left = (int64_t)(elapsed * (total - done) / done) + 1;
        if (left >= 3600)
            fprintf(line, ", %" PRId64 "h%02dm left", left / 3600, (int)(left / 60 % 60));
        else
            fprintf(line, ", %d:%02d left", (int)(left / 60), (int)(left % 60));
    }
}

static void draw_progress(const ice_progress *progress, double elapsed)
{
    char text[200] = "";
    struct winsize size = {0};
    /* A line that wrapped could not be erased. */
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;

    for (int level = WITH_FILES; level >= LEAST; level--) {
        FILE *line = fmemopen(text, sizeof(text) - 1, "w");
        if (!line)
            return;
        describe_progress(line, progress, elapsed, (detail)level);
        fclose(line);
        if (strlen(text) < (size_t)columns)
            break;
    }
    fprintf(stderr, "\r%.*s\033[K", columns - 1, text);
    meter.on_screen = true;
}

static void on_progress(void *context, const ice_progress *progress)
{
    double now = cli_now_seconds();

    (void)context;
    flockfile(stderr);
    if (meter.phase != progress->phase) {
        meter.phase = progress->phase;
        meter.started = now;
    }
    if (progress->finished) {
        erase_progress();
        meter.phase = NULL;
    } else if (meter.enabled && now - meter.started >= QUIET_SECONDS &&
               now - meter.drawn >= REDRAW_SECONDS) {
        draw_progress(progress, now - meter.started);
        meter.drawn = now;
    }
    funlockfile(stderr);
}

static void on_warning(void *context, const char *message)
{
    (void)context;
    cli_say("warning: %s", message);
}

static void on_signal(int number)
{
    ice_session *session = running_session;

    (void)number;
    interrupted = true;
    if (session)
        ice_session_cancel(session);
}

/* The first signal stops the work cleanly, and the second ends the process. One that the parent
 * ignored, as nohup does, stays ignored. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | (int)SA_RESETHAND};
    struct sigaction before;

    for (size_t i = 0; i < sizeof(numbers) / sizeof(numbers[0]); i++) {
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

bool cli_interrupted(void)
{
    return interrupted;
}

bool cli_open_session(cli_call *call, ice_session_options options)
{
    const char *terminal = getenv("TERM");

    meter.enabled = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    options.on_progress = meter.enabled ? on_progress : NULL;
    options.on_warning = on_warning;
    if (ice_session_open(&call->session, &options, &call->error) != ICE_OK)
        return false;
    interrupted = false;
    running_session = call->session;
    catch_signals();
    return true;
}

void cli_close_session(cli_call *call)
{
    running_session = NULL;
    ice_session_free(call->session);
    call->session = NULL;
}

bool cli_confirm(const char *question)
{
    struct pollfd keyboard = {.fd = STDIN_FILENO, .events = POLLIN};
    char line[256];
    char answer[8] = "";
    int ready = 0;

    fprintf(stderr, "%s [y/N] ", question);
    /* The signal may go to another thread, and then it does not end the wait. */
    while (!interrupted && (ready == 0 || (ready < 0 && errno == EINTR)))
        ready = poll(&keyboard, 1, 100);
    if (interrupted || !fgets(line, sizeof(line), stdin)) {
        fputc('\n', stderr);
        return false;
    }
    sscanf(line, " %7[^\r\n]", answer);
    return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}
