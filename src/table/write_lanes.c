/* Rows take one of two roads. A partition that has had many gets a lane: an encoder that callers
 * feed directly, or several when they all bring rows for it at once. Lanes are few, so the rows of
 * other partitions, and all rows that need sorting, are stashed and encoded at the end.
 *
 * A lane that has gone quiet passes to another partition. Its old one then ends its file and never
 * gets a lane again, so no order of rows can cost a partition more than one extra file. */
#include "table/write_lanes.h"

#include "exec/sort.h"
#include "table/write_stash.h"

#define MAX_PARTITIONS 100000
#define LANE_MEMORY ((size_t)3 << 20) /* what a busy encoder needs */
#define MAX_LANES 128
#define BYTES_FOR_A_LANE ((size_t)512 << 10)
#define QUIET_BATCHES 64
#define MIN_GROUP_SIZE ((int64_t)512 << 10)
/* Below this target size, the size is looked at more often than once a batch. */
#define SMALL_TARGET_SIZE ((int64_t)16 << 20)
#define SMALL_STEP_ROWS 1000

typedef struct partition {
    ice_pile pile;
    pthread_mutex_t file_lock;
    ice_file_series files;
    /* The lanes' lock guards the rest. */
    size_t bytes_waiting; /* stashed since it last used a lane */
    uint64_t last_batch;  /* that had rows for it */
    size_t lane_count;
    bool had_its_turn;
} partition;

/* The lanes' lock guards a lane, except for the encoder of a busy one. */
typedef struct lane {
    ice_parquet_encoder *encoder;
    partition *owner;
    bool busy;
    size_t memory;
    int64_t group_size;
} lane;

struct ice_lanes {
    ice_write_options options;
    ice_runtime *runtime;
    const ice_type *schema;
    const ice_parquet_format *format;
    ice_file_set *files;
    ice_stash stash;
    size_t lane_limit; /* in bytes, over all lanes */
    ice_parquet_crew finishing_crews[MAX_LANES];
    _Atomic uint64_t batches;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t lane_freed;
    ice_map partitions;
    lane lanes[MAX_LANES];
    size_t lane_count;
    size_t lane_memory;
    bool stopped;
    ice_arena arena;
};

/* Encoding. */

/* Where one thread's rows go. */
typedef struct outlet {
    ice_lanes *lanes;
    partition *to;
    ice_parquet_encoder *encoder;
    ice_parquet_crew *crew;
} outlet;

static ice_status end_group(const outlet *out, bool end_file, ice_error *err)
{
    ice_file_set *files = out->lanes->files;

    if (ice_parquet_encoder_rows(out->encoder))
        ICE_CHECK(ice_parquet_encoder_finish(out->encoder, out->crew, err));
    pthread_mutex_lock(&out->to->file_lock);
    ice_status rc = ice_file_set_append(files, &out->to->files, out->encoder, out->crew, err);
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
    bool small = out->lanes->options.target_file_size < SMALL_TARGET_SIZE;
    uint32_t range[SMALL_STEP_ROWS];

    for (size_t done = 0, step; done < count; done += step) {
        const uint32_t *next = rows ? rows + done : NULL;
        step = small ? ICE_MIN(count - done, SMALL_STEP_ROWS) : count;
        if (!rows && done) {
            for (size_t i = 0; i < step; i++)
                range[i] = (uint32_t)(done + i);
            next = range;
        }
        ICE_CHECK(ice_parquet_encoder_add(out->encoder, batch, next, step, out->crew, err));
        if (ice_file_set_wants(out->lanes->files, &out->to->files, out->encoder))
            ICE_CHECK(end_group(out, false, err));
    }
    return ICE_OK;
}

static ice_status encode_batch(void *context, const ice_batch *batch, ice_error *err)
{
    const outlet *out = context;

    ICE_CHECK(ice_runtime_check(out->lanes->runtime, err));
    ICE_CHECK(encode(out, batch, NULL, batch->length, err));
    size_t most =
        out->lanes->lane_limit / (size_t)ICE_MIN(ice_runtime_cpus(out->lanes->runtime), 8);
    return ice_parquet_encoder_memory(out->encoder) > ICE_MAX(most, 2 * LANE_MEMORY)
               ? end_group(out, false, err)
               : ICE_OK;
}

/* Lanes. */

static bool is_quiet(const ice_lanes *self, const lane *used)
{
    return !used->busy && used->owner->last_batch + QUIET_BATCHES < self->batches;
}

/* A lane for a partition that needs one more: a new one, else that of the longest quiet. */
static lane *spare_lane(ice_lanes *self)
{
    size_t most = ICE_MIN(ICE_MAX(self->lane_limit / LANE_MEMORY, 1), MAX_LANES);
    lane *quietest = NULL;

    if (self->lane_count < most)
        return &self->lanes[self->lane_count++];
    for (size_t i = 0; i < self->lane_count; i++) {
        lane *next = &self->lanes[i];
        if (is_quiet(self, next) &&
            (!quietest || next->owner->last_batch < quietest->owner->last_batch))
            quietest = next;
    }
    return quietest;
}

/* Called with the lock held. NULL means that the rows must be stashed. Those that are `most` of
 * their batch get another lane if their partition's are busy, or else wait for one. */
static lane *choose_lane(ice_lanes *self, const partition *to, bool most)
{
    while (!self->stopped) {
        for (size_t i = 0; to->lane_count && i < self->lane_count; i++)
            if (self->lanes[i].owner == to && !self->lanes[i].busy)
                return &self->lanes[i];
        if (to->had_its_turn || (to->lane_count && !most) || self->options.order->field_count)
            return NULL;
        lane *spare = spare_lane(self);
        if (spare || !to->lane_count)
            return spare;
        pthread_cond_wait(&self->lane_freed, &self->lock);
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
    ICE_CHECK(ice_stash_drain(&out->lanes->stash, &out->to->pile, false, encode_batch, out, err));
    ICE_CHECK(end_group(out, false, err));
    pthread_mutex_lock(&out->lanes->lock);
    bool last = out->to->had_its_turn = --out->to->lane_count == 0;
    pthread_mutex_unlock(&out->lanes->lock);
    return last ? end_group(out, true, err) : ICE_OK;
}

/* The stash has what the lanes, or else the sorters, leave over. */
static size_t stash_limit(const ice_lanes *self)
{
    size_t taken = self->options.order->field_count ? self->lane_limit
                                                    : self->lane_memory + self->options.memory / 8;
    return self->options.memory - ICE_MIN(taken, self->lane_limit);
}

static void release(ice_lanes *self, lane *used)
{
    pthread_mutex_lock(&self->lock);
    self->lane_memory -= used->memory;
    used->memory = ice_parquet_encoder_memory(used->encoder);
    self->lane_memory += used->memory;
    used->group_size = ice_parquet_encoder_size(used->encoder);
    used->busy = false;
    self->stash.limit = stash_limit(self);
    pthread_cond_broadcast(&self->lane_freed);
    pthread_mutex_unlock(&self->lock);
}

/* Called with the lock held. A lane that should end its row group to give its memory back: a quiet
 * one with enough rows or, while lanes hold too much, the largest. */
static lane *lane_to_empty(ice_lanes *self)
{
    lane *largest = NULL;

    for (size_t i = 0; i < self->lane_count; i++) {
        lane *next = &self->lanes[i];
        if (is_quiet(self, next) && next->group_size >= MIN_GROUP_SIZE)
            return next;
        if (!next->busy && next->memory >= self->lane_limit / self->lane_count &&
            (!largest || next->memory > largest->memory))
            largest = next;
    }
    return self->lane_memory > self->lane_limit ? largest : NULL;
}

static ice_status shrink_lanes(ice_lanes *self, ice_parquet_crew *crew, ice_error *err)
{
    pthread_mutex_lock(&self->lock);
    lane *chosen = lane_to_empty(self);
    if (chosen) {
        chosen->busy = true;
        self->lane_memory -= chosen->memory;
        chosen->memory = 0;
    }
    pthread_mutex_unlock(&self->lock);
    if (!chosen)
        return ICE_OK;
    ICE_CHECK(end_group(&(outlet){self, chosen->owner, chosen->encoder, crew}, false, err));
    ice_parquet_encoder_free(chosen->encoder);
    ICE_CHECK(ice_parquet_encoder_new(&chosen->encoder, self->format, err));
    release(self, chosen);
    return ICE_OK;
}

/* Adding rows. */

/* Called with the lock held. */
static ice_status find_partition(partition **out, ice_lanes *self, const ice_partition_rows *group,
                                 ice_error *err)
{
    const ice_spec *spec = self->options.spec;

    *out = ice_map_get(&self->partitions, group->key);
    if (*out)
        return ICE_OK;
    if (self->partitions.entries.count >= MAX_PARTITIONS)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "the rows fall into more than %d partitions; partition the table "
                             "more coarsely, as by days(), truncate() or bucket()",
                             MAX_PARTITIONS);
    partition *added = ICE_ARENA_NEW(&self->arena, partition, 1);
    ice_value *values =
        ice_arena_copy(&self->arena, group->partition, spec->field_count * sizeof(*values));
    ICE_CHECK_ALLOC(added && values);
    for (size_t i = 0; i < spec->field_count; i++)
        ICE_CHECK_ALLOC(ice_value_keep(&values[i], &self->arena, spec->fields[i].type));
    *added = (partition){.file_lock = PTHREAD_MUTEX_INITIALIZER, .files.partition = values};
    ICE_CHECK_ALLOC(ice_map_put(&self->partitions, group->key, added));
    ice_stash_add_pile(&self->stash, &added->pile);
    *out = added;
    return ICE_OK;
}

/* After a failure the lane stays busy, since its encoder is of no more use. */
static ice_status add_group(ice_lanes *self, ice_parquet_crew *crew, const ice_batch *batch,
                            const ice_partition_rows *group, size_t row_bytes, ice_error *err)
{
    bool most = group->count * 2 > batch->length;
    partition *evicted = NULL;
    partition *to = NULL;
    lane *chosen = NULL;

    pthread_mutex_lock(&self->lock);
    ice_status rc = find_partition(&to, self, group, err);
    if (rc == ICE_OK) {
        to->last_batch = self->batches;
        to->bytes_waiting += group->count * row_bytes;
        /* Scattered rows gather first: an encoder's dictionaries leave the cache between visits. */
        if (to->bytes_waiting >= BYTES_FOR_A_LANE || (most && to->lane_count))
            chosen = choose_lane(self, to, most);
    }
    if (chosen)
        evicted = occupy(chosen, to);
    pthread_mutex_unlock(&self->lock);
    ICE_CHECK(rc);
    if (!chosen)
        return ice_stash_put(&self->stash, &to->pile, batch, group->rows, group->count, err);

    if (!chosen->encoder)
        ICE_CHECK(ice_parquet_encoder_new(&chosen->encoder, self->format, err));
    if (evicted)
        ICE_CHECK(evict(&(outlet){self, evicted, chosen->encoder, crew}, err));
    outlet out = {self, to, chosen->encoder, crew};
    ICE_CHECK(ice_stash_drain(&self->stash, &to->pile, !most, encode_batch, &out, err));
    ICE_CHECK(encode(&out, batch, group->rows, group->count, err));
    release(self, chosen);
    return shrink_lanes(self, crew, err);
}

ice_status ice_lanes_add(ice_lanes *self, ice_parquet_crew *crew, const ice_batch *batch,
                         const ice_splitter *split, ice_error *err)
{
    size_t row_bytes = ice_column_bytes(batch) / batch->length + 1;

    self->batches++;
    for (size_t i = 0; i < split->groups.count; i++)
        ICE_CHECK(add_group(self, crew, batch, &split->groups.items[i], row_bytes, err));
    return ICE_OK;
}

ice_status ice_lanes_join(ice_lanes *self, const ice_parquet_file *file,
                          const ice_data_file *recorded, ice_error *err)
{
    ice_buf key = {0};
    partition *to = NULL;
    ice_status rc;

    ICE_TRY(ice_parquet_check_pages(file, self->runtime, 1, err));
    ice_partition_key(&key, recorded->spec, recorded->partition);
    ICE_TRY(ice_buf_check(&key, err));
    ice_partition_rows group = {.key = ice_buf_slice(&key), .partition = recorded->partition};
    pthread_mutex_lock(&self->lock);
    rc = find_partition(&to, self, &group, err);
    pthread_mutex_unlock(&self->lock);
    ICE_TRY(rc);
    pthread_mutex_lock(&to->file_lock);
    rc = ice_file_set_join(self->files, &to->files, file, recorded, err);
    if (rc != ICE_OK)
        to->files.open = NULL;
    pthread_mutex_unlock(&to->file_lock);
done:
    ice_buf_clear(&key);
    return rc;
}

void ice_lanes_stop(ice_lanes *self)
{
    pthread_mutex_lock(&self->lock);
    self->stopped = true;
    pthread_cond_broadcast(&self->lane_freed);
    pthread_mutex_unlock(&self->lock);
}

/* Finishing. */

static ice_status sort_batch(void *sorter, const ice_batch *batch, ice_error *err)
{
    return ice_sorter_add(sorter, batch, NULL, batch->length, err);
}

static size_t finishing_width(const ice_lanes *self)
{
    size_t affordable = ICE_MAX(self->lane_limit / (2 * LANE_MEMORY), 1);
    return ICE_MIN((size_t)ice_runtime_cpus(self->runtime), affordable);
}

static ice_status encode_sorted(outlet *out, ice_error *err)
{
    ice_lanes *self = out->lanes;
    const ice_sort_order *order = self->options.order;
    size_t sharers = ICE_MIN(finishing_width(self), self->partitions.entries.count);
    ice_sorter *sorter = NULL;
    ice_batch batch = {0};
    ice_status rc;

    ICE_TRY(ice_sorter_new(&sorter, self->runtime, self->schema, order->fields, order->field_count,
                           self->lane_limit / sharers, err));
    ICE_TRY(ice_stash_drain(&self->stash, &out->to->pile, false, sort_batch, sorter, err));
    ICE_TRY(ice_column_init(&batch, self->schema, err));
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
    ice_lanes *self = context;
    lane *last = &self->lanes[index];
    outlet out = {self, last->owner, last->encoder, &self->finishing_crews[worker]};

    ICE_CHECK(ice_stash_drain(&self->stash, &out.to->pile, false, encode_batch, &out, err));
    ICE_CHECK(end_group(&out, false, err));
    ice_parquet_encoder_free(last->encoder);
    last->encoder = NULL;
    return ICE_OK;
}

static ice_status finish_partition(void *context, size_t index, int worker, ice_error *err)
{
    ice_lanes *self = context;
    ice_parquet_encoder **encoder = &self->lanes[worker].encoder;

    if (!*encoder)
        ICE_CHECK(ice_parquet_encoder_new(encoder, self->format, err));
    outlet out = {self, self->partitions.entries.items[index].value, *encoder,
                  &self->finishing_crews[worker]};
    if (self->options.order->field_count)
        ICE_CHECK(encode_sorted(&out, err));
    else
        ICE_CHECK(ice_stash_drain(&self->stash, &out.to->pile, false, encode_batch, &out, err));
    return end_group(&out, true, err);
}

ice_status ice_lanes_finish(ice_lanes *self, ice_error *err)
{
    int width = (int)ICE_MIN(finishing_width(self), MAX_LANES);

    ICE_CHECK(ice_parallel_for(self->runtime, self->lane_count, width, finish_lane, self, err));
    return ice_parallel_for(self->runtime, self->partitions.entries.count, width, finish_partition,
                            self, err);
}

ice_lanes *ice_lanes_new(const ice_write_options *options, const ice_type *schema,
                         const ice_parquet_format *format, ice_file_set *files)
{
    ice_lanes *self = malloc(sizeof(*self));

    if (!self)
        return NULL;
    *self = (ice_lanes){.options = *options,
                        .runtime = ice_storage_runtime(options->storage),
                        .schema = schema,
                        .format = format,
                        .files = files,
                        .lane_limit = options->memory / 4 * 3,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .lane_freed = PTHREAD_COND_INITIALIZER};
    for (size_t i = 0; i < MAX_LANES; i++)
        self->finishing_crews[i].runtime = self->runtime;
    ice_stash_init(&self->stash, schema, stash_limit(self));
    return self;
}

void ice_lanes_free(ice_lanes *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < MAX_LANES; i++) {
        ice_parquet_encoder_free(self->lanes[i].encoder);
        ice_parquet_crew_clear(&self->finishing_crews[i]);
    }
    ice_stash_clear(&self->stash);
    ice_map_clear(&self->partitions);
    ice_arena_clear(&self->arena);
    free(self);
}
