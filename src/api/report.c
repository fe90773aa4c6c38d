/* Reading reports, and rendering them for people and as JSON. */
#include "ops/report.h"

#include <inttypes.h>

#include "base/quote.h"
#include "icetow/display.h"

#define GAP 2

const char *ice_report_summary(const ice_report *report)
{
    return report ? report->summary : NULL;
}

int64_t ice_report_get_int(const ice_report *report, const char *key, int64_t fallback)
{
    const ice_report_entry *entry = ice_report_find(report, key);
    bool is_number = entry && entry->kind >= ICE_REPORT_COUNT && entry->kind <= ICE_REPORT_ID;
    return is_number ? entry->number : fallback;
}

const char *ice_report_get_text(const ice_report *report, const char *key)
{
    const ice_report_entry *entry = ice_report_find(report, key);
    return entry ? entry->text : NULL;
}

size_t ice_report_row_count(const ice_report *report, const char *key)
{
    const ice_report_entry *entry = ice_report_find(report, key);
    return entry ? entry->rows.count : 0;
}

const ice_report *ice_report_get_row(const ice_report *report, const char *key, size_t index)
{
    const ice_report_entry *entry = ice_report_find(report, key);
    return entry && index < entry->rows.count ? entry->rows.items[index] : NULL;
}

ice_strings ice_report_notes(const ice_report *report)
{
    return report ? (ice_strings){report->notes.items, report->notes.count} : (ice_strings){0};
}

ice_strings ice_report_undo(const ice_report *report)
{
    return report ? (ice_strings){report->undo.items, report->undo.count} : (ice_strings){0};
}

bool ice_report_found_problem(const ice_report *report)
{
    return report && report->found_problem;
}

static void put_undo(ice_buf *out, const ice_report *report, ice_strings flags)
{
    ice_quote_command(out, report->undo.items, report->undo.count);
    if (flags.count)
        ice_buf_putc(out, ' ');
    ice_quote_command(out, flags.items, flags.count);
}

/* JSON */

static void put_key(ice_buf *out, const char *key)
{
    if (out->len && out->data[out->len - 1] != '{')
        ice_buf_puts(out, ", ");
    ice_quote_json(out, ice_slice_of(key));
    ice_buf_puts(out, ": ");
}

static void put_members(ice_buf *out, const ice_report *report);

static void put_json_value(ice_buf *out, const ice_report_entry *entry)
{
    switch (entry->kind) {
    case ICE_REPORT_UNKNOWN:
        ice_buf_puts(out, "null");
        break;
    case ICE_REPORT_COUNT:
    case ICE_REPORT_BYTES:
        ice_buf_printf(out, "%" PRId64, entry->number);
        break;
    case ICE_REPORT_TIME:
        ice_buf_printf(out, "\"%s\"", ice_time_of(entry->number).text);
        break;
    case ICE_REPORT_FLAG:
        ice_buf_puts(out, entry->number ? "true" : "false");
        break;
    case ICE_REPORT_ID:
    case ICE_REPORT_TEXT:
        ice_quote_json(out, ice_slice_of(entry->text));
        break;
    case ICE_REPORT_LIST:
        ice_buf_putc(out, '[');
        for (size_t i = 0; i < entry->rows.count; i++) {
            ice_buf_puts(out, i ? ", {" : "{");
            put_members(out, entry->rows.items[i]);
            ice_buf_putc(out, '}');
        }
        ice_buf_putc(out, ']');
        break;
    }
}

static void put_members(ice_buf *out, const ice_report *report)
{
    for (size_t i = 0; i < report->entries.count; i++) {
        put_key(out, report->entries.items[i].key);
        put_json_value(out, &report->entries.items[i]);
    }
}

static void render_json(ice_buf *out, ice_buf *scratch, const ice_report *report, ice_strings flags)
{
    ice_buf_putc(out, '{');
    if (report->summary) {
        put_key(out, "summary");
        ice_quote_json(out, ice_slice_of(report->summary));
    }
    put_members(out, report);
    put_key(out, "notes");
    ice_buf_putc(out, '[');
    for (size_t i = 0; i < report->notes.count; i++) {
        ice_buf_puts(out, i ? ", " : "");
        ice_quote_json(out, ice_slice_of(report->notes.items[i]));
    }
    ice_buf_putc(out, ']');
    if (report->undo.count) {
        put_key(out, "undo");
        put_undo(scratch, report, flags);
        ice_quote_json(out, ice_buf_slice(scratch));
    }
    ice_buf_puts(out, "}\n");
}

/* Text */

static void put_label(ice_buf *out, const char *key)
{
    for (; *key; key++)
        ice_buf_putc(out, *key == '_' ? ' ' : (uint8_t)*key);
}

static void put_value(ice_buf *out, const ice_report_entry *entry)
{
    switch (entry ? entry->kind : ICE_REPORT_UNKNOWN) {
    case ICE_REPORT_UNKNOWN:
        break;
    case ICE_REPORT_COUNT:
        ice_buf_puts(out, ice_count_of(entry->number, NULL).text);
        break;
    case ICE_REPORT_BYTES:
        ice_buf_puts(out, ice_display_size(entry->number).text);
        break;
    case ICE_REPORT_TIME:
        ice_buf_puts(out, ice_time_of(entry->number).text);
        break;
    case ICE_REPORT_FLAG:
        ice_buf_puts(out, entry->number ? "yes" : "no");
        break;
    case ICE_REPORT_ID:
    case ICE_REPORT_TEXT:
        ice_quote_printable(out, ice_slice_of(entry->text));
        break;
    case ICE_REPORT_LIST:
        ice_buf_puts(out, ice_count_of((int64_t)entry->rows.count, NULL).text);
        break;
    }
}

static void put_spaces(ice_buf *out, size_t count)
{
    ice_buf_printf(out, "%*s", (int)count, "");
}

static void end_line(ice_buf *out)
{
    while (out->len && out->data[out->len - 1] == ' ')
        out->len--;
    ice_buf_putc(out, '\n');
}

static bool is_shown_value(const ice_report_entry *entry)
{
    return !entry->hidden && entry->kind != ICE_REPORT_UNKNOWN && entry->kind != ICE_REPORT_LIST;
}

static void put_values(ice_buf *out, const ice_report *report)
{
    size_t width = 0;
    for (size_t i = 0; i < report->entries.count; i++) {
        if (is_shown_value(&report->entries.items[i]))
            width = ICE_MAX(width, strlen(report->entries.items[i].key));
    }
    for (size_t i = 0; i < report->entries.count; i++) {
        const ice_report_entry *entry = &report->entries.items[i];
        if (!is_shown_value(entry))
            continue;
        put_spaces(out, GAP);
        put_label(out, entry->key);
        put_spaces(out, width - strlen(entry->key) + GAP);
        put_value(out, entry);
        end_line(out);
    }
}

typedef struct table_column {
    const char *key;
    size_t width; /* 0 if no row has a value, and the column is left out */
    bool is_number;
} table_column;

static table_column measure_column(ice_buf *cell, const ice_report_entry *list, size_t rows,
                                   const char *key)
{
    table_column column = {.key = key};
    for (size_t i = 0; i < rows; i++) {
        const ice_report_entry *entry = ice_report_find(list->rows.items[i], key);
        if (!entry || entry->hidden || entry->kind == ICE_REPORT_UNKNOWN)
            continue;
        cell->len = 0;
        put_value(cell, entry);
        size_t width = ICE_MAX(strlen(key), ice_printable_width(ice_buf_slice(cell)));
        column.width = ICE_MAX(column.width, width);
        column.is_number = entry->kind == ICE_REPORT_COUNT || entry->kind == ICE_REPORT_BYTES;
    }
    return column;
}

/* The heading if `row` is NULL. */
static void put_row(ice_buf *out, ice_buf *cell, const table_column *columns, size_t count,
                    const ice_report *row)
{
    for (size_t i = 0; i < count; i++) {
        if (columns[i].width == 0)
            continue;
        cell->len = 0;
        if (row)
            put_value(cell, ice_report_find(row, columns[i].key));
        else
            put_label(cell, columns[i].key);
        size_t width = ice_printable_width(ice_buf_slice(cell));
        size_t padding = columns[i].width - ICE_MIN(width, columns[i].width);
        put_spaces(out, GAP + (columns[i].is_number ? padding : 0));
        ice_buf_append(out, cell->data, cell->len);
        put_spaces(out, columns[i].is_number ? 0 : padding);
    }
    end_line(out);
}

static void put_list(ice_buf *out, ice_buf *cell, const ice_report_entry *list)
{
    const ice_report *first = list->rows.items[0];
    size_t count = first->entries.count;
    size_t rows = list->number ? ICE_MIN((size_t)list->number, list->rows.count) : list->rows.count;
    table_column *columns = calloc(count + 1, sizeof(*columns));

    if (!columns) {
        out->failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++)
        columns[i] = measure_column(cell, list, rows, first->entries.items[i].key);
    ice_buf_puts(out, out->len ? "\n" : "");
    put_label(out, list->key);
    ice_buf_puts(out, ":\n");
    if (count > 1)
        put_row(out, cell, columns, count, NULL);
    for (size_t i = 0; i < rows; i++)
        put_row(out, cell, columns, count, list->rows.items[i]);
    if (rows < list->rows.count)
        ice_buf_printf(out, "  ... and %s more; --json lists all\n",
                       ice_count_of((int64_t)(list->rows.count - rows), NULL).text);
    free(columns);
}

static void render_text(ice_buf *out, ice_buf *scratch, const ice_report *report, ice_strings flags)
{
    if (report->summary) {
        ice_quote_printable(out, ice_slice_of(report->summary));
        end_line(out);
    }
    put_values(out, report);
    for (size_t i = 0; i < report->entries.count; i++) {
        const ice_report_entry *entry = &report->entries.items[i];
        if (entry->kind == ICE_REPORT_LIST && !entry->hidden && entry->rows.count)
            put_list(out, scratch, entry);
    }
    if (out->len && (report->notes.count || report->undo.count))
        ice_buf_putc(out, '\n');
    for (size_t i = 0; i < report->notes.count; i++) {
        ice_buf_puts(out, "Note: ");
        ice_quote_printable(out, ice_slice_of(report->notes.items[i]));
        end_line(out);
    }
    if (report->undo.count) {
        ice_buf_puts(out, "To undo: ");
        put_undo(out, report, flags);
        ice_buf_putc(out, '\n');
    }
}

ice_status ice_report_render(char **out, const ice_report *report, const ice_report_style *style,
                             ice_error *err)
{
    ice_report_style chosen = style ? *style : (ice_report_style){0};
    ice_buf text = {0};
    ice_buf scratch = {0};
    ice_status rc;

    *out = NULL;
    if (!report)
        ICE_FAIL(ICE_INVALID, "there is no report to render");
    ICE_TRY(ice_report_check(report, err));
    (chosen.json ? render_json : render_text)(&text, &scratch, report, chosen.undo_flags);
    ice_buf_putc(&text, '\0');
    ICE_TRY(ice_buf_check(&scratch, err));
    ICE_TRY(ice_buf_check(&text, err));
    *out = (char *)text.data;
    text = (ice_buf){0};
done:
    ice_buf_clear(&scratch);
    ice_buf_clear(&text);
    return rc;
}
