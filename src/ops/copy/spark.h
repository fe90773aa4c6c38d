/* What the parts of the Spark engine share. spark/launcher.py is the other half. */
#ifndef ICE_OPS_COPY_SPARK_H
#define ICE_OPS_COPY_SPARK_H

#include <sys/types.h>

#include "ops/copy/engine.h"
#include "storage/delegate.h"

/* The lines between one pair of stores, which one set of credentials serves. */
typedef struct ice_spark_route {
    const char *uri[2]; /* by side, of its first line */
    ice_delegation access[2];
    const char *marker; /* a file in a local target folder, which executors must see too */
} ice_spark_route;

/* spark_settings.c */

/* Gets access to both stores, and describes it to the launcher in `out`, an empty object. */
ICE_RESULT ice_spark_route_open(json_object *out, ice_spark_route *route, ice_arena *arena,
                                const ice_copy_list *list, ice_error *err);
void ice_spark_route_close(ice_spark_route *route, const ice_copy_list *list);

/* Appends the properties file for spark-submit. */
ICE_RESULT ice_spark_properties(ice_buf *out, const ice_session *session,
                                const ice_engine_options *engine, ice_error *err);

/* spark_submit.c */

/* A run of spark-submit and its folder. Starts as {0}. */
typedef struct ice_spark_driver {
    ice_arena arena;
    const char *folder; /* private */
    const char *log;
    ICE_VEC(int) secrets; /* descriptors of nameless files */
    pid_t pid;            /* also its process group; 0 once reaped */
    int wait_status;
} ice_spark_driver;

ICE_RESULT ice_spark_driver_prepare(ice_spark_driver *driver, ice_error *err);

/* Writes a file in its folder. */
ICE_RESULT ice_spark_driver_put(ice_spark_driver *driver, const char *name, ice_slice bytes,
                                ice_error *err);
ICE_RESULT ice_spark_driver_start(ice_spark_driver *driver, const char *spark_submit,
                                  ice_slice properties, ice_slice job, ice_error *err);
bool ice_spark_driver_runs(ice_spark_driver *driver);

/* Once it has ended. A failure keeps the log, and names it. */
ICE_RESULT ice_spark_driver_outcome(ice_spark_driver *driver, ice_error *err);

/* Stops it, and removes its files. */
void ice_spark_driver_clear(ice_spark_driver *driver);

/* spark_job.c: one Spark application, for the lines that are pending. *expired tells whether the
 * executors' credentials may have run out. Lines keep their outcomes after a failure too. */
ICE_RESULT ice_spark_run(bool *expired, ice_copy_list *list, ice_session *session,
                         const ice_engine_options *engine, ice_error *err);

#endif
