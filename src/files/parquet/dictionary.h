/* The distinct values of a column chunk, numbered as they first appear. */
#ifndef ICE_FILES_PARQUET_DICTIONARY_H
#define ICE_FILES_PARQUET_DICTIONARY_H

#include "files/parquet/plain.h"

/* Starts as {0}. It holds byte arrays, or numbers of 4 or 8 bytes. */
typedef struct ice_parquet_dictionary {
    ice_buf plain;
    ice_buf starts; /* of each byte array's bytes in `plain`, as uint32_t */
    size_t count;
    struct ice_parquet_slot *slots;
    size_t slot_count;
    bool dense; /* one of many, for which room matters more than speed */
    uint64_t seed;
    uint64_t known_serial; /* the incoming dictionary whose entries `known` translates */
    ice_buf known;
} ice_parquet_dictionary;

void ice_parquet_dictionary_clear(ice_parquet_dictionary *dictionary);

/* Writes each row's index, adding values that are new; false when memory runs out. If `from` is
 * given, `column` is its entries. */
bool ice_parquet_dictionary_index(uint32_t *out, ice_parquet_dictionary *dictionary,
                                  const ice_parquet_node *leaf, const ice_column *column,
                                  const ice_dictionary *from, ice_parquet_rows rows);

/* One entry's plain form. */
ice_slice ice_parquet_dictionary_entry(const ice_parquet_dictionary *dictionary, size_t width,
                                       uint32_t index);

/* Keeps only the plain form of the first `count` entries; none can be added after. */
void ice_parquet_dictionary_close(ice_parquet_dictionary *dictionary, size_t width, size_t count);

size_t ice_parquet_dictionary_memory(const ice_parquet_dictionary *dictionary);

#endif
