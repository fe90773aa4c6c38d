#include "table/write.h"

#include <pthread.h>

#include "base/random.h"
#include "table/write_lanes.h"

#define DEFAULT_TARGET_SIZE ((int64_t)512 << 20)
#define SCATTERED_ROWS 32
#define FEW_ROWS 2048
#define MANY_COLUMNS 48
#define MAX_HELD_BYTES ((size_t)8 << 20)

/* One caller's working memory. */
typedef struct workspace {
    struct workspace *next_free;
    ice_splitter splitter;
    ice_parquet_crew crew;
    bool scattered; /* its last batch had only a few rows for each partition */
    ice_batch held; /* such batches, or short ones of many columns, joined to be split as one */
} workspace;

struct ice_row_writer {
    ice_write_options options;
    ice_runtime *runtime;
    const ice_type *schema;
    ice_parquet_format *format;
    ice_file_set *files;
    ice_lanes *lanes;
    bool finished;

    pthread_mutex_t lock; /* guards the rest */
    ice_error failure;
    workspace *free_spaces;
    ice_arena arena;
};

/* Adding rows. */

static ice_status check_required(const ice_type *type, const ice_column *column, ice_error *err)
{
    /* A null struct's fields are null, whatever they require. */
    size_t excused = type->kind == ICE_TYPE_STRUCT ? column->null_count : 0;

    for (size_t i = 0; i < type->field_count; i++) {
        const ice_field *field = &type->fields[i];
        if (field->required && column->children[i].null_count > excused)
            return ice_error_set(err, ICE_BAD_VALUE, "%s is required, but a row has NULL for it",
                                 field->name);
        ice_status rc = check_required(field->type, &column->children[i], err);
        if (rc != ICE_OK)
            ice_error_prefix(err, "%s", field->name);
        ICE_CHECK(rc);
    }
    return ICE_OK;
}

/* NULL when memory runs out. */
static workspace *take_space(ice_row_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    workspace *space = writer->free_spaces;
    if (space)
        writer->free_spaces = space->next_free;
    else
        space = ICE_ARENA_NEW(&writer->arena, workspace, 1);
    pthread_mutex_unlock(&writer->lock);
    if (space)
        space->crew.runtime = writer->runtime;
    return space;
}

/* Keeps the first failure of any thread, and returns it. */
static ice_status return_space(ice_row_writer *writer, workspace *space, ice_status rc,
                               const ice_error *cause, ice_error *err)
{
    pthread_mutex_lock(&writer->lock);
    if (space) {
        space->next_free = writer->free_spaces;
        writer->free_spaces = space;
    }
    if (rc != ICE_OK && writer->failure.status == ICE_OK) {
        ice_error_format(&writer->failure, rc, "%s", cause->message);
        ice_lanes_stop(writer->lanes);
    }
    rc = writer->failure.status;
    if (rc != ICE_OK && err)
        *err = writer->failure;
    pthread_mutex_unlock(&writer->lock);
    return rc;
}

static ice_status split_batch(ice_row_writer *writer, workspace *space, const ice_batch *batch,
                              ice_error *err)
{
    ICE_CHECK(ice_splitter_run(&space->splitter, writer->schema, writer->options.spec, batch, err));
    return ice_lanes_add(writer->lanes, &space->crew, batch, &space->splitter, err);
}

static ice_status split_held(ice_row_writer *writer, workspace *space, ice_error *err)
{
    if (!space->held.length)
        return ICE_OK;
    ICE_CHECK(split_batch(writer, space, &space->held, err));
    ice_column_reset(&space->held);
    return ICE_OK;
}

static ice_status add_batch(ice_row_writer *writer, workspace *space, const ice_batch *batch,
                            ice_error *err)
{
    size_t share = ICE_MIN(writer->options.memory / 8 / (size_t)ice_runtime_cpus(writer->runtime),
                           MAX_HELD_BYTES);

    ICE_CHECK_ALLOC(space);
    ICE_CHECK(ice_runtime_check(writer->runtime, err));
    ICE_CHECK(check_required(writer->schema, batch, err));
    /* Many columns' dictionaries do not fit the cache together, so each visit must be worth it. */
    bool short_and_wide = batch->length < FEW_ROWS && writer->schema->field_count >= MANY_COLUMNS &&
                          ice_column_bytes(batch) < share / 4;
    if (!space->scattered && !short_and_wide) {
        ICE_CHECK(split_held(writer, space, err));
        ICE_CHECK(split_batch(writer, space, batch, err));
    } else {
        if (!space->held.type)
            ICE_CHECK(ice_column_init(&space->held, writer->schema, err));
        ICE_CHECK(ice_column_append_range(&space->held, batch, 0, batch->length, err));
        ICE_CHECK(ice_column_flatten(&space->held, err));
        if (ice_column_bytes(&space->held) < share)
            return ICE_OK;
        ICE_CHECK(split_held(writer, space, err));
    }
    size_t groups = space->splitter.groups.count;
    space->scattered = groups > SCATTERED_ROWS && groups * SCATTERED_ROWS > batch->length;
    return ICE_OK;
}

ice_status ice_row_writer_add(ice_row_writer *writer, const ice_batch *batch, ice_error *err)
{
    ice_error cause;

    if (!batch->length)
        return ICE_OK;
    workspace *space = take_space(writer);
    return return_space(writer, space, add_batch(writer, space, batch, &cause), &cause, err);
}

ice_status ice_row_writer_visit(void *writer, ice_batch *batch, size_t task, int worker,
                                ice_error *err)
{
    (void)task, (void)worker;
    return ice_row_writer_add(writer, batch, err);
}

ice_status ice_row_writer_join(bool *joined, ice_row_writer *writer, const ice_parquet_file *file,
                               const ice_data_file *recorded, ice_error *err)
{
    const ice_write_options *options = &writer->options;
    ice_error cause;

    *joined = recorded->spec->id == options->spec->id && !options->order->field_count &&
              !options->lineage && ice_parquet_format_matches(writer->format, file);
    if (!*joined)
        return ICE_OK;
    return return_space(writer, NULL, ice_lanes_join(writer->lanes, file, recorded, &cause), &cause,
                        err);
}

ice_status ice_row_writer_finish(ice_data_file **files, size_t *count, ice_arena *arena,
                                 ice_row_writer *writer, ice_error *err)
{
    *files = NULL;
    *count = 0;
    ICE_CHECK(return_space(writer, NULL, ICE_OK, NULL, err));
    for (workspace *space = writer->free_spaces; space; space = space->next_free)
        ICE_CHECK(split_held(writer, space, err));
    ICE_CHECK(ice_lanes_finish(writer->lanes, err));
    ICE_CHECK(ice_file_set_finish(files, count, arena, writer->files, err));
    writer->finished = true;
    return ICE_OK;
}

/* Starting and ending. */

static const ice_type *with_lineage(ice_arena *arena, const ice_type *root)
{
    size_t count = root->field_count;
    ice_field *fields = ICE_ARENA_NEW(arena, ice_field, count + 2);

    if (!fields)
        return NULL;
    for (size_t i = 0; i < count; i++)
        fields[i] = root->fields[i];
    fields[count] =
        (ice_field){.id = ICE_FIELD_ROW_ID, .name = "_row_id", .type = ice_type_of(ICE_TYPE_LONG)};
    fields[count + 1] = (ice_field){.id = ICE_FIELD_LAST_UPDATED,
                                    .name = "_last_updated_sequence_number",
                                    .type = ice_type_of(ICE_TYPE_LONG)};
    return ice_type_nested(arena, ICE_TYPE_STRUCT, fields, count + 2);
}

static void fill_defaults(ice_write_options *options, ice_arena *arena)
{
    static const ice_sort_order unsorted = {0};
    const ice_metadata *meta = options->meta;

    options->name_prefix = ice_arena_strdup(arena, options->name_prefix ? options->name_prefix
                                                                        : ice_uuid_random().text);
    if (!options->spec)
        options->spec = meta->spec;
    if (!options->order)
        options->order = meta->sort_order ? meta->sort_order : &unsorted;
    if (options->target_file_size <= 0)
        options->target_file_size =
            ice_metadata_property_int(meta, "write.target-file-size-bytes", 0);
    if (options->target_file_size <= 0)
        options->target_file_size = DEFAULT_TARGET_SIZE;
    if (!options->memory)
        options->memory = ice_budget_total(ice_storage_runtime(options->storage)) / 2;
}

ice_status ice_row_writer_new(ice_row_writer **out, const ice_write_options *options,
                              ice_error *err)
{
    const ice_type *root = options->meta->schema->root;
    ice_row_writer *writer = malloc(sizeof(*writer));
    ice_status rc;

    *out = NULL;
    ICE_CHECK_ALLOC(writer);
    *writer = (ice_row_writer){.options = *options,
                               .runtime = ice_storage_runtime(options->storage),
                               .lock = PTHREAD_MUTEX_INITIALIZER};
    fill_defaults(&writer->options, &writer->arena);
    writer->schema = options->lineage ? with_lineage(&writer->arena, root) : root;
    ICE_TRY_ALLOC(writer->schema && writer->options.name_prefix);
    ICE_TRY(ice_splitter_check(writer->schema, writer->options.spec, err));
    ICE_TRY(ice_parquet_format_new(&writer->format, writer->schema, options->meta->properties,
                                   false, err));
    ICE_TRY(ice_file_set_new(&writer->files, &writer->options, writer->format, err));
    ICE_TRY_ALLOC(writer->lanes = ice_lanes_new(&writer->options, writer->schema, writer->format,
                                                writer->files));
    *out = writer;
    writer = NULL;
done:
    ice_row_writer_free(writer);
    return rc;
}

void ice_row_writer_abort(ice_row_writer *writer)
{
    if (writer)
        ice_file_set_delete(writer->files);
}

void ice_row_writer_free(ice_row_writer *writer)
{
    if (!writer)
        return;
    if (!writer->finished)
        ice_row_writer_abort(writer);
    ice_lanes_free(writer->lanes);
    for (workspace *space = writer->free_spaces; space; space = space->next_free) {
        ice_splitter_clear(&space->splitter);
        ice_parquet_crew_clear(&space->crew);
        ice_column_clear(&space->held);
    }
    ice_file_set_free(writer->files);
    ice_parquet_format_free(writer->format);
    ice_arena_clear(&writer->arena);
    free(writer);
}
