#include "base/calendar.h"
#include "column/row_source.h"
#include "icetow/scan.h"
#include "ops/read/selection.h"
#include "ops/rows.h"

typedef struct count_rows {
    ice_row_source rows;
    ice_selection *selection;
    ice_tally tally;
    const uint32_t *order;
} count_rows;

static ice_status count_groups(count_rows *out, ice_session *session,
                               const ice_count_request *request, const char *by, ice_error *err)
{
    ice_terms keys;

    ICE_CHECK(ice_selection_open(&out->selection, session, request->table, &request->at,
                                 request->where, ice_now_ms(), err));
    ICE_CHECK(ice_selection_terms(&keys, out->selection, by, err));
    ICE_CHECK(ice_selection_plan(out->selection, err));
    return ice_selection_tally(&out->tally, out->selection, &keys, NULL, NULL, err);
}

/* Without keys, no rows are a count of 0 and not an empty list. */
static int64_t rows_in_group(const ice_tally *tally, uint32_t group)
{
    return tally->totals.count ? tally->totals.items[group].rows : 0;
}

static void clear_counts(ice_row_source *rows)
{
    count_rows *self = (count_rows *)rows;

    ice_tally_clear(&self->tally);
    ice_selection_free(self->selection);
}

ice_status ice_count(int64_t *out, ice_session *session, const ice_count_request *request,
                     ice_error *err)
{
    count_rows counts = {0};
    ice_status rc = count_groups(&counts, session, request, NULL, err);

    *out = rc == ICE_OK ? rows_in_group(&counts.tally, 0) : 0;
    clear_counts(&counts.rows);
    return rc;
}

static void put_count(ice_row *row, const ice_row_source *rows, size_t index)
{
    const count_rows *self = (const count_rows *)rows;
    const ice_batch *keys = ice_groups_keys(self->tally.groups);
    uint32_t group = keys->length ? self->order[index] : 0;

    for (size_t i = 0; i < keys->type->field_count; i++) {
        ice_value value = ice_column_get(&keys->children[i], group);
        ice_row_put(row, &value);
    }
    ice_row_put_int(row, rows_in_group(&self->tally, group));
}

static ice_status list_counts(count_rows *self, ice_error *err)
{
    ice_arena *arena = &self->rows.arena;
    const ice_type *keys = ice_groups_keys(self->tally.groups)->type;
    size_t width = keys->field_count;
    ice_field *fields = ICE_ARENA_NEW(arena, ice_field, width + 1);
    const char *name = "count";

    ICE_CHECK_ALLOC(fields);
    for (size_t i = 0; i < width; i++)
        fields[i] = keys->fields[i];
    while (ice_type_find_name(keys, name))
        ICE_CHECK_ALLOC(name = ice_arena_printf(arena, "%s_", name));
    fields[width] =
        (ice_field){(int32_t)width + 1, name, ice_type_of(ICE_TYPE_LONG), .required = true};
    ICE_CHECK_ALLOC(self->rows.source.schema =
                        ice_type_nested(arena, ICE_TYPE_STRUCT, fields, width + 1));
    ICE_CHECK_ALLOC(self->order = ice_tally_sorted(arena, &self->tally));
    self->rows.count = width ? self->tally.totals.count : 1;
    self->rows.put = put_count;
    return ICE_OK;
}

ice_status ice_count_by(ice_rows **out, ice_session *session, const ice_count_request *request,
                        const char *by, ice_error *err)
{
    count_rows *self = ice_row_source_new(sizeof(*self));

    *out = NULL;
    ICE_CHECK_ALLOC(self);
    self->rows.clear = clear_counts;
    ice_status rc = count_groups(self, session, request, by, err);
    if (rc == ICE_OK)
        rc = list_counts(self, err);
    if (rc == ICE_OK)
        return ice_rows_new(out, session, &self->rows.source, err);
    ice_source_free(&self->rows.source);
    return rc;
}
