/* The part in a pass of a Parquet file or an Arrow stream. It is read in the table's shape with its
 * own types, and then cast, which must change no value. */
#include <inttypes.h>
#include <pthread.h>

#include "column/cast.h"
#include "files/parquet/reader.h"
#include "ops/load/pass.h"

typedef struct worker_state {
    ice_parquet_reader *reader;
    ice_batch read;
    ice_batch rows;
} worker_state;

typedef struct job {
    const ice_load_pass *pass;
    ice_load_file *file;
    ice_load_mapping mapping;
    ice_parquet_projection projection; /* the table's columns that the file fills, in order */
    int32_t last_id;
    worker_state *workers;
    pthread_mutex_t lock; /* guards the Arrow stream and the next field */
    int64_t rows_read;
} job;

static ice_status check_cast(const job *self, const ice_type *from, const ice_type *to,
                             ice_error *err)
{
    ice_cast_kind kind = ice_cast_classify(from, to);
    bool by_seconds = from->kind != ICE_TYPE_UNKNOWN &&
                      ((from->kind < ICE_TYPE_DATE && ice_type_is_timestamp(to)) ||
                       (to->kind < ICE_TYPE_DATE && ice_type_is_timestamp(from)));

    if (kind == ICE_CAST_NEVER || by_seconds || ice_type_is_nested(from))
        return ice_error_set(err, ICE_BAD_VALUE,
                             "the file has %s, which cannot become the table's %s",
                             ice_type_name(from).text, ice_type_name(to).text);
    if (kind == ICE_CAST_ZONED && !self->pass->load->zone_was_set)
        return ice_error_set(err, ICE_BAD_VALUE,
                             "the file has %s and the table %s; say with --timezone which zone "
                             "converts between them",
                             ice_type_name(from).text, ice_type_name(to).text);
    return ICE_OK;
}

static ice_status shape(ice_field *out, job *self, const ice_field *from, const ice_field *to,
                        ice_error *err);

/* Sets `sources[i]` to the part of `from` for `to`'s part i, or leaves it NULL. */
static ice_status pair_parts(const ice_field **sources, job *self, const ice_type *from,
                             const ice_type *to, ice_error *err)
{
    const char **names = ICE_ARENA_NEW(&self->file->arena, const char *, from->field_count);
    int64_t *targets = ICE_ARENA_NEW(&self->file->arena, int64_t, from->field_count);
    ice_name_index index = {0};
    ice_status rc = ICE_OK;

    ICE_TRY_ALLOC(names && targets);
    for (size_t i = 0; i < from->field_count; i++) {
        names[i] = from->fields[i].name;
        targets[i] = (int64_t)i;
    }
    bool in_order = self->pass->load->options.by_position && from->field_count == to->field_count;
    if (to->kind == ICE_TYPE_STRUCT && !in_order) {
        ICE_TRY(ice_name_index_init(&index, to, err));
        ICE_TRY(ice_names_match(targets, &index, names, from->field_count, err));
    }
    for (size_t i = 0; i < from->field_count; i++)
        sources[targets[i]] = &from->fields[i];
done:
    ice_name_index_clear(&index);
    return rc;
}

static ice_status shape_nested(const ice_type **out, job *self, const ice_type *from,
                               const ice_type *to, ice_error *err)
{
    ice_arena *arena = &self->file->arena;
    const ice_field **sources = ICE_ARENA_NEW(arena, const ice_field *, to->field_count);
    ice_field *parts = ICE_ARENA_NEW(arena, ice_field, to->field_count);

    ICE_CHECK_ALLOC(sources && parts);
    ICE_CHECK(pair_parts(sources, self, from, to, err));
    for (size_t i = 0; i < to->field_count; i++) {
        const ice_field *part = &to->fields[i];
        if (sources[i])
            ICE_CHECK(shape(&parts[i], self, sources[i], part, err));
        else if (part->required || part->write_default)
            return ice_error_set(err, ICE_BAD_VALUE, "the file has no field for %s; add one",
                                 part->name);
        else
            parts[i] =
                (ice_field){++self->last_id, part->name, .type = ice_type_of(ICE_TYPE_UNKNOWN)};
    }
    ICE_CHECK_ALLOC(*out = ice_type_nested(arena, to->kind, parts, to->field_count));
    return ICE_OK;
}

/* The file's field, with its parts in the order of the table's. */
static ice_status shape(ice_field *out, job *self, const ice_field *from, const ice_field *to,
                        ice_error *err)
{
    *out = *from;
    ice_status rc = ice_type_is_nested(to->type) && from->type->kind == to->type->kind
                        ? shape_nested(&out->type, self, from->type, to->type, err)
                        : check_cast(self, from->type, to->type, err);
    if (rc != ICE_OK)
        ice_error_prefix(err, "%s", to->name);
    return rc;
}

static ice_status project(job *self, ice_error *err)
{
    const ice_type *from = self->file->stored;
    const ice_type *to = self->pass->schema;
    ice_field *fields = ICE_ARENA_NEW(&self->file->arena, ice_field, to->field_count);
    size_t count = 0;

    ICE_CHECK_ALLOC(fields);
    self->last_id = ice_type_highest_id(from);
    for (size_t i = 0; i < from->field_count; i++) {
        int64_t target = self->mapping.targets[i];
        if (target != ICE_NONE)
            ICE_CHECK(shape(&fields[target], self, &from->fields[i], &to->fields[target], err));
    }
    for (size_t i = 0; i < to->field_count; i++)
        if (self->mapping.filled[i])
            fields[count++] = fields[i];
    self->projection.schema = ice_type_nested(&self->file->arena, ICE_TYPE_STRUCT, fields, count);
    ICE_CHECK_ALLOC(self->projection.schema);
    return ICE_OK;
}

/* Primitive columns of the same type trade places, which copies nothing. */
static ice_status convert(ice_column *to, ice_column *from, const ice_zone *zone, ice_error *err)
{
    if (ice_type_is_nested(to->type) || !ice_type_equal(from->type, to->type))
        return ice_column_cast(to, from, &(ice_cast_options){.zone = zone, .exact = true}, err);
    ice_column spare = *to;
    *to = *from;
    *from = spare;
    return ICE_OK;
}

static ice_status deliver(const job *self, worker_state *state, int64_t position, ice_error *err)
{
    const ice_type *schema = self->pass->schema;
    ice_column *next = state->read.children;
    size_t stray = SIZE_MAX;

    for (size_t i = 0; i < schema->field_count; i++) {
        if (!self->mapping.filled[i])
            continue;
        ice_status rc =
            convert(&state->rows.children[i], next++, self->pass->load->notation.zone, err);
        if (rc != ICE_OK)
            ice_error_prefix(err, "column %s", schema->fields[i].name);
        ICE_CHECK(rc);
    }
    ice_status rc =
        ice_load_deliver(&stray, self->pass, &self->mapping, &state->rows, state->read.length, err);
    if (stray != SIZE_MAX)
        ice_error_prefix(err, "row %" PRId64, position + (int64_t)stray + 1);
    return rc;
}

static ice_status load_group(void *context, size_t group, int worker, ice_error *err)
{
    const job *self = context;
    const ice_parquet_file *parquet = self->file->parquet;
    worker_state *state = &self->workers[worker];

    if (!state->reader)
        ICE_CHECK(ice_parquet_reader_new(&state->reader, err));
    ICE_CHECK(ice_parquet_reader_start(state->reader, parquet, group, &self->projection, err));
    for (;;) {
        ICE_CHECK(ice_runtime_check(self->pass->load->runtime, err));
        ICE_CHECK(ice_parquet_reader_next(&state->read, state->reader, err));
        if (!state->read.length)
            return ice_runtime_transferred(self->pass->load->runtime, parquet->groups[group].size,
                                           err);
        ICE_CHECK(deliver(self, state, ice_parquet_reader_position(state->reader), err));
    }
}

static ice_status load_stream(void *context, size_t index, int worker, ice_error *err)
{
    job *self = context;
    worker_state *state = &self->workers[worker];

    (void)index;
    for (;;) {
        ICE_CHECK(ice_runtime_check(self->pass->load->runtime, err));
        pthread_mutex_lock(&self->lock);
        int64_t position = self->rows_read;
        ice_status rc = ice_arrow_reader_next(&state->read, self->file->source->arrow, err);
        self->rows_read += (int64_t)state->read.length;
        pthread_mutex_unlock(&self->lock);
        if (rc != ICE_OK || !state->read.length)
            return rc;
        ICE_CHECK(deliver(self, state, position, err));
    }
}

ice_status ice_load_typed(ice_load_tally *out, ice_load_pass *pass, ice_load_file *file, int width,
                          ice_error *err)
{
    const ice_parquet_file *parquet = file->parquet;
    job self = {.pass = pass,
                .file = file,
                .workers = ICE_ARENA_NEW(&file->arena, worker_state, (size_t)width),
                .lock = PTHREAD_MUTEX_INITIALIZER};
    ice_status rc;

    ICE_CHECK_ALLOC(self.workers);
    ICE_TRY(ice_load_map(&self.mapping, pass, file, err));
    ICE_TRY(project(&self, err));
    for (int i = 0; i < width; i++) {
        ICE_TRY(ice_column_init(&self.workers[i].read, self.projection.schema, err));
        ICE_TRY(ice_column_init(&self.workers[i].rows, pass->schema, err));
    }
    rc = ice_parallel_for(pass->load->runtime, parquet ? parquet->group_count : (size_t)width,
                          width, parquet ? load_group : load_stream, &self, err);
    out->counts.rows = parquet ? parquet->row_count : self.rows_read;
done:
    for (int i = 0; i < width; i++) {
        ice_parquet_reader_free(self.workers[i].reader);
        ice_column_clear(&self.workers[i].read);
        ice_column_clear(&self.workers[i].rows);
    }
    return rc;
}
