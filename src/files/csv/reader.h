/* Reading a CSV file in chunks of whole rows, on several threads. One thread at a time cuts the
 * next chunk off the stream; each then splits and uses its own. Errors name the line. */
#ifndef ICE_FILES_CSV_READER_H
#define ICE_FILES_CSV_READER_H

#include "files/csv/field.h"
#include "files/csv/layout.h"
#include "files/text_stream.h"

typedef struct ice_csv_reader ice_csv_reader;

/* Rows that each have at least the header's fields, and nothing in any further ones. */
typedef struct ice_csv_chunk {
    const ice_csv_layout *layout;
    ice_buf text; /* with ICE_CSV_SLACK readable bytes after it */
    int64_t first_line;
    ice_csv_index index;
    const uint32_t *rows; /* each row's first field */
    size_t row_count;
} ice_csv_chunk;

static inline ice_slice ice_csv_cell(const ice_csv_chunk *chunk, size_t row, size_t column)
{
    return ice_csv_raw(chunk->text.data, chunk->index.starts, chunk->rows[row] + column);
}

/* The line on which a cell starts. It counts them, so it is for messages. */
int64_t ice_csv_line(const ice_csv_chunk *chunk, size_t row, size_t column);

/* Puts "line 7, column 2 (name): " before the message. */
void ice_csv_blame(ice_error *err, const ice_csv_chunk *chunk, size_t row, size_t column);

/* ice_csv_unquote() for a cell, failing with ICE_BAD_VALUE. */
ICE_RESULT ice_csv_read_cell(ice_csv_field *out, ice_buf *scratch, const ice_csv_chunk *chunk,
                             size_t row, size_t column, ice_error *err);

/* Passes over `skip_lines` lines, then reads the header. The stream is borrowed. */
ICE_RESULT ice_csv_open(ice_csv_reader **out, ice_text_stream *stream, int64_t skip_lines,
                        const ice_csv_hints *hints, ice_error *err);
const ice_csv_layout *ice_csv_reader_layout(const ice_csv_reader *reader);

/* `worker` is below the run's width. */
typedef ice_status (*ice_csv_chunk_fn)(void *context, const ice_csv_chunk *chunk, int worker,
                                       ice_error *err);

typedef struct ice_csv_counts {
    int64_t rows;
    int64_t empty_rows;       /* these two are passed over */
    int64_t repeated_headers; /* as in files that were joined end to end */
    int64_t total_line;       /* of a last row that reads like a total, which is kept; or 0 */
} ice_csv_counts;

/* Visits every chunk. Of several failures, it returns the one earliest in the file. */
ICE_RESULT ice_csv_run(ice_csv_counts *out, ice_csv_reader *reader, ice_runtime *runtime, int width,
                       ice_csv_chunk_fn visit, void *context, ice_error *err);
void ice_csv_free(ice_csv_reader *reader);

#endif
