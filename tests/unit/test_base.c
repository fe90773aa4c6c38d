#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include <cmocka.h>

#include "base/calendar.h"
#include "base/json.h"
#include "base/map.h"
#include "base/runtime.h"
#include "base/uri.h"

static void prefixes_match_by_whole_segments_in_any_spelling(void **state)
{
    (void)state;
    assert_string_equal(ice_uri_below("/wh/t/a", "file:///wh/t/"), "a");
    assert_string_equal(ice_uri_below("file:/wh/t", "/wh//t"), "");
    assert_string_equal(ice_uri_below("s3a://b/a+b/x#1", "s3://b/a+b"), "x#1");
    assert_string_equal(ice_uri_below("t/data/f", "./t"), "data/f");
    assert_null(ice_uri_below("/wh/t_old/a", "/wh/t"));
    assert_null(ice_uri_below("/wh/aab", "/wh/a+b"));
    assert_null(ice_uri_below("hdfs://a/t/x", "hdfs://b/t"));
    assert_null(ice_uri_below("hdfs:///t/x", "/t"));
    assert_true(ice_uri_climbs("a/../../b"));
    assert_false(ice_uri_climbs("a/..b"));
}

static void a_location_with_a_secret_is_refused_unseen(void **state)
{
    (void)state;
    ice_arena arena = {0};
    ice_error err;
    const char *uri;
    assert_int_equal(ice_uri_from_user(&uri, &arena, "s3a://key:hunter/2@bucket/t", &err),
                     ICE_INVALID);
    assert_null(strstr(err.message, "hunter"));
    assert_false(ice_uri_has_secret("hdfs://nn:8020/user/a@b"));
}

static void parents_stop_at_the_root(void **state)
{
    (void)state;
    ice_arena arena = {0};
    assert_string_equal(ice_uri_parent(&arena, "s3://b/t/x/"), "s3://b/t");
    assert_string_equal(ice_uri_parent(&arena, "s3://b/t"), "s3://b");
    assert_string_equal(ice_uri_parent(&arena, "s3://b"), "s3://b");
    assert_string_equal(ice_uri_parent(&arena, "file:///t"), "file:///");
    assert_string_equal(ice_uri_parent(&arena, "/t"), "/");
    ice_arena_clear(&arena);
}

static void the_calendar_agrees_with_the_c_library(void **state)
{
    (void)state;
    assert_true(ice_date_from_days(INT64_MAX).year > 2000000000);
    assert_true(ice_date_from_days(INT64_MIN).year < -2000000000);
    for (int64_t days = -800000; days < 3000000; days += 97) {
        time_t seconds = days * 86400;
        struct tm expected;
        gmtime_r(&seconds, &expected);
        ice_date date = ice_date_from_days(days);
        assert_true(date.year == expected.tm_year + 1900 && date.month == expected.tm_mon + 1 &&
                    date.day == expected.tm_mday);
        assert_true(ice_date_to_days(date) == days);
    }
}

static void a_map_keeps_its_keys_in_order_as_it_grows(void **state)
{
    (void)state;
    ice_map map = {0};
    for (int64_t i = 0; i < 20000; i++) {
        int64_t key = i % 5000;
        ice_map_insert(&map, ICE_KEY(key), NULL)->number += i;
    }
    assert_int_equal(map.entries.count, 5000);
    for (int64_t key = 0; key < 5000; key++) {
        assert_ptr_equal(ice_map_find(&map, ICE_KEY(key)), &map.entries.items[key]);
        assert_int_equal(map.entries.items[key].number, 4 * key + 30000);
    }
    assert_null(ice_map_find(&map, ice_slice_of("")));
    ice_map_clear(&map);
}

static void json_must_be_one_whole_document(void **state)
{
    (void)state;
    const char *broken[] = {"", "{\"a\":", "{} x", "[1,2"};
    json_object *json;
    for (size_t i = 0; i < ICE_COUNT(broken); i++)
        assert_int_equal(ice_json_parse(&json, ice_slice_of(broken[i]), NULL), ICE_CORRUPT);
    assert_int_equal(ice_json_parse(&json, ice_slice_of("{\"id\":9007199254740993}\n"), NULL),
                     ICE_OK);
    assert_true(ice_json_int(json, "id", 0) == 9007199254740993);
    json_object_put(json);
}

typedef struct nest {
    ice_runtime *runtime;
    atomic_int sum;
    atomic_int in_use[4];
} nest;

static ice_status inner_task(void *context, size_t index, int worker, ice_error *err)
{
    (void)worker, (void)err;
    /* Or the loop's caller would be done before any other thread joined. */
    nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    atomic_fetch_add(&((nest *)context)->sum, (int)index);
    return ICE_OK;
}

static ice_status outer_task(void *context, size_t index, int worker, ice_error *err)
{
    nest *n = context;
    if (index == 150 || atomic_exchange(&n->in_use[worker], 1))
        return ice_error_set(err, ICE_IO, "task %zu", index);
    ice_status rc = ice_parallel_for(n->runtime, 10, 8, inner_task, n, err);
    atomic_store(&n->in_use[worker], 0);
    return rc;
}

static void loops_nest_fail_and_cancel(void **state)
{
    (void)state;
    nest n = {0};
    ice_error err;
    assert_int_equal(ice_runtime_new(&n.runtime, &(ice_session_options){.jobs = 2}, &err), ICE_OK);
    assert_int_equal(ice_parallel_for(n.runtime, 100, 4, outer_task, &n, &err), ICE_OK);
    assert_int_equal(n.sum, 4500);
    assert_int_equal(ice_parallel_for(n.runtime, 200, 4, outer_task, &n, &err), ICE_IO);
    assert_string_equal(err.message, "task 150");
    ice_runtime_cancel(n.runtime);
    assert_int_equal(ice_parallel_for(n.runtime, 1, 1, inner_task, &n, &err), ICE_CANCELLED);
    assert_int_equal(ice_parallel_cleanup(n.runtime, 1, 1, inner_task, &n, &err), ICE_OK);
    ice_runtime_free(n.runtime);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prefixes_match_by_whole_segments_in_any_spelling),
        cmocka_unit_test(a_location_with_a_secret_is_refused_unseen),
        cmocka_unit_test(parents_stop_at_the_root),
        cmocka_unit_test(the_calendar_agrees_with_the_c_library),
        cmocka_unit_test(a_map_keeps_its_keys_in_order_as_it_grows),
        cmocka_unit_test(json_must_be_one_whole_document),
        cmocka_unit_test(loops_nest_fail_and_cancel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
