/* Checking what the current snapshot's manifests say: for contradictions, which are damage, and
 * for what only strict readers refuse or what slows all readers, which is advice. */
#include <math.h>
#include <stdio.h>

#include "column/text.h"
#include "ops/check/audit.h"
#include "ops/describe.h"
#include "table/deletes.h"

#define DEFAULT_TARGET_BYTES (INT64_C(512) << 20)

enum {
    FILES_WORTH_COMPACTING = 5, /* in one partition, as for Spark */
    MANIFESTS_WORTH_MERGING = 100,
    SMALL_MANIFEST_BYTES = 1 << 20,
};

typedef struct entry_pass {
    ice_audit *audit;
    ice_manifest_list list;
    int64_t small_bytes;
    pthread_mutex_t lock; /* guards the rest */
    ice_map live;         /* files by their key, and vectors by their data file too */
    ice_map small_files;  /* counts, by partition */
    ice_buf key;
    int64_t data_files, delete_files, rows;
    int64_t bare_manifests, files_with_bad_bounds;
    bool is_partial;
} entry_pass;

typedef struct manifest_visit {
    entry_pass *pass;
    const ice_manifest_file *row;
    bool has_entry;
    bool is_bare;
    bool misleads;
} manifest_visit;

static bool is_within(const ice_partition_summary *summary, const ice_type *type,
                      const ice_value *value)
{
    ice_value lower, upper;

    if (value->is_null)
        return summary->contains_null;
    if (ice_type_is_floating(type) && isnan(value->real))
        return summary->contains_nan != 0;
    /* Java takes a field without bounds to hold only nulls. */
    if (!summary->lower.data || !summary->upper.data)
        return false;
    if (!ice_value_decode(&lower, type, summary->lower) ||
        !ice_value_decode(&upper, type, summary->upper))
        return true;
    if (ice_type_is_floating(type))
        return !(value->real < lower.real || value->real > upper.real);
    /* Java orders UUIDs by signed halves. */
    return type->kind == ICE_TYPE_UUID || (ice_value_compare(type, &lower, value) <= 0 &&
                                           ice_value_compare(type, value, &upper) <= 0);
}

static bool summaries_cover(const ice_manifest_file *row, const ice_data_file *file)
{
    const ice_spec *spec = file->spec;
    for (size_t i = 0; row->summary_count == spec->field_count && i < spec->field_count; i++)
        if (spec->fields[i].type->kind != ICE_TYPE_UNKNOWN &&
            spec->fields[i].transform.kind < ICE_TRANSFORM_VOID &&
            !is_within(&row->summaries[i], spec->fields[i].type, &file->partition[i]))
            return false;
    return true;
}

static bool has_broken_text_bound(const ice_metadata *meta, const ice_data_file *file)
{
    for (size_t i = 0; i < file->metric_count; i++) {
        const ice_column_metrics *column = &file->metrics[i];
        if (ice_utf8_valid_prefix(column->lower) == column->lower.len &&
            ice_utf8_valid_prefix(column->upper) == column->upper.len)
            continue;
        const ice_field *field = ice_metadata_field(meta, column->id);
        if (field && field->type->kind == ICE_TYPE_STRING)
            return true;
    }
    return false;
}

static ice_status decode_vector(ice_audit *audit, const ice_data_file *vector, ice_error *err)
{
    ice_data_file data = ice_data_file_blank();
    ice_file_task task = {&data, &vector, .delete_count = 1};
    ice_file_deletes loaded = {0};
    ice_deletes *deletes = NULL;
    ice_error failure;

    data.path = vector->referenced_data_file ? vector->referenced_data_file : "";
    ice_status rc = ice_deletes_new(&deletes, &audit->opener, &task, 1,
                                    audit->table->meta->schema->root, &failure);
    if (rc == ICE_OK)
        rc = ice_file_deletes_load(&loaded, deletes, &task, &failure);
    ice_file_deletes_clear(&loaded);
    ice_deletes_free(deletes);
    return ice_audit_failure(audit, vector->path, rc, &failure, err);
}

/* Adds one to the count under `pass->key`, and gives the result; 0 when memory runs out. */
static int64_t count_key(entry_pass *pass, ice_map *counts)
{
    ice_map_entry *entry =
        pass->key.failed ? NULL : ice_map_insert(counts, ice_buf_slice(&pass->key), NULL);
    pass->key.len = 0;
    return entry ? ++entry->number : 0;
}

static ice_status tally(entry_pass *pass, const ice_data_file *file, ice_error *err)
{
    bool is_vector = file->format == ICE_FORMAT_PUFFIN && file->referenced_data_file;

    if (is_vector)
        ice_buf_printf(&pass->key, "\n%s", file->referenced_data_file);
    else
        ice_data_file_key(&pass->key, file);
    int64_t times = count_key(pass, &pass->live);
    ICE_CHECK_ALLOC(times);
    if (times > 1)
        ICE_CHECK(ice_audit_damage(pass->audit, file->path, "listed twice",
                                   is_vector ? "one data file has two deletion vectors" : NULL,
                                   err));
    if (file->content != ICE_CONTENT_DATA) {
        pass->delete_files++;
        return ICE_OK;
    }
    pass->data_files++;
    pass->rows += ICE_MIN(ICE_MAX(file->record_count, 0), INT64_MAX - pass->rows);
    if (file->file_size < pass->small_bytes) {
        ice_partition_key(&pass->key, file->spec, file->partition);
        ICE_CHECK_ALLOC(count_key(pass, &pass->small_files));
    }
    return ICE_OK;
}

static ice_status visit_entry(void *context, ice_entry *entry, const ice_manifest_reader *reader,
                              ice_error *err)
{
    manifest_visit *visit = context;
    entry_pass *pass = visit->pass;
    const ice_data_file *file = &entry->file;

    if (!visit->has_entry) {
        const char *schema = ice_manifest_reader_header(reader, "schema");
        visit->is_bare = !schema || !strstr(schema, "\"struct\"") ||
                         !ice_manifest_reader_header(reader, "partition-spec");
        visit->has_entry = true;
    }
    if (entry->status == ICE_ENTRY_DELETED)
        return ICE_OK;
    visit->misleads |= !summaries_cover(visit->row, file);
    if (pass->audit->deep && file->format == ICE_FORMAT_PUFFIN)
        ICE_CHECK(decode_vector(pass->audit, file, err));
    bool bad_bounds = has_broken_text_bound(pass->audit->table->meta, file);

    pthread_mutex_lock(&pass->lock);
    pass->files_with_bad_bounds += bad_bounds;
    ice_status rc = tally(pass, file, err);
    pthread_mutex_unlock(&pass->lock);
    return rc;
}

static ice_status check_manifest(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    entry_pass *pass = context;
    manifest_visit visit = {pass, .row = &pass->list.manifests.items[index]};
    ice_error failure;
    ice_status rc = ice_table_read_manifest(pass->audit->table, visit.row, ICE_READ_METRICS,
                                            visit_entry, &visit, &failure);

    pthread_mutex_lock(&pass->lock);
    pass->bare_manifests += visit.is_bare;
    pass->is_partial |= rc != ICE_OK;
    pthread_mutex_unlock(&pass->lock);
    ICE_CHECK(ice_audit_failure(pass->audit, visit.row->path, rc, &failure, err));
    if (!visit.misleads)
        return ICE_OK;
    return ice_audit_damage(pass->audit, visit.row->path, "wrong bounds",
                            "its partition bounds leave out its own files, so filters miss rows",
                            err);
}

static void advise_on_strict_readers(ice_report *report, const entry_pass *pass)
{
    const ice_snapshot *snapshot = pass->audit->table->meta->current;
    int64_t rows = ice_snapshot_claim(snapshot, "total-records");
    int64_t files = ice_snapshot_claim(snapshot, "total-data-files");

    if (!snapshot->operation || rows == ICE_NONE)
        ice_report_note(report,
                        "The current snapshot's summary has no %s, and some engines refuse that.",
                        snapshot->operation ? "total-records" : "operation");
    if ((rows != ICE_NONE && rows != pass->rows) ||
        (files != ICE_NONE && files != pass->data_files))
        ice_report_note(report,
                        "The current snapshot's summary differs from its manifests, which list %s "
                        "in %s. Engines that count by the summary will be wrong.",
                        ice_count_of(pass->rows, "row").text,
                        ice_count_of(pass->data_files, "data file").text);
    if (pass->bare_manifests)
        ice_report_note(report,
                        "The table's schema or partition spec is missing from the header of %s, "
                        "and some of Java's readers refuse that.",
                        ice_count_of(pass->bare_manifests, "manifest").text);
    if (pass->files_with_bad_bounds)
        ice_report_note(report,
                        "The string bounds of %s are not UTF-8, and Trino and Athena may refuse "
                        "that.",
                        ice_count_of(pass->files_with_bad_bounds, "file").text);
}

static void advise_on_compacting(ice_report *report, const entry_pass *pass)
{
    int64_t small_files = 0, small_manifests = 0;
    char reason[192];

    for (size_t i = 0; i < pass->small_files.entries.count; i++)
        if (pass->small_files.entries.items[i].number >= FILES_WORTH_COMPACTING)
            small_files += pass->small_files.entries.items[i].number;
    for (size_t i = 0; i < pass->list.manifests.count; i++)
        small_manifests += pass->list.manifests.items[i].length < SMALL_MANIFEST_BYTES;
    const struct {
        bool applies;
        int64_t count;
        const char *noun;
    } causes[] = {
        {small_files > 0, small_files, "small data file"},
        {pass->delete_files >= FILES_WORTH_COMPACTING, pass->delete_files, "delete file"},
        {small_manifests >= MANIFESTS_WORTH_MERGING, small_manifests, "small manifest"},
    };
    for (size_t i = 0; i < ICE_COUNT(causes); i++) {
        if (!causes[i].applies)
            continue;
        (void)snprintf(reason, sizeof reason, "Reads are slowed by %s. To merge them",
                       ice_count_of(causes[i].count, causes[i].noun).text);
        ice_audit_advise(report, pass->audit, reason, "compact", "");
        return;
    }
}

ice_status ice_audit_entries(ice_audit *audit, ice_report *report, ice_error *err)
{
    const ice_table *table = audit->table;
    const ice_snapshot *snapshot = table->meta->current;
    int64_t target = ice_metadata_property_int(table->meta, "write.target-file-size-bytes",
                                               DEFAULT_TARGET_BYTES);
    entry_pass pass = {audit, .small_bytes = target / 4 * 3, .lock = PTHREAD_MUTEX_INITIALIZER};

    if (!snapshot)
        return ICE_OK;
    ice_status rc = ice_table_read_manifest_list(&pass.list, table, snapshot, err);
    if (rc == ICE_NO_FILE || rc == ICE_CORRUPT) { /* as the walk has found */
        rc = ICE_OK;
        goto done;
    }
    ICE_TRY(rc);
    ICE_TRY(ice_parallel_for(table->runtime, pass.list.manifests.count, ice_table_read_width(table),
                             check_manifest, &pass, err));
    if (!pass.is_partial)
        advise_on_strict_readers(report, &pass);
    if (table->catalog && !audit->damage.entries.count)
        advise_on_compacting(report, &pass);
done:
    ice_manifest_list_clear(&pass.list);
    ice_map_clear(&pass.live);
    ice_map_clear(&pass.small_files);
    ice_buf_clear(&pass.key);
    return rc;
}
