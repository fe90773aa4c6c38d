#include "base/calendar.h"
#include "icetow/scan.h"
#include "ops/read/selection.h"
#include "ops/rows.h"

static ice_status count_groups(ice_source **out, ice_selection *selection, const char *by,
                               ice_error *err)
{
    ice_terms keys;

    ICE_CHECK(ice_selection_terms(&keys, selection, by, err));
    ICE_CHECK(ice_selection_plan(selection, err));
    ICE_CHECK(ice_selection_tally(out, selection, &keys, NULL, NULL, err));
    return ice_selection_sort_tally(out, selection, keys.count, err);
}

ice_status ice_count_by(ice_rows **out, ice_session *session, const ice_count_request *request,
                        const char *by, ice_error *err)
{
    ice_selection *selection = NULL;
    ice_source *counts = NULL;

    *out = NULL;
    ICE_CHECK(ice_selection_open(&selection, session, request->table, &request->at, request->where,
                                 ice_now_ms(), err));
    ice_status rc = count_groups(&counts, selection, by, err);
    if (rc == ICE_OK)
        return ice_selection_rows(out, selection, counts, err);
    ice_source_free(counts);
    ice_selection_free(selection);
    return rc;
}

ice_status ice_count(int64_t *out, ice_session *session, const ice_count_request *request,
                     ice_error *err)
{
    ice_rows *rows = NULL;
    ice_batch total = {0};
    ice_status rc;

    *out = 0;
    ICE_TRY(ice_count_by(&rows, session, request, NULL, err));
    ICE_TRY(ice_column_init(&total, rows->source->schema, err));
    ICE_TRY(ice_source_next(&total, rows->source, err));
    *out = ice_column_get(total.children, 0).integer;
done:
    ice_column_clear(&total);
    ice_rows_free(rows);
    return rc;
}
