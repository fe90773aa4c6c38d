#include "ops/read/twins.h"

#include "base/cursor.h"

#define CHUNK_BYTES ((size_t)512 << 10)

typedef struct candidate {
    size_t tasks[2];
    struct candidate *next; /* of the first side's files that look alike and are not paired yet */
} candidate;

typedef struct search {
    ice_selection *const *sides;
    bool **flags;
    ice_file_opener openers[2];
    ICE_VEC(const candidate *) pairs;
} search;

static bool fields_equal(const ice_type *a, const ice_type *b)
{
    for (size_t i = 0; i < a->field_count; i++) {
        const ice_field *x = &a->fields[i], *y = &b->fields[i];
        if (x->id != y->id || strcmp(x->name, y->name) != 0 ||
            !json_object_equal(x->initial_default, y->initial_default) ||
            !fields_equal(x->type, y->type))
            return false;
    }
    return true;
}

/* Whether equal bytes in equal partitions mean equal rows. */
static bool read_alike(const search *self)
{
    const ice_type *a = self->sides[0]->binder.schema, *b = self->sides[1]->binder.schema;
    return ice_type_equal(a, b) && fields_equal(a, b) &&
           json_object_equal(self->openers[0].name_mapping, self->openers[1].name_mapping);
}

/* Sets `key` to what a twin must share; false for a file that cannot have one. */
static bool describe_file(ice_buf *key, const ice_file_task *task)
{
    const ice_data_file *file = task->file;

    key->len = 0;
    ice_buf_varint(key, (uint64_t)file->file_size);
    ice_buf_varint(key, (uint64_t)file->record_count);
    for (size_t i = 0; i < file->spec->field_count; i++) {
        const ice_partition_field *field = &file->spec->fields[i];
        const int32_t meaning[] = {field->source_id, (int32_t)field->transform.kind,
                                   field->transform.width, (int32_t)field->source_type->kind};
        ice_buf_append(key, meaning, sizeof(meaning));
        ice_value_key(key, field->type, &file->partition[i]);
    }
    return !key->failed && task->all_match && task->delete_count == 0 && file->record_count > 0 &&
           ice_file_check_readable(file, NULL) == ICE_OK;
}

static bool has_one_key(ice_selection *side, const ice_terms *keys, const ice_data_file *file)
{
    ice_value unused;

    for (size_t i = 0; i < keys->count; i++) {
        if (!ice_expr_value_in_file(&unused, &side->arena, keys->exprs[i], file))
            return false;
    }
    return true;
}

static ice_status pair_files(search *self, const ice_terms *keys, ice_error *err)
{
    const ice_scan_plan *a = &self->sides[0]->plan, *b = &self->sides[1]->plan;
    candidate *candidates = ICE_ARENA_NEW(&self->sides[0]->arena, candidate, a->tasks.count);
    ice_map waiting = {0};
    ice_map_entry *entry;
    ice_buf key = {0};
    ice_status rc = ICE_OK;

    ICE_TRY_ALLOC(candidates);
    for (size_t i = a->tasks.count; i-- > 0;) {
        const ice_file_task *task = &a->tasks.items[i];
        if (!describe_file(&key, task) || !has_one_key(self->sides[0], keys, task->file))
            continue;
        ICE_TRY_ALLOC(entry = ice_map_insert(&waiting, ice_buf_slice(&key), NULL));
        candidates[i] = (candidate){{i}, entry->value};
        entry->value = &candidates[i];
    }
    for (size_t i = 0; i < b->tasks.count; i++) {
        entry = describe_file(&key, &b->tasks.items[i])
                    ? ice_map_find(&waiting, ice_buf_slice(&key))
                    : NULL;
        candidate *first = entry ? entry->value : NULL;
        if (!first)
            continue;
        first->tasks[1] = i;
        entry->value = first->next;
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&self->pairs, first));
    }
done:
    ice_map_clear(&waiting);
    ice_buf_clear(&key);
    return rc;
}

static ice_status compare_bytes(bool *equal, const ice_open_file files[2], ice_runtime *runtime,
                                ice_error *err)
{
    int64_t size = ice_input_size(files[0].input);
    uint8_t *chunks = malloc(2 * CHUNK_BYTES);
    ice_status rc = ICE_OK;

    ICE_TRY_ALLOC(chunks);
    *equal = size == ice_input_size(files[1].input) &&
             ice_slice_equal(files[0].parquet->footer, files[1].parquet->footer);
    for (int64_t at = 0; *equal && at < size; at += (int64_t)CHUNK_BYTES) {
        size_t len = (size_t)ICE_MIN((int64_t)CHUNK_BYTES, size - at);
        ICE_TRY(ice_runtime_check(runtime, err));
        for (size_t side = 0; side < 2; side++)
            ICE_TRY(ice_input_read(chunks + side * CHUNK_BYTES, files[side].input, at, len, err));
        *equal = memcmp(chunks, chunks + CHUNK_BYTES, len) == 0;
    }
done:
    free(chunks);
    return rc;
}

static ice_status check_pair(void *context, size_t index, int worker, ice_error *err)
{
    search *self = context;
    const size_t *tasks = self->pairs.items[index]->tasks;
    ice_runtime *runtime = self->sides[0]->session->runtime;
    ice_open_file files[2] = {0};
    bool equal = false;
    ice_status rc;

    (void)worker;
    for (int side = 0; side < 2; side++)
        ICE_TRY(ice_file_open(&files[side], &self->openers[side],
                              self->sides[side]->plan.tasks.items[tasks[side]].file, err));
    ICE_TRY(compare_bytes(&equal, files, runtime, err));
    if (equal) /* a copy of a damaged file is damaged too */
        ICE_TRY(ice_parquet_check_pages(files[0].parquet, runtime, 1, err));
    self->flags[0][tasks[0]] = self->flags[1][tasks[1]] = equal;
done:
    ice_file_close(&files[0]);
    ice_file_close(&files[1]);
    return rc;
}

ice_status ice_find_twins(bool *flags[2], ice_selection *const sides[2], const ice_terms *keys,
                          ice_error *err)
{
    ice_runtime *runtime = sides[0]->session->runtime;
    search self = {sides, .flags = flags};
    ice_status rc = ICE_OK;

    for (int side = 0; side < 2; side++)
        ICE_CHECK_ALLOC(
            flags[side] = ICE_ARENA_NEW(&sides[side]->arena, bool, sides[side]->plan.tasks.count));
    for (int side = 0; side < 2; side++) {
        /* Over a network, reading once and decoding costs less than reading twice. */
        const ice_read_options options = ice_selection_read_options(sides[side], NULL);
        if (!options.table || ice_read_is_remote(&options))
            goto done;
        ICE_TRY(ice_file_opener_init(&self.openers[side], options.table, NULL, err));
    }
    if (!read_alike(&self))
        goto done;
    ICE_TRY(pair_files(&self, keys, err));
    rc = ice_parallel_for(runtime, self.pairs.count, ice_runtime_cpus(runtime), check_pair, &self,
                          err);
done:
    ice_file_opener_clear(&self.openers[0]);
    ice_file_opener_clear(&self.openers[1]);
    ICE_VEC_CLEAR(&self.pairs);
    return rc;
}
