#include "ops/check/partition_filter.h"

#include "column/text.h"
#include "expr/ddl.h"
#include "expr/predicate.h"

enum {
    MAX_FILTER_BYTES = 100000 /* Linux takes 128 KiB in one argument */
};

static void put_string(ice_buf *out, ice_slice text)
{
    ice_buf_putc(out, '\'');
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.data[i];
        if (byte < ' ')
            ice_buf_printf(out, "\\u%04x", byte);
        else if (byte == '\'' || byte == '\\')
            ice_buf_printf(out, "\\%c", byte);
        else
            ice_buf_putc(out, byte);
    }
    ice_buf_putc(out, '\'');
}

/* A string literal takes its column's type, so most values need no other form. */
static void put_literal(ice_buf *out, const ice_type *type, const ice_value *value)
{
    if (type->kind == ICE_TYPE_STRING) {
        put_string(out, value->bytes);
    } else if (type->kind == ICE_TYPE_BINARY || type->kind == ICE_TYPE_FIXED) {
        ice_buf_puts(out, "X'");
        ice_buf_hex(out, value->bytes.data, value->bytes.len);
        ice_buf_putc(out, '\'');
    } else {
        bool is_bare = type->kind <= ICE_TYPE_LONG || type->kind == ICE_TYPE_DECIMAL;
        ice_buf_puts(out, is_bare ? "" : "'");
        ice_text_format(out, type, value, NULL);
        ice_buf_puts(out, ice_type_has_zone(type) ? "+00:00" : "");
        ice_buf_puts(out, is_bare ? "" : "'");
    }
}

static void put_test(ice_buf *out, const ice_type *schema, const ice_partition_field *field,
                     const ice_value *value)
{
    ice_transform_kind kind = field->transform.kind;

    if (value->is_null) {
        ice_format_transform(out, (ice_transform){.kind = ICE_TRANSFORM_IDENTITY}, schema,
                             field->source_id);
        ice_buf_puts(out, " IS NULL");
        return;
    }
    ice_format_transform(out, field->transform, schema, field->source_id);
    /* Iceberg 0.10 and earlier put times before 1970 in the period after their own. */
    if (kind >= ICE_TRANSFORM_YEAR && kind <= ICE_TRANSFORM_HOUR && value->integer <= 0) {
        ice_buf_puts(out, " BETWEEN ");
        put_literal(out, field->type, &(ice_value){.integer = value->integer - 1});
        ice_buf_puts(out, " AND ");
    } else {
        ice_buf_puts(out, " = ");
    }
    put_literal(out, field->type, value);
}

static bool is_covered(const char *text, const ice_type *schema, const ice_partition *partitions,
                       size_t count)
{
    ice_arena arena = {0};
    const ice_expr *predicate;
    ice_error ignored;
    bool covered = ice_predicate_from_text(&predicate, &arena, text, schema, &(ice_expr_env){0},
                                           &ignored) == ICE_OK;

    for (size_t i = 0; covered && i < count; i++)
        covered = ice_match_partition(predicate, partitions[i].spec, partitions[i].values) ==
                  ICE_MATCH_ALL;
    ice_arena_clear(&arena);
    return covered;
}

/* Joins with AND each field's test that holds up, which that of a dropped column does not. */
static void put_tests(ice_buf *out, const ice_type *schema, const ice_partition *partition)
{
    size_t first = out->len;

    for (size_t i = 0; i < partition->spec->field_count; i++) {
        const ice_partition_field *field = &partition->spec->fields[i];
        size_t before = out->len;
        if (field->transform.kind >= ICE_TRANSFORM_VOID ||
            !ice_type_find_id(schema, field->source_id))
            continue;
        ice_buf_puts(out, before > first ? " AND " : "");
        size_t start = out->len;
        put_test(out, schema, field, &partition->values[i]);
        if (!out->failed && !is_covered(ice_buf_text(out) + start, schema, partition, 1))
            out->len = before;
    }
}

ice_status ice_partition_filter(const char **out, ice_arena *arena, const ice_type *schema,
                                const ice_partition *partitions, size_t count, ice_error *err)
{
    ice_buf text = {0};
    bool is_narrow = true;

    for (size_t i = 0; is_narrow && i < count; i++) {
        bool bracketed = count > 1 && partitions[i].spec->field_count > 1;
        ice_buf_printf(&text, "%s%s", i ? " OR " : "", bracketed ? "(" : "");
        size_t start = text.len;
        put_tests(&text, schema, &partitions[i]);
        is_narrow = text.len > start && text.len < MAX_FILTER_BYTES;
        ice_buf_puts(&text, bracketed ? ")" : "");
    }
    *out = ice_arena_text(arena, &text);
    ice_buf_clear(&text);
    ICE_CHECK_ALLOC(*out);
    if (!is_narrow || !is_covered(*out, schema, partitions, count))
        *out = ICE_EVERY_ROW;
    return ICE_OK;
}
