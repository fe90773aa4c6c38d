/* A session holds the settings, connections, threads and memory budget that operations share.
 * One thread at a time may use a session and its plans and rows; separate sessions are independent.
 * Arguments are borrowed for the call, and text is UTF-8. */
#ifndef ICETOW_SESSION_H
#define ICETOW_SESSION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "icetow/error.h"

typedef struct ice_session ice_session;

/* A borrowed list of strings. */
typedef struct ice_strings {
    const char *const *items;
    size_t count;
} ice_strings;

typedef struct ice_progress {
    const char *phase; /* such as "copying" */
    int64_t files_done;
    int64_t files_total; /* 0 when unknown */
    int64_t bytes_done;
    int64_t bytes_total; /* 0 when unknown */
    bool finished;       /* the last call of this phase */
} ice_progress;

/* Zero is the default for every field. Callbacks run on any thread, one at a time, borrow their
 * arguments, and may call nothing of this session's but ice_session_cancel(). */
typedef struct ice_session_options {
    ice_strings conf;            /* KEY=VALUE, with Spark's keys */
    const char *properties_file; /* read instead of spark-defaults.conf */
    const char *catalog;         /* the default catalog's name */
    const char *timezone;        /* for times written without a zone */
    int jobs;                    /* transfers in flight */
    int64_t memory;              /* budget for buffers, in bytes */
    int64_t bwlimit;             /* bytes a second, over all transfers */
    void (*on_progress)(void *context, const ice_progress *progress);
    void (*on_warning)(void *context, const char *message);
    bool (*should_cancel)(void *context); /* asked often; true acts as ice_session_cancel() */
    void *context;
} ice_session_options;

/* A point in a table's history. At most one field is set; none means the current snapshot. */
typedef struct ice_at {
    const char *snapshot; /* an id */
    const char *as_of;    /* a time */
    const char *ref;      /* a branch or tag */
} ice_at;

/* Reads the settings; connects to nothing. `options` may be NULL, and is copied. */
ICE_API ICE_MUST_CHECK ice_status ice_session_open(ice_session **out,
                                                   const ice_session_options *options,
                                                   ice_error *err);

/* Makes running and later calls stop with ICE_CANCELLED; a commit that has landed still gives
 * ICE_OK. Safe from any thread or signal handler. */
ICE_API void ice_session_cancel(ice_session *session);

/* Ends a cancellation. First let the cancelled call return, and free its plan or rows. */
ICE_API void ice_session_resume(ice_session *session);

/* Free the session's plans and rows first. Like every ice_*_free(), it accepts NULL. */
ICE_API void ice_session_free(ice_session *session);

/* Of the library in use, such as "1.2.3". */
ICE_API const char *ice_version(void);

#endif
