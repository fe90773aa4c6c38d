#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <unistd.h>

#include "files/parquet/reader.h"
#include "files/parquet/writer.h"
#include "random_rows.h"

typedef struct rig {
    ice_runtime *runtime;
    ice_storage *storage;
    ice_arena arena;
    char folder[32];
    const char *path;
    const char *other_path;
} rig;

typedef struct opened {
    ice_input *input;
    ice_parquet_file *file;
} opened;

static int set_up(void **state)
{
    static rig r;

    r = (rig){.folder = "/tmp/icetow-test-XXXXXX"};
    assert_non_null(mkdtemp(r.folder));
    MUST(ice_runtime_new(&r.runtime, NULL, err));
    MUST(ice_storage_new(&r.storage, &(ice_storage_settings){.runtime = r.runtime}, err));
    r.path = ice_arena_printf(&r.arena, "%s/a.parquet", r.folder);
    r.other_path = ice_arena_printf(&r.arena, "%s/b.parquet", r.folder);
    *state = &r;
    return 0;
}

static int tear_down(void **state)
{
    rig *r = *state;

    unlink(r->path);
    unlink(r->other_path);
    ice_storage_free(r->storage);
    ice_runtime_free(r->runtime);
    ice_arena_clear(&r->arena);
    return rmdir(r->folder);
}

static json_object *settings(const char *codec, const char *page_rows, const char *dictionary_size)
{
    json_object *properties = json_object_new_object();

    ice_json_set_string(properties, "write.parquet.compression-codec", codec);
    ice_json_set_string(properties, "write.parquet.page-row-limit", page_rows);
    ice_json_set_string(properties, "write.parquet.dict-size-bytes", dictionary_size);
    return properties;
}

/* Writes `rows` to r->path in two row groups, and takes over `properties`. */
static ice_data_file write_rows(rig *r, const ice_batch *rows, json_object *properties)
{
    ice_data_file written = ice_data_file_blank();
    size_t half = rows->length / 2;
    uint32_t *rest = ICE_ARENA_NEW(&r->arena, uint32_t, rows->length);
    ice_parquet_format *format;
    ice_parquet_encoder *encoder;
    ice_parquet_writer *writer;
    ice_output *output;
    ice_parquet_crew crew = {.runtime = ice_storage_runtime(r->storage)};

    for (size_t i = half; i < rows->length; i++)
        rest[i - half] = (uint32_t)i;
    MUST(ice_parquet_format_new(&format, rows->type, properties, false, err));
    MUST(ice_storage_create(&output, r->storage, r->path, ICE_WRITE_REPLACE, 0, err));
    MUST(ice_parquet_encoder_new(&encoder, format, err));
    MUST(ice_parquet_writer_new(&writer, format, output, err));
    MUST(ice_parquet_encoder_add(encoder, rows, NULL, half, &crew, err));
    MUST(ice_parquet_writer_append(writer, encoder, &crew, err));
    MUST(ice_parquet_encoder_add(encoder, rows, rest, rows->length - half, &crew, err));
    MUST(ice_parquet_writer_append(writer, encoder, &crew, err));
    MUST(ice_parquet_writer_finish(&written, &r->arena, writer, err));
    MUST(ice_output_commit(output, err));
    ice_parquet_writer_free(writer);
    ice_parquet_encoder_free(encoder);
    ice_parquet_crew_clear(&crew);
    ice_output_free(output);
    ice_parquet_format_free(format);
    json_object_put(properties);
    return written;
}

static ice_status open_file(opened *out, const rig *r, const char *path, ice_error *err)
{
    *out = (opened){0};
    ICE_CHECK(ice_storage_open(&out->input, r->storage, path, err));
    return ice_parquet_open(&out->file, out->input, NULL, err);
}

static void close_file(opened *file)
{
    ice_parquet_free(file->file);
    ice_input_free(file->input);
}

static ice_status read_rows(ice_batch *out, const rig *r, const char *path,
                            const ice_parquet_projection *projection, ice_error *err)
{
    opened file = {0};
    ice_source *source = NULL;
    ice_batch batch = {0};
    ice_status rc;

    ICE_TRY(ice_column_init(out, projection->schema, err));
    ICE_TRY(ice_column_init(&batch, projection->schema, err));
    ICE_TRY(open_file(&file, r, path, err));
    ICE_TRY(ice_parquet_source(&source, file.file, projection, err));
    do {
        ICE_TRY(ice_source_next(&batch, source, err));
        ICE_TRY(ice_column_append_range(out, &batch, 0, batch.length, err));
    } while (batch.length);
done:
    ice_column_clear(&batch);
    ice_source_free(source);
    close_file(&file);
    return rc;
}

static void assert_holds(const rig *r, const char *path, const ice_type *schema,
                         const ice_batch *expected)
{
    ice_batch found;

    MUST(read_rows(&found, r, path, &(ice_parquet_projection){.schema = schema}, err));
    assert_true(batches_equal(&found, expected));
    ice_column_clear(&found);
}

static void random_rows_come_back_as_written(void **state)
{
    static const char *const codecs[] = {"zstd",    "snappy", "gzip", "lz4",
                                         "lz4_raw", "brotli", "none"};
    rig *r = *state;

    for (uint64_t round = 0; round < 60; round++) {
        uint64_t seed = round;
        bool large = round % 15 == 0;
        ice_batch rows;
        random_batch(&rows, random_schema(&r->arena, &seed, large ? 1 : 3), &seed,
                     large ? 24000 : draw(&seed, 400), round % 2 ? 20 : 9000);
        write_rows(r, &rows,
                   settings(codecs[round % ICE_COUNT(codecs)], large ? "5000" : "37",
                            round % 4 ? "1000000" : "700"));
        assert_holds(r, r->path, rows.type, &rows);
        ice_column_clear(&rows);
    }
}

static void assert_bounds_hold(const ice_column *column, const ice_column_metrics *metrics)
{
    ice_value lower, upper;
    bool has_lower = ice_value_decode(&lower, column->type, metrics->lower);
    bool has_upper = ice_value_decode(&upper, column->type, metrics->upper);
    bool met_lower = false, met_upper = false;
    int64_t nans = 0;

    for (size_t row = 0; row < column->length; row++) {
        ice_value value = ice_column_get(column, row);
        bool is_nan = !value.is_null && ice_type_is_floating(column->type) && isnan(value.real);
        nans += is_nan;
        if (value.is_null || is_nan)
            continue;
        assert_true(!has_lower || ice_value_compare(column->type, &lower, &value) <= 0);
        assert_true(!has_upper || ice_value_compare(column->type, &upper, &value) >= 0);
        met_lower |= has_lower && ice_value_compare(column->type, &lower, &value) == 0;
        met_upper |= has_upper && ice_value_compare(column->type, &upper, &value) == 0;
    }
    assert_true(ice_type_is_bytes(column->type) || (met_lower && met_upper));
    assert_int_equal(metrics->value_count, column->length);
    assert_int_equal(metrics->null_count, column->null_count);
    assert_int_equal(metrics->nan_count, ice_type_is_floating(column->type) ? nans : ICE_NONE);
}

static void assert_metrics_hold(const ice_batch *rows, const ice_data_file *file)
{
    assert_int_equal(file->record_count, rows->length);
    for (size_t i = 0; i < rows->type->field_count; i++) {
        const ice_field *field = &rows->type->fields[i];
        if (field->type->kind != ICE_TYPE_UNKNOWN && field->type->kind < ICE_TYPE_VARIANT)
            assert_bounds_hold(&rows->children[i], ice_data_file_metrics(file, field->id));
    }
}

static void metrics_are_true_of_the_rows(void **state)
{
    rig *r = *state;

    for (uint64_t round = 0; round < 40; round++) {
        uint64_t seed = round;
        ice_batch rows;
        random_batch(&rows, random_schema(&r->arena, &seed, 0), &seed, 300, round % 2 ? 20 : 9000);
        ice_data_file written = write_rows(r, &rows, settings("none", "50", "600"));
        assert_metrics_hold(&rows, &written);
        ice_column_clear(&rows);
    }
}

static void joined_files_keep_their_rows_and_metrics(void **state)
{
    rig *r = *state;

    for (uint64_t round = 0; round < 10; round++) {
        uint64_t seed = round;
        const ice_type *schema = random_schema(&r->arena, &seed, round % 2 == 1);
        ice_data_file joined = ice_data_file_blank();
        ice_parquet_format *format;
        ice_parquet_writer *writer;
        ice_output *output;
        ice_batch all, part;
        opened file;

        MUST(ice_column_init(&all, schema, err));
        MUST(ice_parquet_format_new(&format, schema, NULL, false, err));
        MUST(ice_storage_create(&output, r->storage, r->other_path, ICE_WRITE_REPLACE, 0, err));
        MUST(ice_parquet_writer_new(&writer, format, output, err));
        for (uint64_t variety = 10; variety <= 1000; variety *= 10) {
            random_batch(&part, schema, &seed, 100, variety);
            ice_data_file written = write_rows(r, &part, settings("snappy", "30", "1000"));
            MUST(open_file(&file, r, r->path, err));
            assert_true(ice_parquet_format_matches(format, file.file));
            MUST(ice_parquet_writer_join(writer, file.file, &written, err));
            MUST(ice_column_append_range(&all, &part, 0, part.length, err));
            close_file(&file);
            ice_column_clear(&part);
        }
        MUST(ice_parquet_writer_finish(&joined, &r->arena, writer, err));
        MUST(ice_output_commit(output, err));
        assert_holds(r, r->other_path, schema, &all);
        assert_metrics_hold(&all, &joined);
        ice_parquet_writer_free(writer);
        ice_output_free(output);
        ice_parquet_format_free(format);
        ice_column_clear(&all);
    }
}

static void a_relabelled_file_reads_by_its_new_ids(void **state)
{
    rig *r = *state;
    uint64_t seed = 5;
    int32_t last_id = 100;
    const ice_type *schema = random_schema(&r->arena, &seed, 3);
    const ice_type *target = ice_type_renumber(&r->arena, schema, &last_id);
    size_t count = (size_t)last_id - 100;
    ice_parquet_label *labels = ICE_ARENA_NEW(&r->arena, ice_parquet_label, count);
    ice_output *output;
    ice_batch rows;
    opened file;

    for (int32_t id = 1; id <= (int32_t)count; id++)
        labels[id - 1] = (ice_parquet_label){id, id + 100, ice_arena_printf(&r->arena, "n %d", id)};
    random_batch(&rows, schema, &seed, 200, 50);
    write_rows(r, &rows, NULL);
    MUST(open_file(&file, r, r->path, err));
    MUST(ice_storage_create(&output, r->storage, r->other_path, ICE_WRITE_REPLACE, 0, err));
    assert_int_equal(ice_parquet_relabel(output, file.file, labels + 1, count - 1, NULL),
                     ICE_INVALID);
    MUST(ice_parquet_relabel(output, file.file, labels, count, err));
    MUST(ice_output_commit(output, err));
    close_file(&file);
    assert_holds(r, r->other_path, target, &rows);
    MUST(open_file(&file, r, r->other_path, err));
    assert_string_equal(file.file->schema->fields[0].name, "n_x201");
    close_file(&file);
    ice_output_free(output);
    ice_column_clear(&rows);
}

static void missing_fields_follow_the_nulls_of_their_struct(void **state)
{
    rig *r = *state;
    uint64_t seed = 1;
    const ice_type *number = ice_type_of(ICE_TYPE_INT);
    ice_field inner = {.id = 2, .name = "old", .type = number};
    ice_field outer = {1, "s", .type = ice_type_nested(&r->arena, ICE_TYPE_STRUCT, &inner, 1)};
    const ice_type *schema = ice_type_nested(&r->arena, ICE_TYPE_STRUCT, &outer, 1);
    ice_parquet_constant seven = {.id = 3, .value = {.integer = 7}};
    ice_batch rows, found;

    random_batch(&rows, schema, &seed, 100, 10);
    write_rows(r, &rows, NULL);
    inner = (ice_field){.id = 3, .name = "new", .type = number, .required = true};
    MUST(read_rows(&found, r, r->path, &(ice_parquet_projection){schema, &seven, 1}, err));
    assert_true(rows.children->null_count > 0);
    for (size_t row = 0; row < rows.length; row++) {
        ice_value value = ice_column_get(ice_column_find(&found, 3), row);
        assert_int_equal(value.is_null, ice_column_is_null(rows.children, row));
        assert_true(value.is_null || value.integer == 7);
    }
    ice_column_clear(&found);
    assert_int_equal(
        read_rows(&found, r, r->path, &(ice_parquet_projection){.schema = schema}, NULL),
        ICE_CORRUPT);
    ice_column_clear(&found);
    ice_column_clear(&rows);
}

static void overwrite(const char *path, const ice_buf *bytes)
{
    FILE *file = fopen(path, "r+b");

    assert_non_null(file);
    assert_int_equal(fwrite(bytes->data, 1, bytes->len, file), bytes->len);
    fclose(file);
}

static ice_status check_file(const rig *r, ice_error *err)
{
    ice_arena arena = {0};
    ice_data_file metrics;
    opened file;
    ice_status rc;

    ICE_TRY(open_file(&file, r, r->path, err));
    for (size_t i = 0; i < file.file->group_count; i++)
        ICE_TRY(ice_parquet_group_metrics(&metrics, &arena, file.file, i, err));
    ICE_TRY(ice_parquet_check_pages(file.file, r->runtime, 2, err));
done:
    close_file(&file);
    ice_arena_clear(&arena);
    return rc;
}

/* Pages have checksums, so damage before the footer gives the true rows or none. */
static void damage_is_reported_and_never_yields_other_rows(void **state)
{
    rig *r = *state;
    int refused = 0, rounds = 0;

    for (uint64_t seed = 0; rounds < 3000; seed++) {
        ice_buf bytes = {0};
        ice_batch rows, found;
        ice_error problem;
        opened file;
        random_batch(&rows, random_schema(&r->arena, &seed, 2), &seed, 60, 8);
        write_rows(r, &rows, settings(seed % 2 ? "zstd" : "none", "20", "1000"));
        MUST(ice_storage_read(&bytes, r->storage, r->path, SIZE_MAX / 8, err));
        MUST(check_file(r, err));
        MUST(open_file(&file, r, r->path, err));
        size_t footer = (size_t)file.file->footer_offset;
        close_file(&file);
        for (int i = 0; i < 300; i++, rounds++) {
            size_t at = draw(&seed, bytes.len);
            uint8_t flip = (uint8_t)(1 + draw(&seed, 255));
            bytes.data[at] ^= flip;
            overwrite(r->path, &bytes);
            bytes.data[at] ^= flip;
            refused += check_file(r, &problem) != ICE_OK;
            ice_parquet_projection all = {.schema = rows.type};
            if (read_rows(&found, r, r->path, &all, &problem) != ICE_OK)
                assert_non_null(strstr(problem.message, r->path));
            else if (at < footer)
                assert_true(batches_equal(&found, &rows));
            ice_column_clear(&found);
        }
        ice_buf_clear(&bytes);
        ice_column_clear(&rows);
    }
    assert_true(refused > rounds / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_rows_come_back_as_written),
        cmocka_unit_test(metrics_are_true_of_the_rows),
        cmocka_unit_test(joined_files_keep_their_rows_and_metrics),
        cmocka_unit_test(a_relabelled_file_reads_by_its_new_ids),
        cmocka_unit_test(missing_fields_follow_the_nulls_of_their_struct),
        cmocka_unit_test(damage_is_reported_and_never_yields_other_rows),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
