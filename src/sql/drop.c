/* DROP TABLE and DROP NAMESPACE remove catalog entries. Only PURGE deletes files: those that a
 * complete walk found, inside the table's own locations, once the entry is gone. */
#include "ops/list.h"
#include "ops/owner.h"
#include "sql/execution.h"
#include "table/ownership.h"
#include "table/reach.h"

typedef struct drop_statement {
    ice_statement statement;
    bool if_exists;
    ice_dotted_name name;
    bool thoroughly; /* PURGE or CASCADE */
} drop_statement;

static ice_status parse_name(drop_statement *self, ice_parser *parser, const char *what,
                             ice_error *err)
{
    self->if_exists = ice_parser_accept(parser, "IF EXISTS");
    return ice_parser_dotted_name(&self->name, parser, what, err);
}

static ice_status parse_table(ice_statement *statement, ice_parser *parser, ice_error *err)
{
    drop_statement *self = (drop_statement *)statement;

    ICE_CHECK(parse_name(self, parser, "a table", err));
    self->thoroughly = ice_parser_accept(parser, "PURGE");
    return ICE_OK;
}

static ice_status parse_namespace(ice_statement *statement, ice_parser *parser, ice_error *err)
{
    drop_statement *self = (drop_statement *)statement;

    ICE_CHECK(parse_name(self, parser, "a namespace", err));
    self->thoroughly =
        !ice_parser_accept(parser, "RESTRICT") && ice_parser_accept(parser, "CASCADE");
    return ICE_OK;
}

static ice_status purge(ice_execution *run, const ice_place *place, ice_error *err)
{
    ice_selection *opened = NULL;
    ice_reach reach = {0};
    ice_names owned = {0};
    ice_status rc;

    ICE_TRY(ice_sql_open(&opened, run, place, NULL, err));
    const ice_table *table = opened->table;
    if (!ice_can_delete_files(table->meta))
        ICE_FAIL(ICE_REFUSED,
                 "%s has gc.enabled=false, so its files may be another table's; drop it without "
                 "PURGE",
                 table->name);
    ICE_TRY(ice_table_check_at_home(table, err));
    ICE_TRY(
        ice_check_location_has_no_owner(place->catalog, place->ident, table->meta->location, err));
    ICE_TRY(ice_reach_walk(&reach, table, NULL, err));
    for (size_t i = 0; i < reach.files.entries.count; i++) {
        const ice_reached *file = reach.files.entries.items[i].value;
        const char *uri = ice_table_resolve(&run->arena, table, file->path);
        ICE_TRY_ALLOC(uri && (!ice_table_owns(table, uri) || ICE_VEC_PUSH(&owned, uri)));
    }
    ICE_TRY(ice_catalog_drop_table(place->catalog, place->ident, err));
    if (owned.count < reach.files.entries.count)
        ice_warn(table->runtime, "%zu files of %s lie outside its locations, and were kept",
                 reach.files.entries.count - owned.count, table->name);
    rc = ice_storage_delete(table->storage, owned.items, owned.count, NULL, err);
    if (rc != ICE_OK)
        ice_error_prefix(err, "%s was dropped, but some of its files remain", table->name);
done:
    ICE_VEC_CLEAR(&owned);
    ice_reach_clear(&reach);
    return rc;
}

static ice_status forgive_absence(ice_status rc, const ice_execution *run,
                                  const drop_statement *self)
{
    return rc == ICE_NOT_FOUND && (self->if_exists || ice_sql_is_rerun(run)) ? ICE_OK : rc;
}

static ice_status drop_table(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    const drop_statement *self = (const drop_statement *)statement;
    ice_place place;

    ICE_CHECK(ice_sql_find_table(&place, run, NULL, self->name, err));
    return forgive_absence(self->thoroughly
                               ? purge(run, &place, err)
                               : ice_catalog_drop_table(place.catalog, place.ident, err),
                           run, self);
}

/* In a Hadoop catalog a namespace is a folder, which the dropped tables' files keep alive. */
static ice_status drop_emptied(ice_execution *run, ice_catalog *catalog, const char *space,
                               ice_error *err)
{
    ice_status rc = ice_catalog_drop_namespace(catalog, space, err);

    if (rc == ICE_REFUSED && ice_catalog_fixes_locations(catalog)) {
        ice_warn(run->session->runtime, "the folder of namespace %s stays, since it holds files",
                 space);
        return ICE_OK;
    }
    return rc == ICE_NOT_FOUND ? ICE_OK : rc; /* in some catalogs it ends with its last table */
}

static ice_status drop_cascading(ice_execution *run, const ice_place *place, ice_error *err)
{
    ice_idents contents = {0};
    ice_status rc;

    ICE_TRY(
        ice_list_contents(&contents, &run->arena, place->catalog, place->ident.space, true, err));
    for (size_t i = contents.count; i-- > 0;) {
        ice_ident item = contents.items[i];
        rc = item.name ? ice_catalog_drop_table(place->catalog, item, err)
                       : drop_emptied(run, place->catalog, item.space, err);
        ICE_TRY(rc == ICE_NOT_FOUND ? ICE_OK : rc);
    }
    rc = drop_emptied(run, place->catalog, place->ident.space, err);
done:
    ICE_VEC_CLEAR(&contents);
    return rc;
}

static ice_status drop_namespace(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    const drop_statement *self = (const drop_statement *)statement;
    ice_place place;

    ICE_CHECK(ice_sql_find_namespace(&place, run, self->name, err));
    if (!place.ident.space)
        return ice_error_set(err, ICE_INVALID, "%s is a catalog; name a namespace in it",
                             place.text);
    return forgive_absence(self->thoroughly
                               ? drop_cascading(run, &place, err)
                               : ice_catalog_drop_namespace(place.catalog, place.ident.space, err),
                           run, self);
}

const ice_statement_kind ice_drop_statements[] = {
    {"DROP TABLE", sizeof(drop_statement), parse_table, drop_table, .changes = true},
    {"DROP NAMESPACE", sizeof(drop_statement), parse_namespace, drop_namespace, .changes = true},
    {"DROP DATABASE", sizeof(drop_statement), parse_namespace, drop_namespace, .changes = true},
    {"DROP SCHEMA", sizeof(drop_statement), parse_namespace, drop_namespace, .changes = true},
    {0},
};
