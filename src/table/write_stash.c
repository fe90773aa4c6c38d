#include "table/write_stash.h"

/* What a column costs beyond its values: its struct and its buffers' smallest sizes. */
#define COLUMN_OVERHEAD 384
#define MAX_PILE_BYTES ((size_t)64 << 20)

void ice_stash_init(ice_stash *stash, const ice_type *schema, size_t limit)
{
    *stash = (ice_stash){.schema = schema, .limit = limit, .spill_lock = PTHREAD_MUTEX_INITIALIZER};
}

void ice_stash_add_pile(ice_stash *stash, ice_pile *pile)
{
    *pile = (ice_pile){.older = stash->newest, .lock = PTHREAD_MUTEX_INITIALIZER};
    stash->newest = pile;
}

static size_t memory_of(const ice_column *column)
{
    size_t memory = COLUMN_OVERHEAD + column->valid.cap + column->values.cap + column->offsets.cap;
    for (size_t i = 0; i < column->type->field_count; i++)
        memory += memory_of(&column->children[i]);
    return memory;
}

static void set_memory(ice_stash *stash, ice_pile *pile, size_t memory)
{
    stash->memory += memory - pile->memory;
    pile->memory = memory;
}

static ice_status spill_pile(ice_stash *stash, ice_pile *pile, ice_error *err)
{
    ice_status rc = ICE_OK;
    ice_spilled place;

    pthread_mutex_lock(&pile->lock);
    if (pile->rows.length) {
        ICE_TRY(ice_spill_write(&place, stash->spill, &pile->rows, err));
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&pile->spilled, place));
    }
    ice_column_clear(&pile->rows);
    pile->rows = (ice_batch){0};
    set_memory(stash, pile, 0);
done:
    pthread_mutex_unlock(&pile->lock);
    return rc;
}

/* Spills `large`, if given, and every pile if the stash is over its limit. */
static ice_status make_room(ice_stash *stash, ice_pile *large, ice_error *err)
{
    ice_status rc = ICE_OK;

    pthread_mutex_lock(&stash->spill_lock);
    if (!stash->spill)
        ICE_TRY(ice_spill_new(&stash->spill, err));
    if (large)
        ICE_TRY(spill_pile(stash, large, err));
    if (stash->memory > stash->limit)
        for (ice_pile *pile = stash->newest; pile; pile = pile->older)
            ICE_TRY(spill_pile(stash, pile, err));
done:
    pthread_mutex_unlock(&stash->spill_lock);
    return rc;
}

static ice_status append(ice_stash *stash, ice_pile *pile, const ice_batch *batch,
                         const uint32_t *rows, size_t count, ice_error *err)
{
    if (!pile->rows.type)
        ICE_CHECK(ice_column_init(&pile->rows, stash->schema, err));
    ICE_CHECK(rows ? ice_column_append_rows(&pile->rows, batch, rows, count, err)
                   : ice_column_append_range(&pile->rows, batch, 0, count, err));
    /* A few rows must not keep a large dictionary alive. */
    ICE_CHECK(ice_column_flatten(&pile->rows, err));
    set_memory(stash, pile, memory_of(&pile->rows));
    return ICE_OK;
}

ice_status ice_stash_put(ice_stash *stash, ice_pile *pile, const ice_batch *batch,
                         const uint32_t *rows, size_t count, ice_error *err)
{
    pthread_mutex_lock(&pile->lock);
    ice_status rc = append(stash, pile, batch, rows, count, err);
    if (rc != ICE_OK) {
        /* Half-appended rows must reach no other thread. */
        ice_column_clear(&pile->rows);
        pile->rows = (ice_batch){0};
    }
    /* A spilled batch is read back whole, so none may be large. */
    bool large = pile->memory > ICE_MIN(stash->limit / 4, MAX_PILE_BYTES);
    pthread_mutex_unlock(&pile->lock);
    if (rc == ICE_OK && (large || stash->memory > stash->limit))
        rc = make_room(stash, large ? pile : NULL, err);
    return rc;
}

/* Takes over the buffers, unless the pile has new ones by now. */
static void give_back(ice_stash *stash, ice_pile *pile, ice_batch *rows)
{
    ice_column_reset(rows);
    pthread_mutex_lock(&pile->lock);
    if (!pile->rows.type) {
        pile->rows = *rows;
        *rows = (ice_batch){0};
        set_memory(stash, pile, memory_of(&pile->rows));
    }
    pthread_mutex_unlock(&pile->lock);
}

ice_status ice_stash_drain(ice_stash *stash, ice_pile *pile, bool refills, ice_pile_fn take,
                           void *context, ice_error *err)
{
    ice_batch read = {0};
    ice_status rc = ICE_OK;

    pthread_mutex_lock(&pile->lock);
    ice_spilled_list spilled = pile->spilled;
    ice_batch rows = pile->rows;
    pile->spilled = (ice_spilled_list){0};
    pile->rows = (ice_batch){0};
    set_memory(stash, pile, 0);
    pthread_mutex_unlock(&pile->lock);

    if (spilled.count)
        ICE_TRY(ice_column_init(&read, stash->schema, err));
    for (size_t i = 0; i < spilled.count; i++) {
        ICE_TRY(ice_spill_read(&read, stash->spill, spilled.items[i], err));
        ICE_TRY(take(context, &read, err));
    }
    if (rows.length)
        ICE_TRY(take(context, &rows, err));
    if (refills && rows.length)
        give_back(stash, pile, &rows);
done:
    ice_column_clear(&read);
    ice_column_clear(&rows);
    ICE_VEC_CLEAR(&spilled);
    return rc;
}

void ice_stash_clear(ice_stash *stash)
{
    for (ice_pile *pile = stash->newest; pile; pile = pile->older) {
        ICE_VEC_CLEAR(&pile->spilled);
        ice_column_clear(&pile->rows);
    }
    ice_spill_free(stash->spill);
    *stash = (ice_stash){0};
}
