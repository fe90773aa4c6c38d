/* Rows are held until memory is full, then sorted and spilled as a run. Runs are merged, at most
 * MERGE_WIDTH at a time, in the order in which they were made, which keeps equal rows in theirs. */
#include "exec/sort.h"

#include "base/vec.h"
#include "exec/sort_key.h"
#include "exec/spill.h"

#define MERGE_WIDTH 32
#define LEAST_MEMORY ((size_t)256 << 10)
#define MOST_MEMORY ((size_t)1 << 30)

/* What sorting a row takes beside its columns and its key's bytes. */
#define ROW_OVERHEAD 64

/* Blocks in the spill file, in order. */
typedef ICE_VEC(ice_spilled) run;

typedef struct cursor {
    const run *blocks;
    size_t next_block;
    ice_batch rows;
    ice_sort_keys keys;
    size_t row;
    size_t first_taken; /* rows from here to `row` go into the batch being made */
    size_t staged_at;
} cursor;

struct ice_sorter {
    ice_runtime *runtime;
    const ice_sort_field *fields;
    size_t field_count;
    size_t memory;
    size_t block_rows;
    bool reading;

    ice_batch held;
    uint32_t *order; /* of the held rows, once sorted */
    size_t handed_out;

    ice_spill *spill;
    ICE_VEC(run) runs;
    cursor cursors[MERGE_WIDTH];
    cursor *heap[MERGE_WIDTH];
    size_t heap_size;
    ice_batch staged;
};

ice_status ice_sorter_new(ice_sorter **out, ice_runtime *runtime, const ice_type *schema,
                          const ice_sort_field *keys, size_t key_count, size_t memory,
                          ice_error *err)
{
    ice_sorter *sorter = calloc(1, sizeof *sorter);
    ice_status rc;

    *out = NULL;
    ICE_CHECK_ALLOC(sorter);
    sorter->runtime = runtime;
    sorter->fields = keys;
    sorter->field_count = key_count;
    sorter->memory = ICE_MAX(LEAST_MEMORY, ICE_MIN(memory, MOST_MEMORY));
    sorter->block_rows = ICE_BATCH_ROWS;
    ICE_TRY(ice_column_init(&sorter->held, schema, err));
    ICE_TRY(ice_sort_keys_check(&sorter->held, keys, key_count, err));
    *out = sorter;
    sorter = NULL;
done:
    ice_sorter_free(sorter);
    return rc;
}

void ice_sorter_free(ice_sorter *sorter)
{
    if (!sorter)
        return;
    for (size_t i = 0; i < MERGE_WIDTH; i++) {
        ice_column_clear(&sorter->cursors[i].rows);
        ice_sort_keys_clear(&sorter->cursors[i].keys);
    }
    for (size_t i = 0; i < sorter->runs.count; i++)
        ICE_VEC_CLEAR(&sorter->runs.items[i]);
    ICE_VEC_CLEAR(&sorter->runs);
    ice_spill_free(sorter->spill);
    ice_column_clear(&sorter->held);
    ice_column_clear(&sorter->staged);
    free(sorter->order);
    free(sorter);
}

static ice_status sort_held(ice_sorter *sorter, ice_error *err)
{
    ice_sort_keys keys = {0};
    ice_status rc;

    free(sorter->order);
    sorter->order = malloc((sorter->held.length + 1) * sizeof *sorter->order);
    sorter->handed_out = 0;
    ICE_TRY_ALLOC(sorter->order);
    ICE_TRY(ice_runtime_check(sorter->runtime, err));
    ICE_TRY(ice_sort_keys_make(&keys, &sorter->held, sorter->fields, sorter->field_count, err));
    ICE_TRY(ice_sort_keys_order(sorter->order, &keys, sorter->held.length, err));
done:
    ice_sort_keys_clear(&keys);
    return rc;
}

static ice_status next_held(ice_batch *batch, ice_sorter *sorter, ice_error *err)
{
    size_t count = ICE_MIN(sorter->held.length - sorter->handed_out, sorter->block_rows);

    ice_column_reset(batch);
    sorter->handed_out += count;
    return ice_column_append_rows(batch, &sorter->held, sorter->order + sorter->handed_out - count,
                                  count, err);
}

typedef ice_status (*next_fn)(ice_batch *batch, ice_sorter *sorter, ice_error *err);

static ice_status write_run(run *out, ice_sorter *sorter, next_fn next, ice_error *err)
{
    ice_batch block = {0};
    ice_spilled place;
    ice_status rc;

    ICE_TRY(ice_column_init(&block, sorter->held.type, err));
    for (;;) {
        ICE_TRY(next(&block, sorter, err));
        if (!block.length)
            break;
        ICE_TRY(ice_spill_write(&place, sorter->spill, &block, err));
        ICE_TRY_ALLOC(ICE_VEC_PUSH(out, place));
    }
done:
    ice_column_clear(&block);
    return rc;
}

static ice_status spill_held(ice_sorter *sorter, ice_error *err)
{
    /* A merge holds a block of each run, and their keys. */
    size_t row_bytes = ice_column_bytes(&sorter->held) / sorter->held.length + ROW_OVERHEAD;
    size_t block_rows = sorter->memory / (3 * MERGE_WIDTH) / row_bytes + 1;

    sorter->block_rows = ICE_MIN(block_rows, ICE_BATCH_ROWS);
    if (!sorter->spill)
        ICE_CHECK(ice_spill_new(&sorter->spill, err));
    ICE_CHECK(sort_held(sorter, err));
    ICE_CHECK_ALLOC(ICE_VEC_PUSH(&sorter->runs, (run){0}));
    ICE_CHECK(write_run(&sorter->runs.items[sorter->runs.count - 1], sorter, next_held, err));
    ice_column_reset(&sorter->held);
    return ICE_OK;
}

static size_t held_bytes(const ice_sorter *sorter)
{
    size_t bytes = ice_column_bytes(&sorter->held) + sorter->held.length * ROW_OVERHEAD;

    for (size_t i = 0; i < sorter->field_count; i++)
        bytes += ice_column_bytes(ice_column_find(&sorter->held, sorter->fields[i].source_id));
    return bytes;
}

ice_status ice_sorter_add(ice_sorter *sorter, const ice_batch *batch, const uint32_t *rows,
                          size_t count, ice_error *err)
{
    ICE_CHECK(rows ? ice_column_append_rows(&sorter->held, batch, rows, count, err)
                   : ice_column_append_range(&sorter->held, batch, 0, count, err));
    ICE_CHECK(ice_column_flatten(&sorter->held, err));
    return count && held_bytes(sorter) >= sorter->memory ? spill_held(sorter, err) : ICE_OK;
}

static bool comes_first(const cursor *a, const cursor *b)
{
    int order = ice_slice_compare(ice_sort_key(&a->keys, a->row), ice_sort_key(&b->keys, b->row));
    return order ? order < 0 : a < b;
}

static void sift_down(ice_sorter *sorter, size_t at)
{
    cursor **heap = sorter->heap, *moving = heap[at];

    for (size_t child; (child = 2 * at + 1) < sorter->heap_size; at = child) {
        child += child + 1 < sorter->heap_size && comes_first(heap[child + 1], heap[child]);
        if (!comes_first(heap[child], moving))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static ice_status load_block(cursor *from, ice_sorter *sorter, ice_error *err)
{
    if (!from->rows.type)
        ICE_CHECK(ice_column_init(&from->rows, sorter->held.type, err));
    from->row = from->first_taken = 0;
    ICE_CHECK(
        ice_spill_read(&from->rows, sorter->spill, from->blocks->items[from->next_block++], err));
    return ice_sort_keys_make(&from->keys, &from->rows, sorter->fields, sorter->field_count, err);
}

static ice_status start_merge(ice_sorter *sorter, const run *runs, size_t count, ice_error *err)
{
    for (size_t i = 0; i < count; i++) {
        cursor *from = sorter->heap[i] = &sorter->cursors[i];
        from->blocks = &runs[i];
        from->next_block = 0;
        ICE_CHECK(load_block(from, sorter, err));
    }
    sorter->heap_size = count;
    for (size_t i = count / 2; i-- > 0;)
        sift_down(sorter, i);
    return ICE_OK;
}

/* Copies the rows taken from each run side by side, then picks from them in merged order. */
static ice_status gather(ice_batch *batch, ice_sorter *sorter, const uint8_t *origins, size_t count,
                         ice_error *err)
{
    ice_column_reset(&sorter->staged);
    for (size_t i = 0; i < sorter->heap_size; i++) {
        cursor *from = sorter->heap[i];
        from->staged_at = sorter->staged.length;
        ICE_CHECK(ice_column_append_range(&sorter->staged, &from->rows, from->first_taken,
                                          from->row - from->first_taken, err));
        from->first_taken = from->row;
    }
    for (size_t i = 0; i < count; i++)
        sorter->order[i] = (uint32_t)sorter->cursors[origins[i]].staged_at++;
    return ice_column_append_rows(batch, &sorter->staged, sorter->order, count, err);
}

static ice_status next_merged(ice_batch *batch, ice_sorter *sorter, ice_error *err)
{
    uint8_t origins[ICE_BATCH_ROWS];
    size_t count = 0;

    ice_column_reset(batch);
    ICE_CHECK(ice_runtime_check(sorter->runtime, err));
    while (sorter->heap_size && batch->length + count < sorter->block_rows) {
        cursor *first = sorter->heap[0];
        origins[count++] = (uint8_t)(first - sorter->cursors);
        if (++first->row == first->rows.length) {
            ICE_CHECK(gather(batch, sorter, origins, count, err));
            count = 0;
            if (first->next_block < first->blocks->count)
                ICE_CHECK(load_block(first, sorter, err));
            else
                sorter->heap[0] = sorter->heap[--sorter->heap_size];
        }
        sift_down(sorter, 0);
    }
    return gather(batch, sorter, origins, count, err);
}

/* Replaces each MERGE_WIDTH neighbouring runs by one. */
static ice_status merge_pass(ice_sorter *sorter, ice_error *err)
{
    run *runs = sorter->runs.items;
    size_t merged_count = 0;

    for (size_t first = 0; first < sorter->runs.count; first += MERGE_WIDTH) {
        size_t count = ICE_MIN(sorter->runs.count - first, MERGE_WIDTH);
        run merged = {0};
        ICE_CHECK(start_merge(sorter, runs + first, count, err));
        ice_status rc = write_run(&merged, sorter, next_merged, err);
        for (size_t i = first; i < first + count; i++)
            ICE_VEC_CLEAR(&runs[i]);
        runs[merged_count++] = merged;
        ICE_CHECK(rc);
    }
    sorter->runs.count = merged_count;
    return ICE_OK;
}

static ice_status start_reading(ice_sorter *sorter, ice_error *err)
{
    const ice_type *schema = sorter->held.type;

    sorter->reading = true;
    if (!sorter->spill)
        return sort_held(sorter, err);
    if (sorter->held.length)
        ICE_CHECK(spill_held(sorter, err));
    ice_column_clear(&sorter->held);
    free(sorter->order);
    sorter->order = malloc(ICE_BATCH_ROWS * sizeof *sorter->order);
    ICE_CHECK_ALLOC(sorter->order);
    ICE_CHECK(ice_column_init(&sorter->held, schema, err));
    ICE_CHECK(ice_column_init(&sorter->staged, schema, err));
    while (sorter->runs.count > MERGE_WIDTH)
        ICE_CHECK(merge_pass(sorter, err));
    return start_merge(sorter, sorter->runs.items, sorter->runs.count, err);
}

ice_status ice_sorter_next(ice_batch *batch, ice_sorter *sorter, ice_error *err)
{
    if (!sorter->reading)
        ICE_CHECK(start_reading(sorter, err));
    return sorter->spill ? next_merged(batch, sorter, err) : next_held(batch, sorter, err);
}
