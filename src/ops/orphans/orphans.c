/* An orphan is a listed file that a complete walk did not reach under any spelling, older than a
 * write could be, in a folder that no other table uses. The table is loaded again after the
 * listing, and once more just before deleting. Nothing is committed. */
#include "icetow/orphans.h"

#include "base/calendar.h"
#include "base/uri.h"
#include "icetow/display.h"
#include "ops/age.h"
#include "ops/each_table.h"
#include "ops/orphans/sharing.h"
#include "ops/orphans/spelling.h"
#include "ops/session.h"

#define DEFAULT_GRACE_MS (3 * ICE_MILLIS_PER_DAY)
#define LEAST_GRACE_MS ICE_MILLIS_PER_DAY

enum {
    ORPHANS_SHOWN = 20
};

/* What the tables of one call share. */
typedef struct request {
    const ice_orphans_options *options;
    int64_t cutoff_ms;
    ice_spellings spellings;
    ice_neighbours neighbours;
} request;

typedef struct orphans_plan {
    ice_plan plan;
    ice_sweep sweep;
    const char *folder;
    int64_t cutoff_ms;
    int64_t files_listed;
    int64_t files_too_young;
    int64_t files_in_doubt;
    int64_t uploads;
} orphans_plan;

/* Listing */

typedef struct listing {
    orphans_plan *orphans;
    bool *seen; /* for each of the first `known` needed files */
    size_t known;
    ice_arena scratch;
} listing;

static bool is_partition_folder(const ice_metadata *meta, const char *segment)
{
    for (size_t i = 0; i < meta->spec_count; i++)
        for (size_t f = 0; f < meta->specs[i].field_count; f++) {
            const char *name = meta->specs[i].fields[f].name;
            if (ice_starts_with(segment, name) && segment[strlen(name)] == '=')
                return true;
        }
    return false;
}

/* Such as _SUCCESS and .snapshot/, which belong to other programs. */
static bool is_hidden(const ice_metadata *meta, const char *path)
{
    for (const char *at = path;; at++) {
        const char *end = strchr(at, '/');
        if ((*at == '.' || *at == '_') &&
            !(end ? is_partition_folder(meta, at) : ice_storage_is_temporary(at)))
            return true;
        if (!end)
            return false;
        at = end;
    }
}

static ice_status visit_file(void *context, const char *uri, const ice_file_info *info,
                             ice_error *err)
{
    listing *list = context;
    orphans_plan *orphans = list->orphans;
    ice_sweep *sweep = &orphans->sweep;
    const ice_map *needed = &sweep->needed.files;

    if (info->is_folder)
        return ICE_OK;
    orphans->files_listed++;
    ice_progress_add(sweep->table->runtime, 1, 0);
    ice_arena_reset(&list->scratch);
    const char *key = ice_uri_canonical(&list->scratch, uri);
    ICE_CHECK_ALLOC(key);
    const ice_map_entry *entry = ice_map_find(needed, ice_slice_of(key));
    if (entry) {
        list->seen[entry - needed->entries.items] = true;
        return ICE_OK;
    }
    const char *below = ice_uri_below(uri, orphans->folder);
    if (!below || ice_uri_climbs(below) || is_hidden(sweep->table->meta, below) ||
        strcmp(ice_uri_basename(uri), ICE_VERSION_HINT) == 0)
        return ICE_OK;
    ice_sweep_file file = {ice_arena_strdup(&orphans->plan.arena, uri), info->size,
                           .modified_ms = info->modified_ms};
    ICE_CHECK_ALLOC(file.uri && ICE_VEC_PUSH(&sweep->files, file));
    return ICE_OK;
}

/* A needed file that the listing did not show may be one that it showed under another spelling:
 * on the same cluster by another name, or through a link. */
static ice_status spare_aliases(listing *list, const request *asked, ice_error *err)
{
    ice_sweep *sweep = &list->orphans->sweep;
    ice_map unseen = {0}; /* by path, which starts with a slash, and by name */
    ice_status rc = ICE_OK;

    for (size_t i = 0; i < list->known; i++) {
        char *uri = (char *)sweep->needed.files.entries.items[i].key.data;
        if (!list->seen[i])
            ICE_TRY_ALLOC(ice_map_put(&unseen, ice_slice_of(ice_uri_split(uri).path), uri) &&
                          ice_map_put(&unseen, ice_slice_of(ice_uri_basename(uri)), uri));
    }
    for (size_t i = 0; i < sweep->files.count; i++) {
        ice_sweep_file *file = &sweep->files.items[i];
        if (file->fate != ICE_SWEEP_DELETE ||
            !ice_map_find(&unseen, ice_slice_of(ice_uri_basename(file->uri))))
            continue;
        file->fate = ICE_SWEEP_SPARED;
        ice_arena_reset(&list->scratch);
        const char *uri = ice_uri_canonical(&list->scratch, file->uri);
        ICE_TRY_ALLOC(uri);
        const char *recorded = ice_map_get(&unseen, ice_slice_of(ice_uri_split(uri).path));
        if (recorded && ice_spellings_agree(&asked->spellings, recorded, uri, err))
            continue;
        if (recorded && !asked->options->keep_ambiguous) {
            rc = ICE_REFUSED;
            break;
        }
        list->orphans->files_in_doubt++;
    }
done:
    ice_map_clear(&unseen);
    return rc;
}

static int compare_uris(const void *a, const void *b)
{
    return strcmp(((const ice_sweep_file *)a)->uri, ((const ice_sweep_file *)b)->uri);
}

static void drop_spared_and_young(orphans_plan *orphans)
{
    ice_sweep *sweep = &orphans->sweep;
    size_t kept = 0;

    for (size_t i = 0; i < sweep->files.count; i++) {
        ice_sweep_file file = sweep->files.items[i];
        if (file.fate != ICE_SWEEP_DELETE)
            continue;
        /* A store that gives no time gives 0. */
        if (file.modified_ms <= 0 || file.modified_ms >= orphans->cutoff_ms)
            orphans->files_too_young++;
        else
            sweep->files.items[kept++] = file;
    }
    sweep->files.count = kept;
}

static ice_status find_orphans(orphans_plan *orphans, request *asked, ice_error *err)
{
    ice_sweep *sweep = &orphans->sweep;
    ice_table *table = sweep->table;
    listing list = {.orphans = orphans};
    ice_status rc = ice_reach_walk(&sweep->needed, table, NULL, err);

    if (rc != ICE_OK) {
        ice_error_append(err, ". Nothing was deleted; 'icetow check' looks for damage");
        return rc;
    }
    list.known = sweep->needed.files.entries.count;
    ICE_TRY_ALLOC(list.seen = calloc(list.known + 1, sizeof *list.seen));
    ice_progress_begin(table->runtime, "listing", 0, 0);
    rc = ice_storage_list(table->storage, orphans->folder, true, visit_file, &list, err);
    ice_progress_end(table->runtime);
    ICE_TRY(rc);
    ICE_TRY(ice_sweep_reload(sweep, err));
    ICE_TRY(ice_sharing_check_metadata(sweep, err));
    ICE_TRY(spare_aliases(&list, asked, err));
    drop_spared_and_young(orphans);
    ICE_VEC_SORT(&sweep->files, compare_uris);
done:
    free(list.seen);
    ice_arena_clear(&list.scratch);
    return rc;
}

/* Unfinished uploads are no files, and many roles may not list them. */
static ice_status sweep_uploads(orphans_plan *orphans, bool dry_run, ice_error *err)
{
    ice_table *table = orphans->sweep.table;
    ice_status rc = ice_storage_abort_uploads(&orphans->uploads, table->storage, orphans->folder,
                                              orphans->cutoff_ms, dry_run, err);
    if (!dry_run || (rc != ICE_DENIED && rc != ICE_UNSUPPORTED))
        return rc;
    orphans->uploads = 0;
    ice_warn(table->runtime, "unfinished uploads under %s can't be listed, and are left alone",
             orphans->folder);
    return ICE_OK;
}

/* Reporting and applying */

static ice_status describe(ice_report *report, const orphans_plan *orphans, const char *verb,
                           ice_error *err)
{
    const ice_sweep *sweep = &orphans->sweep;

    ice_report_text(report, "table", sweep->table->name);
    ice_report_text(report, "location", orphans->folder);
    ice_report_time(report, "older_than", orphans->cutoff_ms);
    ice_report_count(report, "files_listed", orphans->files_listed);
    ice_report_count(report, "files_too_young", orphans->files_too_young);
    ice_report_count(report, "uploads_aborted", orphans->uploads);
    ice_report_list(report, "orphans", ORPHANS_SHOWN);
    for (size_t i = 0; i < sweep->files.count; i++) {
        const ice_sweep_file *file = &sweep->files.items[i];
        if (file->fate != ICE_SWEEP_DELETE)
            continue;
        ice_report *row = ice_report_row(report, "orphans");
        ice_report_time(row, "modified_at", file->modified_ms);
        ice_report_bytes(row, "size", file->size);
        ice_report_text(row, "location", file->uri);
    }
    ice_sweep_report(report, sweep);
    ice_report_hide(report, "table");
    ice_report_hide(report, "files_deleted");
    ice_report_hide(report, "bytes_deleted");
    if (!orphans->uploads)
        ice_report_hide(report, "uploads_aborted");

    if (sweep->files.count)
        ice_report_set_summary(
            report, "%s %s (%s) of %s.", verb,
            ice_count_of(ice_report_get_int(report, "files_deleted", 0), "orphan file").text,
            ice_display_size(ice_report_get_int(report, "bytes_deleted", 0)).text,
            sweep->table->name);
    else
        ice_report_set_summary(report, "%s has no orphan files%s.", sweep->table->name,
                               orphans->files_too_young ? " that are old enough" : "");
    if (orphans->files_in_doubt)
        ice_report_note(report,
                        "Left alone: %s with the name of one that the table records under another "
                        "path, which may lead to the same file.",
                        ice_count_of(orphans->files_in_doubt, "file").text);
    return ice_report_check(report, err);
}

static ice_status apply(ice_plan *plan, ice_report *result, ice_error *err)
{
    orphans_plan *orphans = (orphans_plan *)plan;
    ice_status rc = ice_sweep_run(&orphans->sweep, err);

    if (rc == ICE_OK && orphans->uploads)
        rc = sweep_uploads(orphans, false, err);
    else
        orphans->uploads = 0;
    plan->partly_applied = true;
    ice_status described = describe(result, orphans, "Deleted", rc == ICE_OK ? err : NULL);
    return rc == ICE_OK ? described : rc;
}

static void clear(ice_plan *plan)
{
    ice_sweep_clear(&((orphans_plan *)plan)->sweep);
}

static const ice_plan_kind kind = {sizeof(orphans_plan), apply, clear};

/* Planning */

static ice_status choose_folder(orphans_plan *orphans, const char *given, ice_error *err)
{
    const ice_table *table = orphans->sweep.table;
    ice_arena *arena = &orphans->plan.arena;

    if (given)
        ICE_CHECK(ice_uri_from_user(&orphans->folder, arena, given, err));
    else
        ICE_CHECK_ALLOC(orphans->folder = ice_table_resolve(arena, table, table->meta->location));
    /* With the slash, a link at the end counts too. */
    const char *inside = ice_arena_printf(arena, "%s/", orphans->folder);
    ICE_CHECK_ALLOC(inside);
    if (!ice_table_owns(table, inside))
        return ice_error_set(err, ICE_REFUSED,
                             "%s is outside the locations of %s, which 'icetow describe' shows",
                             orphans->folder, table->name);
    if (*ice_uri_split(orphans->folder).path != '/' &&
        !ice_uri_split(orphans->folder).authority.len)
        return ice_error_set(err, ICE_REFUSED,
                             "the location of %s is relative, so there is no telling which folder "
                             "'%s' is",
                             table->name, orphans->folder);
    return ICE_OK;
}

static ice_status make_plan(orphans_plan *orphans, const char *name, request *asked, ice_error *err)
{
    ice_plan *plan = &orphans->plan;
    ice_sweep *sweep = &orphans->sweep;

    orphans->cutoff_ms = asked->cutoff_ms;
    ICE_CHECK(ice_session_open_table(&sweep->table, plan->session, name, ICE_TO_CHANGE, err));
    ICE_CHECK(ice_sweep_check_allowed(sweep->table, err));
    ICE_CHECK(choose_folder(orphans, asked->options->location, err));
    ICE_CHECK(find_orphans(orphans, asked, err));
    ICE_CHECK(sweep_uploads(orphans, true, err));
    plan->needs_confirmation = sweep->files.count || orphans->uploads;
    if (plan->needs_confirmation)
        ICE_CHECK(
            ice_sharing_check_catalog(&asked->neighbours, sweep->table, orphans->folder, err));
    return describe(plan->report, orphans, "Will delete", err);
}

static ice_status plan_table(ice_plan **out, ice_session *session, const char *name, void *context,
                             ice_error *err)
{
    orphans_plan *orphans = ice_plan_new(&kind, session);

    *out = NULL;
    ICE_CHECK_ALLOC(orphans);
    return ice_plan_finish(out, &orphans->plan, make_plan(orphans, name, context, err));
}

ice_status ice_orphans_plan(ice_plan **out, ice_session *session,
                            const ice_orphans_options *options, ice_error *err)
{
    static const char *const totals[] = {"files_listed", "files_deleted", "bytes_deleted", NULL};
    static const ice_table_operation operation = {plan_table, "Will delete the orphan files of",
                                                  "Deleted the orphan files of", totals};
    int64_t now = ice_now_ms();
    request asked = {.options = options, .cutoff_ms = now - DEFAULT_GRACE_MS};
    ice_status rc;

    *out = NULL;
    if (options->older_than)
        ICE_TRY(ice_cutoff_parse(&asked.cutoff_ms, session, options->older_than, now, err));
    if (asked.cutoff_ms > now - LEAST_GRACE_MS)
        ICE_FAIL(ICE_INVALID,
                 "the cut-off '%s' is less than 24 hours ago, and the files of a running write "
                 "look like orphans until it commits; choose an earlier one",
                 options->older_than);
    ICE_TRY(ice_spellings_declare(&asked.spellings, options->equal_schemes,
                                  options->equal_authorities, err));
    rc = ice_plan_each_table(out, session, options->table, &operation, &asked, err);
done:
    ice_spellings_clear(&asked.spellings);
    ice_neighbours_clear(&asked.neighbours);
    return rc;
}
