/* The webhdfs:// and swebhdfs:// back end. The servers decode erasure coding and encryption. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/scratch.h"
#include "codec/checksum.h"
#include "storage/hdfs/walk.h"
#include "storage/webhdfs/client.h"

enum {
    MAX_IN_MEMORY = 8 << 20,
    READ_SIZE = 8 << 20,
    MAX_READS = 4,
};

/* A file goes up in one request, as erasure-coded files cannot be appended to. Until then its
 * bytes wait in memory or, if there are many, in a local file without a name. */
typedef struct upload {
    char *temporary;
    bool sent;
    ice_buf bytes;
    FILE *spool;
    uint32_t crc;
} upload;

static void disconnect(void *state)
{
    ice_webhdfs_client_clear(state);
    free(state);
}

static ice_status connect_cluster(void **state, const ice_storage_settings *settings,
                                  const char *uri, ice_error *err)
{
    ice_webhdfs_client *client = calloc(1, sizeof(*client));
    ICE_CHECK_ALLOC(client);
    ice_status rc = ice_webhdfs_client_init(client, settings, uri, err);
    if (rc == ICE_OK)
        *state = client;
    else
        disconnect(client);
    return rc;
}

static ice_status parse_status(ice_file_info *out, const json_object *status, ice_error *err)
{
    *out =
        (ice_file_info){.size = ice_json_int(status, "length", -1),
                        .modified_ms = ice_json_int(status, "modificationTime", -1),
                        .is_folder = ice_text_equal(ice_json_string(status, "type"), "DIRECTORY")};
    if (out->size < 0 || out->modified_ms < 0)
        return ice_error_set(err, ICE_IO, "the NameNode sent a malformed file status");
    return ICE_OK;
}

static ice_status stat_file(ice_file_info *out, ice_store *store, const char *uri, ice_error *err)
{
    ice_webhdfs_call call = {.method = "GET", .op = "GETFILESTATUS", .uri = uri};
    ice_status rc = ice_webhdfs_send(&call, store->state, err);
    if (rc == ICE_OK)
        rc = parse_status(out, ice_json_get(call.reply, "FileStatus"), err);
    ice_webhdfs_call_clear(&call);
    return rc;
}

static ice_status list_page(bool *more, ice_hdfs_walk *walk, ice_store *store, const char *folder,
                            const char *after, ice_error *err)
{
    ice_webhdfs_call call = {.method = "GET", .op = "LISTSTATUS_BATCH", .uri = folder};
    ice_status rc;

    if (*after)
        ice_http_add_parameter(&call.query, '&', "startAfter", after);
    ICE_TRY(ice_webhdfs_send(&call, store->state, err));
    const json_object *listing = ice_json_get(call.reply, "DirectoryListing");
    const json_object *entries = ice_json_get(
        ice_json_get(ice_json_get(listing, "partialListing"), "FileStatuses"), "FileStatus");
    const int64_t remaining = ice_json_int(listing, "remainingEntries", -1);
    if (!json_object_is_type(entries, json_type_array) || remaining < 0)
        ICE_FAIL(ICE_IO, "the NameNode sent a malformed listing");

    for (size_t i = 0; i < ice_json_length(entries); i++) {
        const json_object *entry = ice_json_at(entries, i);
        const char *name = ice_json_string(entry, "pathSuffix");
        const bool is_link = ice_text_equal(ice_json_string(entry, "type"), "SYMLINK");
        ice_file_info info;
        ICE_TRY(parse_status(&info, name ? entry : NULL, err));
        ICE_TRY(
            ice_hdfs_walk_add(walk, ice_slice_of(name ? name : ""), is_link ? NULL : &info, err));
    }
    *more = remaining > 0;
done:
    ice_webhdfs_call_clear(&call);
    return rc;
}

static ice_status list(ice_store *store, const char *folder, bool recursive, ice_list_fn visit,
                       void *context, ice_error *err)
{
    return ice_hdfs_list(store, list_page, folder, recursive, visit, context, err);
}

static ice_status remove_file(ice_store *store, const char *const *uris, size_t count, bool *failed,
                              ice_error *err)
{
    ice_webhdfs_call call = {.method = "DELETE", .op = "DELETE", .uri = uris[0]};

    (void)count;
    ice_buf_puts(&call.query, "&recursive=false");
    ice_status rc = ice_webhdfs_send(&call, store->state, err);
    *failed = rc != ICE_OK;
    ice_webhdfs_call_clear(&call);
    return rc;
}

static ice_status open_input(ice_input *input, ice_error *err)
{
    ice_file_info info;
    ICE_CHECK(stat_file(&info, input->store, input->uri, err));
    input->size = info.size;
    return info.is_folder ? ice_error_set(err, ICE_NO_FILE, "it is a folder, not a file") : ICE_OK;
}

static ice_status fetch(void *out, ice_store *store, const char *uri, int64_t offset, size_t len,
                        ice_error *err)
{
    ice_webhdfs_call call = {.method = "GET", .op = "OPEN", .uri = uri, .into = out, .len = len};

    ice_buf_printf(&call.query, "&offset=%" PRId64 "&length=%zu", offset, len);
    ice_status rc = ice_webhdfs_send(&call, store->state, err);
    ice_webhdfs_call_clear(&call);
    return rc;
}

/* WebHDFS has no checksum for a range, and none of the plain bytes of an erasure-coded or encrypted
 * file. So without TLS, a range counts once it has arrived twice running with the same CRC. */
static ice_status read_range(void *out, ice_input *input, int64_t offset, size_t len,
                             ice_error *err)
{
    const ice_webhdfs_client *client = input->store->state;
    uint32_t previous = 0;

    for (int reads = 0; reads < MAX_READS; reads++) {
        ICE_CHECK(fetch(out, input->store, input->uri, offset, len, err));
        if (client->uses_tls)
            return ICE_OK;
        uint32_t crc = ice_crc32c(0, out, len);
        if (reads && crc == previous)
            return ICE_OK;
        previous = crc;
    }
    return ice_error_set(err, ICE_IO,
                         "its bytes arrive differently each time; check the network and any proxy");
}

static ice_status create(ice_output *output, ice_error *err)
{
    upload *file = output->state = calloc(1, sizeof(*file));
    ICE_CHECK_ALLOC(file && (file->temporary = ice_storage_temporary_name(output->uri)));
    return ICE_OK;
}

static ice_status spool_failed(ice_error *err)
{
    int errnum = errno;
    char text[128];
    return ice_error_set(err, ICE_IO, "cannot hold the upload locally (%s); check TMPDIR",
                         strerror_r(errnum, text, sizeof(text)));
}

static ice_status start_spool(upload *file, ice_error *err)
{
    int fd = ice_scratch_open();

    if (fd >= 0 && !(file->spool = fdopen(fd, "w+")))
        close(fd);
    if (!file->spool ||
        (file->bytes.len && !fwrite(file->bytes.data, file->bytes.len, 1, file->spool)))
        return spool_failed(err);
    ice_buf_clear(&file->bytes);
    return ICE_OK;
}

static ice_status write_bytes(ice_output *output, const void *data, size_t len, ice_error *err)
{
    upload *file = output->state;

    file->crc = ice_crc32c(file->crc, data, len);
    if (!file->spool && file->bytes.len + len > MAX_IN_MEMORY)
        ICE_CHECK(start_spool(file, err));
    if (file->spool)
        return fwrite(data, 1, len, file->spool) == len ? ICE_OK : spool_failed(err);
    ice_buf_append(&file->bytes, data, len);
    return ice_buf_check(&file->bytes, err);
}

static ice_status send_file(ice_output *output, ice_error *err)
{
    upload *file = output->state;
    ice_webhdfs_client *client = output->store->state;
    const ice_hdfs_site *site = &client->site;
    ice_webhdfs_call call = {.method = "PUT", .op = "CREATE", .uri = file->temporary};
    void *mapped = NULL;

    if (file->spool) {
        if (fflush(file->spool) != 0)
            return spool_failed(err);
        mapped = mmap(NULL, (size_t)output->size, PROT_READ, MAP_SHARED, fileno(file->spool), 0);
        if (mapped == MAP_FAILED)
            return spool_failed(err);
    }
    call.body = mapped ? (ice_slice){mapped, (size_t)output->size} : ice_buf_slice(&file->bytes);
    ice_buf_printf(&call.query,
                   "&overwrite=true&createflag=create,sync_block&permission=%o"
                   "&unmaskedpermission=666",
                   (unsigned)(0666 & ~site->umask));
    if (site->replication)
        ice_buf_printf(&call.query, "&replication=%" PRId64, site->replication);
    if (site->block_size)
        ice_buf_printf(&call.query, "&blocksize=%" PRId64, site->block_size);

    ice_status rc = ice_webhdfs_send(&call, client, err);
    file->sent = rc != ICE_DENIED;
    if (mapped)
        munmap(mapped, (size_t)output->size);
    ice_webhdfs_call_clear(&call);
    return rc;
}

static ice_status read_back(uint32_t *crc, const ice_output *output, ice_error *err)
{
    const upload *file = output->state;
    size_t step = (size_t)ICE_MIN(output->size, (int64_t)READ_SIZE);
    uint8_t *bytes = malloc(step + 1);
    ice_status rc = ICE_OK;

    *crc = 0;
    ICE_TRY_ALLOC(bytes);
    for (int64_t at = 0; at < output->size; at += (int64_t)step) {
        step = (size_t)ICE_MIN((int64_t)step, output->size - at);
        ICE_TRY(fetch(bytes, output->store, file->temporary, at, step, err));
        *crc = ice_crc32c(*crc, bytes, step);
    }
done:
    free(bytes);
    return rc;
}

static ice_status check_upload(ice_output *output, ice_error *err)
{
    const upload *file = output->state;
    const ice_webhdfs_client *client = output->store->state;
    ice_file_info stored;
    uint32_t crc = file->crc;

    ICE_CHECK(stat_file(&stored, output->store, file->temporary, err));
    if (stored.size == output->size && !client->uses_tls)
        ICE_CHECK(read_back(&crc, output, err));
    if (stored.size != output->size || crc != file->crc)
        return ice_error_set(err, ICE_IO,
                             "the file was damaged on its way to the cluster; run this again");
    return ICE_OK;
}

static ice_status commit(ice_output *output, ice_error *err)
{
    const upload *file = output->state;
    ice_webhdfs_call call = {.method = "PUT", .op = "RENAME", .uri = file->temporary};
    ice_buf path = {0};
    ice_file_info info;
    ice_status rc;

    ICE_TRY(send_file(output, err));
    ICE_TRY(check_upload(output, err));
    ice_hdfs_path(&path, output->uri);
    ice_http_add_parameter(&call.query, '&', "destination", ice_buf_text(&path));
    ice_http_add_parameter(&call.query, '&', "renameoptions",
                           output->mode == ICE_WRITE_EXCLUSIVE ? "NONE" : "OVERWRITE");
    ICE_TRY(ice_buf_check(&path, err));
    rc = ice_webhdfs_send(&call, output->store->state, err);
    if (rc == ICE_NO_FILE && call.repeated &&
        stat_file(&info, output->store, output->uri, NULL) == ICE_OK && info.size == output->size)
        rc = ICE_OK;
    ICE_TRY(rc);
    /* HttpFS ignores the options, and answers as the older rename does. */
    if (!ice_json_bool(call.reply, "boolean", true)) {
        if (output->mode == ICE_WRITE_EXCLUSIVE &&
            stat_file(&info, output->store, output->uri, NULL) == ICE_OK)
            ICE_FAIL(ICE_EXISTS, "the file already exists");
        ICE_FAIL(ICE_IO, "the server would not rename the file; HttpFS cannot replace one");
    }
done:
    ice_buf_clear(&path);
    ice_webhdfs_call_clear(&call);
    return rc;
}

static void close_output(ice_output *output)
{
    upload *file = output->state;
    const char *temporary = file->temporary;
    ice_error failure;
    bool failed = false;

    if (file->sent && !output->committed &&
        remove_file(output->store, &temporary, 1, &failed, &failure) != ICE_OK)
        ice_warn(output->store->runtime, "%s may be left behind: %s", temporary, failure.message);
    if (file->spool)
        (void)fclose(file->spool);
    ice_buf_clear(&file->bytes);
    free(file->temporary);
    free(file);
}

const ice_storage_backend ice_webhdfs_backend = {
    .connect = connect_cluster,
    .disconnect = disconnect,
    .stat = stat_file,
    .list = list,
    .remove = remove_file,
    .delete_batch = 1,
    .open = open_input,
    .read = read_range,
    .create = create,
    .write = write_bytes,
    .commit = commit,
    .close_output = close_output,
    .read_size = READ_SIZE,
};
