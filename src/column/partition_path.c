#include "column/partition_path.h"

#include <ctype.h>

#include "column/text.h"

/* File systems allow 255 bytes to a name. */
enum {
    MAX_ESCAPED_BYTES = 120
};

static void format_value(ice_buf *out, const ice_partition_field *field, const ice_value *value)
{
    ice_transform_kind kind = field->transform.kind;
    if (value->is_null) {
        ice_buf_puts(out, "null");
    } else if (kind == ICE_TRANSFORM_YEAR) {
        ice_buf_printf(out, "%04lld", 1970LL + value->integer);
    } else if (kind == ICE_TRANSFORM_MONTH) {
        ice_buf_printf(out, "%04lld-%02d", 1970LL + ice_floor_div(value->integer, 12),
                       (int)ice_floor_mod(value->integer, 12) + 1);
    } else if (kind == ICE_TRANSFORM_HOUR) {
        ice_value day = {.integer = ice_floor_div(value->integer, 24)};
        ice_text_format(out, ice_type_of(ICE_TYPE_DATE), &day, NULL);
        ice_buf_printf(out, "-%02d", (int)ice_floor_mod(value->integer, 24));
    } else if (field->type->kind == ICE_TYPE_BINARY || field->type->kind == ICE_TYPE_FIXED) {
        ice_buf_hex(out, value->bytes.data, value->bytes.len);
    } else {
        ice_text_format(out, field->type, value, NULL);
    }
}

static void append(ice_buf *out, ice_slice text, bool escape)
{
    if (!escape) {
        ice_buf_append(out, text.data, text.len);
        return;
    }
    for (size_t i = 0, start = out->len; i < text.len && out->len - start < MAX_ESCAPED_BYTES;
         i++) {
        uint8_t byte = text.data[i];
        if (byte < 0x80 && (isalnum(byte) || byte == '-' || byte == '_' || byte == '.'))
            ice_buf_putc(out, byte);
        else
            ice_buf_printf(out, "%%%02X", byte);
    }
}

void ice_partition_path(ice_buf *out, const ice_spec *spec, const ice_value *partition, bool escape)
{
    ice_buf value = {0};
    for (size_t i = 0; i < spec->field_count; i++) {
        value.len = 0;
        format_value(&value, &spec->fields[i], &partition[i]);
        ice_buf_puts(out, i ? "/" : "");
        append(out, ice_slice_of(spec->fields[i].name), escape);
        ice_buf_putc(out, '=');
        append(out, ice_buf_slice(&value), escape);
    }
    out->failed |= value.failed;
    ice_buf_clear(&value);
}
