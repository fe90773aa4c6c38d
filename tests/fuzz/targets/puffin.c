/* Puffin footers and deletion vectors. A bitmap that is accepted must be sound, since CRoaring
 * trusts it. */
#include "format/puffin.h"

#include <lz4frame.h>

#include "../fuzz.h"
#include "format/deletion_vector.h"
#include "net/socket.h"

enum {
    AS_FILE,
    AS_VECTOR,
    AS_BITMAPS, /* without the frame, whose length few mutations would keep true */
    CHOICES,
    MAX_POSITIONS = 20000,
};

static ice_status move_path(const char **out, void *context, const char *path, ice_error *err)
{
    (void)context, (void)err;
    *out = *path ? path + 1 : "/";
    return ICE_OK;
}

static ice_status read_file(ice_slice file, ice_error *err)
{
    size_t size = ICE_MIN(file.len, (size_t)ICE_PUFFIN_TAIL);
    ice_buf first = {0}, second = {0};

    ICE_CHECK(ice_puffin_footer_size(&size, (ice_slice){file.data + file.len - size, size},
                                     (int64_t)file.len, err));
    ice_status rc = ice_puffin_rewrite_footer(
        &first, (ice_slice){file.data + file.len - size, size}, move_path, NULL, err);
    if (rc == ICE_OK)
        MUST(ice_puffin_rewrite_footer(&second, ice_buf_slice(&first), move_path, NULL, &problem));
    ice_buf_clear(&first);
    ice_buf_clear(&second);
    return rc;
}

typedef struct walk {
    int64_t last;
    uint64_t count;
} walk;

static bool ascend(uint32_t position, void *context)
{
    walk *so_far = context;

    REQUIRE(position > so_far->last);
    so_far->last = position;
    return ++so_far->count < MAX_POSITIONS;
}

static ice_status read_vector(ice_slice blob, ice_error *err)
{
    roaring_bitmap_t *bitmap, *all = NULL;
    walk so_far = {.last = -1};

    ICE_CHECK(ice_deletion_vector_decode(&bitmap, blob, err));
    uint64_t count = roaring_bitmap_get_cardinality(bitmap);
    REQUIRE(!roaring_iterate(bitmap, ascend, &so_far) || so_far.count == count);
    REQUIRE(!count || roaring_bitmap_contains(bitmap, (uint32_t)so_far.last));
    REQUIRE((all = roaring_bitmap_from_range(0, 200000, 997)));
    roaring_bitmap_or_inplace(all, bitmap);
    REQUIRE(roaring_bitmap_get_cardinality(all) >= count);
    roaring_bitmap_free(all);
    roaring_bitmap_free(bitmap);
    return ICE_OK;
}

static void frame(ice_buf *out, ice_slice bitmaps)
{
    ice_buf_big_endian(out, 4 + bitmaps.len, 4);
    ice_buf_big_endian(out, 0xd1d33964, 4);
    ice_buf_append(out, bitmaps.data, bitmaps.len);
    ice_buf_big_endian(out, 0, 4);
}

static ice_status run(ice_slice input, ice_error *err)
{
    size_t choice = fuzz_choose(&input, CHOICES);
    ice_buf blob = {0};

    if (choice != AS_BITMAPS)
        return choice == AS_FILE ? read_file(input, err) : read_vector(input, err);
    frame(&blob, input);
    ice_status rc = read_vector(ice_buf_slice(&blob), err);
    ice_buf_clear(&blob);
    return rc;
}

static void seed_vector(fuzz_seeds *out, uint64_t end, uint32_t step)
{
    roaring_bitmap_t *bitmap = roaring_bitmap_from_range(3, end, step);
    ice_buf bitmaps = {0}, blob = {0};

    roaring_bitmap_add(bitmap, 1000000);
    roaring_bitmap_run_optimize(bitmap);
    ice_buf_append(&bitmaps, (uint8_t[12]){1}, 12); /* one bitmap, with the key 0 */
    char *to = (char *)ice_buf_reserve(&bitmaps, roaring_bitmap_portable_size_in_bytes(bitmap));
    bitmaps.len += roaring_bitmap_portable_serialize(bitmap, to);
    frame(&blob, ice_buf_slice(&bitmaps));
    fuzz_add_seed(out, (ice_slice){(uint8_t[]){AS_BITMAPS}, 1}, ice_buf_slice(&bitmaps));
    fuzz_add_seed(out, (ice_slice){(uint8_t[]){AS_VECTOR}, 1}, ice_buf_slice(&blob));
    ice_buf_clear(&bitmaps);
    ice_buf_clear(&blob);
    roaring_bitmap_free(bitmap);
}

static void seed_file(fuzz_seeds *out, ice_slice payload, bool compressed)
{
    ice_buf file = {0};

    ice_buf_puts(&file, "PFA1PFA1");
    ice_buf_append(&file, payload.data, payload.len);
    ice_buf_append(&file, (uint8_t[8]){(uint8_t)payload.len, [4] = compressed}, 8);
    ice_buf_puts(&file, "PFA1");
    fuzz_add_seed(out, (ice_slice){(uint8_t[]){AS_FILE}, 1}, ice_buf_slice(&file));
    ice_buf_clear(&file);
}

static void make_seeds(fuzz_seeds *out)
{
    const char *json = "{\"blobs\":[{\"type\":\"deletion-vector-v1\",\"offset\":4,\"length\":1e1,"
                       "\"properties\":{\"referenced-data-file\":\"/t/\\u00e9.parquet\"}}]}";
    uint8_t packed[255];

    seed_vector(out, 40, 7);     /* an array */
    seed_vector(out, 300000, 1); /* runs */
    seed_vector(out, 10000, 2);  /* a bitset */
    seed_file(out, ice_slice_of(json), false);
    size_t len = LZ4F_compressFrame(packed, sizeof packed, json, strlen(json), NULL);
    REQUIRE(!LZ4F_isError(len));
    seed_file(out, (ice_slice){packed, len}, true);
}

const fuzz_target fuzz_puffin = {"puffin", run, make_seeds, NULL};
