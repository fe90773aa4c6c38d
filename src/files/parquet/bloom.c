#include "files/parquet/bloom.h"

#include <math.h>
#include <xxhash.h>

#include "codec/thrift.h"
#include "files/parquet/plain.h"

#define BLOCK_WORDS 8
#define BLOCK_BYTES (BLOCK_WORDS * sizeof(uint32_t))

void ice_parquet_bloom_hash(ice_buf *hashes, ice_slice plain, size_t width)
{
    for (const uint8_t *at = plain.data; plain.len && at < plain.data + plain.len;) {
        ice_slice value = ice_parquet_take_plain(&at, width);
        uint64_t hash = XXH64(value.data, value.len, 0);
        ice_buf_append(hashes, &hash, sizeof hash);
    }
}

static void write_header(ice_buf *out, size_t size)
{
    ice_arena arena = {0};
    ice_thrift_builder builder = {&arena, false};
    ice_thrift *header = ice_thrift_new_struct(&builder);

    ice_thrift_set_i32(&builder, header, PQ_BLOOM_SIZE, (int32_t)size);
    /* Each is a union with one member so far. */
    for (int field = PQ_BLOOM_ALGORITHM; field <= PQ_BLOOM_COMPRESSION; field++)
        ice_thrift_set_struct(&builder, ice_thrift_set_struct(&builder, header, field), 1);
    if (builder.failed)
        out->failed = true;
    else
        ice_thrift_write(out, ICE_THRIFT_COMPACT, header);
    ice_arena_clear(&arena);
}

void ice_parquet_bloom_write(ice_buf *out, const ice_buf *hashes, double false_hits,
                             size_t max_bytes)
{
    static const uint32_t salts[BLOCK_WORDS] = {0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d,
                                                0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31};
    const uint64_t *values = (const uint64_t *)(void *)hashes->data;
    size_t count = hashes->len / sizeof *values, size = BLOCK_BYTES;
    double wanted = -(double)count / log(1 - pow(false_hits, 1.0 / BLOCK_WORDS));

    while ((double)size < wanted && size * 2 <= max_bytes)
        size *= 2;
    write_header(out, size);
    uint8_t *blocks = ice_buf_reserve(out, size);
    if (!blocks)
        return;
    memset(blocks, 0, size);
    out->len += size;
    for (size_t i = 0; i < count; i++) {
        uint8_t *block = blocks + ((values[i] >> 32) * (size / BLOCK_BYTES) >> 32) * BLOCK_BYTES;
        for (size_t word = 0; word < BLOCK_WORDS; word++) {
            uint32_t bit = (uint32_t)values[i] * salts[word] >> 27;
            block[word * sizeof bit + bit / 8] |= (uint8_t)(1U << bit % 8);
        }
    }
}
