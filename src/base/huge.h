/* Large blocks of memory in huge pages, which are quicker to map and to reach at random. */
#ifndef ICE_BASE_HUGE_H
#define ICE_BASE_HUGE_H

#include <stddef.h>

/* A hint, for a block that is about to be used whole. */
void ice_huge_advise(void *block, size_t size);

/* malloc() with that hint. */
void *ice_huge_alloc(size_t size);

#endif
