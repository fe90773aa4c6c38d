/* Changing a table in a catalog that points at metadata files.
 *
 * The new file is durable before the pointer moves, so a crash leaves at most an unreferenced
 * file. When the catalog's answer is lost, finding the file as the pointer or in the metadata log
 * proves success; not finding it proves nothing, as the request may yet land. So the file is
 * deleted only after a clear refusal, and only if its name is one that nobody else can use. */
#include "catalog/internal.h"

#include <inttypes.h>

#include "base/random.h"
#include "base/uri.h"

enum {
    OUTCOME_CHECKS = 4,
    OUTCOME_MIN_WAIT_MS = 200,
    OUTCOME_MAX_WAIT_MS = 2000,
};

static ice_status ensure_namespace(ice_catalog *catalog, const char *space, ice_error *err)
{
    json_object *properties = json_object_new_object();
    ICE_CHECK_ALLOC(properties);

    ice_status rc = catalog->backend->load_namespace(properties, catalog, space, err);
    if (rc == ICE_NOT_FOUND)
        rc = catalog->backend->create_namespace(catalog, space, properties, err);
    else if (rc == ICE_DENIED) /* we may still be allowed to create tables in it */
        rc = ICE_OK;
    json_object_put(properties);
    return rc == ICE_EXISTS || rc == ICE_UNKNOWN_OUTCOME ? ICE_OK : rc;
}

static ice_status prepare(ice_catalog *catalog, ice_ident table, ice_error *err)
{
    ICE_CHECK(ice_catalog_check_table(catalog, table, err));
    ICE_CHECK(ice_runtime_check(catalog->runtime, err));
    return ice_storage_flush(catalog->storage, err);
}

ice_status ice_catalog_await_commit(ice_catalog *catalog, ice_ident table,
                                    bool (*has_landed)(ice_catalog *, ice_ident, void *context),
                                    void *context, ice_error *err)
{
    for (int check = 1; !has_landed(catalog, table, context); check++)
        if (check == OUTCOME_CHECKS ||
            ice_runtime_backoff(catalog->runtime, check - 1, OUTCOME_MIN_WAIT_MS,
                                OUTCOME_MAX_WAIT_MS, NULL) != ICE_OK)
            return ice_error_set(err, ICE_UNKNOWN_OUTCOME,
                                 "%s; the catalog does not show the commit, but it may still land",
                                 err ? err->message : "");
    return ICE_OK;
}

typedef struct {
    const ice_swap *swap;
    bool is_new;   /* the file was written for this swap */
    bool answered; /* by the catalog, when last asked */
} swap_search;

static bool has_had(const ice_table_state *state, const char *file)
{
    return ice_uri_same(state->metadata_location, file) ||
           ice_metadata_logs_file(state->meta, file);
}

/* A registered file may be in the log from long ago, and then shows our swap only if the file that
 * it was to replace is neither current nor there too. */
static bool swap_has_landed(ice_catalog *catalog, ice_ident table, void *context)
{
    swap_search *search = context;
    const ice_swap *swap = search->swap;
    ice_table_state now;
    ice_status rc = ice_catalog_load(&now, catalog, table, NULL);
    bool landed =
        rc == ICE_OK && (ice_uri_same(now.metadata_location, swap->location) ||
                         (ice_metadata_logs_file(now.meta, swap->location) &&
                          (search->is_new || !swap->expected || !has_had(&now, swap->expected))));

    search->answered = rc == ICE_OK || rc == ICE_NOT_FOUND || rc == ICE_UNSUPPORTED;
    ice_table_state_clear(&now);
    return landed;
}

static ice_status swap_pointer(ice_catalog *catalog, const ice_swap *swap, bool is_new,
                               ice_error *err)
{
    swap_search search = {.swap = swap, .is_new = is_new};

    /* Only now that the table's folder exists: a Hive Metastore that makes a namespace's folder,
     * and then loses the race to create the namespace, deletes it with all that is in it. */
    if (!swap->expected)
        ICE_CHECK(ensure_namespace(catalog, swap->table.space, err));
    ice_status rc = catalog->backend->swap(catalog, swap, err);
    return rc == ICE_UNKNOWN_OUTCOME
               ? ice_catalog_await_commit(catalog, swap->table, swap_has_landed, &search, err)
               : rc;
}

/* Writes under the caller's name if that is free or already holds these bytes, as it does after
 * an interrupted run; otherwise leaves *out NULL. */
static ice_status write_named(const char **out, ice_arena *arena, ice_storage *storage,
                              const char *folder, const ice_metadata *meta, const char *name,
                              ice_error *err)
{
    const char *uri = ice_uri_join(arena, folder, name);
    bool gzip = ice_ends_with(name, ".gz") || ice_ends_with(name, ".gz.metadata.json");
    ice_buf bytes = {0};
    ice_status rc;

    ICE_TRY_ALLOC(uri);
    ICE_TRY(ice_metadata_serialize(&bytes, meta, gzip, err));
    rc = ice_storage_write(storage, uri, ICE_WRITE_EXCLUSIVE, ice_buf_slice(&bytes), err);
    if (rc == ICE_OK ||
        (rc == ICE_EXISTS && ice_storage_holds(storage, uri, ice_buf_slice(&bytes))))
        *out = uri;
    if (rc == ICE_EXISTS || rc == ICE_UNSUPPORTED)
        rc = ICE_OK;
done:
    ice_buf_clear(&bytes);
    return rc;
}

static ice_status write_unique(const char **out, ice_arena *arena, ice_storage *storage,
                               const char *folder, const ice_metadata *meta, int64_t version,
                               ice_error *err)
{
    bool gzip = ice_metadata_wants_gzip(meta);
    ice_buf bytes = {0};
    ice_status rc;

    *out = ice_arena_printf(arena, "%s/%05" PRId64 "-%s%s.metadata.json", folder, version,
                            ice_uuid_random().text, gzip ? ".gz" : "");
    ICE_TRY_ALLOC(*out);
    ICE_TRY(ice_metadata_serialize(&bytes, meta, gzip, err));
    rc = ice_storage_write(storage, *out, ICE_WRITE_FRESH, ice_buf_slice(&bytes), err);
done:
    ice_buf_clear(&bytes);
    return rc;
}

static int64_t version_or(const char *uri, int64_t fallback)
{
    int64_t version = uri ? ice_metadata_file_version(uri) : ICE_NONE;
    return version == ICE_NONE ? fallback : version;
}

/* Writes `swap->meta`, sets `swap->location` and makes it current. `name` may be NULL. */
static ice_status install(ice_swap *swap, ice_arena *arena, ice_catalog *catalog, const char *name,
                          ice_error *err)
{
    const char *folder;

    ICE_CHECK(ice_metadata_find_folder(&folder, arena, swap->meta, swap->expected, err));
    if (catalog->backend->store)
        return catalog->backend->store(&swap->location, arena, catalog, swap, err);

    if (name && ice_is_metadata_file(name) && !strchr(name, '/'))
        ICE_CHECK(
            write_named(&swap->location, arena, catalog->storage, folder, swap->meta, name, err));
    bool is_unique = !swap->location;
    if (is_unique) {
        int64_t version = ICE_MAX(version_or(swap->expected, -1) + 1, version_or(name, 0));
        ICE_CHECK(write_unique(&swap->location, arena, catalog->storage, folder, swap->meta,
                               version, err));
    }
    ICE_CHECK(ice_storage_flush(catalog->storage, err));

    ice_status rc = swap_pointer(catalog, swap, true, err);
    if (rc == ICE_OK || rc == ICE_UNKNOWN_OUTCOME)
        return rc;

    /* A gateway that repeats our request makes it conflict with its own success. */
    if (rc == ICE_CONFLICT || rc == ICE_EXISTS) {
        swap_search search = {.swap = swap, .is_new = true};
        if (swap_has_landed(catalog, swap->table, &search))
            return ICE_OK;
        if (!search.answered)
            return rc;
    }
    if (is_unique && ice_storage_delete(catalog->storage, &swap->location, 1, NULL, NULL) != ICE_OK)
        ice_warn(catalog->runtime, "could not remove the unused %s", swap->location);
    return rc;
}

/* Deletes the files that this commit pushed out of the metadata log, if the table asks. */
static ice_status delete_unlogged(ice_arena *arena, ice_catalog *catalog, const ice_swap *swap,
                                  ice_error *err)
{
    if (!swap->base || !ice_metadata_property_bool(swap->meta, "gc.enabled", true) ||
        !ice_metadata_property_bool(swap->meta, "write.metadata.delete-after-commit.enabled",
                                    false))
        return ICE_OK;

    json_object *log = ice_json_get(swap->base->json, "metadata-log");
    const char *folder = ice_uri_parent(arena, swap->location);
    const char **files = ICE_ARENA_NEW(arena, const char *, ice_json_length(log));
    size_t count = 0;
    ICE_CHECK_ALLOC(folder && files);
    for (size_t i = 0; i < ice_json_length(log); i++) {
        const char *file = ice_json_string(ice_json_at(log, i), "metadata-file");
        if (ice_metadata_logs_file(swap->meta, file))
            break; /* the oldest entries go first */
        ICE_CHECK_ALLOC(file = ice_uri_resolve(arena, file, swap->location));
        const char *name = ice_uri_below(file, folder);
        if (name && !strchr(name, '/') && ice_is_metadata_file(name) &&
            !ice_uri_same(file, swap->location))
            files[count++] = file;
    }
    return ice_storage_delete(catalog->storage, files, count, NULL, err);
}

static ice_status commit_by_swap(ice_table_state *out, ice_catalog *catalog, ice_ident table,
                                 const ice_table_state *base, const ice_change *change,
                                 ice_error *err)
{
    ice_swap swap = {.table = table};
    ice_arena arena = {0};
    ice_error cause;
    ice_status rc;

    if (base) {
        swap.expected = base->metadata_location;
        swap.base = base->meta;
    }
    ICE_TRY(ice_change_apply(&out->meta, swap.base, swap.expected, change, err));
    swap.meta = out->meta;
    ICE_TRY(install(&swap, &arena, catalog, NULL, err));

    out->storage = catalog->storage;
    out->metadata_location = strdup(swap.location);
    if (!out->metadata_location) /* any other status would claim that nothing was committed */
        ICE_FAIL(ICE_UNKNOWN_OUTCOME, "out of memory just after the commit");
    if (delete_unlogged(&arena, catalog, &swap, &cause) != ICE_OK)
        ice_warn(catalog->runtime, "old metadata stays: %s", cause.message);
done:
    ice_arena_clear(&arena);
    return rc;
}

ice_status ice_catalog_commit(ice_table_state *out, ice_catalog *catalog, ice_ident table,
                              const ice_table_state *base, const ice_change *change, ice_error *err)
{
    ice_status rc = prepare(catalog, table, err);

    *out = (ice_table_state){0};
    if (rc == ICE_OK && !base && catalog->backend->commit)
        rc = ensure_namespace(catalog, table.space, err);
    if (rc == ICE_OK)
        rc = catalog->backend->commit
                 ? catalog->backend->commit(out, catalog, table, base, change, err)
                 : commit_by_swap(out, catalog, table, base, change, err);
    if (rc != ICE_OK)
        ice_table_state_clear(out);
    return ice_catalog_table_error(rc, catalog, table, err);
}

ice_status ice_catalog_publish(ice_catalog *catalog, ice_ident table, const ice_table_state *base,
                               const ice_metadata *meta, const char *file_name, ice_error *err)
{
    ice_swap swap = {.table = table, .meta = meta};
    ice_arena arena = {0};
    ice_status rc;

    if (base) {
        swap.expected = base->metadata_location;
        swap.base = base->meta;
    }
    ICE_TRY(prepare(catalog, table, err));
    rc = base && catalog->backend->publish
             ? catalog->backend->publish(catalog, table, base, meta, err)
             : install(&swap, &arena, catalog, file_name, err);
done:
    ice_arena_clear(&arena);
    return ice_catalog_table_error(rc, catalog, table, err);
}

ice_status ice_catalog_register(ice_catalog *catalog, ice_ident table, const char *expected,
                                const char *metadata_location, const ice_metadata *meta,
                                ice_error *err)
{
    ice_swap swap = {
        .table = table, .expected = expected, .location = metadata_location, .meta = meta};
    ice_arena arena = {0};
    ice_status rc;

    ICE_TRY(prepare(catalog, table, err));
    rc = catalog->backend->store
             ? catalog->backend->store(&swap.location, &arena, catalog, &swap, err)
             : swap_pointer(catalog, &swap, false, err);
done:
    ice_arena_clear(&arena);
    return ice_catalog_table_error(rc, catalog, table, err);
}
