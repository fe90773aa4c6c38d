#include "files/parquet/file.h"

#include <inttypes.h>

#include "files/parquet/footer.h"

/* One read of this size holds most footers, and the whole of a small file. */
#define TAIL_SIZE ((int64_t)64 << 10)

/* Rows are counted off even where no page is read to vouch for them. */
#define MAX_GROUP_ROWS (INT64_C(1) << 32)

static ice_status read_tail(ice_parquet_file *file, int64_t len, ice_error *err)
{
    file->tail.len = 0;
    ICE_CHECK_ALLOC(ice_buf_reserve(&file->tail, (size_t)len));
    file->tail.len = (size_t)len;
    return ice_input_read(file->tail.data, file->input, ice_input_size(file->input) - len,
                          (size_t)len, err);
}

static ice_status refuse_encrypted(ice_error *err)
{
    return ice_error_set(err, ICE_UNSUPPORTED, "encrypted Parquet files are not supported");
}

static ice_status find_footer(ice_parquet_file *file, ice_error *err)
{
    int64_t size = ice_input_size(file->input);
    uint32_t len;

    if (size < PQ_MAGIC_SIZE + PQ_TRAILER_SIZE)
        return ice_error_set(err, ICE_CORRUPT, "%" PRId64 " bytes are too few for a Parquet file",
                             size);
    ICE_CHECK(read_tail(file, ICE_MIN(size, TAIL_SIZE), err));
    const uint8_t *trailer = file->tail.data + file->tail.len - PQ_TRAILER_SIZE;
    if (memcmp(trailer + sizeof len, PQ_MAGIC_ENCRYPTED, PQ_MAGIC_SIZE) == 0)
        return refuse_encrypted(err);
    if (memcmp(trailer + sizeof len, PQ_MAGIC, PQ_MAGIC_SIZE) != 0)
        return ice_error_set(err, ICE_CORRUPT, "not a Parquet file, or one cut short");
    memcpy(&len, trailer, sizeof len);
    file->footer_offset = size - PQ_TRAILER_SIZE - len;
    if (file->footer_offset < PQ_MAGIC_SIZE)
        return ice_error_set(err, ICE_CORRUPT, "the length of its footer is damaged");
    if (len > ICE_PARQUET_MAX_FOOTER)
        return ice_error_set(err, ICE_CORRUPT, "its footer is larger than the limit of %zu MiB",
                             ICE_PARQUET_MAX_FOOTER >> 20);
    if (!ice_parquet_cached(file, file->footer_offset))
        ICE_CHECK(read_tail(file, size - file->footer_offset, err));
    file->footer = (ice_slice){ice_parquet_cached(file, file->footer_offset), len};
    return ICE_OK;
}

static ice_status parse_chunk(ice_parquet_chunk *chunk, const ice_parquet_file *file,
                              const ice_parquet_node *leaf, const ice_thrift *stored, int64_t rows,
                              ice_error *err)
{
    const ice_thrift *column = ice_thrift_get(stored, PQ_CHUNK_COLUMN);
    int64_t dictionary = ice_thrift_int(column, PQ_COLUMN_DICTIONARY_OFFSET, 0);
    int64_t data = ice_thrift_int(column, PQ_COLUMN_DATA_OFFSET, 0);

    if (ice_thrift_bytes(stored, PQ_CHUNK_FILE).len)
        return ice_error_set(err, ICE_UNSUPPORTED, "column %s lies in another file", leaf->path);
    *chunk = (ice_parquet_chunk){
        .offset = dictionary > 0 && (dictionary < data || !data) ? dictionary : data,
        .size = ice_thrift_int(column, PQ_COLUMN_SIZE, -1),
        .expanded_size = ice_thrift_int(column, PQ_COLUMN_EXPANDED_SIZE, -1),
        .value_count = ice_thrift_int(column, PQ_COLUMN_VALUES, -1),
        .column = column,
    };
    if (!rows && !chunk->size)
        chunk->offset = PQ_MAGIC_SIZE;
    bool inside = chunk->offset >= PQ_MAGIC_SIZE && chunk->size >= 0 &&
                  chunk->size <= file->footer_offset - chunk->offset;
    bool counted = leaf->repetition ? chunk->value_count >= rows : chunk->value_count == rows;
    if (!inside || !counted || chunk->expanded_size < 0 ||
        ice_thrift_int(column, PQ_COLUMN_TYPE, -1) != leaf->physical)
        return ice_error_set(err, ICE_CORRUPT,
                             "its footer is damaged, or bytes are missing, at column %s",
                             leaf->path);
    return ICE_OK;
}

static ice_status parse_group(ice_parquet_group *group, ice_parquet_file *file,
                              const ice_thrift *stored, ice_error *err)
{
    const ice_thrift *list = ice_thrift_get(stored, PQ_GROUP_CHUNKS);
    size_t count = file->tree->leaves.count;

    group->first_row = file->row_count;
    group->row_count = ice_thrift_int(stored, PQ_GROUP_ROWS, -1);
    group->offset = file->footer_offset;
    if (ice_thrift_count(list) != count || group->row_count < 0 ||
        __builtin_add_overflow(file->row_count, group->row_count, &file->row_count))
        return ice_error_set(err, ICE_CORRUPT, "a row group in its footer is damaged");
    if (group->row_count > MAX_GROUP_ROWS)
        return ice_error_set(err, ICE_CORRUPT,
                             "a row group is damaged, or over the limit of %" PRId64 " rows",
                             MAX_GROUP_ROWS);
    ice_parquet_chunk *chunks = ICE_ARENA_NEW(&file->arena, ice_parquet_chunk, count);
    ICE_CHECK_ALLOC(chunks);
    group->chunks = chunks;
    for (size_t i = 0; i < count; i++) {
        ICE_CHECK(parse_chunk(&chunks[i], file, file->tree->leaves.items[i], ice_thrift_at(list, i),
                              group->row_count, err));
        group->offset = ICE_MIN(group->offset, chunks[i].offset);
        group->size += chunks[i].size;
    }
    return ICE_OK;
}

static ice_status parse_footer(ice_parquet_file *file, ice_error *err)
{
    ice_cursor in = ice_cursor_of(file->footer);
    ice_status rc = ice_thrift_read(&file->metadata, &file->arena, ICE_THRIFT_COMPACT, &in, err);

    if (rc != ICE_OK) {
        ice_error_prefix(err, "reading its footer");
        return rc;
    }
    if (ice_thrift_get(file->metadata, PQ_FILE_ENCRYPTION))
        return refuse_encrypted(err);
    ICE_CHECK(ice_parquet_tree_parse(&file->tree, &file->arena,
                                     ice_thrift_get(file->metadata, PQ_FILE_SCHEMA), err));
    file->schema = file->tree->root.field->type;
    file->standard = file->tree->standard;

    const ice_thrift *list = ice_thrift_get(file->metadata, PQ_FILE_GROUPS);
    file->group_count = ice_thrift_count(list);
    ice_parquet_group *groups = ICE_ARENA_NEW(&file->arena, ice_parquet_group, file->group_count);
    ICE_CHECK_ALLOC(groups);
    file->groups = groups;
    for (size_t i = 0; i < file->group_count; i++)
        ICE_CHECK(parse_group(&groups[i], file, ice_thrift_at(list, i), err));
    int64_t stated_rows = ice_thrift_int(file->metadata, PQ_FILE_ROWS, -1);
    if (stated_rows && stated_rows != file->row_count) /* some old writers left it at 0 */
        return ice_error_set(err, ICE_CORRUPT, "the row counts in its footer disagree");
    return ICE_OK;
}

static ice_status open_file(ice_parquet_file **out, ice_input *input, json_object *name_mapping,
                            bool plain, ice_error *err)
{
    ice_parquet_file *file = calloc(1, sizeof *file);
    ice_status rc;

    *out = NULL;
    ICE_CHECK_ALLOC(file);
    file->input = input;
    ICE_TRY(find_footer(file, err));
    ICE_TRY(parse_footer(file, err));
    if (plain || !file->tree->has_ids) {
        ice_parquet_tree_assign_ids(file->tree, name_mapping);
        file->ids = name_mapping ? ICE_PARQUET_IDS_MAPPED : ICE_PARQUET_IDS_POSITIONAL;
    }
    *out = file;
done:
    if (rc != ICE_OK) {
        ice_parquet_blame(err, file, NULL);
        ice_parquet_free(file);
    }
    return rc;
}

ice_status ice_parquet_open(ice_parquet_file **out, ice_input *input, json_object *name_mapping,
                            ice_error *err)
{
    return open_file(out, input, name_mapping, false, err);
}

ice_status ice_parquet_open_plain(ice_parquet_file **out, ice_input *input, ice_error *err)
{
    return open_file(out, input, NULL, true, err);
}

void ice_parquet_free(ice_parquet_file *file)
{
    if (!file)
        return;
    ice_buf_clear(&file->tail);
    ice_arena_clear(&file->arena);
    free(file);
}

const uint8_t *ice_parquet_cached(const ice_parquet_file *file, int64_t offset)
{
    int64_t start = ice_input_size(file->input) - (int64_t)file->tail.len;
    return offset >= start ? file->tail.data + (offset - start) : NULL;
}

void ice_parquet_blame(ice_error *err, const ice_parquet_file *file, const ice_parquet_node *node)
{
    const char *uri = ice_input_uri(file->input);

    if (!err || strstr(err->message, uri))
        return;
    if (node)
        ice_error_prefix(err, "%s, column %s", uri, node->path);
    else
        ice_error_prefix(err, "%s", uri);
}

ice_status ice_parquet_write_footer(ice_output *output, const ice_thrift *metadata, ice_error *err)
{
    ice_buf bytes = {0};
    ice_status rc;

    ice_thrift_write(&bytes, ICE_THRIFT_COMPACT, metadata);
    if (bytes.len > ICE_PARQUET_MAX_FOOTER)
        ICE_FAIL(ICE_UNSUPPORTED, "%s: its footer would pass the limit of %zu MiB",
                 ice_output_uri(output), ICE_PARQUET_MAX_FOOTER >> 20);
    uint32_t len = (uint32_t)bytes.len;
    ice_buf_append(&bytes, &len, sizeof len);
    ice_buf_puts(&bytes, PQ_MAGIC);
    ICE_TRY(ice_buf_check(&bytes, err));
    ICE_TRY(ice_output_write(output, bytes.data, bytes.len, err));
done:
    ice_buf_clear(&bytes);
    return rc;
}
