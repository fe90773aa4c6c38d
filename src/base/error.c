#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(ice_error *err, const char *format, va_list args) ICE_PRINTF(2, 0);

static void append(ice_error *err, const char *format, va_list args)
{
    size_t used = strlen(err->message);
    (void)vsnprintf(err->message + used, sizeof err->message - used, format, args);
}

void ice_error_format(ice_error *err, ice_status status, const char *format, ...)
{
    if (!err)
        return;
    /* Built apart, since an argument may be the old message. */
    ice_error fresh = {.status = status};
    va_list args;
    va_start(args, format);
    append(&fresh, format, args);
    va_end(args);
    *err = fresh;
}

static ice_status status_of_errno(int errnum)
{
    switch (errnum) {
    case ENOENT:
    case ENOTDIR:
        return ICE_NO_FILE;
    case EEXIST:
        return ICE_EXISTS;
    case EACCES:
    case EPERM:
        return ICE_DENIED;
    case ENOMEM:
        return ICE_NO_MEMORY;
    default:
        return ICE_IO;
    }
}

ice_status ice_error_errno(ice_error *err, int errnum, const char *format, ...)
{
    ice_error fresh = {.status = status_of_errno(errnum)};
    char reason[128];
    va_list args;
    va_start(args, format);
    append(&fresh, format, args);
    va_end(args);
    ice_error_append(&fresh, "%s%s", *fresh.message ? ": " : "",
                     strerror_r(errnum, reason, sizeof reason));
    if (err)
        *err = fresh;
    return fresh.status;
}

void ice_error_prefix(ice_error *err, const char *format, ...)
{
    if (!err)
        return;
    ice_error fresh = {.status = err->status};
    va_list args;
    va_start(args, format);
    append(&fresh, format, args);
    va_end(args);
    ice_error_append(&fresh, ": %s", err->message);
    *err = fresh;
}

void ice_error_append(ice_error *err, const char *format, ...)
{
    if (!err)
        return;
    va_list args;
    va_start(args, format);
    append(err, format, args);
    va_end(args);
}
