/* Matching a file's column names to a struct's fields: exactly, else ignoring case, else ignoring
 * all but letters and digits, so that `flight no.` finds flight_no. */
#ifndef ICE_OPS_LOAD_NAMES_H
#define ICE_OPS_LOAD_NAMES_H

#include "base/map.h"
#include "format/data_file.h"

typedef enum ice_likeness {
    ICE_NAME_EXACT,
    ICE_NAME_ANY_CASE,
    ICE_NAME_ANY_PUNCTUATION,
    ICE_NAME_LIKENESSES,
} ice_likeness;

/* Replaces `out` by bytes that are equal for names of that likeness. */
void ice_name_key(ice_buf *out, ice_slice name, ice_likeness likeness);

/* Many threads may look up at once. */
typedef struct ice_name_index {
    const ice_type *type;
    ice_map fields[ICE_NAME_LIKENESSES]; /* NULL where several have the key */
} ice_name_index;

/* Clear it after a failure too. */
ICE_RESULT ice_name_index_init(ice_name_index *index, const ice_type *type, ice_error *err);
void ice_name_index_clear(ice_name_index *index);

/* Whether the name is like that of any field. */
bool ice_name_is_known(const void *index, ice_slice name);

/* Sets `targets[i]` to the position of the field for `names[i]`, or to ICE_NONE for a NULL name.
 * Fails with ICE_BAD_VALUE if a name fits no field or several, or two fit the same. */
ICE_RESULT ice_names_match(int64_t *targets, const ice_name_index *index, const char *const *names,
                           size_t count, ice_error *err);

#endif
