#include "exec/spill.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/scratch.h"

struct ice_spill {
    int fd;
    _Atomic int64_t size;
};

/* What precedes each column's buffers. Only this process reads it. */
typedef struct column_head {
    size_t length;
    size_t null_count;
    size_t sizes[3];
} column_head;

static ice_status failed(int errnum, ice_error *err)
{
    ice_status rc = ice_error_errno(err, errnum, "setting rows aside in %s", ice_scratch_folder());

    ice_error_append(err, "; set TMPDIR to a folder with room, or raise --memory");
    return rc == ICE_NO_FILE ? ICE_IO : rc;
}

ice_status ice_spill_new(ice_spill **out, ice_error *err)
{
    ice_spill *spill = calloc(1, sizeof *spill);

    *out = NULL;
    ICE_CHECK_ALLOC(spill);
    spill->fd = ice_scratch_open();
    if (spill->fd < 0) {
        ice_status rc = failed(errno, err);
        free(spill);
        return rc;
    }
    *out = spill;
    return ICE_OK;
}

void ice_spill_free(ice_spill *spill)
{
    if (!spill)
        return;
    if (spill->fd >= 0)
        close(spill->fd);
    free(spill);
}

static ice_status transfer(const ice_spill *spill, uint8_t *bytes, ice_spilled place, bool writing,
                           ice_error *err)
{
    for (size_t done = 0; done < place.size;) {
        int64_t offset = place.offset + (int64_t)done;
        ssize_t moved = writing ? pwrite(spill->fd, bytes + done, place.size - done, offset)
                                : pread(spill->fd, bytes + done, place.size - done, offset);
        if (moved > 0)
            done += (size_t)moved;
        else if (!moved || errno != EINTR)
            return failed(moved ? errno : EIO, err);
    }
    return ICE_OK;
}

static void pack(ice_buf *out, const ice_column *column)
{
    const ice_buf *buffers[] = {&column->valid, &column->values, &column->offsets};
    column_head head = {
        column->length,
        column->null_count,
        {column->null_count ? column->length : 0, column->values.len, column->offsets.len},
    };

    ice_buf_append(out, &head, sizeof head);
    for (size_t i = 0; i < ICE_COUNT(buffers); i++)
        ice_buf_append(out, buffers[i]->data, head.sizes[i]);
    for (size_t i = 0; i < column->type->field_count; i++)
        pack(out, &column->children[i]);
}

static bool unpack(ice_column *column, const uint8_t **at)
{
    ice_buf *buffers[] = {&column->valid, &column->values, &column->offsets};
    column_head head;

    memcpy(&head, *at, sizeof head);
    *at += sizeof head;
    column->length = head.length;
    column->null_count = head.null_count;
    for (size_t i = 0; i < ICE_COUNT(buffers); i++) {
        buffers[i]->len = 0;
        if (head.sizes[i])
            ice_buf_append(buffers[i], *at, head.sizes[i]);
        *at += head.sizes[i];
        if (buffers[i]->failed)
            return false;
    }
    for (size_t i = 0; i < column->type->field_count; i++)
        if (!unpack(&column->children[i], at))
            return false;
    return true;
}

ice_status ice_spill_write(ice_spilled *out, ice_spill *spill, ice_batch *batch, ice_error *err)
{
    ice_buf bytes = {0};
    ice_status rc;

    ICE_TRY(ice_column_flatten(batch, err));
    ice_buf_reserve(&bytes,
                    ice_column_bytes(batch) + (batch->type->field_count + 1) * sizeof(column_head));
    pack(&bytes, batch);
    ICE_TRY(ice_buf_check(&bytes, err));
    *out = (ice_spilled){atomic_fetch_add(&spill->size, (int64_t)bytes.len), bytes.len};
    ICE_TRY(transfer(spill, bytes.data, *out, true, err));
done:
    ice_buf_clear(&bytes);
    return rc;
}

ice_status ice_spill_read(ice_batch *batch, const ice_spill *spill, ice_spilled place,
                          ice_error *err)
{
    uint8_t *bytes = malloc(place.size);
    const uint8_t *at = bytes;
    ice_status rc;

    ICE_CHECK_ALLOC(bytes);
    ice_column_reset(batch);
    ICE_TRY(transfer(spill, bytes, place, false, err));
    ICE_TRY_ALLOC(unpack(batch, &at));
done:
    free(bytes);
    return rc;
}
