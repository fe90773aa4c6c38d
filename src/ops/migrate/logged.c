/* The older files of the metadata log. */
#include "ops/migrate/migration.h"

static ice_status load_logged(ice_metadata **out, const ice_migration *m, const char *path,
                              ice_error *err)
{
    ice_status rc;
    ice_buf stored = {0};

    ICE_TRY(ice_table_read_file(&stored, m->source, path, err));
    ICE_TRY(ice_metadata_parse(out, ice_buf_slice(&stored), err));
    for (size_t i = 0; i < (*out)->snapshot_count; i++)
        ICE_TRY(ice_migration_map_snapshot((*out)->snapshots[i].json, m, err));
done:
    ice_buf_clear(&stored);
    return rc;
}

static bool was_tried_before(const ice_migration *m, const ice_migrated_file *file)
{
    return m->target && ice_metadata_file_version(file->target) <
                            ice_metadata_file_version(m->target->state.metadata_location);
}

ice_status ice_migration_write_logged(ice_migrated_file *file, const ice_migration *m,
                                      ice_error *err)
{
    ice_status rc;
    ice_metadata *meta = NULL;

    /* Such a file may be some catalog's pointer, so one that is there stays. */
    file->kept = file->presence == ICE_UNCLAIMED;
    if (file->kept)
        return ICE_OK;
    rc = load_logged(&meta, m, file->source->path, err);
    /* The history lives in the current file, so nothing is lost with an older one. */
    if (rc == ICE_NO_FILE || rc == ICE_CORRUPT) {
        if (!was_tried_before(m, file))
            ice_warn(m->source->runtime, "%s is %s, and is left out of the metadata log",
                     file->source->path, rc == ICE_NO_FILE ? "missing" : "damaged");
        file->is_gone = true;
        rc = ICE_OK;
        goto done;
    }
    ICE_TRY(rc);
    /* Only the JSON is used from here on, so it may change under the typed view. */
    ICE_TRY(ice_migration_map_logged(meta->json, m, err));
    ICE_TRY(ice_migration_write_metadata(m, meta, file->target, err));
done:
    ice_metadata_free(meta);
    return rc;
}
