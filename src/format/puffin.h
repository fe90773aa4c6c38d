/* Puffin files: blobs and a JSON footer. Damage is ICE_CORRUPT. */
#ifndef ICE_FORMAT_PUFFIN_H
#define ICE_FORMAT_PUFFIN_H

#include "base/json.h"

#define ICE_PUFFIN_MAX_FOOTER ((size_t)256 << 20)

/* The bytes at the end of a file that say how long its footer is. */
#define ICE_PUFFIN_TAIL 12

/* The footer's whole size, from the file's last ICE_PUFFIN_TAIL bytes. It fits in the file. */
ICE_RESULT ice_puffin_footer_size(size_t *out, ice_slice tail, int64_t file_size, ice_error *err);

/* Gives the new path for a vector's data file. The text need only last until the next call. */
typedef ice_status (*ice_puffin_map_fn)(const char **out, void *context, const char *path,
                                        ice_error *err);

/* Appends `footer`, the file's last ice_puffin_footer_size() bytes, with each referenced-data-file
 * mapped and all else kept. Put in the old one's place, it leaves every blob's offset true. */
ICE_RESULT ice_puffin_rewrite_footer(ice_buf *out, ice_slice footer, ice_puffin_map_fn map,
                                     void *context, ice_error *err);

#endif
