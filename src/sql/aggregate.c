/* GROUP BY and the aggregate functions, as the measures of an aggregator. A DISTINCT one first
 * groups by the keys and its argument. A query that only counts rows is answered by the count
 * operation's tally instead. */
#include "exec/aggregate.h"

#include <strings.h>

#include "expr/decimal.h"
#include "expr/function.h"
#include "sql/query.h"

#define MAX_PRECISION 38

/* The results of the groups, from their measures. */
typedef struct stage {
    ice_source source;
    ice_source *groups;
    ice_batch measured;
    const ice_aggregate *aggregates;
    size_t aggregate_count;
    size_t key_count;
    size_t *places; /* of each aggregate's column in `measured`; an average's count follows it */
} stage;

typedef struct worker_state {
    ice_terms_evaluator evaluator;
    const ice_column **columns;
} worker_state;

typedef struct job {
    ice_execution *run;
    stage *stage;
    ice_terms terms; /* the keys, then each aggregate's argument */
    ice_aggregator *aggregator;
    ice_aggregator **distinct; /* for each DISTINCT aggregate: the keys with its values */
    worker_state *workers;
    int width;
} job;

bool ice_aggregate_find(ice_aggregate_kind *out, const ice_expr *call)
{
    static const char *const names[] = {
        [ICE_AGGREGATE_COUNT] = "count", [ICE_AGGREGATE_SUM] = "sum", [ICE_AGGREGATE_AVG] = "avg",
        [ICE_AGGREGATE_MIN] = "min",     [ICE_AGGREGATE_MAX] = "max",
    };

    for (size_t i = 0; call->kind == ICE_EXPR_CALL && !call->bound && i < ICE_COUNT(names); i++) {
        if (strcasecmp(call->name.parts[0], names[i]) == 0) {
            *out = (ice_aggregate_kind)i;
            return true;
        }
    }
    return false;
}

static ice_status bind_sum(ice_aggregate *aggregate, const ice_binder *binder, ice_error *err)
{
    const ice_type *type = aggregate->argument->type;
    bool is_sum = aggregate->kind == ICE_AGGREGATE_SUM;

    aggregate->type =
        ice_type_of(is_sum && ice_type_is_integral(type) ? ICE_TYPE_LONG : ICE_TYPE_DOUBLE);
    if (type->kind == ICE_TYPE_STRING || type->kind == ICE_TYPE_UNKNOWN)
        return ice_bind_coerce(&aggregate->argument, binder, aggregate->type, err);
    if (!ice_type_is_number(type))
        return ice_error_at(err, ICE_INVALID, aggregate->argument->position,
                            "%s needs a number, not %s", is_sum ? "sum" : "avg",
                            ice_type_name(type).text);
    if (type->kind == ICE_TYPE_DECIMAL)
        ICE_CHECK_ALLOC(aggregate->type = ice_type_decimal(
                            binder->arena,
                            ICE_MIN(type->precision + (is_sum ? 10 : 4), MAX_PRECISION),
                            ICE_MIN(type->scale + (is_sum ? 0 : 4), MAX_PRECISION)));
    return ICE_OK;
}

ice_status ice_aggregate_bind(ice_aggregate *aggregate, const ice_binder *binder, ice_error *err)
{
    const ice_expr *argument = aggregate->argument;
    bool counts = aggregate->kind == ICE_AGGREGATE_COUNT;

    if (aggregate->kind == ICE_AGGREGATE_SUM || aggregate->kind == ICE_AGGREGATE_AVG)
        return bind_sum(aggregate, binder, err);
    aggregate->type = counts ? ice_type_of(ICE_TYPE_LONG) : argument->type;
    aggregate->distinct &= counts;
    return counts && !aggregate->distinct
               ? ICE_OK
               : ice_bind_require_comparable(argument->type, argument->position, err);
}

/* Has `values` go into an aggregate's measures. */
static void feed(const ice_column **columns, const stage *self, size_t index,
                 const ice_column *values)
{
    columns[self->places[index]] = values;
    if (self->aggregates[index].kind == ICE_AGGREGATE_AVG)
        columns[self->places[index] + 1] = values;
}

static ice_status add_batch(void *context, ice_batch *batch, size_t task, int worker,
                            ice_error *err)
{
    const job *self = context;
    worker_state *mine = &self->workers[worker];
    size_t key_count = self->stage->key_count, aggregate_count = self->stage->aggregate_count;

    (void)task;
    ICE_CHECK(ice_terms_evaluate(&mine->evaluator, &self->terms, batch, err));
    const ice_column *const *arguments = mine->evaluator.results + key_count;
    memcpy((void *)mine->columns, (const void *)mine->evaluator.results,
           key_count * sizeof(void *));
    for (size_t i = 0; i < aggregate_count; i++) {
        mine->columns[key_count] = arguments[i];
        if (self->distinct[i])
            ICE_CHECK(
                ice_aggregator_add(self->distinct[i], worker, mine->columns, batch->length, err));
    }
    for (size_t i = 0; i < aggregate_count; i++)
        feed(mine->columns, self->stage, i, self->distinct[i] ? NULL : arguments[i]);
    return ice_aggregator_add(self->aggregator, worker, mine->columns, batch->length, err);
}

static ice_status add_distinct_values(job *self, size_t index, ice_error *err)
{
    ice_source *values = ice_aggregator_source(self->distinct[index]);
    const ice_column **columns = self->workers->columns;
    size_t key_count = self->stage->key_count;
    ice_batch batch = {0};
    ice_status rc;

    self->distinct[index] = NULL;
    ICE_TRY(ice_column_init(&batch, values->schema, err));
    for (size_t i = 0; i < key_count; i++)
        columns[i] = &batch.children[i];
    for (size_t i = 0; i < self->stage->aggregate_count; i++)
        feed(columns, self->stage, i, i == index ? &batch.children[key_count] : NULL);
    while ((rc = ice_source_next(&batch, values, err)) == ICE_OK && batch.length)
        ICE_TRY(ice_aggregator_add(self->aggregator, 0, columns, batch.length, err));
done:
    ice_column_clear(&batch);
    ice_source_free(values);
    return rc;
}

/* The keys, and then columns of these types, numbered from 1. NULL when memory runs out. */
static const ice_type *keys_and(const job *self, const ice_type *const *types, size_t count)
{
    ice_arena *arena = &self->run->arena;
    size_t key_count = self->stage->key_count;
    ice_field *fields = ICE_ARENA_NEW(arena, ice_field, key_count + count);
    const ice_type *schema = ice_type_nested(arena, ICE_TYPE_STRUCT, fields, key_count + count);
    int32_t last_id = 0;

    for (size_t i = 0; fields && i < key_count + count; i++)
        fields[i] =
            (ice_field){.name = "a term",
                        .type = i < key_count ? self->terms.exprs[i]->type : types[i - key_count]};
    return fields && schema ? ice_type_renumber(arena, schema, &last_id) : NULL;
}

static ice_status start_aggregators(job *self, ice_error *err)
{
    static const ice_fold fold_of[] = {
        [ICE_AGGREGATE_COUNT] = ICE_FOLD_COUNT, [ICE_AGGREGATE_SUM] = ICE_FOLD_SUM,
        [ICE_AGGREGATE_AVG] = ICE_FOLD_SUM,     [ICE_AGGREGATE_MIN] = ICE_FOLD_MIN,
        [ICE_AGGREGATE_MAX] = ICE_FOLD_MAX,
    };
    const stage *plan = self->stage;
    ice_arena *arena = &self->run->arena;
    const ice_type **types = ICE_ARENA_NEW(arena, const ice_type *, 2 * plan->aggregate_count);
    ice_fold *folds = ICE_ARENA_NEW(arena, ice_fold, 2 * plan->aggregate_count);
    size_t count = 0, aggregator_count = 1;

    ICE_CHECK_ALLOC(types && folds);
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        const ice_aggregate *aggregate = &plan->aggregates[i];
        aggregator_count += aggregate->distinct;
        plan->places[i] = plan->key_count + count;
        folds[count] = fold_of[aggregate->kind];
        types[count++] = aggregate->type;
        if (aggregate->kind == ICE_AGGREGATE_AVG) {
            folds[count] = ICE_FOLD_COUNT;
            types[count++] = ice_type_of(ICE_TYPE_LONG);
        }
    }
    for (int i = 0; i < self->width; i++)
        ICE_CHECK_ALLOC(self->workers[i].columns =
                            ICE_ARENA_NEW(arena, const ice_column *, plan->key_count + count));

    ice_runtime *runtime = self->run->session->runtime;
    ice_aggregator_options options = {
        runtime,         keys_and(self, types, count),
        plan->key_count, folds,
        self->width,     ice_budget_total(runtime) / 2 / aggregator_count};
    ICE_CHECK_ALLOC(options.schema);
    ICE_CHECK(ice_aggregator_new(&self->aggregator, &options, err));
    self->stage->groups = ice_aggregator_source(self->aggregator);
    options.key_count++;
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        if (!plan->aggregates[i].distinct)
            continue;
        ICE_CHECK_ALLOC(options.schema = keys_and(self, &plan->aggregates[i].argument->type, 1));
        ICE_CHECK(ice_aggregator_new(&self->distinct[i], &options, err));
    }
    return ICE_OK;
}

static ice_status aggregate_rows(job *self, ice_relation *relation, ice_error *err)
{
    ice_execution *run = self->run;
    size_t aggregate_count = self->stage->aggregate_count;
    ice_reader *reader = NULL;
    ice_batch batch = {0};
    ice_status rc;

    ICE_CHECK_ALLOC(self->distinct = ICE_ARENA_NEW(&run->arena, ice_aggregator *, aggregate_count));
    if (relation)
        ICE_TRY(ice_relation_reader(&reader, relation, &self->terms, err));
    int width = reader ? ice_reader_width(reader) : 1;
    ICE_TRY_ALLOC(self->workers = ICE_ARENA_NEW(&run->arena, worker_state, (size_t)width));
    self->width = width;
    ICE_TRY(start_aggregators(self, err));
    ICE_TRY(reader ? ice_reader_visit(reader, add_batch, self, err)
                   : ice_column_init(&batch, run->rows->schema, err));
    while (!reader) {
        ICE_TRY(ice_source_next(&batch, run->rows, err));
        if (batch.length == 0)
            break;
        ICE_TRY(add_batch(self, &batch, 0, 0, err));
    }
    for (size_t i = 0; i < aggregate_count; i++) {
        if (self->distinct[i])
            ICE_TRY(add_distinct_values(self, i, err));
    }
done:
    for (int i = 0; i < self->width; i++)
        ice_terms_evaluator_clear(&self->workers[i].evaluator);
    for (size_t i = 0; i < aggregate_count; i++)
        ice_source_free(ice_aggregator_source(self->distinct[i]));
    ice_column_clear(&batch);
    ice_reader_free(reader);
    return rc;
}

static bool only_counts_rows(const stage *self)
{
    for (size_t i = 0; i < self->aggregate_count; i++) {
        const ice_aggregate *aggregate = &self->aggregates[i];
        if (aggregate->kind != ICE_AGGREGATE_COUNT || aggregate->distinct ||
            aggregate->argument->kind != ICE_EXPR_LITERAL || aggregate->argument->value.is_null)
            return false;
    }
    return true;
}

static ice_status count_rows(const job *self, ice_relation *relation, ice_error *err)
{
    const ice_terms keys = {self->terms.exprs, self->terms.names, self->stage->key_count};

    for (size_t i = 0; i < self->stage->aggregate_count; i++)
        self->stage->places[i] = keys.count;
    relation->selection->filter = relation->filter;
    ICE_CHECK(ice_selection_plan(relation->selection, err));
    return ice_selection_tally(&self->stage->groups, relation->selection, &keys, NULL, NULL, err);
}

/* Of an average, or a sum of decimals. */
static ice_value result_of(const ice_aggregate *aggregate, const ice_column *measures, size_t row)
{
    bool is_sum = aggregate->kind == ICE_AGGREGATE_SUM;
    ice_value sum = ice_column_get(&measures[0], row);
    int64_t count = is_sum ? 1 : ice_column_get(&measures[1], row).integer;

    if (sum.is_null)
        return sum;
    if (aggregate->type->kind != ICE_TYPE_DECIMAL)
        return (ice_value){.real = sum.real / (double)count};
    ice_int128 bound = ice_decimal_power(is_sum ? aggregate->type->precision : MAX_PRECISION);
    if (sum.decimal >= bound || sum.decimal <= -bound)
        return ICE_NULL_VALUE;
    return is_sum ? sum
                  : ice_decimal_divide(aggregate->type,
                                       (ice_decimal){sum.decimal, aggregate->argument->type->scale},
                                       (ice_decimal){count, 0});
}

static ice_status append_results(ice_column *out, const ice_aggregate *aggregate,
                                 const ice_column *measures, ice_error *err)
{
    if (aggregate->kind != ICE_AGGREGATE_AVG &&
        (aggregate->kind != ICE_AGGREGATE_SUM || aggregate->type->kind != ICE_TYPE_DECIMAL))
        return ice_column_append_range(out, measures, 0, measures->length, err);
    for (size_t row = 0; row < measures->length; row++) {
        ice_value value = result_of(aggregate, measures, row);
        ICE_CHECK(ice_column_append(out, &value, err));
    }
    return ICE_OK;
}

static ice_status next_groups(ice_batch *batch, ice_source *source, ice_error *err)
{
    stage *self = (stage *)source;
    const ice_batch *measured = &self->measured;

    ice_column_reset(batch);
    ICE_CHECK(ice_source_next(&self->measured, self->groups, err));
    for (size_t i = 0; i < self->key_count; i++)
        ICE_CHECK(ice_column_append_range(&batch->children[i], &measured->children[i], 0,
                                          measured->length, err));
    for (size_t i = 0; i < self->aggregate_count; i++)
        ICE_CHECK(append_results(&batch->children[self->key_count + i], &self->aggregates[i],
                                 &measured->children[self->places[i]], err));
    batch->length = measured->length;
    return ICE_OK;
}

static void free_stage(ice_source *source)
{
    stage *self = (stage *)source;

    ice_column_clear(&self->measured);
    ice_source_free(self->groups);
}

ice_status ice_stage_group(ice_execution *run, ice_relation *relation, const ice_grouping *grouping,
                           ice_error *err)
{
    const ice_aggregate *aggregates = grouping->aggregates.items;
    size_t key_count = grouping->keys.count, count = key_count + grouping->aggregates.count;
    const ice_expr **exprs = ICE_ARENA_NEW(&run->arena, const ice_expr *, count);
    const char **names = ICE_ARENA_NEW(&run->arena, const char *, count);
    const ice_type **types = ICE_ARENA_NEW(&run->arena, const ice_type *, count);
    size_t *places = ICE_ARENA_NEW(&run->arena, size_t, count);
    stage *results = ICE_ARENA_NEW(&run->arena, stage, 1);
    job self = {run, results, .terms = {exprs, names, count}};
    ice_status rc;

    ICE_CHECK_ALLOC(exprs && names && types && places && results);
    for (size_t i = 0; i < count; i++) {
        exprs[i] = i < key_count ? grouping->keys.items[i] : aggregates[i - key_count].argument;
        names[i] = "a term";
        if (i >= key_count)
            types[i - key_count] = aggregates[i - key_count].type;
    }
    *results = (stage){{NULL, next_groups, .free = free_stage},
                       .aggregates = aggregates,
                       .aggregate_count = count - key_count,
                       .key_count = key_count,
                       .places = places};
    ICE_TRY_ALLOC(results->source.schema = keys_and(&self, types, count - key_count));
    ICE_TRY(relation && only_counts_rows(results) ? count_rows(&self, relation, err)
                                                  : aggregate_rows(&self, relation, err));
    ICE_TRY(ice_column_init(&results->measured, results->groups->schema, err));
    ice_source_free(run->rows);
    run->rows = &results->source;
done:
    if (rc != ICE_OK)
        free_stage(&results->source);
    return rc;
}
