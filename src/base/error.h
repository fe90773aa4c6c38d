/* Raising and passing on errors. `err` may be NULL everywhere. */
#ifndef ICE_BASE_ERROR_H
#define ICE_BASE_ERROR_H

#include "icetow/error.h"

#define ICE_PRINTF(format_index, first_arg) __attribute__((format(printf, format_index, first_arg)))
#define ICE_RESULT ICE_MUST_CHECK ice_status
#define ICE_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ICE_MIN(a, b) ((a) < (b) ? (a) : (b))
#define ICE_MAX(a, b) ((a) > (b) ? (a) : (b))

void ice_error_format(ice_error *err, ice_status status, const char *format, ...) ICE_PRINTF(3, 4);

/* Fills `err` and yields `status`. A macro, so that analysers see which status comes back. */
#define ice_error_set(err, status, ...) (ice_error_format(err, status, __VA_ARGS__), (status))
#define ice_error_no_memory(err) ice_error_set(err, ICE_NO_MEMORY, "out of memory")

/* Sets "<context>: <strerror>" with the status that suits `errnum`, never ICE_OK. */
ice_status ice_error_errno(ice_error *err, int errnum, const char *format, ...) ICE_PRINTF(3, 4);

/* Puts "<context>: " before the message. */
void ice_error_prefix(ice_error *err, const char *format, ...) ICE_PRINTF(2, 3);

/* Adds to the end of the message, usually the next step. */
void ice_error_append(ice_error *err, const char *format, ...) ICE_PRINTF(2, 3);

/* For functions with `rc`, `err` and a `done:` label that releases what they hold. */
#define ICE_TRY(call)                                                                              \
    do {                                                                                           \
        rc = (call);                                                                               \
        if (rc != ICE_OK)                                                                          \
            goto done;                                                                             \
    } while (0)
#define ICE_FAIL(status, ...)                                                                      \
    do {                                                                                           \
        rc = ice_error_set(err, status, __VA_ARGS__);                                              \
        goto done;                                                                                 \
    } while (0)
#define ICE_TRY_ALLOC(allocation)                                                                  \
    do {                                                                                           \
        if (!(allocation))                                                                         \
            ICE_FAIL(ICE_NO_MEMORY, "out of memory");                                              \
    } while (0)

/* Early returns, only for functions that hold nothing. */
#define ICE_CHECK(call)                                                                            \
    do {                                                                                           \
        ice_status checked_ = (call);                                                              \
        if (checked_ != ICE_OK)                                                                    \
            return checked_;                                                                       \
    } while (0)
#define ICE_CHECK_ALLOC(allocation)                                                                \
    do {                                                                                           \
        if (!(allocation))                                                                         \
            return ice_error_no_memory(err);                                                       \
    } while (0)

#endif
