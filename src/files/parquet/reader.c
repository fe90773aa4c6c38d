/* Matches a projection to a file's columns, and puts their leaves together as batches. */
#include "files/parquet/reader.h"

#include "files/parquet/leaf_reader.h"
#include "files/parquet/variant.h"

/* Batches of long rows are cut to fit the processor's cache, but those of many columns less so. */
#define LEAST_BATCH_BYTES ((size_t)1 << 20)
#define MOST_BATCH_BYTES ((size_t)8 << 20)
#define BATCH_BYTES_PER_COLUMN ((size_t)64 << 10)

/* Where one field of the projection comes from. */
typedef struct source {
    const ice_parquet_node *node; /* NULL if the file lacks it */
    ice_value constant;           /* its value then */
    ice_dictionary *dictionary;   /* of that constant, from the first batch on */
    struct source *children;
    ice_parquet_leaf_reader *leaf; /* its own, or that of the first leaf below it */
    bool levels_only;              /* no field below it is in the file, so it reads `leaf` itself */
} source;

struct ice_parquet_reader {
    const ice_parquet_file *file;
    ice_parquet_projection projection;
    int64_t position;
    int64_t next_row;
    int64_t end_row;
    size_t batch_rows;
    source root;
    ICE_VEC(source *) constants;
    ICE_VEC(ice_parquet_leaf_reader *) leaves; /* the first `leaves_used` are in use */
    size_t leaves_used;
    ice_buf chunks; /* the small ones, read at once */
    ice_parquet_scratch scratches[ICE_MOST_HELPED];
    ice_arena arena;
};

ice_status ice_parquet_reader_new(ice_parquet_reader **out, ice_error *err)
{
    *out = calloc(1, sizeof **out);
    ICE_CHECK_ALLOC(*out);
    return ICE_OK;
}

static void clear_scratch(ice_parquet_scratch *scratch)
{
    ice_codecs_clear(&scratch->codecs);
    ice_arena_clear(&scratch->headers);
    ice_buf_clear(&scratch->expanded);
}

static void forget_group(ice_parquet_reader *reader)
{
    for (size_t helper = 1; helper < ICE_COUNT(reader->scratches); helper++)
        clear_scratch(&reader->scratches[helper]);
    for (size_t i = 0; i < reader->constants.count; i++)
        ice_dictionary_release(reader->constants.items[i]->dictionary);
    reader->constants.count = reader->leaves_used = 0;
    reader->next_row = reader->end_row = 0;
    ice_arena_reset(&reader->arena);
}

void ice_parquet_reader_free(ice_parquet_reader *reader)
{
    if (!reader)
        return;
    forget_group(reader);
    for (size_t i = 0; i < reader->leaves.count; i++) {
        ice_parquet_leaf_clear(reader->leaves.items[i]);
        free(reader->leaves.items[i]);
    }
    ICE_VEC_CLEAR(&reader->leaves);
    ICE_VEC_CLEAR(&reader->constants);
    ice_buf_clear(&reader->chunks);
    clear_scratch(reader->scratches);
    ice_arena_clear(&reader->arena);
    free(reader);
}

static ice_status blamed(ice_status rc, const ice_parquet_reader *reader,
                         const ice_parquet_node *node, ice_error *err)
{
    if (rc != ICE_OK)
        ice_parquet_blame(err, reader->file, node);
    return rc;
}

static ice_status use_leaf(source *from, ice_parquet_reader *reader, size_t leaf, ice_error *err)
{
    if (reader->leaves_used == reader->leaves.count) {
        ice_parquet_leaf_reader *fresh = calloc(1, sizeof *fresh);
        if (!fresh || !ICE_VEC_PUSH(&reader->leaves, fresh)) {
            free(fresh);
            return ice_error_no_memory(err);
        }
    }
    from->leaf = reader->leaves.items[reader->leaves_used++];
    ice_parquet_leaf_start(from->leaf, reader->file->tree->leaves.items[leaf]);
    return ICE_OK;
}

static const ice_parquet_constant *find_constant(const ice_parquet_reader *reader, int32_t id)
{
    for (size_t i = 0; i < reader->projection.constant_count; i++)
        if (reader->projection.constants[i].id == id)
            return &reader->projection.constants[i];
    return NULL;
}

static ice_status resolve(source *from, ice_parquet_reader *reader, const ice_field *field,
                          const ice_parquet_node *node, ice_error *err);

static bool has_constants(const ice_parquet_reader *reader, const ice_type *type)
{
    for (size_t i = 0; type->kind == ICE_TYPE_STRUCT && i < type->field_count; i++) {
        const ice_parquet_constant *constant = find_constant(reader, type->fields[i].id);
        if ((constant && constant->always && !constant->value.is_null) ||
            has_constants(reader, type->fields[i].type))
            return true;
    }
    return false;
}

/* Only a struct's fields go by id: old lists have none for their elements. */
static const ice_parquet_node *find_child(const ice_parquet_node *node, const ice_type *type,
                                          size_t index)
{
    if (!node)
        return NULL;
    if (type->kind == ICE_TYPE_STRUCT && type != &ice_parquet_variant_parts)
        return ice_parquet_node_child(node, type->fields[index].id, index);
    bool swapped =
        type->kind == ICE_TYPE_STRUCT && strcmp(node->children->field->name, "value") == 0;
    return &node->children[swapped ? 1 - index : index];
}

static ice_status resolve_children(source *from, ice_parquet_reader *reader, const ice_type *type,
                                   ice_error *err)
{
    from->children = ICE_ARENA_NEW(&reader->arena, source, type->field_count);
    ICE_CHECK_ALLOC(from->children);
    for (size_t i = 0; i < type->field_count; i++) {
        ICE_CHECK(resolve(&from->children[i], reader, &type->fields[i],
                          find_child(from->node, type, i), err));
        if (!from->leaf)
            from->leaf = from->children[i].leaf;
    }
    from->levels_only = !from->leaf && from->node && from != &reader->root;
    return from->levels_only ? use_leaf(from, reader, from->node->first_leaf, err) : ICE_OK;
}

static ice_status resolve_missing(source *from, ice_parquet_reader *reader, const ice_field *field,
                                  const ice_parquet_constant *constant, ice_error *err)
{
    if (has_constants(reader, field->type))
        return resolve_children(from, reader, field->type, err);
    from->constant =
        constant && !ice_type_is_nested(field->type) ? constant->value : ICE_NULL_VALUE;
    if (field->required && !constant)
        return ice_error_set(err, ICE_CORRUPT, "%s: it lacks the required column %s (field id %d)",
                             ice_input_uri(reader->file->input), field->name, field->id);
    ICE_CHECK_ALLOC(ICE_VEC_PUSH(&reader->constants, from));
    return ICE_OK;
}

static bool is_whole_variant(const ice_parquet_node *node)
{
    if (node->child_count != 2)
        return false;
    const char *first = node->children[0].field->name, *second = node->children[1].field->name;
    return (strcmp(first, "metadata") == 0 && strcmp(second, "value") == 0) ||
           (strcmp(first, "value") == 0 && strcmp(second, "metadata") == 0);
}

static ice_status check_type(const ice_parquet_node *node, const ice_type *type, ice_error *err)
{
    const ice_type *stored = node->field->type;

    if (node->unsupported)
        return ice_error_set(err, ICE_UNSUPPORTED, "%s", node->unsupported);
    if (type->kind == ICE_TYPE_VARIANT && node->child_count)
        return is_whole_variant(node)
                   ? ICE_OK
                   : ice_error_set(err, ICE_UNSUPPORTED, "shredded variants are not supported");
    if (node->child_count ? stored->kind == type->kind : ice_parquet_reads_as(node, type))
        return ICE_OK;
    return ice_error_set(err, ICE_CORRUPT, "it is stored as %s, which cannot be read as %s",
                         ice_type_name(stored).text, ice_type_name(type).text);
}

static ice_status resolve(source *from, ice_parquet_reader *reader, const ice_field *field,
                          const ice_parquet_node *node, ice_error *err)
{
    const ice_parquet_constant *constant = find_constant(reader, field->id);
    const ice_type *type = field->type;

    if (!node || !node->leaf_count || (constant && constant->always) ||
        node->field->type->kind == ICE_TYPE_UNKNOWN || type->kind == ICE_TYPE_UNKNOWN)
        return resolve_missing(from, reader, field, constant, err);
    from->node = node;
    ICE_CHECK(blamed(check_type(node, type, err), reader, node, err));
    if (type->kind == ICE_TYPE_VARIANT)
        return resolve_children(from, reader, &ice_parquet_variant_parts, err);
    if (ice_type_is_nested(type))
        return resolve_children(from, reader, type, err);
    return use_leaf(from, reader, node->first_leaf, err);
}

/* A chunk to read, and where in the reader's `chunks` it goes if it is small. */
typedef struct fetch {
    ice_parquet_leaf_reader *leaf;
    const ice_parquet_chunk *chunk;
    bool small;
    bool starts_read;
    size_t place;
} fetch;

static int compare_fetches(const void *a, const void *b)
{
    int64_t first = ((const fetch *)a)->chunk->offset, second = ((const fetch *)b)->chunk->offset;
    return (first > second) - (first < second);
}

/* Places small chunks, with the short gaps between them, and returns the bytes that they need. */
static size_t place_chunks(fetch *fetches, size_t count, const ice_parquet_file *file,
                           size_t read_size)
{
    int64_t end = 0;
    size_t total = 0;

    qsort(fetches, count, sizeof *fetches, compare_fetches);
    for (size_t i = 0; i < count; i++) {
        const ice_parquet_chunk *chunk = fetches[i].chunk;
        int64_t gap = chunk->offset - end;
        if ((size_t)chunk->size > read_size || ice_parquet_cached(file, chunk->offset))
            continue;
        fetches[i].small = true;
        fetches[i].starts_read = !total || gap < 0 || (size_t)gap > read_size / 8;
        fetches[i].place = total + (fetches[i].starts_read ? 0 : (size_t)gap);
        total = fetches[i].place + (size_t)chunk->size;
        end = chunk->offset + chunk->size;
    }
    return total;
}

static ice_status start_chunks(ice_parquet_reader *reader, const ice_parquet_group *group,
                               ice_error *err)
{
    const ice_parquet_file *file = reader->file;
    size_t count = reader->leaves_used, read_size = ice_parquet_read_size(file, count);
    fetch *fetches = ICE_ARENA_NEW(&reader->arena, fetch, count);

    ICE_CHECK_ALLOC(fetches);
    for (size_t i = 0; i < count; i++) {
        fetches[i].leaf = reader->leaves.items[i];
        fetches[i].chunk = &group->chunks[fetches[i].leaf->leaf->first_leaf];
    }
    size_t end = place_chunks(fetches, count, file, read_size);
    uint8_t *bytes = ice_buf_reserve(&reader->chunks, end);
    ICE_CHECK_ALLOC(bytes);
    for (size_t i = count; i-- > 0;) {
        const fetch *next = &fetches[i];
        if (next->starts_read) {
            ICE_CHECK(ice_input_read(bytes + next->place, file->input, next->chunk->offset,
                                     end - next->place, err));
            end = next->place;
        }
        ice_status rc =
            ice_parquet_pages_start(&next->leaf->pages, file, next->chunk,
                                    next->small ? bytes + next->place : NULL, read_size, err);
        ICE_CHECK(blamed(rc, reader, next->leaf->leaf, err));
    }
    return ICE_OK;
}

static size_t choose_batch_rows(const ice_parquet_reader *reader, const ice_parquet_group *group)
{
    double bytes = 1;

    for (size_t i = 0; i < reader->leaves_used; i++) {
        const ice_parquet_node *leaf = reader->leaves.items[i]->leaf;
        const ice_parquet_chunk *chunk = &group->chunks[leaf->first_leaf];
        bytes += ICE_MAX((double)chunk->expanded_size,
                         (double)chunk->value_count * (double)ICE_MAX(leaf->width, 4));
    }
    size_t room = ICE_MAX(LEAST_BATCH_BYTES,
                          ICE_MIN(reader->leaves_used * BATCH_BYTES_PER_COLUMN, MOST_BATCH_BYTES));
    double rows = (double)room * (double)group->row_count / bytes;
    return rows >= ICE_BATCH_ROWS ? ICE_BATCH_ROWS : (size_t)rows + 1;
}

ice_status ice_parquet_reader_start(ice_parquet_reader *reader, const ice_parquet_file *file,
                                    size_t group, const ice_parquet_projection *projection,
                                    ice_error *err)
{
    const ice_parquet_group *chosen = &file->groups[group];

    forget_group(reader);
    reader->file = file;
    reader->projection = *projection;
    reader->root = (source){.node = &file->tree->root};
    ICE_CHECK(resolve_children(&reader->root, reader, projection->schema, err));
    ICE_CHECK(start_chunks(reader, chosen, err));
    reader->batch_rows = choose_batch_rows(reader, chosen);
    reader->position = reader->next_row = chosen->first_row;
    reader->end_row = chosen->first_row + chosen->row_count;
    return ICE_OK;
}

static ice_status fill_missing(ice_column *column, source *from, const uint8_t *valid, size_t count,
                               ice_error *err)
{
    if (from->children || from->dictionary) {
        ICE_CHECK(ice_column_prepare(column, count, from->dictionary, err));
        memset(column->values.data, 0, column->values.len);
    } else {
        ICE_CHECK(ice_column_set_constant(column, &from->constant, count, err));
        if (!column->dictionary)
            return ICE_OK;
        from->dictionary = ice_dictionary_retain(column->dictionary);
    }
    if (valid) {
        memcpy(column->valid.data, valid, count);
        ice_column_count_nulls(column);
    }
    for (size_t i = 0; from->children && i < column->type->field_count; i++)
        ICE_CHECK(fill_missing(&column->children[i], &from->children[i], valid, count, err));
    return ICE_OK;
}

/* One thread's part in reading the rows from `position` to `next_row`. */
typedef struct reading {
    const ice_parquet_reader *reader;
    ice_parquet_scratch *scratch;
} reading;

static ice_status read_leaf(ice_column *column, reading job, ice_parquet_leaf_reader *leaf,
                            ice_error *err)
{
    const ice_parquet_reader *reader = job.reader;
    size_t rows = (size_t)(reader->next_row - reader->position);
    ice_status rc = ice_parquet_leaf_read(column, leaf, rows, job.scratch, err);

    if (rc == ICE_OK && reader->next_row == reader->end_row && ice_parquet_leaf_has_more(leaf))
        rc = ice_parquet_damaged(err, "the column has too many rows");
    return blamed(rc, reader, leaf->leaf, err);
}

static ice_status read_field(ice_column *column, reading job, source *from, ice_error *err);

/* Leaves under one group must agree on its shape, as a null struct's fields are null. */
static bool fits_parent(const ice_column *child, const uint8_t *valid, size_t count)
{
    uint8_t stray = 0;

    if (child->length != count)
        return false;
    if (valid && !child->null_count)
        return false;
    for (size_t row = 0; valid && row < count; row++)
        stray |= child->valid.data[row] > valid[row];
    return !stray;
}

/* Once a group has its shape, adds the fields that the file lacks and checks the others. */
static ice_status complete_group(ice_column *column, const ice_parquet_reader *reader, source *from,
                                 ice_error *err)
{
    bool is_struct = column->type->kind == ICE_TYPE_STRUCT;
    size_t count = is_struct ? column->length : ice_column_offsets(column)[column->length];
    const uint8_t *valid = is_struct ? ice_column_valid(column) : NULL;
    for (size_t i = 0; i < column->type->field_count; i++) {
        source *child = &from->children[i];
        if (!child->node)
            ICE_CHECK(fill_missing(&column->children[i], child, valid, count, err));
        else if (!fits_parent(&column->children[i], valid, count))
            return blamed(ice_parquet_damaged(err, "its levels differ from its neighbours'"),
                          reader, child->node, err);
    }
    return ICE_OK;
}

static ice_status read_group(ice_column *column, reading job, source *from, ice_error *err)
{
    for (size_t i = 0; i < column->type->field_count; i++)
        ICE_CHECK(read_field(&column->children[i], job, &from->children[i], err));
    if (from->levels_only)
        ICE_CHECK(read_leaf(NULL, job, from->leaf, err));
    ICE_CHECK(blamed(ice_parquet_leaf_shape(column, from->leaf, from->node, err), job.reader,
                     from->node, err));
    return complete_group(column, job.reader, from, err);
}

static ice_status read_field(ice_column *column, reading job, source *from, ice_error *err)
{
    ice_column parts = {0};
    ice_status rc;

    if (!from->node)
        return ICE_OK;
    if (!from->children)
        return read_leaf(column, job, from->leaf, err);
    if (column->type->kind != ICE_TYPE_VARIANT)
        return read_group(column, job, from, err);
    ICE_TRY(ice_column_init(&parts, &ice_parquet_variant_parts, err));
    ICE_TRY(read_group(&parts, job, from, err));
    ICE_TRY(ice_parquet_variant_join(column, &parts, err));
done:
    ice_column_clear(&parts);
    return rc;
}

typedef struct filling {
    ice_parquet_reader *reader;
    ice_batch *batch;
} filling;

static ice_status read_column(void *context, size_t index, int worker, ice_error *err)
{
    const filling *job = context;
    ice_parquet_reader *reader = job->reader;

    return read_field(&job->batch->children[index], (reading){reader, &reader->scratches[worker]},
                      &reader->root.children[index], err);
}

static ice_status read_batch(ice_batch *batch, ice_parquet_reader *reader, size_t rows,
                             ice_error *err)
{
    ICE_CHECK(ice_parallel_help(ice_input_runtime(reader->file->input), batch->type->field_count,
                                rows * reader->leaves_used, read_column, &(filling){reader, batch},
                                err));
    ICE_CHECK(ice_column_prepare(batch, rows, NULL, err));
    return complete_group(batch, reader, &reader->root, err);
}

ice_status ice_parquet_reader_next(ice_batch *batch, ice_parquet_reader *reader, ice_error *err)
{
    size_t rows = ICE_MIN((size_t)(reader->end_row - reader->next_row), reader->batch_rows);
    ice_status rc = ICE_OK;

    reader->position = reader->next_row;
    reader->next_row += (int64_t)rows;
    if (rows)
        rc = read_batch(batch, reader, rows, err);
    if (!rows || rc != ICE_OK) {
        reader->next_row = reader->end_row;
        ice_column_reset(batch);
    }
    return rc;
}

int64_t ice_parquet_reader_position(const ice_parquet_reader *reader)
{
    return reader->position;
}
