#include "table/plan.h"

#include <stdatomic.h>

#include "base/cursor.h"
#include "base/map.h"
#include "expr/expr.h"

/* About what a task takes, without and with its file's metrics. */
#define TASK_BYTES 512
#define MEASURED_TASK_BYTES 4096

/* One manifest's share of the plan. */
typedef struct planned_manifest {
    const struct ice_planner *planner;
    const ice_manifest_file *row;
    bool is_read;
    ICE_VEC(ice_file_task) tasks;
    ice_arena arena;
} planned_manifest;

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

typedef struct ice_planner {
    const ice_table *table;
    ice_scan_options options;
    ice_column_mask measured;
    size_t most_tasks; /* no manifest of data is begun while this many are held */
    ice_manifest_list list;
    ICE_VEC(planned_manifest) manifests; /* those of deletes first */
    size_t gathered;                     /* the manifests before this one are in earlier parts */
    atomic_size_t held_tasks;
    delete_index deletes;
    ice_arena delete_files;
} ice_planner;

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
    const ice_scan_options *options = &manifest->planner->options;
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
    ice_planner *p = context;
    planned_manifest *manifest = &p->manifests.items[p->gathered + index];
    bool of_deletes = manifest->row->holds_deletes;

    if (manifest->is_read || (!of_deletes && index > 0 && p->held_tasks >= p->most_tasks))
        return ICE_OK;
    manifest->is_read = true;
    ICE_CHECK(ice_table_skim_manifest(p->table, manifest->row,
                                      of_deletes ? ICE_ALL_COLUMNS : p->measured, plan_entry,
                                      manifest, err));
    p->held_tasks += of_deletes ? 0 : manifest->tasks.count;
    return ICE_OK;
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
        if (found.count == 0)
            continue;
        size_t size = found.count * sizeof(ice_data_file *);
        bool as_before =
            i > 0 && task[-1].delete_count == found.count &&
            memcmp((const void *)task[-1].deletes, (const void *)found.items, size) == 0;
        ICE_TRY_ALLOC(task->deletes = as_before ? task[-1].deletes
                                                : ice_arena_copy(&plan->arena, found.items, size));
    }
    rc = ice_buf_check(&index->key, err);
done:
    ICE_VEC_CLEAR(&found);
    return rc;
}

static ice_status gather(ice_scan_plan *out, ice_planner *p, ice_error *err)
{
    for (; p->gathered < p->manifests.count && p->manifests.items[p->gathered].is_read;
         p->gathered++) {
        planned_manifest *manifest = &p->manifests.items[p->gathered];
        bool of_deletes = manifest->row->holds_deletes;
        ice_arena_adopt(of_deletes ? &p->delete_files : &out->arena, &manifest->arena);
        for (size_t i = 0; i < manifest->tasks.count; i++) {
            ice_file_task task = manifest->tasks.items[i];
            ICE_CHECK_ALLOC(of_deletes ? ICE_VEC_PUSH(&out->delete_files, task.file) &&
                                             index_delete_file(&p->deletes, task.file)
                                       : ICE_VEC_PUSH(&out->tasks, task));
        }
        ICE_VEC_CLEAR(&manifest->tasks);
    }
    p->held_tasks -= out->tasks.count;
    return out->delete_files.count ? attach_deletes(out, &p->deletes, err) : ICE_OK;
}

static void free_planner(ice_planner *p)
{
    if (!p)
        return;
    for (size_t i = 0; i < p->manifests.count; i++) {
        ICE_VEC_CLEAR(&p->manifests.items[i].tasks);
        ice_arena_clear(&p->manifests.items[i].arena);
    }
    ICE_VEC_CLEAR(&p->manifests);
    ice_manifest_list_clear(&p->list);
    ice_map_clear(&p->deletes.by_path);
    ice_map_clear(&p->deletes.by_partition);
    ice_arena_clear(&p->deletes.arena);
    ice_buf_clear(&p->deletes.key);
    ice_arena_clear(&p->delete_files);
    free(p);
}

/* Each manifest is held whole, with its tasks, so fewer of the large ones are read at once. */
static int choose_width(const ice_planner *p)
{
    size_t room = ice_budget_total(p->table->runtime) / 6;
    int width = ice_table_read_width(p->table);

    for (; width > 2; width = ICE_MAX(width / 2, 2)) {
        size_t large = 0;
        for (size_t i = p->gathered; i < p->manifests.count && large <= room; i++) {
            size_t length = (size_t)ICE_MAX(p->manifests.items[i].row->length, 0);
            large += length > room / (size_t)width ? length : 0;
        }
        if (large <= room)
            break;
    }
    return width;
}

ice_status ice_scan_plan_advance(ice_scan_plan *plan, ice_error *err)
{
    ice_planner *p = plan->planner;

    plan->has_more = false;
    plan->tasks.count = 0;
    ice_arena_clear(&plan->arena);
    ICE_CHECK(ice_parallel_for(p->table->runtime, p->manifests.count - p->gathered, choose_width(p),
                               plan_manifest, p, err));
    ICE_CHECK(gather(plan, p, err));
    plan->has_more = p->gathered < p->manifests.count;
    if (!plan->has_more) {
        ice_arena_adopt(&plan->arena, &p->delete_files);
        free_planner(p);
        plan->planner = NULL;
    }
    return ICE_OK;
}

static ice_column_mask columns_read(const ice_expr *expr)
{
    ice_column_mask mask = expr->kind == ICE_EXPR_COLUMN ? ice_column_mask_of(expr->field_id) : 0;
    for (size_t i = 0; i < expr->arg_count; i++)
        mask |= columns_read(expr->args[i]);
    return mask;
}

static ice_status choose_manifests(ice_planner *p, bool of_deletes, ice_error *err)
{
    for (size_t i = 0; i < p->list.manifests.count; i++) {
        const ice_manifest_file *row = &p->list.manifests.items[i];
        const ice_spec *spec = ice_metadata_spec(p->table->meta, row->spec_id);
        if (row->holds_deletes != of_deletes || ice_manifest_is_spent(row) ||
            (spec &&
             !ice_manifest_may_match(p->options.filter, spec, row->summaries, row->summary_count)))
            continue;
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(&p->manifests, (planned_manifest){.planner = p, .row = row}));
    }
    return ICE_OK;
}

ice_status ice_table_plan(ice_scan_plan *out, const ice_table *table,
                          const ice_scan_options *options, ice_error *err)
{
    size_t task_bytes = options->with_metrics ? MEASURED_TASK_BYTES : TASK_BYTES;

    if (!options->snapshot)
        return ICE_OK;
    ice_planner *p = out->planner = calloc(1, sizeof(*p));
    ICE_CHECK_ALLOC(p);
    p->table = table;
    p->options = *options;
    p->measured = options->with_metrics ? ICE_ALL_COLUMNS
                  : options->filter     ? columns_read(options->filter)
                                        : 0;
    p->most_tasks =
        options->in_parts ? ice_budget_total(table->runtime) / 4 / task_bytes : SIZE_MAX;
    ICE_CHECK(ice_table_read_manifest_list(&p->list, table, options->snapshot, err));
    ICE_CHECK(choose_manifests(p, true, err));
    ICE_CHECK(choose_manifests(p, false, err));
    return ice_scan_plan_advance(out, err);
}

void ice_scan_plan_clear(ice_scan_plan *plan)
{
    ICE_VEC_CLEAR(&plan->tasks);
    ICE_VEC_CLEAR(&plan->delete_files);
    ice_arena_clear(&plan->arena);
    free_planner(plan->planner);
    *plan = (ice_scan_plan){0};
}
