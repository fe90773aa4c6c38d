/* A typed, growing array. */
#ifndef ICE_BASE_VEC_H
#define ICE_BASE_VEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

/* Starts as {0}. */
#define ICE_VEC(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t cap;                                                                                \
    }

typedef ICE_VEC(const char *) ice_names;

/* `items` is the address of the array pointer. */
bool ice_vec_grow(void *items, size_t *cap, size_t item_size);

/* Appends a value; false when memory runs out. Pointers into the array may move. */
#define ICE_VEC_PUSH(vec, ...)                                                                     \
    (((vec)->count < (vec)->cap ||                                                                 \
      ice_vec_grow(&(vec)->items, &(vec)->cap, sizeof(__typeof__(*(vec)->items)))) &&              \
     ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, true))

#define ICE_VEC_SORT(vec, compare)                                                                 \
    ((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), compare)  \
                  : (void)0)

#define ICE_VEC_CLEAR(vec)                                                                         \
    (free((void *)(vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->cap = 0))

/* Bytewise order for ICE_VEC_SORT over strings. */
int ice_names_compare(const void *a, const void *b);

#endif
