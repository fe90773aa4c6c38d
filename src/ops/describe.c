#include "ops/describe.h"

#include "expr/ddl.h"
#include "icetow/inspect.h"
#include "ops/session.h"

int64_t ice_snapshot_claim(const ice_snapshot *snapshot, const char *key)
{
    const char *text = snapshot ? ice_json_string(snapshot->summary, key) : NULL;
    int64_t count;
    return text && ice_text_to_int(&count, text) && count >= 0 ? count : ICE_NONE;
}

/* As Spark's DDL spells it, after a comma if `out` has one already. */
static void put_term(ice_buf *out, const ice_metadata *meta, int32_t source_id,
                     ice_transform transform)
{
    ice_buf_puts(out, out->len ? ", " : "");
    ice_format_transform(out, transform, meta->schema->root, source_id);
}

/* Reports the text, or nothing if it is empty, and empties it. */
static void report_buffer(ice_report *report, const char *key, ice_buf *text)
{
    ice_report_text(report, key, text->len ? ice_buf_text(text) : NULL);
    text->len = 0;
}

ice_status ice_report_layout(ice_report *report, const ice_metadata *meta, const ice_schema *schema,
                             ice_error *err)
{
    ice_buf text = {0};

    ice_report_text(report, "location", meta->location);
    ice_report_count(report, "format_version", meta->format_version);
    for (size_t i = 0; i < meta->spec->field_count; i++) {
        const ice_partition_field *field = &meta->spec->fields[i];
        if (field->transform.kind != ICE_TRANSFORM_VOID)
            put_term(&text, meta, field->source_id, field->transform);
    }
    report_buffer(report, "partitioned_by", &text);
    for (size_t i = 0; meta->sort_order && i < meta->sort_order->field_count; i++) {
        const ice_sort_field *field = &meta->sort_order->fields[i];
        put_term(&text, meta, field->source_id, field->transform);
        ice_buf_puts(&text, field->descending ? " DESC" : "");
        if (field->nulls_first == field->descending)
            ice_buf_puts(&text, field->nulls_first ? " NULLS FIRST" : " NULLS LAST");
    }
    report_buffer(report, "sorted_by", &text);

    ice_report_list(report, "columns", 0);
    for (size_t i = 0; i < schema->root->field_count; i++) {
        const ice_field *column = &schema->root->fields[i];
        ice_report *row = ice_report_row(report, "columns");
        ice_report_count(row, "id", column->id);
        ice_report_text(row, "name", column->name);
        ice_type_format(&text, column->type);
        report_buffer(row, "type", &text);
        ice_report_flag(row, "required", column->required);
        ice_report_text(row, "comment", column->doc);
    }
    ice_status rc = ice_buf_check(&text, err);
    ice_buf_clear(&text);
    return rc == ICE_OK ? ice_report_check(report, err) : rc;
}

void ice_report_commit(ice_report *report, const char *key, const ice_snapshot *snapshot)
{
    ice_report *row = ice_report_row(report, key);
    ice_report_id(row, "snapshot_id", snapshot->id);
    ice_report_time(row, "committed_at", snapshot->timestamp_ms);
    ice_report_text(row, "operation", snapshot->operation);
}

void ice_report_snapshot(ice_report *report, const ice_snapshot *snapshot)
{
    ice_report_id(report, "snapshot_id", snapshot ? snapshot->id : ICE_NONE);
    ice_report_time(report, "committed_at", snapshot ? snapshot->timestamp_ms : ICE_NONE);
    ice_report_count(report, "rows", snapshot ? ice_snapshot_claim(snapshot, "total-records") : 0);
    ice_report_count(report, "data_files",
                     snapshot ? ice_snapshot_claim(snapshot, "total-data-files") : 0);
    ice_report_count(report, "delete_files",
                     snapshot ? ice_snapshot_claim(snapshot, "total-delete-files") : 0);
    ice_report_bytes(report, "bytes",
                     snapshot ? ice_snapshot_claim(snapshot, "total-files-size") : 0);
    if (ice_snapshot_claim(snapshot, "total-delete-files") > 0)
        ice_report_note(report, "The rows include those that delete files hide; 'icetow count' "
                                "gives the exact number.");
    else
        ice_report_hide(report, "delete_files");
}

static void report_refs(ice_report *report, const ice_metadata *meta)
{
    ice_report_list(report, "refs", 20);
    for (size_t i = 0; i < meta->ref_count; i++) {
        ice_report *row = ice_report_row(report, "refs");
        ice_report_text(row, "name", meta->refs[i].name);
        ice_report_text(row, "type", meta->refs[i].is_branch ? "branch" : "tag");
        ice_report_id(row, "snapshot_id", meta->refs[i].snapshot_id);
    }
}

static ice_status report_properties(ice_report *report, ice_table *table, ice_error *err)
{
    ice_report_list(report, "properties", 0);
    ICE_JSON_EACH(property, table->meta->properties) {
        const char *text = property.value ? json_object_get_string(property.value) : "";
        const char *shown = text ? ice_config_redact(&table->arena, property.key, text) : NULL;
        ICE_CHECK_ALLOC(shown);
        ice_report *row = ice_report_row(report, "properties");
        ice_report_text(row, "key", property.key);
        ice_report_text(row, "value", shown);
    }
    return ICE_OK;
}

ice_status ice_describe(ice_report **out, ice_session *session, const ice_inspect_options *options,
                        ice_error *err)
{
    ice_report *report = ice_report_new();
    ice_table *table = NULL;
    const ice_snapshot *snapshot;
    const ice_schema *schema;
    ice_status rc;

    *out = NULL;
    ICE_TRY(ice_session_open_table(&table, session, options->table, ICE_TO_READ, err));
    ICE_TRY(ice_session_find_snapshot(&snapshot, &schema, session, table, &options->at, err));

    ice_report_set_summary(report, "%s", table->name);
    ice_report_text(report, "table", table->name);
    ice_report_hide(report, "table");
    ICE_TRY(ice_report_layout(report, table->meta, schema, err));
    ice_report_text(report, "found_at", table->found_at);
    ice_report_text(report, "metadata_file", table->state.metadata_location);
    ice_report_text(report, "uuid", table->meta->uuid);
    ice_report_count(report, "snapshots", (int64_t)table->meta->snapshot_count);
    ice_report_snapshot(report, snapshot);
    report_refs(report, table->meta);
    ICE_TRY(report_properties(report, table, err));
    ICE_TRY(ice_report_check(report, err));
    *out = report;
    report = NULL;
done:
    ice_report_free(report);
    ice_table_free(table);
    return rc;
}
