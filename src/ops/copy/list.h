/* A list of files to copy. Their names wait in a nameless file under $TMPDIR, so that memory holds
 * only a small record for each. */
#ifndef ICE_OPS_COPY_LIST_H
#define ICE_OPS_COPY_LIST_H

#include "format/data_file.h"
#include "storage/storage.h"

enum {
    ICE_COPY_MAX_LINES = 100000000,
    ICE_COPY_MAX_SHARDS = 100000,
};

typedef enum ice_copy_side {
    ICE_SOURCE,
    ICE_TARGET,
} ice_copy_side;

typedef enum ice_copy_outcome {
    ICE_COPY_PENDING,
    ICE_COPY_SUCCESS,
    ICE_COPY_SKIPPED,
    ICE_COPY_FAILED,
    ICE_COPY_HELD, /* left to ice_copy_list_publish() */
} ice_copy_outcome;

/* As the status file spells them. */
extern const char *const ice_copy_outcome_names[ICE_COPY_HELD + 1];

/* Where some text lies in the list's file. */
typedef struct ice_copy_text {
    uint64_t offset : 48;
    uint64_t len : 16;
} ice_copy_text;

typedef struct ice_copy_line {
    ice_copy_text names;
    ice_copy_text failure;
    int64_t size;          /* the source's; ICE_NONE if it is missing */
    uint32_t number;       /* in the plan */
    unsigned repeats : 27; /* 1 + the index of an earlier line that says the same, or 0 */
    unsigned outcome : 3;  /* an ice_copy_outcome */
    unsigned is_there : 1; /* the target existed when it was looked for */
} ice_copy_line;

typedef ICE_VEC(ice_copy_line) ice_copy_lines;

/* Starts as {0}, with the storages then set. */
typedef struct ice_copy_list {
    ice_storage *storage[2]; /* by side; borrowed */
    const char *default_fs;  /* for paths without a scheme; NULL if they are local */
    ice_copy_lines lines;
    uint64_t digest; /* of their names */

    bool has_file;
    int fd;
    _Atomic int64_t file_size;
    ice_buf unwritten;
} ice_copy_list;

/* Call ice_copy_list_flush() before reading the lines back. */
ICE_RESULT ice_copy_list_add(ice_copy_list *list, const char *source, const char *target,
                             uint32_t number, ice_error *err);
ICE_RESULT ice_copy_list_flush(ice_copy_list *list, ice_error *err);
void ice_copy_list_clear(ice_copy_list *list);

/* The next three are thread safe, each thread with its own lines. */

typedef struct ice_copy_names {
    const char *written[2]; /* by side, as the plan has them */
    const char *uri[2];
} ice_copy_names;

ICE_RESULT ice_copy_list_names(ice_copy_names *out, ice_arena *arena, const ice_copy_list *list,
                               const ice_copy_line *line, ice_error *err);

/* Marks the line as failed, and keeps the reason. */
ICE_RESULT ice_copy_list_fail(ice_copy_list *list, ice_copy_line *line, const char *reason,
                              ice_error *err);
ICE_RESULT ice_copy_list_failure(const char **out, ice_arena *arena, const ice_copy_list *list,
                                 const ice_copy_line *line, ice_error *err);

/* parse.c: appends the plan at `uri`, or on standard input if that is NULL. */
ICE_RESULT ice_copy_list_read(ice_copy_list *list, ice_storage *storage, const char *uri,
                              ice_error *err);

/* Whether a plan's line could have this name, in quotes. */
bool ice_copy_plan_can_hold(const char *name);

/* clashes.c: marks repeated lines. Two sources for one target, a target that is also a source, and
 * any mention of `reserved`, which may be NULL, are ICE_BAD_VALUE. */
ICE_RESULT ice_copy_list_check(ice_copy_list *list, const char *reserved, ice_error *err);

/* survey.c: what one side's store has for each line. `found` is called from many threads, with
 * ICE_NONE for a missing file. */
typedef void (*ice_copy_found_fn)(ice_copy_line *line, int64_t size);
ICE_RESULT ice_copy_list_survey(ice_copy_list *list, ice_copy_side side, ice_copy_found_fn found,
                                ice_error *err);

/* shards.c */

/* The indexes of the lines, largest source first and then in the plan's order. The caller frees
 * it. NULL when memory runs out. */
uint32_t *ice_copy_list_by_size(const ice_copy_list *list);

/* Each pending line's shard, from 0, such that shards hold about as many bytes. It follows from the
 * lines and their sizes alone. The caller frees it. NULL when memory runs out. */
uint32_t *ice_copy_list_split(const ice_copy_list *list, uint32_t shard_count);

/* run.c */

/* Starts a phase whose totals are the lines that are still pending. */
void ice_copy_list_begin_progress(const ice_copy_list *list, const char *phase);

/* Gives each line that is neither held nor a repeat an outcome, by copying in this process. */
ICE_RESULT ice_copy_list_run(ice_copy_list *list, ice_error *err);

/* One line, without flushing. Unless `writes`, an absent target leaves its outcome as it was. */
ICE_RESULT ice_copy_list_run_line(ice_copy_list *list, ice_copy_line *line, bool writes,
                                  ice_error *err);

/* publish.c */

/* Holds the lines whose targets are metadata files or version hints, and counts them. */
ICE_RESULT ice_copy_list_hold_metadata(size_t *count, ice_copy_list *list, ice_error *err);

/* Call it once the other lines are durable. Copies the held ones, or fails them if any line has
 * failed. They stay held if targets of `others`, the other shards' lines, are still *awaited. */
ICE_RESULT ice_copy_list_publish(int64_t *awaited, ice_copy_list *list, ice_copy_lines others,
                                 ice_error *err);

#endif
