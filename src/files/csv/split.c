#include "files/csv/split.h"

#include <stdlib.h>

#if defined(__x86_64__)
#include <immintrin.h>
#define WIDE __attribute__((target("avx2,bmi,bmi2,popcnt")))
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define BLOCK 64
#define INLINE static inline __attribute__((always_inline))

/* Bit i tells whether byte i of the block is `byte`. */
typedef uint64_t (*match_fn)(const uint8_t *block, uint8_t byte);

INLINE uint64_t match_baseline(const uint8_t *block, uint8_t byte)
{
    uint64_t bits = 0;
#if defined(__x86_64__)
    for (int at = 0; at < BLOCK; at += 16) {
        __m128i part = _mm_loadu_si128((const void *)(block + at));
        bits |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(part, _mm_set1_epi8((char)byte))) << at;
    }
#elif defined(__aarch64__)
    const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint8x16_t parts[4];
    for (size_t i = 0; i < 4; i++)
        parts[i] = vandq_u8(vceqq_u8(vld1q_u8(block + 16 * i), vdupq_n_u8(byte)), weights);
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(parts[0], parts[1]), vpaddq_u8(parts[2], parts[3]));
    bits = vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
#else
    for (int at = 0; at < BLOCK; at++)
        bits |= (uint64_t)(block[at] == byte) << at;
#endif
    return bits;
}

typedef struct scanner {
    ice_slice text;
    ice_csv_dialect dialect;
    uint64_t inside;   /* all ones if the last block ended within quotes */
    uint64_t may_open; /* 1 if a quote may follow its last byte */
} scanner;

typedef struct marks {
    uint64_t field_ends;
    uint64_t record_ends;
    uint64_t newlines; /* quoted ones too */
} marks;

INLINE uint64_t running_parity(uint64_t bits)
{
    bits ^= bits << 1;
    bits ^= bits << 2;
    bits ^= bits << 4;
    bits ^= bits << 8;
    bits ^= bits << 16;
    return bits ^ bits << 32;
}

static size_t run_before(const uint8_t *text, size_t at, uint8_t byte)
{
    size_t count = 0;
    while (count < at && text[at - count - 1] == byte)
        count++;
    return count;
}

static uint64_t without_escaped(const uint8_t *text, size_t base, uint64_t quotes)
{
    for (uint64_t left = quotes; left; left &= left - 1)
        if (run_before(text, base + (size_t)__builtin_ctzll(left), '\\') % 2)
            quotes ^= left & -left;
    return quotes;
}

static bool follows_padding(const uint8_t *text, size_t at, ice_csv_dialect dialect)
{
    at -= run_before(text, at, ' ');
    return dialect.padded &&
           (!at || text[at - 1] == dialect.separator || text[at - 1] == dialect.newline);
}

INLINE marks scan_block(scanner *self, size_t base, match_fn match)
{
    const uint8_t *text = self->text.data;
    size_t left = self->text.len - base;
    uint64_t present = left < BLOCK ? (UINT64_C(1) << left) - 1 : UINT64_MAX;
    uint64_t newlines = match(text + base, self->dialect.newline) & present;
    uint64_t ends = (match(text + base, self->dialect.separator) & present) | newlines;
    uint64_t quotes = match(text + base, '"') & present;
    uint64_t inside;
    uint64_t before_opening;

    if (self->dialect.backslash)
        quotes = without_escaped(text, base, quotes);
    /* Quotes pair up, except those that would open in mid-field: drop the first and look again. */
    for (uint64_t excused = self->may_open;;) {
        inside = running_parity(quotes) ^ self->inside;
        before_opening = ends | (quotes & ~inside);
        uint64_t strays = quotes & inside & ~(before_opening << 1 | excused);
        if (__builtin_expect(!strays, 1))
            break;
        if (follows_padding(text, base + (size_t)__builtin_ctzll(strays), self->dialect))
            excused |= strays & -strays;
        else
            quotes ^= strays & -strays;
    }
    self->inside = 0 - (inside >> 63);
    self->may_open = before_opening >> 63;
    return (marks){ends & ~inside, newlines & ~inside, newlines};
}

INLINE void split_with(ice_csv_index *index, scanner self, match_fn match)
{
    const uint64_t last_bit = UINT64_C(1) << 63;
    uint32_t *starts = index->starts;
    uint32_t *records = index->records;
    uint32_t fields = 0;

    *starts++ = *records++ = 0;
    for (size_t base = 0; base < self.text.len; base += BLOCK) {
        marks found = scan_block(&self, base, match);
        uint64_t ends = found.field_ends;
        uint64_t record_ends = found.record_ends;

        /* Both loops write spare entries, which costs less than guessing where they stop. */
        do {
            uint64_t through = record_ends ^ (record_ends - 1);
            *records = fields + (uint32_t)__builtin_popcountll(ends & through);
            records += record_ends != 0;
            record_ends &= record_ends - 1;
        } while (record_ends);
        uint32_t *to = starts + fields;
        fields += (uint32_t)__builtin_popcountll(ends);
        do {
#pragma GCC unroll 8
            for (int i = 0; i < 8; i++, ends &= ends - 1)
                *to++ = (uint32_t)base + 1 + (uint32_t)__builtin_ctzll(ends | last_bit);
        } while (ends);
    }
    index->record_count = (size_t)(records - index->records) - 1;
}

INLINE size_t measure_with(size_t *lines, scanner self, match_fn match)
{
    size_t newlines = 0;
    size_t len = 0;

    for (size_t base = 0; base < self.text.len; base += BLOCK) {
        marks found = scan_block(&self, base, match);
        size_t end = base + BLOCK - (size_t)__builtin_clzll(found.record_ends | 1);
        len = __builtin_expect_with_probability(found.record_ends != 0, 1, 0.5) ? end : len;
        newlines += (size_t)__builtin_popcountll(found.newlines);
    }
    for (size_t at = len; at < self.text.len; at++)
        newlines -= self.text.data[at] == self.dialect.newline;
    *lines = newlines;
    return len;
}

#ifdef WIDE
WIDE INLINE uint64_t match_wide(const uint8_t *block, uint8_t byte)
{
    __m256i wanted = _mm256_set1_epi8((char)byte);
    __m256i low = _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)block), wanted);
    __m256i high = _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)(block + 32)), wanted);
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)_mm256_movemask_epi8(high) << 32;
}

WIDE static void split_wide(ice_csv_index *index, scanner self)
{
    split_with(index, self, match_wide);
}

WIDE static size_t measure_wide(size_t *lines, scanner self)
{
    return measure_with(lines, self, match_wide);
}

static bool has_wide_vectors(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}
#endif

ice_status ice_csv_split(ice_csv_index *index, ice_slice text, const ice_csv_dialect *dialect,
                         ice_error *err)
{
    scanner self = {text, *dialect, .may_open = 1};

    if (index->capacity < text.len + BLOCK) {
        /* Room for the worst case, of which only the pages in use are ever touched. */
        size_t capacity = text.len + text.len / 4 + BLOCK;
        ice_csv_index_clear(index);
        index->starts = malloc(capacity * sizeof(uint32_t));
        index->records = malloc(capacity * sizeof(uint32_t));
        ICE_CHECK_ALLOC(index->starts && index->records);
        index->capacity = capacity;
    }
#ifdef WIDE
    if (has_wide_vectors()) {
        split_wide(index, self);
        return ICE_OK;
    }
#endif
    split_with(index, self, match_baseline);
    return ICE_OK;
}

size_t ice_csv_measure(size_t *lines, ice_slice text, const ice_csv_dialect *dialect)
{
    scanner self = {text, *dialect, .may_open = 1};
#ifdef WIDE
    if (has_wide_vectors())
        return measure_wide(lines, self);
#endif
    return measure_with(lines, self, match_baseline);
}

void ice_csv_index_clear(ice_csv_index *index)
{
    free(index->starts);
    free(index->records);
    *index = (ice_csv_index){0};
}
