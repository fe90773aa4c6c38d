#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>

#include "files/csv/quick.h"
#include "files/csv/split.h"

#define MAX_TEXT 400

static unsigned seed = 1;

/* The splitter's rules, a byte at a time. Returns the length of the whole records. */
static size_t expect_split(const ice_csv_index *index, ice_slice text, ice_csv_dialect dialect)
{
    enum {
        AT_START,
        BARE,
        QUOTED,
        CLOSED
    } state = AT_START;
    size_t backslashes = 0;
    size_t fields = 0;
    size_t records = 0;
    size_t len = 0;

    for (size_t at = 0; at < text.len; at++) {
        uint8_t byte = text.data[at];
        bool quote = byte == '"' && !(dialect.backslash && backslashes % 2);
        backslashes = byte == '\\' ? backslashes + 1 : 0;
        if (state == QUOTED) {
            state = quote ? CLOSED : QUOTED;
        } else if (byte == ',' || byte == '\n') {
            state = AT_START;
            assert_int_equal(index->starts[++fields], at + 1);
            if (byte == '\n') {
                assert_int_equal(index->records[++records], fields);
                len = at + 1;
            }
        } else if (state != AT_START || byte != ' ' || !dialect.padded) {
            state = quote && state != BARE ? QUOTED : BARE;
        }
    }
    assert_int_equal(index->record_count, records);
    return len;
}

static void splitting_agrees_with_a_plain_reading(void **state)
{
    static const char alphabet[] = "\",\n\\ aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
    uint8_t text[MAX_TEXT + ICE_CSV_SLACK];
    ice_csv_index index = {0};
    (void)state;
    for (int round = 0; round < 20000; round++) {
        const ice_csv_dialect dialect = {',', '\n', round & 1, round & 2};
        const ice_slice slice = {text, (size_t)rand_r(&seed) % MAX_TEXT};
        size_t letters = 2 + (size_t)rand_r(&seed) % (sizeof(alphabet) - 2);
        size_t lines;
        for (size_t i = 0; i < sizeof(text); i++)
            text[i] = (uint8_t)alphabet[(size_t)rand_r(&seed) % letters];
        assert_int_equal(ice_csv_split(&index, slice, &dialect, NULL), ICE_OK);
        size_t len = expect_split(&index, slice, dialect);
        assert_int_equal(ice_csv_measure(&lines, slice, &dialect), len);
        for (size_t i = 0; i < len; i++)
            lines -= text[i] == '\n';
        assert_int_equal(lines, 0);
    }
    ice_csv_index_clear(&index);
}

static void expect_same(bool read, ice_type_kind kind, const ice_value *value, ice_slice text)
{
    ice_text_scratch scratch;
    ice_value expected;

    if (!read)
        return;
    assert_int_equal(ice_text_parse(&expected, &scratch, ice_type_of(kind), text, NULL),
                     ICE_PARSED_EXACTLY);
    assert_int_equal(ice_value_compare(ice_type_of(kind), value, &expected), 0);
}

static void quick_readers_agree_with_thorough_ones(void **state)
{
    static const char *const samples[] = {"2024-02-29T23:59:59.123456+09:00",
                                          "1234567890123456789",
                                          "1234567.12345678",
                                          "0.000001",
                                          "1969-12-31 00:00:00Z",
                                          "-9999999.999999999",
                                          "-0.00",
                                          "-12345678901234567",
                                          "true",
                                          "FALSE"};
    static const char alphabet[] = "01234567890123456789-+:./ TZe\xb0";
    month_cache month = {0};
    int timestamps = 0;
    (void)state;
    for (int round = 0; round < 300000; round++) {
        const char *sample = samples[(size_t)round % ICE_COUNT(samples)];
        uint8_t bytes[2 * ICE_CSV_SLACK];
        ice_slice text = {bytes, 1 + (size_t)rand_r(&seed) % strlen(sample)};
        ice_value value = {0};
        memset(bytes, '1', sizeof(bytes));
        memcpy(bytes, sample, text.len);
        for (int i = rand_r(&seed) % 3; i > 0; i--)
            bytes[(size_t)rand_r(&seed) % text.len] =
                (uint8_t)alphabet[(size_t)rand_r(&seed) % strlen(alphabet)];

        expect_same(quick_integer(&value.integer, text), ICE_TYPE_LONG, &value, text);
        expect_same(quick_double(&value.real, text), ICE_TYPE_DOUBLE, &value, text);
        expect_same(quick_boolean(&value.integer, text), ICE_TYPE_BOOLEAN, &value, text);
        int precision = 1 + rand_r(&seed) % 20, scale = rand_r(&seed) % (precision + 1);
        ice_int128 quick = 0, thorough = 0;
        bool exact = ice_decimal_parse(&thorough, text, precision, scale) == ICE_PARSED_EXACTLY;
        assert_int_equal(quick_decimal(&quick, text, precision, scale), exact);
        assert_true(quick == thorough);
        expect_same(text.len == DATE_BYTES && quick_date(&value.integer, &month, bytes),
                    ICE_TYPE_DATE, &value, text);
        bool read = quick_timestamp(&value.integer, &month, text, true, NULL);
        expect_same(read, ICE_TYPE_TIMESTAMPTZ, &value, text);
        timestamps += read;
    }
    assert_true(timestamps > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(splitting_agrees_with_a_plain_reading),
        cmocka_unit_test(quick_readers_agree_with_thorough_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
