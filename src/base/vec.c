#include "base/vec.h"

#include <string.h>

bool ice_vec_grow(void *items, size_t *cap, size_t item_size)
{
    void *array;
    size_t larger = *cap ? *cap * 2 : 8;
    memcpy(&array, items, sizeof array);
    array = reallocarray(array, larger, item_size);
    if (!array)
        return false;
    memcpy(items, &array, sizeof array);
    *cap = larger;
    return true;
}

int ice_names_compare(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
