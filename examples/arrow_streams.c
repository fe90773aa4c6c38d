/* A scan as an Arrow stream, and a load from one. query_with_duckdb.py calls these.
 *
 *   cc -shared -fPIC arrow_streams.c -o arrow_streams.so $(pkg-config --cflags --libs icetow)
 */
#include <icetow/icetow.h>

ice_status scan_to_stream(struct ArrowArrayStream *out, ice_session *session, const char *table,
                          ice_error *err)
{
    ice_scan_request request = {.table = table};
    ice_rows *rows;

    ice_status status = ice_scan(&rows, session, &request, err);
    return status == ICE_OK ? ice_rows_export_arrow(out, rows, err) : status;
}

/* Appends in one commit, creating the table if need be, and releases the stream. */
ice_status load_from_stream(ice_session *session, const char *table,
                            struct ArrowArrayStream *stream, ice_error *err)
{
    ice_load_options options = {.table = table, .stream = stream, .create = true};
    ice_plan *plan = NULL;
    ice_report *result = NULL;

    ice_status status = ice_load_plan(&plan, session, &options, err);
    if (status == ICE_OK)
        status = ice_plan_apply(&result, plan, err);
    ice_report_free(result);
    ice_plan_free(plan);
    stream->release(stream);
    return status;
}
