#include "ops/sync/guard.h"

#include "column/partition_path.h"
#include "expr/predicate.h"
#include "table/read_file.h"

enum {
    SHOWN_PARTITIONS = 10
};

/* A census of some of the target's own files. */
static ice_status count_own(ice_census *out, int64_t *rows, const ice_guard *guard,
                            const ice_file_task *tasks, size_t count, ice_error *err)
{
    const ice_table *target = guard->sides->target;
    ice_replica_options self = {.source = target,
                                .schema = guard->overwrite->schema,
                                .filter = guard->overwrite->filter,
                                .target = target};
    ice_arena arena = {0};
    ice_pairing pairing;
    ice_row_feed feed = {&self, &pairing, tasks, count, NULL, ice_runtime_cpus(target->runtime)};
    ice_status rc = ice_pairing_make(&pairing, &arena, &self, err);
    if (rc == ICE_OK)
        rc = ice_census_take(out, rows, &feed, err);
    ice_arena_clear(&arena);
    return rc;
}

ice_status ice_guard_count_target(ice_census *out, int64_t *rows, const ice_guard *guard,
                                  ice_error *err)
{
    ice_status rc = ICE_OK;
    const ice_overwrite *overwrite = guard->overwrite;
    ICE_VEC(ice_file_task) tasks = {0};
    const ice_spec *spec = guard->sides->target->meta->spec;

    for (size_t i = 0; i < overwrite->files.count; i++) {
        const ice_overwrite_file *file = &overwrite->files.items[i];
        bool is_bound = file->task->all_match && file->task->delete_count;
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&tasks, *file->task));
        rows[i] = is_bound && !guard->distrusts_target ? ICE_NONE : file->matching_rows;
    }
    for (size_t first = 0, end; first < tasks.count; first = end) {
        /* One of an older spec may have to be read for its partitions. If it is damaged, it has no
         * rows to protect, and must not stand in a restore's way. */
        bool may_fail = guard->distrusts_target && tasks.items[first].file->spec->id != spec->id;
        for (end = first + 1;
             !may_fail && end < tasks.count &&
             (!guard->distrusts_target || tasks.items[end].file->spec->id == spec->id);)
            end++;
        rc = count_own(out, rows + first, guard, tasks.items + first, end - first, err);
        if (may_fail && (rc == ICE_CORRUPT || rc == ICE_NO_FILE || rc == ICE_UNSUPPORTED)) {
            rows[first] = overwrite->files.items[first].matching_rows;
            rc = ICE_OK;
        }
        ICE_TRY(rc);
    }
done:
    ICE_VEC_CLEAR(&tasks);
    return rc;
}

static int64_t rows_in(const ice_census *census, ice_slice key)
{
    const ice_partition_count *count = ice_map_get(&census->partitions, key);
    return count ? count->rows : 0;
}

static void put_partition(ice_buf *out, const ice_spec *spec, const ice_map_entry *entry)
{
    if (ice_spec_is_unpartitioned(spec))
        ice_buf_puts(out, "(all)");
    else
        ice_partition_path(out, spec, ((const ice_partition_count *)entry->value)->partition,
                           false);
}

static ice_status refuse_losses(const ice_guard *guard, const ice_census *before, bool emptied,
                                ice_error *err)
{
    const ice_table *target = guard->sides->target;
    ice_buf list = {0};
    size_t count = 0;

    for (size_t i = 0; i < before->partitions.entries.count; i++) {
        const ice_map_entry *entry = &before->partitions.entries.items[i];
        int64_t had = rows_in(before, entry->key);
        int64_t left = rows_in(ice_replica_census(guard->replica), entry->key);
        if (left >= had || (left == 0) != emptied || count++ >= SHOWN_PARTITIONS)
            continue;
        ice_buf_puts(&list, "\n  ");
        put_partition(&list, target->meta->spec, entry);
        ice_buf_printf(&list, ": %s in the target, %s in the source", ice_count_of(had, "row").text,
                       ice_count_of(left, NULL).text);
    }
    if (count)
        ice_error_format(err, ICE_TOO_FEW_ROWS,
                         "%s would %s %s of %s; if the source is right, add --allow-%s%s%s",
                         guard->sides->source->name, emptied ? "empty" : "shrink",
                         ice_count_of((int64_t)count, "partition").text, target->name,
                         emptied ? "empty" : "shrink", ice_buf_text(&list),
                         count > SHOWN_PARTITIONS ? "\n  ..." : "");
    ice_buf_clear(&list);
    return count ? ICE_TOO_FEW_ROWS : ICE_OK;
}

ice_status ice_guard_check_rows(const ice_guard *guard, const ice_census *before, ice_error *err)
{
    const ice_sync_options *options = guard->options;
    if (!options->allow_empty && ice_replica_count(guard->replica).rows == 0)
        return ice_error_set(
            err, ICE_TOO_FEW_ROWS,
            "%s has no rows%s%s; check the source and the predicate or, if that is "
            "right, add --allow-empty",
            guard->sides->source->name, options->where ? " where " : "",
            options->where ? options->where : "");
    if (!options->allow_empty)
        ICE_CHECK(refuse_losses(guard, before, true, err));
    if (!options->allow_shrink && !guard->distrusts_target)
        ICE_CHECK(refuse_losses(guard, before, false, err));
    return ICE_OK;
}

/* ICE_MATCH_SOME where the metrics don't tell. A column that is all one value holds only its
 * default, if it has one. */
static ice_match has_values(const ice_data_file *file, const ice_field *field)
{
    const ice_column_metrics *metrics = ice_data_file_metrics(file, field->id);
    if (!metrics || metrics->null_count == ICE_NONE || metrics->value_count == ICE_NONE)
        return ICE_MATCH_SOME;
    bool is_default = field->write_default && metrics->lower.data &&
                      ice_slice_equal(metrics->lower, metrics->upper);
    return is_default || metrics->null_count == metrics->value_count ? ICE_MATCH_NONE
                                                                     : ICE_MATCH_ALL;
}

typedef struct column_probe {
    const ice_guard *guard;
    const ice_data_file *file;
    ice_file_opener opener;
    ice_open_file open; /* only once the manifest can't tell */
    ice_arena arena;
} column_probe;

static ice_status probe_footer(bool *found, column_probe *probe, const ice_field *field,
                               ice_error *err)
{
    if (!probe->open.input) {
        ICE_CHECK(ice_file_check_readable(probe->file, err));
        ICE_CHECK(ice_file_open(&probe->open, &probe->opener, probe->file, err));
    }
    const ice_parquet_file *parquet = probe->open.parquet;
    for (size_t i = 0; ice_type_find_id(parquet->schema, field->id) && i < parquet->group_count;
         i++) {
        ice_data_file group;
        ice_arena_reset(&probe->arena);
        ICE_CHECK(ice_parquet_group_metrics(&group, &probe->arena, parquet, i, err));
        *found |= has_values(&group, field) != ICE_MATCH_NONE;
    }
    return ICE_OK;
}

static ice_status check_unfilled(column_probe *probe, const ice_field *field, const char *column,
                                 ice_error *err)
{
    for (size_t i = 0; i < field->type->field_count; i++)
        ICE_CHECK(check_unfilled(probe, &field->type->fields[i], column, err));
    ice_match known =
        ice_type_is_nested(field->type) ? ICE_MATCH_NONE : has_values(probe->file, field);
    bool found = known == ICE_MATCH_ALL;
    if (known == ICE_MATCH_SOME)
        ICE_CHECK(probe_footer(&found, probe, field, err));
    if (!found)
        return ICE_OK;
    return ice_error_set(err, ICE_REFUSED,
                         "%s may have values in its column %s, which %s lacks, and the replaced "
                         "rows would lose them; --evolve-schema accepts that",
                         probe->guard->sides->target->name, column,
                         probe->guard->sides->source->name);
}

static ice_status check_pair(column_probe *probe, const ice_pair *pair, ice_error *err)
{
    if (!pair->from)
        return check_unfilled(probe, pair->to, pair->to->name, err);
    for (size_t i = 0; pair->children && i < pair->to->type->field_count; i++)
        ICE_CHECK(check_pair(probe, &pair->children[i], err));
    return ICE_OK;
}

ice_status ice_guard_check_columns(const ice_guard *guard, ice_error *err)
{
    const ice_overwrite *overwrite = guard->overwrite;
    column_probe probe = {.guard = guard};
    ice_status rc = ice_file_opener_init(&probe.opener, guard->sides->target, NULL, err);

    for (size_t i = 0; rc == ICE_OK && !guard->options->evolve_schema && i < overwrite->files.count;
         i++) {
        if (overwrite->files.items[i].keep)
            continue;
        probe.file = overwrite->files.items[i].task->file;
        rc = check_pair(&probe, &ice_replica_pairing(guard->replica)->root, err);
        ice_file_close(&probe.open);
        probe.open = (ice_open_file){0};
        /* A damaged file has no values left to lose. */
        rc = rc == ICE_CORRUPT || rc == ICE_NO_FILE ? ICE_OK : rc;
    }
    ice_file_opener_clear(&probe.opener);
    ice_arena_clear(&probe.arena);
    return rc;
}

ice_status ice_guard_check_written(const ice_guard *guard, const ice_files *added, ice_error *err)
{
    ice_status rc = ICE_OK;
    const ice_expr *filter = guard->overwrite->filter;
    ice_census census = {0};

    for (size_t i = 0; ice_replica_pairing(guard->replica)->casts && i < added->count; i++) {
        ice_file_task task = {.file = added->items[i]};
        int64_t rows = ICE_NONE;
        if (ice_match_file(filter, task.file) == ICE_MATCH_ALL)
            continue;
        ICE_TRY(count_own(&census, &rows, guard, &task, 1, err));
        if (rows != task.file->record_count)
            ICE_FAIL(ICE_REFUSED,
                     "once converted to the types of %s, %s no longer match %s; write a predicate "
                     "that means the same in both tables",
                     guard->sides->target->name,
                     ice_count_of(task.file->record_count - rows, "row").text,
                     guard->options->where);
    }
done:
    ice_census_clear(&census);
    return rc;
}

static int compare_partitions(const void *a, const void *b, void *context)
{
    const ice_spec *spec = context;
    const ice_partition_count *x = ((const ice_map_entry *)a)->value,
                              *y = ((const ice_map_entry *)b)->value;
    int order = 0;
    for (size_t i = 0; !order && i < spec->field_count; i++)
        order = ice_value_compare(spec->fields[i].type, &x->partition[i], &y->partition[i]);
    return order;
}

ice_status ice_guard_report(ice_report *report, const ice_spec *spec, const ice_census *before,
                            const ice_census *after, ice_error *err)
{
    const ice_map *had = &before->partitions, *has = &after->partitions;
    ice_map_entry *all = calloc(had->entries.count + has->entries.count + 1, sizeof *all);
    size_t count = 0;
    ice_buf name = {0};

    ICE_CHECK_ALLOC(all);
    for (size_t i = 0; i < has->entries.count; i++)
        all[count++] = has->entries.items[i];
    for (size_t i = 0; i < had->entries.count; i++)
        if (!ice_map_find(has, had->entries.items[i].key))
            all[count++] = had->entries.items[i];
    qsort_r(all, count, sizeof *all, compare_partitions, (void *)spec);

    ice_report_list(report, "partitions", SHOWN_PARTITIONS);
    for (size_t i = 0; i < count; i++) {
        ice_report *row = ice_report_row(report, "partitions");
        name.len = 0;
        put_partition(&name, spec, &all[i]);
        ice_report_text(row, "partition", ice_buf_text(&name));
        ice_report_count(row, "rows_before", rows_in(before, all[i].key));
        ice_report_count(row, "rows_after", rows_in(after, all[i].key));
    }
    ice_status rc = ice_buf_check(&name, err);
    ice_buf_clear(&name);
    free(all);
    return rc;
}
