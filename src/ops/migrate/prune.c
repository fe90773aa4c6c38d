/* A record is the table's earlier metadata, with only the snapshots, statistics and metadata files
 * that an update dropped. It is written after the commit, so it is never older than the drop; a
 * crash in between leaves files for `orphans`. It goes last, so an interrupted pruning resumes. */
#include "ops/migrate/prune.h"

#include "base/calendar.h"
#include "base/random.h"
#include "base/uri.h"
#include "ops/age.h"
#include "ops/owner.h"
#include "table/ownership.h"

#define RECORDS_FOLDER "metadata/icetow-dropped"
#define OF_SNAPSHOTS ".snapshots.json"
#define OF_LOG_ONLY ".log.json" /* nothing shares such files, so a young one need not be read */

ice_status ice_pruning_parse_age(int64_t *out_ms, const char *text, ice_error *err)
{
    if (!text || ice_age_parse(out_ms, text))
        return ICE_OK;
    return ice_error_set(err, ICE_INVALID, "--prune takes an age such as 12h or 7d, not '%s'",
                         text);
}

static const char *records_folder(ice_arena *arena, const ice_table *table)
{
    const char *location = ice_table_resolve(arena, table, table->meta->location);
    return location ? ice_uri_join(arena, location, RECORDS_FOLDER) : NULL;
}

/* Gives the record the members of before[list] whose path, under `key`, `after` does not have. */
static bool add_dropped_paths(json_object *record, const ice_metadata *before,
                              const ice_metadata *after, const char *list, const char *key)
{
    const json_object *old = ice_json_get(before->json, list);
    const json_object *kept = ice_json_get(after->json, list);
    json_object *dropped = ice_json_array_at(record, list);
    ice_map paths = {0};
    bool ok = dropped;

    for (size_t i = 0; ok && i < ice_json_length(kept); i++)
        ok = ice_map_insert(&paths, ice_slice_of(ice_json_string(ice_json_at(kept, i), key)), NULL);
    for (size_t i = 0; ok && i < ice_json_length(old); i++)
        if (!ice_map_find(&paths, ice_slice_of(ice_json_string(ice_json_at(old, i), key))))
            ok = ice_json_push(dropped, json_object_get(ice_json_at(old, i)));
    ice_map_clear(&paths);
    return ok;
}

/* Old metadata files go only from a table that asks for it. A REST server keeps its own. */
static bool add_dropped_log(json_object *record, const ice_table *target, const ice_metadata *after)
{
    const char *replaced = target->state.metadata_location;

    if (!ice_metadata_property_bool(after, ICE_DELETE_OLD_METADATA, false) ||
        strcmp(ice_catalog_type(target->catalog), "rest") == 0)
        return true;
    return add_dropped_paths(record, target->meta, after, "metadata-log", "metadata-file") &&
           (ice_metadata_logs_file(after, replaced) ||
            ice_json_set_string(ice_json_push_object(ice_json_get(record, "metadata-log")),
                                "metadata-file", replaced));
}

/* Adds what it takes to read the dropped snapshots' manifests. */
static bool add_definitions(json_object *record, const ice_metadata *before)
{
    static const char *const left_out[] = {"snapshot-log", "metadata-log", "refs",
                                           "current-snapshot-id", "properties"};
    ICE_JSON_EACH(member, before->json) {
        bool wanted = member.value && !ice_json_get(record, member.key);
        for (size_t i = 0; i < ICE_COUNT(left_out); i++)
            wanted = wanted && strcmp(member.key, left_out[i]) != 0;
        if (wanted && !ice_json_set(record, member.key, json_object_get(member.value)))
            return false;
    }
    return true;
}

static ice_status write_record(const ice_table *target, const ice_metadata *after, ice_error *err)
{
    ice_status rc = ICE_OK;
    const ice_metadata *before = target->meta;
    json_object *record = json_object_new_object();
    json_object *snapshots = ice_json_array_at(record, "snapshots");
    ice_arena arena = {0};

    ICE_TRY_ALLOC(snapshots && add_dropped_log(record, target, after));
    for (size_t i = 0; i < before->snapshot_count; i++)
        if (!ice_metadata_snapshot(after, before->snapshots[i].id))
            ICE_TRY_ALLOC(ice_json_push(snapshots, json_object_get(before->snapshots[i].json)));
    size_t count = ice_json_length(snapshots);
    for (const char *const *name = ice_statistics_lists; *name; name++) {
        ICE_TRY_ALLOC(add_dropped_paths(record, before, after, *name, "statistics-path"));
        count += ice_json_length(ice_json_get(record, *name));
    }
    if (!count && !ice_json_length(ice_json_get(record, "metadata-log")))
        goto done;

    ICE_TRY_ALLOC(add_definitions(record, before));
    const char *folder = records_folder(&arena, target), *text = ice_json_text(record);
    ICE_TRY_ALLOC(folder && text);
    const char *uri = ice_arena_printf(&arena, "%s/%s%s", folder, ice_uuid_random().text,
                                       count ? OF_SNAPSHOTS : OF_LOG_ONLY);
    ICE_TRY_ALLOC(uri);
    ICE_TRY(ice_table_check_owns(target, uri, err));
    ICE_TRY(ice_storage_write(target->storage, uri, ICE_WRITE_FRESH, ice_slice_of(text), err));
    ICE_TRY(ice_storage_flush(target->storage, err));
done:
    json_object_put(record);
    ice_arena_clear(&arena);
    return rc;
}

void ice_pruning_note_dropped(const ice_table *target, const ice_metadata *after)
{
    ice_error failure;
    if (write_record(target, after, &failure) != ICE_OK)
        ice_warn(target->runtime,
                 "%s; the files that %s has just dropped are left for 'icetow orphans'",
                 failure.message, target->name);
}

typedef struct listing {
    ice_pruning *pruning;
    int64_t cutoff_ms;
    ice_names young;
} listing;

static ice_status sort_record(void *context, const char *uri, const ice_file_info *info,
                              ice_error *err)
{
    listing *found = context;
    bool is_old = info->modified_ms <= found->cutoff_ms;

    if (info->is_folder || ice_storage_is_temporary(ice_uri_basename(uri)) ||
        !(ice_ends_with(uri, OF_SNAPSHOTS) || (is_old && ice_ends_with(uri, OF_LOG_ONLY))))
        return ICE_OK;
    const char *kept = ice_arena_strdup(&found->pruning->arena, uri);
    ice_names *names = is_old ? &found->pruning->records : &found->young;
    ICE_CHECK_ALLOC(kept && ICE_VEC_PUSH(names, kept));
    return ICE_OK;
}

static ice_status walk_record(ice_reach *out, const ice_table *table, const char *uri,
                              const ice_reach_options *options, ice_error *err)
{
    ice_metadata *record;
    ice_table view = *table;

    ICE_CHECK(ice_metadata_load(&record, table->storage, uri, err));
    view.meta = record;
    /* One that an earlier table of this location left says nothing of this one. */
    bool is_ours = !record->uuid || ice_text_equal(record->uuid, table->meta->uuid);
    ice_status rc = is_ours ? ice_reach_walk(out, &view, options, err) : ICE_OK;
    if (rc == ICE_OK && !options)
        rc = ice_reach_check_certain(out, err);
    out->doubted = NULL;
    ice_metadata_free(record);
    return rc;
}

static bool is_unneeded(void *context, const ice_manifest_file *manifest)
{
    const ice_reached *needed;
    return ice_reach_find(&needed, context, manifest->path, NULL) != ICE_OK || !needed;
}

static int contents_first(const void *a, const void *b)
{
    return (int)((const ice_sweep_file *)a)->kind - (int)((const ice_sweep_file *)b)->kind;
}

static ice_status choose_files(ice_pruning *self, ice_error *err)
{
    ice_sweep *sweep = &self->sweep;
    /* An interrupted pruning may have taken lists and manifests. */
    const ice_reach_options options = {.wants_manifest = is_unneeded,
                                       .on_unreadable = ice_reach_pass_over,
                                       .context = &sweep->needed};

    for (size_t i = 0; i < self->records.count; i++)
        ICE_CHECK(walk_record(&self->dropped, sweep->table, self->records.items[i], &options, err));
    for (size_t i = 0; i < self->dropped.files.entries.count; i++) {
        const ice_map_entry *entry = &self->dropped.files.entries.items[i];
        const ice_reached *reached = entry->value;
        if (ice_map_find(&sweep->needed.files, entry->key))
            continue;
        ice_sweep_file file = {ice_table_resolve(&self->arena, sweep->table, reached->path),
                               reached->size, .kind = reached->kind};
        ICE_CHECK_ALLOC(file.uri);
        if (ice_table_owns(sweep->table, file.uri))
            ICE_CHECK_ALLOC(ICE_VEC_PUSH(&sweep->files, file));
    }
    ICE_VEC_SORT(&sweep->files, contents_first);
    return ICE_OK;
}

ice_status ice_pruning_plan(ice_pruning *out, const ice_table *target, int64_t age_ms,
                            ice_error *err)
{
    ice_status rc;
    ice_sweep *sweep = &out->sweep;
    listing found = {out, ice_now_ms() - age_ms, {0}};
    const char *folder = records_folder(&out->arena, target);

    ICE_TRY_ALLOC(folder);
    ICE_TRY(ice_sweep_check_allowed(target, err));
    ICE_TRY(ice_storage_list(target->storage, folder, false, sort_record, &found, err));
    if (!out->records.count)
        goto done;
    ICE_TRY(ice_table_check_owns(target, out->records.items[0], err));
    /* The table as it was before the listing: what has left it since has no record there. */
    ICE_TRY(ice_reach_walk(&sweep->needed, target, NULL, err));
    ICE_TRY(ice_reach_check_certain(&sweep->needed, err));
    for (size_t i = 0; rc == ICE_OK && i < found.young.count; i++)
        rc = walk_record(&sweep->needed, target, found.young.items[i], NULL, err);
    if (rc == ICE_NO_FILE || rc == ICE_CORRUPT) {
        ice_warn(target->runtime,
                 "%s; %s dropped that too lately, so nothing is pruned until it is old enough",
                 err ? err->message : "a file is unreadable", target->name);
        out->records.count = 0;
        rc = ICE_OK;
        goto done;
    }
    ICE_TRY(rc);
    ICE_TRY(ice_table_open(&sweep->table, target->catalog, target->ident, err));
    if (!ice_text_equal(sweep->table->meta->uuid, target->meta->uuid))
        ICE_FAIL(ICE_CONFLICT, "%s was replaced by another table of that name", target->name);
    ICE_TRY(choose_files(out, err));
done:
    ICE_VEC_CLEAR(&found.young);
    return rc;
}

ice_status ice_pruning_run(ice_pruning *pruning, ice_error *err)
{
    if (!pruning->records.count)
        return ICE_OK;
    ICE_CHECK(ice_sweep_run(&pruning->sweep, err));
    return ice_storage_delete(pruning->sweep.table->storage, pruning->records.items,
                              pruning->records.count, NULL, err);
}

void ice_pruning_report(ice_report *report, const ice_pruning *pruning)
{
    ice_sweep_report(report, &pruning->sweep);
}

void ice_pruning_clear(ice_pruning *pruning)
{
    ice_sweep_clear(&pruning->sweep);
    ice_reach_clear(&pruning->dropped);
    ICE_VEC_CLEAR(&pruning->records);
    ice_arena_clear(&pruning->arena);
}
