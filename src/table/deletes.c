#include "table/deletes.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/map.h"
#include "files/parquet/reader.h"
#include "format/deletion_vector.h"

/* One position delete file; or all equality delete files of one partition that have the same
 * fields, so that a row is looked up once however many such files there are. */
typedef struct ice_delete_set {
    ICE_VEC(const ice_data_file *) files;
    const ice_type *schema; /* what is read of them */
    const ice_type *key_fields;
    ice_file_opener *opener;
    size_t last_task; /* a task uses a set of keys once, however many of its files it lists */

    pthread_mutex_t lock; /* guards `loaded` and `users`, and is held while loading */
    bool loaded;
    size_t users;
    pthread_mutex_t rows_lock; /* guards `rows` while loading */
    ice_map rows;              /* from a data file's path to its bitmap */
    ice_deleted_keys *keys;
} ice_delete_set;

struct ice_deletes {
    ice_file_opener *opener;
    ice_map sets;
    ice_map key_fields;  /* by the equality ids, so that sets share them */
    ice_map set_of_file; /* by the file record's address */
    ice_arena arena;
};

static bool holds_keys(const ice_delete_set *set)
{
    return set->files.count && set->files.items[0]->content == ICE_CONTENT_EQUALITY_DELETES;
}

static void drop_rows(ice_delete_set *set)
{
    for (size_t i = 0; i < set->rows.entries.count; i++) {
        if (set->rows.entries.items[i].value)
            roaring_bitmap_free(set->rows.entries.items[i].value);
    }
    ice_map_clear(&set->rows);
    ice_deleted_keys_free(set->keys);
    set->keys = NULL;
    set->loaded = false;
}

static void release_set(ice_delete_set *set)
{
    pthread_mutex_lock(&set->lock);
    if (--set->users == 0)
        drop_rows(set);
    pthread_mutex_unlock(&set->lock);
}

static const ice_type *position_schema(ice_arena *arena)
{
    ice_field *fields = ICE_ARENA_NEW(arena, ice_field, 2);

    if (!fields)
        return NULL;
    fields[0] = (ice_field){ICE_FIELD_DELETE_PATH, "file_path", ice_type_of(ICE_TYPE_STRING),
                            .required = true};
    fields[1] =
        (ice_field){ICE_FIELD_DELETE_POS, "pos", ice_type_of(ICE_TYPE_LONG), .required = true};
    return ice_type_nested(arena, ICE_TYPE_STRUCT, fields, 2);
}

/* NULL when memory runs out. */
static const ice_type *key_fields(ice_deletes *deletes, const ice_data_file *file,
                                  const ice_type *schema)
{
    size_t count = file->equality_id_count;
    ice_slice ids = {(const uint8_t *)file->equality_ids, count * sizeof(int32_t)};
    ice_map_entry *entry = ice_map_insert(&deletes->key_fields, ids, NULL);

    if (!entry || entry->value)
        return entry ? entry->value : NULL;
    ice_field *fields = ICE_ARENA_NEW(&deletes->arena, ice_field, count);
    for (size_t i = 0; fields && i < count; i++)
        fields[i] = *ice_type_find_id(schema, file->equality_ids[i]);
    if (fields)
        entry->value = (void *)ice_type_nested(&deletes->arena, ICE_TYPE_STRUCT, fields, count);
    return entry->value;
}

static ice_status add_file(ice_delete_set **out, ice_deletes *deletes, const ice_data_file *file,
                           const ice_type *schema, ice_error *err)
{
    bool by_key = file->content == ICE_CONTENT_EQUALITY_DELETES;
    ice_buf key = {0};
    ice_map_entry *entry;
    ice_status rc;

    if (by_key && file->equality_id_count == 0)
        ICE_FAIL(ICE_CORRUPT, "%s deletes by equality, but its manifest names no fields",
                 file->path);
    ice_buf_append(&key, &file->equality_id_count, sizeof(size_t));
    if (by_key) {
        ice_buf_append(&key, file->equality_ids, file->equality_id_count * sizeof(int32_t));
        ice_partition_key(&key, file->spec, file->partition);
    } else {
        ice_buf_puts(&key, file->path);
    }
    ICE_TRY(ice_buf_check(&key, err));
    ICE_TRY_ALLOC(entry = ice_map_insert(&deletes->sets, ice_buf_slice(&key), NULL));
    if (!entry->value) {
        ice_delete_set *set = entry->value = ICE_ARENA_NEW(&deletes->arena, ice_delete_set, 1);
        ICE_TRY_ALLOC(set);
        *set = (ice_delete_set){.opener = deletes->opener,
                                .last_task = SIZE_MAX,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .rows_lock = PTHREAD_MUTEX_INITIALIZER};
        ICE_TRY_ALLOC(set->schema =
                          by_key ? ice_struct_select(&deletes->arena, schema, file->equality_ids,
                                                     file->equality_id_count)
                                 : position_schema(&deletes->arena));
        if (by_key)
            ICE_TRY_ALLOC(set->key_fields = key_fields(deletes, file, schema));
    }
    *out = entry->value;
    ICE_TRY_ALLOC(ICE_VEC_PUSH(&(*out)->files, file));
    ICE_TRY_ALLOC(ice_map_put(&deletes->set_of_file, ICE_KEY(file), *out));
done:
    ice_buf_clear(&key);
    return rc;
}

static ice_status add_task(ice_deletes *deletes, const ice_file_task *task, size_t index,
                           const ice_type *schema, ice_error *err)
{
    for (size_t i = 0; i < task->delete_count; i++) {
        const ice_data_file *file = task->deletes[i];
        ICE_CHECK(ice_file_check_readable(file, err));
        if (file->format == ICE_FORMAT_PUFFIN)
            continue;
        ice_delete_set *set = ice_map_get(&deletes->set_of_file, ICE_KEY(file));
        if (!set)
            ICE_CHECK(add_file(&set, deletes, file, schema, err));
        set->users += !holds_keys(set) || set->last_task != index;
        set->last_task = index;
    }
    return ICE_OK;
}

ice_status ice_deletes_new(ice_deletes **out, ice_file_opener *opener, const ice_file_task *tasks,
                           size_t task_count, const ice_type *schema, ice_error *err)
{
    ice_status rc = ICE_OK;

    ICE_CHECK_ALLOC(*out = calloc(1, sizeof(**out)));
    (*out)->opener = opener;
    for (size_t i = 0; i < task_count && rc == ICE_OK; i++)
        rc = add_task(*out, &tasks[i], i, schema, err);
    if (rc != ICE_OK) {
        ice_deletes_free(*out);
        *out = NULL;
    }
    return rc;
}

void ice_deletes_free(ice_deletes *deletes)
{
    if (!deletes)
        return;
    for (size_t i = 0; i < deletes->sets.entries.count; i++) {
        ice_delete_set *set = deletes->sets.entries.items[i].value;
        if (set) {
            drop_rows(set);
            ICE_VEC_CLEAR(&set->files);
        }
    }
    ice_map_clear(&deletes->sets);
    ice_map_clear(&deletes->key_fields);
    ice_map_clear(&deletes->set_of_file);
    ice_arena_clear(&deletes->arena);
    free(deletes);
}

static ice_status add_positions(ice_delete_set *set, const ice_batch *batch, ice_error *err)
{
    roaring_bitmap_t *bitmap = NULL;
    ice_slice path = {0};

    for (size_t row = 0; row < batch->length; row++) {
        ice_value target = ice_column_get(&batch->children[0], row);
        ice_value position = ice_column_get(&batch->children[1], row);
        if (target.is_null || position.is_null || position.integer < 0)
            return ice_error_set(err, ICE_CORRUPT, "%s has a row without a path or a position",
                                 set->files.items[0]->path);
        if (position.integer > UINT32_MAX)
            return ice_error_set(err, ICE_UNSUPPORTED, "%s has positions of 2^32 or more",
                                 set->files.items[0]->path);
        if (!bitmap || (target.bytes.data != path.data && !ice_slice_equal(target.bytes, path)) ||
            target.bytes.len != path.len) {
            ice_map_entry *entry = ice_map_insert(&set->rows, path = target.bytes, NULL);
            ICE_CHECK_ALLOC(entry);
            if (!entry->value)
                ICE_CHECK_ALLOC(entry->value = roaring_bitmap_create());
            bitmap = entry->value;
        }
        roaring_bitmap_add(bitmap, (uint32_t)position.integer);
    }
    return ICE_OK;
}

static ice_status read_delete_file(void *context, size_t index, int worker, ice_error *err)
{
    ice_delete_set *set = context;
    const ice_data_file *file = set->files.items[index];
    const ice_parquet_projection projection = {.schema = set->schema};
    ice_source *source = NULL;
    ice_batch batch = {0};
    ice_key_scratch scratch = {0};
    ice_open_file open;
    ice_status rc;

    (void)worker;
    ICE_TRY(ice_file_open(&open, set->opener, file, err));
    for (size_t i = 0; holds_keys(set) && i < file->equality_id_count; i++) {
        if (!ice_type_find_id(open.parquet->schema, file->equality_ids[i]))
            ICE_FAIL(ICE_CORRUPT, "%s deletes by field %d, but has no such column", file->path,
                     file->equality_ids[i]);
    }
    ICE_TRY(ice_parquet_source(&source, open.parquet, &projection, err));
    ICE_TRY(ice_column_init(&batch, set->schema, err));
    while ((rc = ice_source_next(&batch, source, err)) == ICE_OK && batch.length) {
        if (holds_keys(set)) {
            rc = ice_deleted_keys_add(set->keys, &scratch, &batch, file->sequence_number, err);
        } else {
            pthread_mutex_lock(&set->rows_lock);
            rc = add_positions(set, &batch, err);
            pthread_mutex_unlock(&set->rows_lock);
        }
        ICE_TRY(rc);
        ICE_TRY(ice_runtime_check(set->opener->table->runtime, err));
    }
done:
    ice_key_scratch_clear(&scratch);
    ice_column_clear(&batch);
    ice_source_free(source);
    ice_file_close(&open);
    return rc;
}

static ice_status read_set(ice_delete_set *set, ice_error *err)
{
    ice_runtime *runtime = set->opener->table->runtime;

    drop_rows(set); /* those of an attempt that failed */
    if (holds_keys(set))
        ICE_CHECK_ALLOC(set->keys = ice_deleted_keys_new(set->key_fields));
    ICE_CHECK(ice_parallel_for(runtime, set->files.count, ice_runtime_jobs(runtime),
                               read_delete_file, set, err));
    return holds_keys(set) ? ice_deleted_keys_finish(set->keys, err) : ICE_OK;
}

static ice_status load_set(ice_delete_set *set, ice_error *err)
{
    pthread_mutex_lock(&set->lock);
    ice_status rc = set->loaded ? ICE_OK : read_set(set, err);
    set->loaded = rc == ICE_OK;
    pthread_mutex_unlock(&set->lock);
    return rc;
}

static ice_status merge_positions(ice_file_deletes *into, const roaring_bitmap_t *positions,
                                  ice_error *err)
{
    if (positions && into->positions)
        roaring_bitmap_or_inplace(into->positions, positions);
    else if (positions)
        ICE_CHECK_ALLOC(into->positions = roaring_bitmap_copy(positions));
    return ICE_OK;
}

static ice_status read_vector(ice_file_deletes *into, ice_file_opener *opener,
                              const ice_data_file *vector, ice_error *err)
{
    roaring_bitmap_t *positions = NULL;
    size_t size = (size_t)vector->content_size;
    uint8_t *blob = NULL;
    ice_open_file open;
    ice_status rc;

    ICE_TRY(ice_file_open(&open, opener, vector, err));
    const char *uri = ice_input_uri(open.input);
    if (vector->content_offset < 0 || size == 0 || size > ICE_DELETION_VECTOR_MAX_BYTES ||
        vector->content_offset > ice_input_size(open.input) - vector->content_size)
        ICE_FAIL(ICE_CORRUPT, "%s ends before the deletion vector that its manifest records", uri);
    ICE_TRY_ALLOC(blob = malloc(size));
    ICE_TRY(ice_input_read(blob, open.input, vector->content_offset, size, err));
    rc = ice_deletion_vector_decode(&positions, (ice_slice){blob, size}, err);
    if (rc != ICE_OK) {
        ice_error_prefix(err, "%s", uri);
        goto done;
    }
    int64_t count = (int64_t)roaring_bitmap_get_cardinality(positions);
    if (count != vector->record_count)
        ICE_FAIL(ICE_CORRUPT, "%s deletes %" PRId64 " rows, but its manifest records %" PRId64, uri,
                 count, vector->record_count);
    rc = merge_positions(into, positions, err);
done:
    if (positions)
        roaring_bitmap_free(positions);
    free(blob);
    ice_file_close(&open);
    return rc;
}

static ice_status use_key_set(ice_file_deletes *into, ice_delete_set *set, ice_error *err)
{
    for (size_t i = 0; i < into->key_sets.count; i++) {
        if (into->key_sets.items[i] == set)
            return ICE_OK;
    }
    ICE_CHECK_ALLOC(ICE_VEC_PUSH(&into->key_sets, set));
    return load_set(set, err);
}

ice_status ice_file_deletes_load(ice_file_deletes *out, ice_deletes *deletes,
                                 const ice_file_task *task, ice_error *err)
{
    out->sequence_number = task->file->sequence_number;
    for (size_t i = 0; i < task->delete_count; i++) {
        const ice_data_file *file = task->deletes[i];
        ice_delete_set *set = ice_map_get(&deletes->set_of_file, ICE_KEY(file));
        if (!set) {
            ICE_CHECK(read_vector(out, deletes->opener, file, err));
        } else if (holds_keys(set)) {
            ICE_CHECK(use_key_set(out, set, err));
        } else {
            ICE_CHECK(load_set(set, err));
            ICE_CHECK(
                merge_positions(out, ice_map_get(&set->rows, ice_slice_of(task->file->path)), err));
            release_set(set);
        }
    }
    return ICE_OK;
}

void ice_file_deletes_clear(ice_file_deletes *file)
{
    for (size_t i = 0; i < file->key_sets.count; i++)
        release_set(file->key_sets.items[i]);
    ICE_VEC_CLEAR(&file->key_sets);
    if (file->positions)
        roaring_bitmap_free(file->positions);
    file->positions = NULL;
}

typedef struct row_flags {
    uint8_t *keep;
    int64_t first;
} row_flags;

static bool clear_flag(uint32_t position, void *context)
{
    const row_flags *flags = context;
    flags->keep[position - flags->first] = 0;
    return true;
}

static ice_status apply_positions(row_flags flags, size_t count, const roaring_bitmap_t *positions,
                                  ice_error *err)
{
    if (flags.first > UINT32_MAX)
        return ICE_OK;
    uint64_t end = ICE_MIN((uint64_t)flags.first + count, UINT64_C(1) << 32);
    roaring_bitmap_t *range = roaring_bitmap_from_range((uint64_t)flags.first, end, 1);
    ICE_CHECK_ALLOC(range);
    roaring_bitmap_and_inplace(range, positions);
    roaring_iterate(range, clear_flag, &flags);
    roaring_bitmap_free(range);
    return ICE_OK;
}

ice_status ice_file_deletes_apply(uint8_t *keep, const ice_file_deletes *file,
                                  ice_key_scratch *scratch, const ice_batch *batch,
                                  int64_t position, ice_error *err)
{
    if (file->positions)
        ICE_CHECK(
            apply_positions((row_flags){keep, position}, batch->length, file->positions, err));
    for (size_t i = 0; i < file->key_sets.count; i++)
        ICE_CHECK(ice_deleted_keys_apply(keep, file->key_sets.items[i]->keys, scratch, batch,
                                         file->sequence_number, err));
    return ICE_OK;
}
