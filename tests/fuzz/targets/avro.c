/* Manifest lists and manifests. What is read must be written so that it reads the same. */
#include "codec/avro.h"

#include "../fuzz.h"
#include "../sandbox.h"
#include "column/partition_path.h"
#include "format/manifest.h"

/* The header, mostly a schema in JSON, dwarfs the records; so some inputs are records alone. */
enum {
    AS_LIST = 1,
    AS_DELETES = 2,
    RECORDS_ONLY = 4,
    WITH_EXTRA = 8,
    CHOICES = 16,
};

static const ice_codec codecs[] = {ICE_CODEC_NONE, ICE_CODEC_DEFLATE, ICE_CODEC_SNAPPY,
                                   ICE_CODEC_ZSTD};

static ice_status read_list(ice_slice bytes, ice_error *err)
{
    ice_manifest_list list = {0}, again = {0};
    ice_buf written = {0};
    ice_status rc;

    ICE_TRY(ice_manifest_list_decode(&list, bytes, err));
    ICE_TRY(ice_manifest_list_reencode(&written, &list, err));
    MUST(ice_manifest_list_decode(&again, ice_buf_slice(&written), &problem));
    REQUIRE(again.manifests.count == list.manifests.count);
    for (size_t i = 0; i < list.manifests.count; i++) {
        const ice_manifest_file *a = &list.manifests.items[i], *b = &again.manifests.items[i];
        REQUIRE(strcmp(a->path, b->path) == 0 && a->added_rows == b->added_rows &&
                a->sequence_number == b->sequence_number && a->summary_count == b->summary_count);
    }
    written.len = 0;
    ICE_TRY(ice_manifest_list_encode(&written, &list, sample_metadata(), sample_metadata()->current,
                                     err));
done:
    ice_manifest_list_clear(&list);
    ice_manifest_list_clear(&again);
    ice_buf_clear(&written);
    return rc;
}

/* Appends the entries to `described`, and copies them to `copy` if that is given. */
static ice_status read_manifest(ice_buf *described, ice_buf *copy, ice_slice bytes,
                                bool holds_deletes, ice_error *err)
{
    ice_manifest_file row = ice_manifest_file_blank(), written_row;
    ice_manifest_reader *reader = NULL;
    ice_manifest_writer *writer = NULL;
    ice_arena arena = {0};
    ice_status rc;

    row.holds_deletes = holds_deletes;
    ICE_TRY(ice_manifest_reader_open(&reader, bytes, &row, sample_metadata(),
                                     ICE_READ_METRICS | ICE_READ_AS_STORED, err));
    if (copy)
        ICE_TRY(ice_manifest_writer_like(&writer, reader, err));
    for (;;) {
        ice_entry *entry;
        ICE_TRY(ice_manifest_reader_next(&entry, reader, err));
        if (!entry)
            break;
        const ice_data_file *file = ice_data_file_copy(&arena, &entry->file, true);
        ICE_TRY_ALLOC(file);
        ice_buf_printf(described, "%d %s %lld %lld ", entry->status, file->path,
                       (long long)file->record_count, (long long)file->sequence_number);
        ice_partition_path(described, file->spec, file->partition, true);
        if (writer)
            ICE_TRY(ice_manifest_writer_add(writer, entry, err));
    }
    if (writer) {
        ICE_TRY(ice_manifest_writer_finish(&bytes, &written_row, &arena, writer, err));
        ice_buf_append(copy, bytes.data, bytes.len);
    }
done:
    ice_manifest_writer_free(writer);
    ice_manifest_reader_free(reader);
    ice_arena_clear(&arena);
    return rc;
}

static ice_status copy_manifest(ice_slice bytes, bool holds_deletes, ice_error *err)
{
    ice_buf before = {0}, after = {0}, copy = {0};
    ice_status rc = read_manifest(&before, &copy, bytes, holds_deletes, err);

    if (rc == ICE_OK) {
        MUST(read_manifest(&after, NULL, ice_buf_slice(&copy), holds_deletes, &problem));
        REQUIRE(ice_slice_equal(ice_buf_slice(&before), ice_buf_slice(&after)));
    }
    ice_buf_clear(&before);
    ice_buf_clear(&after);
    ice_buf_clear(&copy);
    return rc;
}

static bool is_list(const sandbox_file *file)
{
    return strstr(file->path, "/snap-") != NULL;
}

/* The header of the sample's last list or manifest. */
static const ice_avro_file *model(bool of_list)
{
    static ice_avro_file *models[2];
    const sandbox_file *file;

    for (size_t i = 0, known = models[of_list] != NULL; !known && (file = sandbox_file_at(i));
         i++) {
        if (ice_ends_with(file->path, ".avro") && is_list(file) == of_list) {
            ice_avro_free(models[of_list]);
            MUST(ice_avro_open(&models[of_list], file->bytes, &problem));
        }
    }
    REQUIRE(models[of_list]);
    return models[of_list];
}

/* The same header with a codec, and a last field that we don't know, of many types. */
static const ice_avro_file *extended_model(bool of_list, size_t codec)
{
    static const char extra[] =
        "{\"name\":\"extra\",\"field-id\":9999,\"type\":[\"null\",\"float\",{\"type\":\"map\","
        "\"values\":{\"type\":\"array\",\"items\":{\"type\":\"fixed\",\"name\":\"f\",\"size\":1}}},"
        "{\"type\":\"enum\",\"name\":\"e\",\"symbols\":[\"a\"]},\"f\"]}";
    static ice_avro_file *models[2][ICE_COUNT(codecs)];

    if (!models[of_list][codec]) {
        json_object *schema = ice_json_copy(model(of_list)->schema_json);
        json_object *pairs = json_object_new_object();
        ice_buf header = {0};
        REQUIRE(ice_json_push(ice_json_get(schema, "fields"), json_tokener_parse(extra)));
        MUST(ice_avro_header_encode(&header, schema, codecs[codec], pairs, &problem));
        MUST(ice_avro_open(&models[of_list][codec], ice_buf_slice(&header), &problem));
        ice_buf_clear(&header);
        json_object_put(schema);
        json_object_put(pairs);
    }
    return models[of_list][codec];
}

static ice_status run(ice_slice input, ice_error *err)
{
    size_t choice = fuzz_choose(&input, CHOICES);
    ice_buf file = {0};

    if (choice & RECORDS_ONLY) {
        fuzz_frame_avro(&file,
                        choice & WITH_EXTRA ? extended_model(choice & AS_LIST, 0)
                                            : model(choice & AS_LIST),
                        input);
        input = ice_buf_slice(&file);
    }
    ice_status rc =
        choice & AS_LIST ? read_list(input, err) : copy_manifest(input, choice & AS_DELETES, err);
    ice_buf_clear(&file);
    return rc;
}

static void seed_variants(fuzz_seeds *out, uint8_t choice)
{
    const ice_avro_file *file = model(choice & AS_LIST);
    const ice_avro_field record = {.type = file->schema, .null_branch = -1};
    ice_cursor blocks = file->blocks;
    ice_buf first = {0};

    uint8_t choices[] = {choice | RECORDS_ONLY, (uint8_t)ice_cursor_zigzag(&blocks)};
    ice_slice records = ice_avro_bytes(&blocks);
    fuzz_add_seed(out, ICE_KEY(choices), records);

    ice_cursor in = ice_cursor_of(records);
    ice_avro_skip_field(&in, &record);
    ice_buf_putc(&first, 1);
    ice_buf_append(&first, records.data, records.len - ice_cursor_left(&in));
    ice_buf_append(&first, "\4\2\2k\4ab\0\0", 9);
    choices[0] |= WITH_EXTRA;
    fuzz_add_seed(out, ICE_KEY(choices[0]), ice_buf_slice(&first));
    for (size_t i = 0; i < ICE_COUNT(codecs); i++) {
        ice_buf whole = {0};
        fuzz_frame_avro(&whole, extended_model(choice & AS_LIST, i), ice_buf_slice(&first));
        fuzz_add_seed(out, ICE_KEY(choice), ice_buf_slice(&whole));
        ice_buf_clear(&whole);
    }
    ice_buf_clear(&first);
}

static void make_seeds(fuzz_seeds *out)
{
    const sandbox_file *file;

    for (size_t i = 0; (file = sandbox_file_at(i)); i++) {
        uint8_t choice = is_list(file) ? AS_LIST : 0;
        if (ice_ends_with(file->path, ".avro"))
            fuzz_add_seed(out, ICE_KEY(choice), file->bytes);
    }
    seed_variants(out, AS_LIST);
    seed_variants(out, 0);
}

const fuzz_target fuzz_avro = {"avro", run, make_seeds, NULL};
