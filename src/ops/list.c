#include "ops/list.h"

#include "column/row_source.h"
#include "expr/ddl.h"
#include "icetow/inspect.h"
#include "ops/rows.h"
#include "ops/session.h"

ice_status ice_list_contents(ice_idents *out, ice_arena *arena, ice_catalog *catalog,
                             const char *space, bool recursive, ice_error *err)
{
    ice_names tables = {0};
    ice_names spaces = {0};
    ice_status rc;

    if (space)
        ICE_TRY(ice_catalog_list_tables(&tables, arena, catalog, space, err));
    for (size_t i = 0; i < tables.count; i++)
        ICE_TRY_ALLOC(ICE_VEC_PUSH(out, (ice_ident){space, tables.items[i]}));
    ICE_TRY(ice_catalog_list_namespaces(&spaces, arena, catalog, space, err));
    for (size_t i = 0; i < spaces.count; i++) {
        /* A server that ignores the parent would lead us in circles. */
        if (space &&
            (!ice_starts_with(spaces.items[i], space) || spaces.items[i][strlen(space)] != '.'))
            continue;
        ICE_TRY_ALLOC(ICE_VEC_PUSH(out, (ice_ident){spaces.items[i], NULL}));
        if (recursive)
            ICE_TRY(ice_list_contents(out, arena, catalog, spaces.items[i], true, err));
    }
done:
    ICE_VEC_CLEAR(&tables);
    ICE_VEC_CLEAR(&spaces);
    return rc;
}

typedef struct listed {
    const char *name;
    const char *kind;
} listed;

typedef struct listing {
    ice_row_source base;
    ICE_VEC(listed) rows;
} listing;

static void put_row(ice_row *row, const ice_row_source *base, size_t index)
{
    const listed *item = &((const listing *)base)->rows.items[index];
    ice_row_put_text(row, item->name);
    ice_row_put_text(row, item->kind);
}

static void clear_listing(ice_row_source *base)
{
    ICE_VEC_CLEAR(&((listing *)base)->rows);
}

/* As a command would take it. A namespace's last level is spelled as a table's name would be. */
static const char *full_name(ice_arena *arena, const ice_catalog *catalog, ice_ident ident)
{
    if (ident.name)
        return ice_table_full_name(arena, catalog, ident);
    ident.name = "t";
    const char *name = ice_table_full_name(arena, catalog, ident);
    return name ? ice_arena_copy(arena, name, strlen(name) - strlen(".t")) : NULL;
}

static ice_status add_contents(listing *list, ice_catalog *catalog, const char *space,
                               bool recursive, ice_error *err)
{
    ice_idents idents = {0};
    ice_status rc;

    ICE_TRY(ice_list_contents(&idents, &list->base.arena, catalog, space, recursive, err));
    for (size_t i = 0; i < idents.count; i++) {
        listed item = {full_name(&list->base.arena, catalog, idents.items[i]),
                       idents.items[i].name ? "table" : "namespace"};
        ICE_TRY_ALLOC(item.name && ICE_VEC_PUSH(&list->rows, item));
    }
done:
    ICE_VEC_CLEAR(&idents);
    return rc;
}

static ice_status add_catalog(listing *list, ice_session *session, const char *name, bool recursive,
                              ice_error *err)
{
    ice_catalog *catalog;

    ICE_CHECK_ALLOC(ICE_VEC_PUSH(&list->rows, (listed){name, "catalog"}));
    if (!recursive)
        return ICE_OK;
    ICE_CHECK(ice_session_catalog(&catalog, session, name, err));
    return add_contents(list, catalog, NULL, true, err);
}

static ice_status add_catalogs(listing *list, ice_session *session, bool recursive, ice_error *err)
{
    const ice_names *names = ice_config_catalogs(session->config);
    const char *wanted = ice_config_default_catalog(session->config);
    const char *first = wanted ? ice_config_find_catalog(session->config, wanted) : NULL;

    if (first)
        ICE_CHECK(add_catalog(list, session, first, recursive, err));
    for (size_t i = 0; i < names->count; i++) {
        if (!ice_text_equal(names->items[i], first))
            ICE_CHECK(add_catalog(list, session, names->items[i], recursive, err));
    }
    return ICE_OK;
}

static bool names_a_table(ice_arena *arena, ice_session *session, const char *name)
{
    ice_catalog *catalog;
    ice_ident ident;
    const char *pointer;
    return ice_session_table_name(&catalog, &ident, arena, session, name, NULL) == ICE_OK &&
           ice_catalog_locate(&pointer, arena, catalog, ident, NULL) == ICE_OK;
}

ice_status ice_list(ice_rows **out, ice_session *session, const char *name, bool recursive,
                    ice_error *err)
{
    listing *list = ice_row_source_new(sizeof(*list));
    ice_catalog *catalog;
    const char *space;
    ice_status rc;

    *out = NULL;
    ICE_CHECK_ALLOC(list);
    ice_arena *arena = &list->base.arena;
    list->base.put = put_row;
    list->base.clear = clear_listing;
    ICE_TRY(
        ice_columns_from_text(&list->base.source.schema, arena, "name string, kind string", err));
    if (name) {
        rc = ice_session_namespace_name(&catalog, &space, arena, session, name, err);
        if (rc == ICE_OK)
            rc = add_contents(list, catalog, space, recursive, err);
        if (rc == ICE_NOT_FOUND && names_a_table(arena, session, name))
            ICE_FAIL(ICE_INVALID, "%s is a table; see 'icetow describe' and 'icetow files'", name);
        ICE_TRY(rc);
    } else {
        ICE_TRY(add_catalogs(list, session, recursive, err));
    }
    list->base.count = list->rows.count;
    return ice_rows_new(out, session, &list->base.source, err);
done:
    ice_source_free(&list->base.source);
    return rc;
}
