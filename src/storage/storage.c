/* Routes each URI to its store, and does what is the same for all back ends. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <strings.h>

#include "base/dues.h"
#include "base/map.h"
#include "base/random.h"
#include "storage/batch.h"

#define TEMPORARY_PREFIX ".icetow-"
#define TEMPORARY_SUFFIX ".tmp"

struct ice_storage {
    ice_storage_settings settings;
    ice_storage *viewed; /* set in a batching view, which has no stores of its own */
    ice_commit_batch *batch;
    pthread_mutex_t lock; /* guards `stores` */
    ice_map stores;       /* by scheme and authority */
};

static const struct {
    const char *scheme;
    const ice_storage_backend *backend;
} schemes[] = {
    {"", &ice_local_backend},          {"file", &ice_local_backend},
    {"s3", &ice_s3_backend},           {"s3a", &ice_s3_backend},
    {"s3n", &ice_s3_backend},          {"hdfs", &ice_hdfs_backend},
    {"webhdfs", &ice_webhdfs_backend}, {"swebhdfs", &ice_webhdfs_backend},
};

static const ice_storage_backend *backend_for(ice_slice scheme)
{
    for (size_t i = 0; i < ICE_COUNT(schemes); i++)
        if (strlen(schemes[i].scheme) == scheme.len &&
            (!scheme.len ||
             strncasecmp(schemes[i].scheme, (const char *)scheme.data, scheme.len) == 0))
            return schemes[i].backend;
    return NULL;
}

ice_status ice_storage_naming(ice_status rc, const char *uri, ice_error *err)
{
    if (rc != ICE_OK && rc != ICE_CANCELLED && err && !strstr(err->message, uri) &&
        !ice_uri_has_secret(uri))
        ice_error_prefix(err, "%s", uri);
    return rc;
}

static ice_status store_for(ice_store **out, ice_storage *storage, const char *uri, ice_error *err)
{
    if (storage->viewed)
        return store_for(out, storage->viewed, uri, err);
    ice_status rc = ICE_OK;
    ice_uri parts = ice_uri_split(uri);
    ice_slice key = {(const uint8_t *)uri, (size_t)(parts.path - uri)};
    ice_store *fresh = NULL;

    pthread_mutex_lock(&storage->lock);
    *out = ice_map_get(&storage->stores, key);
    if (*out)
        goto done;
    const ice_storage_backend *backend = backend_for(parts.scheme);
    if (!backend)
        ICE_FAIL(ICE_UNSUPPORTED, "the scheme is not one of file, hdfs, webhdfs, s3, s3a and s3n");
    ice_map_entry *slot = ice_map_insert(&storage->stores, key, NULL);
    ICE_TRY_ALLOC(slot && (fresh = calloc(1, sizeof *fresh)));
    *fresh = (ice_store){.backend = backend, .runtime = storage->settings.runtime};
    ICE_TRY(backend->connect(&fresh->state, &storage->settings, uri, err));
    slot->value = *out = fresh;
    fresh = NULL;
done:
    pthread_mutex_unlock(&storage->lock);
    free(fresh);
    return ice_storage_naming(rc, uri, err);
}

ice_status ice_storage_find_store(ice_store **out, ice_storage *storage, const char *uri,
                                  ice_error *err)
{
    return store_for(out, storage, uri, err);
}

const ice_storage_settings *ice_storage_settings_of(const ice_storage *storage)
{
    return storage->viewed ? ice_storage_settings_of(storage->viewed) : &storage->settings;
}

ice_status ice_storage_new(ice_storage **out, const ice_storage_settings *settings, ice_error *err)
{
    ICE_CHECK_ALLOC(*out = malloc(sizeof **out));
    **out = (ice_storage){.settings = *settings, .lock = PTHREAD_MUTEX_INITIALIZER};
    return ICE_OK;
}

ice_status ice_storage_batch(ice_storage **out, ice_storage *storage, ice_error *err)
{
    ICE_CHECK(ice_storage_new(out, &storage->settings, err));
    (*out)->viewed = storage;
    (*out)->batch =
        storage->batch ? storage->batch : ice_commit_batch_new(storage->settings.runtime);
    if ((*out)->batch)
        return ICE_OK;
    free(*out);
    *out = NULL;
    return ice_error_no_memory(err);
}

ice_commit_batch *ice_storage_commit_batch(const ice_storage *storage)
{
    return storage->batch;
}

static bool owns_batch(const ice_storage *storage)
{
    return storage->batch && !storage->viewed->batch;
}

ice_status ice_storage_settle(ice_storage *view, ice_error *err)
{
    return owns_batch(view) ? ice_commit_batch_settle(view->batch, err) : ICE_OK;
}

void ice_storage_free(ice_storage *storage)
{
    if (!storage)
        return;
    if (owns_batch(storage))
        ice_commit_batch_free(storage->batch);
    for (size_t i = 0; i < storage->stores.entries.count; i++) {
        ice_store *store = storage->stores.entries.items[i].value;
        if (store)
            store->backend->disconnect(store->state);
        free(store);
    }
    ice_map_clear(&storage->stores);
    free(storage);
}

ice_runtime *ice_storage_runtime(const ice_storage *storage)
{
    return storage->settings.runtime;
}

ice_status ice_storage_stat(ice_file_info *out, ice_storage *storage, const char *uri,
                            ice_error *err)
{
    ice_store *store;
    *out = (ice_file_info){0};
    ICE_CHECK(store_for(&store, storage, uri, err));
    return ice_storage_naming(store->backend->stat(out, store, uri, err), uri, err);
}

ice_status ice_storage_read(ice_buf *out, ice_storage *storage, const char *uri, size_t max_bytes,
                            ice_error *err)
{
    ice_status rc;
    ice_store *store;
    ice_input *input = NULL;

    ICE_TRY(store_for(&store, storage, uri, err));
    if (store->backend->read_all) {
        rc = store->backend->read_all(out, store, uri, max_bytes, err);
        goto done;
    }
    ICE_TRY(ice_storage_open(&input, storage, uri, err));
    size_t size = (size_t)input->size;
    if (size > max_bytes)
        ICE_FAIL(ICE_CORRUPT, "its %zu bytes are over the limit of %zu", size, max_bytes);
    ICE_TRY_ALLOC(ice_buf_reserve(out, size));
    ICE_TRY(ice_input_read(out->data + out->len, input, 0, size, err));
    out->len += size;
done:
    ice_input_free(input);
    return ice_storage_naming(rc, uri, err);
}

/* Tried before the final name, to which the file may move at any moment. */
static ice_status open_waiting(ice_input **out, ice_storage *view, const char *uri, ice_error *err)
{
    ice_status rc;
    char *temporary = ice_commit_batch_temporary(view->batch, uri), *name = strdup(uri);
    ice_storage *plain = view;

    while (plain->viewed)
        plain = plain->viewed;
    ICE_TRY_ALLOC(temporary && name);
    rc = ice_storage_open(out, plain, temporary, err);
    if (!*out)
        goto done;
    free((*out)->uri);
    (*out)->uri = name;
    name = NULL;
done:
    free(temporary);
    free(name);
    return rc;
}

ice_status ice_storage_open(ice_input **out, ice_storage *storage, const char *uri, ice_error *err)
{
    ice_status rc;
    ice_input *input = calloc(1, sizeof *input);

    *out = NULL;
    ICE_TRY_ALLOC(input && (input->uri = strdup(uri)));
    ICE_TRY(store_for(&input->store, storage, uri, err));
    if (storage->batch && input->store->backend->sweep &&
        (rc = open_waiting(out, storage, uri, err)) != ICE_NO_FILE)
        goto done;
    ICE_TRY(input->store->backend->open(input, err));
    *out = input;
    input = NULL;
done:
    ice_input_free(input);
    return ice_storage_naming(rc, uri, err);
}

int64_t ice_input_size(const ice_input *input)
{
    return input->size;
}

const char *ice_input_uri(const ice_input *input)
{
    return input->uri;
}

ice_runtime *ice_input_runtime(const ice_input *input)
{
    return input->store->runtime;
}

static ice_status check_range(const ice_input *input, int64_t offset, uint64_t len, ice_error *err)
{
    if (offset >= 0 && offset <= input->size && len <= (uint64_t)(input->size - offset))
        return ICE_OK;
    return ice_error_set(err, ICE_CORRUPT,
                         "%s: %" PRIu64 " bytes at offset %" PRId64 " lie outside its %" PRId64
                         " bytes; it may be truncated",
                         input->uri, len, offset, input->size);
}

ice_status ice_input_read(void *out, ice_input *input, int64_t offset, size_t len, ice_error *err)
{
    ICE_CHECK(check_range(input, offset, len, err));
    if (len == 0)
        return ICE_OK;
    return ice_storage_naming(input->store->backend->read(out, input, offset, len, err), input->uri,
                              err);
}

ice_status ice_input_checksum(ice_checksum *out, ice_input *input, ice_error *err)
{
    *out = (ice_checksum){0};
    if (!input->store->backend->checksum)
        return ICE_OK;
    return ice_storage_naming(input->store->backend->checksum(out, input, err), input->uri, err);
}

void ice_input_rely(ice_input *input)
{
    if (input->store->backend->rely)
        input->store->backend->rely(input);
}

void ice_input_free(ice_input *input)
{
    if (!input)
        return;
    if (input->state)
        input->store->backend->close_input(input);
    free(input->uri);
    free(input);
}

ice_status ice_storage_create(ice_output **out, ice_storage *storage, const char *uri,
                              ice_write_mode mode, int64_t size_hint, ice_error *err)
{
    ice_status rc;
    ice_output *output = calloc(1, sizeof *output);

    *out = NULL;
    ICE_TRY_ALLOC(output && (output->uri = strdup(uri)));
    output->mode = mode;
    output->size_hint = size_hint;
    ICE_TRY(store_for(&output->store, storage, uri, err));
    if (mode == ICE_WRITE_FRESH && output->store->backend->sweep)
        output->batch = storage->batch;
    ICE_TRY(output->store->backend->create(output, err));
    *out = output;
    output = NULL;
done:
    ice_output_free(output);
    return ice_storage_naming(rc, uri, err);
}

ice_status ice_output_write(ice_output *output, const void *data, size_t len, ice_error *err)
{
    if (len)
        ICE_CHECK(ice_storage_naming(output->store->backend->write(output, data, len, err),
                                     output->uri, err));
    output->size += (int64_t)len;
    return ICE_OK;
}

static ice_status stream_range(ice_output *output, ice_input *input, int64_t offset, int64_t len,
                               ice_error *err)
{
    ice_status rc = ICE_OK;
    ice_runtime *runtime = output->store->runtime;
    size_t wanted =
        ICE_MIN(ice_runtime_step(runtime, input->store->backend->read_size), (size_t)len);
    /* Sized so that all transfers fit in a quarter of the budget. Waiting for a share instead
     * could deadlock, since the output may hold one or need one. */
    size_t fair = ice_budget_whole(runtime) / 4 /
                  (size_t)ice_runtime_jobs_between(runtime, input->uri, output->uri);
    size_t step = ICE_MIN(wanted, ICE_MAX(fair, (size_t)64 << 10));
    /* Longer steps save round trips. They count twice, and so leave half of the budget. */
    size_t share = 0;
    for (; wanted > step && !share; wanted /= 2) {
        if (ice_budget_try_acquire(runtime, 2 * wanted)) {
            step = wanted;
            share = 2 * wanted;
        }
    }
    uint8_t *buffer = malloc(step);

    ICE_TRY_ALLOC(buffer);
    for (int64_t end = offset + len; offset < end; offset += (int64_t)step) {
        step = ICE_MIN(step, (size_t)(end - offset));
        ICE_TRY(ice_input_read(buffer, input, offset, step, err));
        ICE_TRY(ice_output_write(output, buffer, step, err));
        ICE_TRY(ice_runtime_transferred(runtime, (int64_t)step, err));
    }
done:
    free(buffer);
    ice_budget_release(runtime, share);
    return rc;
}

ice_status ice_output_copy(ice_output *output, ice_input *input, int64_t offset, int64_t len,
                           ice_error *err)
{
    const ice_storage_backend *backend = output->store->backend;
    bool handled = false;

    ICE_CHECK(check_range(input, offset, (uint64_t)len, err));
    if (len == 0)
        return ICE_OK;
    if (backend->copy)
        ICE_CHECK(ice_storage_naming(backend->copy(&handled, output, input, offset, len, err),
                                     output->uri, err));
    if (!handled)
        return stream_range(output, input, offset, len, err);
    output->size += len;
    return ICE_OK;
}

int64_t ice_output_size(const ice_output *output)
{
    return output->size;
}

const char *ice_output_uri(const ice_output *output)
{
    return output->uri;
}

ice_status ice_output_commit(ice_output *output, ice_error *err)
{
    ice_commit_batch *batch = output->batch;

    output->batch = NULL;
    if (batch)
        return ice_commit_batch_add(batch, output, err);
    ICE_CHECK(ice_storage_naming(output->store->backend->commit(output, err), output->uri, err));
    output->committed = true;
    return ICE_OK;
}

void ice_output_free(ice_output *output)
{
    if (!output)
        return;
    if (output->state)
        output->store->backend->close_output(output);
    free(output->uri);
    free(output);
}

ice_status ice_storage_write(ice_storage *storage, const char *uri, ice_write_mode mode,
                             ice_slice bytes, ice_error *err)
{
    ice_status rc;
    ice_output *output = NULL;
    ICE_TRY(ice_storage_create(&output, storage, uri, mode, (int64_t)bytes.len, err));
    ICE_TRY(ice_output_write(output, bytes.data, bytes.len, err));
    ICE_TRY(ice_output_commit(output, err));
done:
    ice_output_free(output);
    return rc;
}

ice_status ice_storage_adopt(ice_storage *storage, const char *uri, ice_error *err)
{
    ice_store *store;
    ICE_CHECK(store_for(&store, storage, uri, err));
    if (!store->backend->adopt)
        return ICE_OK;
    ice_status rc = store->backend->adopt(store, uri, err);
    if (rc == ICE_NO_FILE && storage->batch) { /* it may be waiting for its name */
        ICE_CHECK(ice_commit_batch_settle(storage->batch, err));
        rc = store->backend->adopt(store, uri, err);
    }
    return ice_storage_naming(rc, uri, err);
}

bool ice_storage_holds(ice_storage *storage, const char *uri, ice_slice bytes)
{
    ice_buf found = {0};
    bool same = ice_storage_read(&found, storage, uri, bytes.len, NULL) == ICE_OK &&
                ice_slice_equal(ice_buf_slice(&found), bytes);
    ice_buf_clear(&found);
    return same && ice_storage_adopt(storage, uri, NULL) == ICE_OK;
}

ice_status ice_storage_flush(ice_storage *storage, ice_error *err)
{
    ICE_CHECK(ice_dues_settle(ice_storage_runtime(storage), err));
    if (storage->viewed) {
        ICE_CHECK(ice_commit_batch_settle(storage->batch, err));
        return ice_storage_flush(storage->viewed, err);
    }
    for (size_t i = 0;; i++) {
        pthread_mutex_lock(&storage->lock);
        bool more = i < storage->stores.entries.count;
        ice_store *store = more ? storage->stores.entries.items[i].value : NULL;
        pthread_mutex_unlock(&storage->lock);
        if (!more)
            return ICE_OK;
        if (store && store->backend->flush)
            ICE_CHECK(store->backend->flush(store, err));
    }
}

ice_status ice_storage_list(ice_storage *storage, const char *folder, bool recursive,
                            ice_list_fn visit, void *context, ice_error *err)
{
    ice_store *store;
    ICE_CHECK(store_for(&store, storage, folder, err));
    return ice_storage_naming(store->backend->list(store, folder, recursive, visit, context, err),
                              folder, err);
}

ice_status ice_storage_abort_uploads(int64_t *count, ice_storage *storage, const char *folder,
                                     int64_t before_ms, bool dry_run, ice_error *err)
{
    ice_store *store;
    *count = 0;
    ICE_CHECK(store_for(&store, storage, folder, err));
    if (!store->backend->abort_uploads)
        return ICE_OK;
    return ice_storage_naming(
        store->backend->abort_uploads(count, store, folder, before_ms, dry_run, err), folder, err);
}

char *ice_storage_temporary_name_by(const char *uri, uint64_t id)
{
    char *name;
    int len = asprintf(&name, "%.*s" TEMPORARY_PREFIX "%016" PRIx64 TEMPORARY_SUFFIX,
                       (int)(ice_uri_basename(uri) - uri), uri, id);
    return len < 0 ? NULL : name;
}

char *ice_storage_temporary_name(const char *uri)
{
    return ice_storage_temporary_name_by(uri, (uint64_t)ice_random_id());
}

bool ice_storage_is_temporary(const char *name)
{
    name = ice_uri_basename(name);
    return ice_starts_with(name, TEMPORARY_PREFIX) && ice_ends_with(name, TEMPORARY_SUFFIX);
}
