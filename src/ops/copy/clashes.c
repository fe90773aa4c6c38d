/* Finds lines that name the same file, by sorting 96-bit hashes of the names. */
#include <xxhash.h>

#include "base/uri.h"
#include "ops/copy/list.h"

typedef struct mention {
    uint64_t high;
    uint32_t low;
    uint32_t place; /* twice the line's index, plus its side */
} mention;

static int by_name_and_place(const void *left, const void *right)
{
    const mention *a = left, *b = right;
    if (a->high != b->high)
        return a->high < b->high ? -1 : 1;
    if (a->low != b->low)
        return a->low < b->low ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

static ice_status gather(mention *out, ice_arena *arena, const ice_copy_list *list,
                         const char *reserved, ice_error *err)
{
    for (uint32_t i = 0; i < list->lines.count; i++) {
        ice_copy_names names;
        ice_arena_reset(arena);
        ICE_CHECK(ice_runtime_check(ice_storage_runtime(list->storage[ICE_SOURCE]), err));
        ICE_CHECK(ice_copy_list_names(&names, arena, list, &list->lines.items[i], err));
        for (uint32_t side = 0; side < ICE_COUNT(names.uri); side++) {
            const char *name = ice_uri_canonical(arena, names.uri[side]);
            ICE_CHECK_ALLOC(name);
            if (reserved && ice_uri_same(name, reserved))
                return ice_error_set(err, ICE_BAD_VALUE,
                                     "line %u names %s, which the status would replace",
                                     list->lines.items[i].number, reserved);
            /* Two catalogs may have buckets of one name on different stores. */
            bool own_store =
                list->storage[ICE_SOURCE] != list->storage[ICE_TARGET] && ice_uri_is_s3(name);
            XXH128_hash_t hash = XXH3_128bits_withSeed(name, strlen(name), own_store ? side : 0);
            *out++ = (mention){hash.high64, (uint32_t)hash.low64, 2 * i + side};
        }
    }
    return ICE_OK;
}

/* Two mentions of one file, of which at least one is a target. */
static ice_status judge(ice_arena *arena, ice_copy_list *list, uint32_t earlier, uint32_t later,
                        ice_error *err)
{
    ice_copy_line *first = &list->lines.items[earlier / 2], *second = &list->lines.items[later / 2];
    ice_copy_names a, b;

    ice_arena_reset(arena);
    ICE_CHECK(ice_copy_list_names(&a, arena, list, first, err));
    ICE_CHECK(ice_copy_list_names(&b, arena, list, second, err));
    const char *name = b.written[later % 2];
    if (first == second)
        return ice_error_set(err, ICE_BAD_VALUE, "line %u: it copies %s onto itself",
                             second->number, name);
    if (earlier % 2 != later % 2)
        return ice_error_set(err, ICE_BAD_VALUE, "line %u: its %s %s is the %s of line %u",
                             second->number, later % 2 ? "target" : "source", name,
                             later % 2 ? "source" : "target", first->number);
    if (!ice_uri_same(a.uri[ICE_SOURCE], b.uri[ICE_SOURCE]))
        return ice_error_set(err, ICE_BAD_VALUE,
                             "line %u: its target %s gets another source on line %u",
                             second->number, name, first->number);
    second->repeats = earlier / 2 + 1;
    return ICE_OK;
}

ice_status ice_copy_list_check(ice_copy_list *list, const char *reserved, ice_error *err)
{
    ice_status rc;
    ice_arena arena = {0};
    size_t count = 2 * list->lines.count;
    mention *mentions = calloc(count + 1, sizeof *mentions);

    ICE_TRY_ALLOC(mentions);
    ICE_TRY(gather(mentions, &arena, list, reserved, err));
    qsort(mentions, count, sizeof *mentions, by_name_and_place);
    for (const mention *first = mentions, *at = first + 1; at < mentions + count; at++) {
        if (at->high != first->high || at->low != first->low)
            first = at;
        else if (first->place % 2 == ICE_TARGET || at->place % 2 == ICE_TARGET)
            ICE_TRY(judge(&arena, list, first->place, at->place, err));
    }
done:
    free(mentions);
    ice_arena_clear(&arena);
    return rc;
}
