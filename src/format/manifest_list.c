#include <inttypes.h>
#include <stdio.h>

#include "format/manifest.h"
#include "format/record.h"

enum {
    MAX_MANIFESTS = 2000000
};

ice_manifest_file ice_manifest_file_blank(void)
{
    return (ice_manifest_file){
        .length = ICE_NONE,
        .spec_id = ICE_NONE,
        .added_snapshot_id = ICE_NONE,
        .added_files = ICE_NONE,
        .existing_files = ICE_NONE,
        .deleted_files = ICE_NONE,
        .added_rows = ICE_NONE,
        .existing_rows = ICE_NONE,
        .deleted_rows = ICE_NONE,
        .first_row_id = ICE_NONE,
    };
}

/* Sums of such counts over a list can't overflow. */
static bool has_likely_counts(const ice_manifest_file *row)
{
    const int64_t most = INT64_MAX / 4 / MAX_MANIFESTS;
    const int64_t counts[] = {row->length, row->added_files, row->existing_files,
                              row->deleted_files};

    for (size_t i = 0; i < ICE_COUNT(counts); i++)
        if (counts[i] > most || counts[i] < -most)
            return false;
    return true;
}

ice_status ice_manifest_list_decode(ice_manifest_list *out, ice_slice bytes, ice_error *err)
{
    ice_status rc;
    ice_record_codec codec = {.arena = &out->arena};

    ICE_TRY(ice_avro_open(&out->origin, bytes, err));
    codec.schema = out->origin->schema;
    ICE_TRY(ice_record_bind(&codec, &out->arena, &ice_manifest_file_record, err));
    for (;;) {
        ice_cursor *in;
        ice_manifest_file row = ice_manifest_file_blank();
        ICE_TRY(ice_avro_next(&in, out->origin, err));
        if (!in)
            break;
        ICE_TRY(ice_record_decode(&row, &row.unknown, &codec, in, err));
        if (!row.path || row.spec_id < 0)
            ICE_FAIL(ICE_CORRUPT, "it is not a manifest list");
        if (!has_likely_counts(&row))
            ICE_FAIL(ICE_CORRUPT, "it records an impossible length or count for %s", row.path);
        if (out->manifests.count == MAX_MANIFESTS)
            ICE_FAIL(ICE_CORRUPT, "it is over the limit of %d manifests", MAX_MANIFESTS);
        if (row.key_metadata.len)
            ICE_FAIL(ICE_UNSUPPORTED, "encrypted manifests are not supported");
        if (row.unknown.len)
            ICE_TRY_ALLOC(row.unknown.data =
                              ice_arena_copy(&out->arena, row.unknown.data, row.unknown.len));
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&out->manifests, row));
    }
done:
    ice_record_codec_clear(&codec);
    return rc;
}

static ice_status encode_as(ice_buf *out, const ice_manifest_list *list, const ice_avro_file *file,
                            ice_error *err)
{
    ice_status rc;
    ice_arena arena = {0};
    ice_record_codec codec = {.schema = file->schema};
    ice_avro_writer writer;

    ice_avro_writer_init(&writer, file);
    ICE_TRY(ice_record_bind(&codec, &arena, &ice_manifest_file_record, err));
    for (size_t i = 0; i < list->manifests.count; i++) {
        const ice_manifest_file *row = &list->manifests.items[i];
        ice_record_encode(&writer.block, &codec, row, row->unknown);
        ICE_TRY(ice_avro_writer_next(&writer, err));
    }
    ICE_TRY(ice_avro_writer_finish(&writer, err));
    ice_buf_append(out, writer.out.data, writer.out.len);
    rc = ice_buf_check(out, err);
done:
    ice_avro_writer_clear(&writer);
    ice_arena_clear(&arena);
    return rc;
}

ice_status ice_manifest_list_reencode(ice_buf *out, const ice_manifest_list *list, ice_error *err)
{
    return encode_as(out, list, list->origin, err);
}

static bool set_number(json_object *pairs, const char *key, int64_t number)
{
    char text[24] = "null";
    if (number != ICE_NONE)
        (void)snprintf(text, sizeof text, "%" PRId64, number);
    return ice_json_set_string(pairs, key, text);
}

ice_status ice_manifest_list_encode(ice_buf *out, const ice_manifest_list *list,
                                    const ice_metadata *meta, const ice_snapshot *snapshot,
                                    ice_error *err)
{
    ice_status rc;
    ice_arena arena = {0};
    ice_record_codec from = {.schema = list->origin ? list->origin->schema : NULL};
    ice_avro_file *file = NULL;
    json_object *pairs = json_object_new_object();

    ICE_TRY_ALLOC(
        set_number(pairs, "snapshot-id", snapshot->id) &&
        set_number(pairs, "parent-snapshot-id", snapshot->parent_id) &&
        set_number(pairs, "format-version", meta->format_version) &&
        (meta->format_version < 2 ||
         set_number(pairs, "sequence-number", snapshot->sequence_number)) &&
        (meta->format_version < 3 || set_number(pairs, "first-row-id", meta->next_row_id)));
    if (from.schema)
        ICE_TRY(ice_record_bind(&from, &arena, &ice_manifest_file_record, err));
    ICE_TRY(ice_record_new_file(&file, &ice_manifest_file_record, meta, NULL,
                                from.schema ? &from : NULL, pairs, err));
    ICE_TRY(encode_as(out, list, file, err));
done:
    ice_avro_free(file);
    json_object_put(pairs);
    ice_arena_clear(&arena);
    return rc;
}

void ice_manifest_list_clear(ice_manifest_list *list)
{
    ICE_VEC_CLEAR(&list->manifests);
    ice_avro_free(list->origin);
    ice_arena_clear(&list->arena);
    list->origin = NULL;
}
