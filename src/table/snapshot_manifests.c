/* A new snapshot's manifests: new ones for the added files, and the parent's, of which those that
 * lose files or are merged are written again. */
#include <inttypes.h>

#include "base/uri.h"
#include "table/ownership.h"
#include "table/plan.h"
#include "table/snapshot_draft.h"

/* The parent's manifests that become one. */
typedef struct bin {
    struct rewrite *job;
    ICE_VEC(const ice_manifest_file *) inputs;
    int64_t bytes;
    bool must_write;
    ice_manifest_writer *writer;
    ice_buf key;
    ice_manifest_file output; /* has no path if there is none */
} bin;

typedef struct rewrite {
    ice_snapshot_draft *draft;
    ice_map removed;       /* by ice_data_file_key(); the value is set once the file is found */
    ice_map removed_paths; /* of data files */
    ice_map partitions;    /* one removed file for each */
    ICE_VEC(bin) bins;
} rewrite;

static ice_status write_file(const char **path, ice_snapshot_draft *draft, bool is_list,
                             ice_slice bytes, ice_error *err)
{
    ice_arena *arena = &draft->arena;
    pthread_mutex_lock(&draft->lock);
    const char *folder = ice_metadata_folder(arena, draft->table->meta);
    const char *name =
        is_list ? ice_arena_printf(arena, "snap-%" PRId64 "-1-%s.avro", draft->snapshot.id,
                                   draft->uuid.text)
                : ice_arena_printf(arena, "%s-m%zu.avro", draft->uuid.text, draft->written.count);
    *path = folder && name ? ice_uri_join(arena, folder, name) : NULL;
    const char *uri = *path ? ice_table_resolve(arena, draft->table, *path) : NULL;
    bool noted = uri && ICE_VEC_PUSH(&draft->written, uri);
    pthread_mutex_unlock(&draft->lock);
    ICE_CHECK_ALLOC(noted);
    ICE_CHECK(ice_table_check_owns(draft->table, uri, err));
    return ice_storage_write(draft->table->storage, uri, ICE_WRITE_FRESH, bytes, err);
}

static ice_status write_manifest(ice_manifest_file *row, ice_snapshot_draft *draft,
                                 ice_manifest_writer *writer, ice_error *err)
{
    ice_slice bytes;
    pthread_mutex_lock(&draft->lock);
    ice_status rc = ice_manifest_writer_finish(&bytes, row, &draft->arena, writer, err);
    pthread_mutex_unlock(&draft->lock);
    ICE_CHECK(rc);
    row->added_snapshot_id = draft->snapshot.id;
    row->sequence_number = draft->snapshot.sequence_number;
    if (row->min_sequence_number == ICE_NONE)
        row->min_sequence_number = row->sequence_number;
    return write_file(&row->path, draft, false, bytes, err);
}

static ice_status count_change(ice_file_totals *totals, ice_snapshot_draft *draft, ice_buf *key,
                               const ice_data_file *file, ice_error *err)
{
    ice_file_totals_add(totals, file);
    key->len = 0;
    ice_partition_key(key, file->spec, file->partition);
    ICE_CHECK_ALLOC(!key->failed &&
                    ice_map_put(&draft->changed_partitions, ice_buf_slice(key), NULL));
    return ICE_OK;
}

static int64_t target_size(const ice_metadata *meta)
{
    return ice_metadata_property_int(meta, "commit.manifest.target-size-bytes", 8 << 20);
}

static ice_status write_added(ice_manifest_list *list, ice_snapshot_draft *draft,
                              const ice_spec *spec, bool holds_deletes, ice_error *err)
{
    ice_status rc = ICE_OK;
    const ice_files *added = &draft->edit->added;
    const ice_metadata *meta = draft->table->meta;
    ice_manifest_writer *writer = NULL;
    ice_buf key = {0};

    for (size_t i = 0; i <= added->count; i++) {
        if (writer &&
            (i == added->count || (int64_t)ice_manifest_writer_size(writer) >= target_size(meta))) {
            ice_manifest_file row;
            ICE_TRY(write_manifest(&row, draft, writer, err));
            ICE_TRY_ALLOC(ICE_VEC_PUSH(&list->manifests, row));
            ice_manifest_writer_free(writer);
            writer = NULL;
        }
        if (i == added->count || added->items[i]->spec->id != spec->id ||
            (added->items[i]->content != ICE_CONTENT_DATA) != holds_deletes)
            continue;
        ice_entry entry = {.status = ICE_ENTRY_ADDED, .file = *added->items[i]};
        entry.file.snapshot_id = draft->snapshot.id;
        entry.file.file_sequence_number = ICE_NONE;
        if (!writer)
            ICE_TRY(ice_manifest_writer_new(&writer, meta, spec, holds_deletes, NULL, err));
        ICE_TRY(ice_manifest_writer_add(writer, &entry, err));
        ICE_TRY(count_change(&draft->added, draft, &key, &entry.file, err));
    }
done:
    ice_manifest_writer_free(writer);
    ice_buf_clear(&key);
    return rc;
}

static bool summary_admits(const ice_partition_summary *summary, const ice_type *type,
                           const ice_value *value)
{
    ice_value lower, upper;
    return value->is_null || ice_type_is_floating(type) ||
           !ice_value_decode(&lower, type, summary->lower) ||
           !ice_value_decode(&upper, type, summary->upper) ||
           (ice_value_compare(type, &lower, value) <= 0 &&
            ice_value_compare(type, value, &upper) <= 0);
}

static bool may_lose_files(const rewrite *job, const ice_manifest_file *row)
{
    for (size_t p = 0; p < job->partitions.entries.count; p++) {
        const ice_data_file *file = job->partitions.entries.items[p].value;
        size_t count = row->summary_count == file->spec->field_count ? row->summary_count : 0,
               i = 0;
        if (file->spec->id != row->spec_id)
            continue;
        while (i < count &&
               summary_admits(&row->summaries[i], file->spec->fields[i].type, &file->partition[i]))
            i++;
        if (i == count)
            return true;
    }
    return false;
}

static ice_status carry_entry(void *context, ice_entry *entry, const ice_manifest_reader *reader,
                              ice_error *err)
{
    bin *b = context;
    ice_snapshot_draft *draft = b->job->draft;
    ice_data_file *file = &entry->file;

    if (entry->status == ICE_ENTRY_DELETED)
        return ICE_OK;
    if (!b->writer)
        ICE_CHECK(ice_manifest_writer_new(&b->writer, draft->table->meta, file->spec,
                                          file->content != ICE_CONTENT_DATA, reader, err));
    b->key.len = 0;
    ice_data_file_key(&b->key, file);
    ICE_CHECK(ice_buf_check(&b->key, err));
    ice_map_entry *named = ice_map_find(&b->job->removed, ice_buf_slice(&b->key));
    ice_slice target = ice_delete_file_target(file);

    entry->status = ICE_ENTRY_EXISTING;
    if (named || (target.data && ice_map_find(&b->job->removed_paths, target))) {
        entry->status = ICE_ENTRY_DELETED;
        file->snapshot_id = draft->snapshot.id;
        b->must_write = true;
        pthread_mutex_lock(&draft->lock);
        if (named)
            named->value = b;
        ice_status rc = count_change(&draft->removed, draft, &b->key, file, err);
        pthread_mutex_unlock(&draft->lock);
        ICE_CHECK(rc);
    }
    return ice_manifest_writer_add(b->writer, entry, err);
}

static ice_status carry_bin(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    ice_status rc = ICE_OK;
    rewrite *job = context;
    bin *b = &job->bins.items[index];

    if (b->must_write || may_lose_files(job, b->inputs.items[0]))
        for (size_t i = 0; i < b->inputs.count; i++)
            ICE_TRY(ice_table_read_manifest(job->draft->table, b->inputs.items[i], ICE_READ_METRICS,
                                            carry_entry, b, err));
    if (!b->must_write)
        b->output = *b->inputs.items[0];
    else if (b->writer)
        rc = write_manifest(&b->output, job->draft, b->writer, err);
done:
    ice_manifest_writer_free(b->writer);
    ice_buf_clear(&b->key);
    return rc;
}

/* Early v1 left out numbers that a list now needs, and only the manifest can tell them. */
static bool lacks_numbers(const ice_manifest_file *row)
{
    return row->spec_id < 0 || row->added_snapshot_id == ICE_NONE || row->added_files < 0 ||
           row->existing_files < 0 || row->deleted_files < 0 || row->added_rows < 0 ||
           row->existing_rows < 0 || row->deleted_rows < 0;
}

static ice_status fill_bins(rewrite *job, const ice_manifest_list *parent, ice_error *err)
{
    ice_status rc = ICE_OK;
    const ice_metadata *meta = job->draft->table->meta;
    int64_t target = target_size(meta), small = 0;
    ice_map open_bins = {0}; /* by spec and content */

    for (size_t i = 0; i < parent->manifests.count; i++)
        small += parent->manifests.items[i].length < target / 2;
    bool merge =
        job->draft->edit->merge_manifests ||
        (ice_metadata_property_bool(meta, "commit.manifest-merge.enabled", true) &&
         small >= ice_metadata_property_int(meta, "commit.manifest.min-count-to-merge", 100));

    /* Pointers to bins stay valid, since there is room for one for each manifest. */
    ICE_TRY_ALLOC(job->bins.items = calloc(parent->manifests.count + 1, sizeof(bin)));
    for (size_t i = 0; i < parent->manifests.count; i++) {
        const ice_manifest_file *row = &parent->manifests.items[i];
        int64_t group[] = {row->spec_id, row->holds_deletes};
        bool merges = merge && row->spec_id >= 0 && row->length < target / 2;
        if (ice_manifest_is_spent(row))
            continue;
        bin *b = merges ? ice_map_get(&open_bins, ICE_KEY(group)) : NULL;
        if (!b || b->bytes + row->length > target) {
            b = &job->bins.items[job->bins.count++];
            b->job = job;
            ICE_TRY_ALLOC(!merges || ice_map_put(&open_bins, ICE_KEY(group), b));
        }
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&b->inputs, row));
        b->bytes += ICE_MAX(row->length, 0);
        b->must_write |= b->inputs.count > 1 || lacks_numbers(row);
    }
done:
    ice_map_clear(&open_bins);
    return rc;
}

static ice_status index_removed(rewrite *job, ice_error *err)
{
    const ice_files *removed = &job->draft->edit->removed;
    ice_buf key = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < removed->count; i++) {
        const ice_data_file *file = removed->items[i];
        key.len = 0;
        ice_data_file_key(&key, file);
        ok = ice_map_put(&job->removed, ice_buf_slice(&key), NULL) &&
             (file->content != ICE_CONTENT_DATA ||
              ice_map_put(&job->removed_paths, ice_slice_of(file->path), NULL));
        key.len = 0;
        ice_partition_key(&key, file->spec, file->partition);
        ok = ok && !key.failed && ice_map_put(&job->partitions, ice_buf_slice(&key), (void *)file);
    }
    ice_buf_clear(&key);
    ICE_CHECK_ALLOC(ok);
    return ICE_OK;
}

static ice_status carry_parent(ice_manifest_list *list, ice_snapshot_draft *draft,
                               const ice_manifest_list *parent, ice_error *err)
{
    ice_status rc;
    rewrite job = {.draft = draft};

    ICE_TRY(index_removed(&job, err));
    ICE_TRY(fill_bins(&job, parent, err));
    bool reads = job.removed.entries.count || job.bins.count < parent->manifests.count;
    ICE_TRY(ice_parallel_for(draft->table->runtime, job.bins.count,
                             reads ? ice_table_read_width(draft->table) : 1, carry_bin, &job, err));
    for (size_t i = 0; i < job.removed.entries.count; i++)
        if (!job.removed.entries.items[i].value)
            ICE_FAIL(ICE_CONFLICT, "another writer removed %s from %s",
                     (const char *)job.removed.entries.items[i].key.data, draft->table->name);
    for (size_t i = 0; i < job.bins.count; i++)
        if (job.bins.items[i].output.path)
            ICE_TRY_ALLOC(ICE_VEC_PUSH(&list->manifests, job.bins.items[i].output));
done:
    for (size_t i = 0; i < job.bins.count; i++)
        ICE_VEC_CLEAR(&job.bins.items[i].inputs);
    ICE_VEC_CLEAR(&job.bins);
    ice_map_clear(&job.removed);
    ice_map_clear(&job.removed_paths);
    ice_map_clear(&job.partitions);
    return rc;
}

static ice_status assign_row_ids(ice_manifest_list *list, ice_snapshot_draft *draft, ice_error *err)
{
    for (size_t i = 0; i < list->manifests.count; i++) {
        ice_manifest_file *row = &list->manifests.items[i];
        if (row->holds_deletes || row->first_row_id != ICE_NONE)
            continue;
        row->first_row_id = draft->table->meta->next_row_id + draft->assigned_row_ids;
        if ((ice_int128)row->first_row_id + row->added_rows + row->existing_rows > INT64_MAX / 2)
            return ice_error_set(err, ICE_CORRUPT, "%s counts more rows than there are row ids",
                                 row->path);
        draft->assigned_row_ids += row->added_rows + row->existing_rows;
    }
    return ICE_OK;
}

ice_status ice_draft_write_manifests(ice_snapshot_draft *draft, ice_error *err)
{
    ice_status rc;
    const ice_metadata *meta = draft->table->meta;
    ice_manifest_list parent = {0}, list = {0};
    ice_buf bytes = {0};

    if (meta->current)
        ICE_TRY(ice_table_read_manifest_list(&parent, draft->table, meta->current, err));
    draft->parent_has_drifted = parent.has_drifted;
    for (size_t i = 0; i < meta->spec_count * 2; i++)
        ICE_TRY(write_added(&list, draft, &meta->specs[i / 2], i % 2, err));
    if (draft->added.data_files + draft->added.delete_files != (int64_t)draft->edit->added.count)
        ICE_FAIL(ICE_CONFLICT, "another writer removed a partition spec of %s", draft->table->name);
    ICE_TRY(carry_parent(&list, draft, &parent, err));
    if (meta->format_version >= 3)
        ICE_TRY(assign_row_ids(&list, draft, err));

    list.origin = parent.origin;
    ICE_TRY(ice_manifest_list_encode(&bytes, &list, meta, &draft->snapshot, err));
    ICE_TRY(write_file(&draft->snapshot.manifest_list, draft, true, ice_buf_slice(&bytes), err));
done:
    ice_buf_clear(&bytes);
    ICE_VEC_CLEAR(&list.manifests);
    ice_manifest_list_clear(&parent);
    return rc;
}
