/* From names in statements to catalogs, namespaces and tables, by Spark's rules. */
#include "sql/execution.h"

#define DEFAULT_NAMESPACE "default"

static const char *current_namespace(const ice_execution *run, const ice_catalog *catalog)
{
    const ice_config *config = run->session->config;
    const char *name = ice_catalog_name(catalog);
    const char *space = ice_config_catalog(config, name, "default-namespace");

    if (run->sql->space && strcmp(name, run->sql->catalog) == 0)
        return run->sql->space;
    return space ? space : strcmp(name, "spark_catalog") == 0 ? DEFAULT_NAMESPACE : "";
}

ice_status ice_sql_current(ice_catalog **catalog, const char **space, ice_execution *run,
                           ice_error *err)
{
    ICE_CHECK(ice_session_catalog(catalog, run->session, run->sql->catalog, err));
    *space = current_namespace(run, *catalog);
    return ICE_OK;
}

/* Takes the catalog and the namespace from the first `count` parts. */
static ice_status split_levels(ice_place *out, ice_execution *run, ice_catalog *home,
                               ice_dotted_name name, size_t count, ice_error *err)
{
    bool has_catalog = count && ice_config_find_catalog(run->session->config, name.parts[0]);
    ice_buf levels = {0};

    *out = (ice_place){.catalog = home};
    if (has_catalog || !home)
        ICE_CHECK(ice_session_catalog(&out->catalog, run->session,
                                      has_catalog ? name.parts[0] : run->sql->catalog, err));
    for (size_t i = has_catalog; i < count; i++)
        ice_buf_printf(&levels, "%s%s", levels.len ? "." : "", name.parts[i]);
    out->ident.space = ice_arena_text(&run->arena, &levels);
    ice_buf_clear(&levels);
    ICE_CHECK_ALLOC(out->ident.space);
    if (count == 0)
        out->ident.space = current_namespace(run, out->catalog);
    if (has_catalog || count < 2)
        return ICE_OK;

    /* A mistyped catalog must not pass for a nested namespace, whose absence may be no error. */
    json_object *properties = NULL;
    ice_status rc = ice_catalog_load_namespace(&properties, out->catalog, name.parts[0], err);
    json_object_put(properties);
    if (rc == ICE_NOT_FOUND)
        return ice_error_set(
            err, ICE_NOT_FOUND,
            "there is no catalog %s, nor such a namespace in %s; see SHOW CATALOGS",
            ICE_SHOWN(name.parts[0]), ice_catalog_name(out->catalog));
    return rc;
}

ice_status ice_sql_find_namespace(ice_place *out, ice_execution *run, ice_dotted_name name,
                                  ice_error *err)
{
    ICE_CHECK(split_levels(out, run, NULL, name, name.count, err));
    if (!*out->ident.space)
        out->ident.space = name.count ? NULL : DEFAULT_NAMESPACE;
    ICE_CHECK_ALLOC(out->text = ice_table_full_name(&run->arena, out->catalog, out->ident));
    return ICE_OK;
}

ice_status ice_sql_find_table(ice_place *out, ice_execution *run, ice_catalog *home,
                              ice_dotted_name name, ice_error *err)
{
    ICE_CHECK(split_levels(out, run, home, name, name.count - 1, err));
    if (!*out->ident.space)
        out->ident.space = DEFAULT_NAMESPACE;
    out->ident.name = name.parts[name.count - 1];
    ICE_CHECK_ALLOC(out->text = ice_table_full_name(&run->arena, out->catalog, out->ident));
    return ICE_OK;
}

ice_status ice_sql_open(ice_selection **out, ice_execution *run, const ice_place *place,
                        const ice_at *at, ice_error *err)
{
    static const ice_at current = {0};

    ICE_CHECK_ALLOC(ICE_VEC_PUSH(&run->opened, NULL));
    ICE_CHECK(ice_selection_open(out, run->session, place->text, at ? at : &current, NULL,
                                 run->binder.env.now_micros / 1000, err));
    run->opened.items[run->opened.count - 1] = *out;
    if (!(*out)->table || !(*out)->table->catalog)
        return ice_error_set(err, ICE_INVALID, "%s is also a file's name; run from another folder",
                             place->text);
    return ICE_OK;
}

ice_status ice_sql_open_table(ice_table **out, ice_execution *run, ice_dotted_name name,
                              ice_error *err)
{
    ice_selection *selection = NULL;
    ice_place place;

    ICE_CHECK(ice_sql_find_table(&place, run, NULL, name, err));
    ICE_CHECK(ice_sql_open(&selection, run, &place, NULL, err));
    *out = selection->table;
    return ICE_OK;
}

ice_status ice_sql_split_name(ice_dotted_name *out, ice_arena *arena, const char *text,
                              ice_error *err)
{
    ice_parser parser;

    if (ice_parser_init(&parser, arena, ice_slice_of(text), NULL) != ICE_OK ||
        ice_parser_dotted_name(out, &parser, "a name", NULL) != ICE_OK ||
        parser.at->kind != ICE_TOKEN_END)
        return ice_error_set(err, ICE_INVALID,
                             "'%s' is not a name; put any unusual part in `backticks`",
                             ICE_SHOWN(text));
    return ICE_OK;
}
