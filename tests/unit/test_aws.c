#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>

#include "net/aws/aws.h"

static void assert_host(const char *service, const char *region, const char *expected)
{
    ice_aws_options options = {.service = service};
    ice_buf host = {0};
    ice_aws *aws;

    assert_int_equal(ice_aws_new(&aws, &options, NULL), ICE_OK);
    ice_aws_put_host(&host, aws, service, region);
    assert_string_equal(ice_buf_text(&host), expected);
    ice_buf_clear(&host);
    ice_aws_free(aws);
}

static void each_partition_has_its_domain(void **state)
{
    (void)state;
    setenv("AWS_USE_FIPS_ENDPOINT", "false", 1);
    assert_host("s3", "eu-west-1", "s3.eu-west-1.amazonaws.com");
    assert_host("glue", "cn-north-1", "glue.cn-north-1.amazonaws.com.cn");
    assert_host("sts", "eusc-de-east-1", "sts.eusc-de-east-1.amazonaws.eu");
    assert_host("s3", "us-isob-east-1", "s3.us-isob-east-1.sc2s.sgov.gov");
}

static void fips_endpoints_are_used_when_asked_for(void **state)
{
    (void)state;
    setenv("AWS_USE_FIPS_ENDPOINT", "true", 1);
    assert_host("s3", "us-gov-west-1", "s3-fips.us-gov-west-1.amazonaws.com");
    assert_host("sts", "us-east-1", "sts-fips.us-east-1.amazonaws.com");
    assert_host("sts", "us-gov-west-1", "sts.us-gov-west-1.amazonaws.com");
}

static int64_t date_of(const char *text)
{
    ice_http_response reply = {0};

    ice_http_add_header(&reply.headers, "Date", "%s", text);
    int64_t millis = ice_http_date(&reply, "date");
    ice_http_response_clear(&reply);
    return millis;
}

static void dates_in_headers_are_read(void **state)
{
    (void)state;
    assert_int_equal(date_of("Tue, 18 Aug 2026 09:00:00 GMT"), INT64_C(1787043600000));
    assert_int_equal(date_of("Fri, 2 Jan 1970 00:00:01 GMT"), 86401000);
    assert_int_equal(date_of("Tue, 18 Au"), 0);
    assert_int_equal(date_of("120"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_partition_has_its_domain),
        cmocka_unit_test(fips_endpoints_are_used_when_asked_for),
        cmocka_unit_test(dates_in_headers_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
