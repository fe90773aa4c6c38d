/* The keys of equality deletes, each with the sequence number of the newest file that has it. A key
 * of one long takes about 40 bytes. */
#ifndef ICE_TABLE_DELETED_KEYS_H
#define ICE_TABLE_DELETED_KEYS_H

#include "base/vec.h"
#include "exec/hash.h"
#include "exec/key_table.h"

/* Starts as {0} with `fields` set. Many threads may apply it while none adds. */
typedef struct ice_deleted_keys {
    const ice_type *fields; /* a struct of the key's columns, which batches have at any depth */
    ice_key_table table;
    ICE_VEC(int64_t) newest;
    uint64_t multiplier; /* of hashes; random, so that no choice of numbers makes all collide */
    uint8_t *filter;     /* a byte for each of the table's slots, with a bit set for each hash */
} ice_deleted_keys;

/* One thread's room to work. Starts as {0}, and borrows the `fields` that it was last used with. */
typedef struct ice_key_scratch {
    const ice_type *fields;
    ice_hasher *hasher;
    const ice_column **columns;
    ice_buf key;
} ice_key_scratch;

ICE_RESULT ice_deleted_keys_add(ice_deleted_keys *keys, ice_key_scratch *scratch,
                                const ice_batch *batch, int64_t sequence_number, ice_error *err);

/* Clears the byte in `keep` of each row whose key was deleted after `sequence_number`. */
ICE_RESULT ice_deleted_keys_apply(uint8_t *keep, const ice_deleted_keys *keys,
                                  ice_key_scratch *scratch, const ice_batch *batch,
                                  int64_t sequence_number, ice_error *err);

/* Both leave it fit for use. */
void ice_deleted_keys_clear(ice_deleted_keys *keys);
void ice_key_scratch_clear(ice_key_scratch *scratch);

#endif
