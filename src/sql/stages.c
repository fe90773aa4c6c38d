/* Filtering, sorting and cutting a stream of rows. */
#include "exec/sort.h"
#include "sql/query.h"

/* With a limit, the sorter is thinned out when it holds this many rows beyond twice the limit. */
#define SPARE_ROWS 16384
#define LARGEST_THINNED_LIMIT 100000

typedef struct stage {
    ice_source source;
    ice_source *input;
    ice_batch rows; /* the input's latest */
    ice_buf flags;
    ice_buf chosen;

    ice_evaluator *predicate;

    ice_runtime *runtime;
    const ice_sort_field *keys;
    size_t key_count;
    ice_sorter *sorter;
    ice_batch cutoff; /* the last of the wanted rows so far, or none */

    int64_t skipped; /* rows still to skip */
    int64_t wanted;  /* or ICE_NONE */
} stage;

static void free_stage(ice_source *source)
{
    stage *self = (stage *)source;

    ice_evaluator_free(self->predicate);
    ice_sorter_free(self->sorter);
    ice_column_clear(&self->cutoff);
    ice_column_clear(&self->rows);
    ice_buf_clear(&self->flags);
    ice_buf_clear(&self->chosen);
    ice_source_free(self->input);
}

static ice_status add_stage(stage **out, ice_execution *run,
                            ice_status (*next)(ice_batch *, ice_source *, ice_error *),
                            ice_error *err)
{
    ICE_CHECK_ALLOC(*out = ICE_ARENA_NEW(&run->arena, stage, 1));
    **out = (stage){{run->rows->schema, next, .free = free_stage}, .input = run->rows};
    run->rows = &(*out)->source;
    return ice_column_init(&(*out)->rows, run->rows->schema, err);
}

/* Room to list the latest rows; NULL when memory runs out. */
static uint32_t *row_list(stage *self)
{
    return (uint32_t *)(void *)ice_buf_reserve(&self->chosen, self->rows.length * sizeof(uint32_t));
}

static ice_status next_filtered(ice_batch *batch, ice_source *source, ice_error *err)
{
    stage *self = (stage *)source;

    ice_column_reset(batch);
    do {
        ICE_CHECK(ice_source_next(&self->rows, self->input, err));
        uint8_t *keep = ice_buf_reserve(&self->flags, self->rows.length);
        uint32_t *chosen = row_list(self);
        ICE_CHECK_ALLOC(keep && chosen);
        memset(keep, 1, self->rows.length);
        ICE_CHECK(ice_evaluate_filter(keep, self->predicate, &self->rows, false, err));
        ICE_CHECK(ice_column_append_rows(
            batch, &self->rows, chosen, ice_rows_from_flags(chosen, keep, self->rows.length), err));
    } while (batch->length == 0 && self->rows.length > 0);
    return ICE_OK;
}

ice_status ice_stage_filter(ice_execution *run, const ice_expr *predicate, ice_error *err)
{
    stage *self = NULL;

    ICE_CHECK(add_stage(&self, run, next_filtered, err));
    return ice_evaluator_new(&self->predicate, predicate, err);
}

static ice_status new_sorter(ice_sorter **out, const stage *self, ice_error *err)
{
    return ice_sorter_new(out, self->runtime, self->source.schema, self->keys, self->key_count,
                          ice_budget_total(self->runtime) / 4, err);
}

static bool precedes_cutoff(const stage *self, size_t row)
{
    for (size_t i = 0; i < self->key_count; i++) {
        const ice_sort_field *key = &self->keys[i];
        const ice_column *column = &self->rows.children[key->source_id - 1];
        ice_value value = ice_column_get(column, row);
        ice_value cutoff = ice_column_get(&self->cutoff.children[key->source_id - 1], 0);
        if (value.is_null != cutoff.is_null)
            return value.is_null == key->nulls_first;
        int order = value.is_null ? 0 : ice_value_compare(column->type, &value, &cutoff);
        if (order != 0)
            return (order < 0) != key->descending;
    }
    return false;
}

/* Keeps only the wanted rows, and notes the last, which later rows have to beat. */
static ice_status thin_out(stage *self, ice_error *err)
{
    ice_sorter *full = self->sorter;
    size_t left = (size_t)self->wanted, count = 0;
    ice_status rc;

    self->sorter = NULL;
    ICE_TRY(new_sorter(&self->sorter, self, err));
    for (; left > 0; left -= count) {
        ICE_TRY(ice_sorter_next(&self->rows, full, err));
        count = ICE_MIN(left, self->rows.length);
        ICE_TRY(ice_sorter_add(self->sorter, &self->rows, NULL, count, err));
    }
    ice_column_reset(&self->cutoff);
    rc = ice_column_append_range(&self->cutoff, &self->rows, count - 1, 1, err);
done:
    ice_sorter_free(full);
    return rc;
}

static ice_status fill_sorter(stage *self, ice_error *err)
{
    bool thins = self->wanted > 0 && self->wanted <= LARGEST_THINNED_LIMIT;
    int64_t held = 0;

    ICE_CHECK(new_sorter(&self->sorter, self, err));
    for (;;) {
        ICE_CHECK(ice_runtime_check(self->runtime, err));
        ICE_CHECK(ice_source_next(&self->rows, self->input, err));
        uint32_t *chosen = row_list(self);
        size_t count = 0;
        ICE_CHECK_ALLOC(chosen);
        if (self->rows.length == 0)
            return ICE_OK;
        for (uint32_t row = 0; row < self->rows.length; row++) {
            chosen[count] = row;
            count += self->cutoff.length == 0 || precedes_cutoff(self, row);
        }
        ICE_CHECK(ice_sorter_add(self->sorter, &self->rows, chosen, count, err));
        held += (int64_t)count;
        if (thins && held > 2 * self->wanted + SPARE_ROWS) {
            ICE_CHECK(thin_out(self, err));
            held = self->wanted;
        }
    }
}

static ice_status next_sorted(ice_batch *batch, ice_source *source, ice_error *err)
{
    stage *self = (stage *)source;

    if (!self->sorter)
        ICE_CHECK(fill_sorter(self, err));
    return ice_sorter_next(batch, self->sorter, err);
}

ice_status ice_stage_sort(ice_execution *run, const ice_sort_field *keys, size_t key_count,
                          int64_t wanted, ice_error *err)
{
    stage *self = NULL;

    ICE_CHECK(add_stage(&self, run, next_sorted, err));
    self->runtime = run->session->runtime;
    self->keys = keys;
    self->key_count = key_count;
    self->wanted = wanted;
    return ice_column_init(&self->cutoff, self->source.schema, err);
}

static ice_status next_cut(ice_batch *batch, ice_source *source, ice_error *err)
{
    stage *self = (stage *)source;

    ice_column_reset(batch);
    while (batch->length == 0 && self->wanted != 0) {
        ICE_CHECK(ice_source_next(&self->rows, self->input, err));
        if (self->rows.length == 0)
            break;
        size_t first = ICE_MIN((size_t)self->skipped, self->rows.length);
        size_t count = ICE_MIN((size_t)self->wanted, self->rows.length - first);
        for (size_t i = 0; i < source->schema->field_count; i++)
            ICE_CHECK(ice_column_append_range(&batch->children[i], &self->rows.children[i], first,
                                              count, err));
        batch->length = count;
        self->skipped -= (int64_t)first;
        self->wanted -= (int64_t)count;
    }
    return ICE_OK;
}

ice_status ice_stage_cut(ice_execution *run, size_t width, int64_t offset, int64_t limit,
                         ice_error *err)
{
    stage *self = NULL;

    ICE_CHECK(add_stage(&self, run, next_cut, err));
    self->skipped = offset;
    self->wanted = limit == ICE_NONE ? INT64_MAX : limit;
    ICE_CHECK_ALLOC(self->source.schema = ice_type_nested(&run->arena, ICE_TYPE_STRUCT,
                                                          self->source.schema->fields, width));
    return ICE_OK;
}
