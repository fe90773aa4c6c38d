#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "codec/checksum.h"
#include "codec/compress.h"
#include "codec/thrift.h"
#include "random_rows.h"

#define BYTES(text) ((ice_slice){(const uint8_t *)(text), sizeof(text) - 1})

static void checksums_match_their_published_check_values(void **state)
{
    (void)state;
    assert_int_equal(ice_crc32(ice_crc32(0, "1234", 4), "56789", 5), 0xcbf43926);
    assert_int_equal(ice_crc32c(ice_crc32c(0, "1234", 4), "56789", 5), 0xe3069283);
}

static ice_buf sample_text(void)
{
    ice_buf text = {0};

    for (int i = 0; i < 40000; i++)
        ice_buf_printf(&text, "line %d\n", i % 977);
    return text;
}

static void every_codec_keeps_to_sizes_and_limits(void **state)
{
    ice_buf text = sample_text(), packed = {0}, out = {0};
    ice_codecs codecs = {0};

    (void)state;
    for (ice_codec codec = ICE_CODEC_NONE; codec <= ICE_CODEC_BROTLI; codec++) {
        packed.len = out.len = 0;
        MUST(ice_compress(&packed, &codecs, codec, ICE_LEVEL_DEFAULT, ice_buf_slice(&text), err));
        ice_slice in = ice_buf_slice(&packed), cut = {in.data, in.len / 2};
        MUST(ice_decompress_append(&out, &codecs, codec, in, text.len, err));
        assert_true(ice_slice_equal(ice_buf_slice(&out), ice_buf_slice(&text)));
        assert_int_equal(ice_decompress_append(&out, NULL, codec, in, text.len - 1, NULL),
                         ICE_CORRUPT);
        MUST(ice_decompress(out.data, text.len, NULL, codec, in, err));
        assert_int_equal(ice_decompress(out.data, text.len + 1, NULL, codec, in, NULL),
                         ICE_CORRUPT);
        assert_int_equal(ice_decompress(out.data, text.len, NULL, codec, cut, NULL), ICE_CORRUPT);
    }
    ice_codecs_clear(&codecs);
    ice_buf_clear(&text);
    ice_buf_clear(&packed);
    ice_buf_clear(&out);
}

static ice_status stream_out(ice_buf *out, ice_slice packed, size_t step)
{
    ice_cursor rest = ice_cursor_of(packed);
    ice_decompressor *stream;
    size_t written;

    out->len = 0;
    MUST(ice_decompressor_new(&stream, ice_codec_detect(packed), err));
    while (ice_cursor_left(&rest)) {
        ice_slice in = ice_cursor_take(&rest, ICE_MIN(step, ice_cursor_left(&rest)));
        do {
            MUST(ice_decompressor_run(ice_buf_reserve(out, 999), 999, &written, stream, &in, err));
            out->len += written;
        } while (written == 999);
        assert_int_equal(in.len, 0);
    }
    ice_status rc = ice_decompressor_finish(stream, NULL);
    ice_decompressor_free(stream);
    return rc;
}

static void streams_span_members_and_notice_a_cut(void **state)
{
    const ice_codec codecs[] = {ICE_CODEC_GZIP, ICE_CODEC_ZSTD};
    ice_buf text = sample_text(), packed = {0}, out = {0};
    ice_slice first = {text.data, 1000}, second = {text.data + 1000, text.len - 1000};

    (void)state;
    for (size_t i = 0; i < ICE_COUNT(codecs); i++) {
        packed.len = 0;
        MUST(ice_compress(&packed, NULL, codecs[i], 1, first, err));
        MUST(ice_compress(&packed, NULL, codecs[i], 1, second, err));
        for (size_t step = 1; step < 100000; step *= 7) {
            assert_int_equal(stream_out(&out, ice_buf_slice(&packed), step), ICE_OK);
            assert_true(ice_slice_equal(ice_buf_slice(&out), ice_buf_slice(&text)));
        }
        assert_int_equal(stream_out(&out, (ice_slice){packed.data, packed.len - 3}, 500),
                         ICE_CORRUPT);
    }
    ice_buf_clear(&text);
    ice_buf_clear(&packed);
    ice_buf_clear(&out);
}

/* {1: true, 2: i32 -3, 20: ["ab"], 21: {i8 1: 1.0}}, by hand from the protocols' descriptions. */
static const char compact[] = "\x11\x15\x05\x09\x28\x18\x02"
                              "ab\x1b\x01\x37\x01\0\0\0\0\0\0\xf0\x3f\0";
static const char binary[] =
    "\x02\0\x01\x01\x08\0\x02\xff\xff\xff\xfd\x0f\0\x14\x0b\0\0\0\x01\0\0\0"
    "\x02"
    "ab\x0d\0\x15\x03\x04\0\0\0\x01\x01\x3f\xf0\0\0\0\0\0\0\0";

static void thrift_carries_any_field_between_protocols(void **state)
{
    const ice_slice forms[] = {BYTES(compact), BYTES(binary)};
    ice_arena arena = {0};
    ice_buf out = {0};
    ice_thrift *value;

    (void)state;
    for (ice_thrift_protocol from = ICE_THRIFT_COMPACT; from <= ICE_THRIFT_BINARY; from++) {
        ice_cursor in = ice_cursor_of(forms[from]);
        MUST(ice_thrift_read(&value, &arena, from, &in, err));
        assert_int_equal(ice_thrift_int(value, 2, 0), -3);
        assert_string_equal(ice_thrift_text(ice_thrift_at(ice_thrift_get(value, 20), 0)), "ab");
        out.len = 0;
        ice_thrift_write(&out, !from, value);
        assert_true(ice_slice_equal(ice_buf_slice(&out), forms[!from]));
        for (size_t len = 0; len < forms[from].len; len++) {
            in = ice_cursor_of((ice_slice){forms[from].data, len});
            assert_int_equal(ice_thrift_read(&value, &arena, from, &in, NULL), ICE_CORRUPT);
        }
    }
    ice_buf_clear(&out);
    ice_arena_clear(&arena);
}

static void thrift_refuses_false_lengths_and_deep_nesting(void **state)
{
    uint8_t deep[5000];
    const ice_slice inputs[] = {BYTES("\x19\xfc\xff\xff\xff\xff\x07\0\0"),
                                BYTES("\x18\xff\xff\xff\xff\x7f\0"),
                                {deep, sizeof deep}};
    ice_arena arena = {0};
    ice_thrift *value;

    (void)state;
    memset(deep, 0x1c, sizeof deep / 2);
    memset(deep + sizeof deep / 2 - 1, 0, sizeof deep / 2 + 1);
    for (size_t i = 0; i < ICE_COUNT(inputs); i++) {
        ice_cursor in = ice_cursor_of(inputs[i]);
        assert_int_equal(ice_thrift_read(&value, &arena, ICE_THRIFT_COMPACT, &in, NULL),
                         ICE_CORRUPT);
    }
    ice_arena_clear(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checksums_match_their_published_check_values),
        cmocka_unit_test(every_codec_keeps_to_sizes_and_limits),
        cmocka_unit_test(streams_span_members_and_notice_a_cut),
        cmocka_unit_test(thrift_carries_any_field_between_protocols),
        cmocka_unit_test(thrift_refuses_false_lengths_and_deep_nesting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
