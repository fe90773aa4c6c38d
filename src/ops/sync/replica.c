/* Planning a replica: counts each source file's rows, and gives it a route. */
#include <stdatomic.h>
#include <xxhash.h>

#include "base/uri.h"
#include "ops/sync/work.h"
#include "table/location.h"
#include "table/read_file.h"

enum {
    KEPT_TAIL = 256 << 10,
    KEPT_OVERHEAD = 32 << 10,
    PARSED_FOOTER_FACTOR = 32,
};

typedef struct earlier_file {
    ice_overwrite_file *file;
    struct earlier_file *next;
    atomic_bool
        claimed; /* in the first of a list: a source that lists a file twice needs it twice */
} earlier_file;

typedef struct planner {
    ice_replica *replica;
    ice_map earlier; /* the target's files, by the origin in their names */
    size_t first;    /* of the work that the running loop covers */
    ice_arena arena;
} planner;

ice_status ice_replica_open(ice_transfer_source *out, const ice_replica *replica,
                            const ice_data_file *file, ice_error *err)
{
    ice_arena arena = {0};
    const ice_table *source = replica->options.source;
    const char *uri = ice_table_resolve(&arena, source, file->path);
    ice_file_facts facts = {file->format, file->file_size, file->record_count,
                            replica->name_mapping};
    ice_status rc =
        uri ? ice_transfer_open(out, source->storage, uri, &facts, err) : ice_error_no_memory(err);
    ice_arena_clear(&arena);
    return rc;
}

static ice_uint128 hash_file(const ice_data_file *file, uint64_t seed)
{
    const int64_t numbers[] = {file->record_count, file->file_size, file->content_offset,
                               (int64_t)seed};
    XXH128_hash_t hash =
        XXH3_128bits_withSeed(file->path, strlen(file->path), XXH3_64bits(numbers, sizeof numbers));
    return (ice_uint128)hash.high64 << 64 | hash.low64;
}

/* The filter is not part of it: files from the same origin whose rows all match, and are as many
 * as match in the source, hold just those rows. */
static ice_uint128 origin_of(const ice_replica *replica, const ice_file_task *task)
{
    const char *uuid = replica->options.source->meta->uuid;
    uint64_t seed = XXH3_64bits_withSeed(uuid, uuid ? strlen(uuid) : 0, replica->pairing.hash);
    ice_uint128 origin = hash_file(task->file, seed), sum = origin;
    for (size_t i = 0; i < task->delete_count; i++)
        sum += hash_file(task->deletes[i], (uint64_t)origin);
    return sum;
}

static ice_status index_earlier(planner *p, ice_overwrite *existing, ice_error *err)
{
    for (size_t i = 0; existing && i < existing->files.count; i++) {
        earlier_file *link = ICE_ARENA_NEW(&p->arena, earlier_file, 1);
        const char *name = ice_data_file_name(existing->files.items[i].task->file->path);
        if (strcspn(name, "-") != ICE_ORIGIN_DIGITS)
            continue;
        ice_map_entry *slot = ice_map_insert(
            &p->earlier, (ice_slice){(const uint8_t *)name, ICE_ORIGIN_DIGITS}, NULL);
        ICE_CHECK_ALLOC(link && slot);
        *link = (earlier_file){&existing->files.items[i], slot->value, false};
        slot->value = link;
    }
    return ICE_OK;
}

static ice_status try_to_skip(ice_work *work, const planner *p, ice_error *err)
{
    ice_status rc = ICE_OK;
    const ice_table *target = p->replica->options.target;
    ice_arena arena = {0};
    ice_buf name = {0};
    int64_t rows = 0;

    ice_buf_hex(&name, &work->origin, sizeof work->origin);
    earlier_file *files = ice_map_get(&p->earlier, ice_buf_slice(&name));
    for (const earlier_file *at = files; at; at = at->next) {
        const ice_data_file *file = at->file->task->file;
        const char *uri = ice_table_resolve(&arena, target, file->path);
        ice_file_info info;
        ICE_TRY_ALLOC(uri);
        if (at->file->task->delete_count || at->file->matching_rows != file->record_count)
            goto done;
        rc = ice_storage_stat(&info, target->storage, uri, err);
        if (rc != ICE_OK || info.size != file->file_size)
            goto done;
        rows += file->record_count;
    }
    if (!files || rows != work->rows || atomic_exchange(&files->claimed, true))
        goto done;
    work->route = ICE_ROUTE_SKIP;
    for (earlier_file *at = files; at; at = at->next)
        at->file->keep = true;
done:
    ice_buf_clear(&name);
    ice_arena_clear(&arena);
    return rc == ICE_NO_FILE ? ICE_OK : rc;
}

/* Plans of a namespace wait together, so the limit is on all of them. */
static atomic_size_t kept_bytes;

/* The tails that the store and the reader hold, and the parsed footer. */
static size_t cost_of_keeping(const ice_transfer_source *source)
{
    return (size_t)ICE_MIN(ice_input_size(source->input), KEPT_TAIL) + source->parquet->tail.len +
           source->parquet->footer.len * PARSED_FOOTER_FACTOR + KEPT_OVERHEAD;
}

/* Saves a request when the file is copied. Only on S3 is an open file pinned to one version. */
static void keep_open(ice_work *work, ice_transfer_source *source, const ice_runtime *runtime)
{
    if (work->route == ICE_ROUTE_REWRITE || !ice_uri_is_s3(ice_input_uri(source->input)))
        return;
    size_t cost = cost_of_keeping(source);
    if (atomic_fetch_add(&kept_bytes, cost) + cost > ice_budget_whole(runtime) / 4) {
        kept_bytes -= cost;
        return;
    }
    work->kept = *source;
    *source = (ice_transfer_source){0};
}

ice_transfer_source ice_work_take_kept(ice_work *work)
{
    ice_transfer_source source = work->kept;
    if (source.input)
        kept_bytes -= cost_of_keeping(&source);
    work->kept = (ice_transfer_source){0};
    return source;
}

static ice_status route_work(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    ice_status rc;
    const planner *p = context;
    const ice_replica *replica = p->replica;
    ice_work *work = &replica->work.items[p->first + index];
    const ice_data_file *file = work->tasks.items[0].file;
    ice_transfer_source source = {0};
    ice_routing routing = {0};

    ICE_TRY(try_to_skip(work, p, err));
    if (work->route != ICE_ROUTE_COPY)
        goto done;
    ICE_TRY(ice_replica_open(&source, replica, file, err));
    ICE_TRY(ice_route_file(&routing, &replica->pairing, replica->options.target->meta->spec, file,
                           source.parquet, err));
    work->route = routing.route;
    work->has_stale_size = ice_input_size(source.input) != file->file_size;
    keep_open(work, &source, replica->options.source->runtime);
done:
    ice_routing_clear(&routing);
    ice_transfer_close(&source);
    return rc;
}

static ice_status route_from(planner *p, size_t first, ice_error *err)
{
    const ice_table *source = p->replica->options.source, *target = p->replica->options.target;
    int width = ICE_MAX(ice_table_read_width(source), ice_table_read_width(target));
    int far =
        ice_runtime_jobs_between(source->runtime, source->meta->location, target->meta->location);

    p->first = first;
    return ice_parallel_for(source->runtime, p->replica->work.count - first,
                            far > ice_runtime_jobs(source->runtime) ? far : width, route_work, p,
                            err);
}

static bool add_task(ice_work *work, const ice_replica *replica, const ice_file_task *task,
                     int64_t rows)
{
    work->rows += rows;
    work->origin += origin_of(replica, task);
    return ICE_VEC_PUSH(&work->tasks, *task);
}

/* Gives work of its own to each file whose rows all go to one partition, and clears its count. */
static ice_status plan_whole_files(planner *p, int64_t *rows, ice_error *err)
{
    ice_replica *replica = p->replica;
    const ice_spec *spec = replica->options.target->meta->spec;
    ice_value *partition = ICE_ARENA_NEW(&p->arena, ice_value, spec->field_count);
    size_t *positions = ICE_ARENA_NEW(&p->arena, size_t, replica->scan.tasks.count), kept = 0;
    ICE_CHECK_ALLOC(partition && positions);

    for (size_t i = 0; i < replica->scan.tasks.count; i++) {
        const ice_file_task *task = &replica->scan.tasks.items[i];
        if (rows[i])
            ICE_CHECK(ice_file_check_readable(task->file, err));
        if (!rows[i] || rows[i] != task->file->record_count ||
            !ice_place_file(partition, spec, &replica->pairing, task->file))
            continue;
        positions[replica->work.count] = i;
        ICE_CHECK_ALLOC(
            ICE_VEC_PUSH(&replica->work, (ice_work){.route = ICE_ROUTE_COPY}) &&
            add_task(&replica->work.items[replica->work.count - 1], replica, task, rows[i]));
    }
    ICE_CHECK(route_from(p, 0, err));

    for (size_t i = 0; i < replica->work.count; i++) {
        ice_work *work = &replica->work.items[i];
        if (work->route == ICE_ROUTE_REWRITE) {
            ICE_VEC_CLEAR(&work->tasks);
            continue;
        }
        rows[positions[i]] = 0;
        replica->work.items[kept++] = *work;
    }
    replica->work.count = kept;
    return ICE_OK;
}

/* By source partition, so that a later run redoes only the partitions that changed. */
static ice_status plan_rewrites(planner *p, const int64_t *rows, ice_error *err)
{
    ice_status rc;
    ice_replica *replica = p->replica;
    size_t first = replica->work.count;
    ice_map groups = {0};
    ice_buf key = {0};

    for (size_t i = 0; i < replica->scan.tasks.count; i++) {
        const ice_file_task *task = &replica->scan.tasks.items[i];
        bool added;
        if (!rows[i])
            continue;
        key.len = 0;
        ice_partition_key(&key, task->file->spec, task->file->partition);
        const ice_map_entry *group =
            key.failed ? NULL : ice_map_insert(&groups, ice_buf_slice(&key), &added);
        ICE_TRY_ALLOC(group && (!added || ICE_VEC_PUSH(&replica->work,
                                                       (ice_work){.route = ICE_ROUTE_REWRITE})));
        ice_work *work = &replica->work.items[first + (size_t)(group - groups.entries.items)];
        ICE_TRY_ALLOC(add_task(work, replica, task, rows[i]));
    }
    rc = route_from(p, first, err);
done:
    ice_map_clear(&groups);
    ice_buf_clear(&key);
    return rc;
}

ice_status ice_replica_plan(ice_replica **out, const ice_replica_options *options,
                            ice_overwrite *existing, ice_error *err)
{
    ice_status rc;
    ice_replica *replica = malloc(sizeof *replica);
    planner p = {.replica = replica};
    ice_file_opener opener;

    *out = NULL;
    ICE_CHECK_ALLOC(replica);
    *replica = (ice_replica){.options = *options, .lock = PTHREAD_MUTEX_INITIALIZER};
    ICE_TRY(ice_file_opener_init(&opener, options->source, NULL, err));
    replica->name_mapping = opener.name_mapping;
    ICE_TRY(ice_pairing_make(&replica->pairing, &replica->arena, options, err));
    ICE_TRY(ice_table_plan(
        &replica->scan, options->source,
        &(ice_scan_options){options->snapshot, options->filter, .with_metrics = true}, err));

    ice_row_feed feed = {.options = &replica->options,
                         .pairing = &replica->pairing,
                         .tasks = replica->scan.tasks.items,
                         .task_count = replica->scan.tasks.count,
                         .width = ice_runtime_cpus(options->source->runtime)};
    int64_t *rows = ICE_ARENA_NEW(&p.arena, int64_t, feed.task_count);
    ICE_TRY_ALLOC(rows);
    for (size_t i = 0; i < feed.task_count; i++)
        rows[i] = ICE_NONE;
    ICE_TRY(ice_census_take(&replica->census, rows, &feed, err));
    ICE_TRY(index_earlier(&p, existing, err));
    ICE_TRY(plan_whole_files(&p, rows, err));
    ICE_TRY(plan_rewrites(&p, rows, err));
    *out = replica;
    replica = NULL;
done:
    ice_replica_free(replica);
    ice_map_clear(&p.earlier);
    ice_arena_clear(&p.arena);
    return rc;
}

ice_replica_totals ice_replica_count(const ice_replica *replica)
{
    ice_replica_totals totals = {0};
    for (size_t i = 0; i < replica->work.count; i++) {
        const ice_work *work = &replica->work.items[i];
        bool skipped = work->route == ICE_ROUTE_SKIP;
        totals.rows += work->rows;
        totals.skipped_rows += skipped ? work->rows : 0;
        totals.files[work->route] += (int64_t)work->tasks.count;
        totals.stale_sizes += work->has_stale_size;
        for (size_t t = 0; !skipped && t < work->tasks.count; t++)
            totals.bytes += work->tasks.items[t].file->file_size;
    }
    return totals;
}

const ice_census *ice_replica_census(const ice_replica *replica)
{
    return &replica->census;
}

const ice_pairing *ice_replica_pairing(const ice_replica *replica)
{
    return &replica->pairing;
}

void ice_replica_free(ice_replica *replica)
{
    if (!replica)
        return;
    for (size_t i = 0; i < replica->work.count; i++) {
        ice_transfer_source kept = ice_work_take_kept(&replica->work.items[i]);
        ice_transfer_close(&kept);
        ICE_VEC_CLEAR(&replica->work.items[i].tasks);
    }
    ICE_VEC_CLEAR(&replica->work);
    json_object_put(replica->name_mapping);
    ice_census_clear(&replica->census);
    ice_scan_plan_clear(&replica->scan);
    ice_arena_clear(&replica->arena);
    free(replica);
}
