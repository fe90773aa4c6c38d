#include "files/parquet/leaf_writer.h"

#include <math.h>

#include "codec/checksum.h"
#include "files/parquet/bloom.h"
#include "files/parquet/pages.h"
#include "files/parquet/runs.h"

/* With more entries than these, a dictionary seldom beats plain values under an entropy coder. */
#define USEFUL_NUMBERS 12000
#define USEFUL_STRINGS 25000
#define USEFUL_WITHOUT_CODER 100000

/* With more columns than this, their dictionaries together must keep to a limit. */
#define MANY_COLUMNS 128
#define ALL_DICTIONARIES ((size_t)48 << 20)

#define MAX_HEADER 64

void ice_parquet_leaf_release(ice_parquet_leaf_writer *writer)
{
    ice_buf_clear(&writer->pages);
    ice_buf_clear(&writer->dictionary_page);
    ice_buf_clear(&writer->hashes);
    ice_buf_clear(&writer->bloom);
    ice_parquet_bounds_clear(&writer->bounds);
    ice_parquet_dictionary_clear(&writer->dictionary);
    ice_buf_clear(&writer->definitions);
    ice_buf_clear(&writer->repetitions);
    ice_buf_clear(&writer->values);
}

void ice_parquet_leaf_begin(ice_parquet_leaf_writer *writer, const ice_parquet_format *format,
                            size_t leaf)
{
    ice_parquet_leaf_release(writer);
    *writer = (ice_parquet_leaf_writer){
        .format = format,
        .settings = &format->leaves[leaf],
        .indexing = format->leaves[leaf].dictionary,
        .dictionary.dense = format->tree->leaves.count > MANY_COLUMNS,
        .next_sample = ICE_PARQUET_FIRST_SAMPLE,
    };
}

static const ice_parquet_node *leaf_of(const ice_parquet_leaf_writer *writer)
{
    return writer->settings->leaf;
}

static const uint32_t *indexes_of(const ice_parquet_leaf_writer *writer, size_t *count)
{
    *count = writer->values.len / sizeof(uint32_t);
    return (const uint32_t *)(void *)writer->values.data;
}

static unsigned index_width(const ice_parquet_leaf_writer *writer)
{
    return ice_parquet_bit_width((uint32_t)ICE_MAX(writer->dictionary.count, 2) - 1);
}

static ice_thrift *page_header(ice_thrift_builder *builder, enum pq_page_type type,
                               size_t value_count, enum pq_encoding encoding)
{
    ice_thrift *header = ice_thrift_new_struct(builder);
    ice_thrift *details = ice_thrift_set_struct(
        builder, header, type == PQ_DATA_PAGE ? PQ_PAGE_DATA : PQ_PAGE_DICTIONARY);

    ice_thrift_set_i32(builder, header, PQ_PAGE_TYPE, type);
    ice_thrift_set_i32(builder, details, PQ_DATA_VALUES, (int32_t)value_count);
    ice_thrift_set_i32(builder, details, PQ_DATA_ENCODING, encoding);
    if (type == PQ_DATA_PAGE) {
        ice_thrift_set_i32(builder, details, PQ_DATA_DEFINITION_ENCODING, PQ_RLE);
        ice_thrift_set_i32(builder, details, PQ_DATA_REPETITION_ENCODING, PQ_RLE);
    }
    return header;
}

static ice_status append_page(ice_buf *out, ice_parquet_leaf_writer *writer, enum pq_page_type type,
                              size_t value_count, enum pq_encoding encoding, ice_slice body,
                              ice_codecs *codecs, ice_error *err)
{
    ice_arena arena = {0};
    ice_thrift_builder builder = {&arena, false};
    size_t start = out->len;
    ice_status rc;

    if (body.len > ICE_PARQUET_MAX_PAGE / 8 * 7 || value_count > ICE_PARQUET_MAX_PAGE_VALUES)
        return ice_error_set(err, ICE_UNSUPPORTED, "column %s has values too large for a page",
                             leaf_of(writer)->path);
    /* The header goes before the body but depends on it, so the body moves up to meet it. */
    ICE_TRY_ALLOC(ice_buf_reserve(out, MAX_HEADER));
    out->len += MAX_HEADER;
    ICE_TRY(ice_compress(out, codecs, writer->format->codec, writer->format->level, body, err));
    size_t size = out->len - start - MAX_HEADER;
    const uint8_t *compressed = out->data + start + MAX_HEADER;
    ice_thrift *header = page_header(&builder, type, value_count, encoding);
    ice_thrift_set_i32(&builder, header, PQ_PAGE_EXPANDED_SIZE, (int32_t)body.len);
    ice_thrift_set_i32(&builder, header, PQ_PAGE_SIZE, (int32_t)size);
    ice_thrift_set_i32(&builder, header, PQ_PAGE_CRC, (int32_t)ice_crc32(0, compressed, size));
    ICE_TRY_ALLOC(!builder.failed);
    out->len = start;
    ice_thrift_write(out, ICE_THRIFT_COMPACT, header);
    writer->expanded_size += (int64_t)(out->len - start + body.len);
    memmove(out->data + out->len, compressed, size);
    out->len += size;
done:
    ice_arena_clear(&arena);
    return rc;
}

static void write_levels(ice_buf *out, const ice_buf *levels, size_t count, uint8_t highest)
{
    size_t start = out->len;
    uint32_t len = 0;

    if (!highest)
        return;
    ice_buf_append(out, &len, sizeof len);
    if (levels->len)
        ice_parquet_runs_write8(out, levels->data, count, ice_parquet_bit_width(highest));
    else
        ice_parquet_runs_repeat(out, highest, count, ice_parquet_bit_width(highest));
    len = (uint32_t)(out->len - start - sizeof len);
    if (!out->failed)
        memcpy(out->data + start, &len, sizeof len);
}

static bool has_entropy_coder(const ice_parquet_leaf_writer *writer)
{
    ice_codec codec = writer->format->codec;
    return codec == ICE_CODEC_ZSTD || codec == ICE_CODEC_GZIP || codec == ICE_CODEC_BROTLI;
}

static void write_indexes(ice_buf *out, const ice_parquet_leaf_writer *writer)
{
    size_t count;
    const uint32_t *indexes = indexes_of(writer, &count);
    unsigned width = index_width(writer);

    /* Entropy coders work on bytes, and gain most where no index straddles two. */
    while (has_entropy_coder(writer) && width < 8 && 8 % width)
        width++;
    ice_buf_putc(out, (uint8_t)width);
    ice_parquet_runs_write32(out, indexes, count, width);
}

/* Each value passes here, in a plain page or else in the dictionary. */
static bool observe(ice_parquet_leaf_writer *writer, ice_slice plain)
{
    if (writer->settings->bloom_false_hits > 0)
        ice_parquet_bloom_hash(&writer->hashes, plain, leaf_of(writer)->width);
    return !writer->hashes.failed &&
           ice_parquet_bounds_observe(&writer->bounds, leaf_of(writer), plain);
}

static ice_status end_page(ice_parquet_leaf_writer *writer, ice_codecs *codecs, ice_error *err)
{
    const ice_parquet_node *leaf = leaf_of(writer);
    bool indexed = writer->indexing && writer->dictionary.count;
    ice_buf *body = &codecs->staging;

    if (!writer->page_levels)
        return ICE_OK;
    body->len = 0;
    write_levels(body, &writer->repetitions, writer->page_levels, leaf->repetition);
    write_levels(body, &writer->definitions, writer->page_levels, leaf->present);
    if (indexed) {
        write_indexes(body, writer);
        writer->last_new_entries = writer->dictionary.count - writer->entries_written;
        writer->entries_written = writer->dictionary.count;
        writer->indexed_pages++;
    } else {
        ICE_CHECK_ALLOC(observe(writer, ice_buf_slice(&writer->values)));
        if (leaf->physical == PQ_BOOLEAN)
            ice_parquet_pack8(body, writer->values.data, writer->values.len, 1);
        else
            ice_buf_append(body, writer->values.data, writer->values.len);
        /* Some readers expect no indexes after a plain page, even one of nulls. */
        writer->indexing = false;
        writer->plain_pages++;
    }
    ICE_CHECK(ice_buf_check(body, err));
    ICE_CHECK(append_page(&writer->pages, writer, PQ_DATA_PAGE, writer->page_levels,
                          indexed ? PQ_PLAIN_DICTIONARY : PQ_PLAIN, ice_buf_slice(body), codecs,
                          err));
    writer->page_rows = writer->page_levels = 0;
    writer->definitions.len = writer->repetitions.len = writer->values.len = 0;
    return ICE_OK;
}

static size_t plain_size(const ice_parquet_leaf_writer *writer)
{
    size_t count, size = 0, width = leaf_of(writer)->width;
    const uint32_t *indexes = indexes_of(writer, &count);

    for (size_t i = 0; !width && i < count; i++)
        size += ice_parquet_dictionary_entry(&writer->dictionary, width, indexes[i]).len;
    return size + count * width;
}

/* Makes the open page and all later ones plain. */
static ice_status stop_indexing(ice_parquet_leaf_writer *writer, ice_codecs *codecs, ice_error *err)
{
    size_t count, size = plain_size(writer), width = leaf_of(writer)->width;
    ice_buf plain = {0};

    if (size > writer->format->page_size * 8) { /* long values that repeat */
        ICE_CHECK(end_page(writer, codecs, err));
        size = 0;
    }
    const uint32_t *indexes = indexes_of(writer, &count);
    ICE_CHECK_ALLOC(ice_buf_reserve(&plain, size + ICE_PARQUET_SLACK));
    for (size_t i = 0; i < count; i++) {
        ice_slice entry = ice_parquet_dictionary_entry(&writer->dictionary, width, indexes[i]);
        ice_buf_append(&plain, entry.data, entry.len);
    }
    ice_buf_clear(&writer->values);
    writer->values = plain;
    writer->indexing = false;
    ice_parquet_dictionary_close(&writer->dictionary, width, writer->entries_written);
    return ICE_OK;
}

/* Chao's estimate of a column's distinct values, from those that the first page holds once and
 * twice. A run of equal values counts once, as it says more about order than about variety. */
static double estimate_distinct(const ice_parquet_leaf_writer *writer, uint8_t *seen)
{
    size_t count, runs = 0, times_seen[4] = {0};
    const uint32_t *indexes = indexes_of(writer, &count);

    for (size_t i = 0; i < count; i++) {
        bool starts_run = !i || indexes[i] != indexes[i - 1];
        runs += starts_run;
        seen[indexes[i]] += starts_run && seen[indexes[i]] < 3;
    }
    if (runs <= count / 8) /* long runs make indexes cheap, whatever their number */
        return 0;
    for (size_t i = 0; i < writer->dictionary.count; i++)
        times_seen[seen[i]]++;
    double once = (double)times_seen[1], twice = (double)times_seen[2];
    return (double)writer->dictionary.count + once * (once - 1) / (2 * (twice + 1));
}

static bool is_too_varied(const ice_parquet_leaf_writer *writer)
{
    const ice_parquet_dictionary *dictionary = &writer->dictionary;
    double useful = leaf_of(writer)->width ? USEFUL_NUMBERS : USEFUL_STRINGS;
    uint8_t *seen = dictionary->count > 1 ? calloc(dictionary->count, 1) : NULL;

    if (!seen)
        return false;
    double distinct = estimate_distinct(writer, seen);
    double size = distinct * (double)dictionary->plain.len / (double)dictionary->count;
    free(seen);
    return distinct > (has_entropy_coder(writer) ? useful : USEFUL_WITHOUT_CODER) ||
           size > (double)writer->format->dictionary_size * 2;
}

/* Times, serial numbers and ids among common texts bring new values at a steady rate for ever. */
static bool keeps_growing(const ice_parquet_leaf_writer *writer)
{
    size_t new_entries = writer->dictionary.count - writer->entries_written;

    return writer->indexed_pages &&
           new_entries > writer->page_levels / (leaf_of(writer)->width ? 32 : 8) &&
           new_entries * 20 > writer->last_new_entries * 19;
}

static bool should_stop_indexing(ice_parquet_leaf_writer *writer, bool page_is_full)
{
    if (writer->dictionary.plain.len > writer->format->dictionary_size)
        return true;
    if (writer->dictionary.dense && ice_parquet_dictionary_memory(&writer->dictionary) >
                                        ALL_DICTIONARIES / writer->format->tree->leaves.count)
        return true;
    if (!writer->indexed_pages &&
        (page_is_full || writer->values.len / sizeof(uint32_t) >= writer->next_sample)) {
        writer->next_sample *= 4;
        if (is_too_varied(writer))
            return true;
    }
    return page_is_full && keeps_growing(writer);
}

static void append_levels(ice_buf *out, const uint8_t *levels, size_t count, uint8_t usual)
{
    uint8_t *to = ice_buf_reserve(out, count);

    if (!to)
        return;
    if (levels)
        memcpy(to, levels, count);
    else
        memset(to, usual, count);
    out->len += count;
}

static void add_levels(ice_parquet_leaf_writer *writer, const ice_parquet_levels *levels)
{
    const ice_parquet_node *leaf = leaf_of(writer);

    if (levels->rows.count < levels->count || writer->definitions.len) {
        append_levels(&writer->definitions, NULL, writer->page_levels - writer->definitions.len,
                      leaf->present);
        append_levels(&writer->definitions, levels->definitions, levels->count, leaf->present);
    }
    if (leaf->repetition)
        append_levels(&writer->repetitions, levels->repetitions, levels->count, 0);
    writer->page_levels += levels->count;
    writer->level_count += (int64_t)levels->count;
    writer->null_count += (int64_t)(levels->count - levels->rows.count);
}

static int64_t count_nans(const ice_column *column, ice_parquet_rows rows)
{
    int64_t count = 0;

    for (size_t i = 0; column->type->kind == ICE_TYPE_FLOAT && i < rows.count; i++)
        count += isnan(ICE_COLUMN_VALUES(float, column)[ice_parquet_row(rows, i)]) != 0;
    for (size_t i = 0; column->type->kind == ICE_TYPE_DOUBLE && i < rows.count; i++)
        count += isnan(ICE_COLUMN_VALUES(double, column)[ice_parquet_row(rows, i)]) != 0;
    return count;
}

static bool add_flat_values(ice_parquet_leaf_writer *writer, const ice_column *column,
                            const ice_dictionary *from, ice_parquet_rows rows)
{
    writer->nan_count += count_nans(column, rows);
    if (!writer->indexing) {
        ice_parquet_write_plain(&writer->values, leaf_of(writer), column, rows);
        return !writer->values.failed;
    }
    void *indexes = ice_buf_reserve(&writer->values, rows.count * sizeof(uint32_t));
    if (!indexes)
        return false;
    writer->values.len += rows.count * sizeof(uint32_t);
    return ice_parquet_dictionary_index(indexes, &writer->dictionary, leaf_of(writer), column, from,
                                        rows);
}

static bool add_values(ice_parquet_leaf_writer *writer, const ice_column *column,
                       ice_parquet_rows rows)
{
    const ice_dictionary *from = column->dictionary;
    const uint32_t *indexes = ICE_COLUMN_VALUES(uint32_t, column);

    if (!rows.count)
        return true;
    if (!from)
        return add_flat_values(writer, column, NULL, rows);
    if (!rows.list)
        return add_flat_values(writer, &from->entries, from,
                               (ice_parquet_rows){indexes + rows.first, 0, rows.count});
    uint32_t *entries = malloc(rows.count * sizeof *entries);
    for (size_t i = 0; entries && i < rows.count; i++)
        entries[i] = indexes[rows.list[i]];
    bool ok = entries && add_flat_values(writer, &from->entries, from,
                                         (ice_parquet_rows){entries, 0, rows.count});
    free(entries);
    return ok;
}

static bool page_is_full(const ice_parquet_leaf_writer *writer)
{
    return writer->page_rows >= writer->format->page_rows ||
           writer->values.len + writer->page_levels / 8 >= writer->format->page_size;
}

ice_status ice_parquet_leaf_write(ice_parquet_leaf_writer *writer, const ice_column *column,
                                  const ice_parquet_levels *levels, size_t rows, ice_codecs *codecs,
                                  ice_error *err)
{
    add_levels(writer, levels);
    ICE_CHECK_ALLOC(!writer->definitions.failed && !writer->repetitions.failed &&
                    add_values(writer, column, levels->rows));
    writer->page_rows += rows;
    if (writer->indexing && should_stop_indexing(writer, page_is_full(writer)))
        ICE_CHECK(stop_indexing(writer, codecs, err));
    return page_is_full(writer) ? end_page(writer, codecs, err) : ICE_OK;
}

static size_t packed_size(const ice_parquet_leaf_writer *writer)
{
    return writer->values.len / sizeof(uint32_t) * index_width(writer) / 8;
}

ice_status ice_parquet_leaf_finish(ice_parquet_leaf_writer *writer, ice_codecs *codecs,
                                   ice_error *err)
{
    const ice_parquet_dictionary *dictionary = &writer->dictionary;

    if (writer->indexing && !writer->indexed_pages &&
        dictionary->plain.len + packed_size(writer) + MAX_HEADER / 2 >= plain_size(writer))
        ICE_CHECK(stop_indexing(writer, codecs, err));
    ICE_CHECK(end_page(writer, codecs, err));
    if (writer->indexed_pages) {
        ice_slice entries = ice_buf_slice(&dictionary->plain);
        ICE_CHECK_ALLOC(observe(writer, entries));
        ICE_CHECK(append_page(&writer->dictionary_page, writer, PQ_DICTIONARY_PAGE,
                              dictionary->count, PQ_PLAIN_DICTIONARY, entries, codecs, err));
    }
    if (writer->hashes.len)
        ice_parquet_bloom_write(&writer->bloom, &writer->hashes, writer->settings->bloom_false_hits,
                                writer->format->bloom_size);
    ice_parquet_dictionary_clear(&writer->dictionary);
    ice_buf_clear(&writer->hashes);
    return ice_buf_check(&writer->bloom, err);
}

int64_t ice_parquet_leaf_size(const ice_parquet_leaf_writer *writer)
{
    size_t open = writer->dictionary.plain.len +
                  (writer->indexing ? packed_size(writer) : writer->values.len);
    double shrinks_to = writer->format->codec == ICE_CODEC_NONE ? 1 : 0.5;

    if (writer->expanded_size && !writer->indexing)
        shrinks_to = (double)writer->pages.len / (double)writer->expanded_size;
    return (int64_t)(writer->pages.len + writer->dictionary_page.len) +
           (int64_t)((double)open * shrinks_to);
}

size_t ice_parquet_leaf_memory(const ice_parquet_leaf_writer *writer)
{
    /* Pages grow by doubling, into memory that stays untouched until it is used. */
    return sizeof *writer + writer->pages.len + writer->dictionary_page.len + writer->hashes.len +
           writer->bloom.len + writer->definitions.cap + writer->repetitions.cap +
           writer->values.cap + ice_parquet_dictionary_memory(&writer->dictionary);
}
