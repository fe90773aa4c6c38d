/* Predicates, on each of the sample's files. What a file's metadata says must agree with its rows.
 */
#include "../fuzz.h"
#include "../sandbox.h"
#include "base/zone.h"
#include "expr/evaluate.h"
#include "files/parquet/reader.h"
#include "format/metadata.h"

typedef struct sample_rows {
    ice_batch batch;
    ice_data_file metrics;
    ice_arena arena;
} sample_rows;

static ICE_VEC(sample_rows) files;

static void read_once(const char *path)
{
    static const ice_spec unpartitioned = {0};
    const ice_parquet_projection all = {.schema = sample_metadata()->schema->root};
    sample_rows rows = {.metrics = ice_data_file_blank()};
    ice_parquet_file *file;
    ice_source *source;
    ice_input *input;

    MUST(ice_storage_open(&input, sandbox_storage(), path, &problem));
    MUST(ice_parquet_open(&file, input, NULL, &problem));
    MUST(ice_parquet_source(&source, file, &all, &problem));
    MUST(ice_column_init(&rows.batch, all.schema, &problem));
    MUST(ice_source_next(&rows.batch, source, &problem));
    MUST(ice_parquet_group_metrics(&rows.metrics, &rows.arena, file, 0, &problem));
    rows.metrics.spec = &unpartitioned;
    rows.metrics.path = path;
    rows.metrics = *ice_data_file_copy(&rows.arena, &rows.metrics, true);
    REQUIRE(ICE_VEC_PUSH(&files, rows));
    ice_source_free(source);
    ice_parquet_free(file);
    ice_input_free(input);
}

static ice_status run(ice_slice input, ice_error *err)
{
    ice_expr_env env = {.now_micros = INT64_C(1700000000000000)};
    const sandbox_file *file;
    const ice_expr *predicate;
    ice_evaluator *evaluator = NULL;
    ice_arena arena = {0};
    ice_status rc;

    for (size_t i = 0, known = files.count; !known && (file = sandbox_file_at(i)); i++)
        if (ice_ends_with(file->path, ".parquet"))
            read_once(file->path);
    ICE_TRY(ice_zone_find(&env.zone, "America/New_York", err));
    ICE_TRY(ice_predicate_from_text(&predicate, &arena,
                                    ice_arena_copy(&arena, input.data, input.len),
                                    sample_metadata()->schema->root, &env, err));
    ICE_TRY(ice_evaluator_new(&evaluator, predicate, err));
    for (size_t i = 0; i < files.count; i++) {
        const sample_rows *rows = &files.items[i];
        uint8_t keep[] = {1, 1, 1, 1};
        ice_match match = ice_match_file(predicate, &rows->metrics);
        REQUIRE(rows->batch.length <= sizeof keep);
        ICE_TRY(ice_evaluate_filter(keep, evaluator, &rows->batch, false, err));
        REQUIRE(match == ICE_MATCH_SOME ||
                !memchr(keep, match == ICE_MATCH_NONE, rows->batch.length));
    }
done:
    ice_evaluator_free(evaluator);
    ice_arena_clear(&arena);
    return rc;
}

static void make_seeds(fuzz_seeds *out)
{
    static const char *const predicates[] = {
        "id BETWEEN 1 AND 2 AND NOT (n <=> NULL) OR `name` NOT IN ('a', \"b\\n\", NULL)",
        "dt = '2024-02-29' AND ts < TIMESTAMP '2024-03-10 02:30:00' + INTERVAL 1 MONTH 2 HOURS",
        "price * 1.25BD / 3 % 7 - x > -1e3 AND id DIV 2L != abs(-n) AND raw = X'00ff'",
        "CASE WHEN ok THEN s.a ELSE m['k'] END IS NOT NULL AND size(s.l) = s.l[0]",
        "name LIKE 'o_e%' ESCAPE '!' OR name ILIKE '%E' OR startswith(name || 'x', 't')",
        "CAST(name AS DECIMAL(38,10)) = try_cast(x AS INT) OR CAST(ts AS STRING) > string(dt)",
        "substr(lpad(upper(name), 9, 'ab'), -3, 2) = replace(split_part(name, 'e', 1), 'o', '')",
        "concat_ws('-', trim(name), reverse(left(name, 2)), rpad(right(name, 1), 3)) > lower(name)",
        "round(price, -1) = floor(x) + ceil(pow(sqrt(n), 2)) OR isnan(x) OR instr(name, 'e') > 1",
        "coalesce(nullif(n, 5), greatest(1, 2.0), least(id, x), if(ok, 1, 0)) <= length(name)",
        "date_add(dt, 1) = last_day(add_months(make_date(2024, n, 1), 3)) OR year(ts) = day(dt)",
        "date_format(ts, 'yyyy-MM-dd HH:mm:ss.SSS') = from_unixtime(unix_timestamp(ts))",
        "date_trunc('week', ts) = to_timestamp('01/02/2024', 'dd/MM/yyyy')",
        "trunc(dt, 'mm') < current_date() OR datediff(to_date(name), dt) = weekofyear(dt)",
        "array_contains(array(1, n), 5) AND map(1, 2)[1] = 2 OR named_struct('a', id) IS NULL",
        "bucket(4, id) = 1 OR truncate(2, price) = hours(ts)",
    };

    for (size_t i = 0; i < ICE_COUNT(predicates); i++)
        fuzz_add_seed(out, (ice_slice){0}, ice_slice_of(predicates[i]));
}

const fuzz_target fuzz_expression = {"expression", run, make_seeds, NULL};
