#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "exec/sort.h"
#include "random_rows.h"

static void picked_rows_equal_their_originals(void **state)
{
    ice_arena arena = {0};

    (void)state;
    for (uint64_t round = 0; round < 50; round++) {
        uint64_t seed = round;
        uint32_t picks[90], even[50];
        ice_batch rows, copy;
        random_batch(&rows, random_schema(&arena, &seed, 3), &seed, 60, 30);
        for (size_t i = 0; i < ICE_COUNT(picks); i++)
            picks[i] = (uint32_t)(i < 80 ? draw(&seed, rows.length) : i - 50);
        for (size_t i = 0; i < ICE_COUNT(even); i++)
            even[i] = (uint32_t)i * 2;
        MUST(ice_column_init(&copy, rows.type, err));
        MUST(ice_column_append_rows(&copy, &rows, picks, 80, err));
        MUST(ice_column_append_range(&copy, &rows, 30, 10, err));
        MUST(ice_column_keep(&copy, even, 45, err));
        assert_int_equal(copy.length, 45);
        for (size_t i = 0; i < copy.length; i++)
            assert_true(rows_equal(&copy, i, &rows, picks[i * 2]));
        ice_column_clear(&copy);
        ice_column_clear(&rows);
    }
    ice_arena_clear(&arena);
}

static void a_dictionary_stays_until_other_rows_come(void **state)
{
    ice_column red, blue, both;
    ice_column *columns[] = {&red, &blue, &both};

    (void)state;
    for (size_t i = 0; i < ICE_COUNT(columns); i++)
        MUST(ice_column_init(columns[i], ice_type_of(ICE_TYPE_STRING), err));
    MUST(ice_column_set_constant(&red, &(ice_value){.bytes = ice_slice_of("red")}, 2, err));
    MUST(ice_column_set_constant(&blue, &(ice_value){.bytes = ice_slice_of("blue")}, 1, err));
    MUST(ice_column_append_range(&both, &red, 0, 2, err));
    MUST(ice_column_append_nulls(&both, 1, err));
    assert_ptr_equal(both.dictionary, red.dictionary);
    MUST(ice_column_append_range(&both, &blue, 0, 1, err));
    assert_null(both.dictionary);
    assert_string_equal(ice_buf_text(&both.values), "redredblue");
    assert_memory_equal(both.offsets.data, ((uint32_t[]){0, 3, 6, 6, 10}), 5 * sizeof(uint32_t));
    assert_true(ice_column_is_null(&both, 2));
    for (size_t i = 0; i < ICE_COUNT(columns); i++)
        ice_column_clear(columns[i]);
}

typedef struct ordering {
    const ice_batch *rows;
    ice_sort_field keys[2];
} ordering;

static int compare_rows(const void *left, const void *right, void *context)
{
    const ordering *by = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

    for (size_t i = 0; i < ICE_COUNT(by->keys); i++) {
        const ice_column *column = ice_column_find(by->rows, by->keys[i].source_id);
        ice_value x = ice_column_get(column, a), y = ice_column_get(column, b);
        int order = ice_value_compare(column->type, &x, &y);
        bool reverse = x.is_null || y.is_null ? !by->keys[i].nulls_first : by->keys[i].descending;
        if (order)
            return reverse ? -order : order;
    }
    return (a > b) - (a < b);
}

static void assert_sorts(ice_runtime *runtime, ordering *by, size_t memory)
{
    const ice_batch *rows = by->rows;
    uint32_t *order = test_malloc(rows->length * sizeof *order);
    size_t seen = 0;
    ice_sorter *sorter;
    ice_batch batch;

    for (size_t i = 0; i < rows->length; i++)
        order[i] = (uint32_t)i;
    MUST(ice_sorter_new(&sorter, runtime, rows->type, by->keys, 2, memory, err));
    for (size_t i = 0; i < rows->length; i += 100)
        MUST(ice_sorter_add(sorter, rows, order + i, 100, err));
    qsort_r(order, rows->length, sizeof *order, compare_rows, by);
    MUST(ice_column_init(&batch, rows->type, err));
    do {
        MUST(ice_sorter_next(&batch, sorter, err));
        for (size_t i = 0; i < batch.length; i++)
            assert_true(rows_equal(&batch, i, rows, order[seen++]));
    } while (batch.length);
    assert_int_equal(seen, rows->length);
    ice_column_clear(&batch);
    ice_sorter_free(sorter);
    test_free(order);
}

/* The longest rounds spill more runs than one merge takes. */
static void sorting_is_stable_in_memory_and_spilled(void **state)
{
    ice_arena arena = {0};
    ice_runtime *runtime;

    (void)state;
    MUST(ice_runtime_new(&runtime, NULL, err));
    for (uint64_t round = 0; round < 24; round++) {
        uint64_t seed = round;
        const ice_type *schema;
        ice_batch rows;
        ordering by = {.rows = &rows};
        do
            schema = random_schema(&arena, &seed, 1);
        while (schema->fields[0].type->kind > ICE_TYPE_BINARY ||
               schema->fields[1].type->kind > ICE_TYPE_BINARY);
        random_batch(&rows, schema, &seed, round ? 3000 : 90000, round % 2 ? 12 : 700);
        for (int32_t i = 0; i < 2; i++)
            by.keys[i] = (ice_sort_field){i + 1, .descending = draw(&seed, 2),
                                          .nulls_first = draw(&seed, 2)};
        assert_sorts(runtime, &by, round % 3 ? SIZE_MAX : 0);
        ice_column_clear(&rows);
    }
    ice_runtime_free(runtime);
    ice_arena_clear(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(picked_rows_equal_their_originals),
        cmocka_unit_test(a_dictionary_stays_until_other_rows_come),
        cmocka_unit_test(sorting_is_stable_in_memory_and_spilled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
