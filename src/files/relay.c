#include "files/relay.h"

#include <pthread.h>

#include "base/vec.h"

typedef struct relay {
    const ice_relay_options *options;
    ice_runtime *runtime;
    ice_source *source;

    pthread_mutex_t read_lock; /* guards the source and the next three fields */
    size_t runs_read;
    int64_t rows_read;
    bool ended;

    pthread_mutex_t write_lock; /* guards the next two fields, and is held while writing */
    size_t runs_written;
    bool failed;
    pthread_cond_t written;
} relay;

/* A worker's run. Batches past `count` are kept for their memory. */
typedef struct held_run {
    ICE_VEC(ice_batch) batches;
    size_t count;
    size_t turn;
} held_run;

static ice_status read_batches(held_run *run, relay *self, ice_error *err)
{
    const ice_type *schema = self->source->schema;
    size_t bytes = 0;

    do {
        ICE_CHECK(ice_runtime_check(self->runtime, err));
        if (run->count == run->batches.count) {
            ICE_CHECK_ALLOC(ICE_VEC_PUSH(&run->batches, (ice_batch){0}));
            ICE_CHECK(ice_column_init(&run->batches.items[run->count], schema, err));
        }
        ice_batch *batch = &run->batches.items[run->count];
        ICE_CHECK(ice_source_next(batch, self->source, err));
        self->ended = batch->length == 0;
        self->rows_read += (int64_t)batch->length;
        run->count += !self->ended;
        bytes += ice_column_footprint(batch, run->count > 1 ? batch - 1 : NULL);
    } while (!self->ended && bytes < self->options->run_bytes);
    return ICE_OK;
}

/* No batches are the end. */
static ice_status read_run(held_run *run, relay *self, ice_error *err)
{
    run->count = 0;
    ice_parallel_lock(self->runtime, &self->read_lock);
    ice_status rc = self->ended ? ICE_OK : read_batches(run, self, err);
    self->ended |= rc != ICE_OK;
    run->turn = self->runs_read++;
    pthread_mutex_unlock(&self->read_lock);
    return rc;
}

/* Sets *stop, and writes nothing, once another worker has failed. */
static ice_status write_in_turn(bool *stop, relay *self, size_t turn, int worker, ice_error *err)
{
    ice_status rc = ICE_OK;

    pthread_mutex_lock(&self->write_lock);
    while (self->runs_written != turn && !self->failed)
        pthread_cond_wait(&self->written, &self->write_lock);
    if (!self->failed)
        rc = self->options->write(self->options->context, worker, err);
    self->failed |= rc != ICE_OK;
    *stop = self->failed;
    self->runs_written++;
    pthread_cond_broadcast(&self->written);
    pthread_mutex_unlock(&self->write_lock);
    return rc;
}

static ice_status relay_runs(void *context, size_t index, int worker, ice_error *err)
{
    relay *self = context;
    held_run run = {0};
    ice_status rc = ICE_OK;

    (void)index;
    for (bool stop = false; !stop;) {
        ICE_TRY(read_run(&run, self, err));
        if (run.count == 0)
            break;
        ICE_TRY(self->options->prepare(self->options->context, worker,
                                       (ice_run){run.batches.items, run.count, run.turn == 0},
                                       err));
        ICE_TRY(write_in_turn(&stop, self, run.turn, worker, err));
    }
done:
    if (rc != ICE_OK) {
        pthread_mutex_lock(&self->write_lock);
        self->failed = true;
        pthread_cond_broadcast(&self->written);
        pthread_mutex_unlock(&self->write_lock);
    }
    for (size_t i = 0; i < run.batches.count; i++)
        ice_column_clear(&run.batches.items[i]);
    ICE_VEC_CLEAR(&run.batches);
    return rc;
}

ice_status ice_relay_rows(int64_t *count, ice_runtime *runtime, ice_source *source,
                          const ice_relay_options *options, ice_error *err)
{
    relay self = {options,
                  runtime,
                  source,
                  .read_lock = PTHREAD_MUTEX_INITIALIZER,
                  .write_lock = PTHREAD_MUTEX_INITIALIZER,
                  .written = PTHREAD_COND_INITIALIZER};
    ice_status rc =
        ice_parallel_for(runtime, (size_t)options->width, options->width, relay_runs, &self, err);

    *count = self.rows_read;
    return rc;
}
