#include "files/parquet/pages.h"

#include <inttypes.h>

#include "base/huge.h"
#include "base/uri.h"
#include "codec/checksum.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define USUAL_HEADER KIB
#define MAX_HEADER (16 * MIB)

size_t ice_parquet_read_size(const ice_parquet_file *file, size_t columns)
{
    ice_slice scheme = ice_uri_split(ice_input_uri(file->input)).scheme;
    bool is_local = !scheme.len || ice_slice_equal(scheme, ice_slice_of("file"));
    size_t share = 32 * MIB / ICE_MAX(columns, 1);

    return ICE_MAX(64 * KIB, ICE_MIN(share, is_local ? 256 * KIB : 8 * MIB));
}

static ice_status find_codec(ice_codec *out, int64_t stored, ice_error *err)
{
    static const ice_codec codecs[] = {
        [PQ_UNCOMPRESSED] = ICE_CODEC_NONE, [PQ_SNAPPY] = ICE_CODEC_SNAPPY,
        [PQ_GZIP] = ICE_CODEC_GZIP,         [PQ_BROTLI] = ICE_CODEC_BROTLI,
        [PQ_LZ4] = ICE_CODEC_LZ4_HADOOP,    [PQ_ZSTD] = ICE_CODEC_ZSTD,
        [PQ_LZ4_RAW] = ICE_CODEC_LZ4_RAW,
    };

    if (stored == PQ_LZO)
        return ice_error_set(err, ICE_UNSUPPORTED, "LZO compression is not supported");
    if ((uint64_t)stored >= ICE_COUNT(codecs))
        return ice_error_set(err, ICE_UNSUPPORTED, "compression codec %" PRId64 " is not supported",
                             stored);
    *out = codecs[stored];
    return ICE_OK;
}

ice_status ice_parquet_pages_start(ice_parquet_pages *pages, const ice_parquet_file *file,
                                   const ice_parquet_chunk *chunk, const uint8_t *bytes,
                                   size_t read_size, ice_error *err)
{
    if (!bytes)
        bytes = ice_parquet_cached(file, chunk->offset);
    *pages = (ice_parquet_pages){
        .input = file->input,
        .offset = chunk->offset,
        .end = chunk->offset + chunk->size,
        .values_left = chunk->value_count,
        .read_size = read_size,
        .window = {bytes, bytes ? (size_t)chunk->size : 0},
        .buffer = pages->buffer,
    };
    return find_codec(&pages->codec, ice_thrift_int(chunk->column, PQ_COLUMN_CODEC, -1), err);
}

static size_t bytes_left(const ice_parquet_pages *pages)
{
    return (size_t)(pages->end - pages->offset);
}

/* Makes the window hold `len` bytes, or all that are left. */
static ice_status fill(ice_parquet_pages *pages, size_t len, ice_error *err)
{
    size_t kept = pages->window.len;

    if (kept >= ICE_MIN(len, bytes_left(pages)))
        return ICE_OK;
    len = ICE_MIN(ICE_MAX(len + USUAL_HEADER, pages->read_size), bytes_left(pages));
    if (kept)
        memmove(pages->buffer.data, pages->window.data, kept);
    bool grows = len >= pages->buffer.cap;
    ICE_CHECK_ALLOC(ice_buf_reserve(&pages->buffer, len));
    if (grows)
        ice_huge_advise(pages->buffer.data, len);
    pages->window = (ice_slice){pages->buffer.data, len};
    return ice_input_read(pages->buffer.data + kept, pages->input, pages->offset + (int64_t)kept,
                          len - kept, err);
}

static ice_slice take(ice_parquet_pages *pages, size_t len)
{
    ice_slice bytes = {pages->window.data, len};

    pages->window = (ice_slice){bytes.data + len, pages->window.len - len};
    pages->offset += (int64_t)len;
    return bytes;
}

static ice_status read_header(ice_thrift **out, ice_parquet_pages *pages, ice_arena *scratch,
                              ice_error *err)
{
    for (size_t len = USUAL_HEADER;; len = pages->window.len * 4) {
        ICE_CHECK(fill(pages, len, err));
        ice_cursor in = ice_cursor_of(pages->window);
        ice_arena_reset(scratch);
        ice_status rc = ice_thrift_read(out, scratch, ICE_THRIFT_COMPACT, &in, err);
        if (rc == ICE_OK)
            pages->expanded_size +=
                (int64_t)take(pages, pages->window.len - ice_cursor_left(&in)).len;
        if (rc != ICE_CORRUPT)
            return rc;
        if (!in.bad || pages->window.len >= ICE_MIN(bytes_left(pages), MAX_HEADER))
            return ice_parquet_damaged(err, "its header is missing or unreadable");
    }
}

/* In version 2 the levels come first, and are never compressed. */
static bool split_levels(ice_parquet_page *page, const ice_thrift *details)
{
    ice_cursor in = ice_cursor_of(page->body);

    page->encoding = (int)ice_thrift_int(details, PQ_V2_ENCODING, -1);
    page->repetitions =
        ice_cursor_take(&in, (uint64_t)ice_thrift_int(details, PQ_V2_REPETITION_SIZE, -1));
    page->definitions =
        ice_cursor_take(&in, (uint64_t)ice_thrift_int(details, PQ_V2_DEFINITION_SIZE, -1));
    page->body = ice_cursor_take(&in, ice_cursor_left(&in));
    if (!ice_thrift_int(details, PQ_V2_IS_COMPRESSED, true))
        page->codec = ICE_CODEC_NONE;
    size_t levels = page->repetitions.len + page->definitions.len;
    return !in.bad && !__builtin_sub_overflow(page->expanded_size, levels, &page->expanded_size);
}

static bool parse_details(ice_parquet_page *page, ice_parquet_pages *pages,
                          const ice_thrift *header)
{
    static const int fields[] = {[PQ_DATA_PAGE] = PQ_PAGE_DATA,
                                 [PQ_DICTIONARY_PAGE] = PQ_PAGE_DICTIONARY,
                                 [PQ_DATA_PAGE_V2] = PQ_PAGE_DATA_V2};
    const ice_thrift *details = ice_thrift_get(header, fields[page->type]);
    int64_t count = ice_thrift_int(details, PQ_DATA_VALUES, -1);

    if (count < 0 || count > ICE_PARQUET_MAX_PAGE_VALUES)
        return false;
    page->value_count = (size_t)count;
    page->encoding = (int)ice_thrift_int(details, PQ_DATA_ENCODING, -1);
    if (page->type == PQ_DICTIONARY_PAGE)
        return page->encoding == PQ_PLAIN || page->encoding == PQ_PLAIN_DICTIONARY;
    pages->values_left -= count;
    page->definition_encoding = (int)ice_thrift_int(details, PQ_DATA_DEFINITION_ENCODING, -1);
    page->repetition_encoding = (int)ice_thrift_int(details, PQ_DATA_REPETITION_ENCODING, -1);
    return (page->type == PQ_DATA_PAGE || split_levels(page, details)) && page->encoding >= 0 &&
           pages->values_left >= 0;
}

static ice_status read_page(ice_parquet_page *page, ice_parquet_pages *pages, ice_arena *scratch,
                            ice_error *err)
{
    ice_thrift *header;

    ICE_CHECK(read_header(&header, pages, scratch, err));
    uint64_t type = (uint64_t)ice_thrift_int(header, PQ_PAGE_TYPE, -1);
    uint64_t size = (uint64_t)ice_thrift_int(header, PQ_PAGE_SIZE, -1);
    uint64_t expanded_size = (uint64_t)ice_thrift_int(header, PQ_PAGE_EXPANDED_SIZE, -1);
    if (type > PQ_DATA_PAGE_V2 || size > bytes_left(pages))
        return ice_parquet_damaged(err, "its header does not fit the column");
    if (ICE_MAX(size, expanded_size) > ICE_PARQUET_MAX_PAGE)
        return ice_error_set(err, ICE_CORRUPT, "a page is damaged, or over the limit of %zu MiB",
                             ICE_PARQUET_MAX_PAGE / MIB);
    ICE_CHECK(fill(pages, size, err));
    pages->expanded_size += (int64_t)expanded_size;
    *page = (ice_parquet_page){
        .type = (enum pq_page_type)type,
        .body = take(pages, size),
        .expanded_size = expanded_size,
        .codec = pages->codec,
        .has_crc = ice_thrift_get(header, PQ_PAGE_CRC) != NULL,
    };
    if (page->has_crc &&
        ice_crc32(0, page->body.data, size) != (uint32_t)ice_thrift_int(header, PQ_PAGE_CRC, 0))
        return ice_parquet_damaged(err, "its checksum does not match");
    if (type != PQ_INDEX_PAGE && !parse_details(page, pages, header))
        return ice_parquet_damaged(err, "its header does not fit the column");
    return ICE_OK;
}

ice_status ice_parquet_pages_next(ice_parquet_page *out, ice_parquet_pages *pages,
                                  ice_arena *scratch, ice_error *err)
{
    do
        ICE_CHECK(read_page(out, pages, scratch, err));
    while (out->type == PQ_INDEX_PAGE);
    return ICE_OK;
}

ice_status ice_parquet_pages_keep(ice_buf *holder, ice_parquet_page *page, ice_parquet_pages *pages,
                                  ice_error *err)
{
    /* Whichever is shorter is copied: the page, or what was read beyond it. */
    bool trades = page->body.len > pages->window.len && pages->buffer.data;
    ice_slice *copied = trades ? &pages->window : &page->body;

    holder->len = 0;
    ice_buf_append(holder, copied->data, copied->len);
    ICE_CHECK(ice_buf_check(holder, err));
    copied->data = holder->data;
    holder->len = 0;
    if (trades) {
        ice_buf whole = pages->buffer;
        pages->buffer = *holder;
        *holder = whole;
    }
    return ICE_OK;
}

/* Some writers make pages of 100 MB, whose memory takes as long to map as they take to expand. */
static bool renew(ice_buf *buffer, size_t size)
{
    ice_buf_clear(buffer);
    if (!ice_buf_reserve(buffer, size + size / 8))
        return false;
    ice_huge_advise(buffer->data, size);
    return true;
}

ice_status ice_parquet_page_expand(ice_slice *out, const ice_parquet_page *page, ice_buf *buffer,
                                   ice_codecs *codecs, ice_error *err)
{
    if (page->codec == ICE_CODEC_NONE && page->body.len == page->expanded_size) {
        *out = page->body;
        return ICE_OK;
    }
    buffer->len = 0;
    if (page->expanded_size >= buffer->cap)
        ICE_CHECK_ALLOC(renew(buffer, page->expanded_size));
    *out = (ice_slice){buffer->data, page->expanded_size};
    ice_status rc = ice_decompress(buffer->data, out->len, codecs, page->codec, page->body, err);
    if (rc == ICE_CORRUPT)
        ice_error_prefix(err, "a page is damaged");
    return rc;
}
