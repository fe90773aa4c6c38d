#include "ops/owner.h"

#include "base/uri.h"
#include "ops/neighbours.h"

bool ice_can_delete_files(const ice_metadata *meta)
{
    return ice_metadata_property_bool(meta, ICE_GC_ENABLED, true) ||
           ice_metadata_property_bool(meta, ICE_DELETE_OLD_METADATA, false);
}

static bool has_location(const ice_neighbour *table, const char *location)
{
    if (table->is_unreadable)
        return ice_uri_below(table->metadata_folder, location);
    return !table->only_borrows && ice_uri_same(table->location, location);
}

ice_status ice_check_location_has_no_owner(ice_catalog *catalog, ice_ident except,
                                           const char *location, ice_error *err)
{
    ice_neighbours all = {0};
    ice_status rc;

    /* Such a catalog gives each name a folder of its own, and refuses any other. */
    if (ice_catalog_fixes_locations(catalog))
        return ICE_OK;
    ICE_TRY(ice_neighbours_load(&all, catalog, except.space, err));
    for (size_t i = 0; i < all.tables.count; i++) {
        const ice_neighbour *other = &all.tables.items[i];
        if (!ice_neighbour_is(&all, other, except) && has_location(other, location))
            ICE_FAIL(ICE_REFUSED,
                     "%s belongs to the table %s.%s, and either table's clean-up would delete the "
                     "other's files",
                     location, other->ident.space, other->ident.name);
    }
done:
    ice_neighbours_clear(&all);
    return rc;
}
