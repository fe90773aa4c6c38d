#include "base/huge.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)

void ice_huge_advise(void *block, size_t size)
{
    size_t skipped = -(uintptr_t)block % HUGE_PAGE;

    if (block && size >= skipped + HUGE_PAGE)
        madvise((char *)block + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

void *ice_huge_alloc(size_t size)
{
    void *block = malloc(size);

    ice_huge_advise(block, size);
    return block;
}
