/* What a storage back end implements. storage.h states each call's contract; its wrappers check
 * ranges, keep sizes and add the URI to errors. */
#ifndef ICE_STORAGE_BACKEND_H
#define ICE_STORAGE_BACKEND_H

#include "base/uri.h"
#include "storage/storage.h"

typedef struct ice_storage_backend ice_storage_backend;
typedef struct ice_commit_batch ice_commit_batch;

/* One connection to a bucket, cluster or the local disk. */
typedef struct ice_store {
    const ice_storage_backend *backend;
    void *state;
    ice_runtime *runtime;
} ice_store;

struct ice_input {
    ice_store *store;
    char *uri;
    int64_t size; /* set by `open` */
    void *state;  /* set by `open` */
};

struct ice_output {
    ice_store *store;
    char *uri;
    ice_write_mode mode;
    int64_t size_hint;
    int64_t size; /* written before the call in progress */
    bool committed;
    ice_commit_batch
        *batch;  /* if its commit may wait; `create` then takes the batch's name for it */
    void *state; /* set by `create` */
};

struct ice_storage_backend {
    /* `uri` is the first one used on this scheme and authority. */
    ice_status (*connect)(void **state, const ice_storage_settings *settings, const char *uri,
                          ice_error *err);
    void (*disconnect)(void *state);

    ice_status (*stat)(ice_file_info *out, ice_store *store, const char *uri, ice_error *err);
    ice_status (*list)(ice_store *store, const char *folder, bool recursive, ice_list_fn visit,
                       void *context, ice_error *err);

    /* Gets at most `delete_batch` files at a time. `failed` is never NULL. */
    ice_status (*remove)(ice_store *store, const char *const *uris, size_t count, bool *failed,
                         ice_error *err);
    size_t delete_batch;

    ice_status (*open)(ice_input *input, ice_error *err);
    ice_status (*read)(void *out, ice_input *input, int64_t offset, size_t len, ice_error *err);
    void (*close_input)(ice_input *input); /* whenever `state` is set */

    ice_status (*create)(ice_output *output, ice_error *err);
    ice_status (*write)(ice_output *output, const void *data, size_t len, ice_error *err);
    ice_status (*commit)(ice_output *output, ice_error *err);
    void (*close_output)(ice_output *output); /* whenever `state` is set */

    /* How much a streamed copy reads from this store at a time. */
    size_t read_size;

    /* The rest is optional. */

    /* A whole file in fewer round trips than `open` and `read` take. */
    ice_status (*read_all)(ice_buf *out, ice_store *store, const char *uri, size_t max_bytes,
                           ice_error *err);

    /* Appends a range better than a loop of `read` and `write` would: inside the store, or in
     * parallel parts. It reports through ice_runtime_transferred(), or declines by leaving
     * *handled false. */
    ice_status (*copy)(bool *handled, ice_output *output, ice_input *input, int64_t offset,
                       int64_t len, ice_error *err);
    /* Writes back all that is pending where `output` lies, to make many commits cheap. Only a
     * hint: they still sync, and report failures. */
    void (*sweep)(ice_output *output);
    /* For a store in which a file can show before it is durable. */
    ice_status (*adopt)(ice_store *store, const char *uri, ice_error *err);
    ice_status (*flush)(ice_store *store, ice_error *err);
    void (*rely)(ice_input *input);
    ice_status (*checksum)(ice_checksum *out, ice_input *input, ice_error *err);
    ice_status (*abort_uploads)(int64_t *count, ice_store *store, const char *folder,
                                int64_t before_ms, bool dry_run, ice_error *err);
};

/* A hidden, unique name beside `uri` that ice_storage_is_temporary() knows. The caller frees it. */
char *ice_storage_temporary_name(const char *uri);
char *ice_storage_temporary_name_by(const char *uri, uint64_t id);

/* Lends the store of `uri`. */
ICE_RESULT ice_storage_find_store(ice_store **out, ice_storage *storage, const char *uri,
                                  ice_error *err);
const ice_storage_settings *ice_storage_settings_of(const ice_storage *storage);

/* Returns `rc`, with `uri` put before an error that does not name it. */
ICE_RESULT ice_storage_naming(ice_status rc, const char *uri, ice_error *err);

extern const ice_storage_backend ice_local_backend;
extern const ice_storage_backend ice_s3_backend;
extern const ice_storage_backend ice_hdfs_backend;
extern const ice_storage_backend ice_webhdfs_backend;

#endif
