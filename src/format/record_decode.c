/* Binding a file's Avro schema to the spec's fields, and decoding records by it. */
#include <strings.h>

#include "format/manifest.h"
#include "format/record.h"

static bool is_integer(const ice_avro_type *type)
{
    return type->kind == ICE_AVRO_INT || type->kind == ICE_AVRO_LONG;
}

static bool is_bytes(const ice_avro_type *type)
{
    return type->kind == ICE_AVRO_BYTES || type->kind == ICE_AVRO_STRING;
}

static bool slot_fits(ice_slot slot, const ice_avro_type *type)
{
    const ice_avro_type *item = type->kind == ICE_AVRO_ARRAY ? type->fields->type : NULL;
    switch (slot) {
    case ICE_SLOT_BOOL:
    case ICE_SLOT_TRISTATE:
        return type->kind == ICE_AVRO_BOOLEAN;
    case ICE_SLOT_TEXT:
    case ICE_SLOT_BYTES:
    case ICE_SLOT_FORMAT:
        return is_bytes(type);
    case ICE_SLOT_DATA_FILE:
    case ICE_SLOT_PARTITION:
        return type->kind == ICE_AVRO_RECORD;
    case ICE_SLOT_COUNTS:
    case ICE_SLOT_BOUNDS:
        return item && item->kind == ICE_AVRO_RECORD && item->field_count == 2 &&
               is_integer(item->fields[0].type) &&
               (slot == ICE_SLOT_COUNTS ? is_integer : is_bytes)(item->fields[1].type);
    case ICE_SLOT_SPLITS:
    case ICE_SLOT_EQUALITY_IDS:
        return item && is_integer(item);
    case ICE_SLOT_SUMMARIES:
        return item && item->kind == ICE_AVRO_RECORD;
    default:
        return is_integer(type);
    }
}

static bool value_fits(const ice_type *type, const ice_avro_type *avro)
{
    if (type->kind == ICE_TYPE_BOOLEAN)
        return avro->kind == ICE_AVRO_BOOLEAN;
    if (ice_type_is_floating(type))
        return avro->kind == ICE_AVRO_FLOAT || avro->kind == ICE_AVRO_DOUBLE;
    if (type->kind == ICE_TYPE_DECIMAL)
        return avro->kind == ICE_AVRO_BYTES || (avro->kind == ICE_AVRO_FIXED && avro->size <= 16);
    if (ice_type_is_bytes(type))
        return is_bytes(avro) || avro->kind == ICE_AVRO_FIXED;
    return is_integer(avro);
}

static ice_status bind_partition(const ice_binding **out, ice_arena *arena, const ice_spec *spec,
                                 const ice_avro_type *type, ice_error *err)
{
    ice_binding *bindings = ICE_ARENA_NEW(arena, ice_binding, type->field_count);
    ICE_CHECK_ALLOC(*out = bindings);
    for (size_t i = 0; i < type->field_count; i++)
        bindings[i] = (ice_binding){.avro = &type->fields[i], .partition_index = SIZE_MAX};

    for (size_t f = 0; f < spec->field_count; f++) {
        const ice_partition_field *field = &spec->fields[f];
        ice_binding *found = NULL;
        for (size_t i = 0; i < type->field_count && !found; i++)
            if (type->fields[i].id == field->id)
                found = &bindings[i];
        /* Early v1 writers numbered these fields in their own ways, but kept the order. */
        if (!found && type->field_count == spec->field_count &&
            bindings[f].partition_index == SIZE_MAX)
            found = &bindings[f];
        if (field->transform.kind == ICE_TRANSFORM_VOID || field->type->kind == ICE_TYPE_UNKNOWN)
            continue;
        if (!found || !value_fits(field->type, found->avro->type))
            return ice_error_set(err, ICE_CORRUPT, "its partition field %s is %s", field->name,
                                 found ? "of another type than the table's" : "missing");
        found->partition_index = f;
    }
    return ICE_OK;
}

static const ice_record_field *find_field(const ice_record *record, const ice_avro_field *avro)
{
    for (const ice_record_field *field = record->fields; field->name; field++)
        if (avro->id >= 0 ? field->id == avro->id : strcmp(field->name, avro->name) == 0)
            return field;
    return NULL;
}

static ice_status bind_record(const ice_binding **out, ice_arena *arena, const ice_spec *spec,
                              const ice_record *record, const ice_avro_type *type, ice_error *err)
{
    ice_binding *bindings = ICE_ARENA_NEW(arena, ice_binding, type->field_count);
    ICE_CHECK_ALLOC(*out = bindings);
    for (size_t i = 0; i < type->field_count; i++) {
        const ice_avro_field *avro = &type->fields[i];
        const ice_record_field *field = find_field(record, avro);
        bindings[i] = (ice_binding){.avro = avro, .field = field};
        if (!field)
            continue;
        if (!slot_fits(field->slot, avro->type))
            return ice_error_set(err, ICE_CORRUPT, "its field %s has the wrong type", field->name);
        if (field->slot == ICE_SLOT_DATA_FILE)
            ICE_CHECK(bind_record(&bindings[i].members, arena, spec, &ice_data_file_record,
                                  avro->type, err));
        if (field->slot == ICE_SLOT_PARTITION)
            ICE_CHECK(bind_partition(&bindings[i].members, arena, spec, avro->type, err));
        if (field->slot == ICE_SLOT_SUMMARIES)
            ICE_CHECK(bind_record(&bindings[i].members, arena, spec, &ice_summary_record,
                                  avro->type->fields->type, err));
    }
    return ICE_OK;
}

ice_status ice_record_bind(ice_record_codec *codec, ice_arena *arena, const ice_record *record,
                           ice_error *err)
{
    return bind_record(&codec->bindings, arena, codec->spec, record, codec->schema, err);
}

static void *keep(ice_record_codec *codec, const void *data, size_t len)
{
    void *copy = ice_arena_copy(codec->arena, data, len);
    codec->out_of_memory |= !copy;
    return copy;
}

static ice_slice uuid_from_text(ice_record_codec *codec, ice_cursor *in, ice_slice text)
{
    uint8_t bytes[16] = {0};
    size_t digits = 0;
    for (size_t i = 0; i < text.len && digits < 32; i++) {
        int digit = text.data[i] | 0x20;
        if (digit == '-')
            continue;
        digit = digit <= '9' ? digit - '0' : digit - 'a' + 10;
        bytes[digits / 2] = (uint8_t)(bytes[digits / 2] << 4 | (digit & 15));
        digits++;
    }
    if (digits != 32)
        ice_cursor_fail(in);
    return (ice_slice){keep(codec, bytes, sizeof bytes), sizeof bytes};
}

static ice_value decode_value(ice_record_codec *codec, ice_cursor *in, const ice_type *type,
                              const ice_avro_type *avro)
{
    ice_value value = {0};
    if (avro->kind == ICE_AVRO_BOOLEAN) {
        value.integer = ice_cursor_varint(in) != 0;
    } else if (is_integer(avro)) {
        value.integer = ice_cursor_zigzag(in);
    } else if (ice_type_is_floating(type)) {
        ice_value_decode(&value, type, ice_cursor_take(in, avro->kind == ICE_AVRO_FLOAT ? 4 : 8));
    } else {
        ice_slice bytes = is_bytes(avro) ? ice_avro_bytes(in) : ice_cursor_take(in, avro->size);
        if (type->kind == ICE_TYPE_UUID && bytes.len != 16)
            bytes = uuid_from_text(codec, in, bytes);
        if (!ice_value_decode(&value, type, bytes))
            ice_cursor_fail(in);
    }
    return value;
}

/* Keeps the encoded value of a field that we have no place for, under its id. */
static void keep_unknown(ice_record_codec *codec, ice_cursor *in, const ice_avro_field *avro)
{
    const uint8_t *start = in->at;
    ice_avro_skip_field(in, avro);
    ice_buf_zigzag(&codec->unknown, avro->id);
    ice_avro_put_bytes(&codec->unknown, (ice_slice){start, (size_t)(in->at - start)});
}

static void decode_partition(ice_record_codec *codec, ice_cursor *in, const ice_binding *binding,
                             ice_value *partition)
{
    for (size_t i = 0; i < binding->avro->type->field_count; i++) {
        const ice_binding *member = &binding->members[i];
        size_t index = member->partition_index;
        if (index == SIZE_MAX)
            keep_unknown(codec, in, member->avro);
        else if (ice_avro_present(in, member->avro))
            partition[index] =
                decode_value(codec, in, codec->spec->fields[index].type, member->avro->type);
    }
}

/* The maps usually list columns in one order, so the search starts after the last hit. */
static ice_column_metrics *metrics_for(ice_record_codec *codec, int32_t id, size_t *next)
{
    size_t count = codec->metrics.count;
    codec->highest_id = count ? codec->highest_id : INT32_MIN;
    for (size_t step = 0, i = *next; id <= codec->highest_id && step < count; step++, i++) {
        i = i < count ? i : 0;
        if (codec->metrics.items[i].id == id) {
            *next = i + 1;
            return &codec->metrics.items[i];
        }
    }
    if (!ICE_VEC_PUSH(&codec->metrics, ice_column_metrics_blank(id))) {
        codec->out_of_memory = true;
        return NULL;
    }
    codec->highest_id = ICE_MAX(codec->highest_id, id);
    return &codec->metrics.items[count];
}

static void keep_metric(ice_record_codec *codec, const ice_record_field *field, int32_t id,
                        int64_t number, ice_slice bytes, size_t *next)
{
    char *metrics = (char *)metrics_for(codec, id, next);
    if (metrics && field->slot == ICE_SLOT_BOUNDS)
        *(ice_slice *)(metrics + field->offset) = bytes;
    else if (metrics)
        *(int64_t *)(metrics + field->offset) = ICE_MAX(number, ICE_NONE);
}

/* Most of a plan's time goes to metrics that it has no use for. This passes over such pairs, up to
 * `count` of them, while each has a short id and lies well inside the block. */
static inline size_t pass_pairs(ice_cursor *in, size_t count, ice_column_mask measured, bool bounds)
{
    const uint8_t *at = in->at, *end = in->end;

    for (; count > 0 && end - at > 128; count--) {
        bool two_bytes = at[0] >= 0x80;
        if (at[0] & 1 || measured & ice_column_mask_of(at[0] >> 1) || (two_bytes && at[1] >= 0x80))
            break;
        const uint8_t *value = at + 1, *last;
        if (two_bytes)
            value++;
        if (bounds) {
            if (*value & 0x81)
                break;
            at = value + 1 + (*value >> 1);
            continue;
        }
        for (last = value; *last >= 0x80 && last < value + 9;)
            last++;
        if (*last >= 0x80)
            break;
        at = last + 1;
    }
    in->at = at;
    return count;
}

static inline size_t next_block(ice_cursor *in)
{
    if (ice_cursor_left(in) > 64 && !(*in->at & 0x81))
        return *in->at++ >> 1;
    return ice_avro_block_count(in);
}

static void decode_metric_map(ice_record_codec *codec, ice_cursor *in, const ice_binding *binding)
{
    const ice_avro_field *item = binding->avro->type->fields, *pair = item->type->fields;
    bool bounds = binding->field->slot == ICE_SLOT_BOUNDS;
    bool required = item->null_branch < 0 && pair[0].null_branch < 0 && pair[1].null_branch < 0;
    /* Sizes prune nothing. */
    bool unused = codec->measured != ICE_ALL_COLUMNS &&
                  binding->field->offset == offsetof(ice_column_metrics, size);
    ice_column_mask measured = unused ? 0 : codec->measured;
    size_t next = 0;
    for (size_t count; (count = next_block(in));) {
        while (!in->bad) {
            if (required)
                count = bounds ? pass_pairs(in, count, measured, true)
                               : pass_pairs(in, count, measured, false);
            if (count-- == 0)
                break;
            if (!ice_avro_present(in, item))
                continue;
            int32_t id = ice_avro_present(in, &pair[0]) ? (int32_t)ice_cursor_zigzag(in) : -1;
            if (!ice_avro_present(in, &pair[1]))
                continue;
            int64_t number = ice_cursor_zigzag(in);
            ice_slice bytes = ice_cursor_take(in, bounds ? (uint64_t)number : 0);
            if (measured & ice_column_mask_of(id))
                keep_metric(codec, binding->field, id, number, bytes, &next);
        }
    }
}

static void decode_fields(ice_record_codec *codec, ice_cursor *in, const ice_avro_type *type,
                          const ice_binding *bindings, void *out);

/* Decodes split offsets, equality ids or summaries into the arena. */
static void *decode_array(size_t *total, ice_record_codec *codec, ice_cursor *in,
                          const ice_binding *binding)
{
    const ice_avro_field *item = binding->avro->type->fields;
    ice_slot slot = binding->field->slot;
    codec->items.len = 0;
    *total = 0;
    for (size_t count; (count = next_block(in));) {
        for (; count > 0 && !in->bad; count--, ++*total) {
            const uint8_t *start = in->at;
            bool present = ice_avro_present(in, item);
            if (slot == ICE_SLOT_SUMMARIES) {
                ice_partition_summary summary = {.contains_null = true, .contains_nan = ICE_NONE};
                if (present)
                    decode_fields(codec, in, item->type, binding->members, &summary);
                ice_buf_append(&codec->items, &summary, sizeof summary);
            } else {
                /* Little-endian, so an id is the first four bytes. */
                int64_t number = present ? ice_cursor_zigzag(in) : 0;
                ice_buf_append(&codec->items, &number, slot == ICE_SLOT_SPLITS ? 8 : 4);
            }
            if (in->at == start)
                ice_cursor_fail(in);
        }
    }
    return keep(codec, codec->items.data, codec->items.len);
}

static ice_file_format decode_format(ice_cursor *in)
{
    ice_slice name = ice_avro_bytes(in);
    if (ice_slice_equal(name, ice_slice_of("PARQUET")))
        return ICE_FORMAT_PARQUET;
    for (ice_file_format format = 0; format <= ICE_FORMAT_PUFFIN; format++)
        if (name.len == strlen(ice_file_format_name(format)) &&
            strncasecmp((const char *)name.data, ice_file_format_name(format), name.len) == 0)
            return format;
    ice_cursor_fail(in);
    return ICE_FORMAT_PARQUET;
}

static void decode_field(ice_record_codec *codec, ice_cursor *in, const ice_binding *binding,
                         void *out)
{
    void *member = (char *)out + binding->field->offset;
    ice_entry *entry = out;
    ice_manifest_file *row = out;
    ice_slice bytes;

    switch (binding->field->slot) {
    case ICE_SLOT_INT:
    case ICE_SLOT_LONG:
        *(int64_t *)member = ice_cursor_zigzag(in);
        break;
    case ICE_SLOT_ENUM:
        *(int *)member = (int)ice_cursor_zigzag(in);
        break;
    case ICE_SLOT_FLAG:
    case ICE_SLOT_BOOL:
        *(bool *)member = ice_cursor_varint(in) != 0;
        break;
    case ICE_SLOT_TRISTATE:
        *(int *)member = ice_cursor_varint(in) != 0;
        break;
    case ICE_SLOT_TEXT:
        bytes = ice_avro_bytes(in);
        if (bytes.len && memchr(bytes.data, 0, bytes.len))
            ice_cursor_fail(in);
        *(const char **)member = keep(codec, bytes.data, bytes.len);
        break;
    case ICE_SLOT_BYTES:
        bytes = ice_avro_bytes(in);
        *(ice_slice *)member = (ice_slice){keep(codec, bytes.data, bytes.len), bytes.len};
        break;
    case ICE_SLOT_FORMAT:
        *(ice_file_format *)member = decode_format(in);
        break;
    case ICE_SLOT_BLOCK_SIZE:
        ice_cursor_varint(in);
        break;
    case ICE_SLOT_DATA_FILE:
        decode_fields(codec, in, binding->avro->type, binding->members, out);
        break;
    case ICE_SLOT_PARTITION:
        decode_partition(codec, in, binding, (ice_value *)entry->file.partition);
        break;
    case ICE_SLOT_COUNTS:
    case ICE_SLOT_BOUNDS:
        decode_metric_map(codec, in, binding);
        entry->file.metrics = codec->metrics.items;
        entry->file.metric_count = codec->metrics.count;
        break;
    case ICE_SLOT_SPLITS:
        entry->file.split_offsets = decode_array(&entry->file.split_count, codec, in, binding);
        break;
    case ICE_SLOT_EQUALITY_IDS:
        entry->file.equality_ids = decode_array(&entry->file.equality_id_count, codec, in, binding);
        break;
    case ICE_SLOT_SUMMARIES:
        row->summaries = decode_array(&row->summary_count, codec, in, binding);
        break;
    }
}

static void decode_fields(ice_record_codec *codec, ice_cursor *in, const ice_avro_type *type,
                          const ice_binding *bindings, void *out)
{
    for (size_t i = 0; i < type->field_count; i++) {
        if (!bindings[i].field)
            keep_unknown(codec, in, bindings[i].avro);
        else if (ice_avro_present(in, bindings[i].avro))
            decode_field(codec, in, &bindings[i], out);
    }
}

ice_status ice_record_decode(void *out, ice_slice *unknown, ice_record_codec *codec, ice_cursor *in,
                             ice_error *err)
{
    codec->metrics.count = 0;
    codec->unknown.len = 0;
    decode_fields(codec, in, codec->schema, codec->bindings, out);
    *unknown = ice_buf_slice(&codec->unknown);
    ICE_CHECK_ALLOC(!codec->out_of_memory && !codec->items.failed && !codec->unknown.failed);
    return in->bad ? ice_error_set(err, ICE_CORRUPT, "a record is damaged") : ICE_OK;
}

void ice_record_codec_clear(ice_record_codec *codec)
{
    ICE_VEC_CLEAR(&codec->metrics);
    ice_buf_clear(&codec->items);
    ice_buf_clear(&codec->unknown);
}
