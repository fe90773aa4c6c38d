#include "ops/neighbours.h"

#include <strings.h>

#include "base/uri.h"
#include "ops/list.h"
#include "ops/owner.h"
#include "table/table.h"

static const char *keep_resolved(ice_arena *arena, const ice_table *table, const char *path)
{
    const char *copy = path ? ice_arena_strdup(arena, path) : NULL;
    return copy ? ice_table_resolve(arena, table, copy) : NULL;
}

static ice_status describe(ice_neighbour *out, const ice_table *table, ice_error *err)
{
    const ice_metadata *meta = table->meta;
    ice_arena *arena = &out->arena;

    out->location = keep_resolved(arena, table, meta->location);
    out->data_folder = keep_resolved(arena, table, ice_metadata_data_folder(arena, meta));
    out->metadata_folder = keep_resolved(arena, table, ice_metadata_folder(arena, meta));
    out->only_borrows =
        ice_metadata_property(meta, ICE_SHARED_FROM, NULL) && !ice_can_delete_files(meta);
    ICE_CHECK_ALLOC(out->location && out->data_folder && out->metadata_folder);
    return ICE_OK;
}

static ice_status load_one(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    ice_neighbours *all = context;
    ice_neighbour *other = &all->tables.items[index];
    ice_table *table;
    const char *pointer;

    ice_status rc = ice_table_open(&table, all->catalog, other->ident, err);
    if (rc == ICE_OK)
        rc = describe(other, table, err);
    ice_table_free(table);
    if (rc == ICE_OK || rc == ICE_CANCELLED || rc == ICE_NO_MEMORY)
        return rc;

    rc = ice_catalog_locate(&pointer, &other->arena, all->catalog, other->ident, err);
    if (rc != ICE_OK)
        return rc == ICE_NOT_FOUND || rc == ICE_UNSUPPORTED || rc == ICE_DENIED ? ICE_OK : rc;
    other->is_unreadable = true;
    other->location = other->data_folder = other->metadata_folder =
        ice_uri_parent(&other->arena, pointer);
    ICE_CHECK_ALLOC(other->location);
    return ICE_OK;
}

static void drop_unknown(ice_neighbours *all)
{
    size_t kept = 0;
    for (size_t i = 0; i < all->tables.count; i++) {
        if (all->tables.items[i].location)
            all->tables.items[kept++] = all->tables.items[i];
        else
            ice_arena_clear(&all->tables.items[i].arena);
    }
    all->tables.count = kept;
}

ice_status ice_neighbours_load(ice_neighbours *out, ice_catalog *catalog, const char *own_space,
                               ice_error *err)
{
    ice_runtime *runtime = ice_storage_runtime(ice_catalog_storage(catalog));
    ice_idents idents = {0};
    ice_status rc = ice_list_contents(&idents, &out->arena, catalog, NULL, true, err);

    if (rc == ICE_DENIED) {
        ICE_TRY_ALLOC(own_space = ice_arena_strdup(&out->arena, own_space));
        ice_warn(runtime,
                 "not all of catalog %s may be listed, so tables outside %s that use the same "
                 "folder may go unnoticed",
                 ice_catalog_name(catalog), own_space);
        rc = ice_list_contents(&idents, &out->arena, catalog, own_space, false, err);
        rc = rc == ICE_NOT_FOUND ? ICE_OK : rc;
    }
    ICE_TRY(rc);
    out->catalog = catalog;
    for (size_t i = 0; i < idents.count; i++)
        if (idents.items[i].name)
            ICE_TRY_ALLOC(ICE_VEC_PUSH(&out->tables, (ice_neighbour){.ident = idents.items[i]}));
    ICE_TRY(ice_parallel_for(runtime, out->tables.count, ice_runtime_jobs(runtime), load_one, out,
                             err));
    drop_unknown(out);
done:
    ICE_VEC_CLEAR(&idents);
    if (rc != ICE_OK) {
        ice_error_prefix(err, "looking for other tables in the same folder");
        ice_neighbours_clear(out);
    }
    return rc;
}

bool ice_neighbour_is(const ice_neighbours *all, const ice_neighbour *table, ice_ident ident)
{
    const char *type = ice_catalog_type(all->catalog);
    bool folds_case = strcmp(type, "hive") == 0 || strcmp(type, "glue") == 0;
    int (*compare)(const char *, const char *) = folds_case ? strcasecmp : strcmp;
    return compare(table->ident.space, ident.space) == 0 &&
           compare(table->ident.name, ident.name) == 0;
}

void ice_neighbours_clear(ice_neighbours *neighbours)
{
    for (size_t i = 0; i < neighbours->tables.count; i++)
        ice_arena_clear(&neighbours->tables.items[i].arena);
    ICE_VEC_CLEAR(&neighbours->tables);
    ice_arena_clear(&neighbours->arena);
    neighbours->catalog = NULL;
}
