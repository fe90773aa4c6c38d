#include "files/csv/reader.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "column/text.h"

/* A chunk, its index and its columns fit in a core's own cache. */
#define CHUNK_BYTES ((size_t)256 << 10)
#define MAX_ROW_BYTES ((size_t)64 << 20)
#define MAX_HEADER_BYTES ((size_t)2 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MARK_BYTES (sizeof(BYTE_ORDER_MARK) - 1)

struct ice_csv_reader {
    ice_arena arena;
    ice_csv_layout layout;
    ice_runtime *runtime;
    ice_csv_chunk_fn visit;
    void *context;

    pthread_mutex_t lock; /* guards the rest */
    ice_text_stream *stream;
    bool ended;
    ice_buf rest; /* read, and in no chunk yet */
    int64_t line; /* on which `rest` starts */
    ice_csv_counts counts;
    int64_t failed_chunk; /* the first line of the earliest that failed, or 0 */
    ice_error failure;
};

static int64_t count_lines(const ice_buf *text, size_t len, uint8_t newline)
{
    int64_t lines = 0;
    for (size_t at = 0; at < len; at++)
        lines += text->data[at] == newline;
    return lines;
}

int64_t ice_csv_line(const ice_csv_chunk *chunk, size_t row, size_t column)
{
    size_t start = chunk->index.starts[chunk->rows[row] + column];
    return chunk->first_line + count_lines(&chunk->text, start, chunk->layout->dialect.newline);
}

void ice_csv_blame(ice_error *err, const ice_csv_chunk *chunk, size_t row, size_t column)
{
    const char *name = chunk->layout->names[column];
    ice_error_prefix(err, "line %" PRId64 ", column %zu%s%s%s", ice_csv_line(chunk, row, column),
                     column + 1, *name ? " (" : "", ice_text_excerpt(ice_slice_of(name)).text,
                     *name ? ")" : "");
}

static void hint_at_backslashes(ice_error *err, ice_slice text, const ice_csv_dialect *dialect)
{
    if (!dialect->backslash && memmem(text.data, text.len, "\\\"", 2))
        ice_error_append(err, "; if the file writes quotes as \\\", add --backslash-escapes");
}

ice_status ice_csv_read_cell(ice_csv_field *out, ice_buf *scratch, const ice_csv_chunk *chunk,
                             size_t row, size_t column, ice_error *err)
{
    ice_slice raw = ice_csv_cell(chunk, row, column);

    if (ice_csv_unquote(out, scratch, raw, &chunk->layout->dialect))
        return ice_buf_check(scratch, err);
    ice_error_format(err, ICE_BAD_VALUE,
                     "%s has text after its closing quote; write a quote inside quotes as \"\"",
                     ice_text_excerpt(raw).text);
    hint_at_backslashes(err, raw, &chunk->layout->dialect);
    ice_csv_blame(err, chunk, row, column);
    return ICE_BAD_VALUE;
}

/* Cutting chunks. */

/* Reads until `text` has about `len` bytes. At the end, it ends the last line. */
static ice_status fill(ice_buf *text, ice_csv_reader *reader, size_t len, ice_error *err)
{
    uint8_t newline = reader->layout.dialect.newline;

    while (!reader->ended && text->len + CHUNK_BYTES / 4 < len) {
        size_t before = text->len;
        ice_status rc = ice_text_stream_read(text, reader->stream, len - before, err);
        if (rc == ICE_BAD_VALUE)
            ice_error_prefix(err, "line %" PRId64,
                             reader->line + count_lines(text, before, newline ? newline : '\n'));
        ICE_CHECK(rc);
        reader->ended = text->len == before;
    }
    if (reader->ended && newline && text->len && text->data[text->len - 1] != newline)
        ice_buf_putc(text, newline);
    uint8_t *slack = ice_buf_reserve(text, ICE_CSV_SLACK);
    ICE_CHECK_ALLOC(slack);
    memset(slack, 0, ICE_CSV_SLACK);
    return ice_buf_check(text, err);
}

static ice_status endless_row(const ice_csv_reader *reader, ice_slice text, ice_error *err)
{
    if (reader->ended)
        ice_error_format(err, ICE_BAD_VALUE,
                         "a quote in the row '%s' is never closed; the file may be cut short",
                         ice_text_excerpt(text).text);
    else
        ice_error_format(
            err, ICE_BAD_VALUE,
            "the row '%s' is longer than the limit of %zu MiB; a quote may be unclosed",
            ice_text_excerpt(text).text, MAX_ROW_BYTES >> 20);
    hint_at_backslashes(err, text, &reader->layout.dialect);
    ice_error_prefix(err, "line %" PRId64, reader->line);
    return ICE_BAD_VALUE;
}

/* Leaves the chunk without text at the end. */
static ice_status cut_chunk(ice_csv_chunk *chunk, ice_csv_reader *reader, ice_error *err)
{
    ice_buf *text = &chunk->text;
    size_t lines = 0;
    size_t len = 0;

    chunk->first_line = reader->line;
    text->len = 0;
    ice_buf_append(text, reader->rest.data, reader->rest.len);
    for (size_t wanted = CHUNK_BYTES; !len; wanted *= 2) {
        ICE_CHECK(fill(text, reader, wanted, err));
        if (!text->len)
            return ICE_OK;
        len = ice_csv_measure(&lines, ice_buf_slice(text), &reader->layout.dialect);
        if (!len && (reader->ended || wanted >= MAX_ROW_BYTES))
            return endless_row(reader, ice_buf_slice(text), err);
    }
    reader->rest.len = 0;
    ice_buf_append(&reader->rest, text->data + len, text->len - len);
    reader->line += (int64_t)lines;
    text->len = len;
    return ice_buf_check(&reader->rest, err);
}

/* Choosing a chunk's rows. */

static bool are_blank(const ice_csv_chunk *chunk, size_t first, size_t end)
{
    for (size_t field = first; field < end; field++)
        if (!ice_csv_is_blank(ice_csv_raw(chunk->text.data, chunk->index.starts, field)))
            return false;
    return true;
}

static ice_slice record_text(const ice_csv_chunk *chunk, size_t first, size_t end)
{
    const uint32_t bounds[] = {chunk->index.starts[first], chunk->index.starts[end]};
    return ice_csv_raw(chunk->text.data, bounds, 0);
}

/* Separators alone make an empty row, as spreadsheets write it. A row of "" holds values. */
static bool is_empty_row(ice_slice text, uint8_t separator)
{
    for (size_t at = 0; at < text.len; at++)
        if (text.data[at] != separator && text.data[at] != ' ' && text.data[at] != '\t')
            return false;
    return true;
}

static bool repeats_header(ice_slice text, const ice_csv_layout *layout)
{
    if (text.len == layout->header.len + MARK_BYTES &&
        !memcmp(text.data, BYTE_ORDER_MARK, MARK_BYTES))
        text = (ice_slice){text.data + MARK_BYTES, layout->header.len};
    return layout->column_count > 1 && ice_slice_equal(text, layout->header);
}

static ice_status wrong_width(const ice_csv_chunk *chunk, size_t width, ice_slice text,
                              ice_error *err)
{
    const ice_csv_layout *layout = chunk->layout;

    ice_error_format(err, ICE_BAD_VALUE,
                     "line %" PRId64 " has %zu field%s, but the %s has %zu: '%s'; %s",
                     ice_csv_line(chunk, chunk->row_count, 0), width, width == 1 ? "" : "s",
                     layout->header.len ? "header" : "first row", layout->column_count,
                     ice_text_excerpt(text).text,
                     width > layout->column_count ? "put quotes around values that hold a separator"
                                                  : "complete or remove the row");
    hint_at_backslashes(err, text, &layout->dialect);
    return ICE_BAD_VALUE;
}

/* Stops at a row of the wrong width, with those before it chosen. The rows replace the records. */
static ice_status choose_rows(ice_csv_chunk *chunk, ice_csv_counts *counts, ice_error *err)
{
    const ice_csv_layout *layout = chunk->layout;
    const size_t columns = layout->column_count;
    uint32_t *records = chunk->index.records;

    /* A first byte that neither an empty row nor a header can have. */
    bool starts_plainly[256];
    for (int byte = 0; byte < 256; byte++)
        starts_plainly[byte] = byte > ' ' && byte != layout->dialect.separator &&
                               byte != (uint8_t)BYTE_ORDER_MARK[0] &&
                               !(layout->header.len && byte == layout->header.data[0]);
    chunk->rows = records;
    chunk->row_count = 0;
    for (size_t r = 0, count = chunk->index.record_count; r < count; r++) {
        size_t first = records[r];
        size_t end = records[r + 1];
        records[chunk->row_count] = (uint32_t)first;
        if (end - first == columns &&
            starts_plainly[chunk->text.data[chunk->index.starts[first]]]) {
            chunk->row_count++;
            continue;
        }
        ice_slice text = record_text(chunk, first, end);
        if (!columns || is_empty_row(text, layout->dialect.separator))
            counts->empty_rows++;
        else if (repeats_header(text, layout))
            counts->repeated_headers++;
        else if (end - first >= columns && are_blank(chunk, first + columns, end))
            chunk->row_count++;
        else
            return wrong_width(chunk, end - first, text, err);
    }
    counts->rows += (int64_t)chunk->row_count;
    return ICE_OK;
}

static bool ends_with_a_total(const ice_csv_chunk *chunk)
{
    static const char *const labels[] = {"total", "totals", "total:", "grand total",
                                         "sum",   "合計",   "合计",   "합계"};
    ice_slice first = ice_text_trim(ice_csv_cell(chunk, chunk->row_count - 1, 0));

    if (first.len > 2 && first.data[0] == '"')
        first = (ice_slice){first.data + 1, first.len - 2};
    for (size_t i = 0; i < ICE_COUNT(labels); i++)
        if (ice_text_is_word(first, labels[i]))
            return true;
    return false;
}

static ice_status use_chunk(ice_csv_chunk *chunk, ice_csv_counts *counts,
                            const ice_csv_reader *reader, int worker, ice_error *err)
{
    ICE_CHECK(ice_runtime_check(reader->runtime, err));
    ICE_CHECK(
        ice_csv_split(&chunk->index, ice_buf_slice(&chunk->text), &reader->layout.dialect, err));
    ice_status shape = choose_rows(chunk, counts, err);
    if (chunk->row_count) {
        ice_error earlier;
        if (ends_with_a_total(chunk))
            counts->total_line = ice_csv_line(chunk, chunk->row_count - 1, 0);
        ice_status rc = reader->visit(reader->context, chunk, worker, &earlier);
        if (rc != ICE_OK) {
            *err = earlier;
            return rc;
        }
    }
    return shape;
}

/* Failures go to the reader, so that workers on earlier chunks may still replace them. */
static ice_status work(void *context, size_t index, int worker, ice_error *err)
{
    ice_csv_reader *reader = context;
    ice_csv_chunk chunk = {.layout = &reader->layout};
    ice_csv_counts counts = {0};
    ice_status rc = ICE_OK;

    (void)index;
    pthread_mutex_lock(&reader->lock);
    while (rc == ICE_OK && !reader->failed_chunk) {
        rc = cut_chunk(&chunk, reader, err);
        if (rc != ICE_OK || !chunk.text.len)
            break;
        pthread_mutex_unlock(&reader->lock);
        rc = use_chunk(&chunk, &counts, reader, worker, err);
        pthread_mutex_lock(&reader->lock);
    }
    if (rc != ICE_OK && (!reader->failed_chunk || chunk.first_line < reader->failed_chunk)) {
        reader->failed_chunk = chunk.first_line;
        reader->failure = *err;
        reader->failure.status = rc;
    }
    reader->counts.rows += counts.rows;
    reader->counts.total_line = ICE_MAX(reader->counts.total_line, counts.total_line);
    reader->counts.empty_rows += counts.empty_rows;
    reader->counts.repeated_headers += counts.repeated_headers;
    pthread_mutex_unlock(&reader->lock);
    ice_buf_clear(&chunk.text);
    ice_csv_index_clear(&chunk.index);
    return ICE_OK;
}

ice_status ice_csv_run(ice_csv_counts *out, ice_csv_reader *reader, ice_runtime *runtime, int width,
                       ice_csv_chunk_fn visit, void *context, ice_error *err)
{
    reader->runtime = runtime;
    reader->visit = visit;
    reader->context = context;
    if (reader->ended)
        width = 1;
    ICE_CHECK(ice_parallel_for(runtime, (size_t)width, width, work, reader, err));
    *out = reader->counts;
    if (reader->failed_chunk && err)
        *err = reader->failure;
    return reader->failure.status;
}

/* The start of the file. */

static void drop_front(ice_csv_reader *reader, size_t len)
{
    ice_buf *rest = &reader->rest;

    reader->line += count_lines(rest, len, reader->layout.dialect.newline);
    rest->len -= len;
    memmove(rest->data, rest->data + len, rest->len);
}

static ice_status skip(ice_csv_reader *reader, int64_t lines, ice_error *err)
{
    ice_buf *rest = &reader->rest;

    while (lines && rest->len) {
        size_t len = 0;
        while (lines && len < rest->len)
            lines -= rest->data[len++] == reader->layout.dialect.newline;
        drop_front(reader, len);
        ICE_CHECK(fill(rest, reader, CHUNK_BYTES, err));
    }
    return ICE_OK;
}

static ice_status refuse_other_formats(ice_slice start, ice_error *err)
{
    static const struct {
        const char *magic;
        const char *advice;
    } formats[] = {
        {"PK\x03\x04", "a zip archive or a spreadsheet; unpack it, or save it as CSV"},
        {"\xd0\xcf\x11\xe0", "a spreadsheet; save it as CSV"},
        {"PAR1\x15", "Parquet, which must be a whole, uncompressed file and not a pipe"},
        {"Obj\x01", "Avro; only CSV and Parquet can be loaded"},
        {"ORC\n", "ORC; only CSV and Parquet can be loaded"},
        {"{\"", "JSON; only CSV and Parquet can be loaded"},
        {"[{", "JSON; only CSV and Parquet can be loaded"},
        {"BZh91AY", "compressed with bzip2; pipe it through bzcat"},
        {"\xfd\x37zXZ", "compressed with xz; pipe it through xzcat"},
    };
    for (size_t i = 0; i < ICE_COUNT(formats); i++) {
        ice_slice magic = ice_slice_of(formats[i].magic);
        if (start.len >= magic.len && memcmp(start.data, magic.data, magic.len) == 0)
            return ice_error_set(err, ICE_UNSUPPORTED, "this is %s", formats[i].advice);
    }
    return ICE_OK;
}

static ice_status read_header(ice_csv_reader *reader, int64_t skip_lines,
                              const ice_csv_hints *hints, ice_error *err)
{
    ice_buf *rest = &reader->rest;
    ice_csv_layout *layout = &reader->layout;

    ICE_CHECK(fill(rest, reader, CHUNK_BYTES, err));
    if (!hints->no_title)
        ICE_CHECK(refuse_other_formats(ice_buf_slice(rest), err));
    uint8_t newline = layout->dialect.newline = ice_csv_find_newline(ice_buf_slice(rest));
    if (rest->len >= MARK_BYTES && memcmp(rest->data, BYTE_ORDER_MARK, MARK_BYTES) == 0)
        drop_front(reader, MARK_BYTES);
    ICE_CHECK(skip(reader, skip_lines, err));
    for (size_t wanted = CHUNK_BYTES; wanted <= MAX_HEADER_BYTES; wanted *= 2) {
        ICE_CHECK(fill(rest, reader, wanted, err));
        ICE_CHECK(
            ice_csv_find_layout(layout, &reader->arena, ice_buf_slice(rest), newline, hints, err));
        if (layout->column_count || reader->ended) {
            drop_front(reader, layout->body_start);
            return ICE_OK;
        }
    }
    return ice_error_set(err, ICE_BAD_VALUE, "no header ends within its first %zu MiB; is it CSV?",
                         MAX_HEADER_BYTES >> 20);
}

ice_status ice_csv_open(ice_csv_reader **out, ice_text_stream *stream, int64_t skip_lines,
                        const ice_csv_hints *hints, ice_error *err)
{
    ice_csv_reader *reader = malloc(sizeof(*reader));

    *out = NULL;
    ICE_CHECK_ALLOC(reader);
    *reader = (ice_csv_reader){.lock = PTHREAD_MUTEX_INITIALIZER, .stream = stream, .line = 1};
    ice_status rc = read_header(reader, skip_lines, hints, err);
    if (rc == ICE_OK)
        *out = reader;
    else
        ice_csv_free(reader);
    return rc;
}

const ice_csv_layout *ice_csv_reader_layout(const ice_csv_reader *reader)
{
    return &reader->layout;
}

void ice_csv_free(ice_csv_reader *reader)
{
    if (!reader)
        return;
    ice_buf_clear(&reader->rest);
    ice_arena_clear(&reader->arena);
    free(reader);
}
