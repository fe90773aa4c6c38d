#include "exec/tally.h"

ice_status ice_tally_init(ice_tally *out, const ice_type *schema, ice_error *err)
{
    *out = (ice_tally){0};
    return ice_groups_new(&out->groups, schema, err);
}

void ice_tally_clear(ice_tally *tally)
{
    ice_groups_free(tally->groups);
    tally->groups = NULL;
    ICE_VEC_CLEAR(&tally->totals);
    ice_buf_clear(&tally->ids);
}

static ice_status assign(const uint32_t **out, ice_tally *tally, const ice_column *const *keys,
                         size_t count, ice_error *err)
{
    uint32_t *ids = (uint32_t *)(void *)ice_buf_reserve(&tally->ids, count * sizeof(uint32_t));

    ICE_CHECK_ALLOC(*out = ids);
    ICE_CHECK(ice_groups_assign(ids, tally->groups, keys, count, err));
    while (tally->totals.count < ice_groups_keys(tally->groups)->length)
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(&tally->totals, (ice_total){0}));
    return ICE_OK;
}

ice_status ice_tally_add_rows(ice_tally *tally, const ice_column *const *keys,
                              const uint64_t *hashes, size_t count, ice_error *err)
{
    const uint32_t *ids = NULL;

    ICE_CHECK(assign(&ids, tally, keys, count, err));
    ice_total *restrict totals = tally->totals.items;
    for (size_t row = 0; row < count; row++)
        totals[ids[row]].rows++;
    for (size_t row = 0; hashes && row < count; row++)
        totals[ids[row]].hash += hashes[row];
    return ICE_OK;
}

ice_status ice_tally_add_totals(ice_tally *tally, const ice_batch *keys, const ice_total *totals,
                                ice_error *err)
{
    size_t width = keys->type->field_count;
    const ice_column **columns = (const ice_column **)calloc(width + 1, sizeof(void *));
    const uint32_t *ids = NULL;
    ice_status rc;

    ICE_TRY_ALLOC(columns);
    for (size_t i = 0; i < width; i++)
        columns[i] = &keys->children[i];
    ICE_TRY(assign(&ids, tally, columns, keys->length, err));
    for (size_t row = 0; row < keys->length; row++) {
        ice_total *total = &tally->totals.items[ids[row]];
        if (__builtin_add_overflow(total->rows, totals[row].rows, &total->rows))
            ICE_FAIL(ICE_CORRUPT, "the recorded row counts add up to more than 2^63");
        total->hash += totals[row].hash;
    }
done:
    free((void *)columns);
    return rc;
}

size_t ice_tally_memory(const ice_tally *tally)
{
    return ice_groups_memory(tally->groups) + tally->totals.cap * sizeof(ice_total);
}

int ice_tally_compare(const ice_tally *a, uint32_t a_group, const ice_tally *b, uint32_t b_group)
{
    const ice_batch *a_keys = ice_groups_keys(a->groups), *b_keys = ice_groups_keys(b->groups);
    int order = 0;

    for (size_t i = 0; order == 0 && i < a_keys->type->field_count; i++) {
        ice_value x = ice_column_get(&a_keys->children[i], a_group);
        ice_value y = ice_column_get(&b_keys->children[i], b_group);
        order = ice_value_compare(a_keys->children[i].type, &x, &y);
    }
    return order;
}

static int compare_groups(const void *a, const void *b, void *tally)
{
    return ice_tally_compare(tally, *(const uint32_t *)a, tally, *(const uint32_t *)b);
}

const uint32_t *ice_tally_sorted(ice_arena *arena, const ice_tally *tally)
{
    uint32_t *order = ICE_ARENA_NEW(arena, uint32_t, tally->totals.count);

    if (!order)
        return NULL;
    for (size_t i = 0; i < tally->totals.count; i++)
        order[i] = (uint32_t)i;
    qsort_r(order, tally->totals.count, sizeof(*order), compare_groups, (void *)tally);
    return order;
}
