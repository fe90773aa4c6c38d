#include "exec/hash.h"

#include <math.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/vectorize.h"
#include "column/cast.h"

#define NULL_HASH UINT64_C(0x6a09e667f3bcc909)
#define CHAIN UINT64_C(0x9e3779b97f4a7c15)

struct ice_hasher {
    const ice_type *shape;
    const ice_zone *zone;
    double zero; /* added to reals: -0 changes none, and +0 only the other zero */
    ice_hasher *children;
    ice_column cast;
    ice_buf hashes; /* of uint64_t */
    uint64_t serial;
    ice_buf entry_hashes; /* of the dictionary last seen */
};

static void clear_node(ice_hasher *node)
{
    for (size_t i = 0; node->children && i < node->shape->field_count; i++)
        clear_node(&node->children[i]);
    free(node->children);
    ice_column_clear(&node->cast);
    ice_buf_clear(&node->hashes);
    ice_buf_clear(&node->entry_hashes);
}

static ice_status init_node(ice_hasher *node, const ice_type *shape, const ice_zone *zone,
                            ice_error *err)
{
    *node = (ice_hasher){.shape = shape, .zone = zone, .zero = -0.0};
    if (!ice_type_is_nested(shape))
        return ice_column_init(&node->cast, shape, err);
    ICE_CHECK_ALLOC(node->children = calloc(shape->field_count + 1, sizeof(*node->children)));
    for (size_t i = 0; i < shape->field_count; i++)
        ICE_CHECK(init_node(&node->children[i], shape->fields[i].type, zone, err));
    return ICE_OK;
}

ice_status ice_hasher_new(ice_hasher **out, const ice_type *shape, const ice_zone *zone,
                          ice_error *err)
{
    ICE_CHECK_ALLOC(*out = malloc(sizeof(**out)));
    ice_status rc = init_node(*out, shape, zone, err);
    if (rc != ICE_OK) {
        ice_hasher_free(*out);
        *out = NULL;
    }
    return rc;
}

void ice_hasher_free(ice_hasher *hasher)
{
    if (hasher)
        clear_node(hasher);
    free(hasher);
}

void ice_hasher_equate_zeros(ice_hasher *hasher)
{
    hasher->zero = 0.0;
    for (size_t i = 0; i < hasher->shape->field_count; i++)
        ice_hasher_equate_zeros(&hasher->children[i]);
}

/* Room for `count` hashes, or NULL. */
static uint64_t *room_for(ice_buf *buf, size_t count)
{
    return (uint64_t *)(void *)ice_buf_reserve(buf, (count + 1) * sizeof(uint64_t));
}

static uint64_t hash_real(double real)
{
    uint64_t bits = 0;

    memcpy(&bits, &real, sizeof(bits));
    return ice_hash_mix(isnan(real) ? UINT64_MAX : bits);
}

/* Each row's value joins the hash that the row has so far. */
#define JOIN_ROWS(hash_of_row)                                                                     \
    do {                                                                                           \
        for (size_t row = 0; !valid && row < count; row++)                                         \
            sums[row] = sums[row] * CHAIN + (hash_of_row);                                         \
        for (size_t row = 0; valid && row < count; row++) {                                        \
            uint64_t hash = (hash_of_row), mask = 0 - (uint64_t)valid[row];                        \
            sums[row] = sums[row] * CHAIN + ((hash & mask) | (NULL_HASH & ~mask));                 \
        }                                                                                          \
    } while (0)

ICE_VECTORIZED static void join_flat(uint64_t *restrict sums, const ice_column *column, double zero)
{
    const uint8_t *valid = ice_column_valid(column), *bytes = column->values.data;
    const void *values = bytes;
    const uint32_t *offsets = ice_column_offsets(column);
    size_t count = column->length, width = ice_column_width(column->type);

    if (column->type->kind == ICE_TYPE_UNKNOWN)
        JOIN_ROWS(NULL_HASH);
    else if (column->type->kind == ICE_TYPE_FLOAT)
        JOIN_ROWS(hash_real(((const float *)values)[row] + zero));
    else if (column->type->kind == ICE_TYPE_DOUBLE)
        JOIN_ROWS(hash_real(((const double *)values)[row] + zero));
    else if (width == 0)
        JOIN_ROWS(XXH3_64bits(bytes + offsets[row], offsets[row + 1] - offsets[row]));
    else if (width == sizeof(uint32_t))
        JOIN_ROWS(ice_hash_mix(((const uint32_t *)values)[row]));
    else if (width == sizeof(uint64_t))
        JOIN_ROWS(ice_hash_mix(((const uint64_t *)values)[row]));
    else
        JOIN_ROWS(XXH3_64bits(bytes + row * width, width));
}

ICE_VECTORIZED static void join_indexes(uint64_t *restrict sums, const ice_column *column,
                                        const uint64_t *restrict known)
{
    const uint32_t *indexes = ICE_COLUMN_VALUES(uint32_t, column);
    const uint8_t *valid = ice_column_valid(column);
    size_t count = column->length;

    JOIN_ROWS(known[indexes[row]]);
}

ICE_VECTORIZED static void finish_hashes(uint64_t *hashes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hashes[i] = ice_hash_mix(hashes[i] ^ CHAIN);
}

static ice_status join_primitive(uint64_t *restrict sums, ice_hasher *node,
                                 const ice_column *column, ice_error *err)
{
    if (!ice_type_equal(column->type, node->shape)) {
        const ice_cast_options options = {.zone = node->zone, .exact = true};
        ICE_CHECK(ice_column_cast(&node->cast, column, &options, err));
        column = &node->cast;
    }
    if (!column->dictionary) {
        join_flat(sums, column, node->zero);
        return ICE_OK;
    }
    const ice_column *entries = &column->dictionary->entries;
    uint64_t *known = room_for(&node->entry_hashes, entries->length);
    ICE_CHECK_ALLOC(known);
    if (node->serial != column->dictionary->serial) {
        memset(known, 0, entries->length * sizeof(*known));
        join_flat(known, entries, node->zero);
        node->serial = column->dictionary->serial;
    }
    join_indexes(sums, column, known);
    return ICE_OK;
}

static ice_status join_column(uint64_t *sums, ice_hasher *node, const ice_column *column,
                              ice_error *err);

/* Hashes each row of a struct's fields, each element of a list, or each entry of a map. */
static ice_status hash_children(uint64_t **out, ice_hasher *node, const ice_column *column,
                                ice_error *err)
{
    const ice_type *shape = node->shape;
    size_t count = shape->kind == ICE_TYPE_STRUCT ? column->length : column->children[0].length;
    uint64_t *hashes = *out = room_for(&node->hashes, count);

    ICE_CHECK_ALLOC(hashes);
    memset(hashes, 0, count * sizeof(*hashes));
    for (size_t i = 0; count && i < shape->field_count; i++) {
        const ice_column *child = shape->kind == ICE_TYPE_STRUCT
                                      ? ice_column_find(column, shape->fields[i].id)
                                      : &column->children[i];
        ice_status rc = join_column(hashes, &node->children[i], child, err);
        if (rc == ICE_BAD_VALUE)
            ice_error_prefix(err, "%s", shape->fields[i].name);
        ICE_CHECK(rc);
    }
    finish_hashes(hashes, count);
    return ICE_OK;
}

static uint64_t hash_items(const uint64_t *items, uint32_t first, uint32_t end, bool ordered)
{
    uint64_t sum = end - first;

    for (uint32_t i = first; i < end; i++)
        sum = (ordered ? ice_hash_mix(sum) : sum) + items[i];
    return ice_hash_mix(sum);
}

static ice_status join_column(uint64_t *sums, ice_hasher *node, const ice_column *column,
                              ice_error *err)
{
    const uint8_t *valid = ice_column_valid(column);
    const uint32_t *offsets = ice_column_offsets(column);
    size_t count = column->length;
    uint64_t *inner = NULL;

    if (column->null_count == count) {
        JOIN_ROWS(NULL_HASH);
        return ICE_OK;
    }
    if (!ice_type_is_nested(node->shape))
        return join_primitive(sums, node, column, err);
    ICE_CHECK(hash_children(&inner, node, column, err));
    if (node->shape->kind == ICE_TYPE_STRUCT)
        JOIN_ROWS(inner[row]);
    else
        JOIN_ROWS(
            hash_items(inner, offsets[row], offsets[row + 1], node->shape->kind == ICE_TYPE_LIST));
    return ICE_OK;
}

ice_status ice_hash_rows(const uint64_t **out, ice_hasher *hasher, const ice_batch *batch,
                         ice_error *err)
{
    uint64_t *hashes = NULL;
    ice_status rc = hash_children(&hashes, hasher, batch, err);

    *out = hashes;
    return rc;
}
