#include "storage/hdfs/walk.h"

#include <pthread.h>

/* HDFS's own limit on the names in a path. */
enum {
    MAX_DEPTH = 1000
};

typedef struct tree {
    ice_store *store;
    ice_hdfs_page_fn list_page;
    bool recursive;
    ice_names level; /* the folders being listed */

    pthread_mutex_t lock; /* guards the rest */
    ice_list_fn visit;
    void *context;
    ice_names next_level;
    ice_arena arena;
} tree;

struct ice_hdfs_walk {
    tree *tree;
    const char *folder;
    ice_buf last_name;
    ice_buf uri;
};

static ice_status visit_entry(tree *listing, const char *uri, const ice_file_info *info,
                              ice_error *err)
{
    if (!listing->recursive || !info->is_folder)
        return listing->visit(listing->context, uri, info, err);
    const char *folder = ice_arena_strdup(&listing->arena, uri);
    ICE_CHECK_ALLOC(folder && ICE_VEC_PUSH(&listing->next_level, folder));
    return ICE_OK;
}

ice_status ice_hdfs_walk_add(ice_hdfs_walk *walk, ice_slice name, const ice_file_info *info,
                             ice_error *err)
{
    /* A file lists as itself, without a name. */
    if (!name.len)
        return ICE_OK;
    if (memchr(name.data, '/', name.len) || memchr(name.data, '\0', name.len) ||
        ice_slice_equal(name, ice_slice_of("..")) || ice_slice_equal(name, ice_slice_of(".")))
        return ice_error_set(err, ICE_CORRUPT, "the NameNode listed an impossible name");

    walk->last_name.len = walk->uri.len = 0;
    ice_buf_append(&walk->last_name, name.data, name.len);
    ice_buf_printf(&walk->uri, ice_ends_with(walk->folder, "/") ? "%s" : "%s/", walk->folder);
    ice_buf_append(&walk->uri, name.data, name.len);
    const char *uri = ice_buf_text(&walk->uri);
    ICE_CHECK_ALLOC(!walk->uri.failed && !walk->last_name.failed);
    if (!info)
        return ICE_OK;

    pthread_mutex_lock(&walk->tree->lock);
    ice_status rc = visit_entry(walk->tree, uri, info, err);
    pthread_mutex_unlock(&walk->tree->lock);
    return rc;
}

static ice_status list_folder(void *context, size_t index, int worker, ice_error *err)
{
    tree *listing = context;
    ice_hdfs_walk walk = {.tree = listing, .folder = listing->level.items[index]};
    ice_buf after = {0};
    ice_status rc = ICE_OK;

    (void)worker;
    for (bool more = true; more;) {
        after.len = 0;
        ice_buf_append(&after, walk.last_name.data, walk.last_name.len);
        const char *start = ice_buf_text(&after);
        ICE_TRY(ice_buf_check(&after, err));

        rc = listing->list_page(&more, &walk, listing->store, walk.folder, start, err);
        if (rc == ICE_NO_FILE && !walk.last_name.len) {
            rc = ICE_OK;
            break;
        }
        if (rc == ICE_NO_FILE)
            ICE_FAIL(ICE_IO, "%s changed while it was being listed; try again", walk.folder);
        ICE_TRY(rc);
        if (more && ice_slice_equal(ice_buf_slice(&after), ice_buf_slice(&walk.last_name)))
            ICE_FAIL(ICE_IO, "the NameNode's listing of %s does not advance", walk.folder);
        ICE_TRY(ice_runtime_check(listing->store->runtime, err));
    }
done:
    ice_buf_clear(&after);
    ice_buf_clear(&walk.last_name);
    ice_buf_clear(&walk.uri);
    return rc;
}

ice_status ice_hdfs_list(ice_store *store, ice_hdfs_page_fn list_page, const char *folder,
                         bool recursive, ice_list_fn visit, void *context, ice_error *err)
{
    tree listing = {.store = store,
                    .list_page = list_page,
                    .recursive = recursive,
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .visit = visit,
                    .context = context};
    ice_status rc = ICE_OK;

    ICE_TRY_ALLOC(ICE_VEC_PUSH(&listing.next_level, folder));
    for (int depth = 0; listing.next_level.count; depth++) {
        if (depth > MAX_DEPTH)
            ICE_FAIL(ICE_CORRUPT, "folders nest more than %d deep", MAX_DEPTH);
        ICE_VEC_CLEAR(&listing.level);
        listing.level = listing.next_level;
        listing.next_level = (ice_names){0};
        ICE_TRY(ice_parallel_for(store->runtime, listing.level.count,
                                 ice_runtime_jobs(store->runtime), list_folder, &listing, err));
    }
done:
    ICE_VEC_CLEAR(&listing.level);
    ICE_VEC_CLEAR(&listing.next_level);
    ice_arena_clear(&listing.arena);
    return rc;
}
