#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmocka.h>

#include "storage/storage.h"

enum {
    FILES = 100
};

typedef struct fixture {
    char folder[64];
    ice_runtime *runtime;
    ice_storage *storage;
    ice_storage *view;
    ice_arena arena;
    int named;
    int temporary;
} fixture;

static const char *name_of(fixture *f, int number)
{
    return ice_arena_printf(&f->arena, "%s/%d/file", f->folder, number);
}

static ice_status put(fixture *f, ice_storage *storage, int number)
{
    const char *name = name_of(f, number);
    return ice_storage_write(storage, name, ICE_WRITE_FRESH, ice_slice_of(name), NULL);
}

static ice_status count_file(void *context, const char *uri, const ice_file_info *info,
                             ice_error *err)
{
    (void)info, (void)err;
    fixture *f = context;
    ++*(ice_storage_is_temporary(uri) ? &f->temporary : &f->named);
    return ICE_OK;
}

static void count_files(fixture *f)
{
    f->named = f->temporary = 0;
    assert_int_equal(ice_storage_list(f->storage, f->folder, true, count_file, f, NULL), ICE_OK);
}

/* Leaves the last file waiting, however slow the machine is. */
static int write_until_one_waits(fixture *f)
{
    int count = 0;
    while (count < FILES || access(name_of(f, count - 1), F_OK) == 0) {
        assert_in_range(count, 0, 2 * FILES);
        assert_int_equal(put(f, f->view, count++), ICE_OK);
    }
    return count;
}

static int set_up(void **state)
{
    fixture *f = *state = calloc(1, sizeof *f);
    struct rlimit descriptors;

    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = 1024;
    strcpy(f->folder, "/tmp/icetow-batch-XXXXXX");
    return setrlimit(RLIMIT_NOFILE, &descriptors) || !mkdtemp(f->folder) ||
           ice_runtime_new(&f->runtime, NULL, NULL) ||
           ice_storage_new(&f->storage, &(ice_storage_settings){.runtime = f->runtime}, NULL) ||
           ice_storage_batch(&f->view, f->storage, NULL);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int tear_down(void **state)
{
    fixture *f = *state;
    ice_storage_free(f->view);
    ice_storage_free(f->storage);
    ice_runtime_free(f->runtime);
    ice_arena_clear(&f->arena);
    int failed = nftw(f->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(f);
    return failed;
}

static void a_waiting_file_is_readable_and_gets_its_name_when_settled(void **state)
{
    fixture *f = *state;
    int count = write_until_one_waits(f);
    const char *last = name_of(f, count - 1);
    ice_buf read = {0};
    assert_int_equal(ice_storage_read(&read, f->view, last, SIZE_MAX, NULL), ICE_OK);
    assert_string_equal(ice_buf_text(&read), last);
    ice_buf_clear(&read);
    assert_int_not_equal(access(last, F_OK), 0);
    assert_int_equal(ice_storage_settle(f->view, NULL), ICE_OK);
    for (int i = 0; i < count; i++)
        assert_true(ice_storage_holds(f->storage, name_of(f, i), ice_slice_of(name_of(f, i))));
    count_files(f);
    assert_int_equal(f->temporary, 0);
}

static void a_waiting_file_that_is_relied_on_gets_its_name(void **state)
{
    fixture *f = *state;
    const char *last = name_of(f, write_until_one_waits(f) - 1);
    assert_true(ice_storage_holds(f->view, last, ice_slice_of(last)));
    assert_int_equal(access(last, F_OK), 0);
}

static void more_files_than_descriptors_can_be_written(void **state)
{
    fixture *f = *state;
    for (int i = 0; i < 1200; i++)
        assert_int_equal(put(f, f->view, i), ICE_OK);
    assert_int_equal(ice_storage_flush(f->view, NULL), ICE_OK);
    count_files(f);
    assert_int_equal(f->named, 1200);
}

static void freeing_the_view_discards_what_waits(void **state)
{
    fixture *f = *state;
    int count = write_until_one_waits(f);
    ice_storage_free(f->view);
    f->view = NULL;
    count_files(f);
    assert_in_range(f->named, 0, count - 1);
    assert_int_equal(f->temporary, 0);
}

static void a_file_deleted_while_it_waits_stays_deleted(void **state)
{
    fixture *f = *state;
    const char *last = name_of(f, write_until_one_waits(f) - 1);
    ice_storage *inner;
    assert_int_equal(ice_storage_batch(&inner, f->view, NULL), ICE_OK);
    assert_int_equal(ice_storage_delete(inner, &last, 1, NULL, NULL), ICE_OK);
    ice_storage_free(inner);
    assert_int_equal(ice_storage_settle(f->view, NULL), ICE_OK);
    assert_int_not_equal(access(last, F_OK), 0);
}

static void a_late_failure_fails_every_settling_and_replaces_nothing(void **state)
{
    fixture *f = *state;
    const char *last = name_of(f, write_until_one_waits(f) - 1);
    ice_slice theirs = ice_slice_of("another writer's");
    ice_error err;
    assert_int_equal(ice_storage_write(f->storage, last, ICE_WRITE_FRESH, theirs, NULL), ICE_OK);
    assert_int_equal(ice_storage_settle(f->view, NULL), ICE_EXISTS);
    assert_int_equal(ice_storage_settle(f->view, &err), ICE_EXISTS);
    assert_non_null(strstr(err.message, last));
    assert_true(ice_storage_holds(f->storage, last, theirs));
    count_files(f);
    assert_int_equal(f->temporary, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_waiting_file_is_readable_and_gets_its_name_when_settled),
        TEST(a_waiting_file_that_is_relied_on_gets_its_name),
        TEST(more_files_than_descriptors_can_be_written),
        TEST(freeing_the_view_discards_what_waits),
        TEST(a_file_deleted_while_it_waits_stays_deleted),
        TEST(a_late_failure_fails_every_settling_and_replaces_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
