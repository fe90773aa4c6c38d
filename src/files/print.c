#include "files/print.h"

#include "files/print_cells.h"
#include "files/print_table.h"
#include "files/relay.h"

#define MAX_WORKERS 16

typedef struct printer {
    const ice_print_options *options;
    struct page {
        ice_line_maker *maker;
        ice_buf text;
        size_t start;
    } pages[MAX_WORKERS];
} printer;

static ice_status format_rows(void *context, int worker, ice_run run, ice_error *err)
{
    printer *self = context;
    struct page *page = &self->pages[worker];
    const ice_print_options *options = self->options;

    if (!page->maker)
        ICE_CHECK(ice_line_maker_new(&page->maker, run.batches->type, options->format,
                                     options->zone, err));
    page->text.len = 0;
    page->start = options->format == ICE_PRINT_JSON && run.is_first ? strlen(",") : 0;
    for (size_t i = 0; i < run.count; i++)
        ICE_CHECK(ice_lines_append(&page->text, page->maker, &run.batches[i], err));
    return ICE_OK;
}

static ice_status write_rows(void *context, int worker, ice_error *err)
{
    const printer *self = context;
    const struct page *page = &self->pages[worker];
    ice_slice text = {page->text.data + page->start, page->text.len - page->start};

    return self->options->write(self->options->context, text, err);
}

static ice_status write_opening(const ice_type *schema, const ice_print_options *options,
                                ice_error *err)
{
    bool csv = options->format == ICE_PRINT_CSV;
    ice_buf text = {0};

    if (options->format == ICE_PRINT_JSON)
        return options->write(options->context, ice_slice_of("["), err);
    if (options->format == ICE_PRINT_JSONL || options->no_header)
        return ICE_OK;
    for (size_t i = 0; i < schema->field_count; i++) {
        ice_buf_append(&text, csv ? "," : "\t", i > 0);
        if (csv)
            ice_quote_csv(&text, ice_slice_of(schema->fields[i].name));
        else
            ice_buf_puts(&text, schema->fields[i].name);
    }
    ice_buf_putc(&text, '\n');
    ice_status rc = ice_buf_check(&text, err);
    if (rc == ICE_OK)
        rc = options->write(options->context, ice_buf_slice(&text), err);
    ice_buf_clear(&text);
    return rc;
}

static ice_status print_lines(int64_t *count, ice_runtime *runtime, ice_source *source,
                              const ice_print_options *options, ice_error *err)
{
    printer self = {.options = options};
    const ice_relay_options relay = {ICE_MIN(ice_runtime_cpus(runtime), MAX_WORKERS), 0,
                                     format_rows, write_rows, &self};
    ice_status rc;

    ICE_TRY(write_opening(source->schema, options, err));
    ICE_TRY(ice_relay_rows(count, runtime, source, &relay, err));
    if (options->format == ICE_PRINT_JSON)
        rc = options->write(options->context, ice_slice_of(*count ? "\n]\n" : "]\n"), err);
done:
    for (int i = 0; i < relay.width; i++) {
        ice_buf_clear(&self.pages[i].text);
        ice_line_maker_free(self.pages[i].maker);
    }
    return rc;
}

ice_status ice_print_rows(int64_t *count, ice_runtime *runtime, ice_source *source,
                          const ice_print_options *options, ice_error *err)
{
    int64_t rows = 0;
    ice_status rc = options->format == ICE_PRINT_TABLE
                        ? ice_print_table(&rows, runtime, source, options, err)
                        : print_lines(&rows, runtime, source, options, err);
    if (count)
        *count = rows;
    return rc;
}
