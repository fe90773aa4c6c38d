/* Each worker adds up by itself, and hands over to the shared tally when its own grows large. */
#include "exec/hash.h"
#include "ops/read/selection.h"

typedef struct adder {
    ice_tally tally;
    ice_terms_evaluator keys;
    ice_hasher *hasher;
    ice_batch one_key;
} adder;

typedef struct job {
    ice_selection *selection;
    const ice_terms *keys;
    const ice_type *key_schema;
    const ice_type *shape;
    const ice_value **file_keys; /* for each task: its one key, or NULL if its rows must tell */
    adder *adders;
    size_t adder_memory;
    pthread_mutex_t lock; /* guards `shared` */
    ice_tally *shared;
} job;

static ice_status add_total(adder *to, const job *self, const ice_value *key, ice_total total,
                            ice_error *err)
{
    if (!to->one_key.type)
        ICE_CHECK(ice_column_init(&to->one_key, self->key_schema, err));
    ice_column_reset(&to->one_key);
    for (size_t i = 0; i < self->keys->count; i++)
        ICE_CHECK(ice_column_append(&to->one_key.children[i], &key[i], err));
    ICE_CHECK(ice_column_end_row(&to->one_key, err));
    return ice_tally_add_totals(&to->tally, &to->one_key, &total, err);
}

static ice_status hand_over(job *self, adder *from, ice_error *err)
{
    size_t budget = ice_budget_total(self->selection->session->runtime);
    ice_status rc = ICE_OK;

    if (!from->tally.groups)
        return ICE_OK;
    pthread_mutex_lock(&self->lock);
    ICE_TRY(ice_tally_add_totals(self->shared, ice_groups_keys(from->tally.groups),
                                 from->tally.totals.items, err));
    if (ice_tally_memory(self->shared) > budget / 2) /* its tables grow by doubling */
        ICE_FAIL(ICE_UNSUPPORTED,
                 "%s has over %zu groups, more than fit in %zu MiB; raise --memory, or take a part "
                 "at a time with --where",
                 self->selection->name, self->shared->totals.count - 1, budget >> 20);
done:
    pthread_mutex_unlock(&self->lock);
    ice_tally_clear(&from->tally);
    return rc;
}

static void clear_adder(adder *mine)
{
    ice_tally_clear(&mine->tally);
    ice_terms_evaluator_clear(&mine->keys);
    ice_hasher_free(mine->hasher);
    ice_column_clear(&mine->one_key);
}

static ice_status add_batch(void *context, ice_batch *batch, size_t task, int worker,
                            ice_error *err)
{
    job *self = context;
    adder *mine = &self->adders[worker];
    const uint64_t *hashes = NULL;

    if (!mine->tally.groups)
        ICE_CHECK(ice_tally_init(&mine->tally, self->key_schema, err));
    if (self->shape && !mine->hasher)
        ICE_CHECK(
            ice_hasher_new(&mine->hasher, self->shape, self->selection->binder.env.zone, err));
    if (self->shape)
        ICE_CHECK(ice_hash_rows(&hashes, mine->hasher, batch, err));
    if (self->file_keys[task]) {
        ice_total total = {.rows = (int64_t)batch->length};
        for (size_t row = 0; hashes && row < batch->length; row++)
            total.hash += hashes[row];
        return add_total(mine, self, self->file_keys[task], total, err);
    }
    ICE_CHECK(ice_terms_evaluate(&mine->keys, self->keys, batch, err));
    ICE_CHECK(ice_tally_add_rows(&mine->tally, mine->keys.results, hashes, batch->length, err));
    return ice_tally_memory(&mine->tally) > self->adder_memory ? hand_over(self, mine, err)
                                                               : ICE_OK;
}

/* Finds each file's key where metadata has it, and takes the files that need no reading off the
 * plan. */
static ice_status add_from_manifests(job *self, const bool *twins, ice_error *err)
{
    ice_scan_plan *plan = &self->selection->plan;
    size_t width = self->keys->count, kept = 0;
    ice_value *key = NULL;
    adder mine = {0};
    ice_status rc;

    ICE_TRY(ice_tally_init(&mine.tally, self->key_schema, err));
    ICE_TRY_ALLOC(self->file_keys =
                      ICE_ARENA_NEW(&plan->arena, const ice_value *, plan->tasks.count));
    for (size_t i = 0; i < plan->tasks.count; i++) {
        ice_file_task task = plan->tasks.items[i];
        bool known = true;
        if (!key)
            ICE_TRY_ALLOC(key = ICE_ARENA_NEW(&plan->arena, ice_value, width));
        for (size_t j = 0; j < width && known; j++)
            known = ice_expr_value_in_file(&key[j], &plan->arena, self->keys->exprs[j], task.file);
        bool countable = known && task.all_match && (!self->shape || twins[i]);
        int64_t rows = countable ? ice_file_task_rows(&task) : ICE_NONE;
        if (rows > 0)
            ICE_TRY(add_total(&mine, self, key, (ice_total){.rows = rows}, err));
        if (rows != ICE_NONE)
            continue;
        self->file_keys[kept] = known ? key : NULL;
        plan->tasks.items[kept++] = task;
        key = known ? NULL : key;
    }
    plan->tasks.count = kept;
    rc = hand_over(self, &mine, err);
done:
    clear_adder(&mine);
    return rc;
}

static ice_status add_from_rows(job *self, ice_error *err)
{
    ice_selection *selection = self->selection;
    ice_read_options options = ice_selection_read_options(selection, NULL);
    ice_reader *reader = NULL;
    int width = 0;
    ice_status rc;

    if (!self->shape)
        ICE_TRY_ALLOC(options.columns =
                          ice_terms_columns(&selection->arena, self->keys, options.schema));
    ICE_TRY(ice_reader_new(&reader, &options, err));
    ICE_TRY_ALLOC(self->adders =
                      ICE_ARENA_NEW(&selection->arena, adder, (size_t)ice_reader_width(reader)));
    width = ice_reader_width(reader);
    self->adder_memory = ice_budget_total(selection->session->runtime) / 8 / (size_t)width;
    ICE_TRY(ice_reader_visit(reader, add_batch, self, err));
    for (int i = 0; i < width; i++)
        ICE_TRY(hand_over(self, &self->adders[i], err));
done:
    for (int i = 0; i < width; i++)
        clear_adder(&self->adders[i]);
    ice_reader_free(reader);
    return rc;
}

ice_status ice_selection_tally(ice_tally *out, ice_selection *selection, const ice_terms *keys,
                               const ice_type *shape, const bool *twins, ice_error *err)
{
    job self = {selection, keys, .shape = shape, .lock = PTHREAD_MUTEX_INITIALIZER, .shared = out};

    *out = (ice_tally){0};
    for (size_t i = 0; i < keys->count; i++) {
        if (keys->exprs[i]->type->kind > ICE_TYPE_BINARY)
            return ice_error_set(err, ICE_UNSUPPORTED, "cannot group by %s, whose type is %s",
                                 keys->names[i], ice_type_name(keys->exprs[i]->type).text);
    }
    ICE_CHECK_ALLOC(self.key_schema = ice_terms_schema(&selection->arena, keys));
    ICE_CHECK(ice_tally_init(out, self.key_schema, err));
    ICE_CHECK(add_from_manifests(&self, twins, err));
    return add_from_rows(&self, err);
}
