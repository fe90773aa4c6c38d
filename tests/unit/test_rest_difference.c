#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "catalog/rest/rest.h"

#define SCHEMA(id) "{\"type\": \"struct\", \"schema-id\": " #id ", \"fields\": []}"
#define SNAPSHOT(id, list, first_row)                                                              \
    "{\"snapshot-id\": " #id ", \"sequence-number\": " #id ", \"timestamp-ms\": 1, "               \
    "\"manifest-list\": \"" list "\", \"first-row-id\": " #first_row ", \"added-rows\": 10}"
#define FIRST SNAPSHOT(1, "a", 0)

static ice_metadata *table(const char *schemas, const char *snapshots, int last_sequence_number)
{
    ice_metadata *meta;
    ice_buf text = {0};

    ice_buf_printf(
        &text,
        "{\"format-version\": 3, \"table-uuid\": \"u\", \"location\": \"/t\", "
        "\"last-sequence-number\": %d, \"last-updated-ms\": 1, \"last-column-id\": 0, "
        "\"next-row-id\": 10, \"current-schema-id\": 0, \"schemas\": [%s], \"default-spec-id\": 0, "
        "\"partition-specs\": [{\"spec-id\": 0, \"fields\": []}], \"last-partition-id\": 999, "
        "\"default-sort-order-id\": 0, \"sort-orders\": [{\"order-id\": 0, \"fields\": []}], "
        "\"snapshots\": [%s]}",
        last_sequence_number, schemas, snapshots);
    assert_int_equal(ice_metadata_parse(&meta, ice_buf_slice(&text), NULL), ICE_OK);
    ice_buf_clear(&text);
    return meta;
}

static void what_a_server_would_renumber_is_refused(void **state)
{
    static const struct {
        const char *schemas;
        const char *snapshots;
        const char *complaint;
    } cases[] = {
        {SCHEMA(0) "," SCHEMA(1), FIRST "," SNAPSHOT(3, "c", 10), NULL},
        {SCHEMA(0) "," SCHEMA(2), FIRST, "schema 2 would get another id"},
        {SCHEMA(0), FIRST "," SNAPSHOT(3, "c", 20), "row ids"},
        {SCHEMA(0), FIRST "," SNAPSHOT(2, "b", 10), "older than"},
        {SCHEMA(0), SNAPSHOT(1, "moved", 0), "another manifest list"},
    };
    ice_metadata *base = table(SCHEMA(0), FIRST, 2);

    (void)state;
    for (size_t i = 0; i < ICE_COUNT(cases); i++) {
        ice_metadata *meta = table(cases[i].schemas, cases[i].snapshots, 3);
        ice_change change = {0};
        ice_error err;
        ice_status rc = ice_rest_difference(&change, base, meta, &err);

        assert_int_equal(rc, cases[i].complaint ? ICE_UNSUPPORTED : ICE_OK);
        if (cases[i].complaint)
            assert_non_null(strstr(err.message, cases[i].complaint));
        else
            assert_int_equal(ice_json_length(change.updates), 2);
        ice_change_clear(&change);
        ice_metadata_free(meta);
    }
    ice_metadata_free(base);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_a_server_would_renumber_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
