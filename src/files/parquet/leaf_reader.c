#include "files/parquet/leaf_reader.h"

/* The most values of one column in a batch, which may be a single row of lists. */
#define MAX_BATCH_VALUES ((size_t)1 << 28)

void ice_parquet_leaf_start(ice_parquet_leaf_reader *reader, const ice_parquet_node *leaf)
{
    ice_dictionary_release(reader->dictionary);
    reader->dictionary = NULL;
    reader->leaf = leaf;
    reader->left = 0;
}

void ice_parquet_leaf_clear(ice_parquet_leaf_reader *reader)
{
    ice_dictionary_release(reader->dictionary);
    ice_buf_clear(&reader->pages.buffer);
    ice_buf_clear(&reader->page_repetitions);
    ice_buf_clear(&reader->expanded);
    ice_buf_clear(&reader->transcoded);
    ice_buf_clear(&reader->definitions);
    ice_buf_clear(&reader->repetitions);
}

bool ice_parquet_leaf_has_more(const ice_parquet_leaf_reader *reader)
{
    return reader->left || reader->pages.values_left;
}

static ice_status bad_levels(ice_error *err)
{
    return ice_parquet_damaged(err, "its levels do not fit the column");
}

static ice_status load_dictionary(ice_parquet_leaf_reader *reader, const ice_parquet_page *page,
                                  const ice_type *type, ice_parquet_scratch *scratch,
                                  ice_error *err)
{
    ice_column entries = {0};
    ice_slice body;
    ice_status rc;

    if (reader->dictionary || reader->leaf->physical == PQ_BOOLEAN)
        return ice_parquet_damaged(err, "it is a dictionary where none belongs");
    ICE_TRY(ice_parquet_page_expand(&body, page, &scratch->expanded, &scratch->codecs, err));
    ice_cursor in = ice_cursor_of(body);
    ICE_TRY(ice_column_init(&entries, type, err));
    ICE_TRY(ice_parquet_read_plain(&entries, reader->leaf, &in, page->value_count, err));
    if (entries.length)
        ICE_TRY(ice_dictionary_new(&reader->dictionary, &entries, err));
done:
    ice_column_clear(&entries);
    return rc;
}

static ice_slice take_sized(ice_cursor *in)
{
    uint32_t len = 0;
    ice_slice stored = ice_cursor_take(in, sizeof len);

    if (stored.len)
        memcpy(&len, stored.data, sizeof len);
    return ice_cursor_take(in, len);
}

/* The oldest writers packed levels from each byte's high bit. This repacks them in place. */
static void mirror_levels(uint8_t *bytes, size_t len, unsigned width)
{
    for (size_t at = 0; at < len; at += width) {
        size_t size = ICE_MIN(width, len - at);
        uint64_t stored = 0, mirrored = 0;
        memcpy(&stored, bytes + at, size);
        stored = __builtin_bswap64(stored);
        for (unsigned i = 0; i < 8; i++, stored <<= width)
            mirrored |= stored >> (64 - width) << (i * width);
        memcpy(bytes + at, &mirrored, size);
    }
}

static bool needs_mirroring(const ice_parquet_page *page, const ice_parquet_node *leaf)
{
    return page->type == PQ_DATA_PAGE &&
           ((leaf->present && page->definition_encoding == PQ_BIT_PACKED) ||
            (leaf->repetition && page->repetition_encoding == PQ_BIT_PACKED));
}

static ice_parquet_runs take_levels(ice_cursor *in, int encoding, unsigned highest, size_t count)
{
    unsigned width = ice_parquet_bit_width(highest);

    if (!width)
        return (ice_parquet_runs){0};
    if (encoding == PQ_RLE)
        return ice_parquet_runs_of(take_sized(in), width);
    if (encoding != PQ_BIT_PACKED)
        ice_cursor_fail(in);
    ice_slice packed = ice_cursor_take(in, (count * width + 7) / 8);
    mirror_levels((uint8_t *)packed.data, packed.len, width);
    return ice_parquet_runs_packed(packed, width);
}

static ice_status start_levels(ice_parquet_leaf_reader *reader, const ice_parquet_page *page,
                               ice_cursor *in, ice_error *err)
{
    const ice_parquet_node *leaf = reader->leaf;
    ice_parquet_runs repetitions;

    if (page->type == PQ_DATA_PAGE) {
        repetitions = take_levels(in, page->repetition_encoding, leaf->repetition, reader->left);
        reader->definition_runs =
            take_levels(in, page->definition_encoding, leaf->present, reader->left);
    } else {
        repetitions =
            ice_parquet_runs_of(page->repetitions, ice_parquet_bit_width(leaf->repetition));
        reader->definition_runs =
            ice_parquet_runs_of(page->definitions, ice_parquet_bit_width(leaf->present));
    }
    if (in->bad)
        return bad_levels(err);
    if (!leaf->repetition)
        return ICE_OK;
    reader->page_repetitions.len = 0;
    ICE_CHECK_ALLOC(ice_buf_reserve(&reader->page_repetitions, reader->left));
    reader->page_repetitions.len = reader->left;
    if (!ice_parquet_runs_read8(reader->page_repetitions.data, &repetitions, reader->left))
        return bad_levels(err);
    return ICE_OK;
}

static ice_status start_values(ice_parquet_leaf_reader *reader, int encoding, ice_cursor in,
                               ice_error *err)
{
    ice_slice rest = {in.at, ice_cursor_left(&in)};
    bool is_boolean = reader->leaf->physical == PQ_BOOLEAN;

    reader->indexed = encoding == PQ_RLE_DICTIONARY || encoding == PQ_PLAIN_DICTIONARY;
    if (reader->indexed) {
        if (rest.len && rest.data[0] > 32)
            return ice_parquet_damaged(err, "its indexes are too wide");
        reader->value_runs =
            rest.len ? ice_parquet_runs_of((ice_slice){rest.data + 1, rest.len - 1}, rest.data[0])
                     : (ice_parquet_runs){0};
    } else if (is_boolean && encoding == PQ_PLAIN) {
        reader->value_runs = ice_parquet_runs_packed(rest, 1);
    } else if (is_boolean && encoding == PQ_RLE) {
        reader->value_runs = ice_parquet_runs_of(take_sized(&in), 1);
    } else if (encoding == PQ_PLAIN) {
        reader->plain = in;
    } else {
        reader->value_runs = (ice_parquet_runs){0};
        ICE_CHECK(ice_parquet_to_plain(&reader->transcoded, reader->leaf, encoding, rest,
                                       reader->left, err));
        reader->plain = ice_cursor_of(ice_buf_slice(&reader->transcoded));
    }
    return ICE_OK;
}

static ice_status load_page(ice_parquet_leaf_reader *reader, const ice_column *column,
                            ice_parquet_scratch *scratch, ice_error *err)
{
    ice_parquet_page page;
    ice_slice body;

    ICE_CHECK(ice_parquet_pages_next(&page, &reader->pages, &scratch->headers, err));
    if (page.type == PQ_DICTIONARY_PAGE)
        return column ? load_dictionary(reader, &page, column->type, scratch, err) : ICE_OK;
    ICE_CHECK(ice_parquet_page_expand(&body, &page, &reader->expanded, &scratch->codecs, err));
    if (body.data != reader->expanded.data && needs_mirroring(&page, reader->leaf)) {
        /* The page's bytes may be shared with other threads. */
        reader->expanded.len = 0;
        ice_buf_append(&reader->expanded, body.data, body.len);
        ICE_CHECK(ice_buf_check(&reader->expanded, err));
        body = ice_buf_slice(&reader->expanded);
    }
    ice_cursor in = ice_cursor_of(body);
    reader->left = page.value_count;
    ICE_CHECK(start_levels(reader, &page, &in, err));
    return column ? start_values(reader, page.encoding, in, err) : ICE_OK;
}

static ice_status read_indexes(ice_column *column, ice_parquet_leaf_reader *reader, size_t count,
                               ice_error *err)
{
    size_t first = column->length;
    uint32_t beyond = 0;

    if (!reader->dictionary)
        return ice_parquet_damaged(err, "it has indexes but no dictionary");
    if (!first && !column->dictionary)
        column->dictionary = ice_dictionary_retain(reader->dictionary);
    if (!column->dictionary) { /* after plain pages */
        ice_column indexes = {.type = column->type};
        ice_status rc = read_indexes(&indexes, reader, count, err);
        if (rc == ICE_OK)
            rc = ice_column_append_range(column, &indexes, 0, count, err);
        ice_column_clear(&indexes);
        return rc;
    }
    ICE_CHECK(ice_column_grow(column, count, err));
    uint32_t *indexes = ICE_COLUMN_VALUES(uint32_t, column) + first;
    uint32_t entries = (uint32_t)reader->dictionary->entries.length;
    if (!ice_parquet_runs_read32(indexes, &reader->value_runs, count))
        return ice_parquet_damaged(err, "it has too few values");
    for (size_t i = 0; i < count; i++)
        beyond |= indexes[i] >= entries;
    return beyond ? ice_parquet_damaged(err, "an index lies outside its dictionary") : ICE_OK;
}

/* Appends values, without the nulls between them. */
static ice_status read_values(ice_column *column, ice_parquet_leaf_reader *reader, size_t count,
                              ice_error *err)
{
    if (!column || !count)
        return ICE_OK;
    if (reader->indexed)
        return read_indexes(column, reader, count, err);
    ICE_CHECK(ice_column_flatten(column, err));
    if (reader->leaf->physical != PQ_BOOLEAN)
        return ice_parquet_read_plain(column, reader->leaf, &reader->plain, count, err);
    ICE_CHECK(ice_column_grow(column, count, err));
    if (!ice_parquet_runs_read8(column->values.data + column->length - count, &reader->value_runs,
                                count))
        return ice_parquet_damaged(err, "it has too few values");
    return ICE_OK;
}

/* Reads `count` levels of the current page, and their values. */
static ice_status read_levels(ice_column *column, ice_parquet_leaf_reader *reader, size_t count,
                              ice_error *err)
{
    uint8_t present = reader->leaf->present, highest = 0;
    uint32_t values = 0;

    reader->left -= count;
    reader->level_count += count;
    if (reader->level_count > MAX_BATCH_VALUES)
        return ice_error_set(err, ICE_UNSUPPORTED, "its lists pass the limit of %zu values",
                             MAX_BATCH_VALUES);
    if (!present)
        return read_values(column, reader, count, err);
    uint8_t *levels = ice_buf_reserve(&reader->definitions, count);
    ICE_CHECK_ALLOC(levels);
    reader->definitions.len += count;
    if (!ice_parquet_runs_read8(levels, &reader->definition_runs, count))
        return bad_levels(err);
    for (size_t i = 0; i < count; i++) {
        values += levels[i] == present;
        highest = ICE_MAX(highest, levels[i]);
    }
    return highest > present ? bad_levels(err) : read_values(column, reader, values, err);
}

/* Takes the page's repetition levels up to the start of a row that is not wanted. */
static ice_status take_repetitions(size_t *count, size_t *rows, ice_parquet_leaf_reader *reader,
                                   ice_error *err)
{
    const uint8_t *levels =
        reader->page_repetitions.data + reader->page_repetitions.len - reader->left;
    size_t i = 0, wanted = *rows;
    uint8_t highest = 0;

    for (; i < reader->left && (wanted || levels[i]); i++) {
        wanted -= !levels[i];
        highest = ICE_MAX(highest, levels[i]);
    }
    if (highest > reader->leaf->repetition || (!reader->level_count && levels[0]))
        return bad_levels(err);
    *count = i;
    *rows = wanted;
    ice_buf_append(&reader->repetitions, levels, i);
    return ice_buf_check(&reader->repetitions, err);
}

static inline void spread_width(uint8_t *values, const uint8_t *valid, size_t dense, size_t count,
                                size_t width)
{
    while (count > dense) {
        count--;
        dense -= valid[count];
        if (width <= sizeof(uint64_t)) { /* without a branch, which nulls at random would defeat */
            uint64_t value = 0;
            memcpy(&value, values + dense * width, width);
            value &= 0 - (uint64_t)valid[count];
            memcpy(values + count * width, &value, width);
        } else if (valid[count]) {
            memcpy(values + count * width, values + dense * width, width);
        } else {
            memset(values + count * width, 0, width);
        }
    }
}

/* Moves the first `dense` values to the rows that are not null. */
static void spread(ice_column *column, size_t dense)
{
    size_t width = column->dictionary ? sizeof(uint32_t) : ice_column_width(column->type);
    const uint8_t *valid = column->valid.data;
    uint32_t *offsets = ice_column_offsets(column);

    if (width == 4)
        spread_width(column->values.data, valid, dense, column->length, 4);
    else if (width == 8)
        spread_width(column->values.data, valid, dense, column->length, 8);
    else if (width)
        spread_width(column->values.data, valid, dense, column->length, width);
    for (size_t row = column->length; !width && row > dense; row--) {
        offsets[row] = offsets[dense];
        dense -= valid[row - 1];
    }
}

static ice_status add_nulls(ice_column *column, const ice_parquet_leaf_reader *reader,
                            ice_error *err)
{
    const uint8_t *levels = reader->definitions.data;
    uint8_t slot = reader->leaf->slot, present = reader->leaf->present;
    size_t dense = column->length, count = reader->level_count, rows = 0;

    if (dense == count || slot == present)
        return ICE_OK;
    uint8_t *valid = ice_buf_reserve(&column->valid, count);
    ICE_CHECK_ALLOC(valid);
    if (!slot) {
        for (; rows < count; rows++)
            valid[rows] = levels[rows] == present;
    } else {
        for (size_t i = 0; i < count; i++) {
            valid[rows] = levels[i] == present;
            rows += levels[i] >= slot;
        }
    }
    column->valid.len = rows;
    column->null_count = rows - dense;
    ICE_CHECK(ice_column_grow(column, rows - dense, err));
    spread(column, dense);
    return ICE_OK;
}

/* A list may go on in the next page. */
static bool row_may_go_on(const ice_parquet_leaf_reader *reader)
{
    return !reader->left ||
           reader->page_repetitions.data[reader->page_repetitions.len - reader->left];
}

ice_status ice_parquet_leaf_read(ice_column *column, ice_parquet_leaf_reader *reader, size_t rows,
                                 ice_parquet_scratch *scratch, ice_error *err)
{
    bool repeats = reader->leaf->repetition > 0;

    reader->level_count = reader->definitions.len = reader->repetitions.len = 0;
    if (column)
        ice_column_reset(column);
    while ((rows || (repeats && row_may_go_on(reader))) && ice_parquet_leaf_has_more(reader)) {
        if (!reader->left) {
            ICE_CHECK(load_page(reader, column, scratch, err));
            continue;
        }
        size_t count = ICE_MIN(rows, reader->left);
        if (repeats)
            ICE_CHECK(take_repetitions(&count, &rows, reader, err));
        else
            rows -= count;
        ICE_CHECK(read_levels(column, reader, count, err));
    }
    if (rows)
        return ice_parquet_damaged(err, "the column has too few rows");
    return column ? add_nulls(column, reader, err) : ICE_OK;
}

ice_status ice_parquet_leaf_shape(ice_column *column, const ice_parquet_leaf_reader *reader,
                                  const ice_parquet_node *node, ice_error *err)
{
    const uint8_t *definitions = reader->definitions.len ? reader->definitions.data : NULL;
    const uint8_t *repetitions = reader->repetitions.len ? reader->repetitions.data : NULL;
    const ice_parquet_node *item = column->type->kind == ICE_TYPE_STRUCT ? NULL : node->children;
    size_t rows = 0;
    uint32_t items = 0;

    /* Each level makes at most one row. */
    ICE_CHECK(ice_column_prepare(column, reader->level_count, NULL, err));
    uint8_t *valid = column->valid.data;
    uint32_t *offsets = ice_column_offsets(column);
    for (size_t i = 0; i < reader->level_count; i++) {
        uint8_t definition = definitions ? definitions[i] : 0;
        uint8_t repetition = repetitions ? repetitions[i] : 0;
        if (repetition <= node->repetition && definition >= node->slot)
            valid[rows++] = definition >= node->present;
        if (!item)
            continue;
        if (repetition <= item->repetition && definition >= item->slot) {
            if (!rows || !valid[rows - 1])
                return bad_levels(err);
            items++;
        }
        offsets[rows] = items;
    }
    column->length = column->valid.len = rows;
    if (item)
        column->offsets.len = (rows + 1) * sizeof *offsets;
    ice_column_count_nulls(column);
    return ICE_OK;
}
