#include "ops/read/history.h"

#include <inttypes.h>

#include "ops/read/align.h"
#include "ops/read/snapshot_sums.h"
#include "ops/session.h"

enum {
    DIFFERENCES_SHOWN = 40
};

typedef struct comparison {
    ice_table *tables[2];
    ice_snapshot_sums sums[2];
    ice_report *report;
    int64_t snapshots;
    int64_t current_rows[2];
    ice_arena arena;
} comparison;

static const ice_field *field_with_id(const ice_type *type, int32_t id)
{
    for (size_t i = 0; i < type->field_count; i++)
        if (type->fields[i].id == id)
            return &type->fields[i];
    return NULL;
}

/* Whether rows read in `wide` show all that they do in `narrow`; with `exactly`, and no more. */
static bool covers(const ice_type *wide, const ice_type *narrow, bool exactly)
{
    size_t shared = 0;

    if (!narrow->field_count)
        return exactly ? ice_type_equal(narrow, wide) : ice_type_promotes(narrow, wide);
    for (size_t i = 0; i < wide->field_count; i++) {
        const ice_field *field = &wide->fields[i], *old = field_with_id(narrow, field->id);
        if (old ? !covers(field->type, old->type, exactly) ||
                      (exactly && strcmp(field->name, old->name) != 0)
                : exactly || (field->required && !field->initial_default))
            return false;
        shared += old != NULL;
    }
    return wide->kind == narrow->kind && shared == narrow->field_count;
}

/* The newest schema that both sides have, and that covers the snapshot's own: so files are read
 * again only after a column was dropped. NULL if the sides disagree on the snapshot's own. */
static const ice_schema *choose_schema(const comparison *self, const ice_snapshot *snapshot)
{
    const ice_metadata *a = self->tables[0]->meta, *b = self->tables[1]->meta;
    const ice_schema *own = ice_metadata_schema(a, snapshot->schema_id), *chosen = NULL;

    own = own ? own : a->schema;
    for (size_t i = 0; i < a->schema_count; i++) {
        const ice_schema *schema = &a->schemas[i], *twin = ice_metadata_schema(b, schema->id);
        bool is_shared = twin && covers(twin->root, schema->root, true);
        if (schema == own && !is_shared)
            return NULL;
        if (is_shared && (schema == own || covers(schema->root, own->root, false)) &&
            (!chosen || schema->id > chosen->id))
            chosen = schema;
    }
    return chosen;
}

static void note_difference(comparison *self, int64_t id, const char *difference,
                            const ice_row_sum sums[2])
{
    ice_report *row = ice_report_row(self->report, "different_snapshots");
    ice_report_id(row, "snapshot_id", id);
    ice_report_count(row, "rows_a", sums ? sums[0].rows : ICE_NONE);
    ice_report_count(row, "rows_b", sums ? sums[1].rows : ICE_NONE);
    ice_report_text(row, "difference", difference);
}

static bool same_commit(const ice_snapshot *a, const ice_snapshot *b)
{
    return a->parent_id == b->parent_id && a->sequence_number == b->sequence_number &&
           a->timestamp_ms == b->timestamp_ms && a->schema_id == b->schema_id &&
           ice_text_equal(a->operation, b->operation);
}

static ice_status compare_snapshot(comparison *self, const ice_snapshot *ours, ice_error *err)
{
    const ice_snapshot *pair[2] = {ours, ice_metadata_snapshot(self->tables[1]->meta, ours->id)};
    const ice_schema *schema = pair[1] ? choose_schema(self, ours) : NULL;
    ice_row_sum sums[2];

    if (!schema) {
        note_difference(self, ours->id, pair[1] ? "schema" : "only in A", NULL);
        return ICE_OK;
    }
    for (int side = 0; side < 2; side++) {
        const ice_table *table = self->tables[side];
        ice_status rc = ice_snapshot_sum(&sums[side], &self->sums[side], pair[side],
                                         ice_metadata_schema(table->meta, schema->id)->root, err);
        if (rc != ICE_OK)
            ice_error_prefix(err, "snapshot %" PRId64 " of %s", ours->id, table->name);
        ICE_CHECK(rc);
        if (pair[side] == table->meta->current)
            self->current_rows[side] = sums[side].rows;
    }
    const char *difference = sums[0].rows != sums[1].rows     ? "count"
                             : sums[0].hash != sums[1].hash   ? "content"
                             : !same_commit(pair[0], pair[1]) ? "commit"
                                                              : NULL;
    if (difference)
        note_difference(self, ours->id, difference, sums);
    return ICE_OK;
}

static ice_status compare_snapshots(comparison *self, ice_error *err)
{
    const ice_metadata *a = self->tables[0]->meta, *b = self->tables[1]->meta;

    self->snapshots = (int64_t)a->snapshot_count;
    for (size_t i = 0; i < a->snapshot_count; i++) {
        ICE_CHECK(ice_runtime_check(self->tables[0]->runtime, err));
        ICE_CHECK(compare_snapshot(self, &a->snapshots[i], err));
    }
    for (size_t i = 0; i < b->snapshot_count; i++) {
        if (ice_metadata_snapshot(a, b->snapshots[i].id))
            continue;
        self->snapshots++;
        note_difference(self, b->snapshots[i].id, "only in B", NULL);
    }
    return ICE_OK;
}

static void compare_refs(comparison *self)
{
    for (int side = 0; side < 2; side++) {
        const ice_metadata *meta = self->tables[side]->meta;
        for (size_t i = 0; i < meta->ref_count; i++) {
            const char *name = meta->refs[i].name;
            const ice_ref *a = ice_metadata_ref(self->tables[0]->meta, name);
            const ice_ref *b = ice_metadata_ref(self->tables[1]->meta, name);
            if (a && b &&
                (side || (a->snapshot_id == b->snapshot_id && a->is_branch == b->is_branch)))
                continue;
            ice_report *row = ice_report_row(self->report, "different_refs");
            ice_report_text(row, "ref", name);
            ice_report_id(row, "snapshot_a", a ? a->snapshot_id : ICE_NONE);
            ice_report_id(row, "snapshot_b", b ? b->snapshot_id : ICE_NONE);
        }
    }
}

static void conclude(comparison *self)
{
    ice_report *report = self->report;
    const char *a = self->tables[0]->name, *b = self->tables[1]->name;
    int64_t different = (int64_t)ice_report_row_count(report, "different_snapshots");
    bool equal = !different && !ice_report_row_count(report, "different_refs") &&
                 !ice_report_row_count(report, "different_columns");

    ice_report_text(report, "a", a);
    ice_report_text(report, "b", b);
    ice_report_count(report, "rows_a", self->current_rows[0]);
    ice_report_count(report, "rows_b", self->current_rows[1]);
    ice_report_count(report, "snapshots", self->snapshots);
    ice_report_count(report, "files_read", self->sums[0].files_read + self->sums[1].files_read);
    ice_report_flag(report, "equal", equal);
    ice_report_hide(report, "equal");
    if (!equal)
        ice_report_set_problem(report);
    if (different)
        ice_report_set_summary(report, "%s and %s differ in %s of %s.", a, b,
                               ice_count_of(different, NULL).text,
                               ice_count_of(self->snapshots, "snapshot").text);
    else
        ice_report_set_summary(report, "%s and %s hold the same rows in %s%s.", a, b,
                               ice_count_of(self->snapshots, "snapshot").text,
                               equal ? "" : ", but differ in columns, branches or tags");
}

ice_status ice_verify_history(ice_report **out, ice_session *session,
                              const ice_verify_options *options, ice_error *err)
{
    ice_status rc;
    comparison self = {.report = ice_report_new()};
    const ice_type *schemas[2], *shapes[2];

    *out = NULL;
    if (options->where || options->by || options->at.snapshot || options->at.as_of ||
        options->at.ref)
        ICE_FAIL(ICE_INVALID, "--history compares all rows of all snapshots, so it takes no "
                              "--where, --by, --snapshot, --as-of or --ref");
    for (int side = 0; side < 2; side++) {
        ICE_TRY(ice_session_open_table(&self.tables[side], session, side ? options->b : options->a,
                                       ICE_TO_READ, err));
        ICE_TRY(ice_session_zone(&self.sums[side].zone, session, err));
        self.sums[side].table = self.tables[side];
        self.current_rows[side] = self.tables[side]->meta->current ? ICE_NONE : 0;
        schemas[side] = self.tables[side]->meta->schema->root;
    }
    ice_report_list(self.report, "different_columns", 0);
    ice_report_list(self.report, "different_refs", DIFFERENCES_SHOWN);
    ice_report_list(self.report, "different_snapshots", DIFFERENCES_SHOWN);
    ICE_TRY(ice_align_schemas(shapes, self.report, &self.arena, schemas, false, err));
    compare_refs(&self);
    ICE_TRY(compare_snapshots(&self, err));
    conclude(&self);
    ICE_TRY(ice_report_check(self.report, err));
    *out = self.report;
    self.report = NULL;
done:
    for (int side = 0; side < 2; side++) {
        ice_snapshot_sums_clear(&self.sums[side]);
        ice_table_free(self.tables[side]);
    }
    ice_report_free(self.report);
    ice_arena_clear(&self.arena);
    return rc;
}
