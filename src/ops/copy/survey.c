/* Sizes for many files. One request lists a thousand, so a remote folder that holds several of them
 * is listed, and the store is asked singly only for the rest. */
#include <xxhash.h>

#include "base/uri.h"
#include "ops/copy/list.h"

enum {
    FEWEST_TO_LIST = 4,
    /* A listing is given up once it has shown this many entries for each file that is wanted. */
    ENTRIES_FOR_EACH = 100,
    BATCH = 4,
};

typedef struct wanted {
    uint64_t folder; /* hashes; this one is 0 for a file to ask for singly */
    uint64_t name;
    uint32_t index;
    bool answered;
} wanted;

typedef struct run {
    wanted *first;
    size_t count;
} run;

typedef struct survey {
    ice_copy_list *list;
    ice_copy_side side;
    ice_copy_found_fn found;
    ice_runtime *runtime;
    run all;
    ICE_VEC(run) folders;
} survey;

typedef struct listing {
    const survey *s;
    run files;
    size_t allowance;
} listing;

static uint64_t hash_name(const char *uri)
{
    const char *name = ice_uri_basename(uri);
    return XXH3_64bits(name, strlen(name));
}

static int by_name(const void *left, const void *right)
{
    const wanted *a = left, *b = right;
    return (a->name > b->name) - (a->name < b->name);
}

static int by_folder_and_name(const void *left, const void *right)
{
    const wanted *a = left, *b = right;
    return a->folder == b->folder ? by_name(a, b) : a->folder < b->folder ? -1 : 1;
}

static void answer(const survey *s, wanted *file, int64_t size)
{
    file->answered = true;
    s->found(&s->list->lines.items[file->index], size);
    ice_progress_add(s->runtime, 1, 0);
}

static ice_status uri_of(const char **out, ice_arena *arena, const survey *s, size_t index,
                         ice_error *err)
{
    ice_copy_names names;
    ICE_CHECK(ice_copy_list_names(&names, arena, s->list, &s->list->lines.items[index], err));
    *out = names.uri[s->side];
    return ICE_OK;
}

static ice_status visit(void *context, const char *uri, const ice_file_info *info, ice_error *err)
{
    listing *l = context;
    wanted key = {.name = hash_name(uri)};
    wanted *file = bsearch(&key, l->files.first, l->files.count, sizeof key, by_name);

    if (file && !file->answered)
        answer(l->s, file, info->is_folder ? 0 : info->size);
    return l->allowance-- ? ICE_OK : ice_error_set(err, ICE_REFUSED, "the folder is too full");
}

static ice_status list_folder(void *context, size_t index, int worker, ice_error *err)
{
    const survey *s = context;
    listing l = {s, s->folders.items[index], s->folders.items[index].count * ENTRIES_FOR_EACH};
    ice_arena arena = {0};
    const char *uri;
    ice_status rc;

    (void)worker;
    ICE_TRY(uri_of(&uri, &arena, s, l.files.first->index, err));
    ICE_TRY_ALLOC(uri = ice_uri_parent(&arena, uri));
    /* After a failure, asking for each file either works or names the cause. A missing source is
     * asked for too, since it is rare and changes the shards. */
    if (ice_storage_list(s->list->storage[s->side], uri, false, visit, &l, err) == ICE_OK &&
        s->side == ICE_TARGET)
        for (wanted *file = l.files.first; file < l.files.first + l.files.count; file++)
            if (!file->answered)
                answer(s, file, ICE_NONE);
done:
    ice_arena_clear(&arena);
    return rc;
}

static ice_status ask_singly(void *context, size_t batch, int worker, ice_error *err)
{
    const survey *s = context;
    ice_arena arena = {0};
    ice_status rc = ICE_OK;

    (void)worker;
    for (size_t i = batch * BATCH; i < ICE_MIN((batch + 1) * BATCH, s->all.count); i++) {
        wanted *file = &s->all.first[i];
        ice_file_info info;
        const char *uri;
        if (file->answered)
            continue;
        ICE_TRY(uri_of(&uri, &arena, s, file->index, err));
        rc = ice_storage_stat(&info, s->list->storage[s->side], uri, err);
        if (rc != ICE_OK && rc != ICE_NO_FILE) {
            ice_error_prefix(err, "line %u", s->list->lines.items[file->index].number);
            break;
        }
        answer(s, file, rc == ICE_NO_FILE ? ICE_NONE : info.is_folder ? 0 : info.size);
        rc = ICE_OK;
    }
done:
    ice_arena_clear(&arena);
    return rc;
}

static ice_status group_by_folder(survey *s, ice_arena *arena, ice_error *err)
{
    wanted *files = s->all.first;
    bool any_remote = false;

    for (uint32_t i = 0; i < s->all.count; i++) {
        const char *uri;
        ice_arena_reset(arena);
        ICE_CHECK(uri_of(&uri, arena, s, i, err));
        files[i] = (wanted){.name = hash_name(uri), .index = i};
        if (!ice_uri_below(uri, "file:///") && !s->list->lines.items[i].repeats)
            files[i].folder = XXH3_64bits(uri, (size_t)(ice_uri_basename(uri) - uri));
        any_remote |= files[i].folder != 0;
    }
    if (!any_remote)
        return ICE_OK;
    qsort(files, s->all.count, sizeof *files, by_folder_and_name);
    for (size_t start = 0, end = 0; start < s->all.count; start = end) {
        while (end < s->all.count && files[end].folder == files[start].folder)
            end++;
        if (files[start].folder && end - start >= FEWEST_TO_LIST)
            ICE_CHECK_ALLOC(ICE_VEC_PUSH(&s->folders, (run){files + start, end - start}));
    }
    return ICE_OK;
}

ice_status ice_copy_list_survey(ice_copy_list *list, ice_copy_side side, ice_copy_found_fn found,
                                ice_error *err)
{
    ice_status rc;
    ice_arena arena = {0};
    size_t count = list->lines.count;
    survey s = {list, side, found, ice_storage_runtime(list->storage[side]),
                .all = {calloc(count + 1, sizeof(wanted)), count}};
    int jobs = ice_runtime_jobs(s.runtime);

    ice_progress_begin(s.runtime, side == ICE_SOURCE ? "finding sources" : "finding targets",
                       (int64_t)count, 0);
    ICE_TRY_ALLOC(s.all.first);
    ICE_TRY(group_by_folder(&s, &arena, err));
    ICE_TRY(ice_parallel_for(s.runtime, s.folders.count, jobs, list_folder, &s, err));
    ICE_TRY(ice_parallel_for(s.runtime, (count + BATCH - 1) / BATCH, jobs, ask_singly, &s, err));
done:
    ice_progress_end(s.runtime);
    free(s.all.first);
    ICE_VEC_CLEAR(&s.folders);
    ice_arena_clear(&arena);
    return rc;
}
