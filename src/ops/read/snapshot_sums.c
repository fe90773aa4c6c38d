#include "ops/read/snapshot_sums.h"

#include <xxhash.h>

#include "exec/hash.h"
#include "table/read.h"

/* A snapshot's files that have not been read yet. */
typedef struct reading {
    ice_snapshot_sums *sums;
    ICE_VEC(ice_file_task) tasks;
    ICE_VEC(ice_row_sum *) results; /* for each task */
    ICE_VEC(ice_row_sum *) parts;   /* all that the snapshot is the sum of */
    ice_hasher **hashers;           /* for each worker */
    ice_buf key;
    ice_arena arena;
} reading;

static XXH128_hash_t hash_of_file(ice_buf *key, const ice_data_file *file)
{
    key->len = 0;
    ice_data_file_key(key, file);
    ice_buf_append(key, &file->spec->id, sizeof file->spec->id);
    /* The partition gives rows their values too. */
    for (size_t i = 0; i < file->spec->field_count; i++)
        ice_value_key(key, file->spec->fields[i].type, &file->partition[i]);
    return XXH3_128bits(key->data, key->len);
}

/* Lends the sum kept under `key`, which is zero if *is_new. */
static ice_status find_sum(ice_row_sum **out, bool *is_new, ice_snapshot_sums *sums, ice_slice key,
                           ice_error *err)
{
    ice_map_entry *entry = ice_map_insert(&sums->known, key, is_new);
    ICE_CHECK_ALLOC(entry);
    if (*is_new)
        entry->value = ICE_ARENA_NEW(&sums->arena, ice_row_sum, 1);
    ICE_CHECK_ALLOC(*out = entry->value);
    return ICE_OK;
}

static ice_status add_task(reading *self, const ice_file_task *task, ice_error *err)
{
    struct {
        XXH128_hash_t file, deletes;
    } key = {hash_of_file(&self->key, task->file), {0}};
    ice_row_sum *sum;
    bool is_new;

    for (size_t i = 0; i < task->delete_count; i++) {
        XXH128_hash_t one = hash_of_file(&self->key, task->deletes[i]);
        key.deletes.low64 += one.low64;
        key.deletes.high64 += one.high64;
    }
    ICE_CHECK(ice_buf_check(&self->key, err));
    ICE_CHECK(find_sum(&sum, &is_new, self->sums, ICE_KEY(key), err));
    ICE_CHECK_ALLOC(ICE_VEC_PUSH(&self->parts, sum));
    if (is_new)
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(&self->tasks, *task) && ICE_VEC_PUSH(&self->results, sum));
    return ICE_OK;
}

static ice_status add_batch(void *context, ice_batch *batch, size_t task, int worker,
                            ice_error *err)
{
    reading *self = context;
    ice_row_sum *result = self->results.items[task];
    const uint64_t *hashes;
    uint64_t hash = 0;

    if (!self->hashers[worker])
        ICE_CHECK(
            ice_hasher_new(&self->hashers[worker], self->sums->schema, self->sums->zone, err));
    ICE_CHECK(ice_hash_rows(&hashes, self->hashers[worker], batch, err));
    for (size_t row = 0; row < batch->length; row++)
        hash += hashes[row];
    __atomic_fetch_add(&result->hash, hash, __ATOMIC_RELAXED);
    __atomic_fetch_add(&result->rows, (int64_t)batch->length, __ATOMIC_RELAXED);
    return ICE_OK;
}

static ice_status read_tasks(reading *self, ice_error *err)
{
    ice_status rc;
    const ice_read_options options = {self->sums->table, self->tasks.items, self->tasks.count,
                                      .schema = self->sums->schema};
    ice_reader *reader = NULL;

    if (!self->tasks.count)
        return ICE_OK;
    ICE_CHECK(ice_reader_new(&reader, &options, err));
    int width = ice_reader_width(reader);
    ICE_TRY_ALLOC(self->hashers = ICE_ARENA_NEW(&self->arena, ice_hasher *, (size_t)width));
    rc = ice_reader_visit(reader, add_batch, self, err);
    self->sums->files_read += (int64_t)self->tasks.count;
    for (int i = 0; i < width; i++)
        ice_hasher_free(self->hashers[i]);
done:
    ice_reader_free(reader);
    return rc;
}

static ice_row_sum add_up(ice_row_sum *const *parts, size_t count)
{
    ice_row_sum total = {0};
    for (size_t i = 0; i < count; i++) {
        total.rows += parts[i]->rows;
        total.hash += parts[i]->hash;
    }
    return total;
}

static ice_status add_entry(void *context, ice_entry *entry, const ice_manifest_reader *reader,
                            ice_error *err)
{
    (void)reader;
    reading *self = context;
    if (entry->status == ICE_ENTRY_DELETED)
        return ICE_OK;
    const ice_file_task task = {ice_data_file_copy(&self->arena, &entry->file, false),
                                .all_match = true};
    ICE_CHECK_ALLOC(task.file);
    return add_task(self, &task, err);
}

/* Without deletes a manifest's rows are the same in every snapshot, so it too is read once. */
static ice_status sum_manifests(ice_row_sum *out, reading *self, const ice_manifest_list *list,
                                ice_error *err)
{
    size_t count = list->manifests.count;
    ice_row_sum **sums = ICE_ARENA_NEW(&self->arena, ice_row_sum *, count);
    size_t *ends = ICE_ARENA_NEW(&self->arena, size_t, count);
    bool is_new;

    ICE_CHECK_ALLOC(sums && ends);
    for (size_t i = 0; i < count; i++) {
        const ice_manifest_file *row = &list->manifests.items[i];
        XXH128_hash_t key = XXH3_128bits(row->path, strlen(row->path));
        ICE_CHECK(find_sum(&sums[i], &is_new, self->sums, ICE_KEY(key), err));
        if (is_new && !row->holds_deletes)
            ICE_CHECK(ice_table_read_manifest(self->sums->table, row, 0, add_entry, self, err));
        ends[i] = self->parts.count;
    }
    ICE_CHECK(read_tasks(self, err));
    for (size_t i = 0, start = 0; i < count; start = ends[i++])
        if (ends[i] > start)
            *sums[i] = add_up(self->parts.items + start, ends[i] - start);
    *out = add_up(sums, count);
    return ICE_OK;
}

ice_status ice_snapshot_sum(ice_row_sum *out, ice_snapshot_sums *sums, const ice_snapshot *snapshot,
                            const ice_type *schema, ice_error *err)
{
    ice_status rc;
    reading self = {.sums = sums};
    ice_manifest_list list = {0};
    ice_scan_plan plan = {0};
    bool has_deletes = false;

    if (sums->schema != schema)
        ice_snapshot_sums_clear(sums);
    sums->schema = schema;
    ICE_TRY(ice_table_read_manifest_list(&list, sums->table, snapshot, err));
    for (size_t i = 0; i < list.manifests.count; i++)
        has_deletes |= list.manifests.items[i].holds_deletes &&
                       !ice_manifest_is_spent(&list.manifests.items[i]);
    if (!has_deletes) {
        rc = sum_manifests(out, &self, &list, err);
        goto done;
    }
    ICE_TRY(ice_table_plan(&plan, sums->table, &(ice_scan_options){.snapshot = snapshot}, err));
    for (size_t i = 0; i < plan.tasks.count; i++)
        ICE_TRY(add_task(&self, &plan.tasks.items[i], err));
    ICE_TRY(read_tasks(&self, err));
    *out = add_up(self.parts.items, self.parts.count);
done:
    if (rc != ICE_OK)
        ice_snapshot_sums_clear(sums);
    ice_scan_plan_clear(&plan);
    ice_manifest_list_clear(&list);
    ICE_VEC_CLEAR(&self.tasks);
    ICE_VEC_CLEAR(&self.results);
    ICE_VEC_CLEAR(&self.parts);
    ice_buf_clear(&self.key);
    ice_arena_clear(&self.arena);
    return rc;
}

void ice_snapshot_sums_clear(ice_snapshot_sums *sums)
{
    ice_map_clear(&sums->known);
    ice_arena_clear(&sums->arena);
}
