/* Many small allocations that are freed together. One thread at a time. */
#ifndef ICE_BASE_ARENA_H
#define ICE_BASE_ARENA_H

#include "base/buf.h"

/* Starts as {0}. Every call returns NULL when memory runs out. */
typedef struct ice_arena {
    struct ice_arena_block *blocks;
    size_t used; /* of the newest block */
} ice_arena;

/* Zeroed and aligned for any type; not NULL for a count of 0. */
void *ice_arena_alloc(ice_arena *arena, size_t count, size_t size);
#define ICE_ARENA_NEW(arena, type, count) ((type *)ice_arena_alloc(arena, count, sizeof(type)))

/* An aligned copy of `len` bytes, with a NUL after them. */
void *ice_arena_copy(ice_arena *arena, const void *data, size_t len);
char *ice_arena_strdup(ice_arena *arena, const char *text);
char *ice_arena_printf(ice_arena *arena, const char *format, ...) ICE_PRINTF(2, 3);

/* The buffer's contents as a string; NULL too if the buffer had failed. */
char *ice_arena_text(ice_arena *arena, const ice_buf *buf);

/* Moves all of `from`'s allocations into `arena`, and empties `from`. */
void ice_arena_adopt(ice_arena *arena, ice_arena *from);

/* Forgets every allocation but keeps a block for reuse. */
void ice_arena_reset(ice_arena *arena);
void ice_arena_clear(ice_arena *arena);

#endif
