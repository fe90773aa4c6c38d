/* Files whose manifest entries tell their key and their count are added up without being read. */
#include "exec/aggregate.h"
#include "exec/hash.h"
#include "exec/sort.h"
#include "ops/read/selection.h"

typedef struct adder {
    ice_terms_evaluator keys;
    ice_hasher *hasher;
    const ice_column **columns;
    ice_batch totals; /* that are not handed to the aggregator yet */
} adder;

typedef struct job {
    ice_selection *selection;
    const ice_terms *keys;
    const ice_type *shape;
    const ice_value **file_keys; /* for each task: its one key, or NULL if its rows must tell */
    int64_t recorded_rows;
    ice_aggregator *aggregator;
    adder *adders;
    int width;
} job;

static ice_status hand_over(const job *self, int worker, ice_error *err)
{
    ice_batch *totals = &self->adders[worker].totals;

    ICE_CHECK(ice_aggregator_merge(self->aggregator, worker, totals, err));
    ice_column_reset(totals);
    return ICE_OK;
}

static ice_status add_total(const job *self, int worker, const ice_value *key, int64_t rows,
                            uint64_t hash, ice_error *err)
{
    ice_batch *totals = &self->adders[worker].totals;
    const ice_value figures[] = {{.integer = rows}, {.integer = (int64_t)hash}};
    size_t width = self->keys->count;

    for (size_t i = 0; i < totals->type->field_count; i++)
        ICE_CHECK(ice_column_append(&totals->children[i], i < width ? &key[i] : &figures[i - width],
                                    err));
    return ++totals->length < ICE_BATCH_ROWS ? ICE_OK : hand_over(self, worker, err);
}

static ice_status add_batch(void *context, ice_batch *batch, size_t task, int worker,
                            ice_error *err)
{
    const job *self = context;
    adder *mine = &self->adders[worker];
    size_t width = self->keys->count;
    const uint64_t *hashes = NULL;

    if (self->shape && !mine->hasher)
        ICE_CHECK(
            ice_hasher_new(&mine->hasher, self->shape, self->selection->binder.env.zone, err));
    if (self->shape)
        ICE_CHECK(ice_hash_rows(&hashes, mine->hasher, batch, err));
    if (self->file_keys[task]) {
        uint64_t sum = 0;
        for (size_t row = 0; hashes && row < batch->length; row++)
            sum += hashes[row];
        return add_total(self, worker, self->file_keys[task], (int64_t)batch->length, sum, err);
    }
    const ice_column hash_column = {ice_type_of(ICE_TYPE_LONG), batch->length,
                                    .values.data = (uint8_t *)hashes};
    ICE_CHECK(ice_terms_evaluate(&mine->keys, self->keys, batch, err));
    memcpy((void *)mine->columns, (const void *)mine->keys.results, width * sizeof(void *));
    mine->columns[width] = batch;
    mine->columns[width + 1] = &hash_column;
    return ice_aggregator_add(self->aggregator, worker, mine->columns, batch->length, err);
}

/* Finds each file's key where metadata has it, and takes the files that need no reading off the
 * plan. */
static ice_status add_from_manifests(job *self, const bool *twins, ice_error *err)
{
    ice_scan_plan *plan = &self->selection->plan;
    size_t width = self->keys->count, kept = 0;
    ice_value *key = NULL;

    ICE_CHECK_ALLOC(self->file_keys =
                        ICE_ARENA_NEW(&plan->arena, const ice_value *, plan->tasks.count));
    for (size_t i = 0; i < plan->tasks.count; i++) {
        ice_file_task task = plan->tasks.items[i];
        bool known = true;
        if (!key)
            ICE_CHECK_ALLOC(key = ICE_ARENA_NEW(&plan->arena, ice_value, width));
        for (size_t j = 0; j < width && known; j++)
            known = ice_expr_value_in_file(&key[j], &plan->arena, self->keys->exprs[j], task.file);
        bool countable = known && task.all_match && (!self->shape || (twins && twins[i]));
        int64_t rows = countable ? ice_file_task_rows(&task) : ICE_NONE;
        if (rows > 0 && __builtin_add_overflow(self->recorded_rows, rows, &self->recorded_rows))
            return ice_error_set(err, ICE_CORRUPT,
                                 "the recorded row counts add up to more than 2^63");
        if (rows > 0)
            ICE_CHECK(add_total(self, 0, key, rows, 0, err));
        if (rows != ICE_NONE)
            continue;
        self->file_keys[kept] = known ? key : NULL;
        plan->tasks.items[kept++] = task;
        key = known ? NULL : key;
    }
    plan->tasks.count = kept;
    return ICE_OK;
}

static ice_status add_from_rows(job *self, ice_read_options options, ice_error *err)
{
    ice_reader *reader = NULL;

    options.tasks = self->selection->plan.tasks.items;
    options.task_count = self->selection->plan.tasks.count;
    options.plan = NULL;
    ICE_CHECK(ice_reader_new(&reader, &options, err));
    ice_status rc = ice_reader_visit(reader, add_batch, self, err);
    ice_reader_free(reader);
    return rc;
}

static const ice_type *tally_schema(const job *self)
{
    ice_arena *arena = &self->selection->arena;
    const ice_type *keys = ice_terms_schema(arena, self->keys);
    size_t width = self->keys->count;
    ice_field *fields = keys ? ICE_ARENA_NEW(arena, ice_field, width + 2) : NULL;
    const char *name = "count";

    while (fields && name && ice_type_find_name(keys, name))
        name = ice_arena_printf(arena, "%s_", name);
    if (!fields || !name)
        return NULL;
    for (size_t i = 0; i < width + 2; i++)
        fields[i] = i < width ? keys->fields[i]
                              : (ice_field){(int32_t)i + 1, i == width ? name : "hash",
                                            ice_type_of(ICE_TYPE_LONG), .required = true};
    return ice_type_nested(arena, ICE_TYPE_STRUCT, fields, width + (self->shape ? 2 : 1));
}

static ice_status start(job *self, int width, ice_error *err)
{
    static const ice_fold folds[] = {ICE_FOLD_COUNT, ICE_FOLD_SUM};
    ice_runtime *runtime = self->selection->session->runtime;
    ice_arena *arena = &self->selection->arena;
    const ice_aggregator_options options = {
        runtime, tally_schema(self),           self->keys->count, folds,
        width,   ice_budget_total(runtime) / 2};

    ICE_CHECK_ALLOC(options.schema && (self->adders = ICE_ARENA_NEW(arena, adder, (size_t)width)));
    self->width = width;
    for (adder *mine = self->adders; mine < self->adders + width; mine++) {
        ICE_CHECK_ALLOC(mine->columns =
                            ICE_ARENA_NEW(arena, const ice_column *, options.key_count + 2));
        ICE_CHECK(ice_column_init(&mine->totals, options.schema, err));
    }
    return ice_aggregator_new(&self->aggregator, &options, err);
}

ice_status ice_selection_tally(ice_source **out, ice_selection *selection, const ice_terms *keys,
                               const ice_type *shape, const bool *twins, ice_error *err)
{
    job self = {selection, keys, .shape = shape};
    ice_read_options options = ice_selection_read_options(selection, NULL);
    ice_status rc;

    *out = NULL;
    for (size_t i = 0; i < keys->count; i++) {
        if (keys->exprs[i]->type->kind > ICE_TYPE_BINARY)
            ICE_FAIL(ICE_UNSUPPORTED, "cannot group by %s, whose type is %s", keys->names[i],
                     ice_type_name(keys->exprs[i]->type).text);
    }
    if (!shape)
        ICE_TRY_ALLOC(options.columns = ice_selection_columns(selection, keys));
    options.width = ice_read_width(&options);
    ICE_TRY(start(&self, options.width, err));
    for (;; twins = NULL) {
        ICE_TRY(add_from_manifests(&self, twins, err));
        ICE_TRY(add_from_rows(&self, options, err));
        if (!selection->plan.has_more)
            break;
        ICE_TRY(ice_scan_plan_advance(&selection->plan, err));
    }
    for (int i = 0; i < self.width; i++)
        ICE_TRY(hand_over(&self, i, err));
    *out = ice_aggregator_source(self.aggregator);
    self.aggregator = NULL;
done:
    for (int i = 0; i < self.width; i++) {
        ice_terms_evaluator_clear(&self.adders[i].keys);
        ice_hasher_free(self.adders[i].hasher);
        ice_column_clear(&self.adders[i].totals);
    }
    ice_source_free(ice_aggregator_source(self.aggregator));
    return rc;
}

typedef struct sorted_tally {
    ice_source source;
    ice_sorter *sorter;
} sorted_tally;

static ice_status next_sorted(ice_batch *batch, ice_source *source, ice_error *err)
{
    return ice_sorter_next(batch, ((sorted_tally *)source)->sorter, err);
}

static void free_sorted(ice_source *source)
{
    ice_sorter_free(((sorted_tally *)source)->sorter);
}

ice_status ice_selection_sort_tally(ice_source **tally, ice_selection *selection, size_t key_count,
                                    ice_error *err)
{
    ice_runtime *runtime = selection->session->runtime;
    sorted_tally *sorted = ICE_ARENA_NEW(&selection->arena, sorted_tally, 1);
    ice_sort_field *keys = ICE_ARENA_NEW(&selection->arena, ice_sort_field, key_count);
    ice_source *groups = *tally;
    ice_batch batch = {0};
    ice_status rc;

    if (key_count == 0)
        return ICE_OK;
    ICE_CHECK_ALLOC(sorted && keys);
    for (size_t i = 0; i < key_count; i++)
        keys[i] = (ice_sort_field){.source_id = groups->schema->fields[i].id,
                                   .transform.kind = ICE_TRANSFORM_IDENTITY,
                                   .nulls_first = true};
    sorted->source = (ice_source){groups->schema, next_sorted, .free = free_sorted};
    *tally = &sorted->source;
    ICE_TRY(ice_sorter_new(&sorted->sorter, runtime, groups->schema, keys, key_count,
                           ice_budget_total(runtime) / 4, err));
    ICE_TRY(ice_column_init(&batch, groups->schema, err));
    while ((rc = ice_source_next(&batch, groups, err)) == ICE_OK && batch.length)
        ICE_TRY(ice_sorter_add(sorted->sorter, &batch, NULL, batch.length, err));
done:
    ice_column_clear(&batch);
    ice_source_free(groups);
    return rc;
}
