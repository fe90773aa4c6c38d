#include "format/spec.h"

#include "base/cursor.h"

bool ice_spec_is_unpartitioned(const ice_spec *spec)
{
    for (size_t i = 0; i < spec->field_count; i++)
        if (spec->fields[i].transform.kind != ICE_TRANSFORM_VOID)
            return false;
    return true;
}

const ice_value *ice_partition_copy(ice_arena *arena, const ice_spec *spec,
                                    const ice_value *partition)
{
    ice_value *copy = ice_arena_copy(arena, partition, spec->field_count * sizeof *copy);
    for (size_t i = 0; copy && i < spec->field_count; i++)
        if (!ice_value_keep(&copy[i], arena, spec->fields[i].type))
            return NULL;
    return copy;
}

void ice_partition_key(ice_buf *out, const ice_spec *spec, const ice_value *partition)
{
    ice_buf_zigzag(out, spec->id);
    for (size_t i = 0; i < spec->field_count; i++)
        ice_value_key(out, spec->fields[i].type, &partition[i]);
}
