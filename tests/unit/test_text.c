#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>
#include <stdlib.h>

#include "column/cast.h"
#include "column/text_number.h"
#include "expr/ddl.h"

static ice_arena arena;

static const ice_type *type_named(const char *name)
{
    const ice_type *row;
    assert_int_equal(
        ice_columns_from_text(&row, &arena, ice_arena_printf(&arena, "x %s", name), NULL), ICE_OK);
    return row->fields[0].type;
}

static const ice_zone *seoul(void)
{
    const ice_zone *zone;
    assert_int_equal(ice_zone_find(&zone, "Asia/Seoul", NULL), ICE_OK);
    return zone;
}

static void expect_text(const ice_type *type, const ice_value *value, const char *expected)
{
    ice_buf text = {0};
    ice_text_format(&text, type, value, seoul());
    assert_string_equal(ice_buf_text(&text), expected);
    ice_buf_clear(&text);
}

static void values_read_and_print_as_in_spark(void **state)
{
    /* A ~ marks what is read loosely, and NULL what is not read at all. */
    static const char *const cases[][3] = {
        {"boolean", " Yes", "true"},
        {"int", "-2147483648", "-2147483648"},
        {"int", "2147483648", NULL},
        {"int", "1.0", NULL},
        {"long", "-9223372036854775808", "-9223372036854775808"},
        {"long", "9223372036854775808", NULL},
        {"long", "-", NULL},
        {"double", "10000000", "1.0E7"},
        {"double", "9999999", "9999999.0"},
        {"double", ".001", "0.001"},
        {"double", "0.00012", "1.2E-4"},
        {"double", "-0", "-0.0"},
        {"double", "4.9e-324", "4.9E-324"},
        {"double", "-INF", "-Infinity"},
        {"double", "1e999", "~Infinity"},
        {"double", "1.5d", "~1.5"},
        {"double", ".", NULL},
        {"float", "0.1", "0.1"},
        {"decimal(4, 2)", "-.5", "-0.50"},
        {"decimal(4, 2)", "1.005", "~1.01"},
        {"decimal(4, 2)", "0.0005", "~0.00"},
        {"decimal(4, 2)", "99.995", NULL},
        {"decimal(4, 2)", "1200e-2", "12.00"},
        {"decimal(38, 0)", "1e37", "10000000000000000000000000000000000000"},
        {"date", "2024-2-29", "2024-02-29"},
        {"date", "2023-02-29", NULL},
        {"date", "2024", "~2024-01-01"},
        {"date", "2024-03-01Tanything", "~2024-03-01"},
        {"date", "-0044-03-15", "-0044-03-15"},
        {"time", "9:05:00.5", "09:05:00.5"},
        {"timestamp_ntz", "1969-12-31T23:59:59.120", "1969-12-31 23:59:59.12"},
        {"timestamp_ntz", "2024-03-01 12:00:00.1234567", "~2024-03-01 12:00:00.123456"},
        {"timestamp_ntz", "2024-03-01 24:00:00", NULL},
        {"timestamptz", "2024-03-01 00:00:00Z", "2024-03-01 09:00:00"},
        {"timestamptz", "2024-03-01 00:00:00 America/New_York", "2024-03-01 14:00:00"},
        {"timestamp_ns", "2300-01-01", NULL},
        {"uuid", "F79C3E09-677C-4BBD-A479-3F349CB785E7", "f79c3e09-677c-4bbd-a479-3f349cb785e7"},
        {"string", "\xc3(", NULL},
    };
    (void)state;
    for (size_t i = 0; i < ICE_COUNT(cases); i++) {
        const ice_type *type = type_named(cases[i][0]);
        const char *expected = cases[i][2];
        ice_text_scratch scratch;
        ice_value value;
        ice_parsed parsed =
            ice_text_parse(&value, &scratch, type, ice_slice_of(cases[i][1]), seoul());
        if (parsed != (!expected          ? ICE_PARSED_NOTHING
                       : *expected == '~' ? ICE_PARSED_LOOSELY
                                          : ICE_PARSED_EXACTLY))
            fail_msg("%s as %s gave %d", cases[i][1], cases[i][0], parsed);
        if (expected)
            expect_text(type, &value, expected + (*expected == '~'));
    }
}

static uint64_t next_random(uint64_t *seed)
{
    *seed ^= *seed << 13;
    *seed ^= *seed >> 7;
    return *seed ^= *seed << 17;
}

static double library_read(const char *text, bool single)
{
    return single ? strtof(text, NULL) : strtod(text, NULL);
}

static int significant_digits(const char *text)
{
    int count = 0;
    int last = 0;
    for (; *text && *text != 'E'; text++) {
        count += *text != '.' && (count || *text != '0');
        last = *text > '0' ? count : last;
    }
    return last;
}

static void reals_agree_with_the_c_library(void **state)
{
    uint64_t seed = 1;
    ice_buf shown = {0};
    char text[64];
    (void)state;
    for (int i = 0; i < 200000; i++) {
        bool single = i % 3 == 0;
        unsigned long long digits = next_random(&seed);
        digits >>= next_random(&seed) % 60;
        (void)snprintf(text, sizeof(text), "%llue%d", digits | 1,
                       (int)(next_random(&seed) % 48) - 36);
        double value;
        assert_int_equal(ice_real_parse(&value, ice_slice_of(text), single), ICE_PARSED_EXACTLY);
        assert_true(value == library_read(text, single));

        shown.len = 0;
        ice_real_format(&shown, value, single);
        assert_true(value == library_read(ice_buf_text(&shown), single));
        int count = significant_digits(ice_buf_text(&shown));
        (void)snprintf(text, sizeof(text), "%.*e", ICE_MAX(count - 2, 0), value);
        assert_true(count == 1 || value != library_read(text, single));
    }
    ice_buf_clear(&shown);
}

static void defaults_read_from_json(void **state)
{
    static const char *const cases[][3] = {
        {"boolean", "true", "true"},
        {"double", "1.5", "1.5"},
        {"decimal(9, 2)", "\"14.20\"", "14.20"},
        {"timestamptz", "\"2017-11-16T22:31:08.123456+00:00\"", "2017-11-17 07:31:08.123456"},
        {"binary", "\"6162\"", "ab"},
    };
    (void)state;
    for (size_t i = 0; i < ICE_COUNT(cases); i++) {
        json_object *json = json_tokener_parse(cases[i][1]);
        const ice_type *type = type_named(cases[i][0]);
        ice_value value;
        assert_int_equal(ice_value_from_json(&value, &arena, type, json, NULL), ICE_OK);
        json_object_put(json);
        expect_text(type, &value, cases[i][2]);
    }
}

static void casts_follow_the_ansi_rules(void **state)
{
    /* A ~ marks a result that an exact cast refuses. */
    static const char *const cases[][4] = {
        {"long", "2147483648", "int", NULL},
        {"long", "9007199254740993", "double", "~9.007199254740992E15"},
        {"int", "7", "decimal(3, 2)", "7.00"},
        {"int", "10", "decimal(3, 2)", NULL},
        {"int", "2", "boolean", "~true"},
        {"double", "-1.9", "int", "~-1"},
        {"double", "NaN", "long", NULL},
        {"double", "0.125", "decimal(3, 2)", "~0.13"},
        {"decimal(4, 3)", "-1.005", "decimal(3, 2)", "~-1.01"},
        {"decimal(4, 3)", "0.100", "double", "0.1"},
        {"string", "2026-08-18", "date", "2026-08-18"},
        {"string", "2026-08", "date", "~2026-08-01"},
        {"date", "2026-08-18", "timestamptz", "2026-08-18 00:00:00"},
        {"timestamptz", "2026-08-18 20:00:00Z", "date", "~2026-08-19"},
        {"timestamptz", "2026-08-18 20:00:00Z", "timestamp_ntz", "2026-08-19 05:00:00"},
        {"timestamptz", "1969-12-31 23:59:59.5Z", "long", "~-1"},
        {"timestamp_ns", "1969-12-31 23:59:59.9999999", "timestamp_ntz",
         "~1969-12-31 23:59:59.999999"},
    };
    ice_buf scratch = {0};
    (void)state;
    for (size_t i = 0; i < 2 * ICE_COUNT(cases); i++) {
        const char *const *item = cases[i / 2];
        const ice_cast_options options = {.zone = seoul(), .exact = i % 2};
        const ice_type *from = type_named(item[0]);
        const ice_type *to = type_named(item[2]);
        bool loose = item[3] && *item[3] == '~';
        ice_value value;
        assert_int_equal(ice_text_to_value(&value, &arena, from, ice_slice_of(item[1]), NULL, NULL),
                         ICE_OK);
        ice_status rc = ice_value_cast(&value, &scratch, to, from, &value, &options, NULL);
        assert_int_equal(rc, !item[3] || (loose && options.exact) ? ICE_BAD_VALUE : ICE_OK);
        if (rc == ICE_OK)
            expect_text(to, &value, item[3] + loose);
    }
    ice_buf_clear(&scratch);
}

static void casts_are_ranked_by_what_they_may_lose(void **state)
{
    static const struct {
        const char *from;
        const char *to;
        ice_cast_kind kind;
    } cases[] = {
        {"struct<a: int>", "struct<b: int>", ICE_CAST_SAME},
        {"array<int>", "array<long>", ICE_CAST_WIDENS},
        {"string", "date", ICE_CAST_CHECKED},
        {"timestamp_ntz", "timestamptz", ICE_CAST_ZONED},
        {"map<int, long>", "map<long, double>", ICE_CAST_LOSSY},
        {"date", "int", ICE_CAST_NEVER},
    };
    (void)state;
    for (size_t i = 0; i < ICE_COUNT(cases); i++)
        assert_int_equal(ice_cast_classify(type_named(cases[i].from), type_named(cases[i].to)),
                         cases[i].kind);
}

static void a_bad_dictionary_entry_matters_only_if_a_row_uses_it(void **state)
{
    const ice_cast_options options = {0};
    ice_column entries, from, to;
    ice_dictionary *dictionary;
    (void)state;
    assert_int_equal(ice_column_init(&entries, type_named("string"), NULL), ICE_OK);
    assert_int_equal(ice_column_init(&from, type_named("string"), NULL), ICE_OK);
    assert_int_equal(ice_column_init(&to, type_named("int"), NULL), ICE_OK);
    assert_int_equal(ice_column_append(&entries, &(ice_value){.bytes = ice_slice_of("x")}, NULL),
                     ICE_OK);
    assert_int_equal(ice_column_append(&entries, &(ice_value){.bytes = ice_slice_of("7")}, NULL),
                     ICE_OK);
    assert_int_equal(ice_dictionary_new(&dictionary, &entries, NULL), ICE_OK);
    assert_int_equal(ice_column_prepare(&from, 2, dictionary, NULL), ICE_OK);
    uint32_t *indexes = ICE_COLUMN_VALUES(uint32_t, &from);
    indexes[0] = indexes[1] = 1;
    assert_int_equal(ice_column_cast(&to, &from, &options, NULL), ICE_OK);
    assert_int_equal(ice_column_get(&to, 1).integer, 7);
    indexes[1] = 0;
    assert_int_equal(ice_column_cast(&to, &from, &options, NULL), ICE_BAD_VALUE);
    ice_dictionary_release(dictionary);
    ice_column_clear(&from);
    ice_column_clear(&to);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_read_and_print_as_in_spark),
        cmocka_unit_test(reals_agree_with_the_c_library),
        cmocka_unit_test(defaults_read_from_json),
        cmocka_unit_test(casts_follow_the_ansi_rules),
        cmocka_unit_test(casts_are_ranked_by_what_they_may_lose),
        cmocka_unit_test(a_bad_dictionary_entry_matters_only_if_a_row_uses_it),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ice_arena_clear(&arena);
    return failed;
}
