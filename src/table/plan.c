#include "table/plan.h"

#include "base/cursor.h"
#include "base/map.h"
#include "expr/predicate.h"

/* One manifest's share of the plan. */
typedef struct planned_manifest {
    const struct planner *planner;
    const ice_manifest_file *row;
    ICE_VEC(ice_file_task) tasks;
    ice_arena arena;
} planned_manifest;

typedef struct planner {
    const ice_table *table;
    const ice_scan_options *options;
    ICE_VEC(planned_manifest) manifests;
} planner;

typedef struct delete_link {
    const ice_data_file *file;
    const struct delete_link *next;
} delete_link;

/* Delete files by what they apply to. */
typedef struct delete_index {
    ice_map by_path;
    ice_map by_partition; /* with global equality deletes under the empty key */
    ice_arena arena;
    ice_buf key;
} delete_index;

ice_slice ice_delete_file_target(const ice_data_file *deletes)
{
    if (deletes->content != ICE_CONTENT_POSITION_DELETES)
        return (ice_slice){0};
    if (deletes->referenced_data_file)
        return ice_slice_of(deletes->referenced_data_file);
    const ice_column_metrics *paths = ice_data_file_metrics(deletes, ICE_FIELD_DELETE_PATH);
    bool is_one = paths && paths->lower.len && ice_slice_equal(paths->lower, paths->upper);
    return is_one ? paths->lower : (ice_slice){0};
}

void ice_data_file_key(ice_buf *out, const ice_data_file *file)
{
    ice_buf_append(out, file->path, strlen(file->path) + 1);
    ice_buf_zigzag(out, file->content_offset);
}

static ice_status plan_entry(void *context, ice_entry *entry, const ice_manifest_reader *reader,
                             ice_error *err)
{
    (void)reader;
    planned_manifest *manifest = context;
    const ice_scan_options *options = manifest->planner->options;
    const ice_data_file *file = &entry->file;
    bool is_data = file->content == ICE_CONTENT_DATA;

    if (entry->status == ICE_ENTRY_DELETED)
        return ICE_OK;
    ice_match match = is_data ? ice_match_file(options->filter, file)
                              : ice_match_partition(options->filter, file->spec, file->partition);
    if (match == ICE_MATCH_NONE)
        return ICE_OK;
    ice_file_task task = {
        .file = ice_data_file_copy(&manifest->arena, file, options->with_metrics || !is_data),
        .all_match = match == ICE_MATCH_ALL,
    };
    ICE_CHECK_ALLOC(task.file && ICE_VEC_PUSH(&manifest->tasks, task));
    return ICE_OK;
}

static ice_status plan_manifest(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    planner *p = context;
    planned_manifest *manifest = &p->manifests.items[index];
    bool metrics = p->options->with_metrics || p->options->filter || manifest->row->holds_deletes;
    return ice_table_read_manifest(p->table, manifest->row, metrics ? ICE_READ_METRICS : 0,
                                   plan_entry, manifest, err);
}

static ice_slice partition_key(delete_index *index, const ice_data_file *file)
{
    index->key.len = 0;
    ice_partition_key(&index->key, file->spec, file->partition);
    return ice_buf_slice(&index->key);
}

static bool index_delete_file(delete_index *index, const ice_data_file *file)
{
    ice_slice path = ice_delete_file_target(file);
    bool is_global =
        file->content == ICE_CONTENT_EQUALITY_DELETES && ice_spec_is_unpartitioned(file->spec);
    ice_map_entry *slot =
        path.data ? ice_map_insert(&index->by_path, path, NULL)
                  : ice_map_insert(&index->by_partition,
                                   is_global ? ice_slice_of("") : partition_key(index, file), NULL);
    delete_link *link = ICE_ARENA_NEW(&index->arena, delete_link, 1);
    if (!slot || !link)
        return false;
    *link = (delete_link){file, slot->value};
    slot->value = link;
    return true;
}

static bool may_apply(const ice_data_file *deletes, const ice_data_file *data)
{
    if (deletes->content == ICE_CONTENT_EQUALITY_DELETES)
        return data->sequence_number < deletes->sequence_number;
    if (data->sequence_number > deletes->sequence_number)
        return false;
    const ice_column_metrics *paths = ice_data_file_metrics(deletes, ICE_FIELD_DELETE_PATH);
    ice_slice path = ice_slice_of(data->path);
    return deletes->referenced_data_file || !paths || !paths->lower.len || !paths->upper.len ||
           (ice_slice_compare(paths->lower, path) <= 0 &&
            ice_slice_compare(path, paths->upper) <= 0);
}

static ice_status attach_deletes(ice_scan_plan *plan, delete_index *index, ice_error *err)
{
    ice_status rc = ICE_OK;
    ICE_VEC(const ice_data_file *) found = {0};

    for (size_t i = 0; i < plan->tasks.count; i++) {
        ice_file_task *task = &plan->tasks.items[i];
        const delete_link *chains[] = {
            ice_map_get(&index->by_path, ice_slice_of(task->file->path)),
            ice_map_get(&index->by_partition, partition_key(index, task->file)),
            ice_map_get(&index->by_partition, ice_slice_of("")),
        };
        const ice_data_file *vector = NULL;
        for (const delete_link *link = chains[0]; link; link = link->next) {
            if (link->file->format != ICE_FORMAT_PUFFIN || !may_apply(link->file, task->file))
                continue;
            if (vector)
                ICE_FAIL(ICE_CORRUPT, "%s has more than one deletion vector", task->file->path);
            vector = link->file;
        }

        found.count = 0;
        for (size_t c = 0; c < ICE_COUNT(chains); c++)
            for (const delete_link *link = chains[c]; link; link = link->next)
                if (may_apply(link->file, task->file) &&
                    (!vector || link->file == vector ||
                     link->file->content == ICE_CONTENT_EQUALITY_DELETES))
                    ICE_TRY_ALLOC(ICE_VEC_PUSH(&found, link->file));
        task->delete_count = found.count;
        if (found.count)
            ICE_TRY_ALLOC(task->deletes = ice_arena_copy(&plan->arena, found.items,
                                                         found.count * sizeof(ice_data_file *)));
    }
    rc = ice_buf_check(&index->key, err);
done:
    ICE_VEC_CLEAR(&found);
    return rc;
}

static ice_status gather(ice_scan_plan *out, planner *p, ice_error *err)
{
    ice_status rc = ICE_OK;
    delete_index index = {0};

    for (size_t m = 0; m < p->manifests.count; m++) {
        planned_manifest *manifest = &p->manifests.items[m];
        ice_arena_adopt(&out->arena, &manifest->arena);
        for (size_t i = 0; i < manifest->tasks.count; i++) {
            ice_file_task task = manifest->tasks.items[i];
            ICE_TRY_ALLOC(task.file->content == ICE_CONTENT_DATA
                              ? ICE_VEC_PUSH(&out->tasks, task)
                              : ICE_VEC_PUSH(&out->delete_files, task.file) &&
                                    index_delete_file(&index, task.file));
        }
        ICE_VEC_CLEAR(&manifest->tasks);
    }
    if (out->delete_files.count)
        rc = attach_deletes(out, &index, err);
done:
    ice_map_clear(&index.by_path);
    ice_map_clear(&index.by_partition);
    ice_arena_clear(&index.arena);
    ice_buf_clear(&index.key);
    return rc;
}

ice_status ice_table_plan(ice_scan_plan *out, const ice_table *table,
                          const ice_scan_options *options, ice_error *err)
{
    ice_status rc;
    ice_manifest_list list = {0};
    planner p = {.table = table, .options = options};

    if (!options->snapshot)
        return ICE_OK;
    ICE_TRY(ice_table_read_manifest_list(&list, table, options->snapshot, err));
    for (size_t i = 0; i < list.manifests.count; i++) {
        const ice_manifest_file *row = &list.manifests.items[i];
        const ice_spec *spec = ice_metadata_spec(table->meta, row->spec_id);
        if (ice_manifest_is_spent(row) ||
            (spec &&
             !ice_manifest_may_match(options->filter, spec, row->summaries, row->summary_count)))
            continue;
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&p.manifests, (planned_manifest){.planner = &p, .row = row}));
    }
    ICE_TRY(ice_parallel_for(table->runtime, p.manifests.count, ice_table_read_width(table),
                             plan_manifest, &p, err));
    ICE_TRY(gather(out, &p, err));
done:
    for (size_t i = 0; i < p.manifests.count; i++) {
        ICE_VEC_CLEAR(&p.manifests.items[i].tasks);
        ice_arena_clear(&p.manifests.items[i].arena);
    }
    ICE_VEC_CLEAR(&p.manifests);
    ice_manifest_list_clear(&list);
    return rc;
}

void ice_scan_plan_clear(ice_scan_plan *plan)
{
    ICE_VEC_CLEAR(&plan->tasks);
    ICE_VEC_CLEAR(&plan->delete_files);
    ice_arena_clear(&plan->arena);
}
