/* Parquet files, from the footer to the rows. parquet_seeds.py adds what only others write. */
#include "../fuzz.h"
#include "../sandbox.h"
#include "files/parquet/reader.h"

static ice_status relabel(const ice_parquet_file *file, ice_arena *arena, ice_error *err)
{
    const size_t count = (size_t)ICE_MIN(ice_type_highest_id(file->schema), 64);
    ice_parquet_label *labels = ICE_ARENA_NEW(arena, ice_parquet_label, count);
    ice_output *output;

    ICE_CHECK_ALLOC(labels);
    for (int32_t id = 1; id <= (int32_t)count; id++)
        labels[id - 1] = (ice_parquet_label){id, id + 100, "renamed"};
    ICE_CHECK(ice_storage_create(&output, sandbox_storage(), "/out", ICE_WRITE_FRESH, 0, err));
    ice_status rc = ice_parquet_relabel(output, file, labels, count, err);
    ice_output_free(output);
    return rc;
}

static ice_status run(ice_slice bytes, ice_error *err)
{
    ice_input *input = NULL;
    ice_parquet_file *file = NULL;
    ice_source *rows = NULL;
    ice_arena arena = {0};
    ice_buf whole = {0};
    ice_status rc;

    fuzz_frame_parquet(&whole, bytes);
    sandbox_put("/in", ice_buf_slice(&whole));
    ICE_TRY(ice_storage_open(&input, sandbox_storage(), "/in", err));
    ICE_TRY(bytes.len % 2 ? ice_parquet_open_plain(&file, input, err)
                          : ice_parquet_open(&file, input, NULL, err));
    for (size_t i = 0; i < file->group_count; i++)
        MAY(ice_parquet_group_metrics(&(ice_data_file){0}, &arena, file, i, &problem));
    MAY(ice_parquet_check_pages(file, ice_storage_runtime(sandbox_storage()), 1, &problem));
    MAY(relabel(file, &arena, &problem));
    ICE_TRY(ice_parquet_source(&rows, file, NULL, err));
    ICE_TRY(fuzz_use_rows(rows, err));
done:
    ice_source_free(rows);
    ice_parquet_free(file);
    ice_input_free(input);
    ice_arena_clear(&arena);
    ice_buf_clear(&whole);
    return rc;
}

static void make_seeds(fuzz_seeds *out)
{
    static const char *const codecs[] = {"none", "zstd", "snappy", "gzip", "lz4", "brotli"};
    const sandbox_file *file;

    for (size_t i = 0; i < ICE_COUNT(codecs); i++) {
        const char *script = ice_arena_printf(
            &out->arena,
            "CREATE TABLE db.t%zu (name STRING, l ARRAY<INT>) USING iceberg TBLPROPERTIES "
            "('write.parquet.compression-codec' = '%s', 'write.parquet.page-row-limit' = 3);"
            "INSERT INTO db.t%zu VALUES ('same', array(1, 1)), ('same', NULL), (NULL, array(1)),"
            "('same', array(NULL, 1)), ('same', array(1)), ('other', array(1, 1, 1))",
            i, codecs[i], i);
        MUST(sample_run_sql(ice_slice_of(script), &problem));
    }
    for (size_t i = 0; (file = sandbox_file_at(i)); i++) {
        ice_buf bare = {0};
        if (!ice_ends_with(file->path, ".parquet"))
            continue;
        fuzz_unframe_parquet(&bare, file->bytes);
        fuzz_add_seed(out, (ice_slice){0}, ice_buf_slice(&bare));
        ice_buf_clear(&bare);
    }
    sandbox_reset();
}

const fuzz_target fuzz_parquet = {"parquet", run, make_seeds, NULL};
