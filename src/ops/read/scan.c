#include "icetow/scan.h"

#include "base/calendar.h"
#include "ops/read/selection.h"

static ice_status open_source(ice_source **out, ice_selection *selection,
                              const ice_scan_request *request, ice_error *err)
{
    const ice_type *columns = NULL;
    ice_reader *reader = NULL;
    ice_terms terms;

    ICE_CHECK(ice_selection_terms(&terms, selection, request->columns, err));
    if (terms.count)
        ICE_CHECK_ALLOC(columns = ice_selection_columns(selection, &terms));
    ICE_CHECK(ice_selection_plan(selection, err));
    ice_read_options options = ice_selection_read_options(selection, columns);
    ICE_CHECK(ice_reader_new(&reader, &options, err));
    ICE_CHECK(ice_reader_source(out, reader, request->has_limit ? request->limit : ICE_NONE, err));
    return terms.count ? ice_terms_source(out, &terms, *out, err) : ICE_OK;
}

ice_status ice_scan(ice_rows **out, ice_session *session, const ice_scan_request *request,
                    ice_error *err)
{
    ice_selection *selection = NULL;
    ice_source *source = NULL;
    ice_status rc;

    *out = NULL;
    if (request->has_limit && request->limit < 0)
        ICE_FAIL(ICE_INVALID, "a limit cannot be negative");
    ICE_TRY(ice_selection_open(&selection, session, request->table, &request->at, request->where,
                               ice_now_ms(), err));
    ICE_TRY(open_source(&source, selection, request, err));
    rc = ice_selection_rows(out, selection, source, err);
    selection = NULL;
done:
    ice_selection_free(selection);
    return rc;
}
