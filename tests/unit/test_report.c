#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "icetow/display.h"
#include "ops/report.h"

static ice_report *sample(void)
{
    ice_report *report = ice_report_new();

    ice_report_set_summary(report, "Copied %s.", ice_count_of(1204, "row").text);
    ice_report_count(report, "rows", 1);
    ice_report_bytes(report, "bytes_copied", 1536);
    ice_report_id(report, "snapshot_id", INT64_MAX);
    ice_report_count(report, "unknown", -1);
    ice_report_time(report, "at", 86400001);
    ice_report_hide(report, "at");
    ice_report_count(report, "rows", 1204);
    ice_report_list(report, "parts", 2);
    for (int i = 0; i < 3; i++) {
        ice_report *row = ice_report_row(report, "parts");
        ice_report_text(row, "name", i ? "a\n" : "日本語");
        ice_report_count(row, "files", i * 10);
    }
    ice_report_note(report, "Mind the \"gap\".");
    ice_report_undo_rollback(report, "db.`a b`", 1, 2);
    return report;
}

static void assert_renders(const ice_report *report, bool json, const char *expected)
{
    const char *flags[] = {"--conf", "a=b"};
    ice_report_style style = {json, {flags, 2}};
    char *text;

    assert_int_equal(ice_report_render(&text, report, &style, NULL), ICE_OK);
    assert_string_equal(text, expected);
    free(text);
}

static void renders_for_people_and_as_json(void **state)
{
    ice_report *report = sample();

    (void)state;
    assert_renders(report, false,
                   "Copied 1,204 rows.\n"
                   "  rows          1,204\n"
                   "  bytes copied  1.5 KiB\n"
                   "  snapshot id   9223372036854775807\n"
                   "\n"
                   "parts:\n"
                   "  name    files\n"
                   "  日本語      0\n"
                   "  a\\n        10\n"
                   "  ... and 1 more; --json lists all\n"
                   "\n"
                   "Note: Mind the \"gap\".\n"
                   "To undo: icetow rollback 'db.`a b`' --snapshot 1 --if-current 2 --conf a=b\n");
    assert_renders(
        report, true,
        "{\"summary\": \"Copied 1,204 rows.\", \"rows\": 1204, \"bytes_copied\": 1536, "
        "\"snapshot_id\": \"9223372036854775807\", \"unknown\": null, "
        "\"at\": \"1970-01-02T00:00:00.001Z\", \"parts\": [{\"name\": \"日本語\", \"files\": 0}, "
        "{\"name\": \"a\\n\", \"files\": 10}, {\"name\": \"a\\n\", \"files\": 20}], "
        "\"notes\": [\"Mind the \\\"gap\\\".\"], "
        "\"undo\": \"icetow rollback 'db.`a b`' --snapshot 1 --if-current 2 --conf a=b\"}\n");
    ice_report_free(report);
}

static void answers_by_key(void **state)
{
    ice_report *report = sample();

    (void)state;
    assert_int_equal(ice_report_get_int(report, "rows", -7), 1204);
    assert_int_equal(ice_report_get_int(report, "unknown", -7), -7);
    assert_int_equal(ice_report_get_int(report, "snapshot_id", 0), INT64_MAX);
    assert_string_equal(ice_report_get_text(report, "snapshot_id"), "9223372036854775807");
    assert_int_equal(ice_report_row_count(report, "parts"), 3);
    assert_int_equal(ice_report_get_int(ice_report_get_row(report, "parts", 2), "files", 0), 20);
    assert_null(ice_report_get_text(ice_report_get_row(report, "parts", 3), "name"));
    assert_false(ice_report_found_problem(report));
    ice_report_free(report);
}

static void quotes_words_for_a_shell(void **state)
{
    const char *words[] = {"plain-1.x", "", "d = 'x'", "it's $HOME", "a\033'b", "*"};
    char *line = ice_display_command((ice_strings){words, ICE_COUNT(words)});

    (void)state;
    assert_string_equal(line, "plain-1.x '' \"d = 'x'\" 'it'\\''s $HOME' $'a\\033\\047b' '*'");
    free(line);
}

static void escapes_broken_utf8(void **state)
{
    char *text = ice_display_text("é\xff\xc2\x9b\xe2\x80");
    char *json = ice_display_json("é\xff\x7f\\");

    (void)state;
    assert_string_equal(text, "é\\xff\\u009b\\xe2\\x80");
    assert_string_equal(json, "\"é\\ufffd\\u007f\\\\\"");
    free(text);
    free(json);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(renders_for_people_and_as_json),
        cmocka_unit_test(answers_by_key),
        cmocka_unit_test(quotes_words_for_a_shell),
        cmocka_unit_test(escapes_broken_utf8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
