/* Each part of the key is first numbered by itself. Those numbers are then joined in pairs, so a
 * key of any width costs look-ups of integers only. */
#include "exec/group.h"

#include <math.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/huge.h"
#include "base/random.h"
#include "column/entry_codes.h"
#include "exec/hash.h"
#include "exec/key_table.h"
#include "expr/words.h"

#define BLOCK_ROWS 64
#define MOST_GRID_CELLS 131072

/* Numbers distinct words. Open addressing; a slot is free while its code is ICE_NO_CODE. */
typedef struct word_table {
    struct word_slot {
        uint64_t word;
        uint32_t code;
    } * slots;
    size_t size; /* a power of two */
    uint64_t seed;
    uint32_t count;
} word_table;

typedef struct key_part {
    word_table words;    /* values of up to 8 bytes; its count numbers `texts` and NULL too */
    ice_key_table texts; /* all other values */
    uint32_t null_code;
    word_table pairs; /* the code of the parts before this one, with its own */
    ice_buf grid;
    size_t grid_cells;
    uint64_t serial;
    ice_buf entry_codes; /* of the dictionary last seen; ICE_NO_CODE until an entry is used */
} key_part;

struct ice_groups {
    ice_batch keys;
    key_part *parts;
    ice_buf codes;
    ice_buf new_entries;
    ice_buf scratch;
    bool failed; /* for want of memory */
};

static size_t home_of(const word_table *table, uint64_t word)
{
    return ice_hash_mix(word ^ table->seed) & (table->size - 1);
}

static struct word_slot *find_slot(const word_table *table, uint64_t word)
{
    size_t at = home_of(table, word);

    while (table->slots[at].code != ICE_NO_CODE && table->slots[at].word != word)
        at = (at + 1) & (table->size - 1);
    return &table->slots[at];
}

/* Makes room for `more` new words. */
static bool reserve_words(word_table *table, size_t more)
{
    word_table grown = *table;

    if (table->slots && (table->count + more) * 4 <= table->size * 3)
        return true;
    for (grown.size = 16; (table->count + more) * 4 > grown.size * 3;)
        grown.size *= 2;
    grown.slots = ice_huge_alloc(grown.size * sizeof(*grown.slots));
    if (!grown.slots)
        return false;
    memset(grown.slots, 0xff, grown.size * sizeof(*grown.slots));
    for (size_t i = 0; table->slots && i < table->size; i++) {
        if (table->slots[i].code != ICE_NO_CODE)
            *find_slot(&grown, table->slots[i].word) = table->slots[i];
    }
    free(table->slots);
    *table = grown;
    return true;
}

static uint32_t code_of_word(word_table *table, uint64_t word)
{
    struct word_slot *slot = find_slot(table, word);

    if (slot->code == ICE_NO_CODE)
        *slot = (struct word_slot){word, table->count++};
    return slot->code;
}

static double canonical_real(double real)
{
    return isnan(real) ? NAN : real + 0.0;
}

static void append_key(ice_buf *out, const ice_column *column, size_t row)
{
    ice_value value = ice_column_get(column, row);

    if (!ice_type_is_nested(column->type)) {
        if (ice_type_is_floating(column->type))
            value.real = canonical_real(value.real);
        ice_value_key(out, column->type, &value);
        return;
    }
    bool is_struct = column->type->kind == ICE_TYPE_STRUCT;
    uint32_t first = is_struct ? (uint32_t)row : ice_column_offsets(column)[row];
    uint32_t end = is_struct ? first + 1 : ice_column_offsets(column)[row + 1];
    uint32_t length = value.is_null ? ICE_NO_CODE : end - first;
    ice_buf_append(out, &length, sizeof(length));
    for (uint32_t item = first; item < end; item++) {
        for (size_t i = 0; i < column->type->field_count; i++)
            append_key(out, &column->children[i], item);
    }
}

static uint32_t hash_text(const key_part *part, ice_slice text)
{
    return (uint32_t)XXH3_64bits_withSeed(text.data, text.len, part->words.seed);
}

static uint32_t code_of_hashed(ice_groups *groups, key_part *part, uint32_t hash, ice_slice text)
{
    uint32_t number = ice_key_table_add(&part->texts, hash, text);

    groups->failed |= number == ICE_NO_KEY;
    part->words.count = part->texts.count + (part->null_code != ICE_NO_CODE);
    return groups->failed ? 0 : number + (number >= part->null_code);
}

static uint32_t known_code(const key_part *part, uint32_t hash, ice_slice text)
{
    uint32_t number = ice_key_table_find(&part->texts, hash, text);
    return number == ICE_NO_KEY ? ICE_NO_CODE : number + (number >= part->null_code);
}

static uint32_t code_of_text(ice_groups *groups, key_part *part, ice_slice text)
{
    return code_of_hashed(groups, part, hash_text(part, text), text);
}

static uint32_t code_of_null(key_part *part)
{
    if (part->null_code == ICE_NO_CODE)
        part->null_code = part->words.count++;
    return part->null_code;
}

static uint32_t code_of_row(ice_groups *groups, key_part *part, const ice_column *column,
                            size_t row)
{
    ice_value value = ice_column_get(column, row);

    if (value.is_null)
        return code_of_null(part);
    if (ice_type_is_floating(column->type))
        value.real = canonical_real(value.real);
    if (ice_type_is_word(column->type))
        return code_of_word(&part->words, (uint64_t)value.integer);
    if (ice_type_is_bytes(column->type))
        return code_of_text(groups, part, value.bytes);
    groups->scratch.len = 0;
    append_key(&groups->scratch, column, row);
    return code_of_text(groups, part, ice_buf_slice(&groups->scratch));
}

/* Codes rows of flat strings without nulls: those listed, in their own places, or else the first.
 * Unless it `adds`, new strings get ICE_NO_CODE. */
static void code_strings(uint32_t *codes, ice_groups *groups, key_part *part,
                         const ice_column *column, const uint32_t *rows, size_t count, bool adds)
{
    uint32_t hashes[BLOCK_ROWS];

    for (size_t first = 0; first < count; first += BLOCK_ROWS) {
        size_t end = ICE_MIN(first + BLOCK_ROWS, count);
        for (size_t i = first; i < end; i++)
            hashes[i - first] = hash_text(part, ice_column_string(column, rows ? rows[i] : i));
        ice_key_table_prefetch(&part->texts, hashes, end - first);
        for (size_t i = first; i < end; i++) {
            size_t row = rows ? rows[i] : i;
            ice_slice text = ice_column_string(column, row);
            codes[row] = adds ? code_of_hashed(groups, part, hashes[i - first], text)
                              : known_code(part, hashes[i - first], text);
        }
    }
}

/* Codes the entries that are new in a column without nulls, in order of appearance. */
static bool code_new_entries(uint32_t *restrict known, ice_groups *groups, key_part *part,
                             const ice_column *column)
{
    const ice_column *entries = &column->dictionary->entries;
    const uint32_t *indexes = ICE_COLUMN_VALUES(uint32_t, column);
    uint32_t *restrict fresh = (uint32_t *)(void *)ice_buf_reserve(
        &groups->new_entries, column->length * sizeof(uint32_t));
    size_t count = fresh ? ice_entry_codes_list_new(fresh, known, indexes, column->length) : 0;

    if (entries->type->kind == ICE_TYPE_STRING)
        code_strings(known, groups, part, entries, fresh, count, true);
    for (size_t i = 0; entries->type->kind != ICE_TYPE_STRING && i < count; i++)
        known[fresh[i]] = code_of_row(groups, part, entries, fresh[i]);
    return fresh != NULL;
}

/* Row groups mostly repeat each other's strings. Finding those at once spares every batch a search
 * for its new entries. */
static void start_entries(uint32_t *known, ice_groups *groups, key_part *part,
                          const ice_column *entries)
{
    size_t seen = part->texts.count;

    if (entries->type->kind == ICE_TYPE_STRING && seen >= entries->length / 2 &&
        seen <= entries->length * 2)
        code_strings(known, groups, part, entries, NULL, entries->length, false);
    else
        memset(known, 0xff, entries->length * sizeof(*known));
}

static bool code_indexes(uint32_t *restrict codes, ice_groups *groups, key_part *part,
                         const ice_column *column)
{
    const ice_column *entries = &column->dictionary->entries;
    const uint32_t *indexes = ICE_COLUMN_VALUES(uint32_t, column);
    const uint8_t *valid = ice_column_valid(column);
    uint32_t *known =
        (uint32_t *)(void *)ice_buf_reserve(&part->entry_codes, entries->length * sizeof(uint32_t));

    if (!known)
        return false;
    if (part->serial != column->dictionary->serial)
        start_entries(known, groups, part, entries);
    part->serial = column->dictionary->serial;
    if (!valid)
        return ice_entry_codes_get(codes, known, indexes, column->length) ||
               (code_new_entries(known, groups, part, column) &&
                ice_entry_codes_get(codes, known, indexes, column->length));
    for (size_t row = 0, count = column->length; row < count; row++) {
        uint32_t code = valid[row] ? known[indexes[row]] : code_of_null(part);
        if (__builtin_expect(code == ICE_NO_CODE, 0))
            code = known[indexes[row]] = code_of_row(groups, part, entries, indexes[row]);
        codes[row] = code;
    }
    return true;
}

/* Slots are fetched a block ahead, since a large table misses the cache at every row. */
static void code_words(uint32_t *codes, key_part *part, const ice_column *column)
{
    const uint8_t *valid = ice_column_valid(column);
    word_table *table = &part->words;
    ice_word words[BLOCK_ROWS];

    for (size_t first = 0; first < column->length; first += ICE_COUNT(words)) {
        size_t count = ICE_MIN(ICE_COUNT(words), column->length - first);
        ice_words_load(words, column, first, count);
        for (size_t i = 0; ice_type_is_floating(column->type) && i < count; i++)
            words[i].real = canonical_real(words[i].real);
        for (size_t i = 0; table->count > 1024 && i < count; i++)
            __builtin_prefetch(&table->slots[home_of(table, (uint64_t)words[i].integer)]);
        for (size_t i = 0; i < count; i++)
            codes[first + i] = valid && !valid[first + i]
                                   ? code_of_null(part)
                                   : code_of_word(table, (uint64_t)words[i].integer);
    }
}

static bool code_column(uint32_t *codes, ice_groups *groups, key_part *part,
                        const ice_column *column)
{
    size_t most_new = column->dictionary
                          ? ICE_MIN(column->dictionary->entries.length, column->length)
                          : column->length;

    if (!(ice_type_is_word(column->type) ? reserve_words(&part->words, most_new)
                                         : ice_key_table_reserve(&part->texts, most_new)))
        return false;
    if (column->dictionary)
        return code_indexes(codes, groups, part, column);
    if (ice_type_is_word(column->type))
        code_words(codes, part, column);
    else if (column->type->kind == ICE_TYPE_STRING && !column->null_count)
        code_strings(codes, groups, part, column, NULL, column->length, true);
    else
        for (size_t row = 0; row < column->length; row++)
            codes[row] = code_of_row(groups, part, column, row);
    return true;
}

/* While pairs are few, a grid that they index stands before their table. NULL once they are not. */
static uint32_t *pair_grid(key_part *part, size_t id_count)
{
    size_t cells = id_count * part->words.count;

    if (cells > MOST_GRID_CELLS || !ice_buf_reserve(&part->grid, cells * sizeof(uint32_t)))
        return NULL;
    if (cells != part->grid_cells) /* the counts only grow, so the shape is new */
        memset(part->grid.data, 0xff, cells * sizeof(uint32_t));
    part->grid_cells = cells;
    return (uint32_t *)(void *)part->grid.data;
}

static uint64_t pair_of(const uint32_t *ids, const uint32_t *codes, size_t row)
{
    return (uint64_t)ids[row] << 32 | codes[row];
}

static bool join_codes(uint32_t *restrict ids, size_t id_count, const uint32_t *restrict codes,
                       size_t count, key_part *part)
{
    uint32_t *restrict grid = pair_grid(part, id_count);
    size_t code_count = part->words.count;

    if (!reserve_words(&part->pairs, count))
        return false;
    for (size_t row = 0; grid && row < count; row++) {
        uint32_t *cell = &grid[ids[row] * code_count + codes[row]];
        if (*cell == ICE_NO_CODE)
            *cell = code_of_word(&part->pairs, pair_of(ids, codes, row));
        ids[row] = *cell;
    }
    for (size_t row = 0; !grid && row < count; row++) {
        size_t ahead = ICE_MIN(row + 16, count - 1);
        __builtin_prefetch(&part->pairs.slots[home_of(&part->pairs, pair_of(ids, codes, ahead))]);
        ids[row] = code_of_word(&part->pairs, pair_of(ids, codes, row));
    }
    return true;
}

static ice_status keep_keys(ice_column *kept, const ice_column *column, const uint32_t *rows,
                            size_t count, ice_error *err)
{
    if (!ice_type_is_floating(column->type)) {
        ICE_CHECK(ice_column_append_rows(kept, column, rows, count, err));
        return ice_column_flatten(kept, err);
    }
    for (size_t i = 0; i < count; i++) {
        ice_value value = ice_column_get(column, rows[i]);
        value.real = canonical_real(value.real);
        ICE_CHECK(ice_column_append(kept, &value, err));
    }
    return ICE_OK;
}

ice_status ice_groups_assign(uint32_t *ids, ice_groups *groups, const ice_column *const *keys,
                             size_t count, ice_error *err)
{
    size_t width = groups->keys.type->field_count, total = count > 0;
    uint32_t *codes = (uint32_t *)(void *)ice_buf_reserve(&groups->codes, count * sizeof(uint32_t));

    ICE_CHECK_ALLOC(codes);
    if (groups->keys.length + count > ICE_COLUMN_MAX)
        return ice_error_set(err, ICE_UNSUPPORTED, "there are more than 2^31 groups");
    if (width == 0 && count > 0)
        memset(ids, 0, count * sizeof(*ids));
    for (size_t i = 0; i < width; i++) {
        key_part *part = &groups->parts[i];
        ICE_CHECK_ALLOC(code_column(i ? codes : ids, groups, part, keys[i]) && !groups->failed &&
                        (i == 0 || join_codes(ids, total, codes, count, part)));
        total = i ? part->pairs.count : part->words.count;
    }
    ICE_CHECK_ALLOC(!groups->scratch.failed);

    uint32_t *first_rows = codes;
    size_t known = groups->keys.length, added = 0;
    for (uint32_t row = 0; known + added < total; row++) {
        first_rows[added] = row;
        added += ids[row] == known + added;
    }
    for (size_t i = 0; added && i < width; i++)
        ICE_CHECK(keep_keys(&groups->keys.children[i], keys[i], first_rows, added, err));
    groups->keys.length += added;
    return ICE_OK;
}

ice_status ice_groups_new(ice_groups **out, const ice_type *schema, ice_error *err)
{
    ice_groups *groups = calloc(1, sizeof(*groups));
    uint64_t seed = (uint64_t)ice_random_id(); /* so that no data can make all keys collide */
    ice_status rc;

    *out = NULL;
    ICE_TRY_ALLOC(groups);
    ICE_TRY(ice_column_init(&groups->keys, schema, err));
    ICE_TRY_ALLOC(groups->parts = calloc(schema->field_count + 1, sizeof(*groups->parts)));
    for (size_t i = 0; i < schema->field_count; i++)
        groups->parts[i] =
            (key_part){.words.seed = seed, .pairs.seed = seed, .null_code = ICE_NO_CODE};
    *out = groups;
    groups = NULL;
done:
    ice_groups_free(groups);
    return rc;
}

void ice_groups_free(ice_groups *groups)
{
    if (!groups)
        return;
    for (size_t i = 0; groups->parts && i < groups->keys.type->field_count; i++) {
        free(groups->parts[i].words.slots);
        free(groups->parts[i].pairs.slots);
        ice_key_table_clear(&groups->parts[i].texts);
        ice_buf_clear(&groups->parts[i].entry_codes);
        ice_buf_clear(&groups->parts[i].grid);
    }
    free(groups->parts);
    ice_column_clear(&groups->keys);
    ice_buf_clear(&groups->codes);
    ice_buf_clear(&groups->new_entries);
    ice_buf_clear(&groups->scratch);
    free(groups);
}

const ice_batch *ice_groups_keys(const ice_groups *groups)
{
    return &groups->keys;
}

size_t ice_groups_memory(const ice_groups *groups)
{
    size_t bytes = ice_column_bytes(&groups->keys);

    for (size_t i = 0; i < groups->keys.type->field_count; i++) {
        const key_part *part = &groups->parts[i];
        bytes += (part->words.size + part->pairs.size) * sizeof(struct word_slot) +
                 ice_key_table_memory(&part->texts);
    }
    return bytes;
}
