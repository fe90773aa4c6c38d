/* Files by URI, on any back end. Calls block and are thread safe, except on one ice_output.
 * A missing file is ICE_NO_FILE, and every error names the URI. */
#ifndef ICE_STORAGE_STORAGE_H
#define ICE_STORAGE_STORAGE_H

#include "base/arena.h"
#include "base/runtime.h"
#include "config/config.h"

typedef struct ice_storage ice_storage;
typedef struct ice_input ice_input;
typedef struct ice_output ice_output;

#define ICE_SIZE_UNKNOWN INT64_C(-1)

/* Where a back end finds its settings and credentials. All is borrowed, and outlives it. */
typedef struct ice_storage_settings {
    ice_runtime *runtime;
    const ice_config *config; /* may be NULL */
    const char *catalog;      /* whose properties apply; may be NULL */
    /* Optional. Properties that a catalog hands out for files under `uri`, which beat the
     * configured ones. Asked again, with `refresh`, when credentials near their expiry. The
     * caller puts *out, an object of strings. */
    ice_status (*vend)(json_object **out, void *context, const char *uri, bool refresh,
                       ice_error *err);
    void *vend_context;
} ice_storage_settings;

typedef struct ice_file_info {
    int64_t size;
    int64_t modified_ms;
    bool is_folder;
} ice_file_info;

/* Connects to each store on first use. */
ICE_RESULT ice_storage_new(ice_storage **out, const ice_storage_settings *settings, ice_error *err);
void ice_storage_free(ice_storage *storage);
ice_runtime *ice_storage_runtime(const ice_storage *storage);

/* A view for a job that writes many files. Through it, the commit of a small, fresh, local file may
 * wait to be made durable with others. Until then the file has no name, though the view can open
 * it. Settle the view, and then free it as any storage, which discards what still waits. A view of
 * a view leaves both steps to the first. */
ICE_RESULT ice_storage_batch(ice_storage **out, ice_storage *storage, ice_error *err);

/* Commits the files that wait, even after cancellation. It fails if any that waited has failed. */
ICE_RESULT ice_storage_settle(ice_storage *view, ice_error *err);

/* Object stores have no folders, and give ICE_NO_FILE for a prefix. */
ICE_RESULT ice_storage_stat(ice_file_info *out, ice_storage *storage, const char *uri,
                            ice_error *err);

/* Appends the whole file to `out`. One longer than `max_bytes` is ICE_CORRUPT. */
ICE_RESULT ice_storage_read(ice_buf *out, ice_storage *storage, const char *uri, size_t max_bytes,
                            ice_error *err);

/* The size is the store's own answer, never a recorded one. */
ICE_RESULT ice_storage_open(ice_input **out, ice_storage *storage, const char *uri, ice_error *err);
int64_t ice_input_size(const ice_input *input);
const char *ice_input_uri(const ice_input *input);
ice_runtime *ice_input_runtime(const ice_input *input);

/* Reads exactly `len` bytes; a range past the end is ICE_CORRUPT. */
ICE_RESULT ice_input_read(void *out, ice_input *input, int64_t offset, size_t len, ice_error *err);

/* Says that a change may depend on the file's footer, even if nothing else of it is read. */
void ice_input_rely(ice_input *input);
void ice_input_free(ice_input *input);

typedef enum ice_write_mode {
    ICE_WRITE_FRESH,     /* the name is new or known to be free, so stores need not check */
    ICE_WRITE_EXCLUSIVE, /* atomically ICE_EXISTS if taken; ICE_UNSUPPORTED if that can't be */
    ICE_WRITE_REPLACE,
} ice_write_mode;

/* Starts a file, with any missing folders. Nothing shows under `uri` until ice_output_commit(). */
ICE_RESULT ice_storage_create(ice_output **out, ice_storage *storage, const char *uri,
                              ice_write_mode mode, int64_t size_hint, ice_error *err);
ICE_RESULT ice_output_write(ice_output *output, const void *data, size_t len, ice_error *err);

/* Appends a range of `input`, on any storage, by the cheapest means. It counts as transferred
 * bytes for progress and the bandwidth limit. */
ICE_RESULT ice_output_copy(ice_output *output, ice_input *input, int64_t offset, int64_t len,
                           ice_error *err);
int64_t ice_output_size(const ice_output *output);
const char *ice_output_uri(const ice_output *output);

/* Makes the bytes durable and gives them their name, whole. */
ICE_RESULT ice_output_commit(ice_output *output, ice_error *err);

/* Discards the file unless it was committed. */
void ice_output_free(ice_output *output);

/* Create, write and commit in one call. */
ICE_RESULT ice_storage_write(ice_storage *storage, const char *uri, ice_write_mode mode,
                             ice_slice bytes, ice_error *err);

/* Takes a file that a killed run or another program left as if we had committed it: its bytes are
 * durable now, and its name after the next flush. */
ICE_RESULT ice_storage_adopt(ice_storage *storage, const char *uri, ice_error *err);

/* Whether the file can be read, and has just these bytes. If so, it is adopted. */
bool ice_storage_holds(ice_storage *storage, const char *uri, ice_slice bytes);

/* Makes the names of all committed files durable, and finishes checking what any storage has read
 * for this change. Call it before a catalog points at them. */
ICE_RESULT ice_storage_flush(ice_storage *storage, ice_error *err);

/* `uri` starts with the listed folder as it was spelled, and is borrowed for the call. */
typedef ice_status (*ice_list_fn)(void *context, const char *uri, const ice_file_info *info,
                                  ice_error *err);

/* Visits, one call at a time, a folder's files and folders or, if `recursive`, all files below
 * it. A missing folder is empty. A listing cut short is an error. Links are not followed. */
ICE_RESULT ice_storage_list(ice_storage *storage, const char *folder, bool recursive,
                            ice_list_fn visit, void *context, ice_error *err);

/* Deletes files or empty folders, in parallel or in batches; a missing one counts as deleted. Goes
 * on past failures, sets their flags in `failed` (which may be NULL) and returns the first. */
ICE_RESULT ice_storage_delete(ice_storage *storage, const char *const *uris, size_t count,
                              bool *failed, ice_error *err);

/* Whether `name` is one of our temporary files, which a killed process may leave behind. */
bool ice_storage_is_temporary(const char *name);

/* Counts and, unless `dry_run`, aborts unfinished uploads under `folder` begun before the time. */
ICE_RESULT ice_storage_abort_uploads(int64_t *count, ice_storage *storage, const char *folder,
                                     int64_t before_ms, bool dry_run, ice_error *err);

/* A whole file's checksum, comparable with another of the same `kind`. */
typedef struct ice_checksum {
    const char *kind;  /* "crc32c" or "md5"; NULL if the store has none to give */
    uint8_t bytes[16]; /* a CRC is big-endian, and the rest zero */
} ice_checksum;

/* What the store can tell without sending the file over a network. */
ICE_RESULT ice_input_checksum(ice_checksum *out, ice_input *input, ice_error *err);

#endif
