/* Migrates a table, shows its progress, and stops cleanly on Ctrl-C.
 *
 *   cc migrate.c -o migrate $(pkg-config --cflags --libs icetow)
 *   ./migrate old.shop.orders new.shop.orders
 */
#include <icetow/icetow.h>

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_bool interrupted;

static void on_interrupt(int number)
{
    (void)number;
    interrupted = true;
}

static bool should_cancel(void *context)
{
    (void)context;
    return interrupted;
}

static void on_progress(void *context, const ice_progress *progress)
{
    fprintf(context, "%s: %" PRId64 " files, %s\n", progress->phase, progress->files_done,
            ice_display_size(progress->bytes_done).text);
}

static void on_warning(void *context, const char *message)
{
    fprintf(context, "warning: %s\n", message);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("Usage: migrate SOURCE TARGET\n", stderr);
        return 2;
    }
    signal(SIGINT, on_interrupt);

    ice_session_options settings = {
        .on_progress = on_progress,
        .on_warning = on_warning,
        .should_cancel = should_cancel,
        .context = stderr,
    };
    ice_migrate_options options = {.source = argv[1], .target = argv[2]};
    ice_session *session = NULL;
    ice_plan *plan = NULL;
    ice_report *result = NULL;
    ice_error err;

    ice_status status = ice_session_open(&session, &settings, &err);
    if (status == ICE_OK)
        status = ice_migrate_plan(&plan, session, &options, &err);
    if (status == ICE_OK)
        status = ice_plan_apply(&result, plan, &err);
    if (status == ICE_OK)
        printf("Files copied: %" PRId64 "\n", ice_report_get_int(result, "files_copied", 0));
    else
        fprintf(stderr, "migrate: %s\n", err.message);

    ice_report_free(result);
    ice_plan_free(plan);
    ice_session_free(session);
    return status == ICE_OK ? 0 : 1;
}
