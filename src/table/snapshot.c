/* Until the catalog points at the new metadata, nothing that an attempt wrote is referenced: a
 * crash leaves only orphans. Once a commit may have landed, nothing is deleted. */
#include "table/snapshot.h"

#include <inttypes.h>

#include "table/commit.h"
#include "table/snapshot_draft.h"

typedef struct attempts {
    const ice_snapshot_edit *edit;
    const ice_metadata *planned_on;
    ice_snapshot_result *result;
    ice_snapshot_draft draft;
} attempts;

static void delete_quietly(const ice_table *table, const ice_names *uris)
{
    ice_error problem;
    if (uris->count &&
        ice_storage_delete(table->storage, uris->items, uris->count, NULL, &problem) != ICE_OK)
        ice_warn(table->runtime, "unused files were left behind, for 'icetow orphans': %s",
                 problem.message);
}

void ice_table_discard_files(const ice_table *table, const ice_files *files)
{
    ice_arena arena = {0};
    ice_names uris = {0};
    for (size_t i = 0; i < files->count; i++) {
        const char *uri = ice_table_resolve(&arena, table, files->items[i]->path);
        if (!uri || !ICE_VEC_PUSH(&uris, uri))
            break;
    }
    delete_quietly(table, &uris);
    ICE_VEC_CLEAR(&uris);
    ice_arena_clear(&arena);
}

const ice_snapshot *ice_table_find_operation(const ice_table *table, const char *operation_id)
{
    for (size_t i = 0; operation_id && i < table->meta->snapshot_count; i++) {
        const ice_snapshot *snapshot = &table->meta->snapshots[i];
        if (ice_text_equal(ice_json_string(snapshot->summary, ICE_OPERATION_ID_KEY), operation_id))
            return snapshot;
    }
    return NULL;
}

static void end_draft(ice_snapshot_draft *draft, bool keep_files)
{
    if (!keep_files)
        delete_quietly(draft->table, &draft->written);
    ICE_VEC_CLEAR(&draft->written);
    ice_map_clear(&draft->changed_partitions);
    ice_arena_clear(&draft->arena);
}

static ice_status add_snapshot(ice_change *change, const ice_snapshot_draft *draft, ice_error *err)
{
    const ice_metadata *meta = draft->table->meta;
    const ice_snapshot *snapshot = &draft->snapshot;
    json_object *json = ice_json_object_at(ice_change_update(change, "add-snapshot"), "snapshot");

    ICE_CHECK_ALLOC(
        (meta->format_version < 2 ||
         ice_json_set_int(json, "sequence-number", snapshot->sequence_number)) &&
        ice_json_set_int(json, "snapshot-id", snapshot->id) &&
        (!meta->current || ice_json_set_int(json, "parent-snapshot-id", snapshot->parent_id)) &&
        ice_json_set_int(json, "timestamp-ms", ice_metadata_next_time(draft->table->state.meta)) &&
        ice_json_set_string(json, "manifest-list", snapshot->manifest_list) &&
        ice_json_set_int(json, "schema-id", meta->schema->id) &&
        (meta->format_version < 3 ||
         (ice_json_set_int(json, "first-row-id", meta->next_row_id) &&
          ice_json_set_int(json, "added-rows", draft->assigned_row_ids))));
    ICE_CHECK(ice_draft_summarize(ice_json_object_at(json, "summary"), draft, err));
    ICE_CHECK_ALLOC(ice_change_move_branch(change, meta, ICE_MAIN_BRANCH, snapshot->id));

    /* A REST server would otherwise land it on a schema that the plan never saw. */
    const ice_metadata *base = draft->table->state.meta;
    ICE_CHECK_ALLOC(!base ||
                    ice_json_set_int(ice_change_require(change, "assert-current-schema-id"),
                                     "current-schema-id", base->schema->id));
    return ICE_OK;
}

static ice_status tag_prior(ice_change *change, attempts *a, ice_table *table, ice_error *err)
{
    const ice_snapshot *prior = table->meta->current;
    const char *name =
        ice_arena_printf(&table->arena, "before-restore-%" PRId64, a->draft.snapshot.id);
    ice_ref tag = ice_ref_new(name, prior->id, false);
    /* A ref's age counts from its snapshot's time, not from when it was made. */
    int64_t now = ice_metadata_next_time(table->meta);
    tag.max_ref_age_ms =
        a->edit->tag_prior_ms + now - ICE_MIN(ICE_MAX(prior->timestamp_ms, 0), now);
    ICE_CHECK_ALLOC(name && ice_change_set_ref(change, &tag));
    a->result->tag = name;
    return ICE_OK;
}

static ice_status build_attempt(ice_change *change, ice_table *table, void *context, ice_error *err)
{
    attempts *a = context;
    const ice_metadata *meta = table->meta;
    const ice_snapshot *twin = ice_table_find_operation(table, a->edit->operation_id);

    end_draft(&a->draft, false);
    if (twin) {
        *a->result = (ice_snapshot_result){twin->id, twin->parent_id, .already_applied = true};
        return ICE_OK;
    }
    if (meta != a->planned_on && a->edit->revalidate)
        ICE_CHECK(a->edit->revalidate(a->edit->context, table, err));

    a->draft = (ice_snapshot_draft){
        .table = table,
        .edit = a->edit,
        .snapshot = {.id = ice_random_id(),
                     .parent_id = meta->current ? meta->current->id : ICE_NONE,
                     .sequence_number =
                         meta->format_version > 1 ? meta->last_sequence_number + 1 : 0},
        .uuid = ice_uuid_random(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    *a->result = (ice_snapshot_result){.snapshot_id = a->draft.snapshot.id,
                                       .prior_id = a->draft.snapshot.parent_id};
    ICE_CHECK(ice_draft_write_manifests(&a->draft, err));
    ICE_CHECK(add_snapshot(change, &a->draft, err));
    return meta->current && a->edit->tag_prior_ms > 0 ? tag_prior(change, a, table, err) : ICE_OK;
}

ice_status ice_table_commit_snapshot(ice_snapshot_result *out, ice_table *table,
                                     const ice_snapshot_edit *edit, ice_error *err)
{
    attempts a = {.edit = edit, .planned_on = table->meta, .result = out, .draft.table = table};
    ice_status rc = ice_table_commit(table, build_attempt, &a, err);
    end_draft(&a.draft, rc == ICE_OK || rc == ICE_UNKNOWN_OUTCOME);
    return rc;
}
