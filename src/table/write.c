/* Rows take one of two roads. A partition that has had many gets a lane: an encoder that callers
 * feed directly, or several when they all bring rows for it at once. Lanes are few, so the rows of
 * other partitions, and all rows that need sorting, are stashed and encoded at the end.
 *
 * A lane that has gone quiet passes to another partition. Its old one then ends its file and never
 * gets a lane again, so no order of rows can cost a partition more than one extra file. */
#include "table/write.h"

#include "base/random.h"
#include "exec/sort.h"
#include "table/write_files.h"
#include "table/write_split.h"
#include "table/write_stash.h"

#define DEFAULT_TARGET_SIZE ((int64_t)512 << 20)
#define MAX_PARTITIONS 100000
#define LANE_MEMORY ((size_t)3 << 20) /* what a busy encoder needs */
#define MAX_LANES 128
#define BYTES_FOR_A_LANE ((size_t)512 << 10)
#define QUIET_BATCHES 64
#define SCATTERED_ROWS 32
#define MAX_HELD_BYTES ((size_t)8 << 20)
#define MIN_GROUP_SIZE ((int64_t)512 << 10)
/* Below this target size, the size is looked at more often than once a batch. */
#define SMALL_TARGET_SIZE ((int64_t)16 << 20)
#define SMALL_STEP_ROWS 1000

typedef struct partition {
    ice_pile pile;
    pthread_mutex_t file_lock;
    ice_file_series files;
    /* The writer's lock guards the rest. */
    size_t bytes_waiting; /* stashed since it last used a lane */
    uint64_t last_batch;  /* that had rows for it */
    size_t lane_count;
    bool had_its_turn;
} partition;

/* The writer's lock guards a lane, except for the encoder of a busy one. */
typedef struct lane {
    ice_parquet_encoder *encoder;
    partition *owner;
    bool busy;
    size_t memory;
    int64_t group_size;
} lane;

/* One caller's working memory. */
typedef struct workspace {
    struct workspace *next_free;
    ice_splitter splitter;
    ice_codecs codecs;
    bool scattered; /* its last batch had only a few rows for each partition */
    ice_batch held; /* such batches, joined to be split as one */
} workspace;

struct ice_row_writer {
    ice_write_options options;
    ice_runtime *runtime;
    const ice_type *schema;
    ice_parquet_format *format;
    ice_file_set *files;
    ice_stash stash;
    size_t lane_limit; /* in bytes, over all lanes */
    bool finished;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t lane_freed;
    ice_map partitions;
    lane lanes[MAX_LANES];
    size_t lane_count;
    size_t lane_memory;
    uint64_t batches;
    ice_error failure;
    workspace *free_spaces;
    ice_arena arena;
};

/* Encoding. */

/* Where one thread's rows go. */
typedef struct outlet {
    ice_row_writer *writer;
    partition *to;
    ice_parquet_encoder *encoder;
    ice_codecs *codecs;
} outlet;

static ice_status end_group(const outlet *out, bool end_file, ice_error *err)
{
    ice_file_set *files = out->writer->files;

    if (ice_parquet_encoder_rows(out->encoder))
        ICE_CHECK(ice_parquet_encoder_finish(out->encoder, out->codecs, err));
    pthread_mutex_lock(&out->to->file_lock);
    ice_status rc = ice_file_set_append(files, &out->to->files, out->encoder, out->codecs, err);
    if (rc == ICE_OK && end_file)
        rc = ice_file_set_end(files, &out->to->files, err);
    if (rc != ICE_OK)
        out->to->files.open = NULL; /* so that no other thread writes on to a broken file */
    pthread_mutex_unlock(&out->to->file_lock);
    return rc;
}

static ice_status encode(const outlet *out, const ice_batch *batch, const uint32_t *rows,
                         size_t count, ice_error *err)
{
    bool small = out->writer->options.target_file_size < SMALL_TARGET_SIZE;
    uint32_t range[SMALL_STEP_ROWS];

    for (size_t done = 0, step; done < count; done += step) {
        const uint32_t *next = rows ? rows + done : NULL;
        step = small ? ICE_MIN(count - done, SMALL_STEP_ROWS) : count;
        if (!rows && done) {
            for (size_t i = 0; i < step; i++)
                range[i] = (uint32_t)(done + i);
            next = range;
        }
        ICE_CHECK(ice_parquet_encoder_add(out->encoder, batch, next, step, out->codecs, err));
        if (ice_file_set_wants(out->writer->files, &out->to->files, out->encoder))
            ICE_CHECK(end_group(out, false, err));
    }
    return ICE_OK;
}

static ice_status encode_batch(void *context, const ice_batch *batch, ice_error *err)
{
    const outlet *out = context;

    ICE_CHECK(ice_runtime_check(out->writer->runtime, err));
    ICE_CHECK(encode(out, batch, NULL, batch->length, err));
    size_t most =
        out->writer->lane_limit / (size_t)ICE_MIN(ice_runtime_cpus(out->writer->runtime), 8);
    return ice_parquet_encoder_memory(out->encoder) > ICE_MAX(most, 2 * LANE_MEMORY)
               ? end_group(out, false, err)
               : ICE_OK;
}

/* Lanes. */

static bool is_quiet(const ice_row_writer *writer, const lane *used)
{
    return !used->busy && used->owner->last_batch + QUIET_BATCHES < writer->batches;
}

/* A lane for a partition that needs one more: a new one, else that of the longest quiet. */
static lane *spare_lane(ice_row_writer *writer)
{
    size_t most = ICE_MIN(ICE_MAX(writer->lane_limit / LANE_MEMORY, 1), MAX_LANES);
    lane *quietest = NULL;

    if (writer->lane_count < most)
        return &writer->lanes[writer->lane_count++];
    for (size_t i = 0; i < writer->lane_count; i++) {
        lane *next = &writer->lanes[i];
        if (is_quiet(writer, next) &&
            (!quietest || next->owner->last_batch < quietest->owner->last_batch))
            quietest = next;
    }
    return quietest;
}

/* Called with the lock held. NULL means that the rows must be stashed. Those that are `most` of
 * their batch get another lane if their partition's are busy, or else wait for one. */
static lane *choose_lane(ice_row_writer *writer, const partition *to, bool most)
{
    while (writer->failure.status == ICE_OK) {
        for (size_t i = 0; to->lane_count && i < writer->lane_count; i++)
            if (writer->lanes[i].owner == to && !writer->lanes[i].busy)
                return &writer->lanes[i];
        if (to->had_its_turn || (to->lane_count && !most) || writer->options.order->field_count)
            return NULL;
        lane *spare = spare_lane(writer);
        if (spare || !to->lane_count)
            return spare;
        pthread_cond_wait(&writer->lane_freed, &writer->lock);
    }
    return NULL;
}

/* Called with the lock held. Returns the lane's last owner, if that was another. */
static partition *occupy(lane *chosen, partition *to)
{
    partition *before = chosen->owner;

    chosen->busy = true;
    to->bytes_waiting = 0;
    if (before == to)
        return NULL;
    chosen->owner = to;
    to->lane_count++;

    return before;
}

/* The lane counts as its last owner's until those rows are in the file. */
static ice_status evict(outlet *out, ice_error *err)
{
    ICE_CHECK(ice_stash_drain(&out->writer->stash, &out->to->pile, encode_batch, out, err));
    ICE_CHECK(end_group(out, false, err));
    pthread_mutex_lock(&out->writer->lock);
    bool last = out->to->had_its_turn = --out->to->lane_count == 0;
    pthread_mutex_unlock(&out->writer->lock);
    return last ? end_group(out, true, err) : ICE_OK;
}

/* The stash has what the lanes, or else the sorters, leave over. */
static size_t stash_limit(const ice_row_writer *writer)
{
    size_t taken = writer->options.order->field_count
                       ? writer->lane_limit
                       : writer->lane_memory + writer->options.memory / 8;
    return writer->options.memory - ICE_MIN(taken, writer->lane_limit);
}

static void release(ice_row_writer *writer, lane *used)
{
    pthread_mutex_lock(&writer->lock);
    writer->lane_memory -= used->memory;
    used->memory = ice_parquet_encoder_memory(used->encoder);
    writer->lane_memory += used->memory;
    used->group_size = ice_parquet_encoder_size(used->encoder);
    used->busy = false;
    writer->stash.limit = stash_limit(writer);
    pthread_cond_broadcast(&writer->lane_freed);
    pthread_mutex_unlock(&writer->lock);
}

/* Called with the lock held. A lane that should end its row group to give its memory back: a quiet
 * one with enough rows or, while lanes hold too much, the largest. */
static lane *lane_to_empty(ice_row_writer *writer)
{
    lane *largest = NULL;

    for (size_t i = 0; i < writer->lane_count; i++) {
        lane *next = &writer->lanes[i];
        if (is_quiet(writer, next) && next->group_size >= MIN_GROUP_SIZE)
            return next;
        if (!next->busy && next->memory >= writer->lane_limit / writer->lane_count &&
            (!largest || next->memory > largest->memory))
            largest = next;
    }
    return writer->lane_memory > writer->lane_limit ? largest : NULL;
}

static ice_status shrink_lanes(ice_row_writer *writer, workspace *space, ice_error *err)
{
    pthread_mutex_lock(&writer->lock);
    lane *chosen = lane_to_empty(writer);
    if (chosen) {
        chosen->busy = true;
        writer->lane_memory -= chosen->memory;
        chosen->memory = 0;
    }
    pthread_mutex_unlock(&writer->lock);
    if (!chosen)
        return ICE_OK;
    ICE_CHECK(
        end_group(&(outlet){writer, chosen->owner, chosen->encoder, &space->codecs}, false, err));
    ice_parquet_encoder_free(chosen->encoder);
    ICE_CHECK(ice_parquet_encoder_new(&chosen->encoder, writer->format, err));
    release(writer, chosen);
    return ICE_OK;
}

/* Adding rows. */

/* Called with the lock held. */
static ice_status find_partition(partition **out, ice_row_writer *writer,
                                 const ice_partition_rows *group, ice_error *err)
{
    const ice_spec *spec = writer->options.spec;

    *out = ice_map_get(&writer->partitions, group->key);
    if (*out)
        return ICE_OK;
    if (writer->partitions.entries.count >= MAX_PARTITIONS)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "the rows fall into more than %d partitions; partition the table "
                             "more coarsely, as by days(), truncate() or bucket()",
                             MAX_PARTITIONS);
    partition *added = ICE_ARENA_NEW(&writer->arena, partition, 1);
    ice_value *values =
        ice_arena_copy(&writer->arena, group->partition, spec->field_count * sizeof(*values));
    ICE_CHECK_ALLOC(added && values);
    for (size_t i = 0; i < spec->field_count; i++)
        ICE_CHECK_ALLOC(ice_value_keep(&values[i], &writer->arena, spec->fields[i].type));
    *added = (partition){.file_lock = PTHREAD_MUTEX_INITIALIZER, .files.partition = values};
    ICE_CHECK_ALLOC(ice_map_put(&writer->partitions, group->key, added));
    ice_stash_add_pile(&writer->stash, &added->pile);
    *out = added;
    return ICE_OK;
}

/* After a failure the lane stays busy, since its encoder is of no more use. */
static ice_status add_group(ice_row_writer *writer, workspace *space, const ice_batch *batch,
                            const ice_partition_rows *group, size_t row_bytes, ice_error *err)
{
    partition *evicted = NULL;
    partition *to = NULL;
    lane *chosen = NULL;

    pthread_mutex_lock(&writer->lock);
    ice_status rc = find_partition(&to, writer, group, err);
    if (rc == ICE_OK) {
        bool most = group->count * 2 > batch->length;
        to->last_batch = writer->batches;
        to->bytes_waiting += group->count * row_bytes;
        /* Scattered rows gather first: an encoder's dictionaries leave the cache between visits. */
        if (to->bytes_waiting >= BYTES_FOR_A_LANE || (most && to->lane_count))
            chosen = choose_lane(writer, to, most);
    }
    if (chosen)
        evicted = occupy(chosen, to);

    pthread_mutex_unlock(&writer->lock);
    ICE_CHECK(rc);
    if (!chosen)
        return ice_stash_put(&writer->stash, &to->pile, batch, group->rows, group->count, err);

    if (!chosen->encoder)
        ICE_CHECK(ice_parquet_encoder_new(&chosen->encoder, writer->format, err));
    if (evicted)
        ICE_CHECK(evict(&(outlet){writer, evicted, chosen->encoder, &space->codecs}, err));
    outlet out = {writer, to, chosen->encoder, &space->codecs};
    ICE_CHECK(ice_stash_drain(&writer->stash, &to->pile, encode_batch, &out, err));
    ICE_CHECK(encode(&out, batch, group->rows, group->count, err));
    release(writer, chosen);
    return shrink_lanes(writer, space, err);
}

static ice_status check_required(const ice_type *type, const ice_column *column, ice_error *err)
{
    /* A null struct's fields are null, whatever they require. */
    size_t excused = type->kind == ICE_TYPE_STRUCT ? column->null_count : 0;

    for (size_t i = 0; i < type->field_count; i++) {
        const ice_field *field = &type->fields[i];
        if (field->required && column->children[i].null_count > excused)
            return ice_error_set(err, ICE_BAD_VALUE, "%s is required, but a row has NULL for it",
                                 field->name);
        ice_status rc = check_required(field->type, &column->children[i], err);
        if (rc != ICE_OK)
            ice_error_prefix(err, "%s", field->name);
        ICE_CHECK(rc);
    }
    return ICE_OK;
}

/* NULL when memory runs out. */
static workspace *take_space(ice_row_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    workspace *space = writer->free_spaces;
    if (space)
        writer->free_spaces = space->next_free;
    else
        space = ICE_ARENA_NEW(&writer->arena, workspace, 1);
    writer->batches++;
    pthread_mutex_unlock(&writer->lock);
    return space;
}

/* Keeps the first failure, wakes those who wait for a lane, and returns that failure. */
static ice_status return_space(ice_row_writer *writer, workspace *space, ice_status rc,
                               const ice_error *cause, ice_error *err)
{
    pthread_mutex_lock(&writer->lock);
    if (space) {
        space->next_free = writer->free_spaces;
        writer->free_spaces = space;
    }
    if (rc != ICE_OK && writer->failure.status == ICE_OK) {
        ice_error_format(&writer->failure, rc, "%s", cause->message);
        pthread_cond_broadcast(&writer->lane_freed);
    }
    rc = writer->failure.status;
    if (rc != ICE_OK && err)
        *err = writer->failure;
    pthread_mutex_unlock(&writer->lock);
    return rc;
}

static ice_status split_batch(ice_row_writer *writer, workspace *space, const ice_batch *batch,
                              ice_error *err)
{
    ICE_CHECK(ice_splitter_run(&space->splitter, writer->schema, writer->options.spec, batch, err));
    size_t row_bytes = ice_column_bytes(batch) / batch->length + 1;
    for (size_t i = 0; i < space->splitter.groups.count; i++)
        ICE_CHECK(
            add_group(writer, space, batch, &space->splitter.groups.items[i], row_bytes, err));
    return ICE_OK;
}

static ice_status split_held(ice_row_writer *writer, workspace *space, ice_error *err)
{
    if (!space->held.length)
        return ICE_OK;
    ICE_CHECK(split_batch(writer, space, &space->held, err));
    ice_column_reset(&space->held);
    return ICE_OK;
}

static ice_status add_batch(ice_row_writer *writer, workspace *space, const ice_batch *batch,
                            ice_error *err)
{
    size_t share = writer->options.memory / 8 / (size_t)ice_runtime_cpus(writer->runtime);

    ICE_CHECK_ALLOC(space);
    ICE_CHECK(ice_runtime_check(writer->runtime, err));
    ICE_CHECK(check_required(writer->schema, batch, err));
    if (!space->scattered) {
        ICE_CHECK(split_batch(writer, space, batch, err));
    } else {
        if (!space->held.type)
            ICE_CHECK(ice_column_init(&space->held, writer->schema, err));
        ICE_CHECK(ice_column_append_range(&space->held, batch, 0, batch->length, err));
        ICE_CHECK(ice_column_flatten(&space->held, err));
        if (ice_column_bytes(&space->held) < ICE_MIN(share, MAX_HELD_BYTES))
            return ICE_OK;
        ICE_CHECK(split_held(writer, space, err));
    }
    size_t groups = space->splitter.groups.count;
    space->scattered = groups > SCATTERED_ROWS && groups * SCATTERED_ROWS > batch->length;
    return ICE_OK;
}

ice_status ice_row_writer_add(ice_row_writer *writer, const ice_batch *batch, ice_error *err)
{
    ice_error cause;

    if (!batch->length)
        return ICE_OK;
    workspace *space = take_space(writer);
    return return_space(writer, space, add_batch(writer, space, batch, &cause), &cause, err);
}

static ice_status join_file(ice_row_writer *writer, const ice_parquet_file *file,
                            const ice_data_file *recorded, ice_error *err)
{
    ice_buf key = {0};
    partition *to = NULL;
    ice_status rc;

    ICE_TRY(ice_parquet_check_pages(file, writer->runtime, 1, err));
    ice_partition_key(&key, recorded->spec, recorded->partition);
    ICE_TRY(ice_buf_check(&key, err));
    ice_partition_rows group = {.key = ice_buf_slice(&key), .partition = recorded->partition};
    pthread_mutex_lock(&writer->lock);
    rc = find_partition(&to, writer, &group, err);
    pthread_mutex_unlock(&writer->lock);
    ICE_TRY(rc);
    pthread_mutex_lock(&to->file_lock);
    rc = ice_file_set_join(writer->files, &to->files, file, recorded, err);
    if (rc != ICE_OK)
        to->files.open = NULL;
    pthread_mutex_unlock(&to->file_lock);
done:
    ice_buf_clear(&key);
    return rc;
}

ice_status ice_row_writer_join(bool *joined, ice_row_writer *writer, const ice_parquet_file *file,
                               const ice_data_file *recorded, ice_error *err)
{
    const ice_write_options *options = &writer->options;
    ice_error cause;

    *joined = recorded->spec->id == options->spec->id && !options->order->field_count &&
              !options->lineage && ice_parquet_format_matches(writer->format, file);
    if (!*joined)
        return ICE_OK;
    return return_space(writer, NULL, join_file(writer, file, recorded, &cause), &cause, err);
}

/* Finishing. */

static ice_status sort_batch(void *sorter, const ice_batch *batch, ice_error *err)
{
    return ice_sorter_add(sorter, batch, NULL, batch->length, err);
}

static size_t finishing_width(const ice_row_writer *writer)
{
    size_t affordable = ICE_MAX(writer->lane_limit / (2 * LANE_MEMORY), 1);
    return ICE_MIN((size_t)ice_runtime_cpus(writer->runtime), affordable);
}

static ice_status encode_sorted(outlet *out, ice_error *err)
{
    ice_row_writer *writer = out->writer;
    const ice_sort_order *order = writer->options.order;
    size_t sharers = ICE_MIN(finishing_width(writer), writer->partitions.entries.count);
    ice_sorter *sorter = NULL;
    ice_batch batch = {0};
    ice_status rc;

    ICE_TRY(ice_sorter_new(&sorter, writer->runtime, writer->schema, order->fields,
                           order->field_count, writer->lane_limit / sharers, err));
    ICE_TRY(ice_stash_drain(&writer->stash, &out->to->pile, sort_batch, sorter, err));
    ICE_TRY(ice_column_init(&batch, writer->schema, err));
    do {
        ICE_TRY(ice_sorter_next(&batch, sorter, err));
        ICE_TRY(encode_batch(out, &batch, err));
    } while (batch.length);
done:
    ice_column_clear(&batch);
    ice_sorter_free(sorter);
    return rc;
}

static ice_status finish_lane(void *context, size_t index, int worker, ice_error *err)
{
    ice_row_writer *writer = context;
    lane *last = &writer->lanes[index];
    workspace *space = take_space(writer);
    ice_status rc;

    (void)worker;
    ICE_TRY_ALLOC(space);
    outlet out = {writer, last->owner, last->encoder, &space->codecs};
    ICE_TRY(ice_stash_drain(&writer->stash, &out.to->pile, encode_batch, &out, err));
    ICE_TRY(end_group(&out, false, err));
    ice_parquet_encoder_free(last->encoder);
    last->encoder = NULL;
done:
    return return_space(writer, space, rc, err, err);
}

static ice_status finish_partition(void *context, size_t index, int worker, ice_error *err)
{
    ice_row_writer *writer = context;
    ice_parquet_encoder **encoder = &writer->lanes[worker].encoder;
    workspace *space = take_space(writer);
    ice_status rc;

    ICE_TRY_ALLOC(space);
    if (!*encoder)
        ICE_TRY(ice_parquet_encoder_new(encoder, writer->format, err));
    outlet out = {writer, writer->partitions.entries.items[index].value, *encoder, &space->codecs};
    if (writer->options.order->field_count)
        ICE_TRY(encode_sorted(&out, err));
    else
        ICE_TRY(ice_stash_drain(&writer->stash, &out.to->pile, encode_batch, &out, err));
    rc = end_group(&out, true, err);
done:
    return return_space(writer, space, rc, err, err);
}

ice_status ice_row_writer_finish(ice_data_file **files, size_t *count, ice_arena *arena,
                                 ice_row_writer *writer, ice_error *err)
{
    int width = (int)ICE_MIN(finishing_width(writer), MAX_LANES);

    *files = NULL;
    *count = 0;
    ICE_CHECK(return_space(writer, NULL, ICE_OK, NULL, err));
    for (workspace *space = writer->free_spaces; space; space = space->next_free)
        ICE_CHECK(split_held(writer, space, err));
    ICE_CHECK(
        ice_parallel_for(writer->runtime, writer->lane_count, width, finish_lane, writer, err));
    ICE_CHECK(ice_parallel_for(writer->runtime, writer->partitions.entries.count, width,
                               finish_partition, writer, err));
    ICE_CHECK(ice_file_set_finish(files, count, arena, writer->files, err));
    writer->finished = true;
    return ICE_OK;
}

/* Starting and ending. */

static const ice_type *with_lineage(ice_arena *arena, const ice_type *root)
{
    size_t count = root->field_count;
    ice_field *fields = ICE_ARENA_NEW(arena, ice_field, count + 2);

    if (!fields)
        return NULL;
    for (size_t i = 0; i < count; i++)
        fields[i] = root->fields[i];
    fields[count] =
        (ice_field){.id = ICE_FIELD_ROW_ID, .name = "_row_id", .type = ice_type_of(ICE_TYPE_LONG)};
    fields[count + 1] = (ice_field){.id = ICE_FIELD_LAST_UPDATED,
                                    .name = "_last_updated_sequence_number",
                                    .type = ice_type_of(ICE_TYPE_LONG)};
    return ice_type_nested(arena, ICE_TYPE_STRUCT, fields, count + 2);
}

static void fill_defaults(ice_write_options *options, ice_arena *arena)
{
    static const ice_sort_order unsorted = {0};
    const ice_metadata *meta = options->meta;

    options->name_prefix = ice_arena_strdup(arena, options->name_prefix ? options->name_prefix
                                                                        : ice_uuid_random().text);
    if (!options->spec)
        options->spec = meta->spec;
    if (!options->order)
        options->order = meta->sort_order ? meta->sort_order : &unsorted;
    if (options->target_file_size <= 0)
        options->target_file_size =
            ice_metadata_property_int(meta, "write.target-file-size-bytes", 0);
    if (options->target_file_size <= 0)
        options->target_file_size = DEFAULT_TARGET_SIZE;
    if (!options->memory)
        options->memory = ice_budget_total(ice_storage_runtime(options->storage)) / 2;
}

ice_status ice_row_writer_new(ice_row_writer **out, const ice_write_options *options,
                              ice_error *err)
{
    const ice_type *root = options->meta->schema->root;
    ice_row_writer *writer = malloc(sizeof(*writer));
    ice_status rc;

    *out = NULL;
    ICE_CHECK_ALLOC(writer);
    *writer = (ice_row_writer){.options = *options,
                               .runtime = ice_storage_runtime(options->storage),
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .lane_freed = PTHREAD_COND_INITIALIZER};
    fill_defaults(&writer->options, &writer->arena);
    writer->schema = options->lineage ? with_lineage(&writer->arena, root) : root;
    ICE_TRY_ALLOC(writer->schema && writer->options.name_prefix);
    writer->lane_limit = writer->options.memory / 4 * 3;
    ice_stash_init(&writer->stash, writer->schema, stash_limit(writer));
    ICE_TRY(ice_splitter_check(writer->schema, writer->options.spec, err));
    ICE_TRY(ice_parquet_format_new(&writer->format, writer->schema, options->meta->properties,
                                   false, err));
    ICE_TRY(ice_file_set_new(&writer->files, &writer->options, writer->format, err));
    *out = writer;
    writer = NULL;
done:
    ice_row_writer_free(writer);
    return rc;
}

const ice_type *ice_row_writer_schema(const ice_row_writer *writer)
{
    return writer->schema;
}

void ice_row_writer_abort(ice_row_writer *writer)
{
    if (writer)
        ice_file_set_delete(writer->files);
}

void ice_row_writer_free(ice_row_writer *writer)
{
    if (!writer)
        return;
    if (!writer->finished)
        ice_row_writer_abort(writer);
    for (size_t i = 0; i < MAX_LANES; i++)
        ice_parquet_encoder_free(writer->lanes[i].encoder);
    for (workspace *space = writer->free_spaces; space; space = space->next_free) {
        ice_splitter_clear(&space->splitter);
        ice_codecs_clear(&space->codecs);
        ice_column_clear(&space->held);
    }
    ice_file_set_free(writer->files);
    ice_stash_clear(&writer->stash);
    ice_parquet_format_free(writer->format);
    ice_map_clear(&writer->partitions);
    ice_arena_clear(&writer->arena);
    free(writer);
}
