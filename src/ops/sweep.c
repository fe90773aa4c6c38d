#include "ops/sweep.h"

#include "base/uri.h"
#include "ops/owner.h"
#include "table/ownership.h"

enum {
    /* Between looks at cancellation; enough to keep a store's batches full. */
    FILES_PER_ROUND = 16000,
    FAILURES_SHOWN = 10,
};

ice_status ice_sweep_check_allowed(const ice_table *table, ice_error *err)
{
    if (ice_metadata_property_bool(table->meta, ICE_GC_ENABLED, true))
        return ice_table_check_at_home(table, err);
    return ice_error_set(err, ICE_REFUSED,
                         "%s has gc.enabled=false, so its files may be another table's too, and "
                         "none is deleted",
                         table->name);
}

static ice_slice name_of(const char *uri)
{
    return ice_slice_of(ice_uri_basename(uri));
}

ice_status ice_sweep_reload(ice_sweep *sweep, ice_error *err)
{
    const ice_map *needed = &sweep->needed.files;
    size_t known = needed->entries.count;
    ice_map new_names = {0};
    ice_status rc;

    ICE_TRY(ice_table_refresh(sweep->table, err));
    ICE_TRY(ice_sweep_check_allowed(sweep->table, err));
    ICE_TRY(ice_reach_walk(&sweep->needed, sweep->table, NULL, err));
    ICE_TRY(ice_reach_check_certain(&sweep->needed, err));
    /* By name alone, which holds however the new reference spells the path. */
    for (size_t i = known; i < needed->entries.count; i++) {
        const char *uri = (const char *)needed->entries.items[i].key.data;
        ICE_TRY_ALLOC(ice_map_insert(&new_names, name_of(uri), NULL));
    }
    for (size_t i = 0; i < sweep->files.count; i++) {
        ice_sweep_file *file = &sweep->files.items[i];
        if (ice_map_find(&new_names, name_of(file->uri)))
            file->fate = ICE_SWEEP_SPARED;
    }
done:
    ice_map_clear(&new_names);
    return rc;
}

typedef struct deletion_round {
    const char *uris[FILES_PER_ROUND];
    ice_sweep_file *files[FILES_PER_ROUND];
    bool failed[FILES_PER_ROUND];
    size_t count;
} deletion_round;

/* Takes files from *next on. */
static void fill_round(deletion_round *round, ice_sweep *sweep, size_t *next)
{
    for (round->count = 0; *next < sweep->files.count && round->count < FILES_PER_ROUND; ++*next) {
        ice_sweep_file *file = &sweep->files.items[*next];
        if (file->fate == ICE_SWEEP_DELETE && !ice_table_owns(sweep->table, file->uri))
            file->fate = ICE_SWEEP_SPARED;
        if (file->fate != ICE_SWEEP_DELETE)
            continue;
        round->uris[round->count] = file->uri;
        round->files[round->count++] = file;
    }
}

static ice_status delete_files(ice_sweep *sweep, size_t *next, ice_error *err)
{
    ice_runtime *runtime = sweep->table->runtime;
    deletion_round *round = malloc(sizeof *round);
    ice_status rc = ICE_OK;

    ICE_CHECK_ALLOC(round);
    ice_progress_begin(runtime, "deleting", (int64_t)sweep->files.count, 0);
    while (*next < sweep->files.count) {
        size_t first = *next;
        ice_error failure;
        if (ice_runtime_check(runtime, err) != ICE_OK) {
            rc = ICE_CANCELLED;
            break;
        }
        fill_round(round, sweep, next);
        ice_status outcome = ice_storage_delete(sweep->table->storage, round->uris, round->count,
                                                round->failed, &failure);
        for (size_t i = 0; i < round->count; i++)
            if (round->failed[i])
                round->files[i]->fate = ICE_SWEEP_FAILED;
        if (outcome != ICE_OK && rc == ICE_OK)
            rc = ice_error_set(err, outcome, "%s", failure.message);
        ice_progress_add(runtime, (int64_t)(*next - first), 0);
    }
    ice_progress_end(runtime);
    free(round);
    return rc;
}

ice_status ice_sweep_run(ice_sweep *sweep, ice_error *err)
{
    size_t next = 0;
    ice_status rc = sweep->files.count ? ice_sweep_reload(sweep, err) : ICE_OK;

    if (rc == ICE_OK && sweep->files.count)
        rc = delete_files(sweep, &next, err);
    for (; next < sweep->files.count; next++)
        if (sweep->files.items[next].fate == ICE_SWEEP_DELETE)
            sweep->files.items[next].fate = ICE_SWEEP_FAILED;
    return rc;
}

void ice_sweep_report(ice_report *report, const ice_sweep *sweep)
{
    int64_t deleted = 0, bytes = 0, failed = 0;

    ice_report_list(report, "failed_deletes", FAILURES_SHOWN);
    for (size_t i = 0; i < sweep->files.count; i++) {
        const ice_sweep_file *file = &sweep->files.items[i];
        if (file->fate == ICE_SWEEP_DELETE) {
            deleted++;
            bytes += ICE_MIN(ICE_MAX(file->size, 0), INT64_MAX - bytes);
        } else if (file->fate == ICE_SWEEP_FAILED) {
            failed++;
            ice_report_text(ice_report_row(report, "failed_deletes"), "location", file->uri);
        }
    }
    ice_report_count(report, "files_deleted", deleted);
    ice_report_bytes(report, "bytes_deleted", bytes);
    ice_report_count(report, "files_failed", failed);
    if (!failed)
        ice_report_hide(report, "files_failed");
}

void ice_sweep_clear(ice_sweep *sweep)
{
    ICE_VEC_CLEAR(&sweep->files);
    ice_reach_clear(&sweep->needed);
    ice_table_free(sweep->table);
    sweep->table = NULL;
}
