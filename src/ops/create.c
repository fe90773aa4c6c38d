#include "ops/create.h"

#include "expr/ddl.h"
#include "ops/describe.h"
#include "ops/plan.h"
#include "ops/session.h"
#include "table/commit.h"

typedef struct create_plan {
    ice_plan plan;
    const char *name;
    ice_table *table; /* NULL if it exists already */
    bool if_not_exists;
} create_plan;

static ice_status report_existing(ice_report *report, const char *name, ice_error *err)
{
    ice_report_set_summary(report, "%s exists already, and stays as it is.", name);
    ice_report_text(report, "table", name);
    ice_report_flag(report, "created", false);
    ice_report_hide(report, "table");
    ice_report_hide(report, "created");
    return ice_report_check(report, err);
}

static ice_status report_new(ice_report *report, const ice_table *table, bool created,
                             ice_error *err)
{
    ice_report_set_summary(report, "%s %s.", created ? "Created" : "Will create", table->name);
    ice_report_text(report, "table", table->name);
    ice_report_flag(report, "created", created);
    ice_report_hide(report, "table");
    ice_report_hide(report, "created");
    return ice_report_layout(report, table->meta, table->meta->schema, err);
}

static ice_status apply(ice_plan *plan, ice_report *result, ice_error *err)
{
    create_plan *create = (create_plan *)plan;
    ice_status rc = create->table ? ice_table_commit(create->table, NULL, NULL, err) : ICE_EXISTS;

    if (rc == ICE_EXISTS && create->if_not_exists)
        return report_existing(result, create->name, err);
    if (rc == ICE_OK)
        ice_report_after_commit(result, report_new(result, create->table, true, NULL));
    return rc;
}

static void clear(ice_plan *plan)
{
    ice_table_free(((create_plan *)plan)->table);
}

static const ice_plan_kind kind = {sizeof(create_plan), apply, clear};

static ice_status design_table(create_plan *create, ice_catalog *catalog, ice_ident ident,
                               const ice_create_options *options, ice_error *err)
{
    ice_session *session = create->plan.session;
    ice_table_design design = {.options = options->layout};
    ice_change change = {0};
    ice_table *like = NULL;
    ice_status rc;

    if (options->like) {
        ICE_TRY(ice_session_open_table(&like, session, options->like, ICE_TO_READ, err));
        design.like = like->meta;
    } else {
        ICE_TRY(ice_columns_from_text(&design.columns, &create->plan.arena, options->schema, err));
    }
    ICE_TRY(ice_create_change(&change, catalog, ident, session->config, &design, err));
    ICE_TRY(ice_table_open_new(&create->table, catalog, ident, &change, err));
    ICE_TRY(report_new(create->plan.report, create->table, false, err));
done:
    ice_change_clear(&change);
    ice_table_free(like);
    return rc;
}

ice_status ice_create_plan(ice_plan **out, ice_session *session, const ice_create_options *options,
                           ice_error *err)
{
    create_plan *create = ice_plan_new(&kind, session);
    ice_catalog *catalog;
    ice_ident ident;
    const char *existing;
    ice_status rc;

    *out = NULL;
    ICE_CHECK_ALLOC(create);
    ice_arena *arena = &create->plan.arena;
    if (!options->table || !options->schema == !options->like)
        ICE_FAIL(ICE_INVALID, "a new table needs a name, and either --schema or --like");
    ICE_TRY(ice_session_table_name(&catalog, &ident, arena, session, options->table, err));
    ICE_TRY_ALLOC(create->name = ice_table_full_name(arena, catalog, ident));
    create->if_not_exists = options->if_not_exists;

    rc = ice_catalog_locate(&existing, arena, catalog, ident, err);
    if (rc == ICE_NOT_FOUND)
        rc = design_table(create, catalog, ident, options, err);
    else if (rc == ICE_OK && options->if_not_exists)
        rc = report_existing(create->plan.report, create->name, err);
    else if (rc == ICE_OK)
        ICE_FAIL(ICE_EXISTS, "%s exists already; choose another name, or add --if-not-exists",
                 create->name);
done:
    return ice_plan_finish(out, &create->plan, rc);
}
