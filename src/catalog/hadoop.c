/* The Hadoop catalog: namespaces and tables are folders, and a commit is the exclusive creation
 * of the next metadata/v<N>.metadata.json. */
#include "catalog/internal.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/random.h"
#include "base/uri.h"

/* Keeps an empty namespace alive on an object store. Hadoop's listings hide it. */
#define NAMESPACE_MARKER "_namespace"

typedef struct {
    ice_arena arena;
    const char *warehouse;
} hadoop_state;

typedef struct {
    ice_arena *arena;
    ice_names folders; /* names */
    ice_names files;   /* URIs */
} listing;

static ice_status collect(void *context, const char *uri, const ice_file_info *info, ice_error *err)
{
    listing *list = context;
    const char *copy = ice_uri_trim(list->arena, uri);

    ICE_CHECK_ALLOC(copy);
    if (info->is_folder)
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(&list->folders, ice_uri_basename(copy)));
    else
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(&list->files, copy));
    return ICE_OK;
}

static void listing_clear(listing *list)
{
    ICE_VEC_CLEAR(&list->folders);
    ICE_VEC_CLEAR(&list->files);
}

static ice_status hadoop_open(ice_catalog *catalog, ice_error *err)
{
    const char *warehouse = ice_catalog_setting(catalog, "warehouse");
    if (!warehouse || !*warehouse)
        return ice_error_set(err, ICE_INVALID, "set spark.sql.catalog.%s.warehouse to its folder",
                             catalog->name);
    hadoop_state *state = calloc(1, sizeof *state);
    ICE_CHECK_ALLOC(catalog->state = state);
    return ice_catalog_resolve_folder(&state->warehouse, &state->arena, catalog, warehouse, err);
}

static void hadoop_close(ice_catalog *catalog)
{
    hadoop_state *state = catalog->state;
    ice_arena_clear(&state->arena);
    free(state);
}

static ice_status namespace_folder(const char **out, ice_arena *arena, const ice_catalog *catalog,
                                   const char *space, ice_error *err)
{
    const hadoop_state *state = catalog->state;

    *out = state->warehouse;
    if (!space)
        return ICE_OK;
    ICE_CHECK(ice_catalog_check_folder_name(space, err));
    char *path = ice_arena_strdup(arena, space);
    ICE_CHECK_ALLOC(path);
    for (char *dot = path; (dot = strchr(dot, '.'));)
        *dot = '/';
    ICE_CHECK_ALLOC(*out = ice_uri_join(arena, state->warehouse, path));
    return ICE_OK;
}

static ice_status hadoop_default_location(const char **out, ice_arena *arena, ice_catalog *catalog,
                                          ice_ident table, ice_error *err)
{
    ICE_CHECK(ice_catalog_check_folder_name(table.name, err));
    ICE_CHECK(namespace_folder(out, arena, catalog, table.space, err));
    ICE_CHECK_ALLOC(*out = ice_uri_join(arena, *out, table.name));
    return ICE_OK;
}

static ice_status metadata_folder(const char **out, ice_arena *arena, ice_catalog *catalog,
                                  ice_ident table, ice_error *err)
{
    ICE_CHECK(hadoop_default_location(out, arena, catalog, table, err));
    ICE_CHECK_ALLOC(*out = ice_uri_join(arena, *out, "metadata"));
    return ICE_OK;
}

typedef enum {
    FOLDER_NAMESPACE,
    FOLDER_TABLE,
    FOLDER_OTHER, /* the files of a dropped table, or of another catalog's */
} folder_kind;

static ice_status classify_file(void *context, const char *uri, const ice_file_info *info,
                                ice_error *err)
{
    folder_kind *kind = context;
    (void)err;
    if (ice_is_numbered_metadata_file(uri))
        *kind = FOLDER_TABLE;
    else if (!info->is_folder && *kind == FOLDER_NAMESPACE)
        *kind = FOLDER_OTHER;
    return ICE_OK;
}

static ice_status classify(folder_kind *out, ice_arena *arena, ice_catalog *catalog,
                           const char *folder, ice_error *err)
{
    const char *metadata = folder ? ice_uri_join(arena, folder, "metadata") : NULL;
    ICE_CHECK_ALLOC(metadata);
    *out = FOLDER_NAMESPACE;
    return ice_storage_list(catalog->storage, metadata, false, classify_file, out, err);
}

/* Lists the namespace's folder, which it returns; ICE_NOT_FOUND if that is no namespace. */
static ice_status read_namespace(listing *out, const char **folder, ice_catalog *catalog,
                                 const char *space, ice_error *err)
{
    ice_file_info info = {.is_folder = true};
    folder_kind kind;

    ICE_CHECK(namespace_folder(folder, out->arena, catalog, space, err));
    ICE_CHECK(ice_storage_list(catalog->storage, *folder, false, collect, out, err));
    if (!space)
        return ICE_OK;
    ICE_CHECK(classify(&kind, out->arena, catalog, *folder, err));
    if (out->folders.count + out->files.count == 0) {
        ice_status rc = ice_storage_stat(&info, catalog->storage, *folder, err);
        if (rc == ICE_NO_FILE)
            info.is_folder = false;
        else
            ICE_CHECK(rc);
    }
    if (kind != FOLDER_NAMESPACE || !info.is_folder)
        return ice_error_set(err, ICE_NOT_FOUND, "no such namespace");
    return ICE_OK;
}

static ice_status list_children(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                                const char *space, folder_kind wanted, ice_error *err)
{
    listing list = {.arena = arena};
    const char *folder;
    ice_status rc;

    ICE_TRY(read_namespace(&list, &folder, catalog, space, err));
    for (size_t i = 0; i < list.folders.count; i++) {
        const char *name = list.folders.items[i];
        folder_kind kind;
        ICE_TRY(classify(&kind, arena, catalog, ice_uri_join(arena, folder, name), err));
        if (kind != wanted || (kind == FOLDER_NAMESPACE && strchr(name, '.')))
            continue;
        if (kind == FOLDER_NAMESPACE && space)
            name = ice_arena_printf(arena, "%s.%s", space, name);
        ICE_TRY_ALLOC(name && ICE_VEC_PUSH(out, name));
    }
done:
    listing_clear(&list);
    return rc;
}

static ice_status hadoop_list_namespaces(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                                         const char *parent, ice_error *err)
{
    return list_children(out, arena, catalog, parent, FOLDER_NAMESPACE, err);
}

static ice_status hadoop_list_tables(ice_names *out, ice_arena *arena, ice_catalog *catalog,
                                     const char *space, ice_error *err)
{
    return list_children(out, arena, catalog, space, FOLDER_TABLE, err);
}

static ice_status hadoop_load_namespace(json_object *into, ice_catalog *catalog, const char *space,
                                        ice_error *err)
{
    ice_arena arena = {0};
    listing list = {.arena = &arena};
    const char *folder;
    ice_status rc;

    ICE_TRY(read_namespace(&list, &folder, catalog, space, err));
    ICE_TRY_ALLOC(ice_json_set_string(into, "location", folder));
done:
    listing_clear(&list);
    ice_arena_clear(&arena);
    return rc;
}

static ice_status hadoop_create_namespace(ice_catalog *catalog, const char *space,
                                          json_object *properties, ice_error *err)
{
    ice_arena arena = {0};
    listing list = {.arena = &arena};
    const char *folder = NULL;
    ice_file_info info;
    ice_status rc;

    if (json_object_object_length(properties) > 0)
        ICE_FAIL(ICE_UNSUPPORTED, "a Hadoop catalog cannot keep a namespace's properties");
    rc = read_namespace(&list, &folder, catalog, space, err);
    if (rc == ICE_OK || list.folders.count + list.files.count > 0)
        ICE_FAIL(ICE_EXISTS, "%s is already there", folder);
    if (rc != ICE_NOT_FOUND)
        goto done;

    const char *marker = ice_uri_join(&arena, folder, NAMESPACE_MARKER);
    ICE_TRY_ALLOC(marker);
    ICE_TRY(ice_storage_write(catalog->storage, marker, ICE_WRITE_REPLACE, ice_slice_of(""), err));
    if (ice_storage_stat(&info, catalog->storage, folder, NULL) == ICE_OK && info.is_folder)
        ICE_TRY(ice_storage_delete(catalog->storage, &marker, 1, NULL, err));
    rc = ice_storage_flush(catalog->storage, err);
done:
    listing_clear(&list);
    ice_arena_clear(&arena);
    return rc;
}

/* Removes a tree of folders that hold no files, as purged tables leave. */
static ice_status remove_empty_tree(ice_arena *arena, ice_storage *storage, const char *folder,
                                    ice_error *err)
{
    listing list = {.arena = arena};
    ice_status rc;

    ICE_TRY_ALLOC(folder);
    ICE_TRY(ice_storage_list(storage, folder, false, collect, &list, err));
    for (size_t i = 0; i < list.folders.count; i++)
        ICE_TRY(remove_empty_tree(arena, storage,
                                  ice_uri_join(arena, folder, list.folders.items[i]), err));
    rc = ice_storage_delete(storage, &folder, 1, NULL, err);
done:
    listing_clear(&list);
    return rc;
}

static ice_status refuse_file(void *marker, const char *uri, const ice_file_info *info,
                              ice_error *err)
{
    (void)info;
    if (ice_uri_same(uri, marker))
        return ICE_OK;
    return ice_error_set(err, ICE_REFUSED, "the namespace is not empty: it holds %s", uri);
}

static ice_status hadoop_drop_namespace(ice_catalog *catalog, const char *space, ice_error *err)
{
    ice_arena arena = {0};
    listing list = {.arena = &arena};
    const char *folder;
    ice_status rc;

    ICE_TRY(read_namespace(&list, &folder, catalog, space, err));
    char *marker = ice_uri_join(&arena, folder, NAMESPACE_MARKER);
    ICE_TRY_ALLOC(marker);
    ICE_TRY(ice_storage_list(catalog->storage, folder, true, refuse_file, marker, err));
    ICE_TRY(ice_storage_delete(catalog->storage, (const char *[]){marker}, 1, NULL, err));
    rc = remove_empty_tree(&arena, catalog->storage, folder, err);
done:
    listing_clear(&list);
    ice_arena_clear(&arena);
    return rc;
}

static ice_status hadoop_locate(const char **out, ice_arena *arena, ice_catalog *catalog,
                                ice_ident table, ice_error *err)
{
    const char *folder;

    ICE_CHECK(metadata_folder(&folder, arena, catalog, table, err));
    ICE_CHECK(ice_metadata_find_numbered(out, arena, catalog->storage, folder, err));
    return *out ? ICE_OK : ice_error_set(err, ICE_NOT_FOUND, "no such table");
}

static int compare_versions(const void *a, const void *b)
{
    int64_t left = ice_metadata_file_version(*(const char *const *)a);
    int64_t right = ice_metadata_file_version(*(const char *const *)b);
    return (left > right) - (left < right);
}

/* Deleting the current one drops the table, and may take effect though it reports a failure. */
static ice_status delete_version(ice_storage *storage, const char *uri, const char *current,
                                 ice_error *err)
{
    ice_status rc = ice_storage_delete(storage, &uri, 1, NULL, err);
    if (rc != ICE_IO || !ice_uri_same(uri, current))
        return rc;
    return ice_error_set(err, ICE_UNKNOWN_OUTCOME, "%s; the drop may have landed",
                         err ? err->message : "");
}

/* The numbered files are the catalog's entry. The newest goes last, so a crash never shows an
 * older state, and a copy of it stays, so the data can be registered again. */
static ice_status hadoop_drop_table(ice_catalog *catalog, ice_ident table, ice_error *err)
{
    ice_storage *storage = catalog->storage;
    ice_arena arena = {0};
    listing list = {.arena = &arena};
    ice_buf bytes = {0};
    const char *current;
    const char *folder;
    ice_status rc;

    ICE_TRY(hadoop_locate(&current, &arena, catalog, table, err));
    ICE_TRY(metadata_folder(&folder, &arena, catalog, table, err));
    const char *hint = ice_uri_join(&arena, folder, ICE_VERSION_HINT);
    const char *kept =
        ice_arena_printf(&arena, "%s/dropped-%s.json", folder, ice_uuid_random().text);
    ICE_TRY_ALLOC(hint && kept);
    ICE_TRY(ice_storage_read(&bytes, storage, current, ICE_METADATA_MAX_BYTES, err));
    ICE_TRY(ice_storage_write(storage, kept, ICE_WRITE_FRESH, ice_buf_slice(&bytes), err));
    ICE_TRY(ice_storage_flush(storage, err));

    ICE_TRY(ice_storage_delete(storage, &hint, 1, NULL, err));
    ICE_TRY(ice_storage_list(storage, folder, false, collect, &list, err));
    ICE_VEC_SORT(&list.files, compare_versions);
    for (size_t i = 0; i < list.files.count; i++)
        if (ice_is_numbered_metadata_file(list.files.items[i]))
            ICE_TRY(delete_version(storage, list.files.items[i], current, err));
done:
    ice_buf_clear(&bytes);
    listing_clear(&list);
    ice_arena_clear(&arena);
    return rc;
}

static ice_status check_placement(ice_arena *arena, ice_catalog *catalog, const ice_swap *swap,
                                  ice_error *err)
{
    const char *folder;
    const char *location = swap->meta->location;

    ICE_CHECK(hadoop_default_location(&folder, arena, catalog, swap->table, err));
    if (ice_metadata_property(swap->meta, "write.metadata.path", NULL))
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "a Hadoop catalog cannot honour write.metadata.path; unset it");
    if (!ice_uri_same(location, folder) &&
        !(swap->base && ice_uri_same(location, swap->base->location)))
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "a Hadoop catalog keeps this table only at %s, not at %s", folder,
                             location);
    return ICE_OK;
}

/* A failed write may have given the file its name before the answer was lost. */
static ice_status write_version(ice_storage *storage, const char *uri, ice_slice bytes,
                                ice_error *err)
{
    ice_output *output = NULL;
    ice_status rc;

    ICE_TRY(
        ice_storage_create(&output, storage, uri, ICE_WRITE_EXCLUSIVE, (int64_t)bytes.len, err));
    ICE_TRY(ice_output_write(output, bytes.data, bytes.len, err));
    rc = ice_output_commit(output, err);
    if (rc != ICE_OK && ice_storage_holds(storage, uri, bytes))
        rc = ICE_OK;
    if (rc == ICE_OK && ice_storage_flush(storage, err) != ICE_OK)
        rc = ICE_UNKNOWN_OUTCOME;
    if (rc != ICE_OK && rc != ICE_EXISTS && rc != ICE_DENIED && rc != ICE_UNSUPPORTED)
        rc = ICE_UNKNOWN_OUTCOME;
    if (rc == ICE_UNKNOWN_OUTCOME)
        ice_error_append(err, "; the commit may have landed");
    if (rc != ICE_OK && err)
        err->status = rc;
done:
    ice_output_free(output);
    return rc;
}

static ice_status lost_race(const ice_swap *swap, ice_error *err)
{
    return swap->expected ? ice_error_set(err, ICE_CONFLICT, "another writer committed first")
                          : ice_error_set(err, ICE_EXISTS, "the table already exists");
}

static ice_status hadoop_store(const char **location, ice_arena *arena, ice_catalog *catalog,
                               const ice_swap *swap, ice_error *err)
{
    bool gzip = ice_metadata_wants_gzip(swap->meta);
    ice_buf bytes = {0};
    const char *folder;
    const char *current;
    char number[24];
    ice_status rc;

    ICE_TRY(check_placement(arena, catalog, swap, err));
    ICE_TRY(metadata_folder(&folder, arena, catalog, swap->table, err));
    ICE_TRY(ice_metadata_serialize(&bytes, swap->meta, gzip, err));

    /* The next number may be free only because clean-up has passed it. */
    ICE_TRY(ice_metadata_find_numbered(&current, arena, catalog->storage, folder, err));
    if (!ice_text_equal(current, swap->expected))
        ICE_TRY(lost_race(swap, err));

    (void)snprintf(number, sizeof number, "%" PRId64,
                   current ? ice_metadata_file_version(current) + 1 : 1);
    const char *uri =
        ice_arena_printf(arena, "%s/v%s%s.metadata.json", folder, number, gzip ? ".gz" : "");
    const char *hint = ice_uri_join(arena, folder, ICE_VERSION_HINT);
    ICE_TRY_ALLOC(uri && hint);
    rc = write_version(catalog->storage, uri, ice_buf_slice(&bytes), err);
    ICE_TRY(rc == ICE_EXISTS ? lost_race(swap, err) : rc);

    *location = uri;
    if (ice_storage_write(catalog->storage, hint, ICE_WRITE_REPLACE, ice_slice_of(number), NULL) !=
        ICE_OK)
        ice_warn(catalog->runtime, "committed, but could not update %s", hint);
done:
    ice_buf_clear(&bytes);
    return rc;
}

const ice_catalog_backend ice_hadoop_backend = {
    .type = "hadoop",
    .open = hadoop_open,
    .close = hadoop_close,
    .list_namespaces = hadoop_list_namespaces,
    .list_tables = hadoop_list_tables,
    .load_namespace = hadoop_load_namespace,
    .create_namespace = hadoop_create_namespace,
    .drop_namespace = hadoop_drop_namespace,
    .default_location = hadoop_default_location,
    .locate = hadoop_locate,
    .drop_table = hadoop_drop_table,
    .store = hadoop_store,
};
