#include "exec/scatter.h"

#define BLOCK_BYTES ((size_t)64 << 10)

static ice_status write_block(ice_scatter *scatter, size_t share, ice_error *err)
{
    ice_spilled place;

    ICE_CHECK(ice_spill_write(&place, scatter->spill, &scatter->waiting[share], err));
    ICE_CHECK_ALLOC(ICE_VEC_PUSH(&scatter->blocks[share], place));
    ice_column_reset(&scatter->waiting[share]);
    return ICE_OK;
}

ice_status ice_scatter_add(ice_scatter *scatter, const ice_batch *batch, ice_error *err)
{
    uint32_t *order =
        (uint32_t *)(void *)ice_buf_reserve(&scatter->order, batch->length * sizeof(uint32_t));
    uint32_t ends[ICE_SCATTER_SHARES + 1] = {0};
    int shift = scatter->round * ICE_SCATTER_BITS;
    const uint64_t *hashes = NULL;

    ICE_CHECK_ALLOC(order);
    if (!scatter->hasher) {
        ICE_CHECK(ice_hasher_new(&scatter->hasher, scatter->keys, NULL, err));
        ice_hasher_equate_zeros(scatter->hasher);
    }
    ICE_CHECK(ice_hash_rows(&hashes, scatter->hasher, batch, err));
    for (size_t row = 0; row < batch->length; row++)
        ends[(hashes[row] >> shift) % ICE_SCATTER_SHARES + 1]++;
    for (size_t share = 1; share < ICE_SCATTER_SHARES; share++)
        ends[share] += ends[share - 1];
    for (uint32_t row = 0; row < batch->length; row++)
        order[ends[(hashes[row] >> shift) % ICE_SCATTER_SHARES]++] = row;

    for (size_t share = 0, first = 0; share < ICE_SCATTER_SHARES; first = ends[share++]) {
        ice_batch *waiting = &scatter->waiting[share];
        if (!waiting->type)
            ICE_CHECK(ice_column_init(waiting, batch->type, err));
        ICE_CHECK(ice_column_append_rows(waiting, batch, order + first, ends[share] - first, err));
        ICE_CHECK(ice_column_flatten(waiting, err));
        if (ice_column_bytes(waiting) >= BLOCK_BYTES)
            ICE_CHECK(write_block(scatter, share, err));
    }
    return ICE_OK;
}

ice_status ice_scatter_finish(ice_scatter *scatter, ice_error *err)
{
    for (size_t share = 0; share < ICE_SCATTER_SHARES; share++) {
        if (scatter->waiting[share].length)
            ICE_CHECK(write_block(scatter, share, err));
        ice_column_clear(&scatter->waiting[share]);
    }
    return ICE_OK;
}

void ice_scatter_clear(ice_scatter *scatter)
{
    for (size_t share = 0; share < ICE_SCATTER_SHARES; share++) {
        ice_column_clear(&scatter->waiting[share]);
        ICE_VEC_CLEAR(&scatter->blocks[share]);
    }
    ice_hasher_free(scatter->hasher);
    ice_buf_clear(&scatter->order);
}
