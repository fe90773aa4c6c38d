#include "ops/sync/rows.h"

#include <pthread.h>

#include "base/calendar.h"
#include "table/write_split.h"

typedef struct feeding {
    const ice_row_feed *feed;
    ice_converter **converters; /* one for each worker, made on first use */
    ice_batch_fn visit;
    void *context;
} feeding;

static ice_status convert_batch(void *context, ice_batch *batch, size_t task, int worker,
                                ice_error *err)
{
    const feeding *f = context;
    const ice_batch *converted;
    if (!f->converters[worker])
        ICE_CHECK(
            ice_converter_new(&f->converters[worker], f->feed->pairing, f->feed->columns, err));
    ice_status rc = ice_converter_run(&converted, f->converters[worker], batch, err);
    if (rc == ICE_OK)
        rc = f->visit(f->context, (ice_batch *)converted, task, worker, err);
    if (rc == ICE_BAD_VALUE)
        ice_error_prefix(err, "%s", f->feed->tasks[task].file->path);
    return rc;
}

ice_status ice_row_feed_run(const ice_row_feed *feed, ice_batch_fn visit, void *context,
                            ice_error *err)
{
    ice_status rc;
    ice_arena arena = {0};
    ice_reader *reader = NULL;
    feeding f = {feed, ICE_ARENA_NEW(&arena, ice_converter *, (size_t)feed->width), visit, context};
    ice_read_options options = {.table = feed->options->source,
                                .tasks = feed->tasks,
                                .task_count = feed->task_count,
                                .schema = feed->options->schema->root,
                                .columns = ice_pairing_inputs(&arena, feed->pairing, feed->columns),
                                .filter = feed->options->filter,
                                .width = feed->width};

    ICE_TRY_ALLOC(f.converters && options.columns);
    ICE_TRY(ice_reader_new(&reader, &options, err));
    ICE_TRY(ice_reader_visit(reader, convert_batch, &f, err));
done:
    for (int i = 0; f.converters && i < feed->width; i++)
        ice_converter_free(f.converters[i]);
    ice_reader_free(reader);
    ice_arena_clear(&arena);
    return rc;
}

static bool is_time_unit(ice_transform transform)
{
    return transform.kind >= ICE_TRANSFORM_YEAR && transform.kind <= ICE_TRANSFORM_HOUR;
}

/* The first day of an hour, day or month. */
static ice_value first_day(ice_transform_kind unit, int64_t ordinal)
{
    if (unit == ICE_TRANSFORM_MONTH)
        return (ice_value){
            .integer = ice_date_to_days((ice_date){(int)(1970 + ice_floor_div(ordinal, 12)),
                                                   (int)ice_floor_mod(ordinal, 12) + 1, 1})};
    return (ice_value){.integer =
                           unit == ICE_TRANSFORM_HOUR ? ice_floor_div(ordinal, 24) : ordinal};
}

static bool place_by_partition(ice_value *out, ice_transform wanted, const ice_field *from,
                               const ice_data_file *file)
{
    for (size_t i = 0; i < file->spec->field_count; i++) {
        const ice_partition_field *field = &file->spec->fields[i];
        const ice_value *value = &file->partition[i];
        ice_transform known = field->transform;
        if (field->source_id != from->id || known.kind >= ICE_TRANSFORM_VOID)
            continue;
        if (value->is_null || (known.kind == wanted.kind && known.width == wanted.width)) {
            *out = *value;
        } else if (known.kind == ICE_TRANSFORM_IDENTITY) {
            *out = ice_transform_apply(wanted, from->type, value);
        } else if (is_time_unit(known) && is_time_unit(wanted) && known.kind > wanted.kind) {
            ice_value day = first_day(known.kind, value->integer);
            *out = ice_transform_apply(wanted, ice_type_of(ICE_TYPE_DATE), &day);
        } else {
            continue;
        }
        return true;
    }
    return false;
}

static bool place_by_metrics(ice_value *out, ice_transform wanted, const ice_field *from,
                             const ice_data_file *file)
{
    const ice_column_metrics *metrics = ice_data_file_metrics(file, from->id);
    ice_value lower, upper;
    *out = ICE_NULL_VALUE;
    if (metrics && metrics->null_count == file->record_count)
        return true;
    /* Writers have differed on the bounds of floating-point zeros, and on the order of UUIDs. */
    if (!metrics || metrics->null_count != 0 || ice_type_is_floating(from->type) ||
        !ice_value_decode(&lower, from->type, metrics->lower) ||
        !ice_value_decode(&upper, from->type, metrics->upper))
        return false;
    *out = ice_transform_apply(wanted, from->type, &lower);
    if (wanted.kind == ICE_TRANSFORM_BUCKET)
        return ice_value_compare(from->type, &lower, &upper) == 0;
    upper = ice_transform_apply(wanted, from->type, &upper);
    return ice_value_compare(ice_transform_result(wanted, from->type), out, &upper) == 0;
}

bool ice_place_file(ice_value *partition, const ice_spec *spec, const ice_pairing *pairing,
                    const ice_data_file *file)
{
    for (size_t i = 0; i < spec->field_count; i++) {
        ice_transform wanted = spec->fields[i].transform;
        const ice_pair *pair = ice_pair_find(&pairing->root, spec->fields[i].source_id);
        partition[i] = ICE_NULL_VALUE;
        if (wanted.kind == ICE_TRANSFORM_VOID)
            continue;
        if (wanted.kind == ICE_TRANSFORM_UNKNOWN || !pair || !pair->from ||
            !ice_type_equal(pair->from->type, pair->to->type) ||
            !(place_by_partition(&partition[i], wanted, pair->from, file) ||
              place_by_metrics(&partition[i], wanted, pair->from, file)))
            return false;
    }
    return true;
}

typedef struct counting {
    const ice_spec *spec;
    const ice_type *columns;
    ice_splitter *splitters; /* one for each worker */
    ICE_VEC(ice_file_task) tasks;
    ICE_VEC(int64_t *) task_rows;
    pthread_mutex_t lock; /* guards the census, and the rows of tasks */
    ice_census *census;
    ice_buf key;
} counting;

static bool count_rows(counting *c, const ice_value *partition, int64_t rows)
{
    ice_census *census = c->census;
    c->key.len = 0;
    ice_partition_key(&c->key, c->spec, partition);
    ice_map_entry *slot =
        c->key.failed ? NULL : ice_map_insert(&census->partitions, ice_buf_slice(&c->key), NULL);
    if (slot && !slot->value) {
        ice_partition_count fresh = {ice_partition_copy(&census->arena, c->spec, partition), 0};
        slot->value = fresh.partition ? ice_arena_copy(&census->arena, &fresh, sizeof fresh) : NULL;
    }
    if (slot && slot->value)
        ((ice_partition_count *)slot->value)->rows += rows;
    return slot && slot->value;
}

static ice_status count_batch(void *context, ice_batch *batch, size_t task, int worker,
                              ice_error *err)
{
    counting *c = context;
    ice_splitter *splitter = &c->splitters[worker];
    bool ok = true;

    ICE_CHECK(ice_splitter_run(splitter, c->columns, c->spec, batch, err));
    pthread_mutex_lock(&c->lock);
    *c->task_rows.items[task] += (int64_t)batch->length;
    for (size_t i = 0; ok && i < splitter->groups.count; i++)
        ok = count_rows(c, splitter->groups.items[i].partition,
                        (int64_t)splitter->groups.items[i].count);
    pthread_mutex_unlock(&c->lock);
    ICE_CHECK_ALLOC(ok);
    return ICE_OK;
}

static const ice_type *partition_columns(ice_arena *arena, const ice_type *all,
                                         const ice_spec *spec)
{
    ice_field *fields = ICE_ARENA_NEW(arena, ice_field, all->field_count);
    size_t count = 0;
    for (size_t i = 0; fields && i < all->field_count; i++) {
        const ice_type alone = {ICE_TYPE_STRUCT, .fields = &all->fields[i], .field_count = 1};
        bool needed = false;
        for (size_t f = 0; f < spec->field_count; f++)
            needed |= ice_type_find_id(&alone, spec->fields[f].source_id) != NULL;
        if (needed)
            fields[count++] = all->fields[i];
    }
    return fields ? ice_type_nested(arena, ICE_TYPE_STRUCT, fields, count) : NULL;
}

ice_status ice_census_take(ice_census *census, int64_t *rows, const ice_row_feed *feed,
                           ice_error *err)
{
    ice_status rc;
    ice_arena arena = {0};
    const ice_metadata *target = feed->options->target->meta;
    ice_value *partition = ICE_ARENA_NEW(&arena, ice_value, target->spec->field_count);
    counting c = {.spec = target->spec,
                  .columns = partition_columns(&arena, target->schema->root, target->spec),
                  .splitters = ICE_ARENA_NEW(&arena, ice_splitter, (size_t)feed->width),
                  .lock = PTHREAD_MUTEX_INITIALIZER,
                  .census = census};

    ICE_TRY_ALLOC(partition && c.columns && c.splitters);
    ICE_TRY(ice_splitter_check(c.columns, c.spec, err));
    for (size_t i = 0; i < feed->task_count; i++) {
        const ice_file_task *task = &feed->tasks[i];
        if (rows[i] == ICE_NONE && task->all_match)
            rows[i] = ice_file_task_rows(task);
        if (rows[i] > 0 && ice_place_file(partition, c.spec, feed->pairing, task->file)) {
            ICE_TRY_ALLOC(count_rows(&c, partition, rows[i]));
        } else if (rows[i] != 0) {
            rows[i] = 0;
            ICE_TRY_ALLOC(ICE_VEC_PUSH(&c.tasks, *task) && ICE_VEC_PUSH(&c.task_rows, &rows[i]));
        }
    }
    ice_row_feed unknown = {feed->options, feed->pairing, c.tasks.items,
                            c.tasks.count, c.columns,     feed->width};
    if (c.tasks.count)
        rc = ice_row_feed_run(&unknown, count_batch, &c, err);
done:
    for (int i = 0; c.splitters && i < feed->width; i++)
        ice_splitter_clear(&c.splitters[i]);
    ICE_VEC_CLEAR(&c.tasks);
    ICE_VEC_CLEAR(&c.task_rows);
    ice_buf_clear(&c.key);
    ice_arena_clear(&arena);
    return rc;
}

void ice_census_clear(ice_census *census)
{
    ice_map_clear(&census->partitions);
    ice_arena_clear(&census->arena);
}
