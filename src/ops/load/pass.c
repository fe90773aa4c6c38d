#include "ops/load/pass.h"

#include "expr/evaluate.h"

#define MAGIC "PAR1"
#define ENCRYPTED_MAGIC "PARE"
#define MAGIC_BYTES 4

/* Opening a file. */

static ice_status is_parquet(bool *out, ice_input *input, ice_error *err)
{
    /* After the magic comes a page header or a footer, each starting with a byte that is no text.
     */
    uint8_t start[MAGIC_BYTES + 1];

    *out = false;
    if (ice_input_size(input) < (int64_t)sizeof(start))
        return ICE_OK;
    ICE_CHECK(ice_input_read(start, input, 0, sizeof(start), err));
    if (memcmp(start, ENCRYPTED_MAGIC, MAGIC_BYTES) == 0) {
        ICE_CHECK(
            ice_input_read(start, input, ice_input_size(input) - MAGIC_BYTES, MAGIC_BYTES, err));
        *out = memcmp(start, ENCRYPTED_MAGIC, MAGIC_BYTES) == 0;
    } else {
        *out = memcmp(start, MAGIC, MAGIC_BYTES) == 0 && start[MAGIC_BYTES] < ' ' &&
               !strchr("\t\r\n", start[MAGIC_BYTES]);
    }
    return ICE_OK;
}

static ice_status open_csv(ice_load_file *file, const ice_load *load, int width,
                           const ice_name_index *known, ice_error *err)
{
    const ice_csv_options *csv = &load->options.csv;
    size_t read_ahead = ice_budget_total(load->runtime) / 8 / (size_t)load->width * (size_t)width;
    ice_csv_hints hints = {.separator = (uint8_t)csv->separator,
                           .backslash = csv->backslash_escapes,
                           .no_header = csv->no_header,
                           .no_title = csv->first_line > 0};

    if (known && !load->options.by_position) {
        hints.is_known = ice_name_is_known;
        hints.context = known;
        hints.known_count = known->type->field_count;
    }
    ICE_CHECK(ice_text_stream_open(&file->stream, load->runtime, file->input, file->source->fd,
                                   csv->encoding, read_ahead, err));
    return ice_csv_open(&file->csv, file->stream, ICE_MAX(csv->first_line - 1, 0), &hints, err);
}

static bool is_skipped(const ice_load *load, const char *name)
{
    for (size_t i = 0; i < load->options.skip_columns.count; i++)
        if (ice_text_is_word(ice_slice_of(name), load->options.skip_columns.items[i]))
            return true;
    return false;
}

ice_status ice_load_file_open(ice_load_file *file, const ice_load *load, size_t index, int width,
                              const ice_name_index *known, ice_error *err)
{
    bool parquet = false;

    *file = (ice_load_file){.source = &load->inputs.items[index]};
    if (file->source->uri) {
        ICE_CHECK(ice_storage_open(&file->input, load->storage, file->source->uri, err));
        ICE_CHECK(is_parquet(&parquet, file->input, err));
    }
    if (file->source->arrow) {
        file->stored = ice_arrow_reader_schema(file->source->arrow);
    } else if (parquet) {
        ICE_CHECK(ice_parquet_open_plain(&file->parquet, file->input, err));
        file->stored = file->parquet->schema;
    } else {
        ICE_CHECK(open_csv(file, load, width, known, err));
    }

    const ice_type *stored = file->stored;
    const ice_csv_layout *layout = stored ? NULL : ice_csv_reader_layout(file->csv);
    file->column_count = !stored ? layout->column_count : stored->field_count;
    file->names = ICE_ARENA_NEW(&file->arena, const char *, file->column_count);
    ICE_CHECK_ALLOC(file->names);
    for (size_t i = 0; i < file->column_count; i++) {
        const char *name = !stored ? layout->names[i] : stored->fields[i].name;
        if (!*name)
            ICE_CHECK_ALLOC(name = ice_arena_printf(&file->arena, "_c%zu", i));
        file->names[i] = is_skipped(load, name) ? NULL : name;
    }
    return ICE_OK;
}

ice_status ice_load_file_close(ice_load_file *file, ice_status rc, ice_error *err)
{
    const char *uri = file->source->uri;

    if (rc != ICE_OK && rc != ICE_CANCELLED && err && !(uri && strstr(err->message, uri)))
        ice_error_prefix(err, "%s", file->source->name);
    ice_csv_free(file->csv);
    ice_text_stream_free(file->stream);
    ice_parquet_free(file->parquet);
    ice_input_free(file->input);
    ice_arena_clear(&file->arena);
    return rc;
}

/* From a file's columns to the table's. */

static ice_status map_by_position(int64_t *targets, const ice_type *schema,
                                  const ice_load_file *file, ice_error *err)
{
    size_t count = 0;

    for (size_t i = 0; i < file->column_count; i++)
        targets[i] = file->names[i] ? (int64_t)count++ : ICE_NONE;
    if (count == schema->field_count)
        return ICE_OK;
    return ice_error_set(err, ICE_BAD_VALUE,
                         "it has %zu columns and the table has %zu, so they cannot match by "
                         "position; match them by name, or leave some out with --skip-column",
                         count, schema->field_count);
}

ice_status ice_load_map(ice_load_mapping *out, ice_load_pass *pass, ice_load_file *file,
                        ice_error *err)
{
    const ice_type *schema = pass->schema;
    bool any = false;

    out->targets = ICE_ARENA_NEW(&file->arena, int64_t, file->column_count);
    out->filled = ICE_ARENA_NEW(&file->arena, bool, schema->field_count);
    ICE_CHECK_ALLOC(out->targets && out->filled);
    ICE_CHECK(
        pass->load->options.by_position
            ? map_by_position(out->targets, schema, file, err)
            : ice_names_match(out->targets, &pass->names, file->names, file->column_count, err));
    for (size_t i = 0; i < file->column_count; i++)
        if (out->targets[i] != ICE_NONE)
            any = out->filled[out->targets[i]] = true;
    if (!any)
        return ice_error_set(err, ICE_BAD_VALUE, "it has no column left to load");
    for (size_t i = 0; i < schema->field_count; i++) {
        const ice_field *field = &schema->fields[i];
        if (out->filled[i])
            continue;
        if (field->required && !field->write_default)
            return ice_error_set(err, ICE_BAD_VALUE,
                                 "it has no column for %s, which the table requires; add one",
                                 field->name);
        if (field->write_default && pass->defaults[i].is_null)
            return ice_error_set(err, ICE_UNSUPPORTED,
                                 "it has no column for %s, whose default value icetow cannot "
                                 "write; add one",
                                 field->name);
        pass->lacking[i] = true;
    }
    return ICE_OK;
}

static ice_status check_filter(size_t *stray, const ice_load_pass *pass, const ice_batch *batch,
                               ice_error *err)
{
    uint8_t *keep = malloc(batch->length);
    ice_evaluator *evaluator = NULL;
    ice_status rc;

    ICE_TRY_ALLOC(keep);
    memset(keep, 1, batch->length);
    ICE_TRY(ice_evaluator_new(&evaluator, pass->filter, err));
    ICE_TRY(ice_evaluate_filter(keep, evaluator, batch, false, err));
    const uint8_t *first = memchr(keep, 0, batch->length);
    if (first) {
        *stray = (size_t)(first - keep);
        ICE_FAIL(ICE_BAD_VALUE, "the row does not match --replace-where, so loading again would "
                                "double it; widen the predicate, or remove the row");
    }
done:
    ice_evaluator_free(evaluator);
    free(keep);
    return rc;
}

ice_status ice_load_deliver(size_t *stray, const ice_load_pass *pass,
                            const ice_load_mapping *mapping, ice_batch *batch, size_t count,
                            ice_error *err)
{
    for (size_t i = 0; i < pass->schema->field_count; i++)
        if (!mapping->filled[i])
            ICE_CHECK(ice_column_set_constant(&batch->children[i], &pass->defaults[i], count, err));
    batch->length = count;
    if (pass->filter)
        ICE_CHECK(check_filter(stray, pass, batch, err));
    return pass->writer ? ice_row_writer_add(pass->writer, batch, err) : ICE_OK;
}

/* The pass. */

static ice_status load_file(void *context, size_t index, int width, ice_error *err)
{
    ice_load_pass *pass = context;
    ice_load_file file;
    ice_status rc = ice_load_file_open(&file, pass->load, index, width, &pass->names, err);

    if (rc == ICE_OK)
        rc = (file.stored ? ice_load_typed : ice_load_csv)(&pass->tallies[index], pass, &file,
                                                           width, err);
    ice_progress_add(pass->load->runtime, 1, 0);
    return ice_load_file_close(&file, rc, err);
}

ice_status ice_load_pass_run(ice_load_pass *pass, ice_error *err)
{
    const ice_load *load = pass->load;
    const ice_type *schema = pass->schema;

    pass->tallies = ICE_ARENA_NEW(&pass->arena, ice_load_tally, load->inputs.count);
    pass->lacking = ICE_ARENA_NEW(&pass->arena, _Atomic bool, schema->field_count);
    pass->defaults = ICE_ARENA_NEW(&pass->arena, ice_value, schema->field_count);
    ICE_CHECK_ALLOC(pass->tallies && pass->lacking && pass->defaults);
    for (size_t i = 0; i < schema->field_count; i++) {
        const ice_field *field = &schema->fields[i];
        ice_status rc = ice_value_from_json(&pass->defaults[i], &pass->arena, field->type,
                                            field->write_default, err);
        if (rc == ICE_NO_MEMORY)
            return rc;
        /* A default that cannot be read matters only to a file that lacks the column. */
        if (rc != ICE_OK)
            pass->defaults[i] = ICE_NULL_VALUE;
    }
    ICE_CHECK(ice_name_index_init(&pass->names, schema, err));
    ice_progress_begin(load->runtime, pass->writer ? "loading" : "checking",
                       (int64_t)load->inputs.count, ice_load_inputs_size(&load->inputs));
    ice_status rc =
        ice_load_inputs_visit(&load->inputs, load->runtime, load->width, load_file, pass, err);
    ice_progress_end(load->runtime);
    return rc;
}

void ice_load_pass_clear(ice_load_pass *pass)
{
    ice_name_index_clear(&pass->names);
    ice_arena_clear(&pass->arena);
}
