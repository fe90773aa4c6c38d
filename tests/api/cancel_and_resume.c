/* Cancels each operation later and later, all in one session, until it gets through. Prints how
 * often each was cancelled. Usage: cancel_and_resume SOURCE TARGET WHERE */
#include <icetow/icetow.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static const char *source, *target, *where;
static atomic_bool in_callback;
static long questions_left;

static bool should_cancel(void *context)
{
    (void)context;
    if (atomic_exchange(&in_callback, true))
        abort();
    bool now = --questions_left == 0;
    in_callback = false;
    return now;
}

static ice_status apply(ice_status planned, ice_plan *plan, ice_error *err)
{
    ice_report *result = NULL;
    ice_status rc = planned == ICE_OK ? ice_plan_apply(&result, plan, err) : planned;

    ice_report_free(result);
    ice_plan_free(plan);
    return rc;
}

static ice_status migrate(ice_session *session, ice_error *err)
{
    ice_migrate_options options = {.source = source, .target = target};
    ice_plan *plan;
    ice_status rc = ice_migrate_plan(&plan, session, &options, err);
    return apply(rc, plan, err);
}

static ice_status restore(ice_session *session, ice_error *err)
{
    ice_sync_options options = {
        .source = source, .target = target, .where = where, .operation_id = "once"};
    ice_plan *plan;
    ice_status rc = ice_restore_plan(&plan, session, &options, err);
    return apply(rc, plan, err);
}

static ice_status verify(ice_session *session, ice_error *err)
{
    ice_verify_options options = {.a = source, .b = target};
    ice_report *result;
    ice_status rc = ice_verify(&result, session, &options, err);

    if (rc == ICE_OK && ice_report_found_problem(result))
        abort();
    ice_report_free(result);
    return rc;
}

static void get_through(ice_session *session, ice_status (*operation)(ice_session *, ice_error *))
{
    bool in_doubt = false; /* a slow server may still be at work on an abandoned commit */
    ice_error err;

    for (long cancelled = 0, patience = 1;; cancelled++, patience += 1 + patience / 8) {
        questions_left = patience;
        ice_status rc = operation(session, &err);
        ice_session_resume(session);
        if (rc == ICE_OK) {
            printf("%ld\n", cancelled);
            return;
        }
        in_doubt |= rc == ICE_UNKNOWN_OUTCOME;
        bool stopped = questions_left <= 0 && (rc == ICE_CANCELLED || rc == ICE_UNKNOWN_OUTCOME);
        bool overtaken = in_doubt && (rc == ICE_CONFLICT || rc == ICE_EXISTS);
        if (!stopped && (!overtaken || cancelled > 200)) {
            fprintf(stderr, "cancelling at question %ld: %s\n", patience, err.message);
            exit(1);
        }
    }
}

int main(int argc, char **argv)
{
    ice_session_options options = {.should_cancel = should_cancel};
    ice_session *session;

    if (argc != 4 || ice_session_open(&session, &options, NULL) != ICE_OK)
        return 2;
    source = argv[1];
    target = argv[2];
    where = argv[3];
    get_through(session, migrate);
    get_through(session, restore);
    get_through(session, verify);
    ice_session_free(session);
    return 0;
}
