/* Writes 8-byte numbers as an ordinary zstd frame (RFC 8878). libzstd searches them byte by byte
 * for the one repeat that each can have; knowing where that lies is several times as fast. */
#ifndef ICE_CODEC_ZSTD_NUMBERS_H
#define ICE_CODEC_ZSTD_NUMBERS_H

#include "base/buf.h"

/* Readers need not take a frame that is larger. */
#define ICE_ZSTD_NUMBERS_MAX ((size_t)8 << 20)

/* Appends a frame of `in`, whose last `count` times 8 bytes are little-endian integers or, if
 * `reals`, doubles; there are 32 at least. Any bytes come out right, but only some come out small.
 */
void ice_zstd_numbers(ice_buf *out, ice_slice in, size_t count, bool reals);

#endif
