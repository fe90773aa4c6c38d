#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "config/sources.h"

static ice_status collect(void *context, const char *key, const char *value, ice_error *err)
{
    ice_buf_printf(context, "[%s|%s]", key, value);
    return ice_buf_check(context, err);
}

static ice_status parse_site(ice_slice text, ice_setting_fn visit, void *context, ice_error *err)
{
    return ice_site_parse(text, "/site.xml", visit, context, err);
}

typedef ice_status (*parser)(ice_slice, ice_setting_fn, void *, ice_error *);

/* Also parses every beginning of the text, which must not crash. */
static void assert_parses(parser parse, const char *text, const char *expected)
{
    ice_buf found = {0};
    ice_status rc = ICE_OK;

    for (size_t len = 0; len <= strlen(text); len++) {
        uint8_t *copy = test_malloc(len + 1);
        memcpy(copy, text, len);
        found.len = 0;
        rc = parse((ice_slice){copy, len}, collect, &found, NULL);
        test_free(copy);
    }
    assert_int_equal(rc, ICE_OK);
    assert_string_equal(ice_buf_text(&found), expected);
    ice_buf_clear(&found);
}

static void properties_follow_javas_syntax(void **state)
{
    (void)state;
    assert_parses(
        ice_properties_parse,
        "\ufeff# a\\\n! b\n  one   1  \r\ntwo=a=b\nthree : x:y\nlong\\ key a,\\\r\n    b\n"
        "bare\nwide=\\u00e9\\ud83d\\ude00\\t\\\\",
        "[one|1][two|a=b][three|x:y][long key|a,b][bare|][wide|é😀\t\\]");
}

static void yaml_keys_nest_and_lists_are_passed_over(void **state)
{
    (void)state;
    assert_parses(ice_yaml_parse, "a:\n  b.c: 'x: y'\n  list: [1, {k: v}]\n  d: {e: 2}\nempty:\n",
                  "[a\nb.c|x: y][a\nd\ne|2]");
}

static void site_files_give_trimmed_properties(void **state)
{
    (void)state;
    assert_parses(parse_site,
                  "<?xml version='1.0'?><configuration><!-- c --><property><name> a </name>"
                  "<description>d</description><value>\n1 &amp; <![CDATA[<2>]]></value></property>"
                  "<property><name>unset</name></property><property name='b' value='3'/>"
                  "</configuration>",
                  "[a|1 & <2>][b|3]");
}

static void secrets_are_masked_by_key_and_within_uris(void **state)
{
    static const char *const cases[][3] = {
        {"s3.secret-access-key", "abc", "****"},
        {"header.X-Auth-Type", "abc", "****"},
        {"oauth2-server-uri", "https://host/token", "https://host/token"},
        {"uri", "postgresql://me:p@ss/w@host/db", "postgresql://****@host/db"},
        {"uri", "postgresql://me:a?b@host/db", "postgresql://****"},
        {"uri", "jdbc:postgresql://host/db?password=x", "jdbc:postgresql://host/db?****"},
        {"https_proxy", "me:word@host:3128", "****@host:3128"},
        {"principal", "hive/_HOST@REALM", "hive/_HOST@REALM"},
    };
    ice_arena arena = {0};

    (void)state;
    for (size_t i = 0; i < ICE_COUNT(cases); i++)
        assert_string_equal(ice_config_redact(&arena, cases[i][0], cases[i][1]), cases[i][2]);
    ice_arena_clear(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(properties_follow_javas_syntax),
        cmocka_unit_test(yaml_keys_nest_and_lists_are_passed_over),
        cmocka_unit_test(site_files_give_trimmed_properties),
        cmocka_unit_test(secrets_are_masked_by_key_and_within_uris),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
