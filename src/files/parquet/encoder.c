/* Takes rows apart into the levels and values of each leaf. */
#include "files/parquet/leaf_writer.h"
#include "files/parquet/variant.h"

/* Rows go to the leaves in slices, between which pages can end. */
#define SLICE_ROWS 4096

typedef struct shredder {
    ice_parquet_encoder *encoder;
    size_t rows; /* of the file, in this slice */
    ice_codecs *codecs;
} shredder;

/* Levels with arrays of their own, in one allocation that starts at `rows`. */
typedef struct new_levels {
    uint32_t *rows;
    uint8_t *definitions;
    uint8_t *repetitions;
} new_levels;

static bool allocate_levels(new_levels *out, size_t count)
{
    out->rows = malloc((count + 1) * (sizeof *out->rows + 2));
    if (!out->rows)
        return false;
    out->definitions = (uint8_t *)(out->rows + count + 1);
    out->repetitions = out->definitions + count + 1;
    return true;
}

/* Stops the levels at the column's nulls. Those that reach it have `reached`, unless all do. */
static ice_parquet_levels drop_nulls(const new_levels *fresh, const ice_parquet_levels *levels,
                                     const uint8_t *valid, uint8_t reached)
{
    uint32_t *restrict rows = fresh->rows;
    uint8_t *restrict definitions = fresh->definitions;
    ice_parquet_levels in = *levels;
    size_t kept = 0;

    for (size_t i = 0, next = 0; i < in.count; i++) {
        if (in.definitions && in.definitions[i] < reached) {
            definitions[i] = in.definitions[i];
            continue;
        }
        size_t row = ice_parquet_row(in.rows, next++);
        uint8_t present = valid ? valid[row] : 1;
        definitions[i] = (uint8_t)(reached + present);
        rows[kept] = (uint32_t)row;
        kept += present;
    }
    return (ice_parquet_levels){in.count, definitions, in.repetitions, {rows, 0, kept}};
}

static size_t count_items(const ice_column *column, ice_parquet_rows rows)
{
    const uint32_t *offsets = ice_column_offsets(column);
    size_t count = 0;

    for (size_t i = 0; i < rows.count; i++)
        count += offsets[ice_parquet_row(rows, i) + 1] - offsets[ice_parquet_row(rows, i)];
    return count;
}

/* Gives each item of each list or map a level of its own. */
static ice_parquet_levels open_items(const new_levels *fresh, const ice_parquet_levels *levels,
                                     const ice_column *column, const ice_parquet_node *node)
{
    const uint32_t *offsets = ice_column_offsets(column);
    size_t count = 0, items = 0;

    for (size_t i = 0, next = 0; i < levels->count; i++) {
        uint8_t definition = levels->definitions ? levels->definitions[i] : node->present;
        uint8_t repetition = levels->repetitions ? levels->repetitions[i] : 0;
        uint32_t item = 0, end = 0;
        if (definition == node->present) {
            size_t row = ice_parquet_row(levels->rows, next++);
            item = offsets[row];
            end = offsets[row + 1];
        }
        if (item == end) {
            fresh->definitions[count] = definition;
            fresh->repetitions[count++] = repetition;
        }
        for (; item < end; item++, repetition = node->children->repetition) {
            fresh->definitions[count] = node->children->slot;
            fresh->repetitions[count++] = repetition;
            fresh->rows[items++] = item;
        }
    }
    return (ice_parquet_levels){
        count, fresh->definitions, fresh->repetitions, {fresh->rows, 0, items}};
}

static ice_status shred(const shredder *job, const ice_parquet_node *node, const ice_column *column,
                        ice_parquet_levels levels, ice_error *err);

static ice_status shred_children(const shredder *job, const ice_parquet_node *node,
                                 const ice_column *column, ice_parquet_levels levels,
                                 ice_error *err)
{
    for (size_t i = 0; i < column->type->field_count; i++) {
        const ice_parquet_node *child = ice_parquet_node_stored(node, column->type, i);
        if (child)
            ICE_CHECK(shred(job, child, &column->children[i], levels, err));
    }
    return ICE_OK;
}

static ice_status shred_variants(const shredder *job, const ice_parquet_node *node,
                                 const ice_column *column, ice_parquet_levels levels,
                                 ice_error *err)
{
    ice_column parts = {0};
    ice_status rc;

    ICE_TRY(ice_column_init(&parts, &ice_parquet_variant_parts, err));
    for (size_t i = 0; i < levels.rows.count; i++) {
        ice_value variant = ice_column_get(column, ice_parquet_row(levels.rows, i));
        ICE_TRY(ice_parquet_variant_split(&parts, variant.bytes, err));
    }
    levels.rows = (ice_parquet_rows){.count = parts.length};
    ICE_TRY(shred_children(job, node, &parts, levels, err));
done:
    ice_column_clear(&parts);
    return rc;
}

static bool has_nulls(const ice_column *column, ice_parquet_rows rows)
{
    const uint8_t *valid = ice_column_valid(column);

    if (valid && !rows.list)
        return memchr(valid + rows.first, 0, rows.count) != NULL;
    for (size_t i = 0; valid && i < rows.count; i++)
        if (!valid[rows.list[i]])
            return true;
    return false;
}

/* A decimal beyond its precision, which some files hold, must not lose its high bytes. */
static bool overflows(const ice_parquet_node *leaf, const ice_column *column, ice_parquet_rows rows)
{
    if (column->type->kind != ICE_TYPE_DECIMAL)
        return false;
    const ice_column *values = column->dictionary ? &column->dictionary->entries : column;
    ice_int128 most = (ice_int128)(((ice_uint128)1 << (8 * leaf->width - 1)) - 1);
    bool beyond = false;

    for (size_t i = 0; i < rows.count; i++) {
        size_t row = ice_parquet_row(rows, i);
        size_t at = column->dictionary ? ICE_COLUMN_VALUES(uint32_t, column)[row] : row;
        ice_int128 value = ICE_COLUMN_VALUES(ice_int128, values)[at];
        beyond |= value > most || value < -most - 1;
    }
    return beyond;
}

static ice_status shred(const shredder *job, const ice_parquet_node *node, const ice_column *column,
                        ice_parquet_levels levels, ice_error *err)
{
    new_levels present = {0}, items = {0};
    bool nulls = has_nulls(column, levels.rows);
    ice_status rc;

    if (nulls && node->field->required)
        ICE_FAIL(ICE_BAD_VALUE, "column %s is required, but a row has no value for it", node->path);
    if (!node->field->required && (nulls || levels.definitions)) {
        ICE_TRY_ALLOC(allocate_levels(&present, levels.count));
        levels = drop_nulls(&present, &levels, ice_column_valid(column), node->present - 1);
    }
    if (overflows(node, column, levels.rows))
        ICE_FAIL(ICE_BAD_VALUE, "column %s has a value with too many digits for %s", node->path,
                 ice_type_name(column->type).text);
    if (!node->child_count) {
        rc = ice_parquet_leaf_write(&job->encoder->leaves[node->first_leaf], column, &levels,
                                    job->rows, job->codecs, err);
    } else if (column->type->kind == ICE_TYPE_VARIANT) {
        rc = shred_variants(job, node, column, levels, err);
    } else if (column->type->kind == ICE_TYPE_STRUCT) {
        rc = shred_children(job, node, column, levels, err);
    } else {
        ICE_TRY_ALLOC(allocate_levels(&items, levels.count + count_items(column, levels.rows)));
        rc = shred_children(job, node, column, open_items(&items, &levels, column, node), err);
    }
done:
    free(present.rows);
    free(items.rows);
    return rc;
}

static size_t leaf_count(const ice_parquet_format *format)
{
    return format->tree->leaves.count;
}

void ice_parquet_encoder_reset(ice_parquet_encoder *encoder)
{
    encoder->rows = 0;
    encoder->finished = false;
    for (size_t i = 0; i < leaf_count(encoder->format); i++)
        ice_parquet_leaf_begin(&encoder->leaves[i], encoder->format, i);
}

void ice_parquet_crew_clear(ice_parquet_crew *crew)
{
    for (size_t i = 0; i < ICE_COUNT(crew->codecs); i++)
        ice_codecs_clear(&crew->codecs[i]);
}

ice_status ice_parquet_encoder_new(ice_parquet_encoder **out, const ice_parquet_format *format,
                                   ice_error *err)
{
    *out = calloc(1, sizeof **out + leaf_count(format) * sizeof(ice_parquet_leaf_writer));
    ICE_CHECK_ALLOC(*out);
    (*out)->format = format;
    ice_parquet_encoder_reset(*out);
    return ICE_OK;
}

void ice_parquet_encoder_free(ice_parquet_encoder *encoder)
{
    for (size_t i = 0; encoder && i < leaf_count(encoder->format); i++)
        ice_parquet_leaf_release(&encoder->leaves[i]);
    free(encoder);
}

/* About the bytes of a column's values, were they flat. */
static size_t flat_bytes(const ice_column *column)
{
    const ice_column *entries = column->dictionary ? &column->dictionary->entries : NULL;
    size_t bytes =
        entries ? entries->values.len / entries->length * column->length : column->values.len;

    for (size_t i = 0; i < column->type->field_count; i++)
        bytes += flat_bytes(&column->children[i]);
    return bytes;
}

/* So few that no column overshoots the size of a page by much. */
static size_t slice_rows(const ice_parquet_format *format, const ice_batch *batch)
{
    size_t widest = 1;

    for (size_t i = 0; i < batch->type->field_count; i++)
        widest = ICE_MAX(widest, flat_bytes(&batch->children[i]) / batch->length);
    return ICE_MIN(format->page_size / 2 / widest + 1, SLICE_ROWS);
}

typedef struct encoding {
    ice_parquet_encoder *encoder;
    ice_parquet_crew *crew;
    const ice_batch *batch;
    const uint32_t *rows;
    size_t count;
    size_t slice_rows;
} encoding;

static ice_status add_column(void *context, size_t index, int worker, ice_error *err)
{
    const encoding *all = context;
    const ice_parquet_format *format = all->encoder->format;
    const ice_parquet_node *node =
        ice_parquet_node_stored(&format->tree->root, all->batch->type, index);
    shredder job = {all->encoder, 0, &all->crew->codecs[worker]};

    for (size_t first = 0; node && first < all->count; first += job.rows) {
        size_t before = (size_t)all->encoder->rows + first;
        job.rows = ICE_MIN(ICE_MIN(all->count - first, all->slice_rows),
                           format->page_rows - before % format->page_rows);
        if (before < ICE_PARQUET_FIRST_SAMPLE)
            job.rows = ICE_MIN(job.rows, ICE_PARQUET_FIRST_SAMPLE);
        ice_parquet_levels levels = {
            job.rows, .rows = {all->rows ? all->rows + first : NULL, first, job.rows}};
        ICE_CHECK(shred(&job, node, &all->batch->children[index], levels, err));
    }
    return ICE_OK;
}

ice_status ice_parquet_encoder_add(ice_parquet_encoder *encoder, const ice_batch *batch,
                                   const uint32_t *rows, size_t count, ice_parquet_crew *crew,
                                   ice_error *err)
{
    if (!count)
        return ICE_OK;
    encoding job = {encoder, crew, batch, rows, count, slice_rows(encoder->format, batch)};
    ICE_CHECK(ice_parallel_help(crew->runtime, batch->type->field_count,
                                count * leaf_count(encoder->format), add_column, &job, err));
    encoder->rows += (int64_t)count;
    return ICE_OK;
}

static ice_status finish_leaf(void *context, size_t index, int worker, ice_error *err)
{
    const encoding *job = context;
    return ice_parquet_leaf_finish(&job->encoder->leaves[index], &job->crew->codecs[worker], err);
}

ice_status ice_parquet_encoder_finish(ice_parquet_encoder *encoder, ice_parquet_crew *crew,
                                      ice_error *err)
{
    size_t leaves = leaf_count(encoder->format);

    if (encoder->finished || !encoder->rows)
        return ICE_OK;
    encoder->finished = true;
    ice_status rc = ice_parallel_help(crew->runtime, leaves, (size_t)encoder->rows * leaves,
                                      finish_leaf, &(encoding){encoder, .crew = crew}, err);
    /* No budget counts the helpers' state, and they may never come back. */
    for (size_t helper = 1; helper < ICE_COUNT(crew->codecs); helper++)
        ice_codecs_clear(&crew->codecs[helper]);
    return rc;
}

int64_t ice_parquet_encoder_rows(const ice_parquet_encoder *encoder)
{
    return encoder->rows;
}

int64_t ice_parquet_encoder_size(const ice_parquet_encoder *encoder)
{
    int64_t size = 0;

    for (size_t i = 0; i < leaf_count(encoder->format); i++)
        size += ice_parquet_leaf_size(&encoder->leaves[i]);
    return size;
}

size_t ice_parquet_encoder_memory(const ice_parquet_encoder *encoder)
{
    size_t memory = sizeof *encoder;

    for (size_t i = 0; i < leaf_count(encoder->format); i++)
        memory += ice_parquet_leaf_memory(&encoder->leaves[i]);
    return memory;
}
