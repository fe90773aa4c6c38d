#include "files/parquet/dictionary.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "column/constant.h"
#include "column/entry_codes.h"

#define FIRST_SLOTS 16
#define SPARSE_SLOTS 4096 /* up to here a table is kept emptier, as misses cost more than room */
#define BLOCK_ROWS 256
#define UNSET UINT32_MAX
#define MIXER UINT64_C(0x9e3779b97f4a7c15)

typedef struct ice_parquet_slot {
    uint32_t hash;
    uint32_t entry; /* the index plus one; 0 in a free slot */
} slot;

static void forget_lookups(ice_parquet_dictionary *dictionary)
{
    free(dictionary->slots);
    dictionary->slots = NULL;
    dictionary->slot_count = 0;
    dictionary->known_serial = 0;
    ice_buf_clear(&dictionary->known);
    ice_buf_clear(&dictionary->starts);
}

void ice_parquet_dictionary_clear(ice_parquet_dictionary *dictionary)
{
    forget_lookups(dictionary);
    ice_buf_clear(&dictionary->plain);
    dictionary->count = 0;
}

static bool is_sparse(const ice_parquet_dictionary *dictionary)
{
    return dictionary->slot_count < (dictionary->dense ? SPARSE_SLOTS / 16 : SPARSE_SLOTS);
}

static bool grow(ice_parquet_dictionary *dictionary)
{
    size_t was = dictionary->slot_count;
    size_t count = was ? was * (is_sparse(dictionary) ? 4 : 2) : FIRST_SLOTS;
    slot *slots = calloc(count, sizeof *slots);

    if (!slots)
        return false;
    for (size_t i = 0; i < was; i++) {
        size_t at = dictionary->slots[i].hash & (count - 1);
        if (!dictionary->slots[i].entry)
            continue;
        while (slots[at].entry)
            at = (at + 1) & (count - 1);
        slots[at] = dictionary->slots[i];
    }
    free(dictionary->slots);
    dictionary->slots = slots;
    dictionary->slot_count = count;
    return true;
}

/* Returns the new index, or UNSET when memory runs out. */
static uint32_t add(ice_parquet_dictionary *dictionary, slot *free_slot, uint32_t hash,
                    ice_slice value, bool with_length)
{
    ice_buf *plain = &dictionary->plain;
    uint32_t len = (uint32_t)value.len;

    if (!ice_buf_reserve(plain, sizeof len + len + ICE_PARQUET_SLACK))
        return UNSET;
    if (with_length) {
        ice_buf_append(plain, &len, sizeof len);
        uint32_t start = (uint32_t)plain->len;
        ice_buf_append(&dictionary->starts, &start, sizeof start);
    }
    ice_buf_append(plain, value.data, len);
    *free_slot = (slot){hash, (uint32_t)++dictionary->count};
    size_t spread = is_sparse(dictionary) ? 8 : 2;
    if (dictionary->starts.failed ||
        (dictionary->count * spread > dictionary->slot_count && !grow(dictionary)))
        return UNSET;
    return (uint32_t)dictionary->count - 1;
}

static inline uint64_t load(const uint8_t *bytes, size_t width)
{
    uint64_t word = 0;

    memcpy(&word, bytes, width);
    return word;
}

static inline uint32_t mix(uint64_t a, uint64_t b)
{
    ice_uint128 product = (ice_uint128)a * b;
    return (uint32_t)(((uint64_t)product ^ (uint64_t)(product >> 64)) * MIXER >> 32);
}

static inline bool index_numbers(uint32_t *out, ice_parquet_dictionary *dictionary,
                                 const ice_column *column, ice_parquet_rows rows, size_t width)
{
    size_t stride = ice_column_width(column->type);
    const uint8_t *values = column->values.data;

    for (size_t i = 0; i < rows.count; i++) {
        const uint8_t *value = values + ice_parquet_row(rows, i) * stride;
        uint64_t word = load(value, width);
        uint32_t hash = mix(word ^ dictionary->seed, MIXER);
        for (size_t at = hash;; at++) {
            slot *found = &dictionary->slots[at & (dictionary->slot_count - 1)];
            if (!found->entry) {
                out[i] = add(dictionary, found, hash, (ice_slice){value, width}, false);
                if (out[i] == UNSET)
                    return false;
                break;
            }
            if (load(dictionary->plain.data + (found->entry - 1) * width, width) == word) {
                out[i] = found->entry - 1;
                break;
            }
        }
    }
    return true;
}

/* Up to sixteen bytes, with zeros after them. */
typedef struct short_key {
    uint64_t low;
    uint64_t high;
} short_key;

/* Reads sixteen bytes whatever the length, which spares a branch that mixed lengths defeat. */
static inline short_key short_key_of(const uint8_t *bytes, size_t len)
{
    static const uint8_t masks[32] = {255, 255, 255, 255, 255, 255, 255, 255,
                                      255, 255, 255, 255, 255, 255, 255, 255};

    return (short_key){load(bytes, 8) & load(masks + 16 - len, 8),
                       load(bytes + 8, 8) & load(masks + 24 - len, 8)};
}

__attribute__((always_inline)) static inline uint32_t
index_string(ice_parquet_dictionary *dictionary, ice_slice value, size_t readable)
{
    const uint32_t *starts = (const uint32_t *)(void *)dictionary->starts.data;
    bool is_short = value.len <= sizeof(short_key);
    short_key key = {0};
    uint32_t hash;

    if (is_short && readable >= sizeof key)
        key = short_key_of(value.data, value.len);
    else if (is_short)
        memcpy(&key, value.data, value.len);
    if (is_short)
        hash = mix(key.low ^ dictionary->seed, (key.high ^ ~dictionary->seed) + value.len);
    else
        hash = mix(XXH3_64bits(value.data, value.len) ^ dictionary->seed, MIXER);
    for (size_t at = hash;; at++) {
        slot *found = &dictionary->slots[at & (dictionary->slot_count - 1)];
        if (!found->entry)
            return add(dictionary, found, hash, value, true);
        if (found->hash != hash)
            continue;
        const uint8_t *entry = dictionary->plain.data + starts[found->entry - 1];
        if (load(entry - sizeof(uint32_t), sizeof(uint32_t)) != value.len)
            continue;
        if (is_short) {
            short_key held = short_key_of(entry, value.len);
            if (!((held.low ^ key.low) | (held.high ^ key.high)))
                return found->entry - 1;
        } else if (memcmp(entry, value.data, value.len) == 0) {
            return found->entry - 1;
        }
    }
}

static bool index_values(uint32_t *out, ice_parquet_dictionary *dictionary, size_t width,
                         const ice_column *column, ice_parquet_rows rows)
{
    if (width == 4)
        return index_numbers(out, dictionary, column, rows, 4);
    if (width == 8)
        return index_numbers(out, dictionary, column, rows, 8);
    const uint8_t *end = column->values.data + column->values.cap;
    for (size_t i = 0; i < rows.count; i++) {
        ice_slice value = ice_column_string(column, ice_parquet_row(rows, i));
        out[i] = index_string(dictionary, value, (size_t)(end - value.data));
        if (out[i] == UNSET)
            return false;
    }
    return true;
}

/* Each incoming entry is looked up once, when a row first uses it. */
static bool translate(uint32_t *out, ice_parquet_dictionary *dictionary, size_t width,
                      const ice_dictionary *from, ice_parquet_rows rows)
{
    size_t size = from->entries.length * sizeof *out;
    uint32_t *known = (uint32_t *)(void *)ice_buf_reserve(&dictionary->known, size);
    uint32_t fresh[BLOCK_ROWS] = {0}, indexes[BLOCK_ROWS] = {0};

    if (!known)
        return false;
    if (dictionary->known_serial != from->serial)
        memset(known, 0xff, size);
    dictionary->known_serial = from->serial;
    for (size_t first = 0; first < rows.count; first += BLOCK_ROWS) {
        const uint32_t *entries = rows.list + first;
        size_t count = ICE_MIN(rows.count - first, BLOCK_ROWS);
        if (ice_entry_codes_get(out + first, known, entries, count))
            continue;
        size_t fresh_count = ice_entry_codes_list_new(fresh, known, entries, count);
        if (!index_values(indexes, dictionary, width, &from->entries,
                          (ice_parquet_rows){fresh, 0, fresh_count}))
            return false;
        for (size_t i = 0; i < fresh_count; i++)
            known[fresh[i]] = indexes[i];
        ice_entry_codes_get(out + first, known, entries, count);
    }
    return true;
}

bool ice_parquet_dictionary_index(uint32_t *out, ice_parquet_dictionary *dictionary,
                                  const ice_parquet_node *leaf, const ice_column *column,
                                  const ice_dictionary *from, ice_parquet_rows rows)
{
    if (!dictionary->slots) {
        /* Addresses differ from run to run, so no input collides in all of them. */
        dictionary->seed = (uintptr_t)dictionary * MIXER;
        if (!grow(dictionary))
            return false;
    }
    if (from && (from->serial == dictionary->known_serial || column->length <= rows.count * 16))
        return translate(out, dictionary, leaf->width, from, rows);
    if (rows.list || !rows.count || !ice_column_repeats(column, rows.first, rows.count))
        return index_values(out, dictionary, leaf->width, column, rows);
    uint32_t index;
    bool ok = index_values(&index, dictionary, leaf->width, column,
                           (ice_parquet_rows){NULL, rows.first, 1});
    for (size_t i = 0; ok && i < rows.count; i++)
        out[i] = index;
    return ok;
}

ice_slice ice_parquet_dictionary_entry(const ice_parquet_dictionary *dictionary, size_t width,
                                       uint32_t index)
{
    if (width)
        return (ice_slice){dictionary->plain.data + index * width, width};
    size_t start = load(dictionary->starts.data + index * sizeof index, sizeof index);
    const uint8_t *entry = dictionary->plain.data + start - sizeof index;
    return (ice_slice){entry, sizeof index + load(entry, sizeof index)};
}

void ice_parquet_dictionary_close(ice_parquet_dictionary *dictionary, size_t width, size_t count)
{
    if (!count) {
        ice_parquet_dictionary_clear(dictionary);
        return;
    }
    ice_slice last = ice_parquet_dictionary_entry(dictionary, width, (uint32_t)count - 1);
    dictionary->plain.len = (size_t)(last.data - dictionary->plain.data) + last.len;
    dictionary->count = count;
    forget_lookups(dictionary);
}

size_t ice_parquet_dictionary_memory(const ice_parquet_dictionary *dictionary)
{
    return dictionary->plain.cap + dictionary->starts.cap + dictionary->known.cap +
           dictionary->slot_count * sizeof(slot);
}
