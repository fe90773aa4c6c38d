#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    FIRST_BLOCK = 1024,
    LARGEST_BLOCK = 256 * 1024,
    ALIGNMENT = 16,
};

/* AddressSanitizer sees an overrun only at the end of a block, so each allocation then gets one. */
#if defined(__SANITIZE_ADDRESS__) || defined(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
#define SHARES_BLOCKS false
#else
#define SHARES_BLOCKS true
#endif

typedef struct ice_arena_block {
    struct ice_arena_block *next;
    size_t size;
    alignas(ALIGNMENT) uint8_t bytes[];
} block;

static void *take(ice_arena *arena, size_t size)
{
    block *head = arena->blocks;
    if (size > SIZE_MAX / 2)
        return NULL;
    if (SHARES_BLOCKS)
        size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (SHARES_BLOCKS && head && size <= head->size - arena->used) {
        arena->used += size;
        return head->bytes + arena->used - size;
    }

    size_t usual = head ? ICE_MIN(head->size * 2, LARGEST_BLOCK) : FIRST_BLOCK;
    size_t room = SHARES_BLOCKS ? ICE_MAX(size, usual) : size;
    block *fresh = malloc(sizeof *fresh + room);
    if (!fresh)
        return NULL;
    fresh->size = room;
    if (head && size > LARGEST_BLOCK / 4) {
        /* Behind the head, whose free space is still useful. */
        fresh->next = head->next;
        head->next = fresh;
    } else {
        fresh->next = head;
        arena->blocks = fresh;
        arena->used = size;
    }
    return fresh->bytes;
}

void *ice_arena_alloc(ice_arena *arena, size_t count, size_t size)
{
    size_t total;
    void *memory = __builtin_mul_overflow(count, size, &total) ? NULL : take(arena, total);
    return memory ? memset(memory, 0, total) : NULL;
}

void *ice_arena_copy(ice_arena *arena, const void *data, size_t len)
{
    uint8_t *copy = len < SIZE_MAX ? take(arena, len + 1) : NULL;
    if (!copy)
        return NULL;
    if (len)
        memcpy(copy, data, len);
    copy[len] = 0;
    return copy;
}

char *ice_arena_strdup(ice_arena *arena, const char *text)
{
    return ice_arena_copy(arena, text, strlen(text));
}

char *ice_arena_printf(ice_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *text = len < 0 ? NULL : take(arena, (size_t)len + 1);
    if (text) {
        va_start(args, format);
        (void)vsnprintf(text, (size_t)len + 1, format, args);
        va_end(args);
    }
    return text;
}

char *ice_arena_text(ice_arena *arena, const ice_buf *buf)
{
    return buf->failed ? NULL : ice_arena_copy(arena, buf->data, buf->len);
}

void ice_arena_adopt(ice_arena *arena, ice_arena *from)
{
    if (!from->blocks)
        return;
    block *last = from->blocks;
    while (last->next)
        last = last->next;
    last->next = arena->blocks;
    *arena = *from;
    *from = (ice_arena){0};
}

void ice_arena_reset(ice_arena *arena)
{
    if (!arena->blocks)
        return;
    ice_arena older = {.blocks = arena->blocks->next};
    ice_arena_clear(&older);
    arena->blocks->next = NULL;
    arena->used = 0;
}

void ice_arena_clear(ice_arena *arena)
{
    for (block *at = arena->blocks, *next; at; at = next) {
        next = at->next;
        free(at);
    }
    *arena = (ice_arena){0};
}
