/* Each target feeds bytes to one parser, and uses what it accepts as a command would. A crash, a
 * leak, a hang or a broken REQUIRE is a finding. libfuzzer.c and replay.c drive the same targets.
 */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdio.h>
#include <stdlib.h>

#include "base/map.h"
#include "column/column.h"
#include "icetow/session.h"

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            (void)fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition);        \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* `call` takes &problem for its error. */
#define MUST(call)                                                                                 \
    do {                                                                                           \
        ice_error problem;                                                                         \
        if ((call) != ICE_OK) {                                                                    \
            (void)fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, problem.message);             \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* For a call that may well refuse its input. */
#define MAY(call)                                                                                  \
    do {                                                                                           \
        ice_error problem;                                                                         \
        ice_status ignored_ = (call);                                                              \
        (void)ignored_;                                                                            \
    } while (0)

typedef struct fuzz_seeds {
    ICE_VEC(ice_slice) inputs;
    ice_arena arena;
} fuzz_seeds;

typedef struct fuzz_target {
    const char *name;
    ice_status (*run)(ice_slice input, ice_error *err);
    void (*make_seeds)(fuzz_seeds *out); /* inputs that `run` accepts */
    /* Optional: inputs that once did harm, which `run` refuses. */
    void (*make_findings)(fuzz_seeds *out);
} fuzz_target;

extern const fuzz_target fuzz_avro, fuzz_csv, fuzz_expression, fuzz_hdfs, fuzz_metadata,
    fuzz_parquet, fuzz_puffin, fuzz_sql, fuzz_table, fuzz_thrift;

/* fuzz.c */

extern const fuzz_target *const fuzz_targets[]; /* ends with NULL */

/* One run in a fresh sandbox. A refusal must come with a message. */
ICE_RESULT fuzz_run(const fuzz_target *target, ice_slice input, ice_error *err);

/* Copies `choices`, which a target reads with fuzz_choose(), and then `bytes`. */
void fuzz_add_seed(fuzz_seeds *seeds, ice_slice choices, ice_slice bytes);
void fuzz_seeds_clear(fuzz_seeds *seeds);

/* Takes the input's first byte as a choice below `count`. */
size_t fuzz_choose(ice_slice *input, size_t count);

/* Reads the first batches, and turns them into text and into Arrow. */
ICE_RESULT fuzz_use_rows(ice_source *source, ice_error *err);
ICE_RESULT fuzz_use_batch(ice_batch *batch, ice_error *err);

/* mutate.c: appends a changed copy of `input`, which is not empty. */
void fuzz_mutate(ice_buf *out, ice_slice input, uint64_t *state);

/* frame.c: files without their headers and lengths, which few mutations would leave true. */

struct ice_avro_file;
void fuzz_unframe_avro(ice_buf *out, ice_slice file);
void fuzz_frame_avro(ice_buf *out, const struct ice_avro_file *header, ice_slice input);
void fuzz_unframe_parquet(ice_buf *out, ice_slice file);
void fuzz_frame_parquet(ice_buf *out, ice_slice input); /* a whole file passes as it is */

/* sample.c: a small table with two specs, a tag and columns of most types. */

#define SAMPLE_TABLE "db.t"

/* Enters the sandbox and makes the table in it. */
void sample_create(void);
const struct ice_metadata *sample_metadata(void);

/* Runs statements, and uses their rows. */
ICE_RESULT sample_run_sql(ice_slice script, ice_error *err);

/* Runs one of several commands on the table. */
extern const size_t sample_command_count;
ICE_RESULT sample_run_command(size_t index, ice_error *err);

#endif
