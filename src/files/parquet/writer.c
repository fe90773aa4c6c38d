/* Row groups into a file, with its footer and its Iceberg metrics. */
#include <math.h>

#include "files/parquet/leaf_writer.h"

#define MAX_CHUNKS 50000 /* each takes a reader of the footer about 2 KB */
#define GATHERED_BYTES ((size_t)64 << 10)

/* A leaf's metrics over the row groups so far. Counts become ICE_NONE once one is unknown. */
typedef struct totals {
    int64_t size;
    int64_t value_count;
    int64_t null_count;
    int64_t nan_count;
    ice_parquet_bounds bounds;
    bool unbounded; /* a joined file had values but no bounds */
} totals;

struct ice_parquet_writer {
    const ice_parquet_format *format;
    ice_output *output;
    ice_arena arena; /* for the row group in hand */
    ice_thrift_builder builder;
    ice_arena kept; /* for the finished ones */
    ice_thrift *groups;
    ICE_VEC(int64_t) offsets;
    ice_buf gathered; /* small chunks, to be written together */
    int64_t rows;
    totals leaves[];
};

static size_t leaf_count(const ice_parquet_writer *writer)
{
    return writer->format->tree->leaves.count;
}

ice_status ice_parquet_writer_new(ice_parquet_writer **out, const ice_parquet_format *format,
                                  ice_output *output, ice_error *err)
{
    ice_parquet_writer *writer =
        calloc(1, sizeof *writer + format->tree->leaves.count * sizeof(totals));
    ice_status rc;

    *out = NULL;
    ICE_CHECK_ALLOC(writer);
    writer->format = format;
    writer->output = output;
    writer->builder.arena = &writer->arena;
    writer->groups =
        ice_thrift_new_list(&(ice_thrift_builder){&writer->kept, false}, ICE_THRIFT_STRUCT);
    ICE_TRY_ALLOC(writer->groups);
    ICE_TRY(ice_output_write(output, PQ_MAGIC, PQ_MAGIC_SIZE, err));
    *out = writer;
    writer = NULL;
done:
    ice_parquet_writer_free(writer);
    return rc;
}

void ice_parquet_writer_free(ice_parquet_writer *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; i < leaf_count(writer); i++)
        ice_parquet_bounds_clear(&writer->leaves[i].bounds);
    ice_buf_clear(&writer->gathered);
    ICE_VEC_CLEAR(&writer->offsets);
    ice_arena_clear(&writer->kept);
    ice_arena_clear(&writer->arena);
    free(writer);
}

static ice_thrift *begin_group(ice_parquet_writer *writer, int64_t rows)
{
    ice_thrift_builder *b = &writer->builder;
    ice_thrift *group = ice_thrift_new_struct(b);

    ice_thrift_set(b, group, PQ_GROUP_CHUNKS, ice_thrift_new_list(b, ICE_THRIFT_STRUCT));
    ice_thrift_set_i64(b, group, PQ_GROUP_ROWS, rows);
    ice_thrift_set_i64(b, group, PQ_GROUP_OFFSET, ice_output_size(writer->output));
    writer->rows += rows;
    return group;
}

static void add_chunk(ice_parquet_writer *writer, ice_thrift *group, size_t leaf,
                      ice_thrift *column)
{
    const ice_parquet_format *format = writer->format;
    ice_thrift_builder *b = &writer->builder;
    ice_thrift *chunk = ice_thrift_new_struct(b);

    ice_parquet_set_path(b, column, format->tree, format->elements, format->leaves[leaf].leaf);
    ice_thrift_set_i64(b, chunk, PQ_CHUNK_OFFSET, 0);
    ice_thrift_set(b, chunk, PQ_CHUNK_COLUMN, column);
    ice_thrift_push(b, ice_thrift_get(group, PQ_GROUP_CHUNKS), chunk);
    writer->leaves[leaf].size += ice_thrift_int(column, PQ_COLUMN_SIZE, 0);
    writer->leaves[leaf].value_count += ice_thrift_int(column, PQ_COLUMN_VALUES, 0);
}

static ice_status end_group(ice_parquet_writer *writer, ice_thrift *group, ice_error *err)
{
    const ice_thrift *chunks = ice_thrift_get(group, PQ_GROUP_CHUNKS);
    int64_t expanded_size = 0;

    for (size_t i = 0; i < ice_thrift_count(chunks); i++)
        expanded_size += ice_thrift_int(ice_thrift_get(ice_thrift_at(chunks, i), PQ_CHUNK_COLUMN),
                                        PQ_COLUMN_EXPANDED_SIZE, 0);
    ice_thrift_set_i64(&writer->builder, group, PQ_GROUP_EXPANDED_SIZE, expanded_size);
    ice_thrift_set_i64(&writer->builder, group, PQ_GROUP_SIZE,
                       ice_output_size(writer->output) - ice_thrift_int(group, PQ_GROUP_OFFSET, 0));
    ICE_CHECK_ALLOC(!writer->builder.failed);
    return ICE_OK;
}

/* Keeps the group for the footer, small, since many files of many columns may be open. */
static ice_status keep_group(ice_parquet_writer *writer, const ice_thrift *group, ice_error *err)
{
    ice_thrift_builder keeper = {&writer->kept, false};

    ICE_CHECK_ALLOC(!writer->builder.failed);
    ice_thrift_push(&keeper, writer->groups, ice_thrift_pack(&keeper, group));
    ICE_CHECK_ALLOC(!keeper.failed &&
                    ICE_VEC_PUSH(&writer->offsets, ice_thrift_int(group, PQ_GROUP_OFFSET, 0)));
    ice_arena_clear(&writer->arena);
    return ICE_OK;
}

bool ice_parquet_writer_is_full(const ice_parquet_writer *writer)
{
    return writer->offsets.count * leaf_count(writer) >= MAX_CHUNKS;
}

static void count_pages(ice_thrift_builder *b, ice_thrift *counts, enum pq_page_type type,
                        enum pq_encoding encoding, int32_t pages)
{
    if (!pages)
        return;
    ice_thrift *count = ice_thrift_push(b, counts, ice_thrift_new_struct(b));
    ice_thrift_set_i32(b, count, PQ_COUNT_PAGE_TYPE, type);
    ice_thrift_set_i32(b, count, PQ_COUNT_ENCODING, encoding);
    ice_thrift_set_i32(b, count, PQ_COUNT_PAGES, pages);
}

/* Readers filter by the dictionary alone where these say that no page is plain. */
static void describe_encodings(ice_thrift_builder *b, ice_thrift *column,
                               const ice_parquet_leaf_writer *chunk)
{
    ice_thrift *encodings = ice_thrift_new_list(b, ICE_THRIFT_I32);
    ice_thrift *counts = ice_thrift_new_list(b, ICE_THRIFT_STRUCT);

    ice_thrift_push(b, encodings, ice_thrift_new_int(b, ICE_THRIFT_I32, PQ_RLE));
    if (chunk->indexed_pages)
        ice_thrift_push(b, encodings, ice_thrift_new_int(b, ICE_THRIFT_I32, PQ_PLAIN_DICTIONARY));
    if (chunk->plain_pages)
        ice_thrift_push(b, encodings, ice_thrift_new_int(b, ICE_THRIFT_I32, PQ_PLAIN));
    count_pages(b, counts, PQ_DICTIONARY_PAGE, PQ_PLAIN_DICTIONARY, chunk->indexed_pages > 0);
    count_pages(b, counts, PQ_DATA_PAGE, PQ_PLAIN_DICTIONARY, chunk->indexed_pages);
    count_pages(b, counts, PQ_DATA_PAGE, PQ_PLAIN, chunk->plain_pages);
    ice_thrift_set(b, column, PQ_COLUMN_ENCODINGS, encodings);
    ice_thrift_set(b, column, PQ_COLUMN_PAGE_COUNTS, counts);
}

static ice_thrift *describe_chunk(ice_thrift_builder *b, const ice_parquet_leaf_writer *chunk,
                                  int64_t offset)
{
    const ice_parquet_node *leaf = chunk->settings->leaf;
    int64_t dictionary_size = (int64_t)chunk->dictionary_page.len;
    ice_thrift *column = ice_thrift_new_struct(b);

    ice_thrift_set_i32(b, column, PQ_COLUMN_TYPE, leaf->physical);
    ice_thrift_set_i32(b, column, PQ_COLUMN_CODEC, chunk->format->stored_codec);
    ice_thrift_set_i64(b, column, PQ_COLUMN_VALUES, chunk->level_count);
    ice_thrift_set_i64(b, column, PQ_COLUMN_EXPANDED_SIZE, chunk->expanded_size);
    ice_thrift_set_i64(b, column, PQ_COLUMN_SIZE, dictionary_size + (int64_t)chunk->pages.len);
    ice_thrift_set_i64(b, column, PQ_COLUMN_DATA_OFFSET, offset + dictionary_size);
    if (dictionary_size)
        ice_thrift_set_i64(b, column, PQ_COLUMN_DICTIONARY_OFFSET, offset);
    describe_encodings(b, column, chunk);
    if (!chunk->settings->statistics)
        return column;
    ice_thrift *statistics = ice_thrift_set_struct(b, column, PQ_COLUMN_STATISTICS);
    ice_thrift_set_i64(b, statistics, PQ_STATISTICS_NULLS, chunk->null_count);
    /* A footer cannot count NaNs, so readers would skip them by bounds that leave them out. */
    if (!chunk->nan_count)
        ice_parquet_bounds_describe(b, statistics, &chunk->bounds, leaf);
    return column;
}

static void add_count(int64_t *total, int64_t count)
{
    *total = *total == ICE_NONE || count < 0 ? ICE_NONE : *total + count;
}

static ice_status write_gathered(ice_parquet_writer *writer, ice_error *err)
{
    size_t len = writer->gathered.len;

    writer->gathered.len = 0;
    ICE_CHECK(ice_buf_check(&writer->gathered, err));
    return ice_output_write(writer->output, writer->gathered.data, len, err);
}

static ice_status write_pages(ice_parquet_writer *writer, const ice_buf *pages, ice_error *err)
{
    if (writer->gathered.len + pages->len > GATHERED_BYTES)
        ICE_CHECK(write_gathered(writer, err));
    if (pages->len > GATHERED_BYTES)
        return ice_output_write(writer->output, pages->data, pages->len, err);
    ice_buf_append(&writer->gathered, pages->data, pages->len);
    return ICE_OK;
}

static ice_status append_chunk(ice_parquet_writer *writer, ice_thrift *group, size_t leaf,
                               const ice_parquet_leaf_writer *chunk, ice_error *err)
{
    totals *total = &writer->leaves[leaf];

    add_chunk(writer, group, leaf,
              describe_chunk(&writer->builder, chunk,
                             ice_output_size(writer->output) + (int64_t)writer->gathered.len));
    add_count(&total->null_count, chunk->null_count);
    add_count(&total->nan_count, chunk->nan_count);
    if (chunk->bounds.known)
        ICE_CHECK_ALLOC(ice_parquet_bounds_widen(&total->bounds, chunk->settings->leaf->field->type,
                                                 &chunk->bounds.lower, &chunk->bounds.upper));
    ICE_CHECK(write_pages(writer, &chunk->dictionary_page, err));
    return write_pages(writer, &chunk->pages, err);
}

static ice_status append_bloom(ice_parquet_writer *writer, const ice_thrift *group, size_t leaf,
                               const ice_buf *bloom, ice_error *err)
{
    const ice_thrift *chunk = ice_thrift_at(ice_thrift_get(group, PQ_GROUP_CHUNKS), leaf);
    ice_thrift *column = ice_thrift_get(chunk, PQ_CHUNK_COLUMN);

    if (!bloom->len)
        return ICE_OK;
    ice_thrift_set_i64(&writer->builder, column, PQ_COLUMN_BLOOM_OFFSET,
                       ice_output_size(writer->output));
    ice_thrift_set_i32(&writer->builder, column, PQ_COLUMN_BLOOM_SIZE, (int32_t)bloom->len);
    return ice_output_write(writer->output, bloom->data, bloom->len, err);
}

ice_status ice_parquet_writer_append(ice_parquet_writer *writer, ice_parquet_encoder *encoder,
                                     ice_parquet_crew *crew, ice_error *err)
{
    if (!encoder->rows)
        return ICE_OK;
    ICE_CHECK(ice_parquet_encoder_finish(encoder, crew, err));
    ice_thrift *group = begin_group(writer, encoder->rows);
    for (size_t i = 0; i < leaf_count(writer); i++)
        ICE_CHECK(append_chunk(writer, group, i, &encoder->leaves[i], err));
    ICE_CHECK(write_gathered(writer, err));
    ICE_CHECK(end_group(writer, group, err));
    for (size_t i = 0; i < leaf_count(writer); i++)
        ICE_CHECK(append_bloom(writer, group, i, &encoder->leaves[i].bloom, err));
    ice_parquet_encoder_reset(encoder);
    return keep_group(writer, group, err);
}

/* A copy of a chunk's metadata for its pages at `offset`, without what lies outside them. */
static ice_thrift *move_chunk(ice_thrift_builder *b, const ice_parquet_chunk *chunk, int64_t offset,
                              bool ordered)
{
    ice_thrift *column = ice_thrift_copy(b, chunk->column);
    ice_thrift *statistics = ice_thrift_get(column, PQ_COLUMN_STATISTICS);
    int64_t data = ice_thrift_int(column, PQ_COLUMN_DATA_OFFSET, 0) - chunk->offset;

    ice_thrift_set_i64(b, column, PQ_COLUMN_DATA_OFFSET, offset + ICE_MAX(data, 0));
    ice_thrift_remove(column, PQ_COLUMN_DICTIONARY_OFFSET);
    if (data > 0)
        ice_thrift_set_i64(b, column, PQ_COLUMN_DICTIONARY_OFFSET, offset);
    ice_thrift_remove(column, PQ_COLUMN_INDEX_OFFSET);
    ice_thrift_remove(column, PQ_COLUMN_BLOOM_OFFSET);
    ice_thrift_remove(column, PQ_COLUMN_BLOOM_SIZE);
    /* Readers judge these by who wrote the file, which the new footer no longer says. */
    ice_thrift_remove(statistics, PQ_STATISTICS_SIGNED_MAX);
    ice_thrift_remove(statistics, PQ_STATISTICS_SIGNED_MIN);
    if (!ordered) {
        ice_thrift_remove(statistics, PQ_STATISTICS_MAX);
        ice_thrift_remove(statistics, PQ_STATISTICS_MIN);
    }
    return column;
}

static ice_status join_group(ice_parquet_writer *writer, const ice_parquet_file *file,
                             const ice_parquet_group *from, ice_error *err)
{
    bool ordered = ice_thrift_get(file->metadata, PQ_FILE_COLUMN_ORDERS) != NULL;
    ice_thrift *group = begin_group(writer, from->row_count);
    int64_t offset = ice_output_size(writer->output), pending = 0;

    for (size_t i = 0; i < leaf_count(writer); i++) {
        const ice_parquet_chunk *chunk = &from->chunks[i];
        int64_t end = chunk->offset + chunk->size;
        add_chunk(writer, group, i, move_chunk(&writer->builder, chunk, offset, ordered));
        offset += chunk->size;
        pending += chunk->size;
        if (i + 1 == leaf_count(writer) || chunk[1].offset != end) {
            ICE_CHECK(ice_output_copy(writer->output, file->input, end - pending, pending, err));
            pending = 0;
        }
    }
    ICE_CHECK(end_group(writer, group, err));
    return keep_group(writer, group, err);
}

static ice_status join_metrics(totals *total, const ice_field *field, const ice_data_file *file,
                               ice_error *err)
{
    const ice_column_metrics *found = ice_data_file_metrics(file, field->id);
    ice_column_metrics metrics = found ? *found : ice_column_metrics_blank(field->id);
    int64_t nans = ice_type_is_floating(field->type) ? metrics.nan_count : 0;
    ice_value lower, upper;

    add_count(&total->null_count, metrics.null_count);
    add_count(&total->nan_count, nans);
    if (metrics.null_count >= 0 && metrics.null_count + ICE_MAX(nans, 0) == file->record_count)
        return ICE_OK;
    if (!ice_value_decode(&lower, field->type, metrics.lower) ||
        !ice_value_decode(&upper, field->type, metrics.upper) ||
        (ice_type_is_floating(field->type) && isunordered(lower.real, upper.real)) ||
        (field->type->kind == ICE_TYPE_UUID && (lower.bytes.len != 16 || upper.bytes.len != 16)))
        total->unbounded = true;
    else
        ICE_CHECK_ALLOC(ice_parquet_bounds_widen(&total->bounds, field->type, &lower, &upper));
    return ICE_OK;
}

ice_status ice_parquet_writer_join(ice_parquet_writer *writer, const ice_parquet_file *file,
                                   const ice_data_file *recorded, ice_error *err)
{
    for (size_t i = 0; i < file->group_count; i++)
        if (file->groups[i].row_count)
            ICE_CHECK(join_group(writer, file, &file->groups[i], err));
    for (size_t i = 0; i < leaf_count(writer) && file->row_count; i++)
        ICE_CHECK(
            join_metrics(&writer->leaves[i], writer->format->leaves[i].leaf->field, recorded, err));
    return ICE_OK;
}

static ice_status write_footer(ice_parquet_writer *writer, ice_error *err)
{
    ice_thrift_builder *b = &writer->builder;
    ice_thrift *metadata = ice_thrift_new_struct(b);
    ice_thrift *orders = ice_thrift_new_list(b, ICE_THRIFT_STRUCT);
    ice_thrift elements = *writer->format->elements; /* a field's id is set in the value itself */

    for (size_t i = 0; i < leaf_count(writer); i++)
        ice_thrift_set_struct(b, ice_thrift_push(b, orders, ice_thrift_new_struct(b)),
                              PQ_ORDER_BY_TYPE);
    ice_thrift_set_i32(b, metadata, PQ_FILE_VERSION, 1);
    ice_thrift_set(b, metadata, PQ_FILE_SCHEMA, &elements);
    ice_thrift_set_i64(b, metadata, PQ_FILE_ROWS, writer->rows);
    ice_thrift_set(b, metadata, PQ_FILE_GROUPS, writer->groups);
    ice_thrift_set_string(b, metadata, PQ_FILE_CREATED_BY, "icetow version " ICE_VERSION);
    ice_thrift_set(b, metadata, PQ_FILE_COLUMN_ORDERS, orders);
    ICE_CHECK_ALLOC(!b->failed);
    return ice_parquet_write_footer(writer->output, metadata, err);
}

static ice_status keep_bound(ice_slice *out, ice_arena *arena, const totals *total,
                             const ice_parquet_leaf_format *settings, bool upper, ice_error *err)
{
    ice_buf bytes = {0};
    bool exists = ice_parquet_bounds_encode(&bytes, &total->bounds, settings->leaf->field->type,
                                            settings->bound_length, upper);

    if (exists)
        *out = (ice_slice){(const uint8_t *)ice_arena_text(arena, &bytes), bytes.len};
    bool failed = bytes.failed || (exists && !out->data);
    ice_buf_clear(&bytes);
    ICE_CHECK_ALLOC(!failed);
    return ICE_OK;
}

static ice_status leaf_metrics(ice_column_metrics *out, ice_arena *arena, const totals *total,
                               const ice_parquet_leaf_format *settings, ice_error *err)
{
    const ice_field *field = settings->leaf->field;

    *out = ice_column_metrics_blank(field->id);
    out->size = total->size;
    if (settings->leaf->repetition)
        return ICE_OK;
    out->value_count = total->value_count;
    out->null_count = total->null_count;
    if (ice_type_is_floating(field->type))
        out->nan_count = total->nan_count;
    if (!settings->bound_length || total->unbounded)
        return ICE_OK;
    ICE_CHECK(keep_bound(&out->lower, arena, total, settings, false, err));
    return keep_bound(&out->upper, arena, total, settings, true, err);
}

ice_status ice_parquet_writer_finish(ice_data_file *out, ice_arena *arena,
                                     ice_parquet_writer *writer, ice_error *err)
{
    size_t group_count = ice_thrift_count(writer->groups);

    ICE_CHECK(write_footer(writer, err));
    if (!out)
        return ICE_OK;
    int64_t *offsets = ICE_ARENA_NEW(arena, int64_t, group_count);
    out->metrics = ICE_ARENA_NEW(arena, ice_column_metrics, leaf_count(writer));
    ICE_CHECK_ALLOC(offsets && out->metrics);
    for (size_t i = 0; i < group_count; i++)
        offsets[i] = writer->offsets.items[i];
    out->split_offsets = offsets;
    out->split_count = group_count;
    out->record_count = writer->rows;
    out->file_size = ice_output_size(writer->output);
    out->metric_count = 0;
    for (size_t i = 0; i < leaf_count(writer); i++)
        if (writer->format->leaves[i].counts)
            ICE_CHECK(leaf_metrics(&out->metrics[out->metric_count++], arena, &writer->leaves[i],
                                   &writer->format->leaves[i], err));
    return ICE_OK;
}
