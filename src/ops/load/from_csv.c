/* A CSV file's part in a pass. */
#include <inttypes.h>

#include "files/csv/decode.h"
#include "ops/load/pass.h"

typedef struct job {
    const ice_load_pass *pass;
    ice_load_mapping mapping;
    bool *must_be_empty; /* for each of the file's columns */
    ice_batch *batches;  /* for each worker */
} job;

static ice_status check_empty(const ice_csv_chunk *chunk, size_t column, ice_error *err)
{
    for (size_t row = 0; row < chunk->row_count; row++) {
        ice_slice raw = ice_csv_cell(chunk, row, column);
        if (ice_csv_is_blank(raw))
            continue;
        ice_error_format(err, ICE_BAD_VALUE,
                         "'%s' stands under no name; name the column in the header, or leave it "
                         "out with --skip-column _c%zu",
                         ice_text_excerpt(raw).text, column);
        ice_csv_blame(err, chunk, row, column);
        return ICE_BAD_VALUE;
    }
    return ICE_OK;
}

static ice_status load_chunk(void *context, const ice_csv_chunk *chunk, int worker, ice_error *err)
{
    const job *self = context;
    ice_batch *batch = &self->batches[worker];
    size_t stray = SIZE_MAX;

    for (size_t i = 0; i < chunk->layout->column_count; i++)
        if (self->must_be_empty[i])
            ICE_CHECK(check_empty(chunk, i, err));
    if (!batch->type)
        ICE_CHECK(ice_column_init(batch, self->pass->schema, err));
    ICE_CHECK(
        ice_csv_decode(batch, chunk, self->mapping.targets, &self->pass->load->notation, err));
    ice_status rc =
        ice_load_deliver(&stray, self->pass, &self->mapping, batch, chunk->row_count, err);
    if (stray != SIZE_MAX)
        ice_error_prefix(err, "line %" PRId64, ice_csv_line(chunk, stray, 0));
    return rc;
}

/* Whether every name above a column that is not text would do as one of its values. */
static bool header_is_a_row(const job *self, const ice_csv_layout *layout)
{
    bool any = false;

    for (size_t i = 0; i < layout->column_count; i++) {
        if (self->mapping.targets[i] == ICE_NONE || !*layout->names[i])
            continue;
        const ice_type *type = self->pass->schema->fields[self->mapping.targets[i]].type;
        ice_value value;
        if (type->kind <= ICE_TYPE_BOOLEAN || type->kind >= ICE_TYPE_STRING)
            continue;
        if (ice_csv_parse(&value, &(ice_text_scratch){{0}}, type, ice_slice_of(layout->names[i]),
                          &self->pass->load->notation, NULL) != ICE_OK)
            return false;
        any = true;
    }
    return any;
}

static ice_status map_columns(job *self, ice_load_pass *pass, ice_load_file *file, ice_error *err)
{
    const ice_load_options *options = &pass->load->options;
    const ice_csv_layout *layout = ice_csv_reader_layout(file->csv);

    for (size_t i = 0; i < file->column_count && !options->by_position; i++) {
        const char *name = file->names[i];
        self->must_be_empty[i] =
            name && !*layout->names[i] && !ice_type_find_name(pass->schema, name);
        if (self->must_be_empty[i])
            file->names[i] = NULL;
    }
    ICE_CHECK(ice_load_map(&self->mapping, pass, file, err));
    if ((options->by_position || options->create) && !options->csv.first_line &&
        header_is_a_row(self, layout))
        return ice_error_set(err, ICE_BAD_VALUE,
                             "its header '%s' reads like a row; add --no-header if it is one, or "
                             "else name its line with --first-line",
                             ice_text_excerpt(layout->header).text);
    return ICE_OK;
}

ice_status ice_load_csv(ice_load_tally *out, ice_load_pass *pass, ice_load_file *file, int width,
                        ice_error *err)
{
    job self = {.pass = pass,
                .must_be_empty = ICE_ARENA_NEW(&file->arena, bool, file->column_count),
                .batches = ICE_ARENA_NEW(&file->arena, ice_batch, (size_t)width)};

    ICE_CHECK_ALLOC(self.must_be_empty && self.batches);
    if (file->column_count)
        ICE_CHECK(map_columns(&self, pass, file, err));
    out->title_lines = ice_csv_reader_layout(file->csv)->title_lines;
    ice_status rc =
        ice_csv_run(&out->counts, file->csv, pass->load->runtime, width, load_chunk, &self, err);
    for (int i = 0; i < width; i++)
        ice_column_clear(&self.batches[i]);
    return rc;
}
