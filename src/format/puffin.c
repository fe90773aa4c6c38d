/* A footer is the magic, the JSON, the JSON's length, four bytes of flags and the magic again. */
#include "format/puffin.h"

#include <endian.h>
#include <lz4frame.h>

#define MAGIC "PFA1"
#define MAGIC_SIZE 4
#define FLAG_COMPRESSED 1

static uint32_t read_le32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof(value));
    return le32toh(value);
}

ice_status ice_puffin_footer_size(size_t *out, ice_slice tail, int64_t file_size, ice_error *err)
{
    if (tail.len != ICE_PUFFIN_TAIL || memcmp(tail.data + 8, MAGIC, MAGIC_SIZE) != 0)
        return ice_error_set(err, ICE_CORRUPT,
                             "it does not end as a Puffin file; is it cut short?");
    int64_t size = (int64_t)read_le32(tail.data) + MAGIC_SIZE + ICE_PUFFIN_TAIL;
    if (size + MAGIC_SIZE > file_size || size > (int64_t)ICE_PUFFIN_MAX_FOOTER)
        return ice_error_set(
            err, ICE_CORRUPT,
            "its Puffin footer claims to be longer than the file, or than 256 MiB");
    if (read_le32(tail.data + 4) & ~(uint32_t)FLAG_COMPRESSED)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "its Puffin footer has flags of a later version");
    *out = (size_t)size;
    return ICE_OK;
}

static ice_status decompress_frame(ice_buf *out, ice_slice frame, ice_error *err)
{
    LZ4F_dctx *context = NULL;
    ice_status rc = ICE_OK;

    ICE_TRY_ALLOC(!LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)));
    for (size_t wanted = 1; wanted;) {
        size_t written = (size_t)64 << 10, used = frame.len;
        uint8_t *to = ice_buf_reserve(out, written);
        ICE_TRY_ALLOC(to);
        wanted = LZ4F_decompress(context, to, &written, frame.data, &used, NULL);
        out->len += written;
        if (LZ4F_isError(wanted) || written + used == 0 || out->len > ICE_PUFFIN_MAX_FOOTER)
            ICE_FAIL(ICE_CORRUPT, "its compressed Puffin footer is damaged, or over 256 MiB");
        frame = (ice_slice){frame.data + used, frame.len - used};
    }
done:
    LZ4F_freeDecompressionContext(context);
    return rc;
}

static ice_status parse_footer(json_object **out, ice_slice footer, ice_error *err)
{
    ice_buf plain = {0};
    ice_status rc;

    if (footer.len < MAGIC_SIZE + ICE_PUFFIN_TAIL || memcmp(footer.data, MAGIC, MAGIC_SIZE) != 0)
        ICE_FAIL(ICE_CORRUPT, "its Puffin footer does not start where its length says");
    ice_slice payload = {footer.data + MAGIC_SIZE, footer.len - MAGIC_SIZE - ICE_PUFFIN_TAIL};
    if (read_le32(footer.data + footer.len - 8) & FLAG_COMPRESSED) {
        ICE_TRY(decompress_frame(&plain, payload, err));
        payload = ice_buf_slice(&plain);
    }
    ICE_TRY(ice_json_parse(out, payload, err));
    if (!json_object_is_type(ice_json_get(*out, "blobs"), json_type_array))
        ICE_FAIL(ICE_CORRUPT, "its Puffin footer lists no blobs");
done:
    ice_buf_clear(&plain);
    return rc;
}

ice_status ice_puffin_rewrite_footer(ice_buf *out, ice_slice footer, ice_puffin_map_fn map,
                                     void *context, ice_error *err)
{
    static const char key[] = "referenced-data-file";
    json_object *json = NULL;
    const char *text;
    ice_status rc;

    ICE_TRY(parse_footer(&json, footer, err));
    json_object *blobs = ice_json_get(json, "blobs");
    for (size_t i = 0; i < ice_json_length(blobs); i++) {
        json_object *properties = ice_json_get(ice_json_at(blobs, i), "properties");
        const char *path = ice_json_string(properties, key);
        if (!path)
            continue;
        ICE_TRY(map(&path, context, path, err));
        ICE_TRY_ALLOC(ice_json_set_string(properties, key, path));
    }
    ICE_TRY_ALLOC(text = ice_json_text(json));
    const uint32_t size_and_flags[2] = {htole32((uint32_t)strlen(text)), 0};
    ice_buf_puts(out, MAGIC);
    ice_buf_puts(out, text);
    ice_buf_append(out, size_and_flags, sizeof(size_and_flags));
    ice_buf_puts(out, MAGIC);
    rc = ice_buf_check(out, err);
done:
    json_object_put(json);
    return rc;
}
