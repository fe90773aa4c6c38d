/* Runs icetow's main() with one fault. It stands in for the C library's file calls and allocator,
 * so it reaches SQLite and json-c too.
 *
 * Each request on standard input gets a forked process, which saves loading the libraries again.
 * Time and randomness come from the request, so that without threads a run repeats exactly. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <sanitizer/lsan_interface.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/arena.h"
#include "base/runtime.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#define EXPORT __attribute__((visibility("default")))
#define REAL(name, symbol)                                                                         \
    static __typeof__(name) *_Atomic real;                                                         \
    if (!real)                                                                                     \
    real = (__typeof__(name) *)dlsym(RTLD_NEXT, symbol)

enum {
    MAX_WORDS = 64,
    MAX_FRAMES = 48,
    HANG_SECONDS = 120,
};

/* A request is these numbers, then the folder and the command's words; each ends with a NUL. */
static struct {
    long refuse_call;  /* this file call fails, counting from 1 */
    long lose_reply;   /* this one is made, and then reported as failed */
    long signal_call;  /* before this one, */
    long signal;       /* this signal is raised */
    long refuse_block; /* this allocation fails */
    long lasting;      /* after a failure, all later calls or allocations fail too */
    long catalog_only; /* of those calls, only the ones in a catalog's folder */
    long survey;       /* list each allocation in the trace */
    long threads;
    long seed;
    long now;
    long word_count;
} request;

static const char *folder; /* only calls below it count */
static atomic_bool running;
static atomic_long calls, blocks, random_draws;
static _Thread_local bool inside; /* our own work, which is not counted */
static int trace_fd;

static void trace(const char *what, const char *first, const char *second)
{
    REAL(write, "write");
    char line[2 * PATH_MAX + 64];
    int problem = errno;
    if (real(trace_fd, line, (size_t)sprintf(line, "%s\t%s\t%s\n", what, first, second)) < 0)
        abort();
    errno = problem;
}

/* Each frame is a library's name or the program's, and an offset as addr2line takes it. */
static void trace_stack(const char *what)
{
    void *frames[MAX_FRAMES];
    char text[MAX_FRAMES * 40] = "", *end = text;
    struct dl_find_object found;

    inside = true;
    int count = backtrace(frames, MAX_FRAMES);
    inside = false;
    for (int i = 1; i < count && _dl_find_object(frames[i], &found) == 0; i++)
        end += sprintf(end, "%.16s+%zx ", basename(found.dlfo_link_map->l_name),
                       (uintptr_t)frames[i] - found.dlfo_link_map->l_addr - 1);
    trace(what, text, "");
}

static bool is_due(long number, long chosen)
{
    if (number == chosen)
        trace_stack("fault");
    return number == chosen || (chosen && request.lasting && number > chosen);
}

/* File calls */

typedef struct file_call {
    long number; /* 0 if it does not count */
    bool spared;
    char path[PATH_MAX];
} file_call;

static void resolve(char *out, int fd, const char *name)
{
    char link[32];
    ssize_t len = 0;
    int problem = errno;

    if (!name || *name != '/') {
        sprintf(link, fd == AT_FDCWD ? "/proc/self/cwd" : "/proc/self/fd/%d", fd);
        len = readlink(link, out, PATH_MAX / 2);
        len = ICE_MAX(len, 0);
        if (name)
            out[len++] = '/';
    }
    snprintf(out + len, PATH_MAX / 2 - 1, "%s", name ? name : "");
    errno = problem;
}

static bool may_begin(file_call *call, int fd, const char *name)
{
    call->number = 0;
    if (!running || inside)
        return true;
    resolve(call->path, fd, name);
    if (!ice_starts_with(call->path, folder))
        return true;
    call->number = ++calls;
    if (call->number == request.signal_call) {
        trace_stack("fault");
        kill(getpid(), (int)request.signal);
    }
    call->spared = request.catalog_only && !strstr(call->path, "/catalog");
    if (call->spared)
        return true;
    if (!is_due(call->number, request.refuse_call) &&
        (call->number == request.lose_reply || !is_due(call->number, request.lose_reply)))
        return true;
    errno = EIO;
    return false;
}

/* In the trace, a call that did nothing is a "miss". */
static bool may_reply(const file_call *call, bool worked, const char *what, const char *other)
{
    if (!call->number)
        return true;
    trace(worked ? what : "miss", call->path, other);
    if (call->spared || !is_due(call->number, request.lose_reply))
        return true;
    errno = EIO;
    return false;
}

#define FILE_CALL(type, name, symbol, parameters, arguments, failure, what, fd, path, other)       \
    EXPORT type name parameters                                                                    \
    {                                                                                              \
        REAL(name, symbol);                                                                        \
        file_call call;                                                                            \
        if (!may_begin(&call, fd, path))                                                           \
            return failure;                                                                        \
        type result = real arguments;                                                              \
        return may_reply(&call, result != (failure), what, other) ? result : (failure);            \
    }
#define ON_PATH(name, symbol, parameters, arguments, what, other)                                  \
    FILE_CALL(int, name, symbol, parameters, arguments, -1, what, AT_FDCWD, path, other)
#define ON_FD(type, name, symbol, parameters, arguments, what)                                     \
    FILE_CALL(type, name, symbol, parameters, arguments, -1, what, fd, NULL, "")

/* clang-format off */
ON_PATH(stat, "stat64", (const char *path, struct stat *out), (path, out), "look", "")
ON_PATH(lstat, "lstat64", (const char *path, struct stat *out), (path, out), "look", "")
ON_PATH(access, "access", (const char *path, int mode), (path, mode), "look", "")
ON_PATH(mkdir, "mkdir", (const char *path, mode_t mode), (path, mode), "create", "")
ON_PATH(mkostemp, "mkostemp64", (char *path, int flags), (path, flags), "create", "")
ON_PATH(unlink, "unlink", (const char *path), (path), "remove", "")
ON_PATH(remove, "remove", (const char *path), (path), "remove", "")
ON_PATH(rename, "rename", (const char *path, const char *to), (path, to), "rename", to)
ON_PATH(renameat2, "renameat2", (int a, const char *path, int b, const char *to, unsigned flags),
        (a, path, b, to, flags), "rename", to)
ON_FD(int, fstat, "fstat64", (int fd, struct stat *out), (fd, out), "look")
ON_FD(int, fsync, "fsync", (int fd), (fd), "sync")
ON_FD(int, fdatasync, "fdatasync", (int fd), (fd), "sync")
ON_FD(int, syncfs, "syncfs", (int fd), (fd), "sync all")
ON_FD(int, ftruncate, "ftruncate64", (int fd, off_t len), (fd, len), "write")
ON_FD(ssize_t, read, "read", (int fd, void *to, size_t len), (fd, to, len), "read")
ON_FD(ssize_t, pread, "pread64", (int fd, void *to, size_t len, off_t at), (fd, to, len, at), "read")
ON_FD(ssize_t, write, "write", (int fd, const void *from, size_t len), (fd, from, len), "write")
ON_FD(ssize_t, writev, "writev", (int fd, const struct iovec *from, int n), (fd, from, n), "write")
ON_FD(ssize_t, pwrite, "pwrite64", (int fd, const void *from, size_t len, off_t at),
      (fd, from, len, at), "write")
ON_FD(ssize_t, copy_file_range, "copy_file_range",
      (int from, off_t *a, int fd, off_t *b, size_t len, unsigned flags),
      (from, a, fd, b, len, flags), "write")
FILE_CALL(int, fstatat, "fstatat64", (int fd, const char *path, struct stat *out, int flags),
          (fd, path, out, flags), -1, "look", fd, path, "")
FILE_CALL(int, unlinkat, "unlinkat", (int fd, const char *path, int flags), (fd, path, flags), -1,
          "remove", fd, path, "")
FILE_CALL(DIR *, opendir, "opendir", (const char *path), (path), NULL, "look", AT_FDCWD, path, "")
FILE_CALL(struct dirent *, readdir, "readdir64", (DIR *list), (list), NULL, "read", dirfd(list),
          NULL, "")
/* clang-format on */

static int open_at(int fd, const char *path, int flags, va_list rest)
{
    REAL(openat, "openat64");
    file_call call;
    struct stat status;

    if (!may_begin(&call, fd, path))
        return -1;
    inside = true;
    bool creates = (flags & O_CREAT) && fstatat(fd, path, &status, 0) != 0;
    inside = false;
    int result = real(fd, path, flags, flags & O_CREAT ? va_arg(rest, int) : 0);
    return may_reply(&call, result >= 0, creates ? "create" : "look", "") ? result : -1;
}

EXPORT int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int result = open_at(AT_FDCWD, path, flags, rest);
    va_end(rest);
    return result;
}

EXPORT int openat(int fd, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int result = open_at(fd, path, flags, rest);
    va_end(rest);
    return result;
}

/* Allocations. An arena's count one by one, or few of their callers would ever see a failure. */

static bool may_allocate(void)
{
    if (!running || inside)
        return true;
    if (request.survey)
        trace_stack("allocate");
    if (!is_due(++blocks, request.refuse_block))
        return true;
    errno = ENOMEM;
    return false;
}

#define ALLOCATOR(name, real, parameters, arguments)                                               \
    void *real parameters;                                                                         \
    EXPORT void *name parameters                                                                   \
    {                                                                                              \
        return may_allocate() ? real arguments : NULL;                                             \
    }
#define HEAP(name, ...) ALLOCATOR(name, __interceptor_##name, __VA_ARGS__)
#define ARENA(name, ...) ALLOCATOR(__wrap_ice_arena_##name, __real_ice_arena_##name, __VA_ARGS__)

/* clang-format off */
HEAP(malloc, (size_t size), (size))
HEAP(calloc, (size_t count, size_t size), (count, size))
HEAP(realloc, (void *old, size_t size), (old, size))
HEAP(reallocarray, (void *old, size_t count, size_t size), (old, count, size))
ARENA(alloc, (ice_arena *arena, size_t count, size_t size), (arena, count, size))
ARENA(copy, (ice_arena *arena, const void *data, size_t len), (arena, data, len))
ARENA(strdup, (ice_arena *arena, const char *text), (arena, text))
ARENA(text, (ice_arena *arena, const ice_buf *buf), (arena, buf))
/* clang-format on */

char *__wrap_ice_arena_printf(ice_arena *arena, const char *format, ...)
{
    char text[4 * PATH_MAX];
    va_list rest;
    va_start(rest, format);
    if (vsnprintf(text, sizeof text, format, rest) >= (int)sizeof text)
        abort();
    va_end(rest);
    return __wrap_ice_arena_strdup(arena, text);
}

/* Time, randomness and threads */

EXPORT int clock_gettime(clockid_t clock, struct timespec *out)
{
    REAL(clock_gettime, "clock_gettime");
    *out = (struct timespec){.tv_sec = request.now};
    return running && clock == CLOCK_REALTIME ? 0 : real(clock, out);
}

ice_status __wrap_ice_runtime_backoff(const ice_runtime *runtime, int attempt, int64_t min_ms,
                                      int64_t max_ms, ice_error *err)
{
    (void)attempt, (void)min_ms, (void)max_ms;
    return ice_runtime_check(runtime, err);
}

EXPORT ssize_t getrandom(void *out, size_t len, unsigned flags)
{
    (void)flags;
    for (size_t i = 0; i < len; i++) {
        long draw = ++random_draws;
        ((uint8_t *)out)[i] = (uint8_t)XXH64(&draw, sizeof draw, (uint64_t)request.seed);
    }
    return (ssize_t)len;
}

EXPORT int pthread_create(pthread_t *out, const pthread_attr_t *options, void *(*start)(void *),
                          void *argument)
{
    REAL(pthread_create, "pthread_create");
    if (!request.threads)
        return EAGAIN;
    inside = true; /* the sanitizer's own allocations must not fail */
    int result = real(out, options, start, argument);
    inside = false;
    return result;
}

/* Serving */

int __real_main(int argc, char **argv);

static void redirect(int fd, const char *path)
{
    int opened = open(path, O_RDWR | O_CREAT | O_TRUNC | O_APPEND, 0666);
    if (opened < 0 || dup2(opened, fd) < 0)
        abort();
    close(opened);
}

static void run_command(char **words)
{
    folder = words[0];
    trace_fd = dup(STDERR_FILENO);
    redirect(trace_fd, "trace");
    redirect(STDIN_FILENO, "/dev/null");
    redirect(STDOUT_FILENO, "out");
    redirect(STDERR_FILENO, "err");
    if (chdir(folder) || setenv("HOME", folder, 1) || setenv("TMPDIR", "tmp", 1))
        abort();
    signal(SIGINT, SIG_DFL);
    alarm(HANG_SECONDS);

    running = true;
    int code = __real_main((int)request.word_count, words + 1);
    running = false;
    fflush(stdout);
    /* Looking for leaks takes as long as the command, so a run without a fault is spared. */
    bool faulty = request.refuse_call || request.lose_reply || request.signal_call ||
                  request.refuse_block || request.survey;
    if (faulty)
        __lsan_do_recoverable_leak_check();
    _exit(code);
}

/* Answers with the process id and its status whenever it stops or ends. */
int __wrap_main(void)
{
    static char *words[MAX_WORDS];
    static size_t sizes[MAX_WORDS];
    long *numbers = (long *)&request;
    void *frame;

    backtrace(&frame, 1); /* loads the unwinder, once for all */
    for (;;) {
        for (size_t i = 0; i < sizeof request / sizeof *numbers; i++) {
            if (getdelim(&words[0], &sizes[0], 0, stdin) < 0)
                return 0;
            numbers[i] = strtol(words[0], NULL, 10);
        }
        for (long i = 0; i <= request.word_count; i++)
            if (i + 1 == MAX_WORDS || getdelim(&words[i], &sizes[i], 0, stdin) < 0)
                return 1;
        pid_t child = fork();
        if (child == 0) {
            char *argv[MAX_WORDS] = {0};
            run_command(memcpy(argv, words, (size_t)(request.word_count + 1) * sizeof *words));
        }
        int status;
        do {
            if (waitpid(child, &status, WUNTRACED) != child)
                return 1;
            dprintf(STDOUT_FILENO, "%d %d\n", child, status);
        } while (WIFSTOPPED(status));
    }
}
