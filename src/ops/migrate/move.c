/* Moves a migration's files bottom-up, so that each size recorded in a manifest or list is the
 * measured one. */
#include "base/uri.h"
#include "ops/migrate/confinement.h"
#include "ops/migrate/migration.h"
#include "table/by_size.h"

typedef struct stage {
    ice_migration *m;
    ICE_VEC(ice_migrated_file *) files;
} stage;

static ice_file_facts facts_of(const ice_reached *file)
{
    ice_file_facts facts = {file->format, file->size, file->record_count, NULL};
    if (file->kind == ICE_KIND_STATISTICS) {
        /* Partition statistics come in any format, so only names tell. */
        bool is_puffin =
            ice_ends_with(file->path, ".stats") || ice_ends_with(file->path, ".puffin");
        facts.format = is_puffin                               ? ICE_FORMAT_PUFFIN
                       : ice_ends_with(file->path, ".parquet") ? ICE_FORMAT_PARQUET
                                                               : ICE_FORMAT_AVRO;
    }
    return facts;
}

ice_status ice_migration_open_file(ice_transfer_source *out, ice_storage *storage, const char *uri,
                                   const ice_reached *file, ice_error *err)
{
    ice_file_facts facts = facts_of(file);

    ICE_CHECK(ice_transfer_open(out, storage, uri, &facts, err));
    return facts.format == ICE_FORMAT_AVRO || facts.format == ICE_FORMAT_ORC
               ? ice_check_is_table_file(out->input, err)
               : ICE_OK;
}

static ice_status move_content(ice_migrated_file *file, ice_migration *m, ice_error *err)
{
    ice_status rc;
    ice_arena arena = {0};
    ice_transfer_source source = {0};
    bool names_files = file->source->kind == ICE_KIND_POSITION_DELETES;
    const char *uri = ice_table_resolve(&arena, m->source, file->source->path), *target;

    ICE_TRY_ALLOC(uri);
    ICE_TRY(ice_migration_target(&target, &arena, m, file, err));
    rc = ice_migration_open_file(&source, m->source->storage, uri, file->source, err);
    /* A backup's other folders are wherever the user has put them, which --map tells. */
    if (rc == ICE_NO_FILE && m->source->found_at && file->presence == ICE_UNCLAIMED &&
        !names_files && !ice_uri_below(target, m->paths.location)) {
        rc = ice_migration_open_file(&source, m->storage, target, file->source, err);
        file->kept = true;
    }
    ICE_TRY(rc);
    file->size = ice_input_size(source.input);
    if (names_files) {
        rc = ice_migration_write_deletes(file, m, &source, err);
        goto done;
    }
    if (file->presence == ICE_UNCLAIMED && !file->kept)
        ICE_TRY(ice_transfer_matches(&file->kept, m->storage, target, &source, err));
    if (file->kept) {
        ice_progress_add(m->source->runtime, 0, file->size);
        goto done;
    }
    ice_write_mode mode;
    ICE_TRY(ice_migration_mode(&mode, m, file, target, err));
    ICE_TRY(ice_transfer_copy(m->storage, target, mode, &source, err));
done:
    ice_transfer_close(&source);
    ice_arena_clear(&arena);
    return rc;
}

static ice_status move_file(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    const stage *s = context;
    ice_migrated_file *file = s->files.items[index];
    switch (file->source->kind) {
    case ICE_KIND_MANIFEST:
        ICE_CHECK(ice_migration_write_manifest(file, s->m, err));
        break;
    case ICE_KIND_MANIFEST_LIST:
        ICE_CHECK(ice_migration_write_list(file, s->m, err));
        break;
    case ICE_KIND_METADATA:
        ICE_CHECK(ice_migration_write_logged(file, s->m, err));
        break;
    default:
        ICE_CHECK(move_content(file, s->m, err));
    }
    file->is_moved = true;
    ice_progress_add(s->m->source->runtime, 1, 0);
    return ICE_OK;
}

/* A large file that started last would finish alone. */
static int largest_first(const void *a, const void *b)
{
    int64_t x = (*(ice_migrated_file *const *)a)->size, y = (*(ice_migrated_file *const *)b)->size;
    return (x < y) - (x > y);
}

/* The stored manifest, and the new one in a buffer that grows by doubling. */
static int64_t rewriting_memory(void *context, size_t index)
{
    int64_t size = ((const stage *)context)->files.items[index]->size;
    return 3 * ICE_MIN(ICE_MAX(size, 0), (int64_t)ICE_MANIFEST_MAX_BYTES);
}

static ice_status run_stage(ice_migration *m, const char *phase, unsigned kinds, int width,
                            ice_error *err)
{
    ice_status rc;
    ice_runtime *runtime = m->source->runtime;
    stage s = {.m = m};
    int64_t bytes = 0;

    for (size_t i = 0; i < m->file_count; i++) {
        ice_migrated_file *file = &m->files[i];
        if (!(kinds & 1U << file->source->kind) || !ice_migration_is_due(file))
            continue;
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&s.files, file));
        bytes += kinds & 1U << ICE_KIND_DATA ? ICE_MAX(file->size, 0) : 0;
    }
    ICE_VEC_SORT(&s.files, largest_first);
    ice_progress_begin(runtime, phase, (int64_t)s.files.count, bytes);
    if (kinds == 1U << ICE_KIND_MANIFEST)
        rc = ice_parallel_by_size(runtime, s.files.count, width, rewriting_memory, move_file, &s,
                                  err);
    else
        rc = ice_parallel_for(runtime, s.files.count, width, move_file, &s, err);
    ice_progress_end(runtime);
done:
    ICE_VEC_CLEAR(&s.files);
    return rc;
}

static ice_status run_stages(ice_migration *m, ice_error *err)
{
    ice_runtime *runtime = m->source->runtime;
    int jobs = ice_runtime_jobs(runtime);
    int copies = ice_runtime_jobs_between(runtime, m->source->meta->location, m->paths.location);
    /* Parsed JSON takes kilobytes for each snapshot, and each logged file has about as many. */
    size_t parsed = (m->source->meta->snapshot_count + 16) * 8192;
    size_t fitting = ice_budget_total(runtime) / 2 / parsed;
    size_t useful = (size_t)ice_table_read_width(m->source) + 1;
    unsigned plain = m->staging ? 0
                                : 1U << ICE_KIND_DATA | 1U << ICE_KIND_EQUALITY_DELETES |
                                      1U << ICE_KIND_STATISTICS;

    ICE_CHECK(run_stage(m, "copying", plain, copies, err));
    ICE_CHECK(run_stage(m, "writing delete files", 1U << ICE_KIND_POSITION_DELETES, jobs, err));
    ICE_CHECK(run_stage(m, "writing manifests", 1U << ICE_KIND_MANIFEST, jobs, err));
    ICE_CHECK(run_stage(m, "writing manifest lists", 1U << ICE_KIND_MANIFEST_LIST, copies, err));
    return run_stage(m, "writing the metadata log", 1U << ICE_KIND_METADATA,
                     (int)ICE_MIN(ICE_MIN(fitting + 1, useful), (size_t)jobs), err);
}

ice_status ice_migration_move_files(ice_migration *m, ice_error *err)
{
    ice_storage *storage = m->storage, *batch;

    ICE_CHECK(ice_storage_batch(&batch, storage, err));
    m->storage = batch;
    ice_status rc = run_stages(m, err);
    m->storage = storage;
    /* After a failure too, so that the next run finds what was done. */
    ice_status settled = ice_storage_settle(batch, rc == ICE_OK ? err : NULL);
    ice_storage_free(batch);
    for (size_t i = 0; settled != ICE_OK && i < m->file_count; i++)
        m->files[i].is_moved = false;
    return rc == ICE_OK ? settled : rc;
}
