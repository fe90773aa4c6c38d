/* Pruning must agree with the rows. Seeded random files, with metrics as various writers record
 * them, meet seeded random predicates. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "column/text.h"
#include "expr/ddl.h"
#include "expr/evaluate.h"
#include "expr/function.h"

#define OK(call) assert_int_equal(call, ICE_OK)
#define PICK(array) ((array)[below(ICE_COUNT(array))])
#define MOST_ROWS 4

typedef struct sample_column {
    const char *name;
    const char *type;
    const char *transforms[5]; /* what goes before the name in a spec */
    const char *values[14];    /* ascending, so that neighbours make narrow files */
    const char *wrappers[4];   /* conditions, with the name for %s */
} sample_column;

static const sample_column columns[] = {
    {"i",
     "int",
     {"identity(", "bucket(3,", "truncate(10,"},
     {"-2147483648", "-2147483641", "-11", "-10", "-1", "0", "1", "2", "9", "10", "2147483647"},
     {"%s > 1.5", "%s < 3000000000", "%s %% 2 = 0", "truncate(10, %s) < 0"}},
    {"l",
     "long",
     {"identity(", "bucket(2,", "truncate(7,"},
     {"-9223372036854775808", "-8", "-7", "0", "6", "7", "9007199254740993", "9223372036854775807"},
     {"%s = 9007199254740992D", "%s > i", "bucket(2, %s) = 1", "%s <=> i"}},
    {"f",
     "float",
     {"identity("},
     {"-Infinity", "-1.5", "-0.0", "0.0", "0.1", "3", "Infinity", "NaN"},
     {"%s = 0.1", "%s > 0.1", "isnan(%s)", "string(%s) = '0.0'"}},
    {"d",
     "double",
     {"identity("},
     {"-Infinity", "-2", "-0.0", "0.0", "3", "NaN", "1e300", "Infinity"},
     {"%s >= f", "%s = 0", "cast(%s as float) > 1e30", "%s != f"}},
    {"m",
     "decimal(9,2)",
     {"identity(", "bucket(2,", "truncate(50,"},
     {"-9999999.99", "-0.51", "-0.50", "0", "0.49", "0.50", "1", "9999999.99"},
     {"%s < 0.495", "%s > i", "%s = 1", "%s <= 0.5D"}},
    {"s",
     "string",
     {"identity(", "bucket(3,", "truncate(2,"},
     {"", "a", "ab", "abc", "abcd", "abd", "ac", "b", "\u65e5\u672c", "\u65e5\u672c\u8a9e"},
     {"%s LIKE 'ab%%'", "%s LIKE 'abc%%'", "%s LIKE 'a%%c'", "length(%s) = 2"}},
    {"ds",
     "string",
     {"identity(", "truncate(7,"},
     {" 2026-08-18", "2026", "2026-08", "2026-08-01", "2026-08-18", "2026-08-18 23:00-09:00",
      "2026-08-19", "2026-08-2", "2026-08-31", "2026-09-01", "2026-8-18", "x"},
     {"%s = DATE '2026-08-18'", "%s < DATE '2026-08-03'", "%s >= DATE '2026-09-01'",
      "year(%s) = 2026"}},
    {"dt",
     "date",
     {"identity(", "days(", "months(", "years(", "bucket(2,"},
     {"1968-12-31", "1969-12-31", "1970-01-01", "1970-01-31", "1970-02-01", "2024-02-29",
      "2024-03-01", "2024-11-03"},
     {"%s < TIMESTAMP '2024-02-29 00:00:01'", "year(%s) = 1970", "%s <= ts", "months(%s) = 0"}},
    {"ts",
     "timestamp",
     {"identity(", "days(", "hours(", "months(", "years("},
     {"1969-12-31 22:59:59.999999Z", "1969-12-31 23:00Z", "1970-01-01 00:00Z", "2010-11-07 02:29Z",
      "2010-11-07 02:30:30Z", "2010-11-07 02:31Z", "2010-11-07 03:30Z", "2010-11-07 23:59:59Z",
      "2010-11-08 00:00Z", "2010-12-01 00:00Z"},
     {"date(%s) = '2010-11-07'", "date(%s) < '2010-11-07'", "days(%s) = '1969-12-31'", "%s > n"}},
    {"n",
     "timestamp_ntz",
     {"identity(", "days(", "hours("},
     {"2010-03-14 00:00", "2010-03-14 00:50", "2010-03-14 01:05", "2010-03-14 02:00", "2010-03-15",
      "2010-11-06 23:30"},
     {"%s < TIMESTAMP '2010-03-14 01:30'", "date(%s) = '2010-03-14'", "hour(%s) = 0",
      "%s >= TIMESTAMP '2010-03-14 01:30'"}},
    {"b",
     "boolean",
     {"identity("},
     {"false", "true"},
     {"%s", "NOT %s", "%s IS NOT TRUE", "coalesce(%s, true)"}},
};

#define WIDTH ICE_COUNT(columns)

typedef struct world {
    ice_arena arena;
    const ice_type *schema;
    ice_expr_env env;
    ice_spec spec;
    ice_batch batch;
    ice_data_file file;
    ice_buf text;
} world;

static uint64_t random_state;

static size_t below(size_t bound)
{
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return bound ? (size_t)(random_state >> 33) % bound : 0;
}

static size_t listed(const char *const *items, size_t room)
{
    size_t count = 1; /* no list is empty */
    while (count < room && items[count])
        count++;
    return count;
}

#define LISTED(array) listed(array, ICE_COUNT(array))
#define ANY_OF(array) ((array)[below(LISTED(array))])

static void make_schema(world *w)
{
    for (size_t i = 0; i < WIDTH; i++)
        ice_buf_printf(&w->text, "%s%s %s", i ? ", " : "", columns[i].name, columns[i].type);
    OK(ice_columns_from_text(&w->schema, &w->arena, ice_buf_text(&w->text), NULL));
    OK(ice_column_init(&w->batch, w->schema, NULL));
    /* Its clocks went back across midnight, and forward just after it. */
    OK(ice_zone_find(&w->env.zone, below(3) ? "America/St_Johns" : "UTC", NULL));
}

static void make_spec(world *w, size_t focus)
{
    w->text.len = 0;
    ice_buf_printf(&w->text, "%s%s)", ANY_OF(columns[focus].transforms), columns[focus].name);
    OK(ice_spec_from_text(&w->spec, &w->arena, ice_buf_text(&w->text), w->schema, NULL));
    if (below(4) == 0)
        ((ice_partition_field *)w->spec.fields)->transform.kind = ICE_TRANSFORM_VOID;
}

static ice_value value_near(world *w, size_t column, size_t centre)
{
    size_t at = (centre + below(3)) % LISTED(columns[column].values);
    ice_value value = ICE_NULL_VALUE;

    if (below(8))
        OK(ice_text_to_value(&value, &w->arena, w->schema->fields[column].type,
                             ice_slice_of(columns[column].values[at]), w->env.zone, NULL));
    return value;
}

static void make_rows(world *w, size_t focus)
{
    const ice_partition_field *field = w->spec.fields;
    ice_value *partition = ICE_ARENA_NEW(&w->arena, ice_value, 1);
    size_t centre = below(1000), wanted = 1 + below(MOST_ROWS);

    ice_column_reset(&w->batch);
    while (w->batch.length < wanted) {
        ice_value source = value_near(w, focus, centre);
        ice_value part = ice_transform_apply(field->transform, field->source_type, &source);
        if (w->batch.length && ice_value_compare(field->type, &part, partition) != 0)
            continue;
        *partition = part;
        for (size_t i = 0; i < WIDTH; i++) {
            ice_value value = i == focus ? source : value_near(w, i, centre);
            OK(ice_column_append(&w->batch.children[i], &value, NULL));
        }
        OK(ice_column_end_row(&w->batch, NULL));
    }
    w->file = ice_data_file_blank();
    w->file.spec = &w->spec;
    w->file.partition = partition;
    w->file.record_count = (int64_t)wanted;
}

static ice_slice encode(world *w, const ice_type *type, ice_value value)
{
    bool before_promotion = below(2) && !value.is_null;

    if (value.is_null)
        return (ice_slice){0};
    if (before_promotion && type->kind == ICE_TYPE_LONG && value.integer == (int32_t)value.integer)
        type = ice_type_of(ICE_TYPE_INT);
    if (before_promotion && type->kind == ICE_TYPE_DOUBLE && value.real == (float)value.real)
        type = ice_type_of(ICE_TYPE_FLOAT);
    w->text.len = 0;
    ice_value_encode(&w->text, type, &value);
    return (ice_slice){ice_arena_copy(&w->arena, w->text.data, w->text.len), w->text.len};
}

static void widen(ice_value ends[2], const ice_type *type, ice_value value)
{
    if (ends[0].is_null || ice_value_compare(type, &value, &ends[0]) < 0)
        ends[0] = value;
    if (ends[1].is_null || ice_value_compare(type, &value, &ends[1]) > 0)
        ends[1] = value;
}

static bool is_nan(const ice_type *type, ice_value value)
{
    return !value.is_null && ice_type_is_floating(type) && isnan(value.real);
}

static ice_column_metrics measure(world *w, size_t index)
{
    const ice_column *column = &w->batch.children[index];
    ice_column_metrics metrics = ice_column_metrics_blank(w->schema->fields[index].id);
    ice_value ends[2] = {ICE_NULL_VALUE, ICE_NULL_VALUE};
    bool old_writer = below(5) == 0;
    int64_t nans = 0;

    for (size_t row = 0; row < column->length; row++) {
        ice_value value = ice_column_get(column, row);
        nans += is_nan(column->type, value);
        if (!value.is_null && (old_writer || !is_nan(column->type, value)))
            widen(ends, column->type, value);
    }
    metrics.value_count = below(8) ? (int64_t)column->length : ICE_NONE;
    metrics.null_count = below(8) ? (int64_t)column->null_count : ICE_NONE;
    metrics.nan_count = ice_type_is_floating(column->type) && !old_writer ? nans : ICE_NONE;
    metrics.lower = below(8) ? encode(w, column->type, ends[0]) : (ice_slice){0};
    metrics.upper = below(8) ? encode(w, column->type, ends[1]) : (ice_slice){0};

    /* Cut by bytes, so at times within a character. */
    size_t cut = 2 + below(10);
    if (column->type->kind == ICE_TYPE_STRING) {
        metrics.lower.len = ICE_MIN(metrics.lower.len, cut);
        if (metrics.upper.len > cut) {
            metrics.upper.len = cut;
            ((uint8_t *)metrics.upper.data)[cut - 1]++;
        }
    }
    return metrics;
}

static void make_file(world *w, size_t focus)
{
    make_rows(w, focus);
    w->file.metrics = ICE_ARENA_NEW(&w->arena, ice_column_metrics, WIDTH);
    for (size_t i = 0; i < WIDTH; i++) {
        if (below(4))
            w->file.metrics[w->file.metric_count++] = measure(w, i);
    }
}

static void write_literal(ice_buf *out, const sample_column *column)
{
    if (below(15))
        ice_buf_printf(out, "'%s'", ANY_OF(column->values));
    else
        ice_buf_puts(out, "NULL");
}

static void write_test(ice_buf *out, const sample_column *column)
{
    static const char *const operators[] = {"=", "!=", "<", "<=", ">", ">=", "<=>"};
    static const char *const lists[] = {"IN", "NOT IN"}, *const nulls[] = {"", "NOT"};

    switch (below(6)) {
    case 0:
        ice_buf_printf(out, "%s IS %s NULL", column->name, PICK(nulls));
        break;
    case 1:
        ice_buf_printf(out, "%s %s (", column->name, PICK(lists));
        for (size_t left = 1 + below(6); left > 0; left--) {
            write_literal(out, column);
            ice_buf_puts(out, left > 1 ? ", " : ")");
        }
        break;
    case 2:
    case 3:
        ice_buf_printf(out, PICK(column->wrappers), column->name);
        break;
    default:
        ice_buf_printf(out, "%s %s ", column->name, PICK(operators));
        write_literal(out, column);
    }
}

static void write_predicate(ice_buf *out, size_t focus, int depth)
{
    static const char *const joints[] = {") AND (", ") OR ("};
    size_t shape = depth ? below(5) : 4;

    if (shape > 2) {
        write_test(out, &columns[below(3) ? focus : below(WIDTH)]);
        return;
    }
    ice_buf_puts(out, shape == 0 ? "NOT (" : "(");
    write_predicate(out, focus, depth - 1);
    if (shape > 0) {
        ice_buf_puts(out, PICK(joints));
        write_predicate(out, focus, depth - 1);
    }
    ice_buf_puts(out, ")");
}

static size_t count_matches(const ice_expr *predicate, const ice_batch *batch)
{
    uint8_t keep[MOST_ROWS] = {1, 1, 1, 1};
    uint32_t rows[MOST_ROWS];
    ice_evaluator *evaluator = NULL;

    OK(ice_evaluator_new(&evaluator, predicate, NULL));
    OK(ice_evaluate_filter(keep, evaluator, batch, false, NULL));
    ice_evaluator_free(evaluator);
    return ice_rows_from_flags(rows, keep, batch->length);
}

static const ice_expr *bind_text(world *w, const char *text)
{
    const ice_expr *predicate = NULL;
    ice_error err;

    if (ice_predicate_from_text(&predicate, &w->arena, text, w->schema, &w->env, &err) != ICE_OK)
        fail_msg("%s", err.message);
    return predicate;
}

static void clear_world(world *w)
{
    ice_column_clear(&w->batch);
    ice_buf_clear(&w->text);
    ice_arena_clear(&w->arena);
}

static void check_answer(ice_match answer, size_t matches, size_t rows, const char *text, int seed)
{
    if ((answer == ICE_MATCH_NONE && matches > 0) || (answer == ICE_MATCH_ALL && matches < rows))
        fail_msg("seed %d: %s matches %zu of %zu rows, but the answer is %d", seed, text, matches,
                 rows, answer);
}

/* Judges a few files of one manifest, and the manifest. */
static void check_manifest(int answers[4], int seed)
{
    size_t focus = below(WIDTH), total = 0;
    ice_value ends[2] = {ICE_NULL_VALUE, ICE_NULL_VALUE};
    ice_partition_summary summary = {0};
    world w = {0};

    make_schema(&w);
    make_spec(&w, focus);
    w.text.len = 0;
    write_predicate(&w.text, focus, 2);
    const char *text = ice_arena_text(&w.arena, &w.text);
    const ice_expr *predicate = bind_text(&w, text);
    const ice_type *type = w.spec.fields->type;

    for (size_t left = 1 + below(3); left > 0; left--) {
        make_file(&w, focus);
        size_t matches = count_matches(predicate, &w.batch);
        ice_match answer = ice_match_file(predicate, &w.file);
        check_answer(answer, matches, w.batch.length, text, seed);
        check_answer(ice_match_partition(predicate, &w.spec, w.file.partition), matches,
                     w.batch.length, text, seed);
        answers[answer]++;
        total += matches;
        summary.contains_null |= w.file.partition->is_null;
        summary.contains_nan |= is_nan(type, *w.file.partition);
        if (!w.file.partition->is_null && !is_nan(type, *w.file.partition))
            widen(ends, type, *w.file.partition);
    }
    summary.contains_nan = below(3) ? summary.contains_nan : (int)ICE_NONE;
    summary.lower = below(10) ? encode(&w, type, ends[0]) : (ice_slice){0};
    summary.upper = encode(&w, type, ends[1]);
    if (!ice_manifest_may_match(predicate, &w.spec, &summary, 1)) {
        check_answer(ICE_MATCH_NONE, total, total, text, seed);
        answers[3]++;
    }
    clear_world(&w);
}

static void answers_agree_with_the_rows(void **state)
{
    const int seeds = 15000;
    int answers[4] = {0};

    (void)state;
    for (int seed = 0; seed < seeds; seed++) {
        random_state = (uint64_t)seed * UINT64_C(0x9e3779b97f4a7c15);
        check_manifest(answers, seed);
    }
    /* Always answering SOME would be right too. */
    assert_true(answers[ICE_MATCH_NONE] > seeds / 2);
    assert_true(answers[ICE_MATCH_ALL] > seeds / 3);
    assert_true(answers[3] > seeds / 10);
}

static void write_call(ice_buf *out, int depth)
{
    static const char *const leaves[] = {"NULL",
                                         "0",
                                         "-1",
                                         "3",
                                         "2147483647",
                                         "-9223372036854775808",
                                         "1e300",
                                         "0.5",
                                         "''",
                                         "'a%'",
                                         "'month'",
                                         "'yyyy-MM'",
                                         "99999999999999999999999999999999999999",
                                         "array(1, NULL)",
                                         "DATE '2026-08-18'",
                                         "map('a', 1)",
                                         "CAST(l AS timestamp)",
                                         "CAST(m AS decimal(38,30))",
                                         "ts + INTERVAL 9999999 DAYS",
                                         "dt - INTERVAL 99999 YEARS",
                                         "date_add(dt, i)"};
    const ice_function *const tables[] = {ice_number_functions, ice_string_functions,
                                          ice_time_functions,   ice_choice_functions,
                                          ice_nested_functions, ice_transform_functions};
    const ice_function *table = PICK(tables);
    size_t count = 0;

    if (depth == 0 || (depth == 1 && below(3))) {
        ice_buf_puts(out, below(3) ? PICK(columns).name : PICK(leaves));
        return;
    }
    while (table[count].name)
        count++;
    const ice_function *function = &table[below(count)];
    ice_buf_printf(out, "`%s`(", function->name);
    for (size_t left = ICE_MIN(strcspn(function->signature, ":"), 2 + below(2)); left > 0; left--) {
        write_call(out, depth - 1);
        ice_buf_puts(out, left > 1 ? ", " : "");
    }
    ice_buf_puts(out, ")");
}

static void check_same_value(const ice_type *type, ice_value a, ice_value b, const char *text)
{
    if (ice_value_compare(type, &a, &b) != 0)
        fail_msg("%s has two values for one row", text);
}

/* Computes the first row once more, from columns that have dictionaries. */
static void check_with_dictionaries(world *w, const ice_expr *expr, ice_value first,
                                    const char *text)
{
    const ice_column *result = NULL;
    ice_evaluator *evaluator = NULL;
    ice_batch encoded;

    OK(ice_column_init(&encoded, w->schema, NULL));
    for (size_t i = 0; i < WIDTH; i++) {
        ice_value value = ice_column_get(&w->batch.children[i], 0);
        OK(ice_column_set_constant(&encoded.children[i], &value, 1, NULL));
    }
    encoded.length = 1;
    OK(ice_evaluator_new(&evaluator, expr, NULL));
    OK(ice_evaluate(&result, evaluator, &encoded, NULL));
    check_same_value(expr->type, first, ice_column_get(result, 0), text);
    ice_evaluator_free(evaluator);
    ice_column_clear(&encoded);
}

static bool check_call(world *w, const char *text)
{
    const ice_binder binder = {&w->arena, w->schema, w->env};
    const ice_expr *parsed = NULL, *expr = NULL;
    const ice_column *result = NULL;
    ice_evaluator *evaluator = NULL;
    ice_parser parser;
    ice_value known;

    OK(ice_parser_init(&parser, &w->arena, ice_slice_of(text), NULL));
    OK(ice_parse_expr(&parsed, &parser, NULL));
    if (ice_expr_bind(&expr, &binder, parsed, NULL) != ICE_OK)
        return false;
    OK(ice_evaluator_new(&evaluator, expr, NULL));
    bool computed = ice_evaluate(&result, evaluator, &w->batch, NULL) == ICE_OK &&
                    !ice_type_is_nested(expr->type);
    if (computed) {
        check_with_dictionaries(w, expr, ice_column_get(result, 0), text);
        bool single = ice_expr_value_in_file(&known, &w->arena, expr, &w->file);
        for (size_t row = 0; single && row < result->length; row++)
            check_same_value(expr->type, known, ice_column_get(result, row), text);
    }
    ice_evaluator_free(evaluator);
    return computed;
}

static void any_call_has_one_value_from_rows_dictionaries_and_metadata(void **state)
{
    const int seeds = 15000;
    int computed = 0;

    (void)state;
    for (int seed = 0; seed < seeds; seed++) {
        world w = {0};
        random_state = (uint64_t)seed * UINT64_C(0x9e3779b97f4a7c15);
        size_t focus = below(WIDTH);
        make_schema(&w);
        make_spec(&w, focus);
        make_file(&w, focus);
        w.text.len = 0;
        write_call(&w.text, 2);
        computed += check_call(&w, ice_buf_text(&w.text));
        clear_world(&w);
    }
    assert_true(computed > seeds / 5);
}

static void partitions_decide_what_they_can(void **state)
{
    static const struct {
        const char *spec;
        const char *value; /* of the partition */
        const char *predicate;
        ice_match answer;
    } cases[] = {
        {"ds", "2026-08-18", "ds = DATE '2026-08-18'", ICE_MATCH_ALL},
        {"ds", "2026-8-18", "ds = DATE '2026-08-18'", ICE_MATCH_ALL},
        {"ds", "2026-08-19", "ds = DATE '2026-08-18'", ICE_MATCH_NONE},
        {"ds", "junk", "ds != DATE '2026-08-18'", ICE_MATCH_NONE},
        {"dt", "1970-01-02", "DT = current_date - 1", ICE_MATCH_ALL},
        {"days(ts)", "2026-08-18", "ts >= '2026-08-18' AND ts < '2026-08-19'", ICE_MATCH_ALL},
        {"days(ts)", "2026-08-18", "date(ts) = '2026-08-18'", ICE_MATCH_ALL},
        {"days(ts)", "2026-08-18", "ts > '2026-08-18'", ICE_MATCH_SOME},
        {"days(ts)", "2026-08-18", "ts >= '2026-08-19'", ICE_MATCH_NONE},
        {"days(ts)", "1970-01-01", "ts < '1970-01-01'", ICE_MATCH_SOME},
        {"months(dt)", "679", "dt = '2026-08-18'", ICE_MATCH_SOME},
        {"months(dt)", "679", "dt BETWEEN '2026-08-01' AND '2026-08-31'", ICE_MATCH_ALL},
        {"bucket(16, i)", "3", "i = 34", ICE_MATCH_SOME},
        {"bucket(16, i)", "4", "i IN (34)", ICE_MATCH_NONE},
        {"bucket(16, i)", "4", "i != 34L", ICE_MATCH_ALL},
        {"truncate(2, s)", "ab", "s LIKE 'a%'", ICE_MATCH_ALL},
        {"truncate(2, s)", "ab", "s = 'ab'", ICE_MATCH_SOME},
        {"truncate(2, s)", "a", "s = 'a'", ICE_MATCH_ALL},
        {"d", "NaN", "d > 1e308 AND d = 'NaN'", ICE_MATCH_ALL},
        {"d", "-0.0", "d < 0", ICE_MATCH_NONE},
        {"i", "1", "i NOT IN (2, NULL)", ICE_MATCH_NONE},
    };
    world w = {0};

    (void)state;
    make_schema(&w);
    w.env = (ice_expr_env){NULL, 2 * ICE_MICROS_PER_DAY};
    for (size_t i = 0; i < ICE_COUNT(cases); i++) {
        ice_value value;
        OK(ice_spec_from_text(&w.spec, &w.arena, cases[i].spec, w.schema, NULL));
        OK(ice_text_to_value(&value, &w.arena, w.spec.fields->type, ice_slice_of(cases[i].value),
                             NULL, NULL));
        ice_match answer = ice_match_partition(bind_text(&w, cases[i].predicate), &w.spec, &value);
        if (answer != cases[i].answer)
            fail_msg("%s on %s = %s gives %d", cases[i].predicate, cases[i].spec, cases[i].value,
                     answer);
    }
    clear_world(&w);
}

static void a_field_of_a_null_struct_may_be_null_uncounted(void **state)
{
    world w = {0};
    ice_data_file file = ice_data_file_blank();

    (void)state;
    OK(ice_columns_from_text(&w.schema, &w.arena, "p struct<x: double not null>", NULL));
    ice_column_metrics metrics = ice_column_metrics_blank(w.schema->fields[0].type->fields[0].id);
    metrics.null_count = 0;
    metrics.value_count = 2;
    file.metrics = &metrics;
    file.metric_count = 1;
    file.record_count = 3;
    assert_int_equal(ice_match_file(bind_text(&w, "p.x IS NULL"), &file), ICE_MATCH_SOME);
    file.record_count = 2;
    assert_int_equal(ice_match_file(bind_text(&w, "p.x IS NULL"), &file), ICE_MATCH_NONE);
    clear_world(&w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_agree_with_the_rows),
        cmocka_unit_test(any_call_has_one_value_from_rows_dictionaries_and_metadata),
        cmocka_unit_test(partitions_decide_what_they_can),
        cmocka_unit_test(a_field_of_a_null_struct_may_be_null_uncounted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
