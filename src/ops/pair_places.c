#include "ops/pair_places.h"

#include "base/uri.h"
#include "ops/session.h"

static char *spell(ice_arena *arena, const char *folder)
{
    folder = ice_uri_real_folder(arena, folder);
    return folder ? ice_uri_canonical(arena, folder) : NULL;
}

/* *out stays NULL for a table of which nothing can be learnt. */
static ice_status look_up(const char **out, ice_arena *arena, ice_session *session,
                          const char *name, ice_error *err)
{
    ice_table *table;
    ice_catalog *catalog;
    ice_ident ident;
    ice_error ignored;
    const char *file;

    if (ice_session_open_table(&table, session, name, ICE_TO_READ, &ignored) == ICE_OK) {
        const char *location = ice_table_resolve(arena, table, table->meta->location);
        *out = location ? ice_arena_strdup(arena, location) : NULL;
        ice_table_free(table);
        ICE_CHECK_ALLOC(*out);
    } else if (ice_session_table_name(&catalog, &ident, arena, session, name, &ignored) == ICE_OK &&
               ice_catalog_locate(&file, arena, catalog, ident, &ignored) == ICE_OK && file) {
        /* Its metadata is unreadable, but lies in its folder. */
        ICE_CHECK_ALLOC(*out = ice_uri_parent(arena, file));
        if (ice_ends_with(*out, "/metadata"))
            ICE_CHECK_ALLOC(*out = ice_uri_parent(arena, *out));
    }
    return ICE_OK;
}

ice_status ice_pair_places_add_source(ice_pair_places *places, ice_session *session,
                                      const char *table, const ice_plan *plan, ice_error *err)
{
    const char *location = plan ? plan->source_folder : NULL;

    if (!location)
        ICE_CHECK(look_up(&location, places->arena, session, table, err));
    if (location)
        ICE_CHECK_ALLOC((location = spell(places->arena, location)) &&
                        ICE_VEC_PUSH(&places->sources, location));
    return ICE_OK;
}

ice_status ice_pair_places_check(ice_pair_places *places, const char *table, const ice_plan *plan,
                                 ice_error *err)
{
    ice_names *sources = &places->sources;

    if (!places->is_sorted)
        ICE_VEC_SORT(sources, ice_names_compare);
    places->is_sorted = true;
    for (size_t i = 0; sources->count && i < plan->target_folder_count; i++) {
        char *folder = spell(places->arena, plan->target_folders[i]);
        ICE_CHECK_ALLOC(folder);
        for (char *end = strchr(folder, 0); end; end = strrchr(folder, '/')) {
            *end = 0;
            if (bsearch(&folder, sources->items, sources->count, sizeof folder, ice_names_compare))
                return ice_error_set(err, ICE_REFUSED,
                                     "%s would be written to %s, which lies in the source table at "
                                     "%s; nothing was changed, so choose a separate place",
                                     table, plan->target_folders[i], folder);
        }
    }
    return ICE_OK;
}
