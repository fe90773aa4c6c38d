/* The local file system. A file is written under a temporary name, synced, and then renamed, so
 * a final name never holds part of a file. Folders are synced once, by `flush`. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "codec/checksum.h"
#include "storage/batch.h"

enum {
    /* Writeback starts after this much, so that the disk works while we copy. */
    WRITEBACK_BYTES = 512 << 10,
    COPY_BYTES = 8 << 20,
    READ_BYTES = 1 << 20,
};

typedef struct local_store {
    pthread_rwlock_t flushing; /* shared by renames; a flush holds it alone */
    pthread_mutex_t lock;      /* guards `unsynced` among the renames */
    ice_map unsynced;          /* folders with new entries */
} local_store;

typedef struct local_file {
    int fd;
    char *temporary;
    int64_t written_back;
} local_file;

static const char *path_of(const char *uri)
{
    return ice_uri_split(uri).path;
}

static ice_status from_errno(ice_error *err)
{
    return ice_error_errno(err, errno, "%s", "");
}

static ice_status local_connect(void **state, const ice_storage_settings *settings, const char *uri,
                                ice_error *err)
{
    (void)settings;
    ice_slice host = ice_uri_split(uri).authority;
    if (host.len && !ice_slice_equal(host, ice_slice_of("localhost")))
        return ice_error_set(err, ICE_INVALID, "a file: URI takes no host; write file:///PATH");
    local_store *store = malloc(sizeof *store);
    ICE_CHECK_ALLOC(store);
    *store =
        (local_store){.flushing = PTHREAD_RWLOCK_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};
    *state = store;
    return ICE_OK;
}

static void local_disconnect(void *state)
{
    ice_map_clear(&((local_store *)state)->unsynced);
    free(state);
}

static ice_file_info info_of(const struct stat *status)
{
    return (ice_file_info){
        .size = status->st_size,
        .modified_ms = status->st_mtim.tv_sec * 1000 + status->st_mtim.tv_nsec / 1000000,
        .is_folder = S_ISDIR(status->st_mode),
    };
}

static ice_status local_stat(ice_file_info *out, ice_store *store, const char *uri, ice_error *err)
{
    (void)store;
    struct stat status;
    if (stat(path_of(uri), &status) != 0)
        return from_errno(err);
    *out = info_of(&status);
    return ICE_OK;
}

/* `uri` holds the folder, and is lengthened by each entry's name in turn. PATH_MAX bounds the
 * recursion. */
static ice_status list_folder(ice_store *store, ice_buf *uri, bool recursive, ice_list_fn visit,
                              void *context, ice_error *err)
{
    ice_status rc = ICE_OK;
    ICE_CHECK(ice_runtime_check(store->runtime, err));
    DIR *folder = opendir(path_of(ice_buf_text(uri)));
    if (!folder)
        return errno == ENOENT || errno == ENOTDIR
                   ? ICE_OK
                   : ice_error_errno(err, errno, "%s", ice_buf_text(uri));

    if (!ice_ends_with(ice_buf_text(uri), "/"))
        ice_buf_putc(uri, '/');
    for (size_t folder_len = uri->len;;) {
        struct stat status;
        uri->len = folder_len;
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            break;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        ice_buf_puts(uri, entry->d_name);
        ICE_TRY(ice_buf_check(uri, err));
        if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
            if (errno == ENOENT)
                continue;
            break;
        }
        ice_file_info info = info_of(&status);
        if (info.is_folder && recursive)
            ICE_TRY(list_folder(store, uri, true, visit, context, err));
        else if (info.is_folder || S_ISREG(status.st_mode))
            ICE_TRY(visit(context, ice_buf_text(uri), &info, err));
    }
    int problem = errno;
    if (problem)
        rc = ice_error_errno(err, problem, "%s", ice_buf_text(uri));
done:
    closedir(folder);
    return rc;
}

static ice_status local_list(ice_store *store, const char *folder, bool recursive,
                             ice_list_fn visit, void *context, ice_error *err)
{
    ice_status rc;
    ice_buf uri = {0};
    ice_buf_puts(&uri, folder);
    ICE_TRY(ice_buf_check(&uri, err));
    ICE_TRY(list_folder(store, &uri, recursive, visit, context, err));
done:
    ice_buf_clear(&uri);
    return rc;
}

/* Hadoop keeps checksums in .NAME.crc, and refuses a file that a stale one describes. */
static void remove_hadoop_checksum(const char *path)
{
    char sidecar[PATH_MAX];
    const char *name = ice_uri_basename(path);
    if (snprintf(sidecar, sizeof sidecar, "%.*s.%s.crc", (int)(name - path), path, name) <
        (int)sizeof sidecar)
        unlink(sidecar);
}

static ice_status local_remove(ice_store *store, const char *const *uris, size_t count,
                               bool *failed, ice_error *err)
{
    (void)store;
    ice_status rc = ICE_OK;
    for (size_t i = 0; i < count; i++) {
        failed[i] = remove(path_of(uris[i])) != 0 && errno != ENOENT;
        if (!failed[i])
            remove_hadoop_checksum(path_of(uris[i]));
        else if (rc == ICE_OK)
            rc = ice_error_errno(err, errno, "%s", uris[i]);
    }
    return rc;
}

static local_file *new_file(void)
{
    local_file *file = malloc(sizeof *file);
    if (file)
        *file = (local_file){.fd = -1};
    return file;
}

static void free_file(local_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    if (file->temporary)
        unlink(file->temporary);
    free(file->temporary);
    free(file);
}

static ice_status local_open(ice_input *input, ice_error *err)
{
    struct stat status;
    local_file *file = input->state = new_file();
    ICE_CHECK_ALLOC(file);
    /* O_NONBLOCK keeps a named pipe from hanging us, and does nothing to a regular file. */
    file->fd = open(path_of(input->uri), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        return from_errno(err);
    if (!S_ISREG(status.st_mode))
        return ice_error_set(err, ICE_IO, "it is %s",
                             S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
    input->size = status.st_size;
    return ICE_OK;
}

static ice_status shrank(const ice_input *input, ice_error *err)
{
    return ice_error_set(err, ICE_CORRUPT, "%s: it got shorter while being read", input->uri);
}

static ice_status local_read(void *out, ice_input *input, int64_t offset, size_t len,
                             ice_error *err)
{
    const local_file *file = input->state;
    for (size_t done = 0; done < len;) {
        ssize_t got = pread(file->fd, (char *)out + done, len - done, offset + (off_t)done);
        if (got == 0)
            return shrank(input, err);
        if (got < 0 && errno != EINTR)
            return from_errno(err);
        done += got > 0 ? (size_t)got : 0;
    }
    return ICE_OK;
}

static void local_close_input(ice_input *input)
{
    free_file(input->state);
}

static ice_status local_checksum(ice_checksum *out, ice_input *input, ice_error *err)
{
    ice_status rc = ICE_OK;
    uint32_t crc = 0;
    uint8_t *buffer = malloc(READ_BYTES);

    ICE_TRY_ALLOC(buffer);
    for (int64_t at = 0; at < input->size; at += READ_BYTES) {
        size_t len = (size_t)ICE_MIN(input->size - at, READ_BYTES);
        ICE_TRY(ice_runtime_check(input->store->runtime, err));
        ICE_TRY(local_read(buffer, input, at, len, err));
        crc = ice_crc32c(crc, buffer, len);
    }
    crc = htobe32(crc);
    out->kind = "crc32c";
    memcpy(out->bytes, &crc, sizeof crc);
done:
    free(buffer);
    return rc;
}

/* Marks every folder above `path`: another thread, or a run that was killed, may have made any of
 * them without syncing its parent. Syncing a clean folder costs next to nothing. */
static ice_status note_new_entry(local_store *store, const char *path, ice_error *err)
{
    bool ok = true, added = true;
    pthread_mutex_lock(&store->lock);
    for (size_t len = strlen(path); ok && added && len-- > 1;)
        if (path[len] == '/')
            ok = ice_map_insert(&store->unsynced, (ice_slice){(const uint8_t *)path, len}, &added);
    pthread_mutex_unlock(&store->lock);
    ICE_CHECK_ALLOC(ok);
    return ICE_OK;
}

/* Makes the folders above `path`, which is cut and mended along the way. */
static int make_parents(char *path)
{
    char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return 0;
    *slash = 0;
    int result = mkdir(path, 0777);
    if (result != 0 && errno == ENOENT && make_parents(path) == 0)
        result = mkdir(path, 0777);
    *slash = '/';
    return result != 0 && errno != EEXIST ? -1 : 0;
}

static ice_status local_create(ice_output *output, ice_error *err)
{
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    local_file *file = output->state = new_file();
    ICE_CHECK_ALLOC(file);
    char *name = output->batch ? ice_commit_batch_temporary(output->batch, path_of(output->uri))
                               : ice_storage_temporary_name(path_of(output->uri));
    ICE_CHECK_ALLOC(name);
    file->fd = open(name, flags, 0666);
    if (file->fd < 0 && errno == ENOENT && make_parents(name) == 0)
        file->fd = open(name, flags, 0666);
    if (file->fd >= 0) {
        file->temporary = name;
        return ICE_OK;
    }
    ice_status rc = from_errno(err);
    free(name);
    return rc;
}

static void start_writeback(local_file *file, int64_t size)
{
    if (size - file->written_back < WRITEBACK_BYTES)
        return;
    /* Only a hint: fsync reports any failure. */
    sync_file_range(file->fd, file->written_back, size - file->written_back, SYNC_FILE_RANGE_WRITE);
    file->written_back = size;
}

static ice_status local_write(ice_output *output, const void *data, size_t len, ice_error *err)
{
    local_file *file = output->state;
    for (size_t done = 0; done < len;) {
        ssize_t put = write(file->fd, (const char *)data + done, len - done);
        if (put < 0 && errno != EINTR)
            return from_errno(err);
        done += put > 0 ? (size_t)put : 0;
    }
    start_writeback(file, output->size + (int64_t)len);
    return ICE_OK;
}

static ice_status local_copy(bool *handled, ice_output *output, ice_input *input, int64_t offset,
                             int64_t len, ice_error *err)
{
    if (input->store->backend != &ice_local_backend)
        return ICE_OK;
    const local_file *from = input->state;
    local_file *to = output->state;
    size_t step = ice_runtime_step(output->store->runtime, COPY_BYTES);

    for (off_t at = offset, end = offset + len; at < end;) {
        ssize_t moved =
            copy_file_range(from->fd, &at, to->fd, NULL, ICE_MIN(step, (size_t)(end - at)), 0);
        if (moved < 0 && errno == EINTR)
            continue;
        /* Not between these file systems; or a real fault, which plain reads will name. */
        if (moved <= 0 && !*handled)
            return ICE_OK;
        if (moved <= 0)
            return moved ? from_errno(err) : shrank(input, err);
        *handled = true;
        start_writeback(to, output->size + at - offset);
        ICE_CHECK(ice_runtime_transferred(output->store->runtime, moved, err));
    }
    return ICE_OK;
}

static int rename_without_replacing(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return 0;
    /* NFS lacks the flag. */
    if ((errno != EINVAL && errno != ENOSYS) || link(from, to) != 0)
        return -1;
    unlink(from);
    return 0;
}

static ice_status local_commit(ice_output *output, ice_error *err)
{
    ice_status rc;
    local_store *store = output->store->state;
    local_file *file = output->state;
    const char *path = path_of(output->uri);
    struct stat status;

    if (fsync(file->fd) != 0 || fstat(file->fd, &status) != 0)
        return from_errno(err);
    if (status.st_size != output->size)
        return ice_error_set(err, ICE_IO, "I/O error: it has %jd bytes, where %jd were written",
                             (intmax_t)status.st_size, (intmax_t)output->size);
    /* Marked first, so that nothing can fail once the name shows; and under the shared lock, so
     * that no flush takes the marks before it does. */
    pthread_rwlock_rdlock(&store->flushing);
    ICE_TRY(note_new_entry(store, path, err));
    if (output->mode == ICE_WRITE_REPLACE)
        remove_hadoop_checksum(path);
    if ((output->mode == ICE_WRITE_REPLACE
             ? rename(file->temporary, path)
             : rename_without_replacing(file->temporary, path)) != 0) {
        rc = from_errno(err);
        goto done;
    }
    free(file->temporary);
    file->temporary = NULL;
done:
    pthread_rwlock_unlock(&store->flushing);
    return rc;
}

static ice_status local_adopt(ice_store *store, const char *uri, ice_error *err)
{
    local_store *local = store->state;
    int fd = open(path_of(uri), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ice_status rc = fd >= 0 && fsync(fd) == 0 ? ICE_OK : from_errno(err);

    if (fd >= 0)
        close(fd);
    ICE_CHECK(rc);
    pthread_rwlock_rdlock(&local->flushing);
    rc = note_new_entry(local, path_of(uri), err);
    pthread_rwlock_unlock(&local->flushing);
    return rc;
}

static void local_sweep(ice_output *output)
{
    syncfs(((local_file *)output->state)->fd);
}

static void local_close_output(ice_output *output)
{
    free_file(output->state);
}

static ice_status sync_folder(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    const char *path = (const char *)((const ice_map *)context)->entries.items[index].key.data;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A folder that we may only pass through, or that can't be synced, is not ours to sync. */
    bool ok = fd < 0 ? errno == EACCES : fsync(fd) == 0 || errno == EINVAL || errno == EROFS;
    ice_status rc = ok ? ICE_OK : ice_error_errno(err, errno, "syncing %s", path);
    if (fd >= 0)
        close(fd);
    return rc;
}

static ice_status local_flush(ice_store *store, ice_error *err)
{
    local_store *local = store->state;
    pthread_rwlock_wrlock(&local->flushing);
    size_t count = local->unsynced.entries.count;
    /* The first sync commits the journal for all; threads pay only for many folders. */
    int width = count > 64 ? ice_runtime_jobs(store->runtime) : 1;
    ice_status rc =
        ice_parallel_cleanup(store->runtime, count, width, sync_folder, &local->unsynced, err);
    if (rc == ICE_OK)
        ice_map_clear(&local->unsynced);
    pthread_rwlock_unlock(&local->flushing);
    return rc;
}

const ice_storage_backend ice_local_backend = {
    .connect = local_connect,
    .disconnect = local_disconnect,
    .stat = local_stat,
    .list = local_list,
    .remove = local_remove,
    .delete_batch = 64,
    .open = local_open,
    .read = local_read,
    .close_input = local_close_input,
    .create = local_create,
    .write = local_write,
    .commit = local_commit,
    .close_output = local_close_output,
    .read_size = READ_BYTES,
    .copy = local_copy,
    .sweep = local_sweep,
    .adopt = local_adopt,
    .flush = local_flush,
    .checksum = local_checksum,
};
