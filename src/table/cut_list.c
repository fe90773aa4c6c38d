#include "table/cut_list.h"

#include <inttypes.h>

#include "codec/avro.h"

/* A summary's keys for data files, and for delete files. */
static const struct {
    const char *total, *removed;
} keys[] = {{"total-data-files", "deleted-data-files"},
            {"total-delete-files", "removed-delete-files"}};

/* ICE_NONE if the summary has no such count. */
static int64_t summarized(const ice_snapshot *snapshot, const char *key)
{
    int64_t count;
    bool known = ice_text_to_int(&count, ice_json_string(snapshot->summary, key));
    return known && count >= 0 && count <= INT32_MAX ? count : ICE_NONE;
}

typedef struct file_counts {
    int64_t live;
    int64_t removed; /* by this very snapshot */
    int64_t missing; /* from the summary's total */
    bool known;
} file_counts;

static file_counts count_files(const ice_manifest_list *list, const ice_snapshot *snapshot,
                               bool deletes)
{
    file_counts counts = {.known = true};

    for (size_t i = 0; i < list->manifests.count; i++) {
        const ice_manifest_file *row = &list->manifests.items[i];
        if (row->added_files < 0 || row->existing_files < 0)
            return (file_counts){0};
        if (row->holds_deletes != deletes)
            continue;
        counts.live +=
            ICE_MIN(row->added_files, INT32_MAX) + ICE_MIN(row->existing_files, INT32_MAX);
        if (row->added_snapshot_id == snapshot->id && row->deleted_files > 0)
            counts.removed += ICE_MIN(row->deleted_files, INT32_MAX);
    }
    counts.removed = ICE_MAX(counts.removed, summarized(snapshot, keys[deletes].removed));
    counts.missing = summarized(snapshot, keys[deletes].total) - counts.live;
    return counts;
}

/* Recent writers count the manifests too. */
static bool lacks_manifests(const ice_manifest_list *list, const ice_snapshot *snapshot)
{
    int64_t created = summarized(snapshot, "manifests-created");
    int64_t kept = summarized(snapshot, "manifests-kept");
    return created >= 0 && kept >= 0 && (int64_t)list->manifests.count < created + kept;
}

typedef enum verdict {
    NO_WITNESS,
    DRIFTED, /* the parent's summary is as far off */
    CUT,     /* files of the parent are gone, and nothing says that they were removed */
} verdict;

static ice_status ask_parent(verdict *out, const ice_table *table, const ice_snapshot *snapshot,
                             file_counts own, bool deletes, ice_error *err)
{
    const ice_snapshot *parent = ice_metadata_snapshot(table->meta, snapshot->parent_id);
    ice_manifest_list list = {0};
    ice_buf bytes = {0};
    ice_status rc;

    *out = NO_WITNESS;
    if (!parent || !parent->manifest_list)
        return ICE_OK;
    ICE_TRY(ice_table_read_file(&bytes, table, parent->manifest_list, err));
    ICE_TRY(ice_manifest_list_decode(&list, ice_buf_slice(&bytes), err));
    file_counts before = count_files(&list, parent, deletes);
    if (before.known && before.missing >= own.missing)
        *out = DRIFTED;
    else if (before.known && own.live < before.live - own.removed)
        *out = CUT;
done:
    ice_manifest_list_clear(&list);
    ice_buf_clear(&bytes);
    return rc == ICE_NO_FILE || rc == ICE_CORRUPT ? ICE_OK : rc;
}

ice_status ice_table_check_list_is_whole(ice_manifest_list *list, const ice_table *table,
                                         const ice_snapshot *snapshot, ice_error *err)
{
    for (int deletes = 0; deletes < 2; deletes++) {
        file_counts counts = count_files(list, snapshot, deletes);
        verdict found = CUT;
        bool is_empty = !list->manifests.count;
        /* Where there are no rows, no delete can be missed. */
        if (counts.missing <= 0 || (is_empty && deletes))
            continue;
        if (!lacks_manifests(list, snapshot))
            ICE_CHECK(ask_parent(&found, table, snapshot, counts, deletes, err));
        if (found == CUT ||
            (found == NO_WITNESS && (is_empty || ice_avro_ends_on_full_block(list->origin))))
            return ice_error_set(err, ICE_CORRUPT,
                                 "it lacks %" PRId64 " of the %s files that its snapshot counts; "
                                 "it may be truncated",
                                 counts.missing, deletes ? "delete" : "data");
        list->may_be_cut = list->origin->block_size >= ICE_AVRO_LEAST_FULL_BLOCK;
        list->has_drifted = !list->may_be_cut;
    }
    return ICE_OK;
}
