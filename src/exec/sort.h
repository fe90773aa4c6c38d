/* Sorts rows of any number within a fixed amount of memory, spilling runs to a temporary file.
 * The order is Iceberg's, and equal rows keep theirs. One thread at a time. */
#ifndef ICE_EXEC_SORT_H
#define ICE_EXEC_SORT_H

#include "base/runtime.h"
#include "column/column.h"
#include "format/spec.h"

typedef struct ice_sorter ice_sorter;

/* `schema` is a struct and `keys` name its primitive fields by id; both are borrowed. `memory` is
 * the caller's share of the budget. A key that is no such field is ICE_INVALID. */
ICE_RESULT ice_sorter_new(ice_sorter **out, ice_runtime *runtime, const ice_type *schema,
                          const ice_sort_field *keys, size_t key_count, size_t memory,
                          ice_error *err);
void ice_sorter_free(ice_sorter *sorter);

/* Copies `count` rows: those listed in `rows`, or the first if that is NULL. */
ICE_RESULT ice_sorter_add(ice_sorter *sorter, const ice_batch *batch, const uint32_t *rows,
                          size_t count, ice_error *err);

/* Replaces the contents of `batch` by the next rows in order; none at the end. After the first
 * call no rows may be added. */
ICE_RESULT ice_sorter_next(ice_batch *batch, ice_sorter *sorter, ice_error *err);

#endif
