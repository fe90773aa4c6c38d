/* A new snapshot's summary, with every total: some readers insist on them. */
#include <inttypes.h>
#include <stdio.h>

#include "table/snapshot_draft.h"

static const struct {
    const char *added, *removed, *total;
    size_t offset;
} counters[] = {
    {"added-data-files", "deleted-data-files", "total-data-files",
     offsetof(ice_file_totals, data_files)},
    {"added-records", "deleted-records", "total-records", offsetof(ice_file_totals, records)},
    {"added-files-size", "removed-files-size", "total-files-size",
     offsetof(ice_file_totals, files_size)},
    {"added-delete-files", "removed-delete-files", "total-delete-files",
     offsetof(ice_file_totals, delete_files)},
    {"added-position-deletes", "removed-position-deletes", "total-position-deletes",
     offsetof(ice_file_totals, position_deletes)},
    {"added-equality-deletes", "removed-equality-deletes", "total-equality-deletes",
     offsetof(ice_file_totals, equality_deletes)},
};

static int64_t *counter(const ice_file_totals *totals, size_t index)
{
    return (int64_t *)((const char *)totals + counters[index].offset);
}

void ice_file_totals_add(ice_file_totals *totals, const ice_data_file *file)
{
    int64_t *rows[] = {&totals->records, &totals->position_deletes, &totals->equality_deletes};
    *rows[file->content] += file->record_count;
    ++*(file->content == ICE_CONTENT_DATA ? &totals->data_files : &totals->delete_files);
    /* Vectors share their Puffin file. */
    totals->files_size += file->format == ICE_FORMAT_PUFFIN ? file->content_size : file->file_size;
}

static ice_status count_entry(void *context, ice_entry *entry, const ice_manifest_reader *reader,
                              ice_error *err)
{
    (void)reader, (void)err;
    if (entry->status != ICE_ENTRY_DELETED)
        ice_file_totals_add(context, &entry->file);
    return ICE_OK;
}

/* From the parent's summary if that is complete and could be true; else from its manifests. */
static ice_status parent_totals(ice_file_totals *out, const ice_snapshot_draft *draft,
                                ice_error *err)
{
    const ice_snapshot *parent = draft->table->meta->current;
    size_t found = 0;
    while (parent && !draft->parent_has_drifted && found < ICE_COUNT(counters) &&
           ice_text_to_int(counter(out, found),
                           ice_json_string(parent->summary, counters[found].total)) &&
           *counter(out, found) >= *counter(&draft->removed, found) &&
           *counter(out, found) < INT64_MAX / 2)
        found++;
    if (!parent || found == ICE_COUNT(counters))
        return ICE_OK;

    ice_manifest_list list = {0};
    *out = (ice_file_totals){0};
    ice_status rc = ice_table_read_manifest_list(&list, draft->table, parent, err);
    for (size_t i = 0; rc == ICE_OK && i < list.manifests.count; i++)
        rc = ice_table_read_manifest(draft->table, &list.manifests.items[i], 0, count_entry, out,
                                     err);
    ice_manifest_list_clear(&list);
    return rc;
}

static bool set_count(json_object *summary, const char *key, int64_t count)
{
    char text[24];
    (void)snprintf(text, sizeof text, "%" PRId64, count);
    return ice_json_set_string(summary, key, text);
}

static const char *operation_of(const ice_snapshot_draft *draft)
{
    if (draft->edit->keeps_rows)
        return "replace";
    if (!draft->removed.data_files && !draft->removed.delete_files && !draft->added.delete_files &&
        (draft->added.data_files || !draft->edit->overwrites))
        return "append";
    return draft->added.data_files ? "overwrite" : "delete";
}

ice_status ice_draft_summarize(json_object *summary, const ice_snapshot_draft *draft,
                               ice_error *err)
{
    ice_file_totals before = {0};
    const char *operation_id = draft->edit->operation_id;
    ICE_CHECK(parent_totals(&before, draft, err));

    bool ok = ice_json_set_string(summary, "operation", operation_of(draft));
    for (size_t i = 0; ok && i < ICE_COUNT(counters); i++) {
        int64_t added = *counter(&draft->added, i), removed = *counter(&draft->removed, i);
        ok = (!added || set_count(summary, counters[i].added, added)) &&
             (!removed || set_count(summary, counters[i].removed, removed)) &&
             set_count(summary, counters[i].total, *counter(&before, i) + added - removed);
    }
    ICE_CHECK_ALLOC(
        ok &&
        set_count(summary, "changed-partition-count",
                  (int64_t)draft->changed_partitions.entries.count) &&
        ice_json_set_string(summary, "engine-name", "icetow") &&
        ice_json_set_string(summary, "engine-version", ICE_VERSION) &&
        (!operation_id || ice_json_set_string(summary, ICE_OPERATION_ID_KEY, operation_id)));
    return ICE_OK;
}
