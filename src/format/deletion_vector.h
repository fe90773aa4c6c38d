/* The Puffin blob that lists a data file's deleted positions. */
#ifndef ICE_FORMAT_DELETION_VECTOR_H
#define ICE_FORMAT_DELETION_VECTOR_H

#include <roaring/roaring.h>

#include "base/buf.h"

/* The spec's limit. */
#define ICE_DELETION_VECTOR_MAX_BYTES INT32_MAX

/* The caller calls roaring_bitmap_free(). Damage is ICE_CORRUPT, and a position of 2^32 or more
 * ICE_UNSUPPORTED. */
ICE_RESULT ice_deletion_vector_decode(roaring_bitmap_t **out, ice_slice blob, ice_error *err);

#endif
