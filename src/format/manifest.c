/* Reading and writing a manifest's entries. */
#include "format/manifest.h"

#include <inttypes.h>
#include <math.h>

#include "format/record.h"

struct ice_manifest_reader {
    const ice_manifest_file *manifest;
    int flags;
    int64_t next_row_id;
    ice_avro_file *file;
    ice_record_codec codec;
    ice_entry entry;
    ice_arena entry_arena;
};

ice_status ice_manifest_reader_open(ice_manifest_reader **out, ice_slice bytes,
                                    const ice_manifest_file *manifest, const ice_metadata *meta,
                                    int flags, ice_error *err)
{
    ice_status rc;
    int64_t spec_id = manifest->spec_id;
    ice_manifest_reader *reader = calloc(1, sizeof *reader);

    *out = NULL;
    ICE_TRY_ALLOC(reader);
    reader->manifest = manifest;
    reader->flags = flags;
    reader->next_row_id = manifest->first_row_id;
    ICE_TRY(ice_avro_open(&reader->file, bytes, err));
    if (spec_id == ICE_NONE &&
        !ice_text_to_int(&spec_id, ice_avro_header_value(reader->file, "partition-spec-id")))
        spec_id = 0;
    reader->codec = (ice_record_codec){
        .schema = reader->file->schema,
        .spec = ice_metadata_spec(meta, spec_id),
        .arena = &reader->entry_arena,
        .measured = flags & ICE_READ_METRICS ? ICE_ALL_COLUMNS : 0,
    };
    if (!reader->codec.spec)
        ICE_FAIL(ICE_CORRUPT, "the table has no partition spec %" PRId64, spec_id);
    ICE_TRY(ice_record_bind(&reader->codec, &reader->file->arena, &ice_entry_record, err));
    *out = reader;
    reader = NULL;
done:
    ice_manifest_reader_free(reader);
    return rc;
}

void ice_manifest_reader_want_metrics(ice_manifest_reader *reader, ice_column_mask columns)
{
    reader->codec.measured = columns;
}

const char *ice_manifest_reader_header(const ice_manifest_reader *reader, const char *key)
{
    return ice_avro_header_value(reader->file, key);
}

static ice_status inherit(ice_manifest_reader *reader, ice_entry *entry, ice_error *err)
{
    const ice_manifest_file *manifest = reader->manifest;
    ice_data_file *file = &entry->file;
    /* A v1 manifest has no sequence numbers, and its list row says 0. */
    bool inherits = entry->status == ICE_ENTRY_ADDED || manifest->sequence_number == 0;

    if (file->snapshot_id == ICE_NONE)
        file->snapshot_id = manifest->added_snapshot_id;
    if (file->sequence_number == ICE_NONE && inherits)
        file->sequence_number = manifest->sequence_number;
    if (file->file_sequence_number == ICE_NONE && inherits)
        file->file_sequence_number = manifest->sequence_number;
    if (entry->status == ICE_ENTRY_DELETED)
        return ICE_OK;
    if (file->sequence_number == ICE_NONE)
        return ice_error_set(err, ICE_CORRUPT, "the entry for %s has no sequence number",
                             file->path);
    if (file->content == ICE_CONTENT_DATA && file->first_row_id == ICE_NONE &&
        reader->next_row_id != ICE_NONE) {
        file->first_row_id = reader->next_row_id;
        if (__builtin_add_overflow(reader->next_row_id, file->record_count, &reader->next_row_id))
            return ice_error_set(err, ICE_CORRUPT, "its row ids overflow");
    }
    return ICE_OK;
}

ice_status ice_manifest_reader_next(ice_entry **out, ice_manifest_reader *reader, ice_error *err)
{
    /* Sums of counts and sizes below this can't overflow in any real number of files. */
    const int64_t most = INT64_C(1) << 48;
    const ice_spec *spec = reader->codec.spec;
    ice_entry *entry = &reader->entry;
    ice_data_file *file = &entry->file;
    ice_cursor *in;

    *out = NULL;
    ICE_CHECK(ice_avro_next(&in, reader->file, err));
    if (!in)
        return ICE_OK;
    ice_arena_reset(&reader->entry_arena);
    ice_value *partition = ICE_ARENA_NEW(&reader->entry_arena, ice_value, spec->field_count);
    ICE_CHECK_ALLOC(partition);
    for (size_t i = 0; i < spec->field_count; i++)
        partition[i].is_null = true;
    *entry = (ice_entry){.file = ice_data_file_blank()};
    file->spec = spec;
    file->partition = partition;
    file->record_count = file->file_size = ICE_NONE;

    ICE_CHECK(ice_record_decode(entry, &entry->unknown, &reader->codec, in, err));
    if (!file->path || (unsigned)entry->status > ICE_ENTRY_DELETED ||
        (unsigned)file->content > ICE_CONTENT_EQUALITY_DELETES || file->record_count < 0 ||
        file->record_count > most || file->file_size < 0 || file->file_size > most ||
        (file->content != ICE_CONTENT_DATA) != reader->manifest->holds_deletes)
        return ice_error_set(err, ICE_CORRUPT,
                             "an entry has no valid path, status, content or size");
    if (file->key_metadata.len)
        return ice_error_set(err, ICE_UNSUPPORTED, "%s is encrypted, which is not supported",
                             file->path);
    if (!(reader->flags & ICE_READ_AS_STORED))
        ICE_CHECK(inherit(reader, entry, err));
    *out = entry;
    return ICE_OK;
}

void ice_manifest_reader_free(ice_manifest_reader *reader)
{
    if (!reader)
        return;
    ice_record_codec_clear(&reader->codec);
    ice_avro_free(reader->file);
    ice_arena_clear(&reader->entry_arena);
    free(reader);
}

typedef struct value_range {
    ice_value lower, upper; /* null until a value is seen */
    bool has_null, has_nan;
} value_range;

struct ice_manifest_writer {
    ice_avro_file *own_header; /* NULL if it is a reader's */
    ice_record_codec codec;
    ice_avro_writer avro;
    ice_manifest_file row;
    value_range *ranges;
    ice_arena arena;
};

/* Takes over `own_header`. */
static ice_status start_writer(ice_manifest_writer **out, ice_avro_file *own_header,
                               const ice_avro_file *header, const ice_spec *spec,
                               bool holds_deletes, ice_error *err)
{
    ice_status rc;
    ice_manifest_writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        ice_avro_free(own_header);
        return ice_error_no_memory(err);
    }
    writer->own_header = own_header;
    writer->codec = (ice_record_codec){.schema = header->schema, .spec = spec};
    writer->row = (ice_manifest_file){.spec_id = spec->id,
                                      .holds_deletes = holds_deletes,
                                      .min_sequence_number = ICE_NONE,
                                      .first_row_id = ICE_NONE};
    ice_avro_writer_init(&writer->avro, header);
    ICE_TRY(ice_record_bind(&writer->codec, &writer->arena, &ice_entry_record, err));
    ICE_TRY_ALLOC(writer->ranges = ICE_ARENA_NEW(&writer->arena, value_range, spec->field_count));
    for (size_t i = 0; i < spec->field_count; i++)
        writer->ranges[i].lower = writer->ranges[i].upper = ICE_NULL_VALUE;
    *out = writer;
    writer = NULL;
done:
    ice_manifest_writer_free(writer);
    return rc;
}

/* Readers bind the header's spec to the header's schema, so that must have its source columns. */
static const ice_schema *schema_for_spec(const ice_metadata *meta, const ice_spec *spec)
{
    for (size_t i = meta->schema_count + 1; i-- > 0;) {
        const ice_schema *schema = i == meta->schema_count ? meta->schema : &meta->schemas[i];
        size_t found = 0;
        while (found < spec->field_count &&
               ice_type_find_id(schema->root, spec->fields[found].source_id))
            found++;
        if (found == spec->field_count)
            return schema;
    }
    return meta->schema;
}

static bool set_json_text(json_object *pairs, const char *key, const json_object *value)
{
    /* Making text changes the object, which other threads may be reading. */
    json_object *copy = ice_json_copy(value);
    bool ok = copy && ice_json_set_string(pairs, key, ice_json_text(copy));
    json_object_put(copy);
    return ok;
}

ice_status ice_manifest_writer_new(ice_manifest_writer **out, const ice_metadata *meta,
                                   const ice_spec *spec, bool holds_deletes,
                                   const ice_manifest_reader *from, ice_error *err)
{
    ice_status rc;
    ice_avro_file *header;
    const ice_schema *schema = schema_for_spec(meta, spec);
    json_object *pairs = json_object_new_object();

    *out = NULL;
    for (size_t i = 0; i < spec->field_count; i++)
        if (spec->fields[i].type->kind == ICE_TYPE_UNKNOWN &&
            spec->fields[i].transform.kind != ICE_TRANSFORM_VOID)
            ICE_FAIL(ICE_UNSUPPORTED, "the partition field %s has an unknown transform or column",
                     spec->fields[i].name);
    ICE_TRY_ALLOC(set_json_text(pairs, "schema", schema->json) &&
                  ice_json_set_int(pairs, "schema-id", schema->id) &&
                  set_json_text(pairs, "partition-spec", spec->fields_json) &&
                  ice_json_set_int(pairs, "partition-spec-id", spec->id) &&
                  ice_json_set_int(pairs, "format-version", meta->format_version) &&
                  (meta->format_version < 2 ||
                   ice_json_set_string(pairs, "content", holds_deletes ? "deletes" : "data")));
    ICE_TRY(ice_record_new_file(&header, &ice_entry_record, meta, spec, from ? &from->codec : NULL,
                                pairs, err));
    rc = start_writer(out, header, header, spec, holds_deletes, err);
done:
    json_object_put(pairs);
    return rc;
}

ice_status ice_manifest_writer_like(ice_manifest_writer **out, const ice_manifest_reader *from,
                                    ice_error *err)
{
    *out = NULL;
    return start_writer(out, NULL, from->file, from->codec.spec, from->manifest->holds_deletes,
                        err);
}

static bool widen(value_range *range, ice_arena *arena, const ice_type *type, ice_value value)
{
    if (value.is_null || (ice_type_is_floating(type) && isnan(value.real))) {
        *(value.is_null ? &range->has_null : &range->has_nan) = true;
        return true;
    }
    bool is_lowest = range->lower.is_null || ice_value_compare(type, &value, &range->lower) < 0;
    bool is_highest = ice_value_compare(type, &value, &range->upper) > 0;
    if ((is_lowest || is_highest) && !ice_value_keep(&value, arena, type))
        return false;
    range->lower = is_lowest ? value : range->lower;
    range->upper = is_highest ? value : range->upper;
    return true;
}

ice_status ice_manifest_writer_add(ice_manifest_writer *writer, const ice_entry *entry,
                                   ice_error *err)
{
    const ice_data_file *file = &entry->file;
    const ice_spec *spec = writer->codec.spec;
    ice_manifest_file *row = &writer->row;
    int64_t *files[] = {&row->existing_files, &row->added_files, &row->deleted_files};
    int64_t *rows[] = {&row->existing_rows, &row->added_rows, &row->deleted_rows};

    ++*files[entry->status];
    *rows[entry->status] += file->record_count;
    if (entry->status != ICE_ENTRY_DELETED && file->sequence_number != ICE_NONE &&
        (row->min_sequence_number == ICE_NONE || file->sequence_number < row->min_sequence_number))
        row->min_sequence_number = file->sequence_number;
    for (size_t i = 0; i < spec->field_count; i++)
        ICE_CHECK_ALLOC(
            widen(&writer->ranges[i], &writer->arena, spec->fields[i].type, file->partition[i]));

    ice_record_encode(&writer->avro.block, &writer->codec, entry, entry->unknown);
    return ice_avro_writer_next(&writer->avro, err);
}

size_t ice_manifest_writer_size(const ice_manifest_writer *writer)
{
    return writer->avro.out.len;
}

static bool encode_bound(ice_slice *out, ice_arena *arena, const ice_type *type,
                         const ice_value *value)
{
    if (value->is_null)
        return true;
    ice_buf bytes = {0};
    ice_value_encode(&bytes, type, value);
    *out = (ice_slice){(const uint8_t *)ice_arena_text(arena, &bytes), bytes.len};
    ice_buf_clear(&bytes);
    return out->data != NULL;
}

ice_status ice_manifest_writer_finish(ice_slice *bytes, ice_manifest_file *row, ice_arena *arena,
                                      ice_manifest_writer *writer, ice_error *err)
{
    const ice_spec *spec = writer->codec.spec;
    ICE_CHECK(ice_avro_writer_finish(&writer->avro, err));
    ice_partition_summary *summaries =
        ICE_ARENA_NEW(arena, ice_partition_summary, spec->field_count);
    ICE_CHECK_ALLOC(summaries);
    for (size_t i = 0; i < spec->field_count; i++) {
        const value_range *range = &writer->ranges[i];
        summaries[i].contains_null = range->has_null;
        summaries[i].contains_nan = range->has_nan;
        ICE_CHECK_ALLOC(
            encode_bound(&summaries[i].lower, arena, spec->fields[i].type, &range->lower) &&
            encode_bound(&summaries[i].upper, arena, spec->fields[i].type, &range->upper));
    }
    *bytes = ice_buf_slice(&writer->avro.out);
    *row = writer->row;
    row->length = (int64_t)bytes->len;
    row->summaries = summaries;
    row->summary_count = spec->field_count;
    return ICE_OK;
}

void ice_manifest_writer_free(ice_manifest_writer *writer)
{
    if (!writer)
        return;
    ice_avro_writer_clear(&writer->avro);
    ice_avro_free(writer->own_header);
    ice_arena_clear(&writer->arena);
    free(writer);
}
