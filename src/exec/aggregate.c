/* Each worker fills a table of its own. One that outgrows its memory is emptied into shares, by the
 * hashes of the keys. At the end the tables are merged or, if any was emptied, each share is merged
 * by an aggregator of its own, which may divide it again. */
#include "exec/aggregate.h"

#include <pthread.h>

#include "exec/group.h"
#include "exec/scatter.h"

#define LEAST_TABLE_BYTES ((size_t)1 << 20)
#define LEAST_SPILLED_GROUPS 16

/* Where a table saved few rows, this many times as many go straight to the shares. */
#define BYPASS_FACTOR 16

typedef struct table {
    ice_groups *groups; /* NULL while it is empty */
    ice_measure *measures;
    size_t memory;
    size_t rows_added;
    size_t rows_to_bypass;
    ice_buf ids;
    const ice_column **columns;
    ice_batch results;
    ice_scatter scatter;
} table;

struct ice_aggregator {
    ice_source source;
    ice_aggregator_options options;
    const ice_type *keys;
    size_t measure_count;
    int round;
    table *tables;
    pthread_mutex_t lock; /* guards the making of `spill` */
    ice_spill *spill;

    bool finished;
    ice_status failure;
    size_t groups_read;
    size_t shares_begun;
    size_t shares_read;
    ice_aggregator *shares[ICE_SCATTER_SHARES];
    ice_arena arena;
};

static size_t group_count(const table *from)
{
    return from->groups ? ice_groups_keys(from->groups)->length : 0;
}

static void empty_table(table *mine, const ice_aggregator *self)
{
    ice_groups_free(mine->groups);
    mine->groups = NULL;
    mine->rows_added = 0;
    for (size_t i = 0; mine->measures && i < self->measure_count; i++)
        ice_measure_clear(&mine->measures[i]);
}

static size_t table_bytes(const table *mine, const ice_aggregator *self)
{
    size_t bytes = ice_groups_memory(mine->groups);

    for (size_t i = 0; i < self->measure_count; i++)
        bytes += ice_measure_memory(&mine->measures[i]);
    return bytes;
}

static ice_status measure_rows(table *mine, const ice_aggregator *self, size_t groups,
                               const ice_column *const *columns, bool partial, ice_error *err)
{
    for (size_t i = 0; i < self->measure_count; i++) {
        const ice_column *values = columns[self->options.key_count + i];
        ICE_CHECK(ice_measure_grow(&mine->measures[i], groups, err));
        if (values)
            ICE_CHECK(ice_measure_add(&mine->measures[i], (const uint32_t *)(void *)mine->ids.data,
                                      values, partial, err));
    }
    return ICE_OK;
}

static ice_status list_measures(ice_batch *out, const table *from, const ice_aggregator *self,
                                size_t first, size_t count, ice_error *err)
{
    for (size_t i = 0; i < self->measure_count; i++)
        ICE_CHECK(ice_measure_results(&out->children[self->options.key_count + i],
                                      &from->measures[i], first, count, err));
    out->length = count;
    return ICE_OK;
}

/* Lists a batch of groups, from `first` on. */
static ice_status list_groups(ice_batch *out, const table *from, const ice_aggregator *self,
                              size_t first, ice_error *err)
{
    size_t count = ICE_MIN(group_count(from) - first, ICE_BATCH_ROWS);

    ice_column_reset(out);
    for (size_t i = 0; count && i < self->options.key_count; i++)
        ICE_CHECK(ice_column_append_range(
            &out->children[i], &ice_groups_keys(from->groups)->children[i], first, count, err));
    return list_measures(out, from, self, first, count, err);
}

static ice_status spill_table(table *mine, ice_aggregator *self, ice_error *err)
{
    pthread_mutex_lock(&self->lock);
    ice_status rc = self->spill ? ICE_OK : ice_spill_new(&self->spill, err);
    mine->scatter.spill = self->spill;
    pthread_mutex_unlock(&self->lock);
    ICE_CHECK(rc);
    for (size_t first = 0; first < group_count(mine); first += ICE_BATCH_ROWS) {
        ICE_CHECK(list_groups(&mine->results, mine, self, first, err));
        ICE_CHECK(ice_scatter_add(&mine->scatter, &mine->results, err));
    }
    if (mine->rows_added < 2 * group_count(mine))
        mine->rows_to_bypass = BYPASS_FACTOR * mine->rows_added;
    empty_table(mine, self);
    return ICE_OK;
}

/* Makes each row a group. */
static ice_status bypass_table(table *mine, const ice_aggregator *self, uint32_t *ids,
                               const ice_column *const *columns, size_t count, bool partial,
                               ice_error *err)
{
    for (uint32_t row = 0; row < count; row++)
        ids[row] = row;
    ice_column_reset(&mine->results);
    for (size_t i = 0; i < self->options.key_count; i++)
        ICE_CHECK(ice_column_append_range(&mine->results.children[i], columns[i], 0, count, err));
    ICE_CHECK(measure_rows(mine, self, count, columns, partial, err));
    ICE_CHECK(list_measures(&mine->results, mine, self, 0, count, err));
    empty_table(mine, self);
    mine->rows_to_bypass -= ICE_MIN(count, mine->rows_to_bypass);
    return ice_scatter_add(&mine->scatter, &mine->results, err);
}

static ice_status add_rows(table *mine, ice_aggregator *self, const ice_column *const *columns,
                           size_t count, bool partial, ice_error *err)
{
    uint32_t *ids = (uint32_t *)(void *)ice_buf_reserve(&mine->ids, count * sizeof(uint32_t));

    ICE_CHECK_ALLOC(ids);
    if (count == 0)
        return ICE_OK;
    if (mine->rows_to_bypass)
        return bypass_table(mine, self, ids, columns, count, partial, err);
    if (!mine->groups)
        ICE_CHECK(ice_groups_new(&mine->groups, self->keys, err));
    ICE_CHECK(ice_groups_assign(ids, mine->groups, columns, count, err));
    ICE_CHECK(measure_rows(mine, self, group_count(mine), columns, partial, err));
    mine->rows_added += count;
    bool is_full = group_count(mine) >= LEAST_SPILLED_GROUPS && self->round < ICE_SCATTER_ROUNDS &&
                   table_bytes(mine, self) > mine->memory;
    return is_full ? spill_table(mine, self, err) : ICE_OK;
}

ice_status ice_aggregator_add(ice_aggregator *aggregator, int worker,
                              const ice_column *const *columns, size_t count, ice_error *err)
{
    return add_rows(&aggregator->tables[worker], aggregator, columns, count, false, err);
}

ice_status ice_aggregator_merge(ice_aggregator *aggregator, int worker, const ice_batch *results,
                                ice_error *err)
{
    table *mine = &aggregator->tables[worker];

    for (size_t i = 0; i < results->type->field_count; i++)
        mine->columns[i] = &results->children[i];
    return add_rows(mine, aggregator, mine->columns, results->length, true, err);
}

static ice_status spill_rest(void *context, size_t index, int worker, ice_error *err)
{
    ice_aggregator *self = context;

    (void)worker;
    ICE_CHECK(spill_table(&self->tables[index], self, err));
    return ice_scatter_finish(&self->tables[index].scatter, err);
}

static ice_status finish(ice_aggregator *self, ice_error *err)
{
    int width = self->options.width;
    table *first = &self->tables[0];

    self->finished = true;
    for (table *other = first + 1; !self->spill && other < first + width; other++) {
        first->memory = ICE_MAX(first->memory, self->options.memory);
        for (size_t at = 0; at < group_count(other); at += ICE_BATCH_ROWS) {
            ICE_CHECK(list_groups(&other->results, other, self, at, err));
            ICE_CHECK(ice_aggregator_merge(self, 0, &other->results, err));
        }
        empty_table(other, self);
    }
    if (self->spill)
        return ice_parallel_for(self->options.runtime, (size_t)width, width, spill_rest, self, err);
    if (self->options.key_count > 0)
        return ICE_OK;
    memset((void *)first->columns, 0, self->measure_count * sizeof(void *));
    return add_rows(first, self, first->columns, 1, false, err);
}

static size_t shares_at_once(const ice_aggregator *self)
{
    return self->round ? 1 : (size_t)ICE_MIN(ice_runtime_cpus(self->options.runtime), 8);
}

static ice_status merge_share(void *context, size_t index, int worker, ice_error *err)
{
    ice_aggregator *self = context;
    size_t share = self->shares_read + index;
    ice_aggregator_options options = self->options;
    ice_batch block = {0};
    ice_status rc;

    (void)worker;
    options.width = 1;
    options.memory /= shares_at_once(self);
    ICE_TRY(ice_aggregator_new(&self->shares[share], &options, err));
    ice_aggregator *inner = self->shares[share];
    inner->round = inner->tables->scatter.round = self->round + 1;
    ICE_TRY(ice_column_init(&block, options.schema, err));
    for (const table *from = self->tables; from < self->tables + self->options.width; from++) {
        for (size_t i = 0; i < from->scatter.blocks[share].count; i++) {
            ICE_TRY(ice_runtime_check(options.runtime, err));
            ICE_TRY(ice_spill_read(&block, self->spill, from->scatter.blocks[share].items[i], err));
            ICE_TRY(ice_aggregator_merge(inner, 0, &block, err));
        }
    }
    rc = finish(inner, err);
done:
    ice_column_clear(&block);
    return rc;
}

static ice_status next_results(ice_batch *batch, ice_source *source, ice_error *err)
{
    ice_aggregator *self = (ice_aggregator *)source;

    if (!self->finished)
        ICE_CHECK(finish(self, err));
    ICE_CHECK(list_groups(batch, self->tables, self, self->groups_read, err));
    self->groups_read += batch->length;
    for (; self->spill && self->shares_read < ICE_SCATTER_SHARES; self->shares_read++) {
        if (self->shares_read == self->shares_begun) {
            size_t count = ICE_MIN(shares_at_once(self), ICE_SCATTER_SHARES - self->shares_read);
            self->shares_begun += count;
            ICE_CHECK(
                ice_parallel_for(self->options.runtime, count, (int)count, merge_share, self, err));
        }
        ice_aggregator **share = &self->shares[self->shares_read];
        ICE_CHECK(ice_source_next(batch, &(*share)->source, err));
        if (batch->length)
            break;
        ice_source_free(&(*share)->source);
        *share = NULL;
    }
    return ICE_OK;
}

/* Its work is half done after a failure, so it never goes on. */
static ice_status next_batch(ice_batch *batch, ice_source *source, ice_error *err)
{
    ice_aggregator *self = (ice_aggregator *)source;

    if (self->failure != ICE_OK)
        return ice_error_set(err, self->failure, "grouping the rows failed earlier");
    return self->failure = next_results(batch, source, err);
}

static void free_aggregator(ice_source *source)
{
    ice_aggregator *self = (ice_aggregator *)source;

    for (int i = 0; self->tables && i < self->options.width; i++) {
        empty_table(&self->tables[i], self);
        ice_buf_clear(&self->tables[i].ids);
        ice_column_clear(&self->tables[i].results);
        ice_scatter_clear(&self->tables[i].scatter);
    }
    for (size_t i = 0; i < ICE_SCATTER_SHARES; i++)
        ice_source_free(ice_aggregator_source(self->shares[i]));
    ice_spill_free(self->spill);
    ice_arena_clear(&self->arena);
    free(self);
}

static ice_status init_table(table *mine, ice_aggregator *self, ice_error *err)
{
    const ice_aggregator_options *options = &self->options;
    const ice_type *schema = options->schema;

    mine->memory = ICE_MAX(options->memory / (size_t)options->width, LEAST_TABLE_BYTES);
    mine->scatter.keys = self->keys;
    ICE_CHECK_ALLOC(mine->measures = ICE_ARENA_NEW(&self->arena, ice_measure, self->measure_count));
    for (size_t i = 0; i < self->measure_count; i++)
        mine->measures[i] =
            (ice_measure){options->folds[i], .type = schema->fields[options->key_count + i].type};
    ICE_CHECK_ALLOC(mine->columns =
                        ICE_ARENA_NEW(&self->arena, const ice_column *, schema->field_count));
    return ice_column_init(&mine->results, schema, err);
}

ice_status ice_aggregator_new(ice_aggregator **out, const ice_aggregator_options *options,
                              ice_error *err)
{
    ice_aggregator *self = malloc(sizeof(*self));
    ice_status rc = ICE_OK;

    *out = NULL;
    ICE_CHECK_ALLOC(self);
    *self = (ice_aggregator){.source = {options->schema, next_batch, .free = free_aggregator},
                             .options = *options,
                             .measure_count = options->schema->field_count - options->key_count,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    ICE_TRY_ALLOC(self->keys = ice_type_nested(&self->arena, ICE_TYPE_STRUCT,
                                               options->schema->fields, options->key_count));
    ICE_TRY_ALLOC(self->tables = ICE_ARENA_NEW(&self->arena, table, (size_t)options->width));
    for (int i = 0; i < options->width; i++)
        ICE_TRY(init_table(&self->tables[i], self, err));
    *out = self;
    self = NULL;
done:
    ice_source_free(ice_aggregator_source(self));
    return rc;
}

ice_source *ice_aggregator_source(ice_aggregator *aggregator)
{
    return aggregator ? &aggregator->source : NULL;
}
