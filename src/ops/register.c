/* The given metadata file is never changed or deleted, and the catalog's pointer moves only from
 * where the plan saw it. */
#include "icetow/register.h"

#include "base/random.h"
#include "base/uri.h"
#include "ops/describe.h"
#include "ops/owner.h"
#include "ops/plan.h"
#include "ops/session.h"
#include "table/ownership.h"

typedef enum step {
    STEP_NEW,
    STEP_NONE, /* the table is registered as asked */
    STEP_FORWARD,
    STEP_BACK,
    STEP_RESCUE, /* from metadata that can't be read */
} step;

typedef struct register_plan {
    ice_plan plan;
    ice_catalog *catalog;
    ice_ident ident;
    const char *name;
    ice_table *files;     /* opened by path */
    const char *previous; /* the catalog's pointer, or NULL */
    ice_table_state old;  /* empty unless that file was read */
    step step;
    bool shared;
} register_plan;

/* Replacing */

/* Whether nothing that `earlier` had is lost in `later`, other than by its own later commits. The
 * metadata log proves it; once that has rolled over, each ref must lie in the same ref's past. */
static bool leads_to(const ice_table_state *earlier, const ice_table_state *later)
{
    const ice_metadata *before = earlier->meta;
    const ice_metadata *after = later->meta;
    const char *original = ice_metadata_property(before, ICE_SHARED_FROM, NULL);

    if (ice_metadata_logs_file(after, earlier->metadata_location))
        return true;
    if (ice_metadata_logs_file(before, later->metadata_location) && !original)
        return false;
    for (size_t i = 0; i < before->ref_count; i++) {
        const ice_ref *ref = ice_metadata_ref(after, before->refs[i].name);
        const ice_snapshot *head = ref ? ice_metadata_snapshot(after, ref->snapshot_id) : NULL;
        if (!head || !ice_metadata_is_ancestor(after, before->refs[i].snapshot_id, head))
            return false;
    }
    return before->last_column_id <= after->last_column_id &&
           before->schema->id <= after->schema->id &&
           (original || before->last_updated_ms <= after->last_updated_ms);
}

static ice_status compare_histories(register_plan *plan, ice_error *err)
{
    const ice_table_state *old = &plan->old;
    const ice_table_state *new = &plan->files->state;

    if (!ice_text_equal(old->meta->uuid, new->meta->uuid))
        return ice_error_set(err, ICE_REFUSED,
                             "%s is of another table than %s, by its UUID; choose another name",
                             new->metadata_location, plan->name);
    if (!plan->shared && ice_metadata_property(old->meta, ICE_SHARED_FROM, NULL) &&
        ice_can_delete_files(new->meta))
        return ice_error_set(err, ICE_REFUSED,
                             "%s shares its files with another table, and must stay unable to "
                             "delete them; add --shared",
                             plan->name);
    if (leads_to(old, new))
        plan->step = STEP_FORWARD;
    else if (leads_to(new, old))
        plan->step = STEP_BACK;
    else
        return ice_error_set(err, ICE_REFUSED,
                             "%s and %s each have commits that the other lacks; register it under "
                             "another name with --shared, and take its rows with 'icetow restore'",
                             plan->name, new->metadata_location);
    return ICE_OK;
}

static bool is_registered(const register_plan *plan)
{
    const ice_table_state *wanted = &plan->files->state;
    const char *original =
        plan->old.meta ? ice_metadata_property(plan->old.meta, ICE_SHARED_FROM, NULL) : NULL;

    if (plan->shared && original && ice_uri_same(original, wanted->metadata_location) &&
        leads_to(&plan->old, wanted))
        return true;
    return ice_uri_same(plan->previous, wanted->metadata_location) &&
           !(plan->shared && ice_can_delete_files(wanted->meta));
}

static ice_status choose_step(register_plan *plan, bool replace, ice_error *err)
{
    ice_arena *arena = &plan->plan.arena;
    ice_status rc = ice_catalog_locate(&plan->previous, arena, plan->catalog, plan->ident, err);

    if (rc == ICE_NOT_FOUND) {
        plan->previous = NULL;
        return ICE_OK;
    }
    ICE_CHECK(rc);
    rc = ice_catalog_load(&plan->old, plan->catalog, plan->ident, err);
    if (rc == ICE_OK)
        plan->previous = plan->old.metadata_location;
    else if (rc != ICE_NO_FILE && rc != ICE_CORRUPT)
        return rc;

    plan->step = is_registered(plan) ? STEP_NONE : STEP_RESCUE;
    if (plan->step == STEP_NONE)
        return ICE_OK;
    if (!replace)
        return ice_error_set(err, ICE_EXISTS,
                             "%s exists already; choose another name, or add --replace",
                             plan->name);
    return plan->old.meta ? compare_histories(plan, err) : ICE_OK;
}

/* Reporting */

static void report_lost_snapshots(ice_report *report, const register_plan *plan)
{
    const ice_metadata *old = plan->step == STEP_BACK ? plan->old.meta : NULL;

    ice_report_list(report, "snapshots_dropped", 10);
    for (size_t i = old ? old->snapshot_count : 0; i-- > 0;) {
        const ice_snapshot *snapshot = &old->snapshots[i];
        if (!ice_metadata_snapshot(plan->files->meta, snapshot->id))
            ice_report_commit(report, "snapshots_dropped", snapshot);
    }
}

static ice_status describe(ice_report *report, const register_plan *plan, const char *pointer,
                           bool done, ice_error *err)
{
    const ice_metadata *meta = plan->files->meta;

    if (plan->step == STEP_NONE)
        ice_report_set_summary(report, "%s is registered so already.", plan->name);
    else if (plan->step == STEP_NEW)
        ice_report_set_summary(report, "%s %s.", done ? "Registered" : "Will register", plan->name);
    else
        ice_report_set_summary(report, "%s %s at %s metadata.", done ? "Pointed" : "Will point",
                               plan->name,
                               plan->step == STEP_FORWARD ? "later"
                               : plan->step == STEP_BACK  ? "earlier"
                                                          : "readable");
    ice_report_text(report, "table", plan->name);
    ice_report_hide(report, "table");
    ice_report_text(report, "location", meta->location);
    ice_report_text(report, "metadata_file", pointer);
    ice_report_text(report, "previous_metadata_file",
                    plan->step == STEP_NONE ? NULL : plan->previous);
    ice_report_snapshot(report, meta->current);
    report_lost_snapshots(report, plan);

    if (plan->step == STEP_RESCUE)
        ice_report_note(report, "The previous metadata file can't be read, so there is no telling "
                                "which commits are lost, or whether it was of the same table.");
    if (plan->shared)
        ice_report_note(report, "The table can't delete files. It does not follow their owner's "
                                "commits, and the owner's expiry may remove files that it needs.");
    else if (plan->step == STEP_NEW && ice_can_delete_files(meta))
        ice_report_note(report, "If another catalog has this table too, drop it there, without "
                                "PURGE: clean-up through one deletes files that the other needs.");
    return ice_report_check(report, err);
}

/* Applying */

/* Writes the metadata again, unable to delete files. Its name has no version number, so that a
 * reader of the owner's folder never takes it for the latest. */
static ice_status write_shared(ice_metadata **meta, const char **uri, register_plan *plan,
                               ice_error *err)
{
    const ice_table_state *original = &plan->files->state;
    ice_arena *arena = &plan->plan.arena;
    const char *folder = ice_metadata_folder(arena, original->meta);
    ice_change change = {0};
    ice_buf bytes = {0};
    ice_status rc;

    json_object *set = ice_json_object_at(ice_change_update(&change, "set-properties"), "updates");
    ICE_TRY_ALLOC(folder && ice_json_set_string(set, ICE_GC_ENABLED, "false") &&
                  ice_json_set_string(set, ICE_DELETE_OLD_METADATA, "false") &&
                  ice_json_set_string(set, ICE_SHARED_FROM, original->metadata_location));
    ICE_TRY(ice_change_apply(meta, original->meta, original->metadata_location, &change, err));
    ICE_TRY(ice_metadata_serialize(&bytes, *meta, false, err));
    ICE_TRY_ALLOC(folder = ice_table_resolve(arena, plan->files, folder));
    ICE_TRY_ALLOC(*uri = ice_arena_printf(arena, "%s/shared_%.8s.metadata.json", folder,
                                          ice_uuid_random().text));
    ICE_TRY(ice_table_check_owns(plan->files, *uri, err));
    ICE_TRY(
        ice_storage_write(plan->files->storage, *uri, ICE_WRITE_FRESH, ice_buf_slice(&bytes), err));
done:
    ice_buf_clear(&bytes);
    ice_change_clear(&change);
    return rc;
}

static void report_undo(ice_report *report, const register_plan *plan)
{
    if (plan->step != STEP_FORWARD && plan->step != STEP_BACK)
        return;
    ice_report_undo_word(report, "register");
    ice_report_undo_word(report, "%s", plan->name);
    ice_report_undo_word(report, "%s", plan->previous);
    ice_report_undo_word(report, "--replace");
    if (plan->shared)
        ice_report_undo_word(report, "--shared");
}

static ice_status apply(ice_plan *base, ice_report *result, ice_error *err)
{
    register_plan *plan = (register_plan *)base;
    const char *pointer = plan->files->state.metadata_location;
    ice_metadata *copy = NULL;
    ice_status rc;

    if (plan->step == STEP_NONE)
        return describe(result, plan, plan->previous, true, err);
    if (plan->shared && ice_can_delete_files(plan->files->meta))
        ICE_TRY(write_shared(&copy, &pointer, plan, err));
    report_undo(result, plan);
    rc = describe(result, plan, pointer, true, err);
    if (rc == ICE_OK)
        rc = ice_catalog_register(plan->catalog, plan->ident, plan->previous, pointer,
                                  copy ? copy : plan->files->meta, err);
    if (copy && rc != ICE_OK && rc != ICE_UNKNOWN_OUTCOME &&
        ice_storage_delete(plan->files->storage, &pointer, 1, NULL, NULL) != ICE_OK)
        ice_warn(base->session->runtime, "%s is not needed, and could not be deleted", pointer);
done:
    ice_metadata_free(copy);
    return rc;
}

static void clear(ice_plan *base)
{
    register_plan *plan = (register_plan *)base;
    ice_table_free(plan->files);
    ice_table_state_clear(&plan->old);
}

static const ice_plan_kind kind = {sizeof(register_plan), apply, clear};

static ice_status open_files(register_plan *plan, const char *given, ice_error *err)
{
    ice_manifest_list manifests = {0};
    const char *uri;
    ice_status rc;

    ICE_TRY(ice_uri_from_user(&uri, &plan->plan.arena, given, err));
    ICE_TRY(ice_table_open_path(&plan->files, ice_catalog_storage(plan->catalog), uri, err));
    const ice_table *files = plan->files;
    if (files->found_at)
        ICE_FAIL(ICE_REFUSED,
                 "%s lies in %s, but names files in %s; 'icetow migrate' rewrites those paths, "
                 "and then registers the table",
                 files->state.metadata_location, files->found_at, files->meta->location);
    if (files->meta->current)
        ICE_TRY(ice_table_read_manifest_list(&manifests, files, files->meta->current, err));
done:
    ice_manifest_list_clear(&manifests);
    return rc;
}

ice_status ice_register_plan(ice_plan **out, ice_session *session,
                             const ice_register_options *options, ice_error *err)
{
    register_plan *plan = ice_plan_new(&kind, session);
    ice_status rc;

    *out = NULL;
    ICE_CHECK_ALLOC(plan);
    ice_arena *arena = &plan->plan.arena;
    plan->shared = options->shared;
    if (!options->table || !options->metadata)
        ICE_FAIL(ICE_INVALID, "registering takes a table's name and a metadata file");
    ICE_TRY(
        ice_session_table_name(&plan->catalog, &plan->ident, arena, session, options->table, err));
    ICE_TRY_ALLOC(plan->name = ice_table_full_name(arena, plan->catalog, plan->ident));
    /* There the catalog's entry is itself a file among the table's, which its owner would see. */
    if (plan->shared && ice_catalog_fixes_locations(plan->catalog))
        ICE_FAIL(ICE_UNSUPPORTED,
                 "catalog %s keeps each table in its own folder, so it can't share files",
                 ice_catalog_name(plan->catalog));
    ICE_TRY(open_files(plan, options->metadata, err));
    ICE_TRY(choose_step(plan, options->replace, err));

    const ice_metadata *meta = plan->files->meta;
    bool has_location = plan->old.meta && ice_uri_same(plan->old.meta->location, meta->location);
    if (!plan->shared && !has_location)
        rc = ice_check_location_has_no_owner(plan->catalog, plan->ident, meta->location, err);
    if (rc == ICE_REFUSED)
        ice_error_append(err, "; copy it with 'icetow migrate', or add --shared");
    ICE_TRY(rc);
    plan->plan.needs_confirmation = plan->step == STEP_BACK || plan->step == STEP_RESCUE;
    ICE_TRY(describe(plan->plan.report, plan, plan->files->state.metadata_location, false, err));
done:
    return ice_plan_finish(out, &plan->plan, rc);
}
