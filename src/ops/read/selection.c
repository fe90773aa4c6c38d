#include "ops/read/selection.h"

#include <strings.h>

#include "base/uri.h"
#include "column/text.h"
#include "ops/rows.h"

/* db.parquet may be a table's name, so a bare name is a file only if there is one. */
static ice_status find_parquet_file(const char **uri, ice_selection *self, ice_error *err)
{
    const char *name = self->name, *dot = strrchr(name, '.'), *found = NULL;
    ice_file_info info = {0};

    *uri = NULL;
    if (!dot || (strcasecmp(dot, ".parquet") != 0 && strcasecmp(dot, ".parq") != 0))
        return ICE_OK;
    ICE_CHECK(ice_uri_from_user(&found, &self->arena, name, err));
    ice_status rc = ice_storage_stat(&info, self->session->storage, found, err);
    if (rc == ICE_OK && !info.is_folder)
        *uri = found;
    return rc == ICE_NO_FILE && !ice_names_a_path(name) ? ICE_OK : rc;
}

static ice_status open_parquet_file(ice_selection *self, const char *uri, const ice_at *at,
                                    ice_error *err)
{
    ice_file_opener opener;

    if (at->snapshot || at->as_of || at->ref)
        return ice_error_set(err, ICE_INVALID, "%s is a file, which has no snapshots", self->name);
    self->lone_record = ice_data_file_blank();
    self->lone_record.path = uri;
    ICE_CHECK(ice_file_opener_init(&opener, NULL, self->session->storage, err));
    ICE_CHECK(ice_file_open(&self->lone_file, &opener, &self->lone_record, err));
    self->lone_record.record_count = self->lone_file.parquet->row_count;
    self->binder.schema = self->lone_file.parquet->schema;
    return ICE_OK;
}

static ice_status open_table(ice_selection *self, const ice_at *at, ice_error *err)
{
    const ice_schema *schema = NULL;

    ICE_CHECK(ice_session_open_table(&self->table, self->session, self->name, ICE_TO_READ, err));
    ICE_CHECK(
        ice_session_find_snapshot(&self->snapshot, &schema, self->session, self->table, at, err));
    self->name = self->table->name;
    self->binder.schema = schema->root;
    return ICE_OK;
}

ice_status ice_selection_open(ice_selection **out, ice_session *session, const char *name,
                              const ice_at *at, const char *where, int64_t now_ms, ice_error *err)
{
    ice_selection *self = calloc(1, sizeof(*self));
    const char *uri = NULL;
    ice_status rc;

    *out = NULL;
    ICE_TRY_ALLOC(self);
    if (!name)
        ICE_FAIL(ICE_INVALID, "no table was named");
    self->session = session;
    self->binder = (ice_binder){.arena = &self->arena, .env.now_micros = now_ms * 1000};
    ICE_TRY_ALLOC(self->name = ice_arena_strdup(&self->arena, name));
    ICE_TRY(ice_session_zone(&self->binder.env.zone, session, err));
    ICE_TRY(find_parquet_file(&uri, self, err));
    ICE_TRY(uri ? open_parquet_file(self, uri, at, err) : open_table(self, at, err));
    rc = ice_predicate_from_text(&self->filter, &self->arena, where, self->binder.schema,
                                 &self->binder.env, err);
    if (rc != ICE_OK) {
        ice_error_prefix(err, "%s", self->name);
        goto done;
    }
    *out = self;
    self = NULL;
done:
    ice_selection_free(self);
    return rc;
}

void ice_selection_free(ice_selection *selection)
{
    if (!selection)
        return;
    ice_scan_plan_clear(&selection->plan);
    ice_file_close(&selection->lone_file);
    ice_table_free(selection->table);
    ice_arena_clear(&selection->arena);
    free(selection);
}

ice_status ice_selection_terms(ice_terms *out, ice_selection *selection, const char *text,
                               ice_error *err)
{
    ice_terms parsed;
    ice_status rc = ice_terms_parse(&parsed, &selection->arena, text, err);

    if (rc == ICE_OK)
        rc = ice_terms_bind(out, &selection->binder, &parsed, err);
    if (rc != ICE_OK && text)
        ice_error_prefix(err, "%s: \"%s\"", selection->name,
                         ice_text_excerpt(ice_slice_of(text)).text);
    return rc;
}

static void free_selection(void *selection)
{
    ice_selection_free(selection);
}

ice_status ice_selection_rows(ice_rows **out, ice_selection *selection, ice_source *source,
                              ice_error *err)
{
    ice_status rc = ice_rows_new(out, selection->session, source, err);

    if (rc != ICE_OK) {
        ice_selection_free(selection);
        return rc;
    }
    (*out)->release = free_selection;
    (*out)->owner = selection;
    return ICE_OK;
}

const ice_type *ice_selection_columns(ice_selection *selection, const ice_terms *terms)
{
    return ice_terms_columns(&selection->arena, terms, selection->filter, selection->binder.schema);
}

ice_status ice_selection_plan(ice_selection *selection, ice_error *err)
{
    const ice_scan_options options = {selection->snapshot, selection->filter, .in_parts = true};
    const ice_file_task lone = {&selection->lone_record, .all_match = !selection->filter};

    if (selection->table)
        return ice_table_plan(&selection->plan, selection->table, &options, err);
    ICE_CHECK_ALLOC(ICE_VEC_PUSH(&selection->plan.tasks, lone));
    return ICE_OK;
}

ice_read_options ice_selection_read_options(ice_selection *selection, const ice_type *columns)
{
    return (ice_read_options){.table = selection->table,
                              .storage = selection->session->storage,
                              .tasks = selection->plan.tasks.items,
                              .task_count = selection->plan.tasks.count,
                              .schema = selection->binder.schema,
                              .columns = columns,
                              .filter = selection->filter,
                              .plan = &selection->plan};
}
