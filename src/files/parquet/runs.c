#include "files/parquet/runs.h"

/* Values are packed eight at a time, so a group takes `width` whole bytes. */
#define GROUP 8

/* Kernels are written once, and compiled for each constant size or width that they are given. */
#define KERNEL static inline __attribute__((always_inline))

#define FOUR_WIDTHS(step, n) step((n) + 1) step((n) + 2) step((n) + 3) step((n) + 4)
#define COMMON_WIDTHS(step)                                                                        \
    FOUR_WIDTHS(step, 0)                                                                           \
    FOUR_WIDTHS(step, 4) FOUR_WIDTHS(step, 8) FOUR_WIDTHS(step, 12) FOUR_WIDTHS(step, 16)

KERNEL uint32_t load(const void *values, size_t size, size_t i)
{
    return size == 1 ? ((const uint8_t *)values)[i] : ((const uint32_t *)values)[i];
}

KERNEL void store(void *values, size_t size, size_t i, uint32_t value)
{
    if (size == 1)
        ((uint8_t *)values)[i] = (uint8_t)value;
    else
        ((uint32_t *)values)[i] = value;
}

ice_parquet_runs ice_parquet_runs_of(ice_slice bytes, unsigned width)
{
    return (ice_parquet_runs){.in = ice_cursor_of(bytes), .width = width};
}

static void start_packed(ice_parquet_runs *runs, uint64_t groups)
{
    /* Some writers leave out the padding of the last group. */
    size_t len = ICE_MIN(groups * runs->width, ice_cursor_left(&runs->in));

    runs->value = 0;
    runs->packed = runs->width ? ice_cursor_take(&runs->in, len).data : NULL;
    runs->packed_used = 0;
    runs->left = runs->width ? len * 8 / runs->width : groups * GROUP;
}

ice_parquet_runs ice_parquet_runs_packed(ice_slice bytes, unsigned width)
{
    ice_parquet_runs runs = ice_parquet_runs_of(bytes, width);

    start_packed(&runs, bytes.len);
    return runs;
}

static bool start_run(ice_parquet_runs *runs)
{
    uint64_t header = ice_cursor_varint(&runs->in);

    if (runs->in.bad || header > UINT32_MAX)
        return false;
    if (header & 1) {
        start_packed(runs, header >> 1);
        return true;
    }
    ice_slice bytes = ice_cursor_take(&runs->in, (runs->width + 7) / 8);
    runs->packed = NULL;
    runs->left = header >> 1;
    runs->value = 0;
    for (size_t i = 0; i < bytes.len; i++)
        runs->value |= (uint32_t)bytes.data[i] << (8 * i);
    return !runs->in.bad && ice_parquet_bit_width(runs->value) <= runs->width;
}

uint64_t ice_parquet_bits_at(const uint8_t *bytes, const uint8_t *end, size_t bit, unsigned width)
{
    const uint8_t *at = bytes + bit / 8;
    unsigned shift = bit % 8;
    uint64_t word = 0;

    if (end - at >= 8)
        memcpy(&word, at, 8);
    else
        memcpy(&word, at, (size_t)(end - at));
    word >>= shift;
    if (shift + width > 64)
        word |= (uint64_t)at[8] << (64 - shift);
    return width < 64 ? word & ((UINT64_C(1) << width) - 1) : word;
}

/* Reads up to eight bytes past the groups. */
KERNEL void unpack(void *restrict out, size_t size, const uint8_t *restrict in, size_t groups,
                   unsigned width)
{
    for (size_t g = 0; g < groups; g++, in += width) {
        for (unsigned i = 0; i < GROUP; i++) {
            uint64_t word;
            memcpy(&word, in + i * width / 8, sizeof word);
            store(out, size, g * GROUP + i,
                  (uint32_t)(word >> (i * width % 8) & ((UINT64_C(1) << width) - 1)));
        }
    }
}

static void unpack32(uint32_t *out, const uint8_t *in, size_t groups, unsigned width)
{
#define UNPACK(n)                                                                                  \
    case n:                                                                                        \
        unpack(out, sizeof *out, in, groups, n);                                                   \
        break;
    switch (width) {
        COMMON_WIDTHS(UNPACK)
    default:
        unpack(out, sizeof *out, in, groups, width);
    }
}

static void unpack8(uint8_t *out, const uint8_t *in, size_t groups, unsigned width)
{
    if (width != 1) {
        unpack(out, 1, in, groups, width);
        return;
    }
    for (size_t g = 0; g < groups; g++) {
        /* Byte i keeps bit i, which the addition carries to its top. */
        uint64_t bits = in[g] * UINT64_C(0x0101010101010101) & UINT64_C(0x8040201008040201);
        uint64_t flags = (bits + UINT64_C(0x7f7f7f7f7f7f7f7f)) >> 7 & UINT64_C(0x0101010101010101);
        memcpy(out + g * GROUP, &flags, sizeof flags);
    }
}

/* Reads some of `count` values from a packed run, and returns how many. */
KERNEL size_t read_packed(void *out, size_t size, ice_parquet_runs *runs, size_t count)
{
    size_t bit = runs->packed_used * runs->width;
    const uint8_t *at = runs->packed + bit / 8;
    size_t readable = (size_t)(runs->in.end - at);
    size_t groups = readable > 8 ? ICE_MIN(count / GROUP, (readable - 8) / runs->width) : 0;

    if (groups && runs->packed_used % GROUP == 0) {
        if (size == 1)
            unpack8(out, at, groups, runs->width);
        else
            unpack32(out, at, groups, runs->width);
        count = groups * GROUP;
    } else {
        count = ICE_MIN(count, GROUP - runs->packed_used % GROUP);
        for (size_t i = 0; i < count; i++, bit += runs->width)
            store(out, size, i,
                  (uint32_t)ice_parquet_bits_at(runs->packed, runs->in.end, bit, runs->width));
    }
    runs->packed_used += count;
    return count;
}

KERNEL bool read_runs(void *out, size_t size, ice_parquet_runs *runs, size_t count)
{
    while (count) {
        if (!runs->left && !start_run(runs))
            return false;
        size_t step = ICE_MIN(count, runs->left);
        uint32_t value = runs->value;
        if (runs->packed)
            step = read_packed(out, size, runs, step);
        else
            for (size_t i = 0; i < step; i++)
                store(out, size, i, value);
        out = (uint8_t *)out + step * size;
        runs->left -= step;
        count -= step;
    }
    return true;
}

bool ice_parquet_runs_read8(uint8_t *out, ice_parquet_runs *runs, size_t count)
{
    return read_runs(out, sizeof *out, runs, count);
}

bool ice_parquet_runs_read32(uint32_t *out, ice_parquet_runs *runs, size_t count)
{
    return read_runs(out, sizeof *out, runs, count);
}

/* Writes up to eight bytes past the groups. */
KERNEL void pack(uint8_t *restrict out, const void *restrict values, size_t size, size_t groups,
                 unsigned width)
{
    for (size_t g = 0; g < groups; g++, out += width) {
        uint8_t *to = out;
        uint64_t word = 0;
        unsigned bits = 0;
#pragma GCC unroll 8
        for (unsigned i = 0; i < GROUP; i++) {
            word |= (uint64_t)load(values, size, g * GROUP + i) << bits;
            bits += width;
            if (bits >= 32) {
                memcpy(to, &word, 4);
                to += 4;
                word >>= 32;
                bits -= 32;
            }
        }
        memcpy(to, &word, 4);
    }
}

static void pack32(uint8_t *out, const uint32_t *values, size_t groups, unsigned width)
{
#define PACK(n)                                                                                    \
    case n:                                                                                        \
        pack(out, values, sizeof *values, groups, n);                                              \
        break;
    switch (width) {
        COMMON_WIDTHS(PACK)
    default:
        pack(out, values, sizeof *values, groups, width);
    }
}

KERNEL void append_packed(ice_buf *out, const void *values, size_t size, size_t count,
                          unsigned width)
{
    size_t groups = count / GROUP;
    uint32_t last[GROUP] = {0};
    uint8_t *to = ice_buf_reserve(out, (groups + 1) * width + 8);

    if (!to)
        return;
    if (size != 1)
        pack32(to, values, groups, width);
    else if (width == 1)
        pack(to, values, 1, groups, 1);
    else
        pack(to, values, 1, groups, width);
    for (size_t i = 0; i < count % GROUP; i++)
        last[i] = load(values, size, groups * GROUP + i);
    pack32(to + groups * width, last, 1, width);
    out->len += (count + GROUP - 1) / GROUP * width;
}

void ice_parquet_pack8(ice_buf *out, const uint8_t *values, size_t count, unsigned width)
{
    append_packed(out, values, 1, count, width);
}

void ice_parquet_runs_repeat(ice_buf *out, uint32_t value, size_t count, unsigned width)
{
    ice_buf_varint(out, count << 1);
    ice_buf_append(out, &value, (width + 7) / 8);
}

KERNEL void write_packed(ice_buf *out, const uint8_t *values, size_t size, size_t count,
                         unsigned width)
{
    if (!count)
        return;
    ice_buf_varint(out, (count + GROUP - 1) / GROUP << 1 | 1);
    append_packed(out, values, size, count, width);
}

KERNEL bool group_repeats(const uint8_t *values, size_t size)
{
    return memcmp(values, values + size, (GROUP - 1) * size) == 0;
}

KERNEL void write_runs(ice_buf *out, const uint8_t *values, size_t size, size_t count,
                       unsigned width)
{
    /* A shorter run saves too little to be worth breaking a packed one. */
    size_t shortest = width >= 8 ? GROUP : 64 / ICE_MAX(width, 1);
    size_t written = 0;

    for (size_t i = 0; i + GROUP <= count;) {
        uint32_t value = load(values, size, i);
        size_t end = i;
        while (end + GROUP <= count &&
               ((load(values, size, end) == value) & (load(values, size, end + 7) == value)) &&
               group_repeats(values + end * size, size))
            end += GROUP;
        if (end - i < shortest) {
            i = ICE_MAX(end, i + GROUP);
            continue;
        }
        while (end < count && load(values, size, end) == value)
            end++;
        write_packed(out, values + written * size, size, i - written, width);
        ice_parquet_runs_repeat(out, value, end - i, width);
        i = written = end;
    }
    write_packed(out, values + written * size, size, count - written, width);
}

void ice_parquet_runs_write8(ice_buf *out, const uint8_t *values, size_t count, unsigned width)
{
    write_runs(out, values, sizeof *values, count, width);
}

void ice_parquet_runs_write32(ice_buf *out, const uint32_t *values, size_t count, unsigned width)
{
    write_runs(out, (const uint8_t *)values, sizeof *values, count, width);
}
