/* Lets Python hand an Arrow stream to the C API. */
#include <stdio.h>

#include "icetow/icetow.h"

int load_stream(const char *table, struct ArrowArrayStream *stream)
{
    ice_session *session = NULL;
    ice_plan *plan = NULL;
    ice_report *report = NULL;
    ice_load_options options = {.table = table, .stream = stream};
    ice_error err;

    bool failed = ice_session_open(&session, NULL, &err) != ICE_OK ||
                  ice_load_plan(&plan, session, &options, &err) != ICE_OK ||
                  ice_plan_apply(&report, plan, &err) != ICE_OK;
    if (failed)
        fprintf(stderr, "%s\n", err.message);
    ice_report_free(report);
    ice_plan_free(plan);
    ice_session_free(session);
    return failed;
}
