#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "codec/avro.h"
#include "format/change.h"
#include "format/manifest.h"

#define OK(call) assert_int_equal(call, ICE_OK)

static const char table_json[] =
    "{'format-version':3,'table-uuid':'u','location':'/t/','last-sequence-number':2,"
    "'last-updated-ms':5000,'last-column-id':2,'next-row-id':9,'current-schema-id':0,"
    "'schemas':[{'type':'struct','schema-id':0,'fields':["
    "{'id':1,'name':'a','required':true,'type':'decimal(9,2)'},"
    "{'id':2,'name':'b','required':false,'type':'string'}]}],"
    "'default-spec-id':0,'partition-specs':[{'spec-id':0,'fields':["
    "{'name':'a','transform':'identity','source-id':1,'field-id':1000},"
    "{'name':'1 b','transform':'truncate[2]','source-id':2,'field-id':1001}]}],"
    "'properties':{'write.manifest.compression-codec':'uncompressed'},'current-snapshot-id':1,"
    "'snapshots':[{'snapshot-id':1,'sequence-number':1,'timestamp-ms':1000,'manifest-list':'l1'},"
    "{'snapshot-id':2,'parent-snapshot-id':1,'sequence-number':2,'timestamp-ms':3000,"
    "'manifest-list':'l2'}],"
    "'snapshot-log':[{'snapshot-id':1,'timestamp-ms':1000},{'snapshot-id':2,'timestamp-ms':3000},"
    "{'snapshot-id':1,'timestamp-ms':2900},{'snapshot-id':1,'timestamp-ms':4000}]}";

static ice_buf table_text(void)
{
    ice_buf text = {0};
    for (const char *at = table_json; *at; at++)
        ice_buf_putc(&text, *at == '\'' ? '"' : (uint8_t)*at);
    return text;
}

static int open_table(void **state)
{
    ice_buf text = table_text();
    ice_status rc = ice_metadata_parse((ice_metadata **)state, ice_buf_slice(&text), NULL);
    ice_buf_clear(&text);
    return (int)rc;
}

static int close_table(void **state)
{
    ice_metadata_free(*state);
    return 0;
}

static int64_t apply(const char *transform, ice_type_kind kind, ice_value value)
{
    return ice_transform_apply(ice_transform_parse(transform), ice_type_of(kind), &value).integer;
}

/* The hashes are the Iceberg specification's own examples. */
static void buckets_match_the_specification(void **state)
{
    (void)state;
    const struct {
        ice_type_kind kind;
        ice_value value;
        int32_t hash;
    } cases[] = {
        {ICE_TYPE_INT, {.integer = 34}, 2017239379},
        {ICE_TYPE_LONG, {.integer = 34}, 2017239379},
        {ICE_TYPE_DECIMAL, {.decimal = 1420}, -500754589},
        {ICE_TYPE_DATE, {.integer = 17486}, -653330422},
        {ICE_TYPE_TIMESTAMP, {.integer = 1510871468000000}, -2047944441},
        {ICE_TYPE_TIMESTAMP_NS, {.integer = 1510871468000001001}, -1207196810},
        {ICE_TYPE_STRING, {.bytes = ice_slice_of("iceberg")}, 1210000089},
        {ICE_TYPE_BINARY, {.bytes = {(const uint8_t *)"\0\1\2\3", 4}}, -188683207},
    };
    for (size_t i = 0; i < ICE_COUNT(cases); i++)
        assert_int_equal(apply("bucket[2147483647]", cases[i].kind, cases[i].value),
                         cases[i].hash & INT32_MAX);
}

static void transforms_round_down_before_zero(void **state)
{
    (void)state;
    const char *units[] = {"year", "month", "day", "hour"};
    for (size_t i = 0; i < ICE_COUNT(units); i++) {
        assert_true(apply(units[i], ICE_TYPE_TIMESTAMP_NS, (ice_value){.integer = -1}) == -1);
        assert_true(apply(units[i], ICE_TYPE_TIMESTAMP, (ice_value){.integer = 0}) == 0);
    }
    assert_true(apply("truncate[10]", ICE_TYPE_INT, (ice_value){.integer = -1}) == -10);
    assert_int_equal(ice_utf8_prefix(ice_slice_of("a\xe6\x97\xa5z"), 2), 4);
    assert_int_equal(ice_transform_parse("bucket[0]").kind, ICE_TRANSFORM_UNKNOWN);
}

static void bounds_of_promoted_columns_decode(void **state)
{
    (void)state;
    const ice_slice minus_two = {(const uint8_t *)"\xfe\xff\xff\xff", 4};
    ice_value value;
    assert_true(ice_value_decode(&value, ice_type_of(ICE_TYPE_LONG), minus_two) &&
                value.integer == -2);
    assert_true(ice_value_decode(&value, ice_type_of(ICE_TYPE_TIMESTAMP), minus_two) &&
                value.integer == -172800000000);
    assert_false(ice_value_decode(&value, ice_type_of(ICE_TYPE_LONG), ice_slice_of("abc")));
    assert_int_equal(ice_decimal_least_width(128), 2);
    assert_int_equal(ice_decimal_least_width(-128), 1);
    assert_int_equal(ice_decimal_width(9) + 100 * ice_decimal_width(38), 1604);
}

static void names_become_valid_in_avro(void **state)
{
    (void)state;
    ice_buf name = {0};
    ice_avro_sanitize_name(&name, "1a.\xe6\x97\xa5\xf0\x9f\x98\x80");
    assert_string_equal(ice_buf_text(&name), "_1a_x2E\xe6\x97\xa5_xD83D_xDE00");
    ice_buf_clear(&name);
}

static void time_travel_takes_the_latest_entry_not_after_the_time(void **state)
{
    assert_true(ice_metadata_id_as_of(*state, 999) == ICE_NONE);
    assert_int_equal(ice_metadata_id_as_of(*state, 2950), 1);
    assert_int_equal(ice_metadata_id_as_of(*state, 3000), 2);
    assert_int_equal(ice_metadata_id_as_of(*state, 4000), 1);
}

static void a_change_lands_only_on_the_state_it_was_made_for(void **state)
{
    ice_change change = {0};
    ice_metadata *next, *again;
    assert_true(ice_change_move_branch(&change, *state, ICE_MAIN_BRANCH, 2));
    OK(ice_change_apply(&next, *state, "/t/metadata/1.json", &change, NULL));
    assert_int_equal(next->current->id, 2);
    assert_true(ice_metadata_logs_file(next, "file:///t/metadata/1.json"));
    assert_int_equal(ice_change_apply(&again, next, NULL, &change, NULL), ICE_CONFLICT);
    ice_metadata_free(next);
    ice_change_clear(&change);
}

static ice_manifest_file write_manifest(ice_buf *out, ice_arena *arena, const ice_metadata *meta)
{
    ice_manifest_writer *writer;
    ice_manifest_file row;
    ice_slice bytes;
    OK(ice_manifest_writer_new(&writer, meta, meta->spec, false, NULL, NULL));
    for (int i = 0; i < 4; i++) {
        const ice_value partition[] = {{.decimal = (ice_int128)-100 * i},
                                       {.bytes = ice_slice_of("xy"), .is_null = i == 0}};
        ice_column_metrics metrics = {2, 10, 5, 0, ICE_NONE, ice_slice_of(""), ice_slice_of("z")};
        ice_entry entry = {
            i == 1 ? ICE_ENTRY_EXISTING : ICE_ENTRY_ADDED, ice_data_file_blank(), {0}};
        entry.file.path = "/t/data/f.parquet";
        entry.file.partition = partition;
        entry.file.record_count = 5;
        entry.file.metrics = &metrics;
        entry.file.metric_count = 1;
        entry.file.sequence_number = i == 1 || i == 2 ? 3 : ICE_NONE;
        entry.file.first_row_id = i == 1 ? 7 : ICE_NONE;
        OK(ice_manifest_writer_add(writer, &entry, NULL));
    }
    OK(ice_manifest_writer_finish(&bytes, &row, arena, writer, NULL));
    ice_buf_append(out, bytes.data, bytes.len);
    ice_manifest_writer_free(writer);
    row.path = "/t/metadata/m.avro";
    row.sequence_number = 8;
    row.added_snapshot_id = 80;
    row.first_row_id = 100;
    return row;
}

static void entries_inherit_only_what_they_leave_out(void **state)
{
    const int64_t sequences[] = {8, 3, 3, 8}, row_ids[] = {100, 7, 105, 110};
    ice_buf bytes = {0};
    ice_arena arena = {0};
    ice_manifest_file row = write_manifest(&bytes, &arena, *state);
    ice_manifest_reader *reader;
    ice_entry *entry;

    assert_true(row.min_sequence_number == 3 && row.added_rows == 15 &&
                row.summaries[1].contains_null);
    OK(ice_manifest_reader_open(&reader, ice_buf_slice(&bytes), &row, *state, ICE_READ_METRICS,
                                NULL));
    for (int i = 0; i < 4; i++) {
        OK(ice_manifest_reader_next(&entry, reader, NULL));
        assert_int_equal(entry->file.sequence_number, sequences[i]);
        assert_int_equal(entry->file.first_row_id, row_ids[i]);
        assert_int_equal(entry->file.snapshot_id, 80);
        assert_true(entry->file.partition[0].decimal == (ice_int128)-100 * i);
        assert_non_null(ice_data_file_metrics(&entry->file, 2)->lower.data);
    }
    ice_manifest_reader_free(reader);
    ice_buf_clear(&bytes);
    ice_arena_clear(&arena);
}

typedef ice_status (*parse_fn)(ice_slice bytes, const ice_metadata *meta);

static ice_status copy_manifest(ice_slice bytes, const ice_metadata *meta)
{
    ice_status rc;
    ice_manifest_file row = ice_manifest_file_blank();
    ice_manifest_reader *reader;
    ice_manifest_writer *writer = NULL;
    ice_entry *entry;
    ICE_TRY(ice_manifest_reader_open(&reader, bytes, &row, meta, ICE_READ_METRICS, NULL));
    ICE_TRY(ice_manifest_writer_like(&writer, reader, NULL));
    while ((rc = ice_manifest_reader_next(&entry, reader, NULL)) == ICE_OK && entry)
        ICE_TRY(ice_manifest_writer_add(writer, entry, NULL));
done:
    ice_manifest_writer_free(writer);
    ice_manifest_reader_free(reader);
    return rc;
}

static ice_status copy_list(ice_slice bytes, const ice_metadata *meta)
{
    ice_manifest_list list = {0};
    ice_buf again = {0};
    ice_status rc = ice_manifest_list_decode(&list, bytes, NULL);
    if (rc == ICE_OK)
        rc = ice_manifest_list_encode(&again, &list, meta, meta->current, NULL);
    ice_buf_clear(&again);
    ice_manifest_list_clear(&list);
    return rc;
}

static ice_status copy_metadata(ice_slice bytes, const ice_metadata *meta)
{
    (void)meta;
    ice_metadata *parsed, *next = NULL;
    ice_status rc = ice_metadata_parse(&parsed, bytes, NULL);
    if (rc == ICE_OK)
        rc = ice_change_apply(&next, parsed, "old", &(ice_change){0}, NULL);
    ice_metadata_free(next);
    ice_metadata_free(parsed);
    return rc;
}

/* Every byte is changed in turn, and the file is cut after it. The sanitizers do the judging. */
static void survive_damage(ice_buf *bytes, parse_fn parse, const ice_metadata *meta)
{
    size_t refused = 0;
    OK(parse(ice_buf_slice(bytes), meta));
    for (size_t i = 0; i < bytes->len; i++) {
        const uint8_t flip = (uint8_t)(1U << (i % 8));
        bytes->data[i] ^= flip;
        ice_status rc = parse(ice_buf_slice(bytes), meta);
        assert_true(rc == ICE_OK || rc == ICE_CORRUPT || rc == ICE_UNSUPPORTED);
        bytes->data[i] ^= flip;
        refused += parse((ice_slice){bytes->data, i}, meta) == ICE_CORRUPT;
    }
    /* Only a cut just after an Avro header leaves a valid file. */
    assert_true(refused + 1 >= bytes->len);
    ice_buf_clear(bytes);
}

static void damaged_files_are_refused_or_read_safely(void **state)
{
    const ice_metadata *meta = *state;
    ice_buf manifest = {0}, list = {0}, text = table_text();
    ice_manifest_list rows = {0};
    assert_true(ICE_VEC_PUSH(&rows.manifests, write_manifest(&manifest, &rows.arena, meta)));
    OK(ice_manifest_list_encode(&list, &rows, meta, meta->current, NULL));
    ice_manifest_list_clear(&rows);
    survive_damage(&manifest, copy_manifest, meta);
    survive_damage(&list, copy_list, meta);
    survive_damage(&text, copy_metadata, meta);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_match_the_specification),
        cmocka_unit_test(transforms_round_down_before_zero),
        cmocka_unit_test(bounds_of_promoted_columns_decode),
        cmocka_unit_test(names_become_valid_in_avro),
        cmocka_unit_test(time_travel_takes_the_latest_entry_not_after_the_time),
        cmocka_unit_test(a_change_lands_only_on_the_state_it_was_made_for),
        cmocka_unit_test(entries_inherit_only_what_they_leave_out),
        cmocka_unit_test(damaged_files_are_refused_or_read_safely),
    };
    return cmocka_run_group_tests(tests, open_table, close_table);
}
