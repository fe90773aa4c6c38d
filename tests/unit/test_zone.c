#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>
#include <time.h>

#include "base/calendar.h"
#include "base/zone.h"

#define HOUR 3600

static const ice_zone *find(const char *name)
{
    const ice_zone *zone;
    assert_int_equal(ice_zone_find(&zone, name, NULL), ICE_OK);
    return zone;
}

static int64_t seconds_at(int year, int month, int day, int hour, int minute)
{
    return ice_date_to_days((ice_date){year, month, day}) * 86400 + hour * HOUR + minute * 60;
}

static void offsets_agree_with_the_c_library(void **state)
{
    static const char *const names[] = {"America/New_York", "Asia/Seoul",   "Australia/Lord_Howe",
                                        "Europe/Dublin",    "America/Nuuk", "Pacific/Apia",
                                        "Africa/Casablanca"};
    (void)state;
    for (size_t i = 0; i < ICE_COUNT(names); i++) {
        const ice_zone *zone = find(names[i]);
        setenv("TZ", names[i], 1);
        tzset();
        for (time_t at = seconds_at(1850, 1, 1, 0, 0); at < seconds_at(3000, 1, 1, 0, 0);
             at += 1000003) {
            struct tm local;
            assert_int_equal(ice_zone_offset(zone, at), localtime_r(&at, &local)->tm_gmtoff);
        }
    }
}

static void gaps_and_overlaps_take_the_earlier_offset(void **state)
{
    const ice_zone *zone = find("America/New_York");
    (void)state;
    /* Dates repeat every 400 years, which reaches past the listed transitions. */
    for (int year = 2026; year < 3300; year += 400) {
        assert_int_equal(ice_zone_local_offset(zone, seconds_at(year, 3, 8, 2, 59)), -5 * HOUR);
        assert_int_equal(ice_zone_local_offset(zone, seconds_at(year, 3, 8, 3, 0)), -4 * HOUR);
        assert_int_equal(ice_zone_local_offset(zone, seconds_at(year, 11, 1, 1, 59)), -4 * HOUR);
        assert_int_equal(ice_zone_local_offset(zone, seconds_at(year, 11, 1, 2, 0)), -5 * HOUR);
    }
}

static void fixed_offsets_are_east_of_utc(void **state)
{
    int64_t shifted;
    (void)state;
    assert_int_equal(ice_zone_offset(find("+09:00"), 0), 9 * HOUR);
    assert_int_equal(ice_zone_offset(find("GMT-8"), 0), -8 * HOUR);
    assert_int_equal(ice_zone_offset(find("UTC+0530"), 0), 5 * HOUR + 1800);
    assert_int_equal(ice_zone_offset(find("Z"), 0), 0);
    assert_false(ice_zone_to_local(&shifted, find("+09:00"), INT64_MAX, ICE_MICROS_PER_SECOND));
}

static void other_names_are_refused(void **state)
{
    static const char *const names[] = {"",     "Asia",        "Mars/Olympus",   "+19:00",
                                        "+09:", "leapseconds", "../zoneinfo/UTC"};
    const ice_zone *zone;
    (void)state;
    for (size_t i = 0; i < ICE_COUNT(names); i++)
        assert_int_equal(ice_zone_find(&zone, names[i], NULL), ICE_INVALID);
}

static void the_system_zone_may_be_a_posix_rule(void **state)
{
    (void)state;
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    assert_int_equal(ice_zone_offset(find(NULL), seconds_at(2026, 3, 29, 0, 59)), HOUR);
    assert_int_equal(ice_zone_offset(find(NULL), seconds_at(2026, 3, 29, 1, 0)), 2 * HOUR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(offsets_agree_with_the_c_library),
        cmocka_unit_test(gaps_and_overlaps_take_the_earlier_offset),
        cmocka_unit_test(fixed_offsets_are_east_of_utc),
        cmocka_unit_test(other_names_are_refused),
        cmocka_unit_test(the_system_zone_may_be_a_posix_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
