/* The pages of one column chunk, in order. */
#ifndef ICE_FILES_PARQUET_PAGES_H
#define ICE_FILES_PARQUET_PAGES_H

#include "codec/compress.h"
#include "files/parquet/footer.h"

/* The most values, nulls among them, in one page. */
#define ICE_PARQUET_MAX_PAGE_VALUES ((int64_t)1 << 28)

typedef struct ice_parquet_page {
    enum pq_page_type type;
    size_t value_count;
    int encoding;
    int definition_encoding; /* these two in version 1 */
    int repetition_encoding;
    ice_slice repetitions; /* and these two in version 2 */
    ice_slice definitions;
    ice_slice body;
    size_t expanded_size; /* of the body */
    ice_codec codec;
    bool has_crc; /* which matched */
} ice_parquet_page;

/* Starts as {0}, and keeps its buffer from one chunk to the next. */
typedef struct ice_parquet_pages {
    ice_input *input;
    ice_codec codec;
    int64_t offset; /* of the window */
    int64_t end;
    int64_t values_left;
    int64_t expanded_size; /* of the pages so far, with their headers */
    size_t read_size;
    ice_slice window;
    ice_buf buffer;
} ice_parquet_pages;

/* How much to read at once: local reads are cheap and best kept in the processor's cache. */
size_t ice_parquet_read_size(const ice_parquet_file *file, size_t columns);

/* `bytes` are the whole chunk's, if the caller has them; else NULL. */
ICE_RESULT ice_parquet_pages_start(ice_parquet_pages *pages, const ice_parquet_file *file,
                                   const ice_parquet_chunk *chunk, const uint8_t *bytes,
                                   size_t read_size, ice_error *err);

/* The next data or dictionary page, valid until the next call. There is one while `values_left`
 * is above 0. `scratch` is reset. */
ICE_RESULT ice_parquet_pages_next(ice_parquet_page *out, ice_parquet_pages *pages,
                                  ice_arena *scratch, ice_error *err);

/* Makes the last page's body outlast the next call, in `holder`. */
ICE_RESULT ice_parquet_pages_keep(ice_buf *holder, ice_parquet_page *page, ice_parquet_pages *pages,
                                  ice_error *err);

/* The page's body, decompressed into `buffer` if need be. */
ICE_RESULT ice_parquet_page_expand(ice_slice *out, const ice_parquet_page *page, ice_buf *buffer,
                                   ice_codecs *codecs, ice_error *err);

/* Fails with ICE_CORRUPT: "a page is damaged: <cause>". */
#define ice_parquet_damaged(err, cause) ice_error_set(err, ICE_CORRUPT, "a page is damaged: " cause)

#endif
