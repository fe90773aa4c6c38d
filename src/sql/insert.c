/* New files are durable before the one commit that adds them and removes the old rows, so a failure
 * at any earlier point leaves the table as it was. */
#include "sql/insert.h"

#include <strings.h>

#include "column/cast.h"
#include "expr/function.h"
#include "ops/sync/replica.h"
#include "table/write.h"

typedef struct job {
    ice_execution *run;
    const ice_insertion *insertion;
    const ice_type *schema; /* the table's */
    const ice_expr *const *picks;
    ice_replica *replica;
    ice_files added;
} job;

/* Spark's ANSI store assignment. It sees uuid and time as text, so text may go into those. */
static bool is_assignable(const ice_type *from, const ice_type *to, bool by_name)
{
    if (from->kind == ICE_TYPE_UNKNOWN)
        return true;
    if (ice_cast_classify(from, to) == ICE_CAST_NEVER)
        return false;
    if (ice_type_is_nested(from) || ice_type_is_nested(to)) {
        bool fits = from->kind == to->kind && from->field_count == to->field_count;
        for (size_t i = 0; fits && i < to->field_count; i++)
            fits = is_assignable(from->fields[i].type, to->fields[i].type, by_name) &&
                   (!by_name || strcasecmp(from->fields[i].name, to->fields[i].name) == 0);
        return fits;
    }
    if (from->kind == to->kind || to->kind == ICE_TYPE_STRING)
        return true;
    if (from->kind == ICE_TYPE_STRING)
        return to->kind == ICE_TYPE_UUID || to->kind == ICE_TYPE_TIME;
    return (ice_type_is_number(from) && ice_type_is_number(to)) ||
           (ice_type_is_dated(from) && ice_type_is_dated(to)) ||
           (ice_type_is_bytes(from) && ice_type_is_bytes(to));
}

static ice_status pick_columns(job *self, ice_error *err)
{
    const ice_bound_query *query = self->insertion->query;
    size_t width = self->schema->field_count;
    const ice_expr **picks = ICE_ARENA_NEW(&self->run->arena, const ice_expr *, width);

    ICE_CHECK_ALLOC(self->picks = picks);
    for (size_t i = 0; i < width; i++) {
        const ice_field *column = &self->schema->fields[i];
        if (self->insertion->picks)
            picks[i] = self->insertion->picks[i];
        else
            ICE_CHECK(ice_sql_column_at(&picks[i], &self->run->arena, i,
                                        query->outputs.items[i]->type, err));
        if (!is_assignable(picks[i]->type, column->type, self->insertion->nested_by_name))
            return ice_error_set(
                err, ICE_INVALID, "column %s of %s is %s, and can't safely take %s; add a CAST",
                ICE_SHOWN(column->name), self->insertion->table->name,
                ice_type_name(column->type).text, ice_type_name(picks[i]->type).text);
    }
    return ICE_OK;
}

/* Whether the query only filters a table and picks whole columns, and if so, which. */
static bool find_source_columns(const ice_field **out, const job *self)
{
    const ice_bound_query *query = self->insertion->query;

    if (!ice_relation_is_table(&query->relation) || query->is_grouped || query->order.count ||
        query->query->limit != ICE_NONE || query->query->offset)
        return false;
    for (size_t i = 0; i < self->schema->field_count; i++) {
        if (self->picks[i]->kind != ICE_EXPR_COLUMN)
            return false;
        const ice_expr *output = query->outputs.items[self->picks[i]->field_id - 1];
        if (output->kind != ICE_EXPR_COLUMN || output->path_length != 1)
            return false;
        out[i] = ice_type_find_id(query->relation.binder.schema, output->field_id);
    }
    return true;
}

static ice_status replicate(job *self, const ice_field *const *columns, ice_error *err)
{
    const ice_relation *relation = &self->insertion->query->relation;
    const ice_selection *source = relation->selection;
    ice_replica_options *options = ICE_ARENA_NEW(&self->run->arena, ice_replica_options, 1);

    ICE_CHECK_ALLOC(options);
    *options = (ice_replica_options){.source = source->table,
                                     .snapshot = source->snapshot,
                                     .schema = source->table->meta->schemas,
                                     .filter = relation->filter,
                                     .target = self->insertion->table,
                                     .columns = columns,
                                     .zone = relation->binder.env.zone,
                                     .zone_is_set = true,
                                     /* Spark would decode them, and so notice damage. */
                                     .check_pages = true};
    while (options->schema->root != relation->binder.schema)
        options->schema++;
    ICE_CHECK(ice_replica_plan(&self->replica, options, NULL, err));
    return ice_replica_write(&self->added, self->replica, err);
}

static ice_status cast_batch(ice_batch *out, const ice_batch *rows, const job *self, ice_error *err)
{
    const ice_cast_options options = {.zone = self->run->binder.env.zone};

    for (size_t i = 0; i < self->schema->field_count; i++) {
        ice_status rc = ice_column_cast(&out->children[i], &rows->children[i], &options, err);
        if (rc != ICE_OK) {
            ice_error_prefix(err, "column %s", ICE_SHOWN(self->schema->fields[i].name));
            return rc;
        }
    }
    out->length = rows->length;
    return ICE_OK;
}

static ice_status write_rows(job *self, ice_error *err)
{
    ice_execution *run = self->run;
    const ice_table *table = self->insertion->table;
    const ice_write_options options = {table->storage, table->meta, .table = table};
    size_t width = self->schema->field_count, count = 0;
    const char **names = ICE_ARENA_NEW(&run->arena, const char *, width);
    ice_batch rows = {0}, cast = {0};
    ice_row_writer *writer = NULL;
    ice_data_file *files = NULL;
    ice_status rc;

    ICE_TRY_ALLOC(names);
    for (size_t i = 0; i < width; i++)
        names[i] = self->schema->fields[i].name;
    ICE_TRY(ice_query_open(run, self->insertion->query, err));
    ICE_TRY(ice_terms_source(&run->rows, &(ice_terms){self->picks, names, width}, run->rows, err));
    ICE_TRY(ice_row_writer_new(&writer, &options, err));
    ICE_TRY(ice_column_init(&rows, run->rows->schema, err));
    ICE_TRY(ice_column_init(&cast, self->schema, err));
    ICE_TRY(ice_source_next(&rows, run->rows, err));
    while (rows.length) {
        ICE_TRY(ice_runtime_check(table->runtime, err));
        ICE_TRY(cast_batch(&cast, &rows, self, err));
        ICE_TRY(ice_row_writer_add(writer, &cast, err));
        ICE_TRY(ice_source_next(&rows, run->rows, err));
    }
    ICE_TRY(ice_row_writer_finish(&files, &count, &run->arena, writer, err));
    for (size_t i = 0; i < count; i++)
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&self->added, &files[i]));
done:
    if (rc != ICE_OK)
        ice_row_writer_abort(writer);
    ice_row_writer_free(writer);
    ice_column_clear(&rows);
    ice_column_clear(&cast);
    return rc;
}

static ice_status write_files(job *self, ice_error *err)
{
    const ice_field **columns =
        ICE_ARENA_NEW(&self->run->arena, const ice_field *, self->schema->field_count);

    ICE_CHECK_ALLOC(columns);
    ice_status rc =
        find_source_columns(columns, self) ? replicate(self, columns, err) : write_rows(self, err);
    ice_source_free(self->run->rows);
    self->run->rows = NULL;
    return rc;
}

static ice_status spare_other_partitions(ice_overwrite *overwrite, const ice_files *added,
                                         ice_error *err)
{
    bool replaces_all = added->count && ice_spec_is_unpartitioned(overwrite->table->meta->spec);
    ice_map written = {0};
    ice_buf key = {0};
    ice_status rc = ICE_OK;

    for (size_t i = 0; i < added->count; i++) {
        key.len = 0;
        ice_partition_key(&key, added->items[i]->spec, added->items[i]->partition);
        ICE_TRY_ALLOC(!key.failed && ice_map_put(&written, ice_buf_slice(&key), NULL));
    }
    for (size_t i = 0; i < overwrite->files.count && !replaces_all; i++) {
        const ice_data_file *file = overwrite->files.items[i].task->file;
        key.len = 0;
        ice_partition_key(&key, file->spec, file->partition);
        ICE_TRY(ice_buf_check(&key, err));
        overwrite->files.items[i].keep = !ice_map_find(&written, ice_buf_slice(&key));
    }
done:
    ice_buf_clear(&key);
    ice_map_clear(&written);
    return rc;
}

ice_status ice_sql_insert(ice_execution *run, const ice_insertion *insertion, ice_error *err)
{
    ice_table *table = insertion->table;
    job self = {run, insertion, .schema = table->meta->schema->root};
    ice_snapshot_edit edit = {.operation_id = run->sql->operation_id};
    ice_snapshot_result result = {0};
    ice_overwrite overwrite = {0};
    ice_status rc = ICE_OK;

    if (insertion->query)
        ICE_TRY(pick_columns(&self, err));
    if (insertion->removes)
        ICE_TRY(ice_overwrite_plan(&overwrite, table, insertion->removed, err));
    if (insertion->query)
        ICE_TRY(write_files(&self, err));
    if (insertion->only_new_partitions)
        ICE_TRY(spare_other_partitions(&overwrite, &self.added, err));
    edit.added = self.added;
    rc = insertion->removes ? ice_overwrite_commit(&result, &overwrite, &edit, err)
                            : ice_table_commit_snapshot(&result, table, &edit, err);
done:
    if (rc == ICE_OK ? result.already_applied : rc != ICE_UNKNOWN_OUTCOME)
        ice_table_discard_files(table, &self.added);
    ICE_VEC_CLEAR(&self.added);
    ice_replica_free(self.replica);
    ice_overwrite_clear(&overwrite);
    return rc;
}
