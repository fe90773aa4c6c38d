/* Applying position deletes, equality deletes and deletion vectors to rows.
 *
 * A delete file that serves many data files is read once, when the first needs it, and dropped
 * after the last. */
#ifndef ICE_TABLE_DELETES_H
#define ICE_TABLE_DELETES_H

#include "table/deleted_keys.h"
#include "table/plan.h"
#include "table/read_file.h"

/* The delete files of some tasks. Calls are thread safe. */
typedef struct ice_deletes ice_deletes;

/* `schema` is that of the data's batches, and has every equality field. All is borrowed. */
ICE_RESULT ice_deletes_new(ice_deletes **out, ice_file_opener *opener, const ice_file_task *tasks,
                           size_t task_count, const ice_type *schema, ice_error *err);
void ice_deletes_free(ice_deletes *deletes);

/* What is deleted from one data file. Starts as {0}; once loaded, many threads may apply it. */
typedef struct ice_file_deletes {
    struct roaring_bitmap_s *positions; /* or NULL */
    ICE_VEC(struct ice_delete_set *) key_sets;
    int64_t sequence_number;
} ice_file_deletes;

/* Once for each task. Clear `out` after a failure too. */
ICE_RESULT ice_file_deletes_load(ice_file_deletes *out, ice_deletes *deletes,
                                 const ice_file_task *task, ice_error *err);
void ice_file_deletes_clear(ice_file_deletes *file);

/* Clears the byte in `keep` of each deleted row of a batch that starts at `position` in its file.
 */
ICE_RESULT ice_file_deletes_apply(uint8_t *keep, const ice_file_deletes *file,
                                  ice_key_scratch *scratch, const ice_batch *batch,
                                  int64_t position, ice_error *err);

#endif
