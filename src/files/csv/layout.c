#include "files/csv/layout.h"

#include "column/text_number.h"
#include "files/csv/field.h"

#define SAMPLE_RECORDS 200
#define MAX_TITLE_RECORDS 50
#define MAX_COLUMNS 20000

typedef struct record {
    size_t first; /* field */
    size_t width;
    size_t extent; /* up to its last field that is not blank */
} record;

/* The sample's records that are not empty, under one separator. */
typedef struct reading {
    ice_slice sample;
    ice_csv_dialect dialect;
    ice_csv_index index;
    record records[SAMPLE_RECORDS];
    size_t count;
    ice_buf scratch;
} reading;

/* How well a separator fits, and the header under it. */
typedef struct verdict {
    uint8_t separator;
    size_t header;
    size_t known;    /* its names, if all are the table's */
    size_t agreeing; /* records of the usual width, if they make a table */
    size_t width;
} verdict;

static ice_slice raw_field(const reading *self, const record *row, size_t i)
{
    return ice_csv_raw(self->sample.data, self->index.starts, row->first + i);
}

static ice_slice field_text(reading *self, const record *row, size_t i)
{
    ice_csv_field field;
    (void)ice_csv_unquote(&field, &self->scratch, ice_text_trim(raw_field(self, row, i)),
                          &self->dialect);
    return ice_text_trim(field.text);
}

static ice_status read_sample(reading *self, uint8_t separator, ice_error *err)
{
    self->dialect.separator = separator;
    ICE_CHECK(ice_csv_split(&self->index, self->sample, &self->dialect, err));
    self->count = 0;
    for (size_t r = 0; r < self->index.record_count && self->count < SAMPLE_RECORDS; r++) {
        const uint32_t *bounds = &self->index.records[r];
        record row = {bounds[0], bounds[1] - bounds[0], bounds[1] - bounds[0]};
        while (row.extent && ice_csv_is_blank(raw_field(self, &row, row.extent - 1)))
            row.extent--;
        if (row.extent)
            self->records[self->count++] = row;
    }
    return ICE_OK;
}

static size_t count_known(reading *self, const record *row, const ice_csv_hints *hints)
{
    size_t known = 0;
    for (size_t i = 0; i < row->extent && known <= hints->known_count; i++) {
        ice_slice name = field_text(self, row, i);
        if (name.len && !hints->is_known(hints->context, name))
            return 0;
        known += name.len > 0;
    }
    return known;
}

/* A line of the table's own names is the header, unless something as wide stands above it. */
static bool find_known_header(verdict *out, reading *self, const ice_csv_hints *hints)
{
    size_t widest = 0;
    for (size_t r = 0; r < ICE_MIN(self->count, hints->no_title ? 1 : MAX_TITLE_RECORDS); r++) {
        const record *row = &self->records[r];
        size_t known = row->extent > widest ? count_known(self, row, hints) : 0;
        if (known > out->known) {
            out->known = known;
            out->header = r;
        }
        widest = ICE_MAX(widest, row->extent);
    }
    return out->known > 1 || (out->known && hints->known_count == 1);
}

static void find_usual_width(verdict *out, const reading *self)
{
    for (size_t r = 0; r < self->count; r++) {
        size_t width = self->records[r].width;
        size_t agreeing = 0;
        for (size_t later = r; width > 1 && later < self->count; later++)
            agreeing += self->records[later].width == width;
        if (agreeing > out->agreeing) {
            out->agreeing = agreeing;
            out->width = width;
        }
    }
    bool lasts = out->agreeing > 1 && self->records[self->count - 1].width == out->width;
    if (!lasts && out->agreeing * 2 <= self->count) {
        out->agreeing = 0;
        out->width = self->count ? self->records[0].width : 0;
    }
}

static bool holds_a_number(reading *self, const record *row)
{
    for (size_t i = 0; i < row->extent; i++) {
        ice_slice text = field_text(self, row, i);
        if (text.len && (ice_is_digit(text.data[0]) || text.data[0] == '-'))
            return true;
    }
    return false;
}

/* Lines that stop short of the table's last column are a title. One with several fields may be a
 * header that lacks a name, though, so it is passed over only for a line that reads like names. */
static size_t count_title_records(reading *self, size_t width)
{
    size_t extent = 0;
    size_t several = SIZE_MAX;

    for (size_t r = 0; r < self->count; r++)
        if (self->records[r].width == width)
            extent = ICE_MAX(extent, self->records[r].extent);
    for (size_t r = 0; r < ICE_MIN(self->count, MAX_TITLE_RECORDS); r++) {
        const record *row = &self->records[r];
        if (row->extent >= extent)
            return several < r && holds_a_number(self, row) ? several : r;
        if (row->extent > 1)
            several = r;
    }
    return 0;
}

static verdict judge(reading *self, const ice_csv_hints *hints)
{
    verdict result = {.separator = self->dialect.separator};

    find_usual_width(&result, self);
    if (hints->no_header || (hints->is_known && find_known_header(&result, self, hints)))
        return result;
    result.known = 0;
    result.header =
        result.agreeing && !hints->no_title ? count_title_records(self, result.width) : 0;
    return result;
}

static bool is_better(const verdict *a, const verdict *b)
{
    if (a->known != b->known)
        return a->known > b->known;
    return a->agreeing != b->agreeing ? a->agreeing > b->agreeing : a->width > b->width;
}

static bool is_padded(const reading *self, const record *row)
{
    for (size_t i = 1; i < row->extent; i++)
        if (raw_field(self, row, i).data[0] != ' ')
            return false;
    return row->extent > 1;
}

static ice_status take_header(ice_csv_layout *out, ice_arena *arena, reading *self,
                              const record *row, bool no_header, ice_error *err)
{
    const uint32_t *starts = self->index.starts + row->first;

    if (row->width > MAX_COLUMNS)
        return ice_error_set(err, ICE_UNSUPPORTED, "it has %zu columns, and the limit is %d",
                             row->width, MAX_COLUMNS);
    out->column_count = no_header ? row->width : row->extent;
    out->names = ICE_ARENA_NEW(arena, const char *, out->column_count);
    ICE_CHECK_ALLOC(out->names);
    for (size_t i = 0; i < out->column_count; i++) {
        ice_slice name = no_header ? ice_slice_of("") : field_text(self, row, i);
        if (ice_utf8_valid_prefix(name) < name.len || memchr(name.data, 0, name.len))
            return ice_error_set(err, ICE_BAD_VALUE,
                                 "the header '%s' is not UTF-8 text; if this is a CSV file, name "
                                 "its character set with --encoding",
                                 ice_text_excerpt(name).text);
        out->names[i] = ice_arena_copy(arena, name.data, name.len);
        ICE_CHECK_ALLOC(out->names[i]);
    }
    out->body_start = starts[no_header ? 0 : row->width];
    if (!no_header) {
        ice_slice last = raw_field(self, row, row->width - 1);
        out->header.len = (size_t)(last.data - self->sample.data) + last.len - starts[0];
        out->header.data = ice_arena_copy(arena, self->sample.data + starts[0], out->header.len);
        ICE_CHECK_ALLOC(out->header.data);
        out->dialect.padded = is_padded(self, row);
    }
    return ice_buf_check(&self->scratch, err);
}

uint8_t ice_csv_find_newline(ice_slice sample)
{
    size_t lone_returns = 0;
    size_t feeds = 0;
    bool quoted = false;

    for (size_t at = 0; at < sample.len && lone_returns + feeds < SAMPLE_RECORDS; at++) {
        uint8_t byte = sample.data[at];
        quoted ^= byte == '"';
        feeds += !quoted && byte == '\n';
        lone_returns +=
            !quoted && byte == '\r' && (at + 1 == sample.len || sample.data[at + 1] != '\n');
    }
    return lone_returns && !feeds ? '\r' : '\n';
}

ice_status ice_csv_find_layout(ice_csv_layout *out, ice_arena *arena, ice_slice sample,
                               uint8_t newline, const ice_csv_hints *hints, ice_error *err)
{
    static const uint8_t separators[] = {',', '\t', ';', '|'};
    reading self = {sample, {.newline = newline, .backslash = hints->backslash}, .count = 0};
    verdict best = {0};
    ice_status rc;

    /* Whether fields are padded shows only once a quote after a space can open one. */
    self.dialect.padded = hints->separator != ' ';
    for (size_t i = 0; i < (hints->separator ? 1 : ICE_COUNT(separators)); i++) {
        ICE_TRY(read_sample(&self, hints->separator ? hints->separator : separators[i], err));
        verdict next = judge(&self, hints);
        if (!i || is_better(&next, &best))
            best = next;
    }
    ICE_TRY(read_sample(&self, best.separator, err));
    *out = (ice_csv_layout){.dialect = self.dialect, .title_lines = best.header};
    out->dialect.padded = false;
    if (self.count)
        rc = take_header(out, arena, &self, &self.records[best.header], hints->no_header, err);
done:
    ice_csv_index_clear(&self.index);
    ice_buf_clear(&self.scratch);
    return rc;
}
