#include "table/ownership.h"

#include "base/confine.h"

static bool in_own_folder(const ice_table *table, const char *uri,
                          bool (*is_in)(const char *uri, const char *folder))
{
    ice_arena arena = {0};
    bool found = false;
    const char *const *property = ice_path_properties;
    for (const char *folder = table->meta->location; !found;) {
        const char *root = folder && *folder ? ice_table_resolve(&arena, table, folder) : NULL;
        found = root && is_in(uri, root);
        if (!*property)
            break;
        folder = ice_metadata_property(table->meta, *property++, NULL);
    }
    ice_arena_clear(&arena);
    return found;
}

static bool stays_in(const char *uri, const char *folder)
{
    return ice_uri_stays_in(uri, folder, ICE_PATH_REPLACED);
}

bool ice_table_owns(const ice_table *table, const char *uri)
{
    return in_own_folder(table, uri, stays_in);
}

ice_status ice_table_check_owns(const ice_table *table, const char *uri, ice_error *err)
{
    if (ice_table_owns(table, uri))
        return ICE_OK;
    return ice_error_set(err, ICE_REFUSED,
                         "a link leads %s out of the locations of %s; if its files belong there, "
                         "name that folder in write.data.path or write.metadata.path",
                         uri, table->name);
}

ice_status ice_table_check_at_home(const ice_table *table, ice_error *err)
{
    const char *file = table->state.metadata_location;

    /* A REST server may keep the metadata where it likes, and a lone file is no copy of a table. */
    if (!file || !table->catalog || strcmp(ice_catalog_type(table->catalog), "rest") == 0 ||
        !strstr(file, "/metadata/") || ice_table_owns(table, file) ||
        in_own_folder(table, file, ice_uri_leads_into))
        return ICE_OK;
    return ice_error_set(err, ICE_REFUSED,
                         "%s has its metadata at %s, away from its location %s, so its files may "
                         "be another table's and none is deleted; `icetow migrate` makes a copy "
                         "that stands alone",
                         table->name, file, table->meta->location);
}
