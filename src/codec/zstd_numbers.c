/* The input is cut into words of 8 bytes. Each becomes one sequence: its first bytes as they are,
 * and its last bytes copied from an earlier word. For an integer that is a recent one. A short
 * decimal fraction has one of few patterns in its five low bytes, so for doubles the words are cut
 * to end with those, and the earlier word is the last with that ending. */
#include "codec/zstd_numbers.h"

#include <stdlib.h>

#include "base/vectorize.h"

#define INLINE static inline __attribute__((always_inline))

enum {
    WORD = 8,
    REAL_SHIFT = 5,
    MIN_MATCH = 3,
    BLOCK_WORDS = 8192,
    MAX_BLOCK = 128 << 10,
    FAR_WORDS = 32,
    ENDING_BITS = 12,
    STATE_BITS = 7,
    STATES = 1 << STATE_BITS,
    SYMBOLS = 36,
    LAST_OFFSET = 1, /* the code for the offset of the sequence before */
    OFFSET_BIAS = 3,
    RAW_BLOCK = 0,
    SEQUENCES_BLOCK = 2,
    BLOCK_HEADER = 3,
    BLOCK_OVERHEAD = 256,
};

/* In the order of their tables in a block. */
enum {
    LITERALS,
    OFFSET,
    MATCH,
    FIELDS
};

typedef struct sequence {
    uint8_t symbols[FIELDS];
    uint8_t extra_bits;
    uint32_t extra; /* the rest of the literals' length, then that of the offset */
} sequence;

/* For each symbol and each state that may follow it, the state that gives it. */
typedef struct coder {
    struct step {
        uint8_t state;
        uint8_t bits;
    } steps[SYMBOLS][STATES];
} coder;

typedef struct workspace {
    sequence sequences[BLOCK_WORDS + 1];
    size_t count;
    coder coders[FIELDS];
    uint16_t endings[1 << ENDING_BITS];
} workspace;

/* Writes up to 8 bytes past `at`. */
typedef struct bit_writer {
    uint8_t *at;
    uint64_t held;
    unsigned count;
} bit_writer;

static inline void put_bits(bit_writer *out, uint64_t value, unsigned bits)
{
    out->held |= value << out->count;
    out->count += bits;
}

static inline void flush_bits(bit_writer *out)
{
    memcpy(out->at, &out->held, sizeof out->held);
    out->at += out->count / 8;
    out->held >>= out->count & ~7U;
    out->count &= 7;
}

static uint8_t *end_bits(bit_writer *out)
{
    flush_bits(out);
    return out->at + (out->count > 0);
}

static uint8_t *put_bytes(uint8_t *at, uint64_t value, size_t len)
{
    memcpy(at, &value, len);
    return at + len;
}

static inline unsigned high_bit(uint32_t value)
{
    return 31 - (unsigned)__builtin_clz(value);
}

/* Finding sequences. */

static void code_long_literals(sequence *out, uint32_t len)
{
    static const uint8_t starts[] = {16, 18, 20, 22, 24, 28, 32, 40, 48, 64};
    unsigned symbol = high_bit(len) + 19, bits = high_bit(len), index = 0;

    if (len < 64) {
        while (starts[index + 1] <= len)
            index++;
        symbol = 16 + index;
        bits = high_bit((uint32_t)(starts[index + 1] - starts[index]));
    }
    out->symbols[LITERALS] = (uint8_t)symbol;
    out->extra = out->extra << bits | (len & ((1U << bits) - 1));
    out->extra_bits += bits;
}

static inline uint64_t word_at(const uint8_t *words, size_t index)
{
    uint64_t word;
    memcpy(&word, words + index * WORD, WORD);
    return word;
}

/* At most 7, since the code for the last offset means another after no literals. */
static inline unsigned shared_bytes(uint64_t a, uint64_t b)
{
    return (unsigned)__builtin_clzll((a ^ b) | 1) / 8;
}

/* A reader copies faster from a word that it has not just written, so use one if it is as good. */
static size_t choose_lag(const uint8_t *words, size_t count)
{
    unsigned near = 0, far = 0;

    for (size_t i = FAR_WORDS; i < count; i += count / 64 + 1) {
        near += shared_bytes(word_at(words, i), word_at(words, i - 1));
        far += shared_bytes(word_at(words, i), word_at(words, i - FAR_WORDS));
    }
    return far + 2 >= near ? FAR_WORDS : 1;
}

/* Returns the end of the literals. */
INLINE uint8_t *find_sequences(uint8_t *literals, workspace *space, const uint8_t *words,
                               size_t count, bool reals)
{
    sequence *next = space->sequences;
    uint32_t pending = WORD, last_offset = 0;
    size_t lag = reals ? 1 : choose_lag(words, count);

    memset(space->endings, 0, sizeof space->endings);
    literals = put_bytes(literals, word_at(words, 0), WORD);
    for (size_t i = 1; i < count; i++) {
        uint64_t word = word_at(words, i);
        size_t earlier = i - (i < lag ? 1 : lag);
        if (reals) {
            uint16_t *slot =
                &space->endings[(word >> 16) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - ENDING_BITS)];
            earlier = *slot;
            *slot = (uint16_t)i;
        }
        unsigned shared = shared_bytes(word, word_at(words, earlier));
        memcpy(literals, &word, WORD);
        if (shared < MIN_MATCH) {
            literals += WORD;
            pending += WORD;
            continue;
        }
        literals += WORD - shared;
        pending += WORD - shared;
        uint32_t offset = (uint32_t)(i - earlier) * WORD;
        uint32_t code = offset == last_offset ? LAST_OFFSET : offset + OFFSET_BIAS;
        unsigned bits = high_bit(code);
        *next = (sequence){{(uint8_t)pending, (uint8_t)bits, (uint8_t)(shared - MIN_MATCH)},
                           (uint8_t)bits,
                           code ^ 1U << bits};
        if (pending >= 16)
            code_long_literals(next, pending);
        next++;
        pending = 0;
        last_offset = offset;
    }
    space->count = (size_t)(next - space->sequences);
    return literals;
}

/* Finite state entropy. */

/* Scales counts to add up to STATES, over two symbols at least. Returns the last of them. */
static unsigned share_states(unsigned *counts, size_t total)
{
    unsigned sum = 0, commonest = 0, last = 0;

    for (unsigned s = 0; s < SYMBOLS; s++)
        commonest = counts[s] > counts[commonest] ? s : commonest;
    counts[!commonest] += counts[commonest] == total;
    for (unsigned s = 0; s < SYMBOLS; s++) {
        if (counts[s]) {
            counts[s] = 1 + (unsigned)(counts[s] * (STATES - SYMBOLS / 4) / total);
            last = s;
        }
        sum += counts[s];
    }
    for (; sum > STATES; sum--) {
        for (unsigned s = 0; s < SYMBOLS; s++)
            commonest = counts[s] > counts[commonest] ? s : commonest;
        counts[commonest]--;
    }
    counts[commonest] += STATES - sum;
    return last;
}

static uint8_t *describe_shares(uint8_t *at, const unsigned *shares, unsigned last)
{
    bit_writer out = {.at = at};
    unsigned left = STATES;

    put_bits(&out, STATE_BITS - 5, 4);
    for (unsigned s = 0; s <= last; s++) {
        unsigned value = shares[s] + 1, bits = high_bit(left + 1);
        unsigned short_values = (2U << bits) - 1 - (left + 1);
        if (value < short_values)
            put_bits(&out, value, bits);
        else
            put_bits(&out, value + (value >> bits ? short_values : 0), bits + 1);
        left -= shares[s];
        for (unsigned zeros = shares[s] ? 0 : 3; zeros == 3;) {
            for (zeros = 0; zeros < 3 && !shares[s + 1]; s++)
                zeros++;
            put_bits(&out, zeros, 2);
        }
        flush_bits(&out);
    }
    return end_bits(&out);
}

/* Builds the decoder's table as the format prescribes, and turns it round. */
static void build_coder(coder *out, unsigned *shares, unsigned last)
{
    uint8_t symbols[STATES];

    for (unsigned s = 0, at = 0; s <= last; s++)
        for (unsigned i = 0; i < shares[s]; i++, at = (at + STATES / 2 + STATES / 8 + 3) % STATES)
            symbols[at] = (uint8_t)s;
    for (unsigned state = 0; state < STATES; state++) {
        unsigned rank = shares[symbols[state]]++, bits = STATE_BITS - high_bit(rank);
        for (unsigned after = rank << bits; after < (rank + 1) << bits; after++)
            out->steps[symbols[state]][after - STATES] =
                (struct step){(uint8_t)state, (uint8_t)bits};
    }
}

static uint8_t *write_tables(uint8_t *at, workspace *space)
{
    /* Several tallies, so that a run of one symbol does not wait on one counter. */
    unsigned tallies[4][FIELDS][SYMBOLS] = {0};

    for (size_t i = 0; i < space->count; i++)
        for (int field = 0; field < FIELDS; field++)
            tallies[i % 4][field][space->sequences[i].symbols[field]]++;
    *at++ = 0xa8; /* each field has a table of its own */
    for (int field = 0; field < FIELDS; field++) {
        unsigned *shares = tallies[0][field];
        for (int s = 0; s < SYMBOLS; s++)
            shares[s] += tallies[1][field][s] + tallies[2][field][s] + tallies[3][field][s];
        unsigned last = share_states(shares, space->count);
        at = describe_shares(at, shares, last);
        build_coder(&space->coders[field], shares, last);
    }
    return at;
}

static inline void encode(bit_writer *out, unsigned *state, const workspace *space,
                          const sequence *next, int field)
{
    struct step step = space->coders[field].steps[next->symbols[field]][*state];

    put_bits(out, *state & ((1U << step.bits) - 1), step.bits);
    *state = step.state;
}

/* Last to first, as the reader starts from the end. */
INLINE uint8_t *write_sequences(uint8_t *at, const workspace *space)
{
    const sequence *next = &space->sequences[space->count - 1];
    unsigned literals = 0, offset = 0, match = 0;
    bit_writer out = {.at = at}, unused = {0};

    encode(&unused, &offset, space, next, OFFSET);
    encode(&unused, &match, space, next, MATCH);
    encode(&unused, &literals, space, next, LITERALS);
    for (;;) {
        put_bits(&out, next->extra, next->extra_bits);
        flush_bits(&out);
        if (next == space->sequences)
            break;
        next--;
        encode(&out, &offset, space, next, OFFSET);
        encode(&out, &match, space, next, MATCH);
        encode(&out, &literals, space, next, LITERALS);
    }
    put_bits(&out, match, STATE_BITS);
    put_bits(&out, offset, STATE_BITS);
    put_bits(&out, literals, STATE_BITS);
    put_bits(&out, 1, 1);
    return end_bits(&out);
}

/* Blocks. */

static uint8_t *write_raw(uint8_t *at, const uint8_t *bytes, size_t len, bool last)
{
    at = put_bytes(at, len << 3 | RAW_BLOCK << 1 | last, BLOCK_HEADER);
    memcpy(at, bytes, len);
    return at + len;
}

ICE_VECTORIZED static uint8_t *write_words(uint8_t *block, workspace *space, const uint8_t *words,
                                           size_t count, bool reals)
{
    uint8_t *body = block + BLOCK_HEADER, *literals = body + 3;
    uint8_t *at = reals ? find_sequences(literals, space, words, count, true)
                        : find_sequences(literals, space, words, count, false);

    if (space->count < 128) /* fewer would be counted in one byte */
        return write_raw(block, words, count * WORD, false);
    put_bytes(body, (size_t)(at - literals) << 4 | 3 << 2, 3);
    *at++ = (uint8_t)(128 + (space->count >> 8));
    *at++ = (uint8_t)space->count;
    at = write_sequences(write_tables(at, space), space);
    if ((size_t)(at - body) >= count * WORD)
        return write_raw(block, words, count * WORD, false);
    put_bytes(block, (size_t)(at - body) << 3 | SEQUENCES_BLOCK << 1, BLOCK_HEADER);
    return at;
}

void ice_zstd_numbers(ice_buf *out, ice_slice in, size_t count, bool reals)
{
    size_t head = in.len - count * WORD + (reals ? REAL_SHIFT : 0);
    /* The last bytes, which may be less than a word, end the frame as they are. */
    size_t words = count - 1, blocks = (words + BLOCK_WORDS - 1) / BLOCK_WORDS;
    workspace *space = malloc(sizeof *space);
    /* Room to try a block that comes out larger than its words. */
    uint8_t *at = ice_buf_reserve(out, in.len + ICE_MIN(count, BLOCK_WORDS) * WORD +
                                           (in.len / (BLOCK_WORDS * WORD) + 3) * BLOCK_OVERHEAD);
    const uint8_t *next = in.data;

    out->failed |= !space;
    if (!at || !space) {
        free(space);
        return;
    }
    at = put_bytes(at, UINT64_C(0xa0fd2fb528), 5); /* one segment, whose size follows */
    at = put_bytes(at, in.len, 4);
    for (size_t len; head; head -= len, next += len) {
        len = ICE_MIN(head, MAX_BLOCK);
        at = write_raw(at, next, len, false);
    }
    for (size_t some; blocks; blocks--, words -= some, next += some * WORD) {
        some = (words + blocks - 1) / blocks;
        at = write_words(at, space, next, some, reals);
    }
    at = write_raw(at, next, (size_t)(in.data + in.len - next), true);
    out->len = (size_t)(at - out->data);
    free(space);
}
