/* The keys of equality deletes, each with the sequence number of the newest file that has it. A key
 * of one long takes about 40 bytes. */
#ifndef ICE_TABLE_DELETED_KEYS_H
#define ICE_TABLE_DELETED_KEYS_H

#include "base/vec.h"
#include "exec/hash.h"

#define ICE_KEY_SHARDS 8

/* Many threads may add at once; then one finishes it; then many may apply it. */
typedef struct ice_deleted_keys ice_deleted_keys;

/* One thread's room to work. Starts as {0}, and borrows the `fields` that it was last used with. */
typedef struct ice_key_scratch {
    const ice_type *fields;
    ice_hasher *hasher;
    const ice_column **columns;
    const uint64_t *hashes;
    ICE_VEC(uint32_t) rows[ICE_KEY_SHARDS]; /* to add or look up */
    ice_buf keys;
} ice_key_scratch;

/* `fields` is a borrowed struct of the key's columns, which batches have at any depth. NULL when
 * memory runs out. */
ice_deleted_keys *ice_deleted_keys_new(const ice_type *fields);
void ice_deleted_keys_free(ice_deleted_keys *keys);

ICE_RESULT ice_deleted_keys_add(ice_deleted_keys *keys, ice_key_scratch *scratch,
                                const ice_batch *batch, int64_t sequence_number, ice_error *err);
ICE_RESULT ice_deleted_keys_finish(ice_deleted_keys *keys, ice_error *err);

/* Clears the byte in `keep` of each row whose key was deleted after `sequence_number`. */
ICE_RESULT ice_deleted_keys_apply(uint8_t *keep, const ice_deleted_keys *keys,
                                  ice_key_scratch *scratch, const ice_batch *batch,
                                  int64_t sequence_number, ice_error *err);

/* Leaves it fit for use. */
void ice_key_scratch_clear(ice_key_scratch *scratch);

#endif
