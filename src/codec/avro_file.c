/* Avro's container format: a header, then compressed blocks of records. */
#include <endian.h>

#include "base/random.h"
#include "codec/avro.h"
#include "codec/checksum.h"

#define MAGIC "Obj\1"
#define MAX_TOTAL_BYTES ((size_t)2 << 30)

enum {
    SYNC_BYTES = 16,
    BLOCK_BYTES = 256 << 10,
    MAX_BLOCK_BYTES = 512 << 20,
    MAX_HEADER_KEYS = 10000,
    /* Manifests shrink only a little more at higher levels, at several times the cost. */
    LEVEL = 1,
};

static const struct {
    const char *name;
    ice_codec codec;
} codecs[] = {{"null", ICE_CODEC_NONE},
              {"deflate", ICE_CODEC_DEFLATE},
              {"snappy", ICE_CODEC_SNAPPY},
              {"zstandard", ICE_CODEC_ZSTD}};

static ice_status read_header(ice_avro_file *file, ice_slice bytes, ice_error *err)
{
    ice_cursor in = ice_cursor_of(bytes);
    if (!ice_slice_equal(ice_cursor_take(&in, 4), ice_slice_of(MAGIC)))
        return ice_error_set(err, ICE_CORRUPT,
                             bytes.len ? "it is not an Avro file" : "it is empty");
    for (size_t count; (count = ice_avro_block_count(&in));) {
        if (file->pairs.count + count > MAX_HEADER_KEYS)
            return ice_error_set(err, ICE_CORRUPT,
                                 "its Avro header is damaged, or over the limit of %d keys",
                                 MAX_HEADER_KEYS);
        while (count-- > 0 && !in.bad) {
            ice_slice key = ice_avro_bytes(&in), value = ice_avro_bytes(&in);
            ice_avro_pair pair = {ice_arena_copy(&file->arena, key.data, key.len),
                                  {ice_arena_copy(&file->arena, value.data, value.len), value.len}};
            ICE_CHECK_ALLOC(pair.key && pair.value.data && ICE_VEC_PUSH(&file->pairs, pair));
        }
    }
    ice_cursor_take(&in, SYNC_BYTES);
    if (in.bad)
        return ice_error_set(err, ICE_CORRUPT, "its Avro header is truncated or damaged");
    file->header.len = bytes.len - ice_cursor_left(&in);
    ICE_CHECK_ALLOC(file->header.data = ice_arena_copy(&file->arena, bytes.data, file->header.len));
    file->blocks = in;
    return ICE_OK;
}

ice_status ice_avro_open(ice_avro_file **out, ice_slice bytes, ice_error *err)
{
    ice_status rc;
    ice_avro_file *file = calloc(1, sizeof *file);

    *out = NULL;
    ICE_TRY_ALLOC(file);
    ICE_TRY(read_header(file, bytes, err));

    const char *codec = ice_avro_header_value(file, "avro.codec");
    size_t known = 0;
    while (codec && known < ICE_COUNT(codecs) && strcmp(codecs[known].name, codec) != 0)
        known++;
    if (known == ICE_COUNT(codecs))
        ICE_FAIL(ICE_UNSUPPORTED, "the Avro codec '%s' is not supported", codec);
    file->codec = codecs[known].codec;

    const char *schema = ice_avro_header_value(file, "avro.schema");
    ICE_TRY(ice_json_parse(&file->schema_json, ice_slice_of(schema ? schema : ""), err));
    ICE_TRY(ice_avro_schema_parse(&file->schema, &file->arena, file->schema_json, err));
    if (file->schema->kind != ICE_AVRO_RECORD)
        ICE_FAIL(ICE_CORRUPT, "its Avro schema is not a record");
    *out = file;
    file = NULL;
done:
    ice_avro_free(file);
    return rc;
}

const char *ice_avro_header_value(const ice_avro_file *file, const char *key)
{
    for (size_t i = 0; i < file->pairs.count; i++)
        if (strcmp(file->pairs.items[i].key, key) == 0)
            return (const char *)file->pairs.items[i].value.data;
    return NULL;
}

static ice_slice sync_marker(const ice_avro_file *file)
{
    return (ice_slice){file->header.data + file->header.len - SYNC_BYTES, SYNC_BYTES};
}

static uint32_t snappy_trailer(const ice_buf *plain)
{
    return htobe32(ice_crc32(0, plain->data, plain->len));
}

static ice_status read_block(ice_avro_file *file, ice_error *err)
{
    file->block_records = file->records_left = ice_cursor_zigzag(&file->blocks);
    ice_slice block = ice_avro_bytes(&file->blocks);
    size_t trailer = file->codec == ICE_CODEC_SNAPPY ? sizeof(uint32_t) : 0;
    if (!ice_slice_equal(ice_cursor_take(&file->blocks, SYNC_BYTES), sync_marker(file)) ||
        file->records_left < 0 || block.len < trailer)
        return ice_error_set(err, ICE_CORRUPT, "an Avro block is truncated or damaged");

    if (file->codec != ICE_CODEC_NONE) {
        block.len -= trailer;
        file->plain.len = 0;
        ICE_CHECK(ice_decompress_append(&file->plain, &file->codecs, file->codec, block,
                                        MAX_BLOCK_BYTES, err));
        uint32_t crc = trailer ? snappy_trailer(&file->plain) : 0;
        if (trailer && memcmp(&crc, block.data + block.len, trailer) != 0)
            return ice_error_set(err, ICE_CORRUPT, "an Avro block fails its checksum");
        block = ice_buf_slice(&file->plain);
    }
    file->records = ice_cursor_of(block);
    file->block_size = block.len;
    file->total_size += block.len;
    if (file->total_size > MAX_TOTAL_BYTES)
        return ice_error_set(err, ICE_CORRUPT, "it expands past the limit of %zu MiB",
                             MAX_TOTAL_BYTES >> 20);
    if ((uint64_t)file->records_left > block.len)
        ice_cursor_fail(&file->records);
    return ICE_OK;
}

ice_status ice_avro_next(ice_cursor **record, ice_avro_file *file, ice_error *err)
{
    *record = NULL;
    for (;;) {
        if (file->records.bad || (!file->records_left && ice_cursor_left(&file->records)))
            return ice_error_set(err, ICE_CORRUPT, "an Avro record does not fit its schema");
        if (file->records_left) {
            file->records_left--;
            file->last_record_size = ice_cursor_left(&file->records);
            *record = &file->records;
            return ICE_OK;
        }
        if (!ice_cursor_left(&file->blocks))
            return ICE_OK;
        ICE_CHECK(read_block(file, err));
    }
}

bool ice_avro_ends_on_full_block(const ice_avro_file *file)
{
    /* Python's and Rust's libraries, Java's, and ours go by size; Go's by the number of records. */
    static const size_t sizes[] = {ICE_AVRO_LEAST_FULL_BLOCK, 64000, BLOCK_BYTES};

    for (size_t i = 0; i < ICE_COUNT(sizes); i++)
        if (file->block_size >= sizes[i] && file->block_size - file->last_record_size <= sizes[i])
            return true;
    return file->block_records == 100;
}

void ice_avro_free(ice_avro_file *file)
{
    if (!file)
        return;
    ICE_VEC_CLEAR(&file->pairs);
    json_object_put(file->schema_json);
    ice_arena_clear(&file->arena);
    ice_buf_clear(&file->plain);
    ice_codecs_clear(&file->codecs);
    free(file);
}

static void put_pair(ice_buf *out, const char *key, const char *value)
{
    ice_avro_put_bytes(out, ice_slice_of(key));
    ice_avro_put_bytes(out, ice_slice_of(value));
}

ice_status ice_avro_header_encode(ice_buf *out, json_object *schema, ice_codec codec,
                                  const json_object *pairs, ice_error *err)
{
    uint8_t sync[SYNC_BYTES];
    const char *schema_text = ice_json_text(schema);
    ICE_CHECK_ALLOC(schema_text);
    size_t known = 0;
    while (known + 1 < ICE_COUNT(codecs) && codecs[known].codec != codec)
        known++;

    ice_buf_puts(out, MAGIC);
    ice_buf_zigzag(out, json_object_object_length(pairs) + 2);
    put_pair(out, "avro.schema", schema_text);
    put_pair(out, "avro.codec", codecs[known].name);
    ICE_JSON_EACH(pair, pairs) {
        const char *text = json_object_is_type(pair.value, json_type_string)
                               ? json_object_get_string(pair.value)
                               : ice_json_text(pair.value);
        ICE_CHECK_ALLOC(text);
        put_pair(out, pair.key, text);
    }
    ice_buf_zigzag(out, 0);
    ice_random_bytes(sync, sizeof sync);
    ice_buf_append(out, sync, sizeof sync);
    return ice_buf_check(out, err);
}

void ice_avro_writer_init(ice_avro_writer *writer, const ice_avro_file *file)
{
    *writer = (ice_avro_writer){.codec = file->codec};
    memcpy(writer->sync, sync_marker(file).data, SYNC_BYTES);
    ice_buf_append(&writer->out, file->header.data, file->header.len);
}

ice_status ice_avro_writer_next(ice_avro_writer *writer, ice_error *err)
{
    writer->record_count++;
    return writer->block.len >= BLOCK_BYTES ? ice_avro_writer_finish(writer, err) : ICE_OK;
}

ice_status ice_avro_writer_finish(ice_avro_writer *writer, ice_error *err)
{
    ICE_CHECK(ice_buf_check(&writer->block, err));
    if (writer->record_count) {
        writer->packed.len = 0;
        ICE_CHECK(ice_compress(&writer->packed, &writer->codecs, writer->codec, LEVEL,
                               ice_buf_slice(&writer->block), err));
        if (writer->codec == ICE_CODEC_SNAPPY) {
            uint32_t crc = snappy_trailer(&writer->block);
            ice_buf_append(&writer->packed, &crc, sizeof crc);
        }
        ICE_CHECK(ice_buf_check(&writer->packed, err));
        ice_buf_zigzag(&writer->out, writer->record_count);
        ice_avro_put_bytes(&writer->out, ice_buf_slice(&writer->packed));
        ice_buf_append(&writer->out, writer->sync, SYNC_BYTES);
        writer->block.len = 0;
        writer->record_count = 0;
    }
    return ice_buf_check(&writer->out, err);
}

void ice_avro_writer_clear(ice_avro_writer *writer)
{
    ice_buf_clear(&writer->out);
    ice_buf_clear(&writer->block);
    ice_buf_clear(&writer->packed);
    ice_codecs_clear(&writer->codecs);
}
