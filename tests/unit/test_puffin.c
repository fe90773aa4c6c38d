/* Puffin footers, and deletion vectors whose checksum is right but whose bitmap may not be. */
#include <endian.h>
#include <lz4frame.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "codec/checksum.h"
#include "format/deletion_vector.h"
#include "format/puffin.h"

static void put_le(ice_buf *out, uint64_t value, size_t size)
{
    value = htole64(value);
    ice_buf_append(out, &value, size);
}

static ice_status decode(roaring_bitmap_t **out, uint32_t key, ice_slice bitmap)
{
    ice_buf blob = {0};

    put_le(&blob, __builtin_bswap32((uint32_t)bitmap.len + 16), 4);
    ice_buf_puts(&blob, "\xd1\xd3\x39\x64");
    put_le(&blob, 1, 8);
    put_le(&blob, key, 4);
    ice_buf_append(&blob, bitmap.data, bitmap.len);
    put_le(&blob, __builtin_bswap32(ice_crc32(0, blob.data + 4, blob.len - 4)), 4);
    ice_status rc = ice_deletion_vector_decode(out, ice_buf_slice(&blob), NULL);
    ice_buf_clear(&blob);
    return rc;
}

/* With an array, a bitset and, if asked, runs. */
static roaring_bitmap_t *sample_bitmap(ice_buf *bytes, bool with_runs)
{
    roaring_bitmap_t *bitmap = roaring_bitmap_from_range(70000, 80000, 2);

    for (uint32_t i = 0; i < 60; i++)
        roaring_bitmap_add(bitmap, i < 30 ? i * 7 : 200000 + i);
    if (with_runs)
        roaring_bitmap_run_optimize(bitmap);
    size_t size = roaring_bitmap_portable_size_in_bytes(bitmap);
    bytes->len = roaring_bitmap_portable_serialize(bitmap, (char *)ice_buf_reserve(bytes, size));
    return bitmap;
}

static bool ascends(uint32_t position, void *context)
{
    int64_t *previous = context;
    assert_true(position > *previous);
    *previous = position;
    return true;
}

static void use_if_accepted(ice_slice bytes, const roaring_bitmap_t *other)
{
    roaring_bitmap_t *bitmap = NULL;
    ice_status rc = decode(&bitmap, 0, bytes);
    int64_t previous = -1;

    if (rc != ICE_OK) {
        assert_int_equal(rc, ICE_CORRUPT);
        return;
    }
    roaring_iterate(bitmap, ascends, &previous);
    roaring_bitmap_or_inplace(bitmap, other);
    roaring_bitmap_free(bitmap);
}

static void a_changed_bitmap_is_refused_or_safe_to_use(void **state)
{
    (void)state;
    for (int with_runs = 0; with_runs < 2; with_runs++) {
        ice_buf bytes = {0};
        roaring_bitmap_t *original = sample_bitmap(&bytes, with_runs), *decoded = NULL;
        assert_int_equal(decode(&decoded, 0, ice_buf_slice(&bytes)), ICE_OK);
        assert_true(roaring_bitmap_equals(decoded, original));
        roaring_bitmap_free(decoded);
        assert_int_equal(decode(&decoded, 1, ice_buf_slice(&bytes)), ICE_UNSUPPORTED);

        for (size_t n = 0; n < 240; n++) {
            size_t at = n < 120 ? n : bytes.len - (n - 119);
            assert_int_equal(decode(&decoded, 0, (ice_slice){bytes.data, at}), ICE_CORRUPT);
            for (int bit = 0; bit < 8; bit++) {
                bytes.data[at] ^= 1 << bit;
                use_if_accepted(ice_buf_slice(&bytes), original);
                bytes.data[at] ^= 1 << bit;
            }
        }
        roaring_bitmap_free(original);
        ice_buf_clear(&bytes);
    }
}

static ice_status move_path(const char **out, void *context, const char *path, ice_error *err)
{
    (void)context;
    (void)err;
    assert_string_equal(path, "old/a.parquet");
    *out = "much/\"newer\"/a.parquet";
    return ICE_OK;
}

static void make_footer(ice_buf *out, ice_slice payload, uint32_t flags)
{
    out->len = 0;
    ice_buf_puts(out, "PFA1");
    ice_buf_append(out, payload.data, payload.len);
    put_le(out, payload.len, 4);
    put_le(out, flags, 4);
    ice_buf_puts(out, "PFA1");
}

static ice_slice tail_of(const ice_buf *footer)
{
    return (ice_slice){footer->data + footer->len - ICE_PUFFIN_TAIL, ICE_PUFFIN_TAIL};
}

#define FOOTER(path)                                                                               \
    "{\"blobs\":[{\"offset\":4,\"snapshot-id\":9007199254740993,\"properties\":{"                  \
    "\"referenced-data-file\":\"" path "\"}},{\"offset\":50}],\"later\":[1]}"

static void a_rewritten_footer_changes_only_paths(void **state)
{
    const ice_slice plain = ice_slice_of(FOOTER("old/a.parquet"));
    ice_buf footer = {0}, rewritten = {0}, expected = {0};
    uint8_t frame[512];
    size_t packed = LZ4F_compressFrame(frame, sizeof(frame), plain.data, plain.len, NULL), size = 0;

    (void)state;
    make_footer(&expected, ice_slice_of(FOOTER("much/\\\"newer\\\"/a.parquet")), 0);
    for (uint32_t compressed = 0; compressed < 2; compressed++) {
        make_footer(&footer, compressed ? (ice_slice){frame, packed} : plain, compressed);
        assert_int_equal(ice_puffin_footer_size(&size, tail_of(&footer), 1000, NULL), ICE_OK);
        assert_int_equal(size, footer.len);
        assert_int_equal(ice_puffin_footer_size(&size, tail_of(&footer), 50, NULL), ICE_CORRUPT);
        rewritten.len = 0;
        assert_int_equal(
            ice_puffin_rewrite_footer(&rewritten, ice_buf_slice(&footer), move_path, NULL, NULL),
            ICE_OK);
        assert_true(ice_slice_equal(ice_buf_slice(&rewritten), ice_buf_slice(&expected)));
    }
    make_footer(&footer, (ice_slice){frame, packed - 9}, 1);
    assert_int_equal(
        ice_puffin_rewrite_footer(&rewritten, ice_buf_slice(&footer), move_path, NULL, NULL),
        ICE_CORRUPT);
    ice_buf_clear(&footer);
    ice_buf_clear(&rewritten);
    ice_buf_clear(&expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_changed_bitmap_is_refused_or_safe_to_use),
        cmocka_unit_test(a_rewritten_footer_changes_only_paths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
