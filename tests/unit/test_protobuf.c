#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "codec/protobuf.h"

/* Field 1 is 150, field 3 a message whose field 2 is "hi", field 4 is -2 in zigzag form, and
 * field 5 is 258 in four bytes. */
static const uint8_t sample[] = {0x08, 0x96, 0x01, 0x1a, 0x04, 0x12, 0x02, 'h',
                                 'i',  0x20, 0x03, 0x2d, 0x02, 0x01, 0x00, 0x00};

static void fields_have_the_wire_formats_bytes(void **state)
{
    ice_buf out = {0};

    (void)state;
    ice_proto_put_int(&out, 1, 150);
    size_t nested = ice_proto_begin(&out, 3);
    ice_proto_put_text(&out, 2, "hi");
    ice_proto_end(&out, nested);
    ice_proto_put_zigzag(&out, 4, -2);
    ice_proto_put_fixed(&out, 5, 258, 4);
    assert_int_equal(out.len, sizeof(sample));
    assert_memory_equal(out.data, sample, sizeof(sample));
    ice_buf_clear(&out);
}

static void a_long_message_moves_up_for_its_length(void **state)
{
    ice_buf out = {0};

    (void)state;
    size_t mark = ice_proto_begin(&out, 0);
    for (int i = 0; i < 100; i++)
        ice_proto_put_int(&out, 1, 150);
    ice_proto_end(&out, mark);
    assert_int_equal(out.len, 302);
    assert_memory_equal(out.data, "\xac\x02\x08\x96\x01", 5);
    assert_memory_equal(out.data + 299, sample, 3);
    ice_buf_clear(&out);
}

static void a_field_that_is_cut_short_is_absent(void **state)
{
    (void)state;
    for (size_t len = 0; len <= sizeof(sample); len++) {
        const ice_slice message = {sample, len};
        assert_int_equal(ice_proto_int(message, 1, -1), len >= 3 ? 150 : -1);
        assert_int_equal(ice_proto_bytes(ice_proto_bytes(message, 3), 2).len, len >= 9 ? 2 : 0);
        assert_int_equal(ice_proto_int(message, 5, -1), len == sizeof(sample) ? 258 : -1);
        assert_int_equal(ice_proto_int(message, 3, -1), -1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_have_the_wire_formats_bytes),
        cmocka_unit_test(a_long_message_moves_up_for_its_length),
        cmocka_unit_test(a_field_that_is_cut_short_is_absent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
