/* A cluster only carries bytes: each source is checked here before, and each copy after. What it
 * leaves undone stays due, for this process. */
#include "ops/copy/engine.h"
#include "ops/migrate/migration.h"

typedef struct delegation {
    ice_migration *m;
    ICE_VEC(ice_migrated_file *) files;
    ICE_VEC(ice_copy_item) items; /* one for each of `files` */
} delegation;

/* Gives the size of a file whose footer is whole and has the recorded number of rows. */
static ice_status check_file(int64_t *size, ice_storage *storage, const char *uri,
                             const ice_reached *file, ice_error *err)
{
    ice_transfer_source opened = {0};

    ice_status rc = ice_migration_open_file(&opened, storage, uri, file, err);
    if (rc == ICE_OK)
        *size = ice_input_size(opened.input);
    ice_transfer_close(&opened);
    return rc;
}

static ice_status check_source(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    const delegation *d = context;
    ice_copy_item *item = &d->items.items[index];

    ice_progress_add(d->m->source->runtime, 1, 0);
    return check_file(&item->size, d->m->source->storage, item->source,
                      d->files.items[index]->source, err);
}

static ice_status check_copy(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker;
    const delegation *d = context;
    const ice_copy_item *item = &d->items.items[index];
    ice_migrated_file *file = d->files.items[index];
    int64_t size = ICE_NONE;

    ice_progress_add(d->m->source->runtime, 1, 0);
    ice_status rc = check_file(&size, d->m->storage, item->target, file->source, err);
    if (rc != ICE_OK && rc != ICE_CORRUPT)
        return rc == ICE_NO_FILE ? ICE_OK : rc;
    file->size = item->size;
    file->is_moved = item->copied && size == item->size;
    file->presence = file->is_moved ? ICE_ABSENT : ICE_UNCLAIMED;
    return ICE_OK;
}

static ice_status check_each(delegation *d, const char *phase, ice_task_fn check, ice_error *err)
{
    ice_runtime *runtime = d->m->source->runtime;

    ice_progress_begin(runtime, phase, (int64_t)d->files.count, 0);
    ice_status rc =
        ice_parallel_for(runtime, d->files.count, ice_runtime_jobs(runtime), check, d, err);
    ice_progress_end(runtime);
    return rc;
}

ice_status ice_migration_delegate(ice_migration *m, ice_session *session,
                                  const ice_engine_options *engine, ice_error *err)
{
    ice_status rc = ICE_OK;
    delegation d = {.m = m};
    ice_arena arena = {0};

    for (size_t i = 0; i < m->file_count; i++) {
        ice_migrated_file *file = &m->files[i];
        const ice_reached *source = file->source;
        if (!ice_migration_is_due(file) || file->presence != ICE_ABSENT ||
            (source->kind != ICE_KIND_DATA && source->kind != ICE_KIND_EQUALITY_DELETES))
            continue;
        ice_copy_item item = {.source = ice_table_resolve(&arena, m->source, source->path)};
        ICE_TRY(ice_migration_target(&item.target, &arena, m, file, err));
        ICE_TRY_ALLOC(item.source && ICE_VEC_PUSH(&d.files, file) && ICE_VEC_PUSH(&d.items, item));
    }
    if (!d.files.count)
        goto done;
    ICE_TRY(check_each(&d, "checking the source's files", check_source, err));
    ICE_TRY(ice_engine_copy(session, engine, m->source->storage, m->storage, d.items.items,
                            d.items.count, err));
    ICE_TRY(check_each(&d, "checking the copies", check_copy, err));
done:
    ICE_VEC_CLEAR(&d.files);
    ICE_VEC_CLEAR(&d.items);
    ice_arena_clear(&arena);
    return rc;
}
