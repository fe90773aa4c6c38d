/* Writing a replica's files. Each is new: a fresh name, and an entry with the target's spec and
 * field ids that inherits its sequence numbers and row ids from the commit. */
#include <inttypes.h>

#include "base/random.h"
#include "base/uri.h"
#include "ops/sync/work.h"
#include "table/location.h"
#include "table/ownership.h"
#include "table/write.h"

typedef struct writing {
    ice_replica *replica;
    ice_storage *storage; /* a batching view of the target's */
    ICE_VEC(ice_work *) moves;
    ICE_VEC(const ice_work *) rewrites;
    int rewrites_at_once;
    bool checks_copies; /* for their pages, instead of the sources */
} writing;

static const char *name_prefix(ice_arena *arena, const ice_work *work)
{
    ice_buf name = {0};
    ice_buf_hex(&name, &work->origin, sizeof work->origin);
    ice_buf_printf(&name, "-%016" PRIx64, (uint64_t)ice_random_id());
    const char *text = ice_arena_text(arena, &name);
    ice_buf_clear(&name);
    return text;
}

static ice_data_file *note_file(ice_replica *replica, const ice_data_file *file)
{
    pthread_mutex_lock(&replica->lock);
    ice_data_file *kept = ice_data_file_copy(&replica->arena, file, true);
    if (kept && !ICE_VEC_PUSH(replica->added, kept))
        kept = NULL;
    pthread_mutex_unlock(&replica->lock);
    return kept;
}

static bool describe_moved(ice_data_file *out, ice_arena *arena, const ice_data_file *file,
                           const ice_parquet_file *parquet, const ice_routing *routing)
{
    int64_t *offsets = ICE_ARENA_NEW(arena, int64_t, parquet->group_count);
    out->metrics = ICE_ARENA_NEW(arena, ice_column_metrics, routing->labels.count);
    if (!offsets || !out->metrics)
        return false;
    out->record_count = parquet->row_count;
    out->split_offsets = offsets;
    for (size_t i = 0; i < parquet->group_count; i++) {
        offsets[out->split_count] = parquet->groups[i].offset;
        out->split_count += parquet->groups[i].row_count > 0;
    }
    for (size_t i = 0; i < routing->labels.count; i++) {
        const ice_column_metrics *metrics =
            ice_data_file_metrics(file, routing->labels.items[i].from_id);
        if (metrics) {
            out->metrics[out->metric_count] = *metrics;
            out->metrics[out->metric_count++].id = routing->labels.items[i].to_id;
        }
    }
    return true;
}

/* Reading a store costs more the higher this is. */
static int distance(const char *uri)
{
    return ice_uri_below(uri, "file:///") ? 0 : ice_uri_is_s3(uri) ? 2 : 1;
}

/* A copy has its source's pages, byte for byte. */
static ice_status check_copy(const writing *w, const char *uri, const ice_transfer_source *source,
                             ice_error *err)
{
    ice_status rc;
    ice_runtime *runtime = ice_storage_runtime(w->storage);
    const ice_file_facts facts = {ICE_FORMAT_PARQUET, ICE_NONE, source->parquet->row_count, NULL};
    ice_transfer_source copy = {0};

    ICE_TRY(ice_transfer_open(&copy, w->storage, uri, &facts, err));
    ICE_TRY(ice_parquet_check_pages(copy.parquet, runtime, ice_runtime_cpus(runtime), err));
done:
    if (rc == ICE_CORRUPT)
        ice_error_prefix(err, "%s is damaged, as its copy shows", ice_input_uri(source->input));
    ice_transfer_close(&copy);
    return rc;
}

static ice_status move_file(const writing *w, const ice_work *work,
                            const ice_transfer_source *source, ice_error *err)
{
    ice_status rc;
    ice_replica *replica = w->replica;
    const ice_table *target = replica->options.target;
    const ice_data_file *file = work->tasks.items[0].file;
    ice_arena arena = {0};
    ice_routing routing = {0};
    ice_data_file moved = ice_data_file_blank();
    ice_value *partition = ICE_ARENA_NEW(&arena, ice_value, target->meta->spec->field_count);
    const char *name = name_prefix(&arena, work), *uri;

    moved.spec = target->meta->spec;
    moved.partition = partition;
    moved.file_size = ice_input_size(source->input);
    ICE_TRY_ALLOC(partition && name && (name = ice_arena_printf(&arena, "%s.parquet", name)));
    ICE_TRY(ice_route_file(&routing, &replica->pairing, moved.spec, file, source->parquet, err));
    if (routing.route != work->route ||
        !ice_place_file(partition, moved.spec, &replica->pairing, file))
        ICE_FAIL(ICE_CORRUPT, "%s has changed since the plan was made", file->path);
    ICE_TRY_ALLOC(
        describe_moved(&moved, &arena, file, source->parquet, &routing) &&
        (moved.path = ice_data_file_location(&arena, target->meta, moved.spec, partition, name)) &&
        (uri = ice_table_resolve(&arena, target, moved.path)));
    ICE_TRY(ice_table_check_owns(target, uri, err));

    /* Noted first, so that whatever happens it can be discarded. */
    ice_data_file *noted = note_file(replica, &moved);
    ICE_TRY_ALLOC(noted);
    rc = work->route == ICE_ROUTE_COPY
             ? ice_transfer_copy(w->storage, uri, ICE_WRITE_FRESH, source, err)
             : ice_transfer_relabel(&noted->file_size, w->storage, uri, source,
                                    routing.labels.items, routing.labels.count, err);
    if (rc == ICE_OK && w->checks_copies)
        rc = check_copy(w, uri, source, err);
    ice_progress_add(target->runtime, 1, 0);
done:
    ice_routing_clear(&routing);
    ice_arena_clear(&arena);
    return rc;
}

typedef struct open_move {
    const writing *w;
    const ice_work *work;
    ice_transfer_source source;
} open_move;

static ice_status move_or_check(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    open_move *move = context;
    ice_runtime *runtime = move->w->replica->options.source->runtime;
    int width = (int)((size_t)ice_runtime_cpus(runtime) / move->w->moves.count) + 1;

    return index == 0 ? move_file(move->w, move->work, &move->source, err)
                      : ice_parquet_check_pages(move->source.parquet, runtime,
                                                ICE_MIN(width, ice_runtime_cpus(runtime)), err);
}

/* Pages are checked while the copy waits for the disk; nothing is committed until both are done. */
static ice_status run_move(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    const writing *w = context;
    const ice_replica_options *options = &w->replica->options;
    open_move move = {w, w->moves.items[index], ice_work_take_kept(w->moves.items[index])};
    bool checks_source = options->check_pages && !w->checks_copies;
    ice_status rc = ICE_OK;

    if (!move.source.input)
        rc = ice_replica_open(&move.source, w->replica, move.work->tasks.items[0].file, err);
    if (rc == ICE_OK)
        rc = ice_parallel_for(options->source->runtime, 1 + checks_source, 2, move_or_check, &move,
                              err);
    ice_transfer_close(&move.source);
    return rc;
}

static ice_status run_rewrite(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    ice_status rc;
    const writing *w = context;
    ice_replica *replica = w->replica;
    const ice_work *work = w->rewrites.items[index];
    const ice_table *target = replica->options.target;
    ice_arena arena = {0};
    ice_row_writer *writer = NULL;
    ice_data_file *files;
    size_t count;
    int64_t rows = 0, bytes = 0;
    ice_write_options to = {.storage = w->storage,
                            .meta = target->meta,
                            .table = target,
                            .name_prefix = name_prefix(&arena, work),
                            .memory = ice_budget_total(target->runtime) / 2 /
                                      (size_t)w->rewrites_at_once};
    ice_row_feed from = {
        &replica->options,          &replica->pairing,
        work->tasks.items,          work->tasks.count,
        target->meta->schema->root, ice_runtime_cpus(target->runtime) / w->rewrites_at_once};

    ICE_TRY_ALLOC(to.name_prefix);
    ICE_TRY(ice_row_writer_new(&writer, &to, err));
    ICE_TRY(ice_row_feed_run(&from, ice_row_writer_visit, writer, err));
    ICE_TRY(ice_row_writer_finish(&files, &count, &arena, writer, err));
    for (size_t i = 0; i < count; i++) {
        rows += files[i].record_count;
        ICE_TRY_ALLOC(note_file(replica, &files[i]));
    }
    if (rows != work->rows)
        ICE_FAIL(ICE_CORRUPT,
                 "%s and the files beside it gave %" PRId64 " rows where the plan counted %" PRId64,
                 work->tasks.items[0].file->path, rows, work->rows);
    for (size_t i = 0; i < work->tasks.count; i++)
        bytes += work->tasks.items[i].file->file_size;
    ice_progress_add(target->runtime, (int64_t)work->tasks.count, 0);
    rc = ice_runtime_transferred(target->runtime, bytes, err);
done:
    if (rc != ICE_OK)
        ice_row_writer_abort(writer);
    ice_row_writer_free(writer);
    ice_arena_clear(&arena);
    return rc;
}

ice_status ice_replica_write(ice_files *added, ice_replica *replica, ice_error *err)
{
    ice_status rc;
    ice_runtime *runtime = replica->options.target->runtime;
    writing w = {.replica = replica};
    ice_replica_totals totals = ice_replica_count(replica);
    int cpus = ice_runtime_cpus(runtime);

    replica->added = added;
    w.checks_copies =
        replica->options.check_pages && distance(replica->options.target->meta->location) <
                                            distance(replica->options.source->meta->location);
    ice_progress_begin(runtime, "copying",
                       totals.files[ICE_ROUTE_COPY] + totals.files[ICE_ROUTE_RELABEL] +
                           totals.files[ICE_ROUTE_REWRITE],
                       totals.bytes);
    ICE_TRY(ice_storage_batch(&w.storage, replica->options.target->storage, err));
    for (size_t i = 0; i < replica->work.count; i++) {
        ice_work *work = &replica->work.items[i];
        if (work->route == ICE_ROUTE_REWRITE)
            ICE_TRY_ALLOC(ICE_VEC_PUSH(&w.rewrites, work));
        else if (work->route != ICE_ROUTE_SKIP)
            ICE_TRY_ALLOC(ICE_VEC_PUSH(&w.moves, work));
    }
    /* Few groups share the processors by row group instead. */
    w.rewrites_at_once = w.rewrites.count >= (size_t)cpus * 4 ? cpus : 1;
    int moves_at_once =
        replica->options.check_pages /* which takes buffers */
            ? ice_runtime_jobs(runtime)
            : ice_runtime_jobs_between(runtime, replica->options.source->meta->location,
                                       replica->options.target->meta->location);
    ICE_TRY(ice_parallel_for(runtime, w.moves.count, moves_at_once, run_move, &w, err));
    ICE_TRY(ice_parallel_for(runtime, w.rewrites.count, w.rewrites_at_once, run_rewrite, &w, err));
    ICE_TRY(ice_storage_settle(w.storage, err));
done:
    ice_storage_free(w.storage);
    ice_progress_end(runtime);
    ICE_VEC_CLEAR(&w.moves);
    ICE_VEC_CLEAR(&w.rewrites);
    return rc;
}
