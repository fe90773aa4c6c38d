/* Deals out lines, largest first, each to the shard that has the fewest bytes so far. */
#include "ops/copy/list.h"

typedef struct load {
    uint64_t bytes;
    uint32_t shard;
} load;

static int larger_first(const void *left, const void *right, void *context)
{
    const ice_copy_line *lines = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    if (lines[a].size != lines[b].size)
        return lines[a].size > lines[b].size ? -1 : 1;
    return (a > b) - (a < b);
}

uint32_t *ice_copy_list_by_size(const ice_copy_list *list)
{
    uint32_t *order = calloc(list->lines.count + 1, sizeof *order);
    if (!order)
        return NULL;
    for (uint32_t i = 0; i < list->lines.count; i++)
        order[i] = i;
    qsort_r(order, list->lines.count, sizeof *order, larger_first, list->lines.items);
    return order;
}

static bool is_lighter(load a, load b)
{
    return a.bytes != b.bytes ? a.bytes < b.bytes : a.shard < b.shard;
}

static void add_to_lightest(load *heap, size_t count, uint64_t bytes)
{
    load moving = {heap->bytes + bytes, heap->shard};
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_lighter(heap[child + 1], heap[child]);
        if (is_lighter(moving, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

uint32_t *ice_copy_list_split(const ice_copy_list *list, uint32_t shard_count)
{
    uint32_t *order = ice_copy_list_by_size(list);
    load *heap = calloc(shard_count, sizeof *heap);
    uint32_t *shards = order && heap ? calloc(list->lines.count + 1, sizeof *shards) : NULL;

    for (uint32_t i = 0; shards && i < shard_count; i++)
        heap[i].shard = i;
    for (size_t i = 0; shards && i < list->lines.count; i++) {
        const ice_copy_line *line = &list->lines.items[order[i]];
        if (line->repeats || line->outcome != ICE_COPY_PENDING)
            continue;
        shards[order[i]] = heap->shard;
        /* The extra byte spreads empty files too. */
        add_to_lightest(heap, shard_count, (uint64_t)ICE_MAX(line->size, 0) + 1);
    }
    for (size_t i = 0; shards && i < list->lines.count; i++)
        if (list->lines.items[i].repeats)
            shards[i] = shards[list->lines.items[i].repeats - 1];
    free(order);
    free(heap);
    return shards;
}
