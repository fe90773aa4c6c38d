/* Reading metadata files, and finding the newest in a folder. */
#include "catalog/internal.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/confine.h"
#include "base/random.h"

enum {
    MAX_HINT_BYTES = 1024,
    MAX_VERSION_DIGITS = 18,
};

static const char *const suffixes[] = {".metadata.json", ".gz.metadata.json", ".metadata.json.gz"};

ice_status ice_metadata_load(ice_metadata **out, ice_storage *storage, const char *uri,
                             ice_error *err)
{
    ice_buf bytes = {0};
    ice_status rc;

    *out = NULL;
    ICE_TRY(ice_storage_read(&bytes, storage, uri, ICE_METADATA_MAX_BYTES, err));
    rc = ice_metadata_parse(out, ice_buf_slice(&bytes), err);
    if (rc != ICE_OK)
        ice_error_prefix(err, "%s", uri);
done:
    ice_buf_clear(&bytes);
    return rc;
}

bool ice_metadata_wants_gzip(const ice_metadata *meta)
{
    return !strcasecmp(ice_metadata_property(meta, "write.metadata.compression-codec", ""), "gzip");
}

ice_status ice_metadata_find_folder(const char **out, ice_arena *arena, const ice_metadata *meta,
                                    const char *last_file, ice_error *err)
{
    const char *location = ice_uri_resolve(arena, meta->location, last_file);

    ICE_CHECK_ALLOC(location && (*out = ice_metadata_folder(arena, meta)) &&
                    (*out = ice_uri_resolve(arena, *out, last_file)));
    if (*ice_metadata_property(meta, "write.metadata.path", "") ||
        ice_uri_stays_in(*out, location, ICE_PATH_OPENED))
        return ICE_OK;
    return ice_error_set(err, ICE_REFUSED,
                         "%s is a link out of the table's location; if its metadata belongs there, "
                         "name that folder in write.metadata.path",
                         *out);
}

bool ice_is_metadata_file(const char *uri)
{
    return ice_uri_basename(uri)[0] != '.' &&
           (ice_ends_with(uri, ".metadata.json") || ice_ends_with(uri, ".metadata.json.gz"));
}

bool ice_is_numbered_metadata_file(const char *uri)
{
    const char *name = ice_uri_basename(uri);
    if (name[0] != 'v' || ice_metadata_file_version(name) == ICE_NONE)
        return false;
    for (size_t i = 0; i < ICE_COUNT(suffixes); i++)
        if (strcmp(name + 1 + strspn(name + 1, "0123456789"), suffixes[i]) == 0)
            return true;
    return false;
}

int64_t ice_metadata_file_version(const char *uri)
{
    const char *name = ice_uri_basename(uri);
    name += name[0] == 'v';
    size_t digits = strspn(name, "0123456789");
    if (digits == 0 || digits > MAX_VERSION_DIGITS || (name[digits] != '-' && name[digits] != '.'))
        return ICE_NONE;

    /* A name that is only a UUID may start with eight digits. */
    if (digits == 8 && name[digits] == '-' && strcspn(name, ".") == sizeof(ice_uuid_text) - 1)
        return ICE_NONE;
    return strtoll(name, NULL, 10);
}

/* The file that is `stem` and any of the suffixes; NULL if there is none. */
static ice_status probe(const char **out, ice_arena *arena, ice_storage *storage, const char *stem,
                        ice_error *err)
{
    *out = NULL;
    for (size_t i = 0; i < ICE_COUNT(suffixes) && !*out; i++) {
        ice_file_info info;
        const char *uri = stem ? ice_arena_printf(arena, "%s%s", stem, suffixes[i]) : NULL;
        ICE_CHECK_ALLOC(uri);
        ice_status rc = ice_storage_stat(&info, storage, uri, err);
        if (rc == ICE_OK)
            *out = uri;
        else if (rc != ICE_NO_FILE)
            return rc;
    }
    return ICE_OK;
}

/* The hint is written after the commit and may lag, so this looks on from it. Leaves *out NULL if
 * the hint leads nowhere. Some writers put a file's name there in place of a number. */
static ice_status follow_hint(const char **out, ice_arena *arena, ice_storage *storage,
                              const char *folder, bool only_numbered, ice_error *err)
{
    const char *uri = ice_uri_join(arena, folder, ICE_VERSION_HINT);
    ice_buf hint = {0};
    int64_t version;
    ice_status rc = ICE_OK;

    *out = NULL;
    ICE_TRY_ALLOC(uri);
    rc = ice_storage_read(&hint, storage, uri, MAX_HINT_BYTES, err);
    if (rc != ICE_OK) {
        rc = rc == ICE_NO_FILE || rc == ICE_CORRUPT ? ICE_OK : rc;
        goto done;
    }
    while (hint.len && isspace(hint.data[hint.len - 1]))
        hint.len--;
    const char *text = ice_buf_text(&hint);

    if (ice_text_to_int(&version, text) && version >= 0 && hint.len <= MAX_VERSION_DIGITS) {
        for (const char *next;; *out = next) {
            const char *stem = ice_arena_printf(arena, "%s/v%" PRId64, folder, version++);
            ICE_TRY(probe(&next, arena, storage, stem, err));
            if (!next)
                break;
        }
    } else if (!only_numbered && *text && !strchr(text, '/')) {
        rc = probe(out, arena, storage, ice_uri_join(arena, folder, text), err);
    }
done:
    ice_buf_clear(&hint);
    return rc;
}

typedef struct {
    ice_arena *arena;
    bool only_numbered;
    int64_t version;
    const char *newest;
    const char *rival; /* another file of that version */
} newest_search;

static ice_status consider(void *context, const char *uri, const ice_file_info *info,
                           ice_error *err)
{
    newest_search *search = context;
    int64_t version = ice_metadata_file_version(uri);

    if (info->is_folder || !ice_is_metadata_file(uri) ||
        (search->only_numbered && !ice_is_numbered_metadata_file(uri)))
        return ICE_OK;
    version = version == ICE_NONE ? -1 : version;
    if (search->newest && version < search->version)
        return ICE_OK;
    search->rival = version == search->version ? search->newest : NULL;
    search->version = version;
    ICE_CHECK_ALLOC(search->newest = ice_arena_strdup(search->arena, uri));
    return ICE_OK;
}

static ice_status find_newest(const char **out, ice_arena *arena, ice_storage *storage,
                              const char *folder, bool only_numbered, ice_error *err)
{
    newest_search search = {.arena = arena, .only_numbered = only_numbered};

    ICE_CHECK(follow_hint(out, arena, storage, folder, only_numbered, err));
    if (*out)
        return ICE_OK;
    ICE_CHECK(ice_storage_list(storage, folder, false, consider, &search, err));
    if (search.rival)
        return ice_error_set(
            err, ICE_INVALID,
            "%s and %s both claim to be the newest metadata; name the one you mean", search.newest,
            search.rival);
    *out = search.newest;
    return ICE_OK;
}

ice_status ice_metadata_find_numbered(const char **out, ice_arena *arena, ice_storage *storage,
                                      const char *folder, ice_error *err)
{
    return find_newest(out, arena, storage, folder, true, err);
}

ice_status ice_metadata_find_latest(const char **out, ice_arena *arena, ice_storage *storage,
                                    const char *table_folder, ice_error *err)
{
    const char *folder = ice_uri_join(arena, table_folder, "metadata");
    ICE_CHECK_ALLOC(folder);
    ICE_CHECK(find_newest(out, arena, storage, folder, false, err));
    if (!*out)
        return ice_error_set(err, ICE_NOT_FOUND,
                             "%s is not an Iceberg table: it has no metadata/*.metadata.json",
                             table_folder);
    return ICE_OK;
}
