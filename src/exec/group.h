/* Numbers the distinct keys of rows, from 0 in order of appearance. As in Spark, NULLs are one key,
 * as are NaNs and both zeros. One thread at a time. */
#ifndef ICE_EXEC_GROUP_H
#define ICE_EXEC_GROUP_H

#include "column/column.h"

typedef struct ice_groups ice_groups;

/* `schema` is a borrowed struct of the key's parts. Without fields, all rows are group 0. */
ICE_RESULT ice_groups_new(ice_groups **out, const ice_type *schema, ice_error *err);
void ice_groups_free(ice_groups *groups);

/* Sets each row's group. `keys` has a column of `count` rows for each field. A dictionary's entry
 * is looked up once. After a failure the groups may only be freed. */
ICE_RESULT ice_groups_assign(uint32_t *ids, ice_groups *groups, const ice_column *const *keys,
                             size_t count, ice_error *err);

/* A row for each group, borrowed until the next change. */
const ice_batch *ice_groups_keys(const ice_groups *groups);

/* About the bytes that it holds. */
size_t ice_groups_memory(const ice_groups *groups);

#endif
