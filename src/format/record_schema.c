/* The fields of manifests and manifest lists, and the Avro schemas that we write for them. */
#include <stdio.h>
#include <strings.h>

#include "base/quote.h"
#include "format/manifest.h"
#include "format/record.h"

#define ENTRY(member) offsetof(ice_entry, member)
#define METRIC(member) offsetof(ice_column_metrics, member)
#define ROW(member) offsetof(ice_manifest_file, member)
#define SUMMARY(member) offsetof(ice_partition_summary, member)

static const ice_record_field entry_fields[] = {
    {0, "status", ICE_SLOT_ENUM, ENTRY(status), "rrr", 0},
    {1, "snapshot_id", ICE_SLOT_LONG, ENTRY(file.snapshot_id), "ooo", 0},
    {3, "sequence_number", ICE_SLOT_LONG, ENTRY(file.sequence_number), "-oo", 0},
    {4, "file_sequence_number", ICE_SLOT_LONG, ENTRY(file.file_sequence_number), "-oo", 0},
    {2, "data_file", ICE_SLOT_DATA_FILE, 0, "rrr", 0},
    {0},
};

static const ice_record_field data_file_fields[] = {
    {134, "content", ICE_SLOT_ENUM, ENTRY(file.content), "-rr", 0},
    {100, "file_path", ICE_SLOT_TEXT, ENTRY(file.path), "rrr", 0},
    {101, "file_format", ICE_SLOT_FORMAT, ENTRY(file.format), "rrr", 0},
    {102, "partition", ICE_SLOT_PARTITION, 0, "rrr", 0},
    {103, "record_count", ICE_SLOT_LONG, ENTRY(file.record_count), "rrr", 0},
    {104, "file_size_in_bytes", ICE_SLOT_LONG, ENTRY(file.file_size), "rrr", 0},
    {105, "block_size_in_bytes", ICE_SLOT_BLOCK_SIZE, 0, "r--", 0},
    {108, "column_sizes", ICE_SLOT_COUNTS, METRIC(size), "ooo", 117},
    {109, "value_counts", ICE_SLOT_COUNTS, METRIC(value_count), "ooo", 119},
    {110, "null_value_counts", ICE_SLOT_COUNTS, METRIC(null_count), "ooo", 121},
    {137, "nan_value_counts", ICE_SLOT_COUNTS, METRIC(nan_count), "ooo", 138},
    {125, "lower_bounds", ICE_SLOT_BOUNDS, METRIC(lower), "ooo", 126},
    {128, "upper_bounds", ICE_SLOT_BOUNDS, METRIC(upper), "ooo", 129},
    {131, "key_metadata", ICE_SLOT_BYTES, ENTRY(file.key_metadata), "ooo", 0},
    {132, "split_offsets", ICE_SLOT_SPLITS, 0, "ooo", 133},
    {135, "equality_ids", ICE_SLOT_EQUALITY_IDS, 0, "-oo", 136},
    {140, "sort_order_id", ICE_SLOT_INT, ENTRY(file.sort_order_id), "ooo", 0},
    {142, "first_row_id", ICE_SLOT_LONG, ENTRY(file.first_row_id), "--o", 0},
    {143, "referenced_data_file", ICE_SLOT_TEXT, ENTRY(file.referenced_data_file), "-oo", 0},
    {144, "content_offset", ICE_SLOT_LONG, ENTRY(file.content_offset), "--o", 0},
    {145, "content_size_in_bytes", ICE_SLOT_LONG, ENTRY(file.content_size), "--o", 0},
    {0},
};

static const ice_record_field manifest_file_fields[] = {
    {500, "manifest_path", ICE_SLOT_TEXT, ROW(path), "rrr", 0},
    {501, "manifest_length", ICE_SLOT_LONG, ROW(length), "rrr", 0},
    {502, "partition_spec_id", ICE_SLOT_INT, ROW(spec_id), "rrr", 0},
    {517, "content", ICE_SLOT_FLAG, ROW(holds_deletes), "-rr", 0},
    {515, "sequence_number", ICE_SLOT_LONG, ROW(sequence_number), "-rr", 0},
    {516, "min_sequence_number", ICE_SLOT_LONG, ROW(min_sequence_number), "-rr", 0},
    {503, "added_snapshot_id", ICE_SLOT_LONG, ROW(added_snapshot_id), "rrr", 0},
    {504, "added_files_count", ICE_SLOT_INT, ROW(added_files), "orr", 0},
    {505, "existing_files_count", ICE_SLOT_INT, ROW(existing_files), "orr", 0},
    {506, "deleted_files_count", ICE_SLOT_INT, ROW(deleted_files), "orr", 0},
    {512, "added_rows_count", ICE_SLOT_LONG, ROW(added_rows), "-rr", 0},
    {513, "existing_rows_count", ICE_SLOT_LONG, ROW(existing_rows), "-rr", 0},
    {514, "deleted_rows_count", ICE_SLOT_LONG, ROW(deleted_rows), "-rr", 0},
    {507, "partitions", ICE_SLOT_SUMMARIES, 0, "ooo", 508},
    /* v1 has the row counts here instead. */
    {512, "added_rows_count", ICE_SLOT_LONG, ROW(added_rows), "o--", 0},
    {513, "existing_rows_count", ICE_SLOT_LONG, ROW(existing_rows), "o--", 0},
    {514, "deleted_rows_count", ICE_SLOT_LONG, ROW(deleted_rows), "o--", 0},
    {519, "key_metadata", ICE_SLOT_BYTES, ROW(key_metadata), "ooo", 0},
    {520, "first_row_id", ICE_SLOT_LONG, ROW(first_row_id), "--o", 0},
    {0},
};

static const ice_record_field summary_fields[] = {
    {509, "contains_null", ICE_SLOT_BOOL, SUMMARY(contains_null), "rrr", 0},
    {518, "contains_nan", ICE_SLOT_TRISTATE, SUMMARY(contains_nan), "ooo", 0},
    {510, "lower_bound", ICE_SLOT_BYTES, SUMMARY(lower), "ooo", 0},
    {511, "upper_bound", ICE_SLOT_BYTES, SUMMARY(upper), "ooo", 0},
    {0},
};

const ice_record ice_entry_record = {"manifest_entry", entry_fields};
const ice_record ice_data_file_record = {"r2", data_file_fields};
const ice_record ice_manifest_file_record = {"manifest_file", manifest_file_fields};
const ice_record ice_summary_record = {"r508", summary_fields};

/* The schema is written as text, then parsed. Names in it are ours or sanitised. */
typedef struct builder {
    ice_buf text;
    int version;
    const ice_spec *spec;
} builder;

static void put_record(builder *b, const ice_record *record, const ice_avro_type *from_type,
                       const ice_binding *from);

/* A named type is defined where it is first used, and only named after that. */
static void put_fixed(builder *b, const char *name, int size, const char *attributes)
{
    char definition[96];
    (void)snprintf(definition, sizeof definition, "{\"type\":\"fixed\",\"name\":\"%s\"", name);
    if (strstr(ice_buf_text(&b->text), definition))
        ice_buf_printf(&b->text, "\"%s\"", name);
    else
        ice_buf_printf(&b->text, "%s,\"size\":%d%s}", definition, size, attributes);
}

static void put_value_type(builder *b, const ice_type *type)
{
    char name[48], attributes[96];
    switch (type->kind) {
    case ICE_TYPE_DECIMAL:
        (void)snprintf(name, sizeof name, "decimal_%d_%d", type->precision, type->scale);
        (void)snprintf(attributes, sizeof attributes,
                       ",\"logicalType\":\"decimal\",\"precision\":%d,\"scale\":%d",
                       type->precision, type->scale);
        put_fixed(b, name, ice_decimal_width(type->precision), attributes);
        break;
    case ICE_TYPE_UUID:
        put_fixed(b, "uuid_fixed", type->length, ",\"logicalType\":\"uuid\"");
        break;
    case ICE_TYPE_FIXED:
        (void)snprintf(name, sizeof name, "fixed_%d", type->length);
        put_fixed(b, name, type->length, "");
        break;
    case ICE_TYPE_DATE:
        ice_buf_puts(&b->text, "{\"type\":\"int\",\"logicalType\":\"date\"}");
        break;
    case ICE_TYPE_TIME:
        ice_buf_puts(&b->text, "{\"type\":\"long\",\"logicalType\":\"time-micros\"}");
        break;
    case ICE_TYPE_BINARY:
        ice_buf_puts(&b->text, "\"bytes\"");
        break;
    case ICE_TYPE_UNKNOWN: /* a void field of a column that is gone: always null */
        ice_buf_puts(&b->text, "\"int\"");
        break;
    default:
        if (ice_type_is_timestamp(type))
            ice_buf_printf(&b->text,
                           "{\"type\":\"long\",\"logicalType\":\"timestamp-%s\","
                           "\"adjust-to-utc\":%s}",
                           ice_type_has_nanos(type) ? "nanos" : "micros",
                           ice_type_has_zone(type) ? "true" : "false");
        else
            ice_buf_printf(&b->text, "\"%s\"", ice_type_kind_name(type->kind));
    }
}

static void put_partition(builder *b)
{
    ice_buf_puts(&b->text, "{\"type\":\"record\",\"name\":\"r102\",\"fields\":[");
    for (size_t i = 0; i < b->spec->field_count; i++) {
        const ice_partition_field *field = &b->spec->fields[i];
        ice_buf_printf(&b->text, "%s{\"name\":\"", i ? "," : "");
        size_t start = b->text.len;
        ice_avro_sanitize_name(&b->text, field->name);
        bool renamed = !b->text.failed && strcmp(ice_buf_text(&b->text) + start, field->name) != 0;
        ice_buf_puts(&b->text, "\",\"type\":[\"null\",");
        put_value_type(b, field->type);
        ice_buf_puts(&b->text, "],\"default\":null,");
        if (renamed) {
            ice_buf_puts(&b->text, "\"iceberg-field-name\":");
            ice_quote_json(&b->text, ice_slice_of(field->name));
            ice_buf_putc(&b->text, ',');
        }
        ice_buf_printf(&b->text, "\"field-id\":%d}", field->id);
    }
    ice_buf_puts(&b->text, "]}");
}

static void put_type(builder *b, const ice_record_field *field, const ice_binding *from)
{
    static const char *const plain[] = {
        [ICE_SLOT_INT] = "int",       [ICE_SLOT_LONG] = "long",
        [ICE_SLOT_ENUM] = "int",      [ICE_SLOT_FLAG] = "int",
        [ICE_SLOT_BOOL] = "boolean",  [ICE_SLOT_TRISTATE] = "boolean",
        [ICE_SLOT_TEXT] = "string",   [ICE_SLOT_BYTES] = "bytes",
        [ICE_SLOT_FORMAT] = "string", [ICE_SLOT_BLOCK_SIZE] = "long",
    };
    int32_t inner = field->inner_id;
    switch (field->slot) {
    case ICE_SLOT_DATA_FILE:
        put_record(b, &ice_data_file_record, from ? from->avro->type : NULL,
                   from ? from->members : NULL);
        break;
    case ICE_SLOT_PARTITION:
        put_partition(b);
        break;
    case ICE_SLOT_COUNTS:
    case ICE_SLOT_BOUNDS:
        ice_buf_printf(&b->text,
                       "{\"type\":\"array\",\"items\":{\"type\":\"record\",\"name\":\"k%d_v%d\","
                       "\"fields\":[{\"name\":\"key\",\"type\":\"int\",\"field-id\":%d},"
                       "{\"name\":\"value\",\"type\":\"%s\",\"field-id\":%d}]},"
                       "\"logicalType\":\"map\"}",
                       inner, inner + 1, inner, field->slot == ICE_SLOT_COUNTS ? "long" : "bytes",
                       inner + 1);
        break;
    case ICE_SLOT_SPLITS:
    case ICE_SLOT_EQUALITY_IDS:
    case ICE_SLOT_SUMMARIES:
        ice_buf_puts(&b->text, "{\"type\":\"array\",\"items\":");
        if (field->slot == ICE_SLOT_SUMMARIES)
            put_record(b, &ice_summary_record, NULL, NULL);
        else
            ice_buf_puts(&b->text, field->slot == ICE_SLOT_SPLITS ? "\"long\"" : "\"int\"");
        ice_buf_printf(&b->text, ",\"element-id\":%d}", inner);
        break;
    default:
        ice_buf_printf(&b->text, "\"%s\"", plain[field->slot]);
    }
}

static void put_record(builder *b, const ice_record *record, const ice_avro_type *from_type,
                       const ice_binding *from)
{
    size_t from_count = from ? from_type->field_count : 0;
    const char *separator = "";
    ice_buf_printf(&b->text, "{\"type\":\"record\",\"name\":\"%s\",\"fields\":[", record->name);
    for (const ice_record_field *field = record->fields; field->name; field++) {
        char presence = field->presence[b->version - 1];
        const ice_binding *same = NULL;
        if (presence == '-')
            continue;
        for (size_t i = 0; i < from_count; i++)
            same = from[i].field == field ? &from[i] : same;
        ice_buf_printf(&b->text, "%s{\"name\":\"%s\",\"type\":%s", separator, field->name,
                       presence == 'o' ? "[\"null\"," : "");
        put_type(b, field, same);
        ice_buf_printf(&b->text, "%s,\"field-id\":%d}", presence == 'o' ? "],\"default\":null" : "",
                       field->id);
        separator = ",";
    }
    /* A required one has no value that we could give to our own records. */
    for (size_t i = 0; i < from_count; i++) {
        if (from[i].field || from[i].avro->null_branch < 0)
            continue;
        const char *json = ice_json_text(from[i].avro->json);
        ice_buf_printf(&b->text, ",%s", json ? json : "");
    }
    ice_buf_puts(&b->text, "]}");
}

static ice_codec manifest_codec(const ice_metadata *meta)
{
    const char *name = ice_metadata_property(meta, "write.manifest.compression-codec", "gzip");
    return strcasecmp(name, "uncompressed") == 0 ? ICE_CODEC_NONE
           : strcasecmp(name, "zstd") == 0       ? ICE_CODEC_ZSTD
           : strcasecmp(name, "snappy") == 0     ? ICE_CODEC_SNAPPY
                                                 : ICE_CODEC_DEFLATE;
}

ice_status ice_record_new_file(ice_avro_file **out, const ice_record *record,
                               const ice_metadata *meta, const ice_spec *spec,
                               const ice_record_codec *from, const json_object *pairs,
                               ice_error *err)
{
    ice_status rc;
    builder b = {.version = meta->format_version, .spec = spec};
    json_object *schema = NULL;
    ice_buf header = {0};

    *out = NULL;
    put_record(&b, record, from ? from->schema : NULL, from ? from->bindings : NULL);
    ICE_TRY(ice_buf_check(&b.text, err));
    ICE_TRY(ice_json_parse(&schema, ice_buf_slice(&b.text), err));
    ICE_TRY(ice_avro_header_encode(&header, schema, manifest_codec(meta), pairs, err));
    ICE_TRY(ice_avro_open(out, ice_buf_slice(&header), err));
done:
    json_object_put(schema);
    ice_buf_clear(&header);
    ice_buf_clear(&b.text);
    return rc;
}
