/* Split-block Bloom filters, for readers that look up single values. */
#ifndef ICE_FILES_PARQUET_BLOOM_H
#define ICE_FILES_PARQUET_BLOOM_H

#include "base/buf.h"

/* Appends a uint64_t hash of each plain value. `width` is 0 for byte arrays. */
void ice_parquet_bloom_hash(ice_buf *hashes, ice_slice plain, size_t width);

/* Appends a filter with its header: as large as the chance of a false hit asks, up to `max_bytes`.
 */
void ice_parquet_bloom_write(ice_buf *out, const ice_buf *hashes, double false_hits,
                             size_t max_bytes);

#endif
