/* Encoding records by a bound schema. */
#include "base/random.h"
#include "format/manifest.h"
#include "format/record.h"

enum {
    V1_BLOCK_SIZE = 64 << 20
};

typedef struct encoder {
    ice_buf *out;
    const ice_spec *spec;
    ice_cursor unknown;
} encoder;

/* Kept values come in the schema's order, less any that this schema lacks. */
static void put_unknown(encoder *e, const ice_avro_field *avro)
{
    for (ice_cursor rest = e->unknown; ice_cursor_left(&rest);) {
        int64_t id = ice_cursor_zigzag(&rest);
        ice_slice bytes = ice_avro_bytes(&rest);
        if (id == avro->id) {
            ice_buf_append(e->out, bytes.data, bytes.len);
            e->unknown = rest;
            return;
        }
    }
    ice_avro_put_presence(e->out, avro, false);
}

static void put_value(ice_buf *out, const ice_type *type, const ice_avro_type *avro,
                      const ice_value *value)
{
    uint8_t digits[16];
    ice_uuid_text uuid;
    ice_slice bytes = value->bytes;

    if (avro->kind == ICE_AVRO_BOOLEAN) {
        ice_buf_putc(out, value->integer != 0);
        return;
    }
    if (avro->kind == ICE_AVRO_INT || avro->kind == ICE_AVRO_LONG) {
        ice_buf_zigzag(out, value->integer);
        return;
    }
    if (ice_type_is_floating(type)) {
        ice_value_encode(
            out, ice_type_of(avro->kind == ICE_AVRO_FLOAT ? ICE_TYPE_FLOAT : ICE_TYPE_DOUBLE),
            value);
        return;
    }
    if (type->kind == ICE_TYPE_DECIMAL) {
        bytes = (ice_slice){digits, avro->kind == ICE_AVRO_FIXED
                                        ? avro->size
                                        : ice_decimal_least_width(value->decimal)};
        ice_decimal_to_bytes(digits, bytes.len, value->decimal);
    } else if (type->kind == ICE_TYPE_UUID && avro->kind == ICE_AVRO_STRING) {
        uuid = ice_uuid_format(bytes.data);
        bytes = ice_slice_of(uuid.text);
    }
    if (avro->kind == ICE_AVRO_FIXED)
        ice_buf_append(out, bytes.data, bytes.len);
    else
        ice_avro_put_bytes(out, bytes);
}

static void put_partition(encoder *e, const ice_binding *binding, const ice_value *partition)
{
    for (size_t i = 0; i < binding->avro->type->field_count; i++) {
        const ice_avro_field *avro = binding->members[i].avro;
        size_t index = binding->members[i].partition_index;
        if (index == SIZE_MAX)
            put_unknown(e, avro);
        else if (ice_avro_put_presence(e->out, avro, !partition[index].is_null))
            put_value(e->out, e->spec->fields[index].type, avro->type, &partition[index]);
    }
}

static bool metric_is_set(const ice_column_metrics *metrics, const ice_record_field *field)
{
    const void *member = (const char *)metrics + field->offset;
    return field->slot == ICE_SLOT_BOUNDS ? ((const ice_slice *)member)->data != NULL
                                          : *(const int64_t *)member != ICE_NONE;
}

static void put_metric_map(ice_buf *out, const ice_binding *binding, const ice_data_file *file)
{
    const ice_record_field *field = binding->field;
    const ice_avro_field *item = binding->avro->type->fields, *pair = item->type->fields;
    int64_t count = 0;
    for (size_t i = 0; i < file->metric_count; i++)
        count += metric_is_set(&file->metrics[i], field);
    if (!ice_avro_put_presence(out, binding->avro, file->metric_count > 0))
        return;
    if (count)
        ice_buf_zigzag(out, count);
    for (size_t i = 0; i < file->metric_count; i++) {
        const void *member = (const char *)&file->metrics[i] + field->offset;
        if (!metric_is_set(&file->metrics[i], field))
            continue;
        ice_avro_put_presence(out, item, true);
        ice_avro_put_presence(out, &pair[0], true);
        ice_buf_zigzag(out, file->metrics[i].id);
        ice_avro_put_presence(out, &pair[1], true);
        if (field->slot == ICE_SLOT_BOUNDS)
            ice_avro_put_bytes(out, *(const ice_slice *)member);
        else
            ice_buf_zigzag(out, *(const int64_t *)member);
    }
    ice_buf_zigzag(out, 0);
}

static void put_fields(encoder *e, const ice_avro_type *type, const ice_binding *bindings,
                       const void *record);

static void put_array(encoder *e, const ice_binding *binding, const void *items, size_t count)
{
    const ice_avro_field *item = binding->avro->type->fields;
    if (!ice_avro_put_presence(e->out, binding->avro, items != NULL))
        return;
    count = items ? count : 0;
    if (count)
        ice_buf_zigzag(e->out, (int64_t)count);
    for (size_t i = 0; i < count; i++) {
        ice_avro_put_presence(e->out, item, true);
        if (binding->field->slot == ICE_SLOT_SUMMARIES)
            put_fields(e, item->type, binding->members, (const ice_partition_summary *)items + i);
        else if (binding->field->slot == ICE_SLOT_SPLITS)
            ice_buf_zigzag(e->out, ((const int64_t *)items)[i]);
        else
            ice_buf_zigzag(e->out, ((const int32_t *)items)[i]);
    }
    ice_buf_zigzag(e->out, 0);
}

static void put_number(ice_buf *out, const ice_avro_field *avro, int64_t number)
{
    if (!ice_avro_put_presence(out, avro, number != ICE_NONE))
        return;
    if (avro->type->kind == ICE_AVRO_BOOLEAN)
        ice_buf_putc(out, number != 0);
    else
        ice_buf_zigzag(out, number);
}

static void put_bytes(ice_buf *out, const ice_avro_field *avro, ice_slice bytes)
{
    if (ice_avro_put_presence(out, avro, bytes.data != NULL))
        ice_avro_put_bytes(out, bytes);
}

static void put_text(ice_buf *out, const ice_avro_field *avro, const char *text)
{
    put_bytes(out, avro, text ? ice_slice_of(text) : (ice_slice){0});
}

static void put_field(encoder *e, const ice_binding *binding, const void *record)
{
    const ice_avro_field *avro = binding->avro;
    const void *member = (const char *)record + binding->field->offset;
    const ice_entry *entry = record;
    const ice_manifest_file *row = record;

    switch (binding->field->slot) {
    case ICE_SLOT_INT:
    case ICE_SLOT_LONG:
        put_number(e->out, avro, *(const int64_t *)member);
        break;
    case ICE_SLOT_ENUM:
    case ICE_SLOT_TRISTATE:
        put_number(e->out, avro, *(const int *)member);
        break;
    case ICE_SLOT_FLAG:
    case ICE_SLOT_BOOL:
        put_number(e->out, avro, *(const bool *)member);
        break;
    case ICE_SLOT_BLOCK_SIZE:
        put_number(e->out, avro, V1_BLOCK_SIZE);
        break;
    case ICE_SLOT_TEXT:
        put_text(e->out, avro, *(const char *const *)member);
        break;
    case ICE_SLOT_FORMAT:
        put_text(e->out, avro, ice_file_format_name(*(const ice_file_format *)member));
        break;
    case ICE_SLOT_BYTES:
        put_bytes(e->out, avro, *(const ice_slice *)member);
        break;
    case ICE_SLOT_DATA_FILE:
        ice_avro_put_presence(e->out, avro, true);
        put_fields(e, avro->type, binding->members, record);
        break;
    case ICE_SLOT_PARTITION:
        ice_avro_put_presence(e->out, avro, true);
        put_partition(e, binding, entry->file.partition);
        break;
    case ICE_SLOT_COUNTS:
    case ICE_SLOT_BOUNDS:
        put_metric_map(e->out, binding, &entry->file);
        break;
    case ICE_SLOT_SPLITS:
        put_array(e, binding, entry->file.split_offsets, entry->file.split_count);
        break;
    case ICE_SLOT_EQUALITY_IDS:
        put_array(e, binding, entry->file.equality_ids, entry->file.equality_id_count);
        break;
    case ICE_SLOT_SUMMARIES:
        put_array(e, binding, row->summaries, row->summary_count);
        break;
    }
}

static void put_fields(encoder *e, const ice_avro_type *type, const ice_binding *bindings,
                       const void *record)
{
    for (size_t i = 0; i < type->field_count; i++) {
        if (bindings[i].field)
            put_field(e, &bindings[i], record);
        else
            put_unknown(e, bindings[i].avro);
    }
}

void ice_record_encode(ice_buf *out, const ice_record_codec *codec, const void *record,
                       ice_slice unknown)
{
    encoder e = {out, codec->spec, ice_cursor_of(unknown)};
    put_fields(&e, codec->schema, codec->bindings, record);
}
