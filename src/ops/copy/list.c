#include "ops/copy/list.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/scratch.h"
#include "base/uri.h"

enum {
    WRITE_BYTES = 256 << 10
};

const char *const ice_copy_outcome_names[] = {"PENDING", "SUCCESS", "SKIPPED", "FAILED", "HELD"};

static ice_status file_failed(int errnum, ice_error *err)
{
    return ice_error_set(err, ICE_IO,
                         "keeping the plan in a temporary file: %s; set TMPDIR to a folder with "
                         "room",
                         strerror(errnum));
}

static ice_status open_file(ice_copy_list *list, ice_error *err)
{
    list->fd = ice_scratch_open();
    list->has_file = list->fd >= 0;
    return list->has_file ? ICE_OK : file_failed(errno, err);
}

static ice_status write_at(const ice_copy_list *list, ice_slice bytes, int64_t offset,
                           ice_error *err)
{
    for (size_t done = 0; done < bytes.len;) {
        ssize_t put = pwrite(list->fd, bytes.data + done, bytes.len - done, offset + (off_t)done);
        if (put < 0 && errno != EINTR)
            return file_failed(errno, err);
        done += put > 0 ? (size_t)put : 0;
    }
    return ICE_OK;
}

static ice_status read_text(const char **out, ice_arena *arena, const ice_copy_list *list,
                            ice_copy_text text, ice_error *err)
{
    char *to = ice_arena_alloc(arena, text.len + 1U, 1);
    ICE_CHECK_ALLOC(*out = to);
    ssize_t got = pread(list->fd, to, text.len, (off_t)text.offset);
    return got == (ssize_t)text.len ? ICE_OK : file_failed(got < 0 ? errno : EIO, err);
}

ice_status ice_copy_list_flush(ice_copy_list *list, ice_error *err)
{
    ICE_CHECK(ice_buf_check(&list->unwritten, err));
    if (!list->has_file)
        ICE_CHECK(open_file(list, err));
    ICE_CHECK(write_at(list, ice_buf_slice(&list->unwritten), list->file_size, err));
    list->digest = XXH3_64bits_withSeed(list->unwritten.data, list->unwritten.len, list->digest);
    list->file_size += (int64_t)list->unwritten.len;
    list->unwritten.len = 0;
    return ICE_OK;
}

ice_status ice_copy_list_add(ice_copy_list *list, const char *source, const char *target,
                             uint32_t number, ice_error *err)
{
    size_t len = strlen(source) + 1 + strlen(target);
    if (len > UINT16_MAX)
        return ice_error_set(err, ICE_BAD_VALUE, "the names are over %d bytes long", UINT16_MAX);
    if (list->lines.count == ICE_COPY_MAX_LINES)
        return ice_error_set(err, ICE_BAD_VALUE, "a plan may have %d lines; split it",
                             ICE_COPY_MAX_LINES);
    ice_copy_text names = {(uint64_t)list->file_size + list->unwritten.len, len};
    ICE_CHECK_ALLOC(ICE_VEC_PUSH(&list->lines, (ice_copy_line){names, .number = number}));
    ice_buf_append(&list->unwritten, source, strlen(source) + 1);
    ice_buf_puts(&list->unwritten, target);
    return list->unwritten.len < WRITE_BYTES ? ICE_OK : ice_copy_list_flush(list, err);
}

void ice_copy_list_clear(ice_copy_list *list)
{
    if (list->has_file)
        close(list->fd);
    list->has_file = false;
    ICE_VEC_CLEAR(&list->lines);
    ice_buf_clear(&list->unwritten);
}

ice_status ice_copy_list_names(ice_copy_names *out, ice_arena *arena, const ice_copy_list *list,
                               const ice_copy_line *line, ice_error *err)
{
    ICE_CHECK(read_text(&out->written[ICE_SOURCE], arena, list, line->names, err));
    out->written[ICE_TARGET] = strchr(out->written[ICE_SOURCE], 0) + 1;
    for (size_t side = 0; side < ICE_COUNT(out->uri); side++) {
        const char *name = out->uri[side] = out->written[side];
        if (*name == '/' && list->default_fs)
            ICE_CHECK_ALLOC(out->uri[side] = ice_uri_join(arena, list->default_fs, name + 1));
    }
    return ICE_OK;
}

ice_status ice_copy_list_fail(ice_copy_list *list, ice_copy_line *line, const char *reason,
                              ice_error *err)
{
    ice_slice text = {(const uint8_t *)reason, strnlen(reason, UINT16_MAX)};
    int64_t offset = atomic_fetch_add(&list->file_size, (int64_t)text.len);

    line->outcome = ICE_COPY_FAILED;
    line->failure = (ice_copy_text){(uint64_t)offset, text.len};
    return write_at(list, text, offset, err);
}

ice_status ice_copy_list_failure(const char **out, ice_arena *arena, const ice_copy_list *list,
                                 const ice_copy_line *line, ice_error *err)
{
    return read_text(out, arena, list, line->failure, err);
}
