/* Parquet's mix of repeated and bit-packed runs, which holds levels, indexes and booleans. */
#ifndef ICE_FILES_PARQUET_RUNS_H
#define ICE_FILES_PARQUET_RUNS_H

#include "base/cursor.h"

typedef struct ice_parquet_runs {
    ice_cursor in;
    unsigned width; /* in bits, up to 32 */
    size_t left;    /* of the current run, which repeats `value` unless it is packed */
    uint32_t value;
    const uint8_t *packed; /* or NULL */
    size_t packed_used;    /* values */
} ice_parquet_runs;

/* The bits that values up to `highest` need. */
static inline unsigned ice_parquet_bit_width(uint32_t highest)
{
    return highest ? 32 - (unsigned)__builtin_clz(highest) : 0;
}

ice_parquet_runs ice_parquet_runs_of(ice_slice bytes, unsigned width);

/* Bytes that are all one packed run, without a header. */
ice_parquet_runs ice_parquet_runs_packed(ice_slice bytes, unsigned width);

/* These are false if the values run out. */
bool ice_parquet_runs_read8(uint8_t *out, ice_parquet_runs *runs, size_t count);
bool ice_parquet_runs_read32(uint32_t *out, ice_parquet_runs *runs, size_t count);

/* `width` bits, up to 64, from bit number `bit` of bytes that hold them and stop at `end`. */
uint64_t ice_parquet_bits_at(const uint8_t *bytes, const uint8_t *end, size_t bit, unsigned width);

void ice_parquet_runs_write8(ice_buf *out, const uint8_t *values, size_t count, unsigned width);
void ice_parquet_runs_write32(ice_buf *out, const uint32_t *values, size_t count, unsigned width);
void ice_parquet_runs_repeat(ice_buf *out, uint32_t value, size_t count, unsigned width);

/* Packs values without a header, padding them to a multiple of eight. */
void ice_parquet_pack8(ice_buf *out, const uint8_t *values, size_t count, unsigned width);

#endif
