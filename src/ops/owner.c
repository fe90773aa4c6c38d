#include "ops/owner.h"

#include "base/uri.h"
#include "ops/list.h"

bool ice_can_delete_files(const ice_metadata *meta)
{
    return ice_metadata_property_bool(meta, ICE_GC_ENABLED, true) ||
           ice_metadata_property_bool(meta, ICE_DELETE_OLD_METADATA, false);
}

static bool only_borrows(const ice_metadata *meta)
{
    return ice_metadata_property(meta, ICE_SHARED_FROM, NULL) && !ice_can_delete_files(meta);
}

typedef struct owner_search {
    ice_catalog *catalog;
    ice_ident except;
    const char *location;
    ice_idents idents;
} owner_search;

static ice_status check_table(void *context, size_t index, int worker, ice_error *err)
{
    const owner_search *search = context;
    ice_ident other = search->idents.items[index];
    ice_table_state state = {0};
    ice_arena arena = {0};
    const char *pointer;
    bool taken = false;

    (void)worker;
    if (!other.name || (ice_text_equal(other.name, search->except.name) &&
                        ice_text_equal(other.space, search->except.space)))
        return ICE_OK;
    ice_status rc = ice_catalog_load(&state, search->catalog, other, err);
    if (rc == ICE_OK) {
        taken = ice_uri_same(state.meta->location, search->location) && !only_borrows(state.meta);
    } else if (rc != ICE_CANCELLED && rc != ICE_NO_MEMORY) {
        /* A table that we can't read still shows where its metadata is. One that we may not even
         * look up is somebody else's, and must not stop all work in a shared catalog. */
        rc = ice_catalog_locate(&pointer, &arena, search->catalog, other, err);
        taken = rc == ICE_OK && ice_uri_below(pointer, search->location);
        if (rc == ICE_NOT_FOUND || rc == ICE_UNSUPPORTED || rc == ICE_DENIED)
            rc = ICE_OK;
    }
    if (taken)
        rc =
            ice_error_set(err, ICE_REFUSED,
                          "%s belongs to the table %s.%s, and either table's clean-up would delete "
                          "the other's files",
                          search->location, other.space, other.name);
    ice_table_state_clear(&state);
    ice_arena_clear(&arena);
    return rc;
}

ice_status ice_check_location_has_no_owner(ice_catalog *catalog, ice_ident except,
                                           const char *location, ice_error *err)
{
    ice_runtime *runtime = ice_storage_runtime(ice_catalog_storage(catalog));
    owner_search search = {catalog, except, .location = location};
    ice_arena arena = {0};
    ice_status rc;

    /* Such a catalog gives each name a folder of its own, and refuses any other. */
    if (ice_catalog_fixes_locations(catalog))
        return ICE_OK;
    ICE_TRY(ice_list_contents(&search.idents, &arena, catalog, NULL, true, err));
    ICE_TRY(ice_parallel_for(runtime, search.idents.count, ice_runtime_jobs(runtime), check_table,
                             &search, err));
done:
    ICE_VEC_CLEAR(&search.idents);
    ice_arena_clear(&arena);
    return rc;
}
