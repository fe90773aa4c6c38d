#include "column/text_column.h"

#include <math.h>
#include <openssl/evp.h>
#include <stdlib.h>

#include "base/quote.h"
#include "column/text_time.h"

typedef struct formatter {
    ice_buf *out;
    ice_text_style style;
    const ice_zone *zone;
} formatter;

static bool is_binary(const ice_type *type)
{
    return type->kind >= ICE_TYPE_FIXED && type->kind <= ICE_TYPE_VARIANT;
}

static void format_base64(ice_buf *out, ice_slice bytes)
{
    const size_t step = (size_t)3 << 20;
    for (size_t at = 0; at < bytes.len; at += step) {
        size_t len = ICE_MIN(step, bytes.len - at);
        uint8_t *to = ice_buf_reserve(out, len / 3 * 4 + 5);
        if (to)
            out->len += (size_t)EVP_EncodeBlock(to, bytes.data + at, (int)len);
    }
}

void ice_text_format_portable(ice_buf *out, const ice_type *type, const ice_value *value,
                              const ice_zone *zone)
{
    if (is_binary(type)) {
        format_base64(out, value->bytes);
    } else if (!ice_type_is_timestamp(type) || value->is_null) {
        ice_text_format(out, type, value, zone);
    } else {
        ice_timestamp_writer writer = {type, zone, .portable = true};
        uint8_t *to = ice_buf_reserve(out, ICE_TIMESTAMP_ROOM);
        if (to)
            out->len += (size_t)(ice_timestamp_write(to, &writer, value->integer) - to);
    }
}

static void format_json_value(const formatter *to, const ice_type *type, const ice_value *value)
{
    if (type->kind == ICE_TYPE_STRING) {
        ice_quote_json(to->out, value->bytes);
        return;
    }
    bool bare = ice_type_is_floating(type) ? isfinite(value->real) : type->kind <= ICE_TYPE_DECIMAL;
    ice_buf_append(to->out, "\"", !bare);
    ice_text_format_portable(to->out, type, value, to->zone);
    ice_buf_append(to->out, "\"", !bare);
}

static void format_part(const formatter *to, const ice_column *column, size_t row);

static void put_comma(const formatter *to, bool needed)
{
    if (needed)
        ice_buf_puts(to->out, to->style == ICE_TEXT_CAST ? ", " : ",");
}

static void format_struct(const formatter *to, const ice_column *column, size_t row)
{
    for (size_t i = 0; i < column->type->field_count; i++) {
        const char *name = column->type->fields[i].name;
        put_comma(to, i > 0);
        if (to->style == ICE_TEXT_JSON)
            ice_quote_json(to->out, ice_slice_of(name));
        else if (to->style == ICE_TEXT_SPARK_SQL)
            ice_buf_printf(to->out, "\"%s\"", name);
        ice_buf_append(to->out, ":", to->style != ICE_TEXT_CAST);
        format_part(to, &column->children[i], row);
    }
}

/* JSON's keys are strings, so any other key goes inside one. */
static void quote_key(ice_buf *out, size_t start)
{
    ice_buf key = {0};

    if (out->failed || out->data[start] == '"')
        return;
    ice_buf_append(&key, out->data + start, out->len - start);
    out->len = start;
    ice_quote_json(out, ice_buf_slice(&key));
    out->failed |= key.failed;
    ice_buf_clear(&key);
}

static void format_entry(const formatter *to, const ice_column *map, size_t entry)
{
    size_t start = to->out->len;

    format_part(to, &map->children[0], entry);
    if (to->style == ICE_TEXT_JSON)
        quote_key(to->out, start);
    ice_buf_puts(to->out, to->style == ICE_TEXT_CAST ? " -> " : ":");
    format_part(to, &map->children[1], entry);
}

static int compare_slices(const void *a, const void *b)
{
    return ice_slice_compare(*(const ice_slice *)a, *(const ice_slice *)b);
}

static void format_sorted_entries(const formatter *to, const ice_column *map, size_t first,
                                  size_t count)
{
    ice_buf text = {0};
    const formatter aside = {&text, to->style, to->zone};
    ice_slice *entries = calloc(count, sizeof(*entries));

    for (size_t i = 0; entries && i < count; i++) {
        size_t start = text.len;
        format_entry(&aside, map, first + i);
        entries[i].len = text.len - start;
    }
    if (entries && !text.failed) {
        for (size_t i = 0; i < count; i++)
            entries[i].data = i ? entries[i - 1].data + entries[i - 1].len : text.data;
        qsort(entries, count, sizeof(*entries), compare_slices);
        for (size_t i = 0; i < count; i++) {
            put_comma(to, i > 0);
            ice_buf_append(to->out, entries[i].data, entries[i].len);
        }
    } else {
        to->out->failed = true;
    }
    free(entries);
    ice_buf_clear(&text);
}

static void format_elements(const formatter *to, const ice_column *column, size_t row)
{
    size_t first = ice_column_offsets(column)[row];
    size_t end = ice_column_offsets(column)[row + 1];
    bool is_map = column->type->kind == ICE_TYPE_MAP;

    if (is_map && to->style == ICE_TEXT_SPARK_SQL && end - first > 1) {
        format_sorted_entries(to, column, first, end - first);
        return;
    }
    for (size_t i = first; i < end; i++) {
        put_comma(to, i > first);
        if (is_map)
            format_entry(to, column, i);
        else
            format_part(to, &column->children[0], i);
    }
}

static void format_part(const formatter *to, const ice_column *column, size_t row)
{
    const ice_type *type = column->type;
    ice_value value = ice_column_get(column, row);

    if (value.is_null) {
        ice_buf_puts(to->out, "null");
    } else if (ice_type_is_nested(type)) {
        ice_buf_putc(to->out, type->kind == ICE_TYPE_LIST ? '[' : '{');
        if (type->kind == ICE_TYPE_STRUCT)
            format_struct(to, column, row);
        else
            format_elements(to, column, row);
        ice_buf_putc(to->out, type->kind == ICE_TYPE_LIST ? ']' : '}');
    } else if (to->style == ICE_TEXT_JSON) {
        format_json_value(to, type, &value);
    } else {
        bool quoted = to->style == ICE_TEXT_SPARK_SQL &&
                      (type->kind == ICE_TYPE_STRING || type->kind == ICE_TYPE_UUID);
        ice_buf_append(to->out, "\"", quoted);
        ice_text_format(to->out, type, &value, to->zone);
        ice_buf_append(to->out, "\"", quoted);
    }
}

void ice_column_format(ice_buf *out, const ice_column *column, size_t row, ice_text_style style,
                       const ice_zone *zone)
{
    const formatter to = {out, style, zone};

    if (style == ICE_TEXT_JSON ||
        (ice_type_is_nested(column->type) && !ice_column_is_null(column, row))) {
        format_part(&to, column, row);
    } else {
        ice_value value = ice_column_get(column, row);
        ice_text_format(out, column->type, &value, zone);
    }
}
