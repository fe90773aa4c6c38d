/* The text of one field. */
#ifndef ICE_FILES_CSV_FIELD_H
#define ICE_FILES_CSV_FIELD_H

#include "files/csv/split.h"

/* As it stands in the file, with any quotes, but without a line's ending. */
static inline ice_slice ice_csv_raw(const uint8_t *text, const uint32_t *starts, size_t field)
{
    ice_slice raw = {text + starts[field], starts[field + 1] - starts[field] - 1};
    raw.len -= raw.data[raw.len] == '\n' && raw.len && raw.data[raw.len - 1] == '\r';
    return raw;
}

typedef struct ice_csv_field {
    ice_slice text;
    bool quoted;
} ice_csv_field;

/* Takes off quotes, escapes and padding. The text borrows from `raw` or from `scratch`, which the
 * caller checks. False if text follows the closing quote, and the text is then `raw`. */
bool ice_csv_unquote(ice_csv_field *out, ice_buf *scratch, ice_slice raw,
                     const ice_csv_dialect *dialect);

/* Whether the field holds no more than white space, or is "". */
bool ice_csv_is_blank(ice_slice raw);

#endif
