/* Which files a compaction replaces, and whether that still holds after other commits. */
#include "base/map.h"
#include "ops/compact/compact.h"
#include "table/read_file.h"

/* One partition's files that would gain from a rewrite. */
typedef struct partition {
    ice_task_list tasks;
    bool must_rewrite; /* however few they are */
} partition;

static ice_status consider(ice_map *partitions, ice_arena *arena, ice_buf *key,
                           const ice_compaction *job, const ice_file_task *task, ice_error *err)
{
    /* The same margins as Spark's, so that neither rewrites what the other has made. */
    double share = (double)task->file->file_size / (double)job->target_size;
    bool must_rewrite = job->rewrite_all || task->delete_count || share > 1.8;

    if ((!must_rewrite && share >= 0.75) ||
        (job->allowed && !ice_map_find(job->allowed, ice_slice_of(task->file->path))))
        return ICE_OK;
    key->len = 0;
    ice_partition_key(key, task->file->spec, task->file->partition);
    ice_map_entry *slot = key->failed ? NULL : ice_map_insert(partitions, ice_buf_slice(key), NULL);
    ICE_CHECK_ALLOC(slot);
    if (!slot->value)
        slot->value = ICE_ARENA_NEW(arena, partition, 1);
    partition *found = slot->value;
    ICE_CHECK_ALLOC(found && ICE_VEC_PUSH(&found->tasks, *task));
    found->must_rewrite |= must_rewrite;
    return ICE_OK;
}

/* Oldest first, which keeps rows that came in time order nearly so. */
static int compare_age(const void *left, const void *right)
{
    const ice_data_file *a = ((const ice_file_task *)left)->file;
    const ice_data_file *b = ((const ice_file_task *)right)->file;

    if (a->sequence_number != b->sequence_number)
        return a->sequence_number < b->sequence_number ? -1 : 1;
    return strcmp(a->path, b->path);
}

static ice_status take_partition(ice_compaction *job, partition *chosen, ice_error *err)
{
    job->partitions++;
    ICE_VEC_SORT(&chosen->tasks, compare_age);
    for (size_t i = 0; i < chosen->tasks.count; i++) {
        const ice_file_task *task = &chosen->tasks.items[i];
        ICE_CHECK(ice_file_check_readable(task->file, err));
        for (size_t d = 0; d < task->delete_count; d++)
            ICE_CHECK(ice_file_check_readable(task->deletes[d], err));
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(&job->inputs, *task));
    }
    return ICE_OK;
}

static ice_status choose_inputs(ice_compaction *job, ice_error *err)
{
    ice_map partitions = {0};
    ice_arena arena = {0};
    ice_buf key = {0};
    ice_status rc = ICE_OK;

    for (size_t i = 0; i < job->scan.tasks.count; i++)
        ICE_TRY(consider(&partitions, &arena, &key, job, &job->scan.tasks.items[i], err));
    for (size_t i = 0; i < partitions.entries.count; i++) {
        partition *next = partitions.entries.items[i].value;
        if (next->must_rewrite || (int64_t)next->tasks.count >= job->min_input_files)
            ICE_TRY(take_partition(job, next, err));
    }
done:
    for (size_t i = 0; i < partitions.entries.count; i++) {
        partition *next = partitions.entries.items[i].value;
        if (next)
            ICE_VEC_CLEAR(&next->tasks);
    }
    ice_map_clear(&partitions);
    ice_arena_clear(&arena);
    ice_buf_clear(&key);
    return rc;
}

/* A snapshot's files as seen from the inputs. */
typedef struct survey {
    ice_map inputs; /* their planned tasks, by path */
    ice_map needed; /* the delete files that apply to other data files */
    ice_buf key;
} survey;

static ice_slice key_of(survey *view, const ice_data_file *file)
{
    view->key.len = 0;
    ice_data_file_key(&view->key, file);
    return ice_buf_slice(&view->key);
}

static ice_status take_survey(survey *view, const ice_compaction *job, const ice_scan_plan *scan,
                              ice_error *err)
{
    for (size_t i = 0; i < job->inputs.count; i++)
        ICE_CHECK_ALLOC(ice_map_put(&view->inputs, ice_slice_of(job->inputs.items[i].file->path),
                                    &job->inputs.items[i]));
    for (size_t i = 0; i < scan->tasks.count; i++) {
        const ice_file_task *task = &scan->tasks.items[i];
        if (ice_map_find(&view->inputs, ice_slice_of(task->file->path)))
            continue;
        for (size_t d = 0; d < task->delete_count; d++)
            ICE_CHECK_ALLOC(ice_map_put(&view->needed, key_of(view, task->deletes[d]), NULL));
    }
    return ice_buf_check(&view->key, err);
}

static ice_status end_survey(survey *view, ice_status rc, ice_error *err)
{
    if (rc == ICE_OK)
        rc = ice_buf_check(&view->key, err);
    ice_map_clear(&view->inputs);
    ice_map_clear(&view->needed);
    ice_buf_clear(&view->key);
    return rc;
}

static ice_status find_spent_deletes(ice_compaction *job, ice_error *err)
{
    survey view = {0};
    ice_status rc;

    /* A delete file may also serve data files that the filter has hidden. */
    if (job->filter)
        ICE_TRY(ice_table_plan(&job->whole, job->table,
                               &(ice_scan_options){.snapshot = job->meta->current}, err));
    ICE_TRY(take_survey(&view, job, job->filter ? &job->whole : &job->scan, err));
    for (size_t i = 0; i < job->scan.delete_files.count; i++) {
        const ice_data_file *file = job->scan.delete_files.items[i];
        if (!ice_map_find(&view.needed, key_of(&view, file)))
            ICE_TRY_ALLOC(ICE_VEC_PUSH(&job->spent_deletes, file));
    }
done:
    return end_survey(&view, rc, err);
}

ice_status ice_compaction_choose(ice_compaction *job, ice_error *err)
{
    ice_scan_options options = {job->meta->current, job->filter, .with_metrics = true};

    ICE_CHECK(ice_table_plan(&job->scan, job->table, &options, err));
    ICE_CHECK(choose_inputs(job, err));
    return job->scan.delete_files.count ? find_spent_deletes(job, err) : ICE_OK;
}

void ice_compaction_clear_choice(ice_compaction *job)
{
    ICE_VEC_CLEAR(&job->inputs);
    ICE_VEC_CLEAR(&job->spent_deletes);
    ice_scan_plan_clear(&job->scan);
    ice_scan_plan_clear(&job->whole);
    job->partitions = 0;
    job->deletes_changed = false;
}

ice_status ice_compaction_choose_again(ice_compaction *job, ice_error *err)
{
    ice_map confirmed = {0};
    ice_status rc;

    for (size_t i = 0; i < job->inputs.count; i++)
        ICE_TRY_ALLOC(ice_map_put(&confirmed, ice_slice_of(job->inputs.items[i].file->path), NULL));
    ice_compaction_clear_choice(job);
    job->meta = job->table->meta;
    job->allowed = &confirmed;
    rc = ice_compaction_choose(job, err);
done:
    job->allowed = NULL;
    ice_map_clear(&confirmed);
    return rc;
}

/* New files take the planned snapshot's sequence number, so a later equality delete applies to
 * them too, unless it is for a partition of a spec that the rows are leaving. */
static bool outlives_rewrite(const ice_compaction *job, const ice_data_file *deletes)
{
    return deletes->content == ICE_CONTENT_EQUALITY_DELETES &&
           deletes->sequence_number > job->meta->current->sequence_number &&
           (deletes->spec->id == job->meta->spec->id || !deletes->spec->field_count);
}

/* Sets *same unless a delete that was applied has gone, or one has come that would be lost. */
static ice_status compare_deletes(bool *same, survey *view, const ice_compaction *job,
                                  const ice_file_task *planned, const ice_file_task *now,
                                  ice_error *err)
{
    ice_map applied = {0};
    size_t kept = 0;
    ice_status rc = ICE_OK;

    *same = true;
    for (size_t d = 0; d < planned->delete_count; d++)
        ICE_TRY_ALLOC(ice_map_put(&applied, key_of(view, planned->deletes[d]), NULL));
    for (size_t d = 0; d < now->delete_count; d++) {
        if (ice_map_find(&applied, key_of(view, now->deletes[d])))
            kept++;
        else
            *same &= outlives_rewrite(job, now->deletes[d]);
    }
    *same &= kept == planned->delete_count;
done:
    ice_map_clear(&applied);
    return rc;
}

static ice_status conflict(const ice_table *table, const char *what, const char *name,
                           ice_error *err)
{
    return ice_error_set(err, ICE_CONFLICT,
                         "another writer changed %s %s; %s was not compacted, so run the command "
                         "again for a new plan",
                         what, name, table->name);
}

/* The commit itself checks that each input is still live. */
ice_status ice_compaction_revalidate(void *context, const ice_table *table, ice_error *err)
{
    ice_compaction *job = context;
    ice_scan_plan now = {0};
    survey view = {0};
    ice_status rc;

    if (!job->inputs.count && !job->spent_deletes.count)
        return ICE_OK;
    if (table->meta->schema->id != job->meta->schema->id ||
        table->meta->format_version != job->meta->format_version)
        return conflict(table, "the schema or format version of", table->name, err);
    ICE_TRY(
        ice_table_plan(&now, table, &(ice_scan_options){.snapshot = table->meta->current}, err));
    ICE_TRY(take_survey(&view, job, &now, err));
    for (size_t i = 0; i < now.tasks.count; i++) {
        const ice_file_task *task = &now.tasks.items[i];
        const ice_file_task *planned = ice_map_get(&view.inputs, ice_slice_of(task->file->path));
        bool same = true;
        if (planned)
            ICE_TRY(compare_deletes(&same, &view, job, planned, task, err));
        if (!same)
            ICE_TRY(conflict(table, "which rows are deleted from", task->file->path, err));
    }
    for (size_t i = 0; i < job->spent_deletes.count; i++) {
        const ice_data_file *file = job->spent_deletes.items[i];
        if (ice_map_find(&view.needed, key_of(&view, file)))
            ICE_TRY(conflict(table, "which files need", file->path, err));
    }
done:
    job->deletes_changed = rc == ICE_CONFLICT;
    ice_scan_plan_clear(&now);
    return end_survey(&view, rc, err);
}
