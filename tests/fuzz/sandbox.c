#include "sandbox.h"

#include <errno.h>
#include <netdb.h>
#include <unistd.h>

#include "base/map.h"
#include "fuzz.h"
#include "storage/backend.h"

/* Only the linker calls what is wrapped. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

enum {
    MAX_REPLY_BYTES = 64 << 10
};

typedef struct world {
    ICE_VEC(sandbox_file) files;
    ice_arena arena;
    int64_t now_ms;
    uint64_t random;
    ice_slice replies;
} world;

static world now = {.now_ms = INT64_C(1700000000000)};
static world kept __attribute__((used)); /* or its arena may be optimised away, and seem leaked */
static ice_storage *shared_storage;

void sandbox_enter(void)
{
    ice_runtime *runtime;

    REQUIRE(clearenv() == 0 && setenv("TZ", "UTC", 1) == 0);
    REQUIRE(setenv("HOME", "/dev/null", 1) == 0 && setenv("HADOOP_USER_NAME", "fuzz", 1) == 0);
    MUST(ice_runtime_new(&runtime, NULL, &problem));
    MUST(ice_storage_new(&shared_storage, &(ice_storage_settings){.runtime = runtime}, &problem));
}

ice_storage *sandbox_storage(void)
{
    return shared_storage;
}

void sandbox_keep(void)
{
    kept = now;
    now = (world){0};
    sandbox_reset();
}

void sandbox_reset(void)
{
    ICE_VEC_CLEAR(&now.files);
    ice_arena_clear(&now.arena);
    now = (world){.now_ms = kept.now_ms, .random = kept.random};
    for (size_t i = 0; i < kept.files.count; i++)
        REQUIRE(ICE_VEC_PUSH(&now.files, kept.files.items[i]));
}

/* Files. Every scheme and host has the same ones, and a folder exists while a file is in it. */

const sandbox_file *sandbox_file_at(size_t index)
{
    return index < now.files.count ? &now.files.items[index] : NULL;
}

static sandbox_file *find(const char *uri)
{
    const char *path = ice_uri_split(uri).path;

    for (size_t i = 0; i < now.files.count; i++)
        if (strcmp(now.files.items[i].path, path) == 0)
            return &now.files.items[i];
    return NULL;
}

void sandbox_put(const char *uri, ice_slice bytes)
{
    sandbox_file file = {ice_arena_strdup(&now.arena, ice_uri_split(uri).path), bytes};
    sandbox_file *old = find(uri);

    if (old)
        *old = file;
    REQUIRE(file.path && (old || ICE_VEC_PUSH(&now.files, file)));
}

static const char *below(const sandbox_file *file, const char *folder)
{
    const char *rest = ice_uri_below(file->path, ice_uri_split(folder).path);
    return rest && *rest ? rest : NULL;
}

static ice_status connect_store(void **state, const ice_storage_settings *settings, const char *uri,
                                ice_error *err)
{
    return ICE_OK;
}

static void disconnect_store(void *state)
{
}

static ice_status stat_file(ice_file_info *out, ice_store *store, const char *uri, ice_error *err)
{
    const sandbox_file *file = find(uri);

    *out = (ice_file_info){.size = file ? (int64_t)file->bytes.len : 0};
    for (size_t i = 0; !file && !out->is_folder && i < now.files.count; i++)
        out->is_folder = below(&now.files.items[i], uri) != NULL;
    return file || out->is_folder ? ICE_OK : ice_error_set(err, ICE_NO_FILE, "no such file");
}

static ice_status list(ice_store *store, const char *folder, bool recursive, ice_list_fn visit,
                       void *context, ice_error *err)
{
    ice_map seen = {0};
    ice_status rc = ICE_OK;

    for (size_t i = 0; i < now.files.count; i++) {
        const char *rest = below(&now.files.items[i], folder);
        bool is_new;
        if (!rest)
            continue;
        size_t len = strcspn(rest, recursive ? "" : "/");
        ice_file_info info = {(int64_t)now.files.items[i].bytes.len, .is_folder = rest[len] != 0};
        ice_map_entry *name = ice_map_insert(&seen, (ice_slice){(const void *)rest, len}, &is_new);
        ICE_TRY_ALLOC(name);
        if (is_new)
            ICE_TRY(visit(context, ice_uri_join(&now.arena, folder, (const char *)name->key.data),
                          &info, err));
    }
done:
    ice_map_clear(&seen);
    return rc;
}

static ice_status remove_file(ice_store *store, const char *const *uris, size_t count, bool *failed,
                              ice_error *err)
{
    sandbox_file *file = find(uris[0]);

    if (file)
        memmove(file, file + 1,
                (size_t)(now.files.items + --now.files.count - file) * sizeof *file);
    *failed = false;
    return ICE_OK;
}

static ice_status open_input(ice_input *input, ice_error *err)
{
    const sandbox_file *file = find(input->uri);

    if (!file)
        return ice_error_set(err, ICE_NO_FILE, "no such file");
    input->state = (void *)file->bytes.data;
    input->size = (int64_t)file->bytes.len;
    return ICE_OK;
}

static ice_status read_input(void *out, ice_input *input, int64_t offset, size_t len,
                             ice_error *err)
{
    memcpy(out, (const uint8_t *)input->state + offset, len);
    return ICE_OK;
}

static void close_input(ice_input *input)
{
}

static ice_status create_output(ice_output *output, ice_error *err)
{
    ICE_CHECK_ALLOC(output->state = calloc(1, sizeof(ice_buf)));
    return ICE_OK;
}

static ice_status write_output(ice_output *output, const void *data, size_t len, ice_error *err)
{
    ice_buf_append(output->state, data, len);
    return ice_buf_check(output->state, err);
}

static ice_status commit_output(ice_output *output, ice_error *err)
{
    const ice_buf *written = output->state;
    ice_slice bytes = {(const uint8_t *)ice_arena_text(&now.arena, written), written->len};

    ICE_CHECK_ALLOC(bytes.data);
    if (output->mode == ICE_WRITE_EXCLUSIVE && find(output->uri))
        return ice_error_set(err, ICE_EXISTS, "the file exists");
    sandbox_put(output->uri, bytes);
    return ICE_OK;
}

static void close_output(ice_output *output)
{
    ice_buf_clear(output->state);
    free(output->state);
}

#define IN_MEMORY                                                                                  \
    {                                                                                              \
        .connect = connect_store, .disconnect = disconnect_store, .stat = stat_file, .list = list, \
        .remove = remove_file, .delete_batch = 1, .open = open_input, .read = read_input,          \
        .close_input = close_input, .create = create_output, .write = write_output,                \
        .commit = commit_output, .close_output = close_output, .read_size = 1 << 20                \
    }

const ice_storage_backend __wrap_ice_local_backend = IN_MEMORY, __wrap_ice_s3_backend = IN_MEMORY,
                          __wrap_ice_webhdfs_backend = IN_MEMORY;

/* Servers. No name is looked up, and a connection is one of a pair of sockets. */

void sandbox_serve(ice_slice replies)
{
    now.replies = replies;
}

int __real_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                       struct addrinfo **out);

int __wrap_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                       struct addrinfo **out)
{
    return __real_getaddrinfo("127.0.0.1", port, hints, out);
}

int __wrap_connect(int fd, const struct sockaddr *address, socklen_t size)
{
    const size_t mark_len = strlen(SANDBOX_HANG_UP);
    ice_slice *rest = &now.replies;
    int ends[2];

    if (!rest->len) {
        errno = ECONNREFUSED;
        return -1;
    }
    const uint8_t *mark = memmem(rest->data, rest->len, SANDBOX_HANG_UP, mark_len);
    size_t len = mark ? (size_t)(mark - rest->data) : rest->len, used = len + (mark ? mark_len : 0);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    REQUIRE(write(ends[1], rest->data, ICE_MIN(len, (size_t)MAX_REPLY_BYTES)) >= 0);
    REQUIRE(dup2(ends[0], fd) == fd && close(ends[0]) == 0 && close(ends[1]) == 0);
    *rest = (ice_slice){rest->data + used, rest->len - used};
    return 0;
}

ssize_t __wrap_sendmsg(int fd, const struct msghdr *message, int flags)
{
    size_t len = 0;

    for (size_t i = 0; i < message->msg_iovlen; i++)
        len += message->msg_iov[i].iov_len;
    return (ssize_t)len;
}

/* Time, chance, threads and checksums. */

int64_t __wrap_ice_now_ms(void)
{
    return now.now_ms += 1000;
}

ice_status __wrap_ice_runtime_backoff(const ice_runtime *runtime, int attempt, int64_t min_ms,
                                      int64_t max_ms, ice_error *err)
{
    /* A table's properties may ask for any number of retries. */
    return attempt < 20 ? ICE_OK : ice_error_set(err, ICE_CANCELLED, "tired of waiting");
}

ssize_t __wrap_getrandom(void *out, size_t len, unsigned flags)
{
    for (size_t i = 0; i < len; i++) {
        now.random = now.random * UINT64_C(6364136223846793005) + 1;
        ((uint8_t *)out)[i] = (uint8_t)(now.random >> 56);
    }
    return (ssize_t)len;
}

ice_status __real_ice_parallel_help(ice_runtime *runtime, size_t count, size_t values,
                                    ice_task_fn task, void *context, ice_error *err);

ice_status __wrap_ice_parallel_help(ice_runtime *runtime, size_t count, size_t values,
                                    ice_task_fn task, void *context, ice_error *err)
{
    return __real_ice_parallel_help(NULL, count, values, task, context, err);
}

int __wrap_ice_runtime_cpus(const ice_runtime *runtime)
{
    return 1;
}

int __wrap_ice_runtime_jobs(const ice_runtime *runtime)
{
    return 1;
}

int __wrap_ice_runtime_jobs_between(ice_runtime *runtime, const char *uri, const char *other_uri)
{
    return 1;
}

/* It reads the bytes all the same, for the sanitizer to see. */
uint32_t __wrap_ice_crc32(uint32_t crc, const void *data, size_t len)
{
    if (len)
        (void)(((const volatile uint8_t *)data)[0] + ((const volatile uint8_t *)data)[len - 1]);
    return 0;
}

uint32_t __wrap_ice_crc32c(uint32_t crc, const void *data, size_t len)
{
    return __wrap_ice_crc32(crc, data, len);
}

/* A claimed size within a limit may be far more than a fuzzer can afford; it then meets the code
 * for a lack of memory. tests/fuzz/test_limits.py looks at what such input costs. */
__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1:max_allocation_size_mb=48:quarantine_size_mb=16:"
           "malloc_context_size=8";
}

/* NOLINTEND(misc-unused-parameters) */
