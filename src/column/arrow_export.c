/* A consumer may move a child away from its parent, so every node owns its own memory. */
#include "column/arrow.h"

#include <pthread.h>
#include <stdlib.h>

/* Schemas. */

static void release_schema(struct ArrowSchema *schema)
{
    ice_arena *arena = schema->private_data;

    for (int64_t i = 0; i < schema->n_children; i++)
        if (schema->children[i]->release)
            schema->children[i]->release(schema->children[i]);
    ice_arena_clear(arena);
    free(arena);
    schema->release = NULL;
}

static const char *format_of(ice_arena *arena, const ice_type *type)
{
    static const char *const formats[] = {
        [ICE_TYPE_UNKNOWN] = "n",
        [ICE_TYPE_BOOLEAN] = "b",
        [ICE_TYPE_INT] = "i",
        [ICE_TYPE_LONG] = "l",
        [ICE_TYPE_FLOAT] = "f",
        [ICE_TYPE_DOUBLE] = "g",
        [ICE_TYPE_DATE] = "tdD",
        [ICE_TYPE_TIME] = "ttu",
        [ICE_TYPE_TIMESTAMP] = "tsu:",
        [ICE_TYPE_TIMESTAMPTZ] = "tsu:UTC",
        [ICE_TYPE_TIMESTAMP_NS] = "tsn:",
        [ICE_TYPE_TIMESTAMPTZ_NS] = "tsn:UTC",
        [ICE_TYPE_STRING] = "u",
        [ICE_TYPE_STRUCT] = "+s",
        [ICE_TYPE_LIST] = "+l",
        [ICE_TYPE_MAP] = "+m",
    };
    if (type->kind == ICE_TYPE_DECIMAL)
        return ice_arena_printf(arena, "d:%d,%d", type->precision, type->scale);
    if (type->kind == ICE_TYPE_FIXED || type->kind == ICE_TYPE_UUID)
        return ice_arena_printf(arena, "w:%d", type->length);
    return formats[type->kind] ? formats[type->kind] : "z";
}

static const char *uuid_metadata(ice_arena *arena)
{
    static const char *const pair[] = {"ARROW:extension:name", "arrow.uuid"};
    ice_buf bytes = {0};

    ice_buf_append(&bytes, &(int32_t){1}, sizeof(int32_t));
    for (size_t i = 0; i < ICE_COUNT(pair); i++) {
        ice_buf_append(&bytes, &(int32_t){(int32_t)strlen(pair[i])}, sizeof(int32_t));
        ice_buf_puts(&bytes, pair[i]);
    }
    const char *metadata = ice_arena_text(arena, &bytes);
    ice_buf_clear(&bytes);
    return metadata;
}

/* Arrow puts a struct between a map and its keys and values. */
static ice_type entries_of(const ice_type *map)
{
    return (ice_type){.kind = ICE_TYPE_STRUCT, .fields = map->fields, .field_count = 2};
}

static bool export_field(struct ArrowSchema *out, const ice_field *field)
{
    const ice_type *type = field->type;
    const ice_type entries = entries_of(type);
    const ice_field entry = {.name = "entries", .type = &entries, .required = true};
    size_t count = type->kind == ICE_TYPE_MAP ? 1 : type->field_count;
    ice_arena *arena = calloc(1, sizeof(*arena));

    if (!arena)
        return false;
    *out = (struct ArrowSchema){.format = format_of(arena, type),
                                .name = ice_arena_strdup(arena, field->name),
                                .flags = field->required ? 0 : ARROW_FLAG_NULLABLE,
                                .children = ICE_ARENA_NEW(arena, struct ArrowSchema *, count),
                                .release = release_schema,
                                .private_data = arena};
    struct ArrowSchema *children = ICE_ARENA_NEW(arena, struct ArrowSchema, count);
    if (!out->format || !out->name || !out->children || !children ||
        (type->kind == ICE_TYPE_UUID && !(out->metadata = uuid_metadata(arena))))
        return false;
    for (size_t i = 0; i < count; i++) {
        out->children[out->n_children++] = &children[i];
        if (!export_field(&children[i], type->kind == ICE_TYPE_MAP ? &entry : &type->fields[i]))
            return false;
    }
    return true;
}

ice_status ice_arrow_export_schema(struct ArrowSchema *out, const ice_type *schema, ice_error *err)
{
    out->release = NULL;
    if (export_field(out, &(ice_field){.name = "", .type = schema, .required = true}))
        return ICE_OK;
    if (out->release)
        out->release(out);
    return ice_error_no_memory(err);
}

/* Arrays. */

enum {
    NODE_BUFFERS = 3
};

/* Released buffers wait here for the next batch. Freed in bulk, they would go back to the kernel,
 * and mapping them again takes longer than decoding into them. */
struct ice_arrow_spares {
    pthread_mutex_t lock; /* guards the rest */
    size_t references;
    size_t count;      /* of `buffers`; 0 once no more batches will come */
    ice_buf buffers[]; /* NODE_BUFFERS for each node, in the order of export */
};

typedef struct holdings {
    ice_arrow_spares *spares;
    ice_buf *places; /* this node's among the spares */
    ice_buf owned[NODE_BUFFERS];
    const void *buffers[NODE_BUFFERS];
    struct ArrowArray **pointers;
    struct ArrowArray children[];
} holdings;

static size_t count_nodes(const ice_type *type)
{
    size_t count = type->kind == ICE_TYPE_MAP ? 2 : 1;

    for (size_t i = 0; i < type->field_count; i++)
        count += count_nodes(type->fields[i].type);
    return count;
}

ice_arrow_spares *ice_arrow_spares_new(const ice_type *schema)
{
    size_t count = count_nodes(schema) * NODE_BUFFERS;
    ice_arrow_spares *spares = calloc(1, sizeof(*spares) + count * sizeof(ice_buf));

    if (spares)
        *spares = (ice_arrow_spares){PTHREAD_MUTEX_INITIALIZER, 1, count};
    return spares;
}

static void unlock_and_let_go(ice_arrow_spares *spares)
{
    bool last = --spares->references == 0;

    pthread_mutex_unlock(&spares->lock);
    if (last)
        free(spares);
}

void ice_arrow_spares_free(ice_arrow_spares *spares)
{
    if (!spares)
        return;
    pthread_mutex_lock(&spares->lock);
    while (spares->count)
        ice_buf_clear(&spares->buffers[--spares->count]);
    unlock_and_let_go(spares);
}

static void release_array(struct ArrowArray *array)
{
    holdings *held = array->private_data;

    for (int64_t i = 0; i < array->n_children; i++)
        if (held->children[i].release)
            held->children[i].release(&held->children[i]);
    pthread_mutex_lock(&held->spares->lock);
    for (size_t i = 0; i < NODE_BUFFERS; i++) {
        if (held->spares->count && !held->places[i].data)
            held->places[i] = (ice_buf){held->owned[i].data, .cap = held->owned[i].cap};
        else
            ice_buf_clear(&held->owned[i]);
    }
    unlock_and_let_go(held->spares);
    free((void *)held->pointers);
    free(held);
    array->release = NULL;
}

/* Turns a byte for each row into a bit for each, in place. */
static void pack_bits(ice_buf *flags, size_t count)
{
    for (size_t first = 0; first < count; first += 8) {
        uint8_t bits = 0;
        for (size_t i = 0; i < 8 && first + i < count; i++)
            bits |= (uint8_t)(flags->data[first + i] << i);
        flags->data[first / 8] = bits;
    }
}

/* Leaves the column a spare buffer, or a new one. */
static bool take_buffer(struct ArrowArray *out, ice_buf *buf)
{
    holdings *held = out->private_data;
    int64_t at = out->n_buffers++;

    held->owned[at] = *buf;
    held->buffers[at] = buf->data;
    pthread_mutex_lock(&held->spares->lock);
    *buf = held->places[at];
    held->places[at] = (ice_buf){0};
    pthread_mutex_unlock(&held->spares->lock);
    return ice_buf_reserve(buf, sizeof(uint32_t)) != NULL;
}

static bool take_buffers(struct ArrowArray *out, ice_column *column)
{
    const ice_type *type = column->type;

    if (type->kind == ICE_TYPE_UNKNOWN)
        return true;
    if (column->null_count) {
        pack_bits(&column->valid, column->length);
        if (!take_buffer(out, &column->valid))
            return false;
    }
    out->n_buffers = 1;
    if (type->kind == ICE_TYPE_BOOLEAN)
        pack_bits(&column->values, column->length);
    if (type->kind != ICE_TYPE_STRUCT && !ice_column_width(type) &&
        !take_buffer(out, &column->offsets))
        return false;
    return ice_type_is_nested(type) || take_buffer(out, &column->values);
}

/* `places` moves on past the spares of the column's nodes. */
static bool export_column(struct ArrowArray *out, ice_column *column, ice_arrow_spares *spares,
                          ice_buf **places)
{
    bool is_map = column->type->kind == ICE_TYPE_MAP;
    size_t count = is_map ? 1 : column->type->field_count;
    holdings *held = calloc(1, sizeof(*held) + count * sizeof(held->children[0]));

    if (!held)
        return false;
    pthread_mutex_lock(&spares->lock);
    spares->references++;
    pthread_mutex_unlock(&spares->lock);
    held->spares = spares;
    held->places = *places;
    *places += NODE_BUFFERS;
    held->pointers = (struct ArrowArray **)calloc(count + 1, sizeof(*held->pointers));
    *out = (struct ArrowArray){.length = (int64_t)column->length,
                               .null_count = (int64_t)column->null_count,
                               .n_children = (int64_t)count,
                               .buffers = held->buffers,
                               .children = held->pointers,
                               .release = release_array,
                               .private_data = held};
    if (!held->pointers || !take_buffers(out, column))
        return false;
    for (size_t i = 0; i < count; i++) {
        const ice_type type = entries_of(column->type);
        ice_column entries = {&type, column->children[0].length, .children = column->children};
        held->pointers[i] = &held->children[i];
        if (!export_column(&held->children[i], is_map ? &entries : &column->children[i], spares,
                           places))
            return false;
    }
    return true;
}

ice_status ice_arrow_export_batch(struct ArrowArray *out, ice_batch *batch,
                                  ice_arrow_spares *spares, ice_error *err)
{
    ice_buf *places = spares->buffers;

    out->release = NULL;
    ICE_CHECK(ice_column_flatten(batch, err));
    bool whole = export_column(out, batch, spares, &places);
    ice_column_reset(batch);
    if (whole)
        return ICE_OK;
    if (out->release)
        out->release(out);
    return ice_error_no_memory(err);
}
