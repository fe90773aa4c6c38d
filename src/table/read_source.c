/* A reader's rows in order. Each worker has a lane, which decodes one row group into a bounded
 * queue. Lanes fill together and are emptied in turn. */
#include "table/read_window.h"

#define MOST_LANE_BYTES ((size_t)16 << 20)
#define MOST_LANE_BATCHES 256

typedef struct lane {
    ICE_VEC(ice_batch) queue; /* past `filled`, kept for their memory */
    size_t filled;
    size_t taken;
    bool decoding;
    bool started; /* which may wait on a network, and so is left to the worker */
} lane;

typedef struct ordered_source {
    ice_source source;
    ice_reader *reader;
    int64_t rows_left;
    lane *lanes;         /* unit n of the window is in lane n % width */
    size_t oldest;       /* the unit whose rows are next */
    size_t assigned;     /* units before this one have had a lane */
    size_t most_batches; /* that a lane decodes in this round */
} ordered_source;

static void swap_columns(ice_batch *to, ice_batch *from)
{
    for (size_t i = 0; i < to->type->field_count; i++) {
        ice_column column = to->children[i];
        to->children[i] = from->children[i];
        from->children[i] = column;
    }
    to->length = from->length;
}

static bool can_fill(const lane *from)
{
    return from->decoding && from->taken == from->filled;
}

static void clear_queue(lane *of)
{
    for (size_t i = 0; i < of->queue.count; i++)
        ice_column_clear(&of->queue.items[i]);
    ICE_VEC_CLEAR(&of->queue);
}

/* Buffers move along the queue, so those of a few large batches could come to fill all of it. */
static void limit_spare_memory(lane *of, size_t most)
{
    size_t held = 0;

    for (size_t i = 0; i < of->queue.count; i++)
        held += ice_column_footprint(&of->queue.items[i], NULL);
    if (held > most)
        clear_queue(of);
}

static ice_status fill_lane(void *context, size_t index, int worker, ice_error *err)
{
    const ordered_source *self = context;
    const ice_reader *reader = self->reader;
    size_t width = (size_t)reader->width, slot = (self->oldest + index) % width;
    size_t room = ICE_MIN(MOST_LANE_BYTES, ice_budget_total(reader->runtime) / 8 / width);
    lane *mine = &self->lanes[slot];
    int64_t rows = 0;

    (void)worker;
    if (!can_fill(mine))
        return ICE_OK;
    if (!mine->started)
        ICE_CHECK(ice_read_cursor_start(&reader->cursors[slot], reader,
                                        reader->units.items[self->oldest + index], err));
    mine->started = true;
    mine->taken = mine->filled = 0;
    limit_spare_memory(mine, 4 * room);
    for (size_t bytes = 0; mine->decoding && bytes <= room && rows < self->rows_left &&
                           mine->filled < self->most_batches;) {
        ice_batch view;
        ICE_CHECK(ice_read_cursor_next(&view, &reader->cursors[slot], reader, err));
        mine->decoding = view.length > 0;
        if (!mine->decoding)
            break;
        if (mine->filled == mine->queue.count) {
            ICE_CHECK_ALLOC(ICE_VEC_PUSH(&mine->queue, (ice_batch){0}));
            ICE_CHECK(ice_column_init(&mine->queue.items[mine->filled], self->source.schema, err));
        }
        ice_batch *batch = &mine->queue.items[mine->filled++];
        swap_columns(batch, &view);
        if (self->source.wants_flat)
            ICE_CHECK(ice_column_flatten(batch, err));
        bytes += ice_column_bytes(batch);
        rows += (int64_t)batch->length;
    }
    return ICE_OK;
}

static ice_status fill_lanes(ordered_source *self, ice_error *err)
{
    ice_reader *reader = self->reader;
    size_t width = (size_t)reader->width;

    for (; self->assigned < ICE_MIN(self->oldest + width, reader->units.count); self->assigned++) {
        size_t slot = self->assigned % width;
        self->lanes[slot].started = false;
        self->lanes[slot].decoding = true;
    }
    size_t last = self->assigned - 1;
    while (last > self->oldest && !can_fill(&self->lanes[last % width]))
        last--;
    /* A lane that works alone would only keep the rows' takers waiting. */
    self->most_batches = last > self->oldest ? MOST_LANE_BATCHES : 1;
    return ice_parallel_for(reader->runtime, last + 1 - self->oldest, reader->width, fill_lane,
                            self, err);
}

static ice_status take_batch(ice_batch *batch, ordered_source *self, lane *from, ice_error *err)
{
    ice_batch *next = &from->queue.items[from->taken++];
    size_t count = (size_t)ICE_MIN((int64_t)next->length, self->rows_left);

    self->rows_left -= (int64_t)count;
    if (count < next->length || batch->type != self->source.schema)
        return ice_column_append_range(batch, next, 0, count, err);
    swap_columns(batch, next);
    return ICE_OK;
}

static ice_status next_batch(ice_batch *batch, ice_source *source, ice_error *err)
{
    ordered_source *self = (ordered_source *)source;
    ice_reader *reader = self->reader;

    ice_column_reset(batch);
    while (self->rows_left > 0) {
        lane *head = &self->lanes[self->oldest % (size_t)reader->width];
        if (self->oldest == reader->units.count) {
            self->oldest = self->assigned = 0;
            ICE_CHECK(ice_reader_advance(reader, err));
            if (reader->units.count == 0)
                break;
        } else if (head->taken < head->filled) {
            return take_batch(batch, self, head, err);
        } else if (head->decoding || self->oldest == self->assigned) {
            ICE_CHECK(fill_lanes(self, err));
        } else {
            self->oldest++;
        }
    }
    return ICE_OK;
}

static void free_source(ice_source *source)
{
    ordered_source *self = (ordered_source *)source;

    for (int i = 0; i < self->reader->width; i++)
        clear_queue(&self->lanes[i]);
    ice_reader_free(self->reader);
}

ice_status ice_reader_source(ice_source **out, ice_reader *reader, int64_t limit, ice_error *err)
{
    ordered_source *self = ICE_ARENA_NEW(&reader->arena, ordered_source, 1);
    lane *lanes = ICE_ARENA_NEW(&reader->arena, lane, (size_t)reader->width);

    *out = NULL;
    if (!self || !lanes) {
        ice_reader_free(reader);
        return ice_error_no_memory(err);
    }
    *self = (ordered_source){.source = {ice_reader_schema(reader), next_batch, .free = free_source},
                             .reader = reader,
                             .rows_left = limit < 0 ? INT64_MAX : limit,
                             .lanes = lanes};
    *out = &self->source;
    return ICE_OK;
}
