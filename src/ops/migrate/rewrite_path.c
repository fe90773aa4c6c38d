/* Stages a version's metadata with new paths, and lists what must be copied: the files that it
 * reaches and the start version does not. Only the staging folder is written to, the list last. */
#include "icetow/rewrite_path.h"

#include "base/random.h"
#include "base/uri.h"
#include "ops/migrate/confinement.h"
#include "ops/migrate/migration.h"
#include "ops/plan.h"
#include "ops/report.h"
#include "ops/session.h"

enum {
    LIST_CHUNK = 256 << 10
};

typedef struct rewrite_plan {
    ice_plan plan;
    ice_migration migration; /* of the end version */
    ice_table *start;        /* or NULL */
    ice_reach copied;        /* what the start version reaches */
    const char *name;        /* the table's */
    const char *latest;      /* the end version's path at the target */
    const char *file_list;   /* or NULL */
} rewrite_plan;

/* Versions */

/* Sets *out to the version's place in the log, which the current file ends. */
static ice_status find_version(size_t *out, const ice_table *table, const char *what,
                               const char *version, ice_error *err)
{
    const json_object *log = ice_json_get(table->meta->json, "metadata-log");
    size_t count = ice_json_length(log);

    for (*out = count; *out != SIZE_MAX; --*out) {
        const char *path = *out < count ? ice_json_string(ice_json_at(log, *out), "metadata-file")
                                        : table->state.metadata_location;
        if (strcmp(ice_uri_basename(path), version) == 0 || ice_uri_same(path, version))
            return ICE_OK;
    }
    return ice_error_set(err, ICE_NOT_FOUND,
                         "the %s version '%s' is not in the metadata log of %s; give the name of a "
                         "metadata file, such as %s",
                         what, version, table->name,
                         ice_uri_basename(table->state.metadata_location));
}

static ice_status open_version(ice_table **out, ice_arena *arena, const ice_table *table,
                               size_t place, ice_error *err)
{
    const json_object *entry = ice_json_at(ice_json_get(table->meta->json, "metadata-log"), place);
    const char *uri = entry
                          ? ice_table_resolve(arena, table, ice_json_string(entry, "metadata-file"))
                          : table->state.metadata_location;
    ICE_CHECK_ALLOC(uri);
    return ice_table_open_path(out, table->storage, uri, err);
}

static ice_status open_versions(rewrite_plan *self, const ice_rewrite_path_options *options,
                                ice_error *err)
{
    ice_migration *m = &self->migration;
    ice_table *earlier;

    ICE_CHECK(
        ice_session_open_table(&m->source, self->plan.session, options->table, ICE_TO_READ, err));
    ICE_CHECK_ALLOC(self->name = ice_arena_strdup(&m->arena, m->source->name));
    size_t current = ice_json_length(ice_json_get(m->source->meta->json, "metadata-log"));
    size_t start = 0, end = current;
    if (options->start_version)
        ICE_CHECK(find_version(&start, m->source, "start", options->start_version, err));
    if (options->end_version)
        ICE_CHECK(find_version(&end, m->source, "end", options->end_version, err));
    if (start > end)
        return ice_error_set(err, ICE_INVALID, "the start version %s is newer than the end version",
                             options->start_version);
    if (options->start_version)
        ICE_CHECK(open_version(&self->start, &m->arena, m->source, start, err));
    if (end == current)
        return ICE_OK;
    ICE_CHECK(open_version(&earlier, &m->arena, m->source, end, err));
    ice_table_free(m->source);
    m->source = earlier;
    return ICE_OK;
}

/* Places */

static ice_status read_prefixes(rewrite_plan *self, const ice_rewrite_path_options *options,
                                ice_error *err)
{
    ice_migration *m = &self->migration;
    ice_path_rule rule = {.from = ice_uri_trim(&m->arena, options->source_prefix)};
    const char *home = ice_table_resolve(&m->arena, m->source, m->source->meta->location);

    ICE_CHECK(ice_uri_from_user(&rule.to, &m->arena, options->target_prefix, err));
    ICE_CHECK_ALLOC(home && rule.from && ICE_VEC_PUSH(&m->paths.rules, rule));
    m->paths.source = m->source;
    m->paths.keeps_names = true;
    ICE_CHECK(ice_path_map_find(&m->paths.location, &m->arena, &m->paths, m->source->meta->location,
                                err));
    if (!m->paths.location)
        return ice_error_set(err, ICE_INVALID, "%s lies at %s, which is not below the prefix %s",
                             self->name, m->source->meta->location, rule.from);
    ICE_CHECK(ice_uri_check_apart(m->paths.location, home, err));
    return ice_path_map_metadata_file(&self->latest, &m->arena, &m->paths,
                                      m->source->state.metadata_location, err);
}

/* Staged files replace what they find, which must never be a table's own. */
static ice_status check_staging(ice_migration *m, ice_error *err)
{
    const char *folder = ice_migration_destination(&m->arena, m, m->paths.location), *file;
    ice_metadata *found = NULL;

    ICE_CHECK_ALLOC(folder);
    bool is_taken =
        ice_uri_same(folder, m->paths.location) || ice_uri_same(folder, m->source->meta->location);
    ice_status rc = ice_metadata_find_latest(&file, &m->arena, m->storage, folder, err);
    if (rc == ICE_OK)
        rc = ice_metadata_load(&found, m->storage, file, err);
    /* By path alone, since a host has many names. */
    is_taken |=
        found && ice_uri_same(ice_uri_split(found->location).path, ice_uri_split(folder).path);
    is_taken |= found && ice_uri_same(found->location, m->source->meta->location);
    ice_metadata_free(found);
    if (is_taken)
        return ice_error_set(err, ICE_REFUSED,
                             "staging in %s could replace a table's own files; choose a folder of "
                             "its own",
                             m->staging);
    return rc == ICE_NOT_FOUND || rc == ICE_INVALID ? ICE_OK : rc;
}

static ice_status choose_staging(rewrite_plan *self, const ice_rewrite_path_options *options,
                                 ice_error *err)
{
    ice_migration *m = &self->migration;

    m->storage = m->source->storage;
    if (options->staging_location) {
        ICE_CHECK(ice_uri_from_user(&m->staging, &m->arena, options->staging_location, err));
        ICE_CHECK(check_staging(m, err));
    } else {
        ICE_CHECK_ALLOC(m->staging =
                            ice_arena_printf(&m->arena, "%s/copy-table-staging-%s",
                                             m->paths.rules.items[0].to, ice_uuid_random().text));
    }
    if (!options->no_file_list)
        ICE_CHECK_ALLOC(self->file_list = ice_uri_join(&m->arena, m->staging, "file-list"));
    return ICE_OK;
}

/* What is new */

static bool is_new_snapshot(void *context, const ice_snapshot *snapshot)
{
    const ice_table *start = ((const rewrite_plan *)context)->start;
    return !start || !ice_metadata_snapshot(start->meta, snapshot->id);
}

/* Expiry may have taken the start version's lists, so a manifest's own numbers count too. */
static bool is_from_start(const rewrite_plan *self, const ice_manifest_file *manifest)
{
    const ice_metadata *start = self->start->meta;
    return ice_metadata_snapshot(start, manifest->added_snapshot_id) ||
           (manifest->sequence_number > 0 &&
            manifest->sequence_number <= start->last_sequence_number);
}

static bool is_new_manifest(void *context, const ice_manifest_file *manifest)
{
    return !is_from_start(context, manifest);
}

/* An earlier run's manifests and delete files count at the size that they have at the target. One
 * that is not found there is staged again. */
static ice_status mark_copied(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    const rewrite_plan *self = context;
    const ice_migration *m = &self->migration;
    ice_migrated_file *file = &m->files[index];
    const ice_reached *source = file->source;
    ice_file_info info;

    if (!ice_map_find(&self->copied.files, m->reached.files.entries.items[index].key) &&
        !(source->manifest && is_from_start(self, source->manifest)))
        return ICE_OK;
    if (source->kind == ICE_KIND_MANIFEST || source->kind == ICE_KIND_POSITION_DELETES) {
        ice_status rc = ice_storage_stat(&info, m->storage, file->target, err);
        if (rc != ICE_OK)
            return rc == ICE_NO_FILE ? ICE_OK : rc;
        file->size = info.size;
    }
    file->presence = ICE_PUBLISHED;
    return ICE_OK;
}

static ice_status mark_unsized(void *context, size_t index, int worker, ice_error *err)
{
    const rewrite_plan *self = context;
    ice_file_kind kind = self->migration.files[index].source->kind;
    if (kind == ICE_KIND_MANIFEST || kind == ICE_KIND_POSITION_DELETES)
        return ICE_OK;
    return mark_copied(context, index, worker, err);
}

static ice_status walk_new_files(rewrite_plan *self, bool every_manifest, ice_task_fn mark,
                                 ice_error *err)
{
    ice_migration *m = &self->migration;
    ice_runtime *runtime = m->source->runtime;
    const ice_reach_options news = {.wants_snapshot = is_new_snapshot,
                                    .wants_manifest = every_manifest ? NULL : is_new_manifest,
                                    .all_statistics = true,
                                    .context = self};

    ice_reach_clear(&m->reached);
    ICE_CHECK(ice_reach_walk(&m->reached, m->source, &news, err));
    ICE_CHECK(ice_migration_place_files(m, err));
    return mark ? ice_parallel_for(runtime, m->file_count, ice_runtime_jobs(runtime), mark, self,
                                   err)
                : ICE_OK;
}

static ice_status survey(rewrite_plan *self, ice_error *err)
{
    const ice_migration *m = &self->migration;
    /* Files that expiry hides are listed again, which costs the copier a look at each. */
    const ice_reach_options leniently = {.on_unreadable = ice_reach_pass_over};
    ice_error failure;

    if (!self->start)
        return walk_new_files(self, true, NULL, err);
    ICE_CHECK(ice_reach_walk(&self->copied, self->start, &leniently, err));
    ice_status rc = walk_new_files(self, false, NULL, err);
    if (rc == ICE_OK &&
        ice_parallel_for(m->source->runtime, m->file_count, ice_runtime_jobs(m->source->runtime),
                         mark_copied, self, &failure) != ICE_OK) {
        ICE_CHECK(ice_runtime_check(m->source->runtime, err));
        ice_warn(m->source->runtime,
                 "%s; earlier manifests can't be measured at the target, so they are staged again",
                 failure.message);
        return walk_new_files(self, true, mark_unsized, err);
    }
    for (size_t i = 0; rc == ICE_OK && i < m->file_count; i++) {
        const ice_manifest_file *manifest = m->files[i].source->manifest;
        if (manifest && ice_migration_is_due(&m->files[i]) && is_from_start(self, manifest))
            return walk_new_files(self, true, mark_copied, err);
    }
    return rc;
}

/* The list */

static bool is_listed(const ice_migrated_file *file)
{
    return !file->is_gone && file->presence != ICE_PUBLISHED;
}

/* Copiers split a line at its first comma, and trim both halves. */
static ice_status put_line(ice_buf *out, const char *from, const char *to, ice_error *err)
{
    ICE_CHECK_ALLOC(from);
    if (strpbrk(from, ",\r\n") || strpbrk(to, "\r\n") || ice_ends_with(from, " "))
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "a file list can't hold %s, with its comma, line break or last space; "
                             "'icetow migrate' can move this table",
                             strpbrk(to, "\r\n") ? to : from);
    ice_buf_printf(out, "%s,%s\n", from, to);
    return ice_buf_check(out, err);
}

/* Without an output, only checks that each line can be written, and that no link leads it astray.
 */
static ice_status write_lines(ice_output *output, const rewrite_plan *self, ice_error *err)
{
    ice_status rc;
    const ice_migration *m = &self->migration;
    ice_arena scratch = {0};
    ice_buf lines = {0};

    for (size_t i = 0; i < m->file_count; i++) {
        const ice_migrated_file *file = &m->files[i];
        const char *target;
        if (!is_listed(file))
            continue;
        ice_arena_reset(&scratch);
        ICE_TRY(ice_migration_target(&target, &scratch, m, file, err));
        if (!output)
            ICE_TRY(ice_path_map_check_links(&m->paths, file->source->path, target, err));
        ICE_TRY(put_line(&lines,
                         ice_kind_is_plain(file->source->kind)
                             ? ice_table_resolve(&scratch, m->source, file->source->path)
                             : ice_migration_destination(&scratch, m, target),
                         target, err));
        if (lines.len < LIST_CHUNK)
            continue;
        if (output)
            ICE_TRY(ice_output_write(output, lines.data, lines.len, err));
        lines.len = 0;
    }
    ICE_TRY(
        put_line(&lines, ice_migration_destination(&scratch, m, self->latest), self->latest, err));
    if (output)
        ICE_TRY(ice_output_write(output, lines.data, lines.len, err));
done:
    ice_buf_clear(&lines);
    ice_arena_clear(&scratch);
    return rc;
}

static ice_status describe(ice_report *report, const rewrite_plan *self, bool done, ice_error *err)
{
    const ice_migration *m = &self->migration;
    int64_t counts[ICE_KIND_COUNT] = {0}, files = 1, bytes = 0;

    for (size_t i = 0; i < m->file_count; i++) {
        const ice_migrated_file *file = &m->files[i];
        if (!is_listed(file))
            continue;
        files++;
        counts[file->source->kind]++;
        if (ice_kind_is_plain(file->source->kind))
            bytes += ICE_MIN(ICE_MAX(file->size, 0), INT64_MAX - bytes);
    }
    ice_report_set_summary(report, "%s the metadata of %s for %s, with %s to copy.",
                           done ? "Staged" : "Will stage", self->name, m->paths.location,
                           ice_count_of(files, "file").text);
    ice_report_text(report, "latest_version", ice_uri_basename(self->latest));
    ice_report_text(report, "file_list_location", self->file_list ? self->file_list : "N/A");
    ice_report_count(report, "rewritten_manifest_file_paths_count", counts[ICE_KIND_MANIFEST]);
    ice_report_count(report, "rewritten_delete_file_paths_count",
                     done ? m->deletes_rewritten : counts[ICE_KIND_POSITION_DELETES]);
    ice_report_text(report, "staging_location", m->staging);
    ice_report_text(report, "metadata_to_register", self->latest);
    ice_report_count(report, "files_to_copy", files);
    ice_report_bytes(report, "data_bytes_to_copy", bytes);
    ice_report_hide(report, "files_to_copy");
    return ice_report_check(report, err);
}

static ice_status apply(ice_plan *plan, ice_report *result, ice_error *err)
{
    ice_status rc;
    rewrite_plan *self = (rewrite_plan *)plan;
    ice_migration *m = &self->migration;
    ice_metadata *meta = NULL;
    ice_output *list = NULL;

    ICE_TRY(ice_migration_move_files(m, err));
    ICE_TRY(ice_migration_metadata(&meta, m, err));
    ICE_TRY(ice_migration_write_metadata(m, meta, self->latest, err));
    ICE_TRY(ice_storage_flush(m->storage, err));
    if (self->file_list) {
        ICE_TRY(ice_storage_create(&list, m->storage, self->file_list, ICE_WRITE_REPLACE,
                                   ICE_SIZE_UNKNOWN, err));
        ICE_TRY(write_lines(list, self, err));
        ICE_TRY(ice_output_commit(list, err));
        ICE_TRY(ice_storage_flush(m->storage, err));
    }
    rc = describe(result, self, true, err);
done:
    ice_output_free(list);
    ice_metadata_free(meta);
    return rc;
}

static void clear(ice_plan *plan)
{
    rewrite_plan *self = (rewrite_plan *)plan;
    ice_migration_clear(&self->migration);
    ice_reach_clear(&self->copied);
    ice_table_free(self->start);
}

static const ice_plan_kind kind = {sizeof(rewrite_plan), apply, clear};

static ice_status make_plan(rewrite_plan *self, const ice_rewrite_path_options *options,
                            ice_error *err)
{
    const char *from = options->source_prefix, *to = options->target_prefix;

    self->migration = ice_migration_blank();
    self->copied.hashes_keys = self->migration.reached.hashes_keys;
    if (!from || !*from || !to || !*to)
        return ice_error_set(err, ICE_INVALID, "the %s prefix is empty",
                             from && *from ? "target" : "source");
    if (ice_uri_has_secret(from))
        return ice_error_set(err, ICE_INVALID, "the source prefix may not hold a password");
    ICE_CHECK(open_versions(self, options, err));
    ICE_CHECK(read_prefixes(self, options, err));
    ICE_CHECK(choose_staging(self, options, err));
    ICE_CHECK(survey(self, err));
    ice_reach_clear(&self->copied);
    if (self->file_list)
        ICE_CHECK(write_lines(NULL, self, err));
    return describe(self->plan.report, self, false, err);
}

ice_status ice_rewrite_path_plan(ice_plan **out, ice_session *session,
                                 const ice_rewrite_path_options *options, ice_error *err)
{
    rewrite_plan *self = ice_plan_new(&kind, session);
    *out = NULL;
    ICE_CHECK_ALLOC(self);
    return ice_plan_finish(out, &self->plan, make_plan(self, options, err));
}
