/* GROUP BY and the aggregate functions. Each worker fills groups of its own, which are merged at
 * the end. A query that only counts rows is answered by the count operation's tally instead. */
#include <strings.h>

#include "expr/decimal.h"
#include "expr/function.h"
#include "sql/query.h"

#define MAX_PRECISION 38

/* One aggregate of one group. */
typedef struct cell {
    ice_value value; /* the sum or the extreme; null once a decimal sum has overflowed */
    int64_t count;
    uint8_t *bytes; /* owns an extreme's */
} cell;

typedef struct partial {
    ice_terms_evaluator evaluator;
    ice_groups *groups;
    ice_groups **seen;   /* for each DISTINCT aggregate: its pairs of a group and a value */
    ICE_VEC(cell) cells; /* group after group */
    size_t extreme_bytes;
    ice_buf ids;
    ice_buf pair_ids;
    ice_column pair_groups;
} partial;

typedef struct job {
    ice_execution *run;
    const ice_aggregate *aggregates;
    size_t aggregate_count;
    size_t key_count;
    ice_terms terms; /* the keys, then each aggregate's argument */
    const ice_type *key_schema;
    partial *partials;
    size_t partial_count;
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

static bool keep_extreme(partial *part, cell *to, const ice_aggregate *aggregate,
                         const ice_value *value)
{
    int order = to->count ? ice_spark_compare(aggregate->type, value, &to->value) : 0;

    if (to->count && (aggregate->kind == ICE_AGGREGATE_MIN ? order >= 0 : order <= 0))
        return true;
    if (!ice_type_is_bytes(aggregate->type)) {
        to->value = *value;
        return true;
    }
    uint8_t *bytes = realloc(to->bytes, value->bytes.len + 1);
    if (!bytes)
        return false;
    memcpy(bytes, value->bytes.data, value->bytes.len);
    part->extreme_bytes += value->bytes.len - to->value.bytes.len;
    to->bytes = bytes;
    to->value = ice_bytes_value(bytes, value->bytes.len);
    return true;
}

/* Takes in a value that stands for `count` rows. False when memory runs out. */
static inline bool absorb(partial *part, cell *to, const ice_aggregate *aggregate,
                          const ice_value *value, int64_t count)
{
    bool kept = true;

    if (aggregate->kind >= ICE_AGGREGATE_MIN)
        kept = keep_extreme(part, to, aggregate, value);
    else if (aggregate->type->kind == ICE_TYPE_DOUBLE)
        to->value.real += value->real;
    else if (aggregate->type->kind == ICE_TYPE_DECIMAL)
        to->value.is_null |=
            value->is_null ||
            __builtin_add_overflow(to->value.decimal, value->decimal, &to->value.decimal);
    else if (aggregate->kind == ICE_AGGREGATE_SUM)
        to->value.integer = (int64_t)((uint64_t)to->value.integer + (uint64_t)value->integer);
    to->count += count;
    return kept;
}

static ice_status absorb_column(partial *part, const job *self, size_t index, const uint32_t *ids,
                                const ice_column *column, ice_error *err)
{
    const ice_aggregate *aggregate = &self->aggregates[index];
    bool to_real = aggregate->type->kind == ICE_TYPE_DOUBLE && ice_type_is_integral(column->type);

    for (size_t row = 0; row < column->length; row++) {
        cell *to = &part->cells.items[ids[row] * self->aggregate_count + index];
        if (ice_column_is_null(column, row))
            continue;
        if (aggregate->kind == ICE_AGGREGATE_COUNT) {
            to->count++;
            continue;
        }
        ice_value value = ice_column_get(column, row);
        if (to_real)
            value.real = (double)value.integer;
        ICE_CHECK_ALLOC(absorb(part, to, aggregate, &value, 1));
    }
    return ICE_OK;
}

static uint32_t *reserve_ids(ice_buf *buffer, size_t count)
{
    return (uint32_t *)(void *)ice_buf_reserve(buffer, count * sizeof(uint32_t));
}

static ice_status assign_groups(const uint32_t **out, partial *part, const job *self,
                                const ice_column *const *keys, size_t count, ice_error *err)
{
    uint32_t *ids = reserve_ids(&part->ids, count);

    ICE_CHECK_ALLOC(*out = ids);
    ICE_CHECK(ice_groups_assign(ids, part->groups, keys, count, err));
    while (part->cells.count < ice_groups_keys(part->groups)->length * self->aggregate_count)
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(&part->cells, (cell){0}));
    return ICE_OK;
}

/* Notes each value with its group: `ids[row]`, or `ids[through[row]]`. */
static ice_status note_pairs(partial *part, size_t index, const uint32_t *ids,
                             const uint32_t *through, const ice_column *values, ice_error *err)
{
    uint32_t *pair_ids = reserve_ids(&part->pair_ids, values->length);

    ICE_CHECK_ALLOC(pair_ids);
    ICE_CHECK(ice_column_prepare(&part->pair_groups, values->length, NULL, err));
    for (size_t row = 0; row < values->length; row++)
        ICE_COLUMN_VALUES(uint32_t, &part->pair_groups)[row] = ids[through ? through[row] : row];
    return ice_groups_assign(pair_ids, part->seen[index],
                             (const ice_column *[]){&part->pair_groups, values}, values->length,
                             err);
}

static ice_status check_memory(const partial *part, const job *self, ice_error *err)
{
    size_t budget = ice_budget_total(self->run->session->runtime);
    size_t used =
        ice_groups_memory(part->groups) + part->cells.cap * sizeof(cell) + part->extreme_bytes;

    for (size_t i = 0; i < self->aggregate_count; i++)
        used += part->seen[i] ? ice_groups_memory(part->seen[i]) : 0;
    if (used > budget / self->partial_count)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "the groups and distinct values don't fit in %zu MiB; raise --memory, "
                             "or take a part at a time with WHERE",
                             budget >> 20);
    return ICE_OK;
}

static ice_status add_batch(void *context, ice_batch *batch, size_t task, int worker,
                            ice_error *err)
{
    const job *self = context;
    partial *part = &self->partials[worker];
    const uint32_t *ids = NULL;

    (void)task;
    ICE_CHECK(ice_terms_evaluate(&part->evaluator, &self->terms, batch, err));
    ICE_CHECK(assign_groups(&ids, part, self, part->evaluator.results, batch->length, err));
    for (size_t i = 0; i < self->aggregate_count; i++) {
        const ice_column *values = part->evaluator.results[self->key_count + i];
        ICE_CHECK(part->seen[i] ? note_pairs(part, i, ids, NULL, values, err)
                                : absorb_column(part, self, i, ids, values, err));
    }
    return check_memory(part, self, err);
}

static ice_status init_partial(partial *part, const job *self, ice_error *err)
{
    ice_arena *arena = &self->run->arena;

    ICE_CHECK_ALLOC(part->seen = ICE_ARENA_NEW(arena, ice_groups *, self->aggregate_count));
    ICE_CHECK(ice_groups_new(&part->groups, self->key_schema, err));
    ICE_CHECK(ice_column_init(&part->pair_groups, ice_type_of(ICE_TYPE_INT), err));
    for (size_t i = 0; i < self->aggregate_count; i++) {
        if (!self->aggregates[i].distinct)
            continue;
        ice_field *fields = ICE_ARENA_NEW(arena, ice_field, 2);
        const ice_type *pair = ice_type_nested(arena, ICE_TYPE_STRUCT, fields, 2);
        ICE_CHECK_ALLOC(fields && pair);
        fields[0] = (ice_field){1, "group", .type = part->pair_groups.type};
        fields[1] = (ice_field){2, "value", .type = self->aggregates[i].argument->type};
        ICE_CHECK(ice_groups_new(&part->seen[i], pair, err));
    }
    return ICE_OK;
}

static void clear_partial(partial *part, const job *self)
{
    for (size_t i = 0; part->seen && i < self->aggregate_count; i++)
        ice_groups_free(part->seen[i]);
    for (size_t i = 0; i < part->cells.count; i++)
        free(part->cells.items[i].bytes);
    ICE_VEC_CLEAR(&part->cells);
    ice_terms_evaluator_clear(&part->evaluator);
    ice_groups_free(part->groups);
    ice_buf_clear(&part->ids);
    ice_buf_clear(&part->pair_ids);
    ice_column_clear(&part->pair_groups);
    *part = (partial){0};
}

static ice_status merge(partial *into, const partial *from, const job *self, ice_error *err)
{
    const ice_batch *keys = ice_groups_keys(from->groups);
    const ice_column **columns =
        ICE_ARENA_NEW(&self->run->arena, const ice_column *, self->key_count);
    size_t width = self->aggregate_count;
    const uint32_t *ids = NULL;

    ICE_CHECK_ALLOC(columns);
    if (keys->length == 0)
        return ICE_OK;
    for (size_t i = 0; i < self->key_count; i++)
        columns[i] = &keys->children[i];
    ICE_CHECK(assign_groups(&ids, into, self, columns, keys->length, err));
    for (size_t i = 0; i < from->cells.count; i++) {
        const cell *source = &from->cells.items[i];
        ICE_CHECK_ALLOC(source->count == 0 ||
                        absorb(into, &into->cells.items[ids[i / width] * width + i % width],
                               &self->aggregates[i % width], &source->value, source->count));
    }
    for (size_t i = 0; i < width; i++) {
        const ice_column *pairs = from->seen[i] ? ice_groups_keys(from->seen[i])->children : NULL;
        if (pairs)
            ICE_CHECK(
                note_pairs(into, i, ids, ICE_COLUMN_VALUES(uint32_t, &pairs[0]), &pairs[1], err));
    }
    return ICE_OK;
}

static ice_value result_of(const cell *from, const ice_aggregate *aggregate)
{
    ice_decimal count = {from->count, 0};
    ice_decimal sum = {from->value.decimal, aggregate->argument->type->scale};

    if (aggregate->kind == ICE_AGGREGATE_COUNT)
        return ice_integer_value(from->count);
    if (from->count == 0 || from->value.is_null)
        return ICE_NULL_VALUE;
    if (aggregate->kind >= ICE_AGGREGATE_MIN)
        return from->value;
    bool is_sum = aggregate->kind == ICE_AGGREGATE_SUM;
    if (aggregate->type->kind != ICE_TYPE_DECIMAL)
        return is_sum ? from->value : (ice_value){.real = from->value.real / (double)from->count};
    ice_int128 bound = ice_decimal_power(is_sum ? aggregate->type->precision : MAX_PRECISION);
    if (sum.unscaled >= bound || sum.unscaled <= -bound)
        return ICE_NULL_VALUE;
    return is_sum ? from->value : ice_decimal_divide(aggregate->type, sum, count);
}

/* Starts the listing with the keys. Without any, there is one row even if the input had none. */
static ice_status list_keys(const job *self, const ice_batch *keys, ice_error *err)
{
    ice_execution *run = self->run;
    const ice_expr **columns = ICE_ARENA_NEW(&run->arena, const ice_expr *, self->terms.count);
    const ice_terms outputs = {columns, self->terms.names, self->terms.count};

    ICE_CHECK_ALLOC(columns);
    for (size_t i = 0; i < outputs.count; i++)
        ICE_CHECK(ice_sql_column_at(&columns[i], &run->arena, i,
                                    i < self->key_count
                                        ? self->terms.exprs[i]->type
                                        : self->aggregates[i - self->key_count].type,
                                    err));
    const ice_type *schema = ice_terms_schema(&run->arena, &outputs);
    ICE_CHECK_ALLOC(schema);
    ICE_CHECK(ice_column_init(&run->listing, schema, err));
    for (size_t i = 0; i < self->key_count; i++)
        ICE_CHECK(ice_column_append_range(&run->listing.children[i], &keys->children[i], 0,
                                          keys->length, err));
    run->listing.length = self->key_count ? keys->length : 1;
    return ICE_OK;
}

static ice_status list_results(partial *all, const job *self, ice_error *err)
{
    ice_batch *listing = &self->run->listing;
    const cell empty = {0};

    ICE_CHECK(list_keys(self, ice_groups_keys(all->groups), err));
    for (size_t i = 0; i < self->aggregate_count; i++) {
        const ice_column *pairs = all->seen[i] ? ice_groups_keys(all->seen[i])->children : NULL;
        if (pairs)
            ICE_CHECK(absorb_column(all, self, i, ICE_COLUMN_VALUES(uint32_t, &pairs[0]), &pairs[1],
                                    err));
        for (size_t group = 0; group < listing->length; group++) {
            ice_value value = result_of(
                all->cells.count ? &all->cells.items[group * self->aggregate_count + i] : &empty,
                &self->aggregates[i]);
            ICE_CHECK(ice_column_append(&listing->children[self->key_count + i], &value, err));
        }
    }
    return ICE_OK;
}

static ice_status aggregate_rows(job *self, ice_relation *relation, ice_error *err)
{
    ice_execution *run = self->run;
    ice_reader *reader = NULL;
    ice_batch batch = {0};
    ice_status rc;

    if (relation)
        ICE_TRY(ice_relation_reader(&reader, relation, &self->terms, err));
    size_t width = reader ? (size_t)ice_reader_width(reader) : 1;
    ICE_TRY_ALLOC(self->partials = ICE_ARENA_NEW(&run->arena, partial, width));
    self->partial_count = width;
    for (size_t i = 0; i < width; i++)
        ICE_TRY(init_partial(&self->partials[i], self, err));
    ICE_TRY(reader ? ice_reader_visit(reader, add_batch, self, err)
                   : ice_column_init(&batch, run->rows->schema, err));
    while (!reader) {
        ICE_TRY(ice_source_next(&batch, run->rows, err));
        if (batch.length == 0)
            break;
        ICE_TRY(add_batch(self, &batch, 0, 0, err));
    }
    for (size_t i = 1; i < width; i++) {
        ICE_TRY(merge(&self->partials[0], &self->partials[i], self, err));
        clear_partial(&self->partials[i], self);
    }
    rc = list_results(&self->partials[0], self, err);
done:
    for (size_t i = 0; i < self->partial_count; i++)
        clear_partial(&self->partials[i], self);
    ice_column_clear(&batch);
    ice_reader_free(reader);
    return rc;
}

static bool only_counts_rows(const job *self)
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
    const ice_terms keys = {self->terms.exprs, self->terms.names, self->key_count};
    ice_batch *listing = &self->run->listing;
    ice_tally tally = {0};
    ice_status rc;

    relation->selection->filter = relation->filter;
    ICE_TRY(ice_selection_plan(relation->selection, err));
    ICE_TRY(ice_selection_tally(&tally, relation->selection, &keys, NULL, NULL, err));
    ICE_TRY(list_keys(self, ice_groups_keys(tally.groups), err));
    for (size_t group = 0; group < listing->length; group++) {
        ice_value rows = ice_integer_value(tally.totals.count ? tally.totals.items[group].rows : 0);
        for (size_t i = self->key_count; i < self->terms.count; i++)
            ICE_TRY(ice_column_append(&listing->children[i], &rows, err));
    }
done:
    ice_tally_clear(&tally);
    return rc;
}

ice_status ice_stage_group(ice_execution *run, ice_relation *relation, const ice_grouping *grouping,
                           ice_error *err)
{
    size_t key_count = grouping->keys.count, count = key_count + grouping->aggregates.count;
    const ice_expr **exprs = ICE_ARENA_NEW(&run->arena, const ice_expr *, count);
    const char **names = ICE_ARENA_NEW(&run->arena, const char *, count);
    job self = {run, grouping->aggregates.items, grouping->aggregates.count, key_count,
                .terms = {exprs, names, count}};

    ICE_CHECK_ALLOC(exprs && names);
    for (size_t i = 0; i < count; i++) {
        exprs[i] =
            i < key_count ? grouping->keys.items[i] : self.aggregates[i - key_count].argument;
        names[i] = "a term";
    }
    ICE_CHECK_ALLOC(self.key_schema =
                        ice_terms_schema(&run->arena, &(ice_terms){exprs, names, key_count}));
    ICE_CHECK(relation && only_counts_rows(&self) ? count_rows(&self, relation, err)
                                                  : aggregate_rows(&self, relation, err));
    return ice_listing_finish(run, err);
}
