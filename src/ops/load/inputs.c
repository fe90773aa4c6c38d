#include "ops/load/inputs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "base/scratch.h"
#include "base/uri.h"
#include "files/text_stream.h"

#define WILDCARDS "*?["
#define COPY_BYTES ((size_t)1 << 20)
/* Up to this much in all is read in order, so that a few small files keep their rows' order. */
#define ORDERED_BYTES ((int64_t)1 << 20)
#define ORDERED_FILES 16

typedef struct finder {
    ice_load_inputs *found;
    ice_arena *arena;
    ice_storage *storage;
    ice_map seen;
    const char *pattern; /* of the listing in progress; NULL takes a whole folder */
} finder;

static ice_status add(finder *self, ice_load_input input, ice_error *err)
{
    const char *key = input.uri ? ice_uri_canonical(self->arena, input.uri) : input.name;
    bool added;

    if (!ICE_VEC_PUSH(self->found, input)) {
        if (input.fd >= 0)
            close(input.fd);
        return ice_error_no_memory(err);
    }
    ICE_CHECK_ALLOC(key && input.name && ice_map_insert(&self->seen, ice_slice_of(key), &added));
    if (!added)
        return ice_error_set(err, ICE_INVALID,
                             "%s is named twice, which would load its rows twice; name it once",
                             input.name);
    return ICE_OK;
}

/* As in Hadoop, _SUCCESS and .crc files are no data. */
static bool is_hidden(const char *name)
{
    return *name == '_' || *name == '.';
}

static ice_status refuse_inner_folder(const char *name, ice_error *err)
{
    return ice_error_set(err, ICE_INVALID,
                         "%s is a folder within a folder; name the files with wildcards, as in "
                         "FOLDER/*/*.csv",
                         name);
}

static ice_status add_listed(void *context, const char *uri, const ice_file_info *info,
                             ice_error *err)
{
    finder *self = context;

    if (is_hidden(ice_uri_basename(uri)))
        return ICE_OK;
    if (self->pattern &&
        (info->is_folder || fnmatch(self->pattern, uri, FNM_PATHNAME | FNM_NOESCAPE) != 0))
        return ICE_OK;
    if (info->is_folder)
        return refuse_inner_folder(uri, err);
    const char *copy = ice_arena_strdup(self->arena, uri);
    ICE_CHECK_ALLOC(copy);
    return add(self, (ice_load_input){copy, copy, -1, .size = info->size}, err);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const ice_load_input *)a)->name, ((const ice_load_input *)b)->name);
}

static ice_status add_listing(finder *self, const char *folder, const char *pattern, ice_error *err)
{
    bool deep = pattern && strchr(pattern + strlen(folder) + 1, '/');
    size_t before = self->found->count;

    self->pattern = pattern;
    ICE_CHECK(ice_storage_list(self->storage, folder, deep, add_listed, self, err));
    if (self->found->count > before)
        qsort(self->found->items + before, self->found->count - before, sizeof(ice_load_input),
              compare_names);
    return ICE_OK;
}

static ice_status add_remote(finder *self, const char *uri, ice_error *err)
{
    const char *wildcard = strpbrk(ice_uri_split(uri).path, WILDCARDS);
    ice_file_info info = {.is_folder = true};
    ice_status rc =
        ice_ends_with(uri, "/") ? ICE_NO_FILE : ice_storage_stat(&info, self->storage, uri, err);

    if (rc == ICE_OK && !info.is_folder)
        return add(self, (ice_load_input){uri, uri, -1, .size = info.size}, err);
    if (rc != ICE_OK && rc != ICE_NO_FILE)
        return rc;
    const char *slash =
        rc != ICE_OK && wildcard ? memrchr(uri, '/', (size_t)(wildcard - uri)) : NULL;
    const char *folder = slash ? ice_arena_copy(self->arena, uri, (size_t)(slash - uri))
                               : ice_uri_trim(self->arena, uri);
    ICE_CHECK_ALLOC(folder);
    return add_listing(self, folder, slash ? uri : NULL, err);
}

static ice_status add_pipe(finder *self, const char *name, int fd, ice_error *err)
{
    if (fd < 0)
        return ice_error_errno(err, errno, "%s", name);
    return add(self, (ice_load_input){.name = name, .fd = fd}, err);
}

static ice_status add_path(finder *self, const char *path, bool in_folder, ice_error *err);

/* A listing by the storage would pass over links, and so lose their rows. */
static ice_status add_folder(finder *self, const char *folder, ice_error *err)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    ice_status rc = ICE_OK;

    if (count < 0)
        return ice_error_errno(err, errno, "%s", folder);
    for (int i = 0; i < count; i++) {
        if (rc == ICE_OK && !is_hidden(entries[i]->d_name)) {
            const char *path = ice_uri_join(self->arena, folder, entries[i]->d_name);
            rc = path ? add_path(self, path, true, err) : ice_error_no_memory(err);
        }
        free(entries[i]);
    }
    free((void *)entries);
    return rc;
}

static ice_status add_path(finder *self, const char *path, bool in_folder, ice_error *err)
{
    const char *name = ice_arena_strdup(self->arena, path);
    struct stat info;
    const char *uri;

    ICE_CHECK_ALLOC(name);
    if (stat(path, &info) != 0)
        return ice_error_errno(err, errno, "%s", path);
    if (S_ISDIR(info.st_mode))
        return in_folder ? refuse_inner_folder(path, err) : add_folder(self, path, err);
    if (!S_ISREG(info.st_mode))
        return add_pipe(self, name, open(path, O_RDONLY | O_CLOEXEC), err);
    ICE_CHECK(ice_uri_from_user(&uri, self->arena, path, err));
    return add(self, (ice_load_input){name, uri, -1, .size = info.st_size}, err);
}

static ice_status add_local(finder *self, const char *pattern, ice_error *err)
{
    glob_t matches = {0};
    ice_status rc = ICE_OK;

    if (!strpbrk(pattern, WILDCARDS) || access(pattern, F_OK) == 0)
        return add_path(self, pattern, false, err);
    int outcome = glob(pattern, GLOB_ERR, NULL, &matches);
    if (outcome != 0 && outcome != GLOB_NOMATCH)
        rc = ice_error_errno(err, outcome == GLOB_NOSPACE ? ENOMEM : errno, "%s", pattern);
    for (size_t i = 0; outcome == 0 && rc == ICE_OK && i < matches.gl_pathc; i++)
        rc = add_path(self, matches.gl_pathv[i], false, err);
    globfree(&matches);
    return rc;
}

ice_status ice_load_inputs_find(ice_load_inputs *out, ice_arena *arena, ice_storage *storage,
                                ice_strings patterns, ice_error *err)
{
    finder self = {.found = out, .arena = arena, .storage = storage};
    ice_status rc = ICE_OK;

    for (size_t i = 0; i < patterns.count; i++) {
        const char *pattern = patterns.items[i];
        size_t before = out->count;
        if (strcmp(pattern, "-") == 0)
            ICE_TRY(
                add_pipe(&self, "standard input", fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), err));
        else if (ice_uri_split(pattern).scheme.len)
            ICE_TRY(add_remote(&self, pattern, err));
        else
            ICE_TRY(add_local(&self, pattern, err));
        if (out->count == before)
            ICE_FAIL(ICE_NO_FILE, "%s: no file matches", pattern);
    }
done:
    ice_map_clear(&self.seen);
    return rc;
}

ice_status ice_load_inputs_add_stream(ice_load_inputs *inputs, struct ArrowArrayStream *stream,
                                      ice_error *err)
{
    ICE_CHECK_ALLOC(ICE_VEC_PUSH(inputs, (ice_load_input){.name = "the Arrow stream", .fd = -1}));
    return ice_arrow_reader_open(&inputs->items[inputs->count - 1].arrow, stream, err);
}

static ice_status cannot_keep(ice_error *err)
{
    return ice_error_errno(err, errno, "copying it to %s (set TMPDIR for another place)",
                           ice_scratch_folder());
}

static ice_status keep(ice_load_input *input, ice_arena *arena, ice_runtime *runtime,
                       ice_error *err)
{
    uint8_t *block = malloc(COPY_BYTES);
    int copy = -1;
    ice_status rc;

    ICE_TRY_ALLOC(block);
    copy = ice_scratch_open();
    if (copy < 0)
        ICE_TRY(cannot_keep(err));
    for (size_t len = COPY_BYTES; len == COPY_BYTES; input->size += (int64_t)len) {
        ICE_TRY(ice_pipe_read(block, &len, runtime, input->fd, COPY_BYTES, err));
        for (ssize_t at = 0, count; at < (ssize_t)len; at += count)
            if ((count = write(copy, block + at, len - (size_t)at)) < 0)
                ICE_TRY(cannot_keep(err));
    }
    ICE_TRY_ALLOC(input->uri = ice_arena_printf(arena, "file:///dev/fd/%d", copy));
    close(input->fd);
    input->fd = copy;
    copy = -1;
done:
    if (rc != ICE_OK)
        ice_error_prefix(err, "%s", input->name);
    if (copy >= 0)
        close(copy);
    free(block);
    return rc;
}

ice_status ice_load_inputs_keep(ice_load_inputs *inputs, ice_arena *arena, ice_runtime *runtime,
                                ice_error *err)
{
    for (size_t i = 0; i < inputs->count; i++)
        if (!inputs->items[i].uri && !inputs->items[i].arrow)
            ICE_CHECK(keep(&inputs->items[i], arena, runtime, err));
    return ICE_OK;
}

int64_t ice_load_inputs_size(const ice_load_inputs *inputs)
{
    int64_t size = 0;
    for (size_t i = 0; i < inputs->count; i++)
        size += inputs->items[i].size;
    return size;
}

typedef struct visiting {
    const ice_load_inputs *inputs;
    int64_t large; /* from this size on */
    ice_load_input_fn visit;
    void *context;
} visiting;

static bool is_large(const visiting *job, size_t index)
{
    const ice_load_input *input = &job->inputs->items[index];
    return !input->uri || input->size >= job->large;
}

static ice_status visit_small(void *context, size_t index, int worker, ice_error *err)
{
    const visiting *job = context;

    (void)worker;
    return is_large(job, index) ? ICE_OK : job->visit(job->context, index, 1, err);
}

ice_status ice_load_inputs_visit(const ice_load_inputs *inputs, ice_runtime *runtime, int width,
                                 ice_load_input_fn visit, void *context, ice_error *err)
{
    int64_t size = ice_load_inputs_size(inputs);
    bool ordered = size <= ORDERED_BYTES && inputs->count <= ORDERED_FILES;
    visiting job = {inputs, ordered ? 0 : size / width / 2, visit, context};

    for (size_t i = 0; i < inputs->count; i++)
        if (is_large(&job, i))
            ICE_CHECK(visit(context, i, width, err));
    return ordered ? ICE_OK
                   : ice_parallel_for(runtime, inputs->count, width, visit_small, &job, err);
}

void ice_load_inputs_clear(ice_load_inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        if (inputs->items[i].fd >= 0)
            close(inputs->items[i].fd);
        ice_arrow_reader_free(inputs->items[i].arrow);
    }
    ICE_VEC_CLEAR(inputs);
}
