/* A new table's columns: those of all the files, in the order they are first met. */
#include "files/csv/infer.h"

#include "ops/load/pass.h"

typedef struct column {
    const char *name;
    const ice_type *stored; /* NULL for CSV */
    ice_csv_guess guess;
    bool optional; /* a spreadsheet's margin: it has no name, and counts only if it has values */
} column;

typedef struct findings {
    column *columns;
    size_t count;
    ice_arena arena;
} findings;

typedef struct survey {
    const ice_load *load;
    int format_version;
    findings *files;
} survey;

/* A copy that the format version can hold. Nothing is required, as in a table that Spark makes. */
static const ice_type *storable(ice_arena *arena, const ice_type *type, int format_version)
{
    if (format_version < 3 && ice_type_has_nanos(type))
        return ice_type_of(ice_type_has_zone(type) ? ICE_TYPE_TIMESTAMPTZ : ICE_TYPE_TIMESTAMP);
    ice_type *copy = ice_arena_copy(arena, type, sizeof(*type));
    ice_field *fields = ICE_ARENA_NEW(arena, ice_field, type->field_count);
    if (!copy || !fields ||
        (type->parameters && !(copy->parameters = ice_arena_strdup(arena, type->parameters))))
        return NULL;
    for (size_t i = 0; i < type->field_count; i++) {
        const ice_type *part = type->fields[i].type;
        if (part->kind == ICE_TYPE_UNKNOWN)
            part = ice_type_of(ICE_TYPE_STRING);
        fields[i] = (ice_field){.name = ice_arena_strdup(arena, type->fields[i].name),
                                .type = storable(arena, part, format_version),
                                .required = type->kind == ICE_TYPE_MAP && i == 0};
        if (!fields[i].name || !fields[i].type)
            return NULL;
    }
    copy->fields = fields;
    return copy;
}

typedef struct guessing {
    const ice_csv_notation *notation;
    ice_csv_guess *guesses; /* each worker's, one after another */
} guessing;

static ice_status guess_chunk(void *context, const ice_csv_chunk *chunk, int worker, ice_error *err)
{
    const guessing *job = context;
    return ice_csv_guess_chunk(job->guesses + (size_t)worker * chunk->layout->column_count, chunk,
                               job->notation, err);
}

static ice_status survey_csv(findings *out, const ice_load *load, ice_load_file *file, int width,
                             ice_error *err)
{
    const ice_csv_layout *layout = ice_csv_reader_layout(file->csv);
    size_t count = (size_t)width * out->count;
    guessing job = {&load->notation, ICE_ARENA_NEW(&file->arena, ice_csv_guess, count)};
    ice_csv_counts counts;

    ICE_CHECK_ALLOC(job.guesses);
    ICE_CHECK(ice_csv_run(&counts, file->csv, load->runtime, width, guess_chunk, &job, err));
    for (size_t i = 0; i < out->count; i++) {
        out->columns[i].optional = !*layout->names[i] && !load->options.by_position;
        for (size_t at = i; at < count; at += out->count)
            ice_csv_guess_merge(&out->columns[i].guess, &job.guesses[at]);
    }
    return ICE_OK;
}

static ice_status survey_file(void *context, size_t index, int width, ice_error *err)
{
    const survey *job = context;
    findings *out = &job->files[index];
    ice_load_file file;
    ice_status rc;

    ICE_TRY(ice_load_file_open(&file, job->load, index, width, NULL, err));
    ICE_TRY_ALLOC(out->columns = ICE_ARENA_NEW(&out->arena, column, file.column_count));
    out->count = file.column_count;
    for (size_t i = 0; i < out->count; i++) {
        column *next = &out->columns[i];
        if (!file.names[i])
            continue;
        ICE_TRY_ALLOC(next->name = ice_arena_strdup(&out->arena, file.names[i]));
        const ice_type *type = file.stored ? file.stored->fields[i].type : NULL;
        if (type && type->kind != ICE_TYPE_UNKNOWN)
            ICE_TRY_ALLOC(next->stored = storable(&out->arena, type, job->format_version));
    }
    if (file.csv)
        rc = survey_csv(out, job->load, &file, width, err);
done:
    ice_progress_add(job->load->runtime, 1, 0);
    return ice_load_file_close(&file, rc, err);
}

static void merge_column(column *known, const column *other)
{
    ice_csv_guess_merge(&known->guess, &other->guess);
    if (!known->stored || (other->stored && !ice_type_is_nested(other->stored) &&
                           ice_type_promotes(known->stored, other->stored)))
        known->stored = other->stored;
}

/* `all` maps names, in any case, or else positions to the first column met with them. */
static ice_status merge_file(ice_map *all, findings *file, bool by_position, ice_error *err)
{
    ice_buf key = {0};
    size_t position = 0;
    ice_status rc = ICE_OK;

    for (column *next = file->columns; next < file->columns + file->count; next++) {
        if (!next->name || (next->optional && !next->guess.has_values))
            continue;
        position++;
        ice_name_key(&key, ice_slice_of(next->name), ICE_NAME_ANY_CASE);
        ICE_TRY(ice_buf_check(&key, err));
        ice_map_entry *entry =
            ice_map_insert(all, by_position ? ICE_KEY(position) : ice_buf_slice(&key), NULL);
        ICE_TRY_ALLOC(entry);
        if (entry->value)
            merge_column(entry->value, next);
        else
            entry->value = next;
    }
done:
    ice_buf_clear(&key);
    return rc;
}

static ice_status make_struct(const ice_type **out, ice_names *notes, ice_arena *arena,
                              const ice_map *all, ice_error *err)
{
    ice_field *fields = ICE_ARENA_NEW(arena, ice_field, all->entries.count);

    if (!all->entries.count)
        return ice_error_set(err, ICE_BAD_VALUE,
                             "the files have no columns to make a table of; check that they are "
                             "not empty");
    ICE_CHECK_ALLOC(fields);
    for (size_t i = 0; i < all->entries.count; i++) {
        const column *next = all->entries.items[i].value;
        fields[i].name = next->name;
        fields[i].type = next->stored ? next->stored : ice_csv_guess_type(arena, &next->guess);
        ICE_CHECK_ALLOC(fields[i].type);
        if (fields[i].type->kind != ICE_TYPE_STRING || !*next->guess.odd_value.text)
            continue;
        const char *note = ice_arena_printf(
            arena, "%s is a string because of '%s'; --null or --decimal-mark may change that.",
            next->name, next->guess.odd_value.text);
        ICE_CHECK_ALLOC(note && ICE_VEC_PUSH(notes, note));
    }
    ICE_CHECK_ALLOC(*out = ice_type_nested(arena, ICE_TYPE_STRUCT, fields, all->entries.count));
    return ICE_OK;
}

ice_status ice_load_infer(const ice_type **out, ice_names *notes, ice_arena *arena,
                          const ice_load *load, int format_version, ice_error *err)
{
    size_t count = load->inputs.count;
    survey job = {load, format_version, ICE_ARENA_NEW(arena, findings, count)};
    ice_map all = {0};

    ICE_CHECK_ALLOC(job.files);
    ice_progress_begin(load->runtime, "finding types", (int64_t)count,
                       ice_load_inputs_size(&load->inputs));
    ice_status rc =
        ice_load_inputs_visit(&load->inputs, load->runtime, load->width, survey_file, &job, err);
    ice_progress_end(load->runtime);
    for (size_t i = 0; i < count; i++) {
        ice_arena_adopt(arena, &job.files[i].arena);
        if (rc == ICE_OK)
            rc = merge_file(&all, &job.files[i], load->options.by_position, err);
    }
    if (rc == ICE_OK)
        rc = make_struct(out, notes, arena, &all, err);
    ice_map_clear(&all);
    return rc;
}
