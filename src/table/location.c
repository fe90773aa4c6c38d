#include "table/location.h"

#include "base/uri.h"
#include "column/partition_path.h"

/* File systems limit a name to 255 bytes and S3 a key to 1,024. Readers never parse the path. */
#define MAX_FOLDER_NAME 200
#define MAX_PARTITION_PATH 600
#define HASH_BITS 20
#define HASH_BITS_IN_NAME 8

static void put_partition(ice_buf *path, const ice_spec *spec, const ice_value *partition)
{
    size_t start = path->len;
    size_t kept = start;
    size_t name_len = 0;

    ice_partition_path(path, spec, partition, true);
    for (size_t at = start; at < path->len && kept - start < MAX_PARTITION_PATH; at++) {
        name_len = path->data[at] == '/' ? 0 : name_len + 1;
        if (name_len <= MAX_FOLDER_NAME)
            path->data[kept++] = path->data[at];
    }
    path->len = kept;
    if (kept > start && path->data[kept - 1] != '/')
        ice_buf_putc(path, '/');
}

/* 0101/0110/1001/10110010, which spreads an object store's load; as Iceberg's Java does. */
static void put_hash(ice_buf *path, const char *name)
{
    const ice_value text = {.bytes = ice_slice_of(name)};
    ice_value hash = ice_transform_apply((ice_transform){ICE_TRANSFORM_BUCKET, 1 << HASH_BITS},
                                         ice_type_of(ICE_TYPE_STRING), &text);
    for (int i = 1; i <= HASH_BITS; i++) {
        ice_buf_putc(path, (uint8_t)('0' + (hash.integer >> (HASH_BITS - i) & 1)));
        ice_buf_append(path, "/", i % 4 == 0 && i <= HASH_BITS - HASH_BITS_IN_NAME);
    }
}

const char *ice_data_file_location(ice_arena *arena, const ice_metadata *meta, const ice_spec *spec,
                                   const ice_value *partition, const char *name)
{
    bool hashed = ice_metadata_property_bool(meta, "write.object-storage.enabled", false);
    bool folders =
        !hashed || ice_metadata_property_bool(meta, "write.object-storage.partitioned-paths", true);
    const char *folder = ice_metadata_data_folder(arena, meta);
    const char *parent = ice_uri_parent(arena, meta->location);
    ice_buf path = {0};

    if (!folder || !parent)
        return NULL;
    ice_buf_printf(&path, "%s/", folder);
    if (hashed) {
        put_hash(&path, name);
        /* A folder that several tables may share gets the table's name too. */
        bool shared = !ice_uri_below(folder, meta->location);
        if (shared)
            ice_buf_printf(&path, "/%s/%s", ice_uri_basename(parent),
                           ice_uri_basename(meta->location));
        ice_buf_putc(&path, folders || shared ? '/' : '-');
    }
    if (folders && !ice_spec_is_unpartitioned(spec))
        put_partition(&path, spec, partition);
    ice_buf_puts(&path, name);
    const char *text = ice_arena_text(arena, &path);
    ice_buf_clear(&path);
    return text;
}

const char *ice_data_file_name(const char *path)
{
    const char *name = ice_uri_basename(path);
    bool hashed = strspn(name, "01") == HASH_BITS_IN_NAME && name[HASH_BITS_IN_NAME] == '-';
    return hashed ? name + HASH_BITS_IN_NAME + 1 : name;
}
